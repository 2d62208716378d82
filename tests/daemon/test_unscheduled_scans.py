"""A full scan that a poll starts plans repairs, and leaves the writes to the schedule."""

import pytest

from driftd.sim import Fault
from tests.daemon.test_new_commits import Checkout, report
from tests.daemon.test_page import page
from tests.daemon.test_polling import samples
from tests.daemon.test_stopping_writes import ENFORCE, writes
from tests.terraform.code.tree import resource


def new_commit(estate, checkout, daemon):
    checkout.commit(checkout.root("app", resource()))
    daemon.poll()


def outage(estate, checkout, daemon):
    estate.sim.faults.append(Fault("unavailable"))
    daemon.poll()
    estate.sim.faults.clear()
    for _ in range(4):
        daemon.poll()


def total(daemon, metric, *labels):
    found = (number for key, number in samples(daemon).items() if key[0] == metric and set(labels) <= set(key))
    return sum(found)


def planned(daemon):
    """Count the planned repairs in the report, on the page and in the metrics."""
    return [
        [action["result"] for action in report(daemon)["actions"]].count("planned"),
        [badge.text for badge in page(daemon).one("#repairs").all(".badge")].count("planned"),
        total(daemon, "driftd_last_scan_remediations", "planned"),
    ]


@pytest.mark.parametrize("event", [new_commit, outage])
@pytest.mark.parametrize(("mode", "written"), [("enforce", ["setLabels"]), ("dry-run", [])])
def test_a_repair_stays_planned_until_a_scheduled_scan(estate, event, mode, written):
    vm, checkout = estate.vm("vm", env="prod"), Checkout(estate)
    checkout.commit(checkout.root("app", resource()))
    daemon = checkout.daemon(remediation=ENFORCE | {"mode": mode})
    estate.world[vm]["labels"] = {"env": "dev"}
    for scans in (2, 3):
        event(estate, checkout, daemon)
        assert (total(daemon, "driftd_scans_total"), planned(daemon), writes(estate)) == (scans, [1, 1, 1], [])
    daemon.scan()
    assert (planned(daemon), writes(estate)) == ([0 if written else 1] * 3, written)
