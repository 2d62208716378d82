"""Start scans and polls on schedule, and tell the health check when they have stopped.

APScheduler goes by the time of day, which can be set. Health goes by the monotonic clock, which cannot.
"""

import threading
import time
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from driftd.config.cron import cron_trigger
from driftd.config.schema import Config
from driftd.daemon.monitor import Monitor
from driftd.runtime.logs import log

_GRACE = timedelta(minutes=2)
_SHORTEST_INTERVAL = timedelta(milliseconds=10)
"""APScheduler lists every run that it missed, and would never catch up with a far shorter one."""
_SECONDS_OF_SHIFT_TO_IGNORE = 30
"""A smaller shift of the clock delays a scan by far less than the health check allows."""


class Scheduler:
    """Runs a scan at the start, and then on schedule. A scan that falls due while another runs is dropped.

    Polls share the scans' one thread, so neither sees the other half done.
    """

    def __init__(self, config: Config, monitor: Monitor) -> None:
        self._monitor = monitor
        self._use_settings(config)
        self._longest_scan = self._next_limit
        self._scheduler = BackgroundScheduler(executors={"default": ThreadPoolExecutor(1)}, timezone=UTC)
        # With the default grace time, a start-up that takes over a second would lose the first scan.
        self._job = self._scheduler.add_job(
            self._scan, self._trigger, next_run_time=datetime.now(UTC), misfire_grace_time=None
        )
        self._schedule_polls()
        # When the next scan must have started, on the monotonic clock. Only the end of a scan moves it.
        self._due = time.monotonic()
        self._stopping = threading.Event()
        self._clock_watcher = threading.Thread(target=self._follow_clock, args=(_clock_offset(),), daemon=True)

    def _use_settings(self, config: Config) -> None:
        self._when, self._poll = config.schedule, config.changes.poll
        # Settling the journal, scanning, planning repairs and making them each get the timeout.
        self._next_limit = config.timeout * (1 if config.remediation.mode == "disabled" else 4) + _GRACE
        self._trigger = cron_trigger(self._when.cron) if self._when.cron else _every(self._when.interval)

    def _schedule_polls(self) -> None:
        if self._scheduler.get_job("poll"):
            self._scheduler.remove_job("poll")
        if self._poll:
            self._scheduler.add_job(self._monitor.poll, _every(self._poll), id="poll", misfire_grace_time=None)

    def reconfigure(self, config: Config) -> None:
        """Scan as soon as no scan is running, and then follow these settings' schedule."""
        self._use_settings(config)
        self._job.reschedule(self._trigger)
        self._schedule_polls()
        # One may be running and one waiting. A third would add nothing, since the second takes the newest settings.
        self._scheduler.add_job(
            self._scan, id="at once", replace_existing=True, max_instances=2, misfire_grace_time=None
        )

    def start(self) -> None:
        self._scheduler.start()
        self._clock_watcher.start()

    def stop(self) -> None:
        """Start no more scans. A scan under way is left to run."""
        self._stopping.set()
        self._clock_watcher.join()
        self._scheduler.shutdown(wait=False)

    def trouble(self, later: timedelta = timedelta(0)) -> str | None:
        """Return why the daemon needs a restart ``later`` from now, if it does. Google's failures never count."""
        now, started = time.monotonic() + later.total_seconds(), self._monitor.scanning_since
        if started is not None and now - min(started, self._due) > self._longest_scan.total_seconds():
            return "a scan is stuck"
        if not self._scheduler.running or (started is None and now - self._due > _GRACE.total_seconds()):
            return "the scheduler has stopped"
        return None

    def _scan(self) -> None:
        # Only now, so that a scan under way is not held to the limit of newer settings.
        self._longest_scan = self._next_limit
        self._monitor.scan()
        self._due = time.monotonic() + self._longest_wait().total_seconds()

    def _longest_wait(self) -> timedelta:
        """Return the longest time from the end of a scan to the start of the next."""
        if not self._when.cron:
            return self._when.interval
        now = datetime.now(UTC)
        # A scan that falls due just as this one ends may still be dropped.
        following: datetime = self._trigger.get_next_fire_time(None, now + timedelta(seconds=1))
        return following - now

    def _follow_clock(self, offset: float) -> None:
        """When the clock is set, scan at once. The schedule then goes on from the new time."""
        while not self._stopping.wait(0.5):
            shift = _clock_offset() - offset
            if abs(shift) > _SECONDS_OF_SHIFT_TO_IGNORE:
                offset += shift
                self._job.modify(next_run_time=datetime.now(UTC))
                self._schedule_polls()
                log.warning("clock shifted", seconds=round(shift))


def _every(interval: timedelta) -> IntervalTrigger:
    return IntervalTrigger(seconds=max(interval, _SHORTEST_INTERVAL).total_seconds(), timezone=UTC)


def _clock_offset() -> float:
    """Return the wall clock's lead over the monotonic one. It changes if the time is set or the machine sleeps."""
    return datetime.now(UTC).timestamp() - time.monotonic()
