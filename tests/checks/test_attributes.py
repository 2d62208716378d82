"""Each case gives a state's attributes, the API's body, and the changes that should be found."""

import pytest

from driftd import Change
from driftd.report import Format, render
from driftd.sim import Fault
from tests.estate import API, LISTED_TYPES, REGION, ZONE, found, reasons

P = "projects/acme"
MASK = "(sensitive)"
BOOT = {"boot": True, "source": f"{API}{P}/{ZONE}/disks/boot", "diskSizeGb": "20"}
DATA = f"{P}/{ZONE}/disks/data"
TEMPLATE = f"{P}/global/instanceTemplates/t"
GROUP = f"{P}/{ZONE}/instanceGroups/g"


def plant(estate, kind, attributes, body):
    path = estate.of_type(f"google_compute_{kind}")
    estate.attributes(path).update(attributes)
    estate.world[path].update(body)
    return path


def changes(report):
    assert report.gaps == ()
    return [(c.field, c.expected, c.actual) for f in report.findings if f.check == "attribute-drift" for c in f.changes]


def items(**pairs):
    return {"metadata": {"items": [{"key": key.replace("_", "-"), "value": value} for key, value in pairs.items()]}}


def nic(**access):
    return {"network_interface": [{"access_config": [access]}]}


def live_nic(**access):
    return {"networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT", **access}]}]}


SAME = {
    "a bare health check": (
        "target_pool",
        {"health_checks": ["hc"]},
        {"healthChecks": [f"{API}{P}/global/httpHealthChecks/hc"]},
    ),
    "template disks in another order, and a scratch disk's size": (
        "instance_template",
        {
            "disk": [
                {"boot": True, "type": "PERSISTENT"},
                {"boot": False, "type": "SCRATCH", "disk_size_gb": 375},
                {"boot": False, "type": "", "disk_size_gb": 9},
            ]
        },
        {"properties": {"disks": [{"boot": True}, {"initializeParams": {"diskSizeGb": "9"}}, {"type": "SCRATCH"}]}},
    ),
    "a scratch disk of size 0": (
        "instance_template",
        {"disk": [{"type": "SCRATCH", "disk_size_gb": 0, "disk_type": "local-ssd"}]},
        {"properties": {"disks": [{"type": "SCRATCH"}]}},
    ),
    "a family that has moved on": (
        "instance",
        {"boot_disk": [{"initialize_params": [{"image": "app-v1", "size": 20}]}]},
        {"disks": [BOOT]},
    ),
    "an autoscaled size": (
        "instance_group_manager",
        {"target_size": 2},
        {"targetSize": 7, "status": {"autoscaler": "a"}},
    ),
    "a version that the console named": (
        "instance_group_manager",
        {"version": [{"instance_template": TEMPLATE, "name": ""}]},
        {"versions": [{"instanceTemplate": API + TEMPLATE, "name": "0/2026-01-01 10:00"}]},
    ),
    "another ephemeral address": ("instance", nic(nat_ip="192.0.2.1"), live_nic(natIP="192.0.2.2")),
    "no address while stopped": ("instance", nic(nat_ip="192.0.2.1"), live_nic()),
    "scope aliases": (
        "instance",
        {"service_account": [{"email": "default", "scopes": ["storage-ro"]}]},
        {"serviceAccounts": [{"email": "1@x", "scopes": ["https://www.googleapis.com/auth/devstorage.read_only"]}]},
    ),
    "console logins": ("instance", {"metadata": None}, items(ssh_keys="a:key", windows_keys="x")),
    "a console key beside managed ones": (
        "instance",
        {"metadata": {"ssh-keys": "a:key\n"}},
        items(ssh_keys='b:key google-ssh {"expireOn":"2020-01-01T00:00:00Z"}\na:key'),
    ),
    "a volume that GKE attached": (
        "instance",
        {"attached_disk": []},
        {"disks": [{"source": f"{P}/{ZONE}/disks/pvc-0a1b2c3d-1"}]},
    ),
    "a range that GKE took": (
        "subnetwork",
        {"secondary_ip_range": []},
        {"secondaryIpRanges": [{"rangeName": "gke-a-pods-0a1b2c3d", "reservedInternalRange": "gke-a-pods-0a1b2c3d"}]},
    ),
    "a default port": ("health_check", {"https_health_check": [{"port": 0}]}, {"httpsHealthCheck": {"port": 443}}),
    "rules regrouped": (
        "firewall",
        {"allow": [{"protocol": "TCP", "ports": ["80", "81-81"]}], "source_ranges": None},
        {
            "allowed": [{"IPProtocol": "6", "ports": ["81"]}, {"IPProtocol": "tcp", "ports": ["80"]}],
            "sourceRanges": ["0.0.0.0/0"],
        },
    ),
    "logging that is off": ("subnetwork", {"log_config": []}, {"logConfig": {"enable": False, "flowSampling": 0.1}}),
    "a router's NATs and peers": ("router", {"bgp": []}, {"nats": [{"name": "n"}], "bgpPeers": [{"name": "p"}]}),
    "what an old state lacks": (
        "instance",
        {"scheduling": [{"preemptible": "false"}]},
        {"scheduling": {"minNodeCpus": 2}},
    ),
}

