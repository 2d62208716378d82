"""Have the real provider read made-up bodies of each covered kind, and keep the state that it writes."""

import json
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from scripts.generate.catalog import plugin
from scripts.generate.catalog.applies import PLACE
from scripts.generate.catalog.bodies import Bodies, Body
from scripts.generate.catalog.probe import Probe, ProbedType, start_terraform
from scripts.generate.catalog.recipes import Recipe
from scripts.generate.catalog.recorder import Recorder
from scripts.generate.catalog.samples import PROJECT, REGION, Sample
from scripts.generate.catalog.schema import ResourceType, provider_schema, resource_types
from scripts.generate.catalog.services.calls import Collection, collections
from scripts.generate.catalog.services.covered import SERVICES

_PREFIXES = tuple(f"google_{prefix}" for service in SERVICES.values() for prefix in service.prefixes)
_NUMBER = "700000000001"
_VARIABLES = {"project": PROJECT, "project_number": _NUMBER, "location": REGION, "type": "A"}
# The provider would wait for more requests to batch with each list of a project's services.
_UNBATCHED = {"batching": [{"enable_batching": False, "send_after": "0s"}]}
# Before it reads some types, the provider makes sure that their project or their SQL instance is in use.
_PARENTS = {
    f"projects/{PROJECT}": {"projectId": PROJECT, "projectNumber": _NUMBER, "lifecycleState": "ACTIVE"},
    f"projects/{PROJECT}/instances/instance": {"name": "instance", "settings": {"activationPolicy": "ALWAYS"}},
}


@dataclass(frozen=True)
class ServiceSample(Sample):
    """This is one object of a type beside Compute. Its path is its kind's, where Compute's follows from a scope."""

    collection: Collection

    @property
    def variables(self) -> dict[str, str]:
        """Each variable of the path holds its own key, but for the last, which holds the sample's name."""
        keys = re.findall(r"\{\+?(\w+)\}", self.collection.kind.path)
        own = "name" if "name" in keys else keys[-1]
        return {key: _VARIABLES.get(key, key.replace("_", "-")) for key in keys} | {own: self.name}

    @property
    def path(self) -> str:
        return self.collection.kind.path.replace("{+", "{").format_map(self.variables)

    @property
    def identity(self) -> dict[str, Any]:
        usual = {key: value for key, value in self.variables.items() if key in self.type.attributes}
        return usual | {"id": self.path} | self._named(self.recipe.state)

    @property
    def in_cloud(self) -> dict[str, Body]:
        return {f"//{self.collection.host}/{self.path}": self.served}

    @property
    def served(self) -> Body:
        name = self.name if self.collection.service.bare_names else self.path
        has_name = (
            "name" in self.body or "name" in self.collection.document["schemas"][self.recipe.message]["properties"]
        )
        own = {"name": name} if has_name and "name" in self.variables else {}
        return _merged(self.body, own | self._named(self.recipe.body))

    def _named(self, values: dict[str, Any]) -> dict[str, Any]:
        text = json.dumps(values).replace("NAME", self.name).replace("PATH", self.path)
        return json.loads(text.replace("PARENT", self.collection.parent_of(self.path)))


@contextmanager
def started(version: str, folder: Path) -> Iterator[tuple[plugin.Plugin, Recorder, dict[str, ResourceType]]]:
    """Yield the provider, the server that it takes for every API, and its types of the covered services."""
    with Recorder() as server:
        terraform = start_terraform(server, folder, version)
        schema = provider_schema(terraform)
        # The server is also the provider's proxy, and refuses whatever is not sent to one of these endpoints.
        endpoints = (key for key in schema["provider"]["block"]["attributes"] if key.endswith("_custom_endpoint"))
        with plugin.started(version, schema, terraform.environment) as provider:
            provider.configure(PLACE | _UNBATCHED | dict.fromkeys(endpoints, f"{server.url}/api/v1/"))
            yield provider, server, resource_types(schema, _PREFIXES)


def probe(version: str, folder: Path, services: Container[str] = SERVICES) -> Probe:
    """Read every covered type of these services that this version of the provider has."""
    with started(version, folder) as (provider, server, types):
        own = (each for each in collections() if each.service_name in services)
        wanted = (each for each in own if not each.kind.only_grants and each.terraform_type in types)
        readings = [_reading(provider, server, each, types[each.terraform_type]) for each in wanted]
    return Probe(types, {each.type.name: each for each in readings})


def _reading(provider: plugin.Plugin, server: Recorder, collection: Collection, type_: ResourceType) -> ProbedType:
    kind = collection.kind
    recipe = Recipe(collection.name, message=collection.message, state=kind.state, body=kind.body)
    bodies = Bodies(collection.document, recipe.message, kind.unfilled, ("selfLink", *kind.needed))
    coded = [reduce(_without, kind.hiding, body) for body in bodies.coded]
    samples = [
        ServiceSample(type_, recipe, f"{kind.type.replace('_', '-')[-20:].strip('-')}-{number}", body, collection)
        for number, body in enumerate((bodies.full, bodies.bare, *coded))
    ]
    return ProbedType(type_, recipe, bodies, [*samples], [_read(provider, server, each) for each in samples])


def _read(provider: plugin.Plugin, server: Recorder, sample: ServiceSample) -> dict[str, Any]:
    """Serve the sample at its path and in its list, and at no other place, so that a wrong path fails."""
    collection, body = sample.collection, sample.served
    server.bodies = _PARENTS | {sample.path: body}
    if listing := collection.listing():
        server.bodies[listing["path"].format_map(sample.variables)] = {listing["items"]: [body]}
    try:
        state = provider.read(sample.type.name, sample.identity)
    except plugin.RefusedError as error:
        raise SystemExit(f"The provider cannot read {sample.name}: {error}. Correct it in covered.py.") from error
    if not state:
        raise SystemExit(f"The provider did not find {sample.name}. Correct it in covered.py.")
    return state


def _without(body: Body, path: str) -> Body:
    key, _, below = path.partition(".")
    return body | {key: _without(body[key], below)} if below else {name: body[name] for name in body if name != key}


def _merged(body: Body, fixed: Body) -> Body:
    return body | {
        key: _merged(body.get(key, {}), each) if isinstance(each, dict) else each for key, each in fixed.items()
    }
