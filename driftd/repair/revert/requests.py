"""Work out the API calls that take a resource from one body to another. Undo uses them too, with the bodies swapped."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from driftd.catalog import shapes
from driftd.catalog.compute.policies import DEFAULT_RULE
from driftd.catalog.registry import kind_of
from driftd.catalog.tree import Document
from driftd.compare.firewalls import is_widened
from driftd.gcp.writes import Write
from driftd.model.refs import Ref
from driftd.repair.revert import Body, CannotRevertError, compute

_FINGERPRINT = "fingerprint"


def writes(whole: Ref, before: Document | None, after: Document | None) -> list[Write]:
    """Return the calls to make, in order. A body of ``None`` means that the resource does not exist.

    Each call has the fingerprint of ``before``, so read the resource again after one and work out the rest from that.
    """
    if before is None or after is None:
        if before is after:
            return []
        return [_call(whole, "delete") if after is None else _call(whole, "insert", dict(after))]
    methods = shapes.methods_of(whole)
    patched, others = [], list[Write]()
    for key in _changed(before, after):
        if compute.SETTERS.get(key) in methods:
            others.append(_setter(whole, key, before, after))
        elif key == "rules" and "patchRule" in methods:
            others += _rule_calls(whole, before.get(key) or [], after.get(key) or [])
        elif key == "networkInterfaces" and "addAccessConfig" in methods:
            others += _access_calls(whole, before[key], after[key])
        else:
            patched.append(key)
    is_apart = whole.collection in compute.ONE_FIELD_AT_A_TIME
    groups = [[key] for key in patched] if is_apart else [patched] if patched else []
    return [*(_patch(whole, keys, before, after) for keys in groups), *others]


def _method(whole: Ref, verb: str) -> shapes.Method:
    if (method := shapes.methods_of(whole).get(verb)) is None:
        raise CannotRevertError(f"driftd has no call that makes this change to a {kind_of(whole).noun}.")
    return method


def _call(whole: Ref, verb: str, body: Body | None = None, **query: str) -> Write:
    method = _method(whole, verb)
    query = {name: value for name, value in query.items() if name in method.query}
    if method.name_parameter:
        query[method.name_parameter] = whole.name
    return Write(method.verb, method.path_for(whole), query, body, verb, "requestId" in method.query)


def _fields(whole: Ref, verb: str) -> Mapping[str, shapes.Property]:
    method = shapes.methods_of(whole).get(verb)
    return shapes.shape(method.body) if method and method.body else {}


def _changed(before: Document, after: Document) -> list[str]:
    return [key for key in {**before, **after} if before.get(key) != after.get(key)]


def _patch(whole: Ref, keys: list[str], before: Document, after: Document) -> Write:
    # A block that a mask names is replaced, so what stays the same in it must be sent too.
    is_masked = "updateMask" in _method(whole, "patch").query
    sent = {key: _merge_value(key, before.get(key), after.get(key), is_whole=is_masked) for key in keys}
    if secret := compute.holds_secret(sent, before):
        raise CannotRevertError(f"Writing `{secret}` could wipe a secret that the API does not return.")
    mask = ",".join(path for key in keys for path in _mask(key, before.get(key), after.get(key)))
    sent = compute.as_patch(whole, sent, after) | _guard(_fields(whole, "patch"), before)
    return _call(whole, "patch", sent, updateMask=mask)


def _guard(fields: Mapping[str, shapes.Property], before: Document) -> Body:
    """Return the fingerprint with which the API refuses the write if the resource has changed since it was read."""
    return {_FINGERPRINT: before[_FINGERPRINT]} if _FINGERPRINT in fields and _FINGERPRINT in before else {}


def _merge_value(key: str, before: Any, after: Any, *, is_whole: bool) -> Any:
    """Return what a merge must be sent to change one value. With ``is_whole`` a block includes what stays the same."""
    if key in compute.SENT_WHOLE:
        after = {"enable": False} | (after or {})
        changes = _merge_value("", before, after, is_whole=after["enable"])
        return changes | {"enable": after["enable"]}
    if after is None:
        return compute.UNSET_AS.get(key, _cleared(before))
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    changes = {k: _merge_value(k, before.get(k), after.get(k), is_whole=is_whole) for k in _changed(before, after)}
    return after | changes if is_whole else changes


def _cleared(before: Any) -> Any:
    """Return the value that clears a field. A link, a number and an enum take null, as "" is not valid for them."""
    if isinstance(before, str):
        is_free_text = not (before.isdecimal() or before.isupper() or "projects/" in before)
        return "" if is_free_text else None
    return type(before)() if isinstance(before, list | bool) else None


def _mask(path: str, before: Any, after: Any) -> Iterator[str]:
    """Yield the paths for an ``updateMask``. Cloud Armor clears an empty field only if the mask names that field."""
    if not (isinstance(before, dict) and isinstance(after, dict) and _loses_a_field(before, after)):
        yield path
        return
    for key in _changed(before, after):
        yield from _mask(f"{path}.{key}", before.get(key), after.get(key))


def _loses_a_field(before: Any, after: Any) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return any(_loses_a_field(before.get(key), after.get(key)) for key in _changed(before, after))
    return not after


def _setter(whole: Ref, key: str, before: Document, after: Document) -> Write:
    verb, value = compute.SETTERS[key], after.get(key)
    if not (fields := _fields(whole, verb)):
        return _call(whole, verb, None, **{key: str(bool(value)).lower()})
    if "items" in fields:
        return _call(whole, verb, {"items": (value or {}).get("items") or [], **_guard(fields, before.get(key) or {})})
    (name,) = fields.keys() - {_FINGERPRINT}
    value = _merge_value(key, before.get(key), value, is_whole=True)
    # A request with no link in it detaches what was attached.
    return _call(whole, verb, ({} if value is None else {name: value}) | _guard(fields, before))


def _rule_calls(whole: Ref, before: list[Body], after: list[Body]) -> list[Write]:
    """Order a policy's calls so that no step lets through what both the first and the last policy stop.

    The changes that only close come first and those that only open come last. One that does both can go between
    them. Several can only if they all allow, since traffic could be on its way from one denying rule to another.
    """
    old, new = ({rule.get("priority", 0): rule for rule in side} for side in (before, after))

    def opens(first: Body | None, second: Body | None) -> bool:
        kind = kind_of(whole)
        return is_widened(*(kind.from_api(whole, {"rules": [rule] if rule else []}) for rule in (first, second)))

    def stage(priority: int) -> int:
        first, second = old.get(priority), new.get(priority)
        return 0 if not opens(first, second) else 1 if opens(second, first) else 2

    stages = {priority: stage(priority) for priority in old | new if old.get(priority) != new.get(priority)}
    mixed = sorted(priority for priority, each in stages.items() if each == 1)
    if len(mixed) > 1 and any(opens(side.get(priority), None) for priority in mixed for side in (old, new)):
        raise CannotRevertError(
            f"{len(mixed)} rules each need to match both more and less, "
            "and changing them one at a time could let traffic through in between."
        )
    in_order = sorted(stages, key=lambda priority: (stages[priority], priority))
    return [_rule_call(whole, priority, old.get(priority), new.get(priority)) for priority in in_order]


def _rule_call(whole: Ref, priority: int, before: Body | None, after: Body | None) -> Write:
    if after is None:
        if priority == DEFAULT_RULE:
            raise CannotRevertError("A policy's default rule cannot be removed, and state does not say what it was.")
        return _call(whole, "removeRule", priority=str(priority))
    if before is None:
        output = {key for key, each in _fields(whole, "addRule").items() if each.output_only}
        return _call(whole, "addRule", {key: value for key, value in after.items() if key not in output})
    keys = _changed(before, after)
    sent = {key: _merge_value(key, before.get(key), after.get(key), is_whole=True) for key in keys}
    mask = ",".join(path for key in keys for path in _mask(key, before.get(key), after.get(key)))
    return _call(whole, "patchRule", {"priority": priority} | sent, priority=str(priority), updateMask=mask)


def _access_calls(whole: Ref, before: list[Body], after: list[Body]) -> Iterator[Write]:
    """Remove a VM's public addresses, or give them back. Nothing else about its interfaces is written."""
    key = "accessConfigs"
    if [nic | {key: None} for nic in before] != [nic | {key: None} for nic in after]:
        raise CannotRevertError("driftd changes nothing about a VM's network interfaces but their public addresses.")
    for old, new in zip(before, after, strict=True):
        for config in (each for each in old.get(key, ()) if each not in new.get(key, ())):
            yield _call(whole, "deleteAccessConfig", accessConfig=config["name"], networkInterface=old["name"])
        for config in (each for each in new.get(key, ()) if each not in old.get(key, ())):
            call = _call(whole, "addAccessConfig", config, networkInterface=old["name"])
            # An address that was not reserved has been released, so Google must choose another.
            unnamed = {name: value for name, value in config.items() if name != "natIP"}
            yield replace(call, otherwise=replace(call, body=unnamed)) if unnamed != config else call
