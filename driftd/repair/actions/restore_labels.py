"""``restore-labels``: set the managed labels that differ. It never removes one, and leaves a boot disk's alone."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from driftd.checks import labels
from driftd.compare.evidence import Evidence
from driftd.model.actions import ActionName, Step, StepTarget
from driftd.model.findings import Finding
from driftd.model.text import count
from driftd.repair.actions.repair import Repair, StepGroup, StepKind, numeric_id
from driftd.triage.repairable import label_reads

if TYPE_CHECKING:
    from driftd.gcp.writes import ComputeWriter


def _steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    ref = finding.resource
    for change in finding.changes:
        if change.expected:
            key, actual = change.field.removeprefix("labels."), None if change.actual is None else str(change.actual)
            yield Step(StepTarget.LABEL, ref, key, actual, str(change.expected), numeric_id(evidence, ref))


def _write(writer: "ComputeWriter", group: StepGroup) -> None:
    merged = {**(group.live.labels or {}), **{step.key: step.after for step in group.outstanding}}
    kept = {key: str(value) for key, value in merged.items() if value is not None}
    writer.set_labels(group.subject, kept, (group.body or {}).get("labelFingerprint"))


REPAIR = Repair(
    name=ActionName.RESTORE_LABELS,
    check=labels.DRIFT,
    reads=label_reads,
    steps=_steps,
    covers=labels.is_own,
    step_kinds=(StepKind(part=StepTarget.LABEL, value=lambda live, key: (live.labels or {}).get(key), write=_write),),
    summary=lambda steps: f"Set {count(len(steps), 'label')}, and leave the others alone.",
    rereads=False,
)
