"""An ONNX graph in float64: X of shape (rows, inputs) in, Y of shape (rows, outputs) out."""

import json
from functools import reduce
from typing import Any

import numpy as np

from punn.errors import InputError
from punn.formula.expression import Expr, leaf
from punn.layers import Layer
from punn.model import Model

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise InputError("ONNX export needs the onnx package. Install punn with its onnx extra.") from None

_OPSET, _IR_VERSION = 17, 8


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

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"value{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def value(self, expression: Expr) -> str:
        if expression not in self.known:
            self.known[expression] = self._built(*expression)
        return self.known[expression]

    def _built(self, op: str, args: tuple[Expr, ...], value: Any) -> str:
        if op == "number":
            return self.constant(value)
        if op == "input":
            return self.node("Gather", "X", self.constant(np.array([self.places[value]], np.int64)), axis=1)
        if op == "level":
            code = self.constant(float(self.levels[value[0]].index(value[1])))
            return self.node(
                "Cast", self.node("Equal", self.value(leaf("input", value[0])), code), to=TensorProto.DOUBLE
            )
        parts = [self.value(argument) for argument in args]
        if op == "cos":  # runtimes have had Sin in float64 for longer
            return self.node("Sin", self.node("Add", parts[0], self.constant(np.pi / 2)))
        return (
            reduce(lambda a, b: self.node(op.capitalize(), a, b), parts)
            if len(parts) > 1
            else self.node(op.capitalize(), *parts)
        )

    def table(self, expressions: tuple[Expr, ...]) -> str:
        """A column for each, even for a constant."""
        shape = self.node("Shape", self.value(leaf("input", next(iter(self.places)))))
        return self.node("Concat", *(self.node("Expand", self.value(each), shape) for each in expressions), axis=1)

    def layer(self, signals: str, layer: Layer) -> str:
        weights = np.array(layer.weights)
        total = self.node(
            "Add", self.node("MatMul", signals, self.constant(weights[:, :-1].T)), self.constant(weights[:, -1])
        )
        return (
            total
            if layer.activation == "linear"
            else self.node("Tanh" if layer.activation == "tanh" else "Sigmoid", total)
        )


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
