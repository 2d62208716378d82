"""Advice on changed attributes, which depends on whether an apply would put one back, leave it or replace the resource.

The code or a plan tells which fields the configuration sets. Where there is neither, the advice holds either way.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from driftd.advice import put_back
from driftd.advice.block_hcl import declared_hcl, keep_option
from driftd.advice.commands import terraform_apply
from driftd.advice.configured import is_enforced
from driftd.advice.context import Context
from driftd.catalog import applies
from driftd.catalog.compute.instances import BOOT_PARAMS, INSTANCES, TEMPLATES
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.registry import is_kind, kind_of
from driftd.checks.attributes import DRIFT, WIDENINGS
from driftd.compare.evidence import Evidence
from driftd.model.advice import Advice, Command, Option, explained
from driftd.model.changes import Change
from driftd.model.findings import Finding, Status
from driftd.model.reads import UNASKED, Get, Read
from driftd.model.resources import Resource
from driftd.model.text import series
from driftd.triage.adopted import adopted_fields

if TYPE_CHECKING:
    from driftd.catalog.rest.meaning import Caution

_WHY_UNSET = "If the configuration does not set a field, an apply or refresh only copies its drift into state."
_SIZE = "size"
_BOOT_SIZE = f"{BOOT_PARAMS}{_SIZE}"
_NEED_A_STOP = (
    "advanced_machine_features",
    "enable_display",
    "machine_type",
    "min_cpu_platform",
    "service_account",
    "shielded_instance_config",
)
_LOST = {INSTANCES: ", and with it the boot disk", DISKS: ", and lose its data"}


@dataclass(frozen=True)
class UndoPlan:
    """What it takes to undo one finding. Each list holds fields, in the order of the finding's changes."""

    finding: Finding
    left: Sequence[str]
    """An apply only copies these into state, or may do so if they are ``in_doubt``."""
    in_doubt: Sequence[str]
    """Neither the code nor a plan says whether the configuration sets these."""
    adopted: Sequence[str]
    """The code already has the live value of these."""
    replacing: Sequence[str]
    """An apply replaces the resource to change one of these, or would once the configuration set it."""
    staying_open: Sequence[str]
    """An apply leaves an added range in these, whatever the configuration sets."""
    handled: Sequence[str]
    """The fields from the lists above that ``by_gcloud`` puts back."""
    by_gcloud: tuple[Command, ...]
    cautions: "Mapping[str, Caution]"
    """These fields have advice of their own, and are in none of the lists above."""

    @property
    def remaining(self) -> list[str]:
        risky = dict.fromkeys((*self.replacing, *self.left, *self.staying_open, *self._boot_size, *self.cautions))
        return [field for field in risky if field not in self.handled]

    @property
    def _boot_size(self) -> list[str]:
        changes = () if is_kind(self.finding.resource, TEMPLATES) else self.finding.changes
        return [change.field for change in changes if change.field == _BOOT_SIZE]

    @property
    def is_unsafe_to_apply(self) -> bool:
        return bool(self.left or self.replacing or self._boot_size or self.cautions)

    @property
    def to_pin(self) -> list[str]:
        """The fields that an apply puts back in place, once the configuration sets them."""
        stuck = (*self.replacing, *self.staying_open, *self.cautions, _BOOT_SIZE)
        return [field for field in self.remaining if field not in stuck]


def plan_undo(finding: Finding, evidence: Evidence, live: Resource | None = None) -> UndoPlan:
    """Plan the undo. ``live`` is the resource if it was seen, and must be from a GET where ``needs_fetch``."""
    type_name = finding.block_type
    # A template is only ever replaced, which harms nothing that runs.
    changes: Sequence[Change] = () if is_kind(finding.resource, TEMPLATES) else finding.changes
    adopted = adopted_fields(finding, evidence) if changes else []
    cautions = {c.field: own for c in changes if c.field not in adopted and (own := applies.caution_on(type_name, c))}
    changes = [change for change in changes if change.field not in cautions]
    enforced = {c.field: c.field not in adopted and is_enforced(finding, c, evidence) for c in changes}
    left = [field for field, answer in enforced.items() if not answer]
    in_doubt = [field for field, answer in enforced.items() if answer is None]
    replacing = [change.field for change in changes if _takes_a_replacement(finding, change)]
    staying_open = [change.field for change in changes if put_back.stays_open(finding, change, live)]
    risky = {*left, *staying_open, *(field for field in enforced if _is_risky(type_name, field))}
    commands = {c.field: put_back.commands_for(finding, c, live) for c in changes if c.field in risky}
    handled = [field for field, own in commands.items() if own]
    by_gcloud = tuple(each for own in commands.values() for each in own)
    return UndoPlan(finding, left, in_doubt, adopted, replacing, staying_open, handled, by_gcloud, cautions)


