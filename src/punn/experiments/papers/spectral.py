"""The experiments of Abbo and Yaseen, "Minimization algorithm for training feed forward neural network"."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from punn import trainers
from punn.errors import InputError
from punn.experiments.document import Section
from punn.experiments.papers.published import SPECTRAL, near
from punn.experiments.problems import PAPER_PROBLEMS, Fixed, Parts, Problem, parts_of
from punn.experiments.results import Comparison
from punn.experiments.study import Study, Trial
from punn.kernels.blocks import Array
from punn.networks import SumNetwork
from punn.report.text import figure

TITLE = "Spectral backpropagation: a reproduction"
RUNS = 100
SPECT_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/spect/"
SPECT_FILES = ("SPECT.train", "SPECT.test")

_METHODS = {
    "gd": trainers.GradientDescent(min_gradient=1e-10),
    "adaptive": trainers.AdaptiveDescent(min_gradient=1e-10),
    "adaptive-momentum": trainers.AdaptiveDescent(momentum=0.9, min_gradient=1e-10),
    "spectral": trainers.Spectral(gamma=0.5, safeguard=False),
    "auto": trainers.Auto(),
}
_PAPER_NAMES = {"gd": "CBP", "adaptive": "ABP", "adaptive-momentum": "MBP", "spectral": "SBP"}
_SINE = PAPER_PROBLEMS["sine"]
_OTHER_READINGS = (
    replace(_SINE, name="sine to MSE 0.05", goals=(0.05,), stop_at=0.05),
    replace(_SINE, name="sine on the SSE", loss_scale=20.0),
)


def load_spect(folder: Path | None, url: str = SPECT_URL, cache: Path | None = None) -> Parts:
    """UCI's two files from `folder` or its subfolder `spect`, or else downloaded once into the cache."""
    if folder is None:
        import pooch

        try:
            paths = [
                Path(
                    pooch.retrieve(
                        url + name,
                        None,
                        name,
                        cache or pooch.os_cache("punn"),
                        downloader=pooch.HTTPDownloader(timeout=10),
                    )
                )
                for name in SPECT_FILES
            ]
        except (OSError, ValueError) as error:
            raise InputError(f"SPECT could not be downloaded ({type(error).__name__}).") from None
    else:
        paths = [(folder / "spect" if (folder / "spect").is_dir() else folder) / name for name in SPECT_FILES]
    (X, Y), (X_test, Y_test) = map(_read_spect, paths)
    return parts_of(X, Y, X_test, Y_test)


def _read_spect(path: Path) -> tuple[Array, Array]:
    try:
        rows = np.loadtxt(path, delimiter=",", ndmin=2)
    except (OSError, ValueError):
        rows = np.empty((0, 0))
    if rows.shape[1] != 23 or not np.isin(rows, (0, 1)).all():
        raise InputError(f"{path} is missing, or is not UCI's file of a label and 22 binary inputs a line.")
    return rows[:, 1:], rows[:, :1]


def study(runs: int, seed: int, spect: Parts | None) -> Study:
    heart = (
        [Problem("spect", Fixed(spect), SumNetwork(22, (6,)), goals=(0.1,), stop_at=0.1, epochs=1000)] if spect else []
    )
    problems = [*heart, _SINE, *_OTHER_READINGS]
    trials = [Trial(p, name, trainer, {"epochs": p.epochs}) for p in problems for name, trainer in _METHODS.items()]
    return Study(trials, runs, seed, keeps_weights=True)


def sections(comparison: Comparison) -> list[Section]:
    problems = {trial.problem.name: trial.problem for trial in comparison.study.trials}
    results = []
    if "spect" in problems:
        rows = _table(comparison, "spect", "spect")
        for row, accuracy in zip(rows, ["test accuracy", *_accuracies(comparison, problems["spect"])], strict=True):
            row.append(accuracy)
        note = (
            "The published success rates cannot be counts out of 100. They may be test accuracies, so those are shown "
            "too; always answering 'abnormal' scores 92%."
        )
        results.append(Section("Table 1: SPECT Heart, 22-6-1, epochs to MSE ≤ 0.1", [note], rows))
    note = (
        f"Epochs are min / max / mean over the successful ones of {comparison.study.runs} trials, which start from the "
        "same weights for every trainer. A mean is reproduced within 25% and a success rate within 15 points. The "
        "paper's goal is ambiguous, so two other readings follow. auto is punn's default trainer."
    )
    pictures = [
        ("The fitted curve, first trial", partial(_curve, comparison)),
        ("Learning curves", partial(comparison.plot, problem="sine")),
    ]
    results.append(
        Section(
            "Table 2: sin(x)·cos(3x), 1-15-1, epochs to MSE ≤ 0.1", [note], _table(comparison, "sine", "sine"), pictures
        )
    )
    return results + [
        Section(f"Table 2 read otherwise: {p.name}", rows=_table(comparison, p.name, "sine")) for p in _OTHER_READINGS
    ]


def _table(comparison: Comparison, problem: str, published_as: str) -> list[list[Any]]:
    rows: list[list[Any]] = [
        ["trainer", "epochs, published", "measured", "", "success, published", "measured", "", "ms"]
    ]
    seconds = comparison.summary[comparison.summary.problem == problem].set_index("trainer").seconds
    for r in comparison.goals[comparison.goals.problem == problem].itertuples():
        own = f"{r.min_epochs:.0f} / {r.max_epochs:.0f} / {r.mean_epochs:.1f}" if r.reached else "fails"
        row = [r.trainer, None, own, "", None, f"{r.success_rate:.0%}", "", figure(1000 * seconds[r.trainer], 2)]
        if r.trainer in _PAPER_NAMES:
            epochs, success = SPECTRAL[published_as, r.trainer]
            row[:2] = (
                f"{r.trainer} ({_PAPER_NAMES[r.trainer]})",
                "{} / {} / {}".format(*epochs) if epochs else "fails",
            )
            row[3] = near(r.mean_epochs / epochs[2] - 1, 0.25) if epochs else near(r.reached, 0)
            row[4], row[6] = f"{success:g}%", near(100 * r.success_rate - success, 15)
        rows.append(row)
    return rows


def _weights(comparison: Comparison, problem: str, trainer: str) -> Array:
    return np.array([r["weights"] for r in comparison.records if (r["problem"], r["trainer"]) == (problem, trainer)])


def _accuracies(comparison: Comparison, problem: Problem) -> list[str]:
    test = problem.source.split(0, 0)[1]
    return [
        f"{np.mean((problem.network.predict(_weights(comparison, 'spect', name), test.X) > 0.5) == test.y):.1%}"
        for name in _METHODS
    ]


def _curve(comparison: Comparison, ax: Any) -> None:
    from punn.report.drawing import GREY, finish, legend

    rows, fine = _SINE.source.split(0, 0)
    ax.plot(fine.X, fine.y, color=GREY, label="target")
    ax.plot(rows.X, rows.y, "o", color=GREY, markersize=3)
    for problem, label in (("sine", "spectral, MSE 0.1"), ("sine on the SSE", "spectral, SSE 0.1")):
        ax.plot(fine.X, _SINE.network.predict(_weights(comparison, problem, "spectral")[0], fine.X), label=label)
    ax.set_ylim(-1.1, 1.7)
    legend(ax, ncols=2, loc="upper center")
    finish(ax, "x", "sin(x)·cos(3x)")
