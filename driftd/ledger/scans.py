"""Each scan's counts of findings, and the trend that they make."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from sqlite3 import Connection

from driftd.model.report import TrendPoint

_SPANS = 300
_LEAST_HOLD, _MOST_HOLD = 60, 25 * 3600

Row = tuple[float, int, int, int, int, int]


def add(connection: Connection, point: TrendPoint) -> None:
    row = (point.time.timestamp(), point.critical, point.warning, point.info, point.absorbed, point.complete)
    connection.execute("INSERT OR REPLACE INTO scans VALUES (?, ?, ?, ?, ?, ?)", row)


def load_trend(connection: Connection) -> tuple[TrendPoint, ...]:
    """Load the trend. A point has one real scan's counts, and lasts three usual intervals or about a day at most."""
    rows: list[Row] = connection.execute("SELECT * FROM scans ORDER BY time").fetchall()
    intervals = [later[0] - earlier[0] for earlier, later in itertools.pairwise(rows)]
    hold = min(max(3 * statistics.median_low(intervals or [0]), _LEAST_HOLD), _MOST_HOLD)
    return tuple(point for span in _spans(rows) for point in _worst(span, hold))


def _spans(rows: Sequence[Row]) -> list[Sequence[Row]]:
    """Group the scans by equal stretches of time, so that no group spans an outage. The last scan is on its own."""
    if len(rows) <= _SPANS:
        return [[row] for row in rows]
    start, length = rows[0][0], (rows[-1][0] - rows[0][0]) / _SPANS
    spans = itertools.groupby(rows[:-1], lambda row: (row[0] - start) // length)
    return [*(list(span) for _, span in spans), rows[-1:]]


def _worst(span: Sequence[Row], hold: float) -> Iterator[TrendPoint]:
    """Yield the scans with the most findings and the most critical ones, so that thinning hides no spike."""
    picks = {max(span, key=lambda row: (sum(row[1:5]), row[1])), max(span, key=lambda row: (row[1], sum(row[1:5])))}
    complete, until = all(row[5] for row in span), datetime.fromtimestamp(span[-1][0] + hold, UTC)
    for number, (time, critical, warning, info, absorbed, _) in enumerate(sorted(picks)):
        start = datetime.fromtimestamp(time if number else span[0][0], UTC)
        yield TrendPoint(start, critical, warning, info, absorbed, complete, until)
