"""A plan overrules state only on the fields that Terraform would enforce."""

import pytest

from driftd.sim import Simulator
from driftd.terraform.state.unenforced import arguments_by_block, arguments_set
from tests.estate import CASES, DRIFT_ONLY, read_json, scan
from tests.terraform.state.test_plans import entry, write_plan

CASE = CASES / "plan-hides-edits"
FROM_TEMPLATE = "google_compute_instance_from_template"


def test_a_recorded_plan_hides_only_what_is_ignored():
    def changes(states, plans):
        report = scan(sim.url, states, plans=plans, checks=DRIFT_ONLY)
        assert report.gaps == ()
        return {(finding.check, finding.resource.name): finding.changes for finding in report.findings}

    state, plan = [CASE / "terraform.tfstate"], [CASE / "plan.json"]
    with Simulator(read_json(CASE / "world.json")) as sim:
        of_state, of_plan, of_both = changes(state, []), changes([], plan), changes(state, plan)
    assert {name: [change.field for change in of_state["attribute-drift", name]] for name in ("db-001", "db-002")} == {
        "db-001": ["network_interface.access_config"],
        "db-002": ["metadata.enable-oslogin", "metadata.serial-port-enable", "tags"],
    }
    del of_state["attribute-drift", "dyn-backend-default"]
    assert of_plan == of_both == of_state


@pytest.fixture
def reported(estate):
    def reported(module, *, type_name=FROM_TEMPLATE, stored=("old",), **plan):
        """The fields that are reported after a VM's tags were edited, and the plan went along with that."""
        vm = estate.of_type(type_name, "vm")
        estate.world[vm]["tags"] = {"items": ["edited"]}
        resource, refreshed = estate.resources[0], estate.attributes(vm)
        refreshed["tags"] = ["edited"]
        drift = entry(resource, ["update"], before=refreshed | {"tags": stored}, after=refreshed)
        configuration = {"root_module": module}
        path = write_plan(
            estate, [entry(resource, ["no-op"])], resource_drift=[drift], configuration=configuration, **plan
        )
        report = scan(estate.sim.url, [], plans=[path])
        return [gap.reason for gap in report.gaps] + [c.field for finding in report.findings for c in finding.changes]

    return reported


def setting(**expressions):
    return {"resources": [{"address": f"{FROM_TEMPLATE}.vm", "expressions": expressions}]}


@pytest.mark.parametrize(
    ("module", "fields"),
    [
        (setting(), ["tags"]),
        (setting(tags={"constant_value": None}), ["tags"]),
        (setting(tags={"constant_value": ""}), ["tags"]),
        (setting(tags={"references": ["var.unset"]}), ["tags"]),
        (setting(tags={"constant_value": ["edited"]}), []),
        (setting(tags={"references": ["var.given"]}), []),
        (setting(tags={"references": ["local.tags"]}), ["tags"]),
        (setting(tags={"references": ["var.given.tags", "var.given"]}), ["tags"]),
        (setting(tags={}), ["tags"]),
        ({"resources": 1}, ["state-unreadable"]),
    ],
)
def test_the_stored_value_stands_unless_the_configuration_sets_the_field(reported, module, fields):
    assert reported(module, variables={"unset": {"value": None}, "given": {"value": ["edited"]}}) == fields


@pytest.mark.parametrize("value", [False, True, 0, [], {}, "staging", ["other"]])
def test_a_variable_that_may_only_be_a_condition_hides_no_edit(reported, value):
    """A plan records `var.on ? ["web"] : null` just as it does `var.on`."""
    assert reported(setting(tags={"references": ["var.on"]}), variables={"on": {"value": value}}) == ["tags"]


def test_a_field_that_the_provider_does_not_compute_follows_the_plan(reported):
    assert reported({}, type_name="google_compute_instance") == []


def test_a_field_that_was_stored_as_null_was_empty(reported):
    assert reported(setting(), stored=None) == ["tags"]


