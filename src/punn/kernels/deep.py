"""The deep product network: sums of products, where a product may include functions of earlier sums.

Each run of a batch has its own structure, so a search tries many formulas in one call:

- `table[t]` holds term t's exponents of the features, then of the hidden sums, then its coefficient.
- `odd[t, f]` says whether the term also carries the sign of that factor.
- `owner[t]` is the sum that the term belongs to. Terms are in the order of their sums; the output is last.
- `kinds[k]` is the function of hidden sum k that later terms raise to a power.
- `slots` are the flat places in `table` that the weights fill, in order.
"""

import numpy as np

from punn.kernels.algebra import (
    add_gram,
    add_scaled,
    cholesky,
    clear_gram,
    copy,
    dot,
    fill,
    multiply,
    substitute,
    unpack_gram,
)
from punn.kernels.blocks import Array
from punn.kernels.compiling import GRADIENT, JACOBIAN, OUTPUTS, kernel, scratch, shared
from punn.kernels.elementary import LOG_OF_ZERO, exp, log
from punn.kernels.functions import EXP, apply, differentiate
from punn.kernels.losses import ABSOLUTE, RELATIVE, SQUARED, Code, regression_loss

POWER = 0  # the kind of a sum that goes through no function
OUTPUT = -1  # the owner of the terms of the last layer

_LOGS, _SIGNS, _SLOPES, _VALUES = range(4)  # what is kept of a hidden sum's function g: ln|g|, sign, g'/g, g


@shared
def _apply(kind: int, total: Array, node: Array) -> None:
    logs, signs, slopes, values = node[_LOGS], node[_SIGNS], node[_SLOPES], node[_VALUES]
    fill(signs, 1.0)
    fill(slopes, 1.0)
    if kind == EXP:
        copy(logs, total)
        copy(values, total)
        return
    if kind == POWER:
        copy(values, total)
    else:
        apply(kind, values, total)
        differentiate(kind, slopes, total, values)
    for r in range(total.size):
        value = values[r]
        signs[r] = -1.0 if value < 0.0 else 1.0 if value > 0.0 else 0.0
        logs[r] = LOG_OF_ZERO if value == 0.0 else log(abs(value))
        relative_slope = slopes[r] / value
        slopes[r] = relative_slope if abs(relative_slope) < np.inf else 0.0  # a row where g is 0 steers nothing


@shared
def _forward(
    table: Array, odd: Array, owner: Array, kinds: Array, logs: Array, signs: Array, terms: Array, nodes: Array
) -> None:
    """Fill `terms`, without their coefficients, and `nodes`. The last row of `terms` gets the output."""
    features, total = logs.shape[0], terms[-1]
    fill(total, 0.0)
    for t in range(owner.size):
        term, varies = terms[t], False
        fill(term, 0.0)
        for f in range(odd.shape[1]):
            if table[t, f] != 0.0:
                power, column, varies = table[t, f], logs[f] if f < features else nodes[f - features, _LOGS], True
                if power > 0.0:
                    add_scaled(term, power, column)
                else:
                    for r in range(term.size):  # a division by zero, which no other zero may cancel
                        term[r] += np.inf if column[r] == LOG_OF_ZERO else power * column[r]
        if varies:
            for r in range(term.size):
                term[r] = exp(term[r])
        else:
            fill(term, 1.0)
        for f in range(odd.shape[1]):
            if odd[t, f]:
                sign = signs[f] if f < features else nodes[f - features, _SIGNS]
                for r in range(term.size):
                    term[r] *= sign[r]
        add_scaled(total, table[t, -1], term)
        if owner[t] != OUTPUT and owner[t + 1] != owner[t]:
            _apply(kinds[owner[t]], total, nodes[owner[t]])
            fill(total, 0.0)


@shared
def _jacobian(
    table: Array, owner: Array, slots: Array, logs: Array, terms: Array, nodes: Array, pulls: Array, rows: Array
) -> None:
    """Derivatives of pulls[-1]·output, one weight a row. The other rows of `pulls` are for work."""
    features, columns = logs.shape[0], table.shape[1]
    hidden, slot = columns - 1 - features, slots.size - 1
    base = pulls[hidden]
    for k in range(hidden):
        fill(pulls[k], 0.0)
    for t in range(owner.size - 1, -1, -1):
        pull, coefficient = pulls[owner[t]], table[t, -1]
        if owner[t] != OUTPUT and owner[t + 1] != owner[t]:
            for r in range(pull.size):
                pull[r] *= nodes[owner[t], _SLOPES, r]
        multiply(base, pull, terms[t])
        for k in range(hidden):
            if table[t, features + k] != 0.0:
                add_scaled(pulls[k], coefficient * table[t, features + k], base)
        while slot >= 0 and slots[slot] >= t * columns:
            f, row = slots[slot] - t * columns, rows[slot]
            if f == columns - 1:
                multiply(row, pull, terms[t])
            else:
                column = logs[f] if f < features else nodes[f - features, _LOGS]
                for r in range(row.size):
                    row[r] = coefficient * base[r] * (0.0 if column[r] == LOG_OF_ZERO else column[r])
            slot -= 1


