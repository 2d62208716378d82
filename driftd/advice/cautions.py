"""What a guard would refuse a repair for, told to whoever would make the change by hand.

The guards that only ask for a person's consent have no caution: whoever runs the command gives it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from driftd.advice.cures import cure_of
from driftd.catalog import kind_of
from driftd.catalog.compute.references import links_in
from driftd.checks import CHECKS, attributes, existence
from driftd.checks.compute import access, templates
from driftd.config.schema import Config
from driftd.engine.block_rules import BlockRules
from driftd.engine.outcome import ScanResult
from driftd.model.findings import Basis, Finding, Status
from driftd.model.refs import Ref
from driftd.model.text import duration, series
from driftd.triage import vanished
from driftd.triage.differences import split

_WRITERS = ("gcloud", "terraform")


class Cautions:
    def __init__(self, config: Config, scan: ScanResult) -> None:
        snapshot = scan.snapshot
        self._evidence, self._min_age = snapshot.evidence, config.remediation.template_min_age
        self._old_copies = set(snapshot.rolled_back)
        self._busy = {state.source for state in snapshot.busy}
        self._busy |= {item.name for item in snapshot.items if item.version and item.version.lock}
        self._blocks = BlockRules(config, snapshot)
        absorbed = scan.memory.absorbed_values
        self._absorbed = {(each.resource, each.difference.change.field, each.difference.member) for each in absorbed}
        self._open: dict[Ref, list[Finding]] = defaultdict(list)
        for finding in scan.report.findings:
            if finding.status in (Status.OPEN, Status.PROVISIONAL) and CHECKS[finding.check].absorbs:
                self._open[finding.resource].append(finding)

    def added(self, finding: Finding) -> Finding:
        """With the cautions ahead of its advice, if that is to change something."""
        programs = {command[0] for command in finding.commands}
        if finding.status is Status.IGNORED or (programs.isdisjoint(_WRITERS) and not CHECKS[finding.check].absorbs):
            return finding
        said = [*self._of_states(finding), *self._of_evidence(finding), *self._of_other_findings(finding)]
        said += self._of_other_resources(finding)
        if finding.check == templates.ORPHANED.name:
            said += self._of_deletion(finding)
        if finding.check == access.FIREWALL_UNMANAGED.name:
            said += self._of_earlier_owners(finding)
        # Terraform reads the configuration itself, and gcloud is given what driftd took from the plan.
        if finding.basis is Basis.PLAN and "gcloud" in programs:
            said.append("This rests on a plan, so check that it is the one to be applied.")
        return replace(finding, advice=" ".join([*said, finding.advice])) if said else finding

    def _of_states(self, finding: Finding) -> Iterator[str]:
        estate = self._evidence.estate
        sources = {c.source for ref in (finding.subject, *finding.related) for c in estate.owners.get(ref, ())}
        sources.update(filter(None, [finding.source]))
        if CHECKS[finding.check].needs_every_state:
            sources |= {state.source for state in estate.states if finding.project in state.projects}
        if busy := sorted(sources & self._busy):
            yield f"Terraform is at work on {series(busy)}, so wait for it and scan again."
        if older := sorted(sources & self._old_copies):
            yield f"{series(older)} has a lower serial than was seen before, so check that it is not an old copy."
        if finding.project in estate.uncertain:
            yield "A state that could not be read may have a say in this project, so mend that first."
        if self._blocks.why_unread(finding):
            yield "Its block's `ignore_changes` could not be read, so check that this change is not meant."

    def _of_evidence(self, finding: Finding) -> Iterator[str]:
        seen, ref = self._evidence, finding.resource
        if finding.last_seen and finding.last_seen < seen.now:
            yield "This scan could not see whether the finding still holds, so check that first."
        claim, live = seen.estate.managed.get(ref), seen.live(ref) if ref else None
        if finding.check != existence.REPLACED.name and claim and live and existence.is_replaced(claim, live):
            yield "The live resource is not the one that state recorded, so check that it is Terraform's."
        differences = split(finding) if self._absorbed and finding.status is not Status.ABSORBED else ()
        if any((ref, each.change.field, each.member) in self._absorbed for each in differences):
            yield "State took the expected value from earlier drift, so the cloud may be the side that is right."

    def _of_other_findings(self, finding: Finding) -> Iterator[str]:
        """An apply acts on the whole resource."""
        applies = [command for command in finding.commands if command[:2] == ("terraform", "apply")]
        others = [each for each in self._open.get(finding.resource, ()) if each.check != finding.check]
        if not any("-refresh-only" in command for command in applies):
            others = [each for each in others if applies and _is_at_risk(each)]
        if others:
            checks = series(f"`{each.check}`" for each in others)
            yield f"See to its {checks} first: this apply could hide that drift, or replace the resource for it."

    def _of_other_resources(self, finding: Finding) -> Iterator[str]:
        """An apply takes in its whole state, or with ``-target`` what that depends on."""
        applies = [command for command in finding.commands if command[:2] == ("terraform", "apply")]
        if not (applies and self._at_risk):
            return
        is_targeted = all(any(flag.startswith("-target=") for flag in command) for command in applies)
        reached = self._linked_from(finding) if is_targeted else self._at_risk
        risky = sorted(ref for ref in reached if ref != finding.resource and self._at_risk.get(ref) == finding.source)
        if risky:
            names = series(f"{kind_of(ref).noun} {ref.name}" for ref in risky)
            yield f"See to the drift of {names} first: this apply could hide that too, or replace what has it."

    def _linked_from(self, finding: Finding) -> set[Ref]:
        """At any remove within its state. Links stand in for the configuration's dependencies."""
        managed, reached, waiting = self._evidence.estate.managed, {finding.resource}, [finding.resource]
        while waiting:
            if (claim := managed.get(waiting.pop())) and claim.source == finding.source:
                own = claim.resource
                links = {*links_in((own.attributes, own.target, *own.templates, *(own.pools or ())))} - reached
                reached |= links
                waiting += links
        return reached

    @cached_property
    def _at_risk(self) -> dict[Ref, str]:
        """With its state, each resource that an apply could replace, or whose drift it could hide."""
        return {ref: str(each.source) for ref, own in self._open.items() for each in own if _is_at_risk(each)}

    def _of_earlier_owners(self, finding: Finding) -> Iterator[str]:
        """The finding stays, since the ledger knows only a name: the rule may have been widened or made anew since."""
        if names := [
            state.name for state in self._evidence.estate.unread_states if finding.resource in state.resources
        ]:
            yield f"This scan did not read {series(names)}, which managed a rule of this name. Scan with it first."

    def _of_deletion(self, finding: Finding) -> Iterator[str]:
        seen = self._evidence
        live = seen.live(finding.resource)
        if live and live.created and seen.now - live.created <= self._min_age:
            yield f"It is younger than {duration(self._min_age)}, so whoever made it may not be done with it."
        missed = [
            state.name
            for state in vanished.missed_states(finding.project, seen.estate)
            if vanished.remaining(state, seen.answers)
        ]
        if missed:
            yield f"This scan did not read {series(missed)}, which may manage it."


def _is_at_risk(finding: Finding) -> bool:
    if finding.check not in (attributes.DRIFT.name, attributes.WIDENED.name):
        return False
    cure = cure_of(finding)
    return bool(cure.left or cure.replacing)
