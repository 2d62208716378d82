"""Memorystore for Redis: instances and clusters."""

import re
from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.fields import unique_id
from driftd.catalog.overrides import DURATION, FILLED_IN, Override, choice, link
from driftd.catalog.rest.meaning import Case, Caution, Meaning
from driftd.catalog.tree import UNKNOWN, Document
from driftd.model.changes import Change
from driftd.model.refs import Ref, ref_of

_RELEASE = re.compile(r"(?:\w+\.R)?(\d{8})[._](\d\d_\d\d)")
_REPLICATION = "cross_cluster_replication_config"
_SECONDARIES = "crossClusterReplicationConfig.secondaryClusters.cluster"


def _as_secondary_range(raw: Any, owner: Ref) -> Any:
    """With ``auto``, Google chooses the range."""
    return UNKNOWN if values.as_upper(raw, owner) == "AUTO" else raw


def _backups(cluster: Document, _: Ref) -> Any:
    """The provider records no schedule while backups are off."""
    config = cluster.get("automatedBackupConfig")
    return None if config and config.get("automatedBackupMode") == "DISABLED" else config


def _maintained(_: Case, change: Change) -> Change | None:
    """Google rolls out later releases."""
    before, after = (_RELEASE.fullmatch(str(side)) for side in (change.expected, change.actual))
    return None if before and after and before.groups() < after.groups() else change


def _own_secondaries(case: Case, change: Change) -> Change | None:
    """An apply records a cluster before it makes the secondaries, which turn that cluster into a primary."""
    before = set((case.declared.marks or {})[f"{_REPLICATION}.secondary_clusters.cluster"])
    after = set((case.live.marks or {})[_SECONDARIES])
    added = (ref_of(f"//{case.kind.host}/{path}") for path in after - before)
    refs = (ref.in_project(case.live.ref.project) if ref.project.isdigit() else ref for ref in added)
    was_secondary = case.in_state(f"{_REPLICATION}.cluster_role") == "SECONDARY"
    return None if before < after and not was_secondary and all(map(case.scan.owners, refs)) else change


def _caution(change: Change) -> Caution | None:
    if change.field != "redis_version" or not values.is_later_version(change.actual, change.expected):
        return None
    return Caution(
        "An apply with the old `redis_version` would replace this instance, and lose its data.",
        "Redis cannot be downgraded.",
    )


MEANINGS = {
    "instances": Meaning(
        noun="Redis instance",
        console="memorystore/redis/locations/{location}/instances/{name}/details/overview",
        overrides={
            "authorized_network": link("networks"),
            "secondary_ip_range": Override(convert=_as_secondary_range),
            "maintenance_version *location_id authorized_network *.rdb_snapshot_start_time": FILLED_IN,
            "connect_mode": choice("DIRECT_PEERING"),
            "transit_encryption_mode persistence_config.persistence_mode": choice("DISABLED"),
            "read_replicas_mode": choice("READ_REPLICAS_DISABLED"),
        },
        allowances={"maintenance_version": _maintained},
        caution=_caution,
    ),
    "clusters": Meaning(
        noun="Redis cluster",
        console="memorystore/redis/locations/{location}/clusters/{name}/details/overview",
        overrides={
            "automated_backup_config": Override(in_api=_backups),
            "automated_backup_config.retention": DURATION,
            "node_type *.rdb_snapshot_start_time": FILLED_IN,
            "authorization_mode": choice("AUTH_MODE_DISABLED"),
            "transit_encryption_mode": choice("TRANSIT_ENCRYPTION_MODE_DISABLED"),
            "persistence_config.mode": choice("DISABLED"),
            "zone_distribution_config.mode": choice("MULTI_ZONE"),
            f"{_REPLICATION}.cluster_role": choice("NONE"),
        },
        fields=(unique_id("uid", "uid"),),
        state_marks=(f"{_REPLICATION}.secondary_clusters.cluster",),
        api_marks=(_SECONDARIES,),
        allowances={
            "maintenance_version": _maintained,
            f"{_REPLICATION}.cluster_role {_REPLICATION}.secondary_clusters*": _own_secondaries,
        },
    ),
}
