"""Advice says for certain what the code or a plan shows, and names the line where a value is written."""

import json

import pytest

from driftd.sim import Simulator
from tests.advice.test_adoption import only
from tests.checks.test_attributes import plant
from tests.estate import CASES, read_json, scan
from tests.terraform.state.test_plans import entry, write_plan

SERVICE = "google_compute_backend_service"


def block(body="", name="thing", type_name=SERVICE):
    return f'resource "{type_name}" "{name}" {{\n  name = "{name}"\n  {body}\n}}\n'


def call(body="", name="lb", source="./lb"):
    return f'module "{name}" {{\n  source = "{source}"\n  {body}\n}}\n'


def advice(estate, main, files=()):
    for name, text in {"main.tf": main, **dict(files)}.items():
        (estate.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (estate.folder / name).write_text(text)
    estate.save()
    report = scan(estate.sim.url, [], repos=[str(estate.folder)])
    [finding] = (each for each in report.findings if each.check != "code-not-applied")
    assert "the configuration sets" not in finding.advice
    assert "If the configuration" not in finding.advice
    return finding.advice_parts


@pytest.fixture
def slow(estate):
    plant(estate, "backend_service", {"timeout_sec": 30}, {"timeoutSec": 45})
    return estate


@pytest.fixture
def in_module(slow):
    slow.resources[0]["module"] = "module.lb"
    return slow


def test_a_computed_field_that_the_block_sets_is_put_back_by_an_apply(slow):
    said = advice(slow, block("timeout_sec = 30"))

    assert (said.warnings, said.undo.hcl, "apply" in said.undo.commands[-1]) == ((), None, True)
    assert (said.keep.hcl, said.keep.place) == ("timeout_sec = 45", f"`{SERVICE}.thing` at main.tf:3")


def test_an_unknown_value_is_set_and_is_not_overwritten(slow):
    said = advice(slow, block("timeout_sec = var.t") + 'variable "t" {}')

    assert (said.warnings, "apply" in said.undo.commands[-1], said.keep.hcl) == ((), True, None)
    assert "an expression in its block" in said.keep.sentence


def test_a_computed_field_that_the_block_leaves_out_is_pinned(slow):
    said = advice(slow, block())

    assert said.warnings[0].startswith("The configuration does not set `timeout_sec`, so an apply changes nothing")
    assert (said.undo.hcl, said.commands) == ("timeout_sec = 30", ())


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("size = 10", "The provider cannot change `size` in place"),
        ("", "The configuration does not set `size`"),
        ("size = 200", "The code already has the live value of `size`"),
    ],
)
def test_a_replacement_is_certain_or_is_not_mentioned(estate, body, warning):
    plant(estate, "disk", {"size": 10}, {"sizeGb": "200"})

    said = advice(estate, block(body, type_name="google_compute_disk"))

    assert ([each[: len(warning)] for each in said.warnings], said.commands) == ([warning], ())


def test_the_live_value_is_found_in_the_code_in_another_spelling(estate):
    declared, live = {"protocol": "tcp", "ports": ["22"]}, {"IPProtocol": "tcp", "ports": ["80"]}
    plant(estate, "firewall", {"allow": [declared]}, {"allowed": [live]})
    rule = block('allow {\n protocol = "TCP"\n ports = [80]\n}', type_name="google_compute_firewall")

    assert advice(estate, rule).keep.sentence == "The code already has the live value, so it needs no edit."


def test_an_output_is_edited_in_its_module(slow):
    output = 'output "wait" {\n  value = 30\n}\n'

    keep = advice(slow, call() + block("timeout_sec = module.lb.wait"), {"lb/main.tf": output}).keep

    assert (keep.hcl, keep.place) == ("value = 45", "`output.wait` at lb/main.tf:2")


def test_a_local_is_named_with_all_that_share_it(slow):
    said = advice(
        slow, "locals {\n  wait = 30\n}\n" + "".join(block("timeout_sec = local.wait", n) for n in ("thing", "b"))
    )

    assert (said.keep.hcl, said.keep.place) == ("wait = 45", "`locals` at main.tf:2")
    assert said.keep.sentence.endswith(f"an edit there reaches `{SERVICE}.b` and `{SERVICE}.thing`.")


@pytest.mark.parametrize(
    ("value", "origin"),
    [("local.all.wait", "`local.all` at main.tf:3"), ("local.all.wait * 1", "an expression at main.tf:8")],
)
def test_a_value_inside_another_gets_its_line_and_no_hcl(slow, value, origin):
    said = advice(slow, "locals {\n  all = {\n    wait = 30\n  }\n}\n" + block(f"timeout_sec = {value}"))

    assert (said.keep.hcl, said.keep.sentence.endswith(f"comes from {origin}.")) == (None, True)


def test_a_nested_field_is_written_under_the_name_of_its_local(estate):
    plant(
        estate, "instance", {"scheduling": [{"automatic_restart": True}]}, {"scheduling": {"automaticRestart": False}}
    )
    vm = block("scheduling {\n automatic_restart = local.again\n}", type_name="google_compute_instance")

    assert advice(estate, "locals {\n  again = true\n}\n" + vm).keep.hcl == "again = false"


