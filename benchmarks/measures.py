"""Time one thing. Every run of driftd is checked against the drift that was planted."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from benchmarks.estates import CONFIGURATION, Shape
from benchmarks.serving import Served
from tests.e2e.terraform import Terraform
from tests.running import daemon_process, events

DRIFTD = [sys.executable, "-m", "driftd"]

Planted = set[tuple[str, str]]


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    mebibytes: float
    requests: int = 0


@dataclass(frozen=True)
class Daemon:
    repeat_scan: float
    states_read_again: int
    mebibytes: float
    slowest: dict[str, float]
    """The longest that each route took while the scans ran."""


def median(runs: Iterable[Run]) -> Run:
    return sorted(listed := list(runs), key=lambda run: run.wall)[len(listed) // 2]


def _peak(pid: int) -> float:
    """The high-water mark of a process, in MiB. The one in rusage would count this process's from before the exec."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return 0


def _family(pid: int) -> list[int]:
    with suppress(OSError):
        children = [
            int(each) for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()
        ]
        return [pid, *children]
    return [pid]


def run(command: Sequence[Any], expect: int, **options: Any) -> Run:
    """The whole process. Memory is that of it and its children at their peak together, sampled every 20 ms."""
    started, peak = time.monotonic(), 0.0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, sum(map(_peak, _family(process.pid))))
        time.sleep(0.02)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode != expect:
        raise SystemExit(f"{' '.join(map(str, command))} exited {process.returncode}")
    return Run(time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime, peak)


def _check(report: dict[str, Any], shape: Shape, planted: Planted) -> None:
    found = sorted((finding["check"], finding["resource"]) for finding in report["findings"])
    if found != sorted(planted) or report["gaps"] or sum(report["coverage"]["compared"].values()) != shape.resources:
        raise SystemExit(f"The scan of {shape} did not find exactly what was planted. Gaps: {report['gaps'][:3]}")


def scan(cloud: Served, states: Path, shape: Shape, planted: Planted) -> Run:
    output = states.with_name("report.json")
    cloud.take_requests()
    timed = run([*DRIFTD, "scan", "--state", states, "--endpoint", cloud.url, "--format=json", "--output", output], 1)
    _check(json.loads(output.read_text()), shape, planted)
    return Run(timed.wall, timed.cpu, timed.mebibytes, cloud.take_requests())


def terraform(cloud: Served, states: Path, shape: Shape, parallelism: int) -> Run:
    folder = states.with_name(f"terraform-{parallelism}")
    folder.mkdir()
    tool = Terraform(cloud, folder)
    tool.write(CONFIGURATION)
    tool.init("7.33.0")
    shutil.copy(next(states.iterdir()), tool.state)
    cloud.take_requests()
    command = [
        tool.program,
        "plan",
        "-refresh-only",
        f"-parallelism={parallelism}",
        f"-var=tenths={shape.resources // 10}",
    ]
    timed = run(command, 0, cwd=tool.folder, env=tool.environment)
    return Run(timed.wall, timed.cpu, timed.mebibytes, cloud.take_requests())


def daemon(cloud: Served, states: Path, shape: Shape, planted: Planted, scans: int) -> Daemon:
    log, slowest = states.with_name("daemon.log"), {"/healthz": 0.0, "/metrics": 0.0}
    arguments = ["--state", states, "--endpoint", cloud.url, "--ledger", states.with_name("ledger.db")]
    with daemon_process(log, "serve", *arguments, "--interval=2s", "--log-level=debug") as (process, url):
        while log.read_text().count('"scan ended"') < scans:
            for route, worst in slowest.items():
                started = time.monotonic()
                requests.get(url + route).raise_for_status()
                slowest[route] = max(worst, time.monotonic() - started)
            time.sleep(0.2)
        _check(requests.get(f"{url}/api/v1/report").json(), shape, planted)
        peak = _peak(process.pid)
    logged = events(log)
    ended = [number for number, event in enumerate(logged) if event["event"] == "scan ended"]
    read_again = sum(event["event"] == "state read" for event in logged[ended[0] :])
    return Daemon(statistics.median(logged[number]["seconds"] for number in ended[1:]), read_again, peak, slowest)
