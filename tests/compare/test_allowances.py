"""Each row of the "let pass" table in docs/checks.md: what passes, and the nearest thing that must not."""

import pytest

from driftd.report import Format, render
from tests.checks.policies import (
    ORGANIZATION,
    armor_rule,
    as_state,
    entry,
    firewall_rule,
    other_state,
    policy,
    rule_part,
)
from tests.estate import API, REGION, ZONE, found

P = "projects/acme"
HERE = {"project": "acme", "zone": "us-central1-a"}
DISK, VOLUME = f"{P}/{ZONE}/disks/data", f"{P}/{ZONE}/disks/pvc-0a1b2c3d-1"
NEG, GROUP = f"{P}/{ZONE}/networkEndpointGroups/k8s1-0a1b2c3d-web", f"{P}/{ZONE}/instanceGroups/g"
TEMPLATE = f"{P}/global/instanceTemplates/t"
GKE_KEY = "gke-prod-0a1b2c3d-secondary-ranges"
KEY = "bob:ssh-ed25519 AAAAhush"
EXPIRED = '{"expireOn":"2020-01-01T00:00:00Z"}'


def plant(estate, kind, attributes, body):
    path = estate.of_type(f"google_compute_{kind}")
    estate.attributes(path).update(attributes)
    estate.world[path].update(body)
    return path


def fields(estate, *others, unread=False):
    """What has drifted, given a second state with these objects."""
    report = estate.scan(estate.save(), other_state(estate, *others), *["unreadable"] * unread)
    assert len(report.gaps) == unread
    return sorted(change.field for finding in report.findings for change in finding.changes)


def items(pairs):
    return {"items": [{"key": key, "value": value} for key, value in pairs.items()]}


def project(estate, declared, live):
    estate.world[P] = {"commonInstanceMetadata": items(live)}
    if declared is not None:
        estate.resources.append(entry("project_metadata", project="acme", id="acme", metadata=declared))


def item(key, value):
    return entry("project_metadata_item", project="acme", key=key, value=value)


def disks(declared, live):
    return "instance", {"attached_disk": [{"source": d} for d in declared]}, {"disks": [{"source": d} for d in live]}


def backends(declared, live):
    return "backend_service", {"backend": [{"group": g} for g in declared]}, {"backends": [{"group": g} for g in live]}


def ranges(declared, live):
    state, body = [{"range_name": name} for name in declared], [{"rangeName": name} for name in live]
    return "subnetwork", {"secondary_ip_range": state}, {"secondaryIpRanges": body}


def metadata(declared, live):
    return "instance", {"metadata": declared}, {"metadata": items(live)}


def version(name):
    body = {"versions": [{"instanceTemplate": API + TEMPLATE, "name": "live"}]}
    return "instance_group_manager", {"version": [{"instance_template": TEMPLATE, "name": name}]}, body


NEIGHBOURS = {
    "an added volume": ("attached_disk", disks([], [VOLUME]), disks([], [DISK])),
    "a lost volume": ("attached_disk", disks([VOLUME], []), disks([f"{P}/{ZONE}/disks/gke-data"], [])),
    "an added backend": ("backend", backends([], [NEG]), backends([], [GROUP])),
    "a lost backend": ("backend", backends([], [NEG]), backends([NEG], [])),
    "a lost range": ("secondary_ip_range", ranges(["gke-a-pods-0a1b2c3d"], []), ranges(["gke-pods"], [])),
    "a lost range with a date": (
        "secondary_ip_range",
        ranges(["gke-a-pods-2024010a"], []),
        ranges(["gke-a-pods-20240101"], []),
    ),
    "Windows keys": (
        "metadata.windows-keys",
        metadata({}, {"windows-keys": "b"}),
        metadata({"windows-keys": "a"}, {"windows-keys": "b"}),
    ),
    "expiring Windows keys": (
        "metadata.windows-keys",
        metadata({"windows-keys": EXPIRED}, {"windows-keys": f"{EXPIRED}\n{EXPIRED}"}),
        metadata({"windows-keys": EXPIRED}, {"windows-keys": EXPIRED + '\n{"userName":"b"}'}),
    ),
    "SSH keys": (
        "metadata.ssh-keys",
        metadata({"ssh-keys": "a:k"}, {"ssh-keys": f"a:k\nb:k google-ssh {EXPIRED}"}),
        metadata({"ssh-keys": "a:k"}, {"ssh-keys": "a:k\nb:k"}),
    ),
    "a version's name": ("version.name", version(""), version("blue")),
}


