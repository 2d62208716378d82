"""Rules that no state holds: no name excuses one, and acceptance pins all that it matches."""

import copy
import json

import pytest

from driftd.report import Format, render
from driftd.sim import Fault, Simulator
from tests.checks.compute.test_access import KEY, open_rule, tcp
from tests.checks.gke import SERVICE, TAG, UID, balancer, node
from tests.checks.policies import ORGANIZATION, armor_rule, firewall_rule, policy, rule_part
from tests.estate import API, CASES, REGION, ZONE, read_json, scan

FIREWALL, ARMOR = "firewallPolicies", "securityPolicies"
EVERYONE = {"srcIpRanges": ["0.0.0.0/0"]}
GKES = {"name": f"k8s-fw-{UID}", "description": SERVICE, "targetTags": [TAG], "allowed": tcp("443")}


def severities(estate, **settings):
    return [finding.severity for finding in estate.scan(**settings).findings]


@pytest.mark.parametrize("name", ["default-allow-ssh", "k8s-debug-20261230", "gke-a-0a1b2c3d-ssh", UID, "gsmrsvd-a"])
@pytest.mark.parametrize("targets", [[], ["web"], [TAG]])
def test_no_name_or_description_hides_ssh_that_is_open_to_everyone(estate, name, targets):
    node(estate)
    balancer(estate, portRange="22-22")
    open_rule(estate, name, description=SERVICE, priority=65534, targetTags=targets)
    assert severities(estate) == ["critical"]


@pytest.mark.parametrize(
    ("network", "rule", "expected"),
    [
        ({}, {}, []),
        ({"autoCreateSubnetworks": False}, {}, ["critical"]),
        ({}, {"creationTimestamp": "2021-01-01T00:00:00.000-08:00"}, ["critical"]),
        ({}, {"allowed": tcp("22", "5432")}, ["critical"]),
        ({}, {"priority": 1}, ["critical"]),
    ],
)
def test_a_default_rule_passes_only_as_google_made_it_with_the_network(estate, network, rule, expected):
    path = estate.declare("network", estate.live("global", "networks", "default", autoCreateSubnetworks=True))
    estate.world[path].update(network)
    open_rule(estate, "default-allow-ssh", **{"network": API + path, "priority": 65534} | rule)
    assert severities(estate) == severities(estate, checks={"enable": ["resource-unmanaged"]}) == expected


@pytest.mark.parametrize(
    ("rule", "front", "expected"),
    [
        ({}, {}, []),
        ({"sourceRanges": ["198.51.100.0/24"]}, {}, []),
        ({"allowed": tcp("80", "443")}, {"portRange": "", "ports": ["80", "443"]}, []),
        ({"allowed": tcp("22"), "destinationRanges": ["203.0.113.9"]}, {"portRange": "22-22"}, []),
        ({"allowed": tcp("22"), "destinationRanges": ["10.0.0.0/8"]}, {"portRange": "22-22"}, ["critical"]),
        ({"allowed": tcp("10250")}, {"portRange": "10250-10250"}, ["warning"]),
        ({"allowed": tcp("8080")}, {}, ["info"]),
        ({"targetTags": []}, {}, ["warning"]),
        ({"targetTags": [TAG, "web"]}, {}, ["warning"]),
        ({"name": "by-hand", "description": ""}, {}, ["warning"]),
        ({"sourceRanges": ["130.211.0.0/22", "35.191.0.0/16", "209.85.152.0/22"], "allowed": tcp()}, {}, []),
    ],
)
def test_gkes_rule_passes_if_it_leads_only_to_nodes_and_a_load_balancer_needs_it(estate, rule, front, expected):
    node(estate)
    balancer(estate, **front)
    open_rule(estate, **GKES | rule)
    assert severities(estate) == expected


