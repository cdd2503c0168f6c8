"""How kernels are compiled, and what each is asked to compute."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from punn.kernels.blocks import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# What a network kernel computes. LAST_LAYER is GAUSS_NEWTON where only the output weights matter.
OUTPUTS, LOSS, GRADIENT, GAUSS_NEWTON, LAST_LAYER, JACOBIAN = range(6)

# Product units overflow, so `nnan` and `ninf` stay off. `reassoc` lets sums vectorise.
_FAST = {"contract", "reassoc", "nsz"}

_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """An entry point from Python, cached on disk wherever Numba finds a folder that it can write to."""
    # Numba files the cache under this name and watches only the kernel's own file, not the routines that it inlines.
    function.__qualname__ += f"_{_SOURCES.hexdigest()[:12]}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath=_FAST)
    with suppress(RuntimeError):  # no such folder: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)


_INNER: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# Without the runtime, a view of an array costs no reference counting.
_INLINED: dict[str, Any] = _INNER | {"forceinline": True, "_nrt": False}
_SHARED: dict[str, Any] = _INNER | {"_nrt": False}


def routine(function: Function) -> Function:
    """A step of a kernel. It may not allocate."""
    return cast(Function, numba.njit(function, fastmath=_FAST, **_INLINED))


def shared(function: Function) -> Function:
    """A routine that is too long to compile again wherever it is called."""
    return cast(Function, numba.njit(function, fastmath=_FAST, **_SHARED))


@numba.njit(**_INNER)
def scratch(rows: int, width: int) -> Array:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(rows * width + 8)
    start = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[start : start + rows * width].reshape(rows, width)


def scalar(function: Function) -> Function:
    """A function of one number, inlined into vector loops with its order of operations kept."""
    return cast(Function, numba.njit(function, fastmath={"contract"}, **_INLINED))
