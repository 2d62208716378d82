"""Advice for fields that an apply may leave as they are, or replace the resource for. tests/e2e runs each kind."""

import shlex
from textwrap import dedent

import pytest

from driftd.catalog import applies
from driftd.sim import Fault
from tests.advice.test_adoption import mark_sensitive, only
from tests.checks.test_attributes import BOOT, DATA, items, plant
from tests.estate import API

COPY = "instance_from_template"
PRIVATE = {"network_interface": [{"access_config": []}]}
PUBLIC = {"networkInterfaces": [{"name": "nic0", "accessConfigs": [{"name": "External NAT", "natIP": "203.0.113.9"}]}]}
NO_REFRESH = "do not apply or refresh first"


def commands(finding):
    place = " thing --project=acme --zone=us-central1-a"
    return [shlex.join(each).removeprefix("gcloud compute instances ").replace(place, "") for each in finding.commands]


BY_GCLOUD = {
    "a public address": (
        PRIVATE,
        PUBLIC,
        ["delete-access-config --network-interface=nic0 '--access-config-name=External NAT'"],
    ),
    "one on a second NIC": (
        {"network_interface": [{"access_config": []}] * 2},
        {"networkInterfaces": [{"name": "nic0"}, {"name": "nic1", "accessConfigs": [{"name": "x"}]}]},
        ["delete-access-config --network-interface=nic1 --access-config-name=x"],
    ),
    "tags": ({"tags": ["a", "b"]}, {"tags": {"items": ["b", "c"]}}, ["remove-tags --tags=c", "add-tags --tags=a"]),
    "an added key": ({"metadata": {}}, items(my_token="hush"), ["remove-metadata --keys=my-token"]),
    "an added disk": (
        {"attached_disk": []},
        {"disks": [{"source": API + DATA}]},
        ["detach-disk --disk=data --disk-scope=zonal"],
    ),
}
BY_HCL = {
    "a number": ("backend_service", {"timeout_sec": 30}, {"timeoutSec": 45}, "timeout_sec = 30"),
    "a flag that was off": (
        COPY,
        {"deletion_protection": False},
        {"deletionProtection": True},
        "deletion_protection = false",
    ),
    "all of a computed block, whose other fields would be reset": (
        "instance",
        {"scheduling": [{"automatic_restart": False, "on_host_maintenance": "TERMINATE"}]},
        {"scheduling": {"automaticRestart": True, "onHostMaintenance": "TERMINATE"}},
        """
        scheduling {
          automatic_restart   = false
          on_host_maintenance = "TERMINATE"
        }
        """,
    ),
}
BY_HAND = {
    "a secret": (COPY, {"metadata": {"token": "hush1"}}, items(token="hush2")),
    "a key that gcloud would read as two": (COPY, {"metadata": {}}, items(**{"a,b": "hush"})),
    "a text that was empty": (COPY, {"min_cpu_platform": ""}, {"minCpuPlatform": "Intel Skylake"}),
    "a block whose HCL would replace the VM for another of its fields": (
        COPY,
        {"scheduling": [{"automatic_restart": True, "preemptible": True}]},
        {"scheduling": {"automaticRestart": False}},
    ),
    "a block that was not there": (COPY, {"service_account": []}, {"serviceAccounts": [{"email": "a@example.com"}]}),
}


@pytest.mark.parametrize(("attributes", "body", "expected"), BY_GCLOUD.values(), ids=BY_GCLOUD)
def test_gcloud_is_given_for_what_a_vm_inherits_and_an_apply_for_what_it_does_not(estate, attributes, body, expected):
    plant(estate, COPY, attributes, body)
    finding = only(estate.scan())
    assert commands(finding) == expected
    assert NO_REFRESH in finding.advice

    estate.resources[0]["type"] = "google_compute_instance"
    finding = only(estate.scan())
    assert commands(finding) == ["terraform apply -target=google_compute_instance.thing"]
    assert NO_REFRESH not in finding.advice