@shared
def _solve_coefficients(gram: Array, rows: float, spread: float, table: Array, ridge: Array, work: Array) -> float:
    """Move the output coefficients to their best values, given the Gram matrix of [terms, 1, target, ρ].

    A prior of `spread` times the target's variation on each term's variation keeps terms from growing huge
    and cancelling. `ridge` receives its precision. Its pull is in proportion to the noise, so exact data
    stay exact: the first pass measures the noise, and the second applies the prior.
    Returns the share of ρ² that is expected to be left.
    """
    count = table.shape[0]
    ones, target, rho = count, count + 1, count + 2
    variation = gram[target, target] * (1 + 1e-12) - gram[target, ones] ** 2 / gram[ones, ones] + 1e-100
    step, noise = work[-1], 0.0
    for _ in range(2):
        for i in range(count):
            ridge[i] = abs(gram[i, i] - gram[ones, i] ** 2 / gram[ones, ones]) / (spread**2 * variation)
            for j in range(i + 1):
                work[i, j] = gram[i, j]
            work[i, i] += noise * ridge[i] + 1e-14 * gram[i, i] + 1e-300
            step[i] = -gram[rho, i] - noise * ridge[i] * table[i, -1]
        if not cholesky(work, count):
            return 1.0
        substitute(work, step, count)
        noise = abs(gram[rho, rho] + dot(step[:count], gram[rho])) / rows
    for i in range(count):
        table[i, -1] += step[i]
    return noise * rows / gram[rho, rho]


@shared
def _scale_to_geometric_mean(row: Array, terms: Array, term: int, targets: Array, weights: Array, work: Array) -> None:
    """The best coefficient of a lone term under a relative loss, even if it misses by many decades."""
    total = count = sign = 0.0
    for b in range(terms.shape[0]):
        for r in range(work.size):
            work[r] = targets[b, 0, r] / terms[b, term, r]
            sign += weights[b, r] if work[r] > 0.0 else -weights[b, r]
        for r in range(work.size):
            work[r] = weights[b, r] * log(abs(work[r])) if work[r] else 0.0
        total, count = total + dot(work, weights[b]), count + dot(weights[b], weights[b])
    row[-1] = np.exp(total / count) * (1.0 if sign > 0.0 else -1.0)
    for b in range(terms.shape[0]):
        fill(terms[b, -1], 0.0)
        add_scaled(terms[b, -1], row[-1], terms[b, term])


@shared
def _fit_output(
    code: Code,
    spread: float,
    table: Array,
    first: int,
    terms: Array,
    targets: Array,
    weights: Array,
    size: float,
    scratch: tuple[Array, Array, Array, Array],
) -> None:
    """Solve for the coefficients of the terms from `first` on, and update the output in `terms`.

    A loss other than the squared one is linearised at the present output, or at the target if that is far off.
    """
    rows, gram, ridge, work = scratch
    count, fresh = table.shape[0] - first, True
    for t in range(first, first + count):
        fresh &= table[t, -1] == 0.0
    if count == 1 and code[0] == RELATIVE:
        _scale_to_geometric_mean(table[first], terms, first, targets, weights, rows[0])
        fresh = table[first, -1] == 0.0
    for attempt in range(4):
        clear_gram(gram, count + 3)
        for b in range(terms.shape[0]):
            target, root, rho = targets[b, 0], rows[count], rows[count + 2]
            regression_loss(code, target if fresh else terms[b, -1], target, weights[b], rho, root)
            for t in range(count):
                multiply(rows[t], root, terms[b, first + t])
            multiply(rows[count + 1], root, target)
            add_scaled(rho, -1.0 if fresh else 0.0, rows[count + 1])
            add_gram(gram, rows, 0, count + 3)
        if (
            attempt == 0
            and count > 1
            and not fresh
            and code[0] == RELATIVE
            and not gram[count + 2, count + 2] < 3 * size
        ):
            fresh = True
            for t in range(first, first + count):
                table[t, -1] = 0.0
            continue
        left = _solve_coefficients(gram, size, spread, table[first:], ridge, work)
        for b in range(terms.shape[0]):
            fill(terms[b, -1], 0.0)
            for t in range(first, first + count):
                add_scaled(terms[b, -1], table[t, -1], terms[b, t])
        if not left < (1e-8 if code[0] == ABSOLUTE and code[1] == SQUARED else 2.0 if fresh else 0.3):
            return
        fresh = False


