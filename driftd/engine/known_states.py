"""Match the states that the ledger remembers with those of one scan, however its sources are spelled."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from driftd.engine.scope import ScanScope
from driftd.engine.states import Input, pattern_keys
from driftd.model.findings import digest
from driftd.model.globs import matches, matches_path
from driftd.model.memory import KnownState
from driftd.model.resources import Role, State
from driftd.model.urls import is_url
from driftd.sources.local import path_text


def key_of(item: Input) -> str:
    """A stream's path says nothing of which state came through it, so that is known by its lineage or contents."""
    if item.state is None or (item.version and item.version.id):
        return item.key
    return f"stream:{item.state.lineage or digest(tuple(sorted(item.state.refs)))}"


def remember(item: Input, state: State, serial: int) -> KnownState:
    used = {ref for claim in state.claims for ref in claim.resource.templates}
    read = {claim.ref for claim in state.claims if claim.role is Role.DATA}
    is_stream = key_of(item) != item.key
    return KnownState(
        key_of(item),
        f"a piped state (lineage {state.lineage or 'unknown'})" if is_stream else item.name,
        frozenset() if is_stream else item.patterns,
        state.refs,
        state.projects,
        lineage=state.lineage,
        serial=serial,
        templates=frozenset((used | read) - state.refs),
    )


def split(
    known: Iterable[KnownState], scope: ScanScope, found: Collection[str] | None = None
) -> tuple[list[KnownState], list[KnownState]]:
    """The remembered states that belong to a scope, and the rest. Other scans may share the ledger.

    ``found`` has the keys of what the scope's sources lead to now, if they have been searched.
    """
    patterns = {pattern for entry in scope.states for pattern in pattern_keys(entry)}
    resolved = {pattern: pattern if is_url(pattern) else _real(pattern) for pattern in patterns}
    ours, others = [], []
    for state in known:
        if state.patterns & patterns or state.key in (found or ()):
            ours.append(state)
        elif (found is None or _is_gone(state, scope)) and (
            covering := {pattern for pattern in patterns if _covers(resolved[pattern], state)}
        ):
            ours.append(replace(state, patterns=state.patterns | covering))
        else:
            others.append(state)
    return ours, others


def _real(pattern: str) -> str:
    return path_text(os.path.realpath(pattern))


def _covers(pattern: str, state: KnownState) -> bool:
    """Whether a search by this pattern would find the state, were it still there."""
    name = state.name if is_url(state.key) else state.key
    is_searched_for = name.startswith("hcp://") or (name.endswith(".tfstate") and not name.startswith("http"))
    globs = (pattern, f"{pattern.rstrip('/')}/**") if is_searched_for else ()
    return name == pattern or any(matches_path(glob, name) for glob in globs)


def _is_gone(state: KnownState, scope: ScanScope) -> bool:
    """For a state that a search did not find. It may only have been left out."""
    if is_url(state.key):
        return not any(matches(glob, state.name) for rule in scope.excluded for glob in (rule, f"{rule.rstrip('/')}/*"))
    return not os.path.lexists(state.key)


def unread_and_absent(known: Sequence[KnownState], items: Sequence[Input]) -> tuple[list[KnownState], list[KnownState]]:
    """Of a scope's remembered states, those that could not be read, and those that are gone or empty."""
    by_key = {key_of(item): item for item in items}
    unlisted = {pattern for item in items if item.source is None for pattern in item.patterns}
    unsearched = tuple(f"{item.key}/" for item in items if item.state is None)
    unread, absent = [], []
    for state in known:
        item = by_key.get(state.key)
        if item.state is None if item else (state.patterns & unlisted or state.key.startswith(unsearched)):
            unread.append(state)
        elif not (item and item.state and item.state.has_compute):
            absent.append(state)
    return unread, absent
