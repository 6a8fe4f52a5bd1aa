"""The `coherency` command. Each subcommand is a function in the module of its name.

Only the module of the subcommand that is run gets imported.
"""

import io
import logging
import sys
import warnings

import click

from coherency_rs.cli.commands import Commands
from coherency_rs.cli.stopping import unwinding_on_signals
from coherency_rs.cli.terminal import note, report_error
from coherency_rs.errors import CoherencyError


@click.group(cls=Commands, context_settings={"max_content_width": 100})
@click.version_option(package_name="coherency-rs", message="%(prog)s %(version)s")
def app() -> None:
    """Learn objects from a few pictures, and find every instance, with its pose."""


def main() -> None:
    """Run the command, and turn the errors that a user can cause into one line each."""
    for decoder in ("imagecodecs", "tifffile"):  # What matters in their logs comes as an error too.
        logging.getLogger(decoder).addHandler(logging.NullHandler())
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that it cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    with unwinding_on_signals():
        try:
            sys.exit(app(prog_name="coherency", standalone_mode=False) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            print(error.format_message())
            sys.exit(error.exit_code)
        except click.UsageError as error:
            # Click would print a word of the user's with its control characters.
            note(f"error: {error.format_message()}")
            note(f"See `{error.ctx.command_path if error.ctx else 'coherency'} --help`.")
            sys.exit(error.exit_code)
        except (CoherencyError, OSError, MemoryError) as error:
            report_error(error)
            sys.exit(1)
