"""The report as SARIF 2.1.0, within what GitHub code scanning requires and accepts."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from driftd import __version__
from driftd.checks import CHECKS
from driftd.model.actions import Result
from driftd.model.findings import Finding, Severity, Status, finding_id
from driftd.model.gaps import Gap
from driftd.model.report import Report
from driftd.report import summary, writers
from driftd.report.json import timestamp
from driftd.runtime.escaping import printable

MOST_RESULTS = 25_000
"""GitHub rejects a run that has more results."""
_MOST_CHANGES = 10
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_INCOMPLETE = "scan-incomplete"
_LEVELS = {Severity.CRITICAL: "error", Severity.WARNING: "warning", Severity.INFO: "note"}

Object = dict[str, Any]


def render(report: Report) -> str:
    gaps = [gap for gap in report.gaps if not gap.accepted]
    # GitHub does not read `suppressions`, so an ignored finding would be an alert like any other.
    findings = [finding for finding in report.findings if finding.status is not Status.IGNORED]
    findings.sort(key=lambda finding: (not finding.is_active, finding.severity.rank))
    results = [*map(_gap, gaps), *map(_finding, findings[:MOST_RESULTS])][:MOST_RESULTS]
    invocation = {
        # Where this is false, GitHub does not close the alerts that the scan could not see.
        "executionSuccessful": report.complete,
        "startTimeUtc": timestamp(report.started_at),
        "endTimeUtc": timestamp(report.started_at + timedelta(seconds=report.duration_seconds)),
        "toolExecutionNotifications": [
            {"level": level, "message": _message([text])}
            for level, text in _notifications(report, len(gaps) + len(findings) - len(results))
        ],
    }
    run = {
        "tool": {"driver": {"name": "driftd", "version": __version__, "rules": list(_rules(report))}},
        "invocations": [invocation],
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rules(report: Report) -> Iterator[Object]:
    used = {*report.checks, *(finding.check for finding in report.findings)}
    for check in CHECKS.values():
        if check.name in used:
            severity = report.checks.get(check.name, check.severities)[0]
            yield _rule(check.name, severity, check.meaning, check.causes, check.cure)
    yield _rule(
        _INCOMPLETE,
        Severity.CRITICAL,
        "Part of the estate could not be read, so drift there would not show.",
        "A state that is unreadable or being applied, a missing permission, or a failure of the API.",
        "Do what the message says, or accept the gap under `accept_gaps`.",
    )


def _rule(name: str, severity: Severity, meaning: str, causes: str, cure: str) -> Object:
    return {
        "id": name,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": f"{meaning} Usual causes: {causes}"},
        "help": {
            "text": f"{meaning}\n\nUsual causes: {causes}\n\nWhat to do: {cure}",
            "markdown": f"{meaning}\n\n**Usual causes:** {causes}\n\n**What to do:** {cure}",
        },
        "defaultConfiguration": {"level": _LEVELS[severity]},
    }


def _notifications(report: Report, left_out: int) -> Iterator[tuple[str, str]]:
    yield "note" if report.complete else "error", f"{summary.verdict(report)} {summary.coverage(report)}"
    if left_out:
        yield "warning", f"Left out, as GitHub takes only {MOST_RESULTS:,} results: the {left_out:,} least severe."
    for gap in report.gaps:
        yield "warning" if gap.accepted else "error", f"{gap.reason}{' (accepted)' * gap.accepted}: {gap.message}"
    yield from (("note", note) for note in report.notes)
    for action in report.actions or ():
        text = f"{action.action} {action.id} on {action.resource}: {action.result}. {action.message}"
        yield "error" if action.result is Result.FAILED else "note", text


def _gap(gap: Gap) -> Object:
    identity = finding_id(gap.reason, printable(f"{gap.source} {gap.project} {gap.collection} {gap.message}"))
    return _result(_INCOMPLETE, "error", [f"{gap.reason}: {gap.message}"], (_INCOMPLETE, 1), identity)


def _finding(finding: Finding) -> Object:
    # An error fails a pull request's check, and only an active finding may do that, as with the exit code.
    level = _LEVELS[finding.severity] if finding.is_active else "note"
    properties = {
        "id": finding.id,
        "severity": finding.severity,
        "status": finding.status,
        "fingerprint": finding.fingerprint,
        "resource": finding.resource or None,
        "address": finding.address,
    }
    return _result(finding.check, level, _lines(finding), _place(finding), finding.id) | {"properties": properties}


def _result(rule: str, level: str, lines: Iterable[str], place: tuple[str, int], identity: str) -> Object:
    uri, line = place
    # GitHub requires all four keys. Only where a block starts is known.
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(lines),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        # GitHub reads only this key. A hash of the line would be the same for every instance of a block.
        "partialFingerprints": {"primaryLocationLineHash": f"{identity}:1"},
    }


def _place(finding: Finding) -> tuple[str, int]:
    """Return a finding's file and line. If its block is not in the checkout, the resource's path is the file.

    A state's path would differ from one machine to the next, and GitHub rejects a whole upload for a URL such as gs://.
    """
    if location := finding.location:
        path = posixpath.normpath(posixpath.join(location.folder, location.file))
        if path.partition("/")[0] not in ("", ".."):
            return quote(path, errors="surrogateescape"), location.line
    # A URI that starts with // names a host, and so a place outside the checkout.
    resource = quote(printable(finding.resource)).lstrip("/")
    return resource or quote(printable(finding.address or finding.id), safe=""), 1


def _lines(finding: Finding) -> Iterator[str]:
    yield finding.message if finding.status is Status.OPEN else f"{finding.status.capitalize()}: {finding.message}"
    for change in finding.changes[:_MOST_CHANGES]:
        yield f"{change.field}: {', '.join(map(' '.join, summary.sides(change, finding.resource).items()))}"
    if more := finding.changes[_MOST_CHANGES:]:
        yield f"And {len(more):,} more."
    facts = {"Resource": finding.resource, "Address": finding.address, "Source": finding.source, "ID": finding.id}
    yield from (f"{label}: {value}" for label, value in facts.items() if value)
    if finding.changed_by:
        yield writers.sentence(writers.fitting_first(finding))
    yield from finding.advice_parts.lines()


def _message(lines: Iterable[str]) -> Object:
    """Escape a message. Even in plain text, SARIF reads ``{0}`` as a placeholder and ``[a](b)`` as a link.

    Brackets are escaped only where they could make a link, since many viewers show the backslash.
    """
    text = "\n".join(map(printable, lines))
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
