"""How a write waits for its operation, and what that costs."""

import pytest

from driftd import Config
from driftd.gcp import writes
from driftd.gcp.calls import RawCall
from driftd.gcp.clients import Clients
from driftd.gcp.writes import ComputeWriter, Write
from driftd.model.errors import WriteError
from driftd.model.refs import Ref
from driftd.runtime.deadline import Deadline
from driftd.sim import Fault
from tests.estate import QUICK
from tests.repair import revert_estate as build
from tests.repair.repair_driver import results


def patch(shop, path, deadline, **settings):
    clients = Clients(Config(compute={"endpoint": shop.sim.url, **QUICK, **settings}).compute)
    write = Write("PATCH", path, {}, {"description": "new"}, "patch", takes_request_id=True)
    ComputeWriter(clients, deadline).send(Ref(path), write, may_hold_secrets=False)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between a write's requests, which are noted and not slept."""
    noted = []
    monkeypatch.setattr(writes, "time", type("Time", (), {"sleep": noted.append}))
    return noted


@pytest.mark.parametrize(("seconds", "cost"), [(5, 4), (30, 4), (120, 4), (300, 6)])
def test_a_slow_operation_costs_one_request_for_each_two_minutes(shop, seconds, cost):
    build.opened_firewall(shop.estate)
    shop.estate.scan()
    scan = len(shop.sim.requests)
    shop.sim.faults.append(Fault("slow-operation", seconds=seconds))
    assert (results(shop.fix()), len(shop.sim.requests) - 2 * scan) == ([("done", None)], cost)


def test_a_wait_that_returns_early_is_repeated_after_a_growing_pause(shop, pauses):
    shop.sim.faults += [Fault("slow-operation"), Fault("early-wait", times=7)]
    patch(shop, build.firewall(shop.estate), Deadline(600), backoff="1s")
    assert (pauses, len(shop.estate.asked("/wait"))) == ([0, 1, 2, 4, 8, 16, 16, 16], 8)


@pytest.mark.parametrize(("deadline", "timeout"), [(600, 130), (100, 100)])
def test_a_wait_may_outlast_the_request_timeout_but_not_the_deadline(shop, monkeypatch, deadline, timeout):
    send, timeouts = RawCall.send, []
    monkeypatch.setattr(RawCall, "send", lambda *arguments: timeouts.append(arguments[-1]) or send(*arguments))
    monkeypatch.setattr(Deadline, "remaining", deadline)
    shop.sim.faults.append(Fault("slow-operation"))
    patch(shop, build.firewall(shop.estate), Deadline(deadline), request_timeout="10s")
    assert timeouts == [10, timeout]


@pytest.mark.parametrize(
    ("fault", "said"), [("early-wait", "time ran out"), ("permission-denied", "Grant compute.globalOperations.get")]
)
def test_a_write_whose_end_is_not_seen_may_have_landed(shop, fault, said):
    deadline = Deadline(600)
    shop.sim.faults += [Fault("slow-operation"), Fault(fault, "*/wait")]
    if fault == "early-wait":
        shop.sim.on_request = lambda _, path: path.endswith("/wait") and deadline.shorten(0)
    with pytest.raises(WriteError, match=said) as raised:
        patch(shop, build.firewall(shop.estate), deadline)
    assert (raised.value.may_have_landed, len(shop.writes)) == (True, 1)


def test_an_organisations_operation_is_polled(shop, pauses):
    policy = "locations/global/firewallPolicies/123"
    shop.world[policy] = {"name": "123", "id": "123", "parent": "organizations/1", "rules": []}
    shop.sim.faults.append(Fault("slow-operation", seconds=15))
    write = Write("POST", f"{policy}/addRule", {}, {"priority": 1, "action": "deny"}, "addRule", takes_request_id=True)
    clients = Clients(Config(compute={"endpoint": shop.sim.url, **QUICK, "backoff": "1s"}).compute)
    ComputeWriter(clients, Deadline(600)).send(Ref(policy), write, may_hold_secrets=False)
    assert (pauses, [request.method for request in shop.sim.requests]) == ([1, 2, 4], ["POST", "GET", "GET", "GET"])
