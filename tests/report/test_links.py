import io
import json
import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from driftd.model.findings import NO_RESOURCE, LastWrite
from driftd.model.refs import Ref
from driftd.report import Format, render, table
from driftd.report.links import CONSOLE, Links, links
from tests.report.test_html import SCANNED, both_forms, finding, report_of

VM = "projects/acme/zones/z-a/instances/web"


def on(path, **fields):
    return replace(finding(**fields), resource=Ref(path))


def links_of(path, **fields):
    return links(on(path, **fields), SCANNED)


def query_of(path):
    return unquote(re.search(";query=([^;?]*)", links_of(path).logs)[1]).split("\n")


@pytest.mark.parametrize(
    ("path", "page"),
    [
        (VM, "compute/instancesDetail/zones/z-a/instances/web?project=acme"),
        ("projects/acme/regions/r/instanceGroupManagers/web", "compute/instanceGroups/details/r/web?project=acme"),
        ("projects/a.com:b/global/firewalls/ssh", "networking/firewalls/details/ssh?project=a.com%3Ab"),
        ("projects/acme/global/images/i", "compute/imagesDetail/projects/acme/global/images/i?project=acme"),
        ("projects/acme/regions/r/addresses/ip", "networking/addresses/list?project=acme"),
        ("projects/acme/regions/r/instanceTemplates/t", "search;q=t?project=acme"),
        ("projects/acme/zones/z-a/instanceSettings", "compute/metadata?project=acme"),
        ("projects/acme/global/snapshotSettings", "compute/snapshots?project=acme"),
        ("projects/acme", "compute/metadata?project=acme"),
        ("locations/global/firewallPolicies/12", "net-security/firewall-manager/firewall-policies/list"),
        ("locations/global/securityPolicies/12", "search;q=12"),
    ],
)
def test_the_console_link_is_a_page_or_a_list_or_a_search(path, page):
    assert links_of(path).console == f"{CONSOLE}/{page}"


@pytest.mark.parametrize("parent", [VM, "projects/acme", "locations/global/firewallPolicies/12"])
def test_a_part_has_its_parents_links(parent):
    assert links_of(f"{parent}/members/roles/viewer") == links_of(parent)


def test_a_finding_without_a_resource_has_no_links():
    report = report_of(on(NO_RESOURCE, address="aws_s3_bucket.logs", changed_by=()))
    assert links(report.findings[0], SCANNED) == Links(None, None)
    assert json.loads(render(report, Format.JSON))["findings"][0]["links"] == {"console": None, "logs": None}
    assert not [form for form in (Format.MARKDOWN, Format.HTML) if "Open in" in render(report, form)]


@pytest.mark.parametrize(
    ("path", "same", "other"),
    [
        (VM, VM.replace("acme", "1234"), f"{VM}-2"),
        ("projects/acme", "projects/1234", VM),
        ("locations/global/firewallPolicies/12", "locations/global/firewallPolicies/12", "global/firewallPolicies/1"),
    ],
)
def test_the_query_matches_the_resource_under_a_project_number_and_no_other(path, same, other):
    pattern = re.fullmatch('protoPayload.resourceName=~"(.*)"', query_of(path)[1])[1]
    assert [name for name in (path, same, other) if re.search(pattern, name)] == [path, same]


def test_logs_open_in_the_project_if_there_is_one():
    assert links_of(VM).logs.endswith(";duration=P30D?project=acme")
    assert links_of("locations/global/firewallPolicies/12").logs.endswith(";duration=P30D")


@pytest.mark.parametrize(("age", "days"), [(-1, 30), (22, 30), (23, 90), (100, 365), (900, 365)])
def test_the_range_reaches_back_to_the_finding_and_its_writes(age, days):
    then = SCANNED - timedelta(days=age)
    for fields in ({"first_seen": then}, {"changed_by": (LastWrite(None, then, "patch"),)}):
        assert f";duration=P{days}D?" in links_of(VM, **fields).logs


@pytest.mark.parametrize("collection", ["instances", "reservations"])
def test_a_name_cannot_leave_its_place_in_the_url_or_the_query(collection):
    text = '\\" OR "x\n.*);a=b?c&d#e <{name}>\x1b\u202e'
    path = Ref.of(text, f"zones/{text}", collection, text)
    for url in (links_of(path).console, links_of(path).logs):
        assert re.fullmatch(r"https://[\w./%~-]+(;(q|query|duration)=[\w.%~-]+)*\?project=[\w.%-]+", url, re.ASCII)
    _, line, _ = query_of(path)
    assert json.loads(line.removeprefix("protoPayload.resourceName:")) == f"/zones/{text}/{collection}/{text}"


def test_json_and_markdown_have_both_links():
    report, urls = report_of(on(VM)), links_of(VM)
    assert json.loads(render(report, Format.JSON))["findings"][0]["links"] == {
        "console": urls.console,
        "logs": urls.logs,
    }
    assert re.findall('href="(.*?)"', MarkdownIt().render(render(report, Format.MARKDOWN))) == [urls.console, urls.logs]


@both_forms
def test_the_page_has_both_links_and_sends_no_referrer(page_of):
    anchors = page_of(report_of(on(VM))).one("dl").all("a")[1:]
    assert [a.attributes for a in anchors] == [
        {"href": url, "rel": "noreferrer"} for url in (links_of(VM).console, links_of(VM).logs)
    ]


def test_the_table_has_links_only_in_a_terminal():
    report, screen = report_of(on(VM, changed_by=())), io.StringIO()
    Console(file=screen, force_terminal=True, color_system="standard").print(*table.lines(report, details=True))
    assert set(re.findall("\x1b]8;[^;]*;([^\x1b]+)", screen.getvalue())) == {links_of(VM).console, links_of(VM).logs}
    assert "http" not in render(report, Format.TABLE)
