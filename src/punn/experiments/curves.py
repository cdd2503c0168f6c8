"""Pictures of many runs."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from punn.experiments.statistics import errors_of
from punn.report.drawing import finish, legend

_FLOOR = 1e-16  # errors below it are drawn at it


def _style(place: int) -> dict[str, object]:
    return {"color": colormaps["tab10"](place % 10), "linestyle": ("-", "--", ":")[place // 10 % 3]}


def learning_curves(ax: Axes, curves: pd.DataFrame, against: str = "evaluations", error: str = "train_error") -> Axes:
    """Each trainer's median over its runs, in a band from the first to the third quartile."""
    ax.set(xscale="linear" if against == "epochs" else "log", yscale="log")
    for place, (trainer, own) in enumerate(curves.groupby("trainer", sort=False)):
        runs = [(run[against].to_numpy(), run[error].to_numpy()) for _, run in own.groupby("run")]
        first, last = max(np.median([x[0] for x, _ in runs]), 1e-6), max(own[against].max(), 1e-6)
        grid = np.linspace(0, last, 200) if against == "epochs" else np.geomspace(first, last, 120)
        errors = np.array([y[(np.searchsorted(x, grid, "right") - 1).clip(0)] for x, y in runs]).clip(_FLOOR, 1e12)
        low, middle, high = np.quantile(errors, [0.25, 0.5, 0.75], axis=0)
        ax.fill_between(grid, low, high, color=_style(place)["color"], alpha=0.15, linewidth=0)
        ax.plot(grid, middle, label=str(trainer), **_style(place))  # type: ignore[arg-type]
    legend(ax)
    return finish(ax, against, error.replace("_", " "))


def shares_reaching(ax: Axes, runs: pd.DataFrame) -> Axes:
    """For each test error, the share of runs that ended at or below it."""
    ax.set(xscale="log", ylim=(-2, 102))
    finite = errors_of(runs, "test_error").clip(_FLOOR)
    edge = 2 * finite[finite < 1e12].max(initial=_FLOOR)
    for place, (trainer, own) in enumerate(runs.groupby("trainer", sort=False)):
        errors = np.sort(errors_of(own, "test_error").clip(_FLOOR))
        levels = np.array([min(errors[0], edge), *errors[errors < edge], edge])
        shares = 100 * np.arange(len(levels)).clip(max=len(levels) - 2) / len(errors)
        ax.plot(levels, shares, drawstyle="steps-post", label=str(trainer), **_style(place))  # type: ignore[arg-type]
    legend(ax)
    return finish(ax, "test error", "runs reaching it (%)")
