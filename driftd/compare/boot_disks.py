"""Compare the fields that state records on a VM, and that the API keeps on its boot disk.

The provider copies them from the disk at each read, so state does not tell whether the configuration sets them.
driftd copies them into the live VM in the same way, and then compares them like any other field.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from msgspec.structs import replace

from driftd.catalog.compute.instances import BOOT_PARAMS, INSTANCES
from driftd.catalog.compute.marks import users_labels
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.registry import KINDS, is_kind
from driftd.catalog.sets import members_of
from driftd.catalog.tree import UNKNOWN, Block
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.reads import UNASKED, Answer, ListAll, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

SOURCE = "boot_disk.source"
_LABELS, _POLICIES = "labels", "resource_policies"
_POLICY_PARTS = KINDS["diskPolicies"].collection
_BOOT_PLACE = INSTANCES.attributes.places["boot_disk"]
_BOOT = cast("Block", INSTANCES.attributes.children[_BOOT_PLACE])
_PARAMS_PLACE = _BOOT.places["initialize_params"]
_PARAMS = cast("Block", _BOOT.children[_PARAMS_PLACE])
_PLACES = {name: _PARAMS.places[name] for name in (_LABELS, _POLICIES, "provisioned_iops", "provisioned_throughput")}
"""The position in ``initialize_params`` of each field that the disk has, under the same name."""


def is_on_disk(field: str) -> bool:
    return field.startswith(BOOT_PARAMS) and field.removeprefix(BOOT_PARAMS).partition(".")[0] in _PLACES


def boot_disk_of(vm: Resource) -> Ref | None:
    source = INSTANCES.value_of(vm, SOURCE) if is_kind(vm.ref, INSTANCES) else None
    return Ref(source) if isinstance(source, str) else None


def related_disk(finding: Finding) -> Ref | None:
    return next((ref for ref in finding.related if is_kind(ref, DISKS)), None)


def changed_resource(finding: Finding, change: Change) -> Ref | None:
    """Return the resource on which the API keeps a changed field, or ``None`` if the finding does not name it."""
    return related_disk(finding) if is_on_disk(change.field) else finding.resource


def recorded_fields(vms: Iterable[Resource]) -> dict[str, set[str]]:
    """Return, by project, the disk's fields for which any of these VMs records a value."""
    found: dict[str, set[str]] = defaultdict(set)
    for vm in vms:
        if len(names := found[vm.ref.project]) < len(_PLACES) and (params := _params(vm)):
            names.update(name for name, place in _PLACES.items() if params[place] is not UNKNOWN)
    return {project: names for project, names in found.items() if names}


def with_disk(vm: Resource, disk: Resource, parts: Iterable[Resource]) -> Resource:
    """Return the live VM with its boot disk's values, as the provider would read it."""
    params = list(_params(vm) or [UNKNOWN] * len(_PARAMS.children))
    for name, place in _PLACES.items():
        if name == _LABELS:
            params[place] = users_labels(disk.labels or {})
        elif name == _POLICIES:
            params[place] = tuple(sorted(part.ref.name for part in parts if part.ref.collection == _POLICY_PARTS))
        else:
            params[place] = DISKS.value_of(disk, name)
    attributes: list[Any] = list(vm.attributes)
    boot = list(attributes[_BOOT_PLACE])
    boot[_PARAMS_PLACE] = tuple(params)
    attributes[_BOOT_PLACE] = tuple(boot)
    return replace(vm, attributes=tuple(attributes))


def _params(vm: Resource) -> tuple[Any, ...]:
    params = boot[_PARAMS_PLACE] if isinstance(boot := vm.attributes[_BOOT_PLACE], tuple) else None
    return params if isinstance(params, tuple) else ()


def _includes(fields: Iterable[str], *, labels: bool) -> bool:
    return any((name.partition(".")[0] == _LABELS) == labels for name in fields)


@dataclass(frozen=True)
class BootDisks:
    """Says what one scan can tell of boot disks.

    Labels and attributes belong to different checks, so ``labels`` chooses the former or else the latter.
    """

    recorded: Mapping[str, set[str]]
    """These are the ``recorded_fields`` of the managed VMs."""
    managed: Container[Ref]
    uncertain: Container[str]
    """In these projects, a state that was not read may manage a disk."""
    answers: Mapping[Read, Answer]

    def reads(self, *, labels: bool) -> set[ListAll]:
        return {ListAll(at, DISKS.name) for at, fields in self.recorded.items() if _includes(fields, labels=labels)}

    def listed(self, project: str) -> Mapping[Ref, Resource]:
        return self.answers.get(ListAll(project, DISKS.name), UNASKED).resources

    def is_hidden(self, vm: Resource) -> bool:
        """Return whether the disks were asked for, and this VM's was not among them."""
        project, disk = vm.ref.project, boot_disk_of(vm)
        return ListAll(project, DISKS.name) in self.answers and bool(disk) and disk not in self.listed(project)

    def may_hide_drift(self, declared: Resource, live: Resource, *, labels: bool) -> bool:
        """Return whether a field of the boot disk could differ and not be reported."""
        project = declared.ref.project
        fields = recorded_fields([declared]).get(project, ()) if is_kind(declared.ref, INSTANCES) else ()
        return _includes(fields, labels=labels) and (self.is_hidden(live) or project in self.uncertain)

    def unexcused(self, vm: Resource, changes: Iterable[Change], *, labels: bool) -> Iterator[Change]:
        """Yield the changes to the disk's fields, less what another Terraform resource manages or may manage."""
        if not (disk := boot_disk_of(vm)) or disk in self.managed or vm.ref.project in self.uncertain:
            return
        for change in changes:
            name = change.field.removeprefix(BOOT_PARAMS)
            if not (is_on_disk(change.field) and _includes([name], labels=labels)):
                continue
            if name != _POLICIES:
                yield change
                continue
            gone, added = (
                tuple(key for key in members_of(side) if disk.part(_POLICY_PARTS, key) not in self.managed)
                for side in (change.expected, change.actual)
            )
            if gone or added:
                yield Change(change.field, gone, added)
