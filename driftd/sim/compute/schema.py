"""Tables of what the discovery document leaves out: defaults, secrets, setters and which resources use which."""

from driftd.sim.messages import Body

# A resource cannot be deleted while one of these links to it. The catalog has its own table, so that a real
# apply against the simulator can show that table to be wrong.
USERS = {
    "addresses": ("forwardingRules", "routers"),
    "backendBuckets": ("urlMaps",),
    "backendServices": ("forwardingRules", "targetSslProxies", "targetTcpProxies", "urlMaps"),
    "disks": ("instances",),
    "externalVpnGateways": ("vpnTunnels",),
    "forwardingRules": ("packetMirrorings", "serviceAttachments"),
    "healthChecks": ("backendServices", "instanceGroupManagers"),
    "httpHealthChecks": ("backendServices", "targetPools"),
    "httpsHealthChecks": ("backendServices",),
    "instanceGroupManagers": ("autoscalers",),
    "instanceGroups": ("backendServices",),
    "instanceTemplates": ("instanceGroupManagers",),
    "networkEndpointGroups": ("backendServices",),
    "networks": (
        "addresses",
        "firewalls",
        "forwardingRules",
        "instances",
        "networkEndpointGroups",
        "routers",
        "routes",
        "subnetworks",
        "targetVpnGateways",
        "vpnGateways",
    ),
    "nodeTemplates": ("nodeGroups",),
    "resourcePolicies": ("disks", "instances"),
    "routers": ("interconnectAttachments", "vpnTunnels"),
    "securityPolicies": ("backendBuckets", "backendServices"),
    "sslCertificates": ("targetHttpsProxies", "targetSslProxies"),
    "sslPolicies": ("targetHttpsProxies", "targetSslProxies"),
    "subnetworks": (
        "addresses",
        "forwardingRules",
        "instances",
        "networkEndpointGroups",
        "routers",
        "serviceAttachments",
    ),
    "targetGrpcProxies": ("forwardingRules",),
    "targetHttpProxies": ("forwardingRules",),
    "targetHttpsProxies": ("forwardingRules",),
    "targetInstances": ("forwardingRules",),
    "targetPools": ("forwardingRules", "instanceGroupManagers"),
    "targetSslProxies": ("forwardingRules",),
    "targetTcpProxies": ("forwardingRules",),
    "targetVpnGateways": ("forwardingRules", "vpnTunnels"),
    "urlMaps": ("targetGrpcProxies", "targetHttpProxies", "targetHttpsProxies"),
    "vpnGateways": ("vpnTunnels",),
}

# The priority of the rule that ends a firewall or security policy.
DEFAULT_RULE = 2**31 - 1

SCHEDULING = {
    "automaticRestart": True,
    "onHostMaintenance": "MIGRATE",
    "preemptible": False,
    "provisioningModel": "STANDARD",
}

