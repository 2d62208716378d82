"""`driftd fix` and `driftd undo` with the `revert` action."""

import json

import pytest

from driftd.sim import Fault
from tests.estate import API, lock
from tests.repair import revert_estate as build
from tests.repair.repair_driver import results
from tests.repair.revert_estate import EVERYONE, OFFICE, SCRIPT

DONE = [("done", None)]
EDITED = "export TOKEN=edited-by-hand"


def ids(shop):
    return [finding.id for finding in shop.estate.scan().findings]


def fix_named(shop, **settings):
    return shop.fix(findings=ids(shop), **settings)


def fix(shop, *more):
    return ["fix", *shop.estate.arguments()[1:], "--ledger", shop.timeline.ledger, *more]


def at_the_write(shop, monkeypatch, happen):
    """Make something happen once, between driftd's last check and its write."""
    from driftd.gcp.writes import ComputeWriter

    send, pending = ComputeWriter.send, [happen]

    def sending(*arguments, **options):
        while pending:
            pending.pop()()
        send(*arguments, **options)

    monkeypatch.setattr(ComputeWriter, "send", sending)


def test_one_command_closes_an_opened_firewall_and_another_undoes_it(shop, driftd):
    rule = build.firewall(shop.estate)
    declared = shop.snapshot()
    shop.world[rule]["sourceRanges"] = [EVERYONE]
    edited, [finding] = shop.snapshot(), ids(shop)

    shown = driftd(*fix(shop, f"--finding={finding}"))
    assert (shown.code, shop.writes) == (1, [])
    assert f"field source_ranges adds {OFFICE} removes {EVERYONE}" in " ".join(shown.out.split())

    made = driftd(*fix(shop, f"--finding={finding}", "--apply", "--yes", "--format=json"))
    assert (made.code, shop.snapshot(), ids(shop)) == (0, declared, [])

    undone = driftd("undo", made.report["actions"][0]["id"], "--ledger", shop.timeline.ledger, "--yes")
    assert (undone.code, shop.snapshot()) == (0, edited)


def test_an_ordinary_field_is_left_and_named_unless_its_finding_is(shop):
    service = build.backend(shop.estate)
    shop.world[service].update(timeoutSec=99, description="theirs")
    [first] = shop.fix().actions
    assert (shop.world[service]["description"], shop.world[service]["timeoutSec"]) == ("ours", 99)
    assert f"That leaves timeout_sec, which `driftd fix --finding {first.finding_id}` puts back." in first.message
    assert results(shop.fix()) == [("refused", "class")]
    assert (results(fix_named(shop)), shop.world[service]["timeoutSec"]) == (DONE, 30)


def test_a_field_that_is_never_written_is_left_and_named(shop):
    vm = build.vm(shop.estate)
    shop.world[vm].update(canIpForward=True, deletionProtection=False)
    [action] = fix_named(shop).actions
    assert action.result == "done", action.message
    assert (shop.world[vm]["deletionProtection"], shop.world[vm]["canIpForward"]) == (True, True)
    assert "driftd does not put back can_ip_forward." in action.message
    assert results(fix_named(shop)) == [("refused", None)]


def test_a_firewall_is_never_put_back_in_part(shop):
    rule = build.opened_firewall(shop.estate)
    shop.world[rule]["network"] = f"{API}projects/acme/global/networks/other"
    [action] = fix_named(shop).actions
    assert (action.result, shop.writes, "never put back in part" in action.message) == ("refused", [], True)


def test_an_ignored_field_stays_as_it_is(shop):
    service = build.backend(shop.estate)
    shop.world[service].update(timeoutSec=99, description="theirs")
    rules = [{"check": "attribute-drift", "field": "timeout_sec", "note": "tuned"}]
    assert results(fix_named(shop, ignore=rules)) == DONE
    assert (shop.world[service]["description"], shop.world[service]["timeoutSec"]) == ("ours", 99)


def test_a_secret_is_put_back_and_undone_without_being_shown_or_stored(shop, driftd):
    vm = build.vm(shop.estate)
    shop.world[vm]["metadata"]["items"][0]["value"] = EDITED
    ledger = ["--ledger", shop.timeline.ledger]

    def script():
        return shop.world[vm]["metadata"]["items"][0]["value"]

    runs = [driftd(*fix(shop, f"--finding={ids(shop)[0]}", *more)) for more in ([], ["--apply", "--yes"])]
    assert (script(), "(sensitive)" in runs[0].out) == (SCRIPT, True)
    runs.append(driftd("undo", shop.journal()[0].id, *ledger, "--yes"))
    assert script() == EDITED
    runs += [driftd("journal", *ledger, f"--format={form}") for form in ("table", "json")]
    assert "TOKEN" not in repr([runs, shop.journal()])
    assert b"hush-hush" not in shop.timeline.ledger.read_bytes()


