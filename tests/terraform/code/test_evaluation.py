import json

import pytest

from driftd.model.code import UNKNOWN
from tests.terraform.code.expressions import KNOWN, PRELUDE, SILENT
from tests.terraform.code.tree import PROVIDER, read, scan_repository

FW = "google_compute_firewall"


def code_of(top, files):
    (root,) = read(top, {"provider.tf": PROVIDER, **files}).roots
    return root.declarations.code


def block(name, *lines, kind=FW):
    return f'resource "{kind}" "{name}" {{\n' + "".join(f"{line}\n" for line in lines) + "}\n"


def module(name, *lines, source="./m"):
    return f'module "{name}" {{\nsource = "{source}"\n' + "".join(f"{line}\n" for line in lines) + "}\n"


def values_of(top, expressions):
    """The catalog has no attribute `x`, so its value is not converted."""
    code = code_of(top, {"main.tf": PRELUDE + "".join(block(f"r{i}", f"x = {e}") for i, e in enumerate(expressions))})
    return {each: code.instance(f"{FW}.r{i}").attributes["x"] for i, each in enumerate(expressions)}


def test_expressions_have_the_values_that_terraform_gives(tmp_path):
    found = values_of(tmp_path, KNOWN)
    assert {text: value for text, value in found.items() if value != KNOWN[text]} == {}
    assert json.dumps(found, sort_keys=True) == json.dumps(KNOWN, sort_keys=True)


def test_what_the_code_does_not_fix_is_unknown(tmp_path):
    assert {text: value for text, value in values_of(tmp_path, SILENT).items() if value is not UNKNOWN} == {}


def test_attributes_have_the_shape_of_state(tmp_path):
    text = block(
        "a",
        'priority = "900"\ndisabled = "true"\ndescription = null\nnetwork = var.network',
        'source_ranges = ["10.0.0.0/8", var.range]\ndepends_on = [a.b]',
        'allow {\nprotocol = "tcp"\nports = [80]\n}',
        'dynamic "allow" {\nfor_each = { udp = 53 }\niterator = it',
        "content {\nprotocol = it.key\nports = [it.value]\n}\n}",
        'deny {\nprotocol = "tcp"\n}\ndynamic "deny" {\nfor_each = var.denied\ncontent {}\n}',
        'dynamic "log_config" {\nfor_each = []\ncontent {}\n}',
        "lifecycle {\nprevent_destroy = true\n}",
    )
    assert code_of(tmp_path, {"main.tf": text}).instance(f"{FW}.a").attributes == {
        "priority": 900,
        "disabled": True,
        "description": None,
        "network": UNKNOWN,
        "source_ranges": ["10.0.0.0/8", UNKNOWN],
        "allow": [{"protocol": "tcp", "ports": ["80"]}, {"protocol": "udp", "ports": ["53"]}],
        "deny": UNKNOWN,
        "log_config": [],
    }


@pytest.mark.parametrize(
    ("settings", "given", "value"),
    [
        ("default = 1", None, 1),
        ("default = 1", "null", None),
        ("default = 1\nnullable = false", "null", 1),
        ("default = 1\nnullable = false", "var.root", UNKNOWN),
        ("", None, UNKNOWN),
        ("type = string", "1.0", "1"),
        ("type = set(string)", '["b", 1, "b"]', ["1", "b"]),
        ("type = set(string)", '["b", var.root]', UNKNOWN),
        ("type = map(any)", '{ a = 1, b = "x" }', {"a": "1", "b": "x"}),
        ("type = list(object({ a = any }))", '[{ a = 1, extra = 2 }, { a = "x" }]', [{"a": "1"}, {"a": "x"}]),
        ("type = tuple([string, number])", '[1, "1"]', ["1", 1]),
        ("type = object({ a = optional(number, 5), b = optional(bool) })", "{ a = null }", {"a": 5, "b": None}),
        ("type = object({ a = optional(object({ b = optional(string, 1) }), {}) })", "{}", {"a": {"b": "1"}}),
        ("type = object({ a = optional(number, 5) })", "{ a = var.root }", {"a": UNKNOWN}),
        ("type = object({ a = optional(number, 5) })", "null", None),
        ("type = object({ a = number })", "{}", UNKNOWN),
    ],
)
def test_a_modules_variable_follows_its_type_and_default(tmp_path, settings, given, value):
    inner = f'variable "v" {{\n{settings}\n}}\n' + block("a", "x = var.v")
    code = code_of(tmp_path, {"main.tf": module("m", f"v = {given}" if given else ""), "m/main.tf": inner})
    assert code.instance(f"module.m.{FW}.a").attributes == {"x": value}


