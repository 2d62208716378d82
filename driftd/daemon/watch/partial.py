"""Partial scans, which bring the last scheduled scan up to date for what a poll found touched.

The checks run on the touched projects, with kept answers for all else in them. A kept answer may be out of date, so
a finding opens, changes or ends only after its resource and those that it names have been read again.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from driftd.checks import CHECKS, judge
from driftd.daemon.watch.kept import KeptAnswers, services_read
from driftd.engine.clock import Clock
from driftd.engine.feed import FeedRead
from driftd.engine.live_reads import LiveReads
from driftd.engine.outcome import ScanResult, in_order
from driftd.engine.pipeline import Scanner
from driftd.engine.snapshot import Snapshot, load_prior, take_snapshot
from driftd.engine.state_reader import StateReader
from driftd.engine.states import Input
from driftd.model.feed import Touched, is_deletion
from driftd.model.findings import Finding, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.reads import Answer, Read
from driftd.model.refs import ProjectFilter, Ref
from driftd.model.report import Coverage, Report
from driftd.runtime.deadline import Deadline

_MOST_SECONDS = 60.0
"""A scheduled scan waits for a partial one, and the health check allows it to be two minutes late."""


class PartialScans:
    def __init__(self, scanner: Scanner, scheduled: ScanResult, report: Report) -> None:
        """``report`` is the scheduled scan's, with its repairs."""
        snapshot = scheduled.snapshot
        self._scanner, self._scope, self._items = scanner, snapshot.scope, snapshot.items
        self._answers = snapshot.evidence.answers
        self._found = {finding.id: finding for finding in scheduled.found}
        self._failed: set[tuple[str, str | None]] = set()
        self._waits = dict(scheduled.waits)
        self._state_notes = snapshot.state_notes
        self.projects = snapshot.evidence.estate.projects
        self.services = services_read(self._answers)
        """The services beside Compute that are compared, each as a project and a host."""
        self.report = report
        """The scheduled scan's report with every partial scan merged in. Its times and repairs do not change."""
        self.versions = {item.key: _settled_version(item, snapshot) for item in snapshot.items if item.source}
        """The version at which each state was last judged, by key. ``None`` if it must be judged again."""

    def overdue(self, now: datetime) -> set[str]:
        """Return the keys of the states that a finding has waited for long enough. ``now`` is by the API's clock."""
        return {item.key for item in self._items if item.name in self._waits and self._waits[item.name] <= now}

    def run(
        self, touched: Collection[Ref], states: Collection[str], polled: FeedRead | None, now: datetime
    ) -> Report | None:
        """Scan these resources, and the projects of the states with these keys. Return the report on only those."""
        scanner, kept, clock = self._scanner, KeptAnswers(self._answers), Clock(now)
        resources = kept.covered({*touched, *kept.below(_deleted(polled).intersection(touched))})
        if not (resources or states):
            return None
        deadline = Deadline(min(scanner.config.timeout.total_seconds(), _MOST_SECONDS))
        scanner.clients.start_scan()
        inputs = StateReader(scanner.config, self._scope, scanner.locator, deadline, scanner.inputs, only=states)
        requests: Counter[tuple[str, str]] = Counter()

        def connect(answers: Mapping[Read, Answer]) -> LiveReads:
            return LiveReads(scanner.clients, deadline, earlier=scanner.answers, kept=answers, sent=requests)

        inputs.name_projects(connect(kept.answers).project_ids)
        # A state that has just become readable, or is gone, counts as changed even if the poll did not see that.
        states = {*states, *(_readable(self._items) ^ _readable(inputs.items))}
        changed = [item for item in (*self._items, *inputs.items) if item.key in states]
        whole = self._projects_of(changed)
        projects = whole.union((ref.project for ref in resources), kept.users_of_images(resources))
        inputs.read_owners_in(projects)
        scope = replace(self._scope, project_filter=replace(self._scope.project_filter, narrowed_to=projects))
        prior = load_prior(scanner.ledger, scope, inputs.items, scanner.state_rows)
        kept.forget(whole)

        renewed, due, read_whole = Touched(whole, frozenset()), resources, whole
        while True:
            kept.renew(due, (fetcher := connect({})).read)
            renewed, cloud = Touched(whole, renewed.resources | due), connect(kept.answers)
            scope, clock = replace(scope, touched=renewed), clock.checked(fetcher.api_offset)
            snapshot = take_snapshot(inputs, cloud, scope, prior, clock, scanner.comparisons)
            kept.answers |= snapshot.evidence.answers
            found = [f for f in judge(scope.checks, snapshot.evidence) if _is_in(f, scope.project_filter)]
            clock, due = snapshot.clock, self._to_confirm(found, projects, renewed)
            # A relational finding does not name all that it rests on, and any state may be about to own its resource.
            unsure = {f.project for f in found if CHECKS[f.check].relational and f.id not in self._found} - read_whole
            if unsure:
                kept.forget(unsure)
                inputs.read_the_rest()
                read_whole |= unsure
            elif not due:
                break

        kept.restore_failures()
        scanner.inputs = inputs.as_read
        scanner.answers.update(snapshot.evidence.answers)
        fresh = [f for f in found if f.resource in renewed or not f.resource]
        result = scanner.conclude(snapshot, fresh, cloud, deadline, polled)
        closed = _gaps(self._answers) - _gaps(kept.answers)
        judged = {item.name for item in changed}
        self.report = _merged(self.report, result, judged, closed)
        self._replace_notes(judged, snapshot)
        self._found = {key: f for key, f in self._found.items() if f.project not in projects} | {f.id: f for f in found}
        self._waits = {name: end for name, end in self._waits.items() if name not in judged}
        self._waits |= {name: min(end, self._waits.get(name, end)) for name, end in result.waits.items()}
        self._answers, self._items = kept.answers, snapshot.items
        self.projects |= snapshot.evidence.estate.projects
        self.services = services_read(self._answers)
        self._note_versions(snapshot, changed)
        return result.report

    def _replace_notes(self, judged: Collection[str], snapshot: Snapshot) -> None:
        """Replace the report's notes on the states with these names by the notes of the partial scan."""
        outdated = {note for name, note in self._state_notes if name in judged}
        fresh = [(name, note) for name, note in snapshot.state_notes if name in judged]
        self._state_notes = [*(each for each in self._state_notes if each[0] not in judged), *fresh]
        kept = (note for note in self.report.notes if note not in outdated)
        self.report = replace(self.report, notes=(*kept, *(note for _, note in fresh)))

    def _projects_of(self, changed: Sequence[Input]) -> frozenset[str]:
        """Return the projects in which these states may decide a finding.

        An unreadable state has no projects, but its findings show which it had. Any apply may also be the one that a
        provisional finding waits for.
        """
        names = {item.name for item in changed}
        waiting = (f for f in self.report.findings if f.source in names or (changed and _awaits_an_owner(f)))
        return frozenset(f.project for f in waiting if f.resource).union(*(item.touched_projects for item in changed))

    def _to_confirm(self, found: Sequence[Finding], projects: Collection[str], renewed: Touched) -> set[Ref]:
        """Return the resources that must be read again before these findings can replace the earlier ones."""
        before = {key: finding for key, finding in self._found.items() if finding.project in projects}
        after = {finding.id: finding for finding in found}
        return {
            ref.whole
            for side, other in ((before, after), (after, before))
            for key, finding in side.items()
            if finding.resource in renewed
            or key not in other
            or _compared_parts(finding) != _compared_parts(other[key])
            for ref in (finding.resource, *finding.related)
            if ref and ref not in renewed
        }

    def _note_versions(self, snapshot: Snapshot, changed: Iterable[Input]) -> None:
        """Record the version of each state that was judged.

        A state that changed or was locked meanwhile gets none, so the next poll scans it again. A state that could not
        be read gets one more try in the same way.
        """
        expected = self.versions | {item.key: item.version and item.version.id for item in changed}
        self.versions = {
            item.key: version if (version := _settled_version(item, snapshot)) == expected.get(item.key) else None
            for item in snapshot.items
            if item.source
        }
        failed = {(item.key, self.versions[item.key]) for item in snapshot.items if item.source and not item.state}
        self.versions |= {key: None for key, _ in failed - self._failed}
        self._failed = failed


