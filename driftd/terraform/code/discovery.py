"""Turn repositories into settings for a daemon that has no checkout. No state is read, and no secret is printed."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from driftd.config.schema import Config
from driftd.config.sources import StateSource
from driftd.model.globs import matches
from driftd.model.rules import UNKNOWN, IgnoreRule
from driftd.model.urls import display_name, is_url
from driftd.terraform.backends.local import path_text
from driftd.terraform.code.roots import Root
from driftd.terraform.code.sources import sources_of


@dataclass(frozen=True)
class Discovery:
    settings: dict[str, Any]
    notes: list[str]
    is_complete: bool
    """Every root's states were located."""


def discover(config: Config) -> Discovery:
    found = sources_of(config, has_plans=False)
    states: list[dict[str, Any]] = []
    rules: list[dict[str, Any]] = []
    notes = list(found.notes)
    for root in found.roots:
        if (source := root.source) is None:
            # A source that cannot be read keeps the gap, so that the root's resources do not look orphaned.
            states.append({"source": _shown(f"{root.folder}/state-not-located")})
            notes.append(f"{path_text(root.folder)} {root.problem}")
            continue
        states.append(source.model_dump(mode="json", exclude_defaults=True) | dict(_patterns(source)))
        if display_name(source.source) != source.source:
            notes.append(f"{display_name(source.source)} is given without its password or query. Use headers_from_env.")
        rules += (
            {"source": pattern} | {key: value for key, value in dataclasses.asdict(rule).items() if value}
            for rule in (_rules_for_tags(root, found.roots) if source.tags else root.rules)
            for _, pattern in _patterns(source)
        )
    loose = (source for source in found.rootless if source not in config.states)
    states += (source.model_dump(mode="json", exclude_defaults=True) | dict(_patterns(source)) for source in loose)
    settings: dict[str, Any] = {"states": states, "ignore": rules}
    if config.exclude_states:
        settings["exclude_states"] = [each if each.startswith("*") else _shown(each) for each in config.exclude_states]
    return Discovery(settings, notes, all(root.states for root in found.roots))


def _rules_for_tags(root: Root, roots: Sequence[Root]) -> Iterator[IgnoreRule]:
    """Yield the rules of a root that picks workspaces by tag, whose source also matches other roots' workspaces.

    If another such root may ignore something else in the same block, the rule says that ``ignore_changes`` is unknown.
    """
    assert root.states is not None
    pattern = root.states.source.source
    others = [each for each in roots if each.states and matches(pattern, each.states.source.source)]
    for rule in root.rules:
        sharing = (other for other in others if other.location(rule.block or ""))
        same = (rule.block, rule.ignore_changes)
        is_agreed = all(any((own.block, own.ignore_changes) == same for own in other.rules) for other in sharing)
        yield rule if is_agreed else dataclasses.replace(rule, ignore_changes=UNKNOWN)


def _patterns(source: StateSource) -> Iterator[tuple[str, str]]:
    yield "source", _shown(source.source)
    if source.workspaces:
        yield "workspaces", _shown(source.workspaces)


def _shown(pattern: str) -> str:
    """Write a source for a config file. A path is made absolute, since it would be relative to that file."""
    return display_name(pattern) if is_url(pattern) else path_text(os.path.abspath(pattern))  # noqa: PTH100
