"""What the project aims for, and how the results stand against it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.mixed.runs import Mixed
from benchmarks.results import Estate, Results

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Target:
    measure: str
    reached: float
    limit: float
    unit: str = ""
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        return self.reached >= self.limit if self.at_least else self.reached <= self.limit


def targets(results: Results) -> Iterator[Target]:
    if estates := results.estates:
        yield from _at_scale(max(estates), estates[max(estates)])
        read_again = sum(each.repeats.states_read_again for each in estates.values())
        yield Target("States read again by a repeat scan", read_again, 0)
    if scans := results.large_states:
        name = f"{scans.shape.resources:,} in {scans.shape.projects:,} projects"
        yield Target(f"{name}: first scan, to `json.loads`", scans.first_multiple, 5, TIMES)
        yield Target(f"{name}: repeat scan, to `json.loads`", scans.repeat_multiple, 2, TIMES)
        yield Target(f"{name}: slowest `/healthz`", scans.repeats.slowest["/healthz"], 0.5, " s")
    for size, lead in ((1_000, 9.5), (10_000, 30)):
        if size in estates and estates[size].terraform:
            yield Target(f"{size:,}: faster than Terraform", estates[size].lead, lead, TIMES, at_least=True)
    if (small := estates.get(1_000)) and (rival := small.terraform.get(10)):
        yield Target("1,000: requests", small.scan.requests, 20)
        yield Target("1,000: share of Terraform's memory", 100 * small.scan.mebibytes / rival.mebibytes, 50, "%")
        lead = rival.wall / small.repeats.seconds
        yield Target("1,000: repeat scan, faster than Terraform", lead, 30, TIMES, at_least=True)
    for files, added in (estate.repository for estate in estates.values() if estate.repository):
        yield Target(f"Added by {files:,} `.tf` files", added, 3, " s")
    yield from _growth(estates)
    yield from _mixed(results.mixed)
    yield from _growth_of_shapes(results)
    yield from revert_targets(results)
    for name, seconds in results.commands.items():
        yield Target(f"`driftd {name}`", seconds, 0.5, " s")


def _mixed(estates: dict[int, Mixed]) -> Iterator[Target]:
    for size, each in estates.items():
        if each.lead:
            yield Target(f"{size:,} mixed: faster than Terraform", each.lead, 10, TIMES, at_least=True)
        if size == max(estates):
            yield Target(f"{size:,} mixed: peak memory", each.scan.mebibytes, 1024, " MiB")
            # Its wall time is mostly that of the services' quotas.
            yield Target(f"{size:,} mixed: CPU, to `json.loads`", each.scan.cpu / each.parsing, 5, TIMES)
    for (fewer, small), (more, large) in pairwise(estates.items()):
        for name, figure in (("wall", "wall"), ("CPU", "cpu"), ("memory", "mebibytes")):
            grown = getattr(large.scan, figure) / getattr(small.scan, figure)
            yield Target(f"{fewer:,} to {more:,} mixed: {name}", grown, more // fewer, TIMES)


def _growth_of_shapes(results: Results) -> Iterator[Target]:
    for name, runs in results.growth.items():
        (fewer, before), (more, after) = runs.items()
        yield Target(f"{fewer:,} to {more:,} {name}: CPU", after.cpu / before.cpu, 11, TIMES)


def revert_targets(results: Results) -> Iterator[Target]:
    if reverts := results.reverts:
        many = len(reverts.alone)
        yield Target("One revert: requests beyond its scan, at most", max(reverts.alone.values()), 10)
        yield Target(f"{many} reverts in one project: requests beyond one scan", reverts.together, 10 * many)
        yield Target(f"{many} reverts in one project: lists read, to one scan's", reverts.scans_together, 2, TIMES)


def _at_scale(size: int, estate: Estate) -> Iterator[Target]:
    if polling := estate.polling:
        yield Target(f"{size:,}: from an edit to `/metrics`, at worst", polling.slowest_edit, 30, " s")
        yield Target(f"{size:,}: requests for an edit, besides polling", polling.most_requests, 10)
        yield Target(f"CPU while polling {polling.projects:,} quiet projects", 100 * polling.cores, 10, "% of a core")
    yield Target(f"{size:,}: first scan", estate.scan.wall, 45, " s")
    yield Target(f"{size:,}: peak memory", estate.mebibytes, 1024, " MiB")
    yield Target(f"{size:,}: slowest `/healthz`", estate.slowest("/healthz"), 0.5, " s")
    yield Target(f"{size:,}: slowest `/metrics`", estate.slowest("/metrics"), 1, " s")


def _growth(estates: dict[int, Estate]) -> Iterator[Target]:
    for (fewer, small), (more, large) in pairwise(estates.items()):
        for drifted, before, after in (("1%", small.scan, large.scan), ("100%", small.all_drifted, large.all_drifted)):
            step = f"{fewer:,} to {more:,}, {drifted} drifted"
            yield Target(f"{step}: CPU", after.cpu / before.cpu, 11, TIMES)
            yield Target(f"{step}: memory", after.mebibytes / before.mebibytes, 11, TIMES)
