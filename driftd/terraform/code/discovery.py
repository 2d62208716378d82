"""Turn repositories into settings for a daemon that has no checkout. No state is read, and no secret is printed."""

import dataclasses
import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.config.schema import Config
from driftd.config.sources import StateSource
from driftd.model.accepted import UNKNOWN, IgnoreRule
from driftd.model.errors import UnreadableError
from driftd.model.globs import matches
from driftd.model.text import series
from driftd.model.urls import display_name, is_url
from driftd.terraform.backends.local import path_text
from driftd.terraform.code.backends import as_source
from driftd.terraform.code.files import read_text
from driftd.terraform.code.roots import Root
from driftd.terraform.code.sources import sources_of

_GOOGLE = re.compile(r'\bgoogle(_|-beta|\\?"|\s*[={])|"encrypted_data"')
"""This finds Google's provider in code or in a state, and also an encrypted state, which could hold anything."""


@dataclass(frozen=True)
class Discovery:
    settings: dict[str, Any]
    notes: list[str]
    is_complete: bool
    """Every root's states were located."""


def discover(config: Config) -> Discovery:
    found = sources_of(config, has_plans=False)
    roots = [root for root in found.roots if _may_use_google(root)]
    notes = list(found.notes)
    if others := series(dict.fromkeys(path_text(root.folder) for root in found.roots if not _may_use_google(root))):
        notes.append(f"A root with no Google resources is left out: {others}.")
    states: list[dict[str, Any]] = []
    rules: list[dict[str, Any]] = []
    sharing: dict[str, list[Root]] = defaultdict(list)
    for root in roots:
        if root.states:
            sharing[repr(_entry(root.states.source))].append(root)
        else:
            # A source that cannot be read keeps the gap, so that the root's resources do not look orphaned.
            states.append({"source": _shown(f"{root.folder}/state-not-located")})
            notes.append(f"{path_text(root.folder)} {root.problem}")
    located = []
    for group in sharing.values():
        source = _common_source(group)
        located.append(_entry(source))
        if len(folders := dict.fromkeys(path_text(root.folder) for root in group)) > 1:
            notes.append(f"{series(folders)} name the same state. Exclude any that is not in use.")
        own = [rule for root in group for rule in (_rules_for_tags(root, found.roots) if source.tags else root.rules)]
        if display_name(source.source) != source.source:
            notes.append(f"{display_name(source.source)} is given without its password or query. Use headers_from_env.")
        rules += (
            {"source": pattern} | {key: value for key, value in dataclasses.asdict(rule).items() if value}
            for rule in (own if source.tags else _merged(own, group))
            for _, pattern in _patterns(source)
        )
    loose = (source for source in found.rootless if source not in config.states)
    states = [*located, *states, *map(_entry, loose)]
    settings: dict[str, Any] = {"states": _once_each(states), "ignore": _once_each(rules)}
    if config.exclude_states:
        settings["exclude_states"] = [each if each.startswith("*") else _shown(each) for each in config.exclude_states]
    return Discovery(settings, notes, all(root.states for root in roots))


def _may_use_google(root: Root) -> bool:
    """Return False only for a root that has resources, was read in full, and shows no trace of Google's provider.

    A provider block or a data source is trace enough: its state may hold removed blocks, or keep a template in use.
    """
    if not root.declarations.blocks or any(rule.ignore_changes == UNKNOWN for rule in root.rules):
        return True
    source = root.states.source if root.states and not root.is_remote else None
    states = [file for each in (source.source, source.workspaces) if each for file in _files(each)] if source else []
    try:
        return any(_GOOGLE.search(read_text(file)) for file in (*root.files, *states))
    except UnreadableError:
        return True


def _files(pattern: str) -> list[Path]:
    return [Path(name) for name in glob.glob(pattern.replace("[", "[[]"), include_hidden=True)]  # noqa: PTH207


def _common_source(group: Sequence[Root]) -> StateSource:
    """Return the source that some roots share, with only what holds for them all."""
    sources = [root.source for root in group if root.source]
    keys = ("ignore_changes_known", "may_be_unapplied")
    return sources[0].model_copy(update={key: all(getattr(each, key) for each in sources) for key in keys})


def _merged(rules: Sequence[IgnoreRule], roots: Sequence[Root]) -> Iterator[IgnoreRule]:
    """Widen each unread module's rule as far as it can go without covering a block that driftd compares.

    Neighbouring modules then have the same rule, such as ``module.network.module.*``.
    """
    read = {block for root in roots for block in (*root.declarations.blocks, *root.locations) if block}
    compared = [block for block in read if block.split(".")[-2] in TERRAFORM_TYPES]
    for rule in rules:
        steps = (rule.block or "").split(".")
        outer = ("".join(f"{step}." for step in steps[:length]) for length in range(len(steps)))
        free = (prefix for prefix in outer if not any(block.startswith(prefix) for block in compared))
        if steps[-1] == "*" and (prefix := next(free, None)) is not None:
            yield dataclasses.replace(rule, block=f"{prefix}*")
        else:
            yield rule


def _once_each(entries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({repr(entry): entry for entry in entries}.values())


def _entry(source: StateSource) -> dict[str, Any]:
    return source.model_dump(mode="json", exclude_defaults=True) | dict(_patterns(source))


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
    """Write a source for a config file. A path is relative to the current folder, unless given whole from outside."""
    if is_url(pattern):
        return display_name(pattern)
    path = Path(pattern)
    return path_text(as_source(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
