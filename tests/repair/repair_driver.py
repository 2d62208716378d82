"""Repairs on a test estate, on the timeline's clock."""

import copy
from contextlib import closing
from datetime import timedelta

from driftd import Config
from driftd.engine.pipeline import Scanner
from driftd.ledger import journal
from driftd.ledger.database import Database
from driftd.repair import flows
from driftd.repair.planning import RepairFilter
from driftd.repair.undo import undo
from tests.estate import API, QUICK, REGION, stuck_pool

ACTIONS = ["detach-pool", "remove-pool-member", "restore-labels", "delete-template"]
SCHEDULING = {
    "automaticRestart": True,
    "onHostMaintenance": "MIGRATE",
    "preemptible": False,
    "provisioningModel": "STANDARD",
}
KNOWN = {"ignore_changes_known": True}
POLICY = {"actions": ACTIONS, "match": ["*"], "complete_projects": ["acme"]}


class Crash(BaseException):
    """Like a kill, it passes every handler."""


def results(report):
    return [(action.result, action.guard) for action in report.actions]


def essence(value):
    """A cloud, apart from IDs, times, fingerprints, order and what is empty."""
    if isinstance(value, list):
        return sorted(map(essence, value), key=repr)
    if not isinstance(value, dict):
        return value
    skipped = ("id", "creationTimestamp", "fingerprint", "labelFingerprint", "kind")
    return {key: kept for key, item in value.items() if key not in skipped and (kept := essence(item)) not in ([], {})}


class RepairDriver:
    def __init__(self, estate, timeline):
        self.estate, self.timeline, self.sim, self.world = estate, timeline, estate.sim, estate.world
        self.skew = timedelta(0)
        """How far the timeline's clock is ahead of the API's."""
        self.sim.clock = self.sim.date = lambda: timeline.now - self.skew

    def config(self, states=None, policy=None, **more):
        return Config(
            states=[KNOWN | (s if isinstance(s, dict) else {"source": str(s)}) for s in states or [self.estate.save()]],
            compute={"endpoint": self.sim.url, **QUICK},
            remediation=POLICY | (policy or {}),
            **more,
        )

    @property
    def ledger(self):
        return Database(self.timeline.ledger)

    def fix(self, *, actions=None, findings=(), plans=(), meanwhile=lambda: None, **settings):
        self.timeline.now += timedelta(minutes=5)
        with closing(Scanner(self.config(**settings), ledger := self.ledger)) as scanner:
            wanted = RepairFilter(actions, findings)
            proposal = flows.propose_repairs(
                scanner, ledger, wanted, now=self.timeline.now, plans=list(map(str, plans))
            )
            meanwhile()
            return proposal.apply()

    def daemon_scan(
        self,
        *,
        after=timedelta(minutes=5),
        mode="enforce",
        policy=None,
        ledger=None,
        meanwhile=lambda: None,
        **settings,
    ):
        self.timeline.now += after
        config = self.config(policy={"mode": mode} | (policy or {}), **settings)
        with closing(Scanner(config, ledger := ledger or self.ledger)) as scanner:
            return flows.scan_and_repair(scanner, ledger, self.timeline.now, before_writing=lambda _: meanwhile())

    def undo(self, action_id):
        config = Config(compute={"endpoint": self.sim.url, **QUICK})
        return undo(config, self.ledger, action_id, lambda _: True, self.timeline.now)

    def journal(self):
        with self.ledger.transaction() as connection:
            return journal.load(connection)

    @property
    def writes(self):
        return [request for request in self.sim.requests if request.is_write]

    def snapshot(self):
        return essence(copy.deepcopy(self.world))

    def drift(self, action):
        """Plant what an action repairs, and return the resource."""
        estate = self.estate
        if action == "restore-labels":
            vm = estate.vm("vm", env="prod", team="a")
            self.world[vm].update(labels={"env": "dev", "theirs": "x"}, labelFingerprint="first")
            return vm
        if action == "delete-template":
            estate.template("kept")
            metadata = {"items": [{"key": "k", "value": "hush"}]}
            return estate.template("orphan", managed=False, metadata=metadata, scheduling=SCHEDULING)
        pool, group = stuck_pool(estate)
        if action == "remove-pool-member":
            self.world[group]["targetPools"] = []
        return group if action == "detach-pool" else pool

    def serve(self, name="lb"):
        self.estate.live(REGION, "forwardingRules", name, target=f"{API}projects/acme/{REGION}/targetPools/{name}")

    def jump(self, span):
        """Move this machine's clock, and not the API's."""
        self.timeline.now += span
        self.skew += span
