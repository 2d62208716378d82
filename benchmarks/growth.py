"""Scans of shapes whose time could grow faster than their size, each at two sizes ten times apart."""

import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import measures
from benchmarks.measures import Run
from benchmarks.serving import served
from driftd.sim import Simulator

_API = "https://www.googleapis.com/compute/v1/"
_VMS_A_ROOT = 5
_CODE = """resource "google_compute_instance" "vm" {
  count = var.size
  lifecycle {
    ignore_changes = [labels["env"]]
  }
}
"""

World = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Case:
    world: World
    flags: list[Any]
    statuses: list[str]
    """The scan must give findings with these statuses."""


def measure(smaller: int, repeats: int) -> dict[str, dict[int, Run]]:
    """Return the median scan of each shape, by its size."""
    return {
        name: {size: measures.median(_scans(build, size, repeats)) for size in (smaller, 10 * smaller)}
        for name, build in _SHAPES.items()
    }


def _scans(build: Callable[[Path, int], Case], size: int, repeats: int) -> Iterator[Run]:
    with TemporaryDirectory() as name:
        case, output = build(Path(name), size), Path(name) / "report.json"
        with served(partial(_fill, case.world)) as cloud:
            command = [
                *measures.DRIFTD,
                "scan",
                *case.flags,
                "--endpoint",
                cloud.url,
                "--format=json",
                "--output",
                output,
            ]
            for _ in range(repeats):
                run = measures.served_run(cloud, command, int("open" in case.statuses))
                report = json.loads(output.read_text())
                if report["gaps"] or [finding["status"] for finding in report["findings"]] != case.statuses:
                    raise SystemExit(f"The scan of {build.__name__} at {size:,} did not find exactly what was planted.")
                yield run


def _fill(world: World, simulator: Simulator) -> None:
    simulator.world.update(world)


def _body(path: str, **fields: Any) -> dict[str, Any]:
    return {"name": path.rpartition("/")[2], "selfLink": _API + path, **fields}


def _write_state(file: Path, resource: dict[str, Any], objects: World) -> None:
    instances = [
        {"index_key": number, "attributes": {"self_link": _API + path, "project": "acme", **attributes}}
        for number, (path, attributes) in enumerate(objects.items())
    ]
    resources = [{"mode": "managed", "instances": instances, **resource}]
    file.write_text(json.dumps({"version": 4, "lineage": str(file), "serial": 1, "resources": resources}))


def _roots(folder: Path, size: int) -> Case:
    """Every root calls one module, and each of its VMs has drifted in a label that the module ignores."""
    (module := folder / "repo" / "module").mkdir(parents=True)
    (module / "main.tf").write_text(_CODE)
    (folder / "states").mkdir()
    world, labels = {}, dict.fromkeys(("labels", "terraform_labels", "effective_labels"), {"env": "prod"})  # noqa: RUF024
    for number in range(size):
        (root := module.with_name(f"root-{number}")).mkdir()
        state = folder / "states" / f"{number}.tfstate"
        backend = f'terraform {{\n  backend "local" {{\n    path = {json.dumps(str(state))}\n  }}\n}}\n'
        (root / "main.tf").write_text(backend + 'module "app" {\n  source = "../module"\n}\n')
        paths = [f"projects/acme/zones/us-central1-a/instances/vm-{number}-{each}" for each in range(_VMS_A_ROOT)]
        block = {"module": "module.app", "type": "google_compute_instance", "name": "vm"}
        _write_state(state, block, dict.fromkeys(paths, labels))
        world |= {path: _body(path, labels={"env": "dev"}) for path in paths}
    return Case(world, ["--repo", module.parent], ["ignored"] * len(world))


def _discovered(folder: Path, size: int) -> Case:
    case, settings = _roots(folder, size), folder / "driftd.yaml"
    settings.write_bytes(subprocess.check_output([*measures.DRIFTD, "discover", folder / "repo"]))
    return Case(case.world, ["--config", settings], case.statuses)


def _host_rules(folder: Path, size: int) -> Case:
    """Every host rule of one URL map leads to another path matcher than in state."""
    path, state = "projects/acme/global/urlMaps/shop", folder / "shop.tfstate"
    hosts = [f"shop-{number}.example.com" for number in range(size)]
    declared = [{"hosts": [host], "path_matcher": "old", "description": ""} for host in hosts]
    _write_state(state, {"type": "google_compute_url_map", "name": "shop"}, {path: {"host_rule": declared}})
    live = _body(path, hostRules=[{"hosts": [host], "pathMatcher": "new"} for host in hosts])
    return Case({path: live}, ["--state", state], ["open"])


_SHAPES = {
    "roots that share an `ignore_changes`, by `--repo`": _roots,
    "roots that share an `ignore_changes`, by `discover`": _discovered,
    "changed host rules of a URL map": _host_rules,
}
