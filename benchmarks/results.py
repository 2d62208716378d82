"""What a run of the benchmark measured."""

from dataclasses import dataclass, field

from benchmarks.daemon import Polling, Repeats
from benchmarks.estates import Shape
from benchmarks.every_type import EveryType
from benchmarks.measures import Run


@dataclass(frozen=True)
class Scans:
    shape: Shape
    scan: Run
    parsing: float
    """The seconds that ``json.loads`` takes over the scan's states and replies."""
    repeats: Repeats

    @property
    def first_multiple(self) -> float:
        return self.scan.wall / self.parsing

    @property
    def repeat_multiple(self) -> float:
        return self.repeats.seconds / self.parsing


@dataclass(frozen=True)
class Estate(Scans):
    all_drifted: Run
    terraform: dict[int, Run]
    """By parallelism."""
    polling: Polling | None
    repository: float | None
    """The seconds that reading a large repository adds to the scan."""

    @property
    def lead(self) -> float:
        """How many times as fast as Terraform a scan is."""
        return self.terraform[10].wall / self.scan.wall

    @property
    def mebibytes(self) -> float:
        """The highest peak of the scan and the daemons."""
        return max(each.mebibytes for each in (self.scan, self.repeats, self.polling) if each)

    def slowest(self, route: str) -> float:
        return max(each.slowest[route] for each in (self.repeats, self.polling) if each)


@dataclass
class Results:
    estates: dict[int, Estate] = field(default_factory=dict)
    """By size, smallest first."""
    large_states: Scans | None = None
    commands: dict[str, float] = field(default_factory=dict)
    every_type: EveryType | None = None
    growth: dict[str, dict[int, Run]] = field(default_factory=dict)
    """By shape, the scans at two sizes, the smaller first."""
