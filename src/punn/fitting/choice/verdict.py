"""What to say of a fitted formula: whether it looks like a law, and what its misses still show."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from punn.data.dataset import Dataset
from punn.data.replicates import distinct_settings, likeness_of_neighbours, settings_of
from punn.errors import counted
from punn.evidence import prices
from punn.evidence.noise import ROUNDING, robust_deviation
from punn.evidence.significance import UNLIKELY
from punn.fitting.choice.pool import SHORT, Placed
from punn.formula.expression import input_names
from punn.inference.residuals import chi_squared, predictions_of, residuals_of
from punn.model.law import Law

_CLOSE = 0.99  # R², on unseen rows
_SETTINGS_A_CONSTANT = 4
_CLEAR = 0.97  # a weight
_ELABORATE = 33.0  # a price, beside that of naming each input once
_NEARLY, _VERY_CLOSE = 1.5, 0.9999  # times the misses, or else the R², at which a shorter formula is offered
_FAR_OFF = 1.2  # for the ratio of the misses to their bars
_SURE, _STRONG = 3.5, 0.2  # for the likeness of neighbouring misses: in standard errors, and in size


def verdict(law: Law, placed: Placed, rows: Dataset, scores: dict[str, Any]) -> list[str]:
    """It looks like a law only if the pool, the count of settings and the unseen rows all agree."""
    used, unseen, is_exact = input_names(law.expression), scores.get("held_out_r2"), placed.meets(rows)
    if not used and placed.score.settings_scatter:
        return ["The settings differ by more than their replicates, but no formula follows them better than chance."]
    if not used:
        return ["No formula in the inputs does clearly better than a constant."]
    if along := pattern(law, rows):
        reason = f"its misses still have a pattern along {along!r}"
        return [f"This is an approximation, not a law: {reason}.", *_shorter(law)]
    is_simple = all(each.rounded for each in law.parameters if each.role.startswith("exponent"))
    constants, settings = _constants(law), distinct_settings(rows, used)
    if not law.curve and constants > SHORT and not (is_exact and is_simple and len(used) > 1):
        return [f"This is an approximation, not a law: it needs {constants} constants.", *_shorter(law)]
    if is_exact and law.distrusted:
        return [f"This meets all but {counted(len(law.distrusted), 'row')} to rounding error, and misses those widely."]
    is_elaborate = not is_exact and not _is_plain(placed, is_simple, len(rows.columns))
    if settings < _SETTINGS_A_CONSTANT * (constants + 1) and not (is_exact and settings > 2 * (constants + 1)):
        doubt = f"{counted(settings, 'setting')} are too few"
    elif unseen is None and not is_exact:
        doubt = "no unseen rows were scored"
    elif unseen is not None and unseen < _CLOSE:
        doubt = "unseen rows are missed too widely"
    elif rows.absolute_bars and _Misfit.of(law, rows).ratio > 1:
        doubt = "it misses the error bars"
    elif is_elaborate:
        doubt = "many formulas as elaborate would fit as well"
    elif placed.weight < _CLEAR and not is_exact:
        doubt = "its rivals fit nearly as well"
    elif is_exact:
        return ["This looks like a law: it meets every row to rounding error."]
    else:
        return ["This looks like a law: it is short, it outweighs its rivals, and it meets unseen rows closely."]
    return [f"This describes a trend, and may not be the law: {doubt}.", *(_shorter(law) if is_elaborate else ())]


def _constants(law: Law) -> int:
    return sum(not each.rounded for each in law.parameters)


def _is_plain(placed: Placed, is_simple: bool, columns: int) -> bool:
    """An elaborate formula has many equals that no search reaches, and fitted exponents can mimic most curves."""
    entry = placed.entry
    naming = prices.naming_one_of(columns) * len(input_names(entry.draft.expression))
    return bool(entry.form or ((is_simple or entry.terms == 1) and entry.price - naming < _ELABORATE))


def pattern(law: Law, rows: Dataset) -> str | None:
    """The input along which neighbouring settings miss most alike, if that is clearly more than chance."""
    misses = residuals_of(predictions_of(law, rows), rows, law.loss)
    if not robust_deviation(misses) > ROUNDING * law.loss.unit(rows.y.std()):
        return None
    likeness = likeness_of_neighbours(rows, misses)
    name = max(likeness, key=likeness.__getitem__, default=None)
    return name if name and likeness[name] > max(_STRONG, _SURE / np.sqrt(settings_of(rows).max() + 1)) else None


def _shorter(law: Law) -> list[str]:
    """The shortest candidate that is nearly as good."""
    own = next(each for each in law.candidates if each.chosen)
    for other in (each for each in law.candidates if each.law and _constants(each.law) < _constants(law)):
        ratio = other.train_error / own.train_error if other.train_error and own.train_error else np.inf
        if (r2 := other.scores.get("r2") or 0.0) > _VERY_CLOSE or ratio < _NEARLY:
            return [f"Shorter and nearly as good, at R² {r2:.6g} (--candidate {other.terms}): {other.formula}"]
    return []


def against_the_bars(law: Law, rows: Dataset) -> tuple[list[str], list[str]]:
    """A note with χ², and a warning if the misses are far larger or smaller than the error bars say."""
    value, dof, chance, ratio = _Misfit.of(law, rows)
    if dof < 1:
        return [], []
    note = f"χ² = {value:.4g} on {counted(dof, 'degree')} of freedom: {value / dof:.3g} for each, p = {chance:.2g}."
    if ratio == 1:
        return [note], []
    outcome = (
        "The intervals trust the bars"
        if rows.absolute_bars and not law.noise.groups
        else "The intervals follow the misses"
    )
    return [note], [f"The misses are {ratio:.2g} times as large as the error bars say. {outcome}."]


class _Misfit(NamedTuple):
    chi_squared: float
    dof: int
    chance: float
    ratio: float  # of the misses to the bars. It is 1 unless they are clearly larger or smaller

    @classmethod
    def of(cls, law: Law, rows: Dataset) -> "_Misfit":
        value, dof = chi_squared(law, rows), len(rows) - _constants(law)
        chance, ratio = float(chdtrc(max(1, dof), value)), float(np.sqrt(value / max(1, dof)))
        is_clear = 2 * min(chance, 1 - chance) < UNLIKELY and not 1 / _FAR_OFF < ratio < _FAR_OFF
        return cls(value, dof, chance, ratio if is_clear else 1.0)
