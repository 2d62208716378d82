"""What the code or a plan says of a finding's block: whether it sets a field, and to what."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from driftd.catalog import applies
from driftd.catalog.index import facts_of
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.repeated import Members
from driftd.catalog.tree import Block, Node
from driftd.compare.evidence import Evidence
from driftd.model.addresses import AttributePath
from driftd.model.changes import Change
from driftd.model.code import UNKNOWN, Code, Instance, Source
from driftd.model.findings import Finding
from driftd.model.resources import Claim
from driftd.triage.adopted import in_code, own_claim


class Spot(NamedTuple):
    """How far the code goes towards a field. ``value`` is ``ABSENT`` if the last step of ``path`` is left out."""

    path: AttributePath
    value: Any
    node: Node | None
    """This is ``None`` for labels and pools, which the catalog keeps apart from the attributes."""

    @property
    def dotted(self) -> str:
        return ".".join(step for step in self.path if isinstance(step, str))


ABSENT = object()


@dataclass(frozen=True)
class BlockInCode:
    code: Code
    address: str
    """The instance's address in the code, which a ``moved`` block makes differ from that in state."""
    instance: Instance

    def source(self, path: AttributePath) -> Source | None:
        return self.code.source(self.address, path)

    def spots(self, field: str, change: Change | None = None) -> list[Spot]:
        """Find a field, without any map key. In a set of blocks, only the members that ``change`` names count."""
        keys = {edit.member.key for edit in change.edits if edit.member} if change else set()
        tree = TERRAFORM_TYPES[self.instance.type][0].attributes
        return list(_follow(tree, self.instance.attributes, (), field.split("."), keys))

    def sets(self, path: str, change: Change) -> bool | None:
        """Return whether the block sets ``path``, which is a change's field or a block around it."""
        steps = change.field.split(".")
        last = [place for place, step in enumerate(steps) if not step.isdecimal()][path.count(".")]
        answers = {_is_set(spot, change) for spot in self.spots(".".join(steps[: last + 1]), change)}
        return answers.pop() if len(answers) == 1 else None


def _follow(
    node: Block, body: Mapping[str, Any], at: AttributePath, steps: list[str], keys: set[str]
) -> Iterator[Spot]:
    name, *rest = steps
    child = node.children[node.places[name]] if name in node.places else None
    spot = Spot((*at, name), body.get(name, ABSENT), child)
    if not (isinstance(child, Block) and isinstance(spot.value, list) and spot.value):
        yield spot
        return
    chosen = list(range(len(spot.value)))
    if rest and rest[0].isdecimal():
        index = int(rest.pop(0))
        chosen = chosen[index : index + 1]
    elif isinstance(child, Members) and child.key:
        chosen = [index for index in chosen if str(spot.value[index].get(child.key)) in keys] or chosen
    if not (rest and chosen):
        yield spot
        return
    for index in chosen:
        yield from _follow(child, spot.value[index], (*spot.path, index), rest, keys)


def _is_set(spot: Spot, change: Change) -> bool | None:
    is_block = isinstance(spot.node, Block)
    if spot.value is not UNKNOWN:
        # The provider takes an empty text for null. It enforces an empty list of values.
        return not (spot.value in (ABSENT, None, "") or (is_block and not spot.value))
    # A dynamic block may make no block, and an expression that left state empty may be null.
    return None if is_block or (spot.dotted == change.field and change.expected in (None, "")) else True


def block_in_code(finding: Finding, evidence: Evidence) -> BlockInCode | None:
    found = in_code(finding, evidence)
    instance = found[0].instance(found[1]) if found else None
    return BlockInCode(*found, instance) if found and instance else None


def is_enforced(finding: Finding, change: Change, evidence: Evidence) -> bool | None:
    """Return whether an apply would write a field, or ``None`` if neither the code nor a plan says.

    It writes a computed field only if the block sets it, and each computed block around it.
    """
    type_name = finding.block_type
    paths = [path for path in applies.paths_to(type_name, change.field) if applies.is_computed(type_name, path)]
    if not paths:
        return True
    claim, block = own_claim(finding, evidence), block_in_code(finding, evidence)
    answers = []
    for path in paths:
        said = (claim and _plan_sets(claim, path, change), block and block.sets(path, change))
        answers.append(False if False in said else True in said or None)
    return False if False in answers else None if None in answers else True


def _plan_sets(claim: Claim, path: str, change: Change) -> bool | None:
    if claim.written is None:
        return None
    parent = path.rpartition(".")[0]
    if path not in claim.written:
        # A plan leaves out dynamic blocks, with all that is in them.
        fact = facts_of(TERRAFORM_TYPES[claim.type][0].name).get(path)
        is_plain = fact is not None and fact.type not in ("block", "list", "set")
        return False if is_plain and (not parent or parent in claim.written) else None
    is_set = path in claim.configured or claim.written[path]
    # A plan's paths do not say which of several blocks sets one.
    is_numbered = any(step.isdecimal() for step in change.field.split("."))
    return None if is_set and parent and is_numbered else is_set
