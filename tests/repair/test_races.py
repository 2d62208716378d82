"""Repairs against a cloud that others, and Google itself, change at the same time."""

import pytest

from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, lock, stuck_pool
from tests.repair.repair_driver import results

DONE = [("done", None)]


@pytest.mark.parametrize("size", [1, 2, 9, 40])
def test_a_zonal_detach_goes_on_while_google_moves_the_vms(shop, size):
    pool, _ = stuck_pool(shop.estate, ZONE, size)
    before = shop.snapshot()
    [action] = shop.fix().actions
    assert (action.result, shop.world[pool].get("instances", [])) == ("done", [])
    assert 400 in [write.status for write in shop.writes]
    assert (shop.undo(action.id).result, shop.snapshot()) == ("done", before)


@pytest.mark.parametrize("fault", ["not-ready", "rate-limit"])
@pytest.mark.parametrize("path", ["*/setTargetPools", "*/removeInstance"])
def test_a_write_that_is_refused_for_now_is_tried_again(shop, fault, path):
    shop.drift("detach-pool")
    shop.sim.faults.append(Fault(fault, path, times=2))
    assert results(shop.fix()) == DONE


@pytest.mark.parametrize("fault", ["not-ready", "rate-limit"])
def test_a_write_that_had_to_wait_is_checked_again(shop, fault):
    vm = shop.drift("restore-labels")
    shop.sim.faults.append(Fault(fault, "*Labels", times=1))
    shop.sim.on_request = lambda _, path: path.endswith("Labels") and lock(shop.estate)
    assert (results(shop.fix()), shop.world[vm]["labels"]["env"]) == ([("refused", "lock")], "dev")


@pytest.mark.parametrize("fault", ["not-ready", "bad-request", "permission-denied"])
def test_a_detach_that_stops_half_way_says_so(shop, fault):
    shop.drift("detach-pool")
    shop.sim.faults.append(Fault(fault, "*/removeInstance"))
    [action] = shop.fix().actions
    assert (action.result, "Nothing was changed" in action.message) == ("failed", False)
    assert f"Part of the change was made. `driftd undo {action.id}`" in action.message


@pytest.mark.parametrize("scope", [ZONE, REGION])
@pytest.mark.parametrize("is_drained", [False, True])
def test_a_detach_from_another_ledger_just_before_ours_keeps_the_pool_from_being_emptied(shop, scope, is_drained):
    pool, ours = stuck_pool(shop.estate, scope)
    theirs = shop.estate.group("theirs", shop.estate.template("u"), pools=[pool], size=1)
    shop.serve()

    def detach_theirs(method, path):
        if (method, path) == ("GET", ours):
            shop.world[theirs]["targetPools"] = []
            shop.world[pool]["instances"] = shop.world[pool]["instances"][: 2 if is_drained else 3]

    shop.sim.on_request = detach_theirs
    assert (results(shop.fix()), shop.writes) == ([("refused", "empty-pool")], [])


def test_two_regional_detaches_at_one_moment_leave_the_vms_in_the_pool(shop):
    pool, _ = stuck_pool(shop.estate)
    theirs = shop.estate.group("theirs", shop.estate.template("u"), pools=[pool], size=1)
    shop.serve()
    shop.sim.on_request = lambda _, path: path.endswith("setTargetPools") and shop.world[theirs].update(targetPools=[])
    assert (results(shop.fix()), len(shop.world[pool]["instances"])) == ([("failed", None)], 3)


@pytest.mark.parametrize("path", ["*/forwardingRules", "*/instances", "*/listManagedInstances", "*/targetPools"])
def test_a_proxys_json_is_no_empty_list(shop, path):
    stuck_pool(shop.estate, ZONE)
    shop.serve()
    shop.sim.faults.append(Fault("unrelated", path))
    report = shop.fix()
    assert ({gap.reason for gap in report.gaps}, report.actions[0].result, shop.writes) == (
        {"api-error"},
        "refused",
        [],
    )


def test_a_member_list_that_comes_back_blank_does_not_let_a_pool_be_emptied(shop):
    pool, _ = stuck_pool(shop.estate, ZONE)
    shop.sim.abandoned.update(vm.removeprefix(API) for vm in shop.world[pool]["instances"])
    shop.serve()
    assert results(shop.fix()) == [("refused", "empty-pool")]


def test_a_proxys_json_does_not_confirm_a_write(shop):
    shop.drift("remove-pool-member")
    shop.sim.faults += [Fault("no-effect"), Fault("unrelated", "*/targetPools/lb", "GET", skip=1)]
    assert (results(shop.fix()), shop.journal()[0].result) == ([("failed", None)], "pending")


@pytest.mark.parametrize("action", ["detach-pool", "remove-pool-member"])
@pytest.mark.parametrize("change", ["attach", "lock"])
def test_vms_stay_if_terraform_comes_back_between_two_tries(shop, action, change):
    shop.drift(action)
    pool, group = f"projects/acme/{REGION}/targetPools/lb", f"projects/acme/{REGION}/instanceGroupManagers/web"
    shop.sim.faults.append(Fault("not-ready", "*/removeInstance", times=1))

    def interfere(_, path):
        if path.endswith("removeInstance"):
            lock(shop.estate) if change == "lock" else shop.world[group].update(targetPools=[API + pool])

    shop.sim.on_request = interfere
    [ended] = shop.fix(policy={"allow_empty_pool": True}).actions
    assert (ended.result, len(shop.world[pool]["instances"])) == ("failed" if action == "detach-pool" else "refused", 2)


@pytest.mark.parametrize(("left", "result"), [(0, "refused"), (1, "done")])
def test_vms_that_someone_else_took_out_first_are_not_ours_to_put_back(shop, left, result):
    pool = shop.world[shop.drift("remove-pool-member")]
    shop.sim.on_request = lambda _, path: (
        path.endswith("removeInstance") and pool.update(instances=pool["instances"][:left])
    )
    [action] = shop.fix().actions
    shop.undo(action.id)
    assert (action.result, len(pool["instances"])) == (result, left)
