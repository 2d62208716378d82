import json

from driftd.report import Format, render
from driftd.sim import Fault, Simulator
from tests.estate import API, CASES, REGION, ZONE, found, read_json, scan

ON = {"checks": {"enable": ["resource-unmanaged"]}}


def test_it_is_off_by_default_and_advises_an_import_block(estate):
    estate.vm("mine")
    path = estate.live(REGION, "disks", "1-by-hand")
    assert found(estate.scan()) == []
    report = estate.scan(**ON)
    block = f'import {{\n  to = google_compute_region_disk._1_by_hand\n  id = "{path}"\n}}'
    assert json.loads(render(report, Format.JSON))["findings"][0]["advice"].endswith(block)
    assert all("google_compute_region_disk._1_by_hand" in render(report, form) for form in ("markdown", "html"))


def test_a_real_estates_children_are_left_out():
    with Simulator(read_json(CASES / "broad/world.json")) as sim:
        report = scan(sim.url, [CASES / "broad/terraform.tfstate"], **ON)
    assert (report.findings, report.gaps) == ((), ())


def test_what_google_and_kubernetes_make_is_left_out(estate):
    auto = estate.declare("network", estate.live("global", "networks", "auto", autoCreateSubnetworks=True))
    estate.live(REGION, "subnetworks", "auto", network=API + auto)
    estate.live(REGION, "subnetworks", "by-hand", network=API + auto)
    estate.live("global", "routes", "default-route-1a2b")
    estate.live("global", "routes", "anything", nextHopPeering="peer")
    default = estate.live("global", "networks", "default", autoCreateSubnetworks=True)
    ssh = [{"IPProtocol": "tcp", "ports": ["22"]}]
    estate.live("global", "firewalls", "default-allow-ssh", network=API + default, priority=65534, allowed=ssh)
    estate.live("global", "firewalls", "k8s-fw-a0123456789abcdef0123456789abcde")
    estate.live("global", "snapshots", "nightly", autoCreated=True)
    estate.live(REGION, "addresses", "nat-auto-ip-1-2")
    estate.live(REGION, "forwardingRules", "a" + "0" * 31)
    estate.live(ZONE, "disks", "volume", description='{"kubernetes.io/created-for/pv/name":"x"}')
    worker = estate.live(ZONE, "disks", "worker-data")
    estate.live(
        ZONE, "instances", "worker", labels={"goog-dataproc-cluster-name": "c"}, disks=[{"source": API + worker}]
    )
    assert found(estate.scan(**ON)) == [("resource-unmanaged", "by-hand")]


def test_a_name_that_only_resembles_googles_hides_nothing(estate):
    estate.vm("mine")
    network = estate.live("global", "networks", "default")
    estate.live(ZONE, "instances", "gke-miner")
    estate.live(ZONE, "disks", "k8s-debug-20261230")
    rule = {"network": API + network, "allowed": [{"IPProtocol": "all"}]}
    estate.live("global", "firewalls", "k8s-fw-0a1b2c3d", **rule)
    names = [name for _, name in found(estate.scan(**ON))]
    assert names == ["default", "gke-miner", "k8s-debug-20261230", "k8s-fw-0a1b2c3d"]


def test_an_orphan_is_not_reported_twice(estate):
    estate.vm("mine")
    estate.template("old", managed=False)
    assert found(estate.scan(**ON)) == [("template-orphaned", "old")]
    estate.sim.faults.append(Fault("unavailable", "*/reservations"))
    assert found(estate.scan(**ON)) == []


def test_unseen_parents_and_unread_states_withhold(estate):
    boot = estate.live(ZONE, "disks", "boot")
    estate.world[estate.vm("mine")]["disks"] = [{"boot": True, "source": API + boot}]
    estate.live("global", "firewalls", "by-hand")
    assert found(estate.scan(estate.save(), "unreadable", **ON)) == []
    estate.sim.faults.append(Fault("unavailable", "*/instances"))
    assert found(estate.scan(**ON)) == [("resource-unmanaged", "by-hand")]


def test_the_disks_that_a_template_made_for_a_managed_vm_are_left_out(estate):
    disks = [{"source": API + estate.live(ZONE, "disks", "db-1")}]
    estate.declare("instance_from_template", estate.live(ZONE, "instances", "db", disks=disks), attached_disk=disks)
    assert found(estate.scan(**ON)) == []


def test_the_load_balancers_of_controllers_are_left_out_but_not_the_users_own(estate):
    estate.vm("mine")
    estate.live("global", "urlMaps", "k8s2-um-7kpbhpki-shop-web-0md8wvdl")
    estate.live("global", "targetHttpsProxies", "k8s-tps-shop-web--0123456789abcdef")
    estate.live("global", "sslCertificates", "mcrt-0a1b2c3d-1111-2222-3333-444455556666")
    estate.live(REGION, "backendServices", "gkegw1-4v0d-shop-web-80-4fdj4jjm3trk")
    estate.live(REGION, "serviceAttachments", "k8s1-sa-7kpbhpki-shop-web-0md8wvdl")
    estate.live(ZONE, "networkEndpointGroups", "web-neg", description='{"cluster-uid":"1","namespace":"shop"}')
    estate.live(ZONE, "networkEndpointGroups", "gsmrsvd-abc-def")
    estate.live(REGION, "forwardingRules", "sca-auto-fr-bed6")
    estate.live(REGION, "routers", "swg-autogen-router-123")
    estate.live("global", "firewallPolicies", "cluster", policySource="SYSTEM")
    estate.live(REGION, "commitments", "three-years")
    estate.live("global", "securityPolicies", "default-security-policy-for-backend-service-web")
    estate.live(REGION, "routers", "gke-router")
    names = [name for _, name in found(estate.scan(**ON))]
    assert names == ["default-security-policy-for-backend-service-web", "gke-router"]


def test_the_import_block_names_the_type_that_fits(estate):
    estate.vm("mine")
    estate.live("global", "sslCertificates", "a", type="MANAGED")
    estate.live("global", "sslCertificates", "b", type="SELF_MANAGED")
    estate.live("global", "firewallPolicies", "c", rules=[{"priority": 2147483647, "action": "goto_next"}])
    estate.live(REGION, "firewallPolicies", "d", rules=[{"priority": 1, "action": "deny"}])
    assert {finding.snippet.split()[4] for finding in estate.scan(**ON).findings} == {
        "google_compute_managed_ssl_certificate.a",
        "google_compute_ssl_certificate.b",
        "google_compute_network_firewall_policy.c",
        "google_compute_region_network_firewall_policy_with_rules.d",
    }


def test_no_two_import_blocks_have_one_address_nor_one_that_a_state_has(estate):
    def addresses():
        return sorted(f.snippet.split()[4].removeprefix("google_compute_") for f in estate.scan(**ON).findings)

    estate.declare("disk", estate.live(ZONE, "disks", "data"), instance={"index_key": 0})
    estate.live("zones/us-central1-b", "disks", "data")
    estate.live(REGION, "addresses", "web")
    estate.live("regions/europe-west1", "addresses", "web")
    assert addresses() == ["address.web_europe_west1", "address.web_us_central1", "disk.data_2"]

    estate.project = "other"
    estate.vm("mine")
    estate.live("zones/us-central1-b", "disks", "data")
    assert addresses()[2:] == ["disk.data_acme", "disk.data_other"]
