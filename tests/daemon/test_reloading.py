"""SIGHUP."""

import json
import signal
from datetime import timedelta

import pytest

from driftd.daemon.lifecycle import running
from tests.daemon.test_daemon import held_up, settings
from tests.estate import stuck_pool
from tests.running import daemon_process, events, metric, wait_for

DAILY = {"schedule": {"interval": "1d"}}
IGNORING = {"ignore": [{"check": "target-pool-still-attached"}]}


def open_after(url, scans):
    wait_for(lambda: metric(url, "driftd_scans_total") >= scans)
    return metric(url, "driftd_findings", status="open", check="target-pool-still-attached")


def test_sighup_takes_a_good_config_and_scans_at_once_and_survives_a_bad_one(estate):
    stuck_pool(estate)
    config, log = estate.folder / "driftd.yaml", estate.folder / "log"
    config.write_text(json.dumps(DAILY))
    with daemon_process(log, "serve", "--config", config, *estate.arguments()[1:]) as (process, url):
        assert open_after(url, 1) == 1

        config.write_text("schedule: [")
        process.send_signal(signal.SIGHUP)
        [refusal] = wait_for(lambda: [event for event in events(log) if event["event"] == "config refused"])
        assert (refusal["level"], str(config) in refusal["cause"]) == ("error", True)

        config.write_text(json.dumps(DAILY | IGNORING))
        process.send_signal(signal.SIGHUP)
        assert (open_after(url, 2), metric(url, "driftd_scans_total")) == (0, 2)


def test_a_reload_during_a_scan_is_followed_by_another_under_the_new_settings(estate):
    stuck_pool(estate)
    with running(settings(estate, **DAILY)) as daemon:
        assert open_after(daemon.url, 1) == 1
        with held_up(estate) as asked:
            daemon.reload(lambda: settings(estate, **DAILY))
            asked.wait(90)
            daemon.reload(lambda: settings(estate, **DAILY, **IGNORING))
        assert open_after(daemon.url, 3) == 0


def test_a_scan_under_way_keeps_the_time_that_its_own_settings_allowed(estate):
    estate.vm("web")
    with held_up(estate) as asked, running(settings(estate, **DAILY, timeout="1h")) as daemon:
        asked.wait(90)
        daemon.reload(lambda: settings(estate, **DAILY, timeout="1m"))
        assert [daemon.schedule.trouble(timedelta(minutes=n)) for n in (30, 90)] == [None, "a scan is stuck"]


def test_sighup_ends_the_demo_which_has_nothing_to_reload(tmp_path):
    with daemon_process(tmp_path / "log", "demo", "--serve") as (process, _):
        process.send_signal(signal.SIGHUP)
        assert process.wait(30) == 0


def test_the_new_schedule_is_followed(estate):
    stuck_pool(estate)
    with running(settings(estate, **DAILY)) as daemon:
        daemon.reload(lambda: settings(estate, schedule={"interval": "20ms"}))
        assert open_after(daemon.url, 5) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"listen": "127.0.0.1:1"}, "Only a restart can change listen"),
        ({"shard": "0/2"}, "Only a restart can change shard"),
        ({"ledger": "other.db"}, "Only a restart can change ledger"),
        ({"states": []}, "names no states"),
        ({"states": ["-"]}, "Standard input"),
        ({"checks": {"disable": ["*"]}}, "Every check is disabled"),
    ],
)
def test_settings_that_a_running_daemon_cannot_take_are_refused_whole(estate, caplog, change, cause):
    stuck_pool(estate)
    with running(settings(estate)) as daemon:
        daemon.reload(lambda: settings(estate, **IGNORING, **change))

        [refusal] = [record for record in caplog.records if record.message == "config refused"]
        assert cause in refusal.cause
        assert open_after(daemon.url, metric(daemon.url, "driftd_scans_total") + 2) == 1
