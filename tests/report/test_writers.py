import io
import json
from datetime import datetime, timedelta
from importlib.resources import files

import jsonschema
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from driftd.model.findings import LastWrite
from driftd.report import Format, render, table
from driftd.report.writers import NO_WRITES, sentence
from driftd.runtime.escaping import printable
from tests.estate import read_json
from tests.report.test_html import both_forms, finding, listed, parse, report_of, served

WRITTEN = datetime.fromisoformat("2026-01-15T01:12:30-08:00")
FOR_PEOPLE = [Format.TABLE, Format.MARKDOWN, Format.HTML]
HOSTILE = [
    "\"'></bdi><script>document.title='forged'</script>{{7*7}}",
    "<img src=x><!-- &lt;",
    "**a** [b](https://x.example) ![c](d) www.x.example",
    "[bold red]a[/] [link=https://x.example]b[/link] :smile:",
    "\x1b[2J\x1b]8;;https://x.example\x07\x9b\0",
    "a\r\n\n# forged\n- item",
    "@team #1",
    "`a`` <b> ```",
    "a | b\\",
    "\u202egro.elpmaxe\u2066\u2028\udcff",
    "x" * 10_000,
    "長い" * 5_000,
]
each_hostile = pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))


def write(principal="bob@example.com", operation="setLabels", tool=None, minutes_ago=0):
    return LastWrite(principal, WRITTEN - timedelta(minutes=minutes_ago), operation, tool)


def written_by(text):
    return report_of(finding(changed_by=(write(text, text, text), write(f"{text}2"))))


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (write(), "bob@example.com (setLabels)"),
        (write(tool="gcloud"), "bob@example.com (setLabels, with gcloud)"),
        (write(tool="driftd"), "bob@example.com (setLabels, driftd's own repair or undo)"),
        (write(None, "recreate", "mig"), "an unnamed caller (recreate, for a MIG)"),
        (write("", "", ""), "an unnamed caller (unknown operation)"),
    ],
)
def test_the_newest_write_is_told_in_utc(last, words):
    assert sentence([last, last]) == f"Last written by {words} at 2026-01-15 09:12 UTC."


def test_other_writers_are_named_once_each():
    writes = [write(), write("al"), write(), write(None), write("al")]
    assert sentence(writes).endswith("UTC. Earlier by al and an unnamed caller.")


def test_a_repair_is_told_apart_from_other_writes_by_its_account():
    assert sentence([write("ci", tool="driftd"), write("ci")]).endswith("Earlier by ci.")
    assert sentence([write("ci"), write("ci", tool="driftd")]).endswith("Earlier by driftd.")


def test_a_long_principal_keeps_both_ends():
    text = sentence([write(f"principal://{'x' * 500}/subject/alice")])
    assert "principal://x" in text
    assert "x/subject/alice" in text
    assert len(text) < 300


def test_json_tells_writes_from_none_from_not_read():
    feeds = [(write(tool="gcloud"), write(None, minutes_ago=60)), (), None]
    data = json.loads(render(report_of(*(finding(changed_by=each) for each in feeds)), Format.JSON))
    jsonschema.validate(data, read_json(files("driftd.report") / "report.schema.json"))
    assert [each["changed_by"] for each in data["findings"]] == [
        [
            {
                "principal": "bob@example.com",
                "time": "2026-01-15T09:12:30Z",
                "operation": "setLabels",
                "tool": "gcloud",
            },
            {"principal": None, "time": "2026-01-15T08:12:30Z", "operation": "setLabels", "tool": None},
        ],
        [],
        None,
    ]


@pytest.mark.parametrize("form", FOR_PEOPLE)
@pytest.mark.parametrize(("writes", "said"), [((write(),), ["written by"]), ((), [NO_WRITES]), (None, [])])
def test_people_are_told_of_writes_or_of_none_and_nothing_of_an_unread_feed(form, writes, said):
    report = report_of(finding(changed_by=writes))
    text = table.render(report, details=True) if form is Format.TABLE else render(report, form)
    assert [words for words in ("written by", NO_WRITES) if words.lower() in text.lower()] == said


@both_forms
def test_the_page_lists_every_write(page_of):
    writes = tuple(write(f"user-{n}", tool="console", minutes_ago=n) for n in range(5))
    assert [item.text for item in page_of(report_of(finding(changed_by=writes))).one(".writes").all("li")] == [
        f"user-{n} (setLabels, in the console) at 2026-01-15 09:{12 - n:02}:30 UTC" for n in range(5)
    ]


def test_the_pages_search_finds_any_of_the_principals():
    report = report_of(finding("a", changed_by=(write(None), write("Alice@example.com"))), finding("b"))
    assert listed(served(report, q="alice@")) == ["a"]


@each_hostile
def test_json_keeps_the_feeds_text_whole(text):
    output = render(written_by(text), Format.JSON)
    last = json.loads(output)["findings"][0]["changed_by"][0]
    assert last["principal"] == last["operation"] == last["tool"] == text
    assert output.replace("\n", "").isprintable()


@each_hostile
def test_the_table_keeps_the_feeds_text_inside_its_row(text):
    output = render(written_by(text), Format.TABLE)
    _, *more = output[output.index("  writes") : output.index("\n  undo ")].split("\n")
    assert all(line.startswith(" " * 14) for line in more)
    assert len(more) < 25
    assert max(map(cell_len, output.splitlines())) < 500
    assert output.replace("\n", "").isprintable()

    screen = io.StringIO()
    Console(file=screen).print(*table.lines(written_by(text)), soft_wrap=True)
    assert "".join(printable(text)[:90].split()) in "".join(screen.getvalue().split())


@each_hostile
def test_markdown_keeps_the_feeds_text_inside_code(text):
    def page_of(text):
        return parse(MarkdownIt("commonmark").enable("table").render(render(written_by(text), Format.MARKDOWN)))

    page, plain = page_of(text), page_of("plain")
    assert [element.tag for element in page.descendants()] == [element.tag for element in plain.descendants()]
    item, plain_item = (each.all("li")[-2] for each in (page, plain))
    assert item.children[::2] == plain_item.children[::2]
    assert [code.raw[:25] for code in item.all("code")][:3] == [printable(text)[:25]] * 3
    assert len(item.raw) < 700


@both_forms
@each_hostile
def test_the_page_keeps_the_feeds_text_as_text(page_of, text):
    page, plain = page_of(written_by(text)), page_of(written_by("plain"))
    assert [(e.tag, list(e.attributes)) for e in page.descendants()] == [
        (e.tag, list(e.attributes)) for e in plain.descendants()
    ]
    writes = page.one(".writes")
    assert writes.all("bdi")[0].raw.startswith(printable(text)[:90])
    assert writes.raw.replace("\n", "").isprintable()
    assert len(writes.text) < 700


def test_a_principal_is_never_a_metric_label():
    assert "mallory" not in render(written_by("mallory"), Format.PROMETHEUS)
