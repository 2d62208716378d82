import json
import threading
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from driftd.config.schema import Config
from driftd.config.sources import StateSource
from driftd.model.errors import UnreadableError
from driftd.model.resources import Lock
from driftd.runtime.deadline import Deadline
from driftd.runtime.workers import run_all
from driftd.terraform.backends import Locator
from tests.terraform.backends.servers import Reply, redirect

STATE = b'{"version": 4}'


class Api:
    """The organization ``acme``. Listings come two to a page."""

    def __init__(self, serve):
        self.versions = {"prod-a": "sv-1", "dev": "sv-2", "prod-new": None, "prod-b": "sv-3"}
        self.holder, self.run, self.relates = None, None, True
        self.prefix, self.services = "/api/v2/", {"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/"}
        self.archive = serve(lambda _: Reply(STATE), tls=True)
        self.server = serve(self.answer, tls=True)
        self.download = f"{self.server.url}/api/state-versions/sv-1/hosted_state"

    def workspace(self, name):
        version = self.versions[name]
        relations = {"current-state-version": {"data": version and {"id": version, "type": "state-versions"}}}
        relations["locked-by"] = {"data": self.holder and {"id": "1", "type": self.holder}}
        attributes = {"name": name, "locked": bool(self.holder)}
        return {"id": name, "attributes": attributes, "relationships": relations if self.relates else {}}

    def answer(self, request):
        if request.headers["Authorization"] != "Bearer hunter2":
            return Reply(status=401)
        if request.path == "/.well-known/terraform.json" and self.services:
            return Reply(self.services)
        match request.path.removeprefix(self.prefix).split("/"):
            case ["organizations", "acme", "projects"]:
                # Older servers match a part of the name.
                names = [name for name in ("Shop floor", "Shop") if request.query["filter[names]"] in name]
                return Reply({"data": [{"id": f"prj-{name}", "attributes": {"name": name}} for name in names]})
            case ["organizations", "acme", "workspaces"] if request.query.get("filter[project][id]") == "prj-Shop":
                return Reply({"data": [self.workspace("dev")]})
            case ["organizations", "acme", "workspaces"]:
                page, names = int(request.query["page[number]"]), list(self.versions)
                meta = {"pagination": {"next-page": page + 1 if names[page * 2 :] else None}}
                return Reply({"data": [self.workspace(name) for name in names[page * 2 - 2 : page * 2]], "meta": meta})
            case ["organizations", "acme", "workspaces", name] if name in self.versions:
                return Reply({"data": self.workspace(name)})
            case ["workspaces", name, "current-state-version"] if self.versions[name]:
                attributes = {"hosted-state-download-url": self.download}
                return Reply({"data": {"id": self.versions[name], "attributes": attributes}})
            case ["runs", "1"] if self.run:
                return Reply({"data": {"id": "1", "attributes": self.run}})
            case [*_, "hosted_state"]:
                return redirect(f"{self.archive.url}/signed")
        return Reply(status=404)


@pytest.fixture
def api(serve, monkeypatch):
    api = Api(serve)
    monkeypatch.setenv("TF_CLOUD_HOSTNAME", api.server.url.removeprefix("https://"))
    monkeypatch.setenv("TF_TOKEN_127_0_0_1", "hunter2")
    return api


@pytest.mark.parametrize("relates", [True, False])
def test_a_glob_pages_and_passes_over_workspaces_with_no_state(api, locator, relates):
    api.relates = relates
    assert [source.name for source in locator.locate("hcp://acme/prod-*")] == ["hcp://acme/prod-a", "hcp://acme/prod-b"]
    found = locator.locate_all(StateSource(source="hcp://acme"), ["*/prod-?"])
    assert [source.name for source in found.sources] == ["hcp://acme/dev"]
    assert locator.locate("hcp://acme/*-new") == []


@pytest.mark.parametrize(("project", "names"), [("Shop", ["dev"]), ("Unseen", ["dev", "prod-a", "prod-b"])])
def test_a_project_narrows_a_glob_if_the_token_can_see_it(api, locator, project, names):
    found = locator.locate_all(StateSource(source="hcp://acme/*", hcp_project=project), [])
    assert [source.name for source in found.sources] == [f"hcp://acme/{name}" for name in names]