def test_gkes_rule_is_reported_once_another_vm_takes_the_nodes_tag(estate, timeline):
    balancer(estate)
    open_rule(estate, **GKES)
    assert timeline.statuses() == []
    estate.live(ZONE, "instances", "gke-prod-pool-1a2b3c4d-x2", tags={"items": [TAG]})
    assert timeline.statuses() == [("firewall-unmanaged", "open")]
    estate.sim.faults.append(Fault("permission-denied", "*/instances"))
    assert timeline.statuses() == [("firewall-unmanaged", "open")]


def all_but_the_first_eighth():
    return [f"{2**power}.0.0.0/{8 - power}" for power in range(8)]


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        (["2000::/3"], ["critical"]),
        (all_but_the_first_eighth(), ["critical"]),
        (["8.0.0.0/8", "9.0.0.1"], ["critical"]),
        (["2600::/7"], ["critical"]),
        (["8.0.0.0/8", "8.0.0.0/9"], ["info"]),
        (["10.0.0.0/7"], ["info"]),
        (["203.0.113.7"], ["info"]),
        (["2001:db8::/32"], ["info"]),
        (["10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10", "240.0.0.0/4", "fc00::/7"], []),
    ],
)
@pytest.mark.parametrize("is_policy", [False, True])
def test_more_than_a_slash_8_of_public_addresses_is_everyone(estate, ranges, expected, is_policy):
    if is_policy:
        policy(estate, FIREWALL, "global", [firewall_rule(match={"srcIpRanges": ranges}, ports=["22"])])
    else:
        open_rule(estate, sourceRanges=ranges)
    assert severities(estate) == expected


def with_deny(estate, collection, scope, stray):
    deny = firewall_rule("deny", match=EVERYONE, ports=()) if collection == FIREWALL else armor_rule()
    path = policy(estate, collection, scope, [deny, stray])
    estate.resources.append(rule_part(path, copy.deepcopy(deny)))


@pytest.mark.parametrize("scope", ["global", REGION, ORGANIZATION])
@pytest.mark.parametrize(
    ("collection", "stray", "expected"),
    [
        (FIREWALL, firewall_rule("goto_next", priority=0, match=EVERYONE, ports=()), ["critical"]),
        (FIREWALL, firewall_rule(priority=9, match={"srcIpRanges": ["128.0.0.0/1"]}, ports=["22"]), ["critical"]),
        (FIREWALL, firewall_rule(priority=9), ["warning"]),
        (FIREWALL, firewall_rule("apply_security_profile_group", priority=9), ["warning"]),
        (FIREWALL, firewall_rule(priority=9, match={"srcIpRanges": [], "srcFqdns": ["a.example"]}), ["warning"]),
        (FIREWALL, firewall_rule(priority=10000), []),
        (FIREWALL, firewall_rule(priority=9, direction="EGRESS"), []),
        (FIREWALL, firewall_rule(priority=9, disabled=True), []),
        (FIREWALL, firewall_rule("deny", priority=9), []),
        (ARMOR, armor_rule("allow", priority=9, ranges=["*"]), ["critical"]),
        (ARMOR, armor_rule("goto_next", priority=9, ranges=["*"]), ["critical"]),
        (ARMOR, armor_rule("allow", priority=9, expression="true"), ["critical"]),
        (ARMOR, armor_rule("throttle", priority=9), ["warning"]),
        (ARMOR, armor_rule("allow", priority=9, ranges=["*"], preview=True), []),
        (ARMOR, armor_rule("allow", priority=10000, ranges=["*"]), []),
    ],
)
def test_a_rule_that_lets_traffic_past_a_managed_deny_is_reported(estate, scope, collection, stray, expected):
    with_deny(estate, collection, scope, stray)
    assert severities(estate) == expected


def test_a_stray_rules_expression_is_never_shown(estate):
    with_deny(estate, ARMOR, ORGANIZATION, armor_rule("allow", priority=9, expression="hush"))
    report = estate.scan()
    assert "match.expr.expression" in [change.field for change in report.findings[0].changes]
    assert "hush" not in "".join(render(report, form) for form in Format)


