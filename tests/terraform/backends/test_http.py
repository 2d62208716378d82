import base64
import gzip
import threading
import tracemalloc
from contextlib import closing

import pytest

from driftd.config.schema import Config
from driftd.model.errors import UnreadableError
from driftd.terraform.backends import Locator
from tests.terraform.backends.servers import Reply, redirect

STATE = b'{"version": 4}'
TOKEN = {"headers_from_env": {"Private-Token": "STATE_TOKEN"}}
OLD, OLDER = "Thu, 02 Jan 2020 00:00:00 GMT", "Wed, 01 Jan 2020 00:00:00 GMT"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("STATE_TOKEN", "hunter2\n")


def page(body=STATE, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def answer(request):
        fresh = "ETag" in headers and request.headers["If-None-Match"] == headers["ETag"]
        return Reply(status=304) if fresh else Reply(body, headers=headers)

    return answer


def signed_in(url):
    return url.replace("://", "://me:hunter2%2F@")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"ETag": '"1"'}, {"ETag": '"2"'}),
        ({"ETag": 'W/"1"'}, {"ETag": 'W/"2"'}),
        ({"Last_Modified": OLD}, {"Last_Modified": OLDER}),
    ],
)
def test_an_unchanged_state_is_not_downloaded_again(serve, locator, fetch, before, after):
    server = serve(page(**before))
    assert fetch(server.url) == STATE
    [source] = locator.locate(server.url)
    first = source.version()
    assert (source.version(), first.lock_visible, server.bodies.count(STATE)) == (first, False, 1)
    server.answer = page(b"newer", **after)
    assert source.version().id != first.id
    assert (source.read(100), server.bodies.count(b"newer")) == (b"newer", 1)


def test_without_validators_one_download_serves_stamp_and_read(serve, locator):
    server = serve(page())
    [source] = locator.locate(server.url)
    first = source.version()
    assert (source.read(100), len(server.requests)) == (STATE, 1)
    assert source.version() == first
    assert source.read(100) == STATE
    server.answer = page(b"newer")
    assert source.version() != first


def test_validators_from_the_second_of_the_write_are_not_trusted(serve, locator):
    same = {"ETag": '"1"', "Last_Modified": OLD, "Date": OLD}
    server = serve(page(b"one", **same))
    [source] = locator.locate(server.url)
    first = source.version()
    server.answer = page(b"two", **same)
    assert source.version() != first


def test_a_new_etag_on_the_same_content_is_no_change(serve, locator):
    server = serve(page(ETag='"node-1"'))
    [source] = locator.locate(server.url)
    first = source.version()
    server.answer = page(ETag='"node-2"')
    assert source.version() == first


def test_no_body_stays_in_memory_after_a_scan(serve):
    server = serve(page(b"x" * (8 << 20)))
    with closing(Locator(Config())) as locator:
        [source] = locator.locate(server.url)
        tracemalloc.start()
        try:
            source.version()
            source.read(9 << 20)
            source.version()
            assert tracemalloc.get_traced_memory()[0] < 4 << 20
        finally:
            tracemalloc.stop()


def test_credentials_are_sent_but_are_in_neither_name_nor_key(serve, locator):
    server = serve(page(), tls=True)
    [source] = locator.locate(f"{signed_in(server.url)}/s?token=hunter2", **TOKEN)
    assert source.read(100) == STATE
    [request] = server.requests
    assert (request.headers["Private-Token"], request.query) == ("hunter2", {"token": "hunter2"})
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'me:hunter2/').decode()}"
    assert source.name == f"{server.url}/s"
    assert "hunter2" not in source.key
    assert source.key == locator.locate(f"{server.url}/s?token=hunter2")[0].key
    assert source.key != locator.locate(f"{server.url}/s?state=other")[0].key


def test_credentials_follow_a_redirect_only_within_their_origin(serve, fetch):
    other = serve(page(), tls=True)
    home = serve(lambda _: redirect(other.url), tls=True)
    home.first.append(Reply(status=307, headers={"Location": "/moved", "Set-Cookie": "session=hunter2"}))
    assert fetch(signed_in(home.url), **TOKEN) == STATE
    assert [request.headers["Private-Token"] for request in home.requests] == ["hunter2", "hunter2"]
    assert not {"Private-Token", "Authorization", "Cookie"} & set(other.requests[0].headers)


