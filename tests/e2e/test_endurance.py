"""The daemon through crashes and over many scans."""

import random
import time
from pathlib import Path

import pytest
import requests

from driftd.sim import Fault
from tests.estate import API, stuck_pool
from tests.running import daemon_process, metric, next_scan, wait_for


@pytest.fixture(autouse=True)
def no_budget(monkeypatch):
    monkeypatch.setenv("DRIFTD_COMPUTE__REQUESTS_PER_MINUTE", "10000000")


def serve(estate):
    arguments = [*estate.arguments()[1:], "--interval=10ms", "--ledger", estate.folder / "ledger.db"]
    return daemon_process(estate.folder / "log", "serve", *arguments)


def drifted(estate, vms):
    for number in range(vms):
        estate.world[estate.vm(f"vm-{number}", env="prod")]["labels"] = {}
    return stuck_pool(estate)


def ages(report):
    return {finding["id"]: (finding["first_seen"], finding["status"]) for finding in report["findings"]}


def test_kill_9_at_random_points_loses_no_history(estate):
    pool, group = drifted(estate, 300)
    with serve(estate) as (_, url):
        next_scan(url)
        estate.attributes(group)["target_pools"] = [API + pool]
        estate.save()
        expected = ages(next_scan(url))
    assert sorted({status for _, status in expected.values()}) == ["absorbed", "open"]

    seeded, journal = random.Random(1), estate.folder / "ledger.db-journal"
    for crash in range(6):
        with serve(estate) as (_, url):
            assert ages(next_scan(url)) == expected
            if crash % 2:
                time.sleep(seeded.uniform(0, 0.3))
            else:
                give_up = time.monotonic() + 5
                while not journal.exists() and time.monotonic() < give_up:
                    pass  # The journal is there only while a transaction is being written.
    with serve(estate) as (_, url):
        assert ages(next_scan(url)) == expected


def test_memory_threads_and_files_stay_flat_over_200_scans(estate, monkeypatch):
    monkeypatch.setenv("DRIFTD_COMPUTE__BACKOFF", "1ms")
    drifted(estate, 30)
    estate.sim.faults += [Fault("reset", "*Pools", skip=60, times=30), Fault("garbage", "*Managers", skip=90, times=30)]

    def at_rest(process, url, scans):
        """The least of several readings, since a scan under way holds more."""
        for so_far in range(int(scans), 0, -20)[::-1]:
            wait_for(lambda so_far=so_far: metric(url, "driftd_scans_total") >= so_far)
        readings, folder = [], Path(f"/proc/{process.pid}")
        for _ in range(200):
            pages = int((folder / "statm").read_text().split()[1])
            readings.append(
                (pages * 4096 / 2**20, len(list(folder.glob("task/*"))), len(list((folder / "fd").iterdir())))
            )
            time.sleep(0.005)
        return [min(column) for column in zip(*readings, strict=True)]

    with serve(estate) as (process, url):
        before = at_rest(process, url, 40)
        after = at_rest(process, url, metric(url, "driftd_scans_total") + 200)
        assert requests.get(f"{url}/healthz").ok
    print(f"MiB, threads, files: {before} then {after}")  # noqa: T201
    assert [late - early <= slack for early, late, slack in zip(before, after, (8, 2, 2), strict=True)] == [True] * 3