def test_a_rule_is_stray_though_a_refresh_copied_it_into_a_policy_whose_block_has_no_rules(tmp_path):
    case = CASES / "policy-rule-destroyed"
    world, edge = read_json(case / "world.json"), "projects/acme/global/securityPolicies/edge"
    world[edge]["rules"] = read_json(CASES / "policies/world.json")[edge]["rules"]
    state = read_json(case / "terraform.tfstate")
    [entry] = (r["instances"][0]["attributes"] for r in state["resources"] if r["name"] == "edge")
    for rule in (*world[edge]["rules"], *entry["rule"]):
        rule["action"] = "allow" if rule["priority"] == 100 else "deny(403)"
    (tmp_path / "main.tf").write_text((case / "main.tf").read_text())
    (tmp_path / "terraform.tfstate").write_text(json.dumps(state))
    with Simulator(world) as sim:
        report = scan(sim.url, [], repos=[str(tmp_path)])
    assert [(each.check, each.resource) for each in report.findings] == [("firewall-unmanaged", f"{edge}/rules/100")]


def test_a_rule_whose_part_names_the_policy_by_its_numeric_id_is_not_stray(estate):
    rule = firewall_rule(match=EVERYONE)
    path = policy(estate, FIREWALL, "global", [rule])
    part = rule_part(path, rule)
    part["instances"][0]["attributes"]["firewall_policy"] = estate.world[path]["id"]
    estate.resources.append(part)
    assert severities(estate) == []


def reopens(estate, driftd, edit, *flags):
    baseline = estate.folder / "baseline.json"
    driftd(*estate.arguments(), "--write-baseline", baseline)
    assert "hush" not in baseline.read_text()
    before = driftd(*estate.arguments(), "--baseline", baseline, *flags).code
    edit()
    return (before, driftd(*estate.arguments(), "--baseline", baseline, *flags).code) == (0, 1)


@pytest.mark.parametrize(
    "patch",
    [{"priority": 1}, {"targetTags": []}, {"destinationRanges": []}, {"sourceTags": ["a"]}, {"allowed": tcp("22-23")}],
)
def test_an_accepted_vpc_rule_reopens_when_it_changes(estate, driftd, patch):
    rule = open_rule(estate, targetTags=["debug"], destinationRanges=["10.0.0.1"])
    assert reopens(estate, driftd, lambda: estate.world[rule].update(patch))


@pytest.mark.parametrize(
    ("collection", "before", "after"),
    [
        (FIREWALL, firewall_rule("goto_next"), firewall_rule("allow")),
        (FIREWALL, firewall_rule(targetServiceAccounts=["a@b"]), firewall_rule()),
        (FIREWALL, firewall_rule(match={"srcNetworkContext": "INTRA_VPC"}), firewall_rule()),
        (FIREWALL, firewall_rule(), firewall_rule(match={"srcFqdns": ["a.example"]})),
        (ARMOR, armor_rule("allow", expression="hush"), armor_rule("allow", expression="true")),
        (
            ARMOR,
            armor_rule("throttle", rateLimitOptions={"rateLimitThreshold": {"count": 1}}),
            armor_rule("throttle", rateLimitOptions={"rateLimitThreshold": {"count": 999}}),
        ),
    ],
)
def test_an_accepted_policy_rule_reopens_when_it_changes(estate, driftd, collection, before, after):
    stray = before | {"priority": 9}
    with_deny(estate, collection, "global", stray)
    assert reopens(estate, driftd, lambda: stray.update(after, priority=9))


def test_a_further_key_for_an_accepted_user_is_open(estate, driftd):
    vm, item = estate.vm("vm"), {"key": "ssh-keys", "value": f"bob:{KEY}"}
    estate.attributes(vm)["metadata"] = {}
    estate.world[vm]["metadata"] = {"items": [item]}
    assert reopens(estate, driftd, lambda: item.update(value=f"bob:{KEY}\nbob:{KEY}2"), "--fail-on=info")
