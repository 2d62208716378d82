"""Build the text by which a finding is searched for, which is everything that its card shows."""

from collections.abc import Iterator, Mapping

from driftd.model.findings import Finding
from driftd.model.refs import Ref
from driftd.report import summary, writers
from driftd.report.html import times
from driftd.report.html.diagram import chains
from driftd.report.sets import moves
from driftd.runtime.escaping import printable

FrontEnds = Mapping[Ref, tuple[Ref, ...]]


def _folded(text: str) -> str:
    """Normalise text for matching. Backticks are dropped, since the page shows none."""
    return printable(text).lower().replace("`", "")


def words_of(query: str) -> set[str]:
    """Split a query into words, without the punctuation that comes along when text is copied from a card."""
    return {word.strip("(),.:;") for word in _folded(query).split()}


def text_of(finding: Finding, front_ends: FrontEnds) -> str:
    words = " ".join(filter(None, _shown(finding, front_ends))).split(" ")
    return _folded(" ".join(dict.fromkeys(words)))


def _shown(finding: Finding, front_ends: FrontEnds) -> Iterator[str | None]:
    yield from (finding.id, finding.check, finding.severity, finding.status, finding.title, finding.resource)
    yield from (finding.address, finding.source, str(finding.location or ""), *finding.related)
    yield from (finding.message, *finding.advice_parts.lines())
    for chain in chains(finding, front_ends):
        yield from ("Forwarding rule", chain.rules, "Target pool", chain.fault, chain.backend_kind)
    if finding.ignored_by:
        yield f"Ignored by {finding.ignored_by}"
    if finding.changed_by is not None:
        yield "Last written by" if finding.changed_by else writers.NO_WRITES
    for write in finding.changed_by or ():
        yield from (write.principal or writers.who(write), writers.how(write), times.moment(write.time))
    for change in finding.changes:
        yield from (change.field, *moves(change))
        for value in (change.expected, change.actual):
            yield from value if isinstance(value, tuple) else (summary.shown(value, finding.resource), str(value or ""))
