"""A feed too long to read whole is read newest first, as far as is needed."""

from datetime import timedelta

import pytest

from driftd.gcp.feeds import common
from driftd.sim import Fault
from tests.daemon.watch.following import DEV, DRIFT, PROD, following
from tests.engine.test_attribution import drifted, feed_requests, writers
from tests.estate import API, ZONE

OPS = "ops@example.com"


@pytest.fixture
def write(shop, timeline):
    def record(path, caller=OPS):
        timeline.now += timedelta(seconds=1)
        shop.sim.record(path, "setLabels", caller=caller)

    return record


@pytest.fixture
def noise(shop, timeline):
    """Adds operations on another resource, a second apart. Their names start with the time, as Google's do."""

    def add(number, scope=ZONE):
        for _ in range(number):
            timeline.now += timedelta(seconds=1)
            name = f"operation-{timeline.now.timestamp():.0f}"
            shop.sim.operations[f"projects/acme/{scope}/operations/{name}"] = {
                "name": name,
                "status": "DONE",
                "operationType": "insert",
                "targetLink": f"{API}projects/acme/{scope}/instances/other",
                "insertTime": timeline.now.isoformat(),
            }

    return add


@pytest.mark.parametrize(("scope", "requests"), [(ZONE, 1), ("global", 2), ("zones/us-west1-a", 1)])
def test_a_recent_writer_is_named_without_reading_20000_operations(estate, timeline, write, noise, scope, requests):
    noise(20_000, scope)
    write(drifted(estate))
    report = timeline.scan()
    assert (writers(report), report.notes, len(feed_requests(estate))) == ([OPS], (), requests)


def test_an_older_writer_is_searched_for(estate, timeline, write, noise):
    noise(2000)
    write(drifted(estate))
    noise(1200)
    assert (writers(timeline.scan()), len(feed_requests(estate))) == ([OPS], 3)


@pytest.mark.parametrize("source", ["operations", "audit-logs"])
def test_what_was_read_before_a_failure_is_kept(estate, timeline, write, source):
    write(drifted(estate, "early"))
    for _ in range(4):
        write(estate.live(ZONE, "instances", "early-too"))
    write(drifted(estate, "late"))
    estate.sim.page_size = 2
    estate.sim.faults += [Fault("unavailable", path, skip=1) for path in ("*/operations", "*entries:list")]
    report = timeline.scan(changes={"source": source})
    early, late = report.findings
    assert (early.changed_by, [each.principal for each in late.changed_by]) == (None, [OPS])
    assert report.feed_reads == {"acme": False}


def test_a_search_that_found_no_end_is_not_made_again(estate, shop, write, noise, monkeypatch):
    monkeypatch.setattr(common, "MOST_PAGES", 3)
    vm = drifted(estate)
    noise(3000)
    with following(shop) as daemon:
        assert writers(daemon.report) is None
        estate.sim.requests.clear()
        assert (writers(daemon.scan()), len(feed_requests(estate))) == (None, 1)
        write(vm)
        assert writers(daemon.scan()) == [OPS]


def test_a_poll_finds_an_edit_behind_another_scopes_long_list(estate, shop, noise):
    vm = estate.vm("vm", **PROD)
    noise(5000, "global")
    with following(shop) as daemon:
        for labels, statuses in ((DEV, [DRIFT]), (PROD, [])):
            for _ in range(2):
                daemon.edit(vm, labels=labels)
                daemon.poll()
                assert len(feed_requests(estate)) <= 3
            daemon.poll()
            assert daemon.statuses == statuses


def test_a_list_that_comes_oldest_first_is_read_to_its_end(estate, timeline, write, noise, monkeypatch):
    monkeypatch.setattr("driftd.sim.compute.listing._age", lambda _: "")
    vm = drifted(estate)
    noise(1200)
    first, *_, last = estate.sim.operations.values()
    first |= {"targetLink": API + vm, "operationType": "patch", "user": "first@example.com"}
    last |= {"targetLink": API + vm, "operationType": "patch", "user": OPS}
    assert writers(timeline.scan()) == [OPS, "first@example.com"]


def test_a_role_that_cannot_list_a_zones_operations_is_told_so(estate, timeline, noise):
    drifted(estate)
    noise(1200, "global")
    estate.sim.faults.append(Fault("permission-denied", f"*/{ZONE}/operations"))
    assert "compute.zoneOperations.list" in timeline.scan().notes[0]