# What the server fills in for fields that a request leaves out.
DEFAULTS: dict[str, Body] = {
    "addresses": {"addressType": "EXTERNAL", "networkTier": "PREMIUM", "status": "RESERVED"},
    "autoscalers": {"status": "ACTIVE", "autoscalingPolicy": {"coolDownPeriodSec": 60, "mode": "ON"}},
    "backendBuckets": {"enableCdn": False},
    "backendServices": {
        "loadBalancingScheme": "EXTERNAL",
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
    "instantSnapshots": {"status": "READY"},
    "interconnectAttachments": {
        "adminEnabled": True,
        "encryption": "NONE",
        "stackType": "IPV4_ONLY",
        "state": "ACTIVE",
    },
    "machineImages": {"status": "READY"},
    "networkEndpointGroups": {"networkEndpointType": "GCE_VM_IP_PORT", "size": 0},
    "networks": {
        "networkFirewallPolicyEnforcementOrder": "AFTER_CLASSIC_FIREWALL",
        "routingConfig": {"routingMode": "REGIONAL"},
    },
    "packetMirrorings": {"enable": "TRUE", "priority": 1000},
    "resourcePolicies": {"status": "READY"},
    "routers": {"encryptedInterconnectRouter": False},
    "routes": {"priority": 1000},
    "securityPolicies": {
        "rules": [
            {
                "action": "allow",
                "description": "default rule",
                "match": {"config": {"srcIpRanges": ["*"]}, "versionedExpr": "SRC_IPS_V1"},
                "preview": False,
                "priority": DEFAULT_RULE,
            }
        ],
        "type": "CLOUD_ARMOR",
    },
    "serviceAttachments": {"enableProxyProtocol": False, "reconcileConnections": False},
    "snapshots": {"diskSizeGb": "10", "status": "READY", "storageBytes": "0"},
    "sslCertificates": {"type": "SELF_MANAGED"},
    "sslPolicies": {"minTlsVersion": "TLS_1_0", "profile": "COMPATIBLE"},
    "subnetworks": {
        "privateIpGoogleAccess": False,
        "privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS",
        "purpose": "PRIVATE",
        "stackType": "IPV4_ONLY",
    },
    "targetHttpsProxies": {"quicOverride": "NONE", "tlsEarlyData": "DISABLED"},
    "targetInstances": {"natPolicy": "NO_NAT"},
    "targetPools": {"sessionAffinity": "NONE"},
    "targetSslProxies": {"proxyHeader": "NONE"},
    "targetTcpProxies": {"proxyHeader": "NONE"},
    "targetVpnGateways": {"status": "READY"},
    "vpnGateways": {"gatewayIpVersion": "IPV4", "stackType": "IPV4_ONLY"},
    "vpnTunnels": {
        "detailedStatus": "Tunnel is up and running.",
        "ikeVersion": 2,
        "localTrafficSelector": ["0.0.0.0/0"],
        "remoteTrafficSelector": ["0.0.0.0/0"],
        "status": "ESTABLISHED",
    },
}

# Defaults for the nested objects at a dotted path, wherever a request has one.
NESTED_DEFAULTS: dict[str, dict[str, Body]] = {
    "externalVpnGateways": {"interfaces": {"id": 0}},
    "firewallPolicies": {
        "packetMirroringRules": {"kind": "compute#packetMirroringRule"},
        "rules": {"kind": "compute#firewallPolicyRule", "description": ""},
    },
    "packetMirrorings": {"filter": {"direction": "BOTH"}},
    "resourcePolicies": {
        "snapshotSchedulePolicy.retentionPolicy": {"onSourceDiskDelete": "KEEP_AUTO_SNAPSHOTS"},
        "snapshotSchedulePolicy.schedule.dailySchedule": {"duration": "PT14400S"},
    },
    "routers": {
        "bgp": {"advertiseMode": "DEFAULT", "keepaliveInterval": 20},
        "bgpPeers": {"bfd": {}, "enable": "TRUE", "enableIpv4": True, "enableIpv6": False},
        "bgpPeers.bfd": {
            "minReceiveInterval": 1000,
            "minTransmitInterval": 1000,
            "multiplier": 5,
            "sessionInitializationMode": "DISABLED",
        },
        "interfaces": {"ipVersion": "IPV4"},
        "nats": {"enableEndpointIndependentMapping": False, "endpointTypes": ["ENDPOINT_TYPE_VM"], "type": "PUBLIC"},
    },
    "securityPolicies": {"rules": {"kind": "compute#securityPolicyRule", "description": "", "preview": False}},
}

# Secrets, which the server takes and never gives back.
INPUT_ONLY = {
    "backendServices": ("iap.oauth2ClientSecret", "securitySettings.awsV4Authentication.accessKey"),
    "routers": ("md5AuthenticationKeys.key",),
    "sslCertificates": ("privateKey",),
    "vpnTunnels": ("sharedSecret",),
}

# What recordings show that v1 takes, though its document does not list it. Each is a schema's field and its shape.
UNDOCUMENTED: dict[str, Body] = {
    "InstanceGroupManager": {"serviceAccount": "string"},
    "RouterNat": {"natIpAllocateOption": {"enum": ["AUTO_ONLY", "MANUAL_ONLY", "USE_SHARED_RANGES"]}},
}

# Fields that only a custom method changes. A PATCH or PUT leaves them as they are, whatever it sends.
OUTPUT_ONLY = {
    "backendBuckets": ("edgeSecurityPolicy",),
    "backendServices": ("edgeSecurityPolicy", "securityPolicy"),
    "networks": ("peerings",),
}

# Collections that have a fingerprint, and take a PATCH without it. gcloud sends none for a group.
OPTIONAL_FINGERPRINT = frozenset({"forwardingRules", "instanceGroupManagers"})

PEERING = {
    "autoCreateRoutes": True,
    "exchangeSubnetRoutes": True,
    "exportCustomRoutes": False,
    "exportSubnetRoutesWithPublicIp": True,
    "importCustomRoutes": False,
    "importSubnetRoutesWithPublicIp": False,
    "stackType": "IPV4_ONLY",
    "updateStrategy": "INDEPENDENT",
}

# The defaults of a backend bucket that is cached, by cache mode.
CDN_POLICY: dict[str, Body] = {
    "CACHE_ALL_STATIC": {"cacheMode": "CACHE_ALL_STATIC", "clientTtl": 3600, "defaultTtl": 3600, "maxTtl": 86400},
    "FORCE_CACHE_ALL": {"clientTtl": 3600, "defaultTtl": 3600},
    "USE_ORIGIN_HEADERS": {},
}

_AEAD = ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256")
_CBC = ("AES_128_CBC_SHA", "AES_256_CBC_SHA")
_RESTRICTED = [f"TLS_ECDHE_{key}_WITH_{cipher}" for key in ("ECDSA", "RSA") for cipher in _AEAD]
_MODERN = _RESTRICTED + [f"TLS_ECDHE_{key}_WITH_{cipher}" for key in ("ECDSA", "RSA") for cipher in _CBC]
# What each profile of an SSL policy enables.
CIPHERS = {
    "COMPATIBLE": _MODERN + [f"TLS_RSA_WITH_{cipher}" for cipher in (*_AEAD[:2], *_CBC, "3DES_EDE_CBC_SHA")],
    "MODERN": _MODERN,
    "RESTRICTED": _RESTRICTED,
}

# Custom methods that only set these fields, from the request's body.
SETTERS = {
    ("backendServices", "setSecurityPolicy"): ("securityPolicy",),
    ("forwardingRules", "setTarget"): ("target",),
    ("instances", "setMachineType"): ("machineType",),
    ("instances", "setMinCpuPlatform"): ("minCpuPlatform",),
    ("subnetworks", "expandIpCidrRange"): ("ipCidrRange",),
    ("subnetworks", "setPrivateIpGoogleAccess"): ("privateIpGoogleAccess",),
    ("targetHttpProxies", "setUrlMap"): ("urlMap",),
    ("targetHttpsProxies", "setCertificateMap"): ("certificateMap",),
    ("targetHttpsProxies", "setQuicOverride"): ("quicOverride",),
    ("targetHttpsProxies", "setSslCertificates"): ("sslCertificates",),
    ("targetHttpsProxies", "setSslPolicy"): ("sslPolicy",),
    ("targetHttpsProxies", "setUrlMap"): ("urlMap",),
    ("targetInstances", "setSecurityPolicy"): ("securityPolicy",),
    ("targetPools", "setSecurityPolicy"): ("securityPolicy",),
    ("targetSslProxies", "setBackendService"): ("service",),
    ("targetSslProxies", "setCertificateMap"): ("certificateMap",),
    ("targetSslProxies", "setProxyHeader"): ("proxyHeader",),
    ("targetSslProxies", "setSslCertificates"): ("sslCertificates",),
    ("targetSslProxies", "setSslPolicy"): ("sslPolicy",),
    ("targetTcpProxies", "setBackendService"): ("service",),
    ("targetTcpProxies", "setProxyHeader"): ("proxyHeader",),
}