def test_a_stamp_is_one_request_and_no_download(api, locator):
    [source] = locator.locate("hcp://acme/dev")
    source.version()
    api.server.requests.clear()
    stamp = source.version()
    assert (stamp.id, stamp.lock, stamp.lock_visible, len(api.server.requests)) == ("sv-2", None, True, 1)
    api.versions["dev"] = "sv-9"
    assert (source.version().id, api.archive.requests) == ("sv-9", [])


@pytest.mark.parametrize("direct", [True, False])
def test_the_token_reaches_the_api_and_not_the_archive(api, fetch, direct):
    if direct:
        api.download = f"{api.archive.url}/signed"
    assert fetch("hcp://acme/dev") == STATE
    assert [request.headers["Authorization"] for request in api.archive.requests] == [None]


def test_a_download_over_plain_http_is_refused(api, serve, failure):
    plain = serve(lambda _: Reply(STATE))
    api.download = plain.url
    assert "plain HTTP" in failure("hcp://acme/dev")
    assert plain.requests == []


@pytest.mark.parametrize(
    ("holder", "run", "lock"),
    [
        ("users", None, Lock(False, None)),
        ("runs", None, Lock(False, None)),
        ("runs", {"status": "planning"}, Lock(True, None)),
        ("runs", {"status": "not_yet_invented"}, Lock(False, None)),
        (
            "runs",
            {"status": "applying", "status-timestamps": {"applying-at": "2026-01-01T00:00:00+00:00"}},
            Lock(False, datetime(2026, 1, 1, tzinfo=UTC)),
        ),
    ],
)
def test_a_lock_is_a_plans_only_when_its_run_says_so(api, locator, holder, run, lock):
    api.holder, api.run = holder, run
    assert locator.locate("hcp://acme/dev")[0].version().lock == lock
    assert {request.method for request in api.server.requests} == {"GET"}


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("acme/prod-new", "no state yet"),
        ("acme/absent", "token may not read"),
        ("acme/x*", "matches no workspace"),
        ("me:hunter2@acme/dev", "ORGANIZATION/WORKSPACE"),
        ("host/acme/dev", "TF_CLOUD_HOSTNAME"),
    ],
)
def test_a_url_that_leads_nowhere_is_an_error(api, failure, rest, words):
    assert words in failure(f"hcp://{rest}")


def test_failures_of_the_api_give_their_cause(api, failure, monkeypatch):
    api.download = None
    assert "read state versions" in failure("hcp://acme/dev")
    api.server.first.append(Reply(b"<html>hunter2"))
    assert "does not understand" in failure("hcp://acme/dev")
    monkeypatch.setenv("TF_TOKEN_127_0_0_1", "expired")
    assert "was denied" in failure("hcp://acme/dev")
    monkeypatch.setenv("TF_CLOUD_HOSTNAME", api.server.url)
    assert "no host name" in failure("hcp://acme/dev")


def test_another_hosts_token_is_not_used(api, failure, monkeypatch):
    monkeypatch.delenv("TF_TOKEN_127_0_0_1")
    monkeypatch.setenv("TF_TOKEN_app_terraform_io", "hunter2")
    assert "Set TF_TOKEN_127_0_0_1." in failure("hcp://acme/dev")
    assert api.server.requests == []


@pytest.mark.parametrize(
    ("host", "advised", "given"),
    [
        ("", "app_terraform_io", "APP_TERRAFORM_IO"),
        ("my-tfe.invalid", "my__tfe_invalid", "my-tfe.invalid"),
        ("café.invalid:8443", "xn____caf__dma_invalid", "xn____caf__dma_invalid"),
    ],
)
def test_the_tokens_variable_is_spelled_as_for_terraform(locator, monkeypatch, host, advised, given):
    """Locating one workspace by name makes no request."""
    monkeypatch.setenv("TF_CLOUD_HOSTNAME", host)
    with pytest.raises(UnreadableError, match=f"Set TF_TOKEN_{advised}"):
        locator.locate("hcp://acme/dev")
    monkeypatch.setenv(f"TF_TOKEN_{given}", "hunter2")
    assert locator.locate("hcp://acme/dev")[0].name == "hcp://acme/dev"