@pytest.mark.parametrize("secret", [False, True])
def test_an_undo_is_refused_once_someone_has_changed_what_driftd_wrote(shop, secret):
    if secret:
        path = build.vm(shop.estate)
        shop.world[path]["metadata"]["items"][0]["value"] = EDITED
    else:
        path = build.opened_firewall(shop.estate)
    [action] = fix_named(shop).actions
    if secret:
        shop.world[path]["metadata"]["items"][0]["value"] = "a third script"
    else:
        shop.world[path]["sourceRanges"] = ["192.0.2.0/24"]
    undo = shop.undo(action.id)
    assert (undo.result, undo.guard, len(shop.writes)) == ("refused", "evidence", 1)


def test_an_undo_keeps_later_changes_to_other_fields(shop):
    rule = build.opened_firewall(shop.estate)
    [action] = shop.fix().actions
    shop.world[rule]["description"] = "later"
    assert shop.undo(action.id).result == "done"
    assert (shop.world[rule]["sourceRanges"], shop.world[rule]["description"]) == ([EVERYONE], "later")


def test_a_firewall_that_was_created_again_is_not_reported_as_replaced(shop):
    rule = build.firewall(shop.estate)
    del shop.world[rule]
    assert results(shop.fix()) == [("refused", "class")]
    assert (results(fix_named(shop)), shop.world[rule]["sourceRanges"]) == (DONE, [OFFICE])
    assert shop.timeline.statuses() == []

    shop.world[rule]["sourceRanges"] = [EVERYONE]
    assert results(shop.fix()) == DONE

    shop.world[rule].update(id="42", creationTimestamp="2026-05-01T00:00:00.000-08:00")
    assert [check for check, _ in shop.timeline.statuses()] == ["resource-replaced"]
    assert shop.undo(shop.journal()[0].id).result == "refused"


def test_undoing_a_creation_deletes_it(shop):
    del shop.world[rule := build.firewall(shop.estate)]
    [action] = fix_named(shop).actions
    assert (shop.undo(action.id).result, rule in shop.world) == ("done", False)


def test_a_deleted_vm_is_not_created_again(shop):
    del shop.world[build.vm(shop.estate)]
    assert (results(fix_named(shop)), shop.writes) == ([("refused", None)], [])


@pytest.mark.parametrize(("size", "grows_to", "outcome"), [(2, 2, "done"), (3, 3, "refused"), (2, 3, "refused")])
def test_an_autoscalers_maximum_is_not_lowered_below_its_groups_size(shop, size, grows_to, outcome):
    group = shop.estate.group("web", shop.estate.template("t"), size=size)
    scaler = build.autoscaler(shop.estate, group, maximum=2)
    shop.world[scaler]["autoscalingPolicy"]["maxNumReplicas"] = 9
    report = fix_named(shop, meanwhile=lambda: shop.world[group].update(targetSize=grows_to))
    assert results(report) == (DONE if outcome == "done" else [("refused", "hazard")])
    assert shop.world[scaler]["autoscalingPolicy"]["maxNumReplicas"] == (2 if outcome == "done" else 9)


@pytest.mark.parametrize("heals", [False, True])
def test_a_health_check_that_heals_a_mig_is_not_changed(shop, heals):
    check = build.health_check(shop.estate)
    group = shop.estate.group("web", shop.estate.template("t"), managed=False)
    shop.world[group]["autoHealingPolicies"] = [{"healthCheck": API + check}] if heals else []
    shop.world[check]["checkIntervalSec"] = 60
    assert results(fix_named(shop)) == ([("refused", "hazard")] if heals else DONE)


@pytest.mark.parametrize("event", ["edit", "replace", "delete", "apply", "lock"])
def test_nothing_is_written_if_things_change_after_the_scan(shop, event):
    rule = build.opened_firewall(shop.estate)
    events = {
        "edit": lambda: shop.world[rule].update(sourceRanges=["192.0.2.0/24"]),
        "replace": lambda: shop.world[rule].update(id="42"),
        "delete": lambda: shop.world.pop(rule),
        "apply": lambda: shop.estate.save(serial=20),
        "lock": lambda: lock(shop.estate),
    }
    [action] = shop.fix(meanwhile=events[event]).actions
    assert (action.result, shop.writes, shop.journal()) == ("refused", [], [])


