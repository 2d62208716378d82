"""The figures as Markdown, and as a plot."""

import math
import os
import platform
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from benchmarks import ROOT
from benchmarks.every_type import EveryType
from benchmarks.measures import Daemon, Run

_PAGE = ROOT / "docs" / "performance.md"


@dataclass
class Results:
    scans: dict[int, Run] = field(default_factory=dict)
    all_drifted: dict[int, Run] = field(default_factory=dict)
    daemons: dict[int, Daemon] = field(default_factory=dict)
    terraform: dict[tuple[int, int], Run] = field(default_factory=dict)
    """By size and parallelism."""
    commands: dict[str, float] = field(default_factory=dict)
    every_type: EveryType | None = None


def tables(results: Results) -> str:
    """The figures, and how they stand against the project's targets."""
    return "\n".join([_figures(results), _table("Measure | Target | Reached | Met", _targets(results))])


def _figures(results: Results) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return "\n".join(
        [
            f"Measured on {machine}, shared with the simulator, under Python {platform.python_version()}.\n",
            _table("Resources | Run | Wall | CPU | Peak memory | Requests", _runs(results)),
            _table("Response | Time", _responses(results)),
        ]
    )


def _responses(results: Results) -> Iterator[str]:
    for name, seconds in results.commands.items():
        yield f"`driftd {name}` | {seconds:.2f} s"
    largest = max(results.daemons)
    for route, seconds in results.daemons[largest].slowest.items():
        yield f"Slowest `{route}` while scanning {largest:,} resources | {seconds:.2f} s"


def _table(heading: str, rows: Iterable[str]) -> str:
    return "".join(f"| {row} |\n" for row in (heading, " | ".join(["---"] * (heading.count("|") + 1)), *rows))


def _runs(results: Results) -> Iterator[str]:
    for size, scan in results.scans.items():
        runs = {
            "`driftd scan`": scan,
            "The same, 100% drifted": results.all_drifted[size],
            **{f"Terraform, `-parallelism={n}`": run for (each, n), run in results.terraform.items() if each == size},
        }
        yield from (f"{size:,} | {name} | {_costs(run)}" for name, run in runs.items())
        daemon = results.daemons[size]
        yield f"{size:,} | The daemon's repeat scan | {daemon.repeat_scan:.2f} s | | {daemon.mebibytes:,.0f} MiB | "
    if every := results.every_type:
        for name, run in (("`driftd scan`", every.scan), ("Terraform, `-parallelism=10`", every.terraform)):
            yield f"{every.types}, one of each type | {name} | {_costs(run)}"


def _costs(run: Run) -> str:
    return f"{run.wall:.1f} s | {run.cpu:.1f} s | {run.mebibytes:,.0f} MiB | {run.requests:,}"


def _row(measure: str, reached: float, target: float, unit: str, *, at_least: bool = False) -> str:
    is_met = reached >= target if at_least else reached <= target
    figure = f"{reached:,.0f}" if reached >= 100 or isinstance(reached, int) else f"{reached:.3g}"
    return f"{measure} | {'≥' if at_least else '≤'} {target:,}{unit} | {figure}{unit} | {'yes' if is_met else '**no**'}"


def _targets(results: Results) -> Iterator[str]:
    times = "\N{MULTIPLICATION SIGN}"
    for size, faster in ((1_000, 9.5), (10_000, 30)):
        if rival := results.terraform.get((size, 10)):
            yield _row(
                f"{size:,}: faster than Terraform", rival.wall / results.scans[size].wall, faster, times, at_least=True
            )
    if rival := results.terraform.get((1_000, 10)):
        scan, daemon = results.scans[1_000], results.daemons[1_000]
        yield _row("1,000: share of Terraform's memory", round(100 * scan.mebibytes / rival.mebibytes), 50, "%")
        yield _row("1,000: requests", scan.requests, 20, "")
        yield _row(
            "1,000: repeat scan, faster than Terraform", rival.wall / daemon.repeat_scan, 30, times, at_least=True
        )
    yield _row("States read again by a repeat scan", sum(d.states_read_again for d in results.daemons.values()), 0, "")
    if largest := results.scans.get(100_000):
        yield _row("100,000: time", largest.wall, 45, " s")
        yield _row("100,000: memory", largest.mebibytes, 1024, " MiB")
        for route, seconds in results.daemons[100_000].slowest.items():
            yield _row(f"100,000: slowest `{route}` during scans", seconds, 1, " s")
    for drifted, runs in (("1%", results.scans), ("100%", results.all_drifted)):
        for small, large in pairwise(sorted(runs)):
            step = f"{small:,} to {large:,}, {drifted} drifted"
            yield _row(f"{step}: CPU", runs[large].cpu / runs[small].cpu, 11, times)
            yield _row(f"{step}: memory", runs[large].mebibytes / runs[small].mebibytes, 11, times)
    for name, seconds in results.commands.items():
        yield _row(f"`driftd {name}`", seconds, 0.5, " s")


def _plot(results: Results) -> Iterator[str]:
    """Wall time against size, both on log scales."""

    def x(size: float) -> float:
        return 70 + 200 * math.log10(size / 1_000)

    def y(seconds: float) -> float:
        return 290 - 65 * math.log10(seconds / 0.1)

    yield '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 340" font-family="sans-serif" font-size="13">'
    yield '<title>Wall time by number of resources</title><rect width="660" height="340" fill="#fff"/>'
    for seconds in (0.1, 1, 10, 100, 1000):
        yield f'<path d="M70 {y(seconds):.0f}H470" stroke="#ddd"/>'
        yield f'<text x="60" y="{y(seconds) + 4:.0f}" text-anchor="end">{seconds:,} s</text>'
    for size in (1_000, 10_000, 100_000):
        yield f'<text x="{x(size):.0f}" y="310" text-anchor="middle">{size:,}</text>'
    yield '<text x="270" y="331" text-anchor="middle">managed resources</text>'
    lines = {
        ("Terraform", "#b3261e"): {size: run.wall for (size, n), run in results.terraform.items() if n == 10},
        ("Terraform, parallelism 50", "#a86400"): {
            size: run.wall for (size, n), run in results.terraform.items() if n == 50
        },
        ("driftd scan", "#0b57d0"): {size: run.wall for size, run in results.scans.items()},
        ("driftd, repeat scan", "#146c2e"): {size: daemon.repeat_scan for size, daemon in results.daemons.items()},
    }
    for row, ((name, colour), walls) in enumerate(lines.items()):
        points = [(x(size), y(wall)) for size, wall in walls.items()]
        line = " ".join(f"{a:.0f},{b:.0f}" for a, b in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{a:.0f}" cy="{b:.0f}" r="4" fill="{colour}"/>' for a, b in points)
        yield f'<text x="490" y="{60 + 24 * row}" fill="{colour}">{name}</text>'
    yield "</svg>\n"


def publish(results: Results) -> None:
    start, end = "<!-- Written by make bench. -->\n\n", "\n<!-- End of what it writes. -->"
    before, _, rest = _PAGE.read_text().partition(start)
    _PAGE.write_text(before + start + _figures(results) + end + rest.partition(end)[2])
    _PAGE.with_suffix(".svg").write_text("\n".join(_plot(results)))
