"""Reading arrays by their addresses, since a kernel cannot take a list of columns without copying them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_intrinsic: Any = intrinsic  # its first argument is not the caller's


@_intrinsic
def pointer_to(_: Any, address: Any) -> Any:
    """The floats that start at an address."""
    floats = types.CPointer(types.float64)

    def code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(floats))

    return floats(types.int64), code


@_intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to load a cache line. It is only a hint, so the address need not be valid."""

    def code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        number, pointer = ir.IntType(32), builder.inttoptr(arguments[0], cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(hint, [pointer, number(0), number(2), number(1)])  # to read, into the second cache, as data

    return types.void(types.int64), code
