"""The package works away from the checkout. pip runs with the user's own settings, so that it finds its index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INSTALLER_ENVIRONMENT = dict(os.environ)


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
    assert "3 findings: 1 critical, 2 warning." in shown
    assert list(tmp_path.glob("venv/lib/*/site-packages/driftd/report/report.schema.json"))
