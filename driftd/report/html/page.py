"""Fill the templates. What depends on the report alone is worked out once, not for each request."""

import copy
import re
import secrets
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftd.checks import CHECKS
from driftd.model.actions import Action
from driftd.model.findings import Finding, Severity, Status, finding_id
from driftd.model.memory import Ended
from driftd.model.report import Report, TrendPoint
from driftd.model.text import count
from driftd.report import summary, writers
from driftd.report.groups import FEWEST
from driftd.report.html import assets, times
from driftd.report.html.diagram import chains
from driftd.report.html.listing import LONGEST_FILTER, Listing, since
from driftd.report.html.plot import plot
from driftd.report.json import timestamp
from driftd.report.links import links
from driftd.runtime.escaping import printable

LONGEST_LIST = 100
"""How many gaps, notes, states, repairs, ended findings or resources of one edit the served page lists."""
_NEW_FOR = timedelta(minutes=15)


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Escape a sentence, and show what is between backticks as code."""
    parts = re.split("`([^`]+)`", printable(text))
    return Markup().join(Markup("<code>%s</code>") % part if number % 2 else part for number, part in enumerate(parts))


# Every value that a template prints goes through ``finalize`` and is then escaped, so no template can forget either.
_TEMPLATES = Environment(
    loader=PackageLoader("driftd.report.html"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    age=times.age,
    chains=chains,
    counted=count,
    links=links,
    moment=times.moment,
    number="{:,}".format,
    moves=summary.moves,
    prose=_prose,
    quoted=shlex.quote,
    shown=summary.shown,
    since=since,
    timestamp=timestamp,
)
_TEMPLATES.globals.update(
    assets=assets,
    fewest=FEWEST,
    new_for=_NEW_FOR,
    longest_filter=LONGEST_FILTER,
    writers=writers,
)


def render(report: Report) -> str:
    """Render a file that needs no server. It holds every finding, and its ages count to the end of the scan."""
    now = report.started_at + timedelta(seconds=report.duration_seconds)
    return _TEMPLATES.get_template("page.html").render(
        _context(report, report.counts_since_scan((), now), None),
        served=False,
        most=None,
        selection=Listing(report.findings, report.front_ends).everything(),
        now=now,
        failure=None,
        poll_problem=None,
        news=(),
        notice=None,
        trouble=None,
        remembered=0,
        writes=report.recent_writes,
        ended=(),
        asked=None,
        is_id=False,
    )


@dataclass(frozen=True, slots=True)
class Past:
    """The ledger's repairs and ended findings, newest first."""

    writes: Sequence[Action] = ()
    ended: Mapping[str, Ended] = field(default_factory=dict)


