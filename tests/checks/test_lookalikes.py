"""Values that look like a harmless one and are not, and spellings that differ and mean the same."""

from datetime import UTC, datetime, timedelta

import pytest

from driftd.model.refs import is_same_link
from tests.checks.policies import armor_rule, as_state, entry, policy
from tests.estate import API, REGION, ZONE, found

KEY = "ssh-ed25519 AAAAhush"
RANGE = "projects/acme/locations/global/internalRanges/nodes"
HOST = "networkconnectivity.googleapis.com"
SPELLINGS = [RANGE, f"{HOST}/{RANGE}", f"//{HOST}/{RANGE}", f"https://{HOST}/v1/{RANGE}"]


def fields(estate):
    return [change.field for finding in estate.scan().findings for change in finding.changes]


@pytest.mark.parametrize(
    ("declared", "live"),
    [
        ("https://login.example.com/projects/shop", "https://login.example.net/projects/shop"),
        ("https://login.example.com/projects/shop", "http://login.example.com/projects/shop"),
        ("https://login.example.com/folders/a?next=1", "https://login.example.com/folders/a?next=2"),
        ("https://a.example/compute/v1/projects/shop", "https://b.example/compute/v1/projects/shop"),
        ("https://www.googleapis.com/projects/shop", "https://www.googleapis.com.example.net/projects/shop"),
        ("https://ours.storage.googleapis.com/projects/shop", "https://theirs.storage.googleapis.com/projects/shop"),
    ],
)
def test_a_url_that_is_no_link_to_googles_apis_is_compared_whole(estate, declared, live):
    old, new = (
        armor_rule("redirect", redirectOptions={"type": "EXTERNAL_302", "target": url}, description=url)
        for url in (declared, live)
    )
    policy(estate, "securityPolicies", "global", [new], rule=as_state([old]))
    assert fields(estate) == ["rule.description", "rule.redirect_options.target"]


@pytest.mark.parametrize("declared", SPELLINGS)
def test_each_spelling_of_an_internal_range_is_one_link(estate, declared):
    path = estate.declare("subnetwork", estate.live(REGION, "subnetworks", "s"), reserved_internal_range=declared)
    for live in SPELLINGS:
        estate.world[path]["reservedInternalRange"] = live
        assert fields(estate) == []
    estate.world[path]["reservedInternalRange"] += "-2"
    assert fields(estate) == ["reserved_internal_range"]


def expiring(**later):
    return f'google-ssh {{"userName":"b","expireOn":"{datetime.now(UTC) + timedelta(**later):%FT%T%z}"}}'


@pytest.mark.parametrize("name", ["ssh-keys", "sshKeys"])
@pytest.mark.parametrize(
    ("ending", "lasts"),
    [
        (expiring(hours=1), False),
        (expiring(days=-9), False),
        (expiring(days=30), True),
        ('google-ssh {"expireOn":"2099-01-01T00:00:00Z"}', True),
        ('google-ssh {"expireOn":"never"}', True),
        ('google-ssh {"expireOn":"2020-01-01"}', True),
        ('google-ssh {"userName":"b"}', True),
        ("google-ssh {", True),
        (f"a comment {expiring(days=-9)}", True),
    ],
    ids=range(9),
)
def test_only_a_key_that_expires_within_a_day_passes(estate, name, ending, lasts):
    vm = estate.vm("vm")
    estate.world[vm]["metadata"] = {"items": [{"key": name, "value": f"bob:{KEY} {ending}"}]}
    estate.attributes(vm)["metadata"] = {}
    assert found(estate.scan()) == [("ssh-key-added", "vm")] * lasts
    estate.world[vm]["metadata"]["items"][0]["value"] += f"\nann:{KEY}"
    estate.attributes(vm)["metadata"] = {name: f"ann:{KEY}"}
    assert found(estate.scan()) == [("attribute-drift", "vm")] * lasts


@pytest.mark.parametrize(
    ("is_dynamic", "live", "is_drift"), [(False, 64, False), (False, 32, True), (True, 32, False), (True, 64, True)]
)
def test_a_nats_unset_minimum_of_ports_is_the_default_of_its_mode(estate, is_dynamic, live, is_drift):
    nat = {"name": "n", "enableDynamicPortAllocation": is_dynamic, "minPortsPerVm": live}
    estate.live(REGION, "routers", "r", nats=[nat])
    declared = as_state(nat | {"minPortsPerVm": 0})
    estate.resources.append(entry("router_nat", project="acme", region="us-central1", router="r", **declared))
    assert fields(estate) == ["min_ports_per_vm"] * is_drift


@pytest.mark.parametrize(
    ("field", "key"),
    [
        ("advertised_route_priority", "advertisedRoutePriority"),
        ("custom_learned_route_priority", "customLearnedRoutePriority"),
    ],
)
@pytest.mark.parametrize(
    ("is_zero", "live", "is_drift"),
    [
        *((True, live, live != 0) for live in (0, 100, None)),
        *((False, live, live in (0, 7)) for live in (100, None, 0, 7)),
        *((None, live, live == 7) for live in (0, None, 7)),
    ],
)
def test_a_peers_priority_of_zero_differs_from_none(estate, field, key, is_zero, live, is_drift):
    estate.live(REGION, "routers", "r", bgpPeers=[{"name": "p"} | ({} if live is None else {key: live})])
    declared = {field: 0} | ({} if is_zero is None else {f"zero_{field}": is_zero})
    place = {"project": "acme", "region": "us-central1", "router": "r"}
    estate.resources.append(entry("router_peer", name="p", **place, **declared))
    assert fields(estate) == [field] * is_drift


def test_links_into_projects_with_different_numbers_differ():
    one, other = (f"projects/{number}/global/backendServices/web" for number in (1, 2))
    assert not is_same_link(one, other)
    assert is_same_link(one, other.replace("2", "acme"))


def test_a_default_rule_that_state_does_not_list_passes_only_as_google_adds_it(estate):
    policy(estate, "securityPolicies", "global", [armor_rule(priority=2147483647, ranges=["*"])], rule=[])
    assert found(estate.scan()) == [("attribute-drift", "p")]


def test_a_pools_member_is_not_excused_by_naming_a_mig_that_does_not_exist(estate):
    claim = {"key": "created-by", "value": f"projects/acme/{REGION}/instanceGroupManagers/none"}
    vm = estate.live(ZONE, "instances", "vm", metadata={"items": [claim]})
    estate.world[estate.pool("lb")]["instances"] = [API + vm]
    assert fields(estate) == ["instances"]
