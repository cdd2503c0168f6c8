"""The product-unit network: y = exp(Σ v ln|x|)·cos(π Σ v [x < 0]), then a linear layer.

Rows are sorted by their pattern of signs, so a block needs one cosine per unit and pattern.
Weights: the exponents unit by unit (the bias input last), then each output's weights and bias.
"""

import numpy as np

from punn.kernels.algebra import add_gram, add_scaled, clear_gram, combine, copy, dot, fill, multiply, unpack_gram
from punn.kernels.blocks import Array
from punn.kernels.compiling import GRADIENT, LAST_LAYER, LOSS, OUTPUTS, kernel, routine, scratch
from punn.kernels.elementary import LOG_OF_ZERO, exp, sin_pi
from punn.kernels.losses import Code, block_loss, seed_residual


@routine
def _magnitudes(exponents: Array, logs: Array, units: Array) -> None:
    for j in range(exponents.shape[0]):
        combine(units[j], 0.0, exponents[j, : logs.shape[0]], logs, np.uint64(0))
    flat = units.reshape(-1)
    for r in range(flat.size):
        flat[r] = exp(flat[r])


@routine
def _phases(exponents: Array, negative: Array, edges: Array, shift: float, phases: Array) -> None:
    """sin(π(φ + shift)) for each pattern and unit, where rows edges[p] to edges[p + 1] share a pattern."""
    hidden, patterns = exponents.shape[0], edges.size - 1
    for p in range(patterns):
        for j in range(hidden):
            phases[p * hidden + j] = shift
        for i in range(exponents.shape[1]):
            for j in range(hidden if negative[i, edges[p]] else 0):
                phases[p * hidden + j] += exponents[j, i]
    for k in range(patterns * hidden):
        phases[k] = sin_pi(phases[k])


@routine
def _turn(out: Array, magnitudes: Array, edges: Array, phases: Array) -> None:
    for j in range(len(magnitudes)):
        for p in range(edges.size - 1):
            for r in range(np.uint64(edges[p]), np.uint64(edges[p + 1])):
                out[j, r] = magnitudes[j, r] * phases[p * len(magnitudes) + j]


@routine
def _outputs(last: Array, magnitudes: Array, edges: Array, phases: Array, outputs: Array) -> None:
    """The cosines go into the output weights, which saves a pass over the rows."""
    hidden, factors = len(magnitudes), phases[-len(magnitudes) :]
    for k in range(last.shape[0]):
        bias = last[k, hidden] if last.shape[1] > hidden else 0.0
        for p in range(edges.size - 2, -1, -1):
            # Whole vectors are faster. What that writes too early, the pattern before writes over.
            start = max(0, edges[p] - (edges[p] - edges[p + 1]) % 8)
            for j in range(hidden):
                factors[j] = last[k, j] * phases[p * hidden + j]
            combine(outputs[k, start : edges[p + 1]], bias, factors, magnitudes, np.uint64(start))


@routine
def _jacobian(
    last: Array, logs: Array, negative: Array, units: Array, sines: Array, seeds: Array, first: int, rows: Array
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
    units, sines = scratch(hidden + 1, width), scratch(hidden, width)
    outputs, rho = scratch(count, width), scratch(count, width)
    root, seeds = scratch(count, width), scratch(count, width)
    magnitudes, phases = scratch(hidden, width), np.empty((width + 1) * hidden)
    exponents, last = np.empty((hidden, inputs)), np.empty((count, (size - hidden * inputs) // count))
    flat_exponents, flat_last = exponents.reshape(-1), last.reshape(-1)
    rows = scratch(size + 4 if mode > LOSS else 0, width)
    gram = np.empty((size + 4 if mode > GRADIENT else 0, size + 4))
    fill(units[hidden], 1.0)
    fill(rows.reshape(-1), 0.0)
    for run in which:
        copy(flat_exponents, weights[run])
        copy(flat_last, weights[run, hidden * inputs :])
        total = 0.0
        if mode == GRADIENT:
            fill(slopes[run], 0.0)
        elif mode > GRADIENT:
            clear_gram(gram, size + 1)
        for b in range(start, stop):
            own = edges[b, : patterns[b] + 1]
            _magnitudes(exponents, logs[b], magnitudes)
            _phases(exponents, negative[b], own, 0.5, phases)
            _outputs(last, magnitudes, own, phases, predictions[run, b] if mode == OUTPUTS else outputs)
            if mode > LOSS:
                _turn(units, magnitudes, own, phases)
                _phases(exponents, negative[b], own, 0.0, phases)
                _turn(sines, magnitudes, own, phases)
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
                copy(rows[size], rho[k])
                add_gram(gram, rows, first, size + 1)
        losses[run] = total
        if mode > GRADIENT:
            unpack_gram(gram, size, slopes[run], curvatures[run])
