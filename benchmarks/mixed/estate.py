"""Mixed estates of any size, made from samples that real Terraform imported. Each project has one state."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import estates
from benchmarks.estates import Shape, as_in_workload
from benchmarks.mixed.samples import DEFAULT_GRANTS, MEMBER, NUMBER, PROJECT, PROJECT_KEY, ROLE, SAMPLES, Sample
from driftd.sim import Simulator
from driftd.sim.bodies import merge_patch
from driftd.sim.store import project_number
from scripts.generate.catalog.probe import NEWEST, start_terraform

_COMPUTE_SHARE = 210
_TOKEN = re.compile(rf"{PROJECT}|{NUMBER}|111111|000000(?!\d)|US-EAST1|NEARLINE|{ROLE}|\b365\b")
_LOCATIONS = ("US-EAST1", "US-CENTRAL1", "EUROPE-WEST1", "ASIA-EAST1", "EUROPE-NORTH1")
_CLASSES = ("STANDARD", "NEARLINE", "COLDLINE")
_ROLES = [
    f"roles/{service}.{level}"
    for service in ("storage", "pubsub", "run", "logging", "monitoring", "cloudsql", "dns", "compute")
    for level in ("viewer", "editor", "admin")
]


@dataclass(frozen=True)
class Seed:
    compute: estates.Seed
    objects: dict[str, str]
    """Maps each type to its sample as state holds it, in JSON."""
    blocks: dict[str, str]
    """Maps each type to the configuration that Terraform generated for its sample."""


@dataclass(frozen=True)
class Copy:
    type: str
    project: str
    number: int
    parent: int

    @property
    def sample(self) -> Sample:
        return SAMPLES[self.type]

    @property
    def has_drifted(self) -> bool:
        return self.number % 100 == 0 and (self.sample.body is None or self.sample.drift is not None)

    def of(self, text: str) -> str:
        """Give some text of the sample this copy's names and settings."""
        own = {
            PROJECT: self.project,
            NUMBER: project_number(self.project),
            "111111": f"{self.number:06d}",
            "000000": f"{self.parent:06d}",
            "US-EAST1": _LOCATIONS[self.number % len(_LOCATIONS)],
            "NEARLINE": _CLASSES[self.number % len(_CLASSES)],
            ROLE: _ROLES[self.number % len(_ROLES)],
            "365": str(20 + self.number % 571),
        }
        return as_in_workload(_TOKEN.sub(lambda token: own[token[0]], text), self.parent)


def import_seed(compute: estates.Seed, folder: Path) -> Seed:
    with Simulator(_project(PROJECT, NUMBER)) as simulator:
        for sample in SAMPLES.values():
            if sample.body is None:
                _grant(simulator.world, sample.key, ROLE, MEMBER)
            else:
                simulator.world[sample.key] = sample.body
        terraform = start_terraform(simulator, folder, NEWEST)
        imports = (f'import {{\n  to = {name}.it\n  id = "{each.import_id}"\n}}\n' for name, each in SAMPLES.items())
        (terraform.folder / "imports.tf").write_text("".join(imports))
        terraform.run("plan", "-generate-config-out=generated.tf", "-out=plan.bin")
        shown = json.loads(terraform.show("plan.json", "plan.bin").read_text())
    objects = {
        each["type"]: json.dumps({"schema_version": each["schema_version"], "attributes": _applied(each["values"])})
        for each in shown["prior_state"]["values"]["root_module"]["resources"]
    }
    blocks = re.finditer(r'^resource "(\w+)".*?^}\n', (terraform.folder / "generated.tf").read_text(), re.M | re.S)
    return Seed(compute, objects, {block[1]: block[0] for block in blocks})


def _applied(attributes: dict[str, Any]) -> dict[str, Any]:
    """An import takes on no labels, and an apply does."""
    labels = attributes.get("effective_labels")
    return attributes | {"labels": labels, "terraform_labels": labels} if labels else attributes


def _project(name: str, number: str) -> dict[str, Any]:
    body = {"projectId": name, "name": name, "projectNumber": number, "lifecycleState": "ACTIVE"}
    return {PROJECT_KEY.replace(PROJECT, name): body}


def _grant(world: dict[str, Any], key: str, role: str, member: str) -> None:
    bindings = world.setdefault(f"{key}/iamPolicy", {"version": 1, "etag": "BwYAAAAAAAE=", "bindings": []})["bindings"]
    if not (binding := next((each for each in bindings if each["role"] == role), None)):
        bindings.append(binding := {"role": role, "members": []})
    binding["members"].append(member)


def _count(shape: Shape, share: int) -> int:
    """Return how many of a type each project has. Shares are exact where a project has a multiple of 1,000."""
    return max(1, share * shape.resources // shape.projects // 1000)


def compute_part(shape: Shape) -> Shape:
    return Shape(10 * _count(shape, _COMPUTE_SHARE // 10) * shape.projects, shape.projects, shape.projects)


def size(shape: Shape) -> int:
    return compute_part(shape).resources + shape.projects * sum(_count(shape, each.share) for each in SAMPLES.values())


def _copies(shape: Shape, project: int) -> Iterator[Copy]:
    for name, sample in SAMPLES.items():
        count, parents = _count(shape, sample.share), _count(shape, sample.parents or sample.share)
        for nth in range(count):
            parent = project * parents + nth * parents // count
            yield Copy(name, f"bench-{project:03d}", project * count + nth, parent)


def _all_copies(shape: Shape) -> Iterator[Copy]:
    return (copy for project in range(shape.projects) for copy in _copies(shape, project))


def write_states(seed: Seed, shape: Shape, folder: Path) -> None:
    estates.write_states(seed.compute, compute_part(shape), folder)
    for project, path in enumerate(sorted(folder.iterdir())):
        state = json.loads(path.read_text())
        managed = {"mode": "managed", "provider": state["resources"][0]["provider"]}
        for copy in _copies(shape, project):
            instances = [json.loads(copy.of(seed.objects[copy.type]))]
            state["resources"].append(managed | {"type": copy.type, "name": f"n{copy.number}", "instances": instances})
        path.write_text(json.dumps(state, indent=2))


def configuration(seed: Seed, shape: Shape) -> str:
    """Return the first project's blocks beside Compute."""
    return "".join(copy.of(seed.blocks[copy.type]).replace('"it"', f'"n{copy.number}"') for copy in _copies(shape, 0))


def build_world(seed: Seed, shape: Shape, simulator: Simulator) -> None:
    estates.build_world(seed.compute, compute_part(shape), simulator)
    world, bodies = simulator.world, {name: json.dumps(sample.body) for name, sample in SAMPLES.items()}
    for copy in _all_copies(shape):
        world |= _project(copy.project, project_number(copy.project))
        key = copy.of(copy.sample.key)
        if body := json.loads(copy.of(bodies[copy.type])):
            world[key] = merge_patch(body, copy.sample.drift) if copy.has_drifted else body
            for role, member in DEFAULT_GRANTS.get(copy.type, ()):
                _grant(world, key, role, copy.of(member))
        elif not copy.has_drifted:
            _grant(world, key, copy.of(ROLE), copy.of(MEMBER))


def planted(seed: Seed, shape: Shape) -> set[tuple[str, str]]:
    return estates.planted(seed.compute, compute_part(shape)) | {
        ("attribute-drift", copy.of(copy.sample.key))
        if copy.sample.body
        else ("resource-missing", copy.of(f"{copy.sample.key}/iamPolicy/{ROLE}/{MEMBER}"))
        for copy in _all_copies(shape)
        if copy.has_drifted
    }
