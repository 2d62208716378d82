import threading
import time

import pytest

from driftd.config.schema import Compute
from driftd.gce import calls
from driftd.gce.clients import Clients
from driftd.gce.failures import Subject
from driftd.runtime.deadline import Deadline
from driftd.runtime.rate_limit import RateLimiter
from driftd.sim import Fault
from tests.estate import found, reasons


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
def test_a_stalled_project_does_not_hold_up_anothers_follow_ups(estate, concurrency):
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
    monkeypatch.setattr(calls, "_STALLED", 0.001)
    caller = calls.Caller(Clients(Compute(endpoint=estate.sim.url, concurrency=1)), Deadline(60), RateLimiter(10**6))
    call = calls.RawCall("GET", "projects/acme/global/images", Subject("acme", "images", "compute.images.list"))
    second = threading.Thread(target=caller.make, args=(call, len))

    def decode_slowly(_):
        second.start()
        time.sleep(0.1)
        return len(estate.sim.requests)

    assert caller.make(call, decode_slowly) == 1
    second.join()
