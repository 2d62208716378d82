"""``driftd fix``"""

from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import (
    check_output,
    confirmed,
    emit,
    fail,
    log_only_problems,
    orderly_termination,
    print_note,
    progress,
    require_terminal_or_yes,
    screen,
)
from driftd.model.actions import ActionName
from driftd.report import Format

Actions = Annotated[
    list[ActionName] | None,
    options.repeatable("--action", f"<{'|'.join(ActionName)}>", "A kind of repair.", case_sensitive=False),
]
Findings = Annotated[list[str] | None, options.repeatable("--finding", "ID", "Only this finding.")]
Match = Annotated[
    list[str] | None, options.repeatable("--match", "GLOB", "Only resources of this name. Needed to delete.")
]


@options.setting_flags(f"complete_project max_actions allow_empty_pool {options.SCANNING}")
def fix(
    *,
    apply: Annotated[bool, typer.Option("--apply", help="Make the repairs. Needs --action or --finding.")] = False,
    yes: options.Yes = False,
    action: Actions = None,
    finding: Findings = None,
    match: Match = None,
    configure: options.Configure,
    plan: options.Plans = None,
    form: options.Form = Format.TABLE,
    details: options.Details = False,
    output: options.Output = None,
) -> None:
    """Scan and show the repairs. With --apply, make them.

    Exits 0 if nothing selected is left undone, 1 if something is only planned or was refused, and 2 on a failure
    or gap.
    """
    from driftd.engine.pipeline import Scanner
    from driftd.ledger import tables
    from driftd.ledger.database import Database
    from driftd.repair import flows
    from driftd.repair.planning import RepairFilter
    from driftd.report import table

    if apply and not (action or finding):
        fail("--apply needs --action or --finding, to say what may be written.")
    if apply:
        require_terminal_or_yes(yes)
    check_output(output)
    settings = configure({"remediation.match": match})
    log_only_problems(settings)
    database = Database(settings.ledger_or_default)
    with database.transaction() as connection:
        was_empty = tables.is_empty(connection)
    wanted = RepairFilter(action or None, finding or (), match or ())
    with closing(Scanner(settings, database)) as scanner:
        with progress() as show_progress:
            proposal = flows.propose_repairs(
                scanner, database, wanted, now=datetime.now(UTC), plans=plan or (), progress=show_progress
            )
        check_output(output, proposal.report)
        # A dry run says it too, since the ledger is no longer empty when --apply follows.
        if was_empty and (apply or proposal.has_work):
            print_note(
                f"This run starts an empty ledger at {database.path}, so no earlier `driftd ignore` applies. "
                "If a daemon or another run keeps a ledger, name it with --ledger."
            )
        planned = table.lines(proposal.report, screen(is_stderr=True), details=details)
        go = apply and proposal.has_work and confirmed(yes, planned)
        try:
            with orderly_termination():
                report = proposal.apply() if go else proposal.report
        except BaseException:
            # Whatever stopped the repairs, report those that were made.
            emit(proposal.report, form, output, details=details)
            raise
    emit(report, form, output, details=details)
    raise typer.Exit(max([report.exit_code(None), *(each.result.exit_code for each in report.actions or ())]))
