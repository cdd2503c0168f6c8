"""How many digits a short formula needs."""

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_FIT, some_rows
from punn.evidence.noise import EXACT, ROUNDING
from punn.formula.evaluation import Evaluator
from punn.formula.expression import with_values
from punn.inference.residuals import residuals_of
from punn.model.law import DIGITS, Draft, Parameter
from punn.training.losses import Loss


def digits_needed(draft: Draft, rows: Dataset, loss: Loss) -> int:
    """The fewest digits, from 3, that leave each value in its interval and the misses within half a percent."""
    rows = rows.take(some_rows(len(rows), ROWS_TO_FIT))
    exponents = {parameter.name: parameter.value for parameter in draft.parameters if parameter.rounded}
    names = [name for name in draft.values if name not in exponents]
    evaluate = Evaluator([with_values(draft.expression, exponents)], rows.columns, names)
    options = [draft.values_to(digits) for digits in DIGITS]
    predictions = evaluate(rows.X, np.array([[values[name] for name in names] for values in options]))[:, 0]
    with np.errstate(all="ignore"):
        sizes = np.abs(residuals_of(predictions, rows, loss)) / loss.unit(rows.size)
        measures = (
            np.sqrt(np.mean(sizes**2, axis=1)),
            np.mean(np.sqrt(sizes), axis=1) ** 2,
        )  # the second resists outliers
        enough = np.all([measure <= 1.005 * measure[-1] + EXACT for measure in measures], axis=0)
    enough &= [all(_holds(each, values[each.name]) for each in draft.parameters) for values in options]
    return DIGITS[enough.argmax() if enough.any() else -1]


def _holds(parameter: Parameter, shown: float) -> bool:
    low, high, slack = parameter.low, parameter.high, ROUNDING * abs(shown)
    return low is None or high is None or low - slack <= shown <= high + slack
