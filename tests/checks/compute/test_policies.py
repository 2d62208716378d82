"""Firewall policies and Cloud Armor: what counts as letting more through, and rules that are in no state."""

import os

import pytest

from driftd.sim import Fault
from tests.checks.policies import ORGANIZATION, armor_rule, as_state, firewall_rule, other_state, policy, rule_part
from tests.estate import REGION, found, lock, reasons

WIDER, OTHER = "firewall-widened", "attribute-drift"
FIREWALL, ARMOR = "firewallPolicies", "securityPolicies"
SCOPES = ["global", REGION, ORGANIZATION]
EVERYONE = {"srcIpRanges": ["0.0.0.0/0"]}


def inline(estate, collection, before, after, scope="global"):
    field = "rules" if (collection, scope) == (ARMOR, REGION) else "rule"
    return policy(estate, collection, scope, after, **{field: as_state(before, inline=True)})


def checks(estate):
    report = estate.scan()
    assert report.gaps == ()
    return [finding.check for finding in report.findings]


def limited(action="throttle", count=100, seconds=60, **options):
    threshold = {"count": count, "intervalSec": seconds}
    usual = {"rateLimitThreshold": threshold, "exceedAction": "deny(429)", "enforceOnKey": "IP", "banDurationSec": 0}
    return armor_rule(action, rateLimitOptions=usual | options)


def excluding(*rule_sets):
    exclusions = [{"targetRuleSet": name} for name in rule_sets]
    return armor_rule(expression="evaluatePreconfiguredWaf('a')", preconfiguredWafConfig={"exclusions": exclusions})


@pytest.mark.parametrize(
    ("edit", "allow", "deny"),
    [
        ({"match": EVERYONE}, WIDER, OTHER),
        ({"match": {"srcIpRanges": ["10.1.0.0/16"]}}, OTHER, WIDER),
        ({"match": {"srcFqdns": ["example.com"]}}, WIDER, OTHER),
        ({"match": {"destIpRanges": ["10.2.0.0/16"]}}, OTHER, WIDER),
        ({"ports": ["22", "80-90"]}, WIDER, OTHER),
        ({"ports": ["85"]}, OTHER, WIDER),
        ({"targetServiceAccounts": ["a@acme"]}, OTHER, WIDER),
        ({"direction": "EGRESS"}, WIDER, WIDER),
        ({"disabled": True}, OTHER, WIDER),
        ({"description": "why"}, OTHER, OTHER),
        ({"priority": 900}, OTHER, OTHER),
    ],
)
@pytest.mark.parametrize("action", ["allow", "deny"])
def test_a_firewall_policy_is_widened_only_if_more_gets_through(estate, edit, allow, deny, action):
    inline(estate, FIREWALL, [firewall_rule(action)], [firewall_rule(action, **edit)])
    assert checks(estate) == [allow if action == "allow" else deny]


LOOSENINGS = {
    "an allow added": (ARMOR, [], [armor_rule("allow")]),
    "a deny removed": (ARMOR, [armor_rule()], []),
    "a deny in preview": (ARMOR, [armor_rule()], [armor_rule(preview=True)]),
    "a deny narrowed": (ARMOR, [armor_rule(ranges=["*"])], [armor_rule()]),
    "a deny limited by an expression": (ARMOR, [armor_rule(ranges=["*"])], [armor_rule(expression="a")]),
    "a deny that only redirects": (ARMOR, [armor_rule()], [armor_rule("redirect")]),
    "a ban that only throttles": (ARMOR, [limited("rate_based_ban")], [limited()]),
    "a shorter ban": (ARMOR, *([limited("rate_based_ban", banDurationSec=time)] for time in (600, 60))),
    "a higher limit": (ARMOR, [limited()], [limited(count=200)]),
    "a limit over less time": (ARMOR, [limited()], [limited(seconds=10)]),
    "a WAF exclusion": (ARMOR, [excluding()], [excluding("sqli")]),
    "a deny that defers": (FIREWALL, [firewall_rule("deny")], [firewall_rule("goto_next")]),
    "a way past later denies": (FIREWALL, [], [firewall_rule("goto_next")]),
    "an allow enabled": (FIREWALL, [firewall_rule(disabled=True)], [firewall_rule()]),
}


