"""``driftd ack``"""

from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import writing
from driftd.runtime.escaping import printable


def ack(
    finding_id: Annotated[str, typer.Argument(metavar="FINDING_ID")],
    config: options.ConfigFile = None,
    ledger: options.Ledger = None,
) -> None:
    """End an absorbed finding, because the change was meant. A running daemon shows it at its next scan."""
    from driftd.engine.memory import acknowledge
    from driftd.ledger.database import Database

    settings = options.configure(config, ledger=ledger)
    resource = acknowledge(Database(settings.ledger_or_default, create=False), finding_id)
    with writing():
        typer.echo(printable(f"What state says of {resource} is now taken as meant."))
