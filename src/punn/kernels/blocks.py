"""Array types, and the blocked layout that kernels read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_BLOCK_ROWS = 256
_VECTOR_ROWS = 8
TINY = 1e-300  # keeps a divisor, or what a logarithm is taken of, from zero


def blocked(table: Array, *, repeat: bool = True) -> Array:
    """Lay out (rows, columns) as (blocks, columns, rows in a block).

    The last block is filled up with copies of the last row, or with zeros.
    """
    rows, columns = table.shape
    blocks = -(-rows // _BLOCK_ROWS)
    width = -(-rows // (blocks * _VECTOR_ROWS)) * _VECTOR_ROWS
    whole, rest = divmod(rows, width)
    memory = np.empty((whole + (rest > 0)) * columns * width + 8)
    start = -memory.ctypes.data % 64 // 8  # on a cache line
    result = memory[start : start - 8].reshape(whole + (rest > 0), columns, width)
    result[:whole] = table[: whole * width].reshape(whole, width, columns).transpose(0, 2, 1)
    if rest:
        result[whole, :, :rest] = table[whole * width :].T
        result[whole, :, rest:] = table[-1, :, None] if repeat else 0.0
    return result


def unblocked(blocks: Array, rows: int) -> Array:
    """Undo `blocked` on the last three axes."""
    *batch, _, columns, _ = blocks.shape
    return blocks.swapaxes(-1, -2).reshape(*batch, -1, columns)[..., :rows, :]