def reads(findings: Sequence[Finding]) -> set[Read]:
    """Return the reads that only advice needs. Where one fails, the advice lacks a command, and there is no gap."""
    own = (f for f in findings if f.check in (DRIFT.name, *WIDENINGS) and f.status is not Status.IGNORED)
    vms = (finding for finding in own if is_kind(finding.resource, INSTANCES))
    gained = ((f, change) for f in vms for change in f.changes if put_back.needs_fetch(change))
    return {Get(f.resource) for f, change in gained if _is_risky(f.block_type, change.field)}


def _is_risky(type_name: str, field: str) -> bool:
    """Return whether gcloud is the safer way back. An apply skips a computed field, or drops what others added."""
    return applies.may_be_left(type_name, field) or applies.forces_replacement(type_name, field)


def _takes_a_replacement(finding: Finding, change: Change) -> bool:
    """The provider grows a disk in place, and replaces one only to make it smaller."""
    match change.expected, change.actual:
        case int(declared), int(live) if is_kind(finding.resource, DISKS) and change.field == _SIZE:
            return declared < live
    return applies.forces_replacement(finding.block_type, change.field)


def drifted(finding: Finding, context: Context) -> Advice:
    evidence, ref = context.evidence, finding.resource
    live = context.fetched.get(Get(ref), UNASKED).resources.get(ref) or evidence.live(ref)
    plan = plan_undo(finding, evidence, live)
    if evidence.secrets(ref).are_in(word for command in plan.by_gcloud for word in command):
        plan = replace(plan, handled=(), by_gcloud=())
    # A block is written whole, so one with a field that forces a replacement is left out.
    unsafe = {field.partition(".")[0] for field in (*plan.replacing, *plan.cautions)}
    to_pin = [field for field in plan.to_pin if field.partition(".")[0] not in unsafe]
    pinned, code, place = declared_hcl(finding, to_pin, evidence)
    steps = " ".join(_steps(plan, pinned, place.sharing))
    undo = Option(steps, _commands(plan, evidence), code, place.block if code else None)
    condition = "Only if the wider access is meant to stay" if finding.check in WIDENINGS else ""
    return Advice(tuple(_dangers(plan, context.program(finding))), undo, _keep(plan, evidence, condition))


def _keep(plan: UndoPlan, evidence: Evidence, condition: str) -> Option:
    """A field that no configuration can set gets no HCL."""
    own = {field: caution.keep for field, caution in plan.cautions.items() if caution.keep}
    settable = tuple(change for change in plan.finding.changes if change.field not in own)
    if own and not settable:
        return Option(" ".join(own.values()))
    return keep_option(replace(plan.finding, changes=settable), evidence, condition=condition)


def _dangers(plan: UndoPlan, program: str) -> Iterator[str]:
    kind = kind_of(plan.finding.resource)
    yield from (caution.warning for caution in plan.cautions.values())
    replaces = f"`{program} apply` would replace this {kind.noun}{_LOST.get(kind, '')}."
    if certain := [field for field in plan.replacing if field not in plan.left]:
        yield f"The provider cannot change {_named(certain)} in place, so {replaces}"
    elif possible := [field for field in plan.replacing if field in plan.in_doubt]:
        yield f"If the configuration sets {_named(possible)}, {replaces}"
    copies = "an apply changes nothing there and copies the drift into state"
    if plan.adopted:
        yield f"The code already has the live value of {_named(plan.adopted)}, so {copies}."
    if unset := [field for field in plan.left if field not in (*plan.in_doubt, *plan.adopted)]:
        fact, step = f"The configuration does not set {_named(unset)}", "do not apply or refresh first."
        yield explained(f"{fact}, so {copies}: {step}", brief=f"{fact}: {step}", reason=_WHY_UNSET)
    if plan.in_doubt:
        doubt, step = f"Unless the configuration sets {_named(plan.in_doubt)}", "do not apply or refresh first."
        yield explained(f"{doubt}, {copies}, so {step}", brief=f"{doubt}, {step}", reason=_WHY_UNSET)
    if plan.staying_open:
        yield (
            f"An apply does not remove the one range that is now in {_named(plan.staying_open)}. The rule would "
            "keep it and state would record it, so do not apply first."
        )
    if "attached_disk" in plan.handled:
        yield "Unmount the added disk first, or detaching it can corrupt its data."
    names = (change.attribute for change in plan.finding.changes)
    if kind is INSTANCES and (fields := [name for name in names if name in _NEED_A_STOP]):
        yield f"To change {_named(fields)} Terraform stops the VM, and needs `allow_stopping_for_update = true`."


