"""A register machine that evaluates an expression on one cached block of rows at a time."""

import numpy as np

from punn.kernels.algebra import add_scaled, copy, fill, multiply
from punn.kernels.blocks import Array
from punn.kernels.compiling import kernel, routine, scratch
from punn.kernels.functions import apply
from punn.kernels.memory import pointer_to, prefetch

# An instruction is (operation, register, a, b). LOAD reads column a, SET scalar a, and STORE writes output a.
# SUM adds up terms a to b, and EQUALS compares register a with scalar b.
# POWER_SIGN is the sign of a^b, or NaN if that is not real. Positive operations are those of `functions`.
LOAD, STORE, SET, SUM, EQUALS, MUL, DIV, MIN, MAX, POWER_SIGN = range(-10, 0)

_WIDTH = 128
_AHEAD = 256  # rows, so that memory is read while the rows before are worked on


@routine
def _apply_to_two(operation: int, out: Array, a: Array, b: Array) -> None:
    if operation == MUL:
        multiply(out, a, b)
    elif operation == DIV:
        for r in range(out.size):
            out[r] = a[r] / b[r]
    elif operation == POWER_SIGN:
        for r in range(out.size):
            whole, even = b[r] == np.floor(b[r]), b[r] == 2 * np.floor(b[r] / 2)
            if_negative = 1.0 if even or (a[r] == -np.inf and not whole) else -1.0 if whole else np.nan
            out[r] = 1.0 if a[r] >= 0.0 or b[r] == 0.0 else if_negative if a[r] < 0.0 else np.nan
    else:
        side = 1.0 if operation == MAX else -1.0
        for r in range(out.size):
            out[r] = a[r] if side * a[r] > side * b[r] or a[r] != a[r] else b[r]


@routine
def _load(out: Array, address: int, stride: int, limits: Array, outside: Array) -> None:
    column, low, high, inside = pointer_to(address), limits[0], limits[1], 0
    if stride == 1:
        for r in range(0, out.size, 8):
            prefetch(address + 8 * (r + _AHEAD))
        for r in range(out.size):
            out[r] = column[r]
    else:
        for r in range(out.size):
            out[r] = column[r * stride]
    for r in range(out.size):
        inside += (out[r] >= low) & (out[r] <= high)
    for r in range(out.size if inside < out.size else 0):
        outside[r] |= not low <= out[r] <= high


@routine
def _weighted_sum(out: Array, terms: Array, scalars: Array, registers: Array) -> None:
    """`terms` are pairs (register, scalar). Four go in a pass, to save on stores."""
    first, scale, rest = registers[terms[0, 0]], scalars[terms[0, 1]], 1 + (len(terms) - 1) % 4
    for r in range(out.size):
        out[r] = scale * first[r]
    for t in range(1, rest):
        add_scaled(out, scalars[terms[t, 1]], registers[terms[t, 0]])
    for t in range(rest, len(terms), 4):
        a, b, c, d = (
            registers[terms[t, 0]],
            registers[terms[t + 1, 0]],
            registers[terms[t + 2, 0]],
            registers[terms[t + 3, 0]],
        )
        p, q, s, u = (
            scalars[terms[t, 1]],
            scalars[terms[t + 1, 1]],
            scalars[terms[t + 2, 1]],
            scalars[terms[t + 3, 1]],
        )
        for r in range(out.size):
            out[r] += p * a[r] + q * b[r] + s * c[r] + u * d[r]


@kernel
def execute(
    instructions: Array,
    terms: Array,
    scalars: Array,
    addresses: Array,
    strides: Array,
    ranges: Array,
    start: int,
    stop: int,
    results: Array,
    outside: Array,
) -> None:
    """Fill results[k, output, start:stop] with row k of `scalars`, from the columns at `addresses`.

    `outside` marks the rows in which a column that was read is not within its (low, high) in `ranges`.
    """
    height = 1
    for line in range(len(instructions)):
        height = max(height, instructions[line, 1] + 1)
    registers = scratch(height, min(_WIDTH, stop - start))
    for k in range(len(scalars)):
        for first in range(start, stop, _WIDTH):
            count = min(_WIDTH, stop - first)
            for line in range(len(instructions)):
                operation, a, b = instructions[line, 0], instructions[line, 2], instructions[line, 3]
                out = registers[instructions[line, 1], :count]
                if operation == LOAD:
                    _load(out, addresses[a] + first * strides[a], strides[a] // 8, ranges[a], outside[first:])
                elif operation == STORE:
                    copy(results[k, a, first : first + count], out)
                elif operation == SET:
                    fill(out, scalars[k, a])
                elif operation == SUM:
                    _weighted_sum(out, terms[a:b], scalars[k], registers)
                elif operation == EQUALS:
                    scalar = scalars[k, b]
                    for r in range(count):
                        out[r] = (registers[a, r] == scalar) + 0.0 * registers[a, r]  # keeps a NaN
                elif operation <= POWER_SIGN:
                    _apply_to_two(operation, out, registers[a], registers[b])
                else:
                    apply(operation, out, registers[a])
