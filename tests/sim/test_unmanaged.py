import pytest

from driftd.sim.compute.paths import relative

SHOP = "projects/acme-shop"
ZONE = "zones/us-central1-a"
GROUP = f"{ZONE}/instanceGroups/loose"


def naming(*names):
    return {"instances": [{"instance": f"{SHOP}/{ZONE}/instances/{name}"} for name in names]}


def listed(api, group=GROUP):
    pages = api.pages(f"{group}/listInstances", "POST")
    return [item["instance"].rpartition("/")[2] for page in pages for item in page.get("items", [])]


@pytest.fixture(autouse=True)
def _group_of_two(api):
    for name in ("one", "two", "three"):
        api.write(f"{ZONE}/instances", {"name": name, "machineType": f"{ZONE}/machineTypes/e2-small"})
    api.write(f"{ZONE}/instanceGroups", {"name": "loose"})
    api.write(f"{GROUP}/addInstances", naming("one", "two"))


def test_members_are_listed_in_pages_by_a_read(api, sim):
    sim.page_size = 1

    assert listed(api) == ["one", "two"]
    assert not sim.requests[-1].is_write
    assert sim.grouped == {
        f"{SHOP}/{GROUP}": {relative(each["instance"]) for each in naming("one", "two")["instances"]}
    }


def test_a_vm_leaves_when_it_is_removed_or_deleted(api):
    api.write(f"{GROUP}/removeInstances", naming("one"))
    assert (listed(api), api.read(GROUP)["size"]) == (["two"], 1)

    api.write(f"{ZONE}/instances/two", method="DELETE")
    api.write(f"{ZONE}/instances", {"name": "two", "machineType": f"{ZONE}/machineTypes/e2-small"})
    assert (listed(api), api.read(GROUP)["size"]) == ([], 0)


def test_a_refused_change_of_members_changes_nothing(api):
    assert api.refusal("POST", f"{GROUP}/addInstances", naming("three", "one")) == (400, "memberAlreadyExists")
    assert api.refusal("POST", f"{GROUP}/addInstances", naming("three", "absent")) == (404, "notFound")
    assert api.refusal("POST", f"{GROUP}/removeInstances", naming("one", "three")) == (400, "memberNotFound")
    assert listed(api) == ["one", "two"]


def test_a_group_made_again_is_empty(api):
    api.write(GROUP, method="DELETE")
    api.write(f"{ZONE}/instanceGroups", {"name": "loose"})

    assert listed(api) == []


def test_the_instance_group_of_a_managed_group_lists_its_vms(api):
    api.write("global/instanceTemplates", {"name": "plain", "properties": {"machineType": "e2-small"}})
    group = {"name": "app", "instanceTemplate": "global/instanceTemplates/plain", "targetSize": 2}
    api.write(f"{ZONE}/instanceGroupManagers", group)

    assert [name.partition("-")[0] for name in listed(api, f"{ZONE}/instanceGroups/app")] == ["app", "app"]
