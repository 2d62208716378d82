import pytest

from driftd.sim.compute.paths import ROOT, relative
from driftd.sim.store import project_number

SHOP = "projects/acme-shop"
ZONE, REGION = "zones/us-central1-a", "regions/us-central1"
POOL = f"{REGION}/targetPools/pool"
OLD, NEW = "global/instanceTemplates/old", "global/instanceTemplates/new"

either_scope = pytest.mark.parametrize("scope", [ZONE, REGION])


@pytest.fixture
def scope():
    return REGION


@pytest.fixture
def group(api, scope):
    """The path of a group of two VMs, in a pool."""
    disk = {
        "autoDelete": True,
        "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"},
    }
    for name in ("old", "new"):
        api.write(
            "global/instanceTemplates", {"name": name, "properties": {"machineType": "e2-small", "disks": [disk]}}
        )
    api.write(f"{REGION}/targetPools", {"name": "pool"})
    body = {"name": "app", "instanceTemplate": OLD, "targetSize": 2, "targetPools": [POOL], "resourcePolicies": {}}
    api.write(f"{scope}/instanceGroupManagers", body)
    return f"{scope}/instanceGroupManagers/app"


def members(api, group):
    """Each VM's link, and the name of its template."""
    listed = api.write(f"{group}/listManagedInstances").get("managedInstances", [])
    return {each["instance"]: each["version"]["instanceTemplate"].rpartition("/")[2] for each in listed}


def pooled(api):
    return set(api.read(POOL).get("instances", []))


def patch(api, group, **fields):
    api.write(group, fields, "PATCH")


@either_scope
def test_a_group_makes_its_vms_marks_them_and_puts_them_in_its_pool(api, group):
    vms = members(api, group)
    metadata = {item["key"]: item["value"] for item in api.read(relative(min(vms)))["metadata"]["items"]}
    numbered = f"projects/{project_number('acme-shop')}"

    assert list(vms.values()) == ["old", "old"]
    assert pooled(api) == vms.keys()
    assert metadata == {"created-by": f"{numbered}/{group}", "instance-template": f"{numbered}/{OLD}"}
    assert "resourcePolicies" not in api.read(group)


@either_scope
def test_a_patch_detaches_the_last_pool_only_if_it_sends_the_empty_list(api, group):
    patch(api, group, description="no mention of pools")
    assert api.read(group)["targetPools"] == [f"{ROOT}{SHOP}/{POOL}"]

    patch(api, group, targetPools=[])
    assert "targetPools" not in api.read(group)
    assert pooled(api) == set()


@pytest.mark.parametrize(("scope", "left"), [(ZONE, [2, 1, 0]), (REGION, [2, 2, 2])])
def test_only_the_zonal_set_target_pools_moves_existing_vms(api, group, left):
    api.write(f"{group}/setTargetPools", {})
    assert "targetPools" not in api.read(group)
    assert [len(pooled(api)) for _ in range(3)] == left


def test_pool_members_can_be_removed_by_a_link_to_any_host_and_added_again(sim, api, group):
    first, second = members(api, group)
    body = {"instances": [{"instance": f"{sim.url}/compute/v1/{relative(first)}"}]}

    api.write(f"{POOL}/removeInstance", body)
    assert pooled(api) == {second}
    api.write(f"{POOL}/addInstance", body)
    assert pooled(api) == {first, second}


@pytest.mark.parametrize(("verb", "survives"), [("abandonInstances", True), ("deleteInstances", False)])
def test_a_released_vm_leaves_the_group_and_its_pools(sim, api, group, verb, survives):
    first, second = members(api, group)
    api.write(f"{group}/{verb}", {"instances": [first]})

    assert members(api, group).keys() == pooled(api) == {second}
    assert api.read(group)["targetSize"] == 1
    assert (relative(first) in sim.world) == (relative(first) in sim.abandoned) == survives


@pytest.mark.parametrize("size", [0, 1, 5])
def test_resizing_keeps_the_pool_in_step(api, group, size):
    api.write(f"{group}/resize", size=size)
    assert len(pooled(api)) == size
    assert members(api, group).keys() == pooled(api)


@pytest.mark.parametrize(("policy", "template"), [("OPPORTUNISTIC", "old"), ("PROACTIVE", "new")])
def test_only_a_proactive_group_replaces_its_vms(api, group, policy, template):
    patch(api, group, versions=[{"instanceTemplate": NEW}], updatePolicy={"type": policy})

    assert api.read(group)["instanceTemplate"] == f"{ROOT}{SHOP}/{NEW}"
    assert list(members(api, group).values()) == [template, template]


def test_a_canary_gets_its_share(api, group):
    canary = {"instanceTemplate": NEW, "targetSize": {"percent": 25}}
    patch(api, group, versions=[canary, {"instanceTemplate": OLD}], targetSize=4)
    assert sorted(members(api, group).values()) == ["new", "old", "old", "old"]


def test_a_template_given_by_numeric_id_is_in_use_and_frees_the_last_one(api, group):
    api.write(f"{group}/setInstanceTemplate", {"instanceTemplate": f"global/instanceTemplates/{api.read(NEW)['id']}"})

    assert api.refusal("DELETE", NEW) == (400, "resourceInUseByAnotherResource")
    assert api.write(OLD, method="DELETE")["status"] == "DONE"


def test_a_group_whose_image_is_gone_cannot_grow(sim, api, group):
    del sim.world["projects/debian-cloud/global/images/debian-12-bookworm-v20260101"]
    api.write(f"{group}/resize", size=3)

    assert len(members(api, group)) == 2
    assert api.read(group)["status"]["isStable"] is False


@either_scope
def test_deleting_a_group_deletes_all_that_it_made(sim, api, group):
    api.write(group, method="DELETE")
    assert [path for path in sim.world if path.rpartition("/")[2].startswith("app")] == []
    assert pooled(api) == set()


@either_scope
def test_applying_updates_makes_only_the_named_vms_again(api, group):
    first, second = sorted(members(api, group))
    patch(api, group, versions=[{"instanceTemplate": NEW}])

    api.write(f"{group}/applyUpdatesToInstances", {"instances": [first]})

    assert members(api, group) == {first: "new", second: "old"}
    assert api.refusal("POST", f"{group}/applyUpdatesToInstances", {"instances": [f"{first}x"]})[0] == 400
