"""The IAM permissions that each write needs. The discovery document does not give them."""

from driftd.catalog.entry import Kind
from driftd.catalog.registry import kind_of
from driftd.model.refs import Ref

ACT_AS = "iam.serviceAccounts.actAs"

_UNLIKE_THE_METHOD = {
    "insert": "create",
    "patch": "update",
    "addRule": "update",
    "patchRule": "update",
    "removeRule": "update",
    "setNamedPorts": "update",
    "setEdgeSecurityPolicy": "setSecurityPolicy",
    "targetTcpProxies.setBackendService": "update",
    "targetTcpProxies.setProxyHeader": "update",
}
"""Most methods have a permission of their own name. These have another."""
_ALSO = {
    "firewalls": ("compute.networks.updatePolicy",),
    "routes": ("compute.networks.updatePolicy",),
    "instanceGroups.setNamedPorts": ("compute.instanceGroupManagers.update",),
    "instances.addAccessConfig": ("compute.networks.useExternalIp", "compute.subnetworks.useExternalIp"),
    "instances.setMetadata": (ACT_AS,),
    "projects.setCommonInstanceMetadata": (ACT_AS,),
}
"""Google checks these as well, for one method of a kind or for all of them."""


def permissions_for(ref: Ref, method: str) -> tuple[str, ...]:
    """Return what a write to a resource or part needs, with the method's own permission first.

    A link in the request's body also needs a `use` permission on its target.
    """
    return permissions_in(kind_of(ref), ref.scope_type, method)


def permissions_in(kind: Kind, scope_type: str, method: str) -> tuple[str, ...]:
    whole = kind.parent or kind
    scope = next(scope for scope in whole.scopes if scope.type == scope_type)
    in_full = f"{whole.name}.{method}"
    own = _UNLIKE_THE_METHOD.get(in_full) or _UNLIKE_THE_METHOD.get(method, method)
    return whole.permission(own, scope), *_ALSO.get(in_full, _ALSO.get(whole.name, ()))
