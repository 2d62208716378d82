"""The rules and associations of firewall and security policies, which are lists in the policy's own body."""

from driftd.sim.children import absent
from driftd.sim.cloud import Cloud
from driftd.sim.errors import ApiError
from driftd.sim.messages import Body
from driftd.sim.paths import Target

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
