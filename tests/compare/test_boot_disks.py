"""Fields that state keeps on a VM, and the API on its boot disk."""

import shlex

import pytest

from driftd.report import Format, render
from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, found, reasons

PARAMS = "boot_disk.initialize_params."
POLICIES = f"{API}projects/acme/{REGION}/resourcePolicies/"
PLACE = "root --project=acme --zone=us-central1-a"
API_KEYS = {
    "labels": "labels",
    "provisioned_iops": "provisionedIops",
    "provisioned_throughput": "provisionedThroughput",
    "resource_policies": "resourcePolicies",
}
DRIFTS = [
    ("label-drift", "labels", {"team": "a"}, {"team": "b"}),
    ("label-drift", "labels", {"team": "a"}, {}),
    ("label-drift", "labels", {"team": "a"}, {"team": "a", "more": "b"}),
    ("attribute-drift", "provisioned_iops", 3000, 4000),
    ("attribute-drift", "provisioned_throughput", 140, 200),
    ("attribute-drift", "resource_policies", [POLICIES + "daily"], []),
    ("attribute-drift", "resource_policies", [POLICIES + "daily"], [POLICIES + "weekly"]),
]
ONE_OF_EACH_CHECK = [DRIFTS[0], DRIFTS[3]]


class Machine:
    """A VM and its boot disk, on which state and the cloud agree."""

    def __init__(self, estate, name="vm", **params):
        self.estate, self.vm = estate, estate.vm(name, env="prod")
        self.disk = estate.live(ZONE, "disks", "root" if name == "vm" else name)
        estate.world[self.vm]["disks"] = [{"boot": True, "source": API + self.disk}]
        self.params = {"labels": {}, "provisioned_iops": 0, "provisioned_throughput": 0, "resource_policies": []}
        estate.attributes(self.vm)["boot_disk"] = [{"source": API + self.disk, "initialize_params": [self.params]}]
        self.params.update(params)
        self.edit(**params)

    def edit(self, **params):
        live = {API_KEYS[name]: str(value) if isinstance(value, int) else value for name, value in params.items()}
        self.estate.world[self.disk].update(live)
        return self

    def mark_sensitive(self, *steps):
        path = [{"type": "get_attr", "value": step} for step in ("boot_disk", "initialize_params", *steps)]
        self.estate.resources[0]["instances"][0]["sensitive_attributes"] = [path]


def deny_disks(estate):
    estate.sim.faults.append(Fault("permission-denied", "*/disks"))


def changes(report):
    return [(c.field.removeprefix(PARAMS), c.expected, c.actual) for f in report.findings for c in f.changes]


def commands(finding):
    return [shlex.join(command).removeprefix("gcloud compute ") for command in finding.commands]


@pytest.mark.parametrize(("check", "name", "declared", "live"), DRIFTS)
def test_drift_is_found_on_the_vm_and_outlasts_a_refresh(estate, timeline, check, name, declared, live):
    machine = Machine(estate, **{name: declared})
    assert timeline.statuses() == []
    machine.edit(**{name: live})
    [finding] = timeline.scan().findings
    assert (finding.check, finding.resource, finding.related) == (check, machine.vm, (machine.disk,))
    machine.params[name] = live
    assert timeline.statuses() == [(check, "absorbed")]
    machine.edit(**{name: declared}).params[name] = declared
    assert timeline.statuses() == []


def test_a_disk_that_is_put_back_is_not_blamed_for_what_state_absorbed(estate, timeline):
    machine = Machine(estate, labels={"team": "a"}).edit(labels={"team": "b"})
    timeline.scan()
    machine.params["labels"] = {"team": "b"}
    timeline.scan()
    machine.edit(labels={"team": "a"})
    assert timeline.statuses() == []


def test_services_labels_count_on_neither_side(estate):
    Machine(estate, labels={"team": "a", "goog-old": "x"}).edit(labels={"team": "a", "goog-new": "y"})
    assert found(estate.scan()) == []


def test_disks_are_listed_once_and_only_if_a_vm_records_a_value(estate):
    Machine(estate, labels={"goog-own": "x"}).edit(labels={"new": "x"}, provisioned_iops=1, resource_policies=["p"])
    assert (found(estate.scan()), estate.asked("disks")) == ([], [])
    Machine(estate, "a", labels={"team": "a"})
    Machine(estate, "b", provisioned_iops=3000)
    assert (found(estate.scan(checks={"disable": ["*-drift"]})), estate.asked("disks")) == ([], [])
    assert (found(estate.scan()), len(estate.asked("disks"))) == ([], 1)


