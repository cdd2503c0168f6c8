"""Quick guesses from a fit's linearisation: which exponents to round, and which terms to add."""

import numpy as np

from punn.kernels.algebra import add_scaled, cholesky, dot, fill, multiply, substitute
from punn.kernels.blocks import Array
from punn.kernels.compiling import kernel

KEEP, ZERO_ONLY, WHOLE_ONLY, ANY = range(4)  # what a weight may be rounded to

# For each denominator, the standard error that pins such a value down.
PINNING_ERRORS = (0.125, 0.06, 0.02, 0.02)


@kernel
def invert(matrices: Array, sizes: Array, inverses: Array) -> None:
    """Invert the leading part of each symmetric matrix. One that is not positive definite gives NaN."""
    factor = np.empty(matrices.shape[1:])
    for k in range(len(sizes)):
        for i in range(sizes[k]):
            for j in range(i + 1):
                factor[i, j] = matrices[k, i, j]
            factor[i, i] = factor[i, i] * (1 + 1e-13) + 1e-100
        solvable = cholesky(factor, sizes[k])
        for i in range(sizes[k]):
            fill(inverses[k, i], 0.0)
            inverses[k, i, i] = 1.0 if solvable else np.nan
            substitute(factor, inverses[k, i], sizes[k])


@kernel
def rounding_path(
    covariance: Array,
    values: Array,
    rules: Array,
    free_costs: Array,
    factor_costs: Array,
    denominator_costs: Array,
    order: Array,
) -> int:
    """Round weights one at a time, the surest first, for as long as that shortens the description.

    The others move as `covariance` says. `values` ends as the rounded weights and `order` as their sequence.
    Returns how many were rounded.
    """
    size, column = values.size, np.empty(values.size)
    for step in range(size):
        chosen, target, widest = -1, 0.0, 0.0
        for i in range(size):
            if rules[i] == KEEP or np.isnan(covariance[i, i]):
                continue
            variance = max(covariance[i, i], 1e-18)
            best, choice, second = values[i] ** 2 / variance, 0.0, free_costs[i] + factor_costs[i]
            for denominator in range(1, 1 if rules[i] == ZERO_ONLY else 2 if rules[i] == WHOLE_ONLY else 5):
                for side in range(2):
                    top = np.floor(values[i] * denominator) + side
                    if top == 0 or (denominator > 1 and top % (3 if denominator == 3 else 2) == 0):
                        continue
                    value = top / denominator
                    cost = (values[i] - value) ** 2 / variance + factor_costs[i]
                    cost += denominator_costs[denominator - 1] + abs(value) - 1
                    if cost < best and variance <= PINNING_ERRORS[denominator - 1] ** 2:
                        best, choice, cost = cost, value, best
                    second = min(second, max(cost, best + 0.1)) if best < second else second
            margin = min(second, free_costs[i] + factor_costs[i]) - best
            if margin > widest:
                chosen, target, widest = i, choice, margin
        if chosen < 0:
            return step
        order[step], rules[chosen] = chosen, KEEP
        variance, shift = max(covariance[chosen, chosen], 1e-18), target - values[chosen]
        for i in range(size):
            column[i] = 0.0 if rules[i] == KEEP and i != chosen else covariance[chosen, i]
        for i in range(size):
            values[i] += column[i] / variance * shift
            add_scaled(covariance[i], -column[i] / variance, column)
        values[chosen] = target
    return size


@kernel
def orthonormalise(rows: Array) -> None:
    """Gram-Schmidt in place. A row that adds nothing becomes zero."""
    for i in range(len(rows)):
        before = dot(rows[i], rows[i])
        for j in range(i):
            add_scaled(rows[i], -dot(rows[i], rows[j]), rows[j])
        after = dot(rows[i], rows[i])
        scale = 1 / np.sqrt(after) if after > 1e-20 * before else 0.0
        for r in range(rows.shape[1]):
            rows[i, r] *= scale


@kernel
def product_gains(bases: Array, factors: Array, basis: Array, gains: Array, coefficients: Array) -> None:
    """What each base times each factor would explain if it joined the fit, and with what coefficient.

    `basis` is orthonormal: the fit's Jacobian, then its residual.
    """
    atom = np.empty(bases.shape[1])
    for b in range(len(bases)):
        for f in range(len(factors)):
            multiply(atom, bases[b], factors[f])
            fresh = length = dot(atom, atom)
            for k in range(len(basis) - 1):
                fresh -= dot(atom, basis[k]) ** 2
            overlap = dot(atom, basis[-1])
            usable = 1e-10 * length < fresh < np.inf
            gains[b, f] = overlap**2 / fresh if usable else 0.0
            coefficients[b, f] = -overlap / fresh if usable else 0.0
