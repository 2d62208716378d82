"""``revert``: put a resource's drifted fields back to what state says, or create a deleted one again.

Its steps only show and record the change, with secrets masked. What is written comes from ``repair/revert/``.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftd.catalog.registry import kind_of
from driftd.catalog.sets import with_contents
from driftd.checks import attributes, existence
from driftd.compare.comparisons import compare
from driftd.compare.evidence import Evidence
from driftd.model.actions import PRESENT, ActionName, Step, StepTarget
from driftd.model.findings import Finding
from driftd.model.text import count, series
from driftd.repair.actions.repair import Candidate, GuardContext, Repair, numeric_id
from driftd.triage import reverts
from driftd.triage.reverts import Reversal


def _chosen(finding: Finding, evidence: Evidence, globs: Sequence[str]) -> Finding:
    fields = Reversal.of(finding, evidence).chosen(globs)
    return replace(finding, changes=tuple(change for change in finding.changes if change.field in fields))


def _steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    ref, changes = finding.resource, finding.changes
    whole_id = numeric_id(evidence, ref.whole)
    if finding.check == existence.MISSING.name:
        yield Step(StepTarget.RESOURCE, ref, "", None, PRESENT, whole_id)
        claim = evidence.estate.managed[finding.subject]
        values = compare(claim.resource, kind_of(ref).from_api(claim.ref, {}), {})
        shown = attributes.DRIFT.without_secrets(attributes.DRIFT.finding(claim, changes=values), evidence)
        changes = tuple(replace(change, actual=() if change.is_set else None) for change in shown.changes)
    for change in map(with_contents, changes):
        yield Step(StepTarget.FIELD, ref, change.field, change.actual, change.expected, whole_id)


def _summary(steps: tuple[Step, ...]) -> str:
    if steps[0].part is StepTarget.RESOURCE:
        return f"Create this {kind_of(steps[0].subject).noun} again, as state has it."
    return f"Put {count(len(steps), 'field')} back to what state says."


def reversal_of(candidate: Candidate, evidence: Evidence) -> Reversal:
    return Reversal.of(candidate.finding, evidence, [step.key for step in candidate.steps])


def lacks_consent(reversal: Reversal, candidate: Candidate, context: GuardContext) -> str | None:
    """Refuse an ordinary change, unless the finding was named or ``remediation.fields`` allows it.

    No setting lets the daemon open a rule, since someone may have narrowed or deleted it to stop an attack.
    """
    if context.unattended and not reversal.narrows:
        return (
            "Putting it back could let more traffic through, which the daemon never does. "
            f"Run `driftd fix --finding {candidate.finding.id}`."
        )
    if candidate.named or not (fields := reversal.not_allowed(context.policy.fields)):
        return None
    if reversal.live is None:
        fact, names = "driftd creates a deleted resource again only if you ask for that.", [f"{reversal.claim.type}.*"]
    else:
        fact = f"driftd puts back {series(fields)} only if you ask for that."
        if not reversal.narrows:
            fact = f"Putting back {series(fields)} could let more traffic through."
        names = [f"{reversal.claim.type}.{field}" for field in fields]
    return f"{fact} Run `driftd fix --finding {candidate.finding.id}`, or add {series(names)} to remediation.fields."


REPAIRS = tuple(
    Repair(
        name=ActionName.REVERT,
        check=check,
        reads=lambda finding, evidence: Reversal.of(finding, evidence).reads,
        chosen=_chosen,
        steps=_steps,
        step_kinds=(),
        summary=_summary,
        leaves=lambda finding, evidence, steps: reverts.left(finding, evidence, [step.key for step in steps]),
        guards={
            "hazard": lambda candidate, context: reversal_of(candidate, context.evidence).hazard,
            "class": lambda each, context: lacks_consent(reversal_of(each, context.evidence), each, context),
        },
        rereads=False,
    )
    for check in (attributes.DRIFT, attributes.WIDENED, existence.MISSING)
)
