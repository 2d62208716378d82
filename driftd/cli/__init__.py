"""The command line's entry point. This module imports nothing slow, so that ``main`` starts at once."""

import signal
import sys
from contextlib import ExitStack


def main() -> None:
    with ExitStack() as stack:
        if sys.argv[1:2] == ["serve"]:
            # SIGHUP would end a daemon that is still starting. Blocked, it waits until it can be taken as a reload.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        from driftd.cli.commands import run

        run()
