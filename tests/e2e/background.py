"""Run other people's servers on loopback for the length of a test."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
import requests

from tests.e2e.terraform import TIMEOUT_SECONDS


def on_path(name):
    path = shutil.which(name)
    if not path:
        give_up = pytest.fail if os.environ.get("DRIFTD_REQUIRE_TOOLS") == "1" else pytest.skip
        give_up(f"{name} is not on PATH: run scripts/install-tools")
    return path


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def run(*command, expect=0, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False, **options
    )
    assert result.returncode == expect, f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def answers(url, **options):
    try:
        return requests.get(url, timeout=30, **options).ok
    except OSError:
        return False


class Process:
    def __init__(self, popen, log):
        self.popen, self.log = popen, log

    def until(self, condition):
        """The condition's first true value. Fails, with the log, if the process ends or hangs first."""
        give_up = time.monotonic() + TIMEOUT_SECONDS / 2
        while not (value := condition()):
            assert self.popen.poll() is None, self.log.read_text()[-4000:]
            assert time.monotonic() < give_up, self.log.read_text()[-4000:]
            time.sleep(0.1)
        return value


@contextmanager
def background(command, log, **options):
    with log.open("w") as output:
        popen = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield Process(popen, log)
    finally:
        popen.kill()
        popen.wait()
