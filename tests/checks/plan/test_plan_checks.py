"""Recorded plans, each edited in one way."""

import json
import subprocess
import sys

import pytest

from driftd.checks.plan.failures import exposure
from driftd.report import Format
from driftd.sim import Fault
from tests.estate import API, CASES, read_json

TEMPLATE, GROUP = "google_compute_instance_template", "google_compute_instance_group_manager"
LOCK = """# provider "a/b/google" { version = "1.0.0" }\r
provider "registry.opentofu.org/hashicorp/google" {\r
  version = "%s"\r
}"""


@pytest.fixture
def check(estate, driftd):
    def check(case, edit=lambda _: None, *flags):
        plan = read_json(CASES / case / "plan.json")
        estate.world.update(read_json(CASES / case / "world.json"))
        edit(plan)
        (estate.folder / "plan.json").write_text(json.dumps(plan))
        return driftd("check-plan", estate.folder / "plan.json", "--endpoint", estate.sim.url, "--format=json", *flags)

    return check


def change(plan, type_name):
    return next(entry["change"] for entry in plan["resource_changes"] if entry["type"] == type_name)


def found(result):
    return [(finding["check"], finding["severity"]) for finding in result.report["findings"]]


def constrained(constraint):
    return lambda plan: plan["configuration"]["provider_config"]["google"].update(version_constraint=constraint)


def test_a_blocked_replacement_gives_the_error_and_the_hcl(check):
    [finding] = check("template-replace-blocked").report["findings"]
    assert "resourceInUseByAnotherResource" in finding["message"]
    assert "create_before_destroy = true" in finding["advice"]
    assert finding["related"] == ["projects/acme-search/zones/us-central1-a/instanceGroupManagers/es-master"]


@pytest.mark.parametrize("actions", [["delete"], ["delete", "create"]])
def test_a_group_that_is_destroyed_first_blocks_nothing(check, actions):
    assert found(check("template-replace-blocked", lambda plan: change(plan, GROUP).update(actions=actions))) == []


@pytest.mark.parametrize("how", ["no-op", "forget", "not targeted"])
def test_a_group_that_stays_on_the_old_template_blocks_even_a_rotation(check, how):
    def edit(plan):
        group = change(plan, GROUP)
        group.update(actions=[how], after=group["before"] if how == "no-op" else None)
        if how == "not targeted":
            plan["resource_changes"] = [entry for entry in plan["resource_changes"] if entry["type"] != GROUP]

    assert found(check("plan-safe-rotation", edit, "--offline")) == [("plan-deletes-in-use", "critical")]


def test_only_the_cloud_shows_a_group_outside_the_plan(check, estate):
    def add_outsider(plan):
        before = change(plan, TEMPLATE)["before"]
        estate.project = before["project"]
        estate.group(
            "canary", before["self_link"].removeprefix(API).replace(before["name"], before["numeric_id"]), managed=False
        )

    offline = check("plan-safe-rotation", add_outsider, "--offline")
    assert (offline.code, estate.sim.requests) == (0, [])
    assert "google_compute_instance_template.worker outside this plan would not show" in offline.report["notes"][0]
    assert "MIG canary" in check("plan-safe-rotation").report["findings"][0]["message"]
    estate.sim.faults.append(Fault("permission-denied"))
    assert check("plan-safe-rotation").code == 2


@pytest.mark.parametrize("case", ["broad", "labels-upgraded-to-5", "plan-aws-launch-configuration"])
def test_the_cloud_is_read_only_if_something_that_can_be_in_use_is_destroyed(check, estate, case):
    check(case)
    assert estate.sim.requests == []


@pytest.mark.parametrize("source", ["configuration", "state"])
def test_a_collision_names_where_the_flag_may_have_come_from(check, source):
    def keep_one_source(plan):
        if source == "state":
            plan["configuration"]["root_module"] = {}
        for entry in plan["prior_state"]["values"]["root_module"]["resources"] if source == "configuration" else ():
            entry.pop("depends_on", None)

    [finding] = check("plan-inherited-collision", keep_one_source).report["findings"]
    assert "409" in finding["message"]
    assert "spread from google_compute_instance_template.worker," in finding["message"]


