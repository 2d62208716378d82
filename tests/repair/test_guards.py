"""Each scenario is refused by one guard, and is written once that guard is taken out."""

from datetime import timedelta

import pytest

from driftd.repair import guards
from driftd.repair.actions import revert
from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, labelled, lock
from tests.repair import revert_estate
from tests.repair.repair_driver import ACTIONS, results
from tests.terraform.state.test_plans import write_plan
from tests.tls import https_server, write_certificate

SCENARIOS = []
GRACE = timedelta(minutes=15)


def refused_by(guard, says):
    def register(scenario):
        SCENARIOS.append(pytest.param(guard, says, scenario, id=scenario.__name__))

    return register


@refused_by("ledger", "driftd ack ledger")
def the_ledger_is_removed_while_the_user_reads_the_plan(shop):
    shop.drift("restore-labels")
    return shop.fix(meanwhile=shop.timeline.ledger.unlink)


@refused_by("evidence", "is ignored")
def ignored(shop):
    shop.drift("restore-labels")
    return shop.fix(findings=[shop.estate.scan().findings[0].id], ignore=[{"check": "*"}])


@refused_by("evidence", "read that failed")
def accepted_gap(shop):
    shop.drift("restore-labels")
    shop.sim.faults.append(Fault("unreachable", "*/instances", scope="zones/europe-west1-b"))
    return shop.fix(accept_gaps=[{"reason": "unreachable"}])


@refused_by("evidence", "could not be read")
def another_state_is_unreadable(shop):
    shop.drift("restore-labels")
    return shop.fix(states=[shop.estate.save(), "missing"])


@refused_by("evidence", "other.")
def migs_of_another_project_are_unseen(shop):
    shop.drift("delete-template")
    shop.estate.project = "other"
    shop.estate.vm("vm")
    shop.sim.faults.append(Fault("permission-denied", "projects/other/*Managers"))
    return shop.fix()


@refused_by("evidence", "not the one that was recorded")
def replaced(shop):
    shop.estate.attributes(shop.drift("restore-labels"))["instance_id"] = "1"
    return shop.fix()


@refused_by("basis", "--finding")
def absorbed(shop):
    vm = shop.drift("restore-labels")
    shop.timeline.scan()
    shop.estate.attributes(vm).update(labelled(env="dev", team=""))
    return shop.fix()


@refused_by("basis", "a plan")
def an_orphan_by_a_plans_account(shop):
    shop.drift("delete-template")
    return shop.fix(plans=[write_plan(shop.estate, [])])


def absorb(shop, vm, value):
    shop.world[vm]["labels"] = {"env": value}
    shop.timeline.scan()
    shop.estate.attributes(vm).update(labelled(env=value))
    shop.timeline.scan()


@refused_by("basis", "driftd ack")
def put_right_after_two_refreshes(shop):
    vm = shop.estate.vm("vm", env="prod")
    absorb(shop, vm, "dev")
    absorb(shop, vm, "qa")
    shop.world[vm]["labels"] = {"env": "prod"}
    return shop.fix()


@refused_by("basis", "driftd ack")
def put_right_after_the_absorbed_finding_ended(shop):
    vm = shop.estate.vm("vm", env="prod")
    absorb(shop, vm, "dev")
    shop.timeline.scan(after=timedelta(days=8))
    shop.world[vm]["labels"] = {"env": "prod"}
    return shop.fix()


@refused_by("basis", "lower serial")
def an_old_copy_is_all_that_is_left(shop):
    vm = shop.estate.vm("vm", env="old")
    shop.estate.save("backup.tfstate", serial=3)
    shop.estate.attributes(vm).update(labelled(env="new"))
    shop.world[vm]["labels"] = {"env": "new"}
    current = shop.estate.save(serial=90)
    shop.timeline.scan(shop.estate.folder)
    current.unlink()
    shop.timeline.scan(shop.estate.folder)
    return shop.fix(states=[shop.estate.folder])


@refused_by("lock", "is locked")
def another_states_first_plan(shop):
    shop.drift("delete-template")
    shop.estate.save("main.tfstate")
    shop.estate.save(lineage="new", resources=[])
    lock(shop.estate, "OperationTypePlan")
    return shop.fix(states=[shop.estate.folder])


@refused_by("lock", "is locked")
def locked_for_a_plan(shop):
    shop.drift("restore-labels")
    lock(shop.estate, "OperationTypePlan")
    return shop.fix()


@refused_by("lock", "is locked")
def locked_after_it_was_found(shop):
    shop.drift("detach-pool")
    shop.timeline.scan()
    lock(shop.estate)
    return shop.fix()


