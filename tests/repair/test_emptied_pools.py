"""Two runs with separate ledgers each pass the empty-pool guard, and then both write."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from driftd.engine.pipeline import Scanner
from driftd.ledger.database import Database
from driftd.repair import flows
from driftd.repair.planning import RepairFilter
from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, stuck_pool
from tests.repair.repair_driver import results


def members(shop, pool):
    return {vm.removeprefix(API) for vm in shop.world[pool].get("instances", [])}


class Race:
    """A served pool with our MIG and theirs. Theirs is detached once our write has passed its last check."""

    def __init__(self, shop, action, scope=ZONE, size=2, *, is_drained=False, at=None):
        self.pool, self.group = stuck_pool(shop.estate, scope, size)
        self.ours = members(shop, self.pool)
        theirs = shop.estate.group("theirs", shop.estate.template("u"), pools=[self.pool], size=2, scope=scope)
        their_vms = members(shop, self.pool) - self.ours
        if action == "remove-pool-member":
            shop.world[self.group]["targetPools"] = []
        shop.serve()

        def detach_theirs(_, path):
            if path.endswith(at or ("setTargetPools", "removeInstance")) and shop.world[theirs]["targetPools"]:
                shop.world[theirs]["targetPools"] = []
                if is_drained:
                    shop.world[self.pool]["instances"] = [API + vm for vm in members(shop, self.pool) - their_vms]

        shop.sim.on_request = detach_theirs


@pytest.mark.parametrize("is_drained", [False, True])
@pytest.mark.parametrize(
    ("action", "scope", "size", "at"),
    [
        ("detach-pool", ZONE, 1, None),
        ("detach-pool", ZONE, 40, None),
        ("detach-pool", REGION, 2, None),
        ("detach-pool", REGION, 2, "removeInstance"),
        ("remove-pool-member", ZONE, 2, None),
    ],
)
def test_a_repair_that_left_no_vm_to_serve_is_undone(shop, action, scope, size, at, is_drained):
    race = Race(shop, action, scope, size, is_drained=is_drained, at=at)
    attached = list(shop.world[race.group]["targetPools"])
    [ended] = shop.fix().actions
    repair, undo = shop.journal()

    assert (repair, repair.result, undo.result, undo.undoes) == (ended, "failed", "done", ended.id)
    assert f"undone, as {undo.id}" in ended.message
    assert shop.world[race.group].get("targetPools", []) == attached
    assert race.ours <= members(shop, race.pool)
    assert shop.undo(ended.id).result == "refused"


@pytest.mark.parametrize("size", [1, 9])
def test_two_real_runs_leave_the_pool_with_a_whole_mig(shop, size):
    pool, _ = stuck_pool(shop.estate, ZONE, size)
    second = shop.estate.group("second", shop.estate.template("u"), pools=[pool], size=size, scope=ZONE)
    shop.estate.attributes(second)["target_pools"] = []
    shop.serve()
    config, both, waited = shop.config(), threading.Barrier(2), set()

    def write_together(_, path):
        if path.endswith("setTargetPools") and path not in waited:
            waited.add(path)
            both.wait(90)

    def run(name):
        with closing(Scanner(config, ledger := Database(shop.estate.folder / f"{name}.db"))) as scanner:
            return flows.propose_repairs(scanner, ledger, RepairFilter(names=[name]), now=shop.timeline.now).apply()

    shop.sim.on_request = write_together
    with ThreadPoolExecutor() as threads:
        reports = list(threads.map(run, ["web", "second"]))
    for _ in range(5):
        shop.estate.scan()  # Each read lets a zonal MIG take more of its VMs out.
    undone = [report for report in reports if "undone" in report.actions[0].message]
    assert len(members(shop, pool)) == size * len(undone) > 0


def test_a_vm_that_the_mig_takes_out_during_the_undo_is_put_back_too(shop):
    race = Race(shop, "detach-pool", REGION)
    detach_theirs = shop.sim.on_request

    def drain_late(method, path):
        detach_theirs(method, path)
        if path.endswith("setTargetPools") and shop.writes:
            shop.world[race.pool]["instances"] = []

    shop.sim.on_request = drain_late
    shop.fix()
    assert members(shop, race.pool) == race.ours


def test_it_stands_if_the_pool_may_be_emptied(shop):
    race = Race(shop, "detach-pool", is_drained=True)
    assert (results(shop.fix(policy={"allow_empty_pool": True})), members(shop, race.pool)) == ([("done", None)], set())


def test_an_undo_that_fails_says_how_to_finish_it(shop):
    race = Race(shop, "remove-pool-member", is_drained=True)
    shop.sim.faults.append(Fault("permission-denied", "*/addInstance", times=1))
    [ended] = shop.fix().actions
    assert (ended.result, f"`driftd undo {ended.id}`" in ended.message) == ("failed", True)
    assert (shop.undo(ended.id).result, members(shop, race.pool)) == ("done", race.ours)


def test_a_pool_that_cannot_be_read_afterwards_is_not_reported_as_done(shop):
    Race(shop, "remove-pool-member")
    shop.sim.on_request = lambda _, path: (
        path.endswith("removeInstance") and shop.sim.faults.append(Fault("permission-denied", "*/instances"))
    )
    [ended] = shop.fix().actions
    assert (ended.result, "could not be checked" in ended.message, len(shop.writes)) == ("failed", True, 1)
