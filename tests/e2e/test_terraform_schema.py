"""Every path into state that was written by hand, held against the real provider's schema."""

from collections import defaultdict

import pytest

from driftd.catalog.registry import KINDS, TERRAFORM_TYPES
from driftd.catalog.tree import Node, walk
from driftd.compare.setters import SETTER_TYPES, shared_fields_of
from driftd.sim import Simulator
from tests.e2e.provider_schema import schemas_of
from tests.e2e.terraform import BETA_ONLY, ESTATE, PROVIDERS, Terraform

pytestmark = pytest.mark.xdist_group("schema")

# Provider 1.x has one template at the top level of a MIG.
RETIRED = {("instanceGroupManagers", "instance_template")}
# Newer than the providers that are installed, or only in google-beta.
UNSEEN = {"google_compute_bulk_per_instance_config", "google_compute_region_resize_request"}
GKE = {"google_container_cluster": "node_pool.network_config", "google_container_node_pool": "network_config"}
WITH_SLOTS = [name for name, kind in KINDS.items() if any(field.state for field in kind.fields)]


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    """By type, the paths of any version, and whether any version lets them be set."""
    merged = defaultdict(dict)
    with Simulator() as sim:
        terraform = Terraform(sim, tmp_path_factory.mktemp("schema"))
        terraform.write((ESTATE / "main.tf").read_text())
        for version in PROVIDERS:
            terraform.init(version)
            for name, paths in schemas_of(terraform).items():
                for path, is_configurable in paths.items():
                    merged[name][path] = merged[name].get(path) or is_configurable
    return dict(merged)


def test_every_type_is_one_of_the_providers(schemas):
    assert {*TERRAFORM_TYPES, *SETTER_TYPES} - schemas.keys() - UNSEEN == BETA_ONLY


@pytest.mark.parametrize("name", WITH_SLOTS)
def test_every_path_that_a_check_reads_is_in_a_schema(schemas, name):
    kind = KINDS[name]
    known = {path for scope in kind.scopes for type_name in scope.terraform_types for path in schemas[type_name]}
    read = {path for field in kind.fields if field.slot != "labels" for path in field.state}

    assert {(name, path) for path in read - known} - RETIRED == set()
    if kind.argument and name != "instances":
        assert ("creation_timestamp" in read) == ("creation_timestamp" in known)


class Watched(dict):
    """Attributes that note which of them are asked for."""

    def __init__(self, names):
        super().__init__(dict.fromkeys(names, "thing"))
        self.asked = set()

    def get(self, key, default=None):
        self.asked.add(key)
        return super().get(key, default)


@pytest.mark.parametrize("type_name", sorted(SETTER_TYPES.keys() - UNSEEN - GKE.keys()))
def test_what_a_share_reads_is_in_a_schema_and_what_it_sets_is_compared(schemas, type_name):
    attributes = Watched(schemas[type_name])

    shares = list(shared_fields_of(type_name, attributes))

    assert attributes.asked - attributes.keys() == set()
    assert shares
    for share in shares:
        [kind] = [kind for kind in KINDS.values() if kind.is_listed and kind.collection == share.subject.collection]
        assert isinstance(dict(walk(kind.attributes))[share.field], Node)


@pytest.mark.parametrize(("type_name", "block"), GKE.items())
def test_the_pod_range_of_a_node_pool_is_where_it_is_read(schemas, type_name, block):
    assert {f"{block}.{key}" for key in ("create_pod_range", "pod_range", "subnetwork")} <= schemas[type_name].keys()
