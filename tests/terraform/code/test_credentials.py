"""A repository may be a stranger's, and its backend may name any server."""

import base64

import pytest

from tests.estate import reasons
from tests.terraform.backends.servers import Reply, gcs, serving
from tests.terraform.code.tree import backend, initialised, read, scan_repository

VARIABLES = (
    *("TF_HTTP_USERNAME", "TF_HTTP_PASSWORD", "TF_TOKEN_127_0_0_1", "TF_TOKEN_app_terraform_io"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "GITLAB_TOKEN"),
)


@pytest.fixture
def server(estate, monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, "hush")
    estate.vm("vm")
    with serving(lambda _: Reply(estate.save().read_bytes())) as served:
        served.host = served.url.removeprefix("http://")
        yield served


def sent(server):
    return {request.headers.get("Authorization") or request.headers.get("Private-Token") for request in server.requests}


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def test_an_http_backend_on_a_host_that_nobody_named_gets_no_credential(estate, server, monkeypatch):
    (estate.folder / ".netrc").write_text("default login hush password hush")
    monkeypatch.setenv("NETRC", str(estate.folder / ".netrc"))
    stored = initialised("http", address=f"http://u:hush@{server.host}/state", username="u", password="hush")
    with serving(server.answer) as own:
        states = [{"source": f"{own.url}/state", "headers_from_env": {"Private-Token": "GITLAB_TOKEN"}}]
        files = {"main.tf": "", ".terraform/terraform.tfstate": stored}
        report = scan_repository(estate, files, states=states, trusted_hosts=["127.0.0.1"])
    assert (sent(server), sent(own), report.gaps) == ({None}, {"hush"}, ())


def test_a_host_that_the_user_names_gets_them(estate, server, monkeypatch):
    address = f"{server.url}/state"
    scan_repository(estate, {"main.tf": backend("http", address=address)}, trusted_hosts=[server.host])
    stored = {".terraform/terraform.tfstate": initialised("http", address=address, username="u", password="p/@")}
    monkeypatch.setenv("TF_HTTP_ADDRESS", f"{server.url}/other")
    report = scan_repository(estate, stored)
    assert (sent(server), report.states[0].source) == ({basic("hush:hush"), basic("u:p/@")}, address)


def test_a_source_on_the_same_host_lends_its_headers(estate, server, monkeypatch):
    monkeypatch.delenv("TF_HTTP_USERNAME")
    states = [{"source": f"{server.url}/other", "headers_from_env": {"Private-Token": "GITLAB_TOKEN"}}]
    scan_repository(estate, {"main.tf": backend("http", address=f"{server.url}/state")}, states=states)
    assert (sent(server), {request.path for request in server.requests}) == ({"hush"}, {"/state", "/other"})


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        (lambda s: backend("s3", bucket="b", key="k", endpoint=s.url), "set AWS_ENDPOINT_URL_S3"),
        (lambda s: backend("s3", bucket="b", key="k", endpoints={"s3": s.url}), "set AWS_ENDPOINT_URL_S3"),
        (lambda s: backend("remote", hostname=s.host, organization="o", workspaces={"name": "w"}), "--trust-host"),
    ],
)
def test_another_s3_or_terraform_host_is_a_gap_and_is_not_asked(estate, server, text, cure):
    report = scan_repository(estate, {"main.tf": text(server)})
    assert (reasons(report), server.requests) == (["state-unreadable"], [])
    assert cure in report.gaps[0].message


def test_a_gcs_backends_own_endpoint_is_not_used(estate, server, monkeypatch):
    with serving(gcs({"default.tfstate": estate.save().read_bytes()})) as store:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", store.url)
        report = scan_repository(estate, {"main.tf": backend("gcs", bucket="b", storage_custom_endpoint=server.url)})
    assert ([state.source for state in report.states], server.requests) == (["gs://b/default.tfstate"], [])


def test_a_trusted_terraform_host_and_a_chosen_s3_endpoint_are_used(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "https://minio.example.com:443")
    files = {
        "a/main.tf": backend("remote", hostname="TFE.example.com", organization="o", workspaces={"name": "w"}),
        "b/main.tf": backend("s3", bucket="b", key="k", endpoint="minio.example.com"),
    }
    roots = read(tmp_path, files, trusted_hosts=["tfe.example.com"]).roots
    assert [root.states.source.source for root in roots] == ["hcp://o/w", "s3://b/k"]
