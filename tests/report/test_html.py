import base64
import hashlib
import shlex
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlsplit

import pytest

from driftd.model.actions import Action, Result
from driftd.model.advice import Advice, Option
from driftd.model.changes import Change
from driftd.model.findings import Finding, LastWrite, Severity, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.memory import Ended
from driftd.model.refs import Ref
from driftd.model.report import Coverage, Report, StateInfo
from driftd.report.html import CONTENT_SECURITY_POLICY, Past, StatusPage, render
from driftd.runtime.escaping import printable
from tests.estate import REGION

SCANNED = datetime(2026, 1, 15, 9, 30, 0, 250000, tzinfo=UTC)
NOW = SCANNED + timedelta(minutes=3)
DENIED = Gap(Reason.PERMISSION_DENIED, "Grant compute.disks.list.", project="acme", collection="disks")
HOSTILE = "\"'></title><script>alert(1)</script><img src=x>{{7*7}}\x1b\r\n\u202e\udcff"


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def raw(self):
        return "".join(child if isinstance(child, str) else child.raw for child in self.children)

    @property
    def text(self):
        return " ".join(self.raw.split())

    def descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def names(self):
        classes = self.attributes.get("class", "").split()
        return {self.tag, f"#{self.attributes.get('id')}", *(f".{name}" for name in classes)}

    def all(self, name):
        """The descendants with this ``tag``, ``#id`` or ``.class``."""
        return [element for element in self.descendants() if name in element.names()]

    def one(self, name):
        (element,) = self.all(name)
        return element


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document", {})]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in ("meta", "link", "input", "br"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(text):
    parser = Parser()
    parser.feed(text)
    (document,) = parser.open
    return document


def served(report, **query):
    return parse(StatusPage(report).render(query, NOW))


def stand_alone(report):
    return parse(render(report))


both_forms = pytest.mark.parametrize("page_of", [served, stand_alone])


def finding(name="vm", project="acme", advice="Put it back.", commands=(), snippet=None, **fields):
    parts = Advice(undo=Option(advice, commands), keep=Option("Write this.", hcl=snippet) if snippet else Option())
    usual = {"check": "label-drift", "severity": Severity.WARNING, "summary": "Drifted.", "advice_parts": parts}
    return Finding(resource=Ref.of(project, "zones/z-a", "instances", name), **usual | fields)


def report_of(*findings, **fields):
    usual = {
        "states": (StateInfo("prod.tfstate", "main", 7),),
        "coverage": Coverage({"acme": {"google_compute_instance": 2}}, {"google_storage_bucket": 3}, {}),
        "gaps": (),
        "notes": (),
    }
    return Report(
        started_at=SCANNED, duration_seconds=1, findings=findings, checks={}, api_requests={}, **usual | fields
    )


def unlike(name, *more, **fields):
    """A finding that belongs to no mass edit."""
    return finding(name, *more, summary=f"{name} drifted.", **fields)


def listed(page):
    return [card.one("h3").text.split()[0] for card in page.all("article")]


def query_of(link):
    return dict(parse_qsl(urlsplit(link.attributes["href"]).query))


def test_a_clean_scan_says_so_and_when_it_ran():
    verdict = served(report_of()).one("#verdict")
    assert ".clean" in verdict.names()
    assert verdict.text.startswith(
        "No drift found in 2 resources; 3 were not compared. Scanned 3 minutes ago, at 2026-01-15 09:30:00 UTC Complete"
    )


@both_forms
@pytest.mark.parametrize(
    ("report", "words"),
    [
        (report_of(gaps=(DENIED,)), "Incomplete: there may be drift"),
        (report_of(gaps=(replace(DENIED, accepted=True),)), "Complete but for 1 accepted gap"),
        (report_of(coverage=Coverage({}, {}, {})), "Nothing was compared"),
        (report_of(finding(status=Status.ABSORBED)), "1 absorbed"),
        (report_of(finding(status=Status.PROVISIONAL)), "1 provisional"),
    ],
)
def test_a_scan_that_leaves_doubt_never_looks_clean(page_of, report, words):
    page = page_of(report)
    assert words in page.one("#verdict").text
    assert not page.all(".clean")
    assert "No drift found" not in page.text


def test_before_the_first_scan_nothing_is_claimed():
    page = parse(StatusPage(None, notice="Simulated.").render({"severity": "info"}, NOW))
    assert page.one("h1").text == "Waiting for the first scan."
    assert page.one(".notice").text == "Simulated."
    assert not page.all("#findings")


