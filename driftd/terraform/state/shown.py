"""Read the output of ``terraform show -json``, for a state or a plan."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.model.addresses import without_indices
from driftd.model.errors import UnreadableError
from driftd.model.plans import CREATE, DELETE, UPDATE
from driftd.model.resources import PendingChange, Role
from driftd.terraform.state.objects import NULL, Object, address_of, decode_attributes, identity, project_of, role_of
from driftd.terraform.state.pending import changed_attributes
from driftd.terraform.state.unenforced import Arguments, Unenforced, arguments_by_block, arguments_set, with_refresh

_STATE_KEYS = {"format_version", "terraform_version", "values", "checks"}


class _Named(msgspec.Struct):
    type: str
    name: str
    mode: str = "managed"
    index: int | str | None = None

    def address_in(self, module: str | None) -> str:
        return address_of(module, self.mode, self.type, self.name, self.index)


class _Resource(_Named):
    values: msgspec.Raw = NULL
    sensitive_values: msgspec.Raw = NULL
    deposed_key: str | None = None


class _Module(msgspec.Struct):
    address: str | None = None
    resources: list[_Resource] | None = None
    child_modules: list["_Module"] | None = None


class _Values(msgspec.Struct):
    root_module: _Module | None = None


class _State(msgspec.Struct):
    values: _Values | None = None


class _Change(msgspec.Struct):
    actions: list[str]
    before: msgspec.Raw = NULL
    after: msgspec.Raw = NULL
    after_unknown: msgspec.Raw = NULL
    before_sensitive: msgspec.Raw = NULL
    after_sensitive: msgspec.Raw = NULL


class _ResourceChange(_Named, kw_only=True):
    change: _Change
    module_address: str | None = None
    deposed: str | None = None

    def as_object(self, values: msgspec.Raw, marks: msgspec.Raw) -> Object:
        return _object(self, self.module_address, self.deposed, values, marks)


class _Plan(msgspec.Struct):
    prior_state: _State | None = None
    resource_changes: list[_ResourceChange] | None = None
    resource_drift: list[_ResourceChange] | None = None
    configuration: msgspec.Raw = NULL
    variables: msgspec.Raw = NULL
    errored: bool = False

    def arguments(self) -> dict[str, Arguments]:
        try:
            return arguments_by_block(*(msgspec.json.decode(raw) or {} for raw in (self.configuration, self.variables)))
        except (AttributeError, LookupError, TypeError):
            raise ValueError("its configuration has the wrong type") from None


def shown_state(text: str) -> Iterator[Object]:
    state = msgspec.json.decode(text, type=_State)
    # An empty state has no `values`, but neither has the JSON that Terraform's other commands print.
    if state.values is None and msgspec.json.decode(text).keys() - _STATE_KEYS:
        raise UnreadableError("is the output of another Terraform command. Pass what `terraform show -json` prints.")
    return _state_objects(state)


def shown_plan(text: str) -> Iterator[Object]:
    """Yield a plan's objects. Each has the values that Terraform would enforce, and otherwise those it had stored."""
    plan = msgspec.json.decode(text, type=_Plan)
    if plan.errored:
        raise UnreadableError("is a plan that failed, so it is incomplete. Fix Terraform's error and plan again.")
    changes, drift = _current(plan.resource_changes), _current(plan.resource_drift)
    by_block = plan.arguments()
    for prior in _state_objects(plan.prior_state):
        if prior.role is not Role.MANAGED or prior.type not in TERRAFORM_TYPES:
            yield prior
            continue
        entry, edit = changes.get(prior.address), drift.get(prior.address)
        planned = _planned(prior, entry)
        block = by_block.get(without_indices(prior.address))
        configured = arguments_set(block, planned.attributes) if block else frozenset()
        item, written = planned, block.written if block else None
        if edit:
            stored = _stored(prior, edit)
            item = _enforced(stored, prior, entry, configured)
            written = written and with_refresh(written, stored.attributes, prior.attributes, planned.attributes)
        yield replace(item, configured=configured, written=written)

    created = {address: entry for address, entry in changes.items() if entry.change.actions == ["create"]}
    for entry in plan.resource_drift or ():
        if entry.change.actions == ["delete"] and entry.mode == "managed":
            gone = entry.as_object(entry.change.before, entry.change.before_sensitive)
            is_current = gone.role is Role.MANAGED
            # A refresh-only plan has no changes. In any other, what is not created again is no longer wanted.
            if not changes or (is_current and gone.address in created):
                created.pop(gone.address, None)
                yield replace(gone, is_deleted=is_current)
    for entry in created.values():
        yield replace(entry.as_object(entry.change.after, NULL), exists=False)


def pending_changes(text: str) -> Iterator[PendingChange]:
    """Yield each create, update, replacement and delete in a plan."""
    for entry in msgspec.json.decode(text, type=_Plan).resource_changes or ():
        change = entry.change
        if entry.mode == "managed" and not {CREATE, UPDATE, DELETE}.isdisjoint(change.actions):
            raws = change.before, change.after, change.after_unknown, change.before_sensitive, change.after_sensitive
            changes = changed_attributes(*map(msgspec.json.decode, raws))
            yield PendingChange(
                entry.address_in(entry.module_address), (*change.actions,), bool(entry.deposed), changes
            )


