"""What ``driftd ignore`` prints."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from driftd.cli.options import ListFormat
from driftd.cli.output import screen, show, writing
from driftd.model.accepted import TimedIgnore
from driftd.report import summary
from driftd.report.json import timestamp
from driftd.report.layout import Layout

_MEANINGS = {
    "active": "ignored while these values stand",
    "changed": "it has changed since, so this no longer ignores it",
    "unmatched": "the last scan did not find it",
}


def emit_ignores(entries: Sequence[tuple[TimedIgnore, str]], form: ListFormat) -> None:
    """Print each ignore with its status."""
    with writing():
        if form is ListFormat.JSON:
            sys.stdout.write(json.dumps({"ignores": [_data(*entry) for entry in entries]}, indent=2) + "\n")
        else:
            lines = [line for entry in entries for line in _lines(*entry, screen())]
            show(lines or [Text("`driftd ignore` has set no finding aside in this ledger.")])


def _data(ignore: TimedIgnore, status: str) -> dict[str, Any]:
    accepted = ignore.accepted
    return {
        "id": ignore.finding_id,
        "status": status,
        "check": accepted.check,
        "severity": accepted.severity,
        "resource": accepted.resource or None,
        "address": accepted.address,
        "changes": [{"field": c.field, "expected": c.expected, "actual": c.actual} for c in accepted.changes],
        "since": timestamp(ignore.since),
        "until": timestamp(ignore.until),
        "note": ignore.note,
    }


def _lines(ignore: TimedIgnore, status: str, layout: Layout) -> Iterator[Text]:
    accepted = ignore.accepted
    yield layout.title(accepted.check, ignore.finding_id)
    facts = {
        "status": f"{status}: {_MEANINGS[status]}" if status in _MEANINGS else status,
        "until": f"{ignore.until:%Y-%m-%d %H:%M %Z}",
        "note": ignore.note,
    }
    for label, value in facts.items():
        yield from layout.row(label, value) if value else ()
    for label, value in {"resource": accepted.resource, "address": accepted.address}.items():
        yield from layout.name_row(label, value) if value else ()
    for change in accepted.changes:
        yield from layout.change(change.field, summary.sides(change, accepted.resource))
    yield Text()
