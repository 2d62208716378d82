"""Addresses, forwarding rules, security policies and interconnect attachments.

Global addresses and forwarding rules have permissions of their own, so each is listed by its own call.
"""

from driftd.catalog.attributes import balancing, networking
from driftd.catalog.common import labels, numeric_id, read_target
from driftd.catalog.entry import Field, Kind, Scope
from driftd.catalog.services import LABELLED_SERVICE_MARKS
from driftd.model.refs import GLOBAL, REGIONS

ADDRESSES = Kind(
    name="addresses",
    noun="address",
    argument="address",
    scopes=(Scope(REGIONS, "Addresses", ("google_compute_address",)),),
    fields=(numeric_id("address_id"), labels(), *LABELLED_SERVICE_MARKS),
    attributes=networking.ADDRESS,
)

GLOBAL_ADDRESSES = Kind(
    name="globalAddresses",
    path="addresses",
    noun="address",
    argument="address",
    scopes=(Scope(GLOBAL, "GlobalAddresses", ("google_compute_global_address",)),),
    fields=(numeric_id(), labels(), *LABELLED_SERVICE_MARKS),
    attributes=networking.ADDRESS,
)

FORWARDING_RULES = Kind(
    name="forwardingRules",
    noun="forwarding rule",
    argument="forwarding_rule",
    scopes=(Scope(REGIONS, "ForwardingRules", ("google_compute_forwarding_rule",)),),
    fields=(
        numeric_id("forwarding_rule_id"),
        labels(),
        Field("target", read_target, api=("target",)),
        *LABELLED_SERVICE_MARKS,
    ),
    attributes=balancing.FORWARDING_RULE,
)

GLOBAL_FORWARDING_RULES = Kind(
    name="globalForwardingRules",
    path="forwardingRules",
    noun="forwarding rule",
    argument="forwarding_rule",
    scopes=(Scope(GLOBAL, "GlobalForwardingRules", ("google_compute_global_forwarding_rule",)),),
    fields=FORWARDING_RULES.fields,
    attributes=balancing.FORWARDING_RULE,
)

SECURITY_POLICIES = Kind(
    name="securityPolicies",
    noun="security policy",
    argument="security_policy",
    scopes=(
        Scope(GLOBAL, "SecurityPolicies", ("google_compute_security_policy",)),
        Scope(REGIONS, "RegionSecurityPolicies", ("google_compute_region_security_policy",), "regionSecurityPolicies"),
    ),
    fields=(numeric_id("policy_id"), labels()),
)

INTERCONNECT_ATTACHMENTS = Kind(
    name="interconnectAttachments",
    noun="interconnect attachment",
    argument="interconnect_attachment",
    scopes=(Scope(REGIONS, "InterconnectAttachments", ("google_compute_interconnect_attachment",)),),
    fields=(numeric_id(), labels()),
)