@pytest.mark.parametrize(("field", "passing", "drifting"), NEIGHBOURS.values(), ids=NEIGHBOURS)
def test_an_allowance_stops_short_of_its_nearest_neighbour(estate, field, passing, drifting):
    plant(estate, *passing)
    assert fields(estate) == []
    estate.resources.clear()
    plant(estate, *drifting)
    assert fields(estate) == [field]


@pytest.mark.parametrize(
    ("field", "case"),
    [("attached_disk", disks([], [VOLUME])), ("attached_disk", disks([VOLUME], [])), ("backend", backends([], [NEG]))],
)
def test_a_controllers_name_does_not_excuse_what_a_state_holds(estate, field, case):
    plant(estate, *case)
    estate.declare("disk", estate.live(ZONE, "disks", VOLUME.rpartition("/")[2]))
    estate.declare("network_endpoint_group", estate.live(ZONE, "networkEndpointGroups", NEG.rpartition("/")[2]))
    assert fields(estate) == [field]


@pytest.mark.parametrize("is_created", [True, False])
def test_a_range_passes_if_a_node_pool_makes_it(estate, is_created):
    plant(estate, *ranges([], ["pods"]))
    pool = entry("", network_config=[{"create_pod_range": is_created, "pod_range": "pods"}])
    assert fields(estate, pool | {"type": "google_container_node_pool"}) == ["secondary_ip_range"] * (not is_created)


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("autoscaler", "target"),
        *((kind, "instance_group_manager") for kind in ("per_instance_config", "resize_request")),
    ],
)
def test_a_migs_sizes_pass_only_if_something_else_sets_them(estate, kind, key):
    sizes = ["target_size", "target_stopped_size", "target_suspended_size"]
    body = {"targetSize": 2, "targetStoppedSize": 2, "targetSuspendedSize": 2}
    group = plant(estate, "instance_group_manager", dict.fromkeys(sizes, 0), body)
    assert fields(estate, entry(kind, **HERE, name="x", **{key: "another"})) == sizes
    assert fields(estate, entry(kind, **HERE, name="x", **{key: "thing"})) == []
    assert fields(estate, unread=True) == []
    estate.world[group]["status"] = {"autoscaler": "a"}
    assert fields(estate) == []


SHARED = {
    "attached_disk": ("instance", {"disks": [{"source": DISK}]}, "attached_disk", {"instance": "thing", "disk": DISK}),
    "resource_policies": (
        "instance",
        {"resourcePolicies": [f"{API}{P}/{REGION}/resourcePolicies/x"]},
        "resource_policy_attachment",
        {"instance": "thing"},
    ),
    "named_port": (
        "instance_group",
        {"namedPorts": [{"name": "x", "port": 80}]},
        "instance_group_named_port",
        {"group": "thing", "port": 80},
    ),
    "instances": ("instance_group", {}, "instance_group_membership", {"instance_group": "thing", "instance": "vm"}),
}


@pytest.mark.parametrize("field", SHARED)
def test_a_member_passes_if_a_resource_adds_it_and_is_then_missed(estate, field):
    kind, body, part_type, attributes = SHARED[field]
    path, part = plant(estate, kind, {field: []}, body), entry(part_type, **HERE, name="x", **attributes)
    if field == "instances":
        estate.sim.grouped[path] = {estate.vm("vm")}
    assert (fields(estate), fields(estate, part), fields(estate, unread=True)) == ([field], [], [])
    estate.world[path].update({key: [] for key in body})
    estate.sim.grouped[path] = set()
    assert fields(estate, part) == [field]


