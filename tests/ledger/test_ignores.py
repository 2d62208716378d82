from datetime import timedelta

from driftd.ledger import ignores
from driftd.ledger.database import Database
from driftd.model.accepted import Accepted, TimedIgnore
from driftd.model.changes import Change
from driftd.model.findings import Severity
from tests.ledger.versions import downgrade, rows


def test_a_version_4_ledger_keeps_every_row_and_then_holds_ignores(shop, timeline):
    vm = shop.drift("restore-labels")
    [action] = shop.fix().actions
    downgrade(timeline.ledger, 4)
    before = rows(timeline.ledger)
    assert {"findings", "journal", "last_writes"} <= {row.split('"')[1] for row in before}

    ledger = Database(timeline.ledger)
    assert rows(timeline.ledger) == before
    secret = Change("metadata.key", "old", "new").masked()
    accepted = Accepted(check="label-drift", resource=vm, severity=Severity.WARNING, changes=(secret,))
    until = timeline.now + timedelta(days=7)
    ignore = TimedIgnore(finding_id=action.finding_id, accepted=accepted, since=timeline.now, until=until, note="'; --")
    with ledger.transaction() as connection:
        assert connection.execute("PRAGMA user_version").fetchone()[0] >= 5
        ignores.save(connection, ignore)
    with Database(timeline.ledger).transaction() as connection:
        [loaded] = ignores.load(connection)
    assert (loaded, loaded.accepted.changes[0].digests) == (ignore, secret.digests)
