"""The simulator refuses what Compute refuses, and is as quick to widen a rule or drop a list's members."""

import copy

import pytest

from driftd.sim.compute.paths import ROOT

SHOP = "projects/acme-shop"
RULE = "global/firewalls/strict"
CHECK = "global/healthChecks/http"
SERVICE = "global/backendServices/strict"
URL_MAP = "global/urlMaps/strict"
POLICY = "global/securityPolicies/strict"
SUBNET = "regions/us-central1/subnetworks/strict"
ROUTER = "regions/us-central1/routers/strict"
POOL = "regions/us-central1/targetPools/web"
VM = "zones/us-central1-a/instances/db-0"
NETWORK = {"network": "global/networks/main"}
PODS = {"rangeName": "pods", "ipCidrRange": "10.4.0.0/16"}
CREATED = {
    RULE: NETWORK | {"allowed": [{"IPProtocol": "tcp"}], "sourceRanges": ["10.0.0.0/8"], "targetTags": ["a", "b"]},
    SERVICE: {},
    URL_MAP: {"defaultService": SERVICE},
    POLICY: {},
    SUBNET: NETWORK | {"ipCidrRange": "10.9.0.0/24", "secondaryIpRanges": [PODS]},
    ROUTER: NETWORK | {"nats": [{"name": "one"}, {"name": "two"}]},
}


@pytest.fixture(autouse=True)
def resources(api):
    for path, body in CREATED.items():
        api.write(path.rpartition("/")[0], body | {"name": "strict"})


def fresh(api, path, body):
    return {key: value for key, value in api.read(path).items() if key == "fingerprint"} | body


def patched(api, path, body, method="PATCH"):
    api.write(path, fresh(api, path, body), method)
    return api.read(path)


def test_a_bad_patch_is_refused_with_its_reason_and_changes_nothing(sim, api):
    before = copy.deepcopy(sim.world)
    for path, body, reason in [
        (RULE, {"sourceRange": ["10.0.0.0/8"]}, 'Unknown name "sourceRange"'),
        (RULE, {"allowed": [{"protocol": "tcp"}]}, "Unknown name \"protocol\" at 'resource.allowed[0]'"),
        (RULE, {"sourceRanges": "10.0.0.0/8"}, "'resource.sourceRanges'"),
        (RULE, {"sourceRanges": [["10.0.0.0/8"]]}, "'resource.sourceRanges[0]'"),
        (RULE, {"logConfig": [{"enable": True}]}, "'resource.logConfig'"),
        (RULE, {"allowed": [{"IPProtocol": "tcp", "ports": [22]}]}, "'resource.allowed[0].ports[0]'"),
        (RULE, {"disabled": "yes"}, "'resource.disabled'"),
        (RULE, {"priority": True}, "'resource.priority'"),
        (RULE, {"priority": 1.5}, "'resource.priority'"),
        (RULE, {"direction": "ingress"}, "'resource.direction'"),
        (RULE, {"network": "main"}, "The URL is malformed"),
        (RULE, {"denied": [{"IPProtocol": "udp"}]}, "Exactly one"),
        (RULE, {"allowed": []}, "Exactly one"),
        (RULE, {"sourceServiceAccounts": ["a@example.com"]}, "both tags and service accounts"),
        (CHECK, {"tcpHealthCheck": {"port": 22}, "type": "TCP"}, "settings of its type"),
        (CHECK, {"tcpHealthCheck": {"port": 22}, "httpHealthCheck": None}, "settings of its type"),
        (CHECK, {"timeoutSec": 3600}, "cannot be greater"),
        (SERVICE, {"healthChecks": ["http"]}, "The URL is malformed"),
        (URL_MAP, {"defaultService": "strict"}, "The URL is malformed"),
        (URL_MAP, {"defaultUrlRedirect": {"httpsRedirect": True}}, "cannot have both"),
        (URL_MAP, {"hostRules": [{"hosts": ["*"], "pathMatcher": "gone"}]}, "'gone', which does not exist"),
        (ROUTER, {"nats": [{"name": "one", "subnetworks": [{"name": "strict"}]}]}, "The URL is malformed"),
        (ROUTER, {"nats": [{"name": "one", "nat64Subnetworks": [{"name": "strict"}]}]}, "The URL is malformed"),
        (POLICY, {"rules": [{"priority": 5, "action": "allow"}]}, "Use addRule"),
        (SUBNET, {"logConfig": {"enable": True}, "secondaryIpRanges": []}, "Only one field"),
        (SUBNET, {"secondaryIpRanges": [PODS | {"ipCidrRange": "10.5.0.0/16"}]}, "cannot be edited"),
    ]:
        reply = api.patch(path, json=fresh(api, path, body))
        assert (reply.status_code, sim.world) == (400, before), body
        assert reason in reply.json()["error"]["message"]


def test_a_missing_or_spent_fingerprint_is_refused(api):
    for path in (SERVICE, URL_MAP, POLICY, SUBNET):
        spent = fresh(api, path, {"description": "second"})
        patched(api, path, {"description": "first"})
        assert api.refusal("PATCH", path, spent) == (412, "conditionNotMet")
        assert api.refusal("PATCH", path, {"description": "second"}) == (412, "conditionNotMet")


