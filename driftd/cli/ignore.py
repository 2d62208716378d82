"""``driftd ignore``"""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import fail, print_note

FindingId = Annotated[str | None, typer.Argument(metavar="[FINDING_ID]", help="Leave it out to list what is ignored.")]
Span = Annotated[str | None, typer.Option("--for", metavar="DURATION", help="How long to ignore it, such as 7d.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for whoever meets it next.")]
Remove = Annotated[bool, typer.Option("--remove", help="Stop ignoring it.")]


@options.setting_flags("ledger")
def ignore(
    *,
    finding_id: FindingId = None,
    span: Span = None,
    note: Note = None,
    remove: Remove = False,
    configure: options.Configure,
    form: options.ListForm = options.ListFormat.TABLE,
) -> None:
    """Ignore a finding for a while, unless it changes. With no ID, list what is ignored this way.

    Its repairs stop at once. A running daemon stops its alerts at the next poll or scan.
    """
    from driftd.cli.ignore_list import emit_ignores
    from driftd.ledger import ignores
    from driftd.ledger.database import Database

    if finding_id is None and (remove or span is not None or note is not None):
        fail("--for, --note and --remove need a finding's ID.")
    if remove and (span is not None or note is not None):
        fail("--remove takes neither --for nor --note.")
    length = _length(span) if finding_id is not None and not remove else None
    settings, now = configure(), datetime.now(UTC)
    # Before the first scan there is no default ledger. One that was named and is missing may be a typing error.
    if finding_id is None and not (settings.ledger or settings.ledger_or_default.exists()):
        emit_ignores([], form)
        return
    database = Database(settings.ledger_or_default, create=False, read_only=finding_id is None)
    if finding_id is None:
        emit_ignores(ignores.listed(database, now), form)
    elif length is None:
        emit_ignores([(ignores.remove(database, finding_id), "removed")], form)
    else:
        # An argument can hold bytes that are not UTF-8, which the ledger cannot store.
        storable = note.encode(errors="replace").decode() if note else None
        added = ignores.add(database, finding_id, length, storable, now)
        for action_id in added.repairs_under_way:
            print_note(
                f"A repair was already being written. If `driftd journal` shows it made, run `driftd undo {action_id}`."
            )
        emit_ignores([(added.ignore, ignores.IgnoreStatus.ACTIVE)], form)


def _length(span: str | None) -> timedelta:
    from pydantic import TypeAdapter, ValidationError

    from driftd.config.values import Duration

    try:
        return TypeAdapter[timedelta](Duration).validate_python(span)
    except ValidationError:
        fail("Say how long with --for, such as --for 12h or --for 7d. It must be over 0s and at most 3650d.")
