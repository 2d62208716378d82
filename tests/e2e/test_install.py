"""The package works away from the checkout. pip runs with the user's own settings, so that it finds its index."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import requests

from driftd import __version__
from driftd.report import Format
from driftd.sim import Simulator
from scripts.generate import RELEASE, ROOT
from tests.e2e.background import run
from tests.estate import read_json
from tests.running import events, wait_for

pytestmark = pytest.mark.xdist_group("install")

INSTALLER_ENVIRONMENT = dict(os.environ)
# Many modules are imported only on use, such as those of remote state.
IMPORT_EVERYTHING = """
import importlib, pkgutil, driftd
for module in pkgutil.walk_packages(driftd.__path__, "driftd."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""
DEMO_IN_EACH_FORMAT = """
import sys, driftd.cli, driftd.report
for form in driftd.report.Format:
    sys.argv = ["driftd", "demo", f"--format={form.upper()}"]
    try:
        driftd.cli.main()
    except SystemExit as ended:
        assert not ended.code
    print(end=chr(0))
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """The release's wheel, on the lowest versions allowed. The image's and the action's tests have the pinned ones."""
    folder = tmp_path_factory.mktemp("installed")
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = [re.sub(r">=([\d.]+).*", r"==\1", dependency) for dependency in dependencies]
    assert all("==" in floor for floor in floors), "every dependency needs a floor"
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    run(RELEASE, "wheel", folder, env=INSTALLER_ENVIRONMENT | {"PATH": path})
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    install = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "--no-compile"]
    run(*install, folder / f"driftd-{__version__}-py3-none-any.whl", *floors, env=INSTALLER_ENVIRONMENT)
    return folder / "venv"


def test_the_wheel_runs_the_demo_a_scan_and_a_revert(venv, tmp_path):
    driftd = venv / "bin/driftd"
    assert "DONE (1)" in run(driftd, "demo", cwd=tmp_path).stdout
    assert list(venv.glob("lib/*/site-packages/driftd/report/report.schema.json"))

    shutil.copy(ROOT / "driftd/demo/shop.tfstate", tmp_path / "terraform.tfstate")
    with Simulator(read_json(ROOT / "driftd/demo/world.json")) as sim:
        scan = run(driftd, "scan", "--endpoint", sim.url, "--format=json", cwd=tmp_path, expect=1)
        found = {each["check"]: each for each in json.loads(scan.stdout)["findings"]}
        assert found["grant-unmanaged"]["resource"].startswith("//storage.googleapis.com/")

        opened = found["firewall-widened"]
        assert "0.0.0.0/0" in sim.world[opened["resource"]]["sourceRanges"]
        run(driftd, "fix", "--endpoint", sim.url, "--finding", opened["id"], "--apply", "--yes", cwd=tmp_path)
        assert "0.0.0.0/0" not in sim.world[opened["resource"]]["sourceRanges"]


def test_every_module_format_and_route_works_on_the_lowest_versions_allowed(venv, tmp_path):
    python, driftd = venv / "bin/python", venv / "bin/driftd"
    # With -P, so that the checkout is not what gets imported. One process saves importing Google's client each time.
    reports = run(python, "-P", "-c", IMPORT_EVERYTHING + DEMO_IN_EACH_FORMAT).stdout.split("\0")[:-1]
    assert ["target-pool-still-attached" in report for report in reports] == [True] * len(Format)

    for wrong, named in [("ignore: [{id: a, adress: b}]", "adress"), (f"max_state_size: {'9' * 400}GB", "max_state")]:
        (tmp_path / "wrong.yaml").write_text(wrong)
        refused = subprocess.run([driftd, "journal", "--config", tmp_path / "wrong.yaml"], capture_output=True)
        assert (refused.returncode, named in refused.stderr.decode()) == (2, True)

    (tmp_path / "driftd.yaml").write_text("states: [terraform.tfstate]\nschedule: {cron: '@daily'}\nledger: l.db")
    with Simulator(read_json(ROOT / "driftd/demo/world.json")) as sim, (tmp_path / "log").open("w") as log:
        shutil.copy(ROOT / "driftd/demo/shop.tfstate", tmp_path / "terraform.tfstate")
        variables = os.environ | {"DRIFTD_COMPUTE__ENDPOINT": sim.url, "DRIFTD_CONFIG": "driftd.yaml"}
        with subprocess.Popen([driftd, "serve", "--listen=127.0.0.1:0"], cwd=tmp_path, env=variables, stderr=log) as it:
            try:
                wait_for(lambda: '"scan ended"' in (tmp_path / "log").read_text() or it.poll() is not None)
                assert it.poll() is None, (tmp_path / "log").read_text()
                [url] = [event["url"] for event in events(tmp_path / "log") if event["event"] == "listening"]
                wait_for(lambda: requests.get(f"{url}/readyz").ok)
                assert requests.get(f"{url}/healthz").ok
                assert requests.get(f"{url}/api/v1/report").json()["complete"]
                for route in ("/", "/metrics", "/api/v1/report"):
                    assert "target-pool-still-attached" in requests.get(url + route).text
            finally:
                it.terminate()
    assert it.returncode == 0
