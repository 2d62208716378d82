"""The risks of acting on a finding. A guard refuses a repair for a risk, and advice warns of the same risk.

Conditions that only ask for a person's consent, such as ``--match``, are not risks. They are in the guards alone.
"""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto

from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.registry import is_kind, kind_of
from driftd.checks import CHECKS, existence
from driftd.checks.compute import access, templates
from driftd.compare.evidence import Evidence
from driftd.compare.firewalls import RULE_LISTS, RULES
from driftd.model.findings import Basis, Finding
from driftd.model.refs import Ref
from driftd.model.resources import Resource, StateVersion
from driftd.model.text import duration, series
from driftd.triage import vanished
from driftd.triage.differences import split

Removal = tuple[Ref, str]
"""A MIG and a pool that it is to leave, or a pool and a VM that it is to lose."""

_GIVE_STATE = "Give driftd that state too. The ledger forgets one that it has not seen for `retention`."


class RiskKind(Enum):
    BUSY_STATE = auto()
    PLAN = auto()
    OLD_COPY = auto()
    ABSORBED_VALUE = auto()
    STALE_FINDING = auto()
    UNREAD_STATE = auto()
    UNKNOWN_IGNORE_CHANGES = auto()
    REPLACED_RESOURCE = auto()
    EARLIER_OWNER = auto()
    POSSIBLE_OWNER = auto()
    YOUNG_TEMPLATE = auto()
    EMPTY_POOL = auto()


@dataclass(frozen=True, slots=True)
class Risk:
    kind: RiskKind
    guard: str
    """The name of the guard that refuses a repair with this risk."""
    refusal: str
    warning: str
    """What advice tells a person who would make the change by hand."""


@dataclass(frozen=True, kw_only=True)
class Risks:
    """The facts of one scan from which each finding's risks follow. States and plans are given by name."""

    evidence: Evidence
    projects: Sequence[tuple[str, Collection[str]]]
    """Each state or plan that was read, with its projects."""
    holders: Mapping[Ref, Sequence[str]]
    """The states and plans that have each resource."""
    plans: Container[str]
    versions: Mapping[str, StateVersion]
    changing: Container[str]
    """States that changed during the scan."""
    old_copies: Container[str]
    """States whose serial is lower than one seen before."""
    absorbed: Collection[tuple[str, str, str | None]]
    """Each resource, field and member whose value in state came from drift, and was not acknowledged."""
    absorbed_behind: Mapping[str, Collection[str]]
    """The fields with absorbed drift that the cloud still has, by the ID of the finding that they belong to."""
    why_code_unread: Callable[[Finding], str | None]
    """Says why the `ignore_changes` of a finding's block could not be read, or returns ``None``."""
    template_min_age: timedelta

    def of(self, finding: Finding) -> list[Risk]:
        """Return a finding's risks, except ``empty_pool``, which depends on what else is changed with it."""
        sorts = (self._of_states, self._of_evidence, self._of_rules, self._of_unmanaged)
        return [risk for sort in sorts for risk in sort(finding)]

    def absorbed_fields(self, ref: Ref) -> list[str]:
        """Return the fields of a resource whose value in state came from drift."""
        return sorted({field for resource, field, _ in self.absorbed if resource == ref})

    def states_behind(self, finding: Finding) -> list[str]:
        """Return the states whose next apply could overturn a finding."""
        return [name for name in self._sources(finding) if name not in self.plans]

    def _sources(self, finding: Finding) -> list[str]:
        refs = (finding.resource, finding.subject, *finding.related)
        names = {name for ref in refs for name in self.holders.get(ref, ())}
        if finding.source and finding.source in self.versions:
            names.add(finding.source)
        if CHECKS[finding.check].needs_every_state:
            # A state that manages nothing yet may be importing anything.
            names |= {name for name, projects in self.projects if finding.project in projects or not projects}
        return sorted(names)

    def _of_states(self, finding: Finding) -> Iterator[Risk]:
        sources = self._sources(finding)
        if busy := [name for name in sources if self.versions[name].lock or name in self.changing]:
            yield Risk(
                RiskKind.BUSY_STATE,
                "lock",
                f"{busy[0]} is {'locked' if self.versions[busy[0]].lock else 'changing'}. "
                "Try again when Terraform has finished.",
                f"Terraform is at work on {series(busy)}, so wait for it and scan again.",
            )
        if finding.basis is Basis.PLAN or any(name in self.plans for name in sources):
            yield Risk(
                RiskKind.PLAN,
                "basis",
                "It rests on a plan, not on state.",
                "This rests on a plan, so check that it is the one to be applied.",
            )
        if older := [name for name in sources if name in self.old_copies]:
            fact = f"{series(older)} has a lower serial than was seen before"
            yield Risk(
                RiskKind.OLD_COPY,
                "basis",
                f"{fact}, so it may be an old copy.",
                f"{fact}, so check that it is not an old copy.",
            )
        differences = split(finding) if self.absorbed else ()
        if any((finding.resource, each.change.field, each.member) in self.absorbed for each in differences):
            yield Risk(
                RiskKind.ABSORBED_VALUE,
                "basis",
                "State took that value from earlier drift. If that was meant, `driftd ack` this finding.",
                "State took the expected value from earlier drift, so the cloud may be the side that is right.",
            )

    def _of_evidence(self, finding: Finding) -> Iterator[Risk]:
        seen = self.evidence
        if finding.last_seen not in (None, seen.now):
            fact = "This scan could not see whether the finding still holds"
            yield Risk(RiskKind.STALE_FINDING, "evidence", f"{fact}. Close its gaps.", f"{fact}, so check that first.")
        if finding.project in seen.estate.uncertain:
            fact = "A state that could not be read may have a say in this project"
            yield Risk(
                RiskKind.UNREAD_STATE,
                "evidence",
                f"{fact}. Mend it, or set its `projects`.",
                f"{fact}, so mend that first.",
            )
        if cause := self.why_code_unread(finding):
            yield Risk(
                RiskKind.UNKNOWN_IGNORE_CHANGES,
                "evidence",
                f"Its block may ignore this change, and its `ignore_changes` is unknown ({cause}).",
                "Its block's `ignore_changes` could not be read, so check that this change is not meant.",
            )
        claim = seen.estate.managed.get(finding.resource) if finding.check != existence.REPLACED.name else None
        if claim and (live := seen.live(finding.resource)) and existence.is_replaced(claim, live, seen):
            yield Risk(
                RiskKind.REPLACED_RESOURCE,
                "evidence",
                "The live resource is not the one that was recorded. Refresh the state.",
                "The live resource is not the one that state recorded, so check that it is Terraform's.",
            )

    def _of_rules(self, finding: Finding) -> Iterator[Risk]:
        """Yield the risk that a policy's extra rule belongs to a state which this scan was not given."""
        if not any(change.field.partition(".")[0] in RULE_LISTS for change in finding.changes):
            return
        seen = self.evidence
        if owners := sorted(
            state.name
            for state in vanished.missed_states(finding.project, seen.estate)
            if any(
                ref.whole == finding.resource and kind_of(ref) in RULES
                for ref in vanished.remaining(state, seen.answers)
            )
        ):
            fact = f"This scan did not read {series(owners)}, which managed a rule of this policy."
            yield Risk(RiskKind.EARLIER_OWNER, "evidence", f"{fact} {_GIVE_STATE}", f"{fact} Scan with it first.")

    def _of_unmanaged(self, finding: Finding) -> Iterator[Risk]:
        """Yield the risks of deleting a resource that no state in this scan manages."""
        if finding.check not in (templates.ORPHANED.name, access.FIREWALL_UNMANAGED.name):
            return
        seen, is_template = self.evidence, finding.check == templates.ORPHANED.name
        live = seen.live(finding.resource) or Resource(finding.resource)
        # The ledger knows only names, and the resource may have been created again since. So the finding stays.
        if owners := templates.remembered_owners(seen, live):
            yield Risk(
                RiskKind.EARLIER_OWNER,
                "template",
                f"The ledger last saw it in {series(owners)}, which this scan did not read. {_GIVE_STATE}",
                f"This scan did not read {series(owners)}, which managed a {'template' if is_template else 'rule'} "
                "of this name. Scan with it first.",
            )
        if not is_template:
            return
        unread = vanished.missed_states(finding.project, seen.estate)
        if missed := [state.name for state in unread if vanished.remaining(state, seen.answers)]:
            yield Risk(
                RiskKind.POSSIBLE_OWNER,
                "template",
                f"{missed[0]} manages resources in {finding.project}, and this scan did not read it. {_GIVE_STATE}",
                f"This scan did not read {series(missed)}, which may manage it.",
            )
        if unlisted := seen.estate.unlisted_workspaces:
            fact = f"Another workspace of {series(unlisted)} may own it, and listing those was denied."
            yield Risk(RiskKind.POSSIBLE_OWNER, "template", f"{fact} Grant s3:ListBucket.", fact)
        age, min_age = seen.now - (live.created or seen.now), duration(self.template_min_age)
        if age <= self.template_min_age:
            fact = f"It {'is' if live.created else 'may be'} younger than {min_age}"
            yield Risk(
                RiskKind.YOUNG_TEMPLATE,
                "template",
                f"It is {duration(age)} old, and remediation.template_min_age is {min_age}.",
                f"{fact}, so whoever made it may not be done with it.",
            )


