"""Read the YAML file."""

import glob
import os
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from driftd.model.errors import ConfigError
from driftd.model.urls import display_name, is_url, resembles_url

_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")
_MOST_ADDED_BY_ALIASES = 2_000_000
"""This limit is in characters. Ten lines of aliases of aliases can stand for gigabytes."""


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert: YAML would make a number of an ID such as 012345670123."""

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own class attribute
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        if _expanded_size(node, {}) > node.end_mark.index + _MOST_ADDED_BY_ALIASES:
            raise yaml.MarkedYAMLError(problem="its aliases repeat too much")
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            # PyYAML converts a tagged value without checking it first.
            raise yaml.MarkedYAMLError(problem="the value does not fit its tag", problem_mark=node.start_mark) from None

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"`{display_name(key.value)}` is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def _expanded_size(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    """Estimate how many characters the node would take with every alias written out."""
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    if node not in known:
        children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[node] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[node]


def read_file(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"{display_name(str(path))} cannot be read ({error.strerror}). Check --config.") from None
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line.
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path} is not valid YAML{line}: {error.problem}.") from None
    except yaml.reader.ReaderError:
        raise ConfigError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except (OverflowError, RecursionError, ValueError):
        raise ConfigError(
            f"{path} is not valid YAML: it is nested too deeply, or has a wrong escape or directive."
        ) from None
    if not isinstance(settings, dict | None):
        raise ConfigError(f"{path} must be a map of settings, such as `states: [envs/]`.")
    return settings or {}


def anchor(value: str, folder: Path) -> str:
    """Make a path from the file relative to the file's folder."""
    return value if value == "-" or value.startswith("~") or is_url(value) else os.path.normpath(folder / value)


def anchor_source(source: str, folder: Path) -> str:
    """Anchor a source, unless it is a mistyped URL. That would then pass for a path, and show its password."""
    path = anchor(source, folder)
    return source if resembles_url(source) and not _matches_a_file(path) else path


def anchor_rule(rule: str, folder: Path) -> str:
    return rule if rule.startswith("*") else anchor(rule, folder)


def _matches_a_file(pattern: str) -> bool:
    # Square brackets are literal in driftd's globs.
    return any(glob.iglob(pattern.replace("[", "[[]"), recursive=True, include_hidden=True))  # noqa: PTH207
