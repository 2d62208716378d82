"""Where a revert or its undo must stop, or say what it leaves."""

import pytest

from driftd.gcp.writes import ComputeWriter
from driftd.model.errors import StaleError
from tests.estate import API, REGION, lock
from tests.repair import revert_estate as build
from tests.repair.repair_driver import Crash, results
from tests.repair.revert_estate import EVERYONE, OFFICE

BLOCKED = "192.0.2.0/24"


@pytest.mark.parametrize(
    "rules",
    [
        [(5, "deny(403)", "203.0.113.0/24"), (10, "deny(403)", BLOCKED)],
        [(10, "deny(403)", "*")],
    ],
)
def test_a_dry_run_does_not_plan_to_open_a_cloud_armor_policy(shop, rules):
    policy = shop.world[build.armor(shop.estate, (10, "deny(403)", BLOCKED))]
    policy["rules"][:1] = [build.armor_rule(*rule) for rule in rules]
    report = shop.daemon_scan(mode="dry-run", policy={"actions": ["revert"], "grace": "0s"})
    assert results(report) == [("refused", "class")]


def test_a_rule_of_a_state_that_was_left_out_is_not_removed(shop):
    estate = shop.estate
    policy = build.armor(estate)
    ours = estate.save()
    shop.world[policy]["rules"].insert(0, build.armor_rule(7, "allow", OFFICE))
    estate.declare("security_policy_rule", f"{policy}/rules/7", project="acme", security_policy="armor", priority=7)
    theirs = estate.save("rules.tfstate", lineage="rules", resources=estate.resources[-1:])
    assert results(shop.fix(states=[ours, theirs])) == []
    [action] = shop.fix(states=[ours]).actions
    assert (action.guard, "rules.tfstate" in action.message, shop.writes) == ("evidence", True, [])


@pytest.mark.parametrize("later", [{"allowed": [{"IPProtocol": "all"}]}, {"priority": 1}])
def test_an_undo_does_not_open_a_firewall_that_has_changed_in_another_way(shop, later):
    rule = build.opened_firewall(shop.estate)
    [action] = shop.fix().actions
    shop.world[rule].update(later)
    assert (shop.undo(action.id).result, shop.world[rule]["sourceRanges"]) == ("refused", [OFFICE])


def test_an_undo_does_not_widen_a_policys_rule_that_has_changed_in_another_way(shop):
    policy = build.armor(shop.estate, (10, "deny(403)", BLOCKED))
    shop.world[policy]["rules"][0] = build.armor_rule(10, "deny(403)", "*")
    [action] = shop.fix(findings=[finding.id for finding in shop.estate.scan().findings]).actions
    shop.world[policy]["rules"][0]["action"] = "allow"
    assert (action.result, shop.undo(action.id).result, len(shop.writes)) == ("done", "refused", 1)


def test_a_revert_names_the_absorbed_drift_that_it_leaves(shop):
    rule = build.opened_firewall(shop.estate)
    shop.daemon_scan()
    shop.estate.attributes(rule)["source_ranges"] = [EVERYONE]
    shop.daemon_scan(states=(states := [shop.estate.save(serial=2)]))
    shop.world[rule]["allowed"].append({"IPProtocol": "udp"})
    [action] = shop.fix(states=states).actions
    assert (action.result, "It leaves source_ranges" in action.message) == ("done", True)


def test_a_refusal_during_an_apply_names_the_lock(shop):
    build.opened_firewall(shop.estate)
    lock(shop.estate)
    [action] = shop.fix().actions
    assert (action.result, "is locked" in action.message) == ("refused", True)


@pytest.mark.parametrize("where", ["nowhere", "nat", "rule"])
def test_a_nat_that_was_draining_an_address_is_not_created_again(shop, where):
    router = shop.estate.live(REGION, "routers", "edge", network=build.NETWORK)
    used, old = (API + shop.estate.live(REGION, "addresses", name) for name in ("used", "old"))
    draining = {
        "nowhere": {"drain_nat_ips": []},
        "nat": {"drain_nat_ips": [old]},
        "rule": {"rules": [{"rule_number": 1, "match": "true", "action": [{"source_nat_drain_ips": [old]}]}]},
    }[where]
    shop.estate.declare(
        "router_nat",
        f"{router}/nats/out",
        project="acme",
        region=REGION.rpartition("/")[2],
        router="edge",
        nat_ip_allocate_option="MANUAL_ONLY",
        nat_ips=[used],
        source_subnetwork_ip_ranges_to_nat="ALL_SUBNETWORKS_ALL_IP_RANGES",
        **draining,
    )
    report = shop.fix(policy={"fields": ["*"]})
    assert results(report) == [("done", None) if where == "nowhere" else ("refused", "hazard")]


@pytest.mark.parametrize("is_part", [False, True])
def test_an_undo_does_not_delete_what_someone_else_created_after_a_crash(shop, monkeypatch, is_part):
    def crash(*_, **__):
        raise Crash

    if is_part:
        path = shop.estate.live("global", "securityPolicies", "armor", rules=[])
        match = [{"versioned_expr": "SRC_IPS_V1", "config": [{"src_ip_ranges": [BLOCKED]}]}]
        rule = {"security_policy": "armor", "priority": 7, "action": "deny(403)", "match": match}
        shop.estate.declare("security_policy_rule", f"{path}/rules/7", **rule)
        created = shop.world[path] | {"rules": [build.armor_rule(7, "deny(403)", BLOCKED)]}
    else:
        created = shop.world.pop(path := build.firewall(shop.estate))
    with monkeypatch.context() as patch:
        patch.setattr(ComputeWriter, "send", crash)
        with pytest.raises(Crash):
            shop.fix(policy={"fields": ["*"]})
    [entry] = shop.journal()
    assert shop.undo(entry.id).result == "refused"
    shop.world[path] = created
    undo = shop.undo(entry.id)
    assert (undo.result, "someone else's" in undo.message, shop.writes) == ("refused", True, [])


def test_each_write_of_a_revert_has_its_own_tries(shop, monkeypatch):
    policy = build.armor(shop.estate, *((priority, "deny(403)", BLOCKED) for priority in range(1, 7)))
    del shop.world[policy]["rules"][:6]
    send, calls = ComputeWriter.send, []

    def stale_every_other_time(*arguments, **options):
        calls.append(arguments)
        if len(calls) % 2:
            raise StaleError("It has changed.", rejected_by_api=True)
        send(*arguments, **options)

    monkeypatch.setattr(ComputeWriter, "send", stale_every_other_time)
    assert (results(shop.fix()), len(shop.world[policy]["rules"])) == ([("done", None)], 7)


def test_a_policys_rule_that_its_accepted_changes_would_leave_wide_open_is_refused_at_once(shop):
    policy = build.armor(shop.estate, (10, "allow", OFFICE))
    shop.world[policy]["rules"][0] = build.armor_rule(10, "allow", "*") | {"preview": True}
    [finding] = shop.estate.scan().findings
    [action] = shop.fix(findings=[finding.id], ignore=[{"field": "rule.match*"}]).actions
    assert (action.result, action.guard, shop.writes) == ("refused", None, [])
    assert "neither state nor the cloud" in action.message
