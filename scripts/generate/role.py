"""The permissions of the Terraform module's roles, from the catalog."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.entry import Kind
from driftd.catalog.index import Scope
from driftd.catalog.records import Call, service_records
from driftd.catalog.registry import KINDS
from driftd.catalog.rest.loading import service
from driftd.catalog.revert.classes import ALLOWED, Class, listed, method_of
from driftd.catalog.revert.permissions import ACT_AS, permissions_in
from driftd.catalog.tree import LeftOut, walk
from driftd.model.actions import ActionName
from driftd.model.refs import LOCATIONS, PROJECTS
from scripts.generate import ROOT

READ_PERMISSIONS = ROOT / "deploy" / "terraform" / "read-permissions.json"
WRITE_PERMISSIONS = READ_PERMISSIONS.with_name("write-permissions.json")
SERVICES = READ_PERMISSIONS.with_name("services.json")

_ENABLED_FOR_CALLER = ("iam", "kms", "projects", "servicenetworking", "serviceusage", "sql")
"""Google wants these APIs enabled in the caller's project. It checks the others where the resources are."""
_ABOVE_PROJECTS = ("folders/", "organizations/")

_OPERATIONS = {"global": "globalOperations", "regions": "regionOperations", "zones": "zoneOperations"}
# IAM has no such permission, though the method exists, and it refuses a whole role for one name that it does not know.
_UNKNOWN_TO_IAM = "compute.regionSecurityPolicies.setLabels"

_GRANTS = {Class.CLOSING: "revert", Class.ORDINARY: "revert-ordinary"}
_ACTS_AS = "revert-metadata"
"""Writing metadata amounts to root on the VMs, so it is granted apart from the rest of its class."""
_CREATE_AND_UNDO = {
    "firewallPolicyRules networkFirewallPolicyRules securityPolicyRules": ("addRule", "removeRule"),
    "firewalls routes": ("insert", "delete"),
    "namedPorts": ("setNamedPorts",),
    "projectMetadataItems": ("setCommonInstanceMetadata",),
    "routerNats": ("patch",),
}
_BACKENDS = "backendServices.use regionBackendServices.use backendBuckets.use"
_LINKS = {
    "network_interface.access_config": "addresses.use",
    "backend": """instanceGroups.use networkEndpointGroups.use regionNetworkEndpointGroups.use
        globalNetworkEndpointGroups.use""",
    "backend_service": "backendServices.use",
    "default_service": _BACKENDS,
    "edge_security_policy": "securityPolicies.use",
    "health_checks": """healthChecks.useReadOnly regionHealthChecks.useReadOnly httpHealthChecks.useReadOnly
        httpsHealthChecks.useReadOnly""",
    "security_policy": "securityPolicies.use regionSecurityPolicies.use",
    # A certificate has no `use` permission, and Google checks `get` in its place.
    "ssl_certificates": "sslCertificates.get regionSslCertificates.get",
    "server_tls_policy": "networksecurity.serverTlsPolicies.use",
    "ssl_policy": "sslPolicies.use regionSslPolicies.use",
    "target": """targetGrpcProxies.use targetHttpProxies.use targetHttpsProxies.use targetSslProxies.use
        targetTcpProxies.use regionTargetHttpProxies.use regionTargetHttpsProxies.use regionTargetTcpProxies.use
        targetInstances.use targetPools.use""",
    "url_map": "urlMaps.use regionUrlMaps.use",
}
"""Writing one of these fields needs these permissions on what it links to."""
_OF_KIND = {
    "forwardingRules": "forwardingRules.pscUpdate",
    "routerNats": "addresses.use subnetworks.use",
    "routes": "forwardingRules.use instances.use",
}
"""Any write of these kinds may need these too, for Private Service Connect or for links that it sends unchanged."""


def files() -> dict[Path, str]:
    contents = {
        READ_PERMISSIONS: _in_full(_reads()),
        SERVICES: {name: _needs(name) for name in service_records()},
        WRITE_PERMISSIONS: {action: _in_full(names) for action, names in (_writes() | _reverts()).items()},
    }
    return {path: json.dumps(content, indent=2) + "\n" for path, content in contents.items()}


def _in_full(names: Iterable[str]) -> list[str]:
    return sorted({f"compute.{name}" if name.count(".") == 1 else name for name in names})


