"""Advice warns of what a guard would refuse the same repair for."""

from datetime import UTC, datetime, timedelta

import pytest

from driftd.sim import Fault
from tests.checks.test_attributes import plant
from tests.estate import API, REGION, labelled, lock, stuck_pool

EMPTIED = "A forwarding rule serves pool lb, which would be left with no running VM."


def advice(report, check):
    return next(finding.advice for finding in report.findings if finding.check == check)


def served(estate, pool):
    estate.live(REGION, "forwardingRules", "front", target=API + pool)


def relabelled(estate):
    vm = estate.vm("web", env="prod")
    estate.world[vm]["labels"] = {"env": "test"}
    return vm


@pytest.mark.parametrize("check", ["target-pool-still-attached", "target-pool-stale-member"])
def test_a_scan_gives_the_warning_that_fix_gives(estate, timeline, driftd, check):
    pool, group = stuck_pool(estate)
    served(estate, pool)
    if check == "target-pool-stale-member":
        estate.world[group]["targetPools"] = []

    assert advice(timeline.scan(), check).count(EMPTIED) == 1
    [action] = driftd("fix", *estate.arguments()[1:], "--format=json").report["actions"]
    assert EMPTIED in action["message"]

    estate.sim.faults.append(Fault("permission-denied", "*/instanceGroupManagers"))
    assert advice(timeline.scan(), check).count("its traffic will stop") == 1


def test_no_warning_where_the_pool_gets_no_traffic_or_keeps_a_vm(estate):
    pool, _ = stuck_pool(estate)
    assert "traffic" not in advice(estate.scan(), "target-pool-still-attached")

    served(estate, pool)
    estate.group("other", estate.template("u"), pools=[pool], size=1)
    assert "traffic" not in advice(estate.scan(), "target-pool-still-attached")


def test_two_findings_that_empty_a_pool_together_both_warn_unless_one_is_ignored(estate):
    pool, _ = stuck_pool(estate, size=1)
    served(estate, pool)
    estate.attributes(estate.group("other", estate.template("u"), pools=[pool], size=1))["target_pools"] = []

    assert [EMPTIED in finding.advice for finding in estate.scan().findings] == [True, True]
    assert not any(EMPTIED in finding.advice for finding in estate.scan(ignore=[{"resource": "*/other"}]).findings)


def test_unread_forwarding_rules_are_a_warning_and_no_gap(estate):
    stuck_pool(estate)
    estate.sim.faults.append(Fault("unavailable", "*/forwardingRules"))

    report = estate.scan()

    assert ("may serve pool lb" in advice(report, "target-pool-still-attached"), report.gaps) == (True, ())


def test_a_plain_finding_has_no_caution(estate, timeline):
    relabelled(estate)

    assert advice(timeline.scan(), "label-drift").startswith("Fix: ")


def test_a_locked_state(estate):
    relabelled(estate)
    lock(estate, "OperationTypePlan")

    assert "Terraform is at work on" in advice(estate.scan(), "label-drift")


def test_an_old_copy_of_a_state(estate, timeline):
    relabelled(estate)
    timeline.scan(estate.save(serial=5))

    assert "lower serial" in advice(timeline.scan(estate.save(serial=4)), "label-drift")


def test_an_unread_state(estate):
    relabelled(estate)

    assert "could not be read" in advice(estate.scan(estate.save(), estate.folder / "gone.tfstate"), "label-drift")


def test_unknown_ignore_changes(estate):
    relabelled(estate)

    assert "`ignore_changes`" in advice(
        estate.scan(ignore=[{"block": "*", "ignore_changes": "unknown"}]), "label-drift"
    )


def test_a_finding_that_this_scan_could_not_see(estate, timeline):
    relabelled(estate)
    timeline.scan()
    estate.sim.faults.append(Fault("unavailable", "*/instances"))

    assert "could not see whether" in advice(timeline.scan(), "label-drift")


def test_a_replaced_resource_and_the_refresh_that_would_hide_its_drift(estate):
    estate.attributes(relabelled(estate))["instance_id"] = "1"

    report = estate.scan()

    assert "not the one that state recorded" in advice(report, "label-drift")
    assert "Fix its `label-drift` before you apply" in advice(report, "resource-replaced")


def test_an_apply_for_labels_that_would_replace_the_resource_for_its_other_drift(estate):
    address = plant(estate, "address", {"description": "a"}, {"description": "b"})
    estate.attributes(address).update(labelled(env="a"))

    assert "Fix its `attribute-drift` before you apply" in advice(estate.scan(), "label-drift")


def test_a_young_template_and_a_state_that_the_scan_left_out(estate, timeline):
    estate.vm("mine")
    orphan = estate.template("orphan", managed=False)
    assert advice(estate.scan(), "template-orphaned").startswith("Undo: Delete it")
    estate.world[orphan]["creationTimestamp"] = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    assert "younger than 7d" in advice(estate.scan(), "template-orphaned")

    estate.world[orphan]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    mine = estate.save()
    estate.vm("theirs")
    timeline.scan(mine, estate.save("other.tfstate", lineage="other", resources=estate.resources[1:]))
    assert "other.tfstate, which may manage it" in advice(timeline.scan(mine), "template-orphaned")


@pytest.mark.parametrize(("size", "is_warned"), [("20", True), ("10", False)])
def test_an_apply_that_would_replace_a_disk_that_its_target_depends_on(estate, size, is_warned):
    disk = estate.of_type("google_compute_disk", "data")
    estate.attributes(disk)["size"], estate.world[disk]["sizeGb"] = 10, size
    declared = {"attached_disk": [{"source": API + disk}], "deletion_protection": True}
    vm = plant(estate, "instance", declared, {"disks": [{"source": API + disk}]})

    [finding] = (finding for finding in estate.scan().findings if finding.resource == vm)

    assert finding.commands[0][:2] == ("terraform", "apply")
    assert finding.advice.startswith("Warning: Fix the drift of disk data before you apply") == is_warned


def test_an_apply_without_a_target_reaches_the_whole_state(estate):
    plant(estate, "disk", {"size": 10}, {"sizeGb": "20"})
    estate.attributes(estate.of_type("google_compute_instance_template", "web")).update(labelled(env="a"))

    assert advice(estate.scan(), "label-drift").startswith("Warning: Fix the drift of disk thing before you apply")
