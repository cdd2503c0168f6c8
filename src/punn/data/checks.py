"""Checks on arrays and settings that come from users."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from punn.errors import InputError
from punn.kernels.blocks import Array

MAX_WEIGHTS = 1_000_000
MAX_SECOND_ORDER_WEIGHTS = 5_000


def whole_number(name: str, value: object, least: int = 1, most: float = np.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def positive_number(name: str, value: object) -> float:
    if not isinstance(value, Real) or not float(value) > 0:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def check_matrix_size(method: str, runs: int, weights: int) -> None:
    """Refuse a method that keeps a square matrix per run when those would not fit in memory."""
    if runs * weights**2 > MAX_SECOND_ORDER_WEIGHTS**2:
        raise InputError(
            f"{method} keeps a {weights:,} by {weights:,} matrix for each of {runs} run(s), and the limit is "
            f"{MAX_SECOND_ORDER_WEIGHTS**2:,} numbers in all. Use fewer weights or runs, or the trainer 'scg'."
        )


def finite_matrix(name: str, values: ArrayLike, columns: int, rows: int | None = None) -> Array:
    """`values` as float64 of shape (rows, columns). A vector is one column."""
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.shape[1] != columns:
        raise InputError(f"{name} must have {columns} column(s), but its shape is {np.shape(values)}.")
    if not len(matrix):
        raise InputError(f"{name} has no rows.")
    if rows is not None and len(matrix) != rows:
        raise InputError(f"{name} has {len(matrix)} rows where {rows} are needed.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"{name} holds NaN or infinity, first in row {row}, column {column}.")
    return matrix


def precisions_of(sigma: ArrayLike) -> Array:
    """Row weights from error bars."""
    bars = finite_matrix("sigma", sigma, 1)[:, 0]
    if not (bars > 0).all():
        raise InputError("Error bars must be above zero.")
    return bars.clip(1e-150) ** -2.0


def checked_precisions(values: ArrayLike | None, rows: int) -> Array:
    if values is None:
        return np.ones(rows)
    weights = finite_matrix("sample_weight", values, 1, rows)[:, 0]
    if (weights < 0).any() or not weights.any():
        raise InputError("Row weights must not be negative, nor all zero: at least one weight must be above zero.")
    return weights


def for_each_row(values: ArrayLike, rows: int) -> ArrayLike:
    """One number stands for every row."""
    return values if np.ndim(values) else np.full(rows, values)


def checked_input_bars(name: str, values: ArrayLike, rows: int) -> Array:
    bars = finite_matrix(f"The input_sigma of {name!r}", for_each_row(values, rows), 1, rows)[:, 0]
    if (bars < 0).any():
        raise InputError(f"The error bars of {name!r} must not be negative.")
    return bars
