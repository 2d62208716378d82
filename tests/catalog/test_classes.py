"""The allowlist of `revert`."""

import pytest

from driftd.catalog.applies import forces_replacement
from driftd.catalog.registry import KINDS, TERRAFORM_TYPES
from driftd.catalog.revert.classes import ALLOWED, Class, classify, classify_missing, listed
from driftd.catalog.tree import Leaf, Map, walk
from driftd.catalog.writes import provider_calls
from driftd.model.changes import Change

PREFIX = "google_compute_"
COMMON = """address autoscaler backend_bucket backend_service disk firewall firewall_policy_rule
    forwarding_rule global_forwarding_rule health_check instance instance_group_manager instance_iam_binding network
    network_firewall_policy_rule project_metadata_item region_backend_service region_instance_group_manager router
    router_nat router_peer security_policy security_policy_rule ssl_policy subnetwork target_http_proxy
    target_https_proxy target_ssl_proxy target_tcp_proxy url_map"""
VMS_AND_MIGS = {"instance", "instance_group_manager", "region_instance_group_manager"}


def fields_of(name):
    return [path for path, node in walk(TERRAFORM_TYPES[name][0].attributes) if isinstance(node, Leaf | Map)]


# A URL map has so many fields that it could hide what the other types lack.
@pytest.mark.parametrize("aside", [set(), {"url_map"}], ids=["all", "without URL maps"])
def test_most_updatable_fields_of_the_common_types_can_be_put_back(aside):
    names = [PREFIX + name for name in set(COMMON.split()) - VMS_AND_MIGS - aside]
    updatable = [(name, path) for name in names for path in fields_of(name) if not forces_replacement(name, path)]

    allowed = [each for each in updatable if listed(*each).class_ is not Class.NEVER]

    assert len(set(COMMON.split())) == 30
    assert len(allowed) / len(updatable) >= 0.8


def test_the_allowlist_names_only_fields_that_exist():
    # Some kinds share an entry, and each has only some of its fields.
    for kind, allowed in ALLOWED.items():
        fields = {path for name in ALLOWED if ALLOWED[name] is allowed for path, _ in walk(KINDS[name].attributes)}
        assert {path for path, each in allowed.verdicts().items() if not each.reason} <= fields, kind


def test_no_allowed_field_replaces_or_stops_anything_and_each_refusal_has_a_reason():
    risky = set()
    for name, path in [(each, field) for each in TERRAFORM_TYPES for field in fields_of(each)]:
        verdict = listed(name, path)
        assert bool(verdict.reason) == (verdict.class_ is Class.NEVER), (name, path)
        if not verdict.reason and (forces_replacement(name, path) or "stop" in provider_calls(name, path)):
            risky.add(path)

    # driftd writes the script as the key of the metadata that it is.
    assert risky == {"metadata_startup_script"}


@pytest.mark.parametrize(
    ("name", "change", "narrows", "expected"),
    [
        ("firewall", Change("source_ranges", ("10.0.0.0/8",), ("0.0.0.0/0",)), True, Class.CLOSING),
        ("firewall", Change("source_ranges", ("0.0.0.0/0",), ("10.0.0.0/8",)), False, Class.ORDINARY),
        ("firewall", Change("description", "ours", "theirs"), False, Class.CLOSING),
        ("firewall", Change("direction", "INGRESS", "EGRESS"), True, Class.NEVER),
        ("instance", Change("deletion_protection", True, False), False, Class.CLOSING),
        ("instance", Change("deletion_protection", False, True), False, Class.ORDINARY),
        ("instance", Change("network_interface.0.access_config", None, "added"), False, Class.ORDINARY),
        ("instance", Change("network_interface.0.access_config", "removed", None), False, Class.NEVER),
        ("instance", Change("machine_type", "e2-small", "e2-medium"), False, Class.NEVER),
        ("backend_service", Change("log_config.enable", True, False), False, Class.CLOSING),
        ("backend_service", Change("log_config.sample_rate", 1, 0.5), False, Class.ORDINARY),
        ("backend_service", Change("backend.0.preference", "PREFERRED", "DEFAULT"), False, Class.ORDINARY),
        ("backend_service", Change("iap.enabled", True, False), True, Class.NEVER),
        ("instance_group_manager", Change("target_size", 1, 2), False, Class.NEVER),
        ("instance_iam_binding", Change("members", ("a",), ("a", "b")), True, Class.NEVER),
    ],
)
def test_the_class_of_a_change_depends_on_its_direction(name, change, narrows, expected):
    verdict = classify(PREFIX + name, change, [change], narrows=narrows)

    assert (verdict.class_, bool(verdict.reason)) == (expected, expected is Class.NEVER)


def test_only_what_state_holds_whole_is_created_again():
    created = {name.removeprefix(PREFIX) for name in TERRAFORM_TYPES if classify_missing(name).class_ is Class.ORDINARY}

    assert {name for name in created if not name.endswith("_policy_rule")} == {
        "firewall",
        "instance_group_named_port",
        "project_metadata_item",
        "route",
        "router_nat",
    }
