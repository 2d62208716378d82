"""The status page in headless Chromium: from a real daemon, and from a file."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

from driftd.report import Format, render
from driftd.sim import Fault
from tests.daemon.test_daemon import monitor, settings
from tests.e2e.pages import expect_findings, relabel, scanned, serving, top, wait_for_an_update, wait_until_ready
from tests.estate import API, labelled, stuck_pool
from tests.repair.repair_driver import POLICY
from tests.repair.revert_estate import firewall, opened_firewall
from tests.report.test_writers import HOSTILE, write

MARKUP = "<script>document.title='forged'</script>"
# Chromium is outside the suite's network guard, so it is kept from calling home and from resolving any other host.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        stop = pytest.fail if os.environ.get("DRIFTD_REQUIRE_TOOLS") == "1" else pytest.skip
        stop("chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield chromium
        chromium.close()


# The limit only ends a test that would hang. It must outlast a few of the page's own 5-second waits.
expect.set_options(timeout=30_000)


def is_problem(message):
    """A breach of the page's policy is logged as an error. So is each request to a daemon that is down."""
    return message.type == "error" and not message.text.startswith("Failed to load resource: net::")


@pytest.fixture
def visit(browser):
    """Opens a page with a clock that can be wound on, and fails the test if it logs an error or asks another host."""
    pages, problems = [], []

    def open_page(url, **options):
        page = browser.new_page(**options)
        pages.append(page)
        home = urljoin(url, "/")
        page.on("console", lambda message: is_problem(message) and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(home) or problems.append(request.url))
        page.clock.install()
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def drifted(estate):
    """The arguments that scan an estate with a pool still attached, and a drifted label at a hostile address."""
    estate.world[estate.vm("db", env="prod")]["labels"] = {"env": "dev"}
    estate.resources[0]["instances"][0]["index_key"] = MARKUP + "x" * 200
    pool = estate.pool("legacy")
    estate.live("regions/us-central1", "forwardingRules", "front", target=API + pool)
    estate.attributes(estate.group("web", estate.template("t"), pools=[pool], size=1))["target_pools"] = []
    return ["--state", str(estate.save()), "--endpoint", estate.sim.url]


@pytest.fixture
def daemon(drifted, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = ["serve", *drifted, "--ledger", tmp_path / "ledger.db", "--listen", address]
    with subprocess.Popen([sys.executable, "-m", "driftd", *arguments]) as process:
        try:
            wait_until_ready(process, f"http://{address}/readyz")
            yield f"http://{address}/"
        finally:
            process.kill()


def expect_markup_as_text(page):
    expect(page.locator("dd", has_text=MARKUP)).to_be_visible()
    expect(page).to_have_title("driftd: 2 findings: 1 critical, 1 warning.")


def test_the_served_page_filters_with_and_without_javascript(visit, daemon):
    for scripts in (True, False):
        page = visit(daemon, java_script_enabled=scripts)
        expect_findings(page, "web", "db")
        expect_markup_as_text(page)
        expect(page.locator(".chain")).to_contain_text("Forwarding rule front")
        expect(page.locator(".age").first).to_contain_text("old")
        expect(page.get_by_role("img", name="findings in 1 scan")).to_be_visible()

        page.get_by_label("Severity", exact=True).select_option("critical")
        page.get_by_role("button", name="Filter").click()
        expect_findings(page, "web")
        page.get_by_role("link", name="Clear").click()
        expect_findings(page, "web", "db")
        page.get_by_label("Search").fill(MARKUP)
        page.get_by_label("Search").press("Enter")
        expect_findings(page, "db")
        expect_markup_as_text(page)

    phone = visit(daemon, viewport={"width": 320, "height": 640}, color_scheme="dark")
    assert phone.evaluate("document.documentElement.scrollWidth") == 320
    assert phone.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 24)"


