"""The lines of a resource's block that would give its changed fields their live values, or hold them at their old ones.

For live values only what changed is named, inside its enclosing blocks, since the catalog does not know all that a
configuration sets. Every method raises UnwritableError where it cannot be right.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftd.advice import hcl
from driftd.advice.hcl import Line
from driftd.advice.spellings import UnwritableError, required_in, spelling
from driftd.catalog import applies
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.sets import members_of
from driftd.catalog.tree import UNKNOWN, Block, Leaf, Map, Node, ReadContext, plain
from driftd.model.changes import Change
from driftd.model.refs import Ref

Changes = Mapping[str, Change]
"""The changes below a node, by their field relative to it. A change to the node itself is under ``""``."""
_Entry = tuple[Any, ...]

_TRAFFIC = ("allow", "deny")


def by_first_step(changes: Changes) -> dict[str, dict[str, Change]]:
    groups: dict[str, dict[str, Change]] = defaultdict(dict)
    for field, change in changes.items():
        name, _, rest = field.partition(".")
        groups[name][rest] = change
    return groups


def map_entries(name: str, live: Mapping[str, str], keys: Iterable[str]) -> list[Line]:
    body: list[Line] = [hcl.comment("Keep the other entries.")]
    for key in keys:
        body += hcl.attribute(key, live[key]) if key in live else [hcl.comment(f"Remove {key}.")]
    return hcl.block(f"{name} =", body)


@dataclass(frozen=True, slots=True)
class HclWriter:
    """Writes the attributes of one resource as HCL.

    ``want`` is a node's value in state and ``have`` its live one. ``path`` is its dotted path without indices.
    """

    type: str
    owner: Ref
    is_sensitive: Callable[[str], bool]
    pinned: frozenset[str] = frozenset()
    """The paths that ``whole`` must write even if they are empty, so that Terraform enforces them."""

    def changed(self, node: Node, want: Any, have: Any, changes: Changes, path: str) -> list[Line]:
        if have is UNKNOWN:
            raise UnwritableError
        if isinstance(node, Members):
            return self._members(node, want, have, changes, path)
        if isinstance(node, Blocks):
            return self._list(node, want, have, changes, path)
        if isinstance(node, Block):
            return self._single(node, want, have, changes, path)
        if isinstance(node, Map) and not node.secret:
            return map_entries(node.name, have, changes)
        if not isinstance(node, Leaf) or node.secret or (spelled := spelling(self.type, path)).is_assigned:
            raise UnwritableError
        if self.type == "google_compute_firewall" and path in _TRAFFIC:
            return _traffic(path, have)
        if not spelled.is_required and have in (None, "", ()):
            return [hcl.comment(f"Remove {node.name}.")]
        return hcl.attribute(node.name, spelled.of(have))

    def held(self, holder: str, node: Node, have: Any, changes: Changes, path: str) -> list[Line]:
        """Write the one value that changed below a node as that of a local or an input called ``holder``."""
        if have is UNKNOWN or have is None or isinstance(node, Members):
            raise UnwritableError
        if isinstance(node, Block):
            step, below = _only_step(changes)
            if isinstance(node, Blocks):
                index, (step, below) = (int(step), _only_step(below)) if step.isdecimal() else (0, (step, below))
                have = have[index] if index < len(have) else None
            if have is None or (place := node.places.get(step)) is None:
                raise UnwritableError
            return self.held(holder, node.children[place], have[place], below, f"{path}.{step}")
        if isinstance(node, Map) and not node.secret:
            return map_entries(holder, have, changes)
        if not isinstance(node, Leaf) or node.secret or path in _TRAFFIC or spelling(self.type, path).is_assigned:
            raise UnwritableError
        return hcl.attribute(holder, spelling(self.type, path).of(have))

    def _body(self, node: Block, want: Any, have: _Entry, changes: Changes, path: str) -> list[Line]:
        lines: list[Line] = []
        for name, below in (groups := by_first_step(changes)).items():
            if (place := node.places.get(name)) is None:
                raise UnwritableError
            child, inner = node.children[place], f"{path}.{name}"
            if len(groups) > 1 and spelling(self.type, inner).conflicts and have[place] == self._empty(child):
                lines.append(hcl.comment(f"Remove {name}."))
            else:
                declared = want[place] if isinstance(want, tuple) else UNKNOWN
                lines += self.changed(child, declared, have[place], below, inner)
        return lines

    def _single(self, node: Block, want: Any, have: _Entry | None, changes: Changes, path: str) -> list[Line]:
        if have is None:
            return [hcl.comment(f"Remove the {node.name} block.")]
        if "" in changes:
            return self._whole_block(node, have, path)
        empty = self._empty(node)
        # Where no block reads as one with every default, the block as a whole may have come or gone.
        if node.implied and empty in (want, have) and _is_every_change(node, want, have, changes):
            if want == empty != have:
                return self._whole_block(node, have, path)
            # The API keeps a block that it always fills in, or whose feature is merely switched off.
            stays = node.filled_in or any(field.startswith("enable") for field in changes)
            if not (stays or spelling(self.type, path).is_required):
                return [hcl.comment(f"Remove the {node.name} block.")]
        return hcl.block(node.name, self._body(node, want, have, changes, path))

    def _list(self, node: Blocks, want: Any, have: Sequence[_Entry], changes: Changes, path: str) -> list[Line]:
        is_numbered = all(field.partition(".")[0].isdecimal() for field in changes)
        groups: Mapping[str, Changes] = by_first_step(changes) if is_numbered else {"0": changes}
        lines: list[Line] = []
        for index, below in sorted((int(step), below) for step, below in groups.items()):
            which = f"{node.name} block {index + 1}" if is_numbered else f"the {node.name} block"
            if index >= len(have):
                lines.append(hcl.comment(f"Remove {which}."))
            elif "" not in below:
                declared = want[index] if want is not UNKNOWN and index < len(want) else UNKNOWN
                lines += [hcl.comment(f"In {which}:")] if is_numbered else []
                lines += hcl.block(node.name, self._body(node, declared, have[index], below, path))
            else:
                lines += [hcl.comment(f"Add as {which}:" if is_numbered else "Add:")]
                lines += self._whole_block(node, have[index], path)
        return lines

    def _members(self, node: Members, want: Any, have: Sequence[_Entry], changes: Changes, path: str) -> list[Line]:
        # Without a key, a member that changed is written anew, and would lose what the catalog leaves out.
        if self.is_sensitive(f"{path}.{node.key}") if node.key else node.left_out:
            raise UnwritableError
        wanted, found = _keyed(node, () if want is UNKNOWN else want), _keyed(node, have)
        label = f"the {node.name} block with {f'{node.key} ' if node.key else ''}"
        own = changes.get("", Change("", (), ()))
        lines: list[Line] = [hcl.comment(f"Remove {label}{key}.") for key in members_of(own.expected)]
        for key, fields in _changed_members(changes, found).items():
            differences = Block.compare(node, wanted.get(key, found[key]), found[key], "")
            if not (below := {change.field: change for change in differences if change.field in fields}):
                raise UnwritableError
            lines.append(hcl.comment(f"In {label}{key}:"))
            lines += hcl.block(node.name, self._body(node, wanted[key], found[key], below, path))
        if not found.keys() >= (added := set(members_of(own.actual))):
            raise UnwritableError
        for key in (key for key in found if key in added):
            lines += [hcl.comment("Add:"), *self._whole_block(node, found[key], path)]
        return lines

    def _whole_block(self, node: Block, entry: _Entry, path: str) -> list[Line]:
        if not required_in(self.type, path) <= node.places.keys():
            raise UnwritableError
        pairs = sorted(zip(node.children, entry, strict=True), key=lambda pair: isinstance(pair[0], Block))
        body = [line for child, value in pairs for line in self.whole(child, value, f"{path}.{child.name}")]
        return hcl.block(node.name, body or self._any_default(node, entry, path))

    def _any_default(self, node: Block, entry: _Entry, path: str) -> list[Line]:
        """Write one attribute at its default. Many blocks must set one, which the provider's schema does not say."""
        for child, value in zip(node.children, entry, strict=True):
            is_default = isinstance(child, Leaf) and value == child.empty and (value or value is False)
            if is_default and not spelling(self.type, f"{path}.{child.name}").is_absent:
                return hcl.attribute(child.name, value)
        return []

    def whole(self, node: Node, value: Any, path: str) -> list[Line]:
        """Write one attribute with all that is in it, or nothing if its block is right without it."""
        spelled = spelling(self.type, path)
        if path in self.pinned:
            # The provider takes an empty text, or no block, as leaving a computed field to Google.
            if value in (None, "") or (value == () and isinstance(node, Block)):
                if applies.is_computed(self.type, path):
                    raise UnwritableError
                return []
        elif not spelled.is_required:
            is_empty = value is UNKNOWN or (value == self._empty(node) and not spelled.needs_empty)
            if is_empty or value is None or spelled.is_absent or spelled.is_assigned:
                return []
        if value is UNKNOWN or self.is_sensitive(path):
            raise UnwritableError
        if isinstance(node, Block):
            entries = value if isinstance(node, Blocks | Members) else filter(None, [value])
            return [line for entry in entries for line in self._whole_block(node, entry, path)]
        if isinstance(node, Map) and not node.secret:
            return hcl.block(f"{node.name} =", [line for key in value for line in hcl.attribute(key, value[key])])
        if isinstance(node, Leaf) and not node.secret:
            return hcl.attribute(node.name, spelled.of(value))
        raise UnwritableError

    def _empty(self, node: Node) -> Any:
        return node.reduce(None, ReadContext(self.owner, is_state=False))


