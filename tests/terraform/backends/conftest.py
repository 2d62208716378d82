from contextlib import ExitStack, closing

import pytest

from driftd.config.schema import Config
from driftd.model.errors import UnreadableError
from driftd.terraform.backends import Locator
from tests.terraform.backends.servers import serving
from tests.tls import write_certificate


@pytest.fixture
def locator():
    config = Config(compute={"request_timeout": "10s", "retries": 2, "backoff": "1ms"}, max_state_size=1000)
    with closing(Locator(config)) as locator:
        yield locator


@pytest.fixture
def serve(tmp_path, monkeypatch):
    certificate = write_certificate(tmp_path / "loopback.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    with ExitStack() as stack:
        yield lambda answer, tls=False: stack.enter_context(serving(answer, certificate if tls else None))


@pytest.fixture
def fetch(locator):
    """What a scan does with a pattern that stands for one state."""

    def fetch(pattern, **options):
        [source] = locator.locate(pattern, **options)
        source.version()
        return source.read(1000)

    return fetch


@pytest.fixture
def failure(fetch):
    """The text of the error. Tests spell every credential ``hunter2``, and none may show."""

    def failure(pattern, **options):
        with pytest.raises(UnreadableError) as raised:
            fetch(pattern, **options)
        assert "hunter2" not in str(raised.value)
        return str(raised.value)

    return failure
