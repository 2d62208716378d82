"""Gather the commands and run one. Commands import what they need when they run, so that ``--help`` stays quick."""

import gc
import sys
from typing import Annotated

import typer

from driftd import __version__
from driftd.cli import ack, check_plan, demo, discover, explain, fix, ignore, journal, scan, serve, undo
from driftd.cli.help import Command
from driftd.cli.output import fail, writing
from driftd.cli.process import standard_streams
from driftd.gcp.package import skip_package_init
from driftd.model.errors import UserError, describe_bug
from driftd.runtime.garbage import collect_only_young_objects

app = typer.Typer(
    help="Find where Google Compute Engine no longer matches Terraform state.",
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
    undo.undo,
    ack.ack,
    ignore.ignore,
    demo.demo,
    explain.explain,
):
    app.command(cls=Command)(command)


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
            # Spares the collection that Python makes on its way out.
            gc.freeze()
