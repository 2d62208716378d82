"""Fields that a VM's entry in state holds, and that the API keeps on its boot disk.

The provider copies them from the disk at each read, so state does not tell whether the configuration sets them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from driftd.catalog import KINDS, is_kind
from driftd.catalog.compute.instances import BOOT_PARAMS, boot_params, boot_source, users_labels, with_boot_params
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.sets import members_of
from driftd.compare.estate import Estate
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.reads import UNASKED, Answer, ListAll, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

LABELS = frozenset({"labels"})
SETTINGS = frozenset({"provisioned_iops", "provisioned_throughput", "resource_policies"})
"""The provider cannot update these, so it replaces the VM."""
LABEL_PREFIX = f"{BOOT_PARAMS}labels."
_POLICIES = f"{BOOT_PARAMS}resource_policies"
_ATTACHMENTS = KINDS["diskPolicies"].collection


def param_of(field: str) -> str | None:
    """Which of ``LABELS`` and ``SETTINGS`` a change's field is, if any."""
    name = field.removeprefix(BOOT_PARAMS).partition(".")[0]
    return name if field.startswith(BOOT_PARAMS) and name in LABELS | SETTINGS else None


def disk_of(vm: Resource) -> Ref | None:
    source = boot_source(vm)
    return Ref(source) if isinstance(source, str) else None


def with_disk(vm: Resource, disk: Resource, parts: Iterable[Resource]) -> Resource:
    """The VM as the provider would read it."""
    values = {
        "labels": users_labels(disk.labels or {}),
        "provisioned_iops": DISKS.attributes.at(disk.attributes, "provisioned_iops"),
        "provisioned_throughput": DISKS.attributes.at(disk.attributes, "provisioned_throughput"),
        "resource_policies": tuple(sorted(part.ref.name for part in parts if part.ref.collection == _ATTACHMENTS)),
    }
    return with_boot_params(vm, values)


@dataclass(frozen=True)
class BootDisks:
    """What one scan can tell of its VMs' boot disks."""

    estate: Estate
    answers: Mapping[Read, Answer]

    def reads(self, params: frozenset[str]) -> set[ListAll]:
        recorded = self.estate.boot_params_by_project
        return {ListAll(project, DISKS.name) for project, names in recorded.items() if not params.isdisjoint(names)}

    def find(self, vm: Resource) -> Resource | None:
        listed = self.answers.get(ListAll(vm.ref.project, DISKS.name), UNASKED).resources
        return listed.get(disk) if listed and (disk := disk_of(vm)) else None

    def is_hidden(self, vm: Resource) -> bool:
        """Whether the disks were asked for and this VM's was not among them."""
        return ListAll(vm.ref.project, DISKS.name) in self.answers and bool(disk_of(vm)) and not self.find(vm)

    def may_hide_drift(self, declared: Resource, vm: Resource, params: frozenset[str]) -> bool:
        """Whether one of these fields could differ and not be reported."""
        is_recorded = not params.isdisjoint(boot_params(declared))
        return is_recorded and (self.is_hidden(vm) or vm.ref.project in self.estate.uncertain)

    def unexcused(self, vm: Resource, changes: Iterable[Change], params: frozenset[str]) -> Iterator[Change]:
        """Of the changes to these fields, those that no other Terraform resource has, or may have, a say in."""
        owners, disk = self.estate.owners, disk_of(vm)
        if disk is None or disk in owners or vm.ref.project in self.estate.uncertain:
            return
        for change in (change for change in changes if param_of(change.field) in params):
            if change.field != _POLICIES:
                yield change
                continue
            gone, added = (
                tuple(name for name in members_of(side) if disk.part(_ATTACHMENTS, name) not in owners)
                for side in (change.expected, change.actual)
            )
            if gone or added:
                yield Change(change.field, gone, added)


def named_disk(finding: Finding) -> Ref | None:
    return next((ref for ref in finding.related if is_kind(ref, DISKS)), None)
