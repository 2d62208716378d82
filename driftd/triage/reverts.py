"""Decide which of a finding's changes `revert` may put back, and which of them need the user to name it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from driftd.catalog.registry import kind_of, read_for
from driftd.catalog.revert import classes, hazards
from driftd.catalog.revert.classes import Class, Verdict
from driftd.catalog.tree import UNKNOWN
from driftd.catalog.undoing import undone
from driftd.checks.existence import MISSING
from driftd.compare import closing
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.findings import Basis, Finding
from driftd.model.globs import matches
from driftd.model.reads import UNASKED, Answer, Read
from driftd.model.resources import Claim, Resource
from driftd.model.text import series
from driftd.triage.risks import Risks

ONLY_COMPUTE = "driftd writes only Compute Engine resources. Follow the finding's advice."
EXISTENCE = Change("resource", "present", None)
"""This change stands for a resource that was deleted."""


@dataclass(frozen=True)
class Reversal:
    """Some changes of one managed resource, and what putting them back would make of it."""

    claim: Claim
    changes: tuple[Change, ...]
    live: Resource | None
    """``None`` if the resource was deleted."""
    after: Resource
    answers: Mapping[Read, Answer]

    @classmethod
    def of(cls, finding: Finding, evidence: Evidence, fields: Collection[str] | None = None) -> "Reversal":
        """Return the reversal of a finding that has no ``obstacle``, or of only these fields of it."""
        claim = evidence.estate.managed[finding.subject]
        if finding.check == MISSING.name or (live := evidence.live(claim.ref)) is None:
            return cls(claim, (EXISTENCE,), None, claim.resource, evidence.answers)
        changes = tuple(change for change in finding.changes if fields is None or change.field in fields)
        after = undone(live, (edit for change in changes for edit in change.edits))
        return cls(claim, changes, live, after or _with_declared(live, claim, changes), evidence.answers)

    @property
    def is_indivisible(self) -> bool:
        """A rule that is put back in part could let through what neither state nor the cloud does."""
        return kind_of(self.claim.ref) in closing.FILTERS

    @property
    def is_wider_than_both(self) -> bool:
        """Whether a rule that keeps its accepted changes would let more through than in state and than it does now."""
        edits = (edit for change in self.changes for edit in change.edits)
        return self.live is not None and closing.is_wider_than_both(self.claim.resource, self.live, self.after, edits)

    @property
    def reads(self) -> list[Read]:
        """The reads of other resources on which ``verdicts`` and ``hazard`` rest."""
        if self.live is None:
            return []
        return [*closing.neighbours_read(self.live, self.after), *hazards.reads(self.live, self.after)]

    @property
    def hazard(self) -> str | None:
        return hazards.of(self.live, self.after, self.answers) if self.live else hazards.of_creating(self.after)

    @cached_property
    def narrows(self) -> bool:
        """Whether the rules, or the policies that are attached, will certainly let no more traffic through."""
        if self.is_indivisible:
            return closing.only_closes(self.live, self.after, self.answers.get(read_for(self.claim.ref), UNASKED))
        # A VM's tags choose the rules that apply to it, so adding one can allow traffic and removing one can too.
        if any(change.field == "tags" for change in self.changes):
            return False
        # Attaching a security policy is sure to filter more only where there is none now.
        return not any(change.actual for change in self.changes if change.field.endswith("security_policy"))

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """The class of each change, by its field."""
        if self.live is None:
            return {EXISTENCE.field: classes.classify_missing(self.claim.type)}
        return {
            change.field: classes.classify(self.claim.type, change, self.changes, narrows=self.narrows)
            for change in self.changes
        }

    @property
    def never(self) -> list[str]:
        """The fields that nobody may put back."""
        return [field for field, verdict in self.verdicts.items() if verdict.class_ is Class.NEVER]

    def not_allowed(self, globs: Sequence[str]) -> list[str]:
        """Return the ordinary fields for which no glob matches ``TYPE.FIELD``."""
        return [
            field
            for field, verdict in self.verdicts.items()
            if verdict.class_ is Class.ORDINARY and not any(_covers(g, self.claim.type, field) for g in globs)
        ]

    def chosen(self, globs: Sequence[str]) -> list[str]:
        """Return the fields to put back. If the globs allow too little, it is those that naming the finding would."""
        never, not_allowed = self.never, self.not_allowed(globs)
        possible = [field for field in self.verdicts if field not in never]
        allowed = [field for field in possible if field not in not_allowed]
        return possible if self.is_indivisible or not allowed else allowed

    def why_never(self) -> str:
        """Say why the ``never`` fields are not put back, in a sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for field in self.never:
            by_reason.setdefault(self.verdicts[field].reason, []).append(field)
        if self.live is None:
            return f"driftd does not create this {kind_of(self.claim.ref).noun} again. {next(iter(by_reason))}."
        return " ".join(f"driftd does not put back {series(each)}. {reason}." for reason, each in by_reason.items())


