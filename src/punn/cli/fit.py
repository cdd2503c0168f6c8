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
from punn.kernels.threads import thread_count
from punn.report.text import printable
from punn.search.helpers import start_helper

if TYPE_CHECKING:
    from punn.model.model import Model

Names = list[str] | None


_saving, _columns, _known, _noise, _search, _network = (
    partial(Option, rich_help_panel=heading)
    for heading in ("Results", "Columns", "What you know", "Noise", "The search", "Networks and trainers")
)


@options.reads_tables
def fit(
    file: Annotated[Path, Argument(help="CSV, TSV, aligned text, Excel or Parquet; - for standard input.")],
    out: Annotated[
        Path | None, _saving(help="Save the model as JSON, or as an .xlsx workbook with live formulas.")
    ] = None,
    report: Annotated[Path | None, _saving(help="Write a page about the fit, as HTML.")] = None,
    plot: Annotated[Path | None, _saving(help="Draw the data, curve and misses, as .pdf, .png or .svg.")] = None,
    derive: Annotated[Names, _saving(metavar="NAME=FORMULA", help="A function of the parameters: t50=ln(2)/k.")] = None,
    as_json: Annotated[bool, _saving("--json", help="Print the result as JSON.")] = False,
    target: Annotated[Names, _columns(help="The column to predict, if not the last; repeat for several.")] = None,
    inputs: Annotated[Names, _columns("--input", help="Use only this column; repeat for several.")] = None,
    ignore: Annotated[Names, _columns(help="Leave this column out; repeat for several.")] = None,
    categorical: Annotated[Names, _columns(help="This column's numbers are categories.")] = None,
    classify: Annotated[bool, _columns("--classify", help="The target's numbers are class labels.")] = False,
    group: Annotated[str | None, _columns(help="Subjects or batches, whose rows may be alike.")] = None,
    form: Annotated[Names, _known(help='Such as "E + A*N^a" or hill; see punn forms. Repeat to compare.')] = None,
    bound: Annotated[Names, _known(metavar="NAME=LOW:HIGH", help="Bound a parameter; an end may be empty.")] = None,
    start: Annotated[Names, _known(metavar="NAME=VALUE", help="A guess at a form's parameter.")] = None,
    increasing: Annotated[Names, _known(metavar="INPUT", help="The target rises with this input.")] = None,
    decreasing: Annotated[Names, _known(metavar="INPUT", help="The target falls with this input.")] = None,
    ends: Annotated[str | None, _known("--range", metavar="LOW:HIGH", help="The target stays within this.")] = None,
    functions: Annotated[str | None, _known(help="The only ones to use, such as exp,log.")] = None,
    unit: Annotated[Names, _known(metavar="COLUMN=UNIT", help="Keep the formula dimensionally sound.")] = None,
    weights: Annotated[str | None, _noise(help="The column of row weights.")] = None,
    sigma: Annotated[str | None, _noise(help="The column of the target's error bars.")] = None,
    absolute_sigma: Annotated[bool, _noise("--absolute-sigma", help="Take the bars' size as known.")] = False,
    input_sigma: Annotated[Names, _noise(metavar="INPUT=COLUMN", help="An input's error bars, or one number.")] = None,
    loss: Annotated[str, _noise(help="auto, squared, log, huber, log-huber, poisson or binomial.")] = "auto",
    trials: Annotated[str | None, _noise(help="The column, or the number, that the target counts out of.")] = None,
    huber_delta: Annotated[float | None, _noise(help="Where Huber's loss turns linear.")] = None,
    candidate: Annotated[int | None, _search(metavar="TERMS", help="Take the listed formula of this size.")] = None,
    plain: Annotated[bool, _search("--plain", help="Only sums of power laws: no ratios, roots or functions.")] = False,
    effort: Annotated[float, _search(help="Multiplies the work of the search.")] = 1.0,
    holdout: Annotated[
        float | None,
        _search(
            help="The share of rows that only score the fit.", show_default="0.15, or cross-validation up to 200 rows"
        ),
    ] = None,
    seed: Annotated[int, _search(min=0, help="One seed gives one result.")] = 0,
    time_limit: Annotated[float | None, _search(help="Seconds, after which the best so far is kept.")] = None,
    jobs: Annotated[int, _search(help="Cores to use; -1 is all.")] = -1,
    network: Annotated[str, _network(help="product (a formula) or mlp (an ordinary network).")] = "product",
    hidden: Annotated[str | None, _network(help="Product units, or an MLP's layers such as 15 or 20,10.")] = None,
    trainer: Annotated[str, _network(help="Such as lm, pso, spectral, trainbr or pso+leapfrog.")] = "auto",
    activation: Annotated[str, _network(help="An MLP's tanh, logistic or linear.")] = "tanh",
    epochs: Annotated[int | None, _network(help="An MLP's budget.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Find a formula for a table's last column, or train an ordinary network on it."""
    check_destinations([out, report, plot], [file])
    if plot and plot.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise InputError(f"--plot writes .pdf, .png or .svg, so {plot} needs one of those endings.")
    workbook = out is not None and out.suffix.lower() == ".xlsx"
    if network == "product" and not (form or classify):
        start_helper(thread_count(jobs))
    with progress("Reading", file) as tell:
        from punn.data.tables import ReadOptions, Table
        from punn.data.tables.selecting import Roles, select
        from punn.fitting.fit import fit
        from punn.fitting.settings import Settings
        from punn.formula.curves import columns_in, curve_name, groups_in
        from punn.report import terminal

        settings = Settings(
            network=network,
            trainer=trainer,
            effort=effort,
            holdout="auto" if holdout is None else holdout,
            seed=seed,
            time_limit=time_limit,
            n_jobs=jobs,
            form=form[0] if form and len(form) == 1 else form or None,
            derive=tuple(derive or ()),
            monotone=_directions(increasing or [], decreasing or []),
            target_range=None if ends is None else _ends("--range", ends),
            functions=None if functions is None else functions.replace(",", " ").split(),
            absolute_sigma=absolute_sigma,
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
        table = Table.read(file, ReadOptions(**reading))
        picks = partial(columns_in, form) if form and not any(map(curve_name, form)) else None
        categories = [*(categorical or ()), *groups_in(form or (), table.names)]
        input_bars = options.pairs("--input-sigma", input_sigma, "x=x_err")
        roles = Roles(
            target or (),
            inputs or (),
            ignore or (),
            categories,
            weights,
            sigma,
            classify,
            picks,
            group,
            trials,
            input_bars,
        )
        data = select(table, roles)
        if plot and data.classes:
            raise InputError("--plot draws a regression. For classes, --report has the pictures.")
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
    if plot:
        from punn.report.fit_figure import as_file

        write_atomically(plot, as_file(model, data, plot))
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
    return {
        name: _ends(f"--bound {name}", text) for name, text in options.pairs("--bound", entries, "a=0:1").items()
    } or None


def _ends(option: str, text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise InputError(f"{option} is written like 0:1 or 0:, not {text}.") from None
    return low, high


def _directions(increasing: list[str], decreasing: list[str]) -> dict[str, int] | None:
    for name in {*increasing} & {*decreasing}:
        raise InputError(f"The target cannot both rise and fall with {name!r}.")
    return dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1) or None


def _guesses(entries: list[str] | None) -> dict[str, float] | None:
    try:
        return {name: float(text) for name, text in options.pairs("--start", entries, "k=0.1").items()} or None
    except ValueError:
        raise InputError(f"--start is written like k=0.1, not {' '.join(entries or ())}.") from None