def test_modules_may_use_each_others_outputs(tmp_path):
    inner = 'variable "v" {}\noutput "fixed" { value = 7 }\noutput "same" { value = var.v }\n'
    main = module("a", "v = module.b.same") + module("b", "v = module.a.fixed")
    main += module("c", "count = 2", "v = count.index") + module("d", "for_each = { k = 3 }", "v = each.value")
    main += block("a", 'x = [module.a.same, module.c[*].same, module.d["k"].same, module.d.k.same]')
    code = code_of(tmp_path, {"main.tf": main, "m/main.tf": inner})
    assert code.instance(f"{FW}.a").attributes == {"x": [7, [0, 1], 3, 3]}
    assert not code.values.notes


def test_instances_are_declared_absent_or_unknown(tmp_path):
    main = block("two", "count = 1 + 1", "priority = count.index") + block("off", "lifecycle {\nenabled = false\n}")
    main += block("some", "count = var.n", "priority = 5", "name = count.index")
    main += module("known", 'for_each = toset(["a.b"])') + module("any", "for_each = var.all")
    main += module("far", source="acme/far/google") + block("other", kind="random_id")
    code = code_of(tmp_path, {"main.tf": main, "m/main.tf": block("a", "priority = 1")})
    assert sorted(code.addresses) == [f"{FW}.two[0]", f"{FW}.two[1]", f'module.known["a.b"].{FW}.a']
    expected = {
        f"{FW}.two[1]": True,
        f"{FW}.two[2]": False,
        f"{FW}.off": False,
        f"{FW}.gone": False,
        f"{FW}.some[9]": None,
        f'module.known["c"].{FW}.a': False,
        f'module.any["c"].{FW}.a': None,
        f'module.any["c"].{FW}.gone': False,
        f"module.far.{FW}.a": None,
        f"module.gone.{FW}.a": False,
    }
    assert {address: code.declares(address) for address in expected} == expected
    assert code.instance(f"{FW}.two[1]").attributes == {"priority": 1}
    assert code.instance(f"{FW}.some[9]").attributes == {"priority": 5, "name": UNKNOWN}
    assert code.instance(f'module.any["c"].{FW}.a').attributes == {"priority": 1}


def test_a_file_that_does_not_parse_makes_its_module_unknown(tmp_path):
    code = code_of(
        tmp_path, {"main.tf": block("a", "priority = 1"), "override.tf": "resource {{", "terraform.tfstate": ""}
    )
    assert (code.addresses, code.declares(f"{FW}.gone"), code.instance(f"{FW}.a")) == ([], None, None)


