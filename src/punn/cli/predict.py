"""`punn predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from punn.cli import options
from punn.cli.console import notify, progress, show_bytes
from punn.data.files import check_destinations
from punn.errors import InputError


@options.reads_tables
def predict(
    model: Annotated[Path, Argument(help="A model from `punn fit --out`.")],
    file: Annotated[Path, Argument(help="A table with the model's input columns; - for standard input.")],
    out: Annotated[Path | None, Option(help="Write to this file, not to standard output.")] = None,
    interval: Annotated[bool, Option("--interval", help="Add the bounds of a 95% prediction interval.")] = False,
    solve: Annotated[
        str | None, Option(metavar="INPUT", help="Add the value of this input that gives each row's target.")
    ] = None,
    sigma: Annotated[
        str | None,
        Option(help="The column of these rows' error bars.", show_default="the scatter that the fit expects"),
    ] = None,
    candidate: options.Candidate = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Print a table as CSV, with the model's predictions added."""
    check_destinations([out], [model, file])
    if out and out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise InputError(f"predict writes CSV, so {out} would not open. Give it the ending .csv.")
    if sigma and not (interval or solve):
        raise InputError("--sigma changes only intervals, so add --interval or --solve.")
    with progress("Predicting", file):
        from punn.data.tables import ReadOptions, Table
        from punn.data.tables.writing import csv_pieces, save_csv
        from punn.model.storage import read_model
        from punn.model.tables import with_predictions, with_solutions

        fitted = read_model(model)
        fitted = fitted if candidate is None else fitted.with_candidate(candidate)
        table = Table.read(
            file,
            replace(ReadOptions(**reading), keep_totals=True),
            [*({*fitted.used} - {solve}), *(fitted.targets if solve else ())],
        )
        frame, notices = (
            with_solutions(fitted, table, solve, sigma) if solve else with_predictions(fitted, table, interval, sigma)
        )
    notify(*(f"Note: {notice}" for notice in notices))
    if out:
        save_csv(frame, out)
    else:
        show_bytes(csv_pieces(frame))
