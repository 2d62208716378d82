"""``driftd explain``"""

from typing import Annotated

import typer

from driftd.cli.options import check_names
from driftd.cli.output import fail, show
from driftd.model.text import nearest


def explain(
    check: Annotated[str | None, typer.Argument(autocompletion=check_names, help="Default: list them all.")] = None,
) -> None:
    """Say what a check means, its usual causes, and what to do."""
    from driftd.checks import CHECKS
    from driftd.report import explanation

    if check is None:
        show(explanation.overview(CHECKS.values()))
    elif check in CHECKS:
        show(explanation.detail(CHECKS[check]))
    else:
        fail(f"There is no check `{check}`. The nearest is `{nearest(check, CHECKS)}`; `driftd explain` lists them.")
