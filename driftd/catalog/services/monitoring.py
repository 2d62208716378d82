"""Cloud Monitoring's alert policies, notification channels and uptime checks."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.overrides import DURATION, FILLED_IN, NAME, SECRET, Override, default
from driftd.catalog.rest.meaning import Case, Meaning
from driftd.catalog.tree import LeftOut
from driftd.model.changes import Change
from driftd.model.refs import Ref

QUOTA = 6000

_CREDENTIALS = ("auth_token", "password", "service_key")
_OBSCURED = LeftOut("The API gives it back only with asterisks in place of the value")


def _as_channel_labels(raw: Any, owner: Ref) -> dict[str, str]:
    """A channel's labels say where it sends. The credentials among them come back obscured, and are dropped."""
    return {key: values.as_digest(value, owner) for key, value in raw.items() if value and key not in _CREDENTIALS}


def _as_path(raw: Any, owner: Ref) -> str:
    return "/" + values.as_text(raw, owner).removeprefix("/")


def _masked_header(case: Case, change: Change) -> Change | None:
    """The API hides the values of masked headers, so only a header that came or went is a known change."""
    is_on_both_sides = change.expected is not None and change.actual is not None
    return None if is_on_both_sides and case.in_cloud("http_check.mask_headers") else change


def _own_project(case: Case, change: Change) -> Change | None:
    """Monitoring adds the check's own project to a monitored resource that names none."""
    return None if change.expected is None and change.actual == case.live.ref.project else change


MEANINGS = {
    "alertPolicies": Meaning(
        console="monitoring/alerting/policies/{name}",
        overrides={
            "*.duration *.alignment_period *.evaluation_interval *.forecast_horizon": DURATION,
            "*.auto_close *.renotify_interval *.notification_rate_limit.period": DURATION,
            "*.duration": default("0s"),
            "*.cross_series_reducer": default("REDUCE_NONE"),
            "*.per_series_aligner": default("ALIGN_NONE"),
            "documentation.mime_type": default("text/markdown"),
        },
    ),
    "notificationChannels": Meaning(
        console="monitoring/alerting/notifications",
        overrides={"labels": Override(secret=True, whole=_as_channel_labels), "sensitive_labels": _OBSCURED},
    ),
    "uptimeCheckConfigs": Meaning(
        noun="uptime check",
        console="monitoring/uptime/{name}",
        overrides={
            "period timeout": DURATION,
            "period": default("60s"),
            "checker_type http_check.port": FILLED_IN,
            "checker_type": default("STATIC_IP_CHECKERS"),
            "content_matchers.matcher": default("CONTAINS_STRING"),
            "content_matchers.json_path_matcher.json_matcher": default("EXACT_MATCH"),
            "http_check.path": Override(convert=_as_path, default="/"),
            "http_check.request_method": default("GET"),
            "http_check.headers http_check.body": SECRET,
            "http_check.auth_info.password": _OBSCURED,
            "resource_group.group_id": NAME,
        },
        allowances={"http_check.headers.*": _masked_header, "monitored_resource.labels.project_id": _own_project},
    ),
}
