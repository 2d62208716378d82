"""Every setting, with its default. config.example.yaml explains them."""

import dataclasses
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PrivateAttr,
    WrapSerializer,
    model_validator,
)

from driftd.checks import CHECKS
from driftd.config.section import Section
from driftd.config.sources import Repo, StateSource
from driftd.config.values import (
    ANY_CASE,
    Address,
    Cron,
    Duration,
    DurationOrNever,
    Endpoint,
    FilePath,
    Host,
    PageUrl,
    Rate,
    Shard,
    Text,
    Wait,
    one_of,
)
from driftd.model.accepted import ALL, NOT_MATCHED_ON, UNKNOWN, GapRule, IgnoreRule
from driftd.model.actions import ActionName
from driftd.model.addresses import attribute_path
from driftd.model.findings import Severity
from driftd.model.gaps import Reason
from driftd.model.globs import MISPLACED_GLOBSTAR, has_misplaced_globstar
from driftd.model.refs import COMPUTE_HOST, ProjectFilter

_known_check = one_of(CHECKS, "check")
_known_reason = one_of(list(Reason), "gap reason")


def _ignore_rule(rule: IgnoreRule) -> IgnoreRule:
    if rule.check and not rule.check.isspace():
        _known_check(rule.check)
    if isinstance(rule.ignore_changes, tuple):
        for path in rule.ignore_changes:
            attribute_path(path)
    elif rule.ignore_changes not in (None, "", ALL, UNKNOWN):
        raise ValueError("write ignore_changes as a list of attributes, or as `all`")
    if rule.ignore_changes and has_misplaced_globstar(rule.source or ""):
        raise ValueError(f"in the source of a rule with ignore_changes, {MISPLACED_GLOBSTAR}")
    if rule.field is not None and rule.ignore_changes is not None:
        raise ValueError("give field or ignore_changes, not both")
    return rule


def _gap_rule(rule: GapRule) -> GapRule:
    if rule.reason and not rule.reason.isspace():
        _known_reason(rule.reason)
    return rule


def _null_is_blank(rule: Any) -> Any:
    """Treat a key with no value as blank. Treating it as left out would widen the rule."""
    if not isinstance(rule, dict):
        return rule
    return {key: "" if value is None and key not in NOT_MATCHED_ON else value for key, value in rule.items()}


_NULL_IS_BLANK = BeforeValidator(_null_is_blank)
_WITHOUT_NULLS = WrapSerializer(lambda rule, dump: {key: item for key, item in dump(rule).items() if item is not None})
"""A dumped rule omits its unset keys, since a null would be read back as blank."""


def _hosts() -> dict[str, str]:
    # Imported here, so that a scan of Compute alone loads nothing of the other services.
    from driftd.catalog.records import service_records

    return {"compute": COMPUTE_HOST} | {name: record.host for name, record in service_records().items()}


def _known_service(name: str) -> str:
    if name != "compute" and name not in _hosts():
        raise ValueError(f"`{name}` is not a service; choose from {', '.join(sorted(_hosts()))}")
    return name


def _not_compute(name: str) -> str:
    if name == "compute":
        raise ValueError("set compute.endpoint instead")
    return name


def _auto_is_none(services: Any) -> Any:
    if isinstance(services, str) and services.lower() != "auto":
        raise ValueError("write `auto` or a list, such as [compute, storage]")
    return None if isinstance(services, str) else services


CheckPattern = Annotated[str, AfterValidator(_known_check)]
ServiceName = Annotated[str, AfterValidator(_known_service)]


class Compute(Section):
    endpoint: Endpoint | None = None
    concurrency: int = Field(default=32, ge=1, le=256)
    requests_per_minute: Rate = 900
    impersonate_service_account: Text | None = None
    quota_project: Text | None = None
    request_timeout: Duration = timedelta(seconds=60)
    retries: int = Field(default=5, ge=0, le=20)
    backoff: Duration = timedelta(milliseconds=250)


class Checks(Section):
    enable: list[CheckPattern] = []
    disable: list[CheckPattern] = []
    severity: dict[CheckPattern, Annotated[Severity, ANY_CASE]] = {}


class Schedule(Section):
    interval: Duration = timedelta(minutes=5)
    cron: Cron | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if self.cron and "interval" in self.model_fields_set:
            raise ValueError("give interval or cron, not both")
        return self


