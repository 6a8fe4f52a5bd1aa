"""The `coherency` command. Each subcommand is a function in the module of its name.

Every start imports all of those modules, so they import heavy things inside their functions.
"""

import io
import logging
import sys
import warnings
from typing import Annotated

import typer

from coherency_rs.cli.calibrate import calibrate
from coherency_rs.cli.demo import demo
from coherency_rs.cli.detect import detect
from coherency_rs.cli.evaluate import evaluate
from coherency_rs.cli.explain import explain
from coherency_rs.cli.find import find
from coherency_rs.cli.info import info
from coherency_rs.cli.inspect import inspect
from coherency_rs.cli.learn import learn
from coherency_rs.cli.remove import remove
from coherency_rs.cli.search_options import SearchCommand
from coherency_rs.cli.stopping import unwinding_on_signals
from coherency_rs.cli.study import study
from coherency_rs.cli.synth import synth
from coherency_rs.cli.terminal import note, report_error
from coherency_rs.cli.track import track
from coherency_rs.cli.tune import tune
from coherency_rs.errors import CoherencyError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("coherency", version("coherency-rs"))
        raise typer.Exit


@app.callback()
def coherency(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn objects from a few pictures, and find every instance, with its pose."""


app.command()(demo)
app.command()(learn)
app.command()(remove)
app.command(cls=SearchCommand)(detect)
app.command(cls=SearchCommand)(track)
app.command(cls=SearchCommand)(find)
app.command(cls=SearchCommand)(explain)
app.command(cls=SearchCommand)(inspect)
app.command()(info)
app.command()(calibrate)
app.command()(synth)
app.command(cls=SearchCommand)(evaluate)
app.command(cls=SearchCommand)(tune)
app.command()(study)


def main() -> None:
    """Run the command, and turn the errors that a user can cause into one line each."""
    for decoder in ("imagecodecs", "tifffile"):  # What matters in their logs comes as an error too.
        logging.getLogger(decoder).addHandler(logging.NullHandler())
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that it cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    with unwinding_on_signals():
        try:
            app(prog_name="coherency")
        except (CoherencyError, OSError, MemoryError) as error:
            report_error(error)
            sys.exit(1)