DIFFERENT = {
    "a size with no autoscaler": (
        "instance_group_manager",
        {"target_size": 2},
        {"targetSize": 7},
        [("target_size", 2, 7)],
    ),
    "a zero that is a value": (
        "region_instance_group_manager",
        {"update_policy": [{"max_unavailable_fixed": 0}]},
        {"updatePolicy": {"maxUnavailable": {"fixed": 3}}},
        [("update_policy.max_unavailable_fixed", 0, 3)],
    ),
    "only the members that moved": (
        "instance",
        {"tags": ["a", "b"]},
        {"tags": {"items": ["c", "b"]}},
        [("tags", ("a",), ("c",))],
    ),
    "an index among several": (
        "instance",
        {"network_interface": [{"subnetwork": "a"}, {"subnetwork": "b"}]},
        {"networkInterfaces": [{"subnetwork": "a"}, {"subnetwork": "c"}]},
        [("network_interface.1.subnetwork", f"{P}/{REGION}/subnetworks/b", f"{P}/{REGION}/subnetworks/c")],
    ),
    "a public address where there was none": (
        "instance",
        {"network_interface": [{"access_config": []}]},
        live_nic(natIP="192.0.2.2"),
        [("network_interface.access_config", None, "nat_ip=192.0.2.2 network_tier=PREMIUM")],
    ),
    "a disk that nothing declares": (
        "instance",
        {"attached_disk": []},
        {"disks": [{"source": API + DATA}]},
        [("attached_disk", (), (DATA,))],
    ),
    "a field of one member of a set": (
        "backend_service",
        {"backend": [{"group": GROUP, "capacity_scaler": 1}]},
        {"backends": [{"group": API + GROUP, "capacityScaler": 0}]},
        [("backend.capacity_scaler", (f"{GROUP}: 1",), (f"{GROUP}: 0",))],
    ),
    "metadata": (
        "instance",
        {"metadata": {"a": "hush"}, "metadata_startup_script": "hush"},
        items(b="hush", startup_script="hush!"),
        [("metadata.a", MASK, None), ("metadata.b", None, MASK), ("metadata_startup_script", MASK, MASK)],
    ),
    "a key beside managed ones": (
        "instance",
        {"metadata": {"ssh-keys": "a:hush"}},
        items(ssh_keys="a:hush\nb:hush"),
        [("metadata.ssh-keys", MASK, MASK)],
    ),
    "a VM that became Spot": (
        "instance",
        {"scheduling": [{"provisioning_model": ""}]},
        {"scheduling": {"provisioningModel": "SPOT"}},
        [("scheduling.provisioning_model", "STANDARD", "SPOT")],
    ),
    "a whole CDN policy": (
        "backend_service",
        {"cdn_policy": []},
        {"cdnPolicy": {"cacheMode": "FORCE_CACHE_ALL"}},
        [("cdn_policy.cache_mode", None, "FORCE_CACHE_ALL")],
    ),
    "a lost disk whose name only starts like a controller's": (
        "instance",
        {"attached_disk": [{"source": f"{P}/{ZONE}/disks/gke-backup"}]},
        {},
        [("attached_disk", (f"{P}/{ZONE}/disks/gke-backup",), ())],
    ),
    "a legacy health check": ("http_health_check", {"port": 80}, {"port": 8080}, [("port", 80, 8080)]),
}


@pytest.mark.parametrize(("kind", "attributes", "body"), SAME.values(), ids=SAME)
def test_what_differs_legitimately_is_silent(estate, kind, attributes, body):
    plant(estate, kind, attributes, body)
    report = estate.scan()
    assert (report.findings, report.gaps) == ((), ())


