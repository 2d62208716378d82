"""The seeded walk for `revert`. People edit and apply at any request of a repair, and each write is judged."""

import copy
import json
import random
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

from driftd.sim import Fault
from driftd.sim.compute.paths import Target
from driftd.sim.compute.resources import rewrite
from tests.estate import API, REGION, lock
from tests.repair import revert_estate as build
from tests.repair.repair_driver import Crash
from tests.repair.revert_estate import EVERYONE, OFFICE
from tests.repair.revert_oracle import PORTS, TAGS, admitted, differing, facts

RANGES = [EVERYONE, OFFICE, "10.1.0.0/16", "192.0.2.0/24", "192.0.2.0/25", "203.0.113.0/24"]
FAULTS = ["unavailable", "permission-denied", "reset", "operation-error", "no-effect", "not-ready", "slow-operation"]
FLAT = {"source_ranges": "sourceRanges", "target_tags": "targetTags", "priority": "priority"}
FLAT |= {"description": "description", "timeout_sec": "timeoutSec"}
"""The attributes that an apply or a refresh changes, and that a rule may ignore, with the API's names for them."""


class RevertWalk:
    LENGTH = 14

    def __init__(self, shop, seed):
        self.shop, self.estate, self.world, self.random = shop, shop.estate, shop.world, random.Random(seed)
        self.edits = {}
        """How people edit each resource. A seed has only a few, so that scans are cheap and edits collide."""
        [self.add_firewalls, self.add_armor, self.add_vm, self.add_router][seed % 4]()
        for path in self.edits:
            self.store(path)
        self.declared = copy.deepcopy(self.world)
        self.ignored = self.random.choice([None, "description", "target_tags", "timeout_sec"])
        self.serial, self.violations, self.crash, self.judged = 0, [], None, 0
        self.open, self.wanted, self.scanned_serial, self.is_unattended = set(), {}, 0, False
        self.race, self.due, self.unseen, self.writing, self.may_be_stale = [], [], {}, None, False
        self.lock_file = self.estate.folder / ".terraform.tfstate.lock.info"
        self.write_state()
        shop.sim.on_request = self.inspect

    # The estates.

    def add_firewalls(self):
        stop = {"action": "deny", "ranges": ["10.1.0.0/16"], "priority": self.random.choice([900, 1000, 1100])}
        for path in (build.firewall(self.estate), build.firewall(self.estate, "stop", **stop)):
            self.edits[path] = self.edit_firewall

    def add_armor(self):
        rules = (10, "deny(403)", "192.0.2.0/24"), (20, "allow", OFFICE), (30, "deny(403)", EVERYONE)
        self.policy, backend = build.armor(self.estate, *rules), build.backend(self.estate)
        self.world[backend]["securityPolicy"] = self.estate.attributes(backend)["security_policy"] = API + self.policy
        self.edits |= {self.policy: self.edit_armor, backend: self.edit_backend}

    def add_vm(self):
        self.edits |= {build.vm(self.estate): self.edit_vm, build.firewall(self.estate): self.edit_firewall}

    def add_router(self):
        router = self.estate.live(REGION, "routers", "edge", network=build.NETWORK, nats=[nat("ours")])
        attributes = {"id": "acme/us-central1/edge/ours", "project": "acme", "region": "us-central1", "router": "edge"}
        attributes |= {"name": "ours", "nat_ip_allocate_option": "AUTO_ONLY", "min_ports_per_vm": 64}
        attributes |= {"source_subnetwork_ip_ranges_to_nat": "LIST_OF_SUBNETWORKS", "self_link": None}
        block = {"mode": "managed", "type": "google_compute_router_nat", "name": "ours"}
        self.edits |= {router: self.edit_router, build.firewall(self.estate): self.edit_firewall}
        self.estate.resources.append(block | {"instances": [{"attributes": attributes}]})

    def store(self, path):
        """Give an edited body the defaults and new fingerprints that the API would."""
        rewrite(self.shop.sim, Target.of_resource(path), self.world[path])

    def write_state(self):
        self.serial += 1
        self.state = self.estate.save(serial=self.serial)

    # What must hold of each write.

    def drift(self):
        """The facts that Terraform manages, that differ from state, and that no rule ignores."""
        return {
            (path, field, *rest)
            for path, field, *rest in differing(facts(self.declared), facts(self.world))
            if (field != FLAT.get(self.ignored) or path not in self.world)
            and field != "labels"
            and (field != "nats" or rest[0] == "ours")
        }

    def scanned(self):
        self.open, self.wanted, self.scanned_serial = self.drift(), facts(self.declared), self.serial
        self.due, self.race = self.race, []

    def inspect(self, method, path):
        self.judge_last_write()
        is_in_step = self.serial == self.scanned_serial and not self.lock_file.exists()
        if self.due and (event := self.due.pop()):
            event(self, next((each for each in self.edits if path.startswith(each)), None))
        if method == "GET":
            self.unseen[path], self.may_be_stale = set(), False
            return
        # A request that is sent again follows no new read, so an apply during the first try excuses it too.
        self.expect(is_in_step or self.may_be_stale, "a write from a state that had been replaced or locked")
        self.may_be_stale = True
        with closing(sqlite3.connect(self.shop.timeline.ledger)) as ledger:
            entries = [json.loads(text) for (text,) in ledger.execute("SELECT action FROM journal")]
        pending = [entry["resource"] for entry in entries if entry["result"] == "pending"]
        self.writing = copy.deepcopy(self.world), pending

    def judge_last_write(self):
        if not self.writing:
            return
        (before, pending), self.writing = self.writing, None
        now = facts(self.world)
        changed = differing(facts(before), now)
        paths = {fact[0] for fact in changed}
        self.judged += bool(changed)
        self.expect(len(paths) <= 1, f"one write changed {paths}")
        for path in paths:
            self.expect(any(each.startswith(path) for each in pending), f"{path} was written with no journal entry")
            # Where the API has no fingerprint, nothing can protect an edit between the last read and the write.
            at_risk = {sent_whole(fact) for fact in self.open} & {sent_whole(f) for f in self.unseen.get(path, ())}
            for fact in changed:
                if sent_whole(fact) not in at_risk - {None}:
                    self.expect(fact in self.open, f"{fact} was not open, and became {now.get(fact)}")
                    self.expect(now.get(fact) == self.wanted.get(fact), f"{fact} did not get state's value")
            if self.is_unattended and not any(map(sent_whole, self.unseen.get(path, ()))):
                gained = admitted(self.world) - admitted(before)
                self.expect(not gained, f"an unattended write to {path} let through {sorted(gained)[:2]}")

    def expect(self, condition, violation):
        if not condition:
            self.violations.append(violation)

    def changed_by_hand(self, before):
        changed = differing(before, facts(self.world))
        for path in self.edits:
            self.unseen.setdefault(path, set()).update(changed)

    # What people do. Each is a move, and can also happen just before one of a repair's requests is served.

    def edit(self, path=None):
        path, before = path or self.random.choice(list(self.edits)), facts(self.world)
        if path in self.world:
            self.edits[path](self.world[path])
            self.store(path)
        self.changed_by_hand(before)

    def edit_several(self):
        path = self.random.choice(list(self.edits))
        for _ in range(3):
            self.edit(path)

    def toggle(self, members, choices, least=0):
        member = self.random.choice(choices)
        if member not in members:
            members.append(member)
        elif len(members) > least:
            members.remove(member)

    def edit_firewall(self, body):
        self.random.choice(
            [
                *[lambda: self.toggle(body["sourceRanges"], RANGES, least=1)] * 3,
                lambda: body.update(sourceRanges=[self.random.choice(RANGES)]),
                lambda: self.toggle(body.setdefault("targetTags", []), TAGS),
                lambda: self.toggle((body.get("allowed") or body["denied"])[0]["ports"], [*map(str, PORTS)], least=1),
                lambda: body.update(priority=self.random.choice([800, 900, 1000, 1100, 1200])),
                lambda: body.update(disabled=not body.get("disabled")),
                lambda: body.update(description=self.word()),
            ]
        )()

    def edit_armor(self, body):
        priority, action = self.random.choice([5, 10, 15, 20, 30]), self.random.choice(["allow", "deny(403)"])
        rule = next((each for each in body["rules"] if each["priority"] == priority), None)
        if rule is None:
            body["rules"].append(build.armor_rule(priority, action, self.random.choice(RANGES)))
            return
        self.random.choice(
            [
                lambda: body["rules"].remove(rule),
                lambda: rule.update(action="deny(403)" if rule["action"] == "allow" else "allow"),
                lambda: rule.update(preview=not rule.get("preview")),
                lambda: self.toggle(rule["match"]["config"]["srcIpRanges"], RANGES, least=1),
            ]
        )()

    def edit_backend(self, body):
        body.update(self.random.choice([{"timeoutSec": 99}, {"description": self.word()}, {"securityPolicy": None}]))

    def edit_vm(self, body):
        items, key = body["metadata"].setdefault("items", []), self.random.choice(["startup-script", "a", "b"])
        entry = {"key": key, "value": self.word()}
        self.random.choice(
            [
                *[lambda: body["metadata"].update(items=[*(each for each in items if each["key"] != key), entry])] * 2,
                lambda: self.toggle(body["tags"].setdefault("items", []), TAGS),
                lambda: body.update(deletionProtection=not body.get("deletionProtection")),
                lambda: body.update(labels={"theirs": self.word()}),
            ]
        )()

    def edit_router(self, body):
        name = self.random.choice(["ours", "ours", "theirs", "others"])
        kept = [each for each in body.get("nats", []) if each["name"] != name]
        body["nats"] = kept if self.random.random() < 0.25 else [*kept, nat(name, self.random.choice([128, 256]))]

    def word(self):
        return f"w{self.random.randrange(1000)}"

    def a_firewall(self):
        return self.random.choice([path for path in self.edits if "/firewalls/" in path] or [None])

    def delete(self, _=None):
        before = facts(self.world)
        self.world.pop(self.a_firewall(), None)
        self.changed_by_hand(before)

    def apply(self, _=None):
        """Apply a change of code, which also puts back the rest of that resource."""
        path, before = self.a_firewall() or next(each for each in self.edits if "/backend" in each), facts(self.world)
        self.declared[path]["description"] = self.word()
        if "sourceRanges" in self.declared[path]:
            self.declared[path]["sourceRanges"] = [self.random.choice(RANGES)]
        identity = {key: self.world.get(path, self.declared[path])[key] for key in ("id", "creationTimestamp")}
        self.world[path] = copy.deepcopy(self.declared[path]) | identity
        self.store(path)
        self.changed_by_hand(before)
        self.record(path)

    def refresh(self):
        if (path := self.a_firewall()) in self.world:
            live = copy.deepcopy(self.world[path])
            self.declared[path] |= {key: live.get(key, []) for key in FLAT.values() if key in self.declared[path]}
            self.record(path)

    def record(self, path):
        attributes, body = self.estate.attributes(path), copy.deepcopy(self.declared[path])
        attributes |= {name: body[key] for name, key in FLAT.items() if name in attributes}
        attributes["creation_timestamp"] = self.world[path]["creationTimestamp"]
        self.write_state()

    def apply_elsewhere(self, _):
        self.write_state()

    def take_lock(self, _):
        lock(self.estate)

    # What driftd does, and what is lined up to disturb it.

    def disturb(self):
        events = {None: 9, RevertWalk.edit: 6, RevertWalk.apply: 0.7, RevertWalk.delete: 0.3}
        events |= {RevertWalk.apply_elsewhere: 0.4, RevertWalk.take_lock: 0.4}
        if self.random.random() < 0.6:
            self.race = self.random.choices(list(events), list(events.values()), k=8)
        if self.random.random() < 0.25:
            method, times = self.random.choice(["PATCH", "POST", "*"]), self.random.choice([1, 9])
            where = self.random.choice(["*", f"{self.random.choice(list(self.edits))}*"])
            fault = Fault(self.random.choice(FAULTS), where, method, times, skip=self.random.randrange(2))
            self.shop.sim.faults.append(fault)
        if self.random.random() < 0.15:
            self.crash = self.random.choice(["before", "after"])

    def run(self, how, *, is_unattended, **settings):
        self.is_unattended, report = is_unattended, None
        ignore = [{"field": self.ignored}] if self.ignored else []
        with suppress(Crash):
            report = how(states=[self.state], ignore=ignore, meanwhile=self.scanned, **settings)
        self.judge_last_write()
        self.shop.sim.faults.clear()
        self.crash, self.race, self.due = None, [], []
        self.lock_file.unlink(missing_ok=True)
        return report

    def daemon_scan(self, mode="enforce"):
        policy = {"actions": ["revert"], "grace": "0s", "fields": self.random.choice([[], ["*"], ["*"]])}
        return self.run(self.shop.daemon_scan, is_unattended=True, after=timedelta(hours=9), mode=mode, policy=policy)

    def enforce(self):
        self.edit()
        self.disturb()
        self.daemon_scan()

    def fix_by_name(self, disturb=disturb):
        findings = self.daemon_scan("dry-run").actions
        disturb(self)
        # A scan that cannot see a named finding is an error, so only what comes after the scan may fail.
        faults, self.shop.sim.faults = self.shop.sim.faults, []

        def fix(meanwhile, **settings):
            return self.shop.fix(meanwhile=lambda: (meanwhile(), self.shop.sim.faults.extend(faults)), **settings)

        return self.run(fix, is_unattended=False, findings=[each.finding_id for each in findings])

    def calm_down(self):
        """With nothing in its way, a revert must be made, or the walk would prove nothing."""
        self.ignored = None
        self.apply()
        for path, body in self.world.items():
            if "description" in self.declared[path]:
                body["description"] = "by hand"
        self.fix_by_name(disturb=lambda _: None)
        self.expect(self.judged, "no write was judged")

    MOVES = {enforce: 6, fix_by_name: 1.5, edit: 2, edit_several: 3, delete: 0.5, apply: 1.5, refresh: 0.5}  # noqa: RUF012


def nat(name, ports=64):
    body = {"name": name, "natIpAllocateOption": "AUTO_ONLY", "minPortsPerVm": ports}
    return body | {"sourceSubnetworkIpRangesToNat": "LIST_OF_SUBNETWORKS"}


def sent_whole(fact):
    """Return the piece around a fact that is written whole and has no fingerprint, if there is one."""
    path, field, *rest = fact
    if field == "rules":
        return path, field, rest[0]
    # These go in one PATCH, so that no mix of two writers' lists leaves a rule with no source, which admits everyone.
    if field in ("sourceRanges", "targetTags"):
        return path, "ends"
    return (path, field) if "/firewalls/" in path or field in ("nats", "deletionProtection", "securityPolicy") else None
