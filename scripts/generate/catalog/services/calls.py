"""How each kind is got, listed and asked for its policy, from its API's discovery document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scripts.generate.catalog import api
from scripts.generate.catalog.services.covered import SERVICES
from scripts.generate.catalog.services.declare import Kind, Service

_PARTIAL = ("unreachable", "missingZones", "warnings")
# These reads take another permission than the one that is named after them.
_PERMISSIONS = {
    "bigquery.datasets list": "bigquery.datasets.get",
    "gke.nodePools list": "container.clusters.get",
    "servicenetworking.connections list": "servicenetworking.services.get",
}


@dataclass(frozen=True)
class Collection:
    """A collection joins a covered kind to the methods that its API has for it."""

    service_name: str
    service: Service
    kind: Kind

    @property
    def name(self) -> str:
        return f"{self.service_name}.{self.kind.name or self.kind.collection}"

    @property
    def terraform_type(self) -> str:
        return f"google_{self.kind.type}"

    @property
    def document(self) -> api.Schema:
        return api.document(self.service.api, self.kind.version or self.service.version)

    @property
    def list_path(self) -> str:
        return "".join(self.kind.path.rpartition(f"{self.kind.collection}/")[:2]).rstrip("/")

    def parent_of(self, path: str) -> str:
        return path.rpartition(f"/{self.kind.collection}/")[0]

    @cached_property
    def methods(self) -> dict[str, api.Schema]:
        """Return the methods of the resource whose ``get`` has the kind's path, or else whose ``list`` has."""
        for name, path in (("get", self.kind.path), ("list", self.list_path)):
            # Service Usage has variables even for the collection of the parent, so prefer the closest fit.
            fitting = [each for each in _resources(self.document) if name in each and self._fits(each[name], path)]
            if fitting:
                return min(fitting, key=lambda each: self._path(each[name]).count("{"))
        raise SystemExit(f"No method of {self.service.api} reads {self.kind.path}. Correct it in covered.py.")

    @property
    def message(self) -> str:
        return self.methods["get"]["response"]["$ref"] if "get" in self.methods else self._items()[1]["$ref"]

    def get(self) -> dict[str, Any] | None:
        if "get" not in self.methods or self.kind.only_grants:
            return None
        return self._call("get", self.kind.path, self.kind.query | self.kind.get_query)

    def listing(self) -> dict[str, Any] | None:
        kind = self.kind
        if kind.only_grants or not kind.listed:
            return None
        parameters = self.methods["list"]["parameters"]
        size = {key: str(kind.page_size) for key in ("pageSize", "maxResults") if key in parameters}
        key, item = self._items()
        return self._call("list", self.list_path, kind.query | kind.list_query | size) | api.given(
            items=key,
            item_path=kind.item_path or kind.path,
            paged="pageToken" in parameters,
            any_location=kind.any_location,
            partial=[key for key in _PARTIAL if key in self._reply()],
            summary=item.get("$ref") != self.message,
        )

    def policy(self) -> dict[str, Any] | None:
        if (method := self.methods.get("getIamPolicy")) is None:
            return None
        suffix = self._path(method).rpartition("}")[2]
        version = self.kind.policy_version
        query = {key: str(version) for key in method["parameters"] if key.endswith("equestedPolicyVersion")}
        body = {"options": {"requestedPolicyVersion": version}} if "request" in method else None
        return self._call("getIamPolicy", self.kind.path + suffix, query) | api.given(body=body)

    def _call(self, name: str, path: str, query: dict[str, str]) -> dict[str, Any]:
        method = self.methods[name]
        if unknown := query.keys() - method["parameters"].keys():
            raise SystemExit(f"{method['id']} has no parameter {min(unknown)}. Correct it in covered.py.")
        stem = self.kind.permission or f"{self.service.iam_name or self.service.api}.{self.kind.collection}"
        return api.given(
            path=path,
            permission=_PERMISSIONS.get(f"{self.name} {name}", f"{stem}.{name}"),
            query=query,
            verb=method["httpMethod"] != "GET" and method["httpMethod"],
            root=self.kind.version and self.root,
        )

    @property
    def host(self) -> str:
        return self.root.split("/")[2]

    @property
    def root(self) -> str:
        method = self.methods.get("get") or self.methods["list"]
        return self.document["rootUrl"] + "".join(self._split(method)[:2])

    def _split(self, method: api.Schema) -> tuple[str, str, str]:
        whole: str = self.document["servicePath"] + method.get("flatPath", method["path"])
        return whole.partition(f"{self.document['version']}/")

    def _path(self, method: api.Schema) -> str:
        return self._split(method)[2]

    def _fits(self, method: api.Schema, path: str) -> bool:
        return re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", self._path(method)), path) is not None

    def _reply(self) -> dict[str, api.Schema]:
        return self.document["schemas"][self.methods["list"]["response"]["$ref"]]["properties"]

    def _items(self) -> tuple[str, api.Schema]:
        [found] = (
            (key, each["items"]) for key, each in self._reply().items() if "items" in each and key not in _PARTIAL
        )
        return found


def collections() -> list[Collection]:
    return [Collection(name, service, kind) for name, service in SERVICES.items() for kind in service.kinds]


def _resources(holder: api.Schema) -> Iterator[dict[str, api.Schema]]:
    for resource in holder.get("resources", {}).values():
        yield resource.get("methods", {})
        yield from _resources(resource)
