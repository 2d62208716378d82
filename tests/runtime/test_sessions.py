"""Every kind of request ends at the deadline, however the server holds it."""

import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress

import pytest
import requests

from driftd.config.schema import Compute, Config
from driftd.gcp.clients import Clients
from driftd.gcp.writes import ComputeWriter
from driftd.model.errors import UnreadableError, WriteError
from driftd.model.refs import Ref
from driftd.runtime.deadline import Deadline
from driftd.runtime.sessions import read_environment_once
from driftd.terraform.backends import Locator
from tests.terraform.backends.servers import use_s3
from tests.tls import write_certificate

BODY = b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"
HEADER = b"HTTP/1.1 200 OK\r\nServer: "
SILENCE = None


@contextmanager
def holding(start, certificate=None):
    """Answers one request with ``start`` and then a byte at a time. On leaving, the client must have hung up."""
    hung_up = threading.Event()

    def hold():
        connection = listener.accept()[0]
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            connection = context.wrap_socket(connection, server_side=True)
        with connection, suppress(ConnectionError, ssl.SSLError):
            connection.recv(1 << 16)
            connection.sendall(start or b"")
            connection.settimeout(0.02)
            # The limit only ends a test that would hang.
            for _ in range(500):
                try:
                    if not connection.recv(1 << 16):
                        break
                except TimeoutError:
                    connection.sendall(b"x" if start else b"")
            else:
                return
        hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=hold, daemon=True)).start()
        yield f"{'https' if certificate else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(30)
    assert hung_up.is_set()


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(path := write_certificate(tmp_path / "loopback.pem")))
    return path


def assert_runs_out_of_time(pattern):
    with closing(Locator(Config())) as locator:
        [source] = locator.locate(pattern)
        with Deadline(0.4).applied(), pytest.raises(UnreadableError, match="its share of the scan"):
            source.version()


@pytest.mark.parametrize("start", [BODY, HEADER, SILENCE])
def test_a_state_server(certificate, start):
    with holding(start, certificate) as url:
        assert_runs_out_of_time(url)


def test_a_tls_handshake():
    with holding(SILENCE) as url:
        assert_runs_out_of_time(url.replace("http:", "https:"))


def test_cloud_storage(monkeypatch):
    with holding(BODY) as url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        assert_runs_out_of_time("gs://b/x.tfstate")


@pytest.mark.parametrize("start", [HEADER, SILENCE])
def test_s3(monkeypatch, start):
    with holding(start) as url:
        use_s3(monkeypatch, url)
        assert_runs_out_of_time("s3://b/x.tfstate")


@pytest.mark.parametrize(("start", "held"), [(BODY, "api"), (HEADER, "api"), (BODY, "token"), (HEADER, "proxy")])
def test_a_repair(certificate, monkeypatch, start, held):
    with holding(start, None if held == "proxy" else certificate) as url:
        settings = Compute(endpoint=url.replace("http:", "https:"))
        if held == "proxy":
            monkeypatch.setenv("HTTPS_PROXY", url)
        if held == "token":
            monkeypatch.setattr("google.auth.iam._IAM_DOMAIN", url.removeprefix("https://"))
            settings = Compute(endpoint=url, impersonate_service_account="driftd@acme.iam.gserviceaccount.com")
        clients = Clients(settings)
        clients.get("Instances")  # Imports the client, so that the deadline is spent on the call.
        with pytest.raises(WriteError, match="time ran out"):
            ComputeWriter(clients, Deadline(0.4)).fetch(Ref("projects/acme/global/instanceTemplates/t"))


def test_each_server_keeps_its_own_proxy_setting(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "127.0.0.3")
    with requests.Session() as session:
        read_environment_once(session)
        urls = ["https://127.0.0.2/a", "https://127.0.0.3/a", "https://127.0.0.2/b"]
        settings = [session.merge_environment_settings(url, {}, None, None, None) for url in urls]
    assert [each["proxies"].get("https") for each in settings] == ["http://127.0.0.1:1", None, "http://127.0.0.1:1"]
