"""Losses on one block of outputs.

Each loss gives a residual ρ and a root s per output, such that half its derivative is ρ·s and half its
Gauss-Newton curvature is s². The Jacobian scaled by s then serves every loss as it does least squares.
"""

import numpy as np

from punn.kernels.algebra import add_scaled, dot, fill
from punn.kernels.blocks import Array
from punn.kernels.compiling import kernel, routine, shared
from punn.kernels.elementary import exp, log, logistic

ABSOLUTE, RELATIVE, CLASSES, COUNTS, SHARES = range(5)  # how an output misses its target
SQUARED, HUBER, STUDENT = range(3)  # what a miss costs

Code = tuple[int, int, float]  # the two above, and the miss at which the tails begin or the size of one count

# An output of the wrong sign misses by more than any logarithm can, and by a slope that leads back to the target.
WRONG_SIGN = -700.0
LEAST_COUNT = 1e-10  # below this mean the variance shrinks no further, so that a negative one has a finite cost
_FIRST_COUNT = 0.1  # the least variance where a fit starts from the target itself, whose zeros would outweigh all


@routine
def _tail(tails: int, size: float) -> tuple[float, float]:
    """What a miss of `size` knees costs under heavy tails, and the root of the weight that its row keeps."""
    square = size * size
    student = square * (1 - square / 2) if square < 1e-6 else log(1 + square)
    cost = student if tails == STUDENT else square if size < 1 else 2 * size - 1
    return cost, 1 / np.sqrt(1 + square if tails == STUDENT else 1.0 if size < 1 else size)


@kernel
def weigh(tails: int, sizes: Array, costs: Array, trusts: Array) -> None:
    for r in range(sizes.size):
        costs[r], root = _tail(tails, sizes[r])
        trusts[r] = root * root


@routine
def _poisson_deviance(mean: float, seen: float) -> float:
    held_mean, held_seen = max(mean, LEAST_COUNT), max(seen, LEAST_COUNT)
    excess = held_seen / held_mean - 1
    if abs(excess) < 1e-4:  # where the logarithm would cancel
        above = held_mean * excess**2 * (1 - excess / 3)
    else:
        above = 2 * (held_seen * log(held_seen / held_mean) - held_mean * excess)
    below = (mean - held_mean) * (mean + held_mean - 2 * seen) + (held_seen - seen) ** 2
    return abs(above + below / LEAST_COUNT)


@shared
def _counted(error: int, mean: float, seen: float) -> tuple[float, float]:
    """The deviance, and 1 over the variance. A share is a count of successes and a count of failures."""
    least = _FIRST_COUNT if mean == seen else LEAST_COUNT
    deviance, precision = _poisson_deviance(mean, seen), 1 / max(mean, least)
    if error == SHARES:
        return deviance + _poisson_deviance(1 - mean, 1 - seen), precision + 1 / max(1 - mean, least)
    return deviance, precision


@kernel
def deviances(error: int, means: Array, seen: Array, results: Array) -> None:
    for r in range(means.size):
        results[r] = _counted(error, means[r], seen[r])[0]


@shared
def regression_loss(code: Code, output: Array, target: Array, weight: Array, rho: Array, root: Array) -> float:
    """The summed loss of one output. `weight` is the square root of the row weights."""
    error, tails, knee = code
    if error >= COUNTS:
        total = 0.0
        for r in range(output.size):
            mean, seen = output[r] / knee, target[r] / knee
            deviance, precision = _counted(error, mean, seen)
            total += weight[r] ** 2 * deviance
            root[r] = weight[r] * np.sqrt(precision) / knee
            rho[r] = root[r] * (output[r] - target[r])
        return total
    if error == RELATIVE:
        for r in range(output.size):
            ratio = output[r] / target[r]
            wrong = ratio < 1e-300
            root[r] = weight[r] * (-WRONG_SIGN / target[r] if wrong else 1.0 / output[r])
            rho[r] = weight[r] * (WRONG_SIGN * (1.0 - ratio) if wrong else log(ratio))
    else:
        for r in range(output.size):
            root[r] = weight[r]
            rho[r] = weight[r] * (output[r] - target[r])
    if tails == SQUARED:
        return dot(rho, rho)
    total = 0.0
    for r in range(output.size):
        cost, trust = _tail(tails, abs(rho[r]) / knee)
        total += cost
        root[r] *= trust
        rho[r] *= trust
    return total * knee * knee


@routine
def _cross_entropy(outputs: Array, targets: Array, weight: Array, rho: Array, root: Array) -> float:
    """One output is a log-odds. Several are softmax scores, and are overwritten with probabilities."""
    count, rows = outputs.shape
    total = 0.0
    if count == 1:
        for r in range(rows):
            score, target = outputs[0, r], targets[0, r]
            softplus = (score if score > 0 else 0.0) + log(1 + exp(-abs(score)))
            total += weight[r] ** 2 * (softplus - target * score)
            chance, against = logistic(score), logistic(-score)
            spread = np.sqrt(chance * against / 2 + 1e-200)
            root[0, r] = weight[r] * spread
            rho[0, r] = weight[r] * (chance * (1 - target) - against * target) / (2 * spread)
        return total
    top, norm = rho[0], root[0]
    fill(top, -np.inf)
    fill(norm, 0.0)
    for k in range(count):
        for r in range(rows):
            top[r] = outputs[k, r] if outputs[k, r] > top[r] else top[r]
    for k in range(count):
        for r in range(rows):
            total -= weight[r] ** 2 * targets[k, r] * (outputs[k, r] - top[r])
            outputs[k, r] = exp(outputs[k, r] - top[r])
        add_scaled(norm, 1.0, outputs[k])
    for r in range(rows):
        total += weight[r] ** 2 * log(norm[r])
    for k in range(count - 1, -1, -1):  # `norm` lives in row 0, which goes last
        for r in range(rows):
            outputs[k, r] /= norm[r]
            spread = np.sqrt(outputs[k, r] / 2 + 1e-200)
            root[k, r] = weight[r] * spread
            rho[k, r] = weight[r] * (outputs[k, r] - targets[k, r]) / (2 * spread)
    return total


@routine
def block_loss(code: Code, outputs: Array, targets: Array, weight: Array, rho: Array, root: Array) -> float:
    """The summed loss of all outputs."""
    if code[0] == CLASSES:
        return _cross_entropy(outputs, targets, weight, rho, root)
    total = 0.0
    for k in range(outputs.shape[0]):
        total += regression_loss(code, outputs[k], targets[k], weight, rho[k], root[k])
    return total


@routine
def seed_residual(code: Code, k: int, outputs: Array, root: Array, seeds: Array) -> None:
    """The derivative of residual k with respect to each output, after `block_loss`."""
    coupled = code[0] == CLASSES and outputs.shape[0] > 1
    for m in range(outputs.shape[0]):
        own = 1.0 if m == k else 0.0
        for r in range(outputs.shape[1]):
            seeds[m, r] = root[k, r] * (own - outputs[m, r] if coupled else own)


@kernel
def row_losses(code: Code, outputs: Array, target: Array, weight: Array, rho: Array, root: Array) -> Array:
    """`regression_loss` for each of a batch of output vectors."""
    totals = np.empty(outputs.shape[0])
    for run in range(outputs.shape[0]):
        totals[run] = regression_loss(code, outputs[run], target, weight, rho[run], root[run])
    return totals
