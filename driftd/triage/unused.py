"""Notes on the ignore rules, baseline entries and timed ignores that have expired or match nothing.

Only a scan that would have seen a match says that there is none.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from driftd.checks import CHECKS
from driftd.model.accepted import AnchoredSource, Baseline, IgnoreRule, TimedIgnore
from driftd.model.findings import Finding
from driftd.model.globs import is_glob, matches
from driftd.model.text import count, series
from driftd.triage.accepted import key, pin
from driftd.triage.baseline import AcceptedVisibility

EXPIRED_SHOWN_FOR = timedelta(days=7)
_MOST_NAMED = 3


@dataclass(frozen=True)
class Scanned:
    """The checks, states and projects that a scan with no gap has covered."""

    checks: Collection[str]
    sources: Collection[str]
    projects: Collection[str] | None
    """The projects that the scan was limited to, or ``None`` if it had no limit."""

    def includes(self, rule: IgnoreRule) -> bool:
        """Return whether every finding that the rule could match would be in this scan."""
        checks = [check for check in CHECKS.values() if matches(rule.check or "*", check.name) and not check.for_plans]
        left_out = [check for check in checks if check.name not in self.checks]
        if left_out == checks or any(check.on_by_default for check in left_out):
            return False
        if rule.source and not any(matches(rule.source, source) for source in self.sources):
            return False
        project = re.match(r"projects/([^/]+)", rule.resource or "")
        return self.projects is None or bool(project and not is_glob(project[1]) and project[1] in self.projects)


def rule_notes(
    rules: Sequence[IgnoreRule], findings: Sequence[Finding], scanned: Scanned | None, today: date
) -> Iterator[str]:
    """Yield notes on expired and unused rules. A rule is named by its index, since its source may hold a password."""
    expired, unused = [], []
    serious = [finding for finding in findings if finding.needs_fingerprint and finding.is_active]
    for number, spellings in _as_written(rules).items():
        rule, name = spellings[0], f"`ignore[{number}]`"
        if rule.until and rule.until < today:
            expired.append(name)
        elif any(_is_used(each, findings, today) for each in spellings):
            continue
        elif missed := _missed_for_its_fingerprint(spellings, serious, today):
            yield (
                f"The rule {name} does not cover the {missed.severity} finding {missed.id}. To accept that as it is "
                f"now, give the rule `fingerprint: {missed.fingerprint}`."
            )
        elif scanned and any(map(scanned.includes, spellings)):
            unused.append(name)
    if expired:
        yield _note("Expired", "ignore rule", expired)
    if unused:
        yield _note("Matching nothing in this scan", "ignore rule", unused)


def _missed_for_its_fingerprint(rules: Sequence[IgnoreRule], serious: Sequence[Finding], today: date) -> Finding | None:
    named = ((rule, finding) for rule in rules if rule.id for finding in serious if matches(rule.id, finding.id))
    missed = [f for rule, f in named if replace(rule, fingerprint=f.fingerprint).covers(f, today)]
    # The finding is given as the checks found it, and last as it is reported.
    return missed[-1] if missed else None


def _is_used(rule: IgnoreRule, findings: Sequence[Finding], today: date) -> bool:
    covered = (finding for finding in findings if rule.covers(finding, today))
    return any(not rule.field or any(matches(rule.field, c.field) for c in finding.changes) for finding in covered)


def _as_written(rules: Sequence[IgnoreRule]) -> dict[int, list[IgnoreRule]]:
    """Return the user's rules by index, each with the copy that loading made for a relative source."""
    own = {number: rule for number, rule in enumerate(rules) if not (rule.ignore_changes or rule.blank_keys)}
    copies = {replace(r, source=r.source.written): [r] for r in own.values() if isinstance(r.source, AnchoredSource)}
    return {n: [rule, *copies.get(rule, ())] for n, rule in own.items() if not isinstance(rule.source, AnchoredSource)}


def baseline_notes(
    baseline: Baseline | None, findings: Sequence[Finding], visibility: AcceptedVisibility
) -> Iterator[str]:
    if not (baseline and baseline.entries):
        return
    present = {key(pin(finding, baseline)) for finding in findings}
    over = [entry for entry in baseline.entries if key(entry) not in present and visibility.could_see(entry, baseline)]
    if over:
        names = [f"{entry.check} on {entry.resource.name or entry.address}" for entry in over]
        yield f"{_note('No longer found', 'baseline finding', names)} Use --write-baseline to drop what is gone."


def ignore_notes(
    ignores: Sequence[TimedIgnore], findings: Sequence[Finding], visibility: AcceptedVisibility, now: datetime
) -> Iterator[str]:
    present = {key(pin(finding)) for finding in findings} if ignores else set()
    expired, over = [], []
    for ignore in ignores:
        is_present = key(ignore.accepted) in present
        if now - ignore.until > EXPIRED_SHOWN_FOR or not (is_present or visibility.could_see(ignore.accepted)):
            continue
        if ignore.until <= now:
            expired.append(ignore.finding_id)
        elif not is_present:
            over.append(ignore.finding_id)
    for state, names in (("Expired", expired), ("Matching nothing in this scan", over)):
        if names:
            yield f"{_note(state, 'timed ignore', names)} To drop one, run `driftd ignore ID --remove`."


def _note(state: str, noun: str, names: Sequence[str]) -> str:
    return f"{state}: {count(len(names), noun)} ({series(names, _MOST_NAMED)})."
