"""Keep in the ledger what a report said of each finding, so that it can be shown again without a scan."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from driftd.checks import CHECKS
from driftd.ledger import ended, ignores, tables
from driftd.ledger.database import Database
from driftd.model.advice import Advice, Option
from driftd.model.errors import LedgerError
from driftd.model.findings import AcceptedBy, Finding, Status
from driftd.model.memory import Ended, Record, Reported
from driftd.triage.accepted import Acceptances


def keep(ledger: Database | None, findings: Sequence[Finding]) -> None:
    if ledger and findings:
        reported = {f.id: Reported(f.advice_parts, f.location, f.changed_by) for f in findings}
        with ledger.transaction() as connection:
            tables.save_reported(connection, reported)


def as_reported(record: Record) -> Finding:
    """Return a record's finding with the advice, location and last writes that its last report gave it."""
    finding, reported = record.finding, record.reported
    if reported:
        return replace(
            finding, advice_parts=reported.advice, location=reported.location, changed_by=reported.changed_by
        )
    # The scan that saved the record has not got as far as its advice.
    check = CHECKS.get(finding.check)
    return replace(finding, advice_parts=Advice(undo=Option(check.cure))) if check else finding


def finding(ledger: Database, wanted: str, now: datetime) -> Finding | Ended:
    """Return a finding as it was last reported, but under the timed ignores that hold ``now``."""
    with ledger.transaction() as connection:
        record, timed = tables.load_record(connection, wanted), ignores.load(connection)
        if record is None and (past := ended.find(connection, wanted)):
            return past
    if record is None:
        raise LedgerError(
            f"The ledger {ledger.path} has no finding {wanted}. It may have ended long ago, or come from a scan that "
            "had no ledger or another one. Check the ID and --ledger."
        )
    found = as_reported(record)
    if found.accepted_by is AcceptedBy.BASELINE:
        return found
    # Without the baseline, only a change of status can be trusted: the baseline may be why it is reopened.
    judged = Acceptances(None, timed, now).applied(found)
    if judged.status is found.status and not judged.ignored_by:
        return found
    if judged.status is Status.IGNORED:
        judged = replace(judged, advice_parts=found.advice_parts.without_fix())
    return judged if judged.values == found.values else replace(judged, advice_parts=found.advice_parts.without_code())
