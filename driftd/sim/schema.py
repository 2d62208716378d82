"""What differs between collections and can be said as data, beyond what the discovery document says."""

from driftd.sim.messages import Body

IMMUTABLE = frozenset({"addresses", "instanceTemplates", "machineImages", "routes", "snapshots", "targetPools"})

# A resource cannot be deleted while one of these links to it.
USERS = {
    "backendServices": ("forwardingRules", "urlMaps"),
    "disks": ("instances",),
    "healthChecks": ("backendServices", "instanceGroupManagers"),
    "httpHealthChecks": ("backendServices", "targetPools"),
    "instanceGroupManagers": ("autoscalers",),
    "instanceGroups": ("backendServices",),
    "instanceTemplates": ("instanceGroupManagers",),
    "networks": ("firewalls", "instances", "routers", "routes", "subnetworks"),
    "routers": ("interconnectAttachments",),
    "securityPolicies": ("backendServices",),
    "subnetworks": ("addresses", "forwardingRules", "instances"),
    "targetHttpProxies": ("forwardingRules",),
    "targetPools": ("forwardingRules", "instanceGroupManagers"),
    "urlMaps": ("targetHttpProxies",),
}

SCHEDULING = {
    "automaticRestart": True,
    "onHostMaintenance": "MIGRATE",
    "preemptible": False,
    "provisioningModel": "STANDARD",
}

# What the server fills in where a request is silent.
DEFAULTS: dict[str, Body] = {
    "addresses": {"addressType": "EXTERNAL", "networkTier": "PREMIUM", "status": "RESERVED"},
    "autoscalers": {"status": "ACTIVE", "autoscalingPolicy": {"coolDownPeriodSec": 60, "mode": "ON"}},
    "backendServices": {
        "loadBalancingScheme": "EXTERNAL",
        "port": 80,
        "portName": "http",
        "protocol": "HTTP",
        "sessionAffinity": "NONE",
        "timeoutSec": 30,
    },
    "disks": {"physicalBlockSizeBytes": "4096", "status": "READY"},
    "firewalls": {"direction": "INGRESS", "disabled": False, "logConfig": {"enable": False}, "priority": 1000},
    "forwardingRules": {"IPProtocol": "TCP", "loadBalancingScheme": "EXTERNAL", "networkTier": "PREMIUM"},
    "healthChecks": {"checkIntervalSec": 5, "healthyThreshold": 2, "timeoutSec": 5, "unhealthyThreshold": 2},
    "images": {"archiveSizeBytes": "1073741824", "diskSizeGb": "10", "sourceType": "RAW", "status": "READY"},
    "instanceGroupManagers": {
        "instanceLifecyclePolicy": {"defaultActionOnFailure": "REPAIR", "forceUpdateOnRepair": "NO"},
        "listManagedInstancesResults": "PAGELESS",
        "standbyPolicy": {"initialDelaySec": 0, "mode": "MANUAL"},
        "status": {
            "allInstancesConfig": {"effective": True},
            "isStable": True,
            "stateful": {"hasStatefulConfig": False, "perInstanceConfigs": {"allEffective": True}},
            "versionTarget": {"isReached": True},
        },
        "targetSize": 0,
        "targetStoppedSize": 0,
        "targetSuspendedSize": 0,
        "updatePolicy": {
            "maxSurge": {"calculated": 1, "fixed": 1},
            "maxUnavailable": {"calculated": 1, "fixed": 1},
            "minimalAction": "REPLACE",
            "replacementMethod": "SUBSTITUTE",
            "type": "OPPORTUNISTIC",
        },
    },
    "instanceTemplates": {"properties": {"metadata": {"kind": "compute#metadata"}, "scheduling": SCHEDULING}},
    "instances": {
        "canIpForward": False,
        "cpuPlatform": "Intel Broadwell",
        "deletionProtection": False,
        "metadata": {"kind": "compute#metadata"},
        "scheduling": SCHEDULING,
        "status": "RUNNING",
    },
    "interconnectAttachments": {
        "adminEnabled": True,
        "encryption": "NONE",
        "stackType": "IPV4_ONLY",
        "state": "ACTIVE",
    },
    "machineImages": {"status": "READY"},
    "networks": {
        "networkFirewallPolicyEnforcementOrder": "AFTER_CLASSIC_FIREWALL",
        "routingConfig": {"routingMode": "REGIONAL"},
    },
    "routes": {"priority": 1000},
    "securityPolicies": {
        "rules": [
            {
                "action": "allow",
                "description": "default rule",
                "match": {"config": {"srcIpRanges": ["*"]}, "versionedExpr": "SRC_IPS_V1"},
                "preview": False,
                "priority": 2**31 - 1,
            }
        ],
        "type": "CLOUD_ARMOR",
    },
    "snapshots": {"diskSizeGb": "10", "status": "READY", "storageBytes": "0"},
    "subnetworks": {
        "privateIpGoogleAccess": False,
        "privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS",
        "purpose": "PRIVATE",
        "stackType": "IPV4_ONLY",
    },
    "targetPools": {"sessionAffinity": "NONE"},
}

# Custom methods that only set these fields, from the request's body.
SETTERS = {
    ("backendServices", "setSecurityPolicy"): ("securityPolicy",),
    ("forwardingRules", "setTarget"): ("target",),
    ("instances", "setMachineType"): ("machineType",),
    ("instances", "setMinCpuPlatform"): ("minCpuPlatform",),
    ("subnetworks", "expandIpCidrRange"): ("ipCidrRange",),
    ("subnetworks", "setPrivateIpGoogleAccess"): ("privateIpGoogleAccess",),
}
