"""VMs, groups, networks and load balancers, as the real provider records it. Each provider version applies it once."""

import re
from collections import defaultdict

import pytest

from driftd.catalog.registry import TERRAFORM_TYPES, kind_of
from driftd.catalog.repeated import Members
from driftd.catalog.tree import Block, Map
from driftd.model.refs import Ref
from driftd.sim import Simulator
from driftd.sim.compute.paths import ROOT
from tests.e2e.applied import CHECKS, Applied
from tests.e2e.conftest import PUBLIC_IMAGES
from tests.e2e.edits import REMOVED, Edit
from tests.e2e.terraform import PROVIDERS, scan

ZONE = "projects/acme/zones/us-central1-a"
UNMANAGED = {"checks": {"enable": ["resource-unmanaged"]}}


@pytest.fixture(
    scope="module", params=[pytest.param(v, marks=pytest.mark.xdist_group(f"estate-{v}")) for v in PROVIDERS]
)
def once_applied(request, tmp_path_factory):
    images = {path: {"selfLink": ROOT + path, "family": family} for path, family in PUBLIC_IMAGES.items()}
    with Simulator(images) as sim:
        yield Applied(sim, tmp_path_factory.mktemp("estate"), request.param)


@pytest.fixture
def applied(once_applied):
    once_applied.restore()
    return once_applied


def test_every_type_is_silent_as_applied_as_a_plan_and_after_a_refresh(applied):
    sim, terraform = applied.sim, applied.terraform

    result = scan(sim, "--state", terraform.state)
    assert result.outcome == (0, [])
    assert (len(result.report["coverage"]["compared"]) > 30, result.report["coverage"]["not_compared"]) == (True, {})
    assert applied.findings(**UNMANAGED) == ()

    assert terraform.pending_changes() == {}
    assert applied.report_of_plan().findings == ()

    terraform.refresh()
    assert applied.findings(**UNMANAGED) == ()


def test_edits_to_the_code_are_found_and_a_plan_has_each_finding(applied):
    applied.terraform.judge_seeded_edits(seed=1).check(at_least=200)


def test_a_plan_to_replace_everything_shows_no_attribute_drift(applied):
    """Such a plan spells each value as the configuration does, and not as the API gave it back."""
    with applied.editing_state() as objects:
        for each in objects:
            each["status"] = "tainted"

    assert len(applied.terraform.pending_changes()) == len(objects)
    assert [(f.resource, f.changes) for f in applied.report_of_plan().findings if f.check in CHECKS] == []


def compared(block, prefix="", api=(), shown_as=None):
    """Each compared value: its path in state, its path in the API, and the field that a finding calls it."""
    for child in block.children:
        path, shown = prefix + child.name, shown_as
        if isinstance(block, Members) and block.key in (None, child.name):
            shown = shown or prefix.rstrip(".")
        if isinstance(child, Block):
            yield from compared(child, f"{path}.", api + child.api_path, shown)
        elif child.api_path:
            # An edit's path stops short of the key of a map, and of the key of a metadata item.
            is_key = child.api_path[-1:] == ("{key}",) or child.api_path[-2:] == ("items", "key")
            keys = api + (child.api_path[:-1] if is_key else child.api_path)
            yield path, keys, re.escape(shown or path) + (r"\..+" if isinstance(child, Map) else "")


def test_a_change_to_each_compared_field_is_named_alone(applied):
    """Of those that the estate has a value for. test_catalog.py has the rest."""
    sole, tried = defaultdict(set), defaultdict(set)
    for edit, fields in applied.named:
        tried[kind_of(edit.resource)].update(edit.keys[:depth] for depth in range(1, len(edit.keys) + 1))
        if fields and len(fields) == 1:
            sole[kind_of(edit.resource)].add((edit.keys, re.sub(r"\.\d+", "", *fields)))

    wanted, unnamed = set(), set()
    for type_name in applied.types:
        kind, _ = TERRAFORM_TYPES[type_name]
        for path, api, shown in compared(kind.attributes):
            if api in tried[kind] and applied.schemas.get(type_name, {}).get(path):
                wanted.add((kind.name, path))
                seen = sole[kind]
                if not any(keys[: len(api)] == api and re.fullmatch(shown, field) for keys, field in seen):
                    unnamed.add((kind.name, path))

    assert sorted(unnamed) == []
    assert len(wanted) > 400


# Terraform would put these back, and driftd lets them be on purpose.
LET_BE = {
    r"routers/\S+ (bgpPeers|interfaces|nats)": "these belong to other types of resource",
    r"instanceGroupManagers/\S+ versions.name": "the console names a version that has no name",
    r"instanceGroupManagers/\S+ versions$": "the one version is still there, as `instanceTemplate`",
    r"healthChecks/minimal httpHealthCheck.portSpecification": "this only spells out the default",
    r"\S+/rich\S* \S*confidentialInstanceType": "this only spells out the default",
    r"instances/\S+ disks.(boot|type)": "no call changes these",
}


def is_let_be(edit):
    where = f"{edit.resource.collection}/{edit.resource.name} {'.'.join(edit.keys)}"
    return any(re.match(pattern, where) for pattern in LET_BE)