def test_moved_removed_and_imported_blocks(tmp_path):
    def moved(old, new):
        return f"moved {{\nfrom = {old}\nto = {new}\n}}\n"

    main = moved(f"{FW}.first", f"{FW}.second") + moved(f"{FW}.second", f"{FW}.third") + block("third", "count = 2")
    main += moved(f"{FW}.keyed[0]", f'{FW}.keyed["a"]') + block("keyed", "for_each = { a = 1 }") + block("plain")
    main += moved("module.old", 'module.new["k"]') + module("new", "for_each = var.all")
    main += moved(f"{FW}.ping", f"{FW}.pong") + moved(f"{FW}.pong", f"{FW}.ping")
    main += "removed {\nfrom = module.kept\nlifecycle {\ndestroy = false\n}\n}\n"
    main += f"removed {{\nfrom = {FW}.destroyed\nlifecycle {{\ndestroy = true\n}}\n}}\n"
    main += f"import {{\nfor_each = var.all\nto = {FW}.keyed[each.key]\nid = each.value\n}}\n"
    code = code_of(tmp_path, {"main.tf": main, "m/main.tf": moved(f"{FW}.x", f"{FW}.y") + block("y")})
    expected = {
        f"{FW}.first[1]": {f"{FW}.third[1]"},
        f"{FW}.first": {f"{FW}.third[0]"},
        f"{FW}.keyed[0]": {f'{FW}.keyed["a"]'},
        f"{FW}.keyed[1]": {f"{FW}.keyed[1]"},
        f"{FW}.plain[0]": {f"{FW}.plain"},
        f"{FW}.ping": {f"{FW}.ping", f"{FW}.pong"},
        f"module.old.{FW}.x": {f'module.new["k"].{FW}.y'},
    }
    assert {address: code.destinations(address) for address in expected} == expected
    assert (code.is_forgotten(f"module.kept[0].{FW}.a"), code.is_forgotten(f"{FW}.destroyed")) == (True, False)
    assert (code.is_imported(f'{FW}.keyed["a"]'), code.is_imported(f"{FW}.plain")) == (True, False)


def test_override_json_and_tofu_files(tmp_path):
    in_json = {
        "locals": {"port": 22},
        "resource": {
            FW: {
                "j": {
                    "//": "A comment.",
                    "count": "${1}",
                    "name": '${lookup({}, "a", "b")}\\n',
                    "allow": {"protocol": "tcp", "ports": ["${local.port}"]},
                    "dynamic": {"deny": {"for_each": [1], "content": {}}},
                    "lifecycle": {"ignore_changes": ["name"]},
                }
            }
        },
    }
    files = {
        "main.tf": "locals {\nn = 1\n}\n" + block("a", "priority = local.n", 'name = "a"', "allow {}", "allow {}"),
        "a_override.tf": "locals {\nn = 2\n}\n" + block("a", 'allow {\nprotocol = "udp"\n}'),
        "more.tf.json": in_json,
        "t.tf": block("t", "priority = 1"),
        "t.tofu": block("t", "priority = 2"),
        "windows.tf": block("w", "priority = 1", "description = <<E\na\nE").replace("\n", "\r\n"),
    }
    code = code_of(tmp_path, files)
    assert {address: code.instance(address).attributes for address in code.addresses} == {
        f"{FW}.a": {"priority": 2, "name": "a", "allow": [{"protocol": "udp"}]},
        f"{FW}.j[0]": {"name": "b\\n", "allow": [{"protocol": "tcp", "ports": ["22"]}], "deny": UNKNOWN},
        f"{FW}.t": {"priority": 2},
        f"{FW}.w": {"priority": 1, "description": UNKNOWN},
    }
    assert str(code.source(f"{FW}.a", ("priority",)).location) == "a_override.tf:2"
    assert str(code.source(f"{FW}.j[0]", ("allow", 0, "ports", 0)).location) == "more.tf.json:3"


@pytest.mark.parametrize(
    ("source", "version", "is_current"),
    [
        ("acme/net/google", "~> 9.1", True),
        ("acme/net/google", ">= 9, < 10.0.0", True),
        ("acme/net/google", "~> 9.1.0", False),
        ("acme/net/google", "9.3.0", False),
        ("acme/net/google//modules/vpc", "9.2.0", False),
        ("acme/net/google?ref=v2", "", False),
    ],
)
def test_an_outdated_copy_of_a_module_is_unknown(tmp_path, source, version, is_current):
    installed = {"Key": "m", "Source": "example.com/acme/net/google", "Version": "9.2.0", "Dir": ".terraform/modules/m"}
    files = {
        "main.tf": module("m", f'version = "{version}"', source=source),
        ".terraform/modules/modules.json": {"Modules": [installed]},
        ".terraform/modules/m/main.tf": block("a"),
    }
    code = code_of(tmp_path, files)
    assert code.declares(f"module.m.{FW}.a") is (is_current or None)
    assert ["terraform init" in note for note in code.values.notes] == ([] if is_current else [True])


