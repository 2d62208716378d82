import copy
from datetime import UTC, datetime

import pytest
import requests

from driftd.sim import Fault
from driftd.sim.compute.paths import ROOT

SHOP = "projects/acme-shop"
ZONE = "zones/us-central1-a"
VM = f"{ZONE}/instances/db-0"
DEBIAN = "projects/debian-cloud/global/images"


def new_vm(name, image=f"{DEBIAN}/family/debian-12"):
    disk = {"boot": True, "autoDelete": True, "initializeParams": {"sourceImage": image}}
    nic = {"network": "global/networks/main"}
    return {"name": name, "machineType": f"{ZONE}/machineTypes/e2-small", "disks": [disk], "networkInterfaces": [nic]}


def test_an_insert_is_stamped_and_spelled_in_full_without_empty_values(sim, api):
    sim.clock = lambda: datetime(2020, 2, 2, tzinfo=UTC)
    sent = {"name": "ssh", "network": "global/networks/main", "allowed": [{"IPProtocol": "tcp"}]}
    api.write("global/firewalls", sent | {"sourceTags": [], "priority": 0})
    rule = api.read("global/firewalls/ssh")

    assert rule["creationTimestamp"] == "2020-02-02T00:00:00.000+00:00"
    assert rule["selfLink"] == f"{ROOT}{SHOP}/global/firewalls/ssh"
    assert rule["network"] == f"{ROOT}{SHOP}/global/networks/main"
    assert (rule["priority"], rule["direction"]) == (0, "INGRESS")
    assert "sourceTags" not in rule


def test_a_resource_made_again_has_another_id(sim, api):
    sim.clock = lambda: datetime(2020, 2, 2, tzinfo=UTC)
    first = api.write("global/networks", {"name": "twice"})["targetId"]
    api.write(f"global/networks/{first}", method="DELETE")
    assert api.write("global/networks", {"name": "twice"})["targetId"] != first


def test_a_template_echoes_its_image_as_sent(api):
    properties = {"machineType": "e2-small", "disks": new_vm("unused", image="global/images/app")["disks"]}
    api.write("global/instanceTemplates", {"name": "t", "properties": properties})
    stored = api.read("global/instanceTemplates/t")["properties"]

    assert stored["disks"][0]["initializeParams"]["sourceImage"] == "global/images/app"
    assert stored["machineType"] == "e2-small"


def test_patch_merges_and_null_deletes(api):
    api.write("global/healthChecks/http", {"httpHealthCheck": {"port": 81, "requestPath": None}}, "PATCH")
    check = api.read("global/healthChecks/http")
    assert (check["httpHealthCheck"], check["timeoutSec"]) == ({"port": 81, "proxyHeader": "NONE"}, 5)


def test_put_replaces_all_but_the_identity(api):
    before = api.read("global/healthChecks/http")
    api.write("global/healthChecks/http", {"type": "TCP", "tcpHealthCheck": {"port": 22}}, "PUT")
    after = api.read("global/healthChecks/http")

    assert "httpHealthCheck" not in after
    assert (after["id"], after["selfLink"]) == (before["id"], before["selfLink"])


def test_set_labels_replaces_the_map_and_spends_its_fingerprint(api):
    body = {"labels": {"network": "x/y"}, "labelFingerprint": api.read(VM)["labelFingerprint"]}
    api.write(f"{VM}/setLabels", body)

    assert api.read(VM)["labels"] == {"network": "x/y"}
    assert api.refusal("POST", f"{VM}/setLabels", body) == (412, "conditionNotMet")


@pytest.mark.parametrize(
    ("method", "path", "body", "refusal"),
    [
        ("POST", "global/networks", {"name": "main"}, (409, "alreadyExists")),
        ("POST", f"{ZONE}/instances", new_vm("data-0"), (409, "alreadyExists")),
        ("POST", f"{ZONE}/instances", new_vm("vm", image="global/images/gone"), (404, "notFound")),
        ("POST", "global/networks", {"name": "Not/A/Name"}, (400, "invalid")),
        ("POST", "global/networks", ["not", "an", "object"], (400, "invalid")),
        ("POST", f"{VM}/setLabels", {"labels": {}}, (412, "conditionNotMet")),
        ("POST", f"{VM}/setMetadata", {"fingerprint": "old"}, (412, "conditionNotMet")),
        ("PATCH", "global/backendServices/api", {"fingerprint": "old"}, (412, "conditionNotMet")),
        ("PATCH", f"{ZONE}/instanceGroupManagers/api", {"fingerprint": "old"}, (412, "conditionNotMet")),
        ("DELETE", "global/networks/gone", None, (404, "notFound")),
        ("DELETE", "global/networks/main", None, (400, "resourceInUseByAnotherResource")),
        ("DELETE", f"{ZONE}/disks/data-0", None, (400, "resourceInUseByAnotherResource")),
        ("DELETE", f"{ZONE}/instanceGroupManagers/api", None, (400, "resourceInUseByAnotherResource")),
        ("DELETE", "regions/us-central1/targetPools/web", None, (400, "resourceInUseByAnotherResource")),
        ("PATCH", "regions/us-central1/targetPools/web", {}, (400, "badRequest")),
        ("POST", f"{VM}/levitate", {}, (400, "badRequest")),
    ],
)
def test_a_refused_write_changes_nothing(sim, api, method, path, body, refusal):
    before = copy.deepcopy(sim.world)
    assert api.refusal(method, path, body) == refusal
    assert sim.world == before


