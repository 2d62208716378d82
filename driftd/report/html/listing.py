"""Sort, filter, group and page the findings for a request. filter.js does the same in a saved file."""

import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from urllib.parse import urlencode

from driftd.model.findings import Finding, Severity, Status, finding_id
from driftd.report import summary, writers
from driftd.report.groups import FEWEST, FindingGroup, group_key
from driftd.report.html import times
from driftd.report.html.diagram import FrontEnds, chains
from driftd.runtime.escaping import printable

_SELF_LINK = re.compile(r"^https://\w+\.googleapis\.com/compute/\w+/")
PAGE_SIZE = 50
LONGEST_FILTER = 500
FACETS = ("severity", "status", "check", "project")
_KEPT_SEARCHES = 64
_TIERS = {Status.OPEN: 0, Status.ABSORBED: 0, Status.PROVISIONAL: 1, Status.IGNORED: 2}
"""Findings are sorted by this number and then by severity, so that those that can alert come first."""
_NEVER = datetime.min.replace(tzinfo=UTC)

Options = Mapping[str, Mapping[str, int]]


@dataclass(slots=True)
class Row:
    finding: Finding
    values: tuple[str, ...]
    """The finding's value for each of ``FACETS``."""
    edit: str
    """The ID of its edit, which it shares with the findings that have the same change to other resources."""
    text: str = ""
    """The text to search. It is filled in at the first search, since most reports are never searched."""

    @property
    def facets(self) -> dict[str, str]:
        return dict(zip(FACETS, self.values, strict=True))


@dataclass(frozen=True)
class Entry:
    """One item of the list: a finding, or the findings of a mass edit."""

    rows: Sequence[Row]

    @cached_property
    def group(self) -> FindingGroup:
        return FindingGroup([row.finding for row in self.rows])

    @cached_property
    def writers(self) -> list[str]:
        """A sentence for each writer that the change feed names."""
        return [writers.of_several(each, noun="resource") for each in self.group.by_writer if each[0].changed_by]


@dataclass(frozen=True, slots=True)
class Matches:
    entries: Sequence[Entry]
    findings: int
    options: Options
    """For each facet, its values with how many findings each would list under the other filters."""


@dataclass(frozen=True, slots=True)
class FindingsPage:
    entries: Sequence[Entry]
    filters: Mapping[str, str]
    options: Options
    matched: int
    total: int
    first: int = 1
    """The number of the page's first finding among those that match."""
    page: int = 1
    pages: int = 1

    @property
    def last(self) -> int:
        return self.first + _size(self.entries) - 1

    def link(self, page: int) -> str:
        return f"?{urlencode({**self.filters, 'page': page})}#findings"

    def link_to_edit(self, edit: str) -> str:
        """Return the link that lists a mass edit's findings one by one, under the same filters."""
        search = f"{edit} {self.filters.get('q', '')}".strip()
        return f"?{urlencode({**self.filters, 'q': search})}#findings"


class Listing:
    """A report's findings, safe to share between threads. Matches are cached, since open tabs repeat their filters."""

    def __init__(self, findings: Sequence[Finding], front_ends: FrontEnds) -> None:
        self._rows = list(_rows(findings))
        self._by_id = {row.finding.id: row for row in self._rows}
        self._critical = sorted((f for f in findings if f.urgency is Severity.CRITICAL), key=since, reverse=True)
        self._front_ends = front_ends
        checks, projects = (sorted({row.values[place] for row in self._rows} - {""}) for place in (2, 3))
        self._values: list[Sequence[str]] = [list(Severity), list(Status), checks, projects]
        self._searching = threading.Lock()
        self._kept: dict[tuple[str, ...], Matches] = {}
        self._unfiltered = self._match(("",) * len(FACETS), "")

    def __contains__(self, finding_id: str) -> bool:
        return finding_id in self._by_id

    def by_ids(self, wanted: Iterable[str]) -> list[Finding]:
        return [self._by_id[key].finding for key in wanted if key in self._by_id]

    @property
    def newest_critical(self) -> datetime:
        return since(self._critical[0]) if self._critical else _NEVER

    def critical_after(self, time: datetime) -> list[Finding]:
        """Return the findings that became critical after this time, newest first."""
        return list(takewhile(lambda finding: since(finding) > time, self._critical))

    def everything(self) -> FindingsPage:
        total = len(self._with_text())
        return FindingsPage(self._unfiltered.entries, {}, self._unfiltered.options, total, total)

    def nothing(self, finding_id: str) -> FindingsPage:
        """Return an empty page, without searching, for the ID of a finding that has ended."""
        options = {facet: dict.fromkeys(values, 0) for facet, values in self._unfiltered.options.items()}
        return FindingsPage((), {"q": finding_id}, options, 0, len(self._rows))

    def select(self, query: Mapping[str, str]) -> FindingsPage:
        given = {key: printable(query.get(key, "").strip()[:LONGEST_FILTER]) for key in (*FACETS, "q")}
        filters = {key: value for key, value in given.items() if value}
        found = self._matches(tuple(given.values())) if filters else self._unfiltered
        pages = max(1, math.ceil(len(found.entries) / PAGE_SIZE))
        page = min(max(1, _number(query.get("page", ""))), pages)
        start = (page - 1) * PAGE_SIZE
        shown, first = found.entries[start : start + PAGE_SIZE], _size(found.entries[:start]) + 1
        return FindingsPage(shown, filters, found.options, found.findings, len(self._rows), first, page, pages)

    def _matches(self, given: tuple[str, ...]) -> Matches:
        *chosen, text = given
        if text in self._by_id:
            return self._match(chosen, text)
        with self._searching:
            found = self._kept.pop(given) if given in self._kept else self._match(chosen, text)
            self._kept[given] = found
            if len(self._kept) > _KEPT_SEARCHES:
                del self._kept[next(iter(self._kept))]
        return found

    def _match(self, chosen: Sequence[str], text: str) -> Matches:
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
        rows = [row for row in rows if row.values in passing]
        is_one_edit = rows and rows[0].edit in _words_of(text)
        entries = [Entry([row]) for row in rows] if is_one_edit else list(_grouped(rows))
        return Matches(entries, len(rows), options)

    def _search(self, text: str) -> Sequence[Row]:
        if text in self._by_id:
            return [self._by_id[text]]
        rows = self._with_text() if text else self._rows
        for word in _words_of(text):
            pattern = _pattern(word)
            rows = [row for row in rows if word == row.edit or (word in row.text and pattern.search(row.text))]
        return rows

    def _with_text(self) -> list[Row]:
        if self._rows and not self._rows[-1].text:
            for row in self._rows:
                row.text = _text_of(row.finding, self._front_ends)
        return self._rows


