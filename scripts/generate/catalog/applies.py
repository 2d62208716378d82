"""What an apply does about a change, which the provider's schema tells only in part.

The schema does not say which blocks are computed, what forces a replacement, nor the defaults. So the provider plans,
for each type, from a state that has every attribute to configurations that differ from it in one.
"""

import copy
from collections.abc import Collection
from pathlib import Path
from typing import Any

from driftd.sim import Simulator
from scripts.generate.catalog import plugin
from scripts.generate.catalog.plugin import Plan, Plugin, Values
from scripts.generate.catalog.probe import NEWEST, start_terraform
from scripts.generate.catalog.samples import PROJECT, REGION, ZONE
from scripts.generate.catalog.schema import BLOCKS, PREFIX, ResourceType, provider_schema, resource_types

PLACE = {"project": PROJECT, "region": REGION, "zone": ZONE}
_NOT_TRIED = ("id", "deletion_policy", "timeouts", *PLACE)
_SAMPLES: dict[str, tuple[Any, Any]] = {
    "text": ("one", "two"),
    # Numbers change downwards, since what has grown outside Terraform often cannot shrink.
    "number": (2, 1),
    "texts": (["1"], ["2"]),
    "map": ({"key": "1"}, {"key": "2"}),
    # Many flags change how other attributes are planned, so each keeps its default until it is tried.
    "flag": (None, None),
}
"""Each type of attribute has a value for state and another for the configuration."""
_SPECIAL: dict[str, tuple[Any, Any]] = {
    "subnetwork:ip_cidr_range": ("10.0.0.0/16", "10.0.0.0/24"),
    "disk:type": ("hyperdisk-balanced", "pd-ssd"),
    "region_disk:type": ("hyperdisk-balanced", "pd-ssd"),
    "google_container_cluster:cluster_autoscaling.auto_provisioning_defaults.upgrade_settings.strategy": (
        "SURGE",
        "BLUE_GREEN",
    ),
}
"""These attributes need a pair of their own, because the provider looks into the value."""


def learn(folder: Path, only: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """Return each type's facts, as ``driftd.catalog.applies`` reads them."""
    with Simulator() as sim:
        terraform = start_terraform(sim, folder, NEWEST)
        schema = provider_schema(terraform)
        types = [each for each in resource_types(schema).values() if each.name in only or not only]
        with plugin.started(NEWEST, schema, terraform.environment) as provider:
            provider.configure(PLACE)
            return {each.name: Trials(provider, each).outcome() for each in types}


class Trials:
    """Trials hold a configuration and a state of one type that have every attribute, and change one at a time."""

    def __init__(self, provider: Plugin, resource_type: ResourceType, given: Values | None = None) -> None:
        """The attributes at the paths in ``given`` have those values in place of made-up ones."""
        self._provider, self._name = provider, resource_type.name
        attributes = resource_type.attributes
        self._attributes = {
            path: each
            for path, each in attributes.items()
            if each.configurable and attributes[top := path.partition(".")[0]].configurable and top not in _NOT_TRIED
        }
        self._config = self._block("") | {key: PLACE[key] for key in PLACE if key in attributes}
        for path, value in ({"id": "one"} | (given or {})).items():
            self._config = _with(self._config, path, value)
        # This fills in the provider's defaults.
        self.state = self._plan(self._config, self._config).values | {"id": self._config["id"]}

    def changed(self, path: str) -> Values:
        """Return the configuration with another value for one attribute."""
        return _with(self._config, path, self._samples(path)[1] or not _at(self.state, path))

    def outcome(self) -> dict[str, Any]:
        effects = self.effects()
        plain = (path for path, each in self._attributes.items() if each.type not in BLOCKS)
        defaults = {path: self._default(path) for path in sorted({*plain} - {*effects["computed"]})}
        return {**effects, "defaults": {path: value for path, value in defaults.items() if value}}

    def effects(self) -> dict[str, list[str]]:
        """Return the attributes that are computed, and those that force a replacement."""
        blocks = [path for path, each in self._attributes.items() if each.type in BLOCKS]
        computed = {path for path, each in self._attributes.items() if each.computed} | {*filter(self._is_kept, blocks)}
        replacing = {path for path in self._attributes.keys() - blocks if self._change_replaces(path)}
        replacing |= {path for path in blocks if self._addition_replaces(path, replacing)}
        return {"computed": sorted(computed), "replacing": sorted(replacing)}

    def _default(self, path: str) -> Any:
        """Return what the provider plans for an attribute that the configuration leaves out."""
        if self._attributes[path].required or self._attributes[path].type in ("texts", "map"):
            return None
        config = _with(self._config, path, None)
        try:
            return _at(self._plan(config, config).values, path)
        except plugin.RefusedError:
            return None

    def _is_kept(self, block: str) -> bool:
        return bool(_at(self._plan(self.state, _with(self._config, block, [])).values, block))

    def _change_replaces(self, path: str) -> bool:
        try:
            return self._plan(self.state, self.changed(path)).replaces
        except plugin.RefusedError:
            # It checks a few values, such as an SSL policy's profile, against others as they change.
            return False

    def _addition_replaces(self, block: str, replacing: Collection[str]) -> bool:
        """Return whether adding a block forces a replacement, even with only what it needs or can change in place."""
        entry = {
            name: value
            for name, value in self._block(block).items()
            if (each := self._attributes[f"{block}.{name}"]).required
            or not (each.type in BLOCKS or f"{block}.{name}" in replacing)
        }
        return self._plan(_with(self.state, block, []), _with(self._config, block, [entry])).replaces

    def _plan(self, prior: Values, wanted: Values) -> Plan:
        return self._provider.plan(self._name, prior, wanted)

    def _samples(self, path: str) -> tuple[Any, Any]:
        special = _SPECIAL.get(f"{self._name.removeprefix(PREFIX)}:{path}")
        return special or _SAMPLES[self._attributes[path].type]

    def _block(self, parent: str) -> Values:
        return {
            path.rpartition(".")[2]: [self._block(path)] if each.type in BLOCKS else self._samples(path)[0]
            for path, each in self._attributes.items()
            if path.rpartition(".")[0] == parent
        }


def _holder(values: Values, path: str) -> Values:
    for step in path.split(".")[:-1]:
        values = (values.get(step) or [{}])[0] or {}
    return values


def _at(values: Values, path: str) -> Any:
    return _holder(values, path).get(path.rpartition(".")[2])


def _with(values: Values, path: str, value: Any) -> Values:
    values = copy.deepcopy(values)
    _holder(values, path)[path.rpartition(".")[2]] = value
    return values
