"""Scans go on, and health tells the truth, whatever the log, the clock and the clients do."""

import logging
import resource
import socket
import sys
import time
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import pytest

from driftd import ConfigError
from driftd.daemon.lifecycle import running
from driftd.daemon.scheduler import Scheduler
from driftd.daemon.server import MAX_CONNECTIONS
from driftd.runtime import logs
from tests.daemon.test_daemon import monitor, settings, status
from tests.running import daemon_process, metric, next_scan, wait_for

SCHEDULES = [{"interval": "1h"}, {"cron": "0 * * * *"}]


@pytest.fixture
def wall_clock(monkeypatch):
    """Set its ``shift`` to move the time of day that the scheduler sees."""

    class WallClock(datetime):
        shift = timedelta(0)

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.shift

    for module in ("apscheduler.schedulers.base", "driftd.daemon.scheduler"):
        monkeypatch.setattr(f"{module}.datetime", WallClock)
    return WallClock


def scans(url):
    return metric(url, "driftd_scans_total")


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=90)


def test_scans_go_on_when_the_log_cannot_be_written(estate, monkeypatch):
    estate.vm("vm")
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    logs.configure("info")
    with running(settings(estate)) as server:
        monkeypatch.setattr(sys, "stderr", None)
        assert next_scan(server.url)["complete"]


def test_scans_go_on_at_their_interval_when_the_clock_goes_back(estate, wall_clock):
    estate.vm("vm")
    with running(settings(estate)) as server:
        next_scan(server.url)
        wall_clock.shift = -timedelta(hours=1)
        next_scan(server.url)
        assert (next_scan(server.url)["complete"], status(f"{server.url}/healthz")) == (True, 200)


@pytest.mark.parametrize("days", [-8, 8])
def test_cron_follows_the_clock_once_it_is_set(estate, wall_clock, days):
    estate.vm("vm")
    with running(settings(estate, schedule={"cron": "@yearly"})) as server:
        wait_for(lambda: scans(server.url))
        wall_clock.shift = timedelta(days=days)
        wait_for(lambda: scans(server.url) > 1)
        assert status(f"{server.url}/healthz") == 200


@pytest.mark.parametrize("schedule", SCHEDULES, ids=str)
def test_health_fails_once_a_scan_is_overdue_whatever_the_clock_says(estate, wall_clock, schedule):
    estate.vm("vm")
    scheduler = Scheduler(settings(estate, schedule=schedule), watched := monitor(estate))
    scheduler.start()
    wait_for(lambda: watched.published.ready and watched.scanning_since is None)
    assert scheduler.trouble(timedelta(minutes=1)) is None
    wall_clock.shift = -timedelta(days=1)
    assert scheduler.trouble(timedelta(minutes=80))
    scheduler.stop()


@pytest.mark.parametrize("schedule", [{"interval": "1d"}, {"cron": "@yearly"}], ids=str)
def test_health_rests_on_scans_that_end(estate, monkeypatch, schedule):
    estate.vm("vm")
    config, started = settings(estate, schedule=schedule), []
    working = Scheduler(config, monitor(estate))
    working.start()
    wait_for(lambda: working.trouble(timedelta(minutes=15)) is None)
    working.stop()

    monkeypatch.setattr(watched := monitor(estate), "scan", lambda: started.append(True) or 1 / 0)
    broken = Scheduler(config, watched)
    broken.start()
    wait_for(lambda: started)
    assert broken.trouble(timedelta(minutes=15))
    broken.stop()


def test_an_interval_of_a_microsecond_means_scan_after_scan(estate):
    estate.vm("vm")
    with running(settings(estate, schedule={"interval": "0.001ms"})) as server:
        wait_for(lambda: scans(server.url) > 10)


def test_more_idle_clients_than_descriptors_fail_neither_scans_nor_probes(estate):
    estate.vm("vm")
    arguments = ("serve", *estate.arguments()[1:], "--interval=50ms")
    with daemon_process(estate.folder / "log", *arguments) as (process, url), ExitStack() as clients:
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (256, 256))
        for number in range(300):
            clients.enter_context(connect(url)).sendall(b"GET /hea" * (number % 2))
        assert status(f"{url}/healthz") == 200
        next_scan(url)
        assert [metric(url, "driftd_scans_total", result=result) for result in ("incomplete", "failed")] == [0, 0]


def test_the_oldest_connection_makes_way_for_a_new_one(estate):
    estate.vm("vm")
    with running(settings(estate, schedule={"interval": "1d"})) as server, ExitStack() as stack:
        oldest, second, *_ = [stack.enter_context(connect(server.url)) for _ in range(MAX_CONNECTIONS)]
        assert status(f"{server.url}/healthz") == 200
        oldest.settimeout(20)
        assert oldest.recv(1) == b""
        second.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert second.recv(12) == b"HTTP/1.0 200"


def test_a_connection_serves_one_request(estate):
    estate.vm("vm")
    with running(settings(estate, schedule={"interval": "1d"})) as server, connect(server.url) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 2)
        with client.makefile("rb") as stream:
            received = stream.read()
    assert (received.count(b"HTTP/1.1 200"), b"Connection: close" in received) == (1, True)


def test_a_dripping_client_is_cut_off(estate, monkeypatch):
    estate.vm("vm")
    monkeypatch.setattr("driftd.daemon.server.MAX_SECONDS", 0.2)

    def is_cut_off():
        with suppress(ConnectionError):
            client.sendall(b"x")
            time.sleep(0.01)
            return False
        return True

    with running(settings(estate, schedule={"interval": "1d"})) as server, connect(server.url) as client:
        wait_for(is_cut_off)


def test_a_host_name_that_cannot_be_encoded_is_refused(estate):
    with pytest.raises(ConfigError, match="Cannot listen"), running(settings(estate, listen="é" * 70 + ":0")):
        pass
