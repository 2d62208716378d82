"""Wording for a finding's last writes. It says who wrote, and never who caused the finding."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC

from driftd.checks.existence import MISSING, REPLACED
from driftd.model.feed import OWN_TOOL
from driftd.model.findings import Finding, LastWrite
from driftd.model.refs import BINDINGS, COMPUTE_HOST, MEMBERS, POLICY
from driftd.model.text import count, series, shortened
from driftd.runtime.escaping import printable

NO_WRITES = "The change feed shows no write to it."
LONGEST_PRINCIPAL = 200
LONGEST_WORD = 60

Quote = Callable[[str], str]
"""A function that marks text from the feed as literal, in a format that has markup."""

_WORD = re.compile(r"[A-Za-z][a-z]*")

_TOOLS = {
    OWN_TOOL: "driftd's own repair or undo",
    "terraform": "with Terraform",
    "gcloud": "with gcloud",
    "console": "in the console",
    "mig": "for a MIG",
    "gke": "for GKE",
    "other": "with another tool",
}


def fitting_first(finding: Finding) -> tuple[LastWrite, ...]:
    """Return the finding's writes, led by the newest whose method could have made it. The rest stay newest first."""
    writes = finding.changed_by or ()
    if len(writes) < 2:
        return writes
    at = next((at for at, write in enumerate(writes) if _fits(write.operation, finding)), 0)
    return (*writes[at : at + 1], *writes[:at], *writes[at + 1 :])


def _fits(operation: str, finding: Finding) -> bool:
    """Judge by the method's name, as ``setServiceAccount`` names ``service_account``. Google does not list fields."""
    verb, *rest = [word[0].lower() for word in _WORD.finditer(operation)] or [""]
    noun = "size" if verb == "resize" else "".join(rest).removesuffix("s")
    ref, is_grant = finding.resource, finding.resource.collection in (MEMBERS, BINDINGS, POLICY)
    if is_grant or noun.startswith("iam"):
        return is_grant and noun.startswith("iam")
    if finding.check == MISSING.name and ref == ref.whole:
        return verb == "delete"
    if verb in ("insert", "create"):
        return finding.check == REPLACED.name or not finding.address
    # Beside Compute, the noun is the type of resource, as in UpdateTopic.
    if verb in ("patch", "update", "replace") and (not noun or ref.host != COMPUTE_HOST):
        return True
    # A map's keys are the user's own words. A part, such as a policy's rule, is named by its collection.
    names = [c.attribute if c.attribute in ("labels", "metadata") else c.field for c in finding.changes]
    names += [ref.collection] if ref != ref.whole else []
    return bool(noun) and any(noun in name.replace("_", "").lower() or noun.endswith(name) for name in names)


def sentence(writes: Sequence[LastWrite], quote: Quote = str) -> str:
    """Describe the first write, and the newest if that is another. Other writers are only named."""
    if not writes:
        return NO_WRITES
    first, last = writes[0], max(writes, key=lambda write: write.time)
    if first is last:
        return f"Last written by {_told(last, quote)}.{_others([last], writes, quote, is_earlier=True)}"
    text = f"Written by {_told(first, quote)}, which fits the change. Last written by {_told(last, quote)}."
    return text + _others([first, last], writes, quote, is_earlier=False)


def _told(write: LastWrite, quote: Quote) -> str:
    return f"{who(write, quote)} ({how(write, quote)}) at {write.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def author(write: LastWrite) -> tuple[str | None, str, str | None]:
    """Return what the writes of one mass edit have in common."""
    return write.principal, write.operation, write.tool


def of_several(findings: Sequence[Finding], quote: Quote = str, *, noun: str = "") -> str:
    """Count the findings and describe their writes. Each one's ``fitting_first`` must have the same ``author``."""
    number = count(len(findings), noun) if noun else f"{len(findings):,}"
    feeds = [fitting_first(finding) for finding in findings if finding.changed_by]
    if not feeds:
        return number if findings[0].changed_by is None else f"{number}, to which the change feed shows no write."
    first, times = feeds[0][0], [writes[0].time for writes in feeds]
    start, end = (f"{time.astimezone(UTC):%Y-%m-%d %H:%M}" for time in (min(times), max(times)))
    when = f"at {start}" if start == end else f"from {start} to {end}"
    is_last = all(write.time <= writes[0].time for writes in feeds for write in writes)
    text = f"{number}, {'last ' * is_last}written by {who(first, quote)} ({how(first, quote)}) {when} UTC."
    others = {author(write): write for writes in feeds for write in writes}.values()
    return text + _others([first], others, quote, is_earlier=is_last)


def _others(told: Sequence[LastWrite], writes: Iterable[LastWrite], quote: Quote, *, is_earlier: bool) -> str:
    """Name the writers that ``told`` leaves out."""

    def name(write: LastWrite) -> str:
        return OWN_TOOL if write.tool == OWN_TOOL else who(write, quote)

    others = [each for each in dict.fromkeys(map(name, writes)) if each not in map(name, told)]
    return f" {'Earlier' if is_earlier else 'Also'} by {series(others)}." if others else ""


def who(write: LastWrite, quote: Quote = str) -> str:
    return quote(_short(write.principal, LONGEST_PRINCIPAL)) if write.principal else "an unnamed caller"


def how(write: LastWrite, quote: Quote = str) -> str:
    operation = quote(_short(write.operation, LONGEST_WORD)) if write.operation else "unknown operation"
    if not write.tool:
        return operation
    return f"{operation}, {_TOOLS.get(write.tool) or f'with {quote(_short(write.tool, LONGEST_WORD))}'}"


def _short(text: str, most: int) -> str:
    return shortened(printable(text), most)
