"""``driftd undo``"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import confirmed, emit_actions, require_terminal_or_yes, screen
from driftd.cli.process import orderly_termination
from driftd.model.actions import Action


def undo(
    action_id: Annotated[str, typer.Argument(metavar="ACTION_ID", help="As `driftd journal` shows it.")],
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
    from driftd.repair import undo as remedy
    from driftd.report.table import journal_lines

    database = Database(settings.ledger_or_default, create=False)
    as_json, now = form is options.ListFormat.JSON, datetime.now(UTC)
    ended: list[Action] = []

    def is_confirmed(planned: Action) -> bool:
        return confirmed(yes, journal_lines([planned], screen(is_stderr=True)))

    try:
        with orderly_termination():
            action = remedy.undo(settings, database, action_id, is_confirmed, now, ended.append)
    except BaseException:
        # Whatever stopped the undo, report a write that was made.
        if ended:
            emit_actions(ended, as_json=as_json, are_new=True)
        raise
    emit_actions([action], as_json=as_json, are_new=True)
    raise typer.Exit(action.result.exit_code)
