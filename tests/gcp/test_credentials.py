import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from driftd import Config
from driftd.terraform.backends import Locator
from tests.gcp.google_servers import ACCOUNT, google_on_loopback, refusal
from tests.terraform.backends.servers import Reply, serving
from tests.tls import write_certificate

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_dict method is deprecated")


@pytest.fixture
def google(estate, monkeypatch):
    with google_on_loopback(estate, monkeypatch) as google:
        yield google


@pytest.fixture
def signed_out(monkeypatch):
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")


@pytest.mark.parametrize(
    ("variable", "kind", "token"),
    [
        ("GOOGLE_APPLICATION_CREDENTIALS", "login", "issued"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "key", "issued"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "federated", "issued"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "login-as-account", "impersonated"),
        ("GOOGLE_CREDENTIALS", "key", "issued"),
        ("GOOGLE_CLOUD_KEYFILE_JSON", "login", "issued"),
        ("GCLOUD_KEYFILE_JSON", "login", "issued"),
        ("GOOGLE_CREDENTIALS", "federated-as-account", "impersonated"),
    ],
)
def test_each_kind_of_file_signs_in_with_no_warning(google, signed_out, monkeypatch, caplog, variable, kind, token):
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    google.sign_in(kind, variable)
    assert (google.scan(), google.read_bucket(), caplog.messages) == ([], None, [])
    # Compute's client signs its own tokens with a key.
    assert {value for value in google.sent("Authorization") if not value.startswith("Bearer ey")} == {f"Bearer {token}"}


def test_a_vms_identity_comes_from_its_metadata_server(google, signed_out, estate):
    def metadata(request):
        body = {"access_token": "of-the-vm", "expires_in": 3600, "email": ACCOUNT, "scopes": []}
        if "service-accounts" in request.path:
            return Reply(body, headers={"Content-Type": "application/json"})
        return Reply(b"googleapis.com", headers={"Metadata-Flavor": "Google", "Content-Type": "text/plain"})

    with serving(metadata) as server:
        # google-auth reads these when it is imported.
        addresses = dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), server.url.removeprefix("http://"))
        command = [
            sys.executable,
            "-m",
            "driftd",
            "scan",
            f"--endpoint={google.server.url}",
            f"--state={estate.save()}",
        ]
        subprocess.run(command, env=os.environ | addresses | {"NO_GCE_CHECK": "false"}, capture_output=True)
    assert google.sent("Authorization") == {"Bearer of-the-vm"}


def test_impersonation_applies_to_compute_and_outlasts_an_outage(google):
    google.server.first += [Reply(b"<html>", 503), refusal(503)]
    assert google.scan(impersonate_service_account=ACCOUNT, concurrency=1) == []
    assert google.sent("Authorization") == {"Bearer impersonated"}
    assert ACCOUNT in google.server.requests[0].path


def test_the_quota_project_goes_to_compute_and_cloud_storage(google):
    assert google.scan(quota_project="billing") == []
    with closing(Locator(Config(compute={"quota_project": "billing"}))) as locator:
        locator.locate("gs://b/x.tfstate")[0].read(100)
    assert google.sent("X-Goog-User-Project") == {"billing"}


def test_terraforms_key_may_be_the_json_itself(google, signed_out, monkeypatch):
    monkeypatch.setenv("GOOGLE_CREDENTIALS", google.credentials("login"))
    assert (google.scan(), google.read_bucket(), google.sent("Authorization")) == ([], None, {"Bearer issued"})


def test_terraforms_token_goes_before_its_key_until_it_expires(google, signed_out, monkeypatch):
    google.sign_in("login", "GOOGLE_CREDENTIALS")
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "given\n")
    assert (google.scan(), google.read_bucket(), google.sent("Authorization")) == ([], None, {"Bearer given"})
    assert google.scan(impersonate_service_account=ACCOUNT) == []
    google.replies["api"] = refusal(401)
    [gap] = google.scan()
    assert "GOOGLE_OAUTH_ACCESS_TOKEN has expired" in gap.message
    assert gap.message in google.read_bucket()


def test_the_backends_own_key_goes_first_for_buckets_and_never_to_compute(google, signed_out, monkeypatch):
    google.sign_in("login", "GOOGLE_BACKEND_CREDENTIALS")
    monkeypatch.setenv("GOOGLE_CREDENTIALS", "broken")
    [gap] = google.scan()
    assert (google.read_bucket(), "GOOGLE_CREDENTIALS holds neither" in gap.message) == (None, True)


def test_default_credentials_go_before_terraforms_variables(google, monkeypatch):
    google.sign_in("login", "GOOGLE_CREDENTIALS")
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "given")
    monkeypatch.setenv("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", ACCOUNT)
    assert (google.scan(), google.read_bucket(), google.sent("Authorization")) == ([], None, {"Bearer dummy-token"})


@pytest.mark.parametrize("content", [None, "hunter2: not JSON", '["hunter2"]'])
def test_no_credentials_is_one_gap_that_says_how_to_sign_in(google, signed_out, monkeypatch, tmp_path, content):
    if content:
        (tmp_path / "key").write_text(content)
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key"))
        monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "of-someone-else")
    [gap] = google.scan()
    assert (gap.reason, google.server.requests) == ("permission-denied", [])
    assert "gcloud auth application-default login" in gap.message


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("GOOGLE_CREDENTIALS", "~hunter2/absent.json"),
        ("GOOGLE_CREDENTIALS", '{"type": "service_account", "private_key": "hunter2"}'),
        ("GCLOUD_KEYFILE_JSON", "hunter2"),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "hunter2\nmore"),
    ],
)
def test_an_unusable_variable_is_named_and_not_quoted(google, signed_out, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    [gap] = google.scan()
    assert (variable in gap.message, "hunter2" in gap.message) == (True, False)


def test_a_denial_points_from_terraforms_impersonation_to_driftds(google, monkeypatch):
    google.replies["api"] = refusal(403)
    assert "impersonate" not in google.scan()[0].message + google.read_bucket()
    monkeypatch.setenv("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", ACCOUNT)
    assert "set compute.impersonate_service_account" in google.scan()[0].message
    assert "--impersonate-service-account" in google.read_bucket()
    assert "impersonate" not in google.scan(impersonate_service_account=ACCOUNT)[0].message


def test_a_client_certificate_is_presented(estate, monkeypatch, tmp_path):
    certificate = write_certificate(tmp_path / "client.pem")
    paths = {"cert_path": str(certificate), "key_path": str(certificate)}
    (tmp_path / "config.json").write_text(json.dumps({"cert_configs": {"workload": paths}}))
    with google_on_loopback(estate, monkeypatch, certificate) as google:
        assert google.scan(retries=0) != []
        monkeypatch.setenv("GOOGLE_API_USE_CLIENT_CERTIFICATE", "true")
        monkeypatch.setenv("GOOGLE_API_CERTIFICATE_CONFIG", str(tmp_path / "config.json"))
        assert (google.scan(), google.read_bucket()) == ([], None)
