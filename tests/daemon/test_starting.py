"""The daemon's first moments."""

import signal
import subprocess
import sys

import pytest

from driftd.daemon.lifecycle import running
from tests.daemon.test_daemon import settings
from tests.repair.repair_driver import POLICY
from tests.running import events, wait_for

SIGHUP_AT_IMPORT = """
import os, signal, sys

def hang_up(event, details):
    if event == "import" and details[0] in {"typer", "driftd.model.findings", "driftd.daemon.monitor"}:
        os.kill(os.getpid(), signal.SIGHUP)

sys.addaudithook(hang_up)
from driftd.cli import main
main()
"""


def test_sighup_during_the_imports_is_a_reload(estate):
    estate.vm("a")
    log = estate.folder / "log"
    command = [sys.executable, "-c", SIGHUP_AT_IMPORT, "serve", *estate.arguments()[1:], "--listen=127.0.0.1:0"]
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
        try:
            wait_for(lambda: process.poll() is not None or "config reloaded" in [e["event"] for e in events(log)])
            assert process.poll() is None
        finally:
            process.kill()


def test_sighup_still_ends_other_commands():
    assert subprocess.run([sys.executable, "-c", SIGHUP_AT_IMPORT, "journal"], check=False).returncode == -signal.SIGHUP


@pytest.mark.parametrize(("mode", "times"), [("enforce", 1), ("dry-run", 0)])
def test_a_daemon_that_may_write_says_when_its_ledger_is_empty(estate, caplog, mode, times):
    estate.vm("a")
    for _ in range(2):
        with running(settings(estate, remediation=POLICY | {"mode": mode})) as daemon:
            wait_for(lambda: daemon.monitor.published.ready)
    assert caplog.messages.count("ledger empty") == times
