"""``driftd ack``"""

from typing import Annotated

import typer

from driftd.cli import options
from driftd.model.text import printable


def ack(
    finding_id: Annotated[str, typer.Argument(metavar="FINDING_ID")],
    config: options.ConfigFile = None,
    ledger: options.Ledger = None,
) -> None:
    """End an absorbed finding, because the change was meant. A running daemon shows it at its next scan."""
    from driftd.ledger.database import Database
    from driftd.recall import acknowledge

    settings = options.configure(locals())
    resource = acknowledge(Database(settings.ledger_or_default, create=False), finding_id)
    typer.echo(printable(f"What state says of {resource} is now taken as meant."))