def empty_pool(pools: Iterable[Ref], removals: Container[Removal], seen: Evidence) -> Risk | None:
    """Return the risk for the first pool that gets traffic, and would have no running VM after all the removals."""
    for pool in filter(None, map(seen.live, pools)):
        running = [live for vm in pool.members if (live := seen.live(vm)) and live.running]
        if any(_stays(vm, pool.ref, removals, seen) for vm in running):
            continue
        rules = seen.listing(pool.ref.project, FORWARDING_RULES)
        served = {rule.target for rule in rules.resources.values()}
        served |= {
            each.target for each in seen.listing(pool.ref.project, POOLS).resources.values() if each.ref in served
        }
        if pool.ref in served or not rules.complete:
            serves = f"A forwarding rule {'serves' if rules.complete else 'may serve'} pool {pool.ref.name}"
            return _empty_pool(f"{serves}, which would be left with no running VM.")
    return None


def _empty_pool(fact: str) -> Risk:
    return Risk(
        RiskKind.EMPTY_POOL,
        "empty-pool",
        f"{fact} To allow that, use --allow-empty-pool or remediation.allow_empty_pool.",
        f"{fact} Give it other VMs first, or its traffic will stop.",
    )


UNREAD_POOL = _empty_pool("A read failed, so the pool may keep no running VM.")


def _stays(vm: Resource, pool: Ref, removals: Container[Removal], seen: Evidence) -> bool:
    """A VM of a MIG that no longer lists the pool does not count: Google or another driftd may be taking it out."""
    group = seen.live(vm.group) if vm.group and is_kind(vm.group, GROUPS) else None
    if group and (pool not in (group.pools or ()) or (group.ref, pool) in removals):
        return False
    return (pool, vm.ref) not in removals
