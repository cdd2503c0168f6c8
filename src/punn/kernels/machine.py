"""A register machine that evaluates an expression on one cached block of rows at a time."""

import numpy as np

from punn.arrays import Array
from punn.kernels.algebra import add_scaled, copy, fill, multiply
from punn.kernels.compiling import kernel, routine, scratch
from punn.kernels.elementary import LOG_OF_ZERO, exp, log, tanh, wave

# An instruction is (operation, register, a, b). LOAD reads column a, SET scalar a, and STORE writes output a.
# SUM adds up terms a to b, and EQUALS compares register a with scalar b.
# LOG_SIZE is ln|a| but 0 at 0, for derivatives. LOG_BASE is ln a but finite at 0, so that 0^0 is 1.
LOAD, STORE, SET, SUM, EQUALS, MUL, DIV = range(7)
SQRT, EXP, LOG, SIN, COS, TANH, ABS, SIGN, LOG_SIZE, LOG_BASE = range(7, 17)

_WIDTH = 256


@routine
def _apply(operation: int, out: Array, a: Array) -> None:
    if operation == SQRT:
        for r in range(out.size):
            out[r] = np.sqrt(a[r])
    elif operation == EXP:
        for r in range(out.size):
            out[r] = exp(a[r])
    elif operation in (LOG, LOG_BASE):
        at_zero = -np.inf if operation == LOG else LOG_OF_ZERO
        for r in range(out.size):
            out[r] = at_zero if a[r] == 0.0 else log(a[r])
    elif operation == LOG_SIZE:
        for r in range(out.size):
            out[r] = log(1.0 if a[r] == 0.0 else abs(a[r]))
    elif operation == TANH:
        for r in range(out.size):
            out[r] = tanh(a[r])
    elif operation == ABS:
        for r in range(out.size):
            out[r] = abs(a[r])
    elif operation == SIGN:
        for r in range(out.size):
            out[r] = 1.0 if a[r] > 0.0 else -1.0 if a[r] < 0.0 else a[r]
    else:
        shift = 0.5 if operation == COS else 0.0
        for r in range(out.size):
            out[r] = wave(a[r], shift)


@routine
def _load(out: Array, column: Array, stride: int, limits: Array, outside: Array) -> None:
    low, high, inside = limits[0], limits[1], 0
    if stride == 1:
        copy(out, column)
    else:
        for r in range(out.size):
            out[r] = column[np.uint64(r * stride)]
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
    table: Array,
    strides: tuple[int, int],
    ranges: Array,
    start: int,
    stop: int,
    results: Array,
    outside: Array,
) -> None:
    """Fill results[k, output, start:stop] with row k of `scalars`, from a flat table with the given strides.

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
                    _load(out, table[first * strides[0] + a * strides[1] :], strides[0], ranges[a], outside[first:])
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
                elif operation == MUL:
                    multiply(out, registers[a], registers[b])
                elif operation == DIV:
                    for r in range(count):
                        out[r] = registers[a, r] / registers[b, r]
                else:
                    _apply(operation, out, registers[a])