def test_dependencies_are_followed_into_modules(check):
    def replace_the_subnetwork(plan):
        root = plan["prior_state"]["values"]["root_module"]
        for entry in (entry for module in (root, *root["child_modules"]) for entry in module["resources"]):
            entry.pop("depends_on", None)
        for entry in plan["resource_changes"]:
            if entry["address"] == 'google_compute_subnetwork.tier["web"]' or entry["type"] == TEMPLATE:
                entry["change"]["actions"] = ["create", "delete"]

    findings = check("broad", replace_the_subnetwork, "--offline").report["findings"]
    [subnetwork] = [finding for finding in findings if "subnetwork" in finding["address"]]
    assert "spread from module.service.google_compute_instance_template.this," in subnetwork["message"]
    assert {finding["check"] for finding in findings} == {"plan-name-collision"}


@pytest.mark.parametrize("after", [{"name": "other"}, {"region": "europe-west1"}, {"name": None}])
def test_another_name_or_place_does_not_collide(check, after):
    assert (
        found(
            check("plan-inherited-collision", lambda p: change(p, "google_compute_subnetwork")["after"].update(after))
        )
        == []
    )


def test_a_launch_configuration_collides_like_a_template(check):
    result = check(
        "plan-aws-launch-configuration",
        lambda p: change(p, "aws_launch_configuration").update(actions=["create", "delete"]),
    )
    [finding] = result.report["findings"]
    assert (finding["check"], finding["resource"], 'name_prefix = "web-"' in finding["advice"]) == (
        "plan-name-collision",
        None,
        True,
    )


@pytest.mark.parametrize("form", list(Format))
def test_a_finding_without_a_resource_shows_in_every_format(check, form):
    result = check("plan-aws-launch-configuration", lambda _: None, "--format", form)
    assert (result.code, "plan-deletes-in-use" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("constraint", "severity"),
    [
        *(
            (text, "critical")
            for text in ("5.3.0", "= 5.5.9", "~> 5.3.0", ">= 5.0.0, < 5.6.0", "v5.0", ">= 4.0, 5.1.0")
        ),
        *((text, "warning") for text in ("", "~> 5.0", "~> 5", ">= 4.84", "<= 5.0.0", "> 5.5.0", "!= 5.3.0", "< 6")),
        *((text, None) for text in ("5.6.0", "~> 4.84", "< 5.0.0", ">= 5.6, < 8", "~> 5.6")),
    ],
)
def test_a_constraint_is_inside_astride_or_outside_the_faulty_range(constraint, severity):
    assert exposure(constraint, (5, 0, 0), (5, 6, 0)) == severity


@pytest.mark.parametrize(
    ("case", "name", "faulty", "fixed"),
    [
        ("labels-upgraded-to-5", "plan-immutable-update", "5.5.0", "5.6.0"),
        ("pool-still-attached", "plan-ineffective-detach", "3.24.0", "3.25.0"),
    ],
)
def test_the_lock_file_settles_an_open_constraint(check, estate, case, name, faulty, fixed):
    assert found(check(case, constrained(">= 2.0"))) == [(name, "warning")]
    (estate.folder / ".terraform.lock.hcl").write_text(LOCK % faulty)
    assert found(check(case, constrained(">= 2.0"))) == [(name, "critical")]
    (estate.folder / "other").write_text(LOCK % fixed, encoding="utf-16")
    assert found(check(case, constrained(">= 2.0"), "--lock-file", estate.folder / "other")) == []


@pytest.mark.parametrize("edit", [{"after": {"target_pools": ["kept"]}}, {"after_unknown": {"target_pools": True}}])
def test_a_mig_that_keeps_a_pool_is_detached_properly(check, edit):
    assert (
        found(
            check(
                "pool-still-attached", lambda p: change(p, "google_compute_region_instance_group_manager").update(edit)
            )
        )
        == []
    )


