"""Structured logs. They pass through ``logging``, so a program that imports driftd decides where they go."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict

from driftd.model.text import printable

log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger("driftd"),
    processors=[structlog.stdlib.filter_by_level, structlog.stdlib.render_to_log_kwargs],
    wrapper_class=structlog.stdlib.BoundLogger,
)


class _StandardError(logging.Handler):
    """Looks ``sys.stderr`` up each time, because the progress display swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(f"{self.format(record)}\n")


def _defuse(_: Any, __: str, event: EventDict) -> EventDict:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}


def configure(level: str) -> None:
    """Log to stderr, as JSON unless it is a terminal.

    Only driftd's own logger follows ``level``: at debug, Google's libraries log tokens and whole replies.
    """
    handler = _StandardError()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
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
    )
    root = logging.getLogger()
    root.handlers = [h for h in root.handlers if not isinstance(h, _StandardError)] + [handler]
    logging.getLogger("driftd").setLevel(level.upper())
    # It warns whenever a scan is still running as the next falls due, which is as intended.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.captureWarnings(True)
