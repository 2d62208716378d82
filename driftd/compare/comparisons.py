"""Compare a declared resource with a live one, and cache the result for as long as both objects are the same."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from driftd.catalog.registry import kind_of
from driftd.compare.boot_disks import with_disk
from driftd.model.changes import Change
from driftd.model.refs import PROJECTS, Ref
from driftd.model.resources import Resource


def compare(declared: Resource, live: Resource, project_ids: Mapping[str, str]) -> tuple[Change, ...]:
    """Return the attributes that differ. In a link, a project number equals any ID unless ``project_ids`` has it."""
    if declared.attributes == live.attributes:
        return ()
    tree, sides = kind_of(declared.ref).attributes, (declared.attributes, live.attributes)
    changes = tuple(tree.compare(sides[0], sides[1], ""))
    if not project_ids or (named := _with_ids(sides, project_ids)) == sides:
        return changes
    # A change keeps the spelling that state has, since the ledger looks for that spelling in later states.
    fields = {change.field for change in changes}
    return (*changes, *(change for change in tree.compare(named[0], named[1], "") if change.field not in fields))


def _with_ids(value: Any, project_ids: Mapping[str, str]) -> Any:
    if isinstance(value, tuple):
        return tuple(_with_ids(each, project_ids) for each in value)
    if isinstance(value, str) and value.startswith(f"{PROJECTS}/") and (id_ := project_ids.get(Ref(value).project)):
        return type(value)(Ref(value).in_project(id_))
    return value


class Comparisons:
    """Caches each resource's latest result together with its inputs, so that any scans may share the cache."""

    def __init__(self) -> None:
        self._changes: dict[Ref, tuple[object, object, tuple[Change, ...], Mapping[str, str] | None]] = {}
        self._with_disks: dict[Ref, tuple[Resource, Resource, tuple[Resource, ...], Resource]] = {}

    def changes(self, declared: Resource, live: Resource, project_ids: Mapping[str, str]) -> tuple[Change, ...]:
        expected, actual = declared.attributes, live.attributes
        kept = self._changes.get(declared.ref)
        if not (kept and kept[0] is expected and kept[1] is actual and kept[3] in (None, project_ids)):
            is_equal = expected == actual
            found = () if is_equal else compare(declared, live, project_ids)
            kept = self._changes[declared.ref] = expected, actual, found, None if is_equal else project_ids
        return kept[2]

    def with_disk(self, vm: Resource, disk: Resource, parts: Iterable[Resource]) -> Resource:
        """Return the VM with its boot disk's values. It is the same object each time, which ``changes`` needs."""
        kept, parts = self._with_disks.get(vm.ref), tuple(parts)
        if not (kept and kept[0] is vm and kept[1] is disk and kept[2] == parts):
            kept = self._with_disks[vm.ref] = vm, disk, parts, with_disk(vm, disk, parts)
        return kept[3]

    def keep_only(self, refs: Container[Ref]) -> None:
        self._changes = {ref: kept for ref, kept in self._changes.items() if ref in refs}
        self._with_disks = {ref: kept for ref, kept in self._with_disks.items() if ref in refs}
