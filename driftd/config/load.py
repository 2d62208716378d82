"""Combine flags, variables and the file, and explain what is wrong with them."""

import dataclasses
import os
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from driftd.checks import CHECKS, DEFAULT_CHECKS, toggled
from driftd.config.schema import Config, SettingsFile
from driftd.config.sources import Repo, StateSource
from driftd.model.accepted import AnchoredSource, GapRule, IgnoreRule
from driftd.model.errors import ConfigError
from driftd.model.text import nearest
from driftd.model.urls import display_name

_MOST_ERRORS_SHOWN = 10
_VARIABLE_PREFIXES = tuple(f"DRIFTD_{key.upper()}" for key in Config.model_fields)
"""Other variables, such as DRIFTD_CONFIG and the DRIFTD_PORT that Kubernetes sets, hold no setting."""


def load_config(path: Path | str | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """Load the settings. ``overrides`` beat ``DRIFTD_*`` variables, which beat the file. Raises ConfigError."""
    variables = _from_variables() if any(name.upper().startswith(_VARIABLE_PREFIXES) for name in os.environ) else {}
    settings: dict[str, Any] = _from_file(Path(path)) if path else {}
    in_file = validate(settings, "Settings")
    for origin, layer in (("DRIFTD_ variables", variables), ("Flags", overrides or {})):
        below, said = validate(settings, "Settings").checks, validate(dict(layer), origin).checks
        settings = _merged(settings, layer)
        if "schedule" in layer:
            settings["schedule"] = layer["schedule"]
        if said.enable or said.disable:
            on = toggled(toggled(DEFAULT_CHECKS, below.enable, below.disable), said.enable, said.disable)
            settings["checks"] |= {"enable": on, "disable": [name for name in CHECKS if name not in on]}
    # A flag that names one of the file's repositories does not undo the file's settings for it.
    known = {os.path.realpath(repo.path): repo for repo in in_file.repos}
    settings["repos"] = [
        known.get(os.path.realpath(repo.path), repo).model_copy(update={"path": repo.path})
        if repo.model_fields_set == {"path"}
        else repo
        for repo in validate(settings, "Settings").repos
    ]
    config = validate(settings, "Settings")
    config._is_narrowed = any(getattr(in_file, key) not in ([], getattr(config, key)) for key in ("states", "repos"))
    if path:
        config._file = SettingsFile(Path(path).absolute(), in_file)
    return config


def _from_variables() -> dict[str, Any]:
    # Imported here, since pydantic-settings is a sixth of the time of a quick command.
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

    class Variables(Config, BaseSettings):
        model_config = SettingsConfigDict(env_prefix="DRIFTD_", env_nested_delimiter="__", env_ignore_empty=True)

    try:
        return EnvSettingsSource(Variables)()
    except SettingsError as error:
        raise ConfigError(f'A DRIFTD_ variable is wrong: {error}. Write a list as JSON, such as ["a"].') from None
    except RecursionError:
        raise ConfigError("A DRIFTD_ variable is nested too deeply.") from None


def _from_file(path: Path) -> dict[str, Any]:
    # Imported here, so that a scan without a file does not wait for PyYAML.
    from driftd.config.file import anchor, anchor_rule, anchor_source, read_file

    written = read_file(path)
    config = validate(written, str(path))
    folder = path.parent

    def anchored(state: StateSource) -> StateSource:
        workspaces = state.workspaces and anchor_source(state.workspaces, folder)
        return state.model_copy(update={"source": anchor_source(state.source, folder), "workspaces": workspaces})

    def anchored_repo(repo: Repo) -> Repo:
        paths = {"path": repo.path, "sync_error_file": repo.sync_error_file}
        return repo.model_copy(update={key: Path(anchor(str(each), folder)) for key, each in paths.items() if each})

    return written | {
        "states": list(map(anchored, config.states)),
        "repos": list(map(anchored_repo, config.repos)),
        "baseline": config.baseline and anchor(str(config.baseline), folder),
        "exclude_states": [anchor_rule(rule, folder) for rule in config.exclude_states],
        "ledger": config.ledger and anchor(str(config.ledger), folder),
        "ignore": _with_anchored_copies(config.ignore, partial(anchor_rule, folder=folder)),
        "accept_gaps": _with_anchored_copies(config.accept_gaps, partial(anchor_rule, folder=folder)),
    }


def _with_anchored_copies(
    rules: Sequence[IgnoreRule | GapRule], anchored: Callable[[str], str]
) -> list[IgnoreRule | GapRule]:
    """Copy each rule with its ``source`` anchored, since it may be written as in the file or as in the report."""
    # The rules keep their places, by which notes name them.
    copies = []
    for rule in rules:
        if rule.source and not rule.blank_keys and (source := AnchoredSource(anchored(rule.source))) != rule.source:
            source.written = rule.source
            copies.append(dataclasses.replace(rule, source=source))
    return [*rules, *copies]


def _merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two layers of settings. Maps are merged, and any other upper value replaces the lower."""
    return {
        **lower,
        **{key: _merged(lower.get(key) or {}, new) if isinstance(new, dict) else new for key, new in upper.items()},
    }


def validate(settings: dict[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problems = list(map(_explain, error.errors()[:_MOST_ERRORS_SHOWN]))
        if more := error.error_count() - len(problems):
            problems.append(f"And {more:,} more.")
        raise ConfigError(f"{origin}: {' '.join(problems)}") from None


def _explain(error: ErrorDetails) -> str:
    location = [step for step in error["loc"] if step != "[key]"]
    # A stray colon or brace makes a key of a source's URL.
    steps = (f"[{step}]" if isinstance(step, int) else f".{display_name(step)}" for step in location)
    path = "".join(steps).removeprefix(".")
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        keys = _keys(Config)
        for step in location[:-1]:
            keys = _keys(keys[step]) if isinstance(step, str) else keys
        return f"unknown key `{path}`; the nearest valid key is `{nearest(str(location[-1]), keys)}`."
    if error["type"].startswith("date_"):
        return f"`{path}`: write a date as YYYY-MM-DD."
    return f"`{path}`: {error['msg'].removeprefix('Value error, ')}."


def _keys(annotation: Any) -> dict[str, Any]:
    """Return the keys of the section that a type annotation holds, with their own annotations."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {name: field.annotation for name, field in annotation.model_fields.items()}
    if dataclasses.is_dataclass(annotation):
        return {field.name: field.type for field in dataclasses.fields(annotation)}
    return next(filter(None, map(_keys, typing.get_args(annotation))), {})
