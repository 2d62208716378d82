"""Count the requests that reverts make beyond their scan. Nothing is timed, so driftd runs in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftd.sim import Fault, Simulator
from tests.estate import Estate, Timeline
from tests.repair import revert_estate as build
from tests.repair.repair_driver import RepairDriver


@dataclass(frozen=True)
class Reverts:
    scan: int
    """A scan of the project makes this many requests."""
    alone: dict[str, int]
    """Each resource's revert, in a run of its own, makes this many more."""
    together: int
    """All of them, in one run, make this many more."""
    scans_together: float
    """That run reads this many times the lists of one scan."""


def measure() -> Reverts:
    with _drifted() as shop:
        findings = shop.estate.scan().findings
        scan, lists = len(shop.sim.requests), _lists(shop)
    alone = {}
    for finding in findings:
        with _drifted() as shop:
            alone[finding.resource.name] = _fix(shop, [finding.id]) - scan
    with _drifted() as shop:
        together = _fix(shop, [finding.id for finding in findings]) - scan
        return Reverts(scan, alone, together, _lists(shop) / lists)


def _lists(shop: Any) -> int:
    """Count the reads of a whole collection, whose path is one step shorter than a resource's."""
    reads = (request.path.split("/") for request in shop.sim.requests if not request.is_write)
    return sum(len(steps) == (4 if steps[2] in ("global", "aggregated") else 5) for steps in reads if len(steps) > 2)


def _fix(shop: Any, findings: list[str]) -> int:
    shop.sim.requests.clear()
    actions = shop.fix(findings=findings).actions
    if [action.result for action in actions] != ["done"] * len(findings):
        raise SystemExit(f"Not every revert was made: {[action.message for action in actions]}")
    return len(shop.sim.requests)


@contextmanager
def _drifted() -> Iterator[Any]:
    """Serve a project with ten edited resources. As at Google, each write's operation takes a while."""
    with TemporaryDirectory() as folder, Simulator() as simulator:
        estate, world = Estate(simulator, Path(folder)), simulator.world
        simulator.faults.append(Fault("slow-operation", seconds=30))
        build.opened_firewall(estate, "opened-firewall")
        world[build.firewall(estate, "reordered-firewall")]["priority"] = 10
        del world[build.firewall(estate, "deleted-firewall")]
        del world[build.armor(estate, (10, "deny(403)", build.OFFICE))]["rules"][0]
        world[build.backend(estate, "backend-timeout")]["timeoutSec"] = 99
        world[build.health_check(estate, "health-check")]["checkIntervalSec"] = 60
        group = estate.group("web", estate.template("web"), size=1)
        world[build.autoscaler(estate, group, maximum=2)]["autoscalingPolicy"]["maxNumReplicas"] = 9
        world[build.vm(estate, "vm-tags")]["tags"]["items"] = ["open"]
        world[build.vm(estate, "vm-script")]["metadata"]["items"][0]["value"] = "true"
        vm = world[build.vm(estate, "vm-tags-script-and-protection")]
        vm["tags"]["items"], vm["metadata"]["items"], vm["deletionProtection"] = ["open"], [], False
        yield RepairDriver(estate, Timeline(estate))
