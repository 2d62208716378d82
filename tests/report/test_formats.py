import json
import subprocess

import pytest
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families
from rich.cells import cell_len

from driftd.report import Format, render, table
from driftd.sim import Fault, Simulator
from tests.estate import CASES, read_json, scan
from tests.report.test_html import finding, report_of

HOSTILE = "x'; echo $(id) `id` \"[bold]<script>| @team #1 https://x.example ```" + "長い" * 40
CONTROL = "\x1b[2J\r\n# forged\u202e"


def hostile_report(estate, text):
    del estate.world[estate.vm("vm")]
    estate.resources[0]["instances"][0]["index_key"] = text
    estate.world[estate.vm("other", **{text: text})]["labels"] = {}
    return estate.scan(estate.save(), estate.folder / text[:60].replace("/", ""))


def width_of_prose(report):
    """HCL, a line of a list, and a single name or argument cannot be wrapped."""
    hcl = {f"    {line}" for finding in report.findings for line in (finding.snippet or "").splitlines()}
    listed = tuple(f"    {finding.id}" for finding in report.findings)
    lines = (line for line in render(report, Format.TABLE).splitlines() if not (line in hcl or line.startswith(listed)))
    return max(cell_len(line) for line in lines if " " in line[14:].removesuffix(" \\"))


def samples(report):
    families = text_string_to_metric_families(render(report, Format.PROMETHEUS))
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


@pytest.mark.parametrize("state", sorted(CASES.glob("*/terraform.tfstate")), ids=lambda path: path.parent.name)
def test_the_table_wraps_at_80_columns_and_ends_with_coverage(state):
    with Simulator(read_json(state.with_name("world.json"))) as sim:
        report = scan(sim.url, [state])
    text = render(report, Format.TABLE)
    assert width_of_prose(report) <= 80
    assert "Not compared: " in " ".join(text.split()).rpartition("Compared ")[2]


def test_the_table_groups_by_severity_and_shows_what_to_do(estate, monkeypatch):
    monkeypatch.chdir(estate.folder)
    estate.world[estate.vm("db", env="prod")]["labels"] = {"env": "dev"}
    del estate.world[estate.vm("gone")]
    text = render(estate.scan(estate.save().name), Format.TABLE)
    assert text.index("CRITICAL (1)") < text.index("resource-missing") < text.index("WARNING (1)")
    words = " ".join(text.split())
    assert "address google_compute_instance.db field labels.env: expected prod, actual dev fix driftd fix" in words


@pytest.mark.parametrize("form", [Format.TABLE, Format.MARKDOWN])
@pytest.mark.parametrize("accepted", [[], [{"project": "acme"}]])
def test_a_scan_with_gaps_never_reads_as_clean(estate, form, accepted):
    estate.vm("vm")
    assert "No drift found" in render(estate.scan(), form)
    estate.sim.faults.append(Fault("permission-denied", "*/instanceTemplates"))
    assert "No drift found" not in render(estate.scan(accept_gaps=accepted), form)


@pytest.mark.parametrize("form", list(Format))
def test_control_characters_never_reach_the_reader(estate, form):
    text = render(hostile_report(estate, CONTROL), form)
    assert not {"\x1b", "\r", "\u202e"} & set(text)
    assert "\n# forged" not in text


def test_a_pasted_command_gives_the_shell_exactly_its_arguments(estate):
    report = hostile_report(estate, HOSTILE)
    text = table.render(report, details=True)
    wrapped = text[text.index("    terraform apply") : text.index("\n  keep ")]
    plain = json.loads(render(report, Format.JSON))["findings"][0]["advice"].partition("\nKeep: ")[0].splitlines()[-1]
    for command in (wrapped, plain):
        script = f"terraform() {{ printf '%s\\n' \"$@\"; }}\n{command}"
        arguments = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
        assert arguments == ["apply", f"-target={report.findings[0].address}"]


def test_markdown_keeps_text_as_text(estate):
    html = MarkdownIt("commonmark").enable("table").render(render(hostile_report(estate, HOSTILE), Format.MARKDOWN))
    assert "<script>" not in html
    assert html.count("<a ") == html.count('<a href="https://console.cloud.google.com/') == 4
    assert (html.count("<td>"), html.count("<pre>")) == (3, 3)
    assert "@team" not in html.partition("<td>")[2].partition("</table>")[0]


@pytest.mark.parametrize("rest", ["", "`", "``<b>`", " \\`<b>`", " `` `<b>", "`<b>` `", " ` ` <b>"])
def test_markdown_shows_the_code_in_advice_as_code(rest):
    html = MarkdownIt().render(render(report_of(finding(advice=f"Set `a_b<b>`.{rest}")), Format.MARKDOWN))
    assert ("Set <code>a_b&lt;b&gt;</code>." in html, "<b>" in html) == (True, False)


def test_clean_series_are_zero_not_absent(estate):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {}
    got = samples(estate.scan())
    assert got["driftd_findings", "acme", "label-drift", "open", "warning"] == 1
    assert got["driftd_findings", "acme", "critical", "open", "target-pool-still-attached"] == 0
    assert got["driftd_resources_compared", "acme", "google_compute_instance"] == 1
    assert got["driftd_api_requests_total", "200", "instances"] == 1
    assert ("driftd_last_complete_scan_timestamp_seconds", "acme") in got


def test_a_gap_is_a_series_whose_labels_stay_text(estate):
    estate.vm("vm")
    got = samples(estate.scan(estate.save(), {"source": "missing", "projects": ['a"} 1\nforged{x="']}))
    assert got["driftd_scan_gaps", 'a"} 1\nforged{x="', "false", "state-unreadable"] == 1
    assert ("driftd_last_complete_scan_timestamp_seconds", "acme") not in got


def test_prometheus_spells_out_control_characters_and_keeps_ordinary_text(estate):
    ordinary = "größe\u00a0長い\u3000'x'"
    del estate.world[estate.vm("vm")]
    estate.resources[0]["instances"][0]["index_key"] = f"\x7f\x9b{CONTROL}"
    estate.resources[0]["name"] = f"{ordinary}\0\x1b"
    text = render(estate.scan(ledger=estate.folder / "ledger.db"), Format.PROMETHEUS)
    assert [c for c in "\0\x1b\r\x7f\x9b\u202e" if c in text] == []
    addresses = {s.labels.get("address") for family in text_string_to_metric_families(text) for s in family.samples}
    assert any(address and f".{ordinary}\\" in address for address in addresses)


@pytest.mark.parametrize("form", list(Format))
def test_an_all_clear_says_what_it_covers(estate, form):
    estate.vm("vm")
    estate.resources.append({"type": "random_id", "name": "x", "instances": [{}, {}]})
    words = 'driftd_resources_not_compared{type="random_id"} 2' if form == "prometheus" else "in 1 resource; 2 were not"
    assert words in render(estate.scan(), form)
