"""What the ledger remembers of states, however a scan's sources are spelled.

A state that manages compute resources is remembered under its path or URL. Every other is remembered under its lineage:
one that is piped in or empty, one that has ended, and one whose path now holds another state or an older copy.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from driftd.engine.scope import ScanScope
from driftd.engine.states import Input, pattern_keys
from driftd.model.changes import digest
from driftd.model.findings import Basis
from driftd.model.globs import matches, matches_path
from driftd.model.memory import KnownState
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Role, State, once_per_state
from driftd.model.urls import is_url
from driftd.terraform.backends import local
from driftd.terraform.backends.folders import Found

_BY_LINEAGE = "lineage:"


def split(
    known: Iterable[KnownState], scope: ScanScope, found: Collection[str] | None = None
) -> tuple[list[KnownState], list[KnownState]]:
    """Split the remembered states into those of a scope and the rest. Other scans may share the ledger.

    ``found`` has the keys of what the scope's sources lead to now, if they have been searched.
    """
    patterns = {pattern for entry in scope.states for pattern in pattern_keys(entry)}
    resolved = {each: each if is_url(each) else local.path_text(local.stable_path(each)) for each in patterns}
    ours, others = [], []
    for state in known:
        if state.key in (found or ()):
            ours.append(state)
            continue
        # A file that exists but was not found by the search is outside the scope, even if a pattern seems to match.
        may_be_covered = found is None or not _is_on_disk(state)
        covering = {p for p in patterns if p in state.patterns or (may_be_covered and _covers(resolved[p], state))}
        if covering and not _is_excluded(state, scope.excluded):
            ours.append(replace(state, patterns=state.patterns | covering))
        else:
            others.append(state)
    return ours, others


def _is_on_disk(state: KnownState) -> bool:
    return not is_url(state.key) and os.path.lexists(state.key)


def _covers(pattern: str, state: KnownState) -> bool:
    """Return whether a search by this pattern would find the state, if it were still there."""
    name = state.name if is_url(state.key) else state.key
    is_searched_for = name.startswith("hcp://") or (name.endswith(".tfstate") and not name.startswith("http"))
    globs = (pattern, f"{pattern.rstrip('/')}/**") if is_searched_for else ()
    return name == pattern or any(matches_path(glob, name) for glob in globs)


def _is_excluded(state: KnownState, rules: Sequence[str]) -> bool:
    if is_url(state.key):
        return any(matches(glob, state.name) for rule in rules for glob in (rule, f"{rule.rstrip('/')}/*"))
    return any(local.is_excluded(Found(Path(path)), rule) for rule in rules for path in (state.name, state.key))


def was_seen(item: Input, known: Iterable[KnownState]) -> bool:
    """Return whether the ledger remembers a state where this input found none."""
    return any(state.key == item.key or (item.source is None and state.patterns & item.patterns) for state in known)


def unread_and_absent(known: Sequence[KnownState], items: Sequence[Input]) -> tuple[list[KnownState], list[KnownState]]:
    """Return the remembered states that could not be read, and those that are gone or empty."""
    by_key = {item.key: item for item in items}
    unlisted = {pattern for item in items if item.source is None for pattern in item.patterns}
    unsearched = tuple(f"{item.key}/" for item in items if item.state is None)
    unread, absent = [], []
    for state in known:
        item = by_key.get(state.key)
        if item.state is None if item else (state.patterns & unlisted or state.key.startswith(unsearched)):
            unread.append(state)
        elif not (item and item.state and item.state.has_resources):
            absent.append(state)
    return unread, absent


def displaced(known: Iterable[KnownState], items: Sequence[Input]) -> list[KnownState]:
    """Return the remembered states whose path now holds another state, or an older copy."""
    now = {item.key: item.state for item in items if item.state and item.basis is Basis.STATE}

    def is_displaced(old: KnownState, new: State) -> bool:
        if not (old.lineage or new.lineage):
            return old.resources.isdisjoint(new.refs)
        return old.lineage != new.lineage or ((new.serial or 0) < old.serial and old.resources != new.refs)

    return [state for state in known if state.key in now and is_displaced(state, now[state.key])]


def not_superseded(known: Iterable[KnownState], read: Sequence[State]) -> list[KnownState]:
    """Drop the states that have moved: they are gone from their path, and the scan read a copy that is no older.

    A state that may still be at its path is kept, since a state that was split by copying keeps its lineage.
    """

    def has_moved(old: KnownState) -> bool:
        copies = (new for new in read if old.lineage and new.lineage == old.lineage and (new.serial or 0) >= old.serial)
        return any(not (new.refs and old.resources and new.refs.isdisjoint(old.resources)) for new in copies)

    return [state for state in known if is_url(state.key) or _is_on_disk(state) or not has_moved(state)]


def to_remember(
    items: Sequence[Input],
    leaving: Iterable[KnownState],
    known: Iterable[KnownState],
    serials: Mapping[str, int],
    destroyed: Sequence[tuple[Claim, Ref]],
) -> list[KnownState]:
    """Return the ledger's rows for the states that were read, and for those ``leaving`` their path.

    A ``destroyed`` part stays in the row of each state that holds its parent, whose entry still has a copy of it.
    """
    by_path, without_path = [], list(leaving)
    for item in items:
        if item.state and item.basis is Basis.STATE:
            held = {claim.ref for claim in item.state.claims} if destroyed else set()
            row = _row(item, item.state)
            if parts := [part for parent, part in destroyed if parent.ref in held]:
                row = replace(row, resources=row.resources.union(parts))
            if item.state.has_resources and item.version and item.version.id:
                by_path.append(replace(row, serial=serials.get(item.name, row.serial)))
            elif row.lineage or row.resources or row.templates:
                without_path.append(row)
    earlier = {state.key: state for state in known}
    by_lineage: dict[str, KnownState] = {}
    for row in without_path:
        key = f"{_BY_LINEAGE}{row.lineage or digest(tuple(sorted(row.resources | row.templates)))}"
        row = replace(row, key=key, name=f"the state last read as {row.name}", patterns=frozenset())
        by_lineage[key] = _merged(by_lineage.get(key) or earlier.get(key), row)
    return [*by_path, *by_lineage.values()]


def _row(item: Input, state: State) -> KnownState:
    return KnownState(
        item.key,
        item.name,
        item.patterns,
        state.refs,
        state.projects,
        lineage=state.lineage,
        serial=state.serial or 0,
        templates=_used_without_managing(state),
        has_own_serial=True,
    )


@once_per_state
def _used_without_managing(state: State) -> frozenset[Ref]:
    return state.templates.union(claim.ref for claim in state.claims if claim.role is Role.DATA) - state.refs


def _merged(old: KnownState | None, new: KnownState) -> KnownState:
    if old is None or new.serial > old.serial:
        return new
    return replace(
        old,
        resources=old.resources | new.resources,
        projects=old.projects | new.projects,
        templates=old.templates | new.templates,
    )