@pytest.mark.parametrize(("kind", "attributes", "body", "written"), BY_HCL.values(), ids=BY_HCL)
def test_the_hcl_that_holds_a_computed_field_takes_the_place_of_an_apply(estate, kind, attributes, body, written):
    plant(estate, kind, attributes, body)

    finding = only(estate.scan())

    assert finding.snippet.startswith(f"# To put it back:\n{dedent(written).strip()}\n\n# Or, to keep the change:\n")
    assert (finding.commands, NO_REFRESH in finding.advice) == ((), True)


@pytest.mark.parametrize(("kind", "attributes", "body"), BY_HAND.values(), ids=BY_HAND)
def test_no_apply_is_suggested_for_what_neither_can_undo(estate, kind, attributes, body):
    plant(estate, kind, attributes, body)

    finding = only(estate.scan())

    assert (finding.commands, "by hand" in finding.advice) == ((), True)
    assert "To put it back" not in (finding.snippet or "")
    assert "hush" not in repr(finding)


def test_a_pools_own_vms_are_put_back_with_gcloud_since_hcl_would_also_take_a_migs_out(estate):
    pool = estate.pool("lb")
    estate.attributes(pool)["instances"] = [API + estate.vm("lost")]
    estate.world[pool]["instances"] = [API + estate.vm("added")]

    steps = [(command[3], command[-1]) for command in only(estate.scan()).commands]

    assert steps == [("add-instances", "--instances=lost"), ("remove-instances", "--instances=added")]


@pytest.mark.parametrize(("other", "is_pinned"), [(30, True), (60, False)])
def test_no_value_is_pinned_on_a_block_whose_instances_differ_in_it(estate, other, is_pinned):
    plant(estate, "backend_service", {"timeout_sec": 30}, {"timeoutSec": 45})
    sibling = estate.of_type("google_compute_backend_service", "sibling")
    estate.attributes(sibling)["timeout_sec"] = estate.world[sibling]["timeoutSec"] = other
    instances = estate.resources[0]["instances"] + estate.resources.pop()["instances"]
    estate.resources[0]["instances"] = [each | {"index_key": index} for index, each in enumerate(instances)]

    finding = only(estate.scan())

    assert ("timeout_sec = 30" in finding.snippet, "by hand" in finding.advice) == (is_pinned, not is_pinned)


def test_a_value_that_is_pinned_in_a_module_is_said_to_reach_every_call(estate):
    plant(estate, "backend_service", {"timeout_sec": 30}, {"timeoutSec": 45})
    estate.resources[0]["module"] = "module.lb"

    assert "an edit there reaches every call" in only(estate.scan()).advice_parts.undo.sentence


def test_a_block_is_not_pinned_over_a_change_that_is_ignored(estate):
    declared = {"scheduling": [{"automatic_restart": False, "on_host_maintenance": "TERMINATE"}]}
    plant(estate, "instance", declared, {"scheduling": {"automaticRestart": True, "onHostMaintenance": "MIGRATE"}})

    finding = only(estate.scan(ignore=[{"field": "scheduling.on_host_maintenance"}]))

    assert ("TERMINATE" in finding.snippet, "by hand" in finding.advice) == (False, True)


def test_a_disk_is_to_be_unmounted_before_it_is_detached(estate):
    plant(estate, COPY, *BY_GCLOUD["an added disk"][:2])

    assert "Unmount the added disk first" in only(estate.scan()).advice


def test_a_switch_is_put_back(estate):
    plant(estate, COPY, {"metadata": {"enable-oslogin": "TRUE"}}, items(enable_oslogin="FALSE"))

    assert commands(only(estate.scan())) == ["add-metadata --metadata=enable-oslogin=TRUE"]


def test_an_address_that_a_refresh_absorbed_keeps_its_command(estate, timeline):
    vm = plant(estate, COPY, PRIVATE, PUBLIC)
    timeline.scan()
    timeline.scan()
    estate.attributes(vm)["network_interface"] = [
        {"access_config": [{"nat_ip": "203.0.113.9", "network_tier": "PREMIUM"}]}
    ]

    finding = only(timeline.scan(estate.save(serial=2)))

    assert (finding.status, finding.commands[0][3]) == ("absorbed", "delete-access-config")
    assert finding.commands[-1][:2] == ("driftd", "ack")


