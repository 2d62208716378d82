"""Wording shared by the table, Markdown, SARIF and the page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from driftd.catalog.sets import with_contents
from driftd.catalog.tree import plain
from driftd.model.actions import Action, Result
from driftd.model.changes import Change, Value
from driftd.model.findings import NO_PROJECT, Finding, Severity, Status
from driftd.model.refs import ORGANIZATION, Ref
from driftd.model.report import Report
from driftd.model.text import count, series, share

_SECTIONS = (Severity.CRITICAL, Severity.WARNING, Status.ABSORBED, Severity.INFO, Status.PROVISIONAL, Status.IGNORED)
_UNDECLARED_GRANT = "grant-unmanaged"
"""A finding of this check has the address of the resource that the grant is on."""
_MOST_MOVES = 50
_MOST_SETTINGS = 12
_OF_A_REPAIR = {"expected": "before", "actual": "after", "added": "adds", "removed": "removes"}
_WHOLE_VALUES = {"version.instance_template"}
"""These fields compare two whole lists, such as the templates that a MIG asks for and those that its VMs run."""


def sections(report: Report) -> Iterator[tuple[str, list[Finding]]]:
    """Yield findings by section, most urgent first, since a long report is cut from its end. Omit ignored ones."""
    grouped: dict[str, list[Finding]] = {name: [] for name in _SECTIONS}
    for finding in report.findings:
        grouped[finding.severity if finding.is_active else finding.status].append(finding)
    return ((name, findings) for name, findings in grouped.items() if findings and name != Status.IGNORED)


def verdict(report: Report) -> str:
    """Sum up the report. The verdict never says that there is no drift if part of the estate was not read."""
    active = [finding for finding in report.findings if finding.is_active]
    others = Counter(finding.status for finding in report.findings if not finding.is_active)
    if active:
        text = f"{count(len(active), 'finding')}: {', '.join(_by_severity(active))}."
    elif report.planned_changes is not None and not (report.gaps or others):
        text = "No known hazard in this plan."
    elif not (report.coverage.compared or report.planned_changes):
        text = "Nothing was compared."
    elif report.gaps:
        text = f"No open findings in what could be read{_extent(report, ': ')}."
    else:
        text = f"{'No open findings' if others else 'No drift found'}{_extent(report, ' in ')}."
    if others:
        text += f" Also {series(f'{number:,} {status}' for status, number in sorted(others.items()))}."
    if not report.complete:
        text = f"Incomplete: {count(sum(not gap.accepted for gap in report.gaps), 'gap')}. {text}"
    return text


def verdict_before_repairs(report: Report) -> str:
    """Return the verdict to show beside a run's repairs. It comes from the scan, so it counts what they then ended."""
    is_outdated = any(action.result is Result.DONE for action in report.actions or ())
    return f"Before the repairs: {verdict(report)}" if is_outdated else verdict(report)


def _by_severity(findings: Sequence[Finding]) -> Iterator[str]:
    for severity in Severity:
        statuses = Counter(finding.status for finding in findings if finding.severity is severity)
        absorbed = f" ({statuses[Status.ABSORBED]:,} absorbed)" if statuses[Status.ABSORBED] else ""
        if statuses:
            yield f"{statuses.total():,} {severity}{absorbed}"


def _extent(report: Report, lead: str) -> str:
    """Say how many resources a clean verdict covers, and how many it does not."""
    if report.planned_changes is not None:
        return ""
    compared, left_out = (sum(each.values()) for each in (report.coverage.compared, report.coverage.not_compared))
    text = lead + count(compared, "resource")
    return f"{text}; {left_out:,} {'was' if left_out == 1 else 'were'} not compared" if left_out else text


def repairs(actions: Sequence[Action]) -> str:
    if not actions:
        return "There is nothing for driftd to repair."
    results = Counter(action.result for action in actions)
    text = f"Repairs: {series(f'{results[result]:,} {result}' for result in Result if results[result])}."
    if results[Result.DONE]:
        return f"{text} To reverse one, run `driftd undo ID`."
    return f"{text} Nothing was written." if results[Result.PLANNED] and not results[Result.FAILED] else text


def projects(report: Report) -> str:
    return count(len({*report.projects} - {ORGANIZATION, NO_PROJECT}), "project")


