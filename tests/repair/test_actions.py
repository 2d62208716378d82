import json
import time
from datetime import timedelta

import pytest

from driftd import LedgerError
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.sim import Fault, Simulator
from tests.estate import API, REGION, ZONE, found, labelled, lock, stuck_pool
from tests.repair.repair_driver import ACTIONS, results
from tests.terraform.state.test_plans import entry, write_plan

DONE, OVERTAKEN = [("done", None)], [("refused", "evidence")]
LABELLED = [n for n, (kind, scope) in TERRAFORM_TYPES.items() if kind.has_labels and scope.sets_labels]


@pytest.mark.parametrize("action", ACTIONS)
def test_a_repair_is_made_once_and_its_undo_restores_the_cloud(shop, action):
    shop.drift(action)
    before = shop.snapshot()
    [done] = shop.fix().actions
    assert (done.action, done.result, shop.journal()) == (action, "done", [done])
    writes = len(shop.writes)
    again = shop.fix()
    assert ({check for check, _ in found(again)} - {"label-unmanaged"}, again.actions) == (set(), ())
    assert len(shop.writes) == writes
    assert (shop.undo(done.id).result, shop.snapshot()) == ("done", before)
    assert shop.undo(done.id).result == shop.undo(shop.journal()[1].id).result == "refused"


@pytest.mark.parametrize("type_name", LABELLED)
def test_labels_are_restored_on_every_type(shop, type_name):
    body = shop.world[shop.estate.of_type(type_name, env="prod")]
    body["labels"] = {}
    assert results(shop.fix()) == DONE
    assert results(shop.fix()) == []


def test_labels_that_the_api_cannot_set_are_left_to_terraform(shop):
    shop.world[shop.estate.of_type("google_compute_storage_pool", env="prod")]["labels"] = {}
    [action] = shop.fix().actions
    assert (action.result, "terraform apply" in action.message, shop.writes) == ("refused", True, [])


@pytest.mark.parametrize("scope", [ZONE, REGION])
def test_a_detach_leaves_other_pools_and_members_alone(shop, scope):
    estate = shop.estate
    stuck, kept = estate.pool("stuck"), estate.pool("kept")
    group = estate.group("web", estate.template("t"), pools=[stuck, kept], size=2, scope=scope)
    estate.attributes(group)["target_pools"] = [API + kept]
    shop.world[stuck]["instances"].append(API + estate.vm("other"))
    assert results(shop.fix(actions=["detach-pool"])) == DONE
    assert shop.world[group]["targetPools"] == [API + kept]
    assert (len(shop.world[kept]["instances"]), shop.world[stuck]["instances"]) == (2, [API + estate.vm("other")])


def test_empty_values_go_on_the_wire_with_a_fingerprint_and_a_request_id(shop):
    group = shop.drift("detach-pool")
    shop.world[group]["fingerprint"] = "print"
    shop.world[shop.estate.vm("vm", env="prod")]["labels"] = {}
    shop.undo(shop.fix().actions[1].id)
    assert shop.writes[0].body == b'{"targetPools": [], "fingerprint": "print"}'
    assert b'{"labels": {}, "labelFingerprint": "' in shop.writes[-1].body
    assert len({write.query["requestId"] for write in shop.writes}) == len(shop.writes) == 4
    assert len({request.headers["x-goog-api-version"] for request in shop.sim.requests}) == 1


def test_a_vm_that_joins_just_before_the_detach_is_taken_out_too(shop):
    pool, _ = stuck_pool(shop.estate)

    def scale_out(_, path):
        if path.endswith("setTargetPools"):
            metadata = shop.world[f"projects/acme/{ZONE}/instances/web-0"]["metadata"]
            shop.world[pool]["instances"].append(
                API + shop.estate.live(ZONE, "instances", "web-new", metadata=metadata)
            )

    shop.sim.on_request = scale_out
    assert results(shop.fix()) == DONE
    assert (shop.world[pool].get("instances", []), len(shop.journal()[0].steps)) == ([], 4)


