"""The geometry of the plot of findings over time, in percent of its width and height."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from driftd.model.report import TrendPoint

SERIES = ("critical", "warning", "info", "absorbed")
"""The series are stacked in this order from the bottom."""

_LEAST_HEIGHT, _LEAST_WIDTH = 5.0, 0.6
"""One finding among hundreds, or one scan among hundreds, would otherwise be thinner than a pixel."""
_MOST_LABELS = 6
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_LABEL_STEPS = (1, 2, 5, 15, 30, *(n * _MINUTE for n in (1, 2, 5, 15, 30)), *(n * _HOUR for n in (1, 2, 3, 6, 12)))

Span = tuple[float, float]
Same = TypeVar("Same")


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
    incomplete: Sequence[Span]
    """The start and width of each run of incomplete scans."""
    unscanned: Sequence[Span]
    """The start and width of each stretch without scans."""
    labels: Sequence[tuple[float, str]]


def plot(trend: Sequence[TrendPoint]) -> Plot | None:
    """Lay out the trend as stacked steps. A scan's counts hold until the next scan, unless that is overdue."""
    if not trend:
        return None
    totals = [sum(getattr(point, name) for name in SERIES) for point in trend]
    # The latest scan has no successor to end its step, and is the one that must be visible.
    room, ceiling = 100 - min(max(100 / len(trend), 1.5), 25), _ceiling(max(totals))
    spans = _spans(trend, room)
    return Plot(
        trend,
        totals,
        ceiling,
        list(_layers(trend, spans, ceiling)),
        [left for left, _ in spans],
        [
            (left, round(max(right - left, _LEAST_WIDTH), 2))
            for complete, left, right in _runs([point.complete for point in trend], spans)
            if not complete
        ],
        [(end, round(start - end, 2)) for (_, end), (start, _) in itertools.pairwise(spans) if start > end],
        list(_labels(trend[0].time.timestamp(), max(point.time for point in trend).timestamp(), room)),
    )


def _spans(trend: Sequence[TrendPoint], room: float) -> list[Span]:
    """Return where each scan's step starts and ends."""
    # The wall clock can be set back between scans, and the steps must not fold over.
    offsets = list(itertools.accumulate(((point.time - trend[0].time).total_seconds() for point in trend), max))
    if not offsets[-1]:
        offsets = list(map(float, range(len(trend))))
    scale = room / (offsets[-1] or 1)
    starts, spans = [round(scale * offset, 2) for offset in offsets], []
    for point, left, right in zip(trend, starts, starts[1:], strict=False):
        held = scale * (point.until - point.time).total_seconds() if point.until else math.inf
        spans.append((left, round(min(right, left + max(held, _LEAST_WIDTH)), 2)))
    return [*spans, (starts[-1], 100)]


def _labels(start: float, end: float, room: float) -> Iterator[tuple[float, str]]:
    """Yield the position and text of each label on the time axis. Labels are at round times in UTC."""
    if end <= start:
        return
    least = (end - start) / _MOST_LABELS
    step = next((step for step in _LABEL_STEPS if step >= least), math.ceil(least / _DAY) * _DAY)
    for time in range(math.ceil(start / step) * step, int(end) + 1, step):
        form = "%b %d" if time % _DAY == 0 else "%H:%M" if step >= _MINUTE else "%H:%M:%S"
        yield round(room * (time - start) / (end - start), 2), datetime.fromtimestamp(time, UTC).strftime(form)


def _ceiling(peak: int) -> int:
    """Return a round, even number at or above the peak, so that the middle grid line is a whole number too."""
    step = 2 * int(10 ** max(0, len(str(peak)) - 2))
    step *= 5 if peak > 15 * step else 1
    return max(2, math.ceil(peak / step) * step)


def _layers(trend: Sequence[TrendPoint], spans: Sequence[Span], ceiling: int) -> Iterator[Layer]:
    stacks = [_stack(point, ceiling) for point in trend]
    for number, name in enumerate(SERIES):
        boxes = (
            f"M{left:g} {abs(100 - low):.2f}V{abs(100 - high):.2f}H{right:g}V{abs(100 - low):.2f}Z"
            for (low, high), left, right in _runs([stack[number] for stack in stacks], spans)
            if high > low
        )
        yield Layer(name, "".join(boxes))


def _stack(point: TrendPoint, ceiling: int) -> list[Span]:
    """Return each series' bottom and top. Thin ones are widened at the cost of thick ones, so the total stays true."""
    counts = [getattr(point, name) for name in SERIES]
    if not (total := sum(counts)):
        return [(0, 0)] * len(SERIES)
    height, layers = max(100 * total / ceiling, _LEAST_HEIGHT), sum(map(bool, counts))
    least = min(_LEAST_HEIGHT, height / (layers + 1))
    above = [max(0, height * count / total - least) for count in counts]
    scale = (height - layers * least) / sum(above)
    heights = [least + scale * more if count else 0 for count, more in zip(counts, above, strict=True)]
    return list(itertools.pairwise(itertools.accumulate(heights, initial=0.0)))


def _runs(values: Sequence[Same], spans: Sequence[Span]) -> list[tuple[Same, float, float]]:
    """Return each unbroken run of equal values, with its left and right edge."""
    runs: list[tuple[Same, float, float]] = []
    for value, (left, right) in zip(values, spans, strict=True):
        is_continued = runs and runs[-1][0] == value and runs[-1][2] == left
        runs.append((value, runs.pop()[1] if is_continued else left, right))
    return runs
