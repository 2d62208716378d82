"""``driftd explain``"""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import fail, screen, show, writing
from driftd.model.text import nearest

Subject = Annotated[
    str | None,
    typer.Argument(
        metavar="[CHECK_OR_ID]",
        autocompletion=options.check_names,
        help="A check's name or a finding's ID. Default: every check.",
    ),
]


@options.setting_flags("ledger")
def explain(*, check_or_id: Subject = None, configure: options.Configure) -> None:
    """Say what a check or a finding means, its usual causes, and what to do.

    A finding is read from the ledger, as the last scan left it.
    """
    from driftd.checks import CHECKS
    from driftd.report import explanation

    if check_or_id is None:
        lines = explanation.overview(CHECKS.values(), screen())
    elif check_or_id in CHECKS:
        lines = explanation.of_check(CHECKS[check_or_id], screen())
    elif re.fullmatch(r"[0-9a-fA-F]{6,}", check_or_id):
        from driftd.ledger import recall
        from driftd.ledger.database import Database

        database = Database(configure().ledger_or_default, read_only=True)
        now = datetime.now(UTC)
        lines = explanation.of_finding(recall.finding(database, check_or_id.lower(), now), now, screen())
    else:
        fail(
            f"`{check_or_id}` is neither a check nor a finding's ID. The nearest check is "
            f"`{nearest(check_or_id, CHECKS)}`; `driftd explain` lists them."
        )
    with writing():
        show(lines)
