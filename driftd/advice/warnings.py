"""The warnings in a finding's advice: its risks, and other drift that its `terraform apply` could hide or destroy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from driftd.advice.attributes import plan_undo
from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.compute.references import links_in
from driftd.catalog.registry import is_kind, kind_of
from driftd.catalog.sets import members_of
from driftd.checks import CHECKS, attributes
from driftd.checks.compute.attachments import DETACHED, STILL_ATTACHED
from driftd.checks.compute.pools import STALE_MEMBER
from driftd.compare.evidence import Evidence
from driftd.model.advice import Command, explained
from driftd.model.findings import Finding, Status
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref
from driftd.model.text import series
from driftd.triage.differences import split
from driftd.triage.risks import UNREAD_POOL, Removal, RiskKind, Risks, empty_pool

_POOL_KINDS = (GROUPS, INSTANCES, POOLS)
_WHY_FIRST = "An apply can hide other drift that it reaches, or replace a resource, so fix that drift first."


def pool_reads(findings: Iterable[Finding], evidence: Evidence) -> set[Read]:
    """Return the reads that show whether the findings' commands would empty a pool."""
    projects = {finding.project for finding in findings if _removals(finding, evidence)}
    return {ListAll(project, kind.name) for project in projects for kind in (FORWARDING_RULES, *_POOL_KINDS)}


class Warnings:
    """The warnings for one scan's findings. ``pool_evidence`` has the answers to ``pool_reads``."""

    def __init__(self, findings: Sequence[Finding], risks: Risks, pool_evidence: Evidence) -> None:
        self._risks, self._evidence, self._pool_evidence = risks, risks.evidence, pool_evidence
        self._all_removals = {removal for finding in findings for removal in _removals(finding, self._evidence)}
        self._open: dict[Ref, list[Finding]] = defaultdict(list)
        for finding in findings:
            if finding.status in (Status.OPEN, Status.PROVISIONAL) and CHECKS[finding.check].absorbs:
                self._open[finding.resource].append(finding)

    def of(self, finding: Finding, commands: Sequence[Command]) -> tuple[str, ...]:
        """Return a sentence for each warning. Advice that changes nothing needs only that of an earlier owner."""
        if finding.status is Status.IGNORED:
            return ()
        programs, risks = {command[0] for command in commands}, self._risks.of(finding)
        if not CHECKS[finding.check].absorbs and programs.isdisjoint(("gcloud", "terraform")):
            return tuple(risk.warning for risk in risks if risk.kind is RiskKind.EARLIER_OWNER)
        skipped = set()
        if finding.status is Status.ABSORBED:
            # The finding itself says so.
            skipped.add(RiskKind.ABSORBED_VALUE)
        if "gcloud" not in programs:
            # Terraform reads the configuration itself. Only gcloud is given values that driftd took from a plan.
            skipped.add(RiskKind.PLAN)
        warnings = [risk.warning for risk in risks if risk.kind not in skipped]
        if finding.status is Status.OPEN and (behind := self._risks.absorbed_behind.get(finding.id)):
            warnings.append(
                f"State has absorbed earlier drift in {series(behind)}, which the cloud still has. It is shown once "
                "this newer drift ends or is accepted."
            )
        if applies := [command for command in commands if command[:2] == ("terraform", "apply")]:
            warnings += (*self._of_same_resource(finding, applies), *self._of_other_resources(finding, applies))
        return (*warnings, *self._of_pools(finding))

    def _of_pools(self, finding: Finding) -> Iterator[str]:
        """Warn if a pool would be left empty once this finding's commands and every other finding's have been run."""
        if own := _removals(finding, self._evidence):
            seen = self._pool_evidence
            pools = sorted({subject if is_kind(subject, POOLS) else Ref(key) for subject, key in own})
            is_read = all(seen.listing(finding.project, kind).complete for kind in _POOL_KINDS)
            if risk := empty_pool(pools, self._all_removals, seen) if is_read else UNREAD_POOL:
                yield risk.warning

    def _of_same_resource(self, finding: Finding, applies: Sequence[Command]) -> Iterator[str]:
        """An apply acts on the whole resource, and so on its other findings too."""
        others = [each for each in self._open.get(finding.resource, ()) if each.check != finding.check]
        if not any("-refresh-only" in command for command in applies):
            others = [each for each in others if self._is_unsafe_to_apply(each)]
        if others:
            checks = series(f"`{each.check}`" for each in others)
            step = f"Fix its {checks} before you apply"
            full = f"{step}: an apply could hide that drift, or replace the resource."
            yield explained(full, brief=f"{step}.", reason=_WHY_FIRST)

    def _of_other_resources(self, finding: Finding, applies: Sequence[Command]) -> Iterator[str]:
        """An apply acts on its whole state, or with ``-target`` on all that the target depends on."""
        if not self._unsafe:
            return
        is_targeted = all(any(flag.startswith("-target=") for flag in command) for command in applies)
        reached = self._dependencies(finding) if is_targeted else self._unsafe
        risky = sorted(ref for ref in reached if ref != finding.resource and self._unsafe.get(ref) == finding.source)
        if risky:
            names = series(f"{kind_of(ref).noun} {ref.name}" for ref in risky)
            step = f"Fix the drift of {names} before you apply"
            full = f"{step}: an apply could hide it, or replace a resource."
            yield explained(full, brief=f"{step}.", reason=_WHY_FIRST)

    def _dependencies(self, finding: Finding) -> set[Ref]:
        """Follow links from the resource, within its state. They stand in for the configuration's dependencies."""
        managed, reached, waiting = self._evidence.estate.managed, {finding.resource}, [finding.resource]
        while waiting:
            if (claim := managed.get(waiting.pop())) and claim.source == finding.source:
                own = claim.resource
                links = {*links_in((own.attributes, own.target, *own.templates, *(own.pools or ())))} - reached
                reached |= links
                waiting += links
        return reached

    @cached_property
    def _unsafe(self) -> dict[Ref, str]:
        """The state of each resource that an apply could replace, or whose drift it could hide."""
        unsafe = (each for own in self._open.values() for each in own if self._is_unsafe_to_apply(each))
        return {each.resource: str(each.source) for each in unsafe}

    def _is_unsafe_to_apply(self, finding: Finding) -> bool:
        is_drift = finding.check in (attributes.DRIFT.name, *attributes.WIDENINGS)
        return is_drift and plan_undo(finding, self._evidence).is_unsafe_to_apply


def _removals(finding: Finding, evidence: Evidence) -> set[Removal]:
    """Return what the finding's commands take out of pools."""
    if finding.status is Status.IGNORED:
        return set()
    if finding.check == STALE_MEMBER.name or (
        finding.check == attributes.DRIFT.name and is_kind(finding.resource, POOLS)
    ):
        # Where the commands also put a VM back, the pool is not left empty.
        surplus = (change.actual for change in finding.changes if change.field == "instances" and not change.expected)
        return {(finding.resource, vm) for vms in surplus for vm in members_of(vms)}
    if finding.check not in (STILL_ATTACHED.name, DETACHED.name):
        return set()
    claim, live = evidence.estate.managed.get(finding.resource), evidence.live(finding.resource)
    if claim and live:
        # The command of either check sets the whole list of pools.
        return {(finding.resource, pool) for pool in live.pools or () if pool not in (claim.resource.pools or ())}
    # This scan did not see the MIG, so only the finding says which pools it would leave.
    differences = split(finding) if finding.check == STILL_ATTACHED.name else ()
    return {(finding.resource, each.member) for each in differences if each.member}