class Changes(Section):
    null_is_a_value = frozenset({"poll"})

    source: Annotated[Literal["operations", "audit-logs", "none"], ANY_CASE] = "operations"
    poll: DurationOrNever = timedelta(seconds=15)
    logging_endpoint: Endpoint | None = None
    terraform_principals: list[Text] = ["*.gserviceaccount.com"]


class Alerts(Section):
    page_url: PageUrl | None = None
    critical_batch: Wait = timedelta(seconds=90)
    warning_batch: Wait = timedelta(minutes=10)


class Remediation(Section):
    mode: Annotated[Literal["disabled", "dry-run", "enforce"], ANY_CASE] = "disabled"
    actions: list[Annotated[ActionName, ANY_CASE]] = []
    fields: list[Text] = []
    match: list[Text] = []
    complete_projects: list[Text] = []
    grace: Wait = timedelta(minutes=15)
    template_min_age: Wait = timedelta(days=7)
    max_actions: int = Field(default=10, ge=0)
    allow_empty_pool: bool = False


@dataclasses.dataclass(frozen=True)
class SettingsFile:
    """The file that settings were loaded from, if any. It is ignored when two configs are compared."""

    path: Path | None = dataclasses.field(default=None, compare=False)
    settings: "Config | None" = dataclasses.field(default=None, compare=False)
    """These are the file's own settings, without flags and variables."""


class Config(Section):
    """The settings of a scan. Building one reads neither files nor the environment; ``load_config`` does."""

    states: list[StateSource] = []
    repos: list[Repo] = []
    trusted_hosts: list[Host] = []
    exclude_states: list[Text] = Field(default=[], repr=False)
    max_state_size: Annotated[ByteSize, Field(gt=0)] = ByteSize(512 << 20)
    projects: list[Text] = []
    shard: Shard = "0/1"
    services: Annotated[Annotated[list[ServiceName], Field(min_length=1)] | None, BeforeValidator(_auto_is_none)] = None
    """``None`` is written as ``auto``."""
    endpoints: dict[Annotated[ServiceName, AfterValidator(_not_compute)], Endpoint] = {}
    compute: Compute = Compute()
    checks: Checks = Checks()
    ignore: list[Annotated[IgnoreRule, _NULL_IS_BLANK, _WITHOUT_NULLS, AfterValidator(_ignore_rule)]] = []
    accept_gaps: list[Annotated[GapRule, _NULL_IS_BLANK, _WITHOUT_NULLS, AfterValidator(_gap_rule)]] = []
    baseline: FilePath | None = None
    timeout: Duration = timedelta(minutes=10)
    fail_on: Annotated[Literal["info", "warning", "critical", "never"], ANY_CASE] = "warning"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] = "info"
    ledger: FilePath | None = None
    absorbed_ttl: Duration = timedelta(days=7)
    retention: Duration = timedelta(days=30)
    schedule: Schedule = Schedule()
    changes: Changes = Changes()
    listen: Address = "127.0.0.1:8080"
    alerts: Alerts = Alerts()
    remediation: Remediation = Remediation()
    _is_narrowed: bool = PrivateAttr(default=False)
    _file: SettingsFile = PrivateAttr(default=SettingsFile())

    @property
    def file(self) -> SettingsFile:
        return self._file

    @property
    def is_narrowed(self) -> bool:
        """Return whether flags or variables replaced the file's states, so that its rules may be for other states."""
        return self._is_narrowed

    @property
    def project_filter(self) -> ProjectFilter:
        """Return ``projects``, ``shard`` and ``services`` as one filter."""
        shard, shards = map(int, self.shard.split("/"))
        # Resource Manager holds the grants on projects, folders and organisations, which users think of as IAM.
        named = {*self.services, *(["projects"] if "iam" in self.services else [])} if self.services else set()
        hosts = frozenset(COMPUTE_HOST if name == "compute" else _hosts()[name] for name in named)
        return ProjectFilter(frozenset(self.projects), shard, shards, hosts=hosts)

    @property
    def page_url(self) -> str | None:
        """Return the URL of this shard's status page."""
        return self.alerts.page_url and self.alerts.page_url.replace("{shard}", str(self.project_filter.shard))

    @property
    def ledger_or_default(self) -> Path:
        return self.ledger or platformdirs.user_state_path("driftd") / "ledger.db"

    @property
    def failing_severity(self) -> Severity | None:
        return None if self.fail_on == "never" else Severity(self.fail_on)
