"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

from typing import Any

import typer
from typer.core import TyperCommand

from punn import __version__
from punn.cli import compare, export, fit, forms, predict, reproduce


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Under their headings. Typer shows those only with Rich, which is slow to load and boxes every error."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                heading = getattr(each, "rich_help_panel", None) or f"{each.param_type_name.title()}s"
                sections.setdefault(heading, []).append((record[0].replace("list[str]", "str"), record[1]))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (fit.fit, forms.forms, predict.predict, export.export, compare.compare, reproduce.reproduce):
    app.command(cls=_Command)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"punn {__version__}")
        raise typer.Exit


@app.callback()
def punn(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """A table in, a formula out. Start with: punn fit data.csv"""
