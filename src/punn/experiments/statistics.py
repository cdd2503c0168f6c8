"""What can be said from many runs. A run that failed counts as an infinite error, and is never dropped."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from punn.errors import listed
from punn.kernels.blocks import Array

SIGNIFICANCE = 0.05


def mean_interval(values: Array) -> tuple[float, float]:
    """The mean, and the half-width of its 95% t-interval."""
    if len(values) < 2 or not np.isfinite(values).all():
        return float(np.mean(values)) if len(values) else np.nan, np.nan
    size = np.abs(values).max() or 1.0
    return float(values.mean()), float(
        stdtrit(len(values) - 1, 0.975) * size * (values / size).std(ddof=1) / np.sqrt(len(values))
    )


def errors_of(runs: pd.DataFrame, column: str) -> Array:
    return runs[column].astype(float).fillna(np.inf).to_numpy()


def _failed(runs: pd.DataFrame) -> int:
    return int((runs.stop_reason.str.match("failed|diverged") | ~np.isfinite(errors_of(runs, "train_error"))).sum())


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (problem, trainer), group in runs.groupby(["problem", "trainer"], sort=False):
        row: dict[str, Any] = {"problem": problem, "trainer": trainer, "runs": len(group), "failed": _failed(group)}
        for part in ("train", "test"):
            errors = errors_of(group, f"{part}_error")
            row[f"{part}_mean"], row[f"{part}_interval"] = mean_interval(errors)
            row[f"{part}_median"] = np.median(errors)
        rows.append(row | {name: group[name].astype(float).mean() for name in ("epochs", "evaluations", "seconds")})
    return pd.DataFrame(rows)


def arrivals(runs: pd.DataFrame, goals: dict[str, tuple[float, ...]]) -> pd.DataFrame:
    """For each goal, the share of all runs that reached it, and the epochs that those took."""
    rows = []
    for (problem, trainer), group in runs.groupby(["problem", "trainer"], sort=False):
        for goal in goals[problem]:
            epochs = group.reindex(columns=[f"epochs_to_{goal:g}"]).iloc[:, 0].dropna().astype(float)
            spread = (epochs.min(), *mean_interval(epochs.to_numpy()), epochs.max())
            rows.append((problem, trainer, goal, len(epochs), len(epochs) / len(group), *spread))
    names = ["reached", "success_rate", "min_epochs", "mean_epochs", "epochs_interval", "max_epochs"]
    return pd.DataFrame(rows, columns=["problem", "trainer", "goal", *names])


def paired_tests(runs: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's signed-rank test on the log test errors of each pair, with Holm's correction per problem."""
    from scipy.stats import wilcoxon

    rows = []
    for problem, group in runs.groupby("problem", sort=False):
        # Errors below 1e-25 differ only by rounding.
        logs = {
            name: np.log(errors_of(own, "test_error").clip(1e-25, 1e300))
            for name, own in group.groupby("trainer", sort=False)
        }
        pairs = []
        for first, second in combinations(logs, 2):
            gaps = logs[first] - logs[second]
            gaps = gaps[np.abs(gaps) > 1e-9]
            ranks = pd.Series(np.abs(gaps)).rank()
            ahead, behind = (first, second) if (ranks * np.sign(gaps)).sum() <= 0 else (second, first)
            wins = int((logs[ahead] < logs[behind] - 1e-9).sum())
            pairs.append((problem, ahead, behind, wins, float(wilcoxon(gaps).pvalue) if len(gaps) > 1 else 1.0))
        for pair, corrected in zip(pairs, holm(np.array([pair[-1] for pair in pairs])), strict=True):
            rows.append((*pair, corrected, corrected < SIGNIFICANCE))
    return pd.DataFrame(rows, columns=["problem", "ahead", "behind", "wins", "p_value", "p_corrected", "significant"])


def holm(p_values: Array) -> Array:
    order, corrected = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def conclusions(table: pd.DataFrame, tests: pd.DataFrame) -> list[str]:
    """A few sentences for each problem."""
    groups = table.groupby("problem", sort=False)
    return [" ".join(_sentences(problem, group, tests[tests.problem == problem])) for problem, group in groups]


def _sentences(problem: str, table: pd.DataFrame, tests: pd.DataFrame) -> Iterator[str]:
    leader, *tied = table.trainer[table.test_median == table.test_median.min()]
    if len(table) == 1:
        yield f"On {problem}, only {leader} ran."
    elif tied:
        yield f"On {problem}, {leader} ties with {listed(tied, 20)} for the lowest median test error."
    else:
        yield f"On {problem}, {leader} has the lowest median test error."
    if beaten := list(tests.behind[(tests.ahead == leader) & tests.significant.astype(bool)]):
        yield f"It beats {listed(beaten, 20)} (paired Wilcoxon tests, Holm-corrected p < {SIGNIFICANCE})."
    if winners := list(tests.ahead[(tests.behind == leader) & tests.significant.astype(bool)]):
        yield f"Run for run, though, it loses to {listed(winners, 20)} (Holm-corrected p < {SIGNIFICANCE})."
    if level := [name for name in table.trainer if name not in (leader, *beaten, *winners)]:
        yield f"{table.runs.iloc[0]} runs cannot tell it from {listed(level, 20)}."
    if failures := [f"{row.failed} of {row.trainer}" for row in table.itertuples() if row.failed]:
        yield f"Runs that failed or diverged: {listed(failures, 20)}."
