"""Time scans of a mixed estate, with driftd's default settings."""

import statistics
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import measures
from benchmarks.estates import Shape, lists
from benchmarks.measures import Run, median
from benchmarks.mixed import estate
from benchmarks.parsing import seconds_to_parse
from benchmarks.serving import served


@dataclass(frozen=True)
class Mixed:
    scan: Run
    parsing: float
    """``json.loads`` takes this many seconds over the scan's states and replies."""
    terraform: Run | None

    @property
    def lead(self) -> float | None:
        """A scan is this many times as fast as Terraform."""
        return self.terraform and self.terraform.wall / self.scan.wall


def measure(seed: estate.Seed, shape: Shape, folder: Path, turns: int, *, with_terraform: bool) -> Mixed:
    """A first turn fills the cache and does not count, since the simulator itself slows as its world grows."""
    states, replies = folder / "states", folder / "replies"
    estate.write_states(seed, shape, states)
    compute, drift = estate.compute_part(shape), estate.planted(seed, shape)
    scans, parses, plans = [], [], []
    with served(partial(estate.build_world, seed, shape)) as cloud:
        cloud.warm(lists(compute), each_resource=False)
        plan = measures.terraform(cloud, states, compute, estate.configuration(seed, shape)) if with_terraform else None
        for turn in range(1 + turns):
            scans.append(measures.scan(cloud, states, replace(shape, resources=estate.size(shape)), drift))
            if turn == 0:
                cloud.save_replies(replies)
            parses.append(seconds_to_parse(states, replies))
            if plan:
                plans.append(plan(10))
    return Mixed(median(scans[-turns:]), statistics.median(parses), median(plans[-turns:]) if plans else None)
