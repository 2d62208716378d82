"""What a revert writes, what it leaves alone and what it refuses, one case at a time."""

import json
from datetime import UTC, datetime

import pytest

from driftd.catalog.revert.classes import ALLOWED
from driftd.model.refs import Ref
from driftd.repair.revert import CannotRevertError, bodies, requests, undo_values
from driftd.sim.compute import resources
from driftd.sim.compute.paths import Target
from tests.repair.revert import round_trip as trip
from tests.repair.revert.samples import Sample, link

FIREWALL = Ref("projects/p/global/firewalls/it")
SERVICE = Ref("projects/p/global/backendServices/it")
ARMOR = Ref("projects/p/global/securityPolicies/it")
SUBNETWORK = Ref("projects/p/regions/r1/subnetworks/it")
ROUTER = Ref("projects/p/regions/r1/routers/it")
GROUP = Ref("projects/p/zones/r1-a/instanceGroups/it")
VM = Ref("projects/p/zones/r1-a/instances/it")
PROJECT = Ref("projects/p")
SECRET = "s3cret"


def state(type_name, **sparse):
    return Sample(f"google_compute_{type_name}").state(sparse)


def cloud_with(ref, body):
    cloud = trip.cloud_of({})
    resources.create(cloud, Target.parse(ref), body)
    return cloud


def restored(ref, live, declared, is_open=lambda edit: True):
    # The edits of a finding may have been masked.
    return bodies.restored(ref, live, declared, [e.masked() for e in trip.edits(ref, declared, live) if is_open(e)])


def calls(ref, live, declared):
    return [(write.verb, write.body) for write in requests.writes(ref.whole, live, restored(ref, live, declared))]


def rule(**fields):
    return {"network": link("networks"), "priority": 1000, "allowed": [{"IPProtocol": "tcp"}]} | fields


def declared_rule(**sparse):
    return state("firewall", **{"network": "base", "allow": [{"protocol": "tcp"}]} | sparse)


def test_what_is_not_an_open_edit_is_kept_byte_for_byte():
    other = {"group": link("instanceGroups", "other"), "capacityScaler": 0.30000001192092896, "newField": {"a": []}}
    own = {"group": link("instanceGroups"), "capacityScaler": 0, "maxRate": 5, "newField": 1}
    live = {"newField": "", "timeoutSec": 9, "description": "accepted", "backends": [other, own]}
    declared = state(
        "backend_service", timeout_sec=20, backend=[{"group": link("instanceGroups"), "capacity_scaler": 1}]
    )
    untouched = json.dumps(live)

    body = restored(SERVICE, live, declared, lambda edit: edit.path[-1] in ("timeout_sec", "capacity_scaler"))

    assert json.dumps(body) == json.dumps(live | {"timeoutSec": 20, "backends": [other, own | {"capacityScaler": 1.0}]})
    assert json.dumps(live) == untouched


def test_a_list_with_no_open_edit_is_neither_regrouped_nor_sent():
    declared = declared_rule(allow=[{"protocol": "tcp", "ports": ["22"]}], source_ranges=["10.0.0.0/8"])
    live = rule(allowed=[{"IPProtocol": "tcp", "ports": ["443", "22"]}], sourceRanges=["0.0.0.0/0", "10.0.0.0/8"])

    body = restored(FIREWALL, live, declared, lambda edit: edit.path[0] == "source_ranges")

    assert body == live | {"sourceRanges": ["10.0.0.0/8"]}
    assert ["allowed" in write.body for write in requests.writes(FIREWALL, live, body)] == [False]


def test_a_member_that_was_added_after_the_scan_survives():
    declared = declared_rule(source_ranges=["10.0.0.0/8"])
    seen = trip.edits(FIREWALL, declared, rule(sourceRanges=["10.0.0.0/8", "0.0.0.0/0"]))

    body = bodies.restored(FIREWALL, rule(sourceRanges=["192.0.2.1", "10.0.0.0/8", "0.0.0.0/0"]), declared, seen)

    assert sorted(body["sourceRanges"]) == ["10.0.0.0/8", "192.0.2.1"]


