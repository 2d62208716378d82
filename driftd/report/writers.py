"""Wording for a finding's last writes. It says who wrote, and never who caused the finding."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC

from driftd.model.feed import OWN_TOOL
from driftd.model.findings import Finding, LastWrite
from driftd.model.text import series, shortened
from driftd.runtime.escaping import printable

NO_WRITES = "The change feed shows no write to it."
LONGEST_PRINCIPAL = 200
LONGEST_WORD = 60

Quote = Callable[[str], str]
"""A function that marks text from the feed as literal, in a format that has markup."""

_TOOLS = {
    OWN_TOOL: "driftd's own repair or undo",
    "terraform": "with Terraform",
    "gcloud": "with gcloud",
    "console": "in the console",
    "mig": "for a MIG",
    "gke": "for GKE",
    "other": "with another tool",
}


def sentence(writes: Sequence[LastWrite], quote: Quote = str) -> str:
    """Describe the newest write and name earlier writers, since the newest is often a repair or a Google agent."""
    if not writes:
        return NO_WRITES
    last = writes[0]
    text = f"Last written by {who(last, quote)} ({how(last, quote)}) at {last.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC."
    return text + _earlier(writes, quote)


def author(write: LastWrite) -> tuple[str | None, str, str | None]:
    """Return what the writes of one mass edit have in common."""
    return write.principal, write.operation, write.tool


def of_several(findings: Sequence[Finding], quote: Quote = str) -> str:
    """Count the findings and describe their writes. Each one's newest write must have the same ``author``."""
    number, feeds = f"{len(findings):,}", [finding.changed_by for finding in findings if finding.changed_by]
    if not feeds:
        return number if findings[0].changed_by is None else f"{number}, to which the change feed shows no write."
    last, times = feeds[0][0], [writes[0].time for writes in feeds]
    start, end = (f"{time.astimezone(UTC):%Y-%m-%d %H:%M}" for time in (min(times), max(times)))
    when = f"at {start}" if start == end else f"from {start} to {end}"
    text = f"{number}, last written by {who(last, quote)} ({how(last, quote)}) {when} UTC."
    return text + _earlier({author(write): write for writes in feeds for write in writes}.values(), quote)


def _earlier(writes: Iterable[LastWrite], quote: Quote) -> str:
    _, *others = dict.fromkeys(OWN_TOOL if write.tool == OWN_TOOL else who(write, quote) for write in writes)
    return f" Earlier by {series(others)}." if others else ""


def who(write: LastWrite, quote: Quote = str) -> str:
    return quote(_short(write.principal, LONGEST_PRINCIPAL)) if write.principal else "an unnamed caller"


def how(write: LastWrite, quote: Quote = str) -> str:
    operation = quote(_short(write.operation, LONGEST_WORD)) if write.operation else "unknown operation"
    if not write.tool:
        return operation
    return f"{operation}, {_TOOLS.get(write.tool) or f'with {quote(_short(write.tool, LONGEST_WORD))}'}"


def _short(text: str, most: int) -> str:
    return shortened(printable(text), most)
