"""A refresh does not make a critical finding any less critical."""

import json
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driftd import Config
from driftd.cli.baseline import scan_and_write
from driftd.report import Format, html, markdown, prometheus, sarif, summary, table
from driftd.report import json as as_json
from tests.estate import labelled
from tests.triage.accepting import ignore


@pytest.fixture
def firewall(estate):
    body = {"sourceRanges": ["10.0.0.0/8"], "allowed": [{"IPProtocol": "tcp", "ports": ["22"]}], "direction": "INGRESS"}
    path = estate.live("global", "firewalls", "ssh", **body)
    allow = [{"protocol": "tcp", "ports": ["22"]}]
    estate.declare("firewall", path, source_ranges=["10.0.0.0/8"], allow=allow, direction="INGRESS", description="")
    estate.world[path]["sourceRanges"] = ["0.0.0.0/0"]
    return path


@pytest.fixture
def reports(estate, timeline, firewall):
    """The reports from before and after a refresh copied the open range into state."""
    before = timeline.scan()
    estate.attributes(firewall)["source_ranges"] = ["0.0.0.0/0"]
    after = timeline.scan()
    assert [(f.check, f.status) for f in after.findings] == [("firewall-widened", "absorbed")]
    return before, after


def test_it_fails_the_scan_and_leads_the_headline(reports):
    _, report = reports
    assert report.exit_code() == report.exit_code(report.findings[0].severity) == 1
    assert report.exit_code(None) == 0
    assert summary.verdict(report) == "1 finding: 1 critical (1 absorbed)."


def test_every_format_shows_it_as_critical(reports):
    _, report = reports
    assert table.render(report).lower().startswith("critical")
    assert "### Critical (1)" in markdown.render(report)
    assert [result["level"] for result in json.loads(sarif.render(report))["runs"][0]["results"]] == ["error"]
    page = " ".join(html.render(report).split())
    assert all(part in page for part in ("<b>1</b> critical", 'class="verdict critical"', 'class="finding critical"'))
    assert (report.trend[-1].critical, report.trend[-1].absorbed) == (1, 0)


def test_its_alert_keeps_its_labels_and_so_is_not_sent_again(reports):
    def labels(report):
        families = text_string_to_metric_families(prometheus.render(report))
        [sample] = next(family for family in families if family.name == "driftd_alert_findings").samples
        return sample.labels

    before, after = map(labels, reports)
    assert after == before | {"status": "absorbed"}


def test_a_newer_widening_names_it_and_does_not_end_it(estate, timeline, firewall, reports):
    said = "State has absorbed earlier drift in source_ranges"
    estate.world[firewall]["allowed"].append({"IPProtocol": "udp"})
    report = timeline.scan(after=timedelta(days=30))
    assert [(f.status, f.severity) for f in report.findings] == [("open", "critical")]
    assert said in " ".join(table.render(report).split())
    estate.world[firewall]["allowed"].pop()
    assert critical(report := timeline.scan()) == [("absorbed", [("source_ranges", ("0.0.0.0/0",))])]
    assert said not in as_json.render(report)


@pytest.mark.parametrize("way", ["ignore", "baseline"])
@pytest.mark.parametrize("newer", [{"allowed": [{"IPProtocol": "all"}]}, {"sourceRanges": ["0.0.0.0/0", "::/0"]}])
def test_accepting_a_newer_widening_does_not_accept_it(estate, timeline, firewall, reports, way, newer):
    path = estate.folder / "baseline.json"

    def accept():
        if way == "ignore":
            ignore(timeline, timeline.scan())
            return timeline.scan()
        config = Config(states=[str(estate.save())], compute={"endpoint": estate.sim.url}, ledger=timeline.ledger)
        scan_and_write(config, [], path, Format.JSON, estate.folder / "report.json")
        return timeline.scan(baseline=path)

    estate.world[firewall].update(newer)
    report = accept()
    assert (report.exit_code(), critical(report)) == (1, [("absorbed", [("source_ranges", ("0.0.0.0/0",))])])
    # It has now been shown, so it can be accepted, and both stay accepted when that is renewed.
    assert [accept().exit_code() for _ in range(3)] == [0, 0, 0]


def test_it_does_not_expire(timeline, reports):
    assert timeline.scan(after=timedelta(days=400)).exit_code() == 1


def test_it_ends_when_the_firewall_is_closed(estate, timeline, firewall, reports):
    estate.world[firewall]["sourceRanges"] = ["10.0.0.0/8"]
    assert timeline.statuses() == []


@pytest.mark.parametrize(("severity", "code", "later"), [("warning", 0, 0), ("critical", 1, 1)])
def test_the_configured_severity_decides(estate, timeline, severity, code, later):
    vm = estate.vm("vm", a="1")
    estate.world[vm]["labels"] = {"a": "2"}
    checks = {"severity": {"label-drift": severity}}
    timeline.scan(checks=checks)
    estate.attributes(vm).update(labelled(a="2"))
    assert timeline.scan(checks=checks).exit_code() == code
    assert len(timeline.scan(checks=checks, after=timedelta(days=8)).findings) == later


def test_what_only_an_old_copy_of_the_state_showed_is_not_absorbed(estate, timeline, firewall):
    backup = estate.save("backup.tfstate", serial=1)
    estate.attributes(firewall)["source_ranges"] = ["0.0.0.0/0"]
    current = estate.save(serial=2)
    assert timeline.statuses(current) == []
    assert timeline.statuses(backup) == [("firewall-widened", "open")]
    assert timeline.statuses(current) == []


