"""Start the daemon, and stop it on a signal."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from filelock import Timeout

from driftd import __version__
from driftd.config.schema import Config
from driftd.daemon.monitor import Monitor
from driftd.daemon.scheduler import Scheduler
from driftd.daemon.server import Server
from driftd.ledger.database import Database
from driftd.model.errors import LedgerError
from driftd.runtime.logs import log

_SECONDS_FOR_A_REPAIR = 3


@contextmanager
def running(config: Config, notice: str | None = None) -> Iterator[Server]:
    monitor = Monitor(config, Database(config.ledger_or_default), notice)
    schedule = Scheduler(config, monitor)
    with Server(config.listen, monitor, schedule.trouble) as server:
        schedule.start()
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        log.info("listening", url=server.url, version=__version__, ledger=str(config.ledger_or_default))
        try:
            yield server
        finally:
            schedule.stop()
            server.shutdown()


def serve(config: Config, notice: str | None = None, clean_up: Callable[[], None] = lambda: None) -> NoReturn:
    """Run until SIGTERM or SIGINT, then end the process."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with running(config, notice):
        while not stop.wait(0.2):
            pass
    if config.remediation.mode == "enforce":
        # Lets a repair under way end, and keeps the next from starting.
        with suppress(Timeout, LedgerError):
            lock = Database(config.ledger_or_default).write_lock()
            lock.acquire(timeout=_SECONDS_FOR_A_REPAIR)
    log.info("stopped")
    clean_up()
    # An orderly exit would wait for a scan under way. Cutting it off is safe, as the ledger changes in transactions.
    os._exit(0)