def test_a_lock_file_that_the_plan_contradicts_is_not_used(check, estate):
    (estate.folder / ".terraform.lock.hcl").write_text(LOCK % "7.1.0")
    result = check("labels-upgraded-to-5")
    assert (found(result), "was not used" in result.report["notes"][0]) == (
        [("plan-immutable-update", "critical")],
        True,
    )


def test_a_plan_without_its_prior_state_is_still_judged(check):
    assert found(check("template-replace-blocked", lambda plan: plan.pop("prior_state"))) == [
        ("plan-deletes-in-use", "critical")
    ]


def add(plan, type_name, actions, before, after):
    entry = {"type": type_name, "name": "added", "change": {"actions": actions, "before": before, "after": after}}
    plan["resource_changes"].append(entry)


def test_a_new_group_on_the_old_template_blocks_a_rotation(check):
    def edit(plan):
        add(
            plan,
            GROUP,
            ["create"],
            None,
            {"version": [{"instance_template": change(plan, TEMPLATE)["before"]["self_link"]}]},
        )

    assert found(check("plan-safe-rotation", edit)) == [("plan-deletes-in-use", "critical")]


@pytest.mark.parametrize(("router", "collisions"), [("r", 1), ("other", 0), (None, 0)])
def test_a_part_of_another_resource_collides_within_its_parent(check, router, collisions):
    def edit(plan):
        add(
            plan,
            "google_compute_router_nat",
            ["create", "delete"],
            {"name": "n", "router": "r"},
            {"name": "n", "router": router},
        )

    assert len(found(check("broad", edit))) == collisions


def test_a_launch_configuration_of_the_same_name_in_another_region_is_another(check):
    def edit(plan):
        group = change(plan, "aws_autoscaling_group")["before"]
        group["arn"] = group["arn"].replace("us-east-1", "eu-west-1")

    assert found(check("plan-aws-launch-configuration", edit)) == []


def test_a_template_that_is_dropped_as_its_group_moves_passes_with_a_note(check):
    result = check("plan-safe-rotation", lambda plan: change(plan, TEMPLATE).update(actions=["delete"], after=None))
    assert (result.code, "two applies" in result.report["notes"][-1]) == (0, True)


def test_ignore_rules_apply(check, estate):
    (estate.folder / "config").write_text("ignore: [{address: aws_*}]")
    result = check("plan-aws-launch-configuration", lambda _: None, "--config", estate.folder / "config")
    assert (result.code, result.report["findings"][0]["status"]) == (0, "ignored")


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("terraform.tfstate", [], "is a state, not a plan"),
        ("main.tf", [], "not a JSON object"),
        ("missing.json", [], "does not exist"),
        ("*.json", [], "Name one plan"),
        ("plan.json", ["--lock-file=missing"], "cannot be read"),
        ("plan.json", ["--lock-file", CASES / "broad/about.md"], "names no provider"),
    ],
)
def test_bad_input_exits_2_with_its_cause(driftd, name, flags, message):
    result = driftd("check-plan", CASES / "broad" / name, "--offline", *flags)
    assert (result.code, message in " ".join((result.out + result.err).split())) == (2, True)


def test_a_plan_that_errored_exits_2(check):
    assert "plan that failed" in check("broad", lambda plan: plan.update(errored=True)).report["gaps"][0]["message"]


def test_a_plan_arrives_on_stdin_and_offline_loads_no_client():
    command = [sys.executable, "-X", "importtime", "-m", "driftd", "check-plan", "-", "--offline"]
    plan = (CASES / "template-replace-blocked/plan.json").read_bytes()
    result = subprocess.run(command, input=plan, capture_output=True, check=False)
    assert (result.returncode, b"google.cloud" in result.stderr) == (1, False)
