"""Time one thing. Every run of driftd is checked against the drift that was planted."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.estates import CONFIGURATION, Shape
from benchmarks.serving import Served
from tests.e2e.terraform import Terraform

DRIFTD = [sys.executable, "-m", "driftd"]

Planted = set[tuple[str, str]]


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    mebibytes: float
    requests: int = 0
    uncached: int = 0
    """The simulator had to answer this many of the requests itself."""


def median(runs: Iterable[Run]) -> Run:
    return sorted(listed := list(runs), key=lambda run: run.wall)[len(listed) // 2]


def peak_mebibytes(pid: int) -> float:
    """Return a process's peak memory in MiB. rusage would count this process's memory from before the exec."""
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
    """Time a whole process. Its memory includes its children's, and is sampled every 20 ms."""
    started, peak = time.monotonic(), 0.0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, sum(map(peak_mebibytes, _family(process.pid))))
        time.sleep(0.02)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode != expect:
        raise SystemExit(f"{' '.join(map(str, command))} exited {process.returncode}")
    return Run(time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime, peak)


def check(report: dict[str, Any], shape: Shape, planted: Planted) -> None:
    found = sorted((finding["check"], finding["resource"]) for finding in report["findings"])
    if found != sorted(planted) or report["gaps"] or sum(report["coverage"]["compared"].values()) != shape.resources:
        raise SystemExit(f"The scan of {shape} did not find exactly what was planted. Gaps: {report['gaps'][:3]}")


def served_run(cloud: Served, command: Sequence[Any], expect: int, **options: Any) -> Run:
    cloud.take_traffic()
    timed, traffic = run(command, expect, **options), cloud.take_traffic()
    return replace(timed, requests=traffic.reads, uncached=traffic.uncached)


def scan(cloud: Served, states: Path, shape: Shape, planted: Planted, flag: str = "--state") -> Run:
    output = states.with_name("report.json")
    command = [*DRIFTD, "scan", flag, states, "--endpoint", cloud.url, "--format=json", "--output", output]
    timed = served_run(cloud, command, 1)
    check(json.loads(output.read_text()), shape, planted)
    return timed


def terraform(cloud: Served, states: Path, shape: Shape, more: str = "") -> Callable[[int], Run]:
    """Set Terraform up with ``more`` configuration beside Compute's. Return what times a refresh at a parallelism."""
    folder = states.with_name("terraform")
    folder.mkdir()
    tool = Terraform(cloud, folder)
    tool.write(CONFIGURATION + more)
    tool.init("7.33.0")
    shutil.copy(next(states.iterdir()), tool.state)
    plan = [tool.program, "plan", "-refresh-only", f"-var=tenths={shape.resources // 10}"]

    def timed(parallelism: int) -> Run:
        return served_run(cloud, [*plan, f"-parallelism={parallelism}"], 0, cwd=tool.folder, env=tool.environment)

    return timed
