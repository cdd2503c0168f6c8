"""The command line. Each command imports what it needs when it runs, so that --help answers at once."""

import gc
import os
import sys

import typer

from punn import __version__
from punn.cli import compare, export, fit, predict, reproduce
from punn.cli.console import notify
from punn.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (fit.fit, predict.predict, export.export, compare.compare, reproduce.reproduce):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"punn {__version__}")
        raise typer.Exit


@app.callback()
def punn(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """A table in, a formula out. Start with: punn fit data.csv"""


def main() -> None:
    """Exits with 0 when done, 2 for bad input and 130 when interrupted."""
    gc.set_threshold(200_000)  # collecting during imports and at exit would take a fifth of a small fit
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="punn")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        about_a_file = isinstance(error, OSError) and error.filename
        notify(f"Error: {f'{error.filename}: {error.strerror}.' if about_a_file else error}")  # type: ignore[union-attr]
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()
