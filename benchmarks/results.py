"""What a run of the benchmark measured."""

from dataclasses import dataclass, field

from benchmarks.daemon import Polling, Repeats
from benchmarks.estates import Shape
from benchmarks.every_type import EveryType
from benchmarks.measures import Run
from benchmarks.mixed.runs import Mixed
from benchmarks.reverts import Reverts


@dataclass(frozen=True)
class Scans:
    shape: Shape
    scan: Run
    parsing: float
    """``json.loads`` takes this many seconds over the scan's states and replies."""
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
    """The keys are Terraform's parallelism."""
    polling: Polling | None
    repository: tuple[int, float] | None
    """Reading this many ``.tf`` files adds this many seconds to the scan."""

    @property
    def lead(self) -> float:
        """A scan is this many times as fast as Terraform."""
        return self.terraform[10].wall / self.scan.wall

    @property
    def mebibytes(self) -> float:
        """This is the highest peak of the scan and the daemons."""
        return max(each.mebibytes for each in (self.scan, self.repeats, self.polling) if each)

    def slowest(self, route: str) -> float:
        return max(each.slowest[route] for each in (self.repeats, self.polling) if each)


@dataclass
class Results:
    estates: dict[int, Estate] = field(default_factory=dict)
    """The keys are sizes, smallest first."""
    mixed: dict[int, Mixed] = field(default_factory=dict)
    large_states: Scans | None = None
    commands: dict[str, float] = field(default_factory=dict)
    every_type: EveryType | None = None
    reverts: Reverts | None = None
    growth: dict[str, dict[int, Run]] = field(default_factory=dict)
    """Each shape has scans at two sizes, the smaller first."""