def _steps(plan: UndoPlan, pinned: Collection[str], sharing: str) -> Iterator[str]:
    """Yield the sentences on putting the fields back. ``pinned`` has the fields that the HCL beside them sets."""
    if is_kind(plan.finding.resource, TEMPLATES):
        yield "A template cannot be edited, so this one was created again. Replace it."
        return
    if not plan.remaining:
        yield f"Put it back {'with the commands below' if plan.handled else 'with an apply, after reading its plan'}."
        return
    yield from (caution.undo for caution in plan.cautions.values())
    if plan.cautions and len(plan.cautions) < len(plan.finding.changes):
        yield f"Settle {_named(plan.cautions)} before an apply for the other fields."
    if plan.handled:
        yield f"The commands below put back {_named(plan.handled)}."
    if pinned:
        yield f"To put back {_named(pinned)}, see that the block has the HCL below, and only then apply."
        if sharing:
            yield sharing
    by_hand = [field for field in plan.to_pin if field not in pinned]
    if certain := [field for field in by_hand if field not in plan.in_doubt]:
        yield f"Put {_named(certain)} back by hand before you apply."
    if possible := [field for field in by_hand if field in plan.in_doubt]:
        yield f"If the configuration does not set {_named(possible)}, undo that by hand before you apply."
    if still_open := [field for field in plan.remaining if field in plan.staying_open]:
        yield f"Set {_named(still_open)} back by hand, with `gcloud compute firewall-rules update`."
    stuck = [field for field in plan.remaining if field in plan.replacing]
    if is_kind(plan.finding.resource, DISKS) and _SIZE in stuck:
        stuck.remove(_SIZE)
        yield "A disk cannot shrink, so the only cure is to keep the new `size` and change the configuration to match."
    if spared := [field for field in stuck if field in plan.left and field not in plan.in_doubt]:
        yield f"Put {_named(spared)} back by hand if Google allows, since Terraform would need a replacement."
    if stuck := [field for field in stuck if field not in spared]:
        yield f"To avoid a replacement, change the configuration, or undo {_named(stuck)} by hand if Google allows."
    if _BOOT_SIZE in plan.remaining:
        yield (
            "A disk cannot shrink, so change the configuration to match. With the old size in it, an apply fails "
            "or, with an older provider, would replace this VM."
        )


def _commands(plan: UndoPlan, evidence: Evidence) -> tuple[Command, ...]:
    """An apply comes last, and only if nothing is then left that it could hide or replace the resource for."""
    finding = plan.finding
    if plan.remaining or len(plan.handled) == len(finding.changes):
        return plan.by_gcloud
    targets = dict.fromkeys((finding.address, *_other_setters(finding, evidence)))
    return (*plan.by_gcloud, terraform_apply(*(f"-target={address}" for address in targets)))


def _other_setters(finding: Finding, evidence: Evidence) -> Iterator[str]:
    """Yield the other objects of the state that set some of the resource. An apply of one address would skip them."""
    estate, ref = evidence.estate, finding.resource
    setters = list(claim.joined) if (claim := estate.managed.get(ref)) else []
    if any(change.attribute in estate.shared_fields.get(ref, ()) for change in finding.changes):
        setters += (part for part in estate.shown_on_parents.values() if ref in part.shown_on)
    return (each.address for each in setters if each.source == finding.source)


def _named(fields: Iterable[str]) -> str:
    return series(f"`{field}`" for field in dict.fromkeys(fields))
