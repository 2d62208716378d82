"""Rules between a resource's fields, which Compute enforces and its discovery document gives only in prose."""

from collections.abc import Callable, Iterator

from driftd.sim.compute.paths import Target
from driftd.sim.errors import ApiError
from driftd.sim.messages import Body

# These are no change of their own: the first two follow another field, and the last is set along with `stackType`.
_UNCOUNTED = frozenset({"fingerprint", "enableFlowLogs", "ipv6AccessType"})


def check_constraints(target: Target, old: Body | None, new: Body) -> None:
    """Refuse a write that breaks a rule. One that `old` already broke is let be, since a world may be incomplete."""
    if broken := _BROKEN.get(target.collection):
        before = set() if old is None else set(broken(old))
        _refuse(message for message in broken(new) if message not in before)
    if target.collection == "subnetworks" and old is not None:
        _refuse(_subnetwork_change(old, new))
    # A recording shows that a regional policy takes its rules in a PATCH.
    is_global_armor = (target.scope, target.collection) == ("global", "securityPolicies") and target.project
    if is_global_armor and old is not None and old.get("rules") != new.get("rules"):
        raise ApiError(400, "invalid", "Rules cannot be changed by a PATCH. Use addRule, patchRule or removeRule.")


def _refuse(messages: Iterator[str]) -> None:
    if message := next(messages, None):
        raise ApiError(400, "invalid", message)


def _firewall(body: Body) -> Iterator[str]:
    if ("allowed" in body) == ("denied" in body):
        yield "Exactly one of 'allowed' and 'denied' must be specified."
    if body.keys() & {"sourceTags", "targetTags"} and body.keys() & {"sourceServiceAccounts", "targetServiceAccounts"}:
        yield "A firewall rule cannot have both tags and service accounts."


def _health_check(body: Body) -> Iterator[str]:
    blocks = [field.removesuffix("HealthCheck").upper() for field in body if field.endswith("HealthCheck")]
    if blocks != [body.get("type", "").replace("_WITH_", "")]:
        yield "A health check must have the settings of its type, and of no other."
    if int(body.get("timeoutSec", 5)) > int(body.get("checkIntervalSec", 5)):
        yield "'timeoutSec' cannot be greater than 'checkIntervalSec'."


def _url_map(body: Body) -> Iterator[str]:
    matchers = {matcher.get("name") for matcher in body.get("pathMatchers", [])}
    for rule in body.get("hostRules", []):
        if rule.get("pathMatcher") not in matchers:
            yield f"A host rule refers to the path matcher '{rule.get('pathMatcher')}', which does not exist."
    if {"defaultService", "defaultUrlRedirect"} <= body.keys():
        yield "A URL map cannot have both 'defaultService' and 'defaultUrlRedirect'."


def _subnetwork_change(old: Body, new: Body) -> Iterator[str]:
    changed = sorted(field for field in {*old, *new} - _UNCOUNTED if old.get(field) != new.get(field))
    if len(changed) > 1:
        yield f"Only one field of a subnetwork can be changed in a request, not {' and '.join(changed)}."
    before, after = (body.get("secondaryIpRanges", []) for body in (old, new))
    if any(each not in after for each in before) and any(each not in before for each in after):
        yield "Secondary ranges cannot be edited, nor added and removed in the same request."


_BROKEN: dict[str, Callable[[Body], Iterator[str]]] = {
    "firewalls": _firewall,
    "healthChecks": _health_check,
    "urlMaps": _url_map,
}
