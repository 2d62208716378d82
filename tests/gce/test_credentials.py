from pathlib import Path

import pytest

from driftd.config.schema import Compute
from driftd.gce.credentials import find_credentials
from tests.estate import reasons, scan
from tests.tls import https_server, write_certificate


@pytest.fixture
def api(tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path / "cert.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    with https_server(certificate, lambda _: b"{}") as server:
        yield server


def test_default_credentials_and_the_quota_project_go_to_an_https_endpoint(estate, api):
    url, seen = api
    estate.declare("url_map", "projects/acme/global/urlMaps/main")
    assert scan(url, [estate.save()], compute={"quota_project": "billing"}).complete
    assert {(h["authorization"], h["x-goog-user-project"]) for _, h in seen} == {("Bearer dummy-token", "billing")}


@pytest.mark.parametrize("key_file", [None, "hush: not JSON"])
def test_no_credentials_is_one_gap_that_says_how_to_sign_in(estate, api, monkeypatch, tmp_path, key_file):
    url, seen = api
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    if key_file:
        Path(tmp_path / "key").write_text(key_file)
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key"))
    estate.vm("vm")
    report = scan(url, [estate.save()])
    assert (reasons(report), seen, report.exit_code()) == (["permission-denied"], [], 2)
    assert "gcloud auth application-default login" in report.gaps[0].message


def test_an_untrusted_certificate_is_unreachable(estate, api, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(write_certificate(tmp_path / "other.pem")))
    estate.vm("vm")
    assert all("TLS" in gap.message for gap in scan(api[0], [estate.save()]).gaps)
    assert api[1] == []


def test_impersonation_acts_as_the_named_account():
    account = "driftd@acme.iam.gserviceaccount.com"
    assert find_credentials(Compute(impersonate_service_account=account)).service_account_email == account
