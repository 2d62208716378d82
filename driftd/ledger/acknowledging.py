"""``driftd ack``: accept the drift that a refresh copied into state."""

from dataclasses import replace
from datetime import UTC, datetime

from driftd.ledger import ended, tables
from driftd.ledger.database import Database
from driftd.model.errors import LedgerError
from driftd.model.findings import Basis, finding_id
from driftd.model.memory import Memory
from driftd.model.refs import Ref


def acknowledge(ledger: Database, wanted: str) -> Ref:
    """Accept what state absorbed for a finding as intended, even if the finding has ended or is open again.

    Doing so a second time changes nothing, and is no error.
    """
    with ledger.transaction() as connection:
        memory = tables.load_memory(connection)
        record = next((record for record in memory.records if record.finding.id == wanted), None)
        absorbed = [each for each in memory.absorbed_values if finding_id(each.check, each.resource) == wanted]
        is_absorbed = record is not None and record.finding.basis is Basis.HISTORY
        if not (is_absorbed or absorbed):
            if record:
                raise LedgerError(
                    f"Finding {wanted} is {record.finding.status}, and state has absorbed none of it. "
                    "Fix it, or ignore it."
                )
            past = ended.find(connection, wanted)
            if past is None:
                raise LedgerError(f"The ledger {ledger.path} has no finding {wanted}. Check the ID and --ledger.")
            if not past.is_acknowledged:
                raise LedgerError(f"Finding {wanted} has ended, and left nothing to acknowledge.")
            return past.resource
        records = [each for each in memory.records if each is not record]
        if record and not is_absorbed:
            records.append(replace(record, differences=tuple(d for d in record.differences if not d.absorbed_at)))
        tables.save_memory(
            connection, Memory(tuple(records), tuple(r for r in memory.absorbed_values if r not in absorbed))
        )
        ended.note(connection, [record] if record else [], datetime.now(UTC), acknowledged=True)
    return record.finding.resource if record else absorbed[0].resource
