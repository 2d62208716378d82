"""ledger/ledger.db was written by commit 2b6632d's command line, from the state and cloud beside it.

That commit also printed report.json and journal.json from it. It holds open and absorbed findings, a repair that was
made, one that was undone, one that Google denied, and a deleted template's backup.
"""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from driftd.report import Format, render
from tests.estate import read_json
from tests.release.stored import as_released
from tests.repair.repair_driver import RepairDriver

FOLDER = Path(__file__).with_name("ledger")
STATE = "gs://b/shop.tfstate"
REPORT, JOURNAL = read_json(FOLDER / "report.json"), read_json(FOLDER / "journal.json")["actions"]


@pytest.fixture(autouse=True)
def released(estate, timeline, monkeypatch):
    with as_released(FOLDER, "http://127.0.0.1:18080", estate, timeline, monkeypatch):
        yield


def entry(name, action):
    return next(
        each["id"] for each in JOURNAL if (each["resource"].rpartition("/")[2], each["action"]) == (name, action)
    )


def test_its_findings_keep_their_ids_statuses_values_and_ages(timeline):
    def kept(report):
        keys = ("id", "status", "basis", "changes", "first_seen")
        return [{key: finding[key] for key in keys} for finding in report["findings"]]

    report = timeline.scan(STATE)
    assert {finding["status"] for finding in REPORT["findings"]} == {"open", "absorbed"}
    assert kept(json.loads(render(report, Format.JSON))) == kept(REPORT)
    assert len(report.trend) == 7


def test_its_journal_reads_as_it_did(timeline, driftd):
    entries = driftd("journal", "--ledger", timeline.ledger, "--format=json").report["actions"]
    assert [{key: new[key] for key in old} for old, new in zip(JOURNAL, entries, strict=True)] == JOURNAL


def test_its_repairs_can_be_undone_and_its_template_comes_back(estate, timeline, driftd):
    def undo(*names):
        return driftd("undo", entry(*names), "--yes", "--ledger", timeline.ledger).code

    assert (undo("orphan", "delete-template"), undo("repaired", "restore-labels")) == (0, 0)
    restored = estate.world["projects/acme/global/instanceTemplates/orphan"]
    assert restored["properties"]["metadata"]["items"] == [{"key": "k", "value": "made-up"}]
    assert estate.world["projects/acme/zones/us-central1-a/instances/repaired"]["labels"] == {"env": "dev"}


def test_a_write_that_google_denied_is_not_ours_to_undo(estate, timeline, driftd):
    estate.world["projects/acme/zones/us-central1-a/instances/denied"]["labels"] = {"env": "prod"}
    assert driftd("undo", entry("denied", "restore-labels"), "--yes", "--ledger", timeline.ledger).code == 1


def test_the_daemon_honours_its_grace_its_undo_and_its_absorbed_value(estate, timeline):
    report = RepairDriver(estate, timeline).daemon_scan(after=timedelta(minutes=20), states=[STATE])
    assert {action.resource.name: action.guard or action.result for action in report.actions} == {
        "open": "done",
        "denied": "done",
        "undone": "unattended",
        "web": "basis",
    }