def test_a_value_that_changed_again_after_the_scan_is_refused():
    declared = state("backend_service", timeout_sec=20)
    with pytest.raises(CannotRevertError, match="no longer differs in the way"):
        bodies.restored(SERVICE, {"timeoutSec": 8}, declared, trip.edits(SERVICE, declared, {"timeoutSec": 9}))


@pytest.mark.parametrize(
    ("field", "key", "values"),
    [("source_ranges", "sourceRanges", ("10.0.0.0/8", "192.0.2.0/24")), ("target_tags", "targetTags", ("a", "b"))],
)
def test_a_firewall_is_never_left_without_a_source_or_a_target(field, key, values):
    declared, live = declared_rule(**{field: [values[0]]}), rule(**{key: [values[1]]})
    with pytest.raises(CannotRevertError, match=r"not open|neither state nor the cloud"):
        restored(FIREWALL, live, declared, lambda edit: edit.after)


def test_a_firewall_gets_all_its_sources_and_targets_in_one_call():
    live = rule(sourceRanges=["0.0.0.0/0"], targetTags=["db"])
    empty = {key: [] for key in ("sourceRanges", "sourceServiceAccounts", "destinationRanges", "targetServiceAccounts")}

    assert calls(FIREWALL, live, declared_rule(source_tags=["web"], target_tags=["db"])) == [
        ("patch", empty | {"sourceTags": ["web"], "targetTags": ["db"]})
    ]


def test_undo_refuses_once_another_of_a_firewalls_lists_has_changed():
    cloud = cloud_with(FIREWALL, rule(sourceRanges=["0.0.0.0/0"], targetTags=["web"]))
    swaps = trip.revert(cloud, FIREWALL, declared_rule(source_ranges=["10.0.0.0/8"], target_tags=["web"]))
    cloud.world[FIREWALL]["targetTags"] = ["db"]

    with pytest.raises(CannotRevertError, match="no longer has the values"):
        trip.undo(cloud, FIREWALL, swaps)


def test_each_sort_of_field_is_cleared_in_its_own_way():
    live = {"description": "TEMP", "customResponseHeaders": ["a: b"], "enableCDN": True, "affinityCookieTtlSec": 5}
    live |= {"logConfig": {"enable": True, "sampleRate": 1}, "outlierDetection": {"consecutiveErrors": 2}}
    cleared = {"description": "", "customResponseHeaders": [], "enableCDN": False, "affinityCookieTtlSec": None}
    cleared |= {"logConfig": {"enable": False, "sampleRate": None}, "outlierDetection": None}

    assert calls(SERVICE, live | {"fingerprint": "f"}, state("backend_service")) == [
        ("patch", cleared | {"fingerprint": "f"})
    ]


def test_a_zero_that_means_something_is_written():
    backend = {"group": link("instanceGroups"), "capacityScaler": 1}
    live = {"backends": [backend], "cdnPolicy": {"cacheMode": "CACHE_ALL_STATIC", "clientTtl": 9}}
    declared = state(
        "backend_service", backend=[{"group": backend["group"]}], cdn_policy=[{"cache_mode": "CACHE_ALL_STATIC"}]
    )

    assert calls(SERVICE, live, declared) == [
        ("patch", {"backends": [backend | {"capacityScaler": 0}], "cdnPolicy": {"clientTtl": 0}})
    ]
    assert calls(FIREWALL, rule(), declared_rule(priority=0)) == [("patch", {"priority": 0})]


def test_what_the_api_would_refuse_beside_another_value_is_left_out():
    group = {"group": link("networkEndpointGroups"), "capacity_scaler": 1, "max_utilization": 0.8}
    declared = state("backend_service", backend=[group], cdn_policy=[{"cache_mode": "USE_ORIGIN_HEADERS"}])
    live = {"cdnPolicy": {"cacheMode": "CACHE_ALL_STATIC", "maxTtl": 9, "signedUrlKeyNames": ["key"]}}

    assert calls(SERVICE, live, declared)[0][1] == {
        "backends": [{"group": group["group"], "capacityScaler": 1}],
        "cdnPolicy": {"cacheMode": "USE_ORIGIN_HEADERS", "maxTtl": None},
    }


