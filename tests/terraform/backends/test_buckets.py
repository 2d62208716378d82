import base64
import json
import os
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest

from driftd.config.schema import Config
from driftd.config.sources import StateSource
from driftd.model.errors import UnreadableError
from driftd.model.resources import Lock
from driftd.terraform.backends import Locator
from tests.terraform.backends import servers
from tests.terraform.backends.servers import Reply

STATE = b'{"version": 4}'
TREE = ["top.tfstate", "a/x.tfstate", "a/x.tflock", "a/x.tfstate.backup", "a/deep/y.tfstate", "ab[1]/x.tfstate"]
TREE += ["a/.terraform/terraform.tfstate", "env:/dev/net work", "env:/dev/net work.tflock"]


@dataclass
class Bucket:
    url: str
    objects: dict
    server: servers.Server
    lock: str

    @property
    def state(self):
        return f"{self.url}/p/default.tfstate"


@pytest.fixture
def gcs(serve, monkeypatch):
    objects = {"p/default.tfstate": STATE}
    server = serve(servers.gcs(objects))
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
    return Bucket("gs://b", objects, server, "p/default.tflock")


@pytest.fixture
def s3(serve, monkeypatch):
    objects = {"p/default.tfstate": STATE}
    server = serve(servers.s3(objects))
    servers.use_s3(monkeypatch, server.url)
    return Bucket("s3://b", objects, server, "p/default.tfstate.tflock")


@pytest.fixture(params=["gcs", "s3"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("/*.tfstate", ["top.tfstate"]),
        ("/a/*", ["a/x.tfstate"]),
        ("/?/x.tfstate", ["a/x.tfstate"]),
        ("/a*/x.tfstate", ["a/x.tfstate", "ab[1]/x.tfstate"]),
        ("/a/", ["a/deep/y.tfstate", "a/x.tfstate"]),
        ("/a/**", ["a/deep/y.tfstate", "a/x.tfstate"]),
        ("/**/t*.tfstate", ["top.tfstate"]),
        ("/ab[1]/*", ["ab[1]/x.tfstate"]),
        ("/env:/*/*", ["env:/dev/net work"]),
        ("", ["a/deep/y.tfstate", "a/x.tfstate", "ab[1]/x.tfstate", "p/default.tfstate", "top.tfstate"]),
    ],
)
def test_globs_and_folders_take_states_from_every_page(bucket, locator, pattern, paths):
    bucket.objects.update({path: path.encode() for path in [*TREE, "p/default.tfstate"]})
    found = locator.locate(bucket.url + pattern)
    assert [(source.name, source.read(100)) for source in found] == [(f"{bucket.url}/{p}", p.encode()) for p in paths]


@pytest.mark.parametrize("rule", ["gs://b/a", "gs://b/a/", "*/a/*"])
def test_excluded_states_are_left_out_and_named(gcs, locator, rule):
    gcs.objects["a/deep/x.tfstate"] = STATE
    found = locator.locate_all(StateSource(source="gs://b/"), [rule])
    assert ([source.name for source in found.sources], found.excluded) == ([gcs.state], ["gs://b/a/deep/x.tfstate"])


def test_a_stamp_follows_the_content_without_downloading_it(bucket, locator):
    [source] = locator.locate(bucket.state)
    first = source.version()
    assert source.version() == first
    assert STATE not in bucket.server.bodies
    bucket.objects["p/default.tfstate"] = b"newer"
    assert source.version().id != first.id
    assert source.read(100) == b"newer"


@pytest.mark.parametrize(
    ("record", "lock"),
    [
        ({"Operation": "OperationTypeApply", "Created": "2026-02-01T00:00:00Z"}, (False, 2)),
        ({"Operation": "OperationTypePlan", "Created": "2026-02-01T00:00:00Z"}, (True, 2)),
        ("no record", (False, 1)),
    ],
)
def test_a_lock_is_read_and_never_taken(bucket, locator, record, lock):
    bucket.objects[bucket.lock] = json.dumps(record).encode()
    stamp = locator.locate(bucket.state)[0].version()
    assert (stamp.lock, stamp.lock_visible) == (Lock(lock[0], datetime(2026, lock[1], 1, tzinfo=UTC)), True)
    assert {request.method for request in bucket.server.requests} <= {"GET", "HEAD"}


def test_no_lock_file_means_unlocked_only_in_gcs(gcs, s3, locator):
    stamps = [locator.locate(bucket.state)[0].version() for bucket in (gcs, s3)]
    assert [(stamp.lock, stamp.lock_visible) for stamp in stamps] == [(None, True), (None, False)]