@refused_by("template", "6d5m old, and remediation.template_min_age is 7d")
def young(shop):
    shop.world[shop.drift("delete-template")]["creationTimestamp"] = (shop.timeline.now - timedelta(days=6)).isoformat()
    return shop.fix()


@refused_by("template", "--match")
def unmatched(shop):
    shop.drift("delete-template")
    return shop.fix(policy={"match": ["*acme*"]})


@refused_by("template", "--complete-project")
def incomplete_project(shop):
    shop.drift("delete-template")
    return shop.fix(policy={"complete_projects": []})


@refused_by("empty-pool", "left with no running VM")
def only_a_stopped_vm_stays(shop):
    pool = shop.drift("remove-pool-member")
    shop.world[pool]["instances"].append(API + shop.estate.live(ZONE, "instances", "off", status="TERMINATED"))
    shop.serve()
    return shop.fix(actions=["remove-pool-member"])


@refused_by("empty-pool", "--allow-empty-pool")
def two_detaches_empty_it_together(shop):
    pool, template = shop.estate.pool("lb"), shop.estate.template("t")
    for name in "ab":
        shop.estate.attributes(shop.estate.group(name, template, pools=[pool], size=1))["target_pools"] = []
    shop.serve()
    return shop.fix()


@refused_by("empty-pool", "serves pool lb")
def a_backup_pool(shop):
    shop.drift("detach-pool")
    shop.estate.pool("main", backupPool=f"{API}projects/acme/{REGION}/targetPools/lb")
    shop.serve("main")
    return shop.fix()


@refused_by("empty-pool", "may serve")
def unseen_forwarding_rules(shop):
    shop.drift("detach-pool")
    shop.sim.faults.append(Fault("permission-denied", "*/forwardingRules"))
    return shop.fix()


@refused_by("cap", "3 actions passed the other guards in project acme, and the limit is 2")
def too_many(shop):
    for name in "abc":
        shop.world[shop.estate.vm(name, env="prod")]["labels"] = {}
    return shop.fix(policy={"max_actions": 2})


@refused_by("unattended", "remediation.match")
def nothing_matches_by_default(shop):
    shop.drift("restore-labels")
    return shop.daemon_scan(policy={"match": [], "grace": "0s"})


@refused_by("unattended", "unchanged for 14m, and remediation.grace is 15m")
def changed_within_the_grace(shop):
    vm = shop.drift("restore-labels")
    shop.timeline.scan()
    shop.world[vm]["labels"]["env"] = "other"
    shop.timeline.scan(after=GRACE)
    return shop.daemon_scan(after=timedelta(minutes=14))


@refused_by("unattended", "remediation.grace")
def brought_back_between_scans(shop):
    vm = shop.drift("restore-labels")
    shop.timeline.scan()
    shop.daemon_scan(after=GRACE)
    shop.world[vm]["labels"] = {"env": "dev"}
    return shop.daemon_scan()


@refused_by("unattended", "remediation.template_min_age")
def orphaned_only_lately(shop):
    shop.drift("delete-template")
    shop.timeline.scan()
    return shop.daemon_scan(after=timedelta(days=6))


@refused_by("unattended", "undid")
def undone(shop):
    shop.drift("restore-labels")
    shop.undo(shop.fix().actions[0].id)
    shop.timeline.scan(after=timedelta(days=20))
    return shop.daemon_scan(after=timedelta(days=20))


@refused_by("unattended", "undid")
def restored_under_a_new_id(shop):
    shop.drift("delete-template")
    shop.undo(shop.fix().actions[0].id)
    shop.timeline.scan(after=timedelta(days=1))
    return shop.daemon_scan(after=timedelta(days=10))


@refused_by("unattended", "3 times")
def recurring(shop):
    vm = shop.drift("restore-labels")
    for _ in range(4):
        shop.world[vm]["labels"] = {}
        report = shop.daemon_scan(policy={"grace": "0s"})
    assert report.recurring == {("restore-labels", "acme"): 1}
    return report


@refused_by("unattended", "never seen attached")
def members_added_by_hand(shop):
    shop.drift("remove-pool-member")
    return shop.daemon_scan(policy={"grace": "0s"})


@refused_by("class", "remediation.fields")
def an_ordinary_field_of_a_finding_that_is_not_named(shop):
    shop.world[revert_estate.backend(shop.estate)]["timeoutSec"] = 99
    return shop.fix()


@refused_by("hazard", "has 3 VMs")
def a_maximum_below_the_groups_size(shop):
    group = shop.estate.group("web", shop.estate.template("t"), size=3)
    shop.world[revert_estate.autoscaler(shop.estate, group, maximum=2)]["autoscalingPolicy"]["maxNumReplicas"] = 9
    # The guard is asked again just before the write, by when the group has shrunk.
    return shop.fix(policy={"fields": ["*"]}, meanwhile=lambda: shop.world[group].update(targetSize=2))


