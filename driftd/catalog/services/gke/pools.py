"""Decide where each node pool is compared, and take out what GKE does to it by itself.

One pool can be in state three times: as its own resource, in its cluster's ``node_pool``, and as the cluster's
``node_config``. The cluster's copies are only as fresh as its last refresh, so they count only if there is no other.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from msgspec import structs

from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.marks import is_service_label
from driftd.catalog.rest.meaning import Case
from driftd.catalog.tree import UNKNOWN, Block, Document, ReadContext, pick
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref, parse_link, ref_of
from driftd.model.resources import Resource

POOL_FACTS = "poolFacts"
"""A live resource has a ``_Facts`` for each of its pools under this mark."""
RECORDED_TAINTS = "recordedTaints"
"""Under this mark, state has the taints that no configuration sets, by inline pool. Its own are under ``""``."""

_DEFAULT_POOL = "default-pool"
_AUTO_PROVISIONED = "nap-"
_BACKFILLED = (
    "node_config.kubelet_config.max_parallel_image_pulls",
    "network_config.pod_ipv4_cidr_block",
    "network_config.pod_range",
    "network_config.subnetwork",
)
"""GKE began to report these for pools that already existed."""


@dataclass(frozen=True)
class _Facts:
    """These facts are in a pool's body, but no attribute holds them."""

    name: str
    groups: tuple[Ref, ...]
    is_changing: bool
    """An upgrade or a resize is under way, and adds nodes or whole groups for a while."""
    is_gkes: bool
    """GKE creates and deletes this pool as workloads need it."""

    @classmethod
    def of(cls, pool: Document) -> "_Facts":
        name = pool.get("name", "")
        is_provisioned = any(pick(pool, "autoscaling.autoprovisioned")) and name.startswith(_AUTO_PROVISIONED)
        return cls(
            name,
            tuple(filter(None, map(parse_link, pick(pool, "instanceGroupUrls")))),
            pool.get("status") in ("PROVISIONING", "RECONCILING") or any(pick(pool, "updateInfo.blueGreenInfo")),
            is_provisioned or any(pick(pool, "autopilotConfig.enabled")),
        )


def pool_with_facts(pool: Document) -> Document:
    return {**pool, POOL_FACTS: [_Facts.of(pool)]}


def cluster_with_facts(cluster: Document) -> Document:
    return {**cluster, POOL_FACTS: list(map(_Facts.of, pick(cluster, "nodePools")))}


def with_recorded_taints(attributes: Document) -> Document:
    """Since provider 5, ``taint`` has only the configured keys, and ``effective_taints`` has them all."""

    def others(pool: Document) -> list[Document]:
        configured = pick(pool, "node_config.taint.key")
        return [taint for taint in pick(pool, "node_config.effective_taints") if taint["key"] not in configured]

    by_pool = {pool.get("name"): others(pool) for pool in pick(attributes, "node_pool")}
    return {**attributes, RECORDED_TAINTS: by_pool | {"": others(attributes)}}


@dataclass(frozen=True)
class _Values:
    """This gives the values of a block by dotted path. A path must not lead through a repeated block."""

    block: Block
    entry: Any

    def __getitem__(self, path: str) -> Any:
        name, _, rest = path.partition(".")
        value = self.entry[self.block.places[name]]
        return self.below(name, value)[rest] if rest and value is not UNKNOWN else value

    def below(self, name: str, entry: Any) -> "_Values":
        return _Values(cast("Block", self.block.children[self.block.places[name]]), entry)

    def known(self, path: str) -> Any:
        return None if (value := self[path]) is UNKNOWN else value

    def changed(self, path: str, value: Any) -> "_Values":
        name, _, rest = path.partition(".")
        place = self.block.places[name]
        if rest:
            value = self.below(name, self.entry[place]).changed(rest, value).entry
        return replace(self, entry=(*self.entry[:place], value, *self.entry[place + 1 :]))


def is_newer(version: object, than: object) -> bool:
    """Compare versions such as 1.30.5-gke.1014001. What is no version is never newer."""
    new, old = ([int(n) for n in re.findall(r"\d{1,12}", str(v))] for v in (version, than))
    return len(new) > 1 and len(old) > 1 and new > old


def is_autopilot(case: Case) -> bool:
    return bool(case.in_cloud("enable_autopilot") and case.in_state("enable_autopilot"))


def _facts(case: Case) -> list[_Facts]:
    return (case.live.marks or {})[POOL_FACTS]


def _with_all_taints(case: Case, want: _Values, name: str) -> _Values:
    """Expect the taints that state recorded too, among them those that GKE gives a pool with GPUs or a sandbox."""
    if (configured := want["node_config.taint"]) is UNKNOWN:
        return want
    block = want.below("node_config", ()).below("taint", ()).block
    recorded = block.entries(case.in_state(RECORDED_TAINTS).get(name), ReadContext(case.live.ref, is_state=True))
    return want.changed("node_config.taint", (*configured, *(each for each in recorded if each not in configured)))


def _sides(case: Case) -> tuple[_Values, _Values]:
    want, have = (_Values(case.kind.attributes, side.attributes) for side in (case.declared, case.live))
    return _with_all_taints(case, want, ""), have


def _resources(case: Case, want: _Values, have: _Values) -> tuple[Resource, Resource]:
    return structs.replace(case.declared, attributes=want.entry), structs.replace(case.live, attributes=have.entry)


