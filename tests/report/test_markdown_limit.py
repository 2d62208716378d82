import pytest
from markdown_it import MarkdownIt

from driftd.model.actions import Action, Result
from driftd.model.changes import Change
from driftd.model.findings import Severity, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.report import Coverage
from driftd.report import Format, render
from tests.report.test_groups import line_with, relabelled
from tests.report.test_html import SCANNED, finding, report_of
from tests.report.test_writers import write

HUGE = "@`長" * 25_000
CRITICAL = finding("gone", check="resource-missing", severity=Severity.CRITICAL, advice="Create it again.")


def repair(number, result=Result.REFUSED):
    fields = {"action": "restore-labels", "resource": CRITICAL.resource, "message": "Too many.", "time": SCANNED}
    return Action(id=f"repair-{number}", finding_id="f", result=result, **fields)


def gaps(number):
    return tuple(Gap(Reason.TIMEOUT, f"List {n} was too slow. " * 4) for n in range(number))


LONG = {
    "one edit": lambda: report_of(CRITICAL, *map(relabelled, range(900))),
    "many edits": lambda: report_of(CRITICAL, *(relabelled(n, actual=str(n)) for n in range(900))),
    "many writers": lambda: report_of(CRITICAL, *(relabelled(n, changed_by=(write(str(n)),)) for n in range(500))),
    "a value": lambda: report_of(CRITICAL, relabelled(1, actual=HUGE)),
    "names": lambda: report_of(CRITICAL, finding(HUGE, summary=HUGE), *(relabelled(n, address=HUGE) for n in range(3))),
    "fields": lambda: report_of(CRITICAL, finding(changes=tuple(Change(f"f{n}" * 9, 1, 2) for n in range(2000)))),
    "everything": lambda: report_of(
        CRITICAL,
        *(relabelled(n, actual=str(n // 4)) for n in range(900)),
        gaps=gaps(900),
        notes=(HUGE, *["A note. " * 20] * 500),
        actions=tuple(map(repair, range(900))),
        coverage=Coverage({}, {HUGE: 1}, {}),
    ),
}


@pytest.mark.parametrize("report", LONG.values(), ids=LONG)
def test_a_long_report_is_cut_and_keeps_its_verdict_its_worst_finding_and_its_footer(report):
    text = render(report(), Format.MARKDOWN)
    assert len(text.encode()) < 60_000
    _, verdict, notice, *_, footer = text.split("\n\n")
    assert "1 critical" in verdict
    assert notice.startswith("**Cut to stay under 60,000 characters.** Left out: ")
    assert "Create it again." in text
    assert footer.startswith(("Compared ", "Read 1 state "))
    assert text.count("<details>") == text.count("</details>")
    assert MarkdownIt().parse(text)[-1].type == "paragraph_close"


@pytest.mark.parametrize("name", ["one edit", "many edits"])
def test_the_notice_counts_what_is_not_named_and_the_room_is_used(name):
    report = LONG[name]()
    text = render(report, Format.MARKDOWN)
    unnamed = sum(each.id not in text for each in report.findings)
    assert f"Left out: {unnamed} warning findings" in line_with(text, "**Cut")
    assert len(text) > 55_000


def test_a_mass_edit_does_not_crowd_out_a_later_finding():
    last = finding("last", severity=Severity.INFO, advice="Look at this too.")
    assert "Look at this too." in render(report_of(*map(relabelled, range(900)), last), Format.MARKDOWN)


def test_info_findings_do_not_crowd_out_an_absorbed_one():
    noise = (relabelled(n, actual=str(n), severity=Severity.INFO) for n in range(700))
    absorbed = finding("hidden", severity=Severity.CRITICAL, status=Status.ABSORBED, advice="Look at this too.")
    assert "Look at this too." in render(report_of(*noise, absorbed), Format.MARKDOWN)


def test_a_write_that_was_made_outlasts_those_that_were_refused():
    text = render(report_of(actions=(*map(repair, range(900)), repair("made", Result.DONE))), Format.MARKDOWN)
    assert "repair-made" in text
    assert f"Left out: {901 - text.count('`repair-')} repairs." in text


def test_what_fits_is_not_cut():
    assert "Cut" not in render(report_of(CRITICAL, gaps=gaps(400)), Format.MARKDOWN)
