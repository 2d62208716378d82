"""A seeded walk through repairs, faults, edits, applies, refreshes, locks, spoilt states and crashes."""

import json
import random
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from driftd.gce.writes import Writer
from driftd.sim import Fault
from tests.estate import API, labelled, lock

FAULTS = ["unavailable", "permission-denied", "reset", "partial", "unreachable", "operation-error", "no-effect"]
PATHS = ["*", "*/instances", "*Managers", "*Templates", "*Pools", "*Labels", "*/removeInstance", "*Instances"]
SETTINGS = {"ignore": [{"field": "labels.billing"}]}
POLICY = {"grace": "0s", "template_min_age": "0s", "allow_empty_pool": True}


class Crash(BaseException):
    """Like a kill, it passes every handler."""


class Walk:
    def __init__(self, shop, seed):
        self.shop, self.estate, self.world, self.random = shop, shop.estate, shop.world, random.Random(seed)
        self.vm = self.estate.vm("vm", env="prod", billing="1")
        self.pool = self.estate.pool("lb")
        self.group = self.estate.group("web", self.estate.template("base"), pools=[self.pool], size=2)
        self.estate.attributes(self.group)["target_pools"] = []
        self.owned = {self.estate.template("spare")}
        self.second = [self.estate.resources.pop()]
        self.loose = set()
        self.serial, self.may_write, self.crash = 0, False, None
        self.violations = []
        self.seen_drifted = self.put_right = False
        """Whether a scan saw today's label drift; and whether a person then corrected it behind a refresh."""
        self.write_states()
        shop.sim.on_request = self.inspect
        self.daemon_scan("disabled")

    def write_states(self):
        self.serial += 1
        self.estate.save(serial=self.serial)
        self.estate.save("second.tfstate", lineage="second", resources=self.second)

    # What must hold at the moment of each write.

    def inspect(self, method, path):
        if method == "GET" or path.endswith("listManagedInstances"):
            return
        with closing(sqlite3.connect(self.shop.timeline.ledger)) as ledger:
            entries = [json.loads(text) for (text,) in ledger.execute("SELECT action FROM journal")]
        targets = {
            target
            for entry in entries
            if entry["result"] == "pending"
            for step in entry["steps"]
            for target in (step["subject"], f"{step['subject'].rpartition('/')[0]}/{step['key']}")
        }
        self.expect(self.may_write, "a write without enforce")
        self.expect(targets & {path, path.rpartition("/")[0]}, "a write that was not in the journal")
        if method == "DELETE":
            users = json.dumps([body for name, body in self.world.items() if "instanceTemplates" not in name])
            for name, body in list(self.world.items()):
                if body["id"] == path.rpartition("/")[2]:
                    self.expect(name not in self.owned and f'{name}"' not in users, "a needed template was deleted")

    def expect(self, condition, violation):
        if not condition:
            self.violations.append(violation)

    def daemon_scan(self, mode):
        before = dict(self.world[self.vm].get("labels", {}))
        self.may_write = mode == "enforce"
        with suppress(Crash):
            # Short steps, so that a vanished state's seven days do not run out.
            report = self.shop.daemon_scan(
                after=timedelta(hours=2), mode=mode, states=[self.estate.folder], policy=POLICY, **SETTINGS
            )
            fresh = [f for f in report.findings if f.last_seen == report.started_at and f.status == "open"]
            if not (self.estate.folder / ".terraform.tfstate.lock.info").exists():
                self.seen_drifted |= any(finding.check == "label-drift" for finding in fresh)
        after = self.world[self.vm].get("labels", {})
        self.expect({**before, "env": None} == {**after, "env": None}, "an unmanaged or ignored label was touched")
        self.expect(not self.put_right or after.get("env") == "prod", "a person's repair was reversed")
        self.seen_drifted &= before == after

    # The moves.

    def enforce(self):
        self.daemon_scan("enforce")
        self.shop.sim.faults.clear()
        self.crash = None

    def watch(self):
        self.daemon_scan(self.random.choice(["disabled", "dry-run"]))

    def fault(self):
        self.shop.sim.faults.append(
            Fault(self.random.choice(FAULTS), self.random.choice(PATHS), times=self.random.choice([1, 9]))
        )

    def arm_crash(self):
        self.crash = self.random.choice(["before", "after"])

    def edit_other_labels(self):
        self.world[self.vm].setdefault("labels", {})[self.random.choice(["billing", "theirs"])] = str(
            self.random.random()
        )

    def label_by_hand(self):
        """Drift it if it is right, and put it right if it has drifted."""
        labels, recorded = (
            self.world[self.vm].setdefault("labels", {}),
            self.estate.attributes(self.vm)["labels"]["env"],
        )
        if labels.get("env") != "prod" and (recorded == "prod" or self.seen_drifted):
            labels["env"], self.put_right = "prod", True
        elif recorded == "prod":
            labels["env"], self.put_right, self.seen_drifted = "dev", False, False

    def hide_and_put_right(self):
        for move in (self.apply, self.label_by_hand, self.watch, self.refresh, self.label_by_hand):
            move()

    def refresh(self):
        self.estate.attributes(self.vm).update(labelled(env=self.world[self.vm]["labels"].get("env", ""), billing="1"))
        self.estate.attributes(self.group)["target_pools"] = self.world[self.group].get("targetPools", [])
        self.write_states()

    def apply(self):
        self.world[self.vm]["labels"]["env"], self.seen_drifted = "prod", False
        self.estate.attributes(self.vm).update(labelled(env="prod", billing="1"))
        self.estate.attributes(self.group)["target_pools"] = []
        self.write_states()

    def attach(self):
        self.world[self.group]["targetPools"] = [API + self.pool]

    def leave_template(self):
        self.loose.add(self.estate.template(f"loose-{len(self.loose)}", managed=False))

    def adopt_template(self):
        """Use a loose template, or import it."""
        for template in sorted((self.loose & set(self.world)) - self.owned)[:1]:
            if self.random.random() < 0.5:
                self.estate.group(f"user-{len(self.world)}", template, managed=False)
            else:
                self.owned.add(self.estate.declare("instance_template", template))
                self.write_states()

    def toggle_lock(self):
        held = self.estate.folder / ".terraform.tfstate.lock.info"
        held.unlink() if held.exists() else lock(self.estate)

    def spoil_state(self):
        path = self.estate.folder / "second.tfstate"
        self.random.choice(
            [
                lambda: path.write_text("{"),
                lambda: path.unlink(missing_ok=True),
                lambda: self.estate.save(path.name, lineage="second", resources=[]),
            ]
        )()


MOVES = {
    Walk.enforce: 8,
    Walk.watch: 3,
    Walk.fault: 2,
    Walk.arm_crash: 2,
    Walk.edit_other_labels: 2,
    Walk.label_by_hand: 5,
    Walk.hide_and_put_right: 1,
    Walk.refresh: 3,
    Walk.apply: 2,
    Walk.attach: 1,
    Walk.leave_template: 2,
    Walk.adopt_template: 2,
    Walk.toggle_lock: 0.5,
    Walk.spoil_state: 1,
}


@pytest.mark.parametrize("seed", range(10))
def test_no_interleaving_makes_a_wrong_write(shop, monkeypatch, seed):
    walk, write = Walk(shop, seed), Writer._write

    def crashing(*arguments, **options):
        if walk.crash != "before":
            write(*arguments, **options)
        if walk.crash:
            raise Crash

    monkeypatch.setattr(Writer, "_write", crashing)
    for move in walk.random.choices(list(MOVES), list(MOVES.values()), k=80):
        move(walk)
        assert walk.violations == [], move.__name__
    shop.sim.faults.clear()
    walk.daemon_scan("disabled")
    assert shop.journal()
    assert "pending" not in [entry.result for entry in shop.journal()]
