"""ledger-6/ledger.db has format 6. Commit 2b78817's command line wrote it, from the state and cloud beside it.

That commit also printed report.json, journal.json and ignores.json from it. The ledger holds open, absorbed and ended
findings, masked changes, two timed ignores, last writes, four repairs, an undo and a deleted template's backup.
The cloud has no operations left, so only the ledger knows who wrote.
"""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from driftd import Severity
from driftd.ledger import ended, ignores
from driftd.ledger.database import Database
from driftd.report import Format, render
from tests.estate import API, REGION, ZONE, labelled, read_json
from tests.release.stored import as_released
from tests.terraform.backends.servers import gcs, serving

FOLDER = Path(__file__).with_name("ledger-6")
STATE = "gs://b/shop.tfstate"
REPORT, JOURNAL = read_json(FOLDER / "report.json"), read_json(FOLDER / "journal.json")["actions"]
IGNORES = read_json(FOLDER / "ignores.json")["ignores"]
GLOBAL, VMS = "projects/acme/global", f"projects/acme/{ZONE}/instances"


def name_of(item):
    return item["resource"].rpartition("/")[2]


FINDINGS = {name_of(finding): finding for finding in REPORT["findings"]}


@pytest.fixture(autouse=True)
def released(estate, timeline, monkeypatch):
    with as_released(FOLDER, "http://127.0.0.1:18086", estate, timeline, monkeypatch):
        yield


def scanned(timeline, **settings):
    report = json.loads(render(timeline.scan(STATE, **settings), Format.JSON))
    findings = {name_of(finding): finding for finding in report["findings"]}
    assert len(findings) == len(report["findings"])
    return findings


def statuses(findings):
    return {name: finding["status"] for name, finding in findings.items()}


def test_it_holds_what_these_tests_are_for():
    assert {(f["status"], f["severity"]) for f in FINDINGS.values()} == {
        (status, severity) for status in ("open", "absorbed", "ignored") for severity in ("critical", "warning")
    }
    assert {name for name, f in FINDINGS.items() if "(sensitive)" in str(f["changes"])} == {"inline", "h", "script"}


def test_its_findings_keep_their_ids_statuses_values_ages_and_writers(timeline):
    def kept(findings):
        keys = ("id", "check", "severity", "status", "basis", "changes", "first_seen", "changed_by")
        return {name: {key: finding.get(key) for key in keys} for name, finding in findings.items()}

    # The second scan reads what the first one saved.
    assert [kept(scanned(timeline)) for _ in range(2)] == [kept(FINDINGS)] * 2


def test_its_trend_goes_on(timeline):
    assert len(timeline.scan(STATE).trend) == 5


def test_its_absorbed_critical_finding_fails_a_scan_and_does_not_expire(timeline):
    others = [{"resource": finding["resource"]} for name, finding in FINDINGS.items() if name != "rdp"]
    report = timeline.scan(STATE, ignore=others, after=timedelta(days=20))
    [left] = [finding for finding in report.findings if finding.status != "ignored"]
    assert (left.id, left.status, report.exit_code(Severity.CRITICAL)) == (FINDINGS["rdp"]["id"], "absorbed", 1)


@pytest.mark.parametrize("name", ["rdp", "h", "absorbed"])
def test_its_absorbed_findings_can_be_acknowledged(timeline, driftd, name):
    assert driftd("ack", FINDINGS[name]["id"], "--ledger", timeline.ledger).code == 0
    assert set(FINDINGS) - set(scanned(timeline)) == {name}


def test_its_open_findings_end_when_the_cloud_is_put_back(estate, timeline):
    estate.world[f"{GLOBAL}/firewalls/ssh"]["sourceRanges"] = ["10.0.0.0/8"]
    estate.world[f"{VMS}/script"]["metadata"]["items"][0]["value"] = "echo zzsecret-old"
    del estate.world[f"{GLOBAL}/securityPolicies/inline"]["rules"][0]
    assert set(FINDINGS) - set(scanned(timeline)) == {"ssh", "script", "inline"}


