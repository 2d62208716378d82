"""What Monitoring's module adds to its generated records."""

import pytest

from tests.services.cases import Case, found, scan_cases
from tests.services.worlds import NUMBER

PROJECT = "//monitoring.googleapis.com/projects/shop"
TOKEN = "hunter2-token"
PAGER = {"notification_channels": ["projects/shop/notificationChannels/1"]}


def headers(live, fields=(), *, is_masked):
    state = {"http_check": [{"headers": {"Authorization": TOKEN}, "mask_headers": is_masked}]}
    return Case(state, {"httpCheck": {"headers": live, "maskHeaders": is_masked}}, list(fields))


def watching(project, fields=()):
    live = {"monitoredResource": {"labels": {"host": "example.com", "project_id": project}}}
    return Case({"monitored_resource": [{"labels": {"host": "example.com"}}]}, live, list(fields))


POLICIES = {
    "by-number": Case(PAGER, {"notificationChannels": [f"projects/{NUMBER}/notificationChannels/1"]}),
    "silenced": Case(PAGER, {}, ["notification_channels"]),
    "defaults": Case(
        {"conditions": [{"name": "1", "condition_threshold": [{"duration": "60.0s", "aggregations": [{}]}]}]},
        {"conditions": [{"name": "2", "conditionThreshold": {"duration": "60s", "aggregations": [{}]}}]},
    ),
}
CHANNELS = {
    "obscured": Case({"labels": {"channel_name": "#a"}}, {"labels": {"channel_name": "#a", "auth_token": "****oken"}}),
    "redirected": Case(
        {"labels": {"url": f"https://a/{TOKEN}"}}, {"labels": {"url": f"https://b/{TOKEN}"}}, ["labels.url"]
    ),
}
CHECKS = {
    "masked": headers({"Authorization": "******"}, is_masked=True),
    "masked-and-removed": headers({}, ["http_check.headers.Authorization"], is_masked=True),
    "rewritten": headers({"Authorization": f"{TOKEN}2"}, ["http_check.headers.Authorization"], is_masked=False),
    "own-project": watching("shop"),
    "other-project": watching("elsewhere", ["monitored_resource.labels.project_id"]),
    "slash": Case({"http_check": [{"path": "healthz", "port": 0}]}, {"httpCheck": {"path": "/healthz", "port": 80}}),
}


@pytest.mark.parametrize(
    ("type_name", "collection", "cases"),
    [
        ("alert_policy", "alertPolicies", POLICIES),
        ("notification_channel", "notificationChannels", CHANNELS),
        ("uptime_check_config", "uptimeCheckConfigs", CHECKS),
    ],
)
def test_only_a_change_of_meaning_is_drift_and_no_token_is_kept(tmp_path, type_name, collection, cases):
    ledger = tmp_path / "ledger.db"
    report = scan_cases(
        tmp_path, f"google_monitoring_{type_name}", f"{PROJECT}/{collection}", cases, ledger=str(ledger)
    )

    assert {name: found(report, name) for name in cases} == {name: case.expected for name, case in cases.items()}
    assert TOKEN not in repr(report.findings)
    assert ledger.exists()
    assert not any(TOKEN.encode() in each.read_bytes() for each in tmp_path.glob("ledger.db*"))
