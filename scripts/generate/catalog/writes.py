"""Which API methods the provider calls to change each field, for the types that `revert` can write.

The provider applies each attribute changed alone. This shows what it sends, and not what Google would accept.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.revert.classes import ALLOWED
from driftd.catalog.tree import Leaf, Map, walk
from driftd.catalog.writes import REPLACE
from scripts.generate.catalog import plugin
from scripts.generate.catalog.applies import PLACE, Trials
from scripts.generate.catalog.index import DATA
from scripts.generate.catalog.plugin import Plugin, Values
from scripts.generate.catalog.probe import NEWEST, start_terraform
from scripts.generate.catalog.recipes import recipe_for
from scripts.generate.catalog.recorder import Recorder, Write
from scripts.generate.catalog.samples import Sample
from scripts.generate.catalog.schema import BLOCKS, PREFIX, ResourceType, provider_schema, resource_types

WRITES = DATA / "writes.json"

Calls = tuple[str, ...]

_LINK = "https://www.googleapis.com/compute/v1/projects/probe/"
_FINGERPRINT = {"fingerprint": "AAAA"}
_LIVE = {
    "name": "one",
    "selfLink": f"{_LINK}zones/us-central1-a/instances/one",
    "status": "RUNNING",
    "zone": "us-central1-a",
    "scheduling": {},
    "rules": [],
    "metadata": _FINGERPRINT,
    "commonInstanceMetadata": _FINGERPRINT,
    "tags": _FINGERPRINT,
    "nats": [{"name": "part"}],
    "networkInterfaces": [{"name": "nic0", "accessConfigs": [{"name": "one"}]}],
    **_FINGERPRINT,
}
"""The provider reads the resource before it writes, and needs these fields of one type or another."""
_VM: Values = {
    "allow_stopping_for_update": True,
    "attached_disk.kms_key_self_link": None,
    "boot_disk.kms_key_self_link": None,
    "desired_status": "RUNNING",
    "metadata_startup_script": None,
}
_TLS: Values = {"profile": "CUSTOM"}
_PROXY: Values = {"certificate_manager_certificates": None}
_BACKEND: Values = {
    "health_checks": [f"{_LINK}global/healthChecks/one"],
    "log_config": [{"enable": True, "sample_rate": 0.5}],
}
_GIVEN = {
    "backend_service": _BACKEND,
    "region_backend_service": _BACKEND,
    "instance": _VM,
    "instance_from_template": _VM,
    "ssl_policy": _TLS,
    "region_ssl_policy": _TLS,
    "target_https_proxy": _PROXY,
    "region_target_https_proxy": _PROXY,
}
"""With made-up values in these attributes, the provider refuses some changes or does not see them."""
_CHANGED: dict[str, Values] = {
    "certificate_manager_certificates": {
        "certificate_manager_certificates": ["projects/probe/locations/global/certificates/two"],
        "ssl_certificates": None,
    },
    "desired_status": {"desired_status": "TERMINATED"},
    "drain_nat_ips": {"drain_nat_ips": ["1"], "nat_ips": ["2"]},
    "profile": {"profile": "MODERN", "custom_features": None},
}
"""The provider refuses to change these attributes alone, or to a made-up value."""


@dataclass(frozen=True)
class RecordedProvider:
    plugin: Plugin
    recorder: Recorder
    types: dict[str, ResourceType]

    def writes(self, type_name: str, prior: Values | None, wanted: Values) -> list[Write] | None:
        """Return the requests of an apply, or ``None`` if it would replace the resource."""
        self.recorder.writes.clear()
        plan = self.plugin.plan(type_name, prior, wanted)
        if prior and plan.replaces:
            return None
        try:
            self.plugin.apply(type_name, prior, plan.values, wanted)
        except plugin.RefusedError:
            # The recorder does not change, so the provider may complain of what it reads back after it has written.
            if not self.recorder.writes:
                raise
        return list(self.recorder.writes)


@contextmanager
def recorded_provider(folder: Path) -> Iterator[RecordedProvider]:
    with Recorder() as recorder:
        terraform = start_terraform(recorder, folder, NEWEST)
        schema = provider_schema(terraform)
        with plugin.started(NEWEST, schema, terraform.environment) as provider:
            provider.configure(PLACE)
            yield RecordedProvider(provider, recorder, resource_types(schema))


def wanted_types() -> list[str]:
    return [
        name
        for name, (kind, scope) in TERRAFORM_TYPES.items()
        if kind.name in ALLOWED and name in scope.terraform_types and kind.attributes.children
    ]


def learn(folder: Path) -> dict[str, dict[str, list[str]]]:
    """Return each type's facts, as ``driftd.catalog.writes`` reads them."""
    with recorded_provider(folder) as provider:
        return {name: _folded(dict(calls_by_field(provider, name))) for name in wanted_types()}


def calls_by_field(provider: RecordedProvider, type_name: str, at_most: int = 0) -> Iterator[tuple[str, Calls]]:
    """Yield the calls for each compared field, or for ``at_most`` of them, evenly spread."""
    kind, scope = TERRAFORM_TYPES[type_name]
    resource_type = provider.types[type_name]
    recipe = replace(recipe_for(resource_type), scope=scope.type, collection=(kind.parent or kind).collection)
    given = Sample(resource_type, recipe, "one", {}).identity | _GIVEN.get(type_name.removeprefix(PREFIX), {})
    provider.recorder.live = _LIVE
    trials = Trials(provider.plugin, resource_type, given)
    # No configuration names a VM's interface, but the provider checks the name in state before any update.
    for interface in trials.state.get("network_interface", ()):
        interface["name"] = "nic0"
    compared = tuple(f"{path}." for path, node in walk(kind.attributes) if isinstance(node, Leaf | Map))
    paths = [
        path
        for path, attribute in resource_type.attributes.items()
        if attribute.configurable and attribute.type not in BLOCKS and f"{path}.".startswith(compared)
    ]
    for path in paths[:: math.ceil(len(paths) / (at_most or len(paths)))]:
        writes = provider.writes(type_name, trials.state, trials.changed(path) | _CHANGED.get(path, {}))
        yield path, (REPLACE,) if writes is None else tuple(dict.fromkeys(write.method for write in writes))


def _folded(by_field: dict[str, Calls], block: str = "", inherited: Calls | None = None) -> dict[str, list[str]]:
    """Give each block the calls that most of its fields have, and keep only the entries that differ from those."""
    [(usual, _)] = Counter(by_field.values()).most_common(1)
    folded = {} if usual == inherited else {block: list(usual)}
    depth = block.count(".") + 2 if block else 1
    for child in sorted({".".join(path.split(".")[:depth]) for path in by_field} - {block}):
        below = {path: calls for path, calls in by_field.items() if f"{path}.".startswith(f"{child}.")}
        folded |= _folded(below, child, usual)
    return folded
