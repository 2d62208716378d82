"""The daemon's HTTP server, apart from what it serves."""

import itertools
import socket
import threading
from dataclasses import replace
from urllib.parse import urlsplit

import requests
from waitress import wasyncore

from driftd.daemon.server import serving
from tests.daemon.test_daemon import monitor


def test_a_download_whose_client_keeps_up_does_not_hold_up_the_metrics(estate, monkeypatch):
    daemon = monitor(estate)
    daemon.published = replace(daemon.published, report=b"\0" * 20_000_000)
    send, tries = wasyncore.dispatcher.send, itertools.count()
    under_way, released = threading.Event(), threading.Event()

    def byte_by_byte(channel, data, do_close=True):
        """The report's client is busy once, so the server's main loop takes over. Then it never makes that wait."""
        if released.is_set() or not data.startswith(b"\0"):
            return send(channel, data, do_close)
        if next(tries):
            under_way.set()
        return int(under_way.is_set())

    monkeypatch.setattr(wasyncore.dispatcher, "send", byte_by_byte)
    with serving("127.0.0.1:0", daemon, lambda: None) as url:
        try:
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as client:
                client.sendall(b"GET /api/v1/report HTTP/1.0\r\n\r\n")
                assert under_way.wait(60)
                assert "driftd_build_info" in requests.get(f"{url}/metrics", timeout=30).text
        finally:
            released.set()
