"""Start the daemon, and reload or stop it on a signal."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

from filelock import Timeout

from driftd import __version__
from driftd.config.schema import Config
from driftd.daemon.monitor import Monitor, cause_of
from driftd.daemon.scheduler import Scheduler
from driftd.daemon.server import serving
from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.model.errors import ConfigError, LedgerError
from driftd.model.text import series
from driftd.runtime.logs import configure, log

_SECONDS_FOR_A_REPAIR = 3
_FIXED = ("ledger", "listen", "shard")
"""The settings that only a restart can change."""
_RELOADED = "The daemon's settings were reloaded during this scan. The next scan follows the new ones."
_REFUSED = "A reload was refused, so the daemon makes no repairs. Mend the config file, and send SIGHUP again."


@dataclass
class Daemon:
    url: str
    config: Config
    monitor: Monitor
    schedule: Scheduler

    def reload(self, load: Callable[[], Config]) -> None:
        """Load new settings and scan at once. If they are invalid, log why and keep scanning with the old ones.

        Either way no write begins under the old ones, since the edit may have been meant to prevent it.
        """
        self.monitor.stop_writes(_RELOADED)
        try:
            config = load()
            if changed := [name for name in _FIXED if getattr(config, name) != getattr(self.config, name)]:
                raise ConfigError(f"Only a restart can change {series(changed)}.")
            if (self.config.states or self.config.repos) and not (config.states or config.repos):
                raise ConfigError("It names no states, so the file may have been cut short.")
            self.monitor.reconfigure(config)
        except Exception as error:  # noqa: BLE001 - no mistake in a file may end the daemon
            configure(self.config.log_level)
            self.monitor.stop_writes(_REFUSED)
            held = {"summary": _REFUSED} if self.config.remediation.mode == "enforce" else {}
            log.error("config refused", cause=cause_of(error), **held)
            return
        self.config = config
        log.info("config reloaded")
        self.schedule.reconfigure(config)


@contextmanager
def running(
    config: Config, notice: str | None = None, is_signalled: Callable[[], bool] = lambda: False
) -> Iterator[Daemon]:
    ledger = Database(config.ledger_or_default)
    monitor = Monitor(config, ledger, notice, is_signalled)
    with ledger.transaction() as connection:
        if config.remediation.mode == "enforce" and tables.is_empty(connection):
            summary = "The daemon starts an empty ledger, which knows of no `driftd ignore` and no undone repair."
            log.warning("ledger empty", ledger=str(ledger.path), summary=summary)
    schedule = Scheduler(config, monitor)
    with serving(config.listen, monitor, schedule.trouble) as url:
        schedule.start()
        log.info("listening", url=url, version=__version__, ledger=str(config.ledger_or_default))
        try:
            yield Daemon(url, config, monitor, schedule)
        finally:
            monitor.stop_writes("The daemon is stopping.")
            schedule.stop()


def serve(
    config: Config,
    notice: str | None = None,
    clean_up: Callable[[], None] = lambda: None,
    reload: Callable[[], Config] | None = None,
) -> NoReturn:
    """Run until SIGTERM or SIGINT, then end the process. SIGHUP takes the settings from ``reload``, or else ends it."""
    # Not an Event, whose lock a handler could wait on while the code that it interrupted holds it.
    received: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda which, _: received.add(which))
    # The entry point blocks SIGHUP while the daemon starts.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})

    def load_again() -> Config:
        # The signal holds writes back until here, where the reload has stopped them. A later one gives another reload.
        received.discard(signal.SIGHUP)
        assert reload
        return reload()

    may_be_writing = config.remediation.mode == "enforce"
    with running(config, notice, lambda: bool(received)) as daemon:
        while not received - ({signal.SIGHUP} if reload else set()):
            if reload and signal.SIGHUP in received:
                daemon.reload(load_again)
                may_be_writing |= daemon.config.remediation.mode == "enforce"
            time.sleep(0.1)
    if may_be_writing:
        # Lets a write that has been sent end, and reach the journal.
        with suppress(Timeout, LedgerError):
            lock = Database(config.ledger_or_default).write_lock()
            lock.acquire(timeout=_SECONDS_FOR_A_REPAIR)
    log.info("stopped")
    clean_up()
    # An orderly exit would wait for a scan under way. Cutting it off is safe, as the ledger changes in transactions.
    os._exit(0)