def edited_objects(text: str) -> Iterator[tuple[Object, Object | None, Object]]:
    """Yield each object that was edited outside Terraform and will change again: as stored, found and planned."""
    plan = msgspec.json.decode(text, type=_Plan)
    changes = _current(plan.resource_changes)
    for address, edit in _current(plan.resource_drift).items():
        entry = changes.get(address)
        if entry and entry.type in TERRAFORM_TYPES and not {"create", "update"}.isdisjoint(entry.change.actions):
            stored = edit.as_object(edit.change.before, edit.change.before_sensitive)
            found = entry.as_object(entry.change.before, entry.change.before_sensitive)
            yield (stored, found, _with_planned_blocks(found, entry)) if found.attributes else (stored, None, stored)


def _current(entries: list[_ResourceChange] | None) -> dict[str, _ResourceChange]:
    return {e.address_in(e.module_address): e for e in entries or () if e.mode == "managed" and not e.deposed}


def _state_objects(state: _State | None) -> Iterator[Object]:
    modules = [state.values.root_module] if state and state.values and state.values.root_module else []
    while modules:
        module = modules.pop()
        modules.extend(module.child_modules or ())
        for resource in module.resources or ():
            yield _object(resource, module.address, resource.deposed_key, resource.values, resource.sensitive_values)


def _object(named: _Named, module: str | None, deposed: str | None, values: msgspec.Raw, marks: msgspec.Raw) -> Object:
    return Object(
        named.type,
        named.address_in(module),
        role_of(named.mode, deposed),
        decode_attributes(named.type, values),
        frozenset(_marked(msgspec.json.decode(marks)) if named.type in TERRAFORM_TYPES else ()),
    )


def _stored(refreshed: Object, edit: _ResourceChange) -> Object:
    """Return the object as state had it before the plan's refresh."""
    stored = edit.as_object(edit.change.before, edit.change.before_sensitive)
    return replace(stored, sensitive=stored.sensitive | refreshed.sensitive) if stored.attributes else refreshed


def _enforced(stored: Object, refreshed: Object, entry: _ResourceChange | None, configured: Collection[str]) -> Object:
    unenforced = Unenforced(stored.type, configured)
    stored = replace(stored, attributes=unenforced.as_recorded(stored.attributes, [refreshed.attributes]))
    planned = _planned(stored, entry)
    return replace(planned, attributes=unenforced.restored(stored.attributes, refreshed.attributes, planned.attributes))


def _planned(prior: Object, entry: _ResourceChange | None) -> Object:
    """Return the object as planned, with ``prior``'s value wherever the plan gives none."""
    if entry is None:
        return prior
    after = entry.as_object(entry.change.after, entry.change.after_sensitive)
    if not after.attributes or _is_another_resource(prior.attributes, after.attributes):
        return prior
    unknown = msgspec.json.decode(entry.change.after_unknown)
    attributes = _known(dict(after.attributes), unknown, dict(prior.attributes))
    # A part is told from its siblings by more than a name: a rule by its priority, and a grant by its member.
    if len({identity(prior.type, each, project_of(each)) for each in (prior.attributes, attributes)}) > 1:
        return prior
    return replace(prior, attributes=attributes, sensitive=prior.sensitive | after.sensitive)


def _with_planned_blocks(prior: Object, entry: _ResourceChange) -> Object:
    """Return the object as planned, with the plan's lists of blocks even where some of their values are unknown."""
    if (planned := _planned(prior, entry)) is prior:
        return prior
    after, unknown = entry.as_object(entry.change.after, NULL), msgspec.json.decode(entry.change.after_unknown)
    blocks = {
        key: _without_unknowns(value, unknown.get(key) if isinstance(unknown, dict) else None)
        for key, value in after.attributes.items()
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
    }
    return replace(planned, attributes={**planned.attributes, **blocks})


def _without_unknowns(after: Any, unknown: Any) -> Any:
    """Drop the values that are unknown until the apply. A list with an unknown member is dropped whole."""
    if isinstance(after, dict) and isinstance(unknown, dict):
        lost = {key for key, marks in unknown.items() if marks is True or (isinstance(marks, list) and True in marks)}
        return {key: _without_unknowns(value, unknown.get(key)) for key, value in after.items() if key not in lost}
    if isinstance(after, list) and isinstance(unknown, list) and len(after) == len(unknown):
        return list(map(_without_unknowns, after, unknown))
    return after


def _is_another_resource(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """A replacement under another name or in another place says nothing of the resource that exists."""
    return any(
        str(before[key]).rpartition("/")[2] != str(after[key]).rpartition("/")[2]
        for key in ("name", "project", "zone", "region")
        if before.get(key) and after.get(key)
    )


def _known(after: Any, unknown: Any, before: Any) -> Any:
    """Return ``after``, with ``before``'s value for whatever is unknown until the apply."""
    if not any(True for _ in _marked(unknown)):
        return after
    if isinstance(unknown, dict) and isinstance(after, dict):
        before = before if isinstance(before, dict) else {}
        keys = [key for key in {**after, **unknown} if unknown.get(key) is not True or key in before]
        return {key: _known(after.get(key), unknown.get(key), before.get(key)) for key in keys}
    # Positions in a set mean nothing, so only a list that is one block on both sides is merged.
    if all(isinstance(side, list) and len(side) == 1 for side in (after, unknown, before)):
        return [_known(after[0], unknown[0], before[0])]
    return before


def _marked(marks: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the dotted paths at which a tree of marks is true."""
    if marks is True:
        yield ".".join(path)
    elif isinstance(marks, dict):
        for key, child in marks.items():
            yield from _marked(child, (*path, key))
    elif isinstance(marks, list):
        for child in marks:
            yield from _marked(child, path)
