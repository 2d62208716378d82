import logging
import signal
import socket
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
import requests

from driftd import Config, ConfigError
from driftd.daemon.lifecycle import running
from driftd.daemon.monitor import Monitor
from driftd.daemon.scheduler import Scheduler
from driftd.ledger.database import Database
from driftd.sim import Fault
from tests.estate import API, QUICK, stuck_pool
from tests.running import daemon_process, events, metric, next_scan, wait_for

OPEN = {"check": "target-pool-still-attached", "status": "open"}


def settings(estate, **more):
    basics = {
        "states": [{"source": str(estate.save()), "ignore_changes_known": True}],
        "compute": {"endpoint": estate.sim.url, **QUICK},
        "ledger": estate.folder / "ledger.db",
        "listen": "127.0.0.1:0",
        "schedule": {"interval": "20ms"},
    }
    return Config(**basics | more)


def monitor(estate, **more):
    config = settings(estate, **more)
    return Monitor(config, Database(config.ledger))


@contextmanager
def held_up(estate):
    """The API answers nothing until the block ends. Yields an event that is set once a scan is waiting."""
    asked, released = threading.Event(), threading.Event()
    estate.sim.on_request = lambda *_: (asked.set(), released.wait(90))
    try:
        yield asked
    finally:
        released.set()


def status(url):
    return requests.get(url).status_code


def test_it_is_healthy_at_once_ready_after_a_scan_and_runs_one_scan_at_a_time(estate):
    estate.template("t")
    with held_up(estate) as asked, running(settings(estate)) as server:
        asked.wait(90)
        assert [status(server.url + path) for path in ("/healthz", "/metrics", "/", "/readyz", "/api/v1/report")] == [
            *(200, 200, 200),
            *(503, 503),
        ]
        assert metric(server.url, "driftd_scans_total") == 0
    # The scheduler fell due many times meanwhile, but only that one scan ever asked.
    assert len(wait_for(lambda: estate.sim.requests)) == 1


def test_routes_are_read_only_and_never_call_google(estate):
    stuck_pool(estate)
    with running(settings(estate, schedule={"cron": "@yearly"})) as server:
        wait_for(lambda: status(f"{server.url}/readyz") == 200)
        calls = len(estate.sim.requests)
        assert requests.get(f"{server.url}/api/v1/report").json()["findings"][0]["first_seen"]
        assert "target-pool-still-attached" in requests.get(f"{server.url}/?severity=critical").text
        assert metric(server.url, "driftd_findings", **OPEN) == 1
        assert metric(server.url, "driftd_finding_first_seen_timestamp_seconds", **OPEN) > 0
        assert (requests.post(f"{server.url}/").status_code, status(f"{server.url}/nope")) == (405, 404)
        assert requests.head(f"{server.url}/metrics").content == b""
    assert len(estate.sim.requests) == calls


def test_an_outage_keeps_findings_open_and_the_daemon_healthy(estate):
    stuck_pool(estate)
    with running(settings(estate)) as server:
        next_scan(server.url)
        estate.sim.faults.append(Fault("unavailable"))
        assert next_scan(server.url)["complete"] is False
        assert (metric(server.url, "driftd_findings", **OPEN), status(f"{server.url}/healthz")) == (1, 200)
        assert metric(server.url, "driftd_scan_gaps", reason="api-error", accepted="false") > 0
        assert metric(server.url, "driftd_last_complete_scan_timestamp_seconds", project="acme") > 0


def test_a_failing_scan_is_counted_and_the_next_one_runs(estate):
    estate.vm("vm")
    with running(settings(estate, projects=["later"])) as server:
        wait_for(lambda: metric(server.url, "driftd_scans_total", result="failed"))
        assert "No state mentions project later" in requests.get(server.url).text
        assert metric(server.url, "driftd_last_scan_timestamp_seconds") == 0
        estate.project = "later"
        estate.vm("vm")
        estate.save()
        assert wait_for(lambda: metric(server.url, "driftd_scans_total", result="complete"))


def test_after_a_restart_findings_are_served_before_the_first_scan_ends(estate):
    stuck_pool(estate)
    monitor(estate).scan()
    assert b'check="target-pool-still-attached",project="acme",severity="critical",status="open"} 1.0' in (
        monitor(estate).published.metrics
    )


def test_health_fails_when_the_scheduler_is_dead_or_a_scan_is_stuck(estate):
    estate.vm("vm")
    schedule = Scheduler(settings(estate, schedule={"interval": "1d"}), watched := monitor(estate))
    with held_up(estate) as asked:
        schedule.start()
        asked.wait(90)
        assert (schedule.trouble(), schedule.trouble(timedelta(minutes=13))) == (None, "a scan is stuck")
    wait_for(lambda: watched.scanning_since is None)
    assert schedule.trouble(timedelta(days=2)) == "the scheduler has stopped"
    schedule.stop()
    assert schedule.trouble() == "the scheduler has stopped"


def test_a_scan_logs_one_summary_and_one_line_per_finding_that_opens_or_ends(estate, caplog):
    pool, group = stuck_pool(estate, size=0)
    watched = monitor(estate)

    def logged():
        caplog.clear()
        with caplog.at_level(logging.INFO, "driftd"):
            watched.scan()
        return caplog.messages

    assert (logged(), logged()) == (["finding opened", "scan ended"], ["scan ended"])
    estate.attributes(group)["target_pools"] = [API + pool]
    estate.save()
    assert logged() == ["finding absorbed", "scan ended"]
    estate.world[group]["targetPools"] = []
    assert logged() == ["finding ended", "scan ended"]


def test_an_unchanged_state_is_not_read_again(estate, caplog):
    estate.vm("vm")
    watched = monitor(estate)
    with caplog.at_level(logging.DEBUG, "driftd"):
        watched.scan()
        watched.scan()
        assert caplog.messages.count("state read") == 1
        estate.save(serial=22)
        watched.scan()
        assert caplog.messages.count("state read") == 2


def test_detailed_series_are_capped_at_the_most_severe_thousand(estate):
    for number in range(1100):
        estate.world[estate.vm(f"vm-{number}")]["labels"] = {"extra": "x"}
    stuck_pool(estate)
    watched = monitor(estate)
    watched.scan()
    detailed = [line for line in watched.published.metrics.splitlines() if line.startswith(b"driftd_finding_first")]
    assert (len(detailed), sum(b"critical" in line for line in detailed)) == (1000, 1)


def test_stdin_and_a_taken_port_are_refused(estate):
    with pytest.raises(ConfigError, match="Standard input"):
        monitor(estate, states=["-"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = settings(estate, listen=f"127.0.0.1:{taken.getsockname()[1]}")
        with pytest.raises(ConfigError, match="Cannot listen"), running(config):
            pass


def test_sigterm_ends_it_without_waiting_for_the_scan(estate):
    estate.vm("vm")
    log = estate.folder / "log"
    with held_up(estate) as asked, daemon_process(log, "serve", *estate.arguments()[1:]) as (process, _):
        asked.wait(90)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        assert [event["event"] for event in events(log)] == ["listening", "stopped"]


def test_the_demo_serves_its_page(tmp_path):
    with daemon_process(tmp_path / "log", "demo", "--serve") as (process, url):
        wait_for(lambda: status(f"{url}/readyz") == 200)
        page = requests.get(url).text
        process.terminate()
        assert ("simulated" in page, "legacy-lb" in page, process.wait(30)) == (True, True, 0)
