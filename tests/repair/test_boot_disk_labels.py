"""A boot disk's labels are reported on its VM, and must never be written there."""

from datetime import timedelta

import pytest

from tests.compare.test_boot_disks import Machine
from tests.repair.repair_driver import results
from tests.terraform.state.test_plans import entry, write_plan


@pytest.fixture
def machine(estate):
    """The disk shares one key with the VM, so a mix-up would overwrite as well as add."""
    machine = Machine(estate, labels={"env": "disk", "team": "a"}).edit(labels={"env": "changed"})
    estate.world[machine.vm]["labelFingerprint"] = "first"
    return machine


def test_drift_on_the_disk_alone_is_refused_even_by_id(shop, machine):
    report = shop.fix()
    assert "on the boot disk" in report.actions[0].message
    assert results(shop.fix(findings=[report.findings[0].id])) == [("refused", None)]
    assert results(shop.daemon_scan(after=timedelta(days=1))) == [("refused", None)]
    assert shop.writes == []


@pytest.mark.parametrize("is_sensitive", [False, True])
def test_only_the_vms_own_labels_are_repaired_and_undone(shop, machine, is_sensitive):
    if is_sensitive:
        machine.mark_sensitive("labels")
    shop.world[machine.vm]["labels"] = {"env": "dev"}
    report = shop.fix()
    assert results(report) == [("done", None)]
    assert (shop.world[machine.vm]["labels"], shop.world[machine.disk]["labels"]) == (
        {"env": "prod"},
        {"env": "changed"},
    )
    assert [len(finding.changes) for finding in shop.timeline.scan().findings] == [2]
    shop.undo(report.actions[0].id)
    assert shop.world[machine.vm]["labels"] == {"env": "dev"}
    assert {request.path for request in shop.writes} == {f"{machine.vm}/setLabels"}


def test_an_absorbed_label_of_the_disk_is_not_written_either(shop, machine):
    [finding] = shop.timeline.scan().findings
    machine.params["labels"] = {"env": "changed"}
    report = shop.fix(findings=[finding.id])
    assert (report.findings[0].status, results(report), shop.writes) == ("absorbed", [("refused", None)], [])


def test_a_repair_from_a_plan_does_not_record_the_disk_as_corrected(shop, estate, machine):
    shop.world[machine.vm]["labels"] = {"env": "dev"}
    plans = [write_plan(estate, [entry(estate.resources[0], ["update"])])]
    [finding] = estate.scan(plans=plans).findings
    machine.params["labels"] = {"env": "changed"}
    assert results(shop.fix(plans=plans, findings=[finding.id])) == [("done", None)]
    assert shop.world[machine.vm]["labels"] == {"env": "prod"}
    assert shop.timeline.statuses() == []