def test_a_lock_that_may_not_be_looked_for_is_unseen(bucket, locator):
    bucket.objects[bucket.lock] = 403
    stamp = locator.locate(bucket.state)[0].version()
    assert (stamp.lock, stamp.lock_visible) == (None, False)


@pytest.mark.parametrize("path", ["/p/", "/p/default.tfstate"])
@pytest.mark.parametrize(("status", "words"), [(403, "was denied"), (404, "does not exist"), (503, "Try again")])
def test_a_failure_gives_its_cause(bucket, failure, path, status, words):
    bucket.server.answer = lambda _: Reply(b"hunter2", status)
    assert words in failure(bucket.url + path)


def test_only_transient_failures_are_retried_and_only_so_often(bucket, fetch, failure):
    bucket.server.first += [Reply(status=503), Reply(status=429)]
    assert fetch(f"{bucket.url}/p/") == STATE
    for status, tries in ((500, 3), (403, 1)):
        bucket.server.requests.clear()
        bucket.server.answer = lambda _, status=status: Reply(status=status)
        assert str(status) in failure(f"{bucket.url}/p/")
        assert len(bucket.server.requests) == tries


def test_a_reply_that_is_garbled_or_cut_short_is_an_error(bucket, failure):
    bucket.server.answer = lambda _: Reply(b"hunter2")
    assert "Check" in failure(f"{bucket.url}/p/")
    bucket.server.answer = lambda _: Reply(b"hunter2", headers={"Content-Length": 99})
    assert "cut short" in failure(f"{bucket.url}/p/")


def test_a_silent_server_times_out(bucket):
    release = threading.Event()
    bucket.server.answer = lambda _: release.wait() and Reply()
    impatient = Config(compute={"request_timeout": "50ms", "retries": 0})
    with closing(Locator(impatient)) as locator, pytest.raises(UnreadableError, match="in time"):
        locator.locate(bucket.url)
    release.set()


def test_a_state_past_the_limit_is_refused(bucket, locator, failure):
    bucket.objects["p/default.tfstate"] = large = b"x" * 1001
    assert "max_state_size" in failure(bucket.state)
    assert large not in bucket.server.bodies
    with pytest.raises(UnreadableError, match="max_state_size"):
        locator.locate(bucket.state)[0].read(1000)


@pytest.mark.parametrize(
    ("rest", "words"),
    [("b/*.nope", "matches no"), ("b/p", "End a folder"), ("id:hunter2@b/x", "no bucket"), ("*/x", "no bucket")],
)
def test_a_url_that_leads_nowhere_is_an_error(bucket, failure, rest, words):
    assert words in failure(bucket.url.removesuffix("b") + rest)


def test_an_emulator_needs_and_gets_no_credentials(gcs, fetch, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs.server.url.removeprefix("http://"))
    assert fetch(gcs.state) == STATE
    assert not any("Authorization" in request.headers for request in gcs.server.requests)


def test_gcs_signs_in_with_default_credentials_and_asks_only_for_objects(serve, fetch, failure, monkeypatch, tmp_path):
    server = serve(servers.gcs({"x.tfstate": STATE}), tls=True)
    monkeypatch.delenv("STORAGE_EMULATOR_HOST", raising=False)
    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", server.url)
    with monkeypatch.context() as signed_out:
        signed_out.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
        assert "No usable Google credentials" in failure("gs://b/")
    assert fetch("gs://b/") == STATE
    assert {(r.headers["Authorization"], "/b/b/o" in r.path) for r in server.requests} == {("Bearer dummy-token", True)}


def test_a_customer_supplied_key_is_sent_when_the_object_needs_it(gcs, fetch, failure, monkeypatch, tmp_path):
    key, plain = base64.b64encode(b"k" * 32).decode(), gcs.server.answer

    def answer(request):
        if request.query.get("alt") == "media" and request.headers["X-Goog-Encryption-Key"] != key:
            return Reply(b"The target object is encrypted by a customer-supplied encryption key.", 400)
        return plain(request)

    gcs.server.answer = answer
    assert "GOOGLE_ENCRYPTION_KEY" in failure(gcs.state)
    monkeypatch.setenv("GOOGLE_ENCRYPTION_KEY", key)
    assert fetch(gcs.state) == STATE
    monkeypatch.setenv("GOOGLE_ENCRYPTION_KEY", str(tmp_path / "key"))
    assert "GOOGLE_ENCRYPTION_KEY" in failure(gcs.state)
    (tmp_path / "key").write_text(f"{key}\n")
    assert fetch(gcs.state) == STATE