@pytest.mark.parametrize(("collection", "strict", "lax"), LOOSENINGS.values(), ids=LOOSENINGS)
@pytest.mark.parametrize("check", [WIDER, OTHER])
def test_a_loosening_is_critical_and_its_reverse_is_only_drift(estate, collection, strict, lax, check):
    inline(estate, collection, *((strict, lax) if check == WIDER else (lax, strict)))
    assert checks(estate) == [check]


@pytest.mark.parametrize(
    ("before", "after", "check"),
    [
        ([armor_rule(expression="a")], [armor_rule(expression="b")], WIDER),
        ([armor_rule("allow", expression="a")], [armor_rule("allow", expression="b")], WIDER),
        ([limited()], [limited(enforceOnKey="XFF_IP")], WIDER),
        ([armor_rule(), armor_rule("allow", priority=2000)], [armor_rule(), armor_rule("allow", priority=1)], WIDER),
        ([armor_rule()], [armor_rule("deny(404)")], OTHER),
        ([], [armor_rule("allow", preview=True)], OTHER),
    ],
)
def test_a_change_is_critical_unless_it_is_sure_to_let_no_more_through(estate, before, after, check):
    inline(estate, ARMOR, before, after)
    assert checks(estate) == [check]


@pytest.mark.parametrize(("ports", "check"), [(["80"], WIDER), (["1-1000"], OTHER)])
def test_an_edge_policys_packet_match_is_judged_too(estate, ports, check):
    before, after = ({"priority": 1, "action": "deny", "networkMatch": {"destPorts": p}} for p in (["80-90"], ports))
    inline(estate, ARMOR, [before], [after], REGION)
    assert checks(estate) == [check]


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(("collection", "rule"), [(FIREWALL, firewall_rule), (ARMOR, armor_rule)])
def test_a_rule_of_its_own_is_widened_or_missing_in_every_scope(estate, collection, rule, scope):
    path = policy(estate, collection, scope, [rule("allow")])
    estate.resources.append(rule_part(path, rule("deny")))
    [finding] = estate.scan().findings
    assert (finding.check, finding.resource) == (WIDER, f"{path}/rules/1000")
    assert finding.message.endswith("policy rule now lets more through. Changed: action.")
    estate.world[path]["rules"] = []
    assert checks(estate) == ["resource-missing"]


@pytest.mark.parametrize(
    ("rule", "severity"),
    [
        (firewall_rule(match=EVERYONE), "warning"),
        (firewall_rule(match=EVERYONE, ports=["3389"]), "critical"),
        (firewall_rule(match={"srcIpRanges": ["::/0"], "layer4Configs": [{"ipProtocol": "all"}]}), "critical"),
        (firewall_rule(), None),
        (firewall_rule("goto_next", match=EVERYONE), None),
        (firewall_rule(match=EVERYONE, disabled=True), None),
        (firewall_rule(match=EVERYONE, direction="EGRESS"), None),
        (firewall_rule(match=EVERYONE, priority=2147483644), None),
        (firewall_rule(match=EVERYONE | {"srcNetworkContext": "INTRA_VPC"}), None),
    ],
)
def test_a_policys_rule_in_no_state_is_reported_if_it_is_open_to_everyone(estate, rule, severity):
    policy(estate, FIREWALL, "global", [rule])
    assert [finding.severity for finding in estate.scan().findings] == [severity] * bool(severity)


@pytest.mark.parametrize(
    ("scope", "group", "flags"),
    [
        ("global", "network-firewall-policies", "p --project=acme --global-firewall-policy"),
        (REGION, "network-firewall-policies", "p --project=acme --firewall-policy-region=us-central1"),
        (ORGANIZATION, "firewall-policies", "123"),
    ],
)
def test_an_open_rule_is_held_through_a_gap_and_ends_with_the_rule(estate, timeline, scope, group, flags):
    path = policy(estate, FIREWALL, scope, [firewall_rule(match=EVERYONE)])
    [finding] = timeline.scan().findings
    assert (finding.check, finding.resource) == ("firewall-unmanaged", f"{path}/rules/1000")
    assert [change.actual for change in finding.changes] == [("tcp:80-90",), ("0.0.0.0/0",), "allow", 1000, "INGRESS"]
    command = f"gcloud compute {group} rules update 1000 --firewall-policy={flags} --disabled"
    assert finding.commands == (tuple(command.split()),)
    estate.world[path]["rules"] = []
    estate.sim.faults.append(Fault("permission-denied", "*firewallPolicies*", times=1))
    assert timeline.statuses() == [("firewall-unmanaged", "open")]
    assert timeline.statuses() == []


