import functools
import gc
import itertools
import json
import logging
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer
from hypothesis import HealthCheck, settings

from driftd.cli import main
from driftd.sim import Simulator
from tests.estate import Estate, Timeline
from tests.guard import sitecustomize
from tests.repair.repair_driver import RepairDriver

# google-auth reads these when it is imported, so a fixture would be too late. Should it look for a metadata server
# all the same, it finds a loopback port that this process holds and does not listen on.
_NO_METADATA_SERVER = socket.socket()
_NO_METADATA_SERVER.bind(("127.0.0.1", 0))
os.environ["NO_GCE_CHECK"] = "true"
os.environ["GCE_METADATA_HOST"] = os.environ["GCE_METADATA_IP"] = f"127.0.0.1:{_NO_METADATA_SERVER.getsockname()[1]}"

# As the command does. With Google's types loaded, the default spends much of a test looking for cycles.
gc.set_threshold(200_000, 10, 100)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# Typer would build every command's flags again for each command that a test runs.
typer.main.get_command = functools.cache(typer.main.get_command)


@pytest.fixture(scope="module")
def new_folder(request, tmp_path_factory):
    """Makes numbered folders within one for the module.

    pytest would put thousands side by side, and list them all to number the next. So would each scan, which looks for
    code in the folders above a state.
    """
    parent, numbers = tmp_path_factory.mktemp(request.path.stem), itertools.count()

    def make(name):
        (folder := parent / f"{name}{next(numbers)}").mkdir(mode=0o700)
        return folder

    return make


@pytest.fixture
def tmp_path(new_folder):
    return new_folder("test")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, new_folder):
    """Dummy credentials, none of the user's settings, and a failure on any connection beyond loopback."""
    folder = new_folder("guard")
    for name in list(os.environ):
        is_setting = name.startswith("DRIFTD_") and name not in (
            "DRIFTD_CORPUS",
            "DRIFTD_TOOLS",
            "DRIFTD_REQUIRE_TOOLS",
        )
        if is_setting or name.startswith(("GOOGLE_", "AWS_", "TF_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    user = {"type": "authorized_user", "client_id": "x", "client_secret": "x", "refresh_token": "x"}
    (folder / "adc.json").write_text(json.dumps(user | {"token": "dummy-token", "expiry": "2999-01-01T00:00:00Z"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(folder / "adc.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(folder / name.lower()))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(folder))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent))
    monkeypatch.setenv("NETWORK_GUARD_LOG", str(folder / "refused"))
    yield
    assert not (folder / "refused").exists(), f"tried to reach {(folder / 'refused').read_text()}"


@pytest.fixture(autouse=True)
def default_log_level():
    """A command that runs in this process sets the level, which would otherwise reach the next test."""
    yield
    logging.getLogger("driftd").setLevel(logging.NOTSET)


@pytest.fixture
def estate(tmp_path):
    with Simulator() as simulator:
        yield Estate(simulator, tmp_path)


@pytest.fixture
def timeline(estate):
    return Timeline(estate)


@pytest.fixture
def shop(estate, timeline):
    return RepairDriver(estate, timeline)


@pytest.fixture
def corpus():
    if not os.environ.get("DRIFTD_CORPUS"):
        pytest.skip("DRIFTD_CORPUS does not name the folder of public recordings")
    return Path(os.environ["DRIFTD_CORPUS"])


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


@pytest.fixture
def driftd(monkeypatch, capsys):
    """Runs the command line in this process, which saves importing Google's client each time."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["driftd", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def needed(monkeypatch):
    """The permission of each call that is made."""
    # Not at the top: google-auth must see the variables above when it is first imported.
    from driftd.gcp.calls import Caller

    permissions, make = set(), Caller.make

    def recording(caller, call, decode, **options):
        permissions.add(call.subject.permission)
        return make(caller, call, decode, **options)

    monkeypatch.setattr(Caller, "make", recording)
    return permissions
