"""One edit to many resources is told once, and hides nothing that differs."""

import pytest

from driftd.model.advice import Advice, Option
from driftd.model.changes import Change
from driftd.model.findings import Location, Severity
from driftd.report import Format, render, table
from driftd.report.layout import Layout
from tests.report.test_html import finding, report_of
from tests.report.test_writers import write

both_forms = pytest.mark.parametrize("form", [Format.TABLE, Format.MARKDOWN])


def relabelled(number, expected="prod", actual="dev", **fields):
    name = f"vm-{number:03}"
    usual = {
        "address": f"google_compute_instance.{name}",
        "source": "prod.tfstate",
        "changes": (Change("labels.env", expected, actual),),
        "commands": (("gcloud", "update", name),),
    }
    return finding(name, **usual | fields)


def line_with(text, word):
    (line,) = (line for line in text.splitlines() if word in line)
    return line


def in_full(report, form):
    return table.render(report, details=True) if form is Format.TABLE else render(report, form)


def words(report, form):
    return " ".join(render(report, form).replace("`", "").split())


def test_a_label_changed_on_300_vms_takes_a_line_for_each(estate):
    for number in range(300):
        estate.world[estate.vm(f"vm-{number:03}", env="prod")]["labels"] = {"env": "dev"}
    report = estate.scan()
    for form in (Format.TABLE, Format.MARKDOWN):
        text = render(report, form)
        assert (text.count("1 label drifted"), text.count("\n") < 375, "Cut" in text) == (1, True, False)
        assert all(f"{each.id}  {each.resource}  {each.address}\n" in text for each in report.findings)
        assert ("--max-actions 300" if form is Format.TABLE else "for 295 more resources") in text


@both_forms
def test_a_few_resources_keep_all_their_commands_and_hcl(form):
    text = in_full(report_of(*(relabelled(n, snippet=f"import {n}") for n in range(5))), form)
    assert all(f"gcloud update vm-00{n}\n" in text and f"import {n}\n" in text for n in range(5))
    assert "# For google_compute_instance.vm-004: import 4" in " ".join(text.split())
    assert (text.count("Drifted."), "--format json" in text) == (1, False)


@both_forms
@pytest.mark.parametrize(
    "odd",
    [
        {"actual": "hacked"},
        {"severity": Severity.CRITICAL},
        {"advice": "An apply would replace it."},
        {"advice_parts": Advice(("It would be stopped.",), Option("Put it back."))},
        {"summary": "Drifted. It has changed since it was accepted."},
    ],
    ids=lambda odd: next(iter(odd)),
)
def test_a_finding_that_differs_is_told_by_itself_and_first(form, odd):
    text = words(report_of(*map(relabelled, range(20)), relabelled(99, **odd)), form)
    assert text.index("vm-099") < text.index("20 resources") < text.index("vm-000")


def test_secrets_that_differ_are_not_one_edit():
    def script(number, value):
        return relabelled(number, changes=(Change("metadata.startup-script", "old", value).masked(),))

    assert "4 resources" in words(report_of(*(script(n, "new") for n in range(4)), script(9, "odd")), Format.TABLE)


def test_what_is_new_or_changed_since_the_last_scan_is_marked_and_first(estate, timeline):
    vms = [estate.world[estate.vm(f"vm-{number}", env="prod")] for number in range(6)]
    for vm in vms[:5]:
        vm["labels"] = {"env": "dev"}
    timeline.scan()
    vms[4]["labels"], vms[5]["labels"] = {"env": "test"}, {"env": "dev"}
    report = timeline.scan()
    for form in (Format.TABLE, Format.MARKDOWN):
        text = words(report, form)
        order = [text.index(each) for each in ("(changed)", "vm-4", "(new)", "vm-5", "4 resources", "vm-0")]
        assert order == sorted(order)
    assert "label-drift (" not in words(timeline.scan(), Format.TABLE)


@both_forms
def test_each_resource_keeps_what_it_does_not_share(form):
    findings = [relabelled(n, f"was-{n}", source=f"{n}.tfstate", location=Location("main.tf", n)) for n in range(3)]
    text = render(report_of(*findings), form)
    for number, each in enumerate(findings):
        assert line_with(text, each.id).endswith(
            f"main.tf:{number}  {number}.tfstate  expected labels.env: was-{number}"
        )
    assert "(listed with each resource)" in text
    shared = in_full(report_of(*(relabelled(n, location=Location("main.tf", 7)) for n in range(3))), form)
    assert (shared.count("main.tf:7"), shared.count("prod.tfstate")) == (1, 1)


@both_forms
def test_resources_are_listed_by_their_last_writer(form):
    by_bob = [
        relabelled(n, changed_by=(write("bob", minutes_ago=n), write(f"ci{n % 2}", minutes_ago=9))) for n in range(3)
    ]
    others = [relabelled(7, changed_by=(write("eve"),)), relabelled(8, changed_by=()), relabelled(9)]
    text = words(report_of(*by_bob, *others), form).replace("text ", "")
    assert f"1, last written by eve (setLabels) at 2026-01-15 09:12 UTC. {others[0].id}" in text
    assert f"1, to which the change feed shows no write. {others[1].id}" in text
    assert f"from 2026-01-15 09:10 to 2026-01-15 09:12 UTC. Earlier by ci0 and ci1. {by_bob[0].id}" in text
    assert text.index("eve") < text.index("bob")


@both_forms
def test_advice_that_names_a_block_says_whose_it_is(form):
    findings = [relabelled(n, advice_parts=Advice(keep=Option("Edit it.", place=f"a.b{n}"))) for n in range(3)]
    assert "For vm-000, and likewise the rest: Edit it. The block is a.b0." in words(report_of(*findings), form)


@pytest.mark.parametrize(("details", "listed"), [(False, 10), (True, 40)])
def test_a_terminal_lists_ten_resources_of_a_mass_edit_and_counts_the_rest(details, listed):
    report = report_of(*map(relabelled, range(40)))
    text = "\n".join(line.plain for line in table.lines(report, Layout(120, is_terminal=True), details=details))
    assert text.count("/instances/vm-") == listed
    assert ("Add --details for the other 30 resources." in text) is not details


def test_the_page_says_what_it_counts_for_each_writer():
    report = report_of(*(relabelled(number, changed_by=(write("eve"),)) for number in range(4)))
    assert "4 resources, last written by eve" in render(report, Format.HTML)
