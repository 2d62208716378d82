"""A ledger that is removed, emptied or rolled back under a running driftd."""

import shutil
from contextlib import closing

import pytest

from driftd.daemon.lifecycle import running
from driftd.engine.pipeline import Scanner
from driftd.ledger import journal
from driftd.repair import flows
from tests.repair.repair_driver import results
from tests.running import metric, next_scan, wait_for

ENFORCE = {"mode": "enforce", "grace": "0s"}
LOSSES = {
    "removed": lambda path, _: path.unlink(),
    "folder removed": lambda path, _: shutil.rmtree(path.parent),
    "emptied": lambda path, _: path.write_bytes(b""),
    "rolled back": lambda path, older: path.write_bytes(older),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_repairs_stop_even_after_a_restart_until_the_ledger_is_put_back(shop, lose):
    shop.drift("restore-labels")
    path, ledger = shop.timeline.ledger, shop.ledger
    older = path.read_bytes()
    with closing(Scanner(shop.config(policy=ENFORCE), ledger)) as scanner:

        def scan():
            return flows.scan_and_repair(scanner, ledger, shop.timeline.now)

        shop.undo(scan().actions[0].id)
        whole = path.read_bytes()
        lose(path, older)
        report = scan()
        assert (results(report), "driftd ack ledger" in report.notes[0]) == ([("refused", "ledger")], True)
        assert results(shop.daemon_scan(policy=ENFORCE)) == [("refused", "ledger")]
        path.write_bytes(whole)
        assert (results(scan()), len(shop.writes)) == ([("refused", "unattended")], 2)


def test_a_deletion_under_way_keeps_its_backup_and_is_the_last(shop):
    template = shop.drift("delete-template")
    shop.estate.template("second", managed=False)
    shop.sim.on_request = lambda method, _: method == "DELETE" and shop.timeline.ledger.unlink()
    report = shop.fix()
    assert results(report) == [("done", None), ("refused", "ledger")]
    assert (shop.undo(report.actions[0].id).result, template in shop.world) == ("done", True)


def test_an_entry_without_its_backup_is_not_undone(shop):
    shop.drift("delete-template")
    [done] = shop.fix().actions
    with shop.ledger.transaction() as connection:
        connection.execute("DELETE FROM journal")
        journal.save(connection, done)
    assert "no backup" in shop.undo(done.id).message


def test_the_daemon_alerts_until_the_loss_is_acknowledged(shop, driftd):
    shop.estate.vm("vm")
    daemon = {"ledger": shop.timeline.ledger, "listen": "127.0.0.1:0", "schedule": {"interval": "20ms"}}
    with running(shop.config(policy=ENFORCE, **daemon)) as server:
        next_scan(server.url)
        assert metric(server.url, "driftd_ledger_lost") == 0
        shop.timeline.ledger.unlink()
        wait_for(lambda: metric(server.url, "driftd_ledger_lost"))
        assert driftd("ack", "ledger", "--ledger", shop.timeline.ledger).code == 0
        next_scan(server.url)
        assert metric(server.url, "driftd_ledger_lost") == 0


def test_a_loss_during_the_last_write_is_in_the_report(shop):
    shop.drift("delete-template")
    shop.sim.on_request = lambda method, _: method == "DELETE" and shop.timeline.ledger.unlink()
    assert "driftd ack ledger" in shop.fix().notes[0]
