"""Format 8 has the tables of format 7. Its journal may also hold reverts."""

import sqlite3
from contextlib import closing

from tests.ledger.versions import downgrade, rows


def test_a_ledger_of_format_7_keeps_every_row_and_its_repairs_can_be_undone(shop, timeline):
    vm = shop.drift("restore-labels")
    [repair] = shop.fix().actions
    downgrade(timeline.ledger, 7)
    before = rows(timeline.ledger)

    assert [entry.id for entry in shop.journal()] == [repair.id]
    with closing(sqlite3.connect(timeline.ledger)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone()[0] >= 8
    assert rows(timeline.ledger) == rows(f"{timeline.ledger}.format-7.bak") == before
    assert (shop.undo(repair.id).result, shop.world[vm]["labels"]["env"]) == ("done", "dev")