def _only_step(changes: Changes) -> tuple[str, Changes]:
    if len(groups := by_first_step(changes)) != 1:
        raise UnwritableError
    return groups.popitem()


def _is_every_change(node: Block, want: Any, have: _Entry, changes: Changes) -> bool:
    """Return whether no difference in the block is ignored, excused or masked."""
    return isinstance(want, tuple) and all(change.field in changes for change in node.compare(want, have, ""))


def _keyed(node: Members, entries: Sequence[_Entry]) -> dict[str, _Entry]:
    """Map the key by which a change names each member to that member."""
    keyed = {plain(Block.at(node, entry, node.key or "")): entry for entry in entries}
    if len(keyed) < len(entries):
        raise UnwritableError
    return keyed


def _changed_members(changes: Changes, keys: Mapping[str, object]) -> dict[str, set[str]]:
    """Return the fields that changed, by the key of their member."""
    fields: dict[str, set[str]] = defaultdict(set)
    for field, change in changes.items():
        for edit in change.edits if field else ():
            if edit.member is None or edit.member.key not in keys:
                raise UnwritableError
            fields[edit.member.key].add(field)
    return fields


def _traffic(name: str, members: Sequence[str]) -> list[Line]:
    """Write a firewall's ``allow`` or ``deny`` blocks, which the catalog keeps as texts such as ``tcp:80``."""
    ports: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for protocol, _, port in (member.partition(":") for member in members):
        ports[protocol, bool(port)].append(port)
    lines: list[Line] = [hcl.comment(f"In place of every {name} block:" if members else f"Remove every {name} block.")]
    for (protocol, has_ports), listed in ports.items():
        in_order = tuple(sorted(listed, key=lambda port: port.partition("-")[0].zfill(5)))
        body = hcl.attribute("protocol", protocol) + (hcl.attribute("ports", in_order) if has_ports else [])
        lines += hcl.block(name, body)
    return lines
