"""The plots of a fit, each drawn on Matplotlib axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.errors import InputError, unknown
from punn.kernels.blocks import Array
from punn.model.bands import intervals
from punn.model.model import Model
from punn.report import facts
from punn.report.drawing import BLUE, GREY, INK, ORANGE, finish, legend, scale_for
from punn.report.fit_figure import MOST_POINTS, fit


def _is_relative(model: Model, output: int) -> bool:
    return bool(model.laws) and model.laws[output].loss.error == "relative"


def _points(ax: Axes, model: Model, rows: Dataset, output: int, x: Array, y: Array, color: str = BLUE) -> None:
    odd, size = (
        np.isin(rows.rows.labels, model.laws[output].distrusted if model.laws else ()),
        4.5 if len(x) < 200 else 2.5,
    )
    ax.plot(
        x[~odd], y[~odd], "o", color=color, markersize=size, alpha=0.75 if len(x) < 200 else 0.45, markeredgewidth=0
    )
    if odd.any():
        ax.plot(x[odd], y[odd], "x", color=ORANGE, markersize=5, label="distrusted")
        legend(ax, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)


def _regression(model: Model, rows: Dataset, output: int) -> tuple[Array, Array, str]:
    if model.classes:
        raise InputError("This plot is for a regression. For classes there are 'confusion' and 'effect'.")
    return model.outputs(rows.X)[:, output], rows.Y[:, output], model.output_labels[output]


def predicted(ax: Axes, model: Model, rows: Dataset, output: int = 0) -> Axes:
    got, measured, name = _regression(model, rows, output)
    ends, scale = [measured.min(), measured.max()], scale_for(np.concatenate([got, measured]))
    ax.set(xscale=scale, yscale=scale)
    ax.plot(ends, ends, color=GREY, linewidth=1)
    _points(ax, model, rows, output, measured, got)
    return finish(ax, f"measured {name}", "predicted")


def residuals(ax: Axes, model: Model, rows: Dataset, output: int = 0) -> Axes:
    got, measured, name = _regression(model, rows, output)
    relative = _is_relative(model, output)
    ax.set(xscale=scale_for(got))
    ax.axhline(0, color=GREY, linewidth=1)
    _points(ax, model, rows, output, got, 100 * (measured / got - 1) if relative else measured - got)
    return finish(ax, f"predicted {name}", "measured − predicted" + " (%)" * relative)


def effect(ax: Axes, model: Model, rows: Dataset, output: int = 0, column: str | None = None) -> Axes:
    """One input varies and the others stay typical. Each row is shown with its own miss added to the curve."""
    outputs, names = model.outputs(rows.X), names_of(model.columns)
    column = (model.used or names)[0] if column is None else column
    if column not in names:
        raise unknown("column", column, names)
    place = names.index(column)
    about, x = model.columns[place], rows.X[:, place]
    scale = "linear" if about.levels else scale_for(np.array([about.low, about.high]))
    grid = (
        np.arange(len(about.levels), dtype=float)
        if about.levels
        else (np.geomspace if scale == "log" else np.linspace)(about.low, about.high, 150)
    )
    typical = np.nanquantile(rows.X, 0.5, axis=0, method="nearest")

    def along(values: Array) -> tuple[Array, Array]:
        X = np.tile(typical, (len(values), 1))
        X[:, place] = values
        return X, model.outputs(X)

    X, curve = along(grid)
    style = "_" if about.levels else "-"
    ax.set(xscale=scale)
    if about.levels:
        ax.set_xticks(grid, [level[:14] for level in about.levels], parse_math=False, rotation=45 * (len(grid) > 5))
        ax.set_xlim(-0.5, len(grid) - 0.5)
    if model.classes:
        for label, chance in list(zip(model.classes, model.probabilities(curve).T, strict=True))[:10]:
            ax.plot(grid, chance, style, markersize=24, markeredgewidth=2, label=str(label))
        legend(ax)
        return finish(ax, column, "probability")
    measured, own, base = rows.Y[:, output], outputs[:, output], along(x)[1][:, output]
    adjusted = base * measured / own if _is_relative(model, output) else base + measured - own
    ax.set(yscale=scale_for(np.concatenate([curve[:, output], adjusted])))
    if model.laws and not about.levels:
        low, high = intervals(model, X.T, curve)
        ax.fill_between(grid, low[:, output], high[:, output], color=BLUE, alpha=0.13, linewidth=0)
    _points(ax, model, rows, output, x, adjusted, GREY)
    ax.plot(grid, curve[:, output], style, color=BLUE, markersize=24, markeredgewidth=2)
    return finish(ax, column, model.target_labels[output])


def sizes(ax: Axes, model: Model, output: int = 0) -> Axes:
    laws = model.laws
    if not laws or not laws[output].candidates:
        raise InputError("Only a formula that was searched for has other sizes.")
    candidates, unit = laws[output].candidates, 100 if _is_relative(model, output) else 1
    terms = np.array([each.terms for each in candidates])
    train, held = unit * np.array([(each.train_error, each.validation_error) for each in candidates], float).T
    chosen = np.array([each.chosen for each in candidates])
    ax.set(yscale="log" if np.nanmax(held) > 5 * np.nanmin(train) > 0 else "linear")
    ax.plot(terms, train, "o-", color=GREY, markersize=4, label="training")
    ax.plot(terms, held, "o-", color=BLUE, markersize=4, label="validation")
    ax.plot(
        terms[chosen],
        held[chosen],
        "o",
        color=ORANGE,
        markersize=11,
        fillstyle="none",
        markeredgewidth=2,
        label="chosen",
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax)
    return finish(ax, "terms", "error (%)" if unit > 1 else "error")


def learning(ax: Axes, model: Model, output: int = 0) -> Axes:
    evaluations, losses = np.reshape(model.history, (-1, 2)).T
    ax.set(
        xscale=scale_for(evaluations), yscale="log" if len(losses) and losses.max() > 5 * losses.min() > 0 else "linear"
    )
    ax.plot(
        evaluations, losses, color=BLUE, drawstyle="steps-post", marker="o" if len(losses) < 30 else "", markersize=3
    )
    return finish(ax, "evaluations", "training loss")


def confusion(ax: Axes, model: Model, output: int = 0) -> Axes:
    if not model.classes:
        raise InputError("Only a classifier has a confusion matrix.")
    matrix = np.array([row[1:] for row in facts.confusion_rows(model)[1][1:]])
    labels = [str(label)[:14] for label in model.classes]
    finish(ax, "predicted", "true").grid(False)
    ax.imshow(matrix, cmap="Blues", vmin=0, aspect="auto")
    ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=45 * (len(labels) > 4))
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    for (row, place), count in np.ndenumerate(matrix) if len(labels) <= 12 else ():
        ax.text(place, row, str(count), ha="center", va="center", color="white" if count > matrix.max() / 2 else INK)
    return ax


PLOTS: dict[str, Callable[..., Axes]] = {
    each.__name__: each for each in (fit, predicted, residuals, effect, sizes, learning, confusion)
}
_NEED_NO_ROWS = ("sizes", "learning", "confusion")


def plot(kind: str, model: Model, rows: Dataset | None, ax: Axes | None = None, **options: Any) -> Axes:
    if kind not in PLOTS:
        raise unknown("plot", kind, PLOTS)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    with np.errstate(all="ignore"):
        if kind in _NEED_NO_ROWS:
            return PLOTS[kind](ax, model, **options)
        if rows is None:
            raise InputError("This plot needs X and y.")
        return PLOTS[kind](ax, model, rows.take(some_rows(len(rows), MOST_POINTS)), **options)
