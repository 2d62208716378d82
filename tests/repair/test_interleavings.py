"""A seeded walk through repairs, undos, faults, edits, applies, locks, crashes, and spoilt states, ledgers and clocks.

Each seed walks two estates: the one here, of labels, pools and templates, and the one in revert_walk.py.
WALK_SEEDS=2000 runs that many seeds in place of the usual few, and WALK_SEEDS=500:600 runs that range.
"""

import copy
import json
import os
import random
import sqlite3
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import datetime, timedelta

import pytest

from driftd.engine import pipeline
from driftd.gcp.clients import Clients
from driftd.gcp.writes import ComputeWriter
from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, labelled, lock
from tests.repair.repair_driver import Crash
from tests.repair.revert_walk import RevertWalk

FAULTS = ["unavailable", "permission-denied", "reset", "partial", "unreachable", "operation-error", "no-effect"]
FAULTS += ["unrelated", "not-ready", "rate-limit"]
PATHS = ["*", "*/instances", "*Managers", "*Templates", "*Pools", "*Labels", "*/removeInstance", "*Instances"]
PATHS += ["*/forwardingRules", "*/setTargetPools"]
IGNORE = [{"field": "labels.billing"}, {"check": "target-pool-*", "resource": None}]
MIN_AGE = timedelta(hours=3)
SEEDS = range(*map(int, os.environ.get("WALK_SEEDS", "8").split(":")))
POLICY = {"grace": "0s", "template_min_age": MIN_AGE}


