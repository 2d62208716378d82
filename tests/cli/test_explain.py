import os

import pytest

from driftd.ledger.database import Database
from driftd.ledger.tables import save_reported
from driftd.model.advice import Advice
from driftd.model.findings import Location
from driftd.model.memory import Reported


@pytest.fixture
def ledger(estate):
    estate.world[estate.vm("db", env="prod")]["labels"] = {"env": "dev"}
    return estate.folder / "ledger.db"


def test_a_finding_is_told_as_the_report_told_it_with_no_scan(estate, ledger, driftd, monkeypatch):
    monkeypatch.chdir(estate.folder)
    gone = estate.vm("gone")
    estate.sim.record(next(path for path in estate.world if path.endswith("/db")))
    del estate.world[gone]
    estate.save("prod/terraform.tfstate")
    blocks = 'terraform {\n  backend "local" {}\n}\nresource "google_compute_instance" "db" {}\n'
    blocks += 'resource "google_compute_instance" "gone" {}\n'
    (estate.folder / "prod" / "main.tf").write_text(blocks)
    arguments = ["scan", "--repo=.", "--disable=code-not-applied", "--endpoint", estate.sim.url, "--ledger", ledger]
    identifiers = [each["id"] for each in driftd(*arguments, "--format=json").report["findings"]]
    report, requests = driftd(*arguments, "--details").out, len(estate.sim.requests)
    missing, drifted = (driftd("explain", each, "--ledger", ledger).out for each in identifiers)
    for text, status in ((missing, "Critical, open"), (drifted, "Warning, open")):
        head, told = text.partition("\n\n")[0].split("\n", 1)
        assert (head, told in report, "Usual causes" in text) == (status, True, True)
    assert "terraform -chdir=prod apply" in missing
    assert all(words in drifted for words in ("prod/main.tf:4", "Last written by", 'env = "dev"'))
    assert len(estate.sim.requests) == requests


def test_an_ignore_shows_at_once_and_so_does_its_removal(estate, ledger, driftd):
    (finding,) = estate.scan(ledger=ledger).findings
    driftd("ignore", finding.id, "--for=1h", "--note=Incident", "--ledger", ledger)
    assert driftd("explain", finding.id, "--ledger", ledger).out.startswith("Warning, ignored by driftd ignore, until")
    estate.scan(ledger=ledger)
    driftd("ignore", finding.id, "--remove", "--ledger", ledger)
    assert driftd("explain", finding.id.upper(), "--ledger", ledger).out.startswith("Warning, open")


def test_a_finding_that_has_ended_is_told_as_ended(estate, ledger, driftd):
    (finding,) = estate.scan(ledger=ledger).findings
    estate.world[finding.resource]["labels"] = {"env": "prod"}
    assert not estate.scan(ledger=ledger).findings
    result = driftd("explain", finding.id, "--ledger", ledger)
    assert (result.code, result.out.startswith("Ended at "), finding.address in result.out) == (0, True, True)


def test_a_files_name_need_not_be_utf_8(estate, ledger, driftd):
    (finding,) = estate.scan(ledger=ledger).findings
    with Database(ledger).transaction() as connection:
        save_reported(connection, {finding.id: Reported(Advice(), Location(os.fsdecode(b"\xff.tf"), 1), None)})
    assert "?.tf:1" in driftd("explain", finding.id, "--ledger", ledger).out


def test_an_unknown_id_is_not_taken_for_a_check(estate, ledger, driftd):
    without = driftd("explain", "0123456789ab", "--ledger", ledger)
    assert (without.code, "There is no ledger" in without.err, ledger.exists()) == (2, True, False)
    estate.scan(ledger=ledger)
    result = driftd("explain", "0123456789ab", "--ledger", ledger)
    assert (result.code, "has no finding 0123456789ab" in result.err, "nearest" in result.err) == (2, True, False)