@pytest.mark.parametrize(("kind", "attributes", "body", "expected"), DIFFERENT.values(), ids=DIFFERENT)
def test_drift_names_its_exact_field(estate, kind, attributes, body, expected):
    plant(estate, kind, attributes, body)
    report = estate.scan()
    assert changes(report) == expected
    digests = [digest for change in report.findings[0].changes for digest in change.digests or () if digest]
    shown = "".join(render(report, form) for form in Format) + repr(report)
    assert [secret for secret in ("hush", *digests) if secret in shown] == []


def test_a_disk_that_another_state_attaches_is_that_states_business(estate):
    vm = plant(estate, "instance", {"attached_disk": []}, {"disks": [{"source": API + DATA}]})
    attachment = {"attributes": {"instance": "thing", "disk": DATA, "project": "acme", "zone": "us-central1-a"}}
    other = [{"type": "google_compute_attached_disk", "name": "a", "instances": [attachment]}]
    states = (estate.save(), estate.save("other.tfstate", lineage="other", resources=other))
    assert changes(estate.scan(*states)) == []
    assert found(estate.scan(states[0], "unreadable")) == []
    estate.world[vm]["disks"] = []
    assert changes(estate.scan(*states)) == [("attached_disk", (DATA,), ())]


def test_a_boot_disk_that_is_managed_by_itself_is_reported_once(estate):
    declared = {"boot_disk": [{"source": BOOT["source"], "initialize_params": [{"size": 10}]}]}
    plant(estate, "instance", declared, {"disks": [BOOT]})
    assert changes(estate.scan()) == [("boot_disk.initialize_params.size", 10, 20)]
    estate.declare("disk", estate.live(ZONE, "disks", "boot", sizeGb="20"), size=10)
    assert changes(estate.scan()) == [("size", 10, 20)]


def test_losing_a_reserved_address_is_drift_and_a_gap_does_not_end_it(estate, timeline):
    plant(estate, "instance", nic(nat_ip="192.0.2.1"), live_nic(natIP="192.0.2.2"))
    estate.live(REGION, "addresses", "fixed", address="192.0.2.1")
    assert changes(timeline.scan()) == [("network_interface.access_config.nat_ip", "192.0.2.1", "192.0.2.2")]
    estate.sim.faults.append(Fault("unavailable", "*/addresses"))
    report = timeline.scan()
    assert (found(report), reasons(report)) == ([("attribute-drift", "thing")], ["api-error"])


def test_a_pools_own_members_are_compared_but_not_its_migs(estate):
    pool = estate.pool("lb")
    estate.group("web", estate.template("t"), pools=[pool], size=1)
    added, removed = estate.vm("added"), estate.vm("removed")
    estate.attributes(pool)["instances"] = ["us-central1-a/removed", "us-central1-a/web-gone"]
    estate.world[pool]["instances"].append(API + added)
    assert changes(estate.scan()) == [("instances", (removed,), (added,))]


def test_an_unmanaged_groups_members_are_compared(estate):
    kept, added = estate.vm("kept"), estate.vm("added")
    estate.sim.grouped[plant(estate, "instance_group", {"instances": [API + kept]}, {})] = {kept, added}
    assert changes(estate.scan()) == [("instances", (), (added,))]


def test_what_state_marks_as_sensitive_is_masked_inside_blocks_too(estate):
    plant(estate, "health_check", {"http_health_check": [{"response": "hush"}]}, {})
    path = [{"type": "get_attr", "value": "http_health_check"}, {"type": "index", "value": {"value": 0}}]
    estate.resources[0]["instances"][0]["sensitive_attributes"] = [[*path, {"type": "get_attr", "value": "response"}]]
    assert estate.scan().findings[0].changes == (Change("http_health_check", MASK, None),)


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        ({"tags": ["a"]}, {"tags": {"items": ["a", "b"]}}, {"tags": ["a", "b"]}),
        ({"can_ip_forward": False}, {"canIpForward": True}, {"can_ip_forward": True}),
        ({"metadata": {"a": "1"}}, items(a="2"), {"metadata": {"a": "2"}}),
    ],
)
def test_a_refresh_absorbs_attribute_drift(estate, timeline, before, body, after):
    vm = plant(estate, "instance", before, body)
    [opened] = timeline.scan().findings
    estate.attributes(vm).update(after)
    [absorbed] = timeline.scan().findings
    assert (absorbed.status, absorbed.changes) == ("absorbed", opened.changes)


@pytest.mark.parametrize("type_name", LISTED_TYPES)
def test_an_attribute_of_the_wrong_type_is_a_gap_that_does_not_quote_it(estate, type_name):
    estate.attributes(estate.of_type(type_name))["description"] = {"hush": 1}
    [gap] = estate.scan().gaps
    assert ("wrong type" in gap.message, "hush" in gap.message) == (True, False)
