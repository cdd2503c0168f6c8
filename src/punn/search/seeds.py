"""The formulas that a search starts from."""

from itertools import combinations_with_replacement
from math import ceil, comb

import numpy as np

from punn.data.splits import ROWS_TO_FIT
from punn.evidence.noise import EXACT, ROUNDING
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.kernels.elementary import LOG_OF_ZERO
from punn.networks.deep import Wiring
from punn.search.editing import MAX_SUMS, Term, sum_of_products, with_terms
from punn.search.features import Features
from punn.search.sample import Sample

_MOST_DEGREE, _MOST_MONOMIALS, _MOST_SLOPES = 9, 28, 100
_MOST_SELECTED, _ROWS_A_SLOPE = 20, 4  # where there are too many inputs or monomials for a slope each
_ABSENT = 0.25  # a smaller power of an input that reaches zero would only blank those rows


def constant(features: Features) -> Wiring:
    return _polynomial(features, np.empty(0, int), 0)


def lines(features: Features, sample: Sample) -> list[Wiring]:
    """The straight line in every input, or of too many in those that explain most."""
    chosen = np.zeros(len(features), bool)
    chosen[features.axes] = chosen[features.indicator] = True
    sample = sample.head(ROWS_TO_FIT)
    values = np.exp(sample.logs) * np.where(features.signed, sample.signs, 1.0)
    chosen = _affordable(chosen, values, sample.target, sample.evidence)
    return [_polynomial(features, chosen.nonzero()[0], 1)]


def _affordable(wanted: Array, values: Array, target: Array, rows: float) -> Array:
    """The `wanted` columns, if the rows allow a slope for each. Otherwise a few of them, by forward selection."""
    if wanted.sum() < min(rows - 1, _MOST_SLOPES) or not rows:
        return wanted
    left, residuals = np.where(wanted, values, 0.0), target - target.mean()
    left -= left.mean(axis=0)
    chosen, own_lengths = np.zeros(len(wanted), bool), np.sum(left**2, axis=0)
    for _ in range(min(ceil(rows / _ROWS_A_SLOPE), _MOST_SELECTED)):
        lengths = np.sum(left**2, axis=0)
        fresh = lengths > EXACT * own_lengths
        if not fresh.any():
            break
        best = np.argmax(np.divide((residuals @ left) ** 2, lengths, out=np.full(len(wanted), -1.0), where=fresh))
        direction = left[:, best] / np.sqrt(lengths[best])
        residuals = residuals - direction * (direction @ residuals)
        left -= np.outer(direction, direction @ left)
        chosen[best] = True
    return chosen


def polynomials(features: Features, rows: float) -> list[Wiring]:
    """The full quadratic, and the highest full polynomial that has few enough terms to be thinned out."""
    count = len(features.axes)
    most = min(_MOST_MONOMIALS, rows / _ROWS_A_SLOPE)
    degrees = [d for d in range(2, _MOST_DEGREE + 1) if count and comb(count + d, d) <= most]
    return [_polynomial(features, features.axes, degree) for degree in sorted({*degrees[:1], *degrees[-1:]})]


def _polynomial(features: Features, chosen: Array, degree: int) -> Wiring:
    monomials = [each for d in range(1, degree + 1) for each in combinations_with_replacement(chosen, d)]
    exponents = np.array([np.bincount(each, minlength=len(features)) for each in monomials], float).reshape(
        -1, len(features)
    )
    return sum_of_products(exponents, exponents < 0, features.signed, np.zeros(len(exponents) + 1))


def power_laws(features: Features, sample: Sample) -> list[Wiring]:
    """Single terms: one with every exponent at zero, and others from straight-line fits to the logarithms."""
    empty, count, sample = Wiring.empty(len(features), MAX_SUMS), len(features), sample.head(ROWS_TO_FIT)
    terms, raw = [Term.constant(empty)], ~features.moved
    logs = np.where(sample.logs > LOG_OF_ZERO / 2, sample.logs, 0.0)
    terms[0].free[:count] = _affordable(features.smooth, logs, sample.target, len(sample))
    for wanted in (features.smooth, raw) if features.vanishes[raw].any() else (raw,):
        nonzero = sample.target != 0
        chosen = _affordable(wanted, logs[nonzero], np.log(np.abs(sample.target[nonzero])), nonzero.sum())
        rows = (sample.logs[:, chosen] > LOG_OF_ZERO / 2).all(axis=1) & nonzero
        design = np.column_stack([sample.logs[rows][:, chosen], np.ones(rows.sum())])
        size = np.abs(sample.target[rows])
        for weights in (np.ones(len(size)), np.minimum(size, 1.0)) if rows.sum() > chosen.sum() else ():
            term = Term.constant(empty)
            slopes = np.linalg.lstsq(design * weights[:, None], np.log(size) * weights, rcond=ROUNDING)[0][:-1]
            slopes[features.vanishes[chosen] & (np.abs(slopes) < _ABSENT)] = 0.0
            term.values[:count][chosen] = slopes
            term.free[:count] = (term.values[:count] != 0) | (chosen & features.smooth)
            term.odd[:count] = features.signed & (np.rint(term.values[:count]) % 2 == 1)
            terms.append(term)
    return [with_terms(empty, OUTPUT, term) for term in terms]


def of_product_network(features: Features, exponents: Array) -> Wiring:
    """The papers' network, whose exponents are of the features that are not moved."""
    table = np.zeros((len(exponents), len(features)))
    table[:, ~features.moved] = exponents
    absent = features.moved | (features.vanishes & (np.abs(table) < _ABSENT))
    return sum_of_products(table * ~absent, ~absent, features.signed, np.zeros(len(table) + 1))
