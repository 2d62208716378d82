"""Structured logs. They pass through ``logging``, so a program that imports driftd decides where they go."""

import logging
import sys
from contextlib import suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

from driftd.runtime.escaping import printable


def _record(level: int, event: str, **fields: object) -> None:
    logging.getLogger("driftd").log(level, event, extra=fields)


log = SimpleNamespace(
    debug=partial(_record, logging.DEBUG),
    info=partial(_record, logging.INFO),
    warning=partial(_record, logging.WARNING),
    error=partial(_record, logging.ERROR),
)


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Write the record. A full disk or a closed pipe loses the line, and must not stop a scan or a repair."""
        with suppress(Exception):
            _write(f"{self._structured.format(record)}\n")

    @cached_property
    def _structured(self) -> logging.Formatter:
        # Imported with the first record. It takes a tenth of a second, and most commands log nothing.
        import structlog

        return structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso"),
            ],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _escape_controls,
                structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
            ],
        )


def _write(line: str) -> None:
    stream = sys.__stderr__
    if stream is None or sys.stderr is not stream:
        # The progress display swaps it.
        sys.stderr.write(line)
        return
    # Python's own stream would keep a line that it failed to write, fail again at the end, and exit with 120.
    with open(stream.fileno(), "w", encoding=stream.encoding, errors="backslashreplace", closefd=False) as fresh:
        fresh.write(line)


def _escape_controls(_: Any, __: str, event: Any) -> dict[str, Any]:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}


def configure(level: str) -> None:
    """Log to stderr, as JSON unless it is a terminal.

    Only driftd's own logger follows ``level``: at debug, Google's libraries log tokens and whole replies.
    """
    root = logging.getLogger()
    root.handlers = [*(each for each in root.handlers if not isinstance(each, _StandardError)), _StandardError()]
    logging.getLogger("driftd").setLevel(level.upper())
    # These warn of what is normal here: a scan that runs into the next, many calls at once, and queued requests.
    # botocore's warnings may also quote the output of a credential process.
    for name in ("apscheduler", "urllib3.connectionpool", "waitress", "botocore"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.captureWarnings(True)
