"""Advice for keeping a change: the HCL that would match the cloud, and where it goes."""

from collections.abc import Iterator

from driftd.advice import hcl
from driftd.advice.hcl import Line
from driftd.advice.snippets import Changes, HclWriter, by_first_step, map_entries
from driftd.advice.spellings import UnwritableError, self_link
from driftd.catalog.compute.groups import POOLS
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.tree import UNKNOWN
from driftd.checks import labels
from driftd.compare.evidence import Evidence
from driftd.model.advice import Option
from driftd.model.changes import SENSITIVE, Change
from driftd.model.findings import Finding, Status
from driftd.model.resources import Claim, Resource
from driftd.model.text import series

LONGEST = 4000
"""The most characters of HCL in one snippet. A field that does not fit is left out whole."""


def keep_option(finding: Finding, evidence: Evidence, without_hcl: str = "", condition: str = "") -> Option:
    """Say how to keep the changes to a block's own attributes, with HCL if some can be written."""
    claim, live = own_claim(finding, evidence), evidence.live(finding.resource)
    change, merge = (f"{condition}, change", f"{condition}, merge") if condition else ("Change", "Merge")
    if finding.status is Status.IGNORED or not (claim and live and (code := _snippet(finding, evidence, claim, live))):
        return Option(without_hcl or f"{change} the configuration to match.")
    sentence = f"{merge} the HCL below into the configuration."
    if str(finding.block).startswith("module."):
        sentence += " Other instances may share its block, so prefer the module's inputs."
    elif finding.block != finding.address:
        sentence += " Its block may make other instances too."
    return Option(sentence, hcl=code, place=place_of(finding))


def place_of(finding: Finding) -> str:
    """Name a finding's block and its location. For a block in a module, the location may be that of a call."""
    block, location = str(finding.block), finding.location
    if location is None:
        return f"`{block}`"
    return f"`{block}` (start at {location})" if block.startswith("module.") else f"`{block}` at {location}"


def own_claim(finding: Finding, evidence: Evidence) -> Claim | None:
    """Return the claim of the finding's own block, with the sensitive marks of all objects that share it."""
    claim = evidence.estate.managed.get(finding.resource)
    if claim is None:
        return None
    own = next((each for each in claim.joined or (claim,) if each.address == finding.address), None)
    return claim.with_joined_secrets(own) if own and claim.joined else own


def _snippet(finding: Finding, evidence: Evidence, own: Claim, live: Resource) -> str | None:
    usable = {change.field: change for change in finding.changes if _is_usable(change, own)}
    missing = [change.field for change in finding.changes if change.field not in usable]
    lines: list[Line] = []
    room = LONGEST
    for name, changes in by_first_step(usable).items():
        try:
            written = [] if is_set_elsewhere(name, own, evidence, live) else _lines(name, changes, own, live)
        except UnwritableError:
            written = []
        size = len(text := "\n".join(hcl.aligned(written)))
        if 0 < size <= room and not evidence.secrets(own.ref).are_in([text]):
            lines += written
            room -= size + 1
        else:
            missing += [change.field for change in changes.values()]
    if lines and missing:
        lines.append(hcl.comment(f"Not shown: {series(sorted(missing))}."))
    return "\n".join(hcl.aligned(lines)) or None


def _is_usable(change: Change, claim: Claim) -> bool:
    if change.digests or SENSITIVE in (change.expected, change.actual):
        return False
    if claim.sensitive and claim.is_sensitive(change.field):
        return False
    # A block can give one of the provider's default labels another value, but cannot take it away.
    is_lost_label = change.actual is None and labels.is_own(change)
    return not (is_lost_label and change.field.removeprefix("labels.") in claim.default_labels)


def is_set_elsewhere(name: str, claim: Claim, evidence: Evidence, live: Resource) -> bool:
    """Whether another resource also sets this attribute, so that its live value is not this block's to hold."""
    kind = TERRAFORM_TYPES[claim.type][0]
    if kind is POOLS and name == "instances":
        return not all((vm := evidence.live(member)) and not vm.group for member in live.members)
    if joined := evidence.estate.managed[claim.ref].joined:
        return next(_setters(joined, kind.attributes.places.get(name)), None) != claim.address
    return name in evidence.estate.shared_fields.get(claim.ref, ())


def _setters(claims: tuple[Claim, ...], place: int | None) -> Iterator[str]:
    """Yield the addresses of the claims that hold an attribute, starting with the one whose value counts."""
    return (c.address for c in reversed(claims) if place is not None and c.resource.attributes[place] is not UNKNOWN)


def _lines(name: str, changes: Changes, claim: Claim, live: Resource) -> list[Line]:
    tree = TERRAFORM_TYPES[claim.type][0].attributes
    if (place := tree.places.get(name)) is not None:
        want, have = claim.resource.attributes[place], live.attributes[place]
        return HclWriter(claim.type, live.ref, claim.is_sensitive).changed(
            tree.children[place], want, have, changes, name
        )
    if name == "labels":
        return map_entries(name, live.labels or {}, changes)
    if name == "target_pools":
        return hcl.attribute(name, tuple(map(self_link, sorted(live.pools or ()))))
    raise UnwritableError