def _size_reads(want: _Values, have: _Values, facts: _Facts) -> set[Read]:
    """Return the lists that show a pool's size. There are none while that is for GKE to decide."""
    if want["node_count"] is UNKNOWN or want.known("autoscaling") or have["autoscaling"] or facts.is_changing:
        return set()
    return {ListAll(group.project, GROUPS.name) for group in facts.groups}


def _size(case: Case, want: _Values, have: _Values, facts: _Facts) -> Any:
    """Return the nodes in each zone as the provider counts them: the mean of the groups that exist, rounded down."""
    answers = [case.answer(read) for read in _size_reads(want, have, facts)]
    found = [answer.resources[group] for answer in answers for group in facts.groups if group in answer.resources]
    if not answers or (len(found) < len(facts.groups) and not all(answer.complete for answer in answers)):
        return UNKNOWN
    return sum(cast("int", GROUPS.value_of(group, "target_size")) for group in found) // max(len(found), 1)


def _without_gkes_labels(want: _Values, have: _Values) -> _Values:
    path = "node_config.resource_labels"
    recorded = want.known(path) or ()
    return have.changed(path, {k: v for k, v in have[path].items() if k in recorded or not is_service_label(k)})


def _settled(case: Case, want: _Values, have: _Values, facts: _Facts) -> _Values:
    """Return the live pool with its size, and with nothing to compare where a difference is GKE's own work."""
    have = _without_gkes_labels(want, have).changed("node_count", _size(case, want, have, facts))
    version = want.known("version")
    # A configuration may give only the start of a version.
    is_meant = version == "latest" or str(have["version"]).startswith((f"{version}.", f"{version}-"))
    if is_meant or (have["management.auto_upgrade"] and is_newer(have["version"], version)):
        have = have.changed("version", UNKNOWN)
    for path in _BACKFILLED:
        have = have if want.known(path) else have.changed(path, UNKNOWN)
    return have


def pool_reads(case: Case) -> set[Read]:
    return _size_reads(*_sides(case), _facts(case)[0])


def pool_sides(case: Case) -> tuple[Resource, Resource]:
    want, have = _sides(case)
    return _resources(case, want, _settled(case, want, have, _facts(case)[0]))


def _pools(cluster: _Values) -> dict[str, _Values]:
    pools = (cluster.below("node_pool", entry) for entry in cluster.known("node_pool") or ())
    return {pool["name"]: pool for pool in pools}


def _is_declared_apart(case: Case, name: str) -> bool:
    return bool(case.scan.owners(ref_of(f"{case.live.ref}/nodePools/{name}")))


def _starts_with_default_pool(case: Case) -> bool:
    """GKE refuses a cluster that has both ``initial_node_count`` and pools, so its block declares none."""
    return bool(case.in_state("initial_node_count"))


def _may_be_gone(case: Case, name: str, pool: _Values) -> bool:
    """Return whether a cluster's state may list a pool that Terraform or GKE has since deleted."""
    if case.in_state("remove_default_node_pool") or (_starts_with_default_pool(case) and name != _DEFAULT_POOL):
        return True
    # State does not record which pools were auto-provisioned.
    is_like_gkes = str(name).startswith(_AUTO_PROVISIONED) and pool.known("autoscaling")
    return bool(is_like_gkes and case.in_state("cluster_autoscaling.enabled"))


def _own_pools(case: Case) -> tuple[dict[str, _Values], dict[str, _Values]]:
    """Return the declared and the live pools that are compared as part of their cluster."""
    if is_autopilot(case):
        return {}, {}
    wanted, found = map(_pools, _sides(case))
    others = {facts.name for facts in _facts(case) if facts.is_gkes}
    others |= {name for name in {*wanted, *found} if _is_declared_apart(case, name)}
    others |= {name for name, pool in wanted.items() if name not in found and _may_be_gone(case, name, pool)}
    return (
        {name: _with_all_taints(case, pool, name) for name, pool in wanted.items() if name not in others},
        {name: pool for name, pool in found.items() if name not in others},
    )


def cluster_reads(case: Case) -> Iterator[Read]:
    wanted, found = _own_pools(case)
    for facts in _facts(case):
        if facts.name in wanted and facts.name in found:
            yield from _size_reads(wanted[facts.name], found[facts.name], facts)


def cluster_sides(case: Case) -> tuple[Resource, Resource]:
    (want, have), (wanted, found) = _sides(case), _own_pools(case)
    live_pools = _pools(have)
    for facts in _facts(case):
        if facts.name in wanted and facts.name in found:
            found[facts.name] = _settled(case, wanted[facts.name], found[facts.name], facts)

    # The API repeats one pool's config and version in the cluster, whichever pool is left.
    repeated = next((name for name, pool in live_pools.items() if pool["node_config"] == have["node_config"]), None)
    has_no_nodes = is_autopilot(case) or (bool(_pools(want)) and not live_pools)
    if repeated == _DEFAULT_POOL and repeated in wanted and _starts_with_default_pool(case):
        # The configuration describes this pool in the cluster's own node_config.
        found[_DEFAULT_POOL] = found[_DEFAULT_POOL].changed("node_config", UNKNOWN)
        have = _without_gkes_labels(want, have)
    elif repeated or has_no_nodes or case.in_state("remove_default_node_pool"):
        want = want.changed("node_config", UNKNOWN)
    if have["node_version"] in [None, *(pool["version"] for pool in live_pools.values())] or is_autopilot(case):
        want = want.changed("node_version", UNKNOWN)

    if want["node_pool"] is not UNKNOWN:
        want = want.changed("node_pool", tuple(pool.entry for pool in wanted.values()))
    return _resources(case, want, have.changed("node_pool", tuple(pool.entry for pool in found.values())))
