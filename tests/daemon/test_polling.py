"""The daemon between scheduled scans: what its routes, metrics and log show of polls."""

import json
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from driftd.daemon.lifecycle import running
from driftd.daemon.watch.partial import PartialScans
from driftd.engine.pipeline import Scanner
from driftd.sim import Fault
from tests.daemon.test_daemon import monitor, settings
from tests.estate import stuck_pool
from tests.repair.repair_driver import POLICY
from tests.running import daemon_process, events, metric, wait_for

HOURLY = {"interval": "1h"}
MARKUP = '<img src=x onerror="alert(1)">\n\x1b[31m"} 1@example.com'


def samples(daemon):
    families = text_string_to_metric_families(daemon.published.metrics.decode())
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


def edit(estate, path, value="dev", **more):
    estate.world[path]["labels"] = {"env": value}
    estate.sim.record(path, "setLabels", **more)


def test_an_hourly_daemon_reports_an_edit_after_a_poll_and_its_caller_stays_text(estate):
    vm, config, log = estate.vm("vm", env="prod"), estate.folder / "driftd.yaml", estate.folder / "log"
    config.write_text(json.dumps({"schedule": HOURLY, "changes": {"poll": "100ms"}}))
    arguments = ["serve", *estate.arguments()[1:], "--config", config, "--ledger", estate.folder / "ledger.db"]
    with daemon_process(log, *arguments) as (_, url):
        wait_for(lambda: metric(url, "driftd_polls_total"))
        edit(estate, vm, caller=MARKUP)
        wait_for(lambda: metric(url, "driftd_findings", check="label-drift", status="open"))
        [finding] = requests.get(f"{url}/api/v1/report").json()["findings"]
        page, metrics = requests.get(url).text, requests.get(f"{url}/metrics").text
        assert metric(url, "driftd_scans_total") == 1
    [opened] = [event for event in events(log) if event["event"] == "finding opened"]
    assert finding["changed_by"][0]["principal"] == opened["changed_by"][0]["principal"] == MARKUP
    assert ("&lt;img src=x" in page, "<img src=x" in page, "\x1b" in page + log.read_text()) == (True, False, False)
    assert "example.com" not in metrics


def test_a_partial_scan_moves_only_its_own_metrics(estate):
    vm = estate.vm("vm", env="prod")
    estate.project = "far"
    stuck_pool(estate)
    daemon = monitor(estate)
    daemon.scan()
    before = samples(daemon)
    edit(estate, vm)
    daemon.poll()
    moved = {key for key, _ in samples(daemon).items() ^ before.items()}
    findings = {key for key in moved if "_finding" in key[0]}
    assert [{"label-drift", "acme"} <= set(key) for key in findings] == [True] * 4
    assert {key[0].removeprefix("driftd_") for key in moved - findings} == {
        *("api_requests_total", "polls_total", "partial_scans_total"),
        *("feed_age_seconds", "feed_failures_total", "feed_last_read_timestamp_seconds"),
    }


def test_the_feeds_age_grows_while_it_fails(estate, monkeypatch):
    estate.vm("vm")
    daemon = monitor(estate)
    daemon.scan()
    daemon.poll()
    read_at = samples(daemon)["driftd_feed_last_read_timestamp_seconds", "acme"]
    monkeypatch.setattr(time, "time", lambda: read_at + 100)
    estate.sim.faults.append(Fault("permission-denied", "*/operations"))
    daemon.poll()
    now = samples(daemon)
    assert (now["driftd_feed_age_seconds",], now["driftd_feed_failures_total", "acme"]) == (pytest.approx(100), 1)
    assert json.loads(daemon.published.report)["complete"] is True
    assert "compute.globalOperations.list" in json.loads(daemon.published.report)["notes"][0]
    estate.sim.faults.clear()
    daemon.poll()
    assert (samples(daemon)["driftd_feed_age_seconds",], json.loads(daemon.published.report)["notes"]) == (0, [])


@pytest.mark.parametrize("never", [None, "never"])
def test_polling_can_be_turned_off(estate, never):
    estate.vm("vm")
    with running(settings(estate, changes={"poll": never})) as server:
        wait_for(lambda: metric(server.url, "driftd_scans_total") >= 3)
        assert "\ndriftd_feed_age_seconds " not in requests.get(f"{server.url}/metrics").text
        assert (metric(server.url, "driftd_polls_total"), estate.asked("/operations")) == (0, [])


def test_a_partial_scan_that_fails_is_counted_and_the_scheduled_one_makes_up_for_it(estate, monkeypatch):
    vm = estate.vm("vm", env="prod")
    daemon = monitor(estate)
    daemon.scan()
    monkeypatch.setattr(PartialScans, "run", lambda *_: 1 / 0)
    edit(estate, vm)
    daemon.poll()
    assert samples(daemon)["driftd_partial_scans_total", "failed"] == 1
    daemon.scan()
    assert len(json.loads(daemon.published.report)["findings"]) == 1


def test_polls_do_not_freshen_the_report_of_a_scan_that_failed(estate, monkeypatch):
    vm = estate.vm("vm", env="prod")
    daemon = monitor(estate)
    daemon.scan()
    monkeypatch.setattr(Scanner, "run", lambda *_, **__: 1 / 0)
    daemon.scan()
    failed = daemon.published
    edit(estate, vm)
    daemon.poll()
    assert daemon.published is failed


def test_the_page_still_lists_a_repair_whose_finding_a_poll_has_ended(estate):
    edit(estate, vm := estate.vm("vm", env="prod"))
    estate.world[vm]["labelFingerprint"] = "first"
    more = {
        "schedule": HOURLY,
        "changes": {"poll": "100ms"},
        "remediation": POLICY | {"mode": "enforce", "grace": "0s"},
    }
    with running(settings(estate, **more)) as server:
        wait_for(lambda: metric(server.url, "driftd_partial_scans_total"))
        assert requests.get(f"{server.url}/api/v1/report").json()["findings"] == []
        assert "restore-labels" in requests.get(server.url).text