def test_what_comes_from_a_secret_is_marked(tmp_path):
    uses = [
        "var.secret.a",
        '"x${var.secret.a}"',
        'upper(lookup(var.secret, "a"))',
        'merge(var.secret, { b = "b" }).a',
        'join(",", [for v in var.secret : v])',
        "keys(var.secret)[0]",
        'var.secret.a == "s" ? "y" : "n"',
        '{ s = "y" }[var.secret.a]',
        'tolist(toset([sensitive("s")]))[0]',
        'flatten([sensitive(["s"])])[0]',
        "try(var.secret.a, 1)",
    ]
    inner = 'variable "secret" {\ntype = map(string)\nsensitive = true\n}\n'
    inner += "".join(block(f"r{i}", f"description = {use}", 'name = "n"') for i, use in enumerate(uses))
    inner += block("keyed", "for_each = var.secret") + block("nested", "allow {\nports = [1, var.secret.a]\n}")
    code = code_of(tmp_path, {"main.tf": module("m", 'secret = { a = "s" }'), "m/main.tf": inner})
    for i, use in enumerate(uses):
        instance = code.instance(f"module.m.{FW}.r{i}")
        assert (type(instance.attributes["description"]), instance.sensitive) == (str, {"description"}), use
    assert code.instance(f"module.m.{FW}.nested").sensitive == {"allow.ports"}
    assert code.keys[f"module.m.{FW}.keyed"] is None


def test_a_source_is_where_the_value_is_written_and_knows_its_users(tmp_path):
    main = 'locals {\nall = {\nown = 1\nteam = "ops"\n}\n}\n' + module("m", "priority = local.all.own", 'name = "n"')
    main += block("b", 'name = "${local.all.team}-b"', kind="random_id") + block("a", "description = local.all.team")
    inner = 'variable "priority" {}\nvariable "name" {}\nvariable "off" {\ndefault = true\n}\n'
    inner += block("a", "priority = var.priority", "name = var.name", "disabled = var.off", 'network = "${var.name}-x"')
    code, address = code_of(tmp_path, {"main.tf": main, "m/main.tf": inner}), f"module.m.{FW}.a"
    sources = {name: code.source(address, (name,)) for name in code.instance(address).attributes}
    assert {name: (str(s.location), s.name, s.module, s.is_literal) for name, s in sources.items()} == {
        "priority": ("main.tf:3", "local.all", "", True),
        "name": ("main.tf:10", "module.m.name", "", True),
        "disabled": ("m/main.tf:4", "var.off", "module.m", True),
        "network": ("m/main.tf:10", "", "module.m", False),
    }
    assert [name for name, source in sources.items() if not source.is_whole] == ["priority"]
    assert code.values.users(sources["priority"]) == {address}
    assert code.values.users(code.source(f"{FW}.a", ("description",))) == {f"{FW}.a", "random_id.b"}
    assert code.source(address, ("description",)) is None


def test_users_are_found_through_outputs_and_for_a_value_in_an_override_file(tmp_path):
    files = {
        "main.tf": module("m") + module("n", "text = module.m.text", source="./n"),
        "m/main.tf": module("in", source="./in") + 'output "text" {\nvalue = module.in.text\n}\n',
        "m/in/main.tf": 'locals {\ntext = "x"\n}\noutput "text" {\nvalue = local.text\n}\n'
        + block("a", "description = local.text"),
        "n/main.tf": 'variable "text" {}\n' + block("a", "count = 2", "description = var.text"),
        "n/override.tf": block("a", "priority = 1"),
    }
    code, inner = code_of(tmp_path, files), f"module.m.module.in.{FW}.a"
    both = [f"module.n.{FW}.a[{i}]" for i in range(2)]
    assert code.values.users(code.source(inner, ("description",))) == {inner, *both}
    assert code.values.users(code.source(both[0], ("priority",))) == {*both}


