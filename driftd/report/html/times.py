"""Format times for the page. They are in UTC, since the server cannot know the reader's zone."""

from datetime import UTC, datetime

from driftd.model.text import count

_UNITS = (("day", 86400, 2), ("hour", 3600, 2), ("minute", 60, 1))


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def age(time: datetime, now: datetime) -> str:
    seconds = max(0, int((now - time).total_seconds()))
    for unit, length, least in _UNITS:
        if seconds >= length * least:
            return count(seconds // length, unit)
    return count(seconds, "second")
