"""Estates of any size, made from one resource of each type that real Terraform applied.

The copies differ as real resources do. Each has its own name, ID, addresses and creation time. Each workload of four
VMs, four disks, a template and a MIG has its own zone, sizes, labels, tags, account and startup script.
"""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from benchmarks import ROOT
from driftd.sim import Simulator
from driftd.sim.bodies import merge_patch
from driftd.sim.compute.paths import ROOT as API
from tests.e2e.terraform import Terraform

CONFIGURATION = (ROOT / "benchmarks" / "estate.tf").read_text()

_IMAGE = "projects/debian-cloud/global/images/debian-12-bookworm-v20260101"
_NETWORK = "projects/bench-000/global/networks/default"
_SHARED = {
    _IMAGE: {"name": _IMAGE.rpartition("/")[2], "selfLink": API + _IMAGE, "family": "debian-12", "diskSizeGb": "10"},
    _NETWORK: {"name": "default", "selfLink": API + _NETWORK},
}
_LISTED = ("disks", "instanceGroupManagers", "instanceTemplates", "instances", "targetPools")
_FEED = "operations?orderBy=creationTimestamp+desc"
# Each type's share of ten resources, and how it drifts.
_TYPES: dict[str, tuple[int, str, dict[str, Any]]] = {
    "google_compute_instance": (4, "label-drift", {"labels": {"env": "dev"}}),
    "google_compute_disk": (4, "attribute-drift", {"sizeGb": "200"}),
    "google_compute_instance_template": (1, "attribute-drift", {"properties": {"machineType": "e2-medium"}}),
    "google_compute_instance_group_manager": (1, "attribute-drift", {"namedPorts": [{"name": "http", "port": 8080}]}),
}


@dataclass(frozen=True)
class Seed:
    state: dict[str, Any]
    world: dict[str, Any]


@dataclass(frozen=True)
class Shape:
    resources: int
    projects: int = 1
    states: int = 1
    drift_every: int = 100


def apply_seed(folder: Path) -> Seed:
    with Simulator(_SHARED) as simulator:
        terraform = Terraform(simulator, folder)
        terraform.write(CONFIGURATION)
        terraform.init("7.33.0")
        terraform.apply()
        return Seed(json.loads(terraform.state.read_text()), simulator.world)


@lru_cache(maxsize=16)
def _settings(workload: int) -> dict[str, str]:
    """Map each text in the seed to what this workload has in its place."""
    choose = random.Random(workload).choice
    size = choose((10, 20, 50, 100, 500))
    return {
        "us-central1-a": f"us-central1-{choose('abcf')}",
        "n2-standard-2": f"{choose(('e2', 'n2', 'n2d'))}-{choose(('standard', 'highmem'))}-{choose((2, 4, 8))}",
        "e2-small": f"e2-standard-{choose((2, 4, 8))}",
        "pd-ssd": choose(("pd-ssd", "pd-balanced", "pd-standard")),
        '"size": 50': f'"size": {size}',
        '"sizeGb": "50"': f'"sizeGb": "{size}"',
        '"prod"': choose(('"prod"', '"staging"', '"test"')),
        "payments": f"team-{choose(range(40))}",
        "cc-1122334455": f"cc-11223344{choose(range(10, 30))}",
        "ledger-api": f"app-{workload}",
        "workload@": f"app-{workload}@",
        "--now service-": f"--now app-{workload}-",
    }


def as_in_workload(text: str, workload: int) -> str:
    for old, new in _settings(workload).items():
        text = text.replace(old, new)
    return text


def _clone(text: str, type_name: str, project: str, number: int) -> Any:
    text = text.replace("-000000", f"-{number:06d}").replace("bench-000", project)
    text = as_in_workload(text, number // _TYPES[type_name][0])
    address = ".".join(map(str, number.to_bytes(3)))
    text = re.sub(r'"(\d+)\.\d+\.\d+\.\d+"', lambda ip: f'"{ip[1]}.{address}"', text)
    text = re.sub(r"(?<=T\d\d:)\d\d:\d\d", f"{number // 60 % 60:02d}:{number % 60:02d}", text)
    return json.loads(re.sub(r"(?<![\d.])\d{19}(?!\d)", lambda digits: str(int(digits[0]) + number), text))


def _numbers(shape: Shape, share: int, state: int) -> range:
    each = shape.resources // 10 * share // shape.states
    return range(state * each, (state + 1) * each)


def _project(shape: Shape, state: int) -> str:
    return f"bench-{state % shape.projects:03d}"


def _path(resource: dict[str, Any]) -> str:
    return str(resource["instances"][0]["attributes"]["self_link"]).removeprefix(API)


def write_states(seed: Seed, shape: Shape, folder: Path) -> None:
    folder.mkdir()
    for state in range(shape.states):
        resources = []
        for resource in seed.state["resources"]:
            text, type_name = json.dumps(resource["instances"][0]), resource["type"]
            numbers = enumerate(_numbers(shape, _TYPES[type_name][0], state))
            clones = [_clone(text, type_name, _project(shape, state), n) | {"index_key": i} for i, n in numbers]
            resources.append(resource | {"instances": clones})
        document = seed.state | {"lineage": f"bench-{state}", "resources": resources}
        (folder / f"{state:04d}.tfstate").write_text(json.dumps(document, indent=2))


def _each(seed: Seed, shape: Shape) -> Iterator[tuple[str, str, str, int]]:
    """Yield each resource's type, its seed's path, its project and its number."""
    for resource in seed.state["resources"]:
        for state in range(shape.states):
            for number in _numbers(shape, _TYPES[resource["type"]][0], state):
                yield resource["type"], _path(resource), _project(shape, state), number


def build_world(seed: Seed, shape: Shape, simulator: Simulator) -> None:
    """Fill the simulator with what state holds, and with the VMs' boot disks and the MIGs' instance groups."""
    texts = {
        path: json.dumps({p: body for p, body in seed.world.items() if p in (path, *_children(path))})
        for path in map(_path, seed.state["resources"])
    }
    world = simulator.world
    world.update(_SHARED)
    for type_name, path, project, number in _each(seed, shape):
        world |= _clone(texts[path], type_name, project, number)
        if number % shape.drift_every == 0:
            own = _clone(json.dumps(path), type_name, project, number)
            world[own] = merge_patch(world[own], _TYPES[type_name][2])


def _children(path: str) -> tuple[str, str]:
    return path.replace("/instances/", "/disks/"), path.replace("/instanceGroupManagers/", "/instanceGroups/")


def planted(seed: Seed, shape: Shape) -> set[tuple[str, str]]:
    return {
        (_TYPES[type_name][1], _clone(json.dumps(path), type_name, project, number))
        for type_name, path, project, number in _each(seed, shape)
        if number % shape.drift_every == 0
    }


def lists(shape: Shape) -> Iterator[str]:
    """Yield the paths that a scan of the estate reads."""
    yield "projects/debian-cloud/global/images/family/debian-12"
    for project in range(shape.projects):
        yield from (f"projects/{_project(shape, project)}/aggregated/{each}" for each in (*_LISTED, _FEED))


def clean_vms(seed: Seed, shape: Shape, count: int) -> list[str]:
    """Choose VMs without planted drift, from the first project to the last, since a round of polls takes time."""
    clean = sorted(
        (project, number, path)
        for type_name, path, project, number in _each(seed, shape)
        if type_name == "google_compute_instance" and number % shape.drift_every
    )
    chosen = (clean[(len(clean) - 1) * each // max(1, count - 1)] for each in range(count))
    return [_clone(json.dumps(path), "google_compute_instance", project, number) for project, number, path in chosen]