@pytest.mark.parametrize(("guard", "says", "scenario"), SCENARIOS)
def test_the_guard_refuses(shop, guard, says, scenario):
    actions = scenario(shop).actions
    assert {(action.result, action.guard) for action in actions} == {("refused", guard)}
    assert says in actions[0].message
    assert not {action.id for action in actions} & {entry.id for entry in shop.journal()}


@pytest.mark.parametrize(("guard", "says", "scenario"), SCENARIOS)
def test_nothing_else_would_have(shop, monkeypatch, guard, says, scenario):
    monkeypatch.delitem(guards.PER_ACTION if guard in guards.PER_ACTION else guards.PER_PROJECT, guard)
    monkeypatch.setattr(guards, "lock", lambda *_: None)
    if guard == "class":
        monkeypatch.setattr(revert, "lacks_consent", lambda *_, **__: None)
    assert set(results(scenario(shop))) == {("done", None)}


def test_every_guard_has_a_scenario():
    assert {scenario.values[0] for scenario in SCENARIOS} == {*guards.PER_ACTION, *guards.PER_PROJECT}


def test_a_provisional_finding_is_not_repaired(shop):
    shop.drift("restore-labels")
    lock(shop.estate)
    assert results(shop.fix()) == [("refused", "evidence")]


def test_a_pool_that_keeps_a_running_vm_may_lose_the_rest(shop):
    pool = shop.drift("remove-pool-member")
    shop.world[pool]["instances"].append(API + shop.estate.live(ZONE, "instances", "other", status="RUNNING"))
    shop.serve()
    assert results(shop.fix(actions=["remove-pool-member"])) == [("done", None)]


def test_the_cap_is_per_project(shop):
    for shop.estate.project, names in (("acme", "ab"), ("other", "c")):
        for name in names:
            shop.world[shop.estate.vm(name, env="prod")]["labels"] = {}
    assert results(shop.fix(policy={"max_actions": 1})) == [("refused", "cap")] * 2 + [("done", None)]


def test_an_absorbed_pool_is_detached_when_named_and_then_stays_quiet(shop):
    group = shop.drift("detach-pool")
    shop.timeline.scan()
    shop.estate.attributes(group)["target_pools"] = shop.world[group]["targetPools"]
    [refused] = shop.daemon_scan(policy={"grace": "0s"}).actions
    assert results(shop.fix(findings=[refused.finding_id])) == [("done", None)]
    assert shop.timeline.statuses() == []


def test_the_daemon_removes_members_of_a_mig_that_it_saw_attached(shop):
    group = shop.drift("detach-pool")
    shop.timeline.scan()
    shop.world[group]["targetPools"] = []
    shop.timeline.scan()
    assert results(shop.daemon_scan(after=GRACE)) == [("done", None)]


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("settings", [{"mode": "disabled"}, {"mode": "dry-run"}, {"policy": {"actions": []}}])
def test_the_daemon_writes_only_what_it_is_told_to_enforce(shop, action, settings):
    shop.drift(action)
    shop.timeline.scan()
    report = shop.daemon_scan(after=timedelta(days=8), **settings)
    assert (shop.writes, bool(report.actions)) == ([], settings.get("mode") == "dry-run")


def test_a_finding_that_is_only_carried_over_a_gap_is_not_repaired(shop):
    shop.drift("restore-labels")
    shop.timeline.scan()
    state = shop.estate.save()
    state.write_text("{")
    [action] = shop.fix(states=[state]).actions
    assert (action.guard, "could not see" in action.message) == ("evidence", True)


@pytest.mark.parametrize(("assumed", "outcome"), [(False, ("refused", "lock")), (True, ("done", None))])
def test_a_lock_that_cannot_be_seen_must_be_assumed_absent(shop, tmp_path, monkeypatch, assumed, outcome):
    shop.drift("restore-labels")
    state, certificate = shop.estate.save(), write_certificate(tmp_path / "cert.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    with https_server(certificate, lambda _: state.read_bytes()) as (url, _):
        assert results(shop.fix(states=[{"source": f"{url}/state", "assume_unlocked": assumed}])) == [outcome]


def test_an_acknowledged_value_is_enforced(shop, driftd):
    vm = shop.estate.vm("vm", env="prod")
    absorb(shop, vm, "dev")
    assert driftd("ack", shop.timeline.scan().findings[0].id, "--ledger", shop.timeline.ledger).code == 0
    shop.world[vm]["labels"] = {"env": "prod"}
    assert results(shop.fix()) == [("done", None)]