def test_the_file_filters_in_place_and_is_whole_without_javascript(visit, drifted, driftd, tmp_path):
    file = tmp_path / "report.html"
    assert driftd("scan", *drifted, "--format", "html", "--output", file).code == 1

    page = visit(file.as_uri())
    expect_markup_as_text(page)
    page.get_by_label("Check").select_option("label-drift")
    expect_findings(page, "db")
    expect(page.get_by_role("status")).to_have_text("Showing 1 of 2")
    page.get_by_label("Search").fill("LEGACY web")
    expect(page.get_by_text("No finding matches")).to_be_visible()
    page.get_by_label("Check").select_option("")
    expect_findings(page, "web")
    page.get_by_role("button", name="Clear").click()
    expect_findings(page, "web", "db")
    expect(page).to_have_url(file.as_uri())

    page.get_by_label("Severity", exact=True).select_option("warning")
    page.get_by_label("Search").fill("labels back")
    expect(page).to_have_url(f"{file.as_uri()}?severity=warning&q=labels+back")
    shared = visit(page.url)
    expect_findings(shared, "db")
    expect(shared.get_by_label("Search")).to_have_value("labels back")
    expect(shared.get_by_label("Check").locator("option")).to_have_text(
        ["All", "label-drift (1)", "target-pool-still-attached (0)"]
    )
    page.get_by_role("button", name="Clear").click()
    expect_findings(page, "web", "db")

    command = page.locator("pre code").first
    command.locator("span").first.click()
    assert page.evaluate("getSelection().toString()") == command.text_content()

    plain = visit(file.as_uri(), java_script_enabled=False)
    expect_findings(plain, "web", "db")
    expect(plain.locator("form")).to_be_hidden()


def test_writers_stay_text_and_can_be_searched(visit, drifted, estate, tmp_path):
    report = estate.scan()
    pool, label = report.findings
    findings = (
        replace(pool, changed_by=(write(None), write("Alice@example.com"))),
        replace(label, changed_by=tuple(write(text, text, text) for text in HOSTILE)),
    )
    file = tmp_path / "report.html"
    file.write_text(render(replace(report, findings=findings), Format.HTML), encoding="utf-8")

    page = visit(file.as_uri(), viewport={"width": 320, "height": 640})
    expect_markup_as_text(page)
    expect(page.locator(".writes li > bdi", has_text=HOSTILE[0])).to_be_visible()
    tags = page.locator(".writes li *").evaluate_all("all => all.map(each => each.localName)")
    assert tags == ["bdi", "span", "bdi", "time"] * (2 + len(HOSTILE))
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.get_by_label("Search").fill("alice@")
    expect_findings(page, "web")
    page.get_by_label("Search").fill("@team")
    expect_findings(page, "db")


def test_the_policy_lets_a_link_leave_the_page_without_a_referrer(visit, daemon):
    for name in ("Cloud console", "Logs Explorer"):
        page = visit(daemon)
        link = page.get_by_role("link", name=name).first
        assert link.get_attribute("href").startswith("https://console.cloud.google.com/")
        # The daemon stands in for the console. It would be sent a referrer, but for the link's own attribute.
        link.evaluate("(link, url) => link.href = url", f"{daemon}?q=db")
        link.click()
        page.wait_for_url(f"{daemon}?q=db")
        assert page.evaluate("document.referrer") == ""


PHONE = {"viewport": {"width": 360, "height": 640}}


def test_an_open_tab_follows_an_outage_a_stop_and_a_restart(visit, estate):
    vm = estate.vm("vm", env="prod")
    with serving(watched := scanned(estate)) as url:
        page = visit(url)
        expect(page.locator("h1")).to_contain_text("No drift found")
        estate.sim.faults.append(Fault("unavailable"))
        watched.scan()
        wait_for_an_update(page)
        expect(page.locator("h1")).to_contain_text("Incomplete")
        expect(page.locator("#alarms")).to_contain_text("The scan was incomplete")
        estate.sim.faults.clear()
        watched.scan()
        wait_for_an_update(page)
        expect(page.locator("h1")).to_contain_text("No drift found")

    page.clock.fast_forward(10 * 60_000)
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach driftd")
    expect(page).to_have_title("driftd: Cannot reach the daemon.")
    expect(page.locator("#verdict")).to_contain_text("Scanned 10 minutes ago")

    estate.world[vm]["labels"] = {}
    watched.scan()
    with serving(restarted := monitor(estate), url.split("/")[2]):
        wait_for_an_update(page)
        expect_findings(page, "vm")
        expect(page.get_by_role("alert")).to_be_hidden()
        expect(page.locator("#alarms")).to_contain_text("since the restart")
        restarted.scan()
        wait_for_an_update(page)
        expect(page).to_have_title("driftd: 1 finding: 1 warning.")
        expect(page.locator("#doubts p")).to_have_count(0)


