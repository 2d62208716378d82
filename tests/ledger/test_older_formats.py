"""What readers and writers do to a ledger of an older format."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from driftd import LedgerError
from driftd.ledger import database, tables
from driftd.ledger.database import Database
from driftd.ledger.migrations import MIGRATIONS
from tests.ledger.versions import downgrade

NEWEST = len(MIGRATIONS)
READERS = ["journal", "ignore", "explain"]


@pytest.fixture
def repaired(shop):
    """A repair, whose finding and journal entry the ledger holds."""
    shop.drift("restore-labels")
    return shop.fix().actions[0]


def files(ledger):
    return {
        path.name: (path.read_bytes(), path.stat().st_mode & 0o777, path.stat().st_mtime_ns)
        for path in ledger.parent.iterdir()
    }


def copies(ledger):
    return sorted(ledger.parent.glob("*.bak"))


def arguments(reader, repaired, ledger):
    return [reader, *[repaired.finding_id] * (reader == "explain"), "--ledger", str(ledger)]


@pytest.mark.parametrize("version", [2, NEWEST - 1, NEWEST])
@pytest.mark.parametrize("reader", READERS)
def test_a_reader_leaves_the_file_and_its_folder_as_they_were(timeline, driftd, repaired, reader, version):
    expected = driftd(*arguments(reader, repaired, timeline.ledger)).out
    downgrade(timeline.ledger, version)
    timeline.ledger.chmod(0o440)
    before = files(timeline.ledger)
    result = driftd(*arguments(reader, repaired, timeline.ledger))
    assert (result.code, result.out, result.err) == (0, expected, "")
    assert files(timeline.ledger) == before


def test_a_reader_does_not_wait_for_a_writer(timeline, driftd, repaired, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0)
    with Database(timeline.ledger).transaction():
        assert repaired.id in driftd("journal", "--ledger", timeline.ledger).out


def test_a_reader_sees_what_was_committed_before_a_crash(timeline, driftd, repaired):
    crash = (
        "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('PRAGMA cache_size = 1');"
        "c.execute('UPDATE journal SET action = zeroblob(999999)'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash, timeline.ledger], check=True)
    assert timeline.ledger.with_suffix(".db-journal").exists()
    assert repaired.id in driftd("journal", "--ledger", timeline.ledger).out


@pytest.mark.parametrize("name", ["empty.db", "a?mode=rwc#b%41.db"])
def test_a_reader_does_not_make_a_ledger_of_an_empty_file(tmp_path, driftd, name):
    (path := tmp_path / name).touch()
    assert driftd("journal", "--ledger", path, "--format=json").report["actions"] == []
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"", [path])


def test_a_reader_cannot_write_by_mistake(timeline, repaired):
    with pytest.raises(LedgerError), Database(timeline.ledger, read_only=True).transaction() as connection:
        tables.acknowledge_loss(connection)


@pytest.mark.parametrize("writer", ["scan", "fix", "ack", "undo", "ignore"])
def test_a_writer_keeps_a_private_copy_and_says_so_once(estate, timeline, driftd, repaired, writer):
    own = {"ack": ["ledger"], "undo": [repaired.id, "--yes"], "ignore": [repaired.finding_id, "--for=1d"]}
    command = [writer, *own.get(writer, estate.arguments()[1:]), "--ledger", timeline.ledger]
    downgrade(timeline.ledger, 2)
    timeline.ledger.chmod(0o644)
    before = timeline.ledger.read_bytes()

    said = driftd(*command).err
    [copy] = copies(timeline.ledger)
    assert (copy.read_bytes(), copy.stat().st_mode & 0o777) == (before, 0o600)
    [event] = [json.loads(line) for line in said.splitlines() if "ledger upgraded" in line]
    assert (event["level"], str(copy) in event["summary"]) == ("warning", True)
    assert ("ledger upgraded" in driftd(*command).err, copies(timeline.ledger)) == (False, [copy])


def test_a_second_upgrade_keeps_the_first_copy(timeline, repaired):
    downgrade(timeline.ledger, 2)
    first = timeline.ledger.read_bytes()
    Database(timeline.ledger)
    shutil.copyfile(*copies(timeline.ledger), timeline.ledger)
    with closing(sqlite3.connect(timeline.ledger)) as connection, connection:
        connection.execute("DELETE FROM journal")
    second = timeline.ledger.read_bytes()
    Database(timeline.ledger)
    assert {copy.read_bytes() for copy in copies(timeline.ledger)} == {first, second}


def test_a_ledger_that_cannot_be_copied_is_not_upgraded(timeline, repaired, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    downgrade(timeline.ledger, 2)
    before = files(timeline.ledger)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LedgerError, match="No space left"):
        Database(timeline.ledger)
    assert files(timeline.ledger) == before


def test_a_new_ledger_needs_no_copy(timeline, caplog):
    Database(timeline.ledger)
    assert (copies(timeline.ledger), caplog.messages) == ([], [])
