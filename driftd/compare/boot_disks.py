"""Former names for linked fields."""

from dataclasses import dataclass

from driftd.compare.linked import BOOT_DISK, LinkedFields, holder_field, link_of, named_holder
from driftd.model.reads import ListAll
from driftd.model.resources import Resource

LABELS = frozenset({"labels"})
SETTINGS = BOOT_DISK.fields - LABELS
LABEL_PREFIX = f"{BOOT_DISK.block}.labels."
disk_of, named_disk = BOOT_DISK.holder_ref, named_holder


def param_of(field: str) -> str | None:
    return holder_field(field).partition(".")[0] if link_of(field) else None


@dataclass(frozen=True)
class BootDisks:
    linked: LinkedFields

    def reads(self, params: frozenset[str]) -> set[ListAll]:
        return self.linked.reads(labels=params == LABELS)

    def may_hide_drift(self, declared: Resource, vm: Resource, params: frozenset[str]) -> bool:
        return self.linked.may_hide_drift(declared, vm, labels=params == LABELS)
