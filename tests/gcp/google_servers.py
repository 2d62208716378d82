"""Compute, Cloud Storage and the services that issue tokens, on one HTTPS server on loopback."""

import json
from contextlib import closing, contextmanager
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from driftd.config.schema import Config
from driftd.model.errors import UnreadableError
from driftd.terraform.backends import Locator
from tests.estate import scan
from tests.terraform.backends import servers
from tests.terraform.backends.servers import Reply
from tests.tls import write_certificate

ACCOUNT = "driftd@acme.iam.gserviceaccount.com"
LOGIN = {"type": "authorized_user", "client_id": "x", "client_secret": "hunter2", "refresh_token": "hunter2"}


def refusal(status, message="hunter2", reason="forbidden", info=None):
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": info}] if info else []
    error = {"code": status, "message": message, "errors": [{"reason": reason}], "details": details}
    return Reply({"error": error}, status)


def empty_list(path):
    """Google's reply to an aggregated list of VMs or of templates."""
    return {"kind": f"compute#{path.partition('?')[0].rpartition('/')[2].removesuffix('s')}AggregatedList"}


@cache
def _private_key():
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class Google:
    def __init__(self, estate, monkeypatch):
        self._estate, self._monkeypatch = estate, monkeypatch
        self.replies = {"api": None, "token": None, "iam": None}
        """What each service answers instead of a success."""
        self.server = None
        estate.vm("vm")

    def answer(self, request):
        if request.path == "/token":
            return self.replies["token"] or Reply({"access_token": "issued", "expires_in": 3600})
        if request.path.endswith(":generateAccessToken"):
            return self.replies["iam"] or Reply({"accessToken": "impersonated", "expireTime": "2999-01-01T00:00:00Z"})
        if self.replies["api"]:
            return self.replies["api"]
        if "/aggregated/" in request.path:
            return Reply(empty_list(request.path))
        if request.path.startswith("/compute/"):
            return refusal(404, reason="notFound")
        return servers.gcs({"x.tfstate": b"{}"})(request)

    def credentials(self, kind):
        """The content of a credentials file."""
        token_url = f"{self.server.url}/token"
        iam_url = f"{self.server.url}/v1/projects/-/serviceAccounts/{ACCOUNT}:generateAccessToken"
        (subject := self._estate.folder / "oidc-token").write_text("hunter2")
        federated = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": token_url,
            "credential_source": {"file": str(subject)},
        }
        key = {"client_email": ACCOUNT, "private_key": _private_key().decode(), "token_uri": token_url}
        acting = {"service_account_impersonation_url": iam_url}
        kinds = {
            "login": LOGIN,
            "key": {"type": "service_account", **key},
            "federated": federated,
            "federated-as-account": federated | acting,
            "login-as-account": {"type": "impersonated_service_account", "source_credentials": LOGIN, **acting},
        }
        return json.dumps(kinds[kind])

    def sign_in(self, kind, variable="GOOGLE_APPLICATION_CREDENTIALS"):
        (path := self._estate.folder / f"{kind}.json").write_text(self.credentials(kind))
        self._monkeypatch.setenv(variable, str(path))

    def scan(self, **compute):
        """Its gaps. It lists two collections, so a cause that is given for each shows twice."""
        return list(scan(self.server.url, [self._estate.save()], compute=compute).gaps)

    def read_bucket(self):
        """What is wrong, if anything."""
        with closing(Locator(Config(compute={"retries": 2, "backoff": "1ms"}))) as locator:
            try:
                assert locator.locate("gs://b/")[0].read(10) == b"{}"
            except UnreadableError as error:
                return str(error)
        return None

    def sent(self, header):
        """Its values in the requests to Compute and Cloud Storage."""
        return {r.headers[header] for r in self.server.requests if "/compute/" in r.path or "/storage/" in r.path}


@contextmanager
def google_on_loopback(estate, monkeypatch, client_certificate=None):
    google, certificate = Google(estate, monkeypatch), write_certificate(estate.folder / "server.pem")
    with servers.serving(google.answer, certificate, client_certificate) as google.server:
        url = google.server.url
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        monkeypatch.setenv("API_ENDPOINT_OVERRIDE", url)
        monkeypatch.delenv("STORAGE_EMULATOR_HOST", raising=False)
        # google-auth has no setting for these two.
        monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", f"{url}/token")
        monkeypatch.setattr("google.auth.iam._IAM_DOMAIN", url.removeprefix("https://"))
        yield google
