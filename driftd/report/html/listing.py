"""Sort, filter and page the findings for a request. filter.js does the same in a saved file."""

import math
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from driftd.model.findings import Finding, Severity, Status
from driftd.report import summary, writers
from driftd.report.html import times
from driftd.report.html.diagram import FrontEnds, chains
from driftd.runtime.escaping import printable

PAGE_SIZE = 50
LONGEST_FILTER = 500
FACETS = ("severity", "status", "check", "project")
_KEPT_SEARCHES = 64
_TIERS = {Status.OPEN: 0, Status.ABSORBED: 0, Status.PROVISIONAL: 1, Status.IGNORED: 2}
"""Findings are sorted by this number and then by severity, so that those that can alert come first."""

Options = Mapping[str, Mapping[str, int]]


@dataclass(slots=True)
class Row:
    finding: Finding
    values: tuple[str, ...]
    """The finding's value for each of ``FACETS``."""
    text: str = ""
    """The text to search. It is filled in at the first search, since most reports are never searched."""

    @property
    def facets(self) -> dict[str, str]:
        return dict(zip(FACETS, self.values, strict=True))


@dataclass(frozen=True, slots=True)
class FindingsPage:
    rows: Sequence[Row]
    filters: Mapping[str, str]
    options: Options
    """For each facet, its values with how many findings each would list under the other filters."""
    matched: int
    total: int
    first: int = 1
    page: int = 1
    pages: int = 1

    def link(self, page: int) -> str:
        return f"?{urlencode({**self.filters, 'page': page})}#findings"


class Listing:
    """A report's findings, safe to share between threads. Matches are cached, since open tabs repeat their filters."""

    def __init__(self, findings: Sequence[Finding], front_ends: FrontEnds) -> None:
        ranks = {severity: severity.rank for severity in Severity}
        ordered = sorted(findings, key=lambda f: (_TIERS[f.status], ranks[f.severity], f.status is not Status.OPEN))
        self._rows = [Row(f, (f.severity, f.status, f.check, printable(f.project))) for f in ordered]
        self._by_id = {row.finding.id: row for row in self._rows}
        self._front_ends = front_ends
        checks, projects = (sorted({row.values[place] for row in self._rows} - {""}) for place in (2, 3))
        self._values: list[Sequence[str]] = [list(Severity), list(Status), checks, projects]
        self._searching = threading.Lock()
        self._kept: dict[tuple[str, ...], tuple[Sequence[Row], Options]] = {}
        self._unfiltered = self._match(("",) * len(FACETS), "")

    def __contains__(self, finding_id: str) -> bool:
        return finding_id in self._by_id

    def by_ids(self, wanted: Iterable[str]) -> list[Finding]:
        return [self._by_id[key].finding for key in wanted if key in self._by_id]

    def everything(self) -> FindingsPage:
        return FindingsPage(self._with_text(), {}, self._unfiltered[1], len(self._rows), len(self._rows))

    def nothing(self, finding_id: str) -> FindingsPage:
        """Return an empty page, without searching, for the ID of a finding that has ended."""
        options = {facet: dict.fromkeys(values, 0) for facet, values in self._unfiltered[1].items()}
        return FindingsPage((), {"q": finding_id}, options, 0, len(self._rows))

    def select(self, query: Mapping[str, str]) -> FindingsPage:
        given = {key: printable(query.get(key, "").strip()[:LONGEST_FILTER]) for key in (*FACETS, "q")}
        filters = {key: value for key, value in given.items() if value}
        rows, options = self._matches(tuple(given.values())) if filters else self._unfiltered
        pages = max(1, math.ceil(len(rows) / PAGE_SIZE))
        page = min(max(1, _number(query.get("page", ""))), pages)
        start = (page - 1) * PAGE_SIZE
        shown = rows[start : start + PAGE_SIZE]
        return FindingsPage(shown, filters, options, len(rows), len(self._rows), start + 1, page, pages)

    def _matches(self, given: tuple[str, ...]) -> tuple[Sequence[Row], Options]:
        *chosen, text = given
        if text in self._by_id:
            return self._match(chosen, text)
        with self._searching:
            found = self._kept.pop(given) if given in self._kept else self._match(chosen, text)
            self._kept[given] = found
            if len(self._kept) > _KEPT_SEARCHES:
                del self._kept[next(iter(self._kept))]
        return found

    def _match(self, chosen: Sequence[str], text: str) -> tuple[Sequence[Row], Options]:
        rows = self._search(text)
        options = {facet: dict.fromkeys(values, 0) for facet, values in zip(FACETS, self._values, strict=True)}
        # A bookmarked value that no finding has any more must still show in the form, or the empty list would mislead.
        for facet, value in zip(FACETS, chosen, strict=True):
            options[facet] |= {value: 0} if value else {}
        passing = set()
        for values, number in Counter(row.values for row in rows).items():
            misses = {place for place, value in enumerate(chosen) if value and value != values[place]}
            for place, facet in enumerate(FACETS):
                if values[place] and misses <= {place}:
                    options[facet][values[place]] += number
            if not misses:
                passing.add(values)
        return [row for row in rows if row.values in passing], options

    def _search(self, text: str) -> Sequence[Row]:
        if text in self._by_id:
            return [self._by_id[text]]
        rows = self._with_text() if text else self._rows
        for word in _words_of(text):
            rows = [row for row in rows if word in row.text]
        return rows

    def _with_text(self) -> list[Row]:
        if self._rows and not self._rows[-1].text:
            for row in self._rows:
                row.text = _text_of(row.finding, self._front_ends)
        return self._rows


def _number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        return 1


def _folded(text: str) -> str:
    """Normalise text for matching. Backticks are dropped, since the page shows none."""
    return printable(text).lower().replace("`", "")


def _words_of(query: str) -> set[str]:
    """Split a query into words, without the punctuation that comes along when text is copied from a card."""
    return {word.strip("(),.:;") for word in _folded(query).split()}


def _text_of(finding: Finding, front_ends: FrontEnds) -> str:
    """Return the text by which a finding is searched for, which is everything that its card shows."""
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
        yield from (change.field, *summary.moves(change))
        for value in (change.expected, change.actual):
            yield from value if isinstance(value, tuple) else (summary.shown(value, finding.resource), str(value or ""))
