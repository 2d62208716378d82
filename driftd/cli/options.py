"""Flags that several commands take, and the settings that they stand for."""

from collections.abc import Mapping, Sequence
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


def repeatable(flag: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{text} Repeatable.", **more)


ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", envvar="DRIFTD_CONFIG", help="YAML settings.")
]
States = Annotated[
    list[str] | None,
    repeatable("--state", "SOURCE", "A state file, folder, glob, URL, or - for stdin. Default: terraform.tfstate."),
]
Repos = Annotated[
    list[Path] | None, repeatable("--repo", "DIR", "A folder of Terraform configuration: scan the states of its roots.")
]
TrustedHosts = Annotated[
    list[str] | None, repeatable("--trust-host", "HOST", "A host that a repository's backend may send credentials to.")
]
Plans = Annotated[
    list[str] | None, repeatable("--plan", "FILE", "`terraform show -json` of a plan. It needs no --state.")
]
Projects = Annotated[
    list[str] | None, repeatable("--project", "ID", "Scan only this project. Default: all that states manage.")
]
Enable = Annotated[
    list[str] | None, repeatable("--enable", "CHECK", "A check name or glob.", autocompletion=check_names)
]
Disable = Annotated[
    list[str] | None, repeatable("--disable", "CHECK", "A check name or glob.", autocompletion=check_names)
]
Endpoint = Annotated[
    str | None, typer.Option(metavar="URL", help="The Compute API's root. With http://, no credentials are used.")
]
Timeout = Annotated[str | None, typer.Option(metavar="DURATION", help="Deadline for the whole scan. Default: 10m.")]
Form = Annotated[Format, typer.Option("--format", case_sensitive=False, help="The report's format.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report here, atomically.")]
Threshold = Annotated[
    FailOn | None,
    typer.Option(case_sensitive=False, help="The least severity that gives exit code 1. Default: warning."),
]
Verbosity = Annotated[LogLevel | None, typer.Option(case_sensitive=False, help="What to log to stderr. Default: info.")]
Ledger = Annotated[Path | None, typer.Option(metavar="FILE", help="The file that remembers findings between scans.")]
Baseline = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Ignore the findings in this baseline while their values stand.")
]
Listen = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where to serve. Default: 127.0.0.1:8080.")]
Interval = Annotated[str | None, typer.Option(metavar="DURATION", help="The time between scans. Default: 5m.")]
ListForm = Annotated[ListFormat, typer.Option("--format", case_sensitive=False, help="The output's format.")]
Yes = Annotated[bool, typer.Option("--yes", help="Write without asking.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Only the projects of shard I of N, from 0.")]
MoreStates = Annotated[list[str] | None, typer.Argument(metavar="[SOURCE]...", help="The same as --state.")]


def configure(
    config: Path | None,
    *,
    states: Sequence[str] = (),
    repos: list[Path] | None = None,
    trusted_hosts: list[str] | None = None,
    projects: list[str] | None = None,
    shard: str | None = None,
    endpoint: str | None = None,
    enable: list[str] | None = None,
    disable: list[str] | None = None,
    timeout: str | None = None,
    fail_on: FailOn | None = None,
    ledger: Path | None = None,
    baseline: Path | None = None,
    listen: str | None = None,
    interval: str | None = None,
    log_level: LogLevel | None = None,
    match: list[str] | None = None,
    complete_projects: list[str] | None = None,
    max_actions: int | None = None,
    allow_empty_pool: bool = False,
) -> "Config":
    """Load the settings with these flags on top, and start logging."""
    from driftd.config.load import load_config
    from driftd.runtime import logs

    flags = {
        "states": list(states),
        "repos": repos,
        "trusted_hosts": trusted_hosts,
        "projects": projects,
        "shard": shard,
        "compute": {"endpoint": endpoint},
        "checks": {"enable": enable, "disable": disable},
        "timeout": timeout,
        "fail_on": fail_on,
        "ledger": ledger,
        "baseline": baseline,
        "listen": listen,
        "schedule": {"interval": interval},
        "log_level": log_level,
        "remediation": {
            "match": match,
            "complete_projects": complete_projects,
            "max_actions": max_actions,
            "allow_empty_pool": allow_empty_pool or None,
        },
    }
    settings = load_config(config, _given(flags))
    logs.configure(settings.log_level)
    return settings


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the flags that were not given, so that they override no setting."""
    values = {key: _given(value) if isinstance(value, dict) else value for key, value in flags.items()}
    return {key: value for key, value in values.items() if value not in (None, [], {})}
