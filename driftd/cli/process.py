"""Keep a closed stream or a signal from hiding a command's result."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def standard_streams() -> Iterator[None]:
    """Stand in for a stream that is closed, and keep one that is broken from changing the exit code."""
    # The stand-in is read-only, so that a report written there fails as it should.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    # A path or label that the terminal's encoding lacks must not end the report.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                # Python flushes again on its way out, and would exit 120.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise SystemExit, so that a command can still say what it wrote."""
    fatal = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