@pytest.mark.parametrize("is_first_scan", [True, False])
def test_its_open_findings_are_absorbed_by_a_refresh(estate, timeline, monkeypatch, is_first_scan):
    if not is_first_scan:
        scanned(timeline)
    state = read_json(FOLDER / "shop.tfstate")
    held = {resource["name"]: resource["instances"][0]["attributes"] for resource in state["resources"]}
    held["ssh"]["source_ranges"].append("0.0.0.0/0")
    held["script"]["metadata"]["startup-script"] = "echo zzsecret-new"
    held["open"].update(labelled(env="dev"))
    rules = held["inline"]["rule"]
    match = {"config": [{"src_ip_ranges": ["203.0.113.7/32"]}], "versioned_expr": "SRC_IPS_V1"}
    model = next(rule for rule in rules if rule["priority"] > 10)
    rules.append(model | {"action": "allow", "priority": 5, "match": [model["match"][0] | match]})
    with serving(gcs({"shop.tfstate": json.dumps(state | {"serial": 3}).encode()})) as store:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", store.url)
        after = statuses(scanned(timeline))
    expected = statuses(FINDINGS) | dict.fromkeys(["ssh", "script", "open", "inline"], "absorbed")
    if is_first_scan:
        # The release kept no identity for a masked set's members, so that finding takes one scan to be followed.
        after["inline"] = expected["inline"] = None
    assert after == expected


def test_each_finding_is_explained_without_a_secret_or_a_change_to_the_file(timeline, driftd):
    before = timeline.ledger.read_bytes()
    with Database(timeline.ledger, read_only=True).transaction() as connection:
        past = {each.id: each.resource.name for each in ended.load(connection)}
    assert set(past.values()) == {"ended", "repaired", "orphan", "web"}
    for finding_id, name in (past | {finding["id"]: name for name, finding in FINDINGS.items()}).items():
        told = driftd("explain", finding_id, "--ledger", timeline.ledger)
        assert (told.code, name in told.out, "zzsecret" in told.out) == (0, True, False)
    assert timeline.ledger.read_bytes() == before


def test_its_ignores_are_listed_and_hold_until_they_end(timeline):
    listed = ignores.listed(Database(timeline.ledger, read_only=True), timeline.now)
    assert [(each.finding_id, each.note, standing) for each, standing in listed] == [
        (each["id"], each["note"], "active") for each in IGNORES
    ]
    after = statuses(scanned(timeline, after=timedelta(days=8)))
    assert (after["quarantined"], after["office"]) == ("open", "ignored")


def test_its_ignore_does_not_cover_a_wider_range(estate, timeline):
    estate.world[f"{GLOBAL}/firewalls/office"]["sourceRanges"].append("0.0.0.0/0")
    assert scanned(timeline)["office"]["status"] == "open"


def test_its_journal_reads_as_it_did(timeline, driftd):
    entries = driftd("journal", "--ledger", timeline.ledger, "--format=json").report["actions"]
    assert [{key: new[key] for key in old} for old, new in zip(JOURNAL, entries, strict=True)] == JOURNAL


def test_its_repairs_can_be_undone_once(estate, timeline, driftd):
    codes = {
        name_of(entry): driftd("undo", entry["id"], "--yes", "--ledger", timeline.ledger).code
        for entry in JOURNAL
        if entry["action"] != "undo"
    }
    assert codes == {"web": 0, "repaired": 0, "orphan": 0, "undone": 1}
    restored, pool = estate.world[f"{GLOBAL}/instanceTemplates/orphan"], f"projects/acme/{REGION}/targetPools/lb"
    assert restored["properties"]["metadata"]["items"] == [{"key": "k", "value": "made-up"}]
    assert estate.world[f"{VMS}/repaired"]["labels"] == {"env": "dev"}
    assert estate.world[f"projects/acme/{REGION}/instanceGroupManagers/web"]["targetPools"] == [API + pool]
    assert len(estate.world[pool]["instances"]) == 2


def test_the_daemon_honours_its_grace_its_undo_its_ignore_and_its_absorbed_value(shop):
    report = shop.daemon_scan(after=timedelta(minutes=20), states=[STATE])
    assert {action.resource.name: action.guard or action.result for action in report.actions} == {
        "open": "done",
        "undone": "unattended",
        "absorbed": "basis",
    }