def test_a_disk_that_a_state_manages_is_compared_only_there(estate):
    machine = Machine(estate, labels={"team": "a"}, provisioned_iops=3000)
    machine.edit(labels={"team": "b"}, provisioned_iops=4000)
    estate.declare("disk", machine.disk, labels={"team": "a"}, provisioned_iops=4000)
    other = estate.save("disk.tfstate", lineage="other", resources=[estate.resources.pop()])
    assert found(estate.scan(estate.save(), other)) == [("label-drift", "root")]


def test_a_policy_that_an_attachment_adds_is_excused_and_no_other(estate):
    machine = Machine(estate, resource_policies=[POLICIES + "daily"])
    attributes = {"name": "weekly", "disk": "root", "zone": "us-central1-a", "project": "acme"}
    entry = {"mode": "managed", "type": "google_compute_disk_resource_policy_attachment", "name": "weekly"}
    estate.resources.append(entry | {"instances": [{"attributes": attributes}]})
    machine.edit(resource_policies=[POLICIES + "daily", POLICIES + "weekly"])
    assert found(estate.scan()) == []
    machine.edit(resource_policies=[POLICIES + "weekly"])
    assert changes(estate.scan()) == [("resource_policies", ("daily",), ())]


@pytest.mark.parametrize(("check", "name", "declared", "live"), ONE_OF_EACH_CHECK)
def test_an_unread_state_withholds_a_finding_and_ends_none(estate, timeline, check, name, declared, live):
    Machine(estate, **{name: declared}).edit(**{name: live})
    states = (estate.save(), estate.folder / "absent.tfstate")
    assert timeline.statuses(*states) == []
    assert timeline.statuses() == timeline.statuses(*states) == [(check, "open")]


@pytest.mark.parametrize(("check", "name", "declared", "live"), ONE_OF_EACH_CHECK)
def test_a_failed_list_is_a_gap_and_holds_the_finding(estate, timeline, check, name, declared, live):
    machine = Machine(estate, **{name: declared}).edit(**{name: live})
    timeline.scan()
    machine.edit(**{name: declared})
    deny_disks(estate)
    report = timeline.scan()
    assert (found(report), reasons(report)) == ([(check, "vm")], ["permission-denied"])
    estate.sim.faults.clear()
    assert timeline.statuses() == []


def test_a_refresh_while_disks_cannot_be_listed_is_still_noticed(estate, timeline):
    machine = Machine(estate, labels={"team": "a"}).edit(labels={"team": "b"})
    estate.world[machine.vm]["labels"] = {}
    timeline.scan()
    deny_disks(estate)
    machine.params["labels"] = {"team": "b"}
    timeline.scan()
    estate.sim.faults.clear()
    estate.world[machine.vm]["labels"] = {"env": "prod"}
    report = timeline.scan()
    assert (report.findings[0].status, changes(report)) == ("absorbed", [("labels.team", "a", "b")])


def test_each_label_is_put_back_on_the_resource_that_has_it(estate):
    machine = Machine(estate, labels={"env": "disk", "flag": ""}).edit(labels={"env": "x", "more": "y"})
    estate.world[machine.vm]["labels"] = {}
    assert commands(estate.scan().findings[0]) == [
        f"disks update {PLACE} --update-labels=env=disk,flag= --remove-labels=more",
        "instances update vm --project=acme --zone=us-central1-a --update-labels=env=prod",
    ]


def test_the_advice_warns_of_a_replacement_and_mends_the_disk_before_any_apply(estate):
    machine = Machine(estate, provisioned_iops=3000, resource_policies=[POLICIES + "daily"])
    machine.edit(provisioned_iops=4000, resource_policies=[POLICIES + "weekly"])
    mend = [
        f"disks update {PLACE} --provisioned-iops=3000",
        f"disks remove-resource-policies {PLACE} --resource-policies=weekly",
        f"disks add-resource-policies {PLACE} --resource-policies=daily",
    ]
    [finding] = estate.scan().findings
    assert "would replace this VM" in finding.advice
    assert commands(finding) == mend
    estate.attributes(machine.vm)["deletion_protection"] = True
    assert commands(estate.scan().findings[0])[:3] == mend


def test_an_ignore_rule_tells_the_vms_labels_from_the_disks(estate):
    machine = Machine(estate, labels={"env": "a"}).edit(labels={"env": "b"})
    estate.world[machine.vm]["labels"] = {}
    assert changes(estate.scan(ignore=[{"field": "labels.*"}])) == [("labels.env", "a", "b")]
    assert changes(estate.scan(ignore=[{"field": "boot_disk.*"}])) == [("labels.env", "prod", None)]


def test_a_sensitive_label_reaches_no_output(estate):
    Machine(estate, labels={"token": "hush1"}).edit(labels={"token": "hush2"}).mark_sensitive("labels")
    report = estate.scan()
    assert found(report) == [("label-drift", "vm")]
    assert not [form for form in Format if "hush" in render(report, form)]