def obstacle(finding: Finding, risks: Risks) -> str | None:
    """Return why nothing of a finding can be reverted, whoever asks."""
    if not finding.resource:
        return ONLY_COMPUTE
    evidence = risks.evidence
    claim = evidence.estate.managed.get(finding.subject)
    if finding.basis is Basis.HISTORY:
        return "State has absorbed the change, so it no longer has the values to put back. Follow the advice."
    if claim is None or (finding.check != MISSING.name and evidence.live(claim.ref) is None):
        return "This scan could not compare the resource with its state. Close its gaps."
    for each in claim.joined or (claim,):
        if each.basis is Basis.PLAN:
            return "It rests on a plan, and `revert` writes only what a state says. Give the state without the plan."
        if risks.versions[each.source].id is None:
            return "Its state can be read only once, and `revert` must read it again. Give it as a file or a backend."
    reversal = Reversal.of(finding, evidence)
    if reversal.never and len(reversal.never) == len(reversal.changes):
        return f"{reversal.why_never()} Follow the advice."
    if reversal.never and reversal.is_indivisible:
        return f"{reversal.why_never()} A {kind_of(claim.ref).noun} is never put back in part. Follow the advice."
    if reversal.is_wider_than_both:
        return (
            "Some of its changes are accepted, and putting back only the others would let through traffic that neither "
            "state nor the cloud does. Follow the advice."
        )
    if reversal.live is None and claim.ref != claim.ref.whole and _is_parent_gone(claim, evidence):
        return f"Its {kind_of(claim.ref.whole).noun} is gone too. Run `terraform apply`."
    return None


def left(finding: Finding, evidence: Evidence, fields: Collection[str]) -> str:
    """Say what is left of a finding once these fields are put back, or return an empty text."""
    if (reversal := Reversal.of(finding, evidence)).live is None:
        return ""
    sentences = [reversal.why_never()] if reversal.never else []
    if rest := [field for field in reversal.verdicts if field not in fields and field not in reversal.never]:
        sentences.append(f"That leaves {series(rest)}, which `driftd fix --finding {finding.id}` puts back.")
    return " ".join(sentences)


def _is_parent_gone(claim: Claim, evidence: Evidence) -> bool:
    return evidence.answers.get(read_for(claim.ref.whole), UNASKED).rules_out(claim.ref.whole)


def _covers(glob: str, type_name: str, field: str) -> bool:
    """A glob for a block covers the fields in it, and an index need not be spelled."""
    steps = field.split(".")
    spellings = (steps, [step for step in steps if not step.isdecimal()])
    return any(
        matches(glob, ".".join((type_name, *path[:end]))) for path in spellings for end in range(1, len(path) + 1)
    )


def _with_declared(live: Resource, claim: Claim, changes: Sequence[Change]) -> Resource:
    """Return the resource with state's whole value for each changed attribute, since a masked edit has no value."""
    names = {change.field.partition(".")[0] for change in changes}
    sides = zip(kind_of(live.ref).attributes.children, claim.resource.attributes, live.attributes, strict=True)
    values = tuple(want if node.name in names and want is not UNKNOWN else have for node, want, have in sides)
    return structs.replace(live, attributes=values)
