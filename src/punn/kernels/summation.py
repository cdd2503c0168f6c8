"""The summation network: layers a = f(Wx + b).

Weights: layer by layer and unit by unit, each unit's bias last. The signals of all layers are stacked in one
array, inputs first, with a row of ones after each layer to carry the biases of the next.
"""

import numpy as np

from punn.kernels.algebra import add_products, add_scaled, clear_gram, combine, copy, dot, fill, multiply, unpack_gram
from punn.kernels.blocks import Array
from punn.kernels.compiling import GRADIENT, LOSS, OUTPUTS, kernel, routine, scratch
from punn.kernels.elementary import logistic, tanh
from punn.kernels.losses import Code, block_loss, seed_residual

LINEAR, TANH, LOGISTIC = range(3)


@routine
def _forward(sizes: Array, activations: Array, weights: Array, signals: Array) -> None:
    source = offset = 0
    for layer in range(activations.size):
        fan = sizes[layer] + 1
        for j in range(sizes[layer + 1]):
            combine(
                signals[source + fan + j],
                weights[offset + fan - 1],
                weights[offset : offset + fan - 1],
                signals[source:],
                np.uint64(0),
            )
            offset += fan
        source += fan
        flat = signals[source : source + sizes[layer + 1]].reshape(-1)
        if activations[layer] == TANH:
            for r in range(flat.size):
                flat[r] = tanh(flat[r])
        elif activations[layer] == LOGISTIC:
            for r in range(flat.size):
                flat[r] = logistic(flat[r])


@routine
def _backward(
    sizes: Array, activations: Array, weights: Array, signals: Array, deltas: Array, slope: Array, rows: Array
) -> None:
    """Carry the seeds in the last rows of `deltas` back. Add to `slope`, or if it is empty fill `rows`."""
    end, offset = signals.shape[0], weights.size
    for layer in range(activations.size - 1, -1, -1):
        fan, units = sizes[layer] + 1, sizes[layer + 1]
        end -= units + 1
        offset -= units * fan
        for i in range(fan - 1 if layer else 0):
            fill(deltas[end - fan + i], 0.0)
        for j in range(units):
            delta, signal = deltas[end + j], signals[end + j]
            if activations[layer] == TANH:
                for r in range(delta.size):
                    delta[r] *= 1.0 - signal[r] * signal[r]
            elif activations[layer] == LOGISTIC:
                for r in range(delta.size):
                    delta[r] *= signal[r] * (1.0 - signal[r])
            for i in range(fan):
                index = offset + j * fan + i
                if slope.size:
                    slope[index] += dot(delta, signals[end - fan + i])
                else:
                    multiply(rows[index], delta, signals[end - fan + i])
                if layer and i < fan - 1:
                    add_scaled(deltas[end - fan + i], weights[index], delta)


@routine
def _pair(a: int, b: int) -> int:
    """The place of two numbers, in either order, in the sequence 00, 10, 11, 20, …"""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@routine
def _add_folded(folded: Array, many: Array, few: Array, pairs: Array, four: Array) -> None:
    """Sum each product of two of `many` times each product of two of `few`.

    In the first layer JᵀJ is Σ δⱼδₖxᵢxₗ, which is the same if j swaps with k or i with l. That saves half the work.
    """
    for a in range(len(few)):
        for b in range(a + 1):
            multiply(pairs[_pair(a, b)], few[a], few[b])
    for a in range(len(many)):
        for b in range(a + 1):
            place = _pair(a, b)
            multiply(four[place % 4], many[a], many[b])
            if place % 4 == 3 or b == len(many) - 1:
                add_products(folded[place - place % 4 :], four, pairs, 0, len(pairs) - 1)


@routine
def _unfold(gram: Array, folded: Array, units: int, fan: int) -> None:
    for j in range(units):
        for k in range(j + 1):
            for i in range(fan):
                for m in range(fan):
                    deltas, inputs = _pair(j, k), _pair(i, m)
                    gram[j * fan + i, k * fan + m] = folded[deltas, inputs] if units > fan else folded[inputs, deltas]


@kernel
def evaluate(
    sizes: Array,
    activations: Array,
    inputs: Array,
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
    size, count, width = weights.shape[1], sizes[-1], inputs.shape[2]
    height = 0
    for layer in sizes:
        height += layer + 1
    signals, deltas = scratch(height, width), scratch(height, width)
    rho, root, outputs = scratch(count, width), scratch(count, width), scratch(count, width)
    rows = scratch(size + 4 if mode > GRADIENT else 0, width)
    gram = np.empty((rows.shape[0], size + 4))
    fan, units = sizes[0] + 1, sizes[1]
    many, few = (
        (deltas[fan : fan + units], signals[:fan]) if units > fan else (signals[:fan], deltas[fan : fan + units])
    )
    pairs, four = scratch(_pair(len(few), 0) + 1 if mode > GRADIENT else 0, width), scratch(4, width)
    folded = np.empty((_pair(len(many), 0) + 3, len(pairs)))
    fill(pairs.reshape(-1), 0.0)
    fill(four.reshape(-1), 0.0)
    fill(signals.reshape(-1), 1.0)
    no_slope, top = signals[0, :0], height - count - 1
    fill(rows.reshape(-1), 0.0)
    for run in which:
        total = 0.0
        if mode == GRADIENT:
            fill(slopes[run], 0.0)
        elif mode > GRADIENT:
            clear_gram(gram, size + 1)
            fill(folded.reshape(-1), 0.0)
        for b in range(start, stop):
            for i in range(sizes[0]):
                copy(signals[i], inputs[b, i])
            _forward(sizes, activations, weights[run], signals)
            for k in range(count):
                copy(predictions[run, b, k] if mode == OUTPUTS else outputs[k], signals[top + k])
            if mode >= LOSS:
                total += block_loss(code, outputs, targets[b], row_weights[b, 0], rho, root)
            if mode == GRADIENT:
                for k in range(count):
                    multiply(deltas[top + k], rho[k], root[k])
                _backward(sizes, activations, weights[run], signals, deltas, slopes[run], rows)
            for k in range(count if mode > GRADIENT else 0):
                seed_residual(code, k, outputs, root, deltas[top:])
                _backward(sizes, activations, weights[run], signals, deltas, no_slope, rows)
                copy(rows[size], rho[k])
                _add_folded(folded, many, few, pairs, four)
                for i in range(units * fan, size + 1, 4):
                    add_products(gram[i:], rows[i:], rows, 0, min(i + 4, size + 1))
        losses[run] = total
        if mode > GRADIENT:
            _unfold(gram, folded, units, fan)
            unpack_gram(gram, size, slopes[run], curvatures[run])
