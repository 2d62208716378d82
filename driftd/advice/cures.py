"""How to undo a finding's changed attributes, given that an apply may leave one as it is or replace the resource.

State does not tell which fields the configuration sets, so the advice holds either way.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from driftd.advice import firewall_ranges, put_back
from driftd.advice.commands import terraform_apply
from driftd.catalog import applies, is_kind, kind_of
from driftd.catalog.compute.instances import BOOT_PARAMS, INSTANCES, TEMPLATES
from driftd.catalog.compute.storage import DISKS
from driftd.model.changes import Change
from driftd.model.findings import Command, Finding
from driftd.model.resources import Resource
from driftd.model.text import series

_NEED_A_STOP = (
    "advanced_machine_features",
    "enable_display",
    "machine_type",
    "min_cpu_platform",
    "service_account",
    "shielded_instance_config",
)
_BOOT_SIZE = f"{BOOT_PARAMS}size"
_LOST = {INSTANCES: ", and with it the boot disk", DISKS: ", and lose its data"}


@dataclass(frozen=True)
class Cure:
    """Of one finding. Each list has fields, in the order of its changes."""

    finding: Finding
    left: Sequence[str]
    """Unless the configuration sets one of these, an apply only copies it into state."""
    replacing: Sequence[str]
    staying_open: Sequence[str]
    """An apply leaves an added range in these, whatever the configuration sets."""
    mended: Sequence[str]
    """Those of the above that ``by_gcloud`` puts back."""
    by_gcloud: tuple[Command, ...]

    @property
    def unmended(self) -> list[str]:
        risky = dict.fromkeys((*self.replacing, *self.left, *self.staying_open))
        return [field for field in risky if field not in self.mended]

    @property
    def to_pin(self) -> list[str]:
        """The fields that an apply puts back in place, once the configuration sets them."""
        return [field for field in self.unmended if field not in (*self.replacing, *self.staying_open, _BOOT_SIZE)]

    def commands(self, *other_targets: str) -> tuple[Command, ...]:
        """An apply comes last, and only if nothing is then left that it could hide or replace the resource for."""
        if self.unmended or len(self.mended) == len(self.finding.changes):
            return self.by_gcloud
        targets = dict.fromkeys((self.finding.address, *other_targets))
        return (*self.by_gcloud, terraform_apply(*(f"-target={address}" for address in targets)))

    def advice(self, in_hcl: Collection[str] = ()) -> str:
        """``in_hcl`` has those of ``to_pin`` that the finding's snippet sets."""
        if is_kind(self.finding.resource, TEMPLATES):
            return (
                "A template cannot be edited, so this one was created again. Replace it, or change the configuration."
            )
        return " ".join((*self._dangers(), *self._steps(in_hcl), *self._stop()))

    def _dangers(self) -> Iterator[str]:
        kind = kind_of(self.finding.resource)
        replace = f"`terraform apply` would replace this {kind.noun}{_LOST.get(kind, '')}."
        if certain := [field for field in self.replacing if field not in self.left]:
            yield f"The provider cannot change {_named(certain)} in place, so {replace}"
        elif self.replacing:
            yield f"If the configuration sets {_named(self.replacing)}, {replace}"
        if self.left:
            yield (
                f"Unless the configuration sets {_named(self.left)}, an apply changes nothing there and copies the "
                "drift into state, so do not apply or refresh first."
            )
        if self.staying_open:
            yield (
                f"An apply does not remove the one range that is now in {_named(self.staying_open)}. The rule would "
                "keep it and state would record it, so do not apply first."
            )

    def _steps(self, in_hcl: Collection[str]) -> Iterator[str]:
        if "attached_disk" in self.mended:
            yield "Unmount the added disk first, or detaching it can corrupt its data."
        if not self.unmended:
            how = "with the commands below" if self.mended else "with an apply, after reading its plan"
            yield f"Put it back {how}, or change the configuration to match."
            return
        if self.mended:
            yield f"The commands below put back {_named(self.mended)}."
        if in_hcl:
            yield f"To put back {_named(in_hcl)}, see that the block has the first HCL below, and only then apply."
            if str(self.finding.block).startswith("module."):
                yield "Pass those values to the module, since in its block they would reach every caller."
        if by_hand := [field for field in self.to_pin if field not in in_hcl]:
            yield f"If the configuration does not set {_named(by_hand)}, undo that by hand before you apply."
        if still_open := [field for field in self.unmended if field in self.staying_open]:
            yield f"Set {_named(still_open)} back by hand, with `gcloud compute firewall-rules update`."
        if stuck := [field for field in self.unmended if field in self.replacing]:
            yield f"To avoid a replacement, change the configuration, or undo {_named(stuck)} by hand if Google allows."
        if _BOOT_SIZE in self.unmended:
            yield (
                "A disk cannot shrink, so change the configuration to match. With the old size in it, an apply fails "
                "or, with an older provider, would replace this VM."
            )

    def _stop(self) -> Iterator[str]:
        names = (change.field.partition(".")[0] for change in self.finding.changes)
        if is_kind(self.finding.resource, INSTANCES) and (fields := [name for name in names if name in _NEED_A_STOP]):
            yield f"To change {_named(fields)} Terraform stops the VM, and needs `allow_stopping_for_update = true`."


def cure_of(finding: Finding, live: Resource | None = None) -> Cure:
    """``live`` is the resource, if it was seen. Where ``put_back.needs_fetch``, only a GET of it says enough."""
    type_name = str(finding.block).split(".")[-2]
    # A template is only ever replaced, which harms nothing that runs.
    changes: Sequence[Change] = () if is_kind(finding.resource, TEMPLATES) else finding.changes
    left = [change.field for change in changes if applies.may_be_left(type_name, change.field)]
    replacing = [change.field for change in changes if applies.forces_replacement(type_name, change.field)]
    staying_open = [change.field for change in changes if firewall_ranges.stays_open(finding, change, live)]
    risky = {*left, *replacing, *staying_open}
    commands = {c.field: put_back.commands_for(finding, c, live) for c in changes if c.field in risky}
    mended = [field for field, own in commands.items() if own]
    by_gcloud = tuple(each for own in commands.values() for each in own)
    return Cure(finding, left, replacing, staying_open, mended, by_gcloud)


def _named(fields: Iterable[str]) -> str:
    return series(f"`{field}`" for field in dict.fromkeys(fields))