def coverage(report: Report) -> str:
    """Say what the report covers, and what it leaves out if there is anything."""
    covered = report.coverage
    text = (
        f"Compared {count(sum(covered.compared.values()), 'resource')} from {count(len(report.states), 'state')} "
        f"in {projects(report)}, in {report.duration_seconds:.1f} s."
    )
    if not covered.compared:
        states = count(len(report.states), "state") if report.states else "no state"
        text = f"Read {states} in {report.duration_seconds:.1f} s."
    if (code := covered.code) and code.resources:
        text += (
            f" Checked the code of {share(code.resources_judged, code.resources, 'resource')}, and "
            f"{share(code.values_judged, code.values, 'value')} set there."
            if code.values
            else f" Checked the code of {share(code.resources_judged, code.resources, 'resource')}."
        )
    left_out = []
    if report.planned_changes is not None:
        text = f"Checked {count(sum(report.planned_changes.values()), 'planned change')}."
        text += " To compare its state with the cloud, run `driftd scan --plan`."
    if report.excluded:
        left_out.append(f"{series(report.excluded)}, which `exclude_states` left out")
    if covered.not_compared:
        left_out.append(_types(covered.not_compared))
    if covered.compared and covered.attributes_not_compared:
        attributes = covered.attributes_not_compared
        left_out.append(f"{count(sum(attributes.values()), 'attribute')} of {count(len(attributes), 'type')}")
    if report.project_filter.shards > 1:
        left_out.append(f"the projects outside shard {report.project_filter.shard}/{report.project_filter.shards}")
    if report.disabled_checks:
        left_out.append(
            f"the disabled {'checks' if len(report.disabled_checks) > 1 else 'check'} {series(report.disabled_checks)}"
        )
    return f"{text} Not compared: {'; '.join(left_out)}." if left_out else text


def _types(counts: Mapping[str, int]) -> str:
    if len(counts) == 1:
        [(name, number)] = counts.items()
        return count(number, f"{name} resource")
    listed = series((f"{number:,} {name}" for name, number in Counter(counts).most_common()), most=3)
    return f"{sum(counts.values()):,} resources ({listed})"


def moves(change: Change) -> dict[str, tuple[str, ...]]:
    """Return the members that the cloud has added and removed, or nothing if the change is not to a set."""
    change = with_contents(change, _MOST_SETTINGS)
    expected, actual = change.expected, change.actual
    if not (isinstance(expected, tuple) and isinstance(actual, tuple)) or change.field in _WHOLE_VALUES:
        return {}
    sides = {"added": (actual, set(expected)), "removed": (expected, set(actual))}
    found = {word: tuple(each for each in side if each not in other) for word, (side, other) in sides.items()}
    return {word: members for word, members in found.items() if members}


def sides(change: Change, beside: Ref) -> dict[str, str]:
    """Return a change as short texts: ``expected`` and ``actual``, or for a set ``added`` and ``removed``."""
    if moved := moves(change):
        return {word: series((shown(each, beside) for each in side), _MOST_MOVES) for word, side in moved.items()}
    return {"expected": shown(change.expected, beside), "actual": shown(change.actual, beside)}


def sides_in(finding: Finding, change: Change) -> dict[str, str]:
    """Return ``sides``, or only the ``value`` for a resource that no state declares, since nothing was expected."""
    is_undeclared = not finding.address or finding.check == _UNDECLARED_GRANT
    if is_undeclared and change.expected in (None, ()):
        return {"value": shown(change.actual, finding.resource)}
    return sides(change, finding.resource)


def effect(change: Change, beside: Ref) -> dict[str, str]:
    """Return a repair's change as short texts: ``before`` and ``after``, or ``adds`` and ``removes``."""
    return {_OF_A_REPAIR[word]: text for word, text in sides(change, beside).items()}


def shown(value: Value, beside: Ref) -> str:
    """Return a value as a short text. A link within the finding's own project is shown by its name alone."""
    if value is None:
        return "(absent)"
    if isinstance(value, tuple):
        return series((shown(member, beside) for member in value), most=8) or "(none)"
    if isinstance(value, Ref) and value.project == beside.project:
        return value.name
    return plain(value) or '""'
