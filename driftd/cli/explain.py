"""``driftd explain``"""

from typing import Annotated

import typer

from driftd.cli.options import check_names
from driftd.cli.output import fail, show, writing
from driftd.model.text import nearest


def explain(
    check: Annotated[str | None, typer.Argument(autocompletion=check_names, help="Default: list them all.")] = None,
) -> None:
    """Say what a check means, its usual causes, and what to do."""
    from driftd.checks import CHECKS
    from driftd.report import explanation

    if check is not None and check not in CHECKS:
        fail(f"There is no check `{check}`. The nearest is `{nearest(check, CHECKS)}`; `driftd explain` lists them.")
    with writing():
        show(explanation.overview(CHECKS.values()) if check is None else explanation.detail(CHECKS[check]))