def test_s3_trusts_the_authority_in_aws_ca_bundle(serve, locator, fetch, failure, monkeypatch, tmp_path):
    servers.use_s3(monkeypatch, serve(servers.s3({"x.tfstate": STATE}), tls=True).url)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "name its certificate in AWS_CA_BUNDLE" in failure("s3://b/x.tfstate")
    locator.close()
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "absent.pem"))
    assert "AWS_CA_BUNDLE names is missing" in failure("s3://b/x.tfstate")
    locator.close()
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "loopback.pem"))
    assert fetch("s3://b/x.tfstate") == STATE


@pytest.mark.parametrize("key", ["q//x.tfstate", "q/./x.tfstate", "q/../x.tfstate"])
def test_an_s3_key_is_taken_literally(s3, fetch, key):
    s3.objects[key] = b"odd"
    assert fetch("s3://b/q/") == fetch(f"s3://b/{key}") == b"odd"


def test_a_globstar_inside_a_segment_is_refused(bucket, failure):
    assert "whole segment" in failure(f"{bucket.url}/p/**.tfstate")


def test_an_endpoint_with_an_odd_path_is_an_error(s3, failure, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{s3.server.url}/<`")
    assert "Check" in failure(s3.state)


def test_a_proxys_page_does_not_end_an_s3_listing(s3, failure):
    s3.server.answer = lambda _: Reply(b"<html><body>Sign in</body></html>")
    assert "does not understand" in failure(f"{s3.url}/p/")


def test_a_bucket_in_another_region_says_so(s3, failure):
    s3.server.answer = lambda _: Reply(status=301)
    assert "AWS_REGION" in failure(s3.state)
    assert len(s3.server.requests) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"AWS_ACCESS_KEY_ID": ""}, "needs AWS credentials"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "needs AWS credentials"),
        ({"AWS_PROFILE": "absent"}, "profile does not exist"),
        ({"AWS_ENDPOINT_URL": "http://storage.invalid"}, "plain HTTP"),
        ({"AWS_ENDPOINT_URL": "no url"}, "AWS_ENDPOINT_URL is not a URL"),
        ({"AWS_SESSION_TOKEN": "hunter2\n"}, "AWS_SESSION_TOKEN holds a line break"),
    ],
)
def test_unusable_aws_settings_are_refused_before_any_request(s3, failure, monkeypatch, changes, words):
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    assert words in failure(s3.state)
    assert not s3.server.requests


@pytest.fixture
def without_keys(s3, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)


@pytest.mark.usefixtures("without_keys")
def test_a_profile_gives_the_keys_and_is_read_again_once_they_expire(s3, fetch, failure, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "ops")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    for key in ("first", "second"):
        profile = f"[ops]\naws_access_key_id={key}\naws_secret_access_key=hunter2\n"
        Path(os.environ["AWS_SHARED_CREDENTIALS_FILE"]).write_text(profile)
        assert fetch(s3.state) == STATE
        signed = s3.server.requests[-1].headers["Authorization"]
        assert (f"Credential={key}/" in signed, "/eu-west-1/" in signed) == (True, True)
        s3.server.first.append(Reply(b"<Error><Code>ExpiredToken</Code></Error>", 400))
        assert "expired" in failure(f"{s3.url}/p/")


@pytest.mark.usefixtures("without_keys")
def test_a_public_bucket_is_read_unsigned(s3, fetch, monkeypatch):
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert fetch(s3.state) == STATE
    assert not any("Authorization" in request.headers for request in s3.server.requests)


def test_another_backend_is_pointed_at_standard_input(failure):
    assert "terraform state pull" in failure("azurerm://container/state")


def test_no_client_is_imported_until_its_scheme_is_used():
    clients = {"botocore", "wcmatch", "waitress", "google.cloud.storage"}
    code = f"import sys, driftd.cli.commands, driftd.engine.pipeline; print({clients} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_proxys_json_does_not_end_a_listing(gcs, failure):
    gcs.objects |= {f"p/{name}.tfstate": STATE for name in "abc"}
    answer = gcs.server.answer
    gcs.server.answer = lambda request: Reply({"status": "ok"}) if "pageToken" in request.query else answer(request)
    assert "does not understand" in failure(f"{gcs.url}/p/")


@pytest.mark.usefixtures("without_keys")
@pytest.mark.parametrize(("status", "tries", "words"), [(503, 3, "Try again"), (403, 1, "could not be assumed")])
def test_a_role_is_assumed_again_only_after_an_outage(s3, failure, monkeypatch, tmp_path, status, tries, words):
    (tmp_path / "token").write_text("hunter2")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/reader")
    s3.server.answer = lambda _: Reply(b"<ErrorResponse><Error><Code>No</Code></Error></ErrorResponse>", status)
    assert words in failure(s3.state)
    assert [b"AssumeRoleWithWebIdentity" in request.body for request in s3.server.requests] == [True] * tries