def test_a_pools_member_passes_if_it_is_a_migs_or_no_longer_exists(estate):
    pool = estate.pool("lb")
    estate.group("web", estate.template("t"), pools=[pool], size=1)
    estate.attributes(pool)["instances"] = ["us-central1-a/vm"]
    assert fields(estate) == []
    estate.vm("vm")
    assert fields(estate) == ["instances"]


def test_a_boot_disks_size_passes_only_if_that_disk_is_managed(estate):
    declared = {"boot_disk": [{"source": DISK, "initialize_params": [{"size": 10}]}]}
    plant(estate, "instance", declared, {"disks": [{"boot": True, "source": DISK, "diskSizeGb": "20"}]})
    estate.declare("disk", estate.live(ZONE, "disks", "data", sizeGb="20"), mode="data")
    assert (fields(estate), fields(estate, unread=True)) == (["boot_disk.initialize_params.size"], [])
    estate.declare("disk", DISK, size=20)
    assert fields(estate) == []


def test_an_external_address_passes_unless_it_was_reserved(estate):
    live = {"networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT", "natIP": "192.0.2.2"}]}]}
    plant(estate, "instance", {"network_interface": [{"access_config": [{"nat_ip": "192.0.2.1"}]}]}, live)
    estate.live(REGION, "addresses", "new", address="192.0.2.2")
    assert fields(estate) == []
    estate.live(REGION, "addresses", "old", address="192.0.2.1")
    assert fields(estate) == ["network_interface.access_config.nat_ip"]


@pytest.mark.parametrize(
    ("collection", "scope", "field", "rule"),
    [
        ("securityPolicies", "global", "rule", armor_rule),
        ("securityPolicies", REGION, "rules", armor_rule),
        ("firewallPolicies", "global", "rule", firewall_rule),
        ("firewallPolicies", ORGANIZATION, "rule", firewall_rule),
    ],
)
def test_a_rule_that_a_part_owns_is_judged_only_there(estate, collection, scope, field, rule):
    stale, changed, added = rule("deny"), rule("allow"), rule("allow", priority=0)
    path = policy(estate, collection, scope, [changed, added], **{field: as_state([stale], inline=True)})
    parts = [rule_part(path, changed), rule_part(path, added)]
    assert fields(estate) == [field, f"{field}.action"]
    assert (fields(estate, parts[0]), fields(estate, *parts)) == ([field], [])
    assert fields(estate, unread=True) == [f"{field}.action"]
    estate.world[path]["rules"] = [added]
    assert found(estate.scan(estate.save(), other_state(estate, *parts))) == [("resource-missing", "1000")]


def test_a_parts_secret_neither_blames_its_policy_nor_hides_the_policys_own(estate):
    def rule(priority, value):
        headers = {"requestHeadersToAdds": [{"headerName": "x", "headerValue": value}]}
        return armor_rule("allow", priority=priority, headerAction=headers)

    declared = as_state([rule(1, "hush"), rule(2, "hush")])
    path = policy(estate, "securityPolicies", "global", [rule(1, "hush!"), rule(2, "hush")], rule=declared)
    part = rule_part(path, rule(1, "hush!"))
    assert fields(estate, part) == []
    estate.world[path]["rules"][1] = rule(2, "hush?")
    assert fields(estate, part) == ["rule.header_action.request_headers_to_adds.header_value"]
    assert "hush" not in render(estate.scan(), Format.JSON)


def test_the_default_rule_passes_only_if_state_does_not_list_it(estate):
    default = armor_rule("allow", priority=2147483647, ranges=["*"])
    path = policy(estate, "securityPolicies", "global", [default], rule=[])
    assert fields(estate) == []
    estate.attributes(path)["rule"] = as_state([default | {"action": "deny(403)"}])
    assert found(estate.scan()) == [("firewall-widened", "p")]


