"""What the daemon's page says beyond its last report: repairs, ended findings, and what it remembers."""

import json
from datetime import UTC, datetime

import pytest

from driftd.daemon.watch.partial import PartialScans
from driftd.ledger.database import Database
from driftd.sim import Fault
from tests.daemon.test_daemon import monitor
from tests.estate import API, labelled, stuck_pool
from tests.repair.repair_driver import ACTIONS, POLICY
from tests.report.test_html import listed, parse

ENFORCE = POLICY | {"mode": "enforce", "grace": "0s", "template_min_age": "0s"}


def page(daemon, **query):
    return parse(daemon.published.page.render(query, datetime.now(UTC)))


def reported(daemon):
    return json.loads(daemon.published.report)


def test_a_repair_by_hand_is_listed_though_remediation_is_off_and_its_finding_then_ends(estate, driftd):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    daemon = monitor(estate)
    daemon.scan()
    [key], edition = [each["id"] for each in reported(daemon)["findings"]], daemon.published.page.edition()
    daemon.poll()
    assert (daemon.published.page.edition(), page(daemon).all("#repairs")) == (edition, [])

    ledger = estate.folder / "ledger.db"
    assert driftd("fix", *estate.arguments()[1:], "--ledger", ledger, "--finding", key, "--apply", "--yes").code == 0
    daemon.poll()
    assert daemon.published.page.edition() != edition
    for each in (daemon, monitor(estate)):
        assert page(each).one("#repairs").one("li").text.startswith("done restore-labels projects/acme/")
        assert page(each).one("#ended").one("a").attributes["href"] == f"?q={key}#finding-{key}"
        card = page(each, q=key).one(f"#finding-{key}").text
        assert all(words in card for words in ("This finding ended", "Repair restore-labels", "1 label drifted"))
    assert page(daemon, q="0" * 12).one("#no-match").text.startswith("No finding has this ID.")


def test_a_finding_that_comes_back_is_no_longer_listed_as_ended(estate):
    vm, daemon, seen = estate.world[estate.vm("vm", env="prod")], monitor(estate), []
    for value in ("dev", "prod", "dev"):
        vm["labels"] = {"env": value}
        daemon.scan()
        seen.append((listed(page(daemon)), bool(page(daemon).all("#ended"))))
    assert seen == [(["vm"], False), ([], True), (["vm"], False)]


def test_a_link_to_a_finding_that_ended_by_getting_worse_leads_to_the_worse_one(estate):
    estate.world[vm := estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    (daemon := monitor(estate)).scan()
    [mild] = reported(daemon)["findings"]
    del estate.world[vm]
    daemon.scan()
    [worse], told = reported(daemon)["findings"], page(daemon, q=mild["id"]).one(".successor")
    assert told.text == "critical Its resource has another finding, which is open: resource-missing."
    assert told.one("a").attributes["href"].startswith(f"?q={worse['id']}#")


def test_a_lost_ledger_is_told_above_a_verdict_that_has_lost_its_absorbed_findings(estate):
    estate.world[vm := estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    (daemon := monitor(estate)).scan()
    estate.attributes(vm).update(labelled(env="dev"))
    estate.save(serial=2)
    (estate.folder / "ledger.db").unlink()
    daemon.scan()
    assert page(daemon).one("#doubts").text.startswith("The ledger was lost")
    assert "clean" not in page(daemon).one("#verdict").attributes["class"]


@pytest.mark.parametrize(("action", "poll"), [*((action, "15s") for action in ACTIONS), ("detach-pool", None)])
def test_a_finding_ends_with_the_scan_that_repairs_it(estate, shop, action, poll):
    estate.sim.clock = estate.sim.date = lambda: datetime.now(UTC)
    shop.drift("detach-pool" if action == "remove-pool-member" else action)
    if action == "remove-pool-member":
        monitor(estate).scan()
        estate.world["projects/acme/regions/us-central1/instanceGroupManagers/web"]["targetPools"] = []
    daemon = monitor(estate, remediation=ENFORCE, changes={"poll": poll})
    daemon.scan()
    [repair] = reported(daemon)["actions"]
    assert (repair["action"], repair["result"]) == (action, "done")
    assert [each for each in reported(daemon)["findings"] if each["severity"] != "info"] == []
    assert "This finding ended" in page(daemon, q=repair["finding_id"]).one("article").text
    assert repair["finding_id"].encode() not in daemon.published.metrics


@pytest.mark.parametrize("fault", ["api", "bug"])
def test_a_repair_that_cannot_be_read_again_is_reported_and_its_finding_stays(estate, monkeypatch, fault):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    run = PartialScans.run

    def failing(*arguments):
        estate.sim.faults.append(Fault("permission-denied"))
        return run(*arguments) if fault == "api" else 1 / 0

    monkeypatch.setattr(PartialScans, "run", failing)
    daemon = monitor(estate, remediation=ENFORCE)
    daemon.scan()
    assert ([each["result"] for each in reported(daemon)["actions"]], listed(page(daemon))) == (["done"], ["vm"])


def test_after_a_restart_the_page_lists_the_ledgers_findings_as_unconfirmed(estate):
    pool, group = stuck_pool(estate)
    estate.world[estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    monitor(estate).scan()
    estate.attributes(group)["target_pools"] = [API + pool]
    (daemon := monitor(estate)).scan()
    restarted = page(monitor(estate))
    before, after = ([each.text for each in shown.all(".advice")] for shown in (page(daemon), restarted))
    assert before == after
    assert "--ledger" in after[0]
    assert listed(restarted) == ["web", "vm"]
    assert "The ledger has 2 findings" in restarted.one("#verdict").text
    assert all("Not confirmed since the restart" in card.text for card in restarted.all("article"))

    with Database(estate.folder / "ledger.db").transaction() as connection:
        connection.execute("UPDATE findings SET record = json_remove(record, '$.reported')")
    upgraded = page(monitor(estate))
    assert (listed(upgraded), upgraded.all(".command")) == (["web", "vm"], [])
