"""What ``driftd explain`` prints."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from rich.text import Text

from driftd.checks import CHECKS
from driftd.checks.check import Check
from driftd.model.findings import Finding, Status
from driftd.model.memory import Ended
from driftd.report.groups import FindingGroup
from driftd.report.layout import Layout
from driftd.report.table import group_lines

_STATUSES = {
    Status.OPEN: "open",
    Status.PROVISIONAL: "provisional: an apply may have been under way, so it does not alert yet",
    Status.ABSORBED: "absorbed: state has taken up the change",
    Status.IGNORED: "ignored",
}


def overview(checks: Iterable[Check], layout: Layout) -> Iterator[Text]:
    for check in checks:
        yield _title(check)
        yield from layout.wrapped(check.meaning, "  ")


def of_check(check: Check, layout: Layout) -> Iterator[Text]:
    yield _title(check)
    for heading, text in (("Meaning", check.meaning), ("Usual causes", check.causes), ("What to do", check.cure)):
        yield Text()
        yield from _paragraph(heading, text, layout)


def of_finding(finding: Finding | Ended, now: datetime, layout: Layout) -> Iterator[Text]:
    """Show a finding as the table does, then what its check means. Its own advice replaces the check's."""
    if isinstance(finding, Ended):
        when = f"{finding.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        yield from layout.wrapped(f"Ended at {when}. It was {finding.severity}.", style="bold")
        yield from layout.wrapped(" ".join(filter(None, (finding.check, finding.title, finding.address))), "  ")
        yield from layout.wrapped(finding.message, "  ")
        return
    status = f"ignored by {finding.ignored_by}" if finding.ignored_by else _STATUSES[finding.status]
    yield from layout.wrapped(f"{finding.severity.capitalize()}, {status}", style="bold")
    yield from group_lines(FindingGroup([finding]), now, layout)
    # The check is unknown if a newer driftd wrote the ledger.
    if check := CHECKS.get(finding.check):
        yield from _paragraph("Meaning", check.meaning, layout)
        yield Text()
        yield from _paragraph("Usual causes", check.causes, layout)


def _paragraph(heading: str, text: str, layout: Layout) -> Iterator[Text]:
    yield Text(heading, "bold")
    yield from layout.wrapped(text, "  ")


def _title(check: Check) -> Text:
    return Text.assemble((check.name, "bold"), f" ({' or '.join(check.severities)})")
