"""An ONNX graph in float64: X of shape (rows, inputs) in, Y of shape (rows, outputs) out."""

import json
import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np

from punn.errors import InputError
from punn.export.source import used_columns
from punn.formula.expression import HALF, ONE, Expr, add, call, leaf, mul, negative, number, power
from punn.model.layers import Layer
from punn.model.model import Model

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise InputError("ONNX export needs the onnx package. Install punn with its onnx extra.") from None

_OPSET, _IR_VERSION = 17, 8
_ERF_NODES, _ERF_REACH = 28, 6.0  # of a Gauss-Legendre rule that is exact to rounding, and where erf is ±1


def _over(top: Expr, bottom: Expr) -> Expr:
    return mul(top, power(bottom, number(-1)))


def _clipped(x: Expr, reach: float) -> Expr:
    return call("min", call("max", x, number(-reach)), number(reach))


def _atan(x: Expr) -> Expr:
    """One Newton step from the angle in single precision, which cubes its error."""
    x = _clipped(x, 1e30)
    rough = call("rough_atan", x)
    sine, cosine = call("sin", rough), call("cos", rough)
    return add(rough, _over(add(mul(x, cosine), negative(sine)), add(cosine, mul(x, sine))))


def _asin(x: Expr) -> Expr:
    root = power(mul(add(ONE, x), add(ONE, negative(x))), HALF)
    return mul(number(2), call("atan", _over(x, add(ONE, root))))


def _erf(x: Expr) -> Expr:
    x, rule = _clipped(x, _ERF_REACH), zip(*np.polynomial.legendre.leggauss(2 * _ERF_NODES), strict=True)
    heights = (mul(number(weight), call("exp", mul(number(-t * t), x, x))) for t, weight in rule if t > 0)
    return mul(number(2 / math.sqrt(math.pi)), x, add(*heights))


# What runtimes have only in single precision, or not at all.
_COMPOSED: dict[str, Callable[[Expr], Expr]] = {
    "cos": lambda x: call("sin", add(x, number(math.pi / 2))),
    "tan": lambda x: _over(call("sin", x), call("cos", x)),
    "log10": lambda x: mul(number(1 / math.log(10)), call("log", x)),
    "cosh": lambda x: mul(HALF, add(call("exp", x), call("exp", negative(x)))),
    "sinh": lambda x: mul(call("tanh", x), call("cosh", x)),
    "atan": _atan,
    "asin": _asin,
    "acos": lambda x: add(number(math.pi / 2), negative(call("asin", x))),
    "erf": _erf,
}


class _Graph:
    def __init__(self, model: Model) -> None:
        self.places = {column.name: place for place, column in enumerate(model.columns)}
        self.levels = {column.name: column.levels for column in model.columns}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.known: dict[Expr, str] = {}

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def number(self, value: float) -> str:
        """onnxruntime judges a lone constant in single precision, and drops x + 3e-50 or x·(1 + 1e-9). Not a column."""
        with np.errstate(over="ignore"):
            is_safe = float(np.float32(value)) == value
        return self.constant(value) if is_safe else self.column(self.constant(value))

    def column(self, value: str) -> str:
        """With a row for each of X."""
        return self.node("Expand", value, self._column_shape)

    @cached_property
    def _column_shape(self) -> str:
        return self.node("Shape", self.value(leaf("input", next(iter(self.places)))))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"value{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def value(self, expression: Expr) -> str:
        if expression not in self.known:
            self.known[expression] = self._built(*expression)
        return self.known[expression]

    def _built(self, op: str, args: tuple[Expr, ...], value: Any) -> str:
        if op == "number":
            return self.number(value)
        if op == "input":
            return self.node("Gather", "X", self.constant(np.array([self.places[value]], np.int64)), axis=1)
        if op == "level":
            code = self.constant(float(self.levels[value[0]].index(value[1])))
            return self.node(
                "Cast", self.node("Equal", self.value(leaf("input", value[0])), code), to=TensorProto.DOUBLE
            )
        if op == "constant":
            return self.number(getattr(math, value))
        if op in _COMPOSED:
            return self.value(_COMPOSED[op](*args))
        parts = [self.value(argument) for argument in args]
        if op == "rough_atan":
            single = self.node("Atan", self.node("Cast", *parts, to=TensorProto.FLOAT))
            return self.node("Cast", single, to=TensorProto.DOUBLE)
        if op in ("min", "max", "sign"):  # runtimes differ on what these make of NaN
            missing = reduce(lambda a, b: self.node("Or", a, b), (self.node("IsNaN", part) for part in parts))
            return self.node("Where", missing, self.constant(math.nan), self.node(op.capitalize(), *parts))
        if len(parts) == 1:
            return self.node(op.capitalize(), *parts)
        return reduce(lambda a, b: self.node(op.capitalize(), a, b), parts)

    def table(self, expressions: tuple[Expr, ...]) -> str:
        """A column for each, even for a constant."""
        return self.node("Concat", *(self.column(self.value(each)) for each in expressions), axis=1)

    def layer(self, signals: str, layer: Layer) -> str:
        weights = np.array(layer.weights)
        biases = self.constant(weights[:, -1]) if len(weights) > 1 else self.number(float(weights[0, -1]))
        total = self.node("Add", self.node("MatMul", signals, self.constant(weights[:, :-1].T)), biases)
        if layer.activation == "linear":
            return total
        return self.node("Tanh" if layer.activation == "tanh" else "Sigmoid", total)


def write(model: Model) -> bytes:
    graph = _Graph(model)
    if model.network:
        features, members = graph.table(model.network.features), model.network.members
        total = reduce(
            lambda a, b: graph.node("Add", a, b), (reduce(graph.layer, layers, features) for layers in members)
        )
        result = graph.node("Div", total, graph.constant(float(len(members))))
    else:
        result = graph.table(model.program.outputs)
    for column in (column for column in used_columns(model) if column.levels):
        known = graph.value(add(*(leaf("level", (column.name, level)) for level in column.levels)))
        result = graph.node("Div", result, known)
    result = graph.node("Add", result, graph.node("Sub", result, result))  # what is infinite becomes NaN
    nodes = [*graph.nodes, helper.make_node("Identity", [result], ["Y"])]
    ends = [("X", len(model.columns)), ("Y", len(model.output_names))]
    source, sink = ([helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", width])] for name, width in ends)
    proto = helper.make_model(
        helper.make_graph(nodes, "punn", source, sink, graph.constants),
        producer_name="punn",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    about = {
        "inputs": list(graph.places),
        "levels": graph.levels,
        "outputs": model.output_names,
        "classes": model.classes,
    }
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in about.items()})
    return bytes(proto.SerializeToString())