def test_a_for_each_that_is_empty_in_one_instance_of_a_module_is_not_in_another(tmp_path):
    inner = 'variable "all" {}\n' + block("a", "for_each = var.all") + block("b", "for_each = var.all")
    main = module("m", "all = {}") + module("n", "all = { k = 1 }") + module("o", "all = {}")
    code = code_of(tmp_path, {"main.tf": main, "m/main.tf": inner})
    assert sorted(code.addresses) == [f'module.n.{FW}.{name}["k"]' for name in "ab"]


def doubling(first, step, times=30):
    return [f"l{times} = {first}", *(f"l{i} = {step.replace('@', f'local.l{i + 1}')}" for i in range(times))]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["l0 = try(local.l1, 1)", "l1 = local.l0"], "main.tf:2: local.l0 depends on itself"),
        (doubling('"ab"', '"${@}${@}"'), "50,000 elements"),
        (doubling("[1]", "[@, @]"), "50,000 elements"),
        (doubling('"aa"', 'replace(@, "a", @)', 20), "50,000 elements"),
        (doubling("1", "@", 500), "100 levels"),
        ([f"l0 = {'[' * 150}{']' * 150}"], "100 levels"),
        (["r = range(1000)", "l0 = [for a in local.r : [for b in local.r : 1 if false]]"], "5,000 steps"),
        (["r = range(60)", "l0 = [for a in local.r : [for b in local.r : 1 if false]]"], "3,000 steps"),
    ],
)
def test_locals_without_end_give_one_note(tmp_path, monkeypatch, lines, cause):
    if limit := {"5,000 steps": "MOST_STEPS", "3,000 steps": "MOST_STEPS_AT_ONCE"}.get(cause):
        monkeypatch.setattr(f"driftd.terraform.code.evaluation.expressions.{limit}", int(cause[0]) * 1000)
    code = code_of(tmp_path, {"main.tf": "locals {\n" + "\n".join(lines) + "\n}\n" + block("a", "name = local.l0")})
    assert code.instance(f"{FW}.a").attributes == {"name": UNKNOWN}
    (note,) = code.values.notes
    assert cause in note


def test_many_locals_without_end_take_little_more_than_one(tmp_path, monkeypatch):
    monkeypatch.setattr("driftd.terraform.code.evaluation.expressions.MOST_STEPS_AT_ONCE", 16_000)
    monkeypatch.setattr("driftd.terraform.code.evaluation.expressions.MOST_STEPS", 40_000)
    lines = "".join(f"l{i} = [for a in range(999) : [for b in range(999) : 1 if false]]\n" for i in range(6))
    code = code_of(tmp_path, {"main.tf": f"locals {{\n{lines}}}\n" + block("a", 'name = "a"')})
    assert ["local.l0" in note for note in code.values.notes] == [True]
    assert code.instance(f"{FW}.a").attributes == {"name": "a"}


def test_a_huge_count_is_unknown(tmp_path):
    code = code_of(tmp_path, {"main.tf": block("a", "count = 1e12")})
    assert code.declares(f"{FW}.a[0]") is None
    assert "limit" in code.values.notes[0]


def test_a_scan_notes_a_circle_of_locals(estate):
    estate.vm("vm")
    main = "locals {\na = local.b\nb = local.a\n}\n" + block("vm", kind="google_compute_instance")
    assert scan_repository(estate, {"main.tf": main}).notes == (
        "main.tf:2: local.a depends on itself, so what depends on it is not compared with state.",
    )
