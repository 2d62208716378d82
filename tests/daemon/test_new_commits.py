"""The daemon follows a checkout that is swapped as git-sync swaps it."""

import json
import shutil

import pytest

from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.terraform.code.repository import Repository
from tests.checks.compute.test_access import open_rule
from tests.daemon.test_daemon import monitor
from tests.daemon.test_stopping_writes import ENFORCE, drift, writes
from tests.estate import DRIFT_ONLY
from tests.terraform.code.tree import backend, resource, write


class Checkout:
    def __init__(self, estate):
        self.estate, self.link, self.commits = estate, estate.folder / "git" / "repo", 0
        self.error = self.link.with_name("error")

    def commit(self, files):
        """Move the link to a new worktree, and delete the old one at once."""
        self.commits, old = self.commits + 1, self.link.resolve()
        tree = write(self.link.parent / ".worktrees" / f"{self.commits:040x}", {".git": "", **files})
        (new := self.link.with_name("new")).symlink_to(tree)
        new.rename(self.link)
        if self.commits > 1:
            shutil.rmtree(old)

    def root(self, name, code):
        """The files of a root whose state is kept outside the checkout, and has what the estate declares."""
        state = self.estate.save(f"states/{name}.tfstate", lineage=name)
        return {f"{name}/main.tf": backend("local", path=str(state)) + code}

    def daemon(self, **more):
        daemon = monitor(
            self.estate,
            states=[],
            repos=[{"path": self.link, "sync_error_file": self.error}],
            checks=DRIFT_ONLY,
            **more,
        )
        daemon.scan()
        return daemon


@pytest.fixture
def checkout(estate):
    return Checkout(estate)


def report(daemon):
    return json.loads(daemon.published.report)


def polled(daemon):
    daemon.poll()
    return report(daemon)


def statuses(report):
    return [(each["check"], each["status"]) for each in report["findings"]]


def test_a_later_roots_own_firewall_is_not_unmanaged_and_a_removed_root_is_dropped(estate, checkout):
    rule = open_rule(estate)
    checkout.commit(first := checkout.root("app", resource()))
    daemon = checkout.daemon()
    assert statuses(report(daemon)) == [("firewall-unmanaged", "open")]
    estate.resources = []
    estate.declare("firewall", rule)
    later = checkout.root("edge", resource("rule", kind="google_compute_firewall"))
    checkout.commit(first | later)
    after = polled(daemon)
    assert (after["findings"], after["gaps"], "edge.tfstate" in str(after)) == ([], [], True)
    checkout.commit(later)
    after = polled(daemon)
    assert (after["gaps"], "app.tfstate" in str(after)) == ([], False)


@pytest.mark.parametrize("is_swapped", [True, False], ids=["swapped", "edited in place"])
def test_a_poll_takes_up_new_code_and_otherwise_runs_no_full_scan(estate, checkout, is_swapped):
    drift(estate, "vm")
    checkout.commit(checkout.root("app", resource()))
    daemon = checkout.daemon()
    before = report(daemon)
    assert (statuses(before), polled(daemon)["started_at"]) == ([("label-drift", "open")], before["started_at"])
    files = checkout.root("app", "\n" + resource("vm", "[labels]"))
    checkout.commit(files) if is_swapped else write(checkout.link, files)
    [old], [new] = before["findings"], polled(daemon)["findings"]
    assert (new["id"], new["status"], new["location"]["line"]) == (old["id"], "ignored", old["location"]["line"] + 1)


def test_a_state_inside_the_checkout_stays_the_same_state(estate, checkout):
    drift(estate, "vm")
    estate.vm("released")
    checkout.commit({"main.tf": resource(), "terraform.tfstate": estate.save().read_text()})
    daemon = checkout.daemon()
    [old] = report(daemon)["findings"]
    estate.resources.pop()
    checkout.commit({"main.tf": resource(), "terraform.tfstate": estate.save(serial=2).read_text()})
    after = polled(daemon)
    assert (after["gaps"], after["findings"][0]["first_seen"]) == ([], old["first_seen"])
    with Database(estate.folder / "ledger.db").transaction() as connection:
        assert [each.key for each in tables.load_states(connection)] == [str(checkout.link / "terraform.tfstate")]


def test_a_checkout_that_is_not_there_yet_is_a_gap_until_the_poll_after_it_comes(estate, checkout):
    estate.vm("vm")
    daemon = checkout.daemon()
    assert [gap["source"] for gap in report(daemon)["gaps"]] == [str(checkout.link)]
    checkout.commit(checkout.root("app", resource()))
    assert polled(daemon)["complete"]


def test_no_repair_rests_on_code_that_was_replaced_during_the_scan(estate, checkout):
    drift(estate, "vm")
    checkout.commit(checkout.root("app", resource()))
    ignoring = checkout.root("app", resource("vm", "[labels]"))
    once = iter([ignoring])
    estate.sim.on_request = lambda *_: (files := next(once, None)) and checkout.commit(files)
    daemon = checkout.daemon(remediation=ENFORCE)
    [action] = report(daemon)["actions"]
    assert (action["result"], "repository has changed" in action["message"]) == ("refused", True)
    assert (statuses(polled(daemon)), writes(estate)) == ([("label-drift", "ignored")], [])


def test_a_failing_sync_is_a_gap_and_holds_repairs_back_until_it_ends(estate, checkout):
    drift(estate, "vm")
    checkout.commit(checkout.root("app", resource()))
    checkout.error.touch()
    daemon = checkout.daemon(remediation=ENFORCE)
    [gap] = report(daemon)["gaps"]
    assert ("may be out of date" in gap["message"], writes(estate)) == (True, [])
    checkout.error.unlink()
    assert (polled(daemon)["gaps"], writes(estate)) == ([], [])
    daemon.scan()
    assert writes(estate) == ["setLabels"]


@pytest.mark.parametrize(("swaps", "is_complete"), [(1, True), (9, False)])
def test_a_checkout_that_is_swapped_while_it_is_read_is_read_again(estate, checkout, monkeypatch, swaps, is_complete):
    estate.vm("vm")
    checkout.commit(files := checkout.root("app", resource()))
    daemon, read, waiting = checkout.daemon(), Repository.__init__, [files] * swaps

    def read_and_swap(*arguments, **options):
        if waiting:
            (checkout.link / "app" / "main.tf").unlink()
        read(*arguments, **options)
        if waiting:
            checkout.commit(waiting.pop())

    monkeypatch.setattr(Repository, "__init__", read_and_swap)
    daemon.scan()
    after = report(daemon)
    assert (after["complete"], "changed each time" in str(after["gaps"])) == (is_complete, not is_complete)
