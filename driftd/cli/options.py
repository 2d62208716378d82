"""Flags that several commands take, and the settings that they stand for."""

import inspect
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer

from driftd.report import Format

if TYPE_CHECKING:
    from driftd.config.schema import Config


class FailOn(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"
    NEVER = "never"


class ListFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def check_names(incomplete: str) -> list[str]:
    from driftd.checks import CHECKS

    return [name for name in CHECKS if name.startswith(incomplete)]


def repeatable(flag: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{text} Repeatable.", **more)


Plans = Annotated[
    list[str] | None, repeatable("--plan", "FILE", "`terraform show -json` of a plan. It needs no --state.")
]
Form = Annotated[Format, typer.Option("--format", case_sensitive=False, help="The report's format.")]
ListForm = Annotated[ListFormat, typer.Option("--format", case_sensitive=False, help="The output's format.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report here, atomically.")]
Details = Annotated[bool, typer.Option("--details", help="In the table, show each finding and repair in full.")]
Yes = Annotated[bool, typer.Option("--yes", help="Write without asking.")]
Listen = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where to serve. Default: 127.0.0.1:8080.")]
_ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", envvar="DRIFTD_CONFIG", help="YAML settings.")]


def _one(kind: Any, metavar: str | None, text: str, **more: Any) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text, case_sensitive=False, **more)]


def _many(kind: Any, metavar: str, text: str, **more: Any) -> Any:
    return _one(list[kind], metavar, f"{text} Repeatable.", **more)


_States = _many(str, "SOURCE", "A state file, folder, glob, URL, or - for stdin. Default: terraform.tfstate.")
_Sources = Annotated[list[str] | None, typer.Argument(metavar="[SOURCE]...", help="The same as --state.")]
_Endpoint = _one(str, "URL", "The Compute API's root. With http://, it serves every API, without credentials.")
_AllowEmpty = Annotated[
    bool | None, typer.Option("--allow-empty-pool", help="A pool in service may lose its last running VM.")
]
_FLAGS: dict[str, tuple[str, Any]] = {
    "state": ("states", _States),
    "sources": ("states", _Sources),
    "repo": ("repos", _many(Path, "DIR", "A folder of Terraform configuration: scan the states of its roots.")),
    "trust_host": ("trusted_hosts", _many(str, "HOST", "A host that a repository's backend may send credentials to.")),
    "project": ("projects", _many(str, "ID", "Scan only this project. Default: all that states manage.")),
    "shard": ("shard", _one(str, "I/N", "Only the projects of shard I of N, from 0.")),
    "endpoint": ("compute.endpoint", _Endpoint),
    "enable": ("checks.enable", _many(str, "CHECK", "A check name or glob.", autocompletion=check_names)),
    "disable": ("checks.disable", _many(str, "CHECK", "A check name or glob.", autocompletion=check_names)),
    "timeout": ("timeout", _one(str, "DURATION", "Deadline for the whole scan. Default: 10m.")),
    "fail_on": ("fail_on", _one(FailOn, None, "The least severity that gives exit code 1. Default: warning.")),
    "ledger": ("ledger", _one(Path, "FILE", "The file that remembers findings between scans.")),
    "baseline": ("baseline", _one(Path, "FILE", "Ignore the findings in this baseline while their values stand.")),
    "listen": ("listen", Listen),
    "interval": ("schedule.interval", _one(str, "DURATION", "The time between scans. Default: 5m.")),
    "log_level": ("log_level", _one(LogLevel, None, "What to log to stderr. Default: info.")),
    "complete_project": ("remediation.complete_projects", _many(str, "ID", "Every state of this project is given.")),
    "max_actions": ("remediation.max_actions", _one(int, "N", "With more in a project, none runs there. Default: 10.")),
    "allow_empty_pool": ("remediation.allow_empty_pool", _AllowEmpty),
}
"""Each flag that only overrides a setting, with that setting's dotted key and the flag's annotation for Typer."""

SCANNING = "state sources repo trust_host project shard endpoint enable disable timeout ledger baseline log_level"


class Configure(Protocol):
    def __call__(self, more: Mapping[str, object] = ...) -> "Config":
        """Load the settings with the command's flags and ``more`` dotted keys on top, and start logging."""


def setting_flags(names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command ``--config`` and the named ``_FLAGS``, in place of its parameter ``configure``."""
    flags = {name: _FLAGS[name] for name in names.split()}
    added = {"config": _ConfigFile} | {name: annotation for name, (_, annotation) in flags.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(config: Path | None, **own: Any) -> None:
            given = [(key, own.pop(name)) for name, (key, _) in flags.items()]
            command(configure=lambda more={}: _load(config, [*given, *more.items()]), **own)

        parameters = list(inspect.signature(command).parameters.values())
        at = [each.name for each in parameters].index("configure")
        parameters[at : at + 1] = (
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in added.items()
        )
        # Typer reads a command's flags from these two.
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _load(config: Path | None, flags: list[tuple[str, Any]]) -> "Config":
    from driftd.config.load import load_config
    from driftd.runtime import logs

    overrides: dict[str, Any] = {}
    for key, value in flags:
        if value not in (None, []):
            section, _, name = key.rpartition(".")
            within = overrides.setdefault(section, {}) if section else overrides
            # --state and the arguments add to one list.
            within[name] = within[name] + value if name in within else value
    settings = load_config(config, overrides)
    logs.configure(settings.log_level)
    return settings