@pytest.mark.parametrize("event", ["apply", "lock"])
def test_terraform_starting_during_the_write_is_reported(shop, monkeypatch, event):
    build.opened_firewall(shop.estate)
    at_the_write(shop, monkeypatch, lambda: lock(shop.estate) if event == "lock" else shop.estate.save(serial=20))
    [action] = shop.fix().actions
    assert (action.result, "Terraform may want other values" in action.message) == ("failed", True)
    assert shop.undo(action.id).result == "done"


def test_a_key_that_someone_adds_between_the_read_and_the_write_survives(shop, monkeypatch):
    vm = build.vm(shop.estate)
    theirs = {"key": "theirs", "value": "x"}
    shop.world[vm]["metadata"]["items"][0]["value"] = EDITED

    def add():
        shop.world[vm]["metadata"] = {"items": [*shop.world[vm]["metadata"]["items"], theirs], "fingerprint": "bmV3"}

    at_the_write(shop, monkeypatch, add)
    assert results(fix_named(shop)) == DONE
    assert shop.world[vm]["metadata"]["items"] == [{"key": "startup-script", "value": SCRIPT}, theirs]


@pytest.mark.parametrize(
    ("fault", "outcome", "words"),
    [
        ("no-effect", "failed", "reading back does not show it"),
        ("operation-error", "failed", "Nothing was changed"),
        ("permission-denied", "failed", "Grant compute.firewalls.update"),
        ("reset", "done", "Put 1 field back"),
    ],
)
def test_the_outcome_is_what_reading_back_shows(shop, fault, outcome, words):
    rule = build.opened_firewall(shop.estate)
    shop.sim.faults.append(Fault(fault, method="PATCH"))
    [action] = shop.fix().actions
    assert (action.result, words in action.message) == (outcome, True), action.message
    assert shop.world[rule]["sourceRanges"] == [OFFICE if outcome == "done" else EVERYONE]


def test_a_revert_that_stops_part_way_says_so_and_can_be_undone(shop):
    vm = build.vm(shop.estate)
    shop.world[vm]["deletionProtection"] = False
    shop.world[vm]["tags"]["items"] = ["open"]
    edited = shop.snapshot()
    shop.sim.faults.append(Fault("permission-denied", path="*/setTags"))
    [action] = fix_named(shop).actions
    assert (action.result, shop.world[vm]["deletionProtection"]) == ("failed", True)
    assert "Grant compute.instances.setTags" in action.message
    assert "Part of the change was made" in action.message
    assert (shop.undo(action.id).result, shop.snapshot()) == ("done", edited)


def test_a_creation_that_a_crash_left_pending_is_settled_by_the_next_run(shop, monkeypatch):
    from driftd.repair.execution import Execution

    def crash(*_):
        raise KeyboardInterrupt

    del shop.world[build.firewall(shop.estate)]
    with monkeypatch.context() as patch:
        patch.setattr(Execution, "_read_back", crash)
        with pytest.raises(KeyboardInterrupt):
            fix_named(shop)
    assert [entry.result for entry in shop.journal()] == ["pending"]
    assert (list(shop.fix().findings), [entry.result for entry in shop.journal()]) == ([], ["done"])


def test_ten_reverts_share_one_scan(shop):
    for number in range(10):
        build.opened_firewall(shop.estate, f"rule-{number}")
    report = shop.fix(policy={"max_actions": 10}, meanwhile=shop.sim.requests.clear)
    assert results(report) == DONE * 10
    assert len(shop.sim.requests) <= 4 * 10
    assert not [request for request in shop.sim.requests if request.path.endswith("/firewalls")]


def test_a_value_that_state_marks_sensitive_is_written_and_stays_masked(shop, driftd):
    rule = build.firewall(shop.estate, ranges=["198.51.100.77/32"])
    marks = [[{"type": "get_attr", "value": "source_ranges"}]]
    shop.estate.resources[0]["instances"][0]["sensitive_attributes"] = marks
    for edit in (lambda: shop.world[rule]["sourceRanges"].append(EVERYONE), lambda: shop.world.pop(rule)):
        edit()
        run = driftd(*fix(shop, f"--finding={ids(shop)[0]}", "--apply", "--yes", "--format=json"))
        assert (run.code, shop.world[rule]["sourceRanges"]) == (0, ["198.51.100.77/32"])
        assert "198.51.100.77" not in json.dumps([run.out, run.err])
    assert b"198.51.100.77" not in shop.timeline.ledger.read_bytes()
