import socket

import pytest

from driftd.sim import Fault
from tests.estate import found, reasons, scan

LIST = "*/aggregated/instances"


@pytest.fixture
def drifted(estate):
    for name in "abc":
        estate.world[estate.vm(name, env="prod")]["labels"] = {}


@pytest.mark.parametrize(
    ("fault", "reason", "attempts"),
    [
        ("permission-denied", "permission-denied", 1),
        ("api-disabled", "api-disabled", 1),
        ("unauthenticated", "permission-denied", 1),
        ("not-found", "api-error", 1),
        ("bad-request", "api-error", 1),
        ("rate-limit", "api-error", 3),
        ("too-many-requests", "api-error", 3),
        ("internal", "api-error", 3),
        ("bad-gateway", "api-error", 3),
        ("unavailable", "api-error", 3),
        ("truncated", "api-error", 3),
        ("garbage", "api-error", 3),
        ("reset", "unreachable", 3),
    ],
)
def test_a_failed_list_is_a_gap_and_only_passing_faults_are_retried(estate, drifted, fault, reason, attempts):
    estate.sim.faults.append(Fault(fault, LIST))
    report = estate.scan()
    assert (found(report), reasons(report), report.exit_code()) == ([], [reason], 2)
    assert len(estate.asked("aggregated/instances")) == attempts
    estate.sim.faults[:] = [Fault(fault, LIST, times=2)]
    assert estate.scan().complete == (attempts > 1)


def test_each_denied_permission_is_named_in_one_scan(estate):
    estate.vm("vm")
    estate.of_type("google_compute_global_address")
    estate.sim.faults.append(Fault("permission-denied"))
    cures = [gap.message.rpartition("Grant ")[2] for gap in estate.scan().gaps]
    assert cures == [
        f"compute.{kind}.list on project acme." for kind in ("globalAddresses", "instanceTemplates", "instances")
    ]


def test_a_disabled_api_is_one_gap_and_other_projects_are_scanned(estate, drifted):
    estate.project = "off"
    estate.pool("lb")
    estate.sim.faults.append(Fault("api-disabled", "projects/off/*"))
    report = estate.scan()
    assert (len(report.findings), [(gap.reason, gap.project) for gap in report.gaps]) == (3, [("api-disabled", "off")])
    assert (report.is_complete_for("acme"), report.is_complete_for("off")) == (True, False)


def test_pages_before_a_failure_are_still_compared(estate, drifted):
    estate.sim.page_size = 1
    estate.sim.faults.append(Fault("permission-denied", LIST, skip=2))
    assert found(estate.scan()) == [("label-drift", "a"), ("label-drift", "b")]


def test_an_empty_page_is_not_the_end(estate, drifted):
    estate.sim.faults.append(Fault("empty-page", LIST, times=1))
    assert {check for check, _ in found(estate.scan())} == {"label-drift"}


def test_an_unreachable_zone_on_an_early_page_hides_only_that_zone(estate):
    estate.vm("unseen")
    for name in ("seen-1", "seen-2", "gone"):
        path = estate.declare("instance", estate.live("zones/europe-west1-b", "instances", name))
    del estate.world[path]
    estate.sim.page_size = 1
    estate.sim.faults.append(Fault("unreachable", LIST, scope="zones/us-central1-a", times=1))
    report = estate.scan()
    assert (found(report), reasons(report)) == ([("resource-missing", "gone")], ["unreachable"])


def test_a_partial_list_proves_no_absence(estate):
    for number in range(50):
        estate.vm(f"vm-{number}")
    estate.sim.faults.append(Fault("partial", LIST))
    report = estate.scan()
    assert (found(report), reasons(report)) == ([], ["api-error"])


@pytest.mark.parametrize("fault", ["stall", "drip"])
def test_what_is_unfinished_at_the_deadline_is_a_gap(estate, drifted, fault):
    estate.scan()  # Imports the client, so that the deadline below is spent on the call.
    estate.sim.faults.append(Fault(fault, LIST, seconds=600))
    report = estate.scan(timeout="500ms")
    assert ("timeout", "instances") in [(gap.reason, gap.collection) for gap in report.gaps]
    assert found(report) == []


def test_a_closed_port_is_unreachable(estate, drifted):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        report = scan(f"http://127.0.0.1:{reserved.getsockname()[1]}", [estate.save()])
    assert set(reasons(report)) == {"unreachable"}


def test_requests_ask_for_gzip_and_full_pages_and_carry_no_token_in_the_clear(estate, drifted):
    estate.scan()
    [request] = estate.asked("aggregated/instances")
    assert "gzip" in request.headers["user-agent"]
    assert request.query["maxResults"] == "500"
    assert "authorization" not in request.headers


def test_a_disabled_check_reads_nothing(estate, drifted):
    estate.scan(checks={"disable": ["template-orphaned"]})
    assert [request.path.rpartition("/")[2] for request in estate.sim.requests] == ["instances", "operations"]
