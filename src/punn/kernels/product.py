"""The product-unit network: y = exp(Σ v ln|x|)·cos(π Σ v [x < 0]), then a linear layer.

Rows are sorted by their pattern of signs, so a block needs one cosine per unit and pattern.
Weights: the exponents unit by unit (the bias input last), then each output's weights and bias.
"""

import numpy as np

from punn.arrays import Array
from punn.kernels.algebra import add_gram, add_scaled, clear_gram, dot, fill, multiply, unpack_gram
from punn.kernels.compiling import GRADIENT, LAST_LAYER, LOSS, OUTPUTS, kernel, routine
from punn.kernels.elementary import LOG_OF_ZERO, exp, sin_pi
from punn.kernels.losses import Code, block_loss, seed_residual


@routine
def _magnitudes(exponents: Array, logs: Array, units: Array) -> None:
    for j in range(exponents.shape[0]):
        unit = units[j]
        for r in range(unit.size):
            unit[r] = exponents[j, 0] * logs[0, r]
        for i in range(1, logs.shape[0]):
            add_scaled(unit, exponents[j, i], logs[i])
    flat = units.reshape(-1)[: exponents.shape[0] * logs.shape[1]]
    for r in range(flat.size):
        flat[r] = exp(flat[r])


@routine
def _turn(exponents: Array, negative: Array, edges: Array, shift: float, units: Array, work: Array) -> None:
    """Multiply each unit by sin(π(φ + shift)), where rows edges[p] to edges[p + 1] share φ."""
    hidden, patterns = exponents.shape[0], edges.size - 1
    for p in range(patterns):
        for j in range(hidden):
            work[p * hidden + j] = shift
        for i in range(exponents.shape[1]):
            if negative[i, edges[p]]:
                for j in range(hidden):
                    work[p * hidden + j] += exponents[j, i]
    for k in range(patterns * hidden):
        work[k] = sin_pi(work[k])
    for p in range(patterns):
        for j in range(hidden):
            rows, factor = units[j, edges[p] : edges[p + 1]], work[p * hidden + j]
            for r in range(rows.size):
                rows[r] *= factor


@routine
def _jacobian(
    last: Array,
    logs: Array,
    negative: Array,
    units: Array,
    sines: Array,
    seeds: Array,
    first: int,
    rows: Array,
) -> None:
    """Derivatives of Σ seeds·outputs with respect to the weights from `first` on, one weight a row."""
    hidden, inputs = sines.shape[0], negative.shape[0]
    for j in range(hidden if first == 0 else 0):
        pull = rows[hidden * inputs]  # written for good below
        fill(pull, 0.0)
        for k in range(seeds.shape[0]):
            add_scaled(pull, last[k, j], seeds[k])
        for i in range(inputs):
            row = rows[j * inputs + i]
            for r in range(row.size):
                row[r] = -np.pi * pull[r] * sines[j, r] * negative[i, r]
            for r in range(row.size if i < logs.shape[0] else 0):
                row[r] += pull[r] * units[j, r] * (0.0 if logs[i, r] == LOG_OF_ZERO else logs[i, r])
    for k in range(seeds.shape[0]):
        for j in range(last.shape[1]):
            multiply(rows[hidden * inputs + k * last.shape[1] + j], seeds[k], units[j])


@kernel
def evaluate(
    hidden: int,
    logs: Array,
    negative: Array,
    edges: Array,
    patterns: Array,
    targets: Array,
    row_weights: Array,
    code: Code,
    mode: int,
    weights: Array,
    which: Array,
    start: int,
    stop: int,
    losses: Array,
    slopes: Array,
    curvatures: Array,
    predictions: Array,
) -> None:
    """Sum over blocks `start` to `stop` for the weight vectors in `which`."""
    size, inputs, count, width = weights.shape[1], negative.shape[1], targets.shape[1], logs.shape[2]
    first = hidden * inputs if mode == LAST_LAYER else 0
    units, sines = np.empty((hidden + 1, width)), np.empty((hidden, width))
    outputs, rho = np.empty((count, width)), np.empty((count, width))
    root, seeds = np.empty((count, width)), np.empty((count, width))
    work = np.empty(hidden * width)
    rows = np.zeros((size + 4 if mode > LOSS else 0, width))
    gram = np.empty((size + 4 if mode > GRADIENT else 0, size + 4))
    fill(units[hidden], 1.0)
    for run in which:
        exponents = weights[run, : hidden * inputs].reshape(hidden, inputs)
        last = weights[run, hidden * inputs :].reshape(count, -1)
        total = 0.0
        if mode == GRADIENT:
            fill(slopes[run], 0.0)
        elif mode > GRADIENT:
            clear_gram(gram, size + 1)
        for b in range(start, stop):
            _magnitudes(exponents, logs[b], units)
            if mode > LOSS:
                for j in range(hidden):
                    multiply(sines[j], units[j], units[hidden])
                _turn(exponents, negative[b], edges[b, : patterns[b] + 1], 0.0, sines, work)
            _turn(exponents, negative[b], edges[b, : patterns[b] + 1], 0.5, units, work)
            result = predictions[run, b] if mode == OUTPUTS else outputs
            for k in range(count):
                fill(result[k], last[k, hidden] if last.shape[1] > hidden else 0.0)
                for j in range(hidden):
                    add_scaled(result[k], last[k, j], units[j])
            if mode == OUTPUTS:
                continue
            total += block_loss(code, outputs, targets[b], row_weights[b, 0], rho, root)
            if mode == GRADIENT:
                for k in range(count):
                    multiply(seeds[k], rho[k], root[k])
                _jacobian(last, logs[b], negative[b], units, sines, seeds, first, rows)
                for i in range(size):
                    slopes[run, i] += dot(rows[i], units[hidden])
            for k in range(count if mode > GRADIENT else 0):
                seed_residual(code, k, outputs, root, seeds)
                _jacobian(last, logs[b], negative[b], units, sines, seeds, first, rows)
                multiply(rows[size], rho[k], units[hidden])
                add_gram(gram, rows, first, size + 1)
        losses[run] = total
        if mode > GRADIENT:
            unpack_gram(gram, size, slopes[run], curvatures[run])
