"""What `driftd fix` says of a revert before it asks."""

from tests.repair import revert_estate as build
from tests.repair.revert_estate import EVERYONE


def shown(shop, driftd):
    return " ".join(driftd("fix", *shop.estate.arguments()[1:]).out.split())


def test_a_rule_that_is_added_or_removed_whole_is_spelled_out(shop, driftd):
    policy = build.armor(shop.estate, (10, "deny(403)", "192.0.2.0/24"))
    shop.world[policy]["rules"][0] = build.armor_rule(5, "allow", "203.0.113.0/24")
    added, _, removed = shown(shop, driftd).partition("adds 10 (")[2].partition("removes 5 (")
    assert ("action=deny(403)" in added, "src_ip_ranges=192.0.2.0/24" in added) == (True, True)
    assert ("action=allow" in removed, "src_ip_ranges=203.0.113.0/24" in removed) == (True, True)


def test_a_rule_with_a_sensitive_value_is_not_spelled_out(shop, driftd):
    policy = build.armor(shop.estate, (10, "deny(403)", "198.51.100.77/32"))
    shop.estate.resources[0]["instances"][0]["sensitive_attributes"] = [[{"type": "get_attr", "value": "rule"}]]
    del shop.world[policy]["rules"][0]
    text = shown(shop, driftd)
    assert ("1 planned" in text, "198.51.100.77" in text) == (True, False)


def test_a_rule_that_its_accepted_changes_would_leave_wide_open_is_refused_at_once(shop):
    shop.world[build.firewall(shop.estate)].update(sourceRanges=[EVERYONE], disabled=True)
    [finding] = shop.estate.scan().findings
    [action] = shop.fix(findings=[finding.id], ignore=[{"field": "source_ranges"}]).actions
    assert (action.result, action.guard, shop.writes) == ("refused", None, [])
    assert "neither state nor the cloud" in action.message
