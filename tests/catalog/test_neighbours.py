"""A resource reads the same after any other as it does alone."""

from collections import defaultdict

import pytest

from driftd.catalog.registry import KINDS, TERRAFORM_TYPES, is_kind, kind_of
from driftd.model.refs import Ref, parse_link
from driftd.terraform.state.objects import identity, project_of
from tests.estate import CASES, read_json


def bodies(folder):
    for file in sorted(folder.glob("*/world*.json")):
        for path, body in read_json(file).items():
            if parse_link(path) == path and any(is_kind(Ref(path), kind) for kind in KINDS.values()):
                yield Ref(path), body


def objects(folder):
    for file in sorted(folder.glob("*/terraform.tfstate")):
        for resource in read_json(file).get("resources", ()):
            for attributes in filter(None, (instance.get("attributes") for instance in resource["instances"])):
                if resource["type"] in TERRAFORM_TYPES:
                    yield identity(resource["type"], attributes, project_of(attributes)), attributes


@pytest.fixture(params=["cases", "recorded"])
def folder(request):
    return CASES if request.param == "cases" else request.getfixturevalue("corpus") / "recorded"


@pytest.mark.parametrize(("documents", "method"), [(bodies, "from_api"), (objects, "from_state")])
def test_real_documents_in_either_order(folder, documents, method):
    by_kind = defaultdict(list)
    for ref, document in documents(folder):
        if ref:
            by_kind[kind_of(ref)].append((ref.in_project("acme") if ref.startswith("projects/") else ref, document))
    assert sum(map(len, by_kind.values())) > 100
    for kind, each in by_kind.items():
        read, neighbours = getattr(kind, method), {}
        for ref, document in (*each, *reversed(each)):
            assert read(ref, document, neighbours=neighbours) == read(ref, document)


def test_a_bare_name_is_resolved_in_its_own_project_and_region():
    kind, neighbours, body = KINDS["instanceGroupManagers"], {}, {"targetPools": ["lb"]}
    for place in ("projects/a/regions/us-east1", "projects/b/regions/us-east1", "projects/b/regions/us-west1"):
        group = kind.from_api(Ref(f"{place}/instanceGroupManagers/web"), body, neighbours)
        assert group.pools == {f"{place}/targetPools/lb"}


def test_what_a_name_says_is_not_taken_from_a_neighbour():
    kind, neighbours = KINDS["firewalls"], {}
    refs = [Ref(f"projects/a/global/firewalls/{name}") for name in ("k8s-fw-0123456789ab", "web", "gke-a-0a1b2c3d-all")]
    assert [kind.from_api(ref, {}, neighbours).service_owned for ref in refs] == [True, False, True]