def test_a_bare_name_becomes_a_link_or_is_refused():
    assert calls(SERVICE, {}, state("backend_service", security_policy="edge")) == [
        ("setSecurityPolicy", {"securityPolicy": "projects/p/global/securityPolicies/edge"})
    ]
    with pytest.raises(CannotRevertError, match="only a name in `default_service`"):
        restored(Ref("projects/p/global/urlMaps/it"), {}, state("url_map", default_service="web"))


def test_blocks_with_secrets_that_the_api_does_not_return_stay_out_of_a_patch():
    held = {"iap": {"enabled": True}, "securitySettings": {"awsV4Authentication": {"originRegion": "r"}}}
    declared = {"timeout_sec": 20}

    assert calls(SERVICE, held | {"timeoutSec": 9}, declared) == [("patch", {"timeoutSec": 20})]
    for key in held:
        with pytest.raises(CannotRevertError, match=f"`{key}` could wipe a secret"):
            requests.writes(SERVICE, held, held | {key: None})


def test_a_masked_value_is_written_raw_and_never_shown():
    live = {"customRequestHeaders": [f"old: {SECRET}"]}
    body = restored(SERVICE, live, state("backend_service", custom_request_headers=[f"key: {SECRET}"]))
    with pytest.raises(CannotRevertError, match="wrong type") as refusal:
        bodies.recreated(FIREWALL, None, declared_rule(priority=SECRET))

    assert body == {"customRequestHeaders": [f"key: {SECRET}"]}
    assert SECRET not in repr([requests.writes(SERVICE, live, body), undo_values.swaps(live, body), refusal.value])
    assert refusal.value.__suppress_context__


def test_a_subnetwork_takes_one_field_at_a_time_and_never_its_ranges():
    live = {"privateIpv6GoogleAccess": "ENABLE_OUTBOUND_VM_ACCESS_TO_GOOGLE", "secondaryIpRanges": [{"rangeName": "a"}]}
    declared = {"private_ip_google_access": True, "private_ipv6_google_access": "", "log_config": [{}]}

    assert calls(SUBNETWORK, live, declared) == [
        ("patch", {"privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS"}),
        ("patch", {"logConfig": {"enable": True}}),
        ("setPrivateIpGoogleAccess", {"privateIpGoogleAccess": True}),
    ]


def armor_rule(priority, action, *ranges):
    return {"priority": priority, "action": action, "match": {"config": {"srcIpRanges": [*ranges]}}}


def test_a_policys_rules_are_closed_before_any_is_opened():
    before = {"rules": [armor_rule(1, "deny(403)", "10.0.0.0/8"), armor_rule(3, "allow", "*")]}
    after = {"rules": [armor_rule(2, "deny(403)", "10.0.0.0/8")]}

    assert [(write.verb, write.query.get("priority")) for write in requests.writes(ARMOR, before, after)] == [
        ("addRule", None),
        ("removeRule", "3"),
        ("removeRule", "1"),
    ]


def test_rules_that_swap_what_they_deny_are_refused():
    ranges = ("10.0.0.0/8", "192.0.2.0/24")
    before, after = (
        {"rules": [armor_rule(at, "deny(403)", each) for at, each in enumerate(side)]}
        for side in (ranges, ranges[::-1])
    )
    with pytest.raises(CannotRevertError, match="could let traffic through in between"):
        requests.writes(ARMOR, before, after)


NIC = {"name": "nic0", "network": link("networks")}
PUBLIC = {"name": "external-nat", "type": "ONE_TO_ONE_NAT", "natIP": "203.0.113.9"}
PRIVATE_VM = {"network_interface": [{"network": "base", "access_config": []}]}


