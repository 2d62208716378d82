import pytest

from tests.estate import found, scan
from tests.gcp.google_servers import ACCOUNT, google_on_loopback, refusal
from tests.terraform.backends.servers import Reply, serving
from tests.tls import write_certificate

PERIMETER = "Request is prohibited by organization's policy. vpcServiceControlsUniqueIdentifier: hunter2"


@pytest.fixture
def google(estate, monkeypatch):
    with google_on_loopback(estate, monkeypatch) as google:
        yield google


def assert_named(words, *messages):
    for message in messages:
        assert words in message
        assert not any(wrong in message for wrong in ("hunter2", "Grant compute.", "objectViewer"))


@pytest.mark.parametrize(
    ("reply", "words", "project"),
    [
        (refusal(403, info="ACCESS_TOKEN_SCOPE_INSUFFICIENT"), "access scopes", None),
        (refusal(403, "Provided scope(s) are not authorized"), "access scopes", None),
        (refusal(403, info="BILLING_DISABLED"), "Billing is disabled", "acme"),
        (refusal(403, "The billing account for the owning project is disabled"), "Billing is disabled", "acme"),
        (refusal(403, info="SECURITY_POLICY_VIOLATED"), "VPC Service Controls", "acme"),
        (refusal(403, PERIMETER), "VPC Service Controls", "acme"),
        (refusal(400, info="USER_PROJECT_DENIED"), "compute.quota_project", None),
        (refusal(403, "hunter2 does not have serviceusage.services.use access"), "compute.quota_project", None),
        (Reply(b"<HTML>Blocked: hunter2", 403), "proxy or firewall", "acme"),
    ],
)
def test_a_refusal_that_no_role_would_cure_is_named_once(google, reply, words, project):
    google.replies["api"] = reply
    [gap] = google.scan()
    assert (gap.reason, gap.project, gap.collection) == ("permission-denied", project, None)
    assert_named(words, gap.message, google.read_bucket())


def test_billing_is_told_from_a_disabled_api(google):
    google.replies["api"] = refusal(403, reason="accessNotConfigured", info="BILLING_DISABLED")
    assert [(gap.reason, gap.message.split()[0]) for gap in google.scan()] == [("api-disabled", "Billing")]
    google.replies["api"] = refusal(403, reason="accessNotConfigured")
    assert_named("storage.googleapis.com", google.read_bucket())


@pytest.mark.parametrize(
    ("kind", "service", "reply", "words"),
    [
        ("login", "token", Reply({"error": "invalid_grant", "error_description": "hunter2"}, 400), "has expired"),
        ("login", "token", Reply({"error": "invalid_grant", "error_subtype": "invalid_rapt"}, 400), "has expired"),
        ("login", "token", Reply({"error": "invalid_client"}, 401), "did not accept"),
        ("federated", "token", Reply({"error": "invalid_grant"}, 400), "audience"),
        ("federated", "token", Reply({"ok": "hunter2"}), "proxy or firewall"),
        ("login", "token", Reply(b"<html>hunter2"), "proxy or firewall"),
        ("login", "token", Reply(b"<html>hunter2", 403), "proxy or firewall"),
        ("federated", "token", Reply(b"hunter2", 503), "could not issue a token"),
        ("login-as-account", "iam", refusal(403, info="SERVICE_DISABLED"), "iamcredentials.googleapis.com"),
        ("login-as-account", "iam", refusal(403, info="IAM_PERMISSION_DENIED"), "refused to impersonate"),
        ("federated-as-account", "iam", refusal(403, PERIMETER), "VPC Service Controls"),
    ],
)
def test_a_refused_token_is_named_once(google, kind, service, reply, words):
    google.sign_in(kind)
    google.replies[service] = reply
    [gap] = google.scan()
    assert gap.project is None
    assert_named(words, gap.message, google.read_bucket())


@pytest.mark.parametrize("needs_a_token", [False, True])
@pytest.mark.parametrize(
    ("write", "words"),
    [(write_certificate, "inspects TLS"), (lambda _: None, "is missing"), (lambda path: path.touch(), "is missing")],
)
def test_trouble_with_trust_is_named_once(google, monkeypatch, tmp_path, needs_a_token, write, words):
    write(tmp_path / "other.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "other.pem"))
    [gap] = google.scan(impersonate_service_account=ACCOUNT if needs_a_token else None)
    assert (gap.reason, google.server.requests) == ("unreachable", [])
    assert_named(words, gap.message, google.read_bucket())


def test_a_proxy_that_refuses_to_connect_is_named_once(google, monkeypatch):
    with serving(lambda _: Reply(status=407)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        [gap] = google.scan()
        assert_named("HTTPS_PROXY", gap.message, google.read_bucket())


@pytest.mark.parametrize(
    ("missing", "is_gap"), [("projects/art", True), ("projects/art/global/images/family/f", False)]
)
def test_a_missing_image_project_is_not_an_empty_family(estate, missing, is_gap):
    template = estate.template("t", image="projects/art/global/images/family/f")

    def answer(request):
        if "/projects/art/" in request.path:
            return refusal(404, f"The resource '{missing}' was not found", "notFound")
        items = {"global": {"instanceTemplates": [estate.world[template]]}}
        return Reply({"kind": "compute#instanceTemplateAggregatedList", "items": items})

    with serving(answer) as server:
        report = scan(server.url, [estate.save()])
    assert [(gap.reason, gap.project) for gap in report.gaps] == [("api-error", "art")] * is_gap
    assert bool(found(report)) is not is_gap