def test_a_vm_gets_a_boot_disk_from_the_familys_image_and_takes_it_along(api):
    api.write(f"{ZONE}/instances", new_vm("vm"))
    disk = api.read(f"{ZONE}/disks/vm")
    assert disk["sourceImage"] == f"{ROOT}{DEBIAN}/debian-12-bookworm-v20260101"
    assert disk["users"] == [f"{ROOT}{SHOP}/{ZONE}/instances/vm"]

    api.write(f"{ZONE}/instances/vm", method="DELETE")
    assert api.refusal("GET", f"{ZONE}/disks/vm") == (404, "notFound")


def test_a_disk_can_move_between_vms(api):
    api.write(f"{VM}/detachDisk", deviceName="persistent-disk-1")
    api.write(f"{ZONE}/instances/db-1/attachDisk", {"source": f"{ZONE}/disks/data-0"})

    assert [len(api.read(f"{ZONE}/instances/{vm}")["disks"]) for vm in ("db-0", "db-1")] == [1, 3]
    assert api.read(f"{ZONE}/disks/data-0")["users"] == [f"{ROOT}{SHOP}/{ZONE}/instances/db-1"]


def test_a_protected_vm_cannot_be_deleted(api):
    api.write(f"{VM}/setDeletionProtection", deletionProtection="true")
    assert api.refusal("DELETE", VM) == (400, "invalid")


@pytest.mark.parametrize(
    ("verb", "body", "field", "value"),
    [
        ("stop", None, "status", "TERMINATED"),
        (
            "setMachineType",
            {"machineType": f"{ZONE}/machineTypes/e2-micro"},
            "machineType",
            f"{ROOT}{SHOP}/{ZONE}/machineTypes/e2-micro",
        ),
        ("setServiceAccount", {"email": "a@example.com"}, "serviceAccounts", [{"email": "a@example.com"}]),
    ],
)
def test_a_custom_method_sets_its_field(api, verb, body, field, value):
    api.write(f"{VM}/{verb}", body)
    assert api.read(VM)[field] == value


def test_an_operation_is_done_and_is_found_in_its_own_scope_only(api):
    operation = api.write(f"{VM}/stop")
    path = f"operations/{operation['name']}"

    assert (operation["status"], operation["zone"]) == ("DONE", f"{ROOT}{SHOP}/{ZONE}")
    assert api.read(f"{ZONE}/{path}") == api.write(f"{ZONE}/{path}/wait") == operation
    assert api.refusal("GET", f"global/{path}") == (404, "notFound")


def test_a_write_whose_reply_was_lost_can_be_retried_with_its_request_id(sim, api):
    sim.faults.append(Fault("reset", times=1))
    with pytest.raises(requests.ConnectionError):
        api.write("global/networks", {"name": "once"}, requestId="first")

    made = api.read("global/networks/once")
    assert api.write("global/networks", {"name": "once"}, requestId="first")["targetId"] == made["id"]
    assert api.refusal("POST", "global/networks", {"name": "once"}, requestId="second") == (409, "alreadyExists")


def test_nulls_in_a_list_are_dropped(api):
    affinity = {"key": "workload", "operator": "IN", "values": ["web"]}
    properties = {"scheduling": {"nodeAffinities": [None, affinity]}}
    api.write("global/instanceTemplates", {"name": "padded", "properties": properties})

    assert api.read("global/instanceTemplates/padded")["properties"]["scheduling"]["nodeAffinities"] == [affinity]


def test_a_regional_disk_gives_its_zones_as_true_links(api):
    zones = ["projects/acme-shop/global/zones/us-central1-a", "us-central1-b"]
    api.write("regions/us-central1/disks", {"name": "twice", "replicaZones": zones})

    assert api.read("regions/us-central1/disks/twice")["replicaZones"] == [
        f"https://www.googleapis.com/compute/v1/projects/acme-shop/zones/us-central1-{letter}" for letter in "ab"
    ]
