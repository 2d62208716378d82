"""Run every measure, and print the table."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import ROOT, every_type, measures, results
from benchmarks.estates import Seed, Shape, apply_seed, build_world, planted, write_states
from benchmarks.results import Results
from benchmarks.serving import served

SHAPES = {1_000: Shape(1_000), 10_000: Shape(10_000), 100_000: Shape(100_000, projects=200, states=1_000)}
_MOST_FOR_TERRAFORM = 10_000
_QUICK = {
    "--help": ["--help"],
    "explain": ["explain"],
    "check-plan --offline": ["check-plan", ROOT / "tests/cases/plan-safe-rotation/plan.json", "--offline"],
}


def _say(text: str) -> None:
    sys.stderr.write(f"{text}\n")


def _measure(seed: Seed, shape: Shape, folder: Path, into: Results, *, repeats: int, terraform: bool) -> None:
    size, states = shape.resources, folder / "states"
    write_states(seed, shape, states)
    with served(partial(build_world, seed, shape)) as cloud:
        drift = planted(seed, shape)
        into.scans[size] = measures.median(measures.scan(cloud, states, shape, drift) for _ in range(repeats))
        _say(f"{size:,} scan: {into.scans[size]}")
        into.daemons[size] = measures.daemon(cloud, states, shape, drift, scans=repeats + 1)
        _say(f"{size:,} daemon: {into.daemons[size]}")
        for parallelism in (10, 50) if terraform and size <= _MOST_FOR_TERRAFORM else ():
            into.terraform[size, parallelism] = measures.terraform(cloud, states, shape, parallelism)
            _say(f"{size:,} terraform -parallelism={parallelism}: {into.terraform[size, parallelism]}")
    ruined = Shape(size, shape.projects, shape.states, drift_every=1)
    with served(partial(build_world, seed, ruined)) as cloud:
        into.all_drifted[size] = measures.scan(cloud, states, ruined, planted(seed, ruined))
        _say(f"{size:,} all drifted: {into.all_drifted[size]}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=3, help="runs of each scan, of which the median counts")
    parser.add_argument("--no-terraform", action="store_true", help="measure driftd alone, on the cloned estates")
    parser.add_argument("--write", action="store_true", help="put the results in docs/performance.md")
    arguments = parser.parse_args()

    measured = Results()
    for name, flags in _QUICK.items():
        runs = (measures.run([*measures.DRIFTD, *flags], 0) for _ in range(arguments.repeats))
        measured.commands[name] = measures.median(runs).wall
    with tempfile.TemporaryDirectory() as folder:
        seed = apply_seed(Path(folder))
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            terraform = not arguments.no_terraform
            _measure(seed, SHAPES[size], Path(folder), measured, repeats=arguments.repeats, terraform=terraform)
    if not arguments.no_terraform:
        with tempfile.TemporaryDirectory() as folder:
            measured.every_type = every_type.measure(Path(folder), arguments.repeats)
    sys.stdout.write(results.tables(measured))
    if arguments.write:
        results.publish(measured)


if __name__ == "__main__":
    main()