def test_only_managed_labels_that_no_rule_ignores_are_written(shop):
    vm = shop.estate.vm("vm", env="prod", cost="1", blank="")
    shop.world[vm]["labels"] = {"cost": "2", "blank": "x", "theirs": "x"}
    assert results(shop.fix(ignore=[{"field": "labels.cost"}])) == DONE
    assert shop.world[vm]["labels"] == {"env": "prod", "cost": "2", "blank": "x", "theirs": "x"}
    assert results(shop.fix(ignore=[{"field": "labels.cost"}])) == [("refused", None)]


def test_a_templates_labels_and_sensitive_values_are_never_repaired(shop):
    shop.world[shop.estate.of_type("google_compute_instance_template", env="prod")]["properties"]["labels"] = {}
    shop.drift("restore-labels")
    shop.estate.resources[-1]["instances"][0]["sensitive_attributes"] = [[{"type": "get_attr", "value": "labels"}]]
    assert (results(shop.fix()), shop.writes) == ([("refused", None)] * 2, [])


def test_a_template_is_deleted_by_its_numeric_id(shop):
    numeric_id = shop.world[shop.drift("delete-template")]["id"]
    shop.fix()
    assert [(write.method, write.path.rpartition("/")[2]) for write in shop.writes] == [("DELETE", numeric_id)]


@pytest.mark.parametrize(
    ("edit", "times", "outcome", "labels"),
    [
        ({"late": "x"}, 1, DONE, {"env": "prod", "team": "a", "theirs": "x", "late": "x"}),
        ({"env": "mine"}, 1, OVERTAKEN, {"env": "mine", "theirs": "x"}),
        ({"late": "x"}, 99, [("failed", None)], {"env": "dev", "theirs": "x", "late": "x"}),
    ],
)
def test_a_stale_fingerprint_means_read_and_decide_again(shop, edit, times, outcome, labels):
    vm = shop.drift("restore-labels")

    def interfere(_, path):
        if path.endswith("setLabels") and len(shop.writes) < times:
            shop.world[vm]["labels"] |= edit
            shop.world[vm]["labelFingerprint"] += "x"

    shop.sim.on_request = interfere
    assert (results(shop.fix()), shop.world[vm]["labels"]) == (outcome, labels)
    assert [entry.result for entry in shop.journal()] == [outcome[0][0]]
    assert len(shop.writes) <= 4


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize(
    ("fault", "times", "result"),
    [
        ("operation-error", None, "failed"),
        ("no-effect", None, "failed"),
        ("permission-denied", None, "failed"),
        ("slow-operation", None, "done"),
        ("unavailable", 1, "done"),
        ("reset", None, "done"),
    ],
)
def test_the_cloud_decides_whether_a_write_worked(shop, action, fault, times, result):
    shop.drift(action)
    before = shop.snapshot()
    paths = [("POST", "*Labels"), ("POST", "*/setTargetPools"), ("POST", "*/removeInstance"), ("DELETE", "*")]
    shop.sim.faults += [Fault(fault, path, method, times) for method, path in paths]
    assert results(shop.fix()) == [(result, None)]
    assert (shop.journal()[0].result, shop.snapshot() == before) == (result, result == "failed")
    assert bool(shop.estate.asked("/operations/")) == (fault == "slow-operation")


def test_a_write_that_cannot_be_confirmed_stays_pending_until_the_cloud_can_be_read(shop):
    shop.drift("restore-labels")
    shop.sim.on_request = lambda _, path: shop.writes and shop.sim.faults.append(Fault("unavailable"))
    assert (results(shop.fix()), shop.journal()[0].result) == ([("failed", None)], "pending")
    shop.sim.on_request = None
    shop.sim.faults.clear()
    shop.daemon_scan(mode="disabled")
    assert (shop.journal()[0].result, len(shop.writes)) == ("done", 1)


def use_template(shop, ref):
    shop.estate.group("late", ref, managed=False)


def import_elsewhere(shop, ref):
    shop.estate.declare("instance_template", ref)
    shop.estate.save("new.tfstate", lineage="new", resources=shop.estate.resources[-1:])


