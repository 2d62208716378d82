"""Reads of every collection, and of what resources hold beside their bodies."""

import pytest

from driftd.sim.compute.discovery import COLLECTIONS
from driftd.sim.compute.paths import ROOT
from driftd.sim.store import project_number

SHOP = "projects/acme-shop"
ZONE, REGION = "zones/us-central1-a", "regions/us-central1"
PLACES = {"global": f"{SHOP}/global", "regions": f"{SHOP}/{REGION}", "zones": f"{SHOP}/{ZONE}"}
POLICIES = [
    f"{place}/{collection}/123"
    for place in (PLACES["global"], PLACES["regions"], "locations/global")
    for collection in ("firewallPolicies", "securityPolicies")
]


def test_every_collection_is_listed_without_what_its_resources_hold(sim, api):
    places = PLACES | {"locations": "locations/global"}
    stored = {key: f"{places[key[1]]}/{key[0]}" for key in COLLECTIONS if key[1] in places}
    sim.world = {
        f"{path}/{name}": {"name": name} for path in stored.values() for name in ("a", "a/iamPolicy", "a/parts/b")
    }
    sim.operations = {path: body for path, body in sim.world.items() if path.endswith("/operations/a")}
    for (collection, scope), path in stored.items():
        assert api.read(path)["items"] == [{"name": "a"}]
        if scope in PLACES and (aggregated := COLLECTIONS.get((collection, "aggregated"))):
            items = api.read(f"aggregated/{collection}")["items"]
            assert items[PLACES[scope].removeprefix(f"{SHOP}/")] == {aggregated.scoped_key: [{"name": "a"}]}


def test_a_list_has_the_real_envelope(api):
    assert api.read("aggregated/urlMaps")["kind"] == "compute#urlMapsAggregatedList"
    assert api.read("global/firewallPolicies").keys() == {"kind", "id"}
    assert api.read("global/licenses").keys() == {"id", "selfLink"}


@pytest.mark.parametrize("path", ["aggregated/firewalls", f"{ZONE}/networks", "global/unheardOf"])
def test_a_list_that_google_lacks_is_not_found(api, path):
    assert api.refusal("GET", path) == (404, "notFound")


@pytest.mark.parametrize("policy", POLICIES)
def test_rules_and_associations_come_from_the_policy(sim, api, policy):
    assert api.refusal("GET", f"{policy}/getRule", priority=7) == (404, "notFound")
    sim.world[policy] = {"rules": [{"priority": 0}, {"priority": 7}], "associations": [{"name": "a"}]}

    assert api.read(f"{policy}/getRule", priority=7) == {"priority": 7}
    assert api.read(f"{policy}/getAssociation", name="a") == {"name": "a"}
    assert api.refusal("GET", f"{policy}/getRule", priority=8) == (404, "notFound")

    sim.absent_parts_are_invalid = True
    assert api.refusal("GET", f"{policy}/getRule", priority=8) == (400, "invalid")
    assert api.refusal("GET", f"{policy}/getAssociation", name="b") == (400, "invalid")


def test_conditions_are_shown_only_to_who_asks_for_version_3(sim, api):
    disk = f"{SHOP}/{ZONE}/disks/data-0"
    assert api.read(f"{disk}/getIamPolicy").keys() == {"etag"}
    assert api.refusal("GET", f"{disk}0/getIamPolicy") == (404, "notFound")

    binding = {"role": "roles/viewer", "members": ["user:a@example.com"], "condition": {"expression": "true"}}
    sim.world[f"{disk}/iamPolicy"] = {"bindings": [binding]}

    assert api.read(f"{disk}/getIamPolicy", optionsRequestedPolicyVersion=3)["bindings"] == [binding]
    [hidden] = api.read(f"{disk}/getIamPolicy")["bindings"]
    assert hidden.keys() == {"role", "members"}
    assert hidden["role"].startswith("roles/viewer_withcond_")


@pytest.mark.parametrize(
    ("method", "parent", "collection", "verb", "field"),
    [
        ("POST", f"{ZONE}/instanceGroupManagers/p", "perInstanceConfigs", "listPerInstanceConfigs", "items"),
        ("POST", "global/networkEndpointGroups/p", "networkEndpoints", "listNetworkEndpoints", "items"),
        ("GET", f"{REGION}/routers/p", "routePolicies", "listRoutePolicies", "result"),
        ("GET", "global/crossSiteNetworks/p", "wireGroups", "wireGroups", "items"),
        ("GET", f"{ZONE}/instanceGroupManagers/p", "resizeRequests", "resizeRequests", "items"),
    ],
)
def test_what_a_resource_holds_is_paged(sim, api, method, parent, collection, verb, field):
    sim.page_size = 2
    sim.world |= {f"{SHOP}/{parent}/{collection}/{name}": {"name": name} for name in "abc"}
    assert api.refusal(method, f"{parent}/{verb}") == (404, "notFound")

    sim.world[f"{SHOP}/{parent}"] = {"name": "p"}
    pages = [page[field] for page in api.pages(f"{parent}/{verb}", method)]

    assert [[item.get("networkEndpoint", item)["name"] for item in page] for page in pages] == [["a", "b"], ["c"]]
    assert not any(request.is_write for request in sim.requests)


def test_one_child_is_read_by_name(sim, api):
    router, network = f"{SHOP}/{REGION}/routers/r", f"{SHOP}/global/crossSiteNetworks/c"
    body = {"name": "a"}
    sim.world |= dict.fromkeys([router, network, f"{router}/routePolicies/a", f"{network}/wireGroups/a"], body)

    assert api.read(f"{router}/getRoutePolicy", policy="a") == {"resource": body}
    assert api.read(f"{network}/wireGroups/a") == body
    assert api.refusal("GET", f"{network}/wireGroups/b") == (404, "notFound")


@pytest.mark.parametrize(
    ("path", "key"),
    [(f"{ZONE}/instanceSettings",) * 2, ("global/snapshotSettings",) * 2, ("getXpnHost", "xpnHost")],
)
def test_settings_exist_before_they_are_set(sim, api, path, key):
    assert "name" not in api.read(path)
    sim.world[f"{SHOP}/{key}"] = {"name": "set"}
    assert api.read(path) == {"name": "set"}


def test_a_project_answers_to_its_number_unless_the_world_uses_that(sim, api):
    numbered = f"projects/{project_number('acme-shop')}"
    assert api.read(numbered)["name"] == "acme-shop"
    assert api.read(f"{numbered}/{ZONE}/disks")["selfLink"] == f"{ROOT}{SHOP}/{ZONE}/disks"

    sim.world[f"{numbered}/{ZONE}/disks/own"] = {"name": "own"}
    assert api.read(f"{numbered}/{ZONE}/disks")["items"] == [{"name": "own"}]