@kernel
def evaluate(
    tables: Array,
    odds: Array,
    owners: Array,
    kinds: Array,
    slots: Array,
    counts: Array,
    precisions: Array,
    spread: float,
    solve: bool,
    below: Array,
    logs: Array,
    signs: Array,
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
    """Sum over blocks `start` to `stop` for the weight vectors in `which`.

    `counts[run]` is its number of terms, output terms and weights.
    With `solve`, the blocks must be the whole table. The output coefficients in `weights` are then replaced
    by the best ones, the loss is scaled up by the priors, and derivatives are skipped unless it is `below`.
    `predictions` start at zero. They get the output and the hidden sums' functions, or the Jacobian and ρ.
    """
    size, width, columns = weights.shape[1], logs.shape[2], tables.shape[2]
    kept, most = stop - start if solve else 1, tables.shape[1]
    terms, nodes = (
        scratch(kept * (most + 1), width).reshape(kept, most + 1, width),
        scratch(kept * kinds.shape[1] * 4, width).reshape(kept, kinds.shape[1], 4, width),
    )
    rho, root = scratch(kept, width), scratch(kept, width)
    table, pulls = np.empty((most, columns)), scratch(kinds.shape[1] + 2, width)
    rows = scratch(max(size, most) + 7, width)
    gram, work, ridge = np.empty((len(rows), len(rows))), np.empty((most + 1, most)), np.empty((1, most))[0]
    flat, weight, present = table.reshape(-1), row_weights.reshape(-1, width), 0.0
    for b in range(start, stop):
        for r in range(width):
            present += weight[b, r] > 0.0  # the rest are padding
    fill(rows.reshape(-1), 0.0)
    for run in which:
        own = run if tables.shape[0] > 1 else 0
        count, free = counts[own, 0], counts[own, 2]
        odd, owner, slot, first = odds[own], owners[own, :count], slots[own, :free], count - counts[own, 1]
        for t in range(count):
            for f in range(columns):
                table[t, f] = tables[own, t, f]
        for i in range(free):
            flat[slot[i]] = weights[run, i]
        total = penalty = noise = 0.0
        if solve:
            for b in range(kept):
                _forward(table, odd, owner, kinds[own], logs[b], signs[b], terms[b], nodes[b])
            _fit_output(code, spread, table[:count], first, terms, targets, weight, present, (rows, gram, ridge, work))
            for b in range(kept):
                total += regression_loss(code, terms[b, -1], targets[b, 0], weight[b], rho[b], root[b])
            for i in range(free):
                weights[run, i] = flat[slot[i]]
                penalty += precisions[own, i] * weights[run, i] ** 2
            for t in range(first, count):
                penalty += ridge[t - first] * table[t, -1] ** 2
            noise = total / present
            losses[run] = total + noise * penalty
            if mode < GRADIENT or not losses[run] < below[run]:
                continue
        clear_gram(gram, free + 1)
        if mode == OUTPUTS:
            fill(nodes.reshape(-1), 0.0)  # a sum that this run does not have reads as 0
        for b in range(start, stop):
            s = b if solve else 0
            if not solve:
                _forward(table, odd, owner, kinds[own], logs[b], signs[b], terms[s], nodes[s])
                if mode == OUTPUTS:
                    for k in range(predictions.shape[2]):
                        add_scaled(predictions[run, b, k], 1.0, nodes[s, k - 1, _VALUES] if k else terms[s, -1])
                    continue
                total += regression_loss(code, terms[s, -1], targets[b, 0], weight[b], rho[s], root[s])
            if mode < GRADIENT:
                continue
            for r in range(width):
                pulls[-1, r], rows[free, r] = root[s, r], rho[s, r]
            _jacobian(table, owner, slot, logs[b], terms[s], nodes[s], pulls, rows)
            if mode == JACOBIAN:
                for i in range(free + 1):
                    add_scaled(predictions[run, b, i], 1.0, rows[i])
            elif mode == GRADIENT:
                for i in range(free):
                    gram[free, i] += dot(rows[i], rows[free])
            else:
                add_gram(gram, rows, 0, free + 1)
        if not solve:
            losses[run] = total
        for i in range(free if GRADIENT <= mode < JACOBIAN else 0):
            t, f = divmod(slot[i], columns)
            prior = ridge[t - first] if solve and t >= first and f == columns - 1 else precisions[own, i]
            gram[i, i] += noise * prior
            slopes[run, i] = gram[free, i] = gram[free, i] + noise * prior * weights[run, i]
        if GRADIENT < mode < JACOBIAN:
            unpack_gram(gram, free, slopes[run], curvatures[run])
