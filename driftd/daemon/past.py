"""Read the journal and the ended findings for the page. Other commands add to both while the daemon runs."""

from dataclasses import replace

from driftd.ledger import ended, journal
from driftd.ledger.database import Database
from driftd.model.errors import LedgerError
from driftd.report.html import Past

_WRITES = 20


class PastReader:
    def __init__(self, ledger: Database) -> None:
        self._ledger, self.past = ledger, Past()
        self._read: ended.Stamp | None = None

    def refresh(self) -> bool:
        """Return whether ``past`` has changed. An unreadable ledger leaves it as it is, and the scan reports why."""
        before = self.past
        try:
            with self._ledger.transaction() as connection:
                if (writes := journal.load(connection, _WRITES)[::-1]) != list(before.writes):
                    self.past = replace(self.past, writes=writes)
                if (stamp := ended.stamp(connection)) != self._read:
                    by_id = {each.id: each for each in ended.load(connection)}
                    self.past, self._read = replace(self.past, ended=by_id), stamp
        except LedgerError:
            pass
        return self.past is not before
