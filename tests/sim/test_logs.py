from datetime import UTC, datetime

import pytest
import requests

from driftd.sim import Fault, Simulator

NAMES = ["projects/p/global/firewalls/a", "projects/p/zones/z-a/instances/b", "projects/p"]


@pytest.fixture
def sim():
    with Simulator() as sim:
        for day, path in enumerate([*NAMES, "projects/other/global/firewalls/a"], 1):
            sim.clock = lambda day=day: datetime(2026, 1, day, tzinfo=UTC)
            sim.record(path)
        yield sim


@pytest.fixture
def ask(sim):
    with requests.Session() as session:
        session.trust_env = False
        yield lambda **body: session.post(f"{sim.url}/v2/entries:list", json={"resourceNames": ["projects/p"]} | body)


def pages(ask, **body):
    found = [ask(**body).json()]
    while token := found[-1].get("nextPageToken"):
        found.append(ask(**body, pageToken=token).json())
    return [page.get("entries", []) for page in found]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("", [0, 1, 2]),
        ('logName:("cloudaudit.googleapis.com%2Factivity" OR "cloudaudit.googleapis.com%2Fsystem_event")', [0, 1, 2]),
        ('protoPayload.serviceName="compute.googleapis.com"\ntimestamp>="2026-01-02T00:00:00Z"', [1, 2]),
        ('protoPayload.serviceName="compute"', []),
        ('timestamp<"2026-01-01T16:00:00-08:00"', [0]),
        ('protoPayload.resourceName:("/zones/z-a/instances/b" OR "/global/firewalls/a")', [0, 1]),
        ('(protoPayload.resourceName:("/a" OR "/x") OR protoPayload.methodName:"compute.projects.")', [0, 2]),
        ('protoPayload.resourceName:"/a" AND logName:"none" OR protoPayload.methodName:"patch"', [0]),
        ('protoPayload.absent.field:"\\""', []),
    ],
)
def test_a_filter_selects_among_the_entries_of_the_projects_asked_for(ask, text, wanted):
    entries = ask(filter=text).json().get("entries", [])

    assert [entry["protoPayload"]["resourceName"] for entry in entries[::2]] == [NAMES[each] for each in wanted]


@pytest.mark.parametrize(
    "body",
    [
        *({"filter": text} for text in ("word", "NOT", 'logName=~"a"', "logName:a", 'logName:"a')),
        *({"filter": text} for text in ('(logName:"a"', 'logName:"a")', 'logName:"a" OR', "()", 'nothing="a"')),
        *({"filter": text} for text in ('timestamp>"soon"', 'timestamp>"2026-01-01T00:00:00"', " " * 20_001)),
        *({"resourceNames": names} for names in ([], ["p"], "projects/p", [f"projects/p{n}" for n in range(101)])),
        *({"pageSize": size} for size in (-1, 1001, "many")),
        {"orderBy": "severity"},
        {"pageToken": "nonsense"},
        {"unknown": 1},
    ],
)
def test_bad_input_is_refused(ask, body):
    reply = ask(**body)

    assert (reply.status_code, reply.json()["error"]["status"]) == (400, "INVALID_ARGUMENT")


def test_entries_are_paged_in_either_order(sim, ask):
    for _ in range(30):
        sim.record(NAMES[0])
    own = [entry for entry in sim.log_entries if entry["logName"].startswith("projects/p/")]

    assert pages(ask) == [own[:50], own[50:]]
    assert pages(ask, orderBy="timestamp desc", pageSize=60) == [own[::-1][:60], own[::-1][60:]]


def test_a_token_holds_only_for_the_same_query(ask):
    token = ask(pageSize=1).json()["nextPageToken"]

    assert ask(pageToken=token, orderBy="timestamp desc").status_code == 400


def test_a_page_can_be_empty_and_unfinished(sim, ask):
    sim.faults.append(Fault("empty-page"))

    assert [len(page) for page in pages(ask, pageSize=4)] == [0, 4, 0, 2]


def test_entries_can_be_lost(sim, ask):
    sim.faults.append(Fault("omit", scope="*/firewalls/a"))

    assert len(ask().json()["entries"]) == 4


@pytest.mark.parametrize(("kind", "status"), [("permission-denied", 403), ("api-disabled", 403), ("unavailable", 503)])
def test_faults_strike_both_feeds_and_neither_is_a_write(sim, api, ask, kind, status):
    sim.faults.append(Fault(kind))

    assert ask().status_code == api.get("aggregated/operations").status_code == status
    assert not any(request.is_write for request in sim.requests)