class StatusPage:
    """The daemon's page for one scan. Any number of threads may render it at once.

    ``report`` is ``None`` until a scan has ended with one, and the ledger's ``remembered`` findings stand in till then.
    ``failure`` says why the latest scan failed, which makes ``report`` an older one. ``poll_problem`` says why changes
    since the scan may be missing. ``notice`` is shown as a banner. ``since_scan`` holds the counts that polls
    and repairs have left since the scan.
    """

    def __init__(
        self,
        report: Report | None,
        *,
        failure: str | None = None,
        poll_problem: str | None = None,
        notice: str | None = None,
        remembered: Sequence[Finding] = (),
        past: Past | None = None,
        since_scan: Sequence[TrendPoint] = (),
    ) -> None:
        findings = report.findings if report else remembered
        self._listing = Listing(findings, report.front_ends if report else {})
        self._use(past or Past())
        empty: dict[str, object] = {"report": None, "gaps": (), "front_ends": {}}
        self._context = (_context(report, since_scan, poll_problem) if report else empty) | {
            "failure": failure,
            "poll_problem": poll_problem,
            "notice": notice,
            "remembered": 0 if report else len(findings),
        }

    def with_past(self, past: Past) -> Self:
        page = copy.copy(self)
        page._use(past)
        return page

    def _use(self, past: Past) -> None:
        self._past, self._edition = past, secrets.token_hex(8)
        self._ended = [each for each in past.ended.values() if each.id not in self._listing]

    def edition(self, trouble: str | None = None) -> str:
        """Return a token that changes whenever the page would, apart from ages. An open tab polls this."""
        return f"{self._edition} {trouble or 'ok'}"

    def render(self, query: Mapping[str, str], now: datetime, trouble: str | None = None) -> str:
        """Render the page. ``query`` may hold ``severity``, ``status``, ``check``, ``project``, ``q`` and ``page``.

        An open tab adds ``seen``, the time of the newest critical finding that its reader knows of, and is told of any
        newer one. ``trouble`` says why no newer scan is coming.
        """
        wanted = query.get("q", "").strip()
        asked = None if wanted in self._listing else self._past.ended.get(wanted)
        newest = self._listing.newest_critical
        return _TEMPLATES.get_template("page.html").render(
            self._context,
            served=True,
            most=LONGEST_LIST,
            selection=self._listing.nothing(wanted) if asked else self._listing.select(query),
            writes=self._past.writes,
            ended=self._ended,
            newest=newest,
            news=self._listing.critical_after(_time(query.get("seen", "")) or newest),
            asked=asked,
            successors=self._listing.by_ids(finding_id(name, asked.resource) for name in CHECKS) if asked else (),
            is_id=re.fullmatch("[0-9a-f]{12}", wanted) is not None,
            now=now,
            trouble=trouble,
            edition=self.edition(trouble),
        )


def _time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _context(report: Report, since_scan: Sequence[TrendPoint], poll_problem: str | None) -> dict[str, object]:
    counts = Counter[str](finding.severity for finding in report.findings if finding.is_active)
    counts.update(finding.status for finding in report.findings if finding.status is not Status.OPEN)
    return {
        "report": report,
        "verdict": summary.verdict(report),
        "coverage": summary.coverage(report),
        "projects": summary.projects(report),
        "tone": _tone(report, counts, poll_problem),
        "tallies": _tallies(report, counts),
        "gaps": sorted(report.gaps, key=lambda gap: gap.accepted),
        "compared": report.coverage.compared,
        "front_ends": report.front_ends,
        "plot": plot(_trend(report, since_scan)),
        # A time that was stored in whole seconds must not count as older than the scan that set it.
        "scan_second": report.started_at.replace(microsecond=0),
    }


def _trend(report: Report, since_scan: Sequence[TrendPoint]) -> Sequence[TrendPoint]:
    """Return the scans' counts, and then those that edits and repairs have left since."""
    if not (later := report.counts_since_scan(since_scan, report.started_at)):
        return report.trend
    *earlier, last = report.trend
    return (*earlier, replace(last, until=None), *later)


def _tallies(report: Report, counts: Counter[str]) -> list[tuple[str, int, str]]:
    """Return the name and number of each tally, with the query that lists its findings."""
    # The filter takes one status, and the critical findings may have two.
    mixed = {finding.severity for finding in report.findings if finding.is_active and finding.status is not Status.OPEN}
    queries = {each: f"severity={each}" if each in mixed else f"severity={each}&status=open" for each in Severity}
    return [
        *((severity, counts[severity], query) for severity, query in queries.items()),
        *((status, counts[status], f"status={status}") for status in Status if counts[status]),
    ]


def _tone(report: Report, counts: Counter[str], poll_problem: str | None) -> str:
    if not report.complete:
        return "incomplete"
    if counts[Severity.CRITICAL]:
        return "critical"
    if counts[Severity.WARNING] or counts[Status.ABSORBED]:
        return "warning"
    is_in_doubt = report.gaps or report.ledger_lost or poll_problem or not report.coverage.compared
    if is_in_doubt or counts.keys() - {Status.IGNORED}:
        return "neutral"
    return "clean"
