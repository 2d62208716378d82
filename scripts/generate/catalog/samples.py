"""One object of a type: its entry in a state, and what the simulator must hold for the provider to read it."""

import json
from dataclasses import dataclass
from typing import Any

from driftd.sim import Simulator
from driftd.sim.compute.paths import ROOT
from scripts.generate.catalog.bodies import Body
from scripts.generate.catalog.recipes import Recipe
from scripts.generate.catalog.schema import ResourceType

PROJECT, REGION, ZONE = "probe", "us-central1", "us-central1-a"
_PLACES = {"zones": f"zones/{ZONE}", "regions": f"regions/{REGION}", "global": "global"}
_SETTINGS = ("instanceSettings", "snapshotSettings")


@dataclass(frozen=True)
class Sample:
    type: ResourceType
    recipe: Recipe
    name: str
    body: Body

    @property
    def project(self) -> str:
        """A sample gets a project to itself if a project has only one such resource."""
        return self.name if self.recipe.collection in _SETTINGS or self.recipe.scope == "projects" else PROJECT

    @property
    def path(self) -> str:
        """A part has its parent's path."""
        scope, collection = self.recipe.scope, self.recipe.collection
        if scope == "projects":
            return f"projects/{self.name}"
        if scope == "locations":
            return f"locations/global/{collection}/{self.name}"
        path = f"projects/{self.project}/{_PLACES[scope]}/{collection}"
        return path if collection in _SETTINGS else f"{path}/{self.name}"

    @property
    def identity(self) -> dict[str, Any]:
        """The provider needs these attributes to find the sample."""
        usual = {"id": self.name, "name": self.name, "project": self.project, "zone": ZONE, "region": REGION}
        if self.recipe.scope == "global":
            del usual["region"]
        given = json.loads(json.dumps(self.recipe.state).replace("NAME", self.name).replace("PATH", self.path))
        return {key: value for key, value in usual.items() if key in self.type.attributes} | given

    def in_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {
            "mode": "managed",
            "type": self.type.name,
            "name": self.name,
            "provider": 'provider["registry.terraform.io/hashicorp/google"]',
            "instances": [{"schema_version": self.type.version, "attributes": attributes}],
        }

    @property
    def in_cloud(self) -> dict[str, Body]:
        at, body = self.recipe.at, self.body | self.recipe.body
        own = {"name": self.name, "selfLink": ROOT + self.path, **self.recipe.parent}
        if self.recipe.scope in ("zones", "regions"):
            own[self.recipe.scope[:-1]] = f"{ROOT}projects/{self.project}/{_PLACES[self.recipe.scope]}"
        if at is None:
            return {self.path: body | own}
        if at.startswith("/"):
            return {self.path: own, self.path + at: body}
        members = {vm: {"selfLink": ROOT + vm} for vm in self.recipe.members}
        return {self.path: own | ({at: [body]} if at else {}), **members}

    def put_in(self, sim: Simulator) -> None:
        sim.world.update(self.in_cloud)
        if self.recipe.members:
            sim.grouped[self.path] = set(self.recipe.members)