@pytest.mark.parametrize(
    ("action", "change", "guard"),
    [
        *((action, lambda shop, _: shop.estate.save(serial=22), "evidence") for action in ACTIONS),
        *((action, lambda shop, _: lock(shop.estate), "lock") for action in ACTIONS),
        *((action, lambda shop, ref: shop.world[ref].update(id="1"), "evidence") for action in ACTIONS),
        *((action, lambda shop, ref: shop.world.pop(ref), "evidence") for action in ACTIONS),
        ("restore-labels", lambda shop, ref: shop.world[ref]["labels"].update(env="prod"), "evidence"),
        ("detach-pool", lambda shop, ref: shop.world[ref].update(targetPools=[]), "evidence"),
        ("detach-pool", lambda shop, _: shop.serve(), "empty-pool"),
        (
            "remove-pool-member",
            lambda shop, ref: shop.sim.abandoned.add(shop.world[ref]["instances"][0][len(API) :]),
            "evidence",
        ),
        ("delete-template", use_template, "evidence"),
        ("delete-template", import_elsewhere, "evidence"),
        ("delete-template", lambda shop, _: shop.sim.faults.append(Fault("partial", "*Managers")), "evidence"),
    ],
)
def test_what_changes_while_the_user_reads_the_plan_stops_the_write(shop, action, change, guard):
    ref = shop.drift(action)
    report = shop.fix(states=[shop.estate.save().parent], meanwhile=lambda: change(shop, ref))
    assert (results(report), shop.writes, shop.journal()) == ([("refused", guard)], [], [])


@pytest.mark.parametrize(
    ("action", "change"),
    [
        ("restore-labels", lambda shop, ref: shop.world[ref]["labels"].update(env="newer")),
        ("restore-labels", lambda shop, ref: shop.world[ref]["labels"].update(env="dev")),
        ("restore-labels", lambda shop, ref: shop.world[ref].update(id="1")),
        ("detach-pool", lambda shop, ref: shop.world.pop(ref)),
        ("delete-template", lambda shop, _: shop.estate.template("orphan", managed=False)),
    ],
)
def test_an_undo_refuses_what_has_changed_since(shop, action, change):
    ref = shop.drift(action)
    [done] = shop.fix().actions
    change(shop, ref)
    writes = len(shop.writes)
    assert (shop.undo(done.id).result, len(shop.writes)) == ("refused", writes)


def test_an_undo_keeps_later_labels_and_passes_over_vms_that_are_gone(shop):
    pool, vm = shop.drift("remove-pool-member"), shop.drift("restore-labels")
    done = shop.fix().actions
    shop.world[vm]["labels"]["later"] = "x"
    del shop.world[f"projects/acme/{ZONE}/instances/web-0"]
    assert [shop.undo(action.id).result for action in done] == ["done", "done"]
    assert (shop.world[vm]["labels"], len(shop.world[pool]["instances"])) == (
        {"env": "dev", "theirs": "x", "later": "x"},
        1,
    )


def test_a_detach_that_stopped_half_way_is_journalled_as_failed_and_can_be_undone(shop):
    shop.drift("detach-pool")
    before = shop.snapshot()
    shop.sim.faults.append(Fault("permission-denied", "*/removeInstance"))
    [failed] = shop.fix().actions
    assert (failed.result, "compute.targetPools.removeInstance" in failed.message) == ("failed", True)
    assert (shop.undo(failed.id).result, shop.snapshot()) == ("done", before)


def test_a_repair_from_a_plan_is_not_reversed_from_the_stale_state(shop):
    vm = shop.estate.vm("vm", env="drifted")
    after = shop.estate.attributes(vm) | labelled(env="prod")
    plan = write_plan(shop.estate, [entry(shop.estate.resources[0], ["update"], after=after)])
    [refused] = shop.fix(plans=[plan]).actions
    assert results(shop.fix(plans=[plan], findings=[refused.finding_id])) == DONE
    assert (results(shop.fix()), shop.world[vm]["labels"]) == ([], {"env": "prod"})
    assert json.loads(shop.estate.save().read_text())["serial"] == 1


