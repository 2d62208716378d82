"""Resources that `revert` can write, each the same in state and in the cloud until a test edits it."""

from tests.estate import API, OLD, REGION, ZONE

NETWORK = f"{API}projects/acme/global/networks/vpc"
OFFICE, EVERYONE = "10.0.0.0/8", "0.0.0.0/0"
SCRIPT = "export TOKEN=declared-hush-hush"


def firewall(estate, name="ssh", *, action="allow", ranges=(OFFICE,), priority=1000):
    same = {"network": NETWORK, "direction": "INGRESS", "priority": priority, "disabled": False, "description": "ours"}
    traffic = {"allowed" if action == "allow" else "denied": [{"IPProtocol": "tcp", "ports": ["22"]}]}
    path = estate.live("global", "firewalls", name, sourceRanges=[*ranges], targetTags=["web"], **traffic, **same)
    blocks = {"allow": [], "deny": []} | {action: [{"protocol": "tcp", "ports": ["22"]}]}
    ends = {"source_ranges": [*ranges], "target_tags": ["web"]}
    return estate.declare("firewall", path, creation_timestamp=OLD, **ends, **blocks, **same)


def opened_firewall(estate, name="ssh"):
    path = firewall(estate, name)
    estate.world[path]["sourceRanges"] = [EVERYONE]
    return path


def backend(estate, name="api"):
    path = estate.live("global", "backendServices", name, timeoutSec=30, description="ours", fingerprint="Zmlyc3Q=")
    return estate.declare("backend_service", path, timeout_sec=30, description="ours")


def armor(estate, *rules):
    """A Cloud Armor policy, with each rule given as its priority, action and range."""
    rules = [*rules, (2147483647, "allow", "*")]
    path = estate.live("global", "securityPolicies", "armor", rules=[armor_rule(*rule) for rule in rules])
    declared = [
        {
            "priority": priority,
            "action": action,
            "preview": False,
            "match": [{"versioned_expr": "SRC_IPS_V1", "config": [{"src_ip_ranges": [source]}]}],
        }
        for priority, action, source in rules
    ]
    return estate.declare("security_policy", path, rule=declared)


def armor_rule(priority, action, source):
    match = {"versionedExpr": "SRC_IPS_V1", "config": {"srcIpRanges": [source]}}
    return {"priority": priority, "action": action, "preview": False, "match": match}


def vm(estate, name="vm"):
    path = estate.live(
        ZONE,
        "instances",
        name,
        status="RUNNING",
        canIpForward=False,
        deletionProtection=True,
        metadata={"items": [{"key": "startup-script", "value": SCRIPT}], "fingerprint": "Zmlyc3Q="},
        tags={"items": ["web"], "fingerprint": "Zmlyc3Q="},
    )
    declared = {"can_ip_forward": False, "deletion_protection": True, "metadata": {"startup-script": SCRIPT}}
    return estate.declare("instance", path, tags=["web"], **declared)


def health_check(estate, name="alive"):
    path = estate.live("global", "healthChecks", name, type="TCP", tcpHealthCheck={"port": 80}, checkIntervalSec=10)
    return estate.declare("health_check", path, check_interval_sec=10)


def autoscaler(estate, group, maximum):
    policy = {"maxNumReplicas": maximum, "minNumReplicas": 1, "mode": "ON"}
    path = estate.live(REGION, "autoscalers", "scaler", target=API + group, autoscalingPolicy=policy)
    declared = [{"max_replicas": maximum, "min_replicas": 1, "mode": "ON"}]
    return estate.declare("region_autoscaler", path, target=API + group, autoscaling_policy=declared)