def test_https_is_not_followed_to_plain_http(serve, failure):
    plain = serve(page())
    assert "plain HTTP" in failure(serve(lambda _: redirect(plain.url), tls=True).url, **TOKEN)
    assert plain.requests == []


def test_plain_http_gets_credentials_only_on_loopback(serve, locator, fetch, monkeypatch):
    for url, options in (("http://state.invalid/s", TOKEN), (signed_in("http://state.invalid/s"), {})):
        with pytest.raises(UnreadableError, match="plain HTTP"):
            locator.locate(url, **options)
    proxy = serve(page(b"from the proxy"))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("ALL_PROXY", proxy.url)
    assert fetch(serve(page()).url, **TOKEN) == STATE


def test_netrc_does_not_replace_the_token(serve, fetch, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server = serve(page())
    fetch(server.url, headers_from_env={"Authorization": "STATE_TOKEN"})
    assert server.requests[0].headers["Authorization"] == "hunter2"


@pytest.mark.parametrize(
    ("reply", "words", "tries"),
    [
        (Reply(b"hunter2", 401), "headers_from_env", 1),
        (Reply(status=204), "does not exist", 1),
        (Reply(status=304), "HTTP 304", 1),
        (Reply(status=429, headers={"Retry-After": 0}), "rate limited", 3),
        (Reply(status=502), "Try again", 3),
        (Reply(b"hunter2", headers={"Content-Length": 99}), "cut short", 3),
        (Reply(b"x" * 1001), "max_state_size", 1),
        (Reply(b"x" * 1001, headers={"Content-Length": None}), "max_state_size", 1),
        (Reply(gzip.compress(b"x" * 9999), headers={"Content-Encoding": "gzip"}), "max_state_size", 1),
        (redirect("/again"), "redirects more than", 11),
        (redirect("file:///hunter2"), "does not understand", 1),
    ],
)
def test_a_failure_gives_its_cause_after_bounded_tries(serve, failure, reply, words, tries):
    server = serve(lambda _: reply)
    assert words in failure(f"{server.url}?token=hunter2")
    assert len(server.requests) == tries


def test_a_transient_failure_passes(serve, fetch):
    server = serve(page())
    server.first += [Reply(status=503), Reply(b"{", headers={"Content-Length": 99})]
    assert fetch(server.url) == STATE


def test_a_silent_server_times_out(serve):
    release = threading.Event()
    server = serve(lambda _: release.wait() and Reply())
    impatient = Config(compute={"request_timeout": "50ms", "retries": 0})
    with closing(Locator(impatient)) as locator, pytest.raises(UnreadableError, match="in time"):
        locator.locate(server.url)[0].version()
    release.set()


def test_an_unknown_authority_is_refused(serve, failure, monkeypatch):
    server = serve(page(), tls=True)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "REQUESTS_CA_BUNDLE" in failure(server.url, **TOKEN)


def test_a_missing_file_of_authorities_is_named(serve, failure, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "absent.pem"))
    assert "names is missing" in failure(serve(page(), tls=True).url)


@pytest.mark.parametrize("url", ["https://", "https://me:1/hunter2@host/s", "https://[hunter2", "https://h:hunter2/"])
def test_a_malformed_url_is_not_quoted(locator, url):
    with pytest.raises(UnreadableError, match=r"^is not a valid URL\. Percent-encode the password, .* host\.$"):
        locator.locate(url)


def test_unusable_headers_are_refused_without_being_quoted(serve, failure, monkeypatch):
    url = serve(page()).url
    assert "unset or empty" in failure(url, headers_from_env={"Private-Token": "hunter2"})
    assert "no header name" in failure(url, headers_from_env={"Token: hunter2": "STATE_TOKEN"})
    assert "only an https://" in failure("terraform.tfstate", **TOKEN)
    monkeypatch.setenv("STATE_TOKEN", "hunter2\nmore")
    assert "one line" in failure(url, **TOKEN)
