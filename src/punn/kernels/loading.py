"""Loading the search's kernels ahead of their use, so that on the first run two processes can compile them."""

from typing import Any

from numba.core import types
from numba.core.types import boolean, float64, int64

from punn.kernels import algebra, deep, losses, machine, records, screening

_F1, _F2, _F3, _F4 = (types.Array(float64, axes, "C") for axes in range(1, 5))
_I1, _I2 = (types.Array(int64, axes, "C") for axes in range(1, 3))
_B1, _B3 = (types.Array(boolean, axes, "C") for axes in (1, 3))
_CODE = types.Tuple([int64, int64, float64])

_WIRINGS = (_F3, _B3, _I2, _I2, _I2, _I2, _F2, float64, boolean, _F1)
DEEP = (*_WIRINGS, _F3, _F3, _F3, _F3, _CODE, int64, _F2, _I1, int64, int64, _F1, _F2, _F3, _F4)
SMALL: dict[Any, tuple[Any, ...]] = {
    machine.execute: (_I2, _I2, _F2, _I1, _I1, _F2, int64, int64, _F3, _B1),
    records.record: (_I1, _I1, _F1, _F2, _F1, _F2, _I1),
    algebra.damped_steps: (_I1, _F3, _F2, _F2, _F2),
    screening.invert: (_F3, _I1, _F3),
    screening.rounding_path: (_F2, _F1, _I1, _F1, _F1, _F1, _I1),
    losses.weigh: (int64, _F1, _F1, _F1),
    screening.orthonormalise: (_F2,),
    screening.product_gains: (_F2, _F2, _F2, _F2, _F2),
}


def load_deep_kernel() -> None:
    """It takes about as long to compile as all the small ones."""
    deep.evaluate.compile(DEEP)  # type: ignore[attr-defined]


def load_small_kernels() -> None:
    for kernel, arguments in SMALL.items():
        kernel.compile(arguments)
