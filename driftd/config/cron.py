"""Read cron expressions as cron does. APScheduler counts weekdays from Monday, and ANDs the day fields."""

import re
from datetime import UTC, datetime

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def cron_trigger(expression: str) -> BaseTrigger:
    """Return a trigger that fires in UTC. Raises ValueError."""
    fields = _MACROS.get(expression.strip(), expression).lower().split()
    if len(fields) != 5:
        raise ValueError("write five fields, such as `*/10 * * * *`")
    minute, hour, day, month, weekday = fields
    days = [{"day": day}, {"day_of_week": _weekdays(weekday)}]
    if day.startswith("*") or weekday.startswith("*"):
        days = [days[0] | days[1]]
    trigger = OrTrigger([CronTrigger(minute=minute, hour=hour, month=month, timezone=UTC, **each) for each in days])
    if trigger.get_next_fire_time(None, datetime.now(UTC)) is None:
        raise ValueError("that day never comes")
    return trigger


def _weekdays(field: str) -> str:
    numbered = re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), field).replace("*", "0-6")
    days: set[int] = set()
    for part in numbered.split(","):
        if not (match := re.fullmatch(r"([0-7])(?:-([0-7]))?(?:/([1-7]))?", part)):
            raise ValueError("write weekdays as 0 to 7, where both are Sunday, or as sun to sat")
        first, last = int(match[1]), int(match[2] or (6 if match[3] else match[1]))
        days.update(range(first, (last if last >= first else last + 7) + 1, int(match[3] or 1)))
    return ",".join(sorted({_DAYS[day % 7] for day in days}))
