"""What the daemon reverts unasked."""

from datetime import timedelta

import pytest

from driftd.daemon.lifecycle import running
from tests.repair import revert_estate as build
from tests.repair.repair_driver import results
from tests.repair.revert_estate import EVERYONE, OFFICE
from tests.running import metric, wait_for

GRACE = timedelta(minutes=16)
DONE, WAITING = [("done", None)], [("refused", "unattended")]


def scan(shop, *fields, **more):
    return shop.daemon_scan(policy={"actions": ["revert"], "fields": list(fields)}, **more)


def after_grace(shop, *fields, **more):
    scan(shop, *fields, **more)
    return scan(shop, *fields, after=GRACE, **more)


def test_an_opened_firewall_is_closed_only_after_the_grace_period(shop):
    rule = build.opened_firewall(shop.estate)
    assert (results(scan(shop)), results(scan(shop)), shop.writes) == (WAITING, WAITING, [])
    assert (results(scan(shop, after=GRACE)), shop.world[rule]["sourceRanges"]) == (DONE, [OFFICE])


def test_nothing_is_reverted_unless_the_settings_name_the_action_and_enforce_it(shop):
    build.opened_firewall(shop.estate)
    for _ in range(2):
        assert results(shop.daemon_scan(after=GRACE, policy={"fields": ["*"]})) == []
    assert (results(after_grace(shop, mode="dry-run")), shop.writes) == ([("planned", None)], [])


@pytest.mark.parametrize(
    ("glob", "timeout"),
    [
        ("google_compute_url_map.*", 99),
        ("google_compute_backend_service.port_name", 99),
        ("google_compute_backend_service.timeout_sec", 30),
        ("*_backend_service.*", 30),
    ],
)
def test_an_ordinary_field_needs_a_glob(shop, glob, timeout):
    service = build.backend(shop.estate)
    shop.world[service].update(timeoutSec=99, description="theirs")
    assert results(after_grace(shop, glob)) == DONE
    assert (shop.world[service]["timeoutSec"], shop.world[service]["description"]) == (timeout, "ours")


@pytest.mark.parametrize("tags", [[], ["web", "quarantined"]])
def test_no_glob_lets_the_daemon_change_which_rules_apply_to_a_vm(shop, tags):
    shop.world[build.vm(shop.estate)]["tags"]["items"] = tags
    assert (results(after_grace(shop, "*")), shop.writes) == ([("refused", "class")], [])


def test_no_glob_lets_the_daemon_open_a_rule(shop):
    edits = {
        "narrowed": ("allow", {"sourceRanges": ["10.1.0.0/16"]}),
        "moved": ("allow", {"sourceRanges": ["192.0.2.0/24"]}),
        "disabled": ("allow", {"disabled": True}),
        "opened-but-disabled": ("allow", {"sourceRanges": [EVERYONE], "disabled": True}),
        "behind-a-deny": ("allow", {"priority": 3000}),
        "denies-more": ("deny", {"sourceRanges": [EVERYONE]}),
    }
    build.firewall(shop.estate, "stop", action="deny", priority=2000)
    for name, (action, edit) in edits.items():
        shop.world[build.firewall(shop.estate, name, action=action)].update(edit)
    del shop.world[build.firewall(shop.estate, "deleted")]
    assert (results(after_grace(shop, "*")), shop.writes) == ([("refused", "class")] * 7, [])


@pytest.mark.parametrize(
    ("priority", "live", "closes"),
    [
        (10, None, True),
        (10, ("allow", "192.0.2.0/24"), True),
        (10, ("deny(403)", "192.0.2.0/25"), True),
        (20, ("allow", "*"), True),
        (5, ("allow", "*"), True),
        (10, ("deny(403)", "*"), False),
        (20, None, False),
        (20, ("deny(403)", OFFICE), False),
        (5, ("deny(403)", "203.0.113.0/24"), False),
    ],
)
def test_a_cloud_armor_rule_is_reverted_only_if_that_lets_less_through(shop, priority, live, closes):
    policy = build.armor(shop.estate, (10, "deny(403)", "192.0.2.0/24"), (20, "allow", OFFICE))

    def rules():
        return sorted((rule["priority"], rule["action"], rule["match"]) for rule in shop.world[policy]["rules"])

    declared = rules()
    others = [rule for rule in shop.world[policy]["rules"] if rule["priority"] != priority]
    shop.world[policy]["rules"] = [build.armor_rule(priority, *live), *others] if live else others
    edited, report = rules(), after_grace(shop, "*")
    assert results(report) == (DONE if closes else [("refused", "class")]), report.actions[0].message
    assert rules() == (declared if closes else edited)


def test_a_deleted_deny_rule_is_created_again_and_then_clean(shop):
    del shop.world[rule := build.firewall(shop.estate, action="deny")]
    assert results(after_grace(shop)) == [("refused", "class")]
    assert (results(after_grace(shop, "google_compute_firewall.*")), rule in shop.world) == ([], True)
    assert list(scan(shop).findings) == []


def test_it_stops_fighting_another_controller_and_says_so(shop):
    rule = build.firewall(shop.estate)
    outcomes = []
    for _ in range(4):
        shop.world[rule]["sourceRanges"] = [EVERYONE]
        report = after_grace(shop)
        outcomes += results(report)
    assert (outcomes, len(shop.writes)) == (DONE * 3 + WAITING, 3)
    assert report.recurring == {("revert", "acme"): 1}


def test_it_does_not_repeat_a_revert_that_someone_undid(shop):
    build.opened_firewall(shop.estate)
    assert shop.undo(after_grace(shop).actions[0].id).result == "done"
    assert (results(after_grace(shop)), len(shop.writes)) == (WAITING, 2)


def test_a_running_daemon_closes_a_firewall_three_times_and_then_raises_the_alerts_metric(shop):
    rule = build.firewall(shop.estate)
    daemon = {"ledger": shop.timeline.ledger, "listen": "127.0.0.1:0", "schedule": {"interval": "20ms"}}
    with running(shop.config(policy={"mode": "enforce", "grace": "0s", "actions": ["revert"]}, **daemon)) as server:
        for times in (1, 2, 3):
            shop.world[rule]["sourceRanges"] = [EVERYONE]
            wait_for(
                lambda n=times: metric(server.url, "driftd_remediations_total", action="revert", result="done") == n
            )
        wait_for(lambda: metric(server.url, "driftd_recurring_remediations", action="revert") == 1)
    assert (shop.world[rule]["sourceRanges"], len(shop.writes)) == ([OFFICE], 3)
