"""How to recognise what Google's own services and Kubernetes put in a project.

Anyone can choose these names, labels and descriptions. They keep a resource out of inventories and safe from deletion,
and never excuse a way in by themselves: ``compare/gke.py`` looks for the evidence.
"""

import re
from collections.abc import Mapping
from typing import Any

from driftd.catalog.compute.fields import texts
from driftd.catalog.compute.metadata import metadata
from driftd.catalog.entry import Field
from driftd.model.refs import Ref

_UNPREFIXED_LABELS = frozenset(
    {
        "batch-job-id",
        "batch-node",
        "consumer-project-id",
        "consumer-project-number",
        "dataflow_job_id",
        "dataflow_job_name",
        "managed-by-cnrm",
        "notebooks-product",
        "resource-name",
    }
)

# These are narrower than `goog-`, since the console and the provider put such labels on users' own templates.
_OWNER_LABELS = (
    "goog-gke-",
    "goog-k8s-",
    "goog-dataproc-",
    "goog-dataflow-",
    "goog-composer-",
    "goog-caip-",
    "notebooks-product",
    "dataflow_job_id",
    "batch-job-id",
    "managed-by-cnrm",
)
_NO_DATE = r"(?!20\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:-|$))"
CLUSTER_HASH = _NO_DATE + "[0-9a-f]{8}"
"""This pattern matches the hash in a cluster's names, but not a date."""
_OWNER_METADATA = ("kube-env", "cluster-name")
# These names come from GKE, its load balancers (some named after a Service's UID) and volumes, App Engine,
# serverless VPC access, NAT and VPCs.
_OWNER_NAMES = re.compile(
    r"(gke|gk3|k8s[12]?|aef|aet|nat-auto-ip|serverless-ipv[46]|default-route|peering-route)-"
    r"|a[0-9a-f]{31}$|pvc-[0-9a-f]{8}-"
    # These come from GKE's Gateway and multi-cluster controllers, and its managed certificates.
    r"|(gkegw|gkemcg)\d-|mci-[0-9a-z]{6}-|mcrt-[0-9a-f]{8}-"
)
# People use these prefixes too, but the names that GKE generates also have a hash.
_CLUSTER_PREFIX = re.compile(r"(gke|gk3|k8s)-")
_HASH = re.compile(rf"-{_NO_DATE}[0-9a-f]{{8,}}(-|$)")
_VOLUME = re.compile(r"(^|-)pvc-[0-9a-f]{8}-")
_RANGES_KEY = re.compile(r"gke-.+-(secondary-ranges|cidr)")
_RANGE_RECORD = re.compile(r"[a-z-]+:[a-z0-9-]+:([a-z0-9-]+:[a-z0-9-]+)|[a-z0-9-]+:([0-9.]+/[0-9]+)")
"""GKE records a cluster's range as ``USE:NETWORK:SUBNETWORK:RANGE`` or as ``NETWORK:CIDR``."""
# These names come from Cloud Service Mesh, service connection policies, Secure Web Proxy and Cloud DNS's forwarders.
_SERVICE_NAMES = re.compile(r"gsmrsvd-|sca-auto-(addr|fr)-|swg-autogen-router-|dns-forwarding-[0-9a-f]{16}$")
# GKE makes none of these, and people do call them `gke-router` or `k8s-waf`.
_USERS_COLLECTIONS = frozenset(
    {
        "backendBuckets",
        "externalVpnGateways",
        "routers",
        "securityPolicies",
        "sslPolicies",
        "targetVpnGateways",
        "vpnGateways",
        "vpnTunnels",
    }
)
_OWNER_DESCRIPTIONS = ("kubernetes.io/", "gke.io/", '"cluster-uid"', '"k8sCluster"', '"k8sResource"')


def is_service_label(key: str) -> bool:
    return key.startswith("goog-") or key in _UNPREFIXED_LABELS


def has_controllers_name(name: str) -> bool:
    """Return whether a name is of a form that a controller generates."""
    return bool(_OWNER_NAMES.match(name) and (not _CLUSTER_PREFIX.match(name) or _HASH.search(name)))


def has_controllers_description(description: str) -> bool:
    return any(mark in description for mark in _OWNER_DESCRIPTIONS)


def is_volume_name(name: str) -> bool:
    return _VOLUME.search(name) is not None


def read_cluster_ranges(items: list[Any], _: Ref) -> dict[str, frozenset[str]]:
    """Find GKE's records in a project's metadata. Each range is ``SUBNETWORK:RANGE`` or a CIDR range."""
    records = {}
    for key, value in metadata(items).items():
        matches = (
            [_RANGE_RECORD.fullmatch(each) for each in str(value).split(",")] if _RANGES_KEY.fullmatch(key) else []
        )
        if matches and all(matches):
            records[key] = frozenset(match[1] or match[2] for match in matches if match)
    return records


def _by_name_or_description(descriptions: list[Any], ref: Ref) -> bool:
    if _SERVICE_NAMES.match(name := ref.name):
        return True
    # A template that is taken for the user's may be deleted, so there the prefix is enough.
    is_named = _OWNER_NAMES.match(name) and (ref.collection == "instanceTemplates" or has_controllers_name(name))
    is_marked = is_named or (descriptions and any(map(has_controllers_description, texts(descriptions))))
    return bool(is_marked) and ref.collection not in _USERS_COLLECTIONS


def _by_label(maps: list[Any], _: Ref) -> bool:
    return any(key.startswith(_OWNER_LABELS) for labels in maps for key in labels)


def _by_metadata(items: list[Any], _: Ref) -> bool:
    return not metadata(items).keys().isdisjoint(_OWNER_METADATA)


def service_marks(labels: str | None) -> list[Field]:
    """Return the fields that tell whether a service made a resource. The API keeps its labels at ``labels``."""
    by_label = [Field("service_owned", _by_label, api=(labels,))] if labels else []
    return [Field("service_owned", _by_name_or_description, api=("description",), uses_name=True), *by_label]


TEMPLATE_MARK = Field("service_owned", _by_metadata, api=("properties.metadata.items",))


def users_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Drop the labels of Google's services, which a refresh copies in among a boot disk's own."""
    return {key: value for key, value in labels.items() if not is_service_label(key)}