@pytest.mark.parametrize("scope", SCOPES)
def test_an_open_rule_is_withheld_while_a_state_does_or_could_own_it(estate, scope):
    rule = firewall_rule(match=EVERYONE)
    path = policy(estate, FIREWALL, scope, [rule])
    assert found(estate.scan(estate.save(), "unreadable")) == []
    assert found(estate.scan(estate.save(), other_state(estate, rule_part(path, rule)))) == []


@pytest.mark.parametrize("scope", SCOPES)
def test_an_open_rule_beside_inline_ones_is_a_finding_on_the_policy(estate, scope):
    path = inline(estate, FIREWALL, [], [firewall_rule(match=EVERYONE)], scope)
    assert [(finding.check, finding.resource) for finding in estate.scan().findings] == [(WIDER, path)]


def test_a_policy_that_no_state_manages_is_not_even_read(estate):
    estate.vm("vm")
    estate.live("global", FIREWALL, "p", rules=[firewall_rule(match=EVERYONE)])
    assert (checks(estate), estate.asked("Policies")) == ([], [])


@pytest.mark.parametrize("scope", ["global", ORGANIZATION])
@pytest.mark.parametrize(("attributes", "check"), [({}, "firewall-unmanaged"), ({"rule": []}, WIDER)])
def test_an_added_rule_stays_open_while_a_state_that_could_own_it_is_unreadable(
    estate, timeline, scope, attributes, check
):
    path = policy(estate, FIREWALL, scope, [firewall_rule(match=EVERYONE)], **attributes)
    other = other_state(estate)
    assert timeline.statuses(estate.save(), other) == [(check, "open")]

    other.write_text("{")
    assert timeline.statuses(estate.save(), other) == [(check, "open")]

    estate.world[path]["rules"] = []
    assert timeline.statuses(estate.save(), other) == []


def test_an_organisations_open_rule_is_withheld_while_any_state_is_being_applied(estate):
    policy(estate, FIREWALL, ORGANIZATION, [firewall_rule(match=EVERYONE)])
    states = other_state(estate, *estate.resources), estate.save(resources=[])
    lock(estate)

    report = estate.scan(*states)

    assert (report.findings, reasons(report)) == ((), ["state-busy"])


def test_a_rule_that_terraform_destroyed_is_no_drift_while_its_policy_keeps_a_copy(estate, timeline):
    rule = armor_rule()
    path = inline(estate, ARMOR, [rule], [rule])
    policy_alone = list(estate.resources)
    assert timeline.statuses(estate.save(resources=[*policy_alone, rule_part(path, rule)])) == []

    estate.world[path]["rules"] = []
    assert [timeline.statuses(estate.save(serial=2)) for _ in range(3)] == [[], [], []]

    # The policy's own entry now declares it, so its loss counts.
    estate.world[path]["rules"] = [rule]
    assert timeline.statuses(estate.save(serial=3)) == []
    estate.world[path]["rules"] = []
    assert timeline.statuses(estate.save(serial=3)) == [(WIDER, "open")]


def test_a_destroyed_rule_is_remembered_for_a_state_that_is_piped_in(estate, driftd):
    rule = armor_rule()
    path = inline(estate, ARMOR, [rule], [rule])

    def exit_code(state):
        with state.open() as piped, open(os.dup(0)) as own:  # noqa: PTH123 - a descriptor
            os.dup2(piped.fileno(), 0)
            try:
                return driftd(*estate.arguments("-"), "--ledger", estate.folder / "ledger.db").code
            finally:
                os.dup2(own.fileno(), 0)

    assert exit_code(estate.save(resources=[*estate.resources, rule_part(path, rule)])) == 0
    estate.world[path]["rules"] = []
    assert [exit_code(estate.save(serial=2)) for _ in range(3)] == [0, 0, 0]