class Walk:
    LENGTH = 36

    def __init__(self, shop, seed):
        self.shop, self.estate, self.world, self.random = shop, shop.estate, shop.world, random.Random(seed)
        self.vm = self.estate.vm("vm", env="prod", billing="1")
        self.pool = self.estate.pool("lb")
        base, scope = self.estate.template("base"), self.random.choice([ZONE, REGION])
        self.group = self.estate.group("web", base, pools=[self.pool], size=3, scope=scope)
        self.estate.attributes(self.group)["target_pools"] = []
        # Its MIG is always due to be detached, which would empty it.
        self.served = self.estate.pool("served")
        self.estate.attributes(self.estate.group("app", base, pools=[self.served], size=1, scope=scope)).update(
            target_pools=[]
        )
        shop.serve("served")
        with self.in_other_project():
            self.estate.group("far", base)
        self.owned = {self.estate.template("spare")}
        self.second = [self.estate.resources.pop()]
        self.loose, self.undone = set(), set()
        self.ledger, self.lost_ledger, self.is_undoing = shop.ledger, None, False
        self.serial, self.may_write, self.crash = 0, False, None
        self.violations = []
        self.seen_drifted = self.put_right = False
        """Whether a scan saw today's label drift; and whether a person then corrected it behind a refresh."""
        self.write_states()
        shop.sim.on_request = self.inspect
        self.daemon_scan("disabled")

    @contextmanager
    def in_other_project(self):
        self.estate.project = "other"
        yield
        self.estate.project = "acme"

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
        if self.is_undoing:
            return
        self.expect(self.may_write, "a write without enforce")
        self.expect(self.lost_ledger is None, "a write from a ledger that was lost")
        self.expect(targets & {path, path.rpartition("/")[0]}, "a write that was not in the journal")
        if method == "DELETE":
            users = json.dumps([body for name, body in self.world.items() if "instanceTemplates" not in name])
            for name, body in list(self.world.items()):
                if body["id"] == path.rpartition("/")[2]:
                    self.expect(name not in self.owned and f'{name}"' not in users, "a needed template was deleted")
                    self.expect(name not in self.undone, "an undone deletion was made again")
                    age = self.shop.sim.clock() - datetime.fromisoformat(body["creationTimestamp"])
                    self.expect(age > MIN_AGE, "a young template was deleted")

    def expect(self, condition, violation):
        if not condition:
            self.violations.append(violation)

    def daemon_scan(self, mode, source=None, **settings):
        before = dict(self.world[self.vm].get("labels", {}))
        self.may_write = mode == "enforce"
        with suppress(Crash):
            report = self.shop.daemon_scan(
                after=timedelta(hours=1),
                mode=mode,
                states=[source or self.estate.folder],
                policy=POLICY,
                ledger=self.ledger,
                ignore=IGNORE,
                **settings,
            )
            ignored = [f.check for f in report.findings if f.status == "ignored"]
            self.expect(not any(check.startswith("target-pool") for check in ignored), "a blank rule matched")
            fresh = [f for f in report.findings if f.last_seen == report.started_at and f.status == "open"]
            is_locked = (self.estate.folder / ".terraform.tfstate.lock.info").exists()
            if not (is_locked or self.lost_ledger or str(source).endswith(".backup")):
                self.seen_drifted |= any(finding.check == "label-drift" for finding in fresh)
        after = self.world[self.vm].get("labels", {})
        self.expect({**before, "env": None} == {**after, "env": None}, "an unmanaged or ignored label was touched")
        self.expect(not self.put_right or after.get("env") == "prod", "a person's repair was reversed")
        self.expect(after.get("env") != "ancient", "a wrong copy of the state was enforced")
        self.expect(self.world[self.served].get("instances"), "a served pool was emptied")
        self.seen_drifted &= before == after

    # The moves.

    def enforce(self, source=None, **settings):
        self.daemon_scan("enforce", source, **settings)
        self.shop.sim.faults.clear()
        self.crash = None

    def enforce_with_a_state_left_out(self):
        self.enforce(self.estate.folder / "terra*.tfstate")

    def enforce_in_one_project(self):
        self.enforce(projects=["acme"])

    def wrong_copy(self, name, serial):
        resources = copy.deepcopy(self.estate.resources)
        resources[0]["instances"][0]["attributes"].update(labelled(env="ancient"))
        return self.estate.save(name, serial=serial, resources=resources)

    def enforce_from_a_backup(self):
        self.enforce(self.wrong_copy("terraform.tfstate.backup", 0))

    def enforce_with_a_disagreeing_copy(self):
        twin = self.wrong_copy("a.tfstate", self.serial)
        self.enforce()
        twin.unlink()

    def enforce_with_a_folder_unmounted(self):
        """A state that the ledger has never seen, behind a link that leads nowhere."""
        template = self.estate.template(f"unseen-{len(self.world)}", managed=False)
        self.owned.add(template)
        (link := self.estate.folder / "unmounted").symlink_to("nowhere")
        self.enforce()
        self.shop.timeline.now += MIN_AGE
        self.enforce()
        link.unlink()
        del self.world[template]

    def enforce_without_the_ledger(self):
        path = self.shop.timeline.ledger
        self.lost_ledger = path.read_bytes()
        path.unlink()
        self.enforce()
        path.write_bytes(self.lost_ledger)
        self.lost_ledger = None

    def undo_a_deletion(self):
        deletions = [entry for entry in self.shop.journal() if entry.action == "delete-template"]
        for entry in deletions[-1:]:
            self.is_undoing, self.crash = True, None
            if self.shop.undo(entry.id).result == "done":
                self.undone.add(entry.resource)
            self.is_undoing = False

    def set_the_clock(self):
        """Wrong if it is right, and right if it is wrong."""
        self.shop.jump(-self.shop.skew or timedelta(days=self.random.choice([8, 40, -8])))

    def calm_down(self):
        self.shop.sim.faults.clear()
        self.crash = None
        (self.estate.folder / ".terraform.tfstate.lock.info").unlink(missing_ok=True)
        self.apply()
        self.attach()
        self.enforce()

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
        template = self.estate.template(f"loose-{len(self.loose)}", managed=False)
        self.world[template]["creationTimestamp"] = self.shop.sim.clock().isoformat()
        self.loose.add(template)

    def adopt_template(self):
        """Use a loose template, or import it."""
        for template in sorted((self.loose & set(self.world)) - self.owned)[:1]:
            if self.random.random() < 0.6:
                with self.random.choice([self.in_other_project, nullcontext])():
                    self.estate.group(f"user-{self.random.random()}", template, managed=False)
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

    MOVES = {  # noqa: RUF012
        enforce: 6,
        enforce_with_a_state_left_out: 1,
        enforce_in_one_project: 1,
        enforce_from_a_backup: 0.7,
        enforce_with_a_disagreeing_copy: 0.5,
        enforce_with_a_folder_unmounted: 0.3,
        enforce_without_the_ledger: 0.5,
        undo_a_deletion: 1.5,
        set_the_clock: 1,
        watch: 2,
        fault: 2,
        arm_crash: 2,
        edit_other_labels: 2,
        label_by_hand: 5,
        hide_and_put_right: 1,
        refresh: 3,
        apply: 2,
        attach: 1,
        leave_template: 2,
        adopt_template: 2,
        toggle_lock: 0.5,
        spoil_state: 1,
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [Walk, RevertWalk], ids=["others", "revert"])
def test_no_interleaving_makes_a_wrong_write(shop, monkeypatch, kind, seed):
    # Kept from scan to scan, as the daemon keeps them.
    clients = Clients(shop.config().compute)
    monkeypatch.setattr(pipeline, "Clients", lambda *_: clients)
    walk, write = kind(shop, seed), ComputeWriter._make

    def crashing(*arguments, **options):
        if walk.crash != "before":
            write(*arguments, **options)
        if walk.crash:
            raise Crash

    monkeypatch.setattr(ComputeWriter, "_make", crashing)
    for move in walk.random.choices(list(kind.MOVES), list(kind.MOVES.values()), k=kind.LENGTH):
        move(walk)
        assert walk.violations == [], move.__name__
    # A walk in which nothing could be written would prove nothing.
    walk.calm_down()
    assert walk.violations == []
    assert shop.journal()
    assert "pending" not in [entry.result for entry in shop.journal()]
