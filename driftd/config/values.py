"""Types of setting that need more than pydantic gives."""

import os
import re
from collections.abc import Callable, Collection
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from driftd.model.globs import matches
from driftd.model.text import nearest
from driftd.model.urls import starts_with_user_and_host

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)(ms|[smhd])")


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if not isinstance(value, str) or not re.fullmatch(f"(?:{_PART.pattern})+", value):
        raise ValueError("write a duration with its unit, such as 90s, 5m or 7d")
    try:
        return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(value)))
    except OverflowError:
        raise ValueError("it is too long") from None


def _lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _filled(value: str) -> str:
    if value.isspace():
        raise ValueError("it is blank")
    return value


def _file_path(path: Path) -> Path:
    if b"\0" in os.fsencode(path):
        raise ValueError("a path cannot hold a NUL character")
    # Path has made one slash of the two. Folders would be named after the password, and the log would show them.
    is_url = re.match(r"\W*[\w+:]{2,}:/.*@", str(path)) or starts_with_user_and_host(str(path))
    if is_url and not path.parent.exists():
        raise ValueError("write the path of a file, not a URL")
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("its home folder is unknown; check the user after `~`, or write the whole path") from None


def _endpoint(value: str) -> str:
    match = re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?(/[^\s?#@]*)?", value)
    if match is None or int(match[2] or 0) > 65535:
        raise ValueError("write a URL with no user or query, such as http://127.0.0.1:8080")
    return value.rstrip("/").removesuffix("/compute/v1")


def _page_url(value: str) -> str:
    if not re.fullmatch(r"https?://(?:[\w.:\[\]-]|\{shard\})+(?:/(?:[\w.~%/:-]|\{shard\})*)?", value):
        raise ValueError("write a URL with no user or query, such as https://driftd.example.com")
    return value.rstrip("/")


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w.-]*|\[[0-9a-fA-F:]+\]):(\d{1,5})", address)
    if match is None or int(match[2]) > 65535:
        raise ValueError("write a host and port, such as 127.0.0.1:8080")
    return match[1].strip("[]"), int(match[2])


def _address(value: str) -> str:
    split_address(value)
    return value


def _host(value: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", value):
        raise ValueError("write a host with no scheme or path, such as git.example.com or git.example.com:8443")
    return value.lower()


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
    """Return a validator that a name or glob matches something, since a misspelt one would do nothing."""

    def check(pattern: str) -> str:
        if not any(matches(pattern, name) for name in names):
            raise ValueError(f"`{pattern}` matches no {noun}; the nearest is `{nearest(pattern, names)}`")
        return pattern

    return check


ANY_CASE = BeforeValidator(_lower_case)

Address = Annotated[str, AfterValidator(_address)]
Cron = Annotated[str, AfterValidator(_cron)]
Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0), le=timedelta(days=3650))]
DurationOrNever = Annotated[Duration | None, BeforeValidator(lambda value: None if value == "never" else value)]
"""``never`` is for variables and Helm values, which cannot hold a null."""
Wait = Annotated[timedelta, BeforeValidator(_duration), Field(ge=timedelta(0), le=timedelta(days=3650))]
Endpoint = Annotated[str, AfterValidator(_endpoint)]
PageUrl = Annotated[str, AfterValidator(_page_url)]
Host = Annotated[str, AfterValidator(_host)]
FilePath = Annotated[Path, AfterValidator(_file_path)]
# A billion a minute is as good as no limit, and a far higher rate would not fit a float.
Rate = Annotated[int, Field(ge=1), AfterValidator(lambda rate: min(rate, 10**9))]
Shard = Annotated[str, AfterValidator(_shard)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Filled = Annotated[Text, AfterValidator(_filled)]