def since(finding: Finding) -> datetime:
    """Return when a finding became as urgent as it is. Without a ledger, that is the earliest of all times."""
    return finding.raised.at if finding.raised else finding.first_seen or _NEVER


def _rows(findings: Sequence[Finding]) -> Iterator[Row]:
    """Yield the most urgent findings first, and among equals the newest."""
    ranks = {severity: severity.rank for severity in Severity}
    edits = _edit_ids(findings)
    ordered = sorted(zip(findings, edits, strict=True), key=lambda pair: since(pair[0]), reverse=True)
    ordered.sort(key=lambda pair: (_TIERS[pair[0].status], ranks[pair[0].severity], pair[0].status is not Status.OPEN))
    return (Row(f, (f.severity, f.status, f.check, printable(f.project)), edit) for f, edit in ordered)


def _edit_ids(findings: Iterable[Finding]) -> Iterator[str]:
    """Yield the ID of each finding's edit. An ID outlasts the repair of any one resource.

    It is made of what the page shows, since a digest of a secret must not go into a link. A number tells apart the
    edits that look alike.
    """
    ids: dict[Hashable, str] = {}
    alike: Counter[str] = Counter()
    for finding in findings:
        if (key := (finding.status, finding.ignored_by, group_key(finding))) not in ids:
            shown = [(change.field, summary.moves(change) or change.actual) for change in finding.changes]
            digest = finding_id(finding.check, repr((finding.status, finding.message, shown)))
            alike[digest] += 1
            ids[key] = f"edit-{digest}-{alike[digest]}"
        yield ids[key]


def _grouped(rows: Sequence[Row]) -> Iterator[Entry]:
    """Yield an entry for each finding, but only one for a mass edit, in the place of its first finding."""
    edits = defaultdict(list)
    for row in rows:
        edits[row.edit].append(row)
    for row in rows:
        if len(same := edits[row.edit]) < FEWEST:
            yield Entry([row])
        elif row is same[0]:
            yield Entry(same)


def _size(entries: Iterable[Entry]) -> int:
    return sum(len(entry.rows) for entry in entries)


def _number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        return 1


def _folded(text: str) -> str:
    """Normalise text for matching. Backticks are dropped, since the page shows none."""
    return printable(text).lower().replace("`", "")


def _words_of(query: str) -> set[str]:
    """Split a query into words, without the punctuation that comes along when text is copied from a card.

    A self link, as state and gcloud give it, stands for its path.
    """
    return {_SELF_LINK.sub("", word.strip("(),.:;")) for word in _folded(query).split()}


def _pattern(word: str) -> re.Pattern[str]:
    """A plain word matches anywhere. A path, address or pair matches whole names only, so disks/d-1 is not d-10."""
    if not re.search("[/.=]", word):
        return re.compile(re.escape(word))
    # Neither end may fall between two characters of one name.
    edge = r"(?!(?<=[\w-])[\w-])"
    return re.compile(edge + re.escape(word) + edge, re.ASCII)


def _text_of(finding: Finding, front_ends: FrontEnds) -> str:
    """Return the text by which a finding is searched for, which is all that its card shows, and FIELD=VALUE."""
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
        yield "Written by" if finding.changed_by else writers.NO_WRITES
    for write in finding.changed_by or ():
        yield from (write.principal or writers.who(write), writers.how(write), times.moment(write.time))
    for change in finding.changes:
        yield from (change.field, *summary.moves(change))
        for value in (change.expected, change.actual):
            for member in value if isinstance(value, tuple) else (value,):
                yield from (str(member or ""), f"{change.field}={summary.shown(member, finding.resource)}")
