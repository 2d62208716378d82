from datetime import UTC, datetime

import pytest

from driftd import ConfigError
from driftd.sim import Fault
from tests.estate import found


@pytest.fixture
def drifted(estate):
    estate.world[estate.vm("vm", env="prod", cost_centre="1")]["labels"] = {"extra": "x"}
    estate.resources[0]["instances"][0]["index_key"] = "a"


def drift(report):
    return next(finding for finding in report.findings if finding.check == "label-drift")


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ({"check": "label-*"}, "ignored"),
        ({"address": 'google_compute_instance.vm["a"]'}, "ignored"),
        ({"resource": "*/instances/vm", "source": "*.tfstate"}, "ignored"),
        ({"field": "labels.*"}, "ignored"),
        ({"check": "label-*", "address": "module.*"}, "open"),
        ({"address": 'google_compute_instance.vm["ab"]'}, "open"),
        ({"check": "*", "until": "2026-06-01"}, "ignored"),
        ({"check": "*", "until": "2026-05-31"}, "open"),
    ],
)
def test_a_rule_applies_when_all_its_keys_match_until_its_date(estate, drifted, rule, status):
    report = estate.scan(ignore=[rule], now=datetime(2026, 6, 1, 23, tzinfo=UTC))
    assert (drift(report).status, report.exit_code()) == (status, int(status == "open"))


def test_a_finding_keeps_its_id_and_can_be_ignored_by_it(estate, drifted):
    assert drift(estate.scan(ignore=[{"id": drift(estate.scan()).id}])).status == "ignored"


def test_a_field_rule_takes_its_changes_out_of_the_message_and_the_command(estate, drifted):
    finding = drift(estate.scan(ignore=[{"field": "labels.cost_*"}]))
    assert (finding.status, [change.field for change in finding.changes]) == ("open", ["labels.env"])
    assert "cost" not in repr(finding)


def test_a_field_rule_leaves_findings_without_changes_open(estate):
    del estate.world[estate.vm("vm")]
    assert estate.scan(ignore=[{"field": "*"}]).exit_code() == 1


def test_an_accepted_gap_leaves_the_exit_code_but_still_withholds(estate):
    estate.template("mine")
    estate.template("orphan", managed=False)
    estate.sim.faults.append(Fault("permission-denied", "*/reservations"))
    report = estate.scan(accept_gaps=[{"reason": "permission-denied", "project": "ac*", "collection": "reservations"}])
    assert (found(report), report.gaps[0].accepted, report.exit_code()) == ([], True, 0)
    assert estate.scan(accept_gaps=[{"project": "other"}]).exit_code() == 2


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ({"disable": ["label-unmanaged"]}, ["label-drift"]),
        ({"disable": ["*"], "enable": ["label-d*"]}, ["label-drift"]),
        ({"disable": ["label-drift"], "enable": ["label-*"]}, ["label-unmanaged"]),
        ({"disable": ["label-*"], "enable": ["label-*"]}, []),
    ],
)
def test_the_more_specific_pattern_selects(estate, drifted, checks, expected):
    assert [check for check, _ in found(estate.scan(checks=checks))] == expected


def test_disabling_everything_is_an_error_not_a_clean_scan(estate):
    with pytest.raises(ConfigError, match="Every check is disabled"):
        estate.scan(checks={"disable": ["*"]})


def test_severities_can_be_changed(estate, drifted):
    report = estate.scan(checks={"severity": {"label-drift": "info", "label-*": "critical"}})
    assert [(f.check, f.severity) for f in report.findings] == [
        ("label-unmanaged", "critical"),
        ("label-drift", "info"),
    ]