def test_an_update_keeps_the_readers_place_filters_typing_and_focus(visit, estate):
    relabel(estate, *(f"m-{number}" for number in range(8)))
    stuck_pool(estate)
    with serving(watched := scanned(estate)) as url:
        page = visit(f"{url}?check=label-drift")
        page.get_by_text("States read").click()
        page.get_by_label("Status", exact=True).select_option("absorbed")
        page.get_by_label("Search").fill("half a wor")
        card = page.locator("article", has_text="m-4")
        card.get_by_title("Copy the command").last.focus()
        card.evaluate("card => card.scrollIntoView()")
        before = top(card)

        relabel(estate, "a-new", "b-new")
        estate.world["projects/acme/zones/us-central1-a/instances/m-0"]["labels"] = {"env": "prod"}
        watched.scan()
        wait_for_an_update(page)
        expect_findings(page, "a-new", "b-new", *(f"m-{number}" for number in range(1, 8)))
        assert top(card) == pytest.approx(before, abs=1)
        expect(card.get_by_title("Copy the command").last).to_be_focused()
        expect(page.get_by_label("Check")).to_have_value("label-drift")
        expect(page.get_by_label("Status", exact=True)).to_have_value("absorbed")
        expect(page.get_by_label("Search")).to_have_value("half a wor")
        expect(page.get_by_role("columnheader", name="Serial")).to_be_visible()


def test_a_copy_button_keeps_its_focus_and_its_command_through_an_outage(visit, estate):
    relabel(estate, "a", "b")
    with serving(watched := scanned(estate)) as url:
        page = visit(url)
        page.locator("article").last.get_by_title("Copy the configuration").focus()
        code = page.locator(".command:focus-within code")
        before = code.text_content()
        for faults, verdict in (([Fault("unavailable")], "^Incomplete"), ([], "^2 findings")):
            estate.sim.faults[:] = faults
            watched.scan()
            wait_for_an_update(page)
            expect(page.locator("h1")).to_have_text(re.compile(verdict))
            assert code.all_text_contents() == [before]


def test_an_open_tab_shows_a_new_critical_finding_or_points_to_it(visit, estate):
    """The daemon learns of the edits from the audit log."""
    opened_firewall(estate, "earlier")
    rules = [firewall(estate, name) for name in ("ssh", "web")]
    relabel(estate, "a", "b")

    def open_to_all(rule):
        estate.world[rule]["sourceRanges"] = ["0.0.0.0/0"]
        estate.sim.record(rule, caller=MARKUP)
        watched.poll()
        wait_for_an_update(page)

    with serving(watched := scanned(estate, changes={"source": "audit-logs"})) as url:
        page = visit(url)
        page.locator("#filters").evaluate("form => scrollBy(0, form.getBoundingClientRect().top - 60)")
        open_to_all(rules[0])
        expect_findings(page, "ssh", "earlier", "a", "b")
        expect(page.locator("article").first.locator("mark")).to_be_in_viewport(ratio=1)
        expect(page.locator("article").first).to_contain_text(MARKUP)
        page.get_by_role("button", name="Dismiss").click()
        expect(page.locator("#news")).to_have_count(0)

        page.locator("article").last.scroll_into_view_if_needed()
        open_to_all(rules[1])
        expect(page.locator("#news")).to_contain_text("1 new critical finding: web")
        expect(page.locator("#news")).to_be_in_viewport(ratio=1)
        page.locator("#news a").click()
        expect_findings(page, "web")


def test_a_mass_edit_opens_to_its_resources_and_the_file_filters_within_it(visit, estate, tmp_path):
    relabel(estate, "d-1", "d-10", "d-100", "e", value="dev")
    relabel(estate, "vm")
    (file := tmp_path / "report.html").write_text(render(estate.scan(), Format.HTML), encoding="utf-8")
    page = visit(file.as_uri())
    expect_findings(page, "4 resources", "vm")
    page.get_by_text("Each resource").click()
    expect_findings(page, "4 resources", "d-1", "d-10", "d-100", "e", "vm")
    for words, names in (
        ("d-1 env=dev", ["3 resources", "d-1", "d-10", "d-100"]),
        ("instances/d-1", ["d-1"]),
        (f"{API}projects/acme/zones/us-central1-a/instances/d-10", ["d-10"]),
    ):
        page.get_by_label("Search").fill(words)
        expect(page.locator("h3:visible")).to_have_text([re.compile(f"^{name} ") for name in names])
    page.get_by_label("Search").fill("env=vm")
    expect_findings(page, "vm")


