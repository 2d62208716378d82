"""The geometry of the plot of findings over time, in percent of its width and height."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftd.model.report import TrendPoint

SERIES = ("critical", "warning", "info", "absorbed")
"""Stacked in this order from the bottom."""


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    outline: str
    """SVG path data; empty when the series is zero throughout."""


@dataclass(frozen=True, slots=True)
class Plot:
    points: Sequence[TrendPoint]
    totals: Sequence[int]
    ceiling: int
    layers: Sequence[Layer]
    scans: Sequence[float]
    """Where each scan is on the time axis."""
    incomplete: Sequence[tuple[float, float]]
    """The start and width of each run of incomplete scans."""


def plot(trend: Sequence[TrendPoint]) -> Plot | None:
    """Stacked steps: a scan's counts hold until the next scan."""
    if not trend:
        return None
    totals = [sum(getattr(point, name) for name in SERIES) for point in trend]
    edges, ceiling = _edges(trend), _ceiling(max(totals))
    layers = list(_layers(trend, edges, ceiling))
    return Plot(trend, totals, ceiling, layers, edges[:-1], list(_incomplete(trend, edges)))


def _edges(trend: Sequence[TrendPoint]) -> list[float]:
    """Where each step starts, and where the last one ends."""
    # The wall clock can be set back between scans, and the steps must not fold over.
    offsets = list(itertools.accumulate(((point.time - trend[0].time).total_seconds() for point in trend), max))
    if not offsets[-1]:
        offsets = list(map(float, range(len(trend))))
    # The latest scan has no successor to end its step, and is the one that must be visible.
    room = 100 - max(100 / len(trend), 1.5)
    return [round(room * offset / (offsets[-1] or 1), 2) for offset in offsets] + [100]


def _ceiling(peak: int) -> int:
    """A round, even number at or above the peak, so that the middle grid line is a whole number too."""
    step = 2 * int(10 ** max(0, len(str(peak)) - 2))
    step *= 5 if peak > 15 * step else 1
    return max(2, math.ceil(peak / step) * step)


def _layers(trend: Sequence[TrendPoint], edges: Sequence[float], ceiling: int) -> Iterator[Layer]:
    floor = [0] * len(trend)
    for name in SERIES:
        roof = [below + getattr(point, name) for below, point in zip(floor, trend, strict=True)]
        spans = _runs(list(zip(floor, roof, strict=True)), edges)
        boxes = (
            f"M{left:g} {100 - 100 * low / ceiling:.2f}V{100 - 100 * high / ceiling:.2f}"
            f"H{right:g}V{100 - 100 * low / ceiling:.2f}Z"
            for (low, high), left, right in spans
            if high > low
        )
        yield Layer(name, "".join(boxes))
        floor = roof


def _incomplete(trend: Sequence[TrendPoint], edges: Sequence[float]) -> Iterator[tuple[float, float]]:
    for (complete,), left, right in _runs([(point.complete,) for point in trend], edges):
        if not complete:
            # One bad scan among hundreds would otherwise be thinner than a pixel.
            yield left, round(max(right - left, 0.6), 2)


def _runs(values: Sequence[tuple[int, ...]], edges: Sequence[float]) -> Iterator[tuple[tuple[int, ...], float, float]]:
    """Each run of equal values, with its left and right edge."""
    start = 0
    for value, run in itertools.groupby(values):
        end = start + len(list(run))
        yield value, edges[start], edges[end]
        start = end
