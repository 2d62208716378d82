"""Structured logs. They pass through ``logging``, so a program that imports driftd decides where they go."""

import logging
import sys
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
        # Looked up each time, because the progress display swaps it.
        sys.stderr.write(f"{self._structured.format(record)}\n")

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
                _defuse,
                structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
            ],
        )


def _defuse(_: Any, __: str, event: Any) -> dict[str, Any]:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}


def configure(level: str) -> None:
    """Log to stderr, as JSON unless it is a terminal.

    Only driftd's own logger follows ``level``: at debug, Google's libraries log tokens and whole replies.
    """
    root = logging.getLogger()
    root.handlers = [*(each for each in root.handlers if not isinstance(each, _StandardError)), _StandardError()]
    logging.getLogger("driftd").setLevel(level.upper())
    # It warns whenever a scan is still running as the next falls due, which is as intended.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # And this whenever calls go past stalled ones.
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
    logging.captureWarnings(True)
