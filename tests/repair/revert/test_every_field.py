"""Each field of the closing and ordinary classes is changed alone, put back through the simulator, and undone."""

import pytest

from driftd.catalog.registry import KINDS
from driftd.catalog.revert.classes import ALLOWED
from driftd.repair.revert import CannotRevertError
from driftd.sim.compute import resources
from driftd.sim.compute.paths import Target, relative
from driftd.sim.errors import ApiError
from tests.repair.revert import round_trip as trip
from tests.repair.revert.samples import BLOCKS, Sample, link

BY_HAND = {"instances", "namedPorts", "projectMetadataItems", "routes"}
"""A sample cannot make the bodies of these kinds, so `test_bodies.py` has each of their fields."""
NOT_SAMPLED = (
    # The types with rules have these types' one field, the description.
    "_firewall_policy",
    # It has only a NAT's addresses, which are never written.
    "_router_nat_address",
    # The API has no call that changes it.
    "_region_target_tcp_proxy",
)
LINKED = {relative(link("healthChecks", name)): {} for name in ("v0", "v1")}


WAYS = {"changed": (0, 1), "removed": (0, 2), "added": (2, 0)}
"""Which of a field's three states is declared, and which is in the cloud."""
NO_DRIFT = {
    # Google chooses these where state has none.
    *("backend.balancing_mode added", "protocol added"),
    *("outlier_detection.base_ejection_time added", "outlier_detection.interval added"),
    # Only an internal backend has none.
    "backend.capacity_scaler removed",
    # This enum has one value.
    *(f"{rule}match{field} changed" for rule in ("", "rule.", "rules.") for field in ("", ".versioned_expr")),
}


def least_for(sample, path):
    """The least state in which a field can be set, and what stands in for the field where it is not."""
    least, name, instead = dict(sample.least), path.partition(".")[0], {}
    if name in ("allow", "deny"):
        instead = {"deny" if name == "allow" else "allow": least.pop("allow")}
    elif name.endswith("_health_check"):
        instead = {"ssl_health_check" if name[:3] == "tcp" else "tcp_health_check": least.pop("tcp_health_check")}
    elif name == "host_rule":
        least["path_matcher"] = [{"name": "v0"}, {"name": "v1"}]
    elif path == "enable_cdn":
        least["cdn_policy"] = [{"cache_mode": "USE_ORIGIN_HEADERS"}]
    elif path == "log_config.metadata_fields":
        least["log_config"] = [{"metadata": "CUSTOM_METADATA"}]
    return least, instead if path == name else {}


def states(sample, path):
    """States that differ only in this field. It has one value, then another, and then none if it is optional."""
    least, instead = least_for(sample, path)
    both = [sample.with_value(least, path, sample.value(path, number)) for number in (0, 1)]
    if path in least and sample.facts[path].type in BLOCKS:
        return [*both, least]
    is_needed = path in sample.required or path.endswith(".priority")
    return both if is_needed else [*both, sample.with_value(least, path, None) | instead]


def created(sample, sparse):
    return resources.create(trip.cloud_of(LINKED), Target.parse(sample.whole), sample.body(sparse))


def faults(sample, declared, original, drifted, *, is_undone):
    def differences(expected):
        sides = (expected, cloud.world[sample.whole])
        return trip.differences(*(trip.plain(without_idle_logs(side), sample.api_defaults) for side in sides))

    cloud = trip.cloud_of(LINKED | {sample.whole: drifted})
    try:
        swaps = trip.revert(cloud, sample.ref, declared)
        found = differences(original) if swaps else ["there was no drift"]
        if is_undone:
            trip.undo(cloud, sample.ref, swaps)
            found += (f"after undo, {each}" for each in differences(drifted))
    except (ApiError, AssertionError, CannotRevertError) as error:
        return [repr(error)]
    return found


def without_idle_logs(body):
    """A firewall or subnetwork may keep the settings of logs that are off."""
    is_idle = body["kind"].endswith(("#firewall", "#subnetwork")) and not body.get("logConfig", {}).get("enable")
    return body | {"logConfig": None} if is_idle else body


def ways_for(path, *, is_optional):
    """A path matcher repeats the URL map's own route action in three places, each of which tries one of the ways."""
    places = ("default_route_action", "path_rule.route_action", "route_rules.route_action")
    own = [way for way, place in zip(WAYS.items(), places, strict=True) if path.startswith(f"path_matcher.{place}.")]
    return (own or WAYS.items()) if is_optional else [("changed", WAYS["changed"])]


def fields_of(kind):
    """A kind's types differ in their calls, so each tries every top-level field. They share what is below those."""
    types = (name for scope in KINDS[kind].scopes for name in scope.terraform_types if not name.endswith(NOT_SAMPLED))
    tried = set()
    for sample in map(Sample, types):
        yield from ((sample, path) for path in sample.fields if "." not in path or path not in tried)
        tried.update(sample.fields)


@pytest.mark.parametrize("kind", sorted(ALLOWED.keys() - BY_HAND))
def test_a_field_that_is_changed_removed_or_added_comes_back_as_it_was(kind):
    found = {}
    for sample, path in fields_of(kind):
        sparse = states(sample, path)
        bodies = [created(sample, each) for each in sparse]
        for way, (first, second) in ways_for(path, is_optional=len(sparse) == 3):
            if f"{path} {way}" not in NO_DRIFT:
                # Undo knows no field by name, so the top levels show all that it does.
                found[sample.ref, path, way] = faults(
                    sample, sample.state(sparse[first]), bodies[first], bodies[second], is_undone=path.count(".") < 2
                )

    assert found
    assert {case: each for case, each in found.items() if each} == {}
