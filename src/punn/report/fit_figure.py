"""The figure for a paper: the measurements, a curve and its band for each group, and the residuals beneath."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.errors import InputError
from punn.kernels.blocks import Array
from punn.model.bands import intervals
from punn.model.model import Model
from punn.report.drawing import BLUE, GREY, ORANGE, finish, legend, scale_for
from punn.report.text import figure

_COLOURS, _MARKERS = (BLUE, ORANGE, "#2e8b57", "#8a4fb0", "#c2344d", "#7a6a3a", "#1b9aaa", "#555555"), "os^Dv<>p"
MOST_POINTS = 1500
_CURVE_POINTS, _MOST_NAMED = 400, 12
_LOGARITHMIC_SPAN = 20.0  # the ratio of a design's ends, under which it is drawn on a plain axis


def lone_input(model: Model) -> int | None:
    """The place of the one number that a regression depends on, if it is so."""
    numbers = [k for k, each in enumerate(model.columns) if not each.levels]
    numbers = [k for k in numbers if model.columns[k].name in model.used] or numbers
    return numbers[0] if len(numbers) == 1 and not model.classes else None


def fit(ax: Axes, model: Model, rows: Dataset, output: int = 0) -> Axes:
    """Against the one input, or with several against the prediction."""
    if model.classes:
        raise InputError("This plot is for a regression. For classes there are 'confusion' and 'effect'.")
    place, measured, fitted = lone_input(model), rows.Y[:, output], model.outputs(rows.X)[:, output]
    x, name = fitted if place is None else rows.X[:, place], model.output_labels[output]
    relative = bool(model.laws) and model.laws[output].loss.error == "relative"
    below, bars = ax.inset_axes((0, -0.34, 1, 0.28), sharex=ax), rows.precisions**-0.5 if rows.error_bars else None
    grid = _scaled_axis(ax, x)
    if place is None and ax.get_xscale() == "log" and measured.min() > 0:
        ax.set_yscale("log")
    elif place is not None and relative:
        ax.set_yscale(scale_for(np.concatenate([measured, fitted])))
    below.axhline(0, color=GREY, linewidth=1)
    unit = 100 / fitted if relative else np.ones(len(rows))
    groups = _groups(model, rows)
    for k, (label, own) in enumerate(groups.items()):
        style = {
            "color": _COLOURS[k % len(_COLOURS)],
            "markersize": 4.5 if len(rows) < 200 else 2.2,
            "markeredgewidth": 0,
        }
        for panel, y, scale in ((ax, measured, np.ones(len(rows))), (below, (measured - fitted) * unit, np.abs(unit))):
            panel.plot(x[own], y[own], _MARKERS[k % len(_MARKERS)], alpha=0.85, label=label, **style)  # type: ignore[arg-type]
            if bars is not None:
                panel.vlines(x[own], (y - bars * scale)[own], (y + bars * scale)[own], style["color"], linewidth=0.8)  # type: ignore[arg-type]
        if place is not None and rows.input_bars is not None:
            reach = rows.input_bars[own, place]
            ax.hlines(measured[own], x[own] - reach, x[own] + reach, style["color"], linewidth=0.8)  # type: ignore[arg-type]
        if place is not None:
            _curve(ax, model, rows.X[own][0], place, grid, output, str(style["color"]))
    if place is None:
        ax.plot(grid, grid, color=GREY, linewidth=1, zorder=1)
    finish(ax, "", name).tick_params(labelbottom=False)
    finish(
        below,
        f"predicted {name}" if place is None else _labelled(model.columns[place]),
        "miss (%)" if relative else "miss",
    )
    below.yaxis.set_major_locator(MaxNLocator(3, symmetric=True))
    if 1 < len(groups) <= _MOST_NAMED:
        legend(ax)
    return ax


def _labelled(column: Column) -> str:
    return f"{column.name} ({column.unit})" if column.unit and column.unit not in column.name else column.name


def _groups(model: Model, rows: Dataset) -> dict[str, Array]:
    """The rows of each mix of the levels that the model tells apart."""
    places = [k for k, each in enumerate(model.columns) if each.levels and each.name in model.used]
    mixes, which = np.unique(rows.X[:, places], axis=0, return_inverse=True)
    labels = [
        ", ".join(model.columns[k].levels[int(code)] for k, code in zip(places, mix, strict=True)) for mix in mixes
    ]
    return {label: which.ravel() == k for k, label in enumerate(labels)}


def _scaled_axis(ax: Axes, x: Array) -> Array:
    """Logarithmic if the design is more even so, with a linear stretch to show a zero. Returns points along it."""
    above = np.unique(x[x > 0])
    if (
        x.min() < 0
        or len(above) < 3
        or above[-1] < _LOGARITHMIC_SPAN * above[0]
        or _unevenness(np.log(above)) > _unevenness(above)
    ):
        return np.linspace(np.nanmin(x), np.nanmax(x), _CURVE_POINTS)
    if x.min() > 0:
        ax.set_xscale("log")
        return np.geomspace(above[0], above[-1], _CURVE_POINTS)
    first = 10 ** np.floor(np.log10(above[0]))
    ax.set_xscale("symlog", linthresh=first, linscale=0.6)
    ax.set_xlim(-0.25 * first, 1.5 * above[-1])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: figure(float(value))))
    return np.concatenate([np.linspace(0, first, 30), np.geomspace(first, above[-1], _CURVE_POINTS)])


def _unevenness(values: Array) -> float:
    return float(np.abs((values - values[0]) / np.ptp(values) - np.linspace(0, 1, len(values))).mean())


def _curve(ax: Axes, model: Model, row: Array, place: int, grid: Array, output: int, colour: str) -> None:
    X = np.tile(row, (len(grid), 1))
    X[:, place] = grid
    curve = model.outputs(X)
    ax.plot(grid, curve[:, output], color=colour, linewidth=1.4)
    if model.laws:
        low, high = intervals(model, X.T, curve, kind="curve")
        ax.fill_between(grid, low[:, output], high[:, output], color=colour, alpha=0.15, linewidth=0)


@np.errstate(all="ignore")
def as_file(model: Model, rows: Dataset, path: Path) -> bytes:
    """In the format of the path's ending, with a panel for each target."""
    rows = rows.take(some_rows(len(rows), MOST_POINTS))
    count, content = len(model.targets), io.BytesIO()
    canvas = Figure(figsize=(4.8 * count, 4.2), layout="constrained")
    for k in range(count):
        fit(canvas.add_subplot(1, count, k + 1), model, rows, k)
    canvas.savefig(content, format=path.suffix[1:].lower(), dpi=300, bbox_inches="tight")
    return content.getvalue()
