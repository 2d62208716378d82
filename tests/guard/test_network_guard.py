import subprocess
import sys

import pytest

from tests.guard.sitecustomize import audit


@pytest.mark.parametrize(
    ("event", "arguments"), [("socket.connect", (None, ("192.0.2.1", 443))), ("socket.getaddrinfo", ("x.invalid", 443))]
)
def test_the_guard_refuses_and_records_other_hosts(event, arguments, monkeypatch, tmp_path):
    # The hook is called as a plain function: no socket is opened.
    monkeypatch.setenv("NETWORK_GUARD_LOG", str(tmp_path / "log"))
    with pytest.raises(PermissionError):
        audit(event, arguments)
    assert (tmp_path / "log").read_text()


def test_subprocesses_load_the_guard():
    code = "import sys; print(hasattr(sys.modules['sitecustomize'], 'audit'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"
