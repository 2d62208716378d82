"""Which measures are taken of which estate, and in what order."""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import ROOT, daemon, every_type, growth, measures, repository, reverts
from benchmarks.estates import Seed, Shape, apply_seed, build_world, clean_vms, lists, planted, write_states
from benchmarks.measures import Run, median
from benchmarks.mixed import runs as mixed
from benchmarks.mixed.estate import import_seed
from benchmarks.parsing import seconds_to_parse
from benchmarks.results import Estate, Results, Scans
from benchmarks.serving import Served, served
from driftd import Config

PARTS = ("commands", "mixed", "compute", "types", "growth", "reverts")
DEFAULT_POLL = Config().changes.poll.total_seconds()  # type: ignore[union-attr]
# A run of Terraform takes minutes beyond this, so there only a long run has it: once, at its default parallelism.
_MOST_TO_ALTERNATE = 1_000
_MOST_TO_REPEAT = 10_000
_LARGE_STATES = Shape(100_000, projects=100, states=100)
_QUICK: dict[str, list[object]] = {
    "--help": ["--help"],
    "explain": ["explain"],
    "check-plan --offline": ["check-plan", ROOT / "tests/cases/plan-safe-rotation/plan.json", "--offline"],
}


@dataclass(frozen=True)
class Options:
    parts: tuple[str, ...] = PARTS
    shapes: tuple[Shape, ...] = (Shape(1_000), Shape(10_000), Shape(100_000, projects=200, states=1_000))
    mixed: tuple[int, ...] = (1_000, 10_000, 100_000)
    """The mixed estates have these sizes, and a project for each thousand."""
    repeats: int = 3
    poll: float = DEFAULT_POLL
    terraform: bool = True
    is_long: bool = False
    """Terraform also runs on larger estates, large scans are repeated too, and ``large_states`` is scanned."""
    large_states: Shape = _LARGE_STATES
    """Compute's multiples of ``json.loads`` have their targets on this estate. It gives lower multiples than the one
    with more projects: it needs half the requests, and ``json.loads`` is slower per byte on large documents."""
    growth: int = 100
    """The shapes in ``growth.py`` start at this size."""

    def turns(self, size: int) -> int:
        """Return how many times an estate is scanned."""
        return self.repeats if self.is_long or size <= _MOST_TO_REPEAT else 1


def measure(options: Options) -> Results:
    results, parts = Results(), options.parts
    for name, flags in _QUICK.items() if "commands" in parts else ():
        runs = (measures.run([*measures.DRIFTD, *flags], 0) for _ in range(options.repeats))
        results.commands[name] = median(runs).wall
    if "compute" in parts or "mixed" in parts:
        with _folder() as folder:
            seed = apply_seed(folder)
    if "mixed" in parts:
        results.mixed = dict(_mixed(seed, options))
    if "compute" in parts:
        for shape in sorted(options.shapes, key=lambda shape: shape.resources):
            with _folder() as folder:
                results.estates[shape.resources] = _estate(seed, shape, folder / "states", options)
        if options.is_long:
            with _folder() as folder:
                results.large_states = _scans(seed, options.large_states, folder / "states", options)
    if "types" in parts and options.terraform:
        with _folder() as folder:
            results.every_type = every_type.measure(folder, options.repeats)
    if "growth" in parts:
        results.growth = growth.measure(options.growth, options.repeats)
    if "reverts" in parts:
        results.reverts = reverts.measure()
    return results


@contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def _mixed(compute: Seed, options: Options) -> Iterator[tuple[int, mixed.Mixed]]:
    with _folder() as folder:
        seed = import_seed(compute, folder)
    for size in sorted(options.mixed):
        shape = Shape(size, projects=max(1, size // 1_000))
        with_terraform = options.terraform and shape.projects == 1
        with _folder() as folder:
            turns = options.repeats if with_terraform or options.is_long else 1
            measured = mixed.measure(seed, shape, folder, turns, with_terraform=with_terraform)
        _say(shape, "mixed", measured)
        yield size, measured


def _say(shape: Shape, name: str, figure: object) -> None:
    sys.stderr.write(f"{time.strftime('%X')} {shape.resources:,} {name}: {figure}\n")


def _estate(seed: Seed, shape: Shape, states: Path, options: Options) -> Estate:
    write_states(seed, shape, states)
    drift, polling, added = planted(seed, shape), None, None
    with served(partial(build_world, seed, shape)) as cloud:
        scan, parsing, terraform = _one_shot(cloud, states, shape, drift, options)
        if shape.states == 1 and shape.resources <= _MOST_TO_ALTERNATE:
            added = shape.resources, repository.seconds_added(cloud, states, shape, drift, options.repeats)
            _say(shape, "a repository adds", added)
        repeats = daemon.repeat_scans(cloud, states, shape, drift, options.repeats)
        _say(shape, "repeat scans", repeats)
        if shape.resources == max(each.resources for each in options.shapes):
            polling = daemon.polling(cloud, states, shape, drift, clean_vms(seed, shape, options.repeats), options.poll)
            _say(shape, "polling", polling)
    ruined = replace(shape, drift_every=1)
    with served(partial(build_world, seed, ruined)) as cloud:
        cloud.warm(lists(shape), each_resource=False)
        all_drifted = measures.scan(cloud, states, ruined, planted(seed, ruined))
        _say(shape, "all drifted", all_drifted)
    return Estate(shape, scan, parsing, repeats, all_drifted, terraform, polling, added)


def _scans(seed: Seed, shape: Shape, states: Path, options: Options) -> Scans:
    write_states(seed, shape, states)
    drift = planted(seed, shape)
    with served(partial(build_world, seed, shape)) as cloud:
        scan, parsing, _ = _one_shot(cloud, states, shape, drift, replace(options, terraform=False))
        repeats = daemon.repeat_scans(cloud, states, shape, drift, options.repeats)
        _say(shape, "repeat scans", repeats)
    return Scans(shape, scan, parsing, repeats)


def _one_shot(
    cloud: Served, states: Path, shape: Shape, drift: measures.Planted, options: Options
) -> tuple[Run, float, dict[int, Run]]:
    """Time a scan, ``json.loads`` and Terraform. They take turns, so that a busy spell slows all three."""
    alternate = shape.resources <= _MOST_TO_ALTERNATE
    with_terraform = options.terraform and shape.states == 1 and (alternate or options.is_long)
    cloud.warm(lists(shape), each_resource=with_terraform)
    plan = measures.terraform(cloud, states, shape) if with_terraform else None
    replies = states.with_name("replies")
    scans, parses, plans = [], [], []
    for turn in range(options.turns(shape.resources)):
        scans.append(measures.scan(cloud, states, shape, drift))
        if turn == 0:
            cloud.save_replies(replies)
        parses.append(seconds_to_parse(states, replies))
        _say(shape, "scan", f"{scans[-1]}, json.loads {parses[-1]:.3f} s")
        if plan and (alternate or turn == 0):
            plans.append(plan(10))
            _say(shape, "terraform", plans[-1])
    terraform = {10: median(plans)} if plans else {}
    if plan and alternate:
        terraform[50] = plan(50)
    return median(scans), statistics.median(parses), terraform
