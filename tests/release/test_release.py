"""scripts/release, the workflow that runs it, and SECURITY.md. tests/e2e builds the wheel, the image and the chart."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from driftd import Config, __version__
from driftd.model.actions import ActionName
from scripts.generate import RELEASE, ROOT

WORKFLOW = yaml.safe_load((ROOT / ".github" / "workflows" / "release.yml").read_text())
GITHUB = {
    "GITHUB_REPOSITORY": "Acme/Drift",
    "GITHUB_SERVER_URL": "https://git.example",
    "GITHUB_ACTOR": "dev",
    "GH_TOKEN": "dummy-token",
}
# Stands in for each program that would publish.
RECORDER = """#!/bin/sh
echo "${0##*/} $*" >> calls
case "$1 $2" in
  "release view") test -e released ;;
  "release create") cat > notes ;;
  "pull "*) echo IMAGE ;;
esac
"""


def release(*arguments, script=RELEASE, **options):
    return subprocess.run([script, *arguments], capture_output=True, text=True, check=False, **options)


@pytest.fixture
def publish(tmp_path):
    for name in ("buildah", "gh", "helm"):
        (tmp_path / name).write_text(RECORDER)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "dist").mkdir()
    for name in ("image.tar", f"driftd-{__version__}.tgz", f"driftd-{__version__}-py3-none-any.whl"):
        (tmp_path / "dist" / name).touch()
    return lambda: release("publish", "dist", cwd=tmp_path, env=GITHUB | {"PATH": f"{tmp_path}:{os.defpath}"})


def test_this_version_can_be_released_under_its_own_tag_only():
    assert release("version").stdout == f"{__version__}\n"
    assert release("check", f"v{__version__}").returncode == 0
    assert f"Tag v{__version__}." in release("check", "v9.9.9").stderr


@pytest.mark.parametrize(("stale", "said"), [("helm/driftd/Chart.yaml", "make generate"), ("CHANGELOG.md", "no entry")])
def test_a_file_that_lacks_the_version_stops_the_release(tmp_path, stale, said):
    for name in ("scripts/release", "driftd/__init__.py", "helm/driftd/Chart.yaml", "CHANGELOG.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / stale).write_text((ROOT / stale).read_text().replace(__version__, "0.0.1"))
    result = release("check", f"v{__version__}", script=tmp_path / "scripts/release")
    assert (result.returncode, said in result.stderr) == (1, True)


def test_everything_goes_to_the_repositorys_own_places_and_the_release_comes_last(publish, tmp_path):
    assert publish().returncode == 0
    calls, chart = (tmp_path / "calls").read_text(), f"dist/driftd-{__version__}.tgz"
    image, pushed_chart, created = calls.splitlines()[-3:]
    assert image == f"buildah push IMAGE docker://ghcr.io/acme/drift:{__version__}"
    assert pushed_chart == f"helm push {chart} oci://ghcr.io/acme/drift/charts"
    assert created.startswith(f"gh release create v{__version__} dist/driftd-{__version__}-py3-none-any.whl {chart} ")
    assert GITHUB["GH_TOKEN"] not in calls
    notes = (tmp_path / "notes").read_text()
    assert f"](https://git.example/Acme/Drift/blob/v{__version__}/docs/" in notes
    assert "\n## " not in notes


def test_a_released_version_is_never_pushed_again(publish, tmp_path):
    (tmp_path / "released").touch()
    assert "already released" in publish().stderr
    assert "push" not in (tmp_path / "calls").read_text()


def test_only_publishing_may_write_and_it_waits_for_the_tests():
    jobs = WORKFLOW["jobs"]
    assert WORKFLOW["permissions"] == {}
    assert [name for name, job in jobs.items() if "write" in job["permissions"].values()] == ["publish"]
    assert set(jobs["publish"]["needs"]) == jobs.keys() - {"publish"}
    commands = [step["run"].split()[:2] for job in jobs.values() for step in job.get("steps", []) if "run" in step]
    assert commands == [["scripts/release", step] for step in ("check", "wheel", "image", "chart", "publish")]


def test_the_security_page_names_every_route_and_repair_and_the_true_defaults():
    routes = re.findall(r'case "(/[^"]*)"', (ROOT / "driftd" / "daemon" / "server.py").read_text())
    assert routes
    defaults, page = Config(), (ROOT / "SECURITY.md").read_text()
    terms = [*routes, *ActionName, defaults.listen, defaults.remediation.mode]
    assert [term for term in terms if f"`{term}`" not in page] == []
