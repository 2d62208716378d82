"""The package works away from the checkout. pip runs with the user's own settings, so that it finds its index."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import requests

from driftd.report import Format
from driftd.sim import Simulator
from tests.estate import read_json
from tests.running import events, wait_for

ROOT = Path(__file__).parents[2]
INSTALLER_ENVIRONMENT = dict(os.environ)
# Many modules are imported only on use, such as those of remote state.
IMPORT_EVERYTHING = """
import importlib, pkgutil, driftd
for module in pkgutil.walk_packages(driftd.__path__, "driftd."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], env=INSTALLER_ENVIRONMENT, check=True
    )


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_once_installed(tmp_path, origin):
    package = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip("--python", tmp_path / "venv/bin/python", "install", "--no-compile", "-c", ROOT / "constraints.txt", package)
    shown = subprocess.check_output([tmp_path / "venv/bin/driftd", "demo"], cwd=tmp_path, text=True)
    assert "5 findings: 3 critical, 2 warning." in shown
    assert list(tmp_path.glob("venv/lib/*/site-packages/driftd/report/report.schema.json"))


def test_the_demo_and_the_daemon_run_on_the_lowest_versions_allowed(tmp_path):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = [re.sub(r">=([\d.]+).*", r"==\1", dependency) for dependency in dependencies]
    assert all("==" in floor for floor in floors), "every dependency needs a floor"
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip("--python", python, "install", "--no-compile", ROOT, *floors)
    # With -P, so that the checkout is not what gets imported.
    subprocess.run([python, "-P", "-c", IMPORT_EVERYTHING], check=True)

    driftd = tmp_path / "venv/bin/driftd"
    assert "DONE (1)" in subprocess.check_output([driftd, "demo"], text=True)
    for form in Format:
        assert "target-pool-still-attached" in subprocess.check_output(
            [driftd, "demo", f"--format={form.upper()}"], text=True
        )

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
