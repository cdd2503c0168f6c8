"""A register machine that evaluates an expression on one cached block of rows at a time."""

import numpy as np

from punn.arrays import Array
from punn.kernels.algebra import add_scaled, fill, multiply
from punn.kernels.compiling import kernel, routine, scratch
from punn.kernels.elementary import LOG_OF_ZERO, exp, log, tanh, wave

# An instruction is (operation, register, a, b). LOAD reads column a, SET scalar a, and STORE writes output a.
# SCALE and ADD_SCALED take register a times scalar b, and EQUALS compares them.
# LOG_SIZE is ln|a| but 0 at 0, for derivatives. LOG_BASE is ln a but finite at 0, so that 0^0 is 1.
LOAD, STORE, SET, SCALE, ADD_SCALED, EQUALS, MUL, DIV = range(8)
SQRT, EXP, LOG, SIN, COS, TANH, ABS, SIGN, LOG_SIZE, LOG_BASE = range(8, 18)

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


@kernel
def execute(
    instructions: Array,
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
                    column, flags = table[first * strides[0] + a * strides[1] :], outside[first:]
                    low, high, stride = ranges[a, 0], ranges[a, 1], np.uint64(strides[0])
                    for r in range(count):
                        out[r] = column[np.uint64(r) * stride]
                    for r in range(count):
                        flags[r] |= not (out[r] >= low) & (out[r] <= high)
                elif operation == STORE:
                    result = results[k, a, first:]
                    for r in range(count):
                        result[r] = out[r]
                elif operation == SET:
                    fill(out, scalars[k, a])
                elif operation == SCALE:
                    scalar = scalars[k, b]
                    for r in range(count):
                        out[r] = registers[a, r] * scalar
                elif operation == ADD_SCALED:
                    add_scaled(out, scalars[k, b], registers[a])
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
