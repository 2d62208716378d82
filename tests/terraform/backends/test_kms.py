import json
from contextlib import closing
from datetime import UTC, datetime

import pytest

from driftd import Config
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from tests.estate import found
from tests.terraform.backends.encrypting import (
    KEY_NAME,
    KMS_KEY,
    PASSPHRASE,
    encoded,
    kms,
    problem,
    with_kms,
    with_passphrase,
)
from tests.terraform.backends.servers import Reply, redirect, serving

DRIFT = [("label-drift", "vm")]


@pytest.fixture
def state(estate):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    return with_kms(estate.save())


def source(path, server, **settings):
    return {"source": str(path), "encryption": {"kms_key": KEY_NAME, "kms_endpoint": server.url} | settings}


def refusal(status, reason=""):
    return Reply({"error": {"message": "hunter2", "details": [{"reason": reason}]}}, status)


def test_over_http_no_credentials_are_looked_up_or_sent(estate, state, serve, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
    server = serve(kms)
    report = estate.scan(source(state, server))
    assert (found(report), report.gaps) == (DRIFT, ())
    assert [request.headers["Authorization"] for request in server.requests] == [None]


def test_over_https_it_asks_as_itself_with_the_quota_project(estate, state, serve):
    server = serve(kms, tls=True)
    compute = {"quota_project": "billing", "impersonate_service_account": "reader@acme.iam.gserviceaccount.com"}
    assert found(estate.scan(source(state, server), compute=compute)) == DRIFT
    [request] = server.requests
    assert request.headers["Authorization"] == "Bearer dummy-token"
    assert request.headers["X-Goog-User-Project"] == "billing"


def test_credentials_that_were_missing_are_looked_for_again(estate, state, serve, monkeypatch, tmp_path):
    entry = source(state, serve(kms, tls=True))
    with monkeypatch.context() as patch:
        patch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
        assert "No usable Google credentials" in problem(estate.scan(entry, compute={"quota_project": "again"}))
    assert found(estate.scan(entry, compute={"quota_project": "again"})) == DRIFT


def test_one_source_may_mix_keys_passphrases_and_plain_states(estate, state, serve, monkeypatch):
    monkeypatch.setenv("TOFU_PASSPHRASE", PASSPHRASE)
    with_kms(estate.save("alias.tfstate", lineage="a", resources=[]), name="alias")
    with_passphrase(estate.save("passphrase.tfstate", lineage="b", resources=[]))
    estate.save("plain.tfstate", lineage="c", resources=[])
    server = serve(kms)
    report = estate.scan(source(estate.folder, server, passphrase_from_env="TOFU_PASSPHRASE"))
    assert (found(report), report.gaps, len(report.states), len(server.requests)) == (DRIFT, (), 4, 2)


def test_kms_gets_its_own_additional_data_and_not_the_methods(estate, state, serve):
    server = serve(lambda _: Reply({"plaintext": encoded(KMS_KEY)}))
    with_kms(estate.save(), aad=b"\1")
    assert found(estate.scan(source(state, server, kms_aad="c2hvcA==", aad=[1]))) == DRIFT
    assert json.loads(server.requests[0].body)["additionalAuthenticatedData"] == "c2hvcA=="


def test_the_daemons_scanner_asks_again_only_after_a_refusal_or_a_new_version(estate, state, serve):
    server = serve(kms)
    server.first.append(refusal(403))
    config = Config(states=[source(state, server)], compute={"endpoint": estate.sim.url})
    with closing(Scanner(config, None)) as scanner:

        def scan():
            return found(scanner.run(ScanScope.of(config), now=datetime.now(UTC)).report), len(server.requests)

        assert [scan(), scan(), scan()] == [([], 1), (DRIFT, 2), (DRIFT, 2)]
        with_kms(estate.save(serial=22222))
        assert scan() == (DRIFT, 3)


def test_passing_failures_are_retried(estate, state, serve):
    server = serve(kms)
    server.first += [refusal(503), refusal(429), Reply(b"{", headers={"Content-Length": 100})]
    assert found(estate.scan(source(state, server))) == DRIFT
    assert len(server.requests) == 4


def test_another_key_is_a_gap_that_names_it(estate, state, serve):
    message = problem(estate.scan(source(state, serve(kms), kms_key=f"{KEY_NAME}-2")))
    assert f"{KEY_NAME}-2 (HTTP 400). Check encryption.kms_key and kms_aad" in message


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (refusal(401), "did not accept the credentials"),
        (refusal(403), "roles/cloudkms.cryptoKeyDecrypter"),
        (refusal(403, "SERVICE_DISABLED"), "Enable cloudkms.googleapis.com"),
        (refusal(403, "SECURITY_POLICY_VIOLATED"), "VPC Service Controls"),
        (Reply(b"<html>hunter2", 403), "a proxy or firewall"),
        (refusal(404), "no such key"),
        (refusal(500), "HTTP 500"),
        (Reply(b"hunter2"), "holds no AES key"),
        (Reply({"plaintext": encoded(b"hunter2")}), "holds no AES key"),
        (Reply({"plaintext": encoded(KMS_KEY), "more": "x" * 100_000}), "holds no AES key"),
        (Reply({"plaintext": encoded(bytes(32))}), "with the key that Cloud KMS gave"),
    ],
)
def test_a_refusal_or_a_bad_reply_is_a_gap_with_its_cure(estate, state, serve, reply, words):
    assert words in problem(estate.scan(source(state, serve(lambda _: reply))))


def test_a_server_that_has_gone_is_a_gap(estate, state):
    with serving(kms) as server:
        entry = source(state, server)
    assert "Cloud KMS could not be reached" in problem(estate.scan(entry))


def test_a_redirect_is_not_followed(estate, state, serve):
    elsewhere = serve(kms)
    assert "HTTP 302" in problem(estate.scan(source(state, serve(lambda _: redirect(elsewhere.url), tls=True))))
    assert elsewhere.requests == []


def test_no_output_or_log_holds_the_key(estate, state, serve, driftd):
    server, config = serve(kms, tls=True), estate.folder / "config.yaml"
    server.first.append(refusal(503))
    config.write_text(json.dumps({"states": [source(state, server)]}))
    run = driftd("scan", "--config", config, "--endpoint", estate.sim.url, "--format", "json", "--log-level", "debug")
    assert (run.code, "retrying" in run.err) == (1, True)
    assert [secret for secret in ("hunter2", encoded(KMS_KEY), "dummy-token") if secret in run.out + run.err] == []
