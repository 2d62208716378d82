"""``driftd ignore`` against a daemon's polls and repairs."""

from datetime import timedelta

import pytest

from driftd.ledger import ignores
from driftd.model.memory import LEDGER_LOST
from driftd.sim import Fault
from tests.daemon.watch.following import POLL, following
from tests.estate import labelled, lock
from tests.repair.repair_driver import results
from tests.triage.accepting import drifted_vm, ignore


def status(daemon):
    """Which the report and the ledger must agree on."""
    [finding] = daemon.report.findings
    assert daemon.records[finding.id].finding.status is finding.status
    return finding.status


@pytest.mark.parametrize("ending", ["removed", "expired"])
@pytest.mark.parametrize("earlier", ["open", "absorbed"])
def test_the_next_poll_takes_up_an_ignore_and_its_end_with_no_read(shop, ending, earlier, caplog):
    caplog.set_level("INFO", "driftd")
    vm = drifted_vm(shop.estate)
    with following(shop) as daemon:
        if earlier == "absorbed":
            shop.estate.attributes(vm).update(labelled(env="dev"))
            shop.estate.save(serial=2)
            daemon.scan()
        before = daemon.report.findings
        finding_id = ignore(shop.timeline, daemon.report, POLL * (2 if ending == "expired" else 99))
        assert (daemon.poll(), status(daemon)) == ([], "ignored")
        assert (caplog.messages.count("finding ignored"), caplog.messages.count("finding ended")) == (1, 0)
        if ending == "removed":
            ignores.remove(shop.ledger, finding_id)
        assert (daemon.poll(), status(daemon), daemon.report.findings) == ([], earlier, before)


def test_a_poll_needs_neither_the_api_nor_an_idle_state(shop):
    drifted_vm(shop.estate)
    with following(shop) as daemon:
        lock(shop.estate)
        shop.sim.faults.append(Fault("permission-denied"))
        ignore(shop.timeline, daemon.report)
        daemon.poll()
        assert status(daemon) == "ignored"


def test_a_partial_scan_keeps_an_ignore_until_the_values_change(shop):
    vm = drifted_vm(shop.estate)
    with following(shop) as daemon:
        ignore(shop.timeline, daemon.report)
        daemon.edit(vm, labels={"env": "dev"})
        assert (bool(daemon.poll()), status(daemon)) == (True, "ignored")
        daemon.edit(vm, labels={"env": "test"})
        daemon.poll()
        daemon.poll()
        assert (status(daemon), daemon.report.findings[0].message.count("changed since")) == ("open", 1)


def test_a_lost_ledger_opens_its_ignored_findings_and_says_why(shop):
    drifted_vm(shop.estate)
    with following(shop) as daemon:
        ignore(shop.timeline, daemon.report)
        daemon.poll()
        shop.timeline.ledger.unlink()
        daemon.poll()
        assert (daemon.report.findings[0].status, daemon.report.notes) == ("open", (LEDGER_LOST,))


@pytest.mark.parametrize("action", ["restore-labels", "delete-template", "remove-pool-member"])
def test_an_ignore_stops_a_repair_that_is_already_planned(shop, action):
    shop.drift(action)
    planned = shop.daemon_scan(mode="dry-run")
    report = shop.fix(meanwhile=lambda: ignore(shop.timeline, planned))
    assert (results(report), shop.writes) == ([("refused", "evidence")], [])
    assert "ignored" in report.actions[0].message


def test_an_ignore_during_the_write_is_told_of_it(shop):
    shop.drift("restore-labels")
    finding, added = shop.daemon_scan(mode="dry-run").findings[0], []
    shop.sim.on_request = lambda _, path: (
        path.endswith("Labels") and added.append(ignores.add(shop.ledger, finding.id, POLL, None, shop.timeline.now))
    )
    [action] = shop.fix().actions
    assert added[0].repairs_under_way == [action.id]


def test_the_daemon_repairs_only_a_whole_grace_after_the_ignore_ends(shop):
    shop.drift("restore-labels")
    ignore(shop.timeline, shop.daemon_scan(), timedelta(days=2))
    assert results(shop.daemon_scan(after=timedelta(days=1))) == []
    assert results(shop.daemon_scan(after=timedelta(days=1))) == [("refused", "unattended")]
    assert results(shop.daemon_scan(after=timedelta(days=1))) == [("done", None)]
