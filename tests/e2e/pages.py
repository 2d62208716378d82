"""Serve a status page, and look at it."""

import time
from contextlib import contextmanager, suppress

import pytest
import requests
from playwright.sync_api import expect

from driftd.daemon import server
from tests.daemon.test_daemon import monitor


def wait_until_ready(process, url):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if requests.get(url, timeout=30).ok:
                return
        time.sleep(0.1)
    pytest.fail("the daemon did not become ready")


def expect_findings(page, *names):
    expect(page.locator("article:visible h3")).to_contain_text(list(names))
    expect(page.locator("article:visible")).to_have_count(len(names))


@contextmanager
def serving(watched, address="127.0.0.1:0", trouble=lambda: None):
    """The daemon's server, for a monitor that scans only when the test says so."""
    with server.serving(address, watched, trouble) as url:
        yield f"{url}/"


def scanned(estate, **settings):
    watched = monitor(estate, **settings)
    watched.scan()
    return watched


def relabel(estate, *names, value=None):
    """Without a value, each VM gets its own, so that they are no mass edit."""
    for name in names:
        estate.world[estate.vm(name, env="prod")]["labels"] = {"env": value or name}
    estate.save()


def wait_for_an_update(page):
    page.clock.fast_forward(5000)


def top(locator):
    return locator.bounding_box()["y"]
