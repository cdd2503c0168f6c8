"""The functions of one argument, and their slopes, on a block of rows."""

import math

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.compiling import shared
from punn.kernels.elementary import LOG_OF_ZERO, exp, log, tanh, wave

# LOG_SIZE is ln|a| but 0 at 0, for derivatives. LOG_BASE is ln|a| but always finite, so that any a^0 is 1.
EXP, LOG, LOG10, LOG_SIZE, LOG_BASE, SQRT, TANH, LOGISTIC, HINGE, ABS, SIGN, SIN, COS = range(1, 14)
TAN, ASIN, ACOS, ATAN, SINH, COSH, ERF = range(14, 21)


@shared
def apply(operation: int, out: Array, a: Array) -> None:
    if operation == EXP or operation == LOGISTIC:  # noqa: SIM109 (a tuple compiles slowly)
        sign = 1.0 if operation == EXP else -1.0
        for r in range(out.size):
            out[r] = exp(sign * a[r])
        for r in range(out.size if operation == LOGISTIC else 0):
            out[r] = 1.0 / (1.0 + out[r])
    elif operation <= LOG_BASE:
        factor, of_size = 1 / math.log(10) if operation == LOG10 else 1.0, operation >= LOG_SIZE
        for r in range(out.size):
            out[r] = factor * log(abs(a[r]) if of_size else a[r])
        at_zero = 0.0 if operation == LOG_SIZE else LOG_OF_ZERO
        for r in range(out.size if of_size else 0):
            out[r] = out[r] if abs(out[r]) < np.inf else at_zero if out[r] < 0.0 else -LOG_OF_ZERO
    elif operation == SQRT:
        for r in range(out.size):
            out[r] = np.sqrt(a[r])
    elif operation == TANH:
        for r in range(out.size):
            out[r] = tanh(a[r])
    elif operation <= ABS:
        left = 0.0 if operation == HINGE else -1.0
        for r in range(out.size):
            out[r] = left * a[r] if a[r] < 0.0 else a[r]
    elif operation == SIGN:
        for r in range(out.size):
            out[r] = 1.0 if a[r] > 0.0 else -1.0 if a[r] < 0.0 else a[r]
    elif operation <= COS:
        shift = 0.5 if operation == COS else 0.0
        for r in range(out.size):
            out[r] = wave(a[r], shift)
    else:  # the rarer ones need not vectorise
        for r in range(out.size):
            x = a[r]
            if operation == TAN:
                out[r] = math.tan(x)
            elif operation <= ACOS:
                out[r] = math.asin(x) if operation == ASIN else math.acos(x)
            elif operation == ATAN:
                out[r] = math.atan(x)
            else:
                out[r] = math.sinh(x) if operation == SINH else math.cosh(x) if operation == COSH else math.erf(x)


@shared
def differentiate(operation: int, out: Array, a: Array, values: Array) -> None:
    """The slope at `a`, where the function has these `values`."""
    if operation in (SIN, COS, SINH, COSH):
        apply(COS if operation == SIN else SIN if operation == COS else COSH if operation == SINH else SINH, out, a)
    elif operation == ERF:
        for r in range(out.size):
            out[r] = exp(-a[r] * a[r])
    factor = -1.0 if operation in (COS, ACOS) else 2 / math.sqrt(math.pi) if operation == ERF else 1.0
    if operation in (TANH, TAN, LOGISTIC):
        constant, square = 0.0 if operation == LOGISTIC else 1.0, 1.0 if operation == TAN else -1.0
        for r in range(out.size):
            out[r] = constant + (1.0 - constant + square * values[r]) * values[r]
    elif operation in (LOG, ATAN, HINGE):
        for r in range(out.size):
            out[r] = 1.0 / (
                a[r] if operation == LOG else 1.0 + a[r] * a[r] if operation == ATAN else 1.0 if a[r] > 0.0 else np.inf
            )
    elif operation in (ASIN, ACOS):
        for r in range(out.size):
            out[r] = factor / np.sqrt(1.0 - a[r] * a[r] + 1e-16)
    else:
        for r in range(out.size):
            out[r] *= factor
