"""Hold each `code-not-applied` finding against a real `terraform plan -refresh=false`."""

import copy
import json
from dataclasses import dataclass

from driftd.model.addresses import without_indices
from driftd.sim import Simulator
from tests import estate
from tests.e2e.code_edits import edited, seeded_edits
from tests.e2e.terraform import Terraform

# This stands in for an attribute where a whole object is created or destroyed.
WHOLE = "(object)"
# driftd has this one name for the attributes that together tell a part, such as an IAM member, from its siblings.
KEY = "key"


class CheckedTerraform(Terraform):
    """After each apply, this checks that the code raises nothing."""

    def __init__(self, sim, root, **options):
        super().__init__(sim, root, **options)
        self.sim = sim

    def apply(self):
        super().apply()
        assert not (differences := self.reported()), differences

    def reported(self):
        """Each address and top-level attribute where driftd says that the code is not applied."""
        # A copy of the cloud answers, since tests count and delay the requests to their own.
        with Simulator() as sim:
            sim.world, sim.grouped = copy.deepcopy((self.sim.world, self.sim.grouped))
            report = estate.scan(sim.url, [], repos=[str(self.folder)])
        return {
            (finding.address, attribute)
            for finding in report.findings
            if finding.check == "code-not-applied"
            for attribute in (change.attribute for change in finding.changes)
        }

    def planned(self):
        """The same, as Terraform has it."""
        return _differences(self._plan())

    def _plan(self):
        self.run("plan", "-refresh=false", "-out=plan.bin")
        changes = json.loads(self.show("plan.json", "plan.bin").read_text())["resource_changes"]
        return {each["address"]: each | each["change"] for each in changes}

    def judge(self, places):
        """Each edit has a place, which is its block and top-level attribute. One that the plan ignores is dropped."""
        plan = self._plan()
        planned = _differences(plan)
        moved = {each.get("previous_address"): address for address, each in plan.items()}
        reported = {(moved.get(address, address), attribute) for address, attribute in self.reported()}
        for address in [address for address, attribute in reported if attribute == KEY]:
            if replacing := {(address, path[0]) for path in plan[address].get("replace_paths", ())} & planned:
                reported = reported - {(address, KEY)} | replacing
        real = set(places) & _in_blocks(planned)
        return Verdict(false=reported - planned, found=real & _in_blocks(reported), missed=real - _in_blocks(reported))

    def judge_seeded_edits(self, seed):
        edits = seeded_edits(self.folder, seed)
        with edited(edits):
            return self.judge((edit.block, edit.attribute) for edit in edits)


@dataclass(frozen=True)
class Verdict:
    false: set
    found: set
    missed: set

    def check(self, *, at_least):
        assert self.false == set(), sorted(self.false)
        assert len(self.found) >= max(at_least, 0.9 * len(self.found | self.missed)), sorted(self.missed)


def _differences(plan):
    return {(address, attribute) for address, change in plan.items() for attribute in _changed(change)}


def _changed(change):
    """A value that the plan does not know yet is no difference: it would excuse any finding on a replaced object."""
    before, after = change["before"], change["after"]
    if change["actions"] in (["no-op"], ["forget"], ["read"]):
        return []
    if before is None or after is None:
        return [WHOLE]
    return [name for name in after if not _is_same(before.get(name), after[name], change["after_unknown"].get(name))]


def _is_same(before, after, unknown):
    if unknown is True:
        return True
    if isinstance(before, dict) and isinstance(after, dict):
        return all(_is_same(before.get(key), after.get(key), (unknown or {}).get(key)) for key in before | after)
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return all(map(_is_same, before, after, unknown or [None] * len(after)))
    return (before or None) == (after or None)


def _in_blocks(differences):
    return {(without_indices(address), attribute) for address, attribute in differences}