def items(**values):
    return {"items": [{"key": key.replace("_", "-"), "value": value} for key, value in values.items()]}


VM_FIELDS = {
    "deletion_protection": [(True, {"deletionProtection": True}), (False, {})],
    "tags": [(["a"], {"tags": {"items": ["a"]}}), (["b", "c"], {"tags": {"items": ["b", "c"]}}), ([], {})],
    "metadata": [({"k": "a"}, {"metadata": items(k="a")}), ({"k": "b"}, {"metadata": items(k="b")}), ({}, {})],
    "metadata_startup_script": [(each, {"metadata": items(startup_script=each)}) for each in "ab"] + [("", {})],
}


@pytest.mark.parametrize("field", VM_FIELDS)
def test_each_field_of_a_vm_comes_back_from_each_other_value(field):
    for value, original in VM_FIELDS[field]:
        for drifted in (body for _, body in VM_FIELDS[field] if body != original):
            cloud = cloud_with(VM, drifted)
            edited = trip.plain(cloud.world[VM])
            swaps = trip.revert(cloud, VM, {"metadata": {}, field: value})
            assert trip.plain(cloud.world[VM]) == trip.plain(cloud_with(VM, original).world[VM])
            trip.undo(cloud, VM, swaps)
            assert trip.plain(cloud.world[VM]) == edited


def test_those_are_all_the_fields_of_a_vm():
    allowed = ALLOWED["instances"]
    assert {*allowed.closing.split(), *allowed.switches.split(), *allowed.ordinary.split()} == VM_FIELDS.keys()


def test_a_vm_keeps_ignored_metadata_and_the_key_of_someone_who_is_logging_in():
    brief = f'ann:ssh-rsa AAAA google-ssh {{"expireOn":"{datetime.now(UTC).isoformat()}"}}'
    live = {"metadata": items(ignored=SECRET, ssh_keys=f"eve:ssh-rsa EEEE\n{brief}")}

    body = restored(VM, live, {"metadata": {"ssh-keys": "bob:ssh-rsa BBBB"}}, lambda edit: "ssh-keys" in edit.path)

    assert body == {"metadata": items(ignored=SECRET, ssh_keys=f"bob:ssh-rsa BBBB\n{brief}")}


def test_an_added_public_address_is_removed_and_undo_gives_it_back():
    cloud = cloud_with(VM, {"networkInterfaces": [NIC | {"accessConfigs": [PUBLIC]}]})

    swaps = trip.revert(cloud, VM, PRIVATE_VM)
    assert "accessConfigs" not in cloud.world[VM]["networkInterfaces"][0]

    trip.undo(cloud, VM, swaps)
    assert cloud.world[VM]["networkInterfaces"][0]["accessConfigs"][0].items() >= PUBLIC.items()


def test_a_public_address_that_was_removed_is_refused():
    with pytest.raises(CannotRevertError, match="can only remove a public address"):
        restored(VM, {"networkInterfaces": [NIC]}, {"network_interface": [{"access_config": [{"nat_ip": ""}]}]})


@pytest.mark.parametrize(
    "type_name",
    ["firewall", "router_nat", "firewall_policy_rule", "network_firewall_policy_rule", "security_policy_rule"],
)
def test_what_was_deleted_is_created_again_with_every_field_and_undo_deletes_it(type_name):
    sample = Sample(f"google_compute_{type_name}")
    sparse = sample.least
    for path in sample.fields:
        if "." not in path and path != "deny" and not path.endswith("_service_accounts"):
            sparse = sample.with_value(sparse, path, sample.value(path, 0))
    original = cloud_with(sample.whole, sample.body(sparse)).world[sample.whole]
    cloud = trip.cloud_of({})
    if part := sample.kind.parent and sample.kind.collection:
        others = [each for each in original[part] if trip.found_in(sample.ref, {part: [each]}) is None]
        cloud.world[sample.whole] = trip.clone(original | {part: others})
    deleted = trip.plain(cloud.world)

    swaps = trip.revert(cloud, sample.ref, sample.state(sparse))
    assert trip.differences(trip.plain(original), trip.plain(cloud.world[sample.whole])) == []

    trip.undo(cloud, sample.ref, swaps)
    assert trip.plain(cloud.world) == deleted


