import http.client
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driftd.sim import Fault, Simulator

PROJECT = "/compute/v1/projects/acme-shop"
VM = "zones/us-central1-a/instances/db-0"


def connect(url):
    return http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)


def fetch(url, path):
    connection = connect(url)
    try:
        connection.request("GET", path)
        return json.loads(connection.getresponse().read())
    finally:
        connection.close()


def test_the_world_is_copied():
    world = {"projects/p/global/images/i": {"labels": {"env": "prod"}}}
    with Simulator(world) as sim:
        sim.world["projects/p/global/images/i"]["labels"].clear()
    assert world["projects/p/global/images/i"] == {"labels": {"env": "prod"}}


def test_requests_are_logged(sim, api):
    api.get("aggregated/disks", params={"maxResults": 2}, headers={"X-Goog-FieldMask": "items"})
    api.post("regions/us-central1/instanceGroupManagers/web/listManagedInstances")
    api.post("global/operations/unknown/wait")
    api.post(f"{VM}/stop", data=b"{}")

    listing, *_, stop = sim.requests
    assert (listing.method, listing.path) == ("GET", "projects/acme-shop/aggregated/disks")
    assert (listing.query, listing.headers["x-goog-fieldmask"]) == ({"maxResults": "2"}, "items")
    assert stop.body == b"{}"
    assert [request.status for request in sim.requests] == [200, 200, 404, 200]
    assert [request.is_write for request in sim.requests] == [False, False, False, True]


def test_on_request_runs_before_the_request_is_served(sim, api):
    sim.on_request = lambda _method, path: sim.world.pop(path)
    assert api.refusal("GET", VM) == (404, "notFound")


def test_requests_are_served_side_by_side(sim):
    together = threading.Barrier(32, timeout=30)
    sim.on_request = lambda *_: together.wait()
    with ThreadPoolExecutor(32) as pool:
        names = list(pool.map(lambda _: fetch(sim.url, PROJECT)["name"], range(32)))
    assert names == ["acme-shop"] * 32


def test_a_connection_is_reused_even_after_a_chunked_request(sim):
    connection = connect(sim.url)
    connection.request("POST", f"{PROJECT}/global/networks", body=iter([b'{"name":', b'"chunked"}']))
    connection.getresponse().read()
    first = connection.sock
    connection.request("GET", f"{PROJECT}/global/networks/chunked")

    assert connection.getresponse().status == 200
    assert connection.sock is first
    connection.close()


@pytest.mark.parametrize(
    ("accept", "agent", "encoding"), [("gzip", "x (gzip)", "gzip"), ("gzip", "x", None), ("identity", "x (gzip)", None)]
)
def test_gzip_needs_both_headers(api, accept, agent, encoding):
    response = api.get(VM, headers={"Accept-Encoding": accept, "User-Agent": agent})
    assert response.headers.get("Content-Encoding") == encoding
    assert response.json()["name"] == "db-0"


def test_it_is_no_proxy(sim):
    connection = connect(sim.url)
    connection.request("CONNECT", sim.url.removeprefix("http://"))
    assert connection.getresponse().status == 404
    connection.close()


@pytest.mark.parametrize("kind", ["stall", "drip"])
def test_closing_ends_a_slow_reply(kind):
    arrived = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with Simulator() as sim:
            sim.faults.append(Fault(kind, seconds=3600))
            sim.on_request = lambda *_: arrived.set()
            reply = pool.submit(fetch, sim.url, PROJECT)
            assert arrived.wait(30)
        assert isinstance(reply.exception(), ConnectionError | http.client.IncompleteRead)


def command(world):
    return {"args": [sys.executable, "-m", "driftd.sim", world], "cwd": Path(__file__).parents[2], "text": True}


def test_the_command_serves_a_world_file(tmp_path):
    (tmp_path / "world.json").write_text('{"projects/acme-shop/global/images/i": {"name": "i"}}')
    with subprocess.Popen(**command(tmp_path / "world.json"), stdout=subprocess.PIPE) as process:
        try:
            assert fetch(process.stdout.readline().strip(), f"{PROJECT}/global/images/i") == {"name": "i"}
        finally:
            process.terminate()


@pytest.mark.parametrize(("text", "complaint"), [("{", "cannot read"), ("[]", "is not a map")])
def test_the_command_explains_a_bad_world_file(tmp_path, text, complaint):
    (tmp_path / "world.json").write_text(text)
    result = subprocess.run(**command(tmp_path / "world.json"), capture_output=True, check=False)
    assert result.returncode == 2
    assert complaint in result.stderr