def test_a_first_scan_that_failed_says_why():
    page = parse(StatusPage(None, failure="No credentials.").render({}, NOW))
    assert page.one("#verdict").text.startswith("The latest scan failed. No credentials. No scan has succeeded yet")


@pytest.mark.parametrize("failure", ["Disk full.", ""])
@pytest.mark.parametrize("names", [[], ["vm"]])
def test_after_a_failure_the_older_report_is_marked_as_old(failure, names):
    page = parse(StatusPage(report_of(*map(finding, names)), failure=failure).render({}, NOW))
    assert page.one("head").one("title").text == "driftd: The latest scan failed."
    assert page.one("#verdict").text == f"The latest scan failed. {failure}".strip()
    assert page.one("#old").text.startswith("Old result")
    assert listed(page) == names
    assert not page.all(".clean")


@both_forms
def test_gaps_come_first_and_accepted_ones_last_among_them(page_of):
    page = page_of(report_of(finding(), gaps=(Gap(Reason.TIMEOUT, "Slow.", accepted=True), DENIED), notes=("Mind.",)))
    order = [section.attributes["id"] for section in page.all("section")]
    assert order == ["verdict", "gaps", "trend", "findings", "coverage"]
    assert [gap.text for gap in page.one("#gaps").all("li")] == [
        "permission-denied acme · disks Grant compute.disks.list.",
        "timeout accepted Slow.",
    ]
    assert all(words in page.one("#coverage").text for words in ("Mind.", "3 google_storage_bucket", "prod.tfstate"))


@both_forms
def test_a_finding_shows_both_values_and_a_command_that_can_be_pasted(page_of):
    command = ("terraform", "apply", '-target=a.b["x  y"]', "")
    card = page_of(report_of(finding(changes=(Change("labels.env", "prod", None),), commands=(command,)))).one(
        "article"
    )
    assert [cell.text for cell in card.all("td")] == ["prod", "(absent)"]
    assert "Put it back." in card.one(".advice").text
    assert card.one("pre").raw == shlex.join(command)


def test_the_member_that_differs_is_named_even_in_a_long_list():
    ranges = tuple(f"10.0.{n}.0/24" for n in range(20))
    change = Change("source_ranges", (*ranges, "10.9.0.0/16"), (*ranges, "0.0.0.0/0"))
    card = served(report_of(finding(changes=(change,)))).one("article")
    assert [line.text for line in card.one(".set").all("p")] == ["added: 0.0.0.0/0", "removed: 10.9.0.0/16"]


@both_forms
def test_a_set_that_only_grew_does_not_seem_to_have_been_empty(page_of):
    card = page_of(report_of(finding(changes=(Change("source_ranges", (), ("0.0.0.0/0",)),)))).one("article")
    assert card.one("table").text == "FieldIn the cloud source_ranges added: 0.0.0.0/0"


@both_forms
def test_backticks_in_advice_become_code(page_of):
    advice = page_of(report_of(finding(advice="Run `terraform <apply>` or `x`."))).one(".advice")
    assert [code.text for code in advice.all("code")] == ["terraform <apply>", "x"]
    assert "`" not in advice.text


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (-5, "0 seconds"),
        (59, "59 seconds"),
        (60, "1 minute"),
        (7199, "119 minutes"),
        (7200, "2 hours"),
        (3e5, "3 days"),
    ],
)
def test_age_counts_from_first_seen(seconds, words):
    page = served(report_of(finding(first_seen=NOW - timedelta(seconds=seconds))))
    assert page.one(".age").text.removeprefix("new ") == f"open {words} old"


def test_without_a_ledger_there_is_no_age_and_no_plot():
    page = served(report_of(finding()))
    assert page.one(".age").text == "open"
    assert "--ledger" in page.one("#trend").text
    assert not page.all("svg")


def test_last_seen_shows_only_when_it_is_older_than_the_scan():
    times = (SCANNED, SCANNED.replace(microsecond=0), SCANNED - timedelta(hours=1))
    page = served(report_of(*(unlike(f"vm-{n}", last_seen=time) for n, time in enumerate(times))))
    assert [[note.text for note in card.all(".aside")] for card in page.all("article")] == [
        [],
        [],
        ["Not confirmed by this scan. Last seen 2026-01-15 08:30:00 UTC."],
    ]


MIXED = report_of(
    finding("quiet", severity=Severity.CRITICAL, status=Status.IGNORED),
    finding("hidden", status=Status.ABSORBED),
    finding("db", "shop", address="module.Data.vm", changes=(Change("labels.env", "prod", "staging"),)),
    finding("gone", check="resource-missing", severity=Severity.CRITICAL),
)