def test_chosen_filters_can_be_read_on_a_phone(visit, estate):
    estate.project = "acme-shop-production-eu"
    stuck_pool(estate)
    with serving(scanned(estate)) as url:
        query = f"severity=critical&status=provisional&check=target-pool-still-attached&project={estate.project}"
        page = visit(f"{url}?{query}", viewport={"width": 390, "height": 800})
        cut_off = """select => {
            const width = select.offsetWidth;
            select.style.width = "max-content";
            return select.offsetWidth > width;
        }"""
        assert [select.evaluate(cut_off) for select in page.locator("select").all()] == [False] * 4
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_an_alerts_link_shows_its_finding_under_the_failure_banner(visit, estate):
    relabel(estate, "open", "absorbed", "ended")
    watched = scanned(estate, projects=["acme"])
    ids = {finding.title: finding.id for finding in estate.scan().findings}
    absorbed, ended = (f"projects/acme/zones/us-central1-a/instances/{name}" for name in ("absorbed", "ended"))
    estate.attributes(absorbed).update(labelled(env="absorbed"))
    estate.world[ended]["labels"] = {"env": "prod"}
    estate.save(serial=2)
    watched.scan()
    watched.reconfigure(settings(estate, projects=["unheard-of"]))
    watched.scan()
    with serving(watched, trouble=lambda: "the scheduler has stopped") as url:
        page = visit(url, **PHONE)
        for size in (PHONE["viewport"], {"width": 1280, "height": 500}):
            page.set_viewport_size(size)
            for status, key in ids.items():
                page.goto(f"{url}?q={key}#finding-{key}")
                expect(page.locator("article .badge", has_text=status)).to_be_in_viewport(ratio=1)
                expect(page.locator("#alarms").get_by_text("The latest scan failed")).to_be_in_viewport(ratio=1)
                assert top(page.locator("article")) >= page.locator("#alarms").bounding_box()["height"]


def test_after_back_the_filters_agree_with_the_list(visit, drifted, estate):
    with serving(scanned(estate)) as url:
        page = visit(url)
        severity, search = page.get_by_label("Severity", exact=True), page.get_by_label("Search")
        severity.select_option("critical")
        page.get_by_role("button", name="Filter").click()
        expect_findings(page, "web")
        severity.select_option("warning")
        search.fill("db")
        search.press("Enter")
        expect_findings(page, "db")
        for chosen, names in (("critical", ["web"]), ("", ["web", "db"])):
            page.go_back()
            expect_findings(page, *names)
            expect(severity).to_have_value(chosen)
            expect(search).to_have_value("")


@pytest.mark.parametrize("has_clipboard", [True, False], ids=["https", "plain-http"])
def test_the_keyboard_copies_a_command(visit, drifted, estate, has_clipboard):
    with serving(scanned(estate)) as url:
        page = visit(url, **PHONE)
        if not has_clipboard:
            page.evaluate("delete Navigator.prototype.clipboard")
        page.get_by_role("button", name="Filter").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(":focus")).to_have_text("Copied")
        page.get_by_label("Search").press("Control+V")
        expect(page.get_by_label("Search")).to_have_value(shlex.join(estate.scan().findings[0].commands[0]))


def test_gaps_and_refused_repairs_leave_the_first_finding_on_the_first_screen(visit, estate):
    relabel(estate, *(f"vm-{number}" for number in range(100)))
    states = [str(estate.save()), *(str(estate.folder / f"missing-{number}.tfstate") for number in range(6))]
    with serving(scanned(estate, states=states, remediation=POLICY | {"mode": "dry-run"})) as url:
        page = visit(url, **PHONE)
        expect(page.locator("#repairs .badge", has_text="refused")).to_have_count(100)
        expect(page.locator("article h3").first).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.set_viewport_size({"width": 1280, "height": 800})
        assert top(page.locator("article").first) < top(page.locator("#repairs"))
