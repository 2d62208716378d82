"""Have the real provider read made-up bodies from the simulator, and keep the state that it writes."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftd.sim import Simulator
from scripts.generate.catalog import api
from scripts.generate.catalog.bodies import Bodies
from scripts.generate.catalog.recipes import Recipe, grant_recipe, recipe_for
from scripts.generate.catalog.recorder import Recorder
from scripts.generate.catalog.samples import PROJECT, REGION, ZONE, Sample
from scripts.generate.catalog.schema import PREFIX, ResourceType, provider_schema, resource_types
from tests.e2e.terraform import Terraform

NEWEST, OLDEST = "7.33.0", "4.84.0"
# To read a reservation, the newest provider also calls Google's production host, whatever endpoint it is given.
ONLY_IN_OLDEST = f"{PREFIX}reservation"

_CONFIGURATION = f"""\
terraform {{
  required_providers {{
    google = {{ source = "hashicorp/google", version = "{NEWEST}" }}
  }}
}}
provider "google" {{
  project = "{PROJECT}"
  region  = "{REGION}"
  zone    = "{ZONE}"
}}
"""
_BOOKKEEPING = ("kind", "creationTimestamp", "zone", "region")
_ASKED = re.compile(r"projects/[^/]+/(global|zones|regions)(?:/[^/]+)??/(\w+)/([^/]+)")


@dataclass(frozen=True)
class ProbedType:
    """What the provider made of one type's bodies. Each state is the attributes that it wrote."""

    type: ResourceType
    recipe: Recipe
    bodies: Bodies | None
    samples: list[Sample]
    """The samples are of the full body, the bare one, and then each coded one."""
    states: list[dict[str, Any]]
    """The states are in the same order as the samples."""

    @property
    def full(self) -> dict[str, Any]:
        return self.states[0]

    @property
    def bare(self) -> dict[str, Any]:
        return self.states[1]

    @property
    def coded(self) -> list[dict[str, Any]]:
        return self.states[2:]


@dataclass(frozen=True)
class Probe:
    types: dict[str, ResourceType]
    readings: dict[str, ProbedType]

    def estate(self, sim: Simulator, of_each: int | None = None) -> str:
        """Put the first samples of each type in a simulator, and return the state that the provider wrote of them."""
        pairs = [
            pair for each in self.readings.values() for pair in [*zip(each.samples, each.states, strict=True)][:of_each]
        ]
        for sample, _ in pairs:
            sample.put_in(sim)
        return _state(sample.in_state(attributes) for sample, attributes in pairs)


def start_terraform(sim: Simulator | Recorder, folder: Path, version: str) -> Terraform:
    """Start Terraform with a configuration that has the provider and nothing else."""
    terraform = Terraform(sim, folder)
    terraform.write(_CONFIGURATION)
    terraform.init(version)
    return terraform


def probe(version: str, folder: Path) -> Probe:
    with Simulator() as sim:
        terraform = start_terraform(sim, folder, version)
        types = resource_types(provider_schema(terraform))
        wanted = [each for each in types.values() if version == OLDEST or each.name != ONLY_IN_OLDEST]
        recipes = _located(sim, terraform, wanted)
        bodies = {
            name: Bodies(api.document(), each.message, (*_BOOKKEEPING, *each.unfilled))
            for name, each in recipes.items()
            if each.message
        }
        samples = {name: list(_samples(types[name], each, bodies.get(name))) for name, each in recipes.items()}
        states = _read(sim, terraform, [sample for each in samples.values() for sample in each])
    readings = {}
    for name, own in samples.items():
        if lost := [sample.name for sample in own if sample.name not in states]:
            raise SystemExit(f"Provider {version} did not find {lost[0]}. Correct its recipe in recipes.py.")
        readings[name] = ProbedType(
            types[name], recipes[name], bodies.get(name), own, [states[each.name] for each in own]
        )
    return Probe(types, readings)


def _name(resource_type: ResourceType) -> str:
    return resource_type.name.removeprefix(PREFIX).replace("_", "-")


def _located(sim: Simulator, terraform: Terraform, types: list[ResourceType]) -> dict[str, Recipe]:
    """Complete each type's recipe. A missing collection is taken from the URL that the provider asks for."""
    recipes = {each.name: recipe_for(each) for each in types if "_iam_" not in each.name}
    unplaced = [
        each for each in types if each.name in recipes and not (recipes[each.name].kind or recipes[each.name].scope)
    ]
    _read(sim, terraform, (Sample(each, Recipe(scope=each.scope), _name(each), {}) for each in unplaced), cloud=False)
    asked = {match[3]: match for request in sim.requests if (match := _ASKED.fullmatch(request.path))}
    for each in unplaced:
        if (match := asked.get(_name(each))) is None:
            raise SystemExit(f"{each.name} is not read by its name from a collection. Give it a recipe in recipes.py.")
        recipes[each.name] = replace(recipes[each.name], scope=match[1], collection=match[2])
    for each in types:
        if recipe := recipes.get(each.name):
            recipe = replace(recipe, scope=recipe.scope or each.scope)
            if not recipe.kind and (service := api.service_at(recipe.scope, recipe.collection)):
                recipe = replace(recipe, kind=service.lister.name, message=service.message)
            recipes[each.name] = recipe
    grants = ((each, recipes.get(each.name.partition("_iam_")[0])) for each in types if "_iam_" in each.name)
    return dict(sorted((recipes | {each.name: grant_recipe(each, on) for each, on in grants if on}).items()))


def _samples(resource_type: ResourceType, recipe: Recipe, bodies: Bodies | None) -> Iterator[Sample]:
    each = (bodies.full, bodies.bare, *bodies.coded) if bodies else ({}, {})
    for number, body in enumerate(each):
        yield Sample(resource_type, recipe, f"{_name(resource_type)}-{number}", body)


def _read(sim: Simulator, terraform: Terraform, samples: Iterable[Sample], *, cloud: bool = True) -> dict[str, Any]:
    """Refresh a state of these samples. Return the attributes of those that were found, by name."""
    samples = list(samples)
    for sample in samples if cloud else ():
        sample.put_in(sim)
    terraform.state.write_text(_state(sample.in_state(sample.identity) for sample in samples))
    terraform.run("apply", "-refresh-only", "-auto-approve")
    written = json.loads(terraform.state.read_text())["resources"]
    return {resource["name"]: each["attributes"] for resource in written for each in resource["instances"]}


def _state(resources: Iterable[dict[str, Any]]) -> str:
    return json.dumps({"version": 4, "serial": 1, "lineage": "probe", "resources": list(resources)})
