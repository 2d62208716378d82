"""The ledger's schema. Entry N takes a file from version N to N + 1; a released entry never changes."""

from collections.abc import Callable
from sqlite3 import Connection
from typing import Any

import msgspec

Step = str | Callable[[Connection], None]
Json = dict[str, Any]

# Up to format 6, these texts were all that a stored finding had to record its status.
_ABSORBED = " State was changed to match the cloud, so Terraform's state no longer shows this."
_CHANGED = " It has changed since it was accepted."
_UNRECORDED = " An older driftd accepted it without recording all its values, so check it and accept it again."
_ACCEPTED_BY = {"the baseline": "baseline", "driftd ignore": "command"}
_UNDO_HCL, _KEEP_HCL = "# To put it back:\n", "\n\n# Or, to keep the change:\n"


def _texts_to_values(connection: Connection) -> None:
    """Give each stored finding the fields of format 7, where its advice and acceptance are values."""
    for key, text in connection.execute("SELECT id, record FROM findings").fetchall():
        record = msgspec.json.decode(text, type=Json)
        # A record without a message is damaged, and reading it says so.
        if "message" not in (finding := record.get("finding", {})):
            continue
        # A finding's own commands lacked their folder, workspace and ledger, so only those of a report were shown.
        own = {"advice": finding.pop("advice", ""), "location": None, "changed_by": None}
        told = record.pop("told", None) or own
        record["reported"] = {"advice": _advice(told), "location": told["location"], "changed_by": told["changed_by"]}
        # A finding lost its commands when it lost some of its changes.
        finding["is_partial"] = not finding.pop("commands", ())
        finding.pop("snippet", None)
        _status(finding, finding.pop("message"))
        connection.execute("UPDATE findings SET record = ? WHERE id = ?", (msgspec.json.encode(record).decode(), key))


def _advice(told: Json) -> Json:
    """The old text has no parts, so it stays whole, with the commands, until the next scan builds the advice again."""
    undo_hcl, keep_hcl = None, told.get("snippet") or ""
    if keep_hcl.startswith(_UNDO_HCL):
        undo_hcl, _, keep_hcl = keep_hcl.removeprefix(_UNDO_HCL).partition(_KEEP_HCL)
    commands = told.get("commands", ())
    acks = [command for command in commands if command[:2] == ["driftd", "ack"]]
    undo = {"sentence": told["advice"], "commands": [each for each in commands if each not in acks], "hcl": undo_hcl}
    keep = {"sentence": "To keep the change, use what follows.", "commands": acks, "hcl": keep_hcl or None}
    return {"undo": undo, "keep": keep if keep_hcl or acks else {}}


def _status(finding: Json, message: str) -> None:
    summary = message.removesuffix(_ABSORBED).removesuffix(_CHANGED).removesuffix(_UNRECORDED)
    finding["summary"] = summary
    ignored_by = finding.get("ignored_by") or ""
    finding["accepted_by"] = next((by for words, by in _ACCEPTED_BY.items() if ignored_by.startswith(words)), None)
    if finding.get("reopened") or message.endswith((_CHANGED, _UNRECORDED)):
        whole = finding.get("reopened") or {"message": summary, "changes": finding.get("changes", ())}
        finding["reopened"] = {
            "summary": whole["message"].removesuffix(_ABSORBED),
            "changes": whole["changes"],
            "values_unrecorded": message.endswith(_UNRECORDED),
        }


MIGRATIONS: tuple[tuple[Step, ...], ...] = (
    (
        "CREATE TABLE findings (id TEXT PRIMARY KEY, record TEXT NOT NULL)",
        "CREATE TABLE reversals (reversal TEXT NOT NULL)",
        "CREATE TABLE states (key TEXT PRIMARY KEY, last_seen REAL NOT NULL, state TEXT NOT NULL)",
        "CREATE TABLE scans (time REAL PRIMARY KEY, critical INTEGER NOT NULL, warning INTEGER NOT NULL,"
        " info INTEGER NOT NULL, absorbed INTEGER NOT NULL, complete INTEGER NOT NULL)",
    ),
    (
        "CREATE TABLE journal (id TEXT PRIMARY KEY, action TEXT NOT NULL, backup TEXT)",
        "CREATE TABLE attachments (mig TEXT, pool TEXT, last_seen REAL NOT NULL, PRIMARY KEY (mig, pool))",
    ),
    (
        "CREATE TABLE identity (id TEXT NOT NULL, replaces_lost INTEGER NOT NULL)",
        "INSERT INTO identity VALUES (lower(hex(randomblob(16))), 0)",
    ),
    (
        "CREATE TABLE last_writes (resource TEXT PRIMARY KEY, read_at REAL NOT NULL, events TEXT NOT NULL)",
        "CREATE TABLE own_operations (name TEXT PRIMARY KEY)",
    ),
    ("CREATE TABLE ignores (finding_id TEXT PRIMARY KEY, entry TEXT NOT NULL)",),
    ("CREATE TABLE ended (id TEXT PRIMARY KEY, time REAL NOT NULL, finding TEXT NOT NULL)",),
    (
        "UPDATE journal SET action = json_set(json_remove(action, '$.turned_down'), '$.rejected_by_api',"
        " json(json_type(action, '$.turned_down'))) WHERE json_type(action, '$.turned_down') IS NOT NULL",
        _texts_to_values,
    ),
    # No table changes, but the journal may now hold steps of `revert`, which an older driftd would take for damage.
    (),
    # Rows may now name resources beside Compute too, which an older driftd cannot place.
    ("CREATE TABLE accesses (project TEXT, permission TEXT, PRIMARY KEY (project, permission))",),
)
