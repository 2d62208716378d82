import pytest

from driftd.sim.compute.paths import ROOT

SHOP = "projects/acme-shop"
DISKS = ["data-0", "data-1", "db-0", "db-1", "web-2e7d", "web-d610", "web-1fec"]
WEB = "regions/us-central1/instanceGroupManagers/web"


def test_a_resource_is_found_by_name_or_numeric_id_in_its_own_zone_only(sim, api):
    disk = sim.world[f"{SHOP}/zones/us-central1-a/disks/data-0"]

    assert api.read("zones/us-central1-a/disks/data-0") == disk
    assert api.read(f"zones/us-central1-a/disks/{disk['id']}") == disk
    assert api.refusal("GET", f"zones/us-central1-b/disks/{disk['id']}") == (404, "notFound")


def test_beta_spells_links_as_beta(api):
    link = api.request("GET", WEB, version="beta").json()["selfLink"]
    assert link == f"https://www.googleapis.com/compute/beta/{SHOP}/{WEB}"


@pytest.mark.parametrize("page_size", [1, 2, 7, 500])
def test_pages_hold_every_item_once(sim, api, page_size):
    sim.page_size = page_size
    assert api.names("disks") == DISKS


@pytest.mark.parametrize(("page_size", "asked", "sizes"), [(3, 500, [3, 2]), (500, 2, [2, 2, 1])])
def test_a_page_is_the_smaller_of_what_is_asked_and_allowed(sim, api, page_size, asked, sizes):
    sim.page_size = page_size
    assert [len(page["items"]) for page in api.pages("zones/us-central1-a/disks", maxResults=asked)] == sizes


def test_deleting_a_listed_item_between_pages_hides_no_other(sim, api):
    first = api.read("zones/us-central1-a/disks", maxResults=1)
    del sim.world[f"{SHOP}/zones/us-central1-a/disks/data-0"]
    second = api.read("zones/us-central1-a/disks", maxResults=1, pageToken=first["nextPageToken"])
    assert second["items"][0]["name"] == "data-1"


@pytest.mark.parametrize("query", [{"maxResults": "501"}, {"maxResults": "many"}, {"pageToken": "?"}])
def test_bad_paging_is_refused(api, query):
    assert api.refusal("GET", "aggregated/disks", **query) == (400, "invalid")


def test_an_edit_to_the_world_shows_in_the_next_list(sim, api):
    assert api.names("reservations") == []
    sim.world[f"{SHOP}/zones/asia-east1-a/reservations/spare"] = {"name": "spare"}
    assert api.names("reservations") == ["spare"]


@pytest.mark.parametrize(
    ("collection", "kinds"),
    [
        ("instances", {"zones"}),
        ("disks", {"zones", "regions"}),
        ("instanceGroupManagers", {"zones", "regions"}),
        ("targetPools", {"regions"}),
        ("addresses", {"global", "regions"}),
        ("securityPolicies", {"global", "regions"}),
    ],
)
def test_an_unknown_project_has_only_empty_scopes(api, collection, kinds):
    items = api.read(f"projects/unknown/aggregated/{collection}")["items"]
    assert {scope.partition("/")[0] for scope in items} == kinds
    assert {scoped["warning"]["code"] for scoped in items.values()} == {"NO_RESULTS_ON_PAGE"}


def test_regional_templates_are_aggregated_but_not_in_the_global_list(api):
    assert len(api.names("instanceTemplates")) == 3
    assert len(api.read("global/instanceTemplates")["items"]) == 2


def test_an_empty_list_has_no_items(api):
    assert api.read("global/snapshots").keys() == {"kind", "id", "selfLink"}


def test_projects_and_zones_exist_without_being_in_the_world(api):
    assert api.read("projects/unknown")["name"] == "unknown"
    assert api.read("zones/asia-east1-a")["region"] == f"{ROOT}{SHOP}/regions/asia-east1"


def test_a_family_is_its_newest_image_that_is_not_deprecated(sim, api):
    for name, created in [("b-old", "2026-01-01T10:00:00Z"), ("a-new", "2026-01-01T03:00:00-08:00")]:
        sim.world[f"{SHOP}/global/images/{name}"] = {"name": name, "family": "app", "creationTimestamp": created}
    assert api.read("global/images/family/app")["name"] == "a-new"

    api.write("global/images/a-new/deprecate", {"state": "DEPRECATED"})
    assert api.read("global/images/family/app")["name"] == "b-old"

    api.write("global/images/b-old", method="DELETE")
    assert api.refusal("GET", "global/images/family/app") == (404, "notFound")


def test_members_name_their_template_by_project_id(sim, api):
    members = api.write(f"{WEB}/listManagedInstances")["managedInstances"]

    assert [member["name"] for member in members] == ["web-2e7d", "web-d610", "web-1fec"]
    assert members[0]["instance"] == f"{ROOT}{SHOP}/zones/us-central1-a/instances/web-2e7d"
    assert (members[0]["instanceStatus"], members[0]["currentAction"]) == ("RUNNING", "NONE")
    assert members[0]["version"] == {"instanceTemplate": sim.world[f"{SHOP}/{WEB}"]["instanceTemplate"]}
    assert api.write("zones/us-central1-a/instanceGroupManagers/api/listManagedInstances") == {}


@pytest.mark.parametrize(("results", "sizes"), [("PAGELESS", [3]), ("PAGINATED", [2, 1])])
def test_members_are_paged_only_if_the_group_says_so(sim, api, results, sizes):
    sim.page_size = 2
    sim.world[f"{SHOP}/{WEB}"]["listManagedInstancesResults"] = results
    assert [len(page["managedInstances"]) for page in api.pages(f"{WEB}/listManagedInstances", "POST")] == sizes