@pytest.mark.parametrize(
    ("hop", "sent"),
    [
        ({"next_hop_ip": "10.0.0.2"}, {"nextHopIp": "10.0.0.2"}),
        ({"next_hop_gateway": "internet"}, {"nextHopGateway": "projects/p/global/gateways/internet"}),
        ({"next_hop_ilb": "10.0.0.3", "next_hop_ip": "10.0.0.3"}, {"nextHopIlb": "10.0.0.3"}),
        ({"next_hop_instance": "it", "next_hop_instance_zone": "r1-a"}, {"nextHopInstance": VM}),
    ],
)
def test_a_route_is_created_again_with_one_next_hop(hop, sent):
    ref, cloud = Ref("projects/p/global/routes/it"), trip.cloud_of({})

    trip.revert(cloud, ref, state("route", network="base", dest_range="0.0.0.0/0", priority=0, tags=["a"], **hop))

    body = {key: value for key, value in cloud.world[ref].items() if key not in ("kind", "id", "creationTimestamp")}
    assert body.pop("priority") == 0
    assert trip.plain(body) == trip.plain(
        {"name": "it", "selfLink": ref, "network": link("networks"), "destRange": "0.0.0.0/0", "tags": ["a"]} | sent
    )


def test_a_named_port_is_created_again_beside_the_others():
    others = [{"name": "http", "port": 81}]
    cloud, declared = cloud_with(GROUP, {"namedPorts": others}), {"name": "http", "port": 80, "group": "it"}
    ref = GROUP.part("namedPorts", Sample("google_compute_instance_group_named_port").kind.part.key(declared))

    swaps = trip.revert(cloud, ref, declared)
    assert cloud.world[GROUP]["namedPorts"] == [*others, {"name": "http", "port": 80}]

    cloud.world[GROUP]["namedPorts"].append(later := {"name": "admin", "port": 9})
    trip.undo(cloud, ref, swaps)
    assert cloud.world[GROUP]["namedPorts"] == [*others, later]


@pytest.mark.parametrize("drifted", [{}, {"own": "changed"}])
def test_a_projects_metadata_item_comes_back_beside_the_others(drifted):
    ref = PROJECT.part("metadata", "own")
    cloud = trip.cloud_of({PROJECT: {"name": "p", "commonInstanceMetadata": items(other=SECRET, **drifted)}})

    swaps = trip.revert(cloud, ref, {"key": "own", "value": "declared"})
    assert cloud.world[PROJECT]["commonInstanceMetadata"]["items"] == items(other=SECRET, own="declared")["items"]
    assert SECRET not in str([(swap.before, swap.after) for swap in swaps])

    trip.undo(cloud, ref, swaps)
    assert cloud.world[PROJECT]["commonInstanceMetadata"]["items"] == items(other=SECRET, **drifted)["items"]


def test_a_nat_is_written_without_its_routers_peers_and_keys():
    live = {"nats": [{"name": "other", "newField": 1}], "bgpPeers": [{"name": "a"}], "md5AuthenticationKeys": [{}]}

    body = bodies.recreated(ROUTER.part("nats", "it"), live, {"name": "it", "nat_ip_allocate_option": "AUTO_ONLY"})

    assert [write.body for write in requests.writes(ROUTER, live, body)] == [
        {"nats": [*live["nats"], {"name": "it", "natIpAllocateOption": "AUTO_ONLY"}]}
    ]


def test_nothing_is_created_that_exists_or_whose_parent_has_gone():
    with pytest.raises(CannotRevertError, match="exists again"):
        bodies.recreated(FIREWALL, rule(), declared_rule())
    with pytest.raises(CannotRevertError, match="has gone too"):
        bodies.recreated(ROUTER.part("nats", "it"), None, {"name": "it"})
