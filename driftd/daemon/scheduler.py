"""Start scans on schedule, and tell the health check when they have stopped."""

import time
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from driftd.config.cron import cron_trigger
from driftd.config.schema import Config
from driftd.daemon.monitor import Monitor

_PATIENCE = timedelta(minutes=2)


class Scheduler:
    """A scan at the start, then on time. One that falls due while another runs is dropped."""

    def __init__(self, config: Config, monitor: Monitor) -> None:
        self._monitor = monitor
        # Settling the journal, scanning, planning repairs and making them each get the timeout.
        self._longest_scan = config.timeout * (1 if config.remediation.mode == "disabled" else 4) + _PATIENCE
        self._scheduler = BackgroundScheduler(executors={"default": ThreadPoolExecutor(1)}, timezone=UTC)
        when = config.schedule
        trigger = (
            cron_trigger(when.cron)
            if when.cron
            else IntervalTrigger(seconds=when.interval.total_seconds(), timezone=UTC)
        )
        # With the default grace time, a start-up that takes over a second would lose the first scan.
        self._job = self._scheduler.add_job(
            monitor.scan, trigger, next_run_time=datetime.now(UTC), misfire_grace_time=None
        )

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        """A scan under way is left to run."""
        self._scheduler.shutdown(wait=False)

    def trouble(self, later: timedelta = timedelta(0)) -> str | None:
        """Why a restart would help, as of ``later`` from now. Google's failures are never a reason."""
        job = self._scheduler.get_job(self._job.id) if self._scheduler.running else None
        started = self._monitor.scanning_since
        if started is not None and timedelta(seconds=time.monotonic() - started) + later > self._longest_scan:
            return "a scan is stuck"
        if job is None or datetime.now(UTC) + later - job.next_run_time > _PATIENCE:
            return "the scheduler has stopped"
        return None
