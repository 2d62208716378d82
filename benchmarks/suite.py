"""Which measures are taken of which estate, and in what order."""

import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import ROOT, daemon, every_type, growth, measures, repository, reverts
from benchmarks.estates import Seed, Shape, apply_seed, build_world, clean_vms, lists, planted, write_states
from benchmarks.measures import Run, median
from benchmarks.parsing import seconds_to_parse
from benchmarks.results import Estate, Results, Scans
from benchmarks.serving import Served, served
from driftd import Config

DEFAULT_POLL = Config().changes.poll.total_seconds()  # type: ignore[union-attr]
# A run of Terraform takes minutes beyond this, so there it runs once, and only at its default parallelism.
_MOST_TO_ALTERNATE = 1_000
_LARGE_STATES = Shape(100_000, projects=100, states=100)
_QUICK: dict[str, list[object]] = {
    "--help": ["--help"],
    "explain": ["explain"],
    "check-plan --offline": ["check-plan", ROOT / "tests/cases/plan-safe-rotation/plan.json", "--offline"],
}


@dataclass(frozen=True)
class Options:
    shapes: tuple[Shape, ...] = (Shape(1_000), Shape(10_000), Shape(100_000, projects=200, states=1_000))
    repeats: int = 3
    turns: int = 5
    """driftd and Terraform each run this many times, one after the other."""
    poll: float = DEFAULT_POLL
    terraform: bool = True
    large_states: Shape | None = _LARGE_STATES
    """The multiples of ``json.loads`` have their targets on this estate. It gives lower multiples than the one with
    more projects: it needs half the requests, and ``json.loads`` is slower per byte on large documents."""
    growth: int = 100
    """The shapes in ``growth.py`` start at this size."""


def measure(options: Options) -> Results:
    results = Results()
    for name, flags in _QUICK.items():
        runs = (measures.run([*measures.DRIFTD, *flags], 0) for _ in range(options.repeats))
        results.commands[name] = median(runs).wall
    with tempfile.TemporaryDirectory() as folder:
        seed = apply_seed(Path(folder))
    for shape in sorted(options.shapes, key=lambda shape: shape.resources):
        with tempfile.TemporaryDirectory() as folder:
            results.estates[shape.resources] = _estate(seed, shape, Path(folder) / "states", options)
    if options.large_states:
        with tempfile.TemporaryDirectory() as folder:
            results.large_states = _scans(seed, options.large_states, Path(folder) / "states", options)
    if options.terraform:
        with tempfile.TemporaryDirectory() as folder:
            results.every_type = every_type.measure(Path(folder), options.repeats)
    results.growth = growth.measure(options.growth, options.repeats)
    results.reverts = reverts.measure()
    return results


def _say(shape: Shape, name: str, figure: object) -> None:
    sys.stderr.write(f"{time.strftime('%X')} {shape.resources:,} {name}: {figure}\n")


def _estate(seed: Seed, shape: Shape, states: Path, options: Options) -> Estate:
    write_states(seed, shape, states)
    drift, polling, added = planted(seed, shape), None, None
    with served(partial(build_world, seed, shape)) as cloud:
        scan, parsing, terraform = _one_shot(cloud, states, shape, drift, options)
        if shape.states == 1 and shape.resources <= _MOST_TO_ALTERNATE:
            added = repository.seconds_added(cloud, states, shape, drift, options.repeats)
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
    with_terraform = options.terraform and shape.states == 1
    alternate = with_terraform and shape.resources <= _MOST_TO_ALTERNATE
    cloud.warm(lists(shape), each_resource=with_terraform)
    plan = measures.terraform(cloud, states, shape) if with_terraform else None
    replies = states.with_name("replies")
    scans, parses, plans = [], [], []
    for turn in range(options.turns if alternate else options.repeats):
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