@pytest.mark.parametrize(
    ("allow", "has_allow"),
    [
        ('allow {\n protocol = "tcp"\n ports = ["22"]\n}', True),
        ('dynamic "allow" {\n for_each = local.p\n content {\n protocol = "tcp"\n ports = [allow.value]\n}\n}', False),
    ],
)
def test_each_piece_of_hcl_names_its_place_and_none_replaces_a_dynamic_block(estate, allow, has_allow):
    declared = {"allow": [{"protocol": "tcp", "ports": ["22"]}], "source_ranges": ["10.0.0.0/8"]}
    live = {"allowed": [{"IPProtocol": "tcp", "ports": ["80"]}], "sourceRanges": ["10.1.0.0/16"]}
    plant(estate, "firewall", declared, live)
    rule = block(f"{allow}\nsource_ranges = local.office", type_name="google_compute_firewall")

    keep = advice(estate, 'locals {\n  p = ["22"]\n  office = ["10.0.0.0/8"]\n}\n' + rule).keep

    assert keep.hcl.endswith('office = ["10.1.0.0/16"]')
    assert ("allow {" in keep.hcl, "# In `locals` at main.tf:3:" in keep.hcl) == (has_allow, has_allow)
    assert ("`local.p` at main.tf:2" in keep.sentence) != has_allow


def test_a_label_is_found_in_the_local_that_a_merge_took_it_from(estate):
    estate.world[estate.vm("thing", env="prod")]["labels"] = {"env": "test"}
    common = 'locals {\n  common = {\n    env = "prod"\n  }\n}\n'

    merged, whole = (
        advice(estate, common + block(f"labels = {value}", type_name="google_compute_instance")).keep
        for value in ("merge(local.common, {})", "local.common")
    )

    assert (merged.hcl, merged.sentence.endswith("`local.common` at main.tf:3.")) == (None, True)
    assert whole.hcl == 'common = {\n  # Keep the other entries.\n  env = "test"\n}'


@pytest.mark.parametrize(
    ("given", "origin", "place"),
    [
        ("wait = 30", "the input `wait` of `module.lb` at main.tf:3", "`module.lb` at main.tf:3"),
        ("", "the default of the input `wait` at lb/main.tf:2", "`module.lb`"),
    ],
)
def test_an_input_is_given_to_the_call_and_reaches_no_other(in_module, given, origin, place):
    module = 'variable "wait" {\n  default = 30\n}\n' + block("timeout_sec = var.wait")

    keep = advice(in_module, call(given) + call(name="other"), {"lb/main.tf": module}).keep

    assert (keep.hcl, keep.place, keep.sentence.endswith(f"comes from {origin}.")) == ("wait = 45", place, True)


def test_a_module_without_an_input_is_edited_itself_and_its_other_calls_are_named(in_module):
    said = advice(in_module, call() + call(name="other"), {"lb/main.tf": block()})

    assert "input" not in said.undo.sentence + said.keep.sentence
    for option in (said.undo, said.keep):
        assert option.place == f"`module.lb.{SERVICE}.thing` at lb/main.tf:1"
        assert f"`module.other.{SERVICE}.thing`" in option.sentence


def test_no_hcl_is_given_for_an_installed_module_without_an_input(in_module):
    source, folder = "example.com/acme/lb/google", ".terraform/modules/lb"
    manifest = json.dumps({"Modules": [{"Key": "lb", "Source": source, "Dir": folder}]})

    said = advice(
        in_module, call(source=source), {f"{folder}/main.tf": block(), ".terraform/modules/modules.json": manifest}
    )

    assert (said.undo.hcl, said.keep.hcl, said.commands) == (None, None, ())
    assert ("by hand" in said.undo.sentence, "has no input for it" in said.keep.sentence) == (True, True)


def test_no_hcl_is_given_for_what_the_code_calls_sensitive(in_module):
    module = 'variable "wait" {\n  sensitive = true\n}\n' + block("timeout_sec = var.wait")

    said = advice(in_module, call("wait = 31337"), {"lb/main.tf": module})

    assert (said.keep.hcl, "31337" in str(said), "main.tf:3" in said.keep.sentence) == (None, False, True)


def test_a_deleted_resource_whose_block_is_gone_gets_no_apply(slow):
    slow.world.clear()

    assert advice(slow, block(name="other")).commands == ()


@pytest.mark.parametrize(
    ("expression", "start"),
    [
        ({"constant_value": 30}, "Undo: Put it back with an apply"),
        ({"references": ["local.wait"]}, "Undo: Put it back with an apply"),
        (None, "The configuration does not set `timeout_sec`"),
        ({"constant_value": None}, "The configuration does not set `timeout_sec`"),
        ({"references": ["var.maybe_null"]}, "Unless the configuration sets `timeout_sec`"),
    ],
)
def test_a_plan_says_whether_a_field_is_set(slow, expression, start):
    expressions = {"name": {"constant_value": "thing"}} | ({"timeout_sec": expression} if expression else {})
    configuration = {"root_module": {"resources": [{"address": f"{SERVICE}.thing", "expressions": expressions}]}}
    plan = write_plan(slow, [entry(slow.resources[0], ["no-op"])], configuration=configuration)

    assert only(scan(slow.sim.url, [], plans=[plan])).advice.removeprefix("Warning: ").startswith(start)


def test_a_recorded_plan_leaves_nothing_in_doubt():
    case = CASES / "plan-hides-edits"
    with Simulator(read_json(case / "world.json")) as sim:
        said = "".join(each.advice for each in scan(sim.url, [], plans=[case / "plan.json"]).findings)

    assert "The configuration does not set `network_interface.access_config`" in said
    assert ("Unless the" in said, "If the configuration" in said) == (False, False)
