"""Code and backend settings count wherever they lie, and other tools' files do not."""

from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from tests.terraform.code.tree import PROVIDER, backend, read, resource, write

NOMAD = 'job "x" {\n path = "/a"\n%{ for a in b }\n x = ${a}\n%{ endfor }\n}'


@pytest.mark.parametrize(
    ("folder", "state"), [("root", "states/prod.tfstate"), ("root", "../pulled.tfstate"), (".", "root/a/b.tfstate")]
)
@pytest.mark.parametrize(("block", "is_ignored"), [("vm", True), ("unrelated", False)])
def test_a_nearby_root_is_matched_by_its_blocks(estate, shop, monkeypatch, folder, state, block, is_ignored):
    shop.drift("restore-labels")
    write(estate.folder / "root", {"main.tf": resource(block, "[labels]")})
    monkeypatch.chdir(estate.folder / folder)
    estate.save(f"{folder}/{state}")
    shop.fix(states=[state])
    assert (not shop.writes) == is_ignored


@pytest.mark.parametrize("name", ["envs/prod.hcl", "r/backend.prod", "r/backends/prod.eu", "r/blue.conf"])
@pytest.mark.parametrize("top", ["terraform {}", PROVIDER])
def test_backend_settings_are_found(tmp_path, name, top):
    files = {"top.tf": top, "r/main.tf": backend("gcs"), name: 'bucket = "b"\nprefix = "p"'}
    assert "gs://b/p/*.tfstate" in [root.source.source for root in read(tmp_path, files).roots if root.source]


@pytest.mark.parametrize(
    ("block", "name", "text"),
    [
        (backend("local"), "cfg/app.json", {"path": "/x"}),
        (backend("local"), "cfg/prod.json", {"path": "main.tf"}),
        (backend("local"), "agent.conf", 'path = "/var/log/app.log"'),
        (backend("local"), "agent.hcl", 'path = "/var/log/app.log"'),
        (backend("local"), "backend.py", 'path = "/x"\nport = 1'),
        (backend("local"), "backend.hcl.example", 'path = "x.tfstate"'),
        (backend("local", path="terraform.tfstate"), "tpl/nomad.hcl", NOMAD),
        (backend("gcs", bucket="b"), "cfg/app.json", {"prefix": "/api"}),
        (backend("gcs", bucket="b", prefix="p"), "cfg/app.json", {"bucket": "assets", "prefix": "img"}),
    ],
)
def test_another_tools_file_is_no_backend(tmp_path, block, name, text):
    roots = read(tmp_path, {"main.tf": block, name: text}).roots
    assert [(root.backend_file, root.problem) for root in roots] == [(None, None)]


def test_a_remote_state_is_matched_with_the_root_in_the_current_folder(estate, shop, monkeypatch):
    shop.drift("restore-labels")
    monkeypatch.chdir(write(estate.folder / "root", {"main.tf": resource("vm", "[labels]")}))
    handler = partial(SimpleHTTPRequestHandler, directory=estate.save("served/state.json").parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            report = shop.fix(states=[f"http://127.0.0.1:{server.server_port}/state.json"])
        finally:
            server.shutdown()
    assert ({finding.status for finding in report.findings}, shop.writes) == ({"ignored"}, [])


def test_the_daemon_does_not_rely_on_a_root_that_is_only_near_the_state(estate, shop):
    shop.drift("restore-labels")
    write(estate.folder, {"main.tf": resource("vm")})
    states = [{"source": str(estate.save("states/prod.tfstate")), "ignore_changes_known": False}]
    [action] = shop.daemon_scan(states=states, policy={"grace": "0s"}).actions
    assert (action.guard, shop.writes) == ("unattended", [])
