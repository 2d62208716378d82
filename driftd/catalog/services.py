"""How to recognise what Google's own services and Kubernetes put in a project."""

import re
from typing import Any

import msgspec

from driftd.catalog.common import metadata, texts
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

# Narrower than `goog-`: the console and the provider put such labels on users' own templates.
_OWNER_LABELS = (
    "goog-gke-",
    "goog-k8s-",
    "goog-dataproc-",
    "goog-dataflow-",
    "goog-composer-",
    "dataflow_job_id",
    "batch-job-id",
    "managed-by-cnrm",
)
_OWNER_NAMES = ("gke-", "gk3-", "aef-")
_OWNER_METADATA = ("kube-env", "cluster-name")

# Kubernetes names a load balancer after its Service's UID.
_KUBERNETES_POOL = re.compile(r"a[0-9a-f]{31}")


def is_service_label(key: str) -> bool:
    return key.startswith("goog-") or key in _UNPREFIXED_LABELS


def owned_by_name_or_label(maps: list[Any], template: Ref) -> bool:
    keys = (key for labels in msgspec.convert(maps, list[dict[str, Any]]) for key in labels)
    return template.name.startswith(_OWNER_NAMES) or any(key.startswith(_OWNER_LABELS) for key in keys)


def owned_by_metadata(items: list[Any], _: Ref) -> bool:
    return not metadata(items).keys().isdisjoint(_OWNER_METADATA)


def made_by_kubernetes(descriptions: list[Any], pool: Ref) -> bool:
    return bool(_KUBERNETES_POOL.fullmatch(pool.name)) or any("kubernetes.io/" in d for d in texts(descriptions))