def _deleted(polled: FeedRead | None) -> set[Ref]:
    events = (event for answer in (polled.answers.values() if polled else ()) for event in answer.events)
    return {event.target for event in events if is_deletion(event.write.operation)}


def _is_in(finding: Finding, projects: ProjectFilter) -> bool:
    """A finding with no resource rests on a state and its code alone. Its check gives it only if it is in scope."""
    return not finding.resource or finding.project in projects


def _readable(items: Iterable[Input]) -> set[str]:
    return {item.key for item in items if item.state}


def _awaits_an_owner(finding: Finding) -> bool:
    return finding.status is Status.PROVISIONAL and CHECKS[finding.check].needs_every_state


def _settled_version(item: Input, snapshot: Snapshot) -> str | None:
    is_busy = any(state.source == item.name for state in snapshot.busy)
    return item.version.id if item.version and not is_busy else None


def _compared_parts(finding: Finding) -> object:
    return finding.severity, finding.related, finding.values


def _gaps(answers: Mapping[Read, Answer]) -> set[Gap]:
    return {gap for answer in answers.values() for gap in answer.gaps}


def _merged(old: Report, result: ScanResult, changed: Collection[str], closed: Collection[Gap]) -> Report:
    """Merge a partial scan into the report.

    ``changed`` has the names of the states that were judged again, and ``closed`` the gaps of reads that now work.
    """
    new, scope = result.report, result.snapshot.scope
    assert scope.touched is not None
    remembered, judged = {r.finding.id for r in result.memory.records}, {finding.id for finding in new.findings}
    outside = (
        finding
        for finding in old.findings
        if finding.id not in judged
        and (finding.id in remembered or (finding.resource and finding.resource not in scope.touched))
    )
    reported_again = {*changed, *(gap.source for gap in new.gaps)}

    def still_stands(gap: Gap) -> bool:
        """Return whether an earlier gap stays. Every scan reports all unreadable states afresh."""
        if gap.source is None:
            return replace(gap, accepted=False) not in closed
        return gap.reason is not Reason.STATE_UNREADABLE and gap.source not in reported_again

    compared = {p: counts for p, counts in old.coverage.by_project.items() if p not in scope.project_filter}
    code = {p: counts for p, counts in old.coverage.code_by_project.items() if p not in scope.project_filter}
    # ``not_compared`` is not kept by project. The higher count never overstates what was compared.
    left_out = Counter(old.coverage.not_compared) | Counter(new.coverage.not_compared if changed else {})
    return replace(
        old,
        states=new.states,
        coverage=Coverage(
            dict(sorted({**compared, **new.coverage.by_project}.items())),
            dict(sorted(left_out.items())),
            new.coverage.attributes_not_compared,
            dict(sorted({**code, **new.coverage.code_by_project}.items())),
        ),
        findings=in_order([*outside, *new.findings]),
        gaps=tuple(sorted({*filter(still_stands, old.gaps), *new.gaps}, key=repr)),
        front_ends={**old.front_ends, **new.front_ends},
        ledger_lost=new.ledger_lost,
    )
