"""Keep in the ledger what a report said of each finding, so that it can be told again without a scan."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from driftd.ledger import ended, ignores, tables
from driftd.ledger.database import Database
from driftd.model.errors import LedgerError
from driftd.model.findings import Finding
from driftd.model.memory import Ended, Record, Told
from driftd.triage.accepted import BY_BASELINE, Acceptances


def keep(ledger: Database | None, findings: Sequence[Finding]) -> None:
    if ledger and findings:
        told = {f.id: Told(f.advice, f.commands, f.snippet, f.location, f.changed_by) for f in findings}
        with ledger.transaction() as connection:
            tables.save_told(connection, told)


def as_told(record: Record) -> Finding:
    """A record's own commands lack their folder, workspace and ledger, so only those of a report are given."""
    if (told := record.told) is None:
        return replace(record.finding, commands=(), snippet=None)
    return replace(
        record.finding,
        advice=told.advice,
        commands=told.commands,
        snippet=told.snippet,
        location=told.location,
        changed_by=told.changed_by,
    )


def finding(ledger: Database, wanted: str, now: datetime) -> Finding | Ended:
    """As it was last reported, but under the timed ignores that hold ``now``."""
    with ledger.transaction() as connection:
        record, timed = tables.load_record(connection, wanted), ignores.load(connection)
        if record is None and (past := ended.find(connection, wanted)):
            return past
    if record is None:
        raise LedgerError(
            f"The ledger {ledger.path} has no finding {wanted}. It may have ended long ago, or come from a scan that "
            "had no ledger or another one. Check the ID and --ledger."
        )
    found = as_told(record)
    if found.ignored_by == BY_BASELINE:
        return found
    # Without the baseline, only a change of status can be trusted: the message may speak of the baseline.
    judged = Acceptances(None, timed, now).applied(found)
    return found if judged.status is found.status and not judged.ignored_by else judged
