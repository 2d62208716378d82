"""The benchmark on estates that are too small to time, and the server that it is timed against."""

import shutil
import subprocess
import sys
from functools import partial

import requests

from benchmarks.estates import Shape
from benchmarks.pages import publish
from benchmarks.serving import served
from benchmarks.suite import PARTS, Options, measure
from benchmarks.tables import tables
from benchmarks.targets import revert_targets
from tests.e2e.terraform import REPOSITORY, TERRAFORM, tool

DISKS = "projects/acme/zones/us-central1-a/disks"


def add_disks(count, simulator):
    simulator.world.update({f"{DISKS}/d{number}": {"name": f"d{number}"} for number in range(count)})


def test_the_server_answers_from_its_cache_until_a_write():
    with served(partial(add_disks, 501)) as cloud:
        url = f"{cloud.url}/compute/v1/{DISKS}"
        get = partial(requests.get, url, headers={"User-Agent": "test (gzip)"}, timeout=30)
        cloud.warm([DISKS], each_resource=False)
        first = get()
        last = {"pageToken": first.json()["nextPageToken"]}
        assert first.headers["Content-Encoding"] == "gzip"
        assert len(get(params=last).json()["items"]) == 1
        assert (cloud.take_traffic().uncached, first.elapsed.total_seconds() >= 0.1) == (0, True)

        requests.post(url, json={"name": "new"}, timeout=30).raise_for_status()
        assert len(get(params=last).json()["items"]) == 2
        assert cloud.take_traffic().uncached == 1


def test_a_small_run_finds_what_was_planted_and_writes_its_figures(tmp_path):
    tool(TERRAFORM)
    shapes = Shape(20), Shape(200, projects=2, states=4)
    # The estate of every type needs the catalog's whole probe, which has tests of its own.
    parts = tuple(part for part in PARTS if part != "types")
    options = Options(parts, shapes, (100,), repeats=1, poll=1, is_long=True, large_states=Shape(20, 2, 2), growth=2)
    results = measure(options)
    assert [estate.scan.uncached for estate in results.estates.values()] == [0, 0]
    # Those are the provider's questions about its identity, which are no resource.
    assert results.estates[20].terraform[10].uncached <= 2

    (tmp_path / "docs").mkdir()
    for name in ("README.md", "docs/performance.md"):
        shutil.copy(REPOSITORY / name, tmp_path / name)
    publish(results, tmp_path)

    page, readme = (tmp_path / "docs/performance.md").read_text(), (tmp_path / "README.md").read_text()
    printed = tables(results)
    assert "| States read again by a repeat scan | ≤ 0 | 0 | met |" in printed
    assert "| 200: from an edit to `/metrics`, at worst | ≤ 30 s |" in printed
    assert "| 20 in 2 projects: repeat scan, to `json.loads` |" in printed
    assert "| Added by 20 `.tf` files | ≤ 3 s |" in printed
    assert "| 2 to 20 changed host rules of a URL map: CPU |" in printed
    assert [target.is_met for target in revert_targets(results)] == [True] * 3
    assert "10 reverts share one scan" in page
    assert "| 200 | `driftd scan` |" in page
    assert "| 100, mixed | Terraform, `-parallelism=10` |" in page
    assert "| Target |" not in page
    assert "## Method" in page
    assert f"a scan of 20 Compute resources is {results.estates[20].lead:.1f} times as fast" in readme
    assert "of mixed services" in " ".join(readme.split())
    assert "## Limits" in readme


def test_part_of_a_run_is_not_written_to_the_docs():
    command = [sys.executable, "-m", "benchmarks", "--sizes=100", "--write"]
    refused = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
    assert (refused.returncode, "--write takes no other option" in refused.stderr) == (2, True)