def test_a_restored_state_still_absorbs(estate, timeline, firewall):
    estate.world[firewall]["sourceRanges"] = ["10.0.0.0/8"]
    assert timeline.statuses(estate.save(serial=9)) == []
    estate.world[firewall]["sourceRanges"] = ["0.0.0.0/0"]
    timeline.scan(estate.save(serial=1))
    estate.attributes(firewall)["source_ranges"] = ["0.0.0.0/0"]
    assert timeline.statuses(estate.save(serial=2)) == [("firewall-widened", "absorbed")]
    assert timeline.statuses(estate.save(serial=10)) == [("firewall-widened", "absorbed")]


def test_every_format_gives_the_fingerprint_which_a_refresh_does_not_change(reports):
    before, report = reports
    fingerprint = before.findings[0].fingerprint
    assert json.loads(as_json.render(report))["findings"][0]["fingerprint"] == fingerprint
    assert all(fingerprint in each.render(report) for each in (markdown, html, sarif))
    assert fingerprint in table.render(report, details=True)


def critical(report):
    return [(f.status, [(c.field, c.actual) for c in f.changes]) for f in report.findings if f.severity == "critical"]


@pytest.fixture
def added(estate, timeline, firewall):
    """Everyone was added to the firewall's range, its description was edited, and a refresh took up both."""
    estate.world[firewall].update(sourceRanges=["10.0.0.0/8", "0.0.0.0/0"], description="debugging")
    timeline.scan()
    estate.attributes(firewall).update(source_ranges=["10.0.0.0/8", "0.0.0.0/0"], description="debugging")
    assert timeline.statuses() == [("firewall-widened", "absorbed")]
    return firewall


def test_a_firewall_that_is_only_half_closed_stays_critical(estate, timeline, added):
    estate.world[added].update(sourceRanges=["10.0.0.0/8", "0.0.0.0/1"], description="")
    expected = [("absorbed", [("source_ranges", ("0.0.0.0/1",))])]
    assert critical(timeline.scan()) == critical(timeline.scan()) == expected
    estate.attributes(added).update(source_ranges=["10.0.0.0/8", "0.0.0.0/1"], description="")
    assert critical(timeline.scan()) == critical(timeline.scan(after=timedelta(days=30))) == expected
    estate.world[added]["sourceRanges"] = ["10.0.0.0/8"]
    assert timeline.statuses() == []


def test_what_is_left_of_a_firewall_that_was_closed_is_a_warning(estate, timeline, added):
    estate.world[added]["sourceRanges"] = ["10.0.0.0/8"]
    assert timeline.statuses() == timeline.statuses() == [("attribute-drift", "absorbed")]
    assert timeline.statuses(after=timedelta(days=8)) == []


def test_an_edit_to_an_absorbed_rule_of_a_policy_does_not_end_it(estate, timeline):
    def rule(priority, action, *ranges):
        live = {"versionedExpr": "SRC_IPS_V1", "config": {"srcIpRanges": list(ranges)}}
        declared = [{"versioned_expr": "SRC_IPS_V1", "config": [{"src_ip_ranges": list(ranges)}]}]
        return [{"priority": priority, "action": action, "match": match} for match in (live, declared)]

    (deny, declared_deny), (allow, declared_allow) = rule(2147483647, "deny(403)", "*"), rule(10, "allow", "*")
    policy = estate.live("global", "securityPolicies", "edge", rules=[deny, allow])
    estate.declare("security_policy", policy, rule=[declared_deny])
    timeline.scan()
    estate.attributes(policy)["rule"].append(declared_allow)
    assert timeline.statuses() == [("firewall-widened", "absorbed")]
    estate.world[policy]["rules"] = [deny, rule(20, "allow", "*")[0]]
    assert critical(timeline.scan())
    estate.world[policy]["rules"] = [deny]
    assert critical(timeline.scan()) == []


def refreshed(estate, firewall, ranges, ports=("22",)):
    """Give the cloud and state the same rule, as a refresh or an apply does."""
    estate.world[firewall].update(sourceRanges=ranges, allowed=[{"IPProtocol": "tcp", "ports": list(ports)}])
    estate.attributes(firewall).update(source_ranges=ranges, allow=[{"protocol": "tcp", "ports": list(ports)}])


@pytest.fixture
def office(estate, timeline, firewall):
    estate.world[firewall]["sourceRanges"] = ["10.0.0.0/8", "198.51.100.7/32"]
    assert timeline.statuses() == [("firewall-widened", "open")]
    return firewall


@pytest.mark.parametrize("added", [("0.0.0.0/0",), ("0.0.0.0/0", "198.51.100.7/32")])
def test_a_widening_that_is_edited_again_before_the_refresh_stays_critical(estate, timeline, office, added):
    refreshed(estate, office, ["10.0.0.0/8", *added])
    assert critical(timeline.scan()) == critical(timeline.scan()) == [("absorbed", [("source_ranges", added)])]
    refreshed(estate, office, ["10.0.0.0/8"])
    assert timeline.statuses() == []


@pytest.mark.parametrize(
    ("ranges", "ports"), [(["10.0.0.0/8"], ["22"]), (["10.1.0.0/16"], ["22"]), (["10.0.0.0/8"], ["22", "443"])]
)
def test_an_apply_that_undoes_the_widening_ends_it(estate, timeline, office, ranges, ports):
    refreshed(estate, office, ranges, ports)
    assert timeline.statuses() == []
