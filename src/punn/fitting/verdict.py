"""What to say of a fitted formula: whether it looks like a law, why it won, and what its misses still show."""

import numpy as np
from scipy.special import chdtrc

from punn.data.dataset import Dataset
from punn.errors import counted
from punn.fitting.inference import chi_squared, predictions_of, residuals_of
from punn.formula.expression import input_names
from punn.model.law import Candidate, Law
from punn.training.noise import EXACT, robust_deviation

_SHORT = 8  # constants
_CLOSE = 0.1  # of the target's spread: misses under this leave R² above 0.99
_UNLIKELY, _FAR_OFF = 0.005, 1.2  # for χ², and for the ratio of the misses to their bars
_SURE, _STRONG = 3.5, 0.2  # for the likeness of neighbouring misses: in standard errors, and in size


def _share_missed(law: Law, rows: Dataset) -> float:
    values = np.log(np.abs(rows.y)) if law.loss.error == "relative" else rows.y / rows.size
    scatter = law.scatter / (1.0 if law.loss.error == "relative" else rows.size)
    return float(scatter / values.std()) if np.ptp(values) else 0.0


def pattern(law: Law, rows: Dataset) -> str | None:
    """The input along which neighbouring rows miss most alike, if that is clearly more than chance."""
    misses = residuals_of(predictions_of(law, rows), rows, law.loss)
    if not (scale := robust_deviation(misses)) > 0 or _share_missed(law, rows) < 100 * EXACT:
        return None
    misses = np.tanh(misses / (2 * scale))  # so that no outlier counts for much
    misses, likeness = misses - misses.mean(), {}
    for column, values in zip(rows.columns, rows.X.T, strict=True):
        ordered = misses[np.lexsort((np.random.default_rng(0).random(len(rows)), values))]
        likeness[column.name] = ordered[1:] @ ordered[:-1] / (misses @ misses or 1.0)
    name = max(likeness, key=likeness.__getitem__)
    return name if likeness[name] > max(_STRONG, _SURE / np.sqrt(len(rows))) else None


def law_or_approximation(law: Law, rows: Dataset) -> str:
    missed, constants = _share_missed(law, rows), sum(not each.rounded for each in law.parameters)
    if not input_names(law.expression):
        return "No formula in the inputs does clearly better than a constant."
    if along := pattern(law, rows):
        return f"This is an approximation, not a law: its misses still have a pattern along {along!r}."
    if constants > _SHORT and (missed > 100 * EXACT or len(input_names(law.expression)) == 1):
        return f"This is an approximation rather than a law: it needs {constants} constants."
    if missed < 100 * EXACT:
        return "This looks like a law: it meets every row to rounding error."
    if missed < _CLOSE and len(rows) >= 4 * constants:
        return "This looks like a law: it is short, it fits closely, and its misses have no pattern."
    return "This describes a trend. The rows are too few or too scattered to show that it is the law."


def beside_its_neighbours(law: Law) -> list[str]:
    """Why neither the next shorter formula nor the next longer one was taken."""
    place = next(k for k, each in enumerate(law.candidates) if each.chosen)
    own, reasons = law.candidates[place].train_error, []

    def ratio(other: Candidate) -> float:
        return other.train_error / own if own and other.train_error else np.inf

    for shorter in law.candidates[max(0, place - 1) : place]:
        if 1 < ratio(shorter) < 1e4:
            reasons.append(f"with {counted(shorter.terms, 'term')} the misses are {ratio(shorter):.3g} times as large")
    for longer in law.candidates[place + 1 : place + 2]:
        gain = f"{1 - ratio(longer):.0%} smaller, which does not pay for its length"
        reasons.append(
            f"with {counted(longer.terms, 'term')} they are {gain if ratio(longer) < 0.995 else 'no smaller'}"
        )
    text = "; ".join(reasons)
    return (
        [f"Why this size: {text if 'the misses' in text else text.replace('they', 'the misses')}."] if reasons else []
    )


def against_the_bars(law: Law, rows: Dataset) -> tuple[list[str], list[str]]:
    """A note with χ², and a warning if the misses are far larger or smaller than the error bars say."""
    value, dof = chi_squared(law, rows), len(rows) - sum(not each.rounded for each in law.parameters)
    if dof < 1:
        return [], []
    chance, ratio = float(chdtrc(dof, value)), np.sqrt(value / dof)
    note = f"χ² = {value:.4g} on {counted(dof, 'degree')} of freedom: {value / dof:.3g} for each, p = {chance:.2g}."
    outcome = "The intervals trust the bars" if rows.absolute_bars else "The intervals follow the misses"
    warning = f"The misses are {ratio:.2g} times as large as the error bars say. {outcome}."
    return [note], [warning] * (min(chance, 1 - chance) < _UNLIKELY and not 1 / _FAR_OFF < ratio < _FAR_OFF)


def beat_the_search(name: str, error: float, searched: float) -> str:
    return f"In cross-validation {name} did as well as the search: RMSE {error:.3g} against {searched:.3g}."
