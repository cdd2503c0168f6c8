"""Small dense linear algebra.

Written here because BLAS would start threads of its own, and its sums can depend on their number.
"""

from typing import Any

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.compiling import kernel, routine, scratch, shared


@routine
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for r in range(a.size):
        total += a[r] * b[r]
    return total


@routine
def fill(out: Array, value: float) -> None:
    for r in range(out.size):
        out[r] = value


@routine
def copy(out: Array, a: Array) -> None:
    for r in range(out.size):
        out[r] = a[r]


@routine
def add_scaled(out: Array, factor: float, a: Array) -> None:
    for r in range(out.size):
        out[r] += factor * a[r]


@routine
def multiply(out: Array, a: Array, b: Array) -> None:
    for r in range(out.size):
        out[r] = a[r] * b[r]


@routine
def combine(out: Array, constant: float, factors: Array, rows: Array, start: np.uint64) -> None:
    """out = constant + Σ factors[i]·rows[i, start:], several rows a pass to save on stores."""
    count = factors.size
    lead = 2 - count % 2
    a, b = factors[0], factors[lead - 1]
    if lead == 1:
        for r in range(np.uint64(out.size)):
            out[r] = constant + a * rows[0, start + r]
    else:
        for r in range(np.uint64(out.size)):
            out[r] = constant + a * rows[0, start + r] + b * rows[1, start + r]
    for i in range(lead, count - 3, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for r in range(np.uint64(out.size)):
            k = start + r
            out[r] += a * rows[i, k] + b * rows[i + 1, k] + c * rows[i + 2, k] + d * rows[i + 3, k]
    if (count - lead) % 4:
        a, b = factors[count - 2], factors[count - 1]
        for r in range(np.uint64(out.size)):
            out[r] += a * rows[count - 2, start + r] + b * rows[count - 1, start + r]


@shared
def add_products(out: Array, four: Array, rows: Array, first: int, stop: int) -> None:
    """out[i, j] += four[i]·rows[j], for j from `first` to `stop` and perhaps one more.

    Works in tiles of 4 by 2, which fit even sixteen registers.
    """
    a0, a1, a2, a3 = four[0], four[1], four[2], four[3]
    for j in range(first, stop, 2):
        b0, b1 = rows[j], rows[j + 1]
        s00 = s01 = s10 = s11 = s20 = s21 = s30 = s31 = 0.0
        for r in range(a0.size):
            c0, c1 = b0[r], b1[r]
            s00, s01, s10, s11 = s00 + a0[r] * c0, s01 + a0[r] * c1, s10 + a1[r] * c0, s11 + a1[r] * c1
            s20, s21, s30, s31 = s20 + a2[r] * c0, s21 + a2[r] * c1, s30 + a3[r] * c0, s31 + a3[r] * c1
        tile = (s00, s01, s10, s11, s20, s21, s30, s31)
        for k in range(8):
            out[k // 2, j + k % 2] += tile[k]


@routine
def add_gram(gram: Array, rows: Array, first: int, count: int) -> None:
    """Add rows·rowsᵀ to the lower triangle of `gram`, for rows `first` up to `count`. Both need three spare rows."""
    for i in range(first, count, 4):
        add_products(gram[i:], rows[i:], rows, np.int64(first), min(i + 4, count))  # type: ignore[arg-type]


@shared
def clear_gram(gram: Array, count: int) -> None:
    for i in range(count + 3):
        fill(gram[i, : count + 3], 0.0)


@shared
def unpack_gram(gram: Array, count: int, slope: Array, curvature: Array) -> None:
    """Split the Gram matrix of `count` Jacobian rows and one residual row into Jᵀr and JᵀJ."""
    for i in range(count):
        slope[i] = gram[count, i]
        for j in range(i + 1):
            curvature[i, j] = curvature[j, i] = gram[i, j]


@shared
def cholesky(matrix: Array, count: int) -> bool:
    """Factor the lower triangle in place, with the diagonal inverted. False unless positive definite."""
    for j in range(count):
        pivot = matrix[j, j] - dot(matrix[j, :j], matrix[j])
        if not 0.0 < pivot < np.inf:
            return False
        matrix[j, j] = 1.0 / np.sqrt(pivot)
        rest = j + 1 + (count - j - 1) % 4
        for i in range(j + 1, rest):
            matrix[i, j] = (matrix[i, j] - dot(matrix[j, :j], matrix[i])) * matrix[j, j]
        for i in range(rest, count, 4):  # four rows share the loads of row j
            a = b = c = d = 0.0
            for k in range(j):
                x = matrix[j, k]
                a, b, c, d = (
                    a + x * matrix[i, k],
                    b + x * matrix[i + 1, k],
                    c + x * matrix[i + 2, k],
                    d + x * matrix[i + 3, k],
                )
            for k, total in enumerate((a, b, c, d)):
                matrix[i + k, j] = (matrix[i + k, j] - total) * matrix[j, j]
    return True


@shared
def substitute(factor: Array, vector: Array, count: int) -> None:
    """Solve in place with a factor from `cholesky`."""
    for i in range(count):
        vector[i] = (vector[i] - dot(vector[:i], factor[i])) * factor[i, i]
    for i in range(count - 1, -1, -1):
        vector[i] *= factor[i, i]
        add_scaled(vector[:i], -vector[i], factor[i])


@kernel
def damped_steps(which: Array, curvature: Array, slope: Array, damping: Array, steps: Array) -> None:
    """Solve (curvature + diag(damping))·step = -slope for the chosen runs; NaN where that fails.

    Weights with no slope and no curvature, or with infinite damping, stay where they are.
    """
    size = slope.shape[1]
    factor, step, free = scratch(size, (size + 7) // 8 * 8), np.empty(size), np.empty(size, np.int64)
    for run in which:
        count: Any = np.int64(0)  # a literal would compile the routines below twice
        for i in range(size):
            steps[run, i] = 0.0
            if (curvature[run, i, i] != 0.0 or slope[run, i] != 0.0) and damping[run, i] != np.inf:
                free[count], step[count] = i, -slope[run, i]
                for j in range(count + 1):
                    factor[count, j] = curvature[run, i, free[j]]
                factor[count, count] += damping[run, i] + 1e-15 * curvature[run, i, i]
                count += 1
        solvable = cholesky(factor, count)
        substitute(factor, step, count)
        for j in range(count):
            steps[run, free[j]] = step[j] if solvable else np.nan


@kernel
def inverse_traces(which: Array, curvature: Array, ridge: Array, traces: Array) -> None:
    """trace((curvature + ridge·I)⁻¹) for the chosen runs; NaN where it is singular."""
    size = curvature.shape[1]
    factor, column = np.empty((size, size)), np.empty(size)
    for run in which:
        for i in range(size):
            for j in range(i + 1):
                factor[i, j] = curvature[run, i, j]
            factor[i, i] += ridge[run]
        total = 0.0 if cholesky(factor, size) else np.nan
        for j in range(size):
            column[j] = factor[j, j]
            for i in range(j + 1, size):
                column[i] = -dot(column[j:i], factor[i, j:]) * factor[i, i]
            total += dot(column[j:], column[j:])
        traces[run] = total


@kernel
def eliminate(rows: Array, count: int, mixes: Array, grams: Array) -> None:
    """Least squares by Gram-Schmidt, which keeps the digits that JᵀJ would lose, for each of a batch of `rows`.

    `mixes` gets the multiples of the first `count` rows that come nearest to the last row, and `grams` the products
    of what is left of the later rows. A row that adds nothing gets the multiple 0.
    """
    height = rows.shape[1]
    overlaps, scales = np.empty((count, height)), np.empty(count)
    for run in range(len(rows)):
        own = rows[run]
        for i in range(count):  # so that no square overflows
            size = 0.0
            for r in range(own.shape[1]):
                size += abs(own[i, r])
            scales[i] = 1 / size if 1e-300 < size < np.inf else 0.0
            for r in range(own.shape[1]):
                own[i, r] *= scales[i]
        for i in range(count):
            square = dot(own[i], own[i])
            for j in range(i + 1, height):
                overlaps[i, j] = dot(own[i], own[j]) / square if square * own.shape[1] > 1e-30 else 0.0
                add_scaled(own[j], -overlaps[i, j], own[i])
        for i in range(count - 1, -1, -1):
            mixes[run, i] = overlaps[i, height - 1] - dot(overlaps[i, i + 1 : count], mixes[run, i + 1 :])
        for i in range(count):
            mixes[run, i] *= scales[i]
        for i in range(count, height):
            for j in range(count, i + 1):
                grams[run, i - count, j - count] = grams[run, j - count, i - count] = dot(own[i], own[j])
