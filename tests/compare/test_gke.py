"""What GKE adds to managed resources passes on evidence, and the same names without it do not."""

import pytest

from driftd.sim import Fault
from tests.checks.gke import endpoints, node
from tests.compare.test_allowances import GKE_KEY, VOLUME, backends, disks, plant, project, ranges
from tests.estate import ZONE, reasons

PODS = "gke-prod-pods-0a1b2c3d"
RESERVED = "https://networkconnectivity.googleapis.com/v1/projects/acme/locations/global/internalRanges/"


def fields(estate):
    report = estate.scan()
    assert report.gaps == ()
    return [change.field for finding in report.findings for change in finding.changes]


def test_an_attached_disk_passes_only_if_it_was_provisioned_as_a_volume(estate):
    plant(estate, *disks([], [VOLUME]))
    estate.live(ZONE, "disks", VOLUME.rpartition("/")[2])
    assert fields(estate) == ["attached_disk"]
    estate.world[VOLUME]["description"] = '{"kubernetes.io/created-for/pv/name":"pvc-0a1b2c3d-1"}'
    assert fields(estate) == []


@pytest.mark.parametrize(
    ("is_node", "body", "is_drift"),
    [
        (True, {}, False),
        (False, {}, True),
        (True, {"description": ""}, True),
        (True, {"networkEndpointType": "NON_GCP_PRIVATE_IP_PORT"}, True),
    ],
)
def test_an_added_endpoint_group_passes_only_if_it_leads_to_nodes(estate, is_node, body, is_drift):
    vm = node(estate) if is_node else estate.live(ZONE, "instances", "gke-prod-pool-1a2b3c4d-x1")
    plant(estate, *backends([], [endpoints(estate, "k8s1-0a1b2c3d-web", vm, **body)]))
    assert fields(estate) == ["backend"] * is_drift


def test_an_added_instance_group_passes_only_if_it_holds_nodes(estate):
    group = estate.live(ZONE, "instanceGroups", "k8s-ig--0123456789abcdef")
    plant(estate, *backends([], [group]))
    estate.sim.grouped[group] = {node(estate)}
    assert fields(estate) == []
    estate.sim.grouped[group].add(estate.live(ZONE, "instances", "mine"))
    assert fields(estate) == ["backend"]


def test_a_group_that_cannot_be_read_is_a_gap(estate):
    plant(estate, *backends([], [endpoints(estate, "k8s1-0a1b2c3d-web", node(estate))]))
    estate.sim.faults.append(Fault("permission-denied", "*/networkEndpointGroups"))
    report = estate.scan()
    assert (report.findings, reasons(report)) == ((), ["permission-denied"])


@pytest.mark.parametrize(
    ("record", "reservation", "is_drift"),
    [("", "", True), (f"pods:n:other:{PODS}", "", True), (f"pods:n:thing:{PODS}", "", False), ("", PODS, False)],
)
def test_an_added_range_passes_only_if_gke_has_a_record_of_it(estate, record, reservation, is_drift):
    subnetwork = plant(estate, *ranges([], [PODS]))
    project(estate, None, {GKE_KEY: record})
    estate.world[subnetwork]["secondaryIpRanges"][0]["reservedInternalRange"] = reservation and RESERVED + reservation
    assert fields(estate) == ["secondary_ip_range"] * is_drift


@pytest.mark.parametrize(("declared", "live", "is_drift"), [("", PODS, False), ("", "a", True), ("a", PODS, True)])
def test_gke_may_reserve_a_declared_range_that_has_no_reservation(estate, declared, live, is_drift):
    state = [{"range_name": "pods", "reserved_internal_range": declared and RESERVED + declared}]
    body = [{"rangeName": "pods", "reservedInternalRange": RESERVED + live}]
    plant(estate, "subnetwork", {"secondary_ip_range": state}, {"secondaryIpRanges": body})
    assert fields(estate) == ["secondary_ip_range.reserved_internal_range"] * is_drift


def test_an_excused_member_leaves_the_whole_content_of_the_others(estate):
    subnetwork = plant(estate, *ranges([PODS], ["mine"]))
    estate.world[subnetwork]["secondaryIpRanges"][0]["ipCidrRange"] = "10.9.0.0/24"
    [finding] = estate.scan().findings
    assert [edit.after["ip_cidr_range"] for edit in finding.changes[0].edits] == ["10.9.0.0/24"]
