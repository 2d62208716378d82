from dataclasses import replace
from datetime import timedelta

import pytest

from driftd import Change, Ref, Severity
from driftd.model.accepted import Accepted
from driftd.sim import Fault
from driftd.triage.accepted import covers
from tests.estate import labelled, lock
from tests.triage.accepting import OFFICE, drifted_vm, firewall, ignore

CHANGED = "It has changed since it was accepted."
SIZE, ADDED, SWAPPED = Change("size", 1, 2), Change("tags", (), ("a", "b")), Change("tags", ("a",), ("b",))


def accepted(*changes, severity=Severity.WARNING):
    return Accepted(check="attribute-drift", resource=Ref("projects/p"), severity=severity, changes=changes)


@pytest.mark.parametrize(
    ("then", "now", "is_covered"),
    [
        ([SIZE], [SIZE], True),
        ([SIZE], [replace(SIZE, actual=3)], False),
        ([SIZE], [replace(SIZE, expected=3)], False),
        ([SIZE], [SIZE, ADDED], False),
        ([SIZE, ADDED], [SIZE], True),
        ([ADDED], [replace(ADDED, actual=("a", "b", "c"))], False),
        ([ADDED], [replace(ADDED, actual=("a",))], True),
        ([ADDED], [replace(ADDED, expected=("c",))], False),
        ([SWAPPED], [replace(SWAPPED, actual=())], False),
        ([SWAPPED], [replace(SWAPPED, expected=())], True),
        ([Change("tags", ("a", "c"), ("b", "d"))], [SWAPPED], True),
        ([SIZE.masked()], [replace(SIZE, actual=3).masked()], False),
    ],
)
def test_only_fewer_differences_are_covered(then, now, is_covered):
    assert covers([accepted(*then)], accepted(*now)) is is_covered


def test_a_higher_severity_is_not_covered():
    assert [covers([accepted()], accepted(severity=each)) for each in Severity] == [False, True, True]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ({"sourceRanges": ["10.0.0.0/8", OFFICE]}, {"sourceRanges": ["0.0.0.0/0"]}),
        ({"priority": 5}, {"sourceRanges": ["0.0.0.0/0"]}),
        ({"sourceRanges": ["0.0.0.0/0"], "targetTags": ["a"]}, {"targetTags": ["a", "b"]}),
    ],
    ids=["from an office to everyone", "another check", "fewer differences that let more through"],
)
def test_an_ignored_firewall_opens_again_when_it_gets_wider(estate, timeline, first, then):
    rule = firewall(estate)
    estate.world[rule].update(first)
    ignore(timeline, timeline.scan(), note="For the office")
    [finding] = timeline.scan().findings
    assert (finding.status, finding.ignored_by) == (
        "ignored",
        "driftd ignore, until 2026-06-02 00:05 UTC: For the office",
    )
    estate.world[rule].update(then)
    report = timeline.scan()
    [finding] = report.findings
    assert (report.exit_code(), finding.check, finding.ignored_by, report.notes) == (1, "firewall-widened", None, ())
    assert finding.message.endswith(CHANGED)
    estate.sim.faults.append(Fault("permission-denied"))
    assert timeline.scan().findings[0].message == finding.message


def test_an_ignore_covers_no_gap_and_expires_behind_one(estate, timeline):
    drifted_vm(estate)
    finding_id = ignore(timeline, timeline.scan())
    estate.sim.faults.append(Fault("permission-denied"))
    report = timeline.scan()
    assert (report.exit_code(), report.findings[0].status, "ignore" in str(report.notes)) == (2, "ignored", False)
    report = timeline.scan(after=timedelta(days=1))
    assert (report.findings[0].status, f"Expired: 1 timed ignore ({finding_id})" in report.notes[0]) == ("open", True)
    assert "ignore" not in str(timeline.scan(after=timedelta(days=8)).notes)


def test_an_ignore_whose_finding_is_over_is_noted_by_a_scan_that_covers_it(estate, timeline):
    vm = drifted_vm(estate)
    finding_id = ignore(timeline, timeline.scan())
    estate.world[vm]["labels"] = {"env": "prod"}
    assert timeline.scan(checks={"disable": ["label-*"]}).notes == ()
    assert f"Matching nothing in this scan: 1 timed ignore ({finding_id})" in timeline.scan().notes[0]


@pytest.mark.parametrize("is_absorbed_first", [True, False])
def test_an_absorbed_finding_is_ignored_and_then_absorbed_again(estate, timeline, is_absorbed_first):
    vm = drifted_vm(estate)
    report = timeline.scan()
    estate.attributes(vm).update(labelled(env="dev"))
    ignore(timeline, timeline.scan() if is_absorbed_first else report)
    assert timeline.statuses() == timeline.statuses() == [("label-drift", "ignored")]
    [finding] = timeline.scan(after=timedelta(days=1)).findings
    assert (finding.status, finding.ignored_by, CHANGED in finding.message) == ("absorbed", None, False)


def test_what_was_absorbed_behind_an_open_finding_is_shown_before_it_can_be_ignored(estate, timeline):
    vm = estate.vm("vm", a="1", b="1")
    estate.world[vm]["labels"] = {"a": "2", "b": "2"}
    timeline.scan()
    estate.attributes(vm).update(labelled(a="2", b="1"))
    ignore(timeline, timeline.scan())
    assert [(f.status, [c.field for c in f.changes]) for f in timeline.scan().findings] == [("absorbed", ["labels.a"])]
    for _ in ("set", "renewed"):
        ignore(timeline, timeline.scan())
        assert timeline.statuses() == [("label-drift", "ignored")]


def test_a_provisional_finding_can_be_ignored(estate, timeline):
    drifted_vm(estate)
    held = lock(estate)
    assert timeline.statuses() == [("label-drift", "provisional")]
    ignore(timeline, timeline.scan())
    held.unlink()
    assert timeline.statuses() == [("label-drift", "ignored")]
