import pytest

from driftd.model.changes import Change
from driftd.model.findings import LastWrite, Location, Severity, Status
from driftd.model.refs import Ref
from driftd.report.html import StatusPage
from tests.estate import REGION
from tests.report.test_html import MIXED, NOW, SCANNED, finding, listed, parse, query_of, report_of, served, unlike


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({}, ["gone", "db", "hidden", "quiet"]),
        ({"severity": "", "q": " ", "other": "x"}, ["gone", "db", "hidden", "quiet"]),
        ({"severity": "critical"}, ["gone", "quiet"]),
        ({"severity": "critical", "status": "open"}, ["gone"]),
        ({"check": "label-drift", "project": "acme"}, ["hidden", "quiet"]),
        ({"q": "STAGING module.data"}, ["db"]),
        ({"q": MIXED.findings[1].id}, ["hidden"]),
        ({"q": "staging gone"}, []),
        ({"project": "retired"}, []),
    ],
)
def test_filters_combine_and_the_form_shows_them(query, names):
    page = served(MIXED, **query)
    assert listed(page) == names
    assert page.one("#shown").text == f"Showing {len(names)} of 4"
    assert ("hidden" in page.one("#no-match").attributes) == bool(names)
    assert page.one("h1").text.startswith("2 findings: 1 critical, 1 warning.")
    for select in page.all("select"):
        chosen = [option.attributes["value"] for option in select.all("option") if "selected" in option.attributes]
        assert "".join(chosen) == query.get(select.attributes["name"], "")
    assert page.one("input").attributes["value"] == query.get("q", "").strip()


def test_what_can_alert_comes_first_by_severity():
    kinds = [("info", "open"), ("critical", "provisional"), ("critical", "absorbed"), ("critical", "open")]
    findings = (finding(f"{a}-{b}", severity=Severity(a), status=Status(b)) for a, b in kinds)
    assert listed(served(report_of(*findings))) == [f"{a}-{b}" for a, b in (kinds[3], kinds[2], kinds[0], kinds[1])]


@pytest.mark.parametrize("query", [{}, {"severity": "critical"}, {"status": "open", "project": "acme"}, {"q": "vm"}])
def test_each_option_counts_what_choosing_it_would_list(query):
    for select in served(MIXED, **query).all("select"):
        for option in select.all("option")[1:]:
            chosen = {select.attributes["name"]: option.attributes["value"]}
            assert option.text.endswith(f" ({len(listed(served(MIXED, **query | chosen)))})")


def test_search_finds_every_word_of_a_card_but_its_captions():
    pool = Ref.of("acme", REGION, "targetPools", "legacy")
    full = finding(
        check="target-pool-still-attached",
        advice="Run `tofu` soon.",
        commands=(("gcloud", "--flag=a b"),),
        snippet="import {\n  to = here\n}",
        changes=(
            Change("gone", "x", None),
            Change("flag", False, True),
            Change("size", 0, 2),
            Change("s", (), (pool,)),
        ),
        related=(pool,),
        address="module.Data.vm",
        source="prod.tfstate",
        location=Location("main.tf", 7),
        changed_by=(LastWrite(None, SCANNED, "patch", "console"), LastWrite("Bob@example.com", SCANNED, "insert")),
    )
    report = report_of(full, finding("other"), front_ends={pool: (Ref.of("acme", REGION, "forwardingRules", "front"),)})
    page = StatusPage(report)
    card, bare = parse(page.render({}, NOW)).all("article")

    def words(element):
        return {
            word for child in element.children for word in (child.split() if isinstance(child, str) else words(child))
        }

    captions = ["Field", "Expected", "Actual", "Copy", "Address", "State", "Location", "Related", "✕"]
    for word in words(card) - words(bare) - set(captions):
        assert f'id="finding-{full.id}"' in page.render({"q": word}, NOW), word


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("env=dev", ["d-1"]),
        ("labels.env=development", ["d-10"]),
        ("env=prod", ["d-1", "d-10"]),
        ("env=", ["d-1", "d-10", "d-100"]),
        ("projects/acme/zones/z-a/instances/d-1", ["d-1"]),
        ("https://www.googleapis.com/compute/v1/projects/acme/zones/z-a/instances/d-1", ["d-1"]),
        ("google_compute_disk.d1", ["d-1"]),
        ("projects/acme", ["d-1", "d-10"]),
        ("d-10", ["d-10", "d-100"]),
        ("d.1", []),
    ],
)
def test_a_path_address_or_pair_matches_whole_names_only(words, names):
    changes = {1: ("env", "prod", "dev"), 10: ("env", "prod", "development"), 100: ("env_2", "a", "env=")}
    findings = (
        finding(
            f"d-{n}",
            "acme-2" if n == 100 else "acme",
            address=f"google_compute_disk.d{n}",
            changes=(Change(f"labels.{key}", *values),),
        )
        for n, (key, *values) in changes.items()
    )
    assert listed(served(report_of(*findings), q=words)) == names


def test_each_tally_links_to_the_findings_that_it_counts():
    links = served(MIXED).one(".tallies").all("a")
    assert {link.text: listed(served(MIXED, **query_of(link))) for link in links} == {
        "1 critical": ["gone"],
        "1 warning": ["db"],
        "0 info": [],
        "1 absorbed": ["hidden"],
        "1 ignored": ["quiet"],
    }


def test_following_next_visits_every_match_once():
    report = report_of(*(unlike(f"vm-{n}", "a&b" if n % 2 else "other") for n in range(240)))
    pages = [served(report, project="a&b")]
    while links := [link for link in pages[-1].all("a") if link.attributes.get("rel") == "next"]:
        pages.append(served(report, **query_of(links[0])))
    assert [name for page in pages for name in listed(page)] == [f"vm-{n}" for n in range(1, 240, 2)]
    assert pages[-1].one("#shown").text == "Showing 101\N{EN DASH}120 of 120 that match, out of 240"


@pytest.mark.parametrize(("asked", "given"), [("0", 1), ("-3", 1), ("x", 1), ("²", 1), ("9" * 5000, 1), ("99", 2)])
def test_a_page_number_out_of_range_gives_a_page_that_exists(asked, given):
    report = report_of(*(unlike(f"vm-{n}") for n in range(60)))
    assert f"Page {given} of 2" in served(report, page=asked).one(".pages").text
