"""Gather the commands and run one. Commands import what they need when they run, so that ``--help`` stays quick."""

import gc
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

from driftd import __version__
from driftd.cli import ack, check_plan, demo, discover, explain, fix, ignore, journal, scan, serve
from driftd.cli.output import fail, standard_streams, writing
from driftd.gcp.package import skip_package_init
from driftd.model.errors import UserError, describe_bug
from driftd.runtime.garbage import collect_only_young_objects

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter


class _Command(TyperCommand):
    """A command with plainer help. Typer's own cuts summaries off, and shows each argument's Python type."""

    def get_short_help_str(self, limit: int = 45) -> str:
        return (self.help or "").partition("\n")[0]

    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        return ["[OPTIONS]", *(str(each.metavar) for each in self.params if isinstance(each, TyperArgument))]

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        records = [(each, record) for each in self.get_params(ctx) if (record := each.get_help_record(ctx))]
        arguments = [(str(each.metavar), text) for each, (_, text) in records if isinstance(each, TyperArgument)]
        options = [record for each, record in records if isinstance(each, TyperOption)]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


app = typer.Typer(
    help="Find where Google Cloud no longer matches Terraform state.",
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    scan.scan,
    discover.discover,
    check_plan.check_plan,
    serve.serve,
    fix.fix,
    journal.journal,
    journal.undo,
    ack.ack,
    ignore.ignore,
    demo.demo,
    explain.explain,
):
    app.command(cls=_Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        with writing():
            typer.echo(f"driftd {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def run() -> None:
    collect_only_young_objects()
    skip_package_init()
    with standard_streams():
        try:
            app(prog_name="driftd")
        except UserError as error:
            fail(str(error))
        except OSError as error:
            is_help = not {"-h", "--help"}.isdisjoint(sys.argv)
            fail(f"The help could not be written ({error.strerror})." if is_help else describe_bug(error))
        except Exception as error:  # noqa: BLE001 - Python would exit 1, which means drift
            fail(describe_bug(error))
        finally:
            # This skips the slow garbage collection that Python runs at exit.
            gc.freeze()
