"""Sort a finding's changed attributes by what an apply would do: put one back, leave it, or replace the resource.

State does not tell which fields the configuration sets, so the advice holds either way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from driftd.advice import put_back
from driftd.catalog import applies
from driftd.catalog.compute.instances import BOOT_PARAMS, TEMPLATES
from driftd.catalog.registry import is_kind
from driftd.model.advice import Command
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.resources import Resource

BOOT_SIZE = f"{BOOT_PARAMS}size"


@dataclass(frozen=True)
class Cure:
    """What it takes to undo one finding. Each list holds fields, in the order of the finding's changes."""

    finding: Finding
    left: Sequence[str]
    """Unless the configuration sets one of these, an apply only copies it into state."""
    replacing: Sequence[str]
    """An apply replaces the resource to change one of these."""
    staying_open: Sequence[str]
    """An apply leaves an added range in these, whatever the configuration sets."""
    mended: Sequence[str]
    """The fields from the three lists above that ``by_gcloud`` puts back."""
    by_gcloud: tuple[Command, ...]

    @property
    def unmended(self) -> list[str]:
        risky = dict.fromkeys((*self.replacing, *self.left, *self.staying_open))
        return [field for field in risky if field not in self.mended]

    @property
    def to_pin(self) -> list[str]:
        """The fields that an apply puts back in place, once the configuration sets them."""
        return [field for field in self.unmended if field not in (*self.replacing, *self.staying_open, BOOT_SIZE)]


def cure_of(finding: Finding, live: Resource | None = None) -> Cure:
    """Work out the cure. ``live`` is the resource if it was seen, and must be from a GET where ``needs_fetch``."""
    type_name = str(finding.block).split(".")[-2]
    # A template is only ever replaced, which harms nothing that runs.
    changes: Sequence[Change] = () if is_kind(finding.resource, TEMPLATES) else finding.changes
    left = [change.field for change in changes if applies.may_be_left(type_name, change.field)]
    replacing = [change.field for change in changes if applies.forces_replacement(type_name, change.field)]
    staying_open = [change.field for change in changes if put_back.stays_open(finding, change, live)]
    risky = {*left, *replacing, *staying_open}
    commands = {c.field: put_back.commands_for(finding, c, live) for c in changes if c.field in risky}
    mended = [field for field, own in commands.items() if own]
    by_gcloud = tuple(each for own in commands.values() for each in own)
    return Cure(finding, left, replacing, staying_open, mended, by_gcloud)
