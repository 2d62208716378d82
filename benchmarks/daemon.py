"""Time the daemon: scan after scan, and then between scans, while it polls.

``/healthz`` is asked every 0.1 s and ``/metrics`` every 2 s during scans. The simulator's empty feed is smaller than
Google's, which is about 31 KB, so real polling costs more.
"""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import requests

from benchmarks.estates import Shape
from benchmarks.measures import Planted, check, peak_mebibytes
from benchmarks.serving import PATIENCE_SECONDS, Served
from tests.running import daemon_process, events

_QUIET_POLLS = 3


@dataclass(frozen=True)
class Repeats:
    seconds: float
    states_read_again: int
    mebibytes: float
    slowest: dict[str, float]
    """This maps each route to the seconds of its slowest reply."""


@dataclass(frozen=True)
class Edit:
    seconds: float
    requests: int
    """Polls are not counted."""


@dataclass(frozen=True)
class Polling:
    period: float
    projects: int
    cores: float
    """This is CPU time over wall time, while nothing changed."""
    requests_per_minute: float
    edits: list[Edit]
    mebibytes: float
    slowest: dict[str, float]

    @property
    def slowest_edit(self) -> float:
        return max(edit.seconds for edit in self.edits)

    @property
    def most_requests(self) -> int:
        return max(edit.requests for edit in self.edits)


@dataclass
class _Daemon:
    pid: int
    url: str
    log: Path
    slowest: dict[str, float] = field(default_factory=lambda: {"/healthz": 0.0, "/metrics": 0.0})

    def get(self, route: str) -> str:
        started = time.monotonic()
        reply = requests.get(self.url + route, timeout=PATIENCE_SECONDS)
        self.slowest[route] = max(self.slowest[route], time.monotonic() - started)
        reply.raise_for_status()
        return reply.text

    def wait_for_scans(self, count: int) -> None:
        while self.log.read_text().count('"scan ended"') < count:
            self.get("/metrics")
            self.probe(2)

    def probe(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.get("/healthz")
            time.sleep(0.1)

    def findings(self, project: str) -> float:
        # Parsing every line properly would take more of the other core than the daemon takes to send them.
        lines = (line for line in self.get("/metrics").splitlines() if line.startswith("driftd_findings{"))
        return sum(float(line.rpartition(" ")[2]) for line in lines if f'project="{project}"' in line)

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def check(self, shape: Shape, planted: Planted) -> None:
        check(requests.get(f"{self.url}/api/v1/report", timeout=PATIENCE_SECONDS).json(), shape, planted)


@contextmanager
def _started(cloud: Served, states: Path, name: str, *flags: object) -> Iterator[_Daemon]:
    log, ledger = states.with_name(f"{name}.log"), states.with_name(f"{name}.db")
    arguments = ["--state", states, "--endpoint", cloud.url, "--ledger", ledger, *flags]
    with daemon_process(log, "serve", *arguments) as (process, url):
        yield _Daemon(process.pid, url, log)


def repeat_scans(cloud: Served, states: Path, shape: Shape, planted: Planted, count: int) -> Repeats:
    """Measure the median of the scans after the first, with polling left at its default."""
    with _started(cloud, states, "repeats", "--interval=2s", "--log-level=debug") as daemon:
        daemon.wait_for_scans(count + 1)
        daemon.check(shape, planted)
        peak = peak_mebibytes(daemon.pid)
    logged = events(daemon.log)
    ended = [number for number, event in enumerate(logged) if event["event"] == "scan ended"]
    read_again = sum(event["event"] == "state read" for event in logged[ended[0] :])
    seconds = statistics.median(logged[number]["seconds"] for number in ended[1:])
    return Repeats(seconds, read_again, peak, daemon.slowest)


def polling(cloud: Served, states: Path, shape: Shape, planted: Planted, vms: list[str], period: float) -> Polling:
    """Measure a quiet spell, then an edit to each VM, under an hourly schedule. The edits stay in the cloud."""
    config = states.with_name("polling.yaml")
    config.write_text(f"changes: {{poll: {period:g}s}}\n")
    with _started(cloud, states, "polling", "--interval=1h", "--config", config) as daemon:
        daemon.wait_for_scans(1)
        daemon.check(shape, planted)
        cores, per_minute = _quiet(cloud, daemon, shape, _project(vms[0]), period)
        edits = [_edit(cloud, daemon, vm, period) for vm in vms]
        daemon.check(shape, planted | {("label-drift", vm) for vm in vms})
        return Polling(period, shape.projects, cores, per_minute, edits, peak_mebibytes(daemon.pid), daemon.slowest)


def _project(path: str) -> str:
    return path.split("/")[1]


def _quiet(cloud: Served, daemon: _Daemon, shape: Shape, project: str, period: float) -> tuple[float, float]:
    """Measure cores and requests a minute over whole rounds of polling, while nothing else is asked of the daemon."""
    cloud.wait_for_poll(project)
    cloud.take_traffic()
    started, used = time.monotonic(), daemon.cpu_seconds()
    time.sleep((_QUIET_POLLS - 0.5) * period)
    cloud.wait_for_poll(project)
    seconds, used, traffic = time.monotonic() - started, daemon.cpu_seconds() - used, cloud.take_traffic()
    if (polled := len(set(traffic.feed_reads))) != shape.projects:
        raise SystemExit(f"The daemon polled {polled} of {shape.projects} projects.")
    return used / seconds, 60 * traffic.reads / seconds


def _edit(cloud: Served, daemon: _Daemon, vm: str, period: float) -> Edit:
    """Change a label just after its project was polled, which is the longest that an edit can wait for a poll."""
    project, url = _project(vm), f"{cloud.url}/compute/v1/{vm}"
    body = requests.get(url, timeout=PATIENCE_SECONDS).json()
    labels = {"labels": body["labels"] | {"env": "dev"}, "labelFingerprint": body["labelFingerprint"]}
    before = daemon.findings(project)
    cloud.wait_for_poll(project)
    cloud.take_traffic()
    started = time.monotonic()
    requests.post(f"{url}/setLabels", json=labels, timeout=PATIENCE_SECONDS).raise_for_status()
    while daemon.findings(project) <= before:
        if time.monotonic() - started > PATIENCE_SECONDS:
            raise SystemExit(f"The daemon did not notice the edit of {vm}.")
        daemon.probe(0.2)
    seconds, traffic = time.monotonic() - started, cloud.take_traffic()
    # A read of this project's operations beyond one a period was made for the edit, and is no poll.
    extra = max(0, traffic.feed_reads.count(project) - max(1, int(seconds / period)))
    return Edit(seconds, traffic.reads - len(traffic.feed_reads) + extra)
