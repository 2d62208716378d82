"""``driftd ack``"""

from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import writing
from driftd.runtime.escaping import printable


@options.setting_flags("ledger")
def ack(
    finding_id: Annotated[str, typer.Argument(metavar="FINDING_ID", help="An absorbed finding's ID, or `ledger`.")],
    configure: options.Configure,
) -> None:
    """End an absorbed finding, because the change was meant. A running daemon shows it at its next poll.

    `driftd ack ledger` lets repairs go on after the ledger was lost.
    """
    from driftd.ledger.acknowledging import acknowledge
    from driftd.ledger.database import Database
    from driftd.ledger.tables import acknowledge_loss

    database = Database(configure().ledger_or_default, create=False)
    if finding_id == "ledger":
        with database.transaction() as connection:
            acknowledge_loss(connection)
        message = "Repairs may go on with this ledger."
    else:
        message = f"Acknowledged. driftd now expects {acknowledge(database, finding_id)} to be as state has it."
    with writing():
        typer.echo(printable(message))
