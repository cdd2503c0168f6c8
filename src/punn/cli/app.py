"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import typer

from punn import __version__
from punn.cli import compare, export, fit, forms, predict, reproduce

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (fit.fit, forms.forms, predict.predict, export.export, compare.compare, reproduce.reproduce):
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
