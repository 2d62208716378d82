"""How the page orders, groups and marks its findings."""

from dataclasses import replace
from datetime import timedelta

from driftd.model.changes import Change
from driftd.model.findings import LastWrite, Raised, Severity, Status
from tests.report.test_html import NOW, both_forms, finding, listed, query_of, report_of, served, unlike

DEV = (Change("labels.env", "prod", "dev"),)
DISKS = [finding(f"d-{n}", "far" if n < 60 else "acme", changes=DEV) for n in range(300)]
VM = finding("vm", changes=(Change("labels.team", "a", "b"),))


@both_forms
def test_a_mass_edit_is_one_entry_that_opens_to_its_resources(page_of):
    entries = [each for each in page_of(report_of(*DISKS, VM)).one("#findings").children if "article" in _names(each)]
    assert [each.all("h3")[0].text for each in entries] == ["300 resources label-drift", "vm label-drift"]
    assert "d-99 " in entries[0].one("details").text
    assert "open" not in entries[0].one("details").attributes


def _names(child):
    return () if isinstance(child, str) else child.names()


def test_an_edits_link_lists_its_findings_under_the_same_filters_even_after_some_are_repaired():
    entry = served(report_of(*DISKS, VM), project="far").one(".edit")
    link = entry.all("a")[-1]
    assert link.text == "Show all 60 in full"
    page = served(report_of(*DISKS[1:], VM), **query_of(link), page="2")
    assert listed(page) == [f"d-{n}" for n in range(51, 60)]


def test_an_edit_is_split_by_status_and_a_few_matches_are_cards():
    report = report_of(*DISKS[:20], replace(DISKS[20], status=Status.ABSORBED))
    assert (listed(served(report)), listed(served(report, q="d-19"))) == (["20", "d-20"], ["d-19"])


def test_pages_count_findings_though_an_edit_takes_one_place():
    report = report_of(*DISKS, *(unlike(f"vm-{n}") for n in range(60)))
    shown = [served(report, page=page).one("#shown").text for page in "12"]
    assert shown == ["Showing 1\N{EN DASH}349 of 360", "Showing 350\N{EN DASH}360 of 360"]


def raised(name, minutes, severity=Severity.CRITICAL):
    time = NOW - timedelta(minutes=minutes)
    return unlike(name, severity=severity, first_seen=NOW - timedelta(days=1), raised=Raised(time, time))


def test_the_newest_of_a_severity_is_first_and_is_marked_while_it_is_new():
    page = served(report_of(raised("old", 60), raised("mild", 1, Severity.WARNING), raised("fresh", 2)))
    marks = [bool(card.all("mark")) for card in page.all("article")]
    assert (listed(page), marks) == (["fresh", "old", "mild"], [True, False, True])


def test_a_tab_is_told_of_the_critical_findings_since_it_opened_whatever_its_filters():
    seen = served(report_of(raised("old", 60))).one("body").attributes["data-newest"]
    later = report_of(raised("old", 60), raised("a", 3), raised("b", 2), raised("mild", 1, Severity.WARNING))
    assert served(later, seen=seen, severity="info").one("#news").text == "2 new critical findings: b, a Dismiss"
    assert served(later).all("#news") == []


def test_a_card_leads_with_the_write_that_fits_its_change():
    writes = (LastWrite("ann", NOW, "start"), LastWrite("bob", NOW, "setLabels"))
    card = served(report_of(finding(changes=DEV, changed_by=writes))).one("article")
    assert [line.text.split()[0] for line in card.one(".writes").all("li")] == ["bob", "ann"]
