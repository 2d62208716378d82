"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.measures import Run
from benchmarks.results import Results, Scans
from benchmarks.targets import TIMES, Target, targets

_TARGETS = "Measure | Target | Reached | Result"
_REVERTS = "Revert of | Requests beyond the scan"
_GROWTH = "Scan of | Wall | CPU | Peak memory | Requests"


def summary(results: Results) -> str:
    """Return the one table that the manual shows, with the machine that it was measured on."""
    runs = _table("Resources | Run | Wall | CPU | Peak memory | Requests", _runs(results))
    return "\n".join([_conditions(results), runs, *_revert_costs(results)])


def _revert_costs(results: Results) -> Iterator[str]:
    if reverts := results.reverts:
        costs = reverts.alone.values()
        yield (
            f"A revert makes {min(costs)} to {max(costs)} requests beyond its scan. "
            f"In one project, {len(costs)} reverts share one scan and add {reverts.together} requests.\n"
        )


def tables(results: Results) -> str:
    return "\n".join(
        [
            summary(results),
            _table(_TARGETS, map(_target, targets(results))),
            _table("Resources | Projects | States | `json.loads` | First scan | Repeat scan", _multiples(results)),
            _table("Between scans | Measured", _polling(results)),
            _table(_GROWTH, _growth(results)),
            _table(_REVERTS, _reverts(results)),
        ]
    )


def _reverts(results: Results) -> Iterator[str]:
    if reverts := results.reverts:
        yield from (f"`{name}` | {requests}" for name, requests in reverts.alone.items())
        yield f"All {len(reverts.alone)}, after one scan of {reverts.scan} requests | {reverts.together}"


def _growth(results: Results) -> Iterator[str]:
    return (f"{size:,} {name} | {_costs(run)}" for name, runs in results.growth.items() for size, run in runs.items())


def _table(heading: str, rows: Iterable[str]) -> str:
    """A table with no rows is left out."""
    lines = [heading, " | ".join(["---"] * (heading.count("|") + 1)), *rows]
    return "".join(f"| {line} |\n" for line in lines) if lines[2:] else ""


def _conditions(results: Results) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    runs = [run for each in results.estates.values() for run in (each.scan, each.all_drifted, *each.terraform.values())]
    requests, uncached = sum(run.requests for run in runs), sum(run.uncached for run in runs)
    cached = f"The server's cache answered {requests - uncached:,} of the Compute estates' {requests:,} requests.\n"
    return f"Measured on {machine}, under Python {platform.python_version()}.\n{cached if runs else ''}"


def _target(target: Target) -> str:
    reached, unit = target.reached, target.unit
    figure = f"{reached:,.0f}" if reached >= 100 or isinstance(reached, int) else f"{reached:.3g}"
    limit = f"{'≥' if target.at_least else '≤'} {target.limit:,}"
    return f"{target.measure} | {limit}{unit} | {figure}{unit} | {'met' if target.is_met else '**missed**'}"


def _runs(results: Results) -> Iterator[str]:
    for size, estate in results.estates.items():
        runs = {
            "`driftd scan`": estate.scan,
            "The same, 100% drifted": estate.all_drifted,
            **{f"Terraform, `-parallelism={number}`": run for number, run in estate.terraform.items()},
        }
        yield from (f"{size:,} | {name} | {_costs(run)}" for name, run in runs.items())
        repeats = estate.repeats
        yield f"{size:,} | The daemon's repeat scan | {repeats.seconds:.2f} s | | {repeats.mebibytes:,.0f} MiB | "
    for size, mixed in results.mixed.items():
        yield f"{size:,}, mixed | `driftd scan` | {_costs(mixed.scan)}"
        if mixed.terraform:
            yield f"{size:,}, mixed | Terraform, `-parallelism=10` | {_costs(mixed.terraform)}"
    if every := results.every_type:
        for name, run in (("`driftd scan`", every.scan), ("Terraform, `-parallelism=10`", every.terraform)):
            yield f"{every.types}, one of each type | {name} | {_costs(run)}"


def _costs(run: Run) -> str:
    return f"{run.wall:.1f} s | {run.cpu:.1f} s | {run.mebibytes:,.0f} MiB | {run.requests:,}"


def _multiples(results: Results) -> Iterator[str]:
    measured: list[Scans | None] = [*results.estates.values(), results.large_states]
    for each in filter(None, measured):
        estate = f"{each.shape.resources:,} | {each.shape.projects:,} | {each.shape.states:,}"
        yield f"{estate} | {each.parsing:.3g} s | {each.first_multiple:.1f}{TIMES} | {each.repeat_multiple:.1f}{TIMES}"


def _polling(results: Results) -> Iterator[str]:
    for size, estate in results.estates.items():
        if polling := estate.polling:
            yield f"Estate | {size:,} resources in {polling.projects:,} projects, polled every {polling.period:g} s"
            yield f"While quiet | {polling.cores:.1%} of a core, {polling.requests_per_minute:,.0f} requests a minute"
            yield f"From each edit to `/metrics` | {', '.join(f'{edit.seconds:.1f} s' for edit in polling.edits)}"
            yield f"Requests for each, besides polling | {', '.join(str(edit.requests) for edit in polling.edits)}"
            yield f"Peak memory | {polling.mebibytes:,.0f} MiB"