def test_a_sensitive_value_is_not_pinned(estate):
    plant(estate, "backend_service", {"port_name": "hush1"}, {"portName": "hush2"})
    mark_sensitive(estate, "port_name")

    assert "hush" not in repr(only(estate.scan()))


def test_an_access_configs_name_is_never_guessed(estate):
    plant(estate, COPY, PRIVATE, PUBLIC)
    estate.sim.faults.append(Fault("unavailable", "*/instances/thing"))

    report = estate.scan()

    assert (report.gaps, only(report).commands, NO_REFRESH in only(report).advice) == ((), (), True)


def test_an_ignored_field_gets_no_command(estate):
    plant(estate, COPY, PRIVATE | {"tags": []}, PUBLIC | {"tags": {"items": ["a"]}})

    assert commands(only(estate.scan(ignore=[{"field": "network_interface*"}]))) == ["remove-tags --tags=a"]


@pytest.mark.parametrize(
    ("kind", "attributes", "body", "said"),
    [
        ("disk", {"size": 10}, {"sizeGb": "20"}, "would replace this disk, and lose its data."),
        ("subnetwork", {"ip_cidr_range": "10.0.0.0/24"}, {"ipCidrRange": "10.0.0.0/20"}, "would replace this subnet"),
        (
            "instance",
            {"boot_disk": [{"initialize_params": [{"size": 10}]}]},
            {"disks": [BOOT]},
            "A disk cannot shrink",
        ),
        ("instance", {"hostname": "a.example"}, {"hostname": "b.example"}, "would replace this VM, and with it"),
    ],
)
def test_an_apply_that_would_replace_the_resource_is_warned_of_and_not_given(estate, kind, attributes, body, said):
    plant(estate, kind, attributes, body)

    finding = only(estate.scan())

    assert (said in finding.advice, finding.commands) == (True, ())


@pytest.mark.parametrize("kind", ["disk", "region_disk"])
def test_a_grown_disk_can_only_keep_its_size(estate, kind):
    plant(estate, kind, {"size": 10}, {"sizeGb": "20"})

    advice = only(estate.scan()).advice_parts

    assert advice.undo.sentence.startswith("A disk cannot shrink, so the only cure is to keep the new `size`")
    assert ("by hand" in str(advice), advice.keep.hcl) == (False, "size = 20")


def test_a_disk_that_is_too_small_is_grown_in_place(estate):
    plant(estate, "disk", {"size": 10}, {"sizeGb": "5"})

    advice = only(estate.scan()).advice_parts

    assert ("replace" in str(advice), "shrink" in str(advice), advice.undo.hcl) == (False, False, "size = 10")


def test_an_apply_that_stops_the_vm_says_so(estate):
    plant(estate, "instance", {"machine_type": "e2-small"}, {"machineType": "e2-medium"})

    assert "`allow_stopping_for_update = true`" in only(estate.scan()).advice


def test_an_apply_takes_in_the_resource_that_sets_the_lost_member(estate):
    vm = plant(estate, "instance", {"attached_disk": []}, {})
    attributes = {"instance": vm, "disk": DATA, "project": "acme", "zone": "us-central1-a"}
    entry = {"mode": "managed", "type": "google_compute_attached_disk", "name": "data"}
    estate.resources.append(entry | {"instances": [{"attributes": attributes}]})

    assert only(estate.scan()).commands[0][-1] == "-target=google_compute_attached_disk.data"


def test_a_field_is_traced_past_indices_and_map_keys():
    vm = "google_compute_instance"
    assert applies.paths_to(vm, "network_interface.1.network_ip") == [
        "network_interface",
        "network_interface.network_ip",
    ]
    assert applies.paths_to(vm, "metadata.tags") == ["metadata"]
