"""Format 7 holds as values what format 6 held in texts, and renames a field of the journal."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from driftd.ledger import journal, recall, tables
from driftd.ledger.database import Database
from driftd.triage.accepted import is_accepted, unaccepted

RELEASED = Path(__file__).parents[1] / "release" / "ledger-6" / "ledger.db"
CHANGED = "It has changed since it was accepted."
UNRECORDED = "An older driftd accepted it without recording all its values, so check it and accept it again."


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copyfile(RELEASED, tmp_path / "ledger.db"))


def run(path, query, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query, values).fetchall()


def upgraded(path):
    with Database(path).transaction() as connection:
        return {record.finding.id: recall.as_reported(record) for record in tables.load_memory(connection).records}


def upgraded_with(path, told=None, **fields):
    """An open finding of the released ledger, after these fields were changed and the ledger was upgraded."""
    key, text = run(path, "SELECT * FROM findings WHERE json_extract(record, '$.finding.status') = 'open'")[0]
    record = json.loads(text)
    record["finding"] |= fields
    record["told"] = told and record["told"] | told
    run(path, "UPDATE findings SET record = ? WHERE id = ?", json.dumps(record), key)
    return upgraded(path)[key]


def test_every_message_advice_and_acceptance_is_carried_over(path):
    old = {key: json.loads(text) for key, text in run(path, "SELECT * FROM findings")}
    new = upgraded(path)
    assert new.keys() == old.keys()
    for key, finding in new.items():
        told = old[key]["told"]
        assert finding.message == old[key]["finding"]["message"]
        assert finding.advice_parts.undo.sentence == told["advice"]
        assert (list(map(list, finding.commands)), finding.snippet) == (told["commands"], told["snippet"])
        assert len(finding.changed_by or ()) == len(told["changed_by"] or ())
    assert sorted(finding.accepted_by for finding in new.values() if is_accepted(finding)) == ["command"] * 2


def test_hcl_that_keeps_a_change_is_parted_from_hcl_that_undoes_it(path):
    snippet = "# To put it back:\nsize = 10\n\n# Or, to keep the change:\nsize = 20"
    advice = upgraded_with(path, {"snippet": snippet}).advice_parts
    assert (advice.undo.hcl, advice.keep.hcl) == ("size = 10", "size = 20")


def test_a_finding_that_no_report_completed_keeps_its_own_advice(path):
    finding = upgraded_with(path, advice="Put it back.")
    assert (finding.advice, finding.commands) == ("Undo: Put it back.", ())


@pytest.mark.parametrize(("words", "by"), [("the baseline", "baseline"), ("an ignore rule", None)])
def test_an_acceptance_is_told_from_an_ignore_rule(path, words, by):
    assert upgraded_with(path, status="ignored", ignored_by=words).accepted_by == by


@pytest.mark.parametrize("why", [CHANGED, UNRECORDED])
@pytest.mark.parametrize("whole", [None, {"message": "Two drifted.", "changes": []}])
def test_a_reopened_finding_says_why_once(path, why, whole):
    finding = upgraded_with(path, message=f"One drifted. {why}", reopened=whole)
    assert finding.message == f"One drifted. {why}"
    assert unaccepted(finding).message == ("Two drifted." if whole else "One drifted.")


def test_the_journal_still_knows_which_write_the_api_rejected(path):
    run(path, "UPDATE journal SET action = json_set(action, '$.turned_down', json('true')) WHERE rowid = 1")
    with Database(path).transaction() as connection:
        assert [action.rejected_by_api for action in journal.load(connection)] == [True, False, False, False, False]
    assert run(path, "SELECT id FROM journal WHERE action LIKE '%turned_down%'") == []
