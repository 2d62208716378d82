"""No write begins under settings that a reload or a stop has ended."""

import json
import os
import signal
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import pytest
import requests

from driftd import ConfigError
from driftd.daemon.lifecycle import running
from driftd.daemon.monitor import Monitor
from driftd.ledger.database import Database
from driftd.sim import Fault
from tests.daemon.test_daemon import held_up, settings
from tests.estate import stuck_pool
from tests.repair.repair_driver import POLICY
from tests.repair.test_emptied_pools import Race
from tests.running import daemon_process, metric, wait_for

ENFORCE = POLICY | {"mode": "enforce", "grace": "0s"}
DAILY = {"schedule": {"interval": "1d"}, "changes": {"poll": "never"}}


def enforcing(estate, remediation=None, **more):
    return settings(estate, **DAILY, remediation=ENFORCE | (remediation or {}), **more)


def drift(estate, *names):
    for name in names:
        estate.world[estate.vm(name, env="prod")]["labels"] = {"env": "dev"}


def writes(estate):
    return [request.path.rpartition("/")[2] for request in estate.sim.requests if request.is_write]


def scans_end(url, number):
    wait_for(lambda: metric(url, "driftd_scans_total") >= number)
    return requests.get(f"{url}/api/v1/report").json()


def broken():
    raise ConfigError("The file is wrong.")


@contextmanager
def first_write_held_up(estate):
    """Yields an event that is set once the first write has reached the API."""
    asked, released = threading.Event(), threading.Event()
    estate.sim.on_request = lambda _, path: "/set" in path and (asked.set(), released.wait(90))
    try:
        yield asked
    finally:
        released.set()


@contextmanager
def reloaded(estate, hold, load):
    """A daemon that was reloaded while ``hold`` kept its first scan waiting."""
    config = enforcing(estate)
    with (holding := ExitStack()), ExitStack() as stack:
        asked = holding.enter_context(hold(estate))
        daemon = stack.enter_context(running(config))
        assert asked.wait(90)
        daemon.reload(load)
        holding.close()
        yield daemon


@pytest.mark.parametrize(
    "change",
    [
        {"remediation": {"mode": "disabled"}},
        {"remediation": {"mode": "dry-run"}},
        {"remediation": {"actions": ["detach-pool"]}},
        {"remediation": {"match": ["other-*"]}},
        {"ignore": [{"check": "label-drift"}]},
    ],
)
def test_a_reload_while_a_scan_reads_stops_its_repairs(estate, change):
    drift(estate, "a")
    newer = enforcing(estate, **change)
    with reloaded(estate, held_up, lambda: newer) as daemon:
        scans_end(daemon.url, 2)
    assert writes(estate) == []


def test_a_baseline_that_grew_is_honoured_though_the_settings_are_the_same(estate, driftd):
    baseline = estate.folder / "baseline.yaml"
    driftd(*estate.arguments(), "--write-baseline", baseline)
    drift(estate, "a")
    driftd(*estate.arguments(), "--write-baseline", grown := estate.folder / "grown.yaml")
    config = enforcing(estate, baseline=baseline)
    with ExitStack() as stack:
        with held_up(estate) as asked:
            daemon = stack.enter_context(running(config))
            assert asked.wait(90)
            grown.replace(baseline)
            daemon.reload(lambda: config)
        assert [finding["status"] for finding in scans_end(daemon.url, 2)["findings"]] == ["ignored"]
    assert writes(estate) == []


def test_the_next_scan_makes_the_repairs_that_the_new_settings_allow(estate):
    drift(estate, "a", "b")
    newer = enforcing(estate, {"match": ["b"]})
    with reloaded(estate, held_up, lambda: newer) as daemon:
        scans_end(daemon.url, 2)
    assert [request.path.split("/")[-2] for request in estate.sim.requests if request.is_write] == ["b"]


@pytest.mark.parametrize("second", ["another repair", "the next step", "a retry", "a resend"])
def test_a_reload_during_one_write_stops_the_next(estate, second):
    if second == "the next step":
        stuck_pool(estate)
    else:
        drift(estate, "a", *["b"] * (second == "another repair"))
    if fault := {"a retry": "not-ready", "a resend": "unavailable"}.get(second):
        estate.sim.faults.append(Fault(fault, "*Labels", times=1))
    newer = enforcing(estate, {"mode": "disabled"})
    with reloaded(estate, first_write_held_up, lambda: newer) as daemon:
        scans_end(daemon.url, 2)
    assert len(writes(estate)) == 1


def test_after_a_refused_reload_nothing_is_written_until_one_is_accepted(estate):
    drift(estate, "a")
    with reloaded(estate, held_up, broken) as daemon:
        scans_end(daemon.url, 1)
        daemon.monitor.scan()
        [action] = scans_end(daemon.url, 2)["actions"]
        assert (action["result"], "reload was refused" in action["message"], writes(estate)) == ("refused", True, [])

        daemon.reload(lambda: daemon.config)
        scans_end(daemon.url, 3)
    assert writes(estate) == ["setLabels"]


def test_a_scan_that_outlives_the_daemon_writes_nothing(estate):
    drift(estate, "a")
    with held_up(estate) as asked, running(enforcing(estate)) as daemon:
        assert asked.wait(90)
    wait_for(lambda: daemon.monitor.published.ready)
    assert writes(estate) == []


def test_sighup_stops_writes_before_the_file_has_been_read(estate):
    """The file is a pipe, so the reload lasts until the test writes to it."""
    drift(estate, "a")
    config, log = estate.folder / "driftd.yaml", estate.folder / "log"
    states = [{"source": str(estate.save()), "ignore_changes_known": True}]
    config.write_text(json.dumps(DAILY | {"remediation": ENFORCE, "states": states}))
    with ExitStack() as stack:
        with held_up(estate) as asked:
            process, url = stack.enter_context(
                daemon_process(log, "serve", "--config", config, "--endpoint", estate.sim.url)
            )
            assert asked.wait(90)
            config.unlink()
            os.mkfifo(config)
            process.send_signal(signal.SIGHUP)
        [action] = scans_end(url, 1)["actions"]
    assert ("reload" in action["message"], writes(estate)) == (True, [])


def test_a_repair_that_should_be_undone_after_a_reload_says_so_and_writes_no_more(shop):
    Race(shop, "detach-pool")
    detach_theirs, estate = shop.sim.on_request, shop.estate
    shop.sim.clock = shop.sim.date = lambda: datetime.now(UTC)
    config = enforcing(estate)
    watcher = Monitor(config, Database(config.ledger))

    def reload_at_the_write(method, path):
        detach_theirs(method, path)
        if path.endswith("setTargetPools"):
            watcher.stop_writes("It was reloaded.")

    shop.sim.on_request = reload_at_the_write
    watcher.scan()
    [action] = json.loads(watcher.published.report)["actions"]
    assert (action["result"], writes(estate)) == ("failed", ["setTargetPools"])
    assert action["message"].startswith(f"Run `driftd undo {action['id']}` now.")
