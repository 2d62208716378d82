import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from driftd.config.schema import Compute
from driftd.gcp import calls
from driftd.gcp.clients import Clients
from driftd.gcp.failures import Subject
from driftd.runtime.deadline import Deadline
from driftd.runtime.rate_limit import RateLimiter
from driftd.sim import Fault
from tests.estate import found, reasons
from tests.running import wait_for


def test_what_the_budget_does_not_allow_in_time_is_a_gap_that_names_it(estate):
    estate.vm("vm")
    report = estate.scan(compute={"requests_per_minute": 1}, timeout="30s")
    assert (len(estate.sim.requests), reasons(report)) == (1, ["timeout"])
    assert "requests_per_minute" in report.gaps[0].message


def test_a_rate_limit_reaches_the_budget(estate):
    estate.vm("vm")
    estate.sim.faults.append(Fault("rate-limit", times=1))
    # Half of 6 a minute, with nothing saved, is a wait of 20 s.
    report = estate.scan(compute={"requests_per_minute": 6}, timeout="15s", checks={"disable": ["template-*"]})
    assert (len(estate.sim.requests), reasons(report)) == (1, ["timeout"])


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_stalled_project_does_not_hold_up_anothers_follow_ups(estate, monkeypatch, concurrency):
    monkeypatch.setattr(calls, "_SHORTEST_STALL", 0.05)
    del estate.world[estate.vm("gone")]
    estate.project = "slow"
    for kind in ("disk", "address", "firewall", "route", "router", "image"):
        estate.of_type(f"google_compute_{kind}")
    confirmed = threading.Event()

    def stall_until_the_other_is_done(_, path):
        if path.endswith("instances/gone"):
            confirmed.set()
        if path.startswith("projects/slow/") and not confirmed.wait(60):
            raise TimeoutError

    estate.sim.on_request = stall_until_the_other_is_done
    report = estate.scan(compute={"concurrency": concurrency, "retries": 0})
    assert (found(report), report.gaps) == ([("resource-missing", "gone")], ())


def test_an_image_is_looked_up_once_however_many_templates_use_it(estate):
    image = estate.live("global", "images", "app")
    for number in range(30):
        estate.project = f"project-{number % 3}"
        estate.template(f"t-{number}", image=image)
    assert (estate.scan().complete, len(estate.asked("/images/"))) == (True, 1)


def test_slots_that_are_busy_off_the_wire_are_waited_for(estate, monkeypatch):
    monkeypatch.setattr(calls, "_SHORTEST_STALL", 0.001)
    caller = calls.Caller(Clients(Compute(endpoint=estate.sim.url, concurrency=1)), Deadline(60), RateLimiter(10**6))
    call = calls.RawCall("GET", "projects/acme/global/images", Subject("acme", "images", "compute.images.list"))
    second = threading.Thread(target=caller.make, args=(call, len))

    def decode_slowly(_):
        second.start()
        time.sleep(0.1)
        return len(estate.sim.requests)

    assert caller.make(call, decode_slowly) == 1
    second.join()


@contextmanager
def unanswered_calls(estate, *, first_takes=0):
    """After one call that is answered, 20 at a concurrency of 4. Yields those that have reached the server."""
    caller = calls.Caller(Clients(Compute(endpoint=estate.sim.url, concurrency=4)), Deadline(60), RateLimiter(10**6))
    call = calls.RawCall("GET", "projects/acme/global/images", Subject("acme", "images", "compute.images.list"))
    estate.sim.on_request = lambda *_: time.sleep(first_takes)
    caller.make(call, len)
    arrived, release = [], threading.Event()
    estate.sim.on_request = lambda *_: (arrived.append(True), release.wait(60))
    with ThreadPoolExecutor(20) as threads:
        try:
            for _ in range(20):
                threads.submit(caller.make, call, len)
            wait_for(lambda: len(arrived) >= 4)
            yield arrived
        finally:
            release.set()


def test_a_slow_api_gets_no_more_requests_at_once_than_a_quick_one(estate):
    with unanswered_calls(estate) as arrived:
        time.sleep(1.5)
        assert len(arrived) == 4


def test_a_request_has_not_stalled_while_good_replies_took_nearly_as_long(estate, monkeypatch):
    monkeypatch.setattr(calls, "_SHORTEST_STALL", 0.01)
    with unanswered_calls(estate, first_takes=0.4) as arrived:
        time.sleep(0.2)
        assert len(arrived) == 4


def test_stalled_requests_are_passed_two_at_a_time(estate, monkeypatch):
    monkeypatch.setattr(calls, "_SHORTEST_STALL", 0.6)
    with unanswered_calls(estate) as arrived:
        wait_for(lambda: len(arrived) >= 6)
        time.sleep(0.05)
        assert len(arrived) == 6
