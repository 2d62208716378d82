"""Read the YAML file."""

import os
from pathlib import Path
from typing import Any

import yaml

from driftd.model.errors import ConfigError
from driftd.model.urls import is_url

_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert: YAML would make a number of an ID such as 012345670123."""

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own class attribute
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_file(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror}). Check --config.") from None
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line.
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path} is not valid YAML{line}: {error.problem}.") from None
    except yaml.reader.ReaderError:
        raise ConfigError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{path} is not valid YAML: it is nested too deeply or has a wrong tag.") from None
    if not isinstance(settings, dict | None):
        raise ConfigError(f"{path} must be a map of settings. See config.example.yaml.")
    return settings or {}


def anchor(value: str, folder: Path) -> str:
    """Make a path from the file relative to the file's folder."""
    return value if value == "-" or value.startswith("~") or is_url(value) else os.path.normpath(folder / value)


def anchor_rule(glob: str, folder: Path) -> str:
    return glob if glob.startswith("*") else anchor(glob, folder)
