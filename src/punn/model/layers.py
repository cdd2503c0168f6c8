"""A trained summation network, or an average of several, in the table's own units."""

from dataclasses import dataclass

from punn.formula.expression import Expr, Program, add, call, leaf, mul, number


@dataclass(frozen=True)
class Layer:
    activation: str
    weights: tuple[tuple[float, ...], ...]  # a row per unit, with the bias last


@dataclass(frozen=True)
class Ensemble:
    """The outputs are the mean over `members`, each a list of layers that starts from `features`."""

    features: tuple[Expr, ...]
    members: tuple[tuple[Layer, ...], ...]

    @property
    def shape(self) -> str:
        sizes = [len(self.features), *(len(layer.weights) for layer in self.members[0])]
        return "-".join(map(str, sizes))

    def program(self) -> Program:
        steps, outputs = list[tuple[str, Expr]](), []
        for m, layers in enumerate(self.members, 1):
            signals = list(self.features)
            for depth, layer in enumerate(layers, 1):
                units = [_unit(row, signals, layer.activation) for row in layer.weights]
                names = [f"h{m}_{depth}_{j}" for j in range(1, len(units) + 1)]
                steps += zip(names, units, strict=True)
                signals = [leaf("step", name) for name in names]
            outputs.append(signals)
        share = number(1 / len(self.members))
        return Program(tuple(steps), tuple(mul(share, add(*parts)) for parts in zip(*outputs, strict=True)))


def _unit(row: tuple[float, ...], signals: list[Expr], activation: str) -> Expr:
    total = add(*(mul(number(weight), signal) for weight, signal in zip(row, signals, strict=False)), number(row[-1]))
    if activation == "logistic":  # through tanh, which cannot overflow in any language
        return add(number(0.5), mul(number(0.5), call("tanh", mul(number(0.5), total))))
    return total if activation == "linear" else call("tanh", total)