def test_a_huge_report_is_served_light_and_says_what_is_left_out():
    report = report_of(
        *(unlike(f"vm-{n}") for n in range(10_000)),
        gaps=(DENIED,) * 2000,
        states=(StateInfo("s", None, None),) * 2000,
    )
    text = StatusPage(report).render({}, NOW)
    assert len(text.encode()) < 150_000
    page = parse(text)
    assert page.one("#shown").text == "Showing 1\N{EN DASH}50 of 10,000"
    assert all("And 1,900 more" in page.one(part).text for part in ("#gaps", "#coverage"))


def test_the_file_shows_everything_without_a_script_or_a_server():
    page = stand_alone(report_of(*(unlike(f"vm-{n}") for n in range(120)), gaps=(DENIED,) * 120))
    assert len(page.all("article")) == len(page.one("#gaps").all("li")) == 120
    assert [element.tag for element in page.descendants() if "hidden" in element.attributes] == ["form", "p"]
    targets = {f"#{element.attributes.get('id')}" for element in page.descendants()}
    assert {link.attributes["href"] for link in page.all("a") if "rel" not in link.attributes} <= targets


def test_the_ended_list_counts_what_it_leaves_out():
    ended = {str(n): Ended(str(n), NOW, "label-drift", Severity.WARNING, "vm", "acme", None, "") for n in range(304)}
    section = parse(StatusPage(report_of(), past=Past(ended=ended)).render({}, NOW)).one("#ended")
    assert (len(section.all("li")), "And 204 more" in section.text) == (100, True)


def report_holding(text):
    # A lone surrogate comes from a file name that is not UTF-8, so a resource path cannot hold one.
    project = text.encode(errors="ignore").decode()
    pool = Ref.of(text, REGION, "targetPools", text)
    fields = dict.fromkeys(("summary", "advice", "address", "source"), text)
    changes = (Change(text, (text, "a"), ("a",)),)
    writes = (LastWrite(text, NOW, text, text),)
    return report_of(
        finding(
            "vm", project, check="target-pool-detached", related=(pool,), changes=changes, commands=((text,),), **fields
        ),
        *(finding(f"{n}{project}", project, summary=text, changes=changes, changed_by=writes) for n in range(3)),
        gaps=(Gap(Reason.TIMEOUT, text, text, text, text),),
        notes=(text,),
        states=(StateInfo(text, text, 1),),
        coverage=Coverage({text: {text: 1}}, {text: 1}, {text: 1}),
        front_ends={pool: (pool,)},
    )


def past_holding(text):
    fields = dict.fromkeys(("id", "action", "message", "guard"), text)
    write = Action(finding_id="id", resource=Ref(text), result=Result.DONE, time=NOW, **fields)
    return Past([write], {"id": Ended("id", NOW, text, Severity.INFO, text, text, text, text)})


@pytest.mark.parametrize(
    "text_of",
    [
        lambda text: render(report_holding(text)),
        lambda text: StatusPage(report_holding(text), failure=text, notice=text).render({}, NOW),
        lambda text: StatusPage(report_holding(text), poll_problem=text).render({}, NOW),
        lambda text: StatusPage(MIXED).render(dict.fromkeys(("q", "check", "project", "page", "seen"), text), NOW),
        lambda text: StatusPage(None, past=past_holding(text)).render({"q": "id"}, NOW, text),
    ],
    ids=["file", "served", "polls", "query", "past"],
)
def test_outside_text_stays_text(text_of):
    def shape(text):
        return [(element.tag, list(element.attributes)) for element in parse(text).descendants()]

    text = text_of(HOSTILE)
    assert shape(text) == shape(text_of("plain"))
    assert text.replace("\n", "").isprintable()
    assert printable(HOSTILE) in parse(text).raw


@both_forms
def test_the_policy_allows_exactly_what_is_inlined(page_of):
    page = page_of(MIXED)
    (meta,) = (m.attributes["content"] for m in page.all("meta") if "http-equiv" in m.attributes)
    assert f"{meta}; frame-ancestors 'none'" == CONTENT_SECURITY_POLICY
    assert meta.startswith("default-src 'none';")
    assert "unsafe" not in meta
    for element in (page.one("style"), *page.all("script")):
        digest = base64.b64encode(hashlib.sha256(element.raw.encode()).digest()).decode()
        assert f"{element.tag}-src 'sha256-{digest}'" in meta
    assert not any({"style", "src"} & element.attributes.keys() for element in page.descendants())
