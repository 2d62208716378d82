"""Flags that several commands take, and the settings that they stand for."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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


def many(flag: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{text} Repeatable.", **more)


ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", envvar="DRIFTD_CONFIG", help="YAML settings.")
]
States = Annotated[
    list[str] | None,
    many("--state", "SOURCE", "A state file, folder, glob, URL, or - for stdin. Default: terraform.tfstate."),
]
Plans = Annotated[list[str] | None, many("--plan", "FILE", "`terraform show -json` of a plan. It needs no --state.")]
Projects = Annotated[
    list[str] | None, many("--project", "ID", "Scan only this project. Default: all that states manage.")
]
Enable = Annotated[list[str] | None, many("--enable", "CHECK", "A check name or glob.", autocompletion=check_names)]
Disable = Annotated[list[str] | None, many("--disable", "CHECK", "A check name or glob.", autocompletion=check_names)]
Endpoint = Annotated[
    str | None, typer.Option(metavar="URL", help="The Compute API's root. With http://, no credentials are used.")
]
Timeout = Annotated[str | None, typer.Option(metavar="DURATION", help="Deadline for the whole scan. Default: 10m.")]
Form = Annotated[Format, typer.Option("--format", help="The report's format.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report here, atomically.")]
Threshold = Annotated[FailOn | None, typer.Option(help="The least severity that gives exit code 1. Default: warning.")]
Verbosity = Annotated[LogLevel | None, typer.Option(help="What to log to stderr. Default: info.")]
Ledger = Annotated[Path | None, typer.Option(metavar="FILE", help="The file that remembers findings between scans.")]
Listen = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where to serve. Default: 127.0.0.1:8080.")]
Interval = Annotated[str | None, typer.Option(metavar="DURATION", help="The time between scans. Default: 5m.")]
ListForm = Annotated[ListFormat, typer.Option("--format", help="The output's format.")]
Yes = Annotated[bool, typer.Option("--yes", help="Write without asking.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Only the projects of shard I of N, from 0.")]
MoreStates = Annotated[list[str] | None, typer.Argument(metavar="[SOURCE]...", help="The same as --state.")]

_SETTINGS = {
    **{name: name for name in ("shard", "timeout", "fail_on", "ledger", "listen", "log_level")},
    "state": "states",
    "project": "projects",
    "endpoint": "compute.endpoint",
    "interval": "schedule.interval",
    "match": "remediation.match",
    "complete_project": "remediation.complete_projects",
    "max_actions": "remediation.max_actions",
    "allow_empty_pool": "remediation.allow_empty_pool",
    "enable": "checks.enable",
    "disable": "checks.disable",
}


def configure(flags: Mapping[str, Any]) -> "Config":
    """Load the settings under a command's arguments, and start logging."""
    from driftd import logs
    from driftd.config.load import load_config

    given = {**flags, "state": [*(flags.get("state") or ()), *(flags.get("sources") or ())]}
    overrides: dict[str, Any] = {}
    for flag, setting in _SETTINGS.items():
        section, _, key = setting.rpartition(".")
        if (value := given.get(flag)) not in (None, []) and value is not False:
            (overrides.setdefault(section, {}) if section else overrides)[key] = value
    config = load_config(flags["config"], overrides)
    logs.configure(config.log_level)
    return config
