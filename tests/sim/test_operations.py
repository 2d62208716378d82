from datetime import UTC, datetime, timedelta

import pytest
import requests

from driftd.sim import Fault, Simulator
from driftd.sim.compute.paths import ROOT
from driftd.sim.store import project_number

SHOP = "projects/acme-shop"
WALL = f"{SHOP}/global/firewalls/wall"


@pytest.fixture
def sim():
    with Simulator({WALL: {"name": "wall", "id": "7"}}, clock=lambda: datetime(2026, 7, 1, 12, tzinfo=UTC)) as sim:
        yield sim


def payloads(sim, field):
    return [entry["protoPayload"].get(field) for entry in sim.log_entries]


def test_a_write_leaves_an_operation_that_says_who_and_when(sim, api):
    sim.caller = "oncall@example.com"
    operation = api.write(WALL, {"priority": 1}, "PATCH", requestId="r1")

    assert api.read("aggregated/operations")["items"]["global"] == {"operations": [operation]}
    assert (operation["user"], operation["targetId"], operation["clientOperationId"]) == (sim.caller, "7", "r1")
    assert operation["insertTime"] == "2026-07-01T05:00:00.000-07:00"


def test_a_write_leaves_a_first_and_a_last_entry_and_its_retry_leaves_none(sim, api):
    api.headers["User-Agent"] = "tool/1"
    for _ in range(2):
        operation = api.write(WALL, {"priority": 1}, "PATCH", requestId="r1")

    shared = {"id": operation["name"], "producer": "compute.googleapis.com"}
    assert [entry["operation"] for entry in sim.log_entries] == [shared | {"first": True}, shared | {"last": True}]
    assert payloads(sim, "methodName") == ["v1.compute.firewalls.patch"] * 2
    assert payloads(sim, "requestMetadata") == [{"callerSuppliedUserAgent": "tool/1,gzip(gfe)"}] * 2
    assert payloads(sim, "response")[0]["clientOperationId"] == "r1"
    assert sim.log_entries[1]["resource"]["labels"] == {"firewall_rule_id": "7", "project_id": "acme-shop"}
    assert sim.log_entries[1]["timestamp"] == "2026-07-01T12:00:00.000000Z"


def test_a_failure_shows_only_on_the_last_entry(sim, api):
    sim.faults.append(Fault("operation-error"))

    assert "error" in api.write(WALL, method="DELETE")
    assert [status and status["code"] for status in payloads(sim, "status")] == [None, 13]


@pytest.mark.parametrize(("faults", "code"), [([], 6), ([Fault("permission-denied")], 7)])
def test_a_refused_write_leaves_a_lone_entry_and_no_operation(sim, api, faults, code):
    sim.faults += faults
    api.refusal("POST", "global/firewalls", {"name": "wall"})

    [entry] = sim.log_entries
    assert (entry["protoPayload"]["status"]["code"], entry["protoPayload"]["resourceName"]) == (code, WALL)
    assert "operation" not in entry
    assert not sim.operations


def test_a_write_to_a_project_targets_the_project(sim, api):
    operation = api.write("setCommonInstanceMetadata", {})

    assert operation["operationType"] == "compute.projects.setCommonInstanceMetadata"
    assert (operation["targetLink"], operation["targetId"]) == (ROOT + SHOP, project_number("acme-shop"))
    assert payloads(sim, "resourceName") == [SHOP] * 2


def test_a_group_creates_and_deletes_its_vms_as_the_service_agent(sim, api):
    api.write("global/instanceTemplates", {"name": "t", "properties": {"machineType": "e2-small"}})
    group = {"name": "g", "targetSize": 1, "instanceTemplate": f"{SHOP}/global/instanceTemplates/t"}
    api.write("zones/us-central1-a/instanceGroupManagers", group)
    api.write("zones/us-central1-a/instanceGroupManagers/g", method="DELETE")

    number = project_number("acme-shop")
    made, deleted = (each for each in sim.operations.values() if "/instances/" in each["targetLink"])
    assert (made["operationType"], deleted["operationType"]) == ("insert", "delete")
    assert made["user"] == f"{number}@cloudservices.gserviceaccount.com"
    assert made["targetId"] == deleted["targetId"]
    assert {name.split("/")[1] for name in payloads(sim, "resourceName") if "/instances/" in name} == {number}


