"""Elementary functions without branches or library calls, so that loops over them vectorise."""

import math

import numpy as np

from punn.kernels.compiling import scalar

# Stands for ln 0: times a positive exponent its exp is 0, times 0 it is 1, and no NaN arises.
LOG_OF_ZERO = -1e300

_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_PI_HIGH, _PI_LOW = 3.14159265346825122833e00, 1.21542010130123844986e-10
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

_EXPM1 = tuple(1 / math.factorial(k) for k in range(12, 0, -1))
_ATANH = tuple(2 / k for k in range(23, 0, -2))
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(23, 0, -2))


@scalar
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Twelve coefficients, the highest first, by Estrin's scheme. In Horner's each step would wait for the last."""
    square = x * x
    high = (c[0] * x + c[1]) * square + (c[2] * x + c[3])
    middle = (c[4] * x + c[5]) * square + (c[6] * x + c[7])
    low = (c[8] * x + c[9]) * square + (c[10] * x + c[11])
    return (high * (square * square) + middle) * (square * square) + low


@scalar
def _split_exp(x: float) -> tuple[float, float]:
    """Return (h, m) with exp(x) = 2h(1 + m). Halving h keeps it finite up to the largest float."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    half_scale = np.int64((np.float64(shifted).view(np.int64) + 1022) << 52).view(np.float64)
    return half_scale, r * _polynomial(_EXPM1, r)


@scalar
def exp(x: float) -> float:
    """Results below 1e-307 become 0, which also avoids slow subnormal arithmetic."""
    half_scale, rest = _split_exp(710.0 if x > 710.0 else x)
    return 0.0 if x < -707.0 else half_scale * (2.0 * rest + 2.0)


@scalar
def tanh(x: float) -> float:
    doubled = 40.0 if x > 20.0 else -40.0 if x < -20.0 else 2.0 * x
    half_scale, rest = _split_exp(doubled)
    expm1 = 2.0 * half_scale * rest + (2.0 * half_scale - 1.0)
    return expm1 / (expm1 + 2.0)


@scalar
def logistic(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@scalar
def log(x: float) -> float:
    subnormal = x < 1e-300
    bits = np.float64(x * 2.0**64 if subnormal else x).view(np.int64)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    k = np.float64(np.int32(power)) - (64.0 if subnormal else 0.0)
    value = k * _LN2_HIGH + (s * _polynomial(_ATANH, s * s) + k * _LN2_LOW)
    special = -np.inf if x == 0.0 else x if x > 0.0 else np.nan
    return value if (x > 0.0) & (x < np.inf) else special


@scalar
def _signed_sine(r: float, rounded: float) -> float:
    """(-1)^k sin r, for |r| ≤ π/2 and the integer k in the low bits of `rounded`."""
    value = r * _polynomial(_SINE, r * r)
    return -value if np.float64(rounded).view(np.int64) & 1 else value


@scalar
def wave(x: float, shift: float) -> float:
    """sin(x + π·shift): the sine for shift 0, the cosine for shift ½."""
    rounded = (x * (1 / math.pi) + shift) + _ROUNDER
    k = (rounded - _ROUNDER) - shift
    return _signed_sine(x - k * _PI_HIGH - k * _PI_LOW, rounded)


@scalar
def sin_pi(x: float) -> float:
    """sin(πx), exactly 0 at integers."""
    rounded = x + _ROUNDER
    return _signed_sine((x - (rounded - _ROUNDER)) * math.pi, rounded)
