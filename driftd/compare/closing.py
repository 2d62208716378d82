"""Prove that a change to a rule, or to a policy's rules, lets no more traffic through.

Whatever cannot be proved counts as opening. Each rule of a policy is judged alone, so the proof also holds between two
writes, in whichever order they are made.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import structs

from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.registry import kind_of, value_of
from driftd.catalog.repeated import Members
from driftd.compare.firewalls import (
    POLICIES,
    RULE_LISTS,
    RULES,
    Rule,
    as_rule,
    covers,
    has_laxer_limit,
    is_widened,
    rules_of,
)
from driftd.compare.traffic import shares_traffic
from driftd.model.changes import Edit, Member
from driftd.model.reads import UNASKED, Answer, ListAll
from driftd.model.resources import Resource

FILTERS = (FIREWALLS, *POLICIES, *RULES)
"""The kinds that decide what traffic gets through."""

_ALLOW, _DENY = "allow", "deny"
_SETTINGS = """header_action redirect_options rate_limit_options.conform_action
    rate_limit_options.exceed_redirect_options security_profile_group tls_inspect"""
"""These fields change what a rule does with the traffic that it matches, in ways that cannot be ranked."""
_LIMITING = ("throttle", "rate_based_ban", "redirect")
"""These Cloud Armor actions let some requests through, and no later rule sees those."""


def neighbours_read(live: Resource, after: Resource) -> list[ListAll]:
    """Return the list that ``only_closes`` needs for a VPC rule whose priority changes."""
    moves = kind_of(live.ref) is FIREWALLS and value_of(after, "priority") not in (None, value_of(live, "priority"))
    return [ListAll(live.ref.project, FIREWALLS.name)] if moves else []


def only_closes(live: Resource | None, after: Resource, around: Answer = UNASKED) -> bool:
    """Return whether a rule or policy that becomes ``after`` certainly lets nothing more through.

    ``around`` shows the project's other VPC rules, or the other rules of a rule's policy. A rule that is created has no
    ``live``.
    """
    if live is None:
        return _rule_closes(None, as_rule(after), ())
    old, new, kind = as_rule(live), as_rule(after, live), kind_of(live.ref)
    if kind is FIREWALLS:
        others = (as_rule(other) for ref, other in around.resources.items() if ref != live.ref)
        return _vpc_rule_closes(old, new) and (
            old.priority == new.priority or (around.complete and not any(_passes(old, new, each) for each in others))
        )
    if kind in RULES:
        siblings = (part for ref, part in around.parts.items() if ref.whole == live.ref.whole and kind_of(ref) is kind)
        return _rule_closes(old, new, [as_rule(part) for part in siblings if int(part.ref.name) > int(live.ref.name)])
    # A policy has its rules under both names, and ``after`` may have changed only under the one that state uses.
    return all(_rules_close(rules_of(live, field), rules_of(after, field, live)) for field in RULE_LISTS)


def _rules_close(before: Mapping[float, Rule], then: Mapping[float, Rule]) -> bool:
    rules = [*before.values(), *then.values()]
    return all(
        _rule_closes(before.get(at), then.get(at), [rule for rule in rules if rule.priority > at])
        for at in {*before, *then}
        if before.get(at) != then.get(at)
    )


def is_wider_than_both(declared: Resource, live: Resource, after: Resource, undone: Iterable[Edit]) -> bool:
    """Return whether undoing only these edits makes a rule let more through than both state and the cloud do."""
    if (kind := kind_of(live.ref)) not in FILTERS:
        return False
    rules = {edit.member for edit in undone} if kind in POLICIES else {None}
    return any(
        all(is_widened(_with_only(side, rule), _with_only(after, rule)) for side in (declared, live)) for rule in rules
    )


def _with_only(policy: Resource, rule: Member | None) -> Resource:
    """Return a policy with only one of its rules."""
    values = (
        tuple(entry for entry in value if node.at((entry,), "") == (rule.key,))
        if rule and isinstance(node, Members) and isinstance(value, tuple)
        else value
        for node, value in zip(kind_of(policy.ref).attributes.children, policy.attributes, strict=True)
    )
    return structs.replace(policy, attributes=tuple(values))


def _does(rule: Rule, action: str) -> bool:
    return rule.is_enforced and rule.action == action


def _vpc_rule_closes(old: Rule, new: Rule) -> bool:
    """Return whether the new rule allows no more than the old, and denies no less, if priorities are left aside."""
    allows_no_more = not _does(new, _ALLOW) or (_does(old, _ALLOW) and covers(old, new))
    return allows_no_more and (not _does(old, _DENY) or (_does(new, _DENY) and covers(new, old)))


def _passes(old: Rule, new: Rule, other: Rule) -> bool:
    """Return whether the new priority takes an allow ahead of a deny, or a deny behind an allow. A deny wins a tie."""
    if _does(new, _ALLOW):
        is_passed = _does(other, _DENY) and new.priority < other.priority <= old.priority
    else:
        is_passed = _does(old, _DENY) and _does(other, _ALLOW) and old.priority <= other.priority < new.priority
    return (
        is_passed
        and all(new[field] == other[field] for field in ("direction", "network"))
        and shares_traffic(new.traffic, other.traffic)
    )


def _rule_closes(before: Rule | None, after: Rule | None, later: Sequence[Rule]) -> bool:
    """Judge the traffic that a policy's rule stops matching, starts matching and goes on matching."""
    old, new = (rule if rule and rule.is_enforced else None for rule in (before, after))
    loses = old and not (new and covers(new, old))
    if old and loses and old.action != _ALLOW:
        return False
    gains = new and not (old and covers(old, new))
    if new and gains and not (new.action == _DENY or (new.action in _LIMITING and later and _all_allow(later))):
        return False
    if not (old and new) or new.action == _DENY:
        return True
    if old.action != new.action:
        return old.action == _ALLOW
    return all(old[field] == new[field] for field in _SETTINGS.split()) and not has_laxer_limit(old, new)


def _all_allow(rules: Iterable[Rule]) -> bool:
    return all(rule.action == _ALLOW for rule in rules if rule.is_enforced)
