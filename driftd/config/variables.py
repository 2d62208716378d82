"""Read settings from ``DRIFTD_*`` variables."""

from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from driftd.config.schema import Config
from driftd.model.errors import ConfigError


class _Variables(Config, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DRIFTD_", env_nested_delimiter="__", env_ignore_empty=True)


def read_variables() -> dict[str, Any]:
    try:
        return EnvSettingsSource(_Variables)()
    except SettingsError as error:
        raise ConfigError(f'A DRIFTD_ variable is wrong: {error}. Write a list as JSON, such as ["a"].') from None
    except RecursionError:
        raise ConfigError("A DRIFTD_ variable is nested too deeply.") from None