def test_a_method_is_served_only_at_the_path_that_compute_gives_it(api):
    api.write("global/targetHttpProxies", {"name": "strict", "urlMap": URL_MAP})
    api.write("targetHttpProxies/strict/setUrlMap", {"urlMap": URL_MAP})

    assert api.refusal("POST", "global/targetHttpProxies/strict/setUrlMap", {"urlMap": URL_MAP}) == (400, "badRequest")
    assert api.refusal("POST", "regions/us-central1/backendServices/x/setEdgeSecurityPolicy", {}) == (400, "badRequest")


def test_a_field_of_beta_is_unknown_to_v1(api):
    body = {"name": "strict", "properties": {"displayDevice": {"enableDisplay": True}}}
    assert api.refusal("POST", "global/instanceTemplates", body) == (400, "invalid")
    assert api.post("global/instanceTemplates", json=body, version="beta").status_code == 200


def test_the_providers_unknown_fields_are_dropped(api):
    api.headers["User-Agent"] = "Terraform/1.15.5 terraform-provider-google/7.33.0"
    [nat] = patched(api, ROUTER, {"nats": [{"name": "one", "initialNatIps": ["x"]}]})["nats"]
    assert "initialNatIps" not in nat


def test_snake_case_a_number_as_text_and_a_blank_enum_are_taken(api):
    rule = patched(api, RULE, {"target_tags": ["c"], "priority": "7", "logConfig": {"metadata": ""}})
    assert (rule["targetTags"], int(rule["priority"]), rule["logConfig"]) == (["c"], 7, {"enable": False})


def test_a_list_is_replaced_whole(api):
    assert patched(api, RULE, {"targetTags": ["b"]})["targetTags"] == ["b"]
    assert [nat["name"] for nat in patched(api, ROUTER, {"nats": [{"name": "two"}]})["nats"]] == ["two"]


def test_a_rule_left_with_no_source_is_open_to_all(api):
    assert "sourceRanges" not in patched(api, RULE, {"sourceRanges": [], "sourceTags": ["web"]})
    assert patched(api, RULE, {"sourceTags": []})["sourceRanges"] == ["0.0.0.0/0"]


def test_only_its_own_method_attaches_or_detaches_a_policy(api):
    assert "securityPolicy" not in patched(api, SERVICE, {"securityPolicy": POLICY})
    api.write(f"{SERVICE}/setSecurityPolicy", {"securityPolicy": POLICY})
    assert patched(api, SERVICE, {}, "PUT")["securityPolicy"] == f"{ROOT}{SHOP}/{POLICY}"


def test_a_secret_is_never_returned_and_a_put_loses_it(api):
    iap = patched(api, SERVICE, {"iap": {"enabled": True, "oauth2ClientSecret": "not-a-secret"}})["iap"]

    assert iap.keys() == {"enabled", "oauth2ClientSecretSha256"}
    assert patched(api, SERVICE, {"timeoutSec": 5})["iap"] == iap
    assert patched(api, SERVICE, {"iap": {"enabled": True}}, "PUT")["iap"] == {"enabled": True}


def test_a_rule_is_not_added_by_a_dry_run_nor_excused_by_a_request_id(api):
    rule = {"priority": 5, "action": "deny(403)"}
    api.write(f"{POLICY}/addRule", rule, validateOnly="true")
    api.write(f"{POLICY}/addRule", rule, requestId="same")
    assert api.refusal("POST", f"{POLICY}/addRule", rule, requestId="same") == (400, "invalid")


def test_an_interface_takes_one_public_address(sim, api):
    sim.world[f"{SHOP}/{VM}"]["networkInterfaces"][0].pop("accessConfigs")
    api.write(f"{VM}/addAccessConfig", {"name": "public", "natIP": "203.0.113.9"}, networkInterface="nic0")

    assert api.read(VM)["networkInterfaces"][0]["accessConfigs"][0]["natIP"] == "203.0.113.9"
    assert api.refusal("POST", f"{VM}/addAccessConfig", {}, networkInterface="nic0") == (400, "invalid")


def test_a_pool_has_one_health_check_and_a_backup_only_with_a_ratio(sim, api):
    sim.world[f"{SHOP}/{POOL}"].pop("healthChecks", None)
    checks = {"healthChecks": [{"healthCheck": "global/httpHealthChecks/legacy"}]}
    api.write(f"{POOL}/addHealthCheck", checks)
    assert api.refusal("POST", f"{POOL}/addHealthCheck", checks) == (400, "invalid")
    api.write(f"{POOL}/removeHealthCheck", checks)
    api.write(f"{POOL}/setBackup", {"target": POOL}, failoverRatio="0.5")
    assert api.read(POOL)["failoverRatio"] == 0.5

    api.write(f"{POOL}/setBackup", {"target": POOL})
    assert not api.read(POOL).keys() & {"backupPool", "failoverRatio", "healthChecks"}
