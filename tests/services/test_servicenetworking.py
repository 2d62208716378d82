"""Private service connections are found by their network, which the API knows only by its project's number."""

from tests.services.cases import DRIFT, scan_objects
from tests.services.worlds import NUMBER

SERVICE = "servicenetworking.googleapis.com"
TYPE = "google_service_networking_connection"
NETWORKS = {
    "path": "projects/shop/global/networks/path",
    "link": "https://www.googleapis.com/compute/v1/projects/shop/global/networks/link",
    "short": "shop/short",
    "changed": "projects/shop/global/networks/changed",
    "gone": "projects/shop/global/networks/gone",
    "bare": "bare",
}


def test_a_connection_is_compared_if_its_network_names_a_project(tmp_path):
    objects = [
        (f"{TYPE}.{name}", {"network": network, "service": SERVICE, "reserved_peering_ranges": ["a", "b"]})
        for name, network in NETWORKS.items()
    ]
    bodies = {
        f"//{SERVICE}/services/{SERVICE}/connections/{NUMBER}-{name}": {
            "network": f"projects/{NUMBER}/global/networks/{name}",
            "reservedPeeringRanges": ["a"] if name == "changed" else ["b", "a"],
        }
        for name in NETWORKS.keys() - {"gone"}
    }

    report = scan_objects(tmp_path, objects, bodies)

    assert (report.coverage.compared, report.coverage.not_compared) == ({TYPE: 5}, {TYPE: 1})
    assert {(f.resource.name, f.check) for f in report.findings} == {("changed", DRIFT), ("gone", "resource-missing")}
