"""The rules and associations of firewall and security policies, which are lists in the policy's own body."""

from driftd.sim.bodies import masked_patch
from driftd.sim.compute import resources
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families.children import absent
from driftd.sim.compute.paths import Target, singular
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.compute.schema import DEFAULT_RULE
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body

POLICIES = {"firewallPolicies": "firewall policy", "securityPolicies": "security policy"}


def rule_field(verb: str) -> str:
    return "packetMirroringRules" if "PacketMirroring" in verb else "rules"


def get_rule(cloud: Cloud, target: Target, query: dict[str, str]) -> Body:
    priority = query.get("priority", "0")
    for rule in cloud.get(target).get(rule_field(target.verb), []):
        if str(rule.get("priority", 0)) == priority:
            return dict(rule)
    detail = f"The {POLICIES[target.collection]} does not contain a rule at priority {priority}."
    raise absent(cloud, "priority", priority, detail)


def get_association(cloud: Cloud, target: Target, query: dict[str, str]) -> Body:
    name = query.get("name", "")
    for association in cloud.get(target).get("associations", []):
        if association.get("name") == name:
            return dict(association)
    detail = "An association with that name does not exist."
    if target.collection == "securityPolicies":
        # The one 400 that the provider knows to mean "gone", by these words.
        raise ApiError(400, "invalid", f"Invalid value for field 'name': '{name}'. {detail}")
    raise absent(cloud, "name", name, detail)


def insert(write: WriteRequest) -> None:
    fields = write.sent
    if not write.target.project:
        fields = fields | {"parent": write.query["parentId"]}
    elif write.target.collection == "firewallPolicies":
        fields = fields | {"policySource": "USER_DEFINED"}
    resources.create(write.cloud, write.target, fields)


def add_rule(write: WriteRequest) -> None:
    rule = {"priority": 0} | write.sent
    if any(each.get("priority", 0) == rule["priority"] for each in _rules(write)):
        raise ApiError(400, "invalid", f"Cannot have rules with the same priority: {rule['priority']}.")
    _save(write, rule_field(write.target.verb), [*_rules(write), rule])


def patch_rule(write: WriteRequest) -> None:
    old = get_rule(write.cloud, write.target, write.query)
    new = masked_patch(old, write.sent, write.query)
    _save(write, rule_field(write.target.verb), [new if rule == old else rule for rule in _rules(write)])


def remove_rule(write: WriteRequest) -> None:
    old = get_rule(write.cloud, write.target, write.query)
    if old.get("priority") == DEFAULT_RULE:
        raise ApiError(400, "invalid", "The default rule cannot be removed.")
    _save(write, rule_field(write.target.verb), [rule for rule in _rules(write) if rule != old])


def add_association(write: WriteRequest) -> None:
    policy, association = write.current, write.sent
    others = [each for each in policy.get("associations", []) if each["name"] != association["name"]]
    if others != policy.get("associations", []) and write.query.get("replaceExistingAssociation") != "true":
        raise invalid("resource.name", association["name"])
    if not write.target.project:
        owner = {f"{singular(write.target.collection)}Id": write.target.name}
        association = association | owner | {field: policy.get(field) for field in ("shortName", "displayName")}
    _save(write, "associations", [*others, association])


def remove_association(write: WriteRequest) -> None:
    old = get_association(write.cloud, write.target, write.query)
    _save(write, "associations", [each for each in write.current["associations"] if each != old])


def _rules(write: WriteRequest) -> list[Body]:
    return list(write.current.get(rule_field(write.target.verb), []))


def _save(write: WriteRequest, field: str, items: list[Body]) -> None:
    if write.query.get("validateOnly", "").lower() != "true":
        resources.rewrite(write.cloud, write.target, write.current | {field: items})
