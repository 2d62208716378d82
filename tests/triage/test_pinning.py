"""What was accepted stays accepted only at its whole values, and only it."""

import json
from datetime import timedelta

import pytest

from driftd.ledger.database import Database
from tests.estate import CASES, labelled, read_json, stuck_pool
from tests.triage.accepting import OFFICE, firewall, ignore

EDGE, INLINE = (f"projects/acme/global/securityPolicies/{name}" for name in ("edge", "inline"))
TOO_LITTLE = "without recording all its values"


def allow(*ranges):
    return {
        "priority": 5,
        "action": "allow",
        "match": {"versionedExpr": "SRC_IPS_V1", "config": {"srcIpRanges": ranges}},
    }


@pytest.fixture
def scan(estate, driftd, monkeypatch):
    monkeypatch.chdir(estate.folder)
    estate.world.update(read_json(CASES / "policies/world.json"))
    arguments = estate.arguments(CASES / "policies/terraform.tfstate")
    return lambda *more: driftd(*arguments, "--ledger=ledger.db", "--format=json", *more)


@pytest.fixture(params=["baseline", "ignore"])
def accept(request, scan, driftd):
    """Accepts the one finding, and returns the flags for later scans."""

    def accept():
        if request.param == "baseline":
            scan("--write-baseline=accepted.json")
            return ["--baseline=accepted.json"]
        [finding] = scan().report["findings"]
        driftd("ignore", finding["id"], "--for=1d", "--ledger=ledger.db")
        return []

    return accept


def as_released(estate):
    """Drop the edits, which the release did not store."""
    if (path := estate.folder / "accepted.json").exists():
        baseline = read_json(path) | {"baseline_version": 1}
        for change in (change for entry in baseline["findings"] for change in entry["changes"]):
            change.pop("edits", None)
        path.write_text(json.dumps(baseline))
    with Database(estate.folder / "ledger.db").transaction() as connection:
        connection.execute("UPDATE ignores SET entry = json_remove(entry, '$.accepted.changes[0].detail')")


@pytest.mark.parametrize("policy", [EDGE, INLINE], ids=["plain", "in a sensitive set"])
def test_an_accepted_rule_opens_again_when_it_is_widened(estate, scan, accept, policy):
    estate.world[policy]["rules"].append(allow("203.0.113.7/32"))
    flags = accept()
    assert scan(*flags).code == 0
    estate.world[policy]["rules"][-1] = allow("*")
    result = scan(*flags)
    [finding] = result.report["findings"]
    assert (result.code, finding["status"], "changed since it was accepted" in finding["message"]) == (1, "open", True)


def test_an_accepted_change_to_a_sensitive_rule_opens_again_when_it_changes(estate, scan, accept):
    match = estate.world[INLINE]["rules"][0]["match"]["expr"]
    match["expression"] = "origin.region_code == 'NL'"
    flags = accept()
    assert scan(*flags).code == 0
    match["expression"] = "true"
    assert scan(*flags).code == 1


@pytest.mark.parametrize("policy", [EDGE, INLINE], ids=["plain", "in a sensitive set"])
def test_an_old_entry_that_pinned_only_a_key_reopens_its_finding_and_says_why(estate, scan, accept, policy):
    estate.world[policy]["rules"].append(allow("203.0.113.7/32"))
    flags = accept()
    as_released(estate)
    result = scan(*flags)
    assert (result.code, TOO_LITTLE in result.report["findings"][0]["message"]) == (1, True)
    assert scan(*accept()).code == 0


@pytest.mark.parametrize("edit", ["field of a member", "removed member", "switch"])
def test_an_old_entry_that_pinned_all_its_values_still_holds(estate, scan, accept, edit):
    if edit == "field of a member":
        estate.world[EDGE]["rules"][1]["description"] = "other"
    elif edit == "removed member":
        estate.world["projects/acme/global/urlMaps/m"]["hostRules"] = []
    else:
        estate.world["projects/acme"]["commonInstanceMetadata"]["items"][0]["value"] = "FALSE"
    flags = accept()
    as_released(estate)
    result = scan(*flags)
    assert (result.code, [finding["status"] for finding in result.report["findings"]]) == (0, ["ignored"])


def test_an_old_baseline_that_pinned_a_secret_by_name_reopens_its_finding(estate, driftd, monkeypatch):
    monkeypatch.chdir(estate.folder)
    vm = estate.vm("vm")
    estate.attributes(vm)["metadata"] = {"startup-script": "echo 1"}
    estate.world[vm]["metadata"] = {"items": [{"key": "startup-script", "value": "echo 2"}]}
    change = {"field": "metadata.startup-script", "expected": "(sensitive)", "actual": "(sensitive)"}
    entry = {"resource": vm, "check": "attribute-drift", "severity": "warning", "changes": [change]}
    (estate.folder / "old.json").write_text(json.dumps({"baseline_version": 1, "findings": [entry]}))
    result = driftd(*estate.arguments(), "--baseline=old.json", "--format=json")
    assert (result.code, TOO_LITTLE in result.report["findings"][0]["message"]) == (1, True)


def test_an_id_rule_covers_a_critical_finding_only_at_its_fingerprint(estate):
    rule = firewall(estate, OFFICE)
    [finding] = estate.scan().findings
    report = estate.scan(ignore=[{"id": finding.id}])
    assert (report.exit_code(), f"`fingerprint: {finding.fingerprint}`" in report.notes[0]) == (1, True)
    pinned = [{"id": finding.id, "fingerprint": finding.fingerprint}]
    assert estate.scan(ignore=pinned).exit_code() == 0
    estate.world[rule]["sourceRanges"].append("0.0.0.0/0")
    assert estate.scan(ignore=pinned).exit_code() == 1
    assert estate.scan(ignore=[{"id": finding.id, "fingerprint": "*"}]).exit_code() == 1
    assert estate.scan(ignore=[{"check": finding.check, "resource": rule}]).exit_code() == 0


