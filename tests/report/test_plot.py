import re
from datetime import UTC, datetime, timedelta

import pytest

from driftd.ledger import scans
from driftd.ledger.database import Database
from driftd.model.report import TrendPoint
from driftd.report import Format, render
from driftd.report.html.plot import plot
from tests.report.test_html import SCANNED, report_of, served

START = datetime(2026, 6, 1, tzinfo=UTC)


def trend_of(*counts, incomplete=()):
    return tuple(
        TrendPoint(SCANNED + timedelta(minutes=5 * n), critical, 1, 0, 0, n not in incomplete)
        for n, critical in enumerate(counts)
    )


def test_the_plot_stacks_counts_and_holds_each_until_the_next_scan():
    drawn = plot(trend_of(0, 0, 3, 1, incomplete={1, 2}))
    assert (drawn.ceiling, drawn.scans, drawn.incomplete) == (4, [0, 25, 50, 75], [(25, 50)])
    assert [layer.outline for layer in drawn.layers] == [
        "M50 100.00V25.00H75V100.00ZM75 100.00V75.00H100V100.00Z",
        "M0 100.00V75.00H50V100.00ZM50 25.00V0.00H75V25.00ZM75 75.00V50.00H100V75.00Z",
        "",
        "",
    ]


@pytest.mark.parametrize(
    "trend",
    [
        trend_of(0),
        (TrendPoint(SCANNED, 0, 0, 0, 0, True),) * 2,
        trend_of(1, 2, 3)[::-1],
        trend_of(1, 2) + trend_of(3),
        trend_of(*range(0, 12_000, 20), incomplete={599}),
    ],
    ids=["one", "same-time-and-clean", "backwards", "clock-set-back", "hundreds"],
)
def test_the_plot_stays_inside_its_frame(trend):
    section = served(report_of(trend=trend)).one("#trend")
    places = plot(trend).scans
    assert places == sorted(places)
    assert 0 <= places[0] <= places[-1] < 99
    numbers = [float(n) for layer in section.all(".layer") for n in re.findall(r"[-\d.]+", layer.attributes["d"])]
    assert all(0 <= number <= 100 for number in numbers)
    unseen = sum(not point.complete for point in trend)
    assert len(section.all(".unseen")) == unseen
    assert section.all("svg")[0].attributes["aria-label"].endswith(f"Incomplete scans: {unseen}.")


@pytest.fixture
def drawn(tmp_path):
    """The plot of a ledger with these scans, each given as minutes, critical and warning."""

    def draw(rows):
        with Database(tmp_path / "ledger.db").transaction() as connection:
            for minutes, critical, warning in rows:
                scans.add(connection, TrendPoint(START + timedelta(minutes=minutes), critical, warning, 0, 0, True))
            return plot(scans.load_trend(connection))

    return draw


def boxes(layer):
    """Left, floor, roof and right, in percent from the top left."""
    return [tuple(map(float, box)) for box in re.findall(r"M(\S+) (\S+?)V(\S+?)H(\S+?)V", layer.outline)]


def test_merged_scans_never_stack_higher_than_one_of_them_did(drawn):
    figure = drawn((minute, *((20, 1) if minute % 2 else (0, 21))) for minute in range(900))
    highest = min(roof for layer in figure.layers for _, _, roof, _ in boxes(layer))
    assert (max(figure.totals), round(figure.ceiling * (100 - highest) / 100)) == (21, 21)
    assert max(point.critical for point in figure.points) == 20


@pytest.mark.parametrize("interval", [5, 60])
def test_days_without_scans_are_left_blank(drawn, interval):
    day = range(0, 1440, interval)
    figure = drawn((start + minute, 1, 0) for start in (0, 5 * 1440) for minute in day)
    [(left, width)] = figure.unscanned
    assert 15 < left < 19
    assert 81 < left + width < 84
    assert [(box[0], box[3]) for box in boxes(figure.layers[0])] == [(0, left), (pytest.approx(left + width), 100)]


def test_a_daily_scan_leaves_no_blank_and_a_weekly_one_does(drawn):
    assert drawn((day * 1440, 1, 0) for day in range(5)).unscanned == []
    assert len(drawn([(11 * 1440, 1, 0)]).unscanned) == 1


@pytest.mark.parametrize(
    ("minutes", "labels"),
    [
        (20, ["Jun 01", "00:05", "00:10", "00:15", "00:20"]),
        (1440, ["Jun 01", "06:00", "12:00", "18:00", "Jun 02"]),
        (29 * 1440, ["Jun 01", "Jun 06", "Jun 11", "Jun 16", "Jun 21", "Jun 26"]),
    ],
)
def test_the_time_axis_has_round_labels(drawn, minutes, labels):
    assert [text for _, text in drawn([(0, 1, 0), (minutes, 1, 0)]).labels] == labels


def test_one_critical_among_hundreds_can_be_seen_and_the_total_stays_true(drawn):
    figure = drawn([(0, 1, 257)])
    [(_, floor, roof, _)], [(_, _, top, _)] = map(boxes, figure.layers[:2])
    assert (floor - roof, round(figure.ceiling * (100 - top) / 100)) == (5, 258)


def test_a_few_findings_never_stand_higher_than_many(drawn):
    figure = drawn([(0, 0, 280), (5, 0, 20), (10, 1, 1)])
    critical, warning = map(boxes, figure.layers[:2])
    assert [roof for _, _, roof, _ in warning] == [0, 92.86, 95]
    assert [(floor, roof) for _, floor, roof, _ in critical] == [(100, 97.5)]


def test_the_file_plots_the_scans_of_its_ledger(estate):
    estate.world[estate.vm("db", env="prod")]["labels"] = {}
    report = estate.scan(ledger=estate.folder / "ledger.db")
    assert "in 1 scan: 1 at first, 1 at most and 1 now" in render(report, Format.HTML)
