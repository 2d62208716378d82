import pytest

from driftd import ConfigError
from driftd.sim import Fault
from tests.estate import found, reasons


def test_a_resource_that_only_the_list_missed_is_still_compared(estate):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {}
    estate.sim.faults.append(Fault("omit", "*/instances", scope="*/vm"))
    assert found(estate.scan()) == [("label-drift", "vm")]


def test_absence_that_cannot_be_confirmed_is_a_gap(estate):
    del estate.world[estate.vm("vm")]
    estate.sim.faults.append(Fault("internal", "*/instances/vm"))
    report = estate.scan()
    assert (found(report), reasons(report)) == ([], ["api-error"])
    assert report.coverage.not_compared == {"google_compute_instance": 1}


@pytest.mark.parametrize(("gone", "gets"), [(20, 20), (21, 0)])
def test_past_twenty_absences_the_list_is_trusted(estate, gone, gets):
    for number in range(gone):
        del estate.world[estate.vm(f"vm-{number}")]
    assert len(estate.scan().findings) == gone
    assert len(estate.asked("/instances/vm-")) == gets


@pytest.mark.parametrize(
    ("recorded", "live", "replaced"),
    [
        ("7576125036782677891", "7576125036782677892", True),
        (7576125036782677891, "7576125036782677891", False),
        (7576125036782678000, "7576125036782677891", False),
        (7.576125036782678e18, "7576125036782677891", False),
        ("18446744073709551615", "18446744073709551615", False),
        (-1, "18446744073709551615", False),
        (0, "1", False),
        (None, "1", False),
    ],
)
def test_another_numeric_id_means_replaced(estate, recorded, live, replaced):
    vm = estate.vm("vm")
    estate.attributes(vm)["instance_id"], estate.world[vm]["id"] = recorded, live
    report = estate.scan()
    assert (found(report), report.gaps) == ([("resource-replaced", "vm")] if replaced else [], ())


def test_a_resource_claimed_twice_gets_no_other_finding(estate):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {}
    [finding] = estate.scan(estate.save("a.tfstate", lineage="a"), estate.save("b.tfstate", lineage="b")).findings
    assert finding.check == "resource-claimed-twice"
    assert "a.tfstate" in finding.message
    assert "b.tfstate" in finding.message


def test_of_two_copies_the_higher_serial_counts_and_the_other_is_named(estate):
    destroyed = estate.vm("destroyed")
    old = estate.save("z.tfstate", serial=1)
    del estate.world[destroyed]
    estate.resources.clear()
    estate.vm("current")
    report = estate.scan(old, estate.save("a.tfstate", serial=2))
    assert (found(report), report.coverage.compared) == ([], {"google_compute_instance": 1})
    assert report.coverage.not_compared == {"google_compute_instance": 1}
    assert "z.tfstate was not compared" in report.notes[0]


def test_a_data_source_is_neither_an_owner_nor_a_reason_to_scan_its_project(estate):
    estate.declare("instance", estate.vm("vm"), mode="data")
    estate.declare("image", "projects/shared/global/images/gone", mode="data")
    estate.declare("subnetwork_iam_member", "projects/host/regions/r/subnetworks/s")
    report = estate.scan()
    assert (found(report), report.projects) == ([], ("acme",))


def test_projects_narrows_the_scan_and_must_be_mentioned(estate):
    estate.vm("here")
    estate.project = "other"
    del estate.world[estate.vm("gone")]
    report = estate.scan(projects=["acme"])
    assert (found(report), report.coverage.not_compared) == ([], {"google_compute_instance": 1})
    assert not estate.asked("projects/other")
    with pytest.raises(ConfigError, match="No state mentions project acne"):
        estate.scan(projects=["acne"])
