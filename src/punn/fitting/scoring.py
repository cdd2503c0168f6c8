"""How well a model predicts."""

from typing import Any

import numpy as np

from punn.data.dataset import Dataset
from punn.kernels.blocks import Array
from punn.model.model import Model

Scores = dict[str, dict[str, Any]]  # by target

_FEWEST_FOR_R2 = 3
_TRIVIAL = 0.01  # a gain in R² or accuracy
_OVERFITTED = 0.3  # a drop in R² or accuracy from the fitted rows to unseen ones


def scores(model: Model, data: Dataset, prefix: str = "", outputs: Array | None = None) -> Scores:
    """From the model's own predictions, unless `outputs` are given. A score that has no value is None."""
    outputs = model.outputs(data.X) if outputs is None else outputs
    with np.errstate(all="ignore"):
        if model.classes:
            each = [_classification(model.probabilities(outputs).argmax(axis=1), data)]
        else:
            each = [
                regression_scores(got, wanted, data.precisions) for got, wanted in zip(outputs.T, data.Y.T, strict=True)
            ]
    return {
        target: {prefix + name: value for name, value in values.items()}
        for target, values in zip(model.targets, each, strict=True)
    }


def finite(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


@np.errstate(all="ignore")
def regression_scores(predictions: Array, target: Array, precisions: Array) -> dict[str, Any]:
    unit = np.abs(target).max() or 1.0
    sizes, spread = np.abs(predictions - target) / unit, (target - np.average(target, weights=precisions)) / unit
    mse = np.average(sizes**2, weights=precisions)
    varies = len(target) >= _FEWEST_FOR_R2 and np.ptp(target) > 0
    return {
        "r2": finite(1 - mse / np.average(spread**2, weights=precisions)) if varies else None,
        "rmse": finite(np.sqrt(mse) * unit),
        "rmse_std_error": finite(
            np.std(sizes**2 * precisions / precisions.mean()) / (2 * np.sqrt(mse * len(target))) * unit
        )
        if mse
        else 0.0,
        "mae": finite(np.average(sizes, weights=precisions) * unit),
        "mean_relative_error": finite(np.average(sizes * unit / np.abs(target), weights=precisions)),
        "rows": len(target),
    }


def _classification(predicted: Array, data: Dataset) -> dict[str, Any]:
    truth, count = data.Y.argmax(axis=1), len(data.classes)
    cells = truth * count + predicted
    weighted = np.bincount(cells, data.precisions, count**2).reshape(count, count)
    return {
        "accuracy": float(weighted.trace() / weighted.sum()),
        "balanced_accuracy": float(np.nanmean(weighted.diagonal() / weighted.sum(axis=1))),
        "confusion_matrix": np.bincount(cells, minlength=count**2).reshape(count, count).tolist(),
        "rows": len(data),
    }


def doubts(by_target: Scores, classes: int) -> list[str]:
    """A warning for each target that is predicted no better than without the inputs, or far worse on unseen rows."""
    measure, trivial = ("balanced_accuracy", 1 / classes + _TRIVIAL) if classes else ("r2", _TRIVIAL)
    warnings, label = [], "balanced accuracy" if classes else "R²"
    for target, each in by_target.items():
        own, unseen = each[measure], each.get(f"held_out_{measure}")
        if (judged := own if unseen is None else unseen) is not None and judged < trivial:
            start = "On unseen rows, this fit" if own is not None and own >= trivial else "This fit"
            warnings.append(f"{start} predicts {target!r} no better than {'guessing' if classes else 'its mean'} does.")
        elif each.get("held_out_rmse", 0) is None:
            warnings.append(f"In validation, the fit had no value of {target!r} for some unseen rows.")
        elif own is not None and unseen is not None and unseen < own - _OVERFITTED:
            warnings.append(f"On unseen rows the {label} of {target!r} falls from {own:.2f} to {unseen:.2f}.")
    return warnings
