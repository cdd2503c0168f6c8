"""The sentences and tables about a model that the terminal and the page both show."""

import math
from typing import Any

from punn.model.law import Law
from punn.model.model import Model
from punn.report.text import figure

Rows = list[list[Any]]

RIVALS = "Rivals (the lowest misfit plus price wins)"


def r2_text(value: float) -> str:
    """Enough digits to show how far it is from 1."""
    return (
        f"{value:.{min(8, max(3, 1 - math.floor(math.log10(max(1 - value, 1e-12)))))}f}"
        if value > -100
        else figure(value, 3)
    )


def _percentage(share: float) -> str:
    """Three digits, and 2820% rather than 2.82e3%."""
    return figure(float(f"{100 * share:.3g}"), 6) + "%"


def measures(scores: dict[str, Any], prefix: str) -> list[tuple[str, str]]:
    formats: dict[str, tuple[str, Any]] = {
        "r2": ("R²", r2_text),
        "rmse": ("RMSE", lambda value: figure(value, 3)),
        "mean_relative_error": ("mean relative error", _percentage),
        "balanced_accuracy": ("balanced accuracy", "{:.1%}".format),
        "accuracy": ("accuracy", "{:.1%}".format),
    }
    shown = {key: value for key in formats if (value := scores.get(prefix + key)) is not None}
    spread = scores.get("held_out_rmse_std_error") if prefix else None
    margins = {"rmse": f" ± {figure(spread, 2)}" if spread else ""}
    return [(formats[key][0], formats[key][1](value) + margins.get(key, "")) for key, value in shown.items()]


def score_lines(scores: dict[str, Any]) -> list[tuple[str, list[tuple[str, str]]]]:
    """The honest score first."""
    groups = [
        ("held_out_", "Cross-validated rows" if "held_out_folds" in scores else "Held-out rows"),
        ("", "All rows"),
    ]
    return [
        (f"{name} ({scores[key + 'rows']:,})", measures(scores, key)) for key, name in groups if key + "rows" in scores
    ]


def parameter_rows(law: Law) -> Rows:
    beside = any(each.least_squares is not None for each in law.parameters)
    rows: Rows = [["parameter", "value", "std error", "95% interval", *["by least squares"] * beside, ""]]
    for each in (*law.parameters, *law.derived):
        size, (low, high) = abs(each.value) or 1.0, each.interval
        digits = min(12, max(4, 2 + math.ceil(math.log10(size) - math.log10(each.std_error or size))))
        interval = "-" if math.isnan(low) else f"{figure(low, digits)} to {figure(high, digits)}"
        remarks = [each.role, "profile likelihood" * (each.profiled and each in law.parameters)]
        if each.rounded:
            remarks.append(f"rounded from {figure(each.estimate, digits)}")
        elif each.value < low or each.value > high:
            remarks.append(f"{figure(each.estimate, digits)} before the exponents were rounded")
        plain = (
            ""
            if each.least_squares is None
            else f"{figure(each.least_squares, digits)} ± {figure(each.least_squares_error, 2)}"
        )
        cells = [each.name, figure(each.value, digits), figure(each.std_error, 2), interval, *[plain] * beside]
        rows.append([*cells, ", ".join(filter(None, remarks))])
    return rows


def error_text(error: float | None, relative: bool) -> str:
    return figure(100 * error, 3) + "%" if relative and error is not None else figure(error, 3)


def candidate_rows(law: Law) -> Rows:
    return [["", "terms", "validation error", "formula"]] + [
        ["→" * each.chosen, each.terms, error_text(each.validation_error, law.loss.error == "relative"), each.formula]
        for each in law.candidates
    ]


def rival_rows(law: Law) -> Rows:
    rows: Rows = [["", "weight", "misfit", "price", "formula"]]
    for each in law.rivals:
        figures = f"{each.weight:.0%}", f"{each.misfit:.1f}", f"{each.price:.1f}"
        rows.append(["→" * each.chosen, *figures, each.formula + f"   [{each.title}]" * bool(each.title)])
    return rows


def form_rows(law: Law) -> Rows:
    is_known = law.noise.is_known or any(each.chi2 is not None for each in law.forms)
    misfit = "deviance" if law.loss.is_counted else "χ²" if is_known else "RSS"
    rows: Rows = [["", "form", "parameters", misfit, "AIC" if is_known else "AICc", "BIC", "weight", "test"]]
    for each in law.forms:
        statistic = f"F = {figure(each.f, 3)}" if each.chi2 is None else f"Δχ² = {figure(each.chi2, 3)}"
        test = f"{statistic}, p = {figure(each.p, 2)} against {each.against}" if each.against else ""
        akaike = each.aic if is_known else each.aicc
        figures = figure(each.rss, 6), figure(akaike, 5), figure(each.bic, 5), f"{each.weight or 0:.1%}"
        rows.append(["→" * each.chosen, each.form, each.parameters, *figures, test])
    return rows


def confusion_rows(model: Model) -> tuple[str, Rows]:
    scores = model.flat_scores
    held = "held_out_confusion_matrix" in scores
    matrix = scores["held_out_confusion_matrix" if held else "confusion_matrix"]
    rows = [[label, *row] for label, row in zip(model.classes, matrix, strict=True)]
    return f"Confusion matrix on {'the held-out' if held else 'all'} rows", [
        ["true \\ predicted", *model.classes],
        *rows,
    ]
