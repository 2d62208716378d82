"""The APIs' own definitions, from their discovery documents. All but ``document`` is about Compute."""

import functools
import json
import re
from dataclasses import dataclass
from typing import Any

from googleapiclient.discovery_cache import get_static_doc

Schema = dict[str, Any]

# IAM names a collection's permissions after its service, except for these.
_PERMISSIONS = {
    "networkFirewallPolicies": "firewallPolicies",
    "organizationSecurityPolicies": "securityPolicies",
    "regionAutoscalers": "autoscalers",
    "regionCommitments": "commitments",
    "regionDisks": "disks",
    "regionInstanceGroupManagers": "instanceGroupManagers",
    "regionInstanceTemplates": "instanceTemplates",
    "regionInstantSnapshots": "instantSnapshots",
    "regionNetworkFirewallPolicies": "regionFirewallPolicies",
}
_GET = re.compile(
    r"(?:projects/\{project\}/(?P<scope>global|zones|regions)(?:/\{\w+\})?|(?P<shared>locations)/global)"
    r"/(?P<collection>\w+)/\{(?P<argument>\w+)\}"
)


@dataclass(frozen=True)
class Service:
    """The methods of one collection in one type of scope."""

    name: str
    collection: str
    scope: str
    argument: str
    """Its methods take a resource's name under this keyword."""
    message: str
    methods: frozenset[str]

    @property
    def permission(self) -> str:
        return _PERMISSIONS.get(self.name, self.name)

    @property
    def lister(self) -> "Service":
        """Return the service that lists this one's resources, in one call with those of other scopes if it can.

        A service named ``global…`` has permissions of its own, and so is listed by itself.
        """
        if self.name.startswith("global") or self.scope == "locations":
            return self
        kin = (each for each in services() if each.collection == self.collection)
        return next((each for each in kin if "aggregatedList" in each.methods), self)


@functools.cache
def document(name: str = "compute", version: str = "v1") -> Schema:
    return json.loads(get_static_doc(name, version))


@functools.cache
def services() -> list[Service]:
    found = []
    for name, resource in sorted(document()["resources"].items()):
        get = resource["methods"].get("get", {})
        if match := _GET.fullmatch(get.get("path", "")):
            scope, methods = match["scope"] or match["shared"], frozenset(resource["methods"])
            found.append(Service(name, match["collection"], scope, match["argument"], get["response"]["$ref"], methods))
    return found


def service_at(scope: str, collection: str) -> Service | None:
    return next((each for each in services() if (each.scope, each.collection) == (scope, collection)), None)


def message(name: str) -> Schema:
    return document()["schemas"][name]


def methods(service: str) -> dict[str, Schema]:
    return document()["resources"][service]["methods"]


def given(**values: Any) -> dict[str, Any]:
    """Return the values that are not empty, since a data file leaves the others to their defaults."""
    return {key: value for key, value in values.items() if value}