def test_terraform_would_put_back_nothing_that_driftd_is_silent_on(applied):
    silent = [edit for edit, fields in applied.named if fields is None and not is_let_be(edit)]
    canary = Edit(Ref("projects/acme/global/httpHealthChecks/rich"), ("port",), 81)
    # Last whatever moves another edit's target.
    for edit in sorted([*silent, canary], key=lambda edit: (edit.renames or edit.value is REMOVED, -len(edit.path))):
        edit.apply(applied.sim.world)

    pending = applied.terraform.pending_changes()

    assert pending == {"google_compute_http_health_check.rich": ["update"]}, "\n".join(map(repr, silent))
    assert [(f.check, f.resource) for f in applied.report_of_plan().findings] == [("attribute-drift", canary.resource)]


def test_what_the_api_keeps_of_a_feature_that_is_off_is_no_drift(applied):
    world = applied.sim.world
    world["projects/acme/global/backendServices/minimal"]["iap"] = {"enabled": False, "oauth2ClientId": "earlier"}
    access = world[f"{ZONE}/instances/rich"]["networkInterfaces"][1]["accessConfigs"][0]
    access |= {"setPublicPtr": False, "publicPtrDomainName": "earlier.example.com."}

    assert applied.findings() == ()


def test_the_members_of_groups_are_compared_whichever_resource_declares_them(applied):
    rich, shared, empty = (f"{ZONE}/instanceGroups/{name}" for name in ("rich-group", "shared", "minimal-group"))
    applied.sim.grouped = {empty: {f"{ZONE}/instances/minimal"}}
    # The older provider has no resource for one member.
    emptied = [rich] if applied.version == "4.84.0" else [rich, shared]

    assert applied.changes() == {(group, "instances") for group in [*emptied, empty]}
    assert applied.grouped.keys() == set(emptied)


def test_the_resource_that_attaches_a_disk_has_the_say_on_its_mode(applied):
    vm = f"{ZONE}/instances/shared"
    applied.sim.world[vm]["disks"][1]["mode"] = "READ_ONLY"
    assert applied.changes() == {(vm, "attached_disk.mode")}

    # A refresh copies each attachment into the VM's own state, and an apply of the attachment leaves that stale.
    applied.restore()
    disk = applied.world[vm]["disks"][1]
    with applied.editing_state() as objects:
        [own] = [each["attributes"] for each in objects if each["attributes"]["id"] == vm]
        own["attached_disk"] = [{"source": disk["source"], "device_name": "earlier", "mode": "READ_ONLY"}]
    assert applied.changes() == set()


def test_every_type_is_caught_when_relabelled(applied):
    labelled = {ref for ref, (_, _, attributes) in applied.objects.items() if attributes.get("labels")}
    for ref in labelled:
        body = applied.sim.world[ref]
        body.get("properties", body)["labels"]["env"] = "test"

    assert applied.changes() == {(ref, "labels.env") for ref in labelled}
    assert {applied.objects[ref][0] for ref in labelled} == {
        name for name in applied.types if "labels" in applied.schemas.get(name, ())
    }


def test_every_type_whose_id_the_provider_records_is_caught_when_made_again(applied):
    recorded = {
        ref for ref, (*_, attributes) in applied.objects.items() if has_id(attributes, applied.world[ref]["id"])
    }
    for ref in applied.objects:
        applied.sim.world[ref]["id"] = str(int(applied.world[ref]["id"]) + 10**6)

    assert {f.resource for f in applied.findings() if f.check == "resource-replaced"} == recorded
    assert recorded


def has_id(attributes, number):
    return number in (str(value).rpartition("uniqueId=")[2] for value in attributes.values())


def test_every_type_is_caught_when_deleted(applied):
    for ref in applied.objects:
        del applied.sim.world[ref]

    found = [
        (f.check, f.resource, f.address.partition("[")[0]) for f in applied.findings() if f.resource.whole == f.resource
    ]

    assert sorted(found) == sorted(("resource-missing", ref, f"{t}.{n}") for ref, (t, n, _) in applied.objects.items())


def test_the_import_block_for_every_type_brings_it_back_into_state(applied):
    terraform = applied.terraform
    forgotten = {ref: f"{t}.{name}" for ref, (t, name, _) in applied.objects.items() if name.startswith("minimal")}
    # The other types of VM cannot be imported, so a stray VM is given as a plain one.
    importable = {TERRAFORM_TYPES[name][1].terraform_types[0] for name in applied.types}
    assert {address.partition(".")[0] for address in forgotten.values()} == importable
    terraform.run("state", "rm", *forgotten.values())

    found = applied.findings(**UNMANAGED)
    # The blocks are still in the code, so an apply would create each again.
    assert {f.address for f in found if f.check == "code-not-applied"} == set(forgotten.values())
    strays = [f for f in found if f.check != "code-not-applied"]
    assert {(f.check, f.resource) for f in strays} == {("resource-unmanaged", ref) for ref in forgotten}

    (terraform.folder / "imports.tf").write_text("\n".join(finding.snippet for finding in strays))
    terraform.apply()

    assert {ref: body.get("id") for ref, body in applied.sim.world.items()} == {
        ref: body.get("id") for ref, body in applied.world.items()
    }
    assert applied.findings(**UNMANAGED) == ()
