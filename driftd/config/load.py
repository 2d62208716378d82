"""Combine flags, variables and the file, and explain what is wrong with them."""

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from driftd.config.file import anchor, read_file
from driftd.config.schema import Config
from driftd.model.errors import ConfigError
from driftd.model.text import nearest


class _Variables(Config, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DRIFTD_", env_nested_delimiter="__", env_ignore_empty=True)


def load_config(path: Path | str | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """``overrides`` beat ``DRIFTD_*`` variables, which beat the file. Raises ConfigError."""
    try:
        variables = EnvSettingsSource(_Variables)()
    except SettingsError as error:
        raise ConfigError(f'A DRIFTD_ variable is wrong: {error}. Write a list as JSON, such as ["a"].') from None
    settings: dict[str, Any] = _from_file(Path(path)) if path else {}
    for origin, layer in (("DRIFTD_ variables", variables), ("Flags", overrides or {})):
        _validate(dict(layer), origin)
        settings = _merged(settings, layer)
    return _validate(settings, "Settings")


def _from_file(path: Path) -> dict[str, Any]:
    written = read_file(path)
    config = _validate(written, str(path))
    folder = path.parent
    return written | {
        "states": [state.model_copy(update={"source": anchor(state.source, folder)}) for state in config.states],
        "exclude_states": [rule if rule.startswith("*") else anchor(rule, folder) for rule in config.exclude_states],
    }


def _merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge, and anything else replaces. A null is as good as no key."""
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, dict):
            merged[key] = _merged(lower.get(key) or {}, value)
        elif value is not None:
            merged[key] = value
    # `--enable X` must beat a file's `disable: [X]`, and the reverse.
    for said, opposite in (("enable", "disable"), ("disable", "enable")):
        if upper.get(said) and not upper.get(opposite) and merged.get(opposite):
            merged[opposite] = [pattern for pattern in merged[opposite] if pattern not in upper[said]]
    return merged


def _validate(settings: dict[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise ConfigError(f"{origin}: {' '.join(map(_explain, error.errors()))}") from None


def _explain(error: ErrorDetails) -> str:
    location = [step for step in error["loc"] if step != "[key]"]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        keys = _keys(Config)
        for step in location[:-1]:
            keys = _keys(keys[step]) if isinstance(step, str) else keys
        return f"unknown key `{path}`; the nearest valid key is `{nearest(str(location[-1]), keys)}`."
    return f"`{path}`: {error['msg'].removeprefix('Value error, ')}."


def _keys(annotation: Any) -> dict[str, Any]:
    """The keys of the section that a type annotation holds, with their own annotations."""
    for part in _parts(annotation):
        if isinstance(part, type) and issubclass(part, BaseModel):
            return {name: field.annotation for name, field in part.model_fields.items()}
        if dataclasses.is_dataclass(part):
            return {field.name: field.type for field in dataclasses.fields(part)}
    return {}


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)