@pytest.mark.parametrize(("stored", "findings"), [(False, 1), (None, 0)])
def test_a_scalar_that_an_older_provider_lacked_follows_the_plan(estate, stored, findings):
    vm = estate.of_type(FROM_TEMPLATE, "vm")
    estate.world[vm]["canIpForward"] = estate.attributes(vm)["can_ip_forward"] = True
    drift = entry(estate.resources[0], ["update"], before=estate.attributes(vm) | {"can_ip_forward": stored})
    drift["change"]["after"] = estate.attributes(vm)
    plan = write_plan(estate, [entry(estate.resources[0], ["no-op"])], resource_drift=[drift])
    assert len(scan(estate.sim.url, [], plans=[plan]).findings) == findings


@pytest.mark.parametrize("actions", [["no-op"], ["delete"], None])
def test_a_field_that_an_upgrade_added_to_a_block_is_no_edit(estate, actions):
    service = estate.of_type("google_compute_backend_service")
    estate.world[service] |= {"iap": {"enabled": True}, "timeoutSec": 45}
    resource, refreshed = estate.resources[0], estate.attributes(service)
    refreshed |= {"iap": [{"enabled": True}], "timeout_sec": 45}
    drift = entry(resource, ["update"], before=refreshed | {"iap": [{"enabled": None}], "timeout_sec": 30})
    changes = [entry(resource, actions, after=None if actions == ["delete"] else refreshed)] if actions else []
    [finding] = scan(
        estate.sim.url, [], plans=[write_plan(estate, changes, resource_drift=[drift])], checks=DRIFT_ONLY
    ).findings
    assert [change.field for change in finding.changes] == ["timeout_sec"]


@pytest.mark.parametrize(
    ("given", "is_set"),
    [
        ({}, False),
        ({"tags": {"references": ["var.given"]}}, True),
        ({"tags": {"references": ["var.on"]}}, False),
        ({"tags": {"constant_value": ["db"]}}, True),
        ({"tags": {"constant_value": []}}, False),
    ],
)
def test_a_modules_variable_sets_a_field_only_to_its_own_value(given, is_set):
    inner = setting(tags={"references": ["var.tags"]}) | {"variables": {"tags": {"default": None}}}
    configuration = {"root_module": {"module_calls": {"db": {"module": inner, "expressions": given}}}}
    blocks = arguments_by_block(configuration, {"given": {"value": ["db"]}, "on": {"value": False}})
    assert arguments_set(blocks[f"module.db.{FROM_TEMPLATE}.vm"], {"tags": ["db"]}) == ({"tags"} if is_set else set())


def test_a_variable_sets_a_nested_field_whatever_its_type():
    module = setting(disk=[{"size": {"references": ["var.size"]}, "type": {"references": ["var.size"]}}])
    [block] = arguments_by_block({"root_module": module}, {"size": {"value": "20"}}).values()
    assert arguments_set(block, {"disk": [{"size": 20, "type": "pd-ssd"}]}) == {"disk", "disk.size"}


@pytest.mark.parametrize(("module", "left"), [(setting(), ["absorbed"]), (setting(tags={"constant_value": ["b"]}), [])])
def test_a_plan_ends_absorbed_drift_only_in_a_field_that_it_enforces(estate, module, left):
    def statuses(**more):
        return [finding.status for finding in estate.scan(ledger=estate.folder / "ledger.db", **more).findings]

    vm = estate.of_type(FROM_TEMPLATE, "vm")
    estate.attributes(vm)["tags"], estate.world[vm]["tags"] = ["a"], {"items": ["b"]}
    assert statuses() == ["open"]
    estate.attributes(vm)["tags"] = ["b"]
    assert statuses() == ["absorbed"]
    plan = write_plan(estate, [entry(estate.resources[0], ["no-op"])], configuration={"root_module": module})
    assert [statuses(plans=[plan]), statuses()] == [left, left]
