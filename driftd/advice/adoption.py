"""Advice for keeping a change: the HCL that would match the cloud, and where it goes."""

from collections.abc import Iterator
from dataclasses import replace

from driftd.advice import hcl
from driftd.advice.hcl import Line
from driftd.advice.snippets import Changes, Writer, by_first_step, map_entries
from driftd.advice.spellings import UnwritableError, self_link
from driftd.catalog import TERRAFORM_TYPES
from driftd.catalog.compute.groups import POOLS
from driftd.catalog.tree import UNKNOWN
from driftd.checks import attributes, labels
from driftd.checks.compute import attachments
from driftd.compare.evidence import Evidence
from driftd.model.changes import SENSITIVE, Change
from driftd.model.findings import Finding, Status
from driftd.model.resources import Claim, Resource
from driftd.model.text import series

LONGEST = 4000
"""The characters of HCL in one snippet. A field that does not fit is left out whole."""

_KEEP = "To keep the change"
_OPENINGS = {
    attributes.DRIFT.name: _KEEP,
    attributes.WIDENED.name: "Only if the wider access is meant to stay",
    labels.DRIFT.name: _KEEP,
    labels.UNMANAGED.name: "To have Terraform manage them",
    attachments.STILL_ATTACHED.name: _KEEP,
    attachments.DETACHED.name: _KEEP,
}
"""By check, for those that compare a block's own attributes."""


def with_snippet(finding: Finding, evidence: Evidence) -> Finding:
    """It follows the HCL that puts the change back, if the finding has that."""
    if finding.check not in _OPENINGS or finding.status is Status.IGNORED:
        return finding
    claim, live = own_claim(finding, evidence), evidence.live(finding.resource)
    if claim is None or live is None or not (snippet := _snippet(finding, evidence, claim, live)):
        return finding
    advice = f"{finding.advice} {_where(finding)}"
    if finding.snippet:
        snippet = f"{finding.snippet}\n\n{hcl.comment('Or, to keep the change:')}\n{snippet}"
    return replace(finding, snippet=snippet, advice=advice)


def own_claim(finding: Finding, evidence: Evidence) -> Claim | None:
    """That of the finding's own block. It masks what any object that shares the resource marks sensitive."""
    claim = evidence.estate.managed.get(finding.resource)
    if claim is None:
        return None
    own = next((each for each in claim.joined or (claim,) if each.address == finding.address), None)
    return claim.with_joined_secrets(own) if own and claim.joined else own


def _where(finding: Finding) -> str:
    block, location = str(finding.block), finding.location
    in_module = block.startswith("module.")
    # For a block in a module, the location may be that of a call.
    place = "" if location is None else f" (start at {location})" if in_module else f" at {location}"
    sentence = (
        f"{_OPENINGS[finding.check]}, merge the {'second ' if finding.snippet else ''}HCL below into `{block}`{place}."
    )
    if in_module:
        return f"{sentence} Other instances may share that block, so prefer the module's inputs."
    return sentence if block == finding.address else f"{sentence} That block may make other instances too."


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
    """Whether another resource has a say in this attribute, so that its live value is not this block's to hold."""
    kind = TERRAFORM_TYPES[claim.type][0]
    if kind is POOLS and name == "instances":
        return not all((vm := evidence.live(member)) and not vm.group for member in live.members)
    if joined := evidence.estate.managed[claim.ref].joined:
        return next(_setters(joined, kind.attributes.places.get(name)), None) != claim.address
    return name in evidence.estate.shared_fields.get(claim.ref, ())


def _setters(claims: tuple[Claim, ...], place: int | None) -> Iterator[str]:
    """The addresses of those that hold an attribute. The first has the say."""
    return (c.address for c in reversed(claims) if place is not None and c.resource.attributes[place] is not UNKNOWN)


def _lines(name: str, changes: Changes, claim: Claim, live: Resource) -> list[Line]:
    tree = TERRAFORM_TYPES[claim.type][0].attributes
    if (place := tree.places.get(name)) is not None:
        want, have = claim.resource.attributes[place], live.attributes[place]
        return Writer(claim.type, live.ref, claim.is_sensitive).changed(tree.children[place], want, have, changes, name)
    if name == "labels":
        return map_entries(name, live.labels or {}, changes)
    if name == "target_pools":
        return hcl.attribute(name, tuple(map(self_link, sorted(live.pools or ()))))
    raise UnwritableError