def test_a_fingerprint_is_of_what_other_rules_leave(estate):
    rule = firewall(estate, OFFICE)
    estate.world[rule]["priority"] = 5
    theirs = {"resource": rule, "field": "priority"}
    [finding] = estate.scan(ignore=[theirs]).findings
    estate.world[rule]["priority"] = 6
    assert estate.scan(ignore=[{"id": finding.id, "fingerprint": finding.fingerprint}, theirs]).exit_code() == 0


def test_the_daemon_repairs_only_the_label_that_was_not_accepted(estate, timeline, shop):
    disk = estate.of_type("google_compute_disk", "data", env="prod", team="a")
    estate.world[disk]["labels"]["env"] = "quarantine"
    ignore(timeline, timeline.scan(), span=timedelta(days=7))
    estate.world[disk]["labels"]["team"] = "b"
    [finding] = shop.daemon_scan().findings
    assert ([change.field for change in finding.changes], "env" in str(finding.commands)) == (["labels.team"], False)
    shop.daemon_scan(after=timedelta(hours=1))
    assert estate.world[disk]["labels"] == {"env": "quarantine", "team": "a"}
    assert timeline.statuses() == [("label-drift", "ignored")]


def test_an_accepted_pool_stays_attached_when_another_is_detached(estate, timeline, shop):
    pool, group = stuck_pool(estate)
    ignore(timeline, timeline.scan())
    estate.world[group]["targetPools"].append(estate.world[estate.pool("other")]["selfLink"])
    shop.fix()
    assert estate.world[group]["targetPools"] == [estate.world[pool]["selfLink"]]


def test_accepting_again_keeps_what_was_accepted_before(estate, timeline):
    vm = estate.vm("vm", a="1", b="1")
    for key in "ab":
        estate.world[vm]["labels"][key] = "2"
        ignore(timeline, timeline.scan())
        assert timeline.statuses() == [("label-drift", "ignored")]


def test_a_baseline_does_not_take_over_what_only_a_timed_ignore_accepts(estate, timeline, driftd):
    vm = estate.vm("vm", a="1", b="1")
    estate.world[vm]["labels"]["a"] = "2"
    ignore(timeline, timeline.scan(), span=timedelta(days=3650))
    estate.world[vm]["labels"]["b"] = "2"
    path = estate.folder / "accepted.json"
    driftd(*estate.arguments(), "--ledger", timeline.ledger, "--write-baseline", path)
    assert [change["field"] for change in read_json(path)["findings"][0]["changes"]] == ["labels.b"]
    assert timeline.statuses(baseline=path) == [("label-drift", "ignored")]


def test_an_accepted_change_is_still_remembered_when_a_refresh_absorbs_it(estate, timeline):
    vm = estate.vm("vm", a="1", b="1")
    estate.world[vm]["labels"]["a"] = "2"
    ignore(timeline, timeline.scan())
    estate.world[vm]["labels"]["b"] = "2"
    timeline.scan()
    estate.attributes(vm).update(labelled(a="2", b="2"))
    assert [change.field for change in timeline.scan().findings[0].changes] == ["labels.b"]
    assert [c.field for c in timeline.scan(after=timedelta(days=1)).findings[0].changes] == ["labels.a", "labels.b"]


def test_a_baseline_accepts_a_critical_finding_that_state_has_absorbed(estate, timeline, driftd):
    rule = firewall(estate, OFFICE)
    arguments = (*estate.arguments(), "--ledger", timeline.ledger)
    driftd(*arguments)
    estate.attributes(rule)["source_ranges"].append(OFFICE)
    estate.save(serial=2)
    path = estate.folder / "accepted.json"
    codes = [driftd(*arguments, *more).code for more in ([], ["--write-baseline", path], ["--baseline", path])]
    assert codes == [1, 0, 0]


def test_a_rule_that_is_added_to_a_sensitive_set_is_not_forgotten_after_a_refresh(estate, timeline):
    estate.world.update(read_json(CASES / "policies/world.json"))
    estate.resources = read_json(CASES / "policies/terraform.tfstate")["resources"]
    estate.world[INLINE]["rules"].append(allow("*"))
    assert timeline.statuses() == [("firewall-widened", "open")]
    [policy] = (each["instances"][0]["attributes"] for each in estate.resources if each["name"] == "inline")
    default = next(rule for rule in policy["rule"] if rule["priority"] != 10)
    policy["rule"].append(default | {"priority": 5, "action": "allow"})
    assert timeline.statuses() == [("firewall-widened", "absorbed")]


def test_an_id_rule_for_one_office_does_not_cover_an_unmanaged_rule_that_is_opened_to_everyone(estate):
    network = estate.world[estate.of_type("google_compute_network", "main")]["selfLink"]
    allowed = [{"IPProtocol": "tcp", "ports": ["5432"]}]
    rule = estate.live("global", "firewalls", "db", network=network, allowed=allowed, sourceRanges=["8.8.8.8/32"])
    rules = [{"id": estate.scan().findings[0].id}]
    assert [finding.status for finding in estate.scan(ignore=rules).findings] == ["ignored"]
    estate.world[rule]["sourceRanges"] = ["0.0.0.0/0"]
    assert estate.scan(ignore=rules).exit_code() == 1
