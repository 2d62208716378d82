"""``driftd undo``"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.confirm import confirmed, require_terminal_or_yes
from driftd.cli.output import emit_actions


def undo(
    action_id: Annotated[str, typer.Argument(metavar="ACTION_ID")],
    yes: options.Yes = False,
    config: options.ConfigFile = None,
    ledger: options.Ledger = None,
    endpoint: options.Endpoint = None,
    form: options.ListForm = options.ListFormat.TABLE,
    timeout: options.Timeout = None,
    log_level: options.Verbosity = None,
) -> None:
    """Reverse one entry of the journal. The daemon will not make that repair again.

    Exits 0 if it was undone, 1 if that was refused or declined, and 2 on a failure.
    """
    require_terminal_or_yes(yes)
    settings = options.configure(config, ledger=ledger, endpoint=endpoint, timeout=timeout, log_level=log_level)

    from driftd.ledger.database import Database
    from driftd.remedy import undo as remedy
    from driftd.report.table import journal_lines

    database = Database(settings.ledger_or_default, create=False)
    action = remedy.undo(settings, database, action_id, lambda a: confirmed(yes, journal_lines([a])), datetime.now(UTC))
    emit_actions([action], as_json=form is options.ListFormat.JSON)
    raise typer.Exit(action.result.exit_code)
