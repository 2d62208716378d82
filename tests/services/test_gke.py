"""What GKE's module adds to its generated records. Each case is a cluster of its own, and one scan sees them all."""

from dataclasses import dataclass, field

import pytest

from driftd.sim import Fault, Simulator
from driftd.sim.bodies import merge_patch
from tests.estate import API, scan
from tests.services.worlds import project, state_of

ZONE, TOKEN = "us-east1-b", "hunter2-token"
OLD, NEW = "1.30.9-gke.100", "1.30.10-gke.50"
DRIFT, WIDENED = "attribute-drift", "access-widened"
NETWORKS, ENDPOINTS = "master_authorized_networks_config", "control_plane_endpoints_config"
GPU = {"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}
BATCH = {"key": "batch", "value": "true", "effect": "NO_SCHEDULE"}
SCALING, SCALES = {"autoscaling": [{"max_node_count": 9}]}, {"autoscaling": {"enabled": True, "maxNodeCount": 9}}
NAP = {"name": "nap-e2-1x", "autoscaling": {"enabled": True, "autoprovisioned": True}}
UPGRADED = {"currentMasterVersion": NEW}
CSI = {"addonsConfig": {"gcePersistentDiskCsiDriverConfig": {"enabled": True}}}
CSI_FIELD = "addons_config.gce_persistent_disk_csi_driver_config.enabled"

POOL_STATE = {
    "name": "work",
    "version": OLD,
    "node_count": 3,
    "autoscaling": [],
    "node_config": [
        {
            "machine_type": "e2-small",
            "metadata": {},
            "resource_labels": {},
            "taint": [BATCH],
            "effective_taints": [BATCH, GPU],
            "kubelet_config": [],
            "containerd_config": [],
        }
    ],
}
POOL = {"name": "work", "version": OLD, "config": {"machineType": "e2-small", "taints": [GPU, BATCH]}}
CLUSTER_STATE = {
    "master_version": OLD,
    "node_version": OLD,
    "enable_autopilot": False,
    "enable_legacy_abac": False,
    "addons_config": [],
    "fleet": [],
    "dns_config": [],
    "maintenance_policy": [],
    "monitoring_config": [{"enable_components": ["POD"]}],
    "private_cluster_config": [{"enable_private_endpoint": True, "master_global_access_config": []}],
    ENDPOINTS: [{"dns_endpoint_config": [], "ip_endpoints_config": [{"enabled": True}]}],
    NETWORKS: [{"cidr_blocks": [{"cidr_block": "10.0.0.0/16"}], "gcp_public_cidrs_access_enabled": False}],
}
CLUSTER = {
    "zone": ZONE,
    "location": ZONE,
    "currentMasterVersion": OLD,
    "monitoringConfig": {"componentConfig": {"enableComponents": ["POD"]}},
    "controlPlaneEndpointsConfig": {
        "ipEndpointsConfig": {
            "enabled": True,
            "authorizedNetworksConfig": {"enabled": True, "cidrBlocks": [{"cidrBlock": "10.0.0.0/16"}]},
        }
    },
}


@dataclass
class Case:
    """These are changes to a cluster with one pool, whose state and body agree."""

    fields: str = ""
    """The drifted fields, separated by spaces."""
    check: str = DRIFT
    state: dict = field(default_factory=dict)
    body: dict = field(default_factory=dict)
    pool_state: dict = field(default_factory=dict)
    pool: dict = field(default_factory=dict)
    size: int = 3
    is_apart: bool = True
    """The pool is also a resource of its own."""
    also_in_state: tuple = ()
    also_live: tuple = ()


def by_ip(**changes):
    return {"controlPlaneEndpointsConfig": {"ipEndpointsConfig": changes}}


def authorized(*ranges):
    return by_ip(authorizedNetworksConfig={"cidrBlocks": [{"cidrBlock": each} for each in ranges]})


def metrics(*names):
    return {"monitoringConfig": {"componentConfig": {"enableComponents": list(names)}}}


def config(**changes):
    return {"config": changes}


def autopilot(body=(), **more):
    return Case(state={"enable_autopilot": True}, body={"autopilot": {"enabled": True}, **dict(body)}, **more)


def inline(fields="", **more):
    return Case(fields, is_apart=False, **more)


BIGGER, DEFAULT = config(machineType="n2-standard-8"), {"name": "default-pool"}
STARTS_WITH_NODES = {"state": {"initial_node_count": 1}, "body": {"initialNodeCount": 1}}
CLOUD_DNS = {"networkConfig": {"dnsConfig": {"clusterDns": "CLOUD_DNS"}}}
HEADER = {"registryHosts": [{"server": "a", "hosts": [{"header": [{"key": "Authorization", "value": [TOKEN]}]}]}]}
EXCLUDED = {"maintenanceExclusions": {"sale": {"endTime": "2030-01-01T00:00:00Z"}}}
DAILY = {"maintenance_policy": [{"daily_maintenance_window": [{"start_time": "3:00"}], "maintenance_exclusion": []}]}
AT_THREE = {"dailyMaintenanceWindow": {"startTime": "03:00"}}

CASES = {
    "same": Case(),
    "same-inline": inline(),
    # A pool is reported once.
    "apart": Case("node_config.machine_type", pool=BIGGER),
    "inline": inline("node_pool.node_config.machine_type", pool=BIGGER),
    "default-pool": inline("node_config.machine_type", **STARTS_WITH_NODES, pool_state=DEFAULT, pool=BIGGER | DEFAULT),
    "pool-added": Case("node_pool", also_live=({"name": "extra"},)),
    "inline-deleted": inline("node_pool", also_in_state=({"name": "old"},)),
    "default-deleted": Case("node_pool", **STARTS_WITH_NODES, also_in_state=(DEFAULT,)),
    "default-removed": Case(state={"remove_default_node_pool": True}, also_in_state=(DEFAULT,)),
    "destroyed-apart": Case(**STARTS_WITH_NODES, also_in_state=({"name": "old"},)),
    # GKE makes and deletes some pools.
    "provisioned": Case(also_live=(NAP,)),
    "named-as-provisioned": Case("node_pool", also_live=({"name": NAP["name"]},)),
    "deprovisioned": inline(
        state={"cluster_autoscaling": [{"enabled": True}]},
        body={"autoscaling": {"enableNodeAutoprovisioning": True}},
        also_in_state=(NAP | SCALING,),
    ),
    "never-provisioned": inline("node_pool", also_in_state=(NAP | SCALING,)),
    "autopilot": autopilot(CLOUD_DNS | CSI, is_apart=False, pool=BIGGER, size=7, also_live=({"name": "pool-2"},)),
    "standard-dns": Case("dns_config.cluster_dns", body=CLOUD_DNS),
    # Versions.
    "auto-upgraded": Case(pool={"version": NEW, "management": {"autoUpgrade": True}}, body=UPGRADED),
    "auto-upgraded-inline": inline(pool={"version": NEW, "management": {"autoUpgrade": True}}),
    "upgraded-by-hand": Case("version", pool={"version": NEW}),
    "downgraded": Case("version", pool={"version": "1.29.12-gke.900", "management": {"autoUpgrade": True}}),
    # Sizes.
    "resized": Case("node_count", size=5),
    "resized-inline": inline("node_pool.node_count", size=5),
    "emptied": Case("node_count", size=0),
    "autoscaled": Case(pool_state=SCALING, pool=SCALES, size=5),
    "scaling-off": Case("autoscaling", pool_state=SCALING, pool={"autoscaling": {"maxNodeCount": 9}}, size=5),
    "surging": Case(pool={"status": "RECONCILING"}, size=4),
    "edited-while-reconciling": Case("node_config.machine_type", pool=BIGGER | {"status": "RECONCILING"}),
    # Nodes.
    "taint-removed": Case("node_config.taint", pool=config(taints=[GPU])),
    "recorded-taint-removed": inline("node_pool.node_config.taint", pool=config(taints=[BATCH])),
    "taint-added": Case("node_config.taint", pool=config(taints=[GPU, BATCH, BATCH | {"key": "new"}])),
    "taint-weakened": Case("node_config.taint", pool=config(taints=[GPU, BATCH | {"effect": "PREFER_NO_SCHEDULE"}])),
    "googles-labels": Case(pool=config(resourceLabels={"goog-gke-accelerator-type": "t4", "goog-fleet": "a"})),
    "own-label": Case("node_config.resource_labels.team", pool=config(resourceLabels={"team": "a"})),
    "backfilled": Case(pool=config(kubeletConfig={"maxParallelImagePulls": 2})),
    "kubelet-opened": Case(
        "node_config.kubelet_config.insecure_kubelet_readonly_port_enabled",
        pool=config(kubeletConfig={"insecureKubeletReadonlyPortEnabled": True}),
    ),
    "metadata": Case("node_config.metadata.token", pool=config(metadata={"token": TOKEN})),
    "metadata-inline": inline("node_pool.node_config.metadata.token", pool=config(metadata={"token": TOKEN})),
    "header": Case("node_config.containerd_config.registry_hosts", pool=config(containerdConfig=HEADER)),
    "added-with-secret": Case("node_pool", also_live=({"name": "extra", **config(metadata={"token": TOKEN})},)),
    "client-key": Case(body={"masterAuth": {"clientKey": TOKEN}}),
    # Defaults.
    "add-on-with-upgrade": Case(body=CSI | UPGRADED),
    "add-on-by-hand": Case(CSI_FIELD, body=CSI),
    "add-on-was-off": Case(
        CSI_FIELD,
        state={"addons_config": [{"gce_persistent_disk_csi_driver_config": [{"enabled": False}]}]},
        body=CSI | UPGRADED,
    ),
    "add-on-spelled-out": Case(body={"addonsConfig": {"cloudRunConfig": {"disabled": True}, "dnsCacheConfig": {}}}),
    "add-on-on-as-empty": Case("addons_config.cloudrun_config.disabled", body={"addonsConfig": {"cloudRunConfig": {}}}),
    "metrics-with-upgrade": Case(body=metrics("POD", "JOBSET") | UPGRADED),
    "metrics-by-hand": Case("monitoring_config.enable_components", body=metrics("POD", "JOBSET")),
    "metrics-off-with-upgrade": Case("monitoring_config.enable_components", body=metrics("JOBSET") | UPGRADED),
    "registered-by-fleet": Case(body={"fleet": {"project": "hub", "preRegistered": True}}),
    "registered-by-hand": Case("fleet.project", body={"fleet": {"project": "hub"}}),
    "window-respelled": Case(state=DAILY, body={"maintenancePolicy": {"window": AT_THREE}}),
    "exclusion-added": Case(
        "maintenance_policy.maintenance_exclusion",
        state=DAILY,
        body={"maintenancePolicy": {"window": AT_THREE | EXCLUDED}},
    ),
    # The control plane.
    "range-added": Case(f"{NETWORKS}.cidr_blocks", WIDENED, body=authorized("10.0.0.0/16", "0.0.0.0/0")),
    "range-within": Case(f"{NETWORKS}.cidr_blocks", body=authorized("10.0.0.0/16", "10.0.1.0/24")),
    "range-narrowed": Case(f"{NETWORKS}.cidr_blocks", body=authorized("10.0.0.0/17")),
    "networks-off": Case(NETWORKS, WIDENED, body=by_ip(authorizedNetworksConfig={"enabled": None})),
    "networks-on": Case(NETWORKS, state={NETWORKS: []}),
    "ip-endpoints-off": Case(
        f"{ENDPOINTS}.ip_endpoints_config.enabled {NETWORKS}", body=by_ip(enabled=False, authorizedNetworksConfig=None)
    ),
    "googles-ranges": Case(
        f"{NETWORKS}.gcp_public_cidrs_access_enabled",
        WIDENED,
        body=by_ip(authorizedNetworksConfig={"gcpPublicCidrsAccessEnabled": True}),
    ),
    "public": Case("private_cluster_config.enable_private_endpoint", WIDENED, body=by_ip(enablePublicEndpoint=True)),
    "global": Case(
        "private_cluster_config.master_global_access_config.enabled", WIDENED, body=by_ip(globalAccess=True)
    ),
    "by-dns": Case(
        f"{ENDPOINTS}.dns_endpoint_config.allow_external_traffic",
        WIDENED,
        body={"controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"allowExternalTraffic": True}}},
    ),
    "anonymous": Case(
        "anonymous_authentication_config.mode",
        WIDENED,
        state={"anonymous_authentication_config": [{"mode": "LIMITED"}]},
        body={"anonymousAuthenticationConfig": {"mode": "ENABLED"}},
    ),
    "abac-while-reconciling": Case(
        "enable_legacy_abac", WIDENED, body={"legacyAbac": {"enabled": True}, "status": "RECONCILING"}
    ),
}


def estate_of(cases, folder):
    objects, world = [], project("shop")
    for name, case in cases.items():
        path = f"projects/shop/locations/{ZONE}/clusters/{name}"
        group = f"projects/shop/zones/{ZONE}/instanceGroupManagers/gke-{name}-grp"
        world[group] = {"name": f"gke-{name}-grp", "selfLink": API + group, "targetSize": case.size}
        urls = {"instanceGroupUrls": [API + group]}
        pools = [merge_patch(POOL | urls, case.pool), *case.also_live]
        repeated = {"nodePools": pools, "nodeConfig": pools[0]["config"], "currentNodeVersion": pools[0]["version"]}
        world[f"//container.googleapis.com/{path}"] = merge_patch(CLUSTER | repeated | {"name": name}, case.body)
        world |= {f"//container.googleapis.com/{path}/nodePools/{pool['name']}": pool for pool in pools}

        pool = POOL_STATE | case.pool_state
        copies = {"id": path, "node_pool": [pool, *case.also_in_state], "node_config": pool["node_config"]}
        objects.append((f"google_container_cluster.{name}", CLUSTER_STATE | copies | case.state))
        if case.is_apart:
            objects.append((f"google_container_node_pool.{name}", pool | {"id": f"{path}/nodePools/{pool['name']}"}))
    (state := folder / "terraform.tfstate").write_text(state_of(objects))
    return world, state


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    world, state = estate_of(CASES, tmp_path_factory.mktemp("gke"))
    with Simulator(world) as sim:
        return scan(sim.url, [state])


@pytest.mark.parametrize("name", CASES)
def test_drift_is_reported_once_and_gkes_own_work_is_not(report, name):
    case, findings = CASES[name], [each for each in report.findings if each.address.endswith(f".{name}")]

    assert report.gaps == ()
    assert report.coverage.compared["google_container_cluster"] == len(CASES)
    assert [(each.check, [change.field for change in each.changes]) for each in findings] == (
        [(case.check, case.fields.split())] if case.fields else []
    )


def test_a_clusters_code_has_its_labels_in_resource_labels(tmp_path):
    labels = {"resource_labels": {"team": "a"}}
    case = Case(state=labels, body={"resourceLabels": {"team": "a"}})
    world, _ = estate_of({"labelled": case}, tmp_path)
    (tmp_path / "main.tf").write_text("""
        terraform {
          backend "local" {}
        }
        resource "google_container_cluster" "labelled" {
          resource_labels = { team = "b" }
        }
        resource "google_container_node_pool" "labelled" {
          version = "1.30"
          node_config {
            taint {
              key    = "batch"
              value  = "true"
              effect = "NO_SCHEDULE"
            }
          }
        }""")
    with Simulator(world) as sim:
        report = scan(sim.url, [], repos=[str(tmp_path)])

    assert [(f.check, c.field, c.expected) for f in report.findings for c in f.changes] == [
        ("code-not-applied", "labels.team", "b")
    ]


def test_secrets_are_in_no_finding_and_no_ledger(tmp_path):
    world, state = estate_of({name: case for name, case in CASES.items() if TOKEN in repr(case)}, tmp_path)
    with Simulator(world) as sim:
        findings = scan(sim.url, [state], ledger=tmp_path / "ledger.db").findings

    assert len(findings) == 4
    assert TOKEN not in repr([(each, [change.edits for change in each.changes]) for each in findings])
    assert {TOKEN.encode() in path.read_bytes() for path in tmp_path.glob("ledger.db*")} == {False}


def test_a_size_that_cannot_be_read_is_a_gap_and_no_finding(tmp_path):
    world, state = estate_of({"resized": CASES["resized"]}, tmp_path)
    with Simulator(world) as sim:
        sim.faults.append(Fault("permission-denied", "*instanceGroupManagers*"))
        report = scan(sim.url, [state])

    assert [gap.collection for gap in report.gaps] == ["instanceGroupManagers"]
    assert not report.findings


def test_a_size_is_compared_even_if_compute_is_not(tmp_path):
    world, state = estate_of({"resized": CASES["resized"]}, tmp_path)
    with Simulator(world) as sim:
        report = scan(sim.url, [state], services=["gke"])

    assert [change.field for finding in report.findings for change in finding.changes] == ["node_count"]


def test_compute_is_not_read_for_a_pool_that_scales_itself(tmp_path):
    world, state = estate_of({"autoscaled": CASES["autoscaled"]}, tmp_path)
    with Simulator(world) as sim:
        scan(sim.url, [state])

    assert {request.path.split("/")[2] for request in sim.requests} == {"container.googleapis.com"}
