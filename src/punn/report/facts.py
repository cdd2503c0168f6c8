"""The sentences and tables about a model that the terminal and the page both show."""

import math
from typing import Any

from punn.model.law import Law
from punn.model.model import Model
from punn.report.text import figure

Rows = list[list[Any]]


def r2_text(value: float) -> str:
    """Enough digits to show how far it is from 1."""
    return (
        f"{value:.{min(8, max(3, 1 - math.floor(math.log10(max(1 - value, 1e-12)))))}f}"
        if value > -100
        else figure(value, 3)
    )


def measures(scores: dict[str, Any], prefix: str) -> list[tuple[str, str]]:
    formats: dict[str, tuple[str, Any]] = {
        "r2": ("R²", r2_text),
        "rmse": ("RMSE", lambda value: figure(value, 3)),
        "mean_relative_error": ("mean miss", lambda value: figure(100 * value, 3) + "%"),
        "balanced_accuracy": ("balanced accuracy", "{:.1%}".format),
        "accuracy": ("accuracy", "{:.1%}".format),
    }
    shown = {key: value for key in formats if (value := scores.get(prefix + key)) is not None}
    if shown.get("mean_relative_error", 0) > 1:  # a target near zero makes it meaningless
        del shown["mean_relative_error"]
    return [(formats[key][0], formats[key][1](value)) for key, value in shown.items()]


def score_lines(scores: dict[str, Any]) -> list[tuple[str, list[tuple[str, str]]]]:
    """The honest score first."""
    groups = [("held_out_", "Held-out rows"), ("", "All rows")]
    return [
        (f"{name} ({scores[key + 'rows']:,})", measures(scores, key)) for key, name in groups if key + "rows" in scores
    ]


def parameter_rows(law: Law) -> Rows:
    rows: Rows = [["parameter", "value", "std error", "95% interval", ""]]
    for each in law.parameters:
        size = abs(each.value) or 1.0
        digits = min(12, max(4, 2 + math.ceil(math.log10(size) - math.log10(each.std_error or size))))
        interval = "-" if each.low is None else f"{figure(each.low, digits)} to {figure(each.high, digits)}"
        remark = each.role + (f", rounded from {figure(each.estimate, digits)}" if each.rounded else "")
        if (
            not each.rounded
            and each.low is not None
            and each.high is not None
            and not each.low <= each.value <= each.high
        ):
            remark += f", {figure(each.estimate, digits)} before the exponents were rounded"
        rows.append([each.name, figure(each.value, digits), figure(each.std_error, 2), interval, remark])
    return rows


def error_text(error: float | None, relative: bool) -> str:
    return figure(100 * error, 3) + "%" if relative and error is not None else figure(error, 3)


def candidate_rows(law: Law) -> Rows:
    return [["", "terms", "validation error", "formula"]] + [
        ["→" * each.chosen, each.terms, error_text(each.validation_error, law.loss.error == "relative"), each.formula]
        for each in law.candidates
    ]


def confusion_rows(model: Model) -> tuple[str, Rows]:
    scores = model.flat_scores
    held = "held_out_confusion_matrix" in scores
    matrix = scores["held_out_confusion_matrix" if held else "confusion_matrix"]
    rows = [[label, *row] for label, row in zip(model.classes, matrix, strict=True)]
    return f"Confusion matrix on {'the held-out' if held else 'all'} rows", [
        ["true \\ predicted", *model.classes],
        *rows,
    ]