def _reads() -> set[str]:
    # The aggregated list of operations needs the global permission alone. A long one is read by zone and region.
    names = {"compute.images.getFromFamily", *(f"compute.{each}.list" for each in _OPERATIONS.values())}
    for kind in KINDS.values():
        if kind.parent and kind.part and kind.part.request:
            scopes = (scope for scope in kind.parent.scopes if scope.type in {each.type for each in kind.scopes})
            names.update(kind.parent.permission(kind.part.request.permission, scope) for scope in scopes)
        elif not kind.parent:
            names.update([kind.permission("list")] if kind.is_listed else ())
            # Only what a state can hold is ever fetched singly.
            names.update(kind.permission("get", scope) for scope in kind.scopes if scope.terraform_types)
    return names


def _needs(name: str) -> dict[str, list[str]]:
    """Return what reading a service beside Compute takes. IAM refuses a folder's permission in a project's role."""
    calls = list(_calls(name))
    # Any service may name a project by its number, which Resource Manager turns into its ID.
    in_project = {"resourcemanager.projects.get"}
    in_project.update(call.permission for call in calls if not call.path.startswith(_ABOVE_PROJECTS))
    return {
        "apis": sorted(service_records()[each].host for each in {name, "projects"} if each in _ENABLED_FOR_CALLER),
        "project": sorted(in_project),
        "organization": sorted({call.permission for call in calls if call.path.startswith(_ABOVE_PROJECTS)}),
    }


def _calls(name: str) -> Iterator[Call]:
    for record in (kind.record for kind in service(name).kinds.values()):
        policy = record.grants.read if record.grants else None
        yield from filter(None, (record.get, record.listing, record.permission_test, policy))


def _writes() -> dict[str, set[str]]:
    """What each action and its undo need beyond the read role. A `use` is for what a request's body names."""
    members = {"targetPools.removeInstance", "targetPools.addInstance", "instances.use", *_polls(POOLS.scopes)}
    return {
        ActionName.DETACH_POOL: {"instanceGroupManagers.update", "targetPools.use", *_polls(GROUPS.scopes), *members},
        ActionName.REMOVE_POOL_MEMBER: members,
        ActionName.RESTORE_LABELS: _label_writes(),
        ActionName.DELETE_TEMPLATE: {"instanceTemplates.delete", "instanceTemplates.create", *_polls(TEMPLATES.scopes)},
    }


def _reverts() -> dict[str, set[str]]:
    """Return what each class of `revert` and its undo need. Some changes to a closing field are ordinary."""
    grants: dict[str, set[str]] = defaultdict(set)
    for kind in (KINDS[name] for name in ALLOWED):
        # A project's role does not reach an organisation's policies.
        for scope in (scope for scope in kind.scopes if scope.type != LOCATIONS):
            for class_, method, links in _revert_writes(kind, scope):
                names = {*permissions_in(kind, scope.type, method), *_polls([scope])}
                names.update(links.split(), _OF_KIND.get(kind.name, "").split())
                for grant in [_ACTS_AS] if ACT_AS in names else [_GRANTS[class_], _GRANTS[Class.ORDINARY]]:
                    grants[grant] |= names
    return dict(sorted(grants.items()))


def _revert_writes(kind: Kind, scope: Scope) -> Iterator[tuple[Class, str, str]]:
    """Yield the class, the method and the links' permissions of each write."""
    fields = [path for path, node in walk(kind.attributes) if not isinstance(node, LeftOut)]
    for type_name in scope.terraform_types:
        for field in fields:
            if (class_ := listed(type_name, field).class_) is not Class.NEVER:
                method, links = str(method_of(type_name, field)), _LINKS.get(field, "")
                yield class_, method, links
                if method == "deleteAccessConfig":
                    yield class_, "addAccessConfig", links
    if ALLOWED[kind.name].can_create:
        [methods] = (methods for kinds, methods in _CREATE_AND_UNDO.items() if kind.name in kinds.split())
        yield from ((Class.ORDINARY, method, "") for method in methods)


def _label_writes() -> set[str]:
    # A rule for Private Service Connect needs these as well.
    names = {"forwardingRules.pscSetLabels", "globalForwardingRules.pscSetLabels"}
    for kind in KINDS.values():
        for scope in (scope for scope in kind.scopes if kind.has_labels and scope.sets_labels):
            names |= {kind.permission("setLabels", scope), *_polls([scope])} - {_UNKNOWN_TO_IAM}
    return names


def _polls(scopes: Iterable[Scope]) -> set[str]:
    return {f"{_OPERATIONS['global' if scope.type == PROJECTS else scope.type]}.get" for scope in scopes}
