"""Writes to policies, endpoints, peerings and projects, in the ways that a clean apply does not show."""

import copy

import pytest

from driftd.sim.compute.discovery import COLLECTIONS
from driftd.sim.compute.paths import ROOT, relative

SHOP = "projects/acme-shop"
ZONE, REGION = "zones/us-central1-a", "regions/us-central1"
PLACES = {
    "global": f"{SHOP}/global",
    "regions": f"{SHOP}/{REGION}",
    "zones": f"{SHOP}/{ZONE}",
    "locations": "locations/global",
}
DISK = f"{ZONE}/disks/data-0"
GROUP = f"{ZONE}/instanceGroupManagers/api"
BINDING = {"role": "roles/viewer", "members": ["user:a@example.com"]}
DEFAULT_RULE = 2**31 - 1


def test_labels_can_be_set_in_just_the_collections_that_have_the_method(sim, api):
    paths = {f"{PLACES[scope]}/{name}/a": facts for (name, scope), facts in COLLECTIONS.items() if scope in PLACES}
    sim.world = {path: {} for path in paths}
    accepted = {path for path in paths if api.post(f"{path}/setLabels", json={"labels": {"a": "b"}}).ok}

    assert accepted == {path for path, facts in paths.items() if "setLabels" in facts.methods}
    assert accepted == {path for path, body in sim.world.items() if body.get("labels")}
    assert f"{SHOP}/global/externalVpnGateways/a" in accepted
    assert "locations/global/securityPolicies/a" not in accepted


@pytest.mark.parametrize(
    ("path", "body", "refusal"),
    [
        ("global/securityPolicies/p/addRule", {"priority": DEFAULT_RULE}, (400, "invalid")),
        (f"global/securityPolicies/p/removeRule?priority={DEFAULT_RULE}", {}, (400, "invalid")),
        ("global/securityPolicies/p/patchRule?priority=1", {}, (404, "notFound")),
        ("global/networks/main/removePeering", {"name": "none"}, (400, "invalid")),
        ("global/sslCertificates", {"name": "blank"}, (400, "invalid")),
        (f"{DISK}/removeResourcePolicies", {"resourcePolicies": ["none"]}, (400, "invalid")),
        (f"{DISK}/setIamPolicy", {"policy": {"etag": "old"}}, (409, "aborted")),
        (f"{DISK}/setIamPolicy", {"policy": {"bindings": [BINDING | {"condition": {"title": "t"}}]}}, (400, "invalid")),
        ("global/networks/main/setIamPolicy", {}, (400, "badRequest")),
        ("setCommonInstanceMetadata", {"fingerprint": "old"}, (412, "conditionNotMet")),
        ("enableXpnResource", {"xpnResource": {"id": "other"}}, (400, "invalid")),
    ],
)
def test_a_refused_write_changes_nothing(sim, api, path, body, refusal):
    api.write("global/securityPolicies", {"name": "p"})
    before = copy.deepcopy(sim.world)
    assert api.refusal("POST", path, body) == refusal
    assert sim.world == before


def test_an_organisations_policy_is_named_by_its_id_and_ends_in_the_predefined_rules(api):
    operation = api.write("locations/global/firewallPolicies", {"shortName": "p"}, parentId="folders/1")
    path = f"locations/global/firewallPolicies/{operation['targetId']}"
    api.write(f"{path}/addRule", {"priority": 5, "action": "deny"})
    policy = api.read(path)

    assert api.read(relative(operation["selfLink"])) == operation
    assert (policy["name"], policy["parent"], policy["selfLink"]) == (policy["id"], "folders/1", ROOT + path)
    assert [rule["action"] for rule in policy["rules"]] == ["deny", *["goto_next"] * 4]


def test_a_field_that_the_mask_names_and_the_patch_lacks_is_cleared(api):
    policy = "global/securityPolicies/p"
    api.write("global/securityPolicies", {"name": "p"})
    api.write(f"{policy}/addRule", {"priority": 1, "action": "throttle", "rateLimitOptions": {"enforceOnKey": "IP"}})
    api.write(f"{policy}/patchRule", {"action": "allow"}, priority=1, updateMask="rate_limit_options")

    rule = api.read(f"{policy}/getRule", priority=1)
    assert (rule["action"], "rateLimitOptions" in rule) == ("allow", False)


def test_a_peering_is_active_while_both_sides_have_it(api):
    def state():
        return api.read("global/networks/a")["peerings"][0]["state"]

    for name in "ab":
        api.write("global/networks", {"name": name})
    api.write("global/networks/a/addPeering", {"networkPeering": {"name": "p", "network": "global/networks/b"}})
    assert state() == "INACTIVE"
    api.write("global/networks/b/addPeering", {"networkPeering": {"name": "p", "network": "global/networks/a"}})
    assert state() == "ACTIVE"
    api.write("global/networks/b/removePeering", {"name": "p"})
    assert state() == "INACTIVE"


def test_an_endpoint_gets_the_default_port_and_goes_with_its_group(api):
    group, fields = "global/networkEndpointGroups/g", {"name": "g", "defaultPort": 443}
    api.write("global/networkEndpointGroups", fields)
    api.write(f"{group}/attachNetworkEndpoints", {"networkEndpoints": [{"fqdn": "example.com"}]})

    assert api.read(group)["size"] == 1
    assert api.write(f"{group}/listNetworkEndpoints")["items"] == [
        {"networkEndpoint": {"fqdn": "example.com", "port": 443}}
    ]

    api.write(group, method="DELETE")
    api.write("global/networkEndpointGroups", fields)
    assert "items" not in api.write(f"{group}/listNetworkEndpoints")


def test_a_namesake_does_not_inherit_an_iam_policy(api):
    api.write(f"{ZONE}/disks", {"name": "d"})
    assert api.write(f"{ZONE}/disks/d/setIamPolicy", {"policy": {"bindings": [BINDING]}})["bindings"] == [BINDING]

    api.write(f"{ZONE}/disks/d", method="DELETE")
    api.write(f"{ZONE}/disks", {"name": "d"})
    assert "bindings" not in api.read(f"{ZONE}/disks/d/getIamPolicy")


def test_a_named_instance_grows_its_group_and_takes_its_config_along(api):
    size = api.read(GROUP)["targetSize"]
    api.write(f"{GROUP}/createInstances", {"instances": [{"name": "one", "preservedState": {"metadata": {"a": "b"}}}]})

    assert api.read(GROUP)["targetSize"] == size + 1
    assert {"key": "a", "value": "b"} in api.read(f"{ZONE}/instances/one")["metadata"]["items"]

    api.write(f"{GROUP}/deleteInstances", {"instances": [f"{ZONE}/instances/one"]})
    assert api.write(f"{GROUP}/listPerInstanceConfigs") == {}


def test_a_host_stays_one_while_it_has_a_service_project(api):
    api.write("enableXpnHost")
    api.write("enableXpnResource", {"xpnResource": {"id": "other", "type": "PROJECT"}})

    assert api.read("projects/other/getXpnHost")["name"] == "acme-shop"
    assert api.refusal("POST", "disableXpnHost") == (400, "invalid")
