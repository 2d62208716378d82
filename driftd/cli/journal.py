"""``driftd journal``"""

from driftd.cli import options
from driftd.cli.output import emit_actions


def journal(
    config: options.ConfigFile = None, ledger: options.Ledger = None, form: options.ListForm = options.ListFormat.TABLE
) -> None:
    """List the writes that were made, oldest first."""
    from driftd.ledger.database import Database
    from driftd.ledger.journal import load

    settings = options.configure(config, ledger=ledger)
    entries = []
    # Before the first repair there is no default ledger. One that was named and is missing may be a typing error.
    if settings.ledger or settings.ledger_or_default.exists():
        with Database(settings.ledger_or_default, read_only=True).transaction() as connection:
            entries = load(connection)
    emit_actions(entries, as_json=form is options.ListFormat.JSON)
