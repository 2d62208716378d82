"""Checks of labels, whose meaning in state changed with provider 5."""

from collections.abc import Iterable, Iterator, Mapping

from driftd.catalog.compute.instances import BOOT_PARAMS
from driftd.catalog.compute.marks import is_service_label
from driftd.catalog.entry import Kind
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.findings import Finding, Severity
from driftd.model.reads import Read
from driftd.model.resources import Claim
from driftd.model.text import count, series

_PREFIX = "labels."


def _labelled(evidence: Evidence) -> list[Kind]:
    return [kind for kind in evidence.estate.kinds if kind.has_labels]


def _reads(evidence: Evidence) -> Iterator[Read]:
    return evidence.reads_to_find(_labelled(evidence))


def is_own(change: Change) -> bool:
    """Return whether a change is to a label of the finding's resource, as opposed to one of its boot disk."""
    return change.field.startswith(_PREFIX)


def _differing(evidence: Evidence) -> Iterator[tuple[Claim, Mapping[str, str], Mapping[str, str]]]:
    for kind in _labelled(evidence):
        for claim, live in evidence.pairs(kind):
            if claim.resource.labels is not None and claim.resource.labels != live.labels:
                yield claim, claim.resource.labels, live.labels or {}


def _added(claim: Claim, managed: Mapping[str, str], live: Mapping[str, str]) -> list[Change]:
    return [
        Change(_PREFIX + key, None, value)
        for key, value in live.items()
        if key not in managed and not is_service_label(key) and claim.inherited_labels.get(key) != value
    ]


def _report(check: Check, claim: Claim, changes: Iterable[Change]) -> Iterator[Finding]:
    if ordered := tuple(sorted(changes, key=lambda change: change.field)):
        yield check.finding(claim, changes=ordered)


def _drift(evidence: Evidence) -> Iterator[Finding]:
    drifted = evidence.boot_disk_label_changes()
    for claim, managed, live in _differing(evidence):
        changes = [
            Change(_PREFIX + key, value, live.get(key))
            for key, value in managed.items()
            # Before provider 5 a refresh copies services' labels in among Terraform's own.
            if value != live.get(key, "") and not (claim.owns_all_labels and is_service_label(key))
        ]
        changes += _added(claim, managed, live) if claim.owns_all_labels else []
        drifted.setdefault(claim.ref, []).extend(changes)
    for ref, changes in drifted.items():
        yield from _report(DRIFT, evidence.estate.managed[ref], changes)


def _unmanaged(evidence: Evidence) -> Iterator[Finding]:
    for claim, managed, live in _differing(evidence):
        if not claim.owns_all_labels:
            yield from _report(UNMANAGED, claim, _added(claim, managed, live))


def key_of(change: Change) -> str:
    return change.field.removeprefix(BOOT_PARAMS).removeprefix(_PREFIX)


def _keys(changes: Iterable[Change]) -> list[str]:
    return [key_of(change) if is_own(change) else f"the boot disk's {key_of(change)}" for change in changes]


def _drift_summary(finding: Finding) -> str:
    by_verb = {
        "changed": [c for c in finding.changes if c.expected is not None and c.actual is not None],
        "removed": [c for c in finding.changes if c.actual is None],
        "added": [c for c in finding.changes if c.expected is None],
    }
    listed = "; ".join(f"{series(_keys(changes))} {verb}" for verb, changes in by_verb.items() if changes)
    return f"{count(len(finding.changes), 'label')} drifted: {listed}."


def _unmanaged_summary(finding: Finding) -> str:
    keys = _keys(finding.changes)
    return f"It has {count(len(keys), 'label')} that Terraform does not manage: {series(keys)}."


DRIFT = Check(
    name="label-drift",
    severities=(Severity.WARNING,),
    meaning="A label that Terraform manages is changed or gone. Before provider 5, an added one counts too.",
    causes=(
        "An edit in the console, or a script that replaced the whole map. Without the code, ignore_changes is unknown. "
        "A refresh copies the live values into state, after which only --plan shows the drift."
    ),
    cure="Apply, or change the configuration. For a label that another tool owns, add an ignore rule.",
    reads=lambda evidence: (*_reads(evidence), *evidence.boot_disks.reads(labels=True)),
    findings=_drift,
    describe=_drift_summary,
    absorbs=True,
)

UNMANAGED = Check(
    name="label-unmanaged",
    severities=(Severity.INFO,),
    meaning="A resource has a label that Terraform, with provider 5 or later, does not manage.",
    causes="A person or tool added it, or the resource was imported and has not been applied since.",
    cure="Add it to `labels` or remove it. Terraform will do neither by itself.",
    reads=_reads,
    findings=_unmanaged,
    describe=_unmanaged_summary,
)
