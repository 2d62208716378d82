"""References to the resources of the services beside Compute."""

import pytest

from driftd.catalog.registry import kind_of
from driftd.model.refs import ORGANIZATION, Ref, ServiceRef, ref_of, stored

TOPIC = "//pubsub.googleapis.com/projects/shop/topics/events"
PROJECT = "//cloudresourcemanager.googleapis.com/projects/shop"
FOLDER = "//cloudresourcemanager.googleapis.com/folders/12"
RECORD = "//dns.googleapis.com/projects/shop/managedZones/z/rrsets/a.example./A"
FEDERATED = "principalSet://iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/*"


@pytest.mark.parametrize(
    ("whole", "below", "kind", "project"),
    [
        (TOPIC, "", "pubsub.topics", "shop"),
        (TOPIC.replace("events", "iamPolicy"), "", "pubsub.topics", "shop"),
        (RECORD, "", "dns.rrsets", "shop"),
        (TOPIC, "/iamPolicy", "pubsub.topics.iamPolicies", "shop"),
        (PROJECT, "/iamPolicy/roles/owner", "projects.projects.iamBindings", "shop"),
        (PROJECT, "/iamPolicy/projects/shop/roles/own/if-0a1b2c3d", "projects.projects.iamBindings", "shop"),
        (PROJECT, f"/iamPolicy/roles/owner/{FEDERATED}", "projects.projects.iamMembers", "shop"),
        (PROJECT, "/iamPolicy/auditConfigs/allServices", "projects.projects.iamAuditConfigs", "shop"),
        (FOLDER, "/iamPolicy/roles/owner/allUsers", "projects.folders.iamMembers", ORGANIZATION),
    ],
)
def test_a_path_gives_its_kind_project_and_parent(whole, below, kind, project):
    ref = ref_of(whole + below)

    assert (kind_of(ref).name, ref.project, ref.whole) == (kind, project, whole)
    assert not below or ref.whole.part(ref.collection, ref.name) == ref


def test_a_buckets_project_is_stored_beside_its_path():
    grant = ServiceRef("//storage.googleapis.com/b/logs", "example.com:shop").part("iamMembers", "roles/x/user:a@b.c")
    loaded = ref_of(stored(grant))

    assert loaded == "//storage.googleapis.com/b/logs/iamPolicy/roles/x/user:a@b.c"
    assert loaded.project == loaded.whole.project == "example.com:shop"


def test_computes_paths_are_stored_as_they_are():
    assert type(ref := ref_of(stored(Ref("projects/shop/global/networks/n")))) is Ref
    assert ref == "projects/shop/global/networks/n"