@pytest.mark.parametrize(("faults", "result"), [([], "refused"), ([Fault("permission-denied", "*Labels")], "failed")])
def test_a_persons_repair_that_wins_the_race_is_not_ours_to_undo(shop, faults, result):
    vm = shop.drift("restore-labels")
    shop.sim.faults += faults
    theirs = {"labels": {"env": "prod", "team": "a"}, "labelFingerprint": "theirs"}
    shop.sim.on_request = lambda _, path: path.endswith("setLabels") and shop.world[vm].update(theirs)
    [action] = shop.fix().actions
    shop.sim.faults.clear()
    assert (action.result, shop.undo(action.id).result) == (result, "refused")


def test_a_global_write_whose_reply_was_lost_is_still_ours(shop):
    shop.world[shop.estate.of_type("google_compute_image", env="prod")].update(labels={}, labelFingerprint="first")
    shop.sim.faults.append(Fault("reset", "*Labels", times=1))
    assert (results(shop.fix()), [write.status for write in shop.writes]) == (DONE, [0, 412])


def test_an_undo_that_loses_the_name_can_be_tried_again(shop):
    template = shop.drift("delete-template")
    [done] = shop.fix().actions
    shop.sim.on_request = lambda method, _: method == "POST" and shop.estate.template("orphan", managed=False)
    assert shop.undo(done.id).result == "failed"
    shop.sim.on_request = None
    del shop.world[template]
    assert shop.undo(done.id).result == "done"


def test_an_entry_is_settled_and_undone_only_where_it_was_made(shop):
    shop.drift("delete-template")
    shop.sim.faults.append(Fault("unavailable", method="DELETE"))
    [failed] = shop.fix().actions
    with Simulator() as shop.sim:
        shop.daemon_scan(mode="disabled")
        assert shop.journal()[0].result == "pending"
        with pytest.raises(LedgerError, match="was made at"):
            shop.undo(failed.id)


def test_a_templates_backup_keeps_what_only_the_beta_api_shows(shop):
    template = shop.drift("delete-template")
    partners = {"x.compute.googleapis.com": {"entries": {"limits": [1]}}}
    beta = {"displayDevice": {"enableDisplay": True}, "partnerMetadata": partners}
    shop.world[template]["properties"] |= beta
    before = shop.snapshot()
    assert (shop.undo(shop.fix().actions[0].id).result, shop.snapshot()) == ("done", before)


def test_a_template_that_a_mig_outside_the_scanned_project_uses_is_no_orphan(shop):
    template = shop.drift("delete-template")
    shop.estate.project = "other"
    shop.estate.vm("vm")
    shop.estate.group("user", template, managed=False)
    assert (found(shop.fix(projects=["acme"])), shop.writes) == ([], [])


@pytest.mark.parametrize("obstacle", ["lock", "denial"])
def test_a_repair_from_a_plan_that_is_not_made_leaves_nothing_absorbed(shop, obstacle):
    vm = shop.estate.vm("vm", env="drifted")
    after = shop.estate.attributes(vm) | labelled(env="prod")
    plan = write_plan(shop.estate, [entry(shop.estate.resources[0], ["update"], after=after)])
    wanted = [shop.fix(plans=[plan]).actions[0].finding_id]
    shop.sim.faults.append(Fault("permission-denied", "*Labels"))
    report = shop.fix(plans=[plan], findings=wanted, meanwhile=lambda: obstacle == "lock" and lock(shop.estate))
    lock(shop.estate).unlink()
    assert (report.actions[0].changed_nothing, shop.timeline.statuses()) == (True, [])


def test_the_journal_gives_the_time_of_the_write(shop, monkeypatch):
    shop.drift("restore-labels")
    real = time.monotonic
    report = shop.fix(meanwhile=lambda: monkeypatch.setattr(time, "monotonic", lambda: real() + 3600))
    assert shop.journal()[0].time - report.started_at >= timedelta(hours=1)
