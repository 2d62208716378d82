"""``driftd journal`` and ``driftd undo``"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import confirmed, emit_actions, orderly_termination, require_terminal_or_yes, screen
from driftd.model.actions import Action
from driftd.runtime.escaping import printable


@options.setting_flags("ledger")
def journal(*, configure: options.Configure, form: options.ListForm = options.ListFormat.TABLE) -> None:
    """List the writes that were made, oldest first."""
    from driftd.ledger.database import Database
    from driftd.ledger.journal import load

    settings = configure()
    entries = []
    # Before the first repair there is no default ledger. One that was named and is missing may be a typing error.
    if settings.ledger or settings.ledger_or_default.exists():
        with Database(settings.ledger_or_default, read_only=True).transaction() as connection:
            entries = load(connection)
    emit_actions(entries, form)
    if not entries and form is options.ListFormat.TABLE:
        typer.echo(f"No writes have been made from the ledger {printable(str(settings.ledger_or_default))}.")


@options.setting_flags("ledger endpoint timeout log_level")
def undo(
    *,
    action_id: Annotated[str, typer.Argument(metavar="ACTION_ID", help="As `driftd journal` shows it.")],
    yes: options.Yes = False,
    configure: options.Configure,
    form: options.ListForm = options.ListFormat.TABLE,
) -> None:
    """Reverse one entry of the journal. The daemon will not make that repair again.

    Exits 0 if it was undone, 1 if that was refused or declined, and 2 on a failure.
    """
    require_terminal_or_yes(yes)
    settings = configure()

    from driftd.ledger.database import Database
    from driftd.repair import undo as remedy
    from driftd.report.repairs import journal_lines

    database = Database(settings.ledger_or_default, create=False)
    ended: list[Action] = []

    def is_confirmed(planned: Action) -> bool:
        return confirmed(yes, journal_lines([planned], screen(is_stderr=True)))

    try:
        with orderly_termination():
            action = remedy.undo(settings, database, action_id, is_confirmed, datetime.now(UTC), ended.append)
    except BaseException:
        # Whatever stopped the undo, report a write that was made.
        if ended:
            emit_actions(ended, form, are_new=True)
        raise
    emit_actions([action], form, are_new=True)
    raise typer.Exit(action.result.exit_code)
