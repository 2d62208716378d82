"""Labels, whose meaning in state changed with provider 5."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from driftd.advice.commands import gcloud, terraform_apply
from driftd.catalog import KINDS, is_kind, kind_of
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.compute.marks import is_service_label
from driftd.checks.check import Check, Wording
from driftd.compare import boot_disks
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.findings import Command, Finding, Severity
from driftd.model.reads import Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim
from driftd.model.text import count, series

_PREFIX = "labels."
_LABELLED = [kind for kind in KINDS.values() if kind.has_labels]
# All that Google allows in a label. Anything else could change the meaning of gcloud's comma-separated flag.
_PLAIN = re.compile(r"[\w-]+")


def _reads(evidence: Evidence) -> Iterator[Read]:
    for kind in _LABELLED:
        yield from evidence.lists_for(kind, kind)


def _drift_reads(evidence: Evidence) -> Iterator[Read]:
    yield from _reads(evidence)
    yield from evidence.boot_disks.reads(boot_disks.LABELS)


def is_own(change: Change) -> bool:
    """Whether a change is to a label of the finding's resource, as opposed to one of its boot disk."""
    return change.field.startswith(_PREFIX)


def _differing(evidence: Evidence) -> Iterator[tuple[Claim, Mapping[str, str], Mapping[str, str]]]:
    for kind in _LABELLED:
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
        finding = check.finding(claim, Wording(check.meaning, check.cure), ordered)
        yield check.with_changes(finding, finding.changes)


def _drift(evidence: Evidence) -> Iterator[Finding]:
    drifted = {
        claim.ref: changes
        for claim, vm in evidence.differing(INSTANCES)
        if (changes := evidence.boot_label_differences(claim, vm))
    }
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


def _key(change: Change) -> str:
    return change.field.removeprefix(_PREFIX if is_own(change) else boot_disks.LABEL_PREFIX)


def _keys(changes: Iterable[Change]) -> list[str]:
    return [_key(change) if is_own(change) else f"the boot disk's {_key(change)}" for change in changes]


def _gcloud_updates(finding: Finding) -> tuple[Command, ...]:
    """One for each resource that has the labels, or none unless they put everything right."""
    by_holder: dict[Ref | None, list[Change]] = {}
    for change in finding.changes:
        by_holder.setdefault(finding.resource if is_own(change) else boot_disks.named_disk(finding), []).append(change)
    commands = [_gcloud_update(ref, changes) if ref else () for ref, changes in by_holder.items()]
    return tuple(commands) if all(commands) else ()


def _gcloud_update(ref: Ref, changes: Sequence[Change]) -> Command:
    wanted = {_key(change): str(change.expected or "") for change in changes}
    # The provider reads a resource's own empty label as no label, but not a boot disk's.
    removed = {
        _key(change) for change in changes if change.expected is None or (is_own(change) and not change.expected)
    }
    group = kind_of(ref).gcloud
    if not group or not all(_PLAIN.fullmatch(key + value) for key, value in wanted.items()):
        return ()
    flags = {
        "--update-labels": ",".join(f"{key}={value}" for key, value in wanted.items() if key not in removed),
        "--remove-labels": ",".join(key for key in wanted if key in removed),
    }
    return gcloud(f"{group} update", ref, *(f"{flag}={text}" for flag, text in flags.items() if text))


def _drift_wording(finding: Finding) -> Wording:
    fates = {
        "changed": [c for c in finding.changes if c.expected is not None and c.actual is not None],
        "removed": [c for c in finding.changes if c.actual is None],
        "added": [c for c in finding.changes if c.expected is None],
    }
    told = "; ".join(f"{series(_keys(changes))} {fate}" for fate, changes in fates.items() if changes)
    message = f"{count(len(finding.changes), 'label')} drifted: {told}."
    if is_kind(finding.resource, TEMPLATES):
        advice = "A template cannot be changed, so replace it."
        return Wording(message, advice, (terraform_apply(f"-replace={finding.address}"),))
    commands = _gcloud_updates(finding) or (terraform_apply(f"-target={finding.address}"),)
    return Wording(message, "Put the labels back, or change the configuration to match.", commands)


def _unmanaged_wording(finding: Finding) -> Wording:
    keys = _keys(finding.changes)
    return Wording(
        f"Has {count(len(keys), 'label')} that Terraform does not manage: {series(keys)}.",
        "Add what should stay to `labels` or to an ignore rule, and remove the rest.",
        _gcloud_updates(finding),
    )


DRIFT = Check(
    name="label-drift",
    severities=(Severity.WARNING,),
    meaning="A label that Terraform manages is changed or gone. Before provider 5, an added one counts too.",
    causes=(
        "An edit in the console, or a script that replaced the whole map. Without the code, ignore_changes is unknown. "
        "A refresh copies the live values into state, after which only --plan shows the drift."
    ),
    cure="Run `terraform apply`, or change the configuration. For a label that another tool owns, add an ignore rule.",
    reads=_drift_reads,
    findings=_drift,
    reword=_drift_wording,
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
    reword=_unmanaged_wording,
)
