"""The generated records of the services beside Compute."""

import json
import re

import pytest

from driftd.catalog.records import facts_of, filled, kind_records, service_records, type_records

KINDS = {name: kind for service in service_records() for name, kind in kind_records(service).items()}
TYPES = {
    type_: name
    for name, kind in KINDS.items()
    for type_ in (*kind.terraform_types, *(kind.grants.terraform_types.values() if kind.grants else ()))
}


def test_each_type_belongs_to_the_service_with_its_longest_prefix():
    owners = {prefix: name for name, service in service_records().items() for prefix in service.prefixes}

    for type_, kind in TYPES.items():
        service = owners[max(filter(type_.startswith, owners), key=len)]
        assert kind.startswith(f"{service}.")
        assert type_ in service_records()[service].terraform_types


def test_each_kind_with_a_type_has_facts_and_a_way_to_be_read():
    for name, kind in KINDS.items():
        if kind.terraform_types:
            assert facts_of(name)
            assert kind.get or kind.listing


def test_each_type_says_what_an_apply_does():
    for name, service in service_records().items():
        assert type_records(name).keys() == set(service.terraform_types)
    assert "location" in type_records("storage")["google_storage_bucket"].replacing
    assert "settings.tier" not in type_records("sql")["google_sql_database_instance"].replacing


def test_no_permission_writes_or_reads_a_secret():
    verbs = {each.rpartition(".")[2] for service in service_records().values() for each in service.permissions}

    assert verbs == {"get", "list", "getIamPolicy", "getIpFilter"}


@pytest.mark.parametrize(
    ("kind", "attributes", "path"),
    [
        ("pubsub.topics", {"id": "projects/p/topics/t"}, "projects/p/topics/t"),
        ("pubsub.topics", {"id": "t", "project": "p", "name": "t"}, "projects/p/topics/t"),
        ("pubsub.topics", {"id": "projects/p/subscriptions/t", "project": None, "name": "t"}, None),
        ("pubsub.topics", {"id": 7}, None),
        (
            "logging.metrics",
            {"id": "p web/errors", "project": "p", "name": "web/errors"},
            "projects/p/metrics/web/errors",
        ),
    ],
)
def test_attributes_give_a_path_of_the_kind_or_none(kind, attributes, path):
    assert KINDS[kind].path_in_state(attributes) == path


@pytest.mark.parametrize("folder", ["12", "folders/12"])
def test_a_grant_may_name_its_resource_by_name_or_by_path(folder):
    assert KINDS["projects.folders"].path_of_grant({"folder": folder}) == "folders/12"


def test_recorded_states_and_list_items_give_the_paths_of_their_bodies(corpus):
    seen = set()
    for state in corpus.glob("services/*/terraform.tfstate"):
        keys = json.loads(state.with_name("expected.json").read_text())["resources"]
        world = json.loads(state.with_name("world.json").read_text())
        for resource in json.loads(state.read_text())["resources"]:
            if (key := keys.get(f"{resource['type']}.{resource['name']}")) is None:
                continue
            seen.add(name := resource["type"])
            kind, attributes = KINDS[TYPES[name]], resource["instances"][0]["attributes"]
            host, path = key.removeprefix("//").partition("/iamPolicy")[0].split("/", 1)
            assert host == service_records()[TYPES[name].partition(".")[0]].host
            if name not in kind.terraform_types:
                assert kind.path_of_grant(attributes) == path
                continue
            variables = kind.variables(path)
            assert kind.path_in_state(attributes | {"project_number": variables.get("project_number")}) == path
            if listing := kind.listing:
                asked = set(re.findall(r"\{(\w+)\}", " ".join([listing.path, *listing.query.values()])))
                known = asked & variables.keys() - ({"location"} if listing.any_location else set())
                assert filled(listing.item_path, world[key] | {each: variables[each] for each in known}) == path

    assert len(seen) == 57
