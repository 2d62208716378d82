"""Builds what GKE puts in a project."""

from tests.estate import API, REGION, ZONE

TAG = "gke-prod-0a1b2c3d-node"
UID = "a" + "0" * 31
SERVICE = '{"kubernetes.io/service-name": "shop/web"}'


def node(estate, name="gke-prod-pool-1a2b3c4d-x1"):
    return estate.live(ZONE, "instances", name, labels={"goog-gke-node": ""}, tags={"items": [TAG]})


def balancer(estate, **body):
    usual = {"description": SERVICE, "IPAddress": "203.0.113.9", "IPProtocol": "TCP", "portRange": "443-443"}
    return estate.live(REGION, "forwardingRules", UID, **usual | body)


def endpoints(estate, name, vm, **body):
    usual = {"description": '{"cluster-uid":"1"}', "networkEndpointType": "GCE_VM_IP_PORT"}
    group = estate.live(ZONE, "networkEndpointGroups", name, **usual | body)
    endpoint = {"instance": API + vm, "ipAddress": "10.0.0.2", "port": 80}
    estate.world[f"{group}/networkEndpoints/vm,10.0.0.2,80"] = endpoint
    return group
