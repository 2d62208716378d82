from datetime import UTC, datetime, timedelta

import pytest

from driftd.config.cron import cron_trigger


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 * * 1-5", [1, 2, 3, 4, 5, 8]),
        ("0 0 * * 0", [7, 14]),
        ("0 0 * * 7", [7, 14]),
        ("0 0 * * SUN-thu", [1, 2, 3, 4, 7]),
        ("0 0 * * 5-7", [5, 6, 7, 12]),
        ("0 0 * * */2", [2, 4, 6, 7, 9]),
        ("0 0 3 * mon", [1, 3, 8]),
        ("0 0 */2 * 1", [1, 15]),
        ("@daily", [1, 2, 3]),
    ],
)
def test_days_are_crons_own(expression, days):
    time, fired = datetime(2026, 6, 1, tzinfo=UTC), []  # A Monday.
    for _ in days:
        time = cron_trigger(expression).get_next_fire_time(None, time)
        fired.append(time.day)
        time += timedelta(minutes=1)
    assert fired == days