def test_a_metadata_key_that_an_item_owns_is_judged_only_there(estate):
    project(estate, {"stale": "1"}, {"stale": "2", "added": "1"})
    assert fields(estate) == ["metadata.added", "metadata.stale"]
    assert fields(estate, unread=True) == ["metadata.stale"]
    assert fields(estate, item("stale", "2"), item("added", "1")) == []
    assert fields(estate, item("stale", "3"), item("added", "1")) == ["value"]


@pytest.mark.parametrize(
    ("declared", "live", "is_drift"),
    [
        ({}, {GKE_KEY: "pods:n:s:a,services:n:s:b", "gke-prod-0a1b2c3d-cidr": "default:10.4.0.0/14"}, False),
        ({}, {GKE_KEY: "pods:n:s:a,anything else"}, True),
        ({GKE_KEY: "1"}, {}, False),
        ({}, {"gke-owner": "1"}, True),
        ({"gke-office-cidr": "1"}, {}, True),
        ({GKE_KEY: "1"}, {GKE_KEY: "2"}, True),
    ],
)
def test_gkes_own_keys_may_come_and_go(estate, declared, live, is_drift):
    project(estate, declared, live)
    assert len(fields(estate)) == is_drift


def test_a_nats_addresses_pass_only_if_another_resource_does_or_could_set_them(estate):
    old, new = (f"{API}{P}/{REGION}/addresses/{name}" for name in ("old", "new"))
    estate.live(REGION, "routers", "r", nats=[{"name": "n", "natIps": [new], "drainNatIps": [old]}])
    place = {"project": "acme", "region": "us-central1", "router": "r"}
    estate.resources.append(entry("router_nat", name="n", **place, nat_ips=[old], drain_nat_ips=[]))
    right, wrong = (
        entry("router_nat_address", **place, router_nat="n", nat_ips=[ip], drain_nat_ips=[old]) for ip in (new, old)
    )
    assert (fields(estate), fields(estate, unread=True)) == (["drain_nat_ips", "nat_ips"], [])
    assert (fields(estate, right), fields(estate, wrong, unread=True)) == ([], ["nat_ips"])


def test_an_endpoint_that_has_its_own_resource_is_not_the_sets(estate):
    group = estate.live(ZONE, "networkEndpointGroups", "g")
    endpoint = {"instance": "vm", "ipAddress": "10.0.0.2", "port": 80}
    estate.world[f"{group}/networkEndpoints/vm,10.0.0.2,80"] = endpoint
    estate.resources.append(entry("network_endpoints", **HERE, network_endpoint_group="g", network_endpoints=[]))
    own, another = (
        entry("network_endpoint", **HERE, network_endpoint_group="g", **as_state(endpoint | {"port": port}))
        for port in (80, 81)
    )
    assert (fields(estate, own), fields(estate, another)) == ([], ["network_endpoints"])


@pytest.mark.parametrize(
    ("declared", "others", "checks"),
    [
        ({"a": "1"}, [], ["ssh-key-added"]),
        (None, [item("a", "1")], ["ssh-key-added"]),
        (None, [entry("project_default_network_tier", project="acme", network_tier="PREMIUM")], ["ssh-key-added"]),
        (None, [], []),
        ({"a": "1", "ssh-keys": KEY}, [], []),
        ({"a": "1"}, [item("ssh-keys", KEY)], []),
        ({"a": "1"}, [item("ssh-keys", "ann:ssh-rsa AAAA")], ["attribute-drift"]),
    ],
)
def test_a_projects_key_is_reported_if_no_state_sets_any(estate, timeline, declared, others, checks):
    estate.vm("vm")
    project(estate, declared, {"a": "1", "ssh-keys": KEY})
    states = estate.save(), other_state(estate, *others)
    report = timeline.scan(*states)
    assert [finding.check for finding in report.findings] == checks
    shown = "".join(render(report, form) for form in Format)
    assert ("hush" in shown, "for bob that" in shown) == (False, checks == ["ssh-key-added"])
    assert ("ssh-key-added", "acme") not in found(estate.scan(*states, "unreadable"))
    project(estate, None, {"a": "1"})
    assert ("ssh-key-added", "open") not in timeline.statuses(*states)
