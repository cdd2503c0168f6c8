"""`punn fit`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from punn.cli import options
from punn.cli.console import notify, progress, show
from punn.data.files import check_destinations, write_atomically
from punn.errors import InputError
from punn.report.text import printable

if TYPE_CHECKING:
    from punn.model.model import Model

Names = list[str] | None


@options.reads_tables
def fit(
    file: Annotated[Path, Argument(help="CSV, TSV, aligned text, Excel or Parquet; - for standard input.")],
    target: options.Targets = None,
    out: Annotated[
        Path | None, Option(help="Save the model as JSON, or as an .xlsx workbook of the data with live formulas.")
    ] = None,
    report: Annotated[Path | None, Option(help="Write a page about the fit, as HTML.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    form: Annotated[str | None, Option(help='A form to fit, such as "E + A*N^a" or hill; see punn forms.')] = None,
    bound: Annotated[
        Names, Option(metavar="NAME=LOW:HIGH", help="Bound a form's parameter; an end may be empty.")
    ] = None,
    start: Annotated[Names, Option(metavar="NAME=VALUE", help="A guess at a form's parameter.")] = None,
    inputs: Annotated[Names, Option("--input", help="Use only this column; repeat for several.")] = None,
    ignore: Annotated[Names, Option(help="Leave this column out; repeat for several.")] = None,
    categorical: Annotated[Names, Option(help="This column's numbers are categories.")] = None,
    classify: Annotated[bool, Option("--classify", help="The target's numbers are class labels.")] = False,
    weights: Annotated[str | None, Option(help="The column of row weights.")] = None,
    sigma: Annotated[str | None, Option(help="The column of the target's error bars.")] = None,
    unit: Annotated[Names, Option(metavar="COLUMN=UNIT", help="Keep the formula dimensionally sound.")] = None,
    loss: Annotated[str, Option(help="auto, squared, log, huber or log-huber.")] = "auto",
    huber_delta: Annotated[float | None, Option(help="Where Huber's loss turns linear.")] = None,
    candidate: options.Candidate = None,
    plain: Annotated[bool, Option("--plain", help="Only sums of power laws: no ratios, roots or functions.")] = False,
    effort: Annotated[float, Option(help="Multiplies the work of the search.")] = 1.0,
    network: Annotated[str, Option(help="product (a formula) or mlp (an ordinary network).")] = "product",
    hidden: Annotated[str | None, Option(help="Product units, or an MLP's layers such as 15 or 20,10.")] = None,
    trainer: Annotated[str, Option(help="Such as lm, pso, spectral, trainbr or pso+leapfrog.")] = "auto",
    activation: Annotated[str, Option(help="An MLP's tanh, logistic or linear.")] = "tanh",
    epochs: Annotated[int | None, Option(help="An MLP's budget.")] = None,
    holdout: Annotated[
        float | None,
        Option(
            help="The share of rows kept out of the choice, to score it. By default 0.15; a small table is cross-validated."
        ),
    ] = None,
    seed: options.Seed = 0,
    time_limit: Annotated[float | None, Option(help="Seconds, after which the best so far is kept.")] = None,
    jobs: options.Jobs = -1,
    *,
    reading: dict[str, Any],
) -> None:
    """Find a formula for a table's last column, or train an ordinary network on it."""
    check_destinations([out, report], [file])
    workbook = out is not None and out.suffix.lower() == ".xlsx"
    with progress("Reading", file) as tell:
        from punn.data.tables import ReadOptions, Table
        from punn.data.tables.selecting import Roles, select
        from punn.fitting.fit import fit
        from punn.fitting.settings import Settings
        from punn.formula.curves import columns_in, curve_name
        from punn.report import terminal

        settings = Settings(
            network=network,
            trainer=trainer,
            effort=effort,
            holdout="auto" if holdout is None else holdout,
            seed=seed,
            time_limit=time_limit,
            n_jobs=jobs,
            form=form,
            bounds=_bounds(bound),
            start=_guesses(start),
            loss=loss,
            huber_delta=huber_delta,
            candidate=candidate,
            deep=not plain,
            units=options.pairs("--unit", unit, "speed=m/s") or None,
            activation=activation,
            epochs=epochs,
            **_size(network, hidden),
        )
        settings.check(classify)
        picks = None if form is None or curve_name(form) else partial(columns_in, form)
        roles = Roles(target or (), inputs or (), ignore or (), categorical or (), weights, sigma, classify, picks)
        table = Table.read(file, ReadOptions(**reading))
        data = select(table, roles)
        if workbook:
            from punn.export.workbook import check_rows, of_table

            check_rows(len(table.cells))
        else:
            del table  # a large one takes more memory than the fit
        tell("Fitting")
        model = fit(data, settings, tell)
    notify(*(f"Note: {warning}" for warning in model.warnings))
    if out and workbook:
        write_atomically(_spared(out, model), of_table(model, table))
    elif out:
        from punn.model.storage import write_model

        write_model(model, _spared(out, model))
    show(json.dumps(terminal.record(model), indent=2) if as_json else terminal.summary(model))
    if model.stop_reason == "interrupted":
        notify("Interrupted" + (", so no report was written." if report else "."))
        raise Exit(130)
    if report:
        from punn.report.page import page

        write_atomically(report, page(model, data, printable(file.name)))


def _spared(path: Path, model: "Model") -> Path:
    """After Ctrl-C, a file that is already there is kept, and the unfinished model goes beside it."""
    copies, wanted = 0, path
    while model.stop_reason == "interrupted" and path.is_file():
        copies += 1
        path = wanted.with_name(f"{wanted.stem}.unfinished{copies if copies > 1 else ''}{wanted.suffix}")
    if copies:
        notify(f"Kept {wanted}. The unfinished model is in {path}.")
    return path


def _size(network: str, hidden: str | None) -> dict[str, Any]:
    if hidden in (None, "auto"):
        return {}
    sizes = options.whole_numbers("--hidden", str(hidden))
    if network != "mlp" and len(sizes) > 1:
        raise InputError("A product-unit network has one hidden layer, so --hidden is one number.")
    return {"hidden_layer_sizes": sizes} if network == "mlp" else {"n_units": sizes[0]}


def _bounds(entries: list[str] | None) -> dict[str, tuple[float | None, float | None]] | None:
    bounds = {}
    for name, text in options.pairs("--bound", entries, "a=0:1").items():
        try:
            low, high = (float(end) if end.strip() else None for end in text.split(":"))
        except ValueError:
            raise InputError(f"--bound is written like a=0:1 or a=0:, not {name}={text}.") from None
        bounds[name] = low, high
    return bounds or None


def _guesses(entries: list[str] | None) -> dict[str, float] | None:
    try:
        return {name: float(text) for name, text in options.pairs("--start", entries, "k=0.1").items()} or None
    except ValueError:
        raise InputError(f"--start is written like k=0.1, not {' '.join(entries or ())}.") from None