def limit_to_30_a_second(server):
    """As HCP Terraform does. Returns the requests that are refused."""
    answer, served, refused, lock = server.answer, [], [], threading.Lock()

    def limited(request):
        with lock:
            now = time.monotonic()
            if len(served) >= 30 and (reset := served[-30] + 1 - now) > 0:
                refused.append(request)
                return Reply(status=429, headers={"X-RateLimit-Limit": 30, "X-RateLimit-Reset": f"{reset:.3f}"})
            served.append(now)
        return answer(request)

    # With a handshake for each request, the client would be too slow to reach the limit.
    server.answer, server.keeps_connections = limited, True
    return refused


def test_many_workspaces_are_read_within_the_rate_limit(api):
    api.versions = {f"w{number}": "sv-1" for number in range(60)}
    refused = limit_to_30_a_second(api.server)
    with closing(Locator(Config(compute={"retries": 1, "backoff": "1ms"}))) as locator:
        workspaces = [locator.locate(f"hcp://acme/{name}")[0] for name in api.versions]
        versions = run_all(lambda each: each.version().id, workspaces, Deadline(60), if_late=lambda _: None)
    assert set(versions.values()) == {"sv-1"}
    # On a busy machine, requests that left evenly can arrive together.
    assert len(refused) < 10


def test_a_rate_limit_is_waited_out_for_as_long_as_the_api_says(api, locator, monkeypatch):
    monkeypatch.setattr("time.sleep", (waits := []).append)
    api.server.first.append(Reply(status=429, headers={"X-RateLimit-Reset": "7.5"}))
    assert locator.locate("hcp://acme/dev")[0].version().id == "sv-2"
    assert 7.5 <= max(waits) < 8


def test_a_source_can_name_its_host_and_its_workspaces_tags(api, locator, monkeypatch):
    host = api.server.url.removeprefix("https://")
    monkeypatch.setenv("TF_CLOUD_HOSTNAME", "127.0.0.1:1")
    assert locator.locate("hcp://acme/*", hostname=host, tags=["a", "team=x&y", "b"])
    query = api.server.requests[1].query
    assert (query["search[tags]"], query["filter[tagged][0][key]"], query["filter[tagged][0][value]"]) == (
        "a,b",
        "team",
        "x&y",
    )


@pytest.mark.parametrize(
    ("prefix", "services"),
    [
        ("/remote/tfe/v2/", {"tfe.v2": "/remote/tfe/v2/", "login.v1": {"client": "terraform-cli"}}),
        ("/api/v1/", {"tfe.v2.1": "/api/v1"}),
        ("/tfe/", {"tfe.v2": "URL/tfe/"}),
        ("/api/v2/", None),
    ],
)
def test_the_api_is_found_by_service_discovery_once(api, fetch, prefix, services):
    api.prefix = prefix
    api.services = services and json.loads(json.dumps(services).replace("URL", api.server.url))
    assert fetch("hcp://acme/dev") == fetch("hcp://acme/prod-a") == STATE
    assert [request.path for request in api.server.requests].count("/.well-known/terraform.json") == 1


def test_discovery_does_not_lead_the_token_to_another_host(api, failure):
    api.services = {"tfe.v2": f"{api.archive.url}/api/v2/"}
    assert "only to the host that it is for" in failure("hcp://acme/dev")
    assert api.archive.requests == []


@pytest.mark.parametrize("pattern", ["hcp://acme/prod-new", "hcp://acme/*-new"])
def test_a_workspace_with_no_state_is_a_note_until_its_first_apply_locks_it(api, estate, pattern):
    estate.vm("vm")
    sources = estate.save(), {"source": pattern, "may_be_unapplied": True}
    report = estate.scan(*sources)
    assert (report.gaps, report.notes) == ((), (f"{pattern} has no state yet, so there is nothing to compare.",))
    api.holder, api.run = "runs", {"status": "applying"}
    assert [(gap.source, gap.reason) for gap in estate.scan(*sources).gaps] == [("hcp://acme/prod-new", "state-busy")]


def test_a_workspace_that_the_token_cannot_see_is_not_taken_for_unapplied(api, estate):
    for pattern in ("hcp://acme/hidden", "hcp://acme/hidden-*"):
        assert [gap.reason for gap in estate.scan({"source": pattern, "may_be_unapplied": True}).gaps] == [
            "state-unreadable"
        ]
