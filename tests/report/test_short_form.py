"""The default table says a general thing once, and says enough about what it must mask."""

import shlex

import pytest

from driftd.model.changes import Change
from driftd.report import groups, table
from driftd.sim import Simulator
from tests.estate import read_json, scan
from tests.report.test_html import finding, report_of
from tests.report.test_terminal import CASES, INLINE, bad_week, flat


def test_the_reason_for_a_warning_is_given_once(tmp_path):
    report = bad_week(tmp_path)
    warned = [w for each in report.findings for w in each.advice_parts.warnings if hasattr(w, "reason")]
    short, full = (flat(table.render(report, details=details)) for details in (False, True))
    assert len(warned) > len({warning.reason for warning in warned})
    for warning in warned:
        assert (warning.brief in short, short.count(warning.reason), warning in short) == (True, 1, False)
        assert warning in full


def test_one_command_repairs_a_mass_edit_and_nothing_else(driftd, estate):
    vms = [estate.vm(f"vm-{number}", env="prod") for number in range(8)]
    for vm in vms:
        estate.world[vm]["labels"] = {"env": "odd" if vm == vms[0] else "dev"}
    shown = driftd("scan", "--state", estate.save(), "--endpoint", estate.sim.url).out.replace("\\\n", "")
    _, command = (shlex.split(line)[2:] for line in shown.splitlines() if line.startswith("  fix "))
    driftd(*command, "--yes")
    assert [estate.world[vm]["labels"]["env"] for vm in vms] == ["odd"] + ["prod"] * 7
    assert "--format json" not in shown


def test_a_large_edit_has_one_example_and_the_flags_for_the_rest(estate):
    for number in range(11):
        estate.world[estate.vm(f"vm-{number}", env="prod")]["labels"] = {"env": "dev"}
    report = estate.scan()
    [(_, [group])] = groups.sections(report)
    fix = group.options[0]
    assert ([command.count("--finding") for command in fix.commands], "--max-actions 11" in fix.rest) == ([1], True)
    assert fix.rest in flat(table.render(report))


@pytest.mark.parametrize(("address", "shown"), [(None, "1000"), ("a.b", "expected (absent), actual 1000")])
def test_nothing_is_expected_of_an_unmanaged_resource(address, shown):
    report = report_of(finding(address=address, changes=(Change("priority", None, 1000),)))
    assert f"priority: {shown}\n" in table.render(report)


def test_a_rule_removed_from_a_sensitive_set_is_judged_and_named_by_its_action(driftd):
    state, seen = CASES / "policies/terraform.tfstate", []
    with Simulator(read_json(CASES / "policies/world.json")) as sim:
        for kept in list(sim.world[INLINE]["rules"]):
            sim.world[INLINE]["rules"] = [kept]
            report = scan(sim.url, [state])
            seen += [(each.check, each.severity, each.message.rpartition(". ")[2]) for each in report.findings]
            assert "zzsecret" not in table.render(report, details=True)
    assert seen == [
        ("firewall-widened", "critical", "Removed rules: deny(403)."),
        ("attribute-drift", "warning", "Removed rules: allow."),
    ]
