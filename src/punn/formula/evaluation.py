"""Expressions compiled for the register machine."""

import math
from collections.abc import Sequence

import numpy as np

from punn.data.columns import Column
from punn.formula.expression import ONE, Expr, Program, add, call, leaf, mul, number, split_scale
from punn.formula.functions import FUNCTIONS
from punn.kernels import functions, machine
from punn.kernels.blocks import Array
from punn.kernels.threads import WORTH_A_THREAD, spread

_OPERATIONS = {name: function.operation for name, function in FUNCTIONS.items()}
_OPERATIONS |= {"sqrt": functions.SQRT, "log_size": functions.LOG_SIZE, "log_base": functions.LOG_BASE}
_OPERATIONS |= {"power_sign": machine.POWER_SIGN}

Columns = Array | list[Array]  # a transposed table, or columns of one length that lie apart


def _as_floats(values: Array) -> Array:
    return values if values.dtype == np.float64 and values.flags.aligned else np.array(values, float)


def _located(columns: Columns) -> tuple[Columns, Array, Array]:
    """The columns as floats, which must be kept while they are read. And their addresses and strides in bytes."""
    if isinstance(columns, np.ndarray):
        table = _as_floats(columns)
        across, down = table.strides
        return table, np.arange(len(table)) * across + table.ctypes.data, np.array([down] * len(table), int)
    kept = [_as_floats(each) for each in columns]
    return kept, np.array([each.ctypes.data for each in kept]), np.array([each.strides[0] for each in kept])


class Evaluator:
    """Evaluates a program's outputs on tables, each repeated part once."""

    def __init__(
        self, program: Program | Sequence[Expr], columns: Sequence[Column], parameters: Sequence[str] = ()
    ) -> None:
        steps, outputs = program if isinstance(program, Program) else ((), program)
        self._columns = {column.name: (place, column) for place, column in enumerate(columns)}
        self._parameters = {name: place for place, name in enumerate(parameters)}
        self._numbers: dict[float, int] = {}
        self._registers: dict[Expr, int] = {}
        self._lines: list[tuple[int, int, int, int]] = []
        self._terms: list[tuple[int, int]] = []
        self._height = 0
        for name, expression in steps:
            self._registers[leaf("step", name)] = self._register(expression)
        for place, expression in enumerate(outputs):
            self._lines.append((machine.STORE, self._register(expression), place, 0))
        self._instructions, self._outputs = np.array(self._lines, np.int64).reshape(-1, 4), len(outputs)
        self._term_table = np.array(self._terms, np.int64).reshape(-1, 2)
        self._constants = np.array([list(self._numbers)], float)
        self._ranges = np.array([(column.low, column.high) for column in columns], float).reshape(-1, 2)

    def __call__(self, X: Array, parameters: Array | None = None, threads: int = 1) -> Array:
        """Shape (outputs, rows), or (vectors, outputs, rows) for a batch of parameter vectors."""
        return self.with_outside(X.T, parameters, threads)[0]

    def with_outside(self, columns: Columns, parameters: Array | None = None, threads: int = 1) -> tuple[Array, Array]:
        """The outputs, and which rows have an input in use that is outside its column's range."""
        scalars = self._constants
        if parameters is not None:
            scalars = np.hstack([parameters, scalars.repeat(len(parameters), axis=0)])
        columns, addresses, strides = _located(columns)
        if len(columns) < len(self._ranges):
            raise ValueError(f"{len(self._ranges)} columns are needed, and there are {len(columns)}.")
        rows = columns.shape[1] if isinstance(columns, np.ndarray) else len(columns[0])
        inputs = (self._instructions, self._term_table, scalars, addresses, strides, self._ranges)
        results, outside = np.empty((len(scalars), self._outputs, rows)), np.zeros(rows, bool)
        if threads > 1 and rows * (len(self._lines) + len(self._terms)) * len(scalars) > WORTH_A_THREAD:
            cuts = [rows * k // threads for k in range(threads + 1)]
            spread(lambda k: machine.execute(*inputs, cuts[k], cuts[k + 1], results, outside), range(threads), threads)
        else:
            machine.execute(*inputs, 0, rows, results, outside)
        return results[0] if parameters is None else results, outside

    def _scalar(self, value: float) -> int:
        return len(self._parameters) + self._numbers.setdefault(value, len(self._numbers))

    def _emit(self, operation: int, a: int, b: int = 0) -> int:
        self._lines.append((operation, self._height, a, b))
        self._height += 1
        return self._height - 1

    def _register(self, expression: Expr) -> int:
        if expression not in self._registers:
            self._registers[expression] = self._compile(expression)
        return self._registers[expression]

    def _compile(self, expression: Expr) -> int:
        op, args, value = expression
        if op in ("number", "parameter"):
            return self._emit(machine.SET, self._scalar(value) if op == "number" else self._parameters[value])
        if op == "input":
            return self._emit(machine.LOAD, self._columns[value][0])
        if op == "level":
            code = self._columns[value[0]][1].levels.index(value[1])
            return self._emit(machine.EQUALS, self._register(leaf("input", value[0])), self._scalar(code))
        if op == "constant":
            return self._register(number(getattr(math, value) if isinstance(value, str) else value))
        if op in _OPERATIONS:
            return self._emit(_OPERATIONS[op], *map(self._register, args))
        if op == "add" or split_scale(expression)[0] != 1:
            return self._sum(args if op == "add" else (expression,))
        return self._product(args if op == "mul" else (expression,))

    def _sum(self, terms: Sequence[Expr]) -> int:
        parts = [(self._register(rest), self._scalar(scale)) for scale, rest in map(split_scale, terms)]
        self._terms += parts
        return self._emit(machine.SUM, len(self._terms) - len(parts), len(self._terms))

    def _product(self, factors: Sequence[Expr]) -> int:
        """Whole and half powers are multiplied out. All other powers share one exponential."""
        above, below, logs = list[int](), list[int](), []
        for factor in factors:
            base, exponent = factor.args if factor.op == "pow" else (factor, ONE)
            if exponent.op != "number" or 2 * exponent.value % 1 or abs(exponent.value) > 1e6:
                logs.append(mul(exponent, call("log" if exponent.op == "number" else "log_base", base)))
                if exponent.op != "number" and not (base.op == "number" and base.value > 0):
                    above.append(self._register(call("power_sign", base, exponent)))
                continue
            whole, half = divmod(abs(exponent.value), 1)
            side = above if exponent.value > 0 else below
            side += [self._whole_power(base, int(whole))] if whole else []
            side += [self._register(call("sqrt", base))] if half else []
        if logs:
            above.append(self._register(call("exp", add(*logs))))
        result = above[0] if above else self._register(ONE)
        for operation, registers in ((machine.MUL, above[1:]), (machine.DIV, below)):
            for register in registers:
                result = self._emit(operation, result, register)
        return result

    def _whole_power(self, base: Expr, exponent: int) -> int:
        if exponent == 1:
            return self._register(base)
        key = Expr("pow", (base, number(exponent)))
        if key not in self._registers:
            parts = (exponent // 2, exponent - exponent // 2)
            self._registers[key] = self._emit(machine.MUL, *(self._whole_power(base, part) for part in parts))
        return self._registers[key]