def test_a_direct_edit_can_be_recorded_even_after_a_deletion(sim):
    del sim.world[WALL]
    operation = sim.record(WALL, "delete", caller="oncall@example.com", agent="Mozilla/5.0")

    assert (operation["operationType"], operation["targetId"]) == ("delete", "7")
    assert payloads(sim, "authenticationInfo")[0]["principalEmail"] == "oncall@example.com"
    assert "error" in sim.record(WALL, failed=True)
    assert "user" not in sim.record(WALL, caller="")
    assert sim.record(f"{WALL}/iamPolicy")["targetLink"] == ROOT + WALL


def test_a_system_event_is_one_entry_in_a_log_of_its_own(sim):
    sim.record(f"{SHOP}/zones/us-central1-a/instances/vm", "compute.instances.preempted", caller="system")

    [entry] = sim.log_entries
    assert entry["logName"].endswith("%2Fsystem_event")
    assert entry["protoPayload"]["methodName"] == "compute.instances.preempted"


def test_operations_are_paged_by_project_in_no_order_of_time(sim, api):
    start, sim.page_size = sim.clock(), 4
    for minutes in range(10):
        sim.clock = lambda minutes=minutes: start + timedelta(minutes=minutes)
        sim.record(WALL)
    sim.record("projects/other/global/firewalls/wall")

    pages = api.pages("aggregated/operations")
    times = [each["insertTime"] for page in pages for each in page["items"]["global"]["operations"]]
    assert (len(pages), len(times), len(set(times))) == (3, 10, 10)
    assert times not in (sorted(times), sorted(times, reverse=True))
    assert pages[0]["items"]["zones/us-central1-a"]["warning"]["code"] == "NO_RESULTS_ON_PAGE"
    sim.operations.clear()
    assert api.names("operations") == []


def test_newest_first_orders_each_scope_by_itself(sim, api):
    start, sim.page_size = sim.clock(), 2
    for minutes in range(6):
        sim.clock = lambda minutes=minutes: start + timedelta(minutes=minutes)
        sim.record(f"{SHOP}/zones/us-central1-a/disks/d" if minutes % 2 else WALL, caller=str(minutes))

    def users(path, read):
        query, found = "orderBy=creationTimestamp desc", []
        while True:
            page = requests.get(f"{sim.url}/compute/v1/{SHOP}/{path}?{query}", timeout=5).json()
            found += (each["user"] for each in read(page["items"]))
            if "nextPageToken" not in page:
                return "".join(found)
            query = f"orderBy=creationTimestamp desc&pageToken={page['nextPageToken']}"

    assert users("global/operations", list) == "420"
    assert (
        users("aggregated/operations", lambda s: [o for v in s.values() for o in v.get("operations", ())]) == "420531"
    )


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("global/operations?orderBy=insertTime", 400),
        ("global/operations?orderBy=creationTimestamp desc&filter=status=DONE", 400),
        ("aggregated/operations?orderBy=creationTimestamp desc&filter=status=DONE", 200),
        ("global/operations?orderBy=name", 200),
    ],
)
def test_an_order_is_refused_where_google_refuses_it(sim, path, status):
    assert requests.get(f"{sim.url}/compute/v1/{SHOP}/{path}", timeout=5).status_code == status


def test_a_world_may_hold_past_operations(sim):
    operation = sim.record(WALL)

    with Simulator(sim.world | sim.operations) as reloaded:
        assert reloaded.world == sim.world
        assert list(reloaded.operations.values()) == [operation]
        assert reloaded.log_entries == sim.log_entries


def test_a_slow_operation_outlasts_polls_and_a_wait_of_two_minutes(sim, api):
    sim.faults += [Fault("slow-operation", seconds=240), Fault("early-wait", times=1)]
    operation = api.write(WALL, {"priority": 1}, "PATCH")
    url = f"{sim.url}/compute/v1/{SHOP}/global/operations/{operation['name']}"

    seen = [operation, requests.get(url, timeout=5).json()]
    seen += (requests.post(f"{url}/wait", timeout=5).json() for _ in range(3))
    assert [(each["status"], "endTime" in each) for each in seen] == [("RUNNING", False)] * 4 + [("DONE", True)]


def test_an_organisations_operation_has_no_wait(sim):
    sim.operations[path := "locations/global/operations/org-1"] = {"name": "org-1", "status": "DONE"}

    assert requests.get(f"{sim.url}/compute/v1/{path}", timeout=5).ok
    assert not requests.post(f"{sim.url}/compute/v1/{path}/wait", timeout=5).ok
