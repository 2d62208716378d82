"""Types of setting that need more than pydantic gives."""

import re
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from driftd.model.globs import matches
from driftd.model.text import nearest

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)(ms|[smhd])")


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if not isinstance(value, str) or not re.fullmatch(f"(?:{_PART.pattern})+", value):
        raise ValueError("write a duration with its unit, such as 90s, 5m or 7d")
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(value)))


def _endpoint(value: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[^\s?#@]*)?", value):
        raise ValueError("write a URL with no user or query, such as http://127.0.0.1:8080")
    return value.rstrip("/").removesuffix("/compute/v1")


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w.-]*|\[[0-9a-fA-F:]+\]):(\d{1,5})", address)
    if match is None or int(match[2]) > 65535:
        raise ValueError("write a host and port, such as 127.0.0.1:8080")
    return match[1].strip("[]"), int(match[2])


def _address(value: str) -> str:
    split_address(value)
    return value


def _shard(value: str) -> str:
    match = re.fullmatch(r"(\d{1,3})/(\d{1,3})", value)
    if match is None or int(match[1]) >= int(match[2]):
        raise ValueError("write I/N, with I from 0 to N - 1 and N below 1000, such as 0/3")
    return value


def _cron(value: str) -> str:
    # Imported here, so that only a config with a cron schedule waits for the scheduler to load.
    from driftd.config.cron import cron_trigger

    cron_trigger(value)
    return value


def one_of(names: Collection[str], noun: str) -> Callable[[str], str]:
    """A check that a name or glob matches something, since a misspelt one would silently do nothing."""

    def check(pattern: str) -> str:
        if not any(matches(pattern, name) for name in names):
            raise ValueError(f"`{pattern}` matches no {noun}; the nearest is `{nearest(pattern, names)}`")
        return pattern

    return check


Address = Annotated[str, AfterValidator(_address)]
Cron = Annotated[str, AfterValidator(_cron)]
Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0), le=timedelta(days=3650))]
Wait = Annotated[timedelta, BeforeValidator(_duration), Field(ge=timedelta(0), le=timedelta(days=3650))]
Endpoint = Annotated[str, AfterValidator(_endpoint)]
Shard = Annotated[str, AfterValidator(_shard)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
