"""Format 9 remembers which access the services beside Compute have given."""

import sqlite3
from contextlib import closing

from tests.ledger.versions import downgrade, rows


def test_a_ledger_of_format_8_keeps_every_row_and_knows_of_no_access(shop, timeline):
    shop.drift("restore-labels")
    [repair] = shop.fix().actions
    downgrade(timeline.ledger, 8)
    before = rows(timeline.ledger)

    assert [entry.id for entry in shop.journal()] == [repair.id]
    with closing(sqlite3.connect(timeline.ledger)) as connection:
        assert connection.execute("SELECT * FROM accesses").fetchall() == []
    assert rows(timeline.ledger) == rows(f"{timeline.ledger}.format-8.bak") == before
