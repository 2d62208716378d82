"""The daemon as a user runs it."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import requests
from prometheus_client.parser import text_string_to_metric_families


def wait_for(condition):
    """The limit only ends a test that would hang."""
    give_up = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
    return result


def metric(url, name, **labels):
    """The sum of the matching series."""
    families = text_string_to_metric_families(requests.get(f"{url}/metrics").text)
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def next_scan(url):
    """Wait for a scan that starts after this call, and return its report."""
    ended = metric(url, "driftd_scans_total")
    wait_for(lambda: metric(url, "driftd_scans_total") >= ended + 2)
    return requests.get(f"{url}/api/v1/report").json()


@contextmanager
def daemon_process(log, *arguments):
    """Yields the process and its URL."""
    command = [sys.executable, "-m", "driftd", *map(str, arguments), "--listen=127.0.0.1:0"]
    with log.open("w") as stream, subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stream) as process:
        try:
            wait_for(lambda: '"listening"' in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process, next(event["url"] for event in events(log) if event["event"] == "listening")
        finally:
            process.kill()


def events(log):
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]]
