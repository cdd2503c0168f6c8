"""From a wiring on centred logarithms to an expression in the table's own units."""

from dataclasses import dataclass, field
from math import exp, log
from typing import NamedTuple

import numpy as np

from punn.data.columns import names_of
from punn.formula.expression import (
    ONE,
    TWELFTHS,
    Expr,
    add,
    call,
    input_names,
    leaf,
    mul,
    negative,
    number,
    power,
    split_scale,
    with_values,
)
from punn.formula.printing import Printer
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.functions import EXP, HINGE, LOG, LOGISTIC
from punn.model.law import Draft, Parameter, named_in_order
from punn.networks.deep import Wiring
from punn.search.editing import anchors, constant_of, factors, is_line
from punn.search.features import Features, in_safe_units
from punn.search.kinds import KINDS
from punn.search.rounding import estimates

_GRAZING = 1e-14  # of a hidden sum's size, within which it is zero but for rounding


class _Factor(NamedTuple):
    """Something that a term takes a power of, its range, and what the term's coefficient must take up."""

    base: Expr
    low: float
    high: float
    logarithm: float
    flip: float = 1.0


def translate(wiring: Wiring, features: Features, scale: float, hidden: Array) -> Draft:
    """`scale` is the unit of the target, and `hidden` holds the hidden sums' functions row by row."""
    writer = _Writer(wiring.copy(), features, hidden)
    return named_in_order(writer.sum(OUTPUT, log(scale), 1.0), writer.parameters, names_of(features.columns))


@dataclass
class _Writer:
    wiring: Wiring
    features: Features
    hidden: Array
    parameters: list[Parameter] = field(default_factory=list)
    sums: dict[int, Expr] = field(default_factory=dict)
    turned: dict[int, bool] = field(default_factory=dict)  # whether a sum's function is written with the other sign

    def __post_init__(self) -> None:
        self.count, self.anchors = len(self.features), anchors(self.wiring)
        self.offsets = np.zeros(len(self.wiring.kinds))  # ln of what each hidden sum has been multiplied by
        for node in (self.wiring.kinds == POWER).nonzero()[0]:
            self._clear_denominators(node)
        self.estimates = estimates(self.wiring, self.features)
        if is_line(self.wiring):
            self._straighten_levels()

    def _straighten_levels(self) -> None:
        """In a line, a level's term c·e^(flag - centre) is a constant plus a multiple of the flag."""
        table, constant = self.wiring.table, factors(self.wiring).sum(axis=1).argmin()
        for term, f in zip(*(table[:, : self.count] * self.features.indicator).nonzero(), strict=True):
            without = table[term, -1] * exp(-self.features.centres[f])
            table[constant, -1] += without
            table[term, -1] = without * (exp(1) - 1)

    def _clear_denominators(self, node: int) -> None:
        """Write x·(1 + y²/x²)^½ as (x² + y²)^½ wherever that leaves fewer factors."""
        table, free, terms = self.wiring.table, self.wiring.free, self.wiring.terms_of(node)
        users = factors(self.wiring)[:, self.count + node].nonzero()[0]
        powers = table[users, self.count + node]
        if free[users, self.count + node].any():
            return
        for f in (self.features.smooth & ~self.features.indicator).nonzero()[0]:
            if free[terms, f].any() or free[users, f].any():
                continue

            def clutter(shift: float, f: int = f) -> float:
                inside, outside = table[terms, f] + shift, table[users, f] - powers * shift
                return np.count_nonzero(inside) + np.count_nonzero(outside) + 0.4 * (inside < 0).sum()

            shift = min(-table[terms, f], key=clutter)
            if shift and clutter(shift) < clutter(0.0):
                table[terms, f] += shift
                table[users, f] -= powers * shift
                table[:, f] = np.where(free[:, f], table[:, f], np.rint(table[:, f] * TWELFTHS**2) / TWELFTHS**2)

    def parameter(self, letter: str, value: float, role: str, **flags: bool) -> Expr:
        self.parameters.append(Parameter(f"{letter}{len(self.parameters)}", float(value), role, **flags))
        return leaf("parameter", self.parameters[-1].name)

    def sum(self, owner: int, offset: float, sign: float) -> Expr:
        """The terms of a sum, each multiplied by sign·e^offset."""
        if owner != OUTPUT and (line := self.line(owner, sign)):
            return line
        present, terms = factors(self.wiring), self.wiring.terms_of(owner).tolist()
        terms.sort(
            key=lambda term: (
                not self.anchors[term],
                self.wiring.table[term, -1] < 0,
                present[term].nonzero()[0].tolist(),
            )
        )
        if self.anchors[terms[0]]:
            logarithm = self.product(terms[0], present[terms[0]])[1] + log(abs(self.wiring.table[terms[0], -1]))
            offset = self.offsets[owner] = -logarithm
            terms = terms if sign > 0 else [*terms[1:], terms[0]]
        return self.grouped(terms, present, offset, sign)

    def line(self, node: int, sign: float) -> Expr | None:
        """A hidden sum that is a line in one input, as people write it: rate·(x − origin), or w·x + phase."""
        wiring, constant, kind = self.wiring, constant_of(self.wiring, node), KINDS[self.wiring.kinds[node]]
        terms = wiring.terms_of(node)
        places, used = factors(wiring)[terms].nonzero()
        if constant is None or len(terms) != 2 or len(used) != 1 or used[0] >= self.count:
            return None
        if self.features.indicator[f := used[0]]:
            return None
        term = terms[places[0]]
        if wiring.table[term, f] != 1 or wiring.free[term, f] or wiring.odd[term, f] != self.features.signed[f]:
            return None
        item, (unit, moved) = self.features.items[f], self.features.line(f)
        x, slope = leaf("input", input_names(item.expression)[0]), sign * wiring.table[term, -1] * unit
        origin = moved - sign * wiring.table[constant, -1] / slope
        if kind.period:  # into the first turn of the data
            origin -= kind.period / abs(slope) * np.floor((origin - moved - item.low) * abs(slope) / kind.period)
            if item.kind != "centred":
                phase = (kind.period / 2 - slope * origin) % kind.period - kind.period / 2
                return add(mul(self.parameter("c", slope, "frequency"), x), self.parameter("c", phase, "phase"))
        role = f"origin of {Printer()(x)}"
        if slope < 0 and kind.name in ("power", "hinge"):
            distance, slope = add(self.parameter("m", origin, role), negative(x)), -slope
        else:
            distance = add(x, negative(self.parameter("m", origin, role)))
        if kind.name in ("power", "hinge"):  # whoever uses it takes up its scale
            self.offsets[node] = -log(slope)
            return distance
        return mul(self.parameter("c", slope, "frequency" if kind.period else "rate"), distance)

    def grouped(self, terms: list[int], present: Array, offset: float, sign: float) -> Expr:
        """A hidden sum that several terms take to the same power is written once, outside a bracket."""
        written, table, odd = [], self.wiring.table, self.wiring.odd
        while terms:
            fixed = present & ~self.wiring.free[:, :-1]
            sharers = {
                f: [
                    t
                    for t in terms
                    if fixed[t, f] and (table[t, f], odd[t, f]) == (table[terms[0], f], odd[terms[0], f])
                ]
                for f in fixed[terms[0]].nonzero()[0]
                if f >= self.count
            }
            f, group = max(sharers.items(), key=lambda item: len(item[1]), default=(0, terms[:1]))
            if len(group) > 1:
                common = np.arange(present.shape[1]) == f
                parts, logarithm, flip = self.product(group[0], common)
                written.append(mul(self.grouped(group, present & ~common, offset + logarithm, sign * flip), *parts))
            else:
                written.append(self.term(terms[0], present[terms[0]], offset, sign))
            terms = [term for term in terms if term not in group]
        return add(*written)

    def term(self, term: int, chosen: Array, offset: float, sign: float) -> Expr:
        parts, logarithm, flip = self.product(term, chosen)
        value = sign * flip * self.wiring.table[term, -1]
        if self.anchors[term]:
            return mul(number(np.sign(value)), *parts)
        value *= exp(min(700.0, logarithm + offset))
        return mul(
            self.parameter(
                "c", value, "coefficient" if parts else "constant", scales=bool(parts) and not is_line(self.wiring)
            ),
            *parts,
        )

    def product(self, term: int, chosen: Array) -> tuple[list[Expr], float, float]:
        """The chosen factors of a term, and the logarithm and sign that its coefficient must take up."""
        parts, logarithm, flip = list[Expr](), 0.0, 1.0
        for f in chosen.nonzero()[0].tolist():
            value, odd = self.wiring.table[term, f], self.wiring.odd[term, f]
            factor = self.feature(f, value) if f < self.count else self.hidden_sum(f - self.count, value, odd)
            if f < self.count and self.features.indicator[f]:
                if is_line(self.wiring):
                    parts.append(factor.base)
                    continue
                role = f"factor for {Printer()(factor.base)}"
                written, sign = power(self.parameter("k", exp(value), role, scales=True), factor.base), 1.0
            else:
                written, sign = self.signed_power(term, f, factor)
            parts, logarithm, flip = [*parts, written], logarithm + factor.logarithm, flip * sign * factor.flip
        return [part for part in parts if part != ONE], logarithm, flip

    def feature(self, f: int, value: float) -> _Factor:
        item = self.features.items[f]
        base, centre = in_safe_units(item.expression, self.features.centres[f], value)
        return _Factor(base, item.low, item.high, -value * centre)

    def hidden_sum(self, node: int, value: float, odd: bool) -> _Factor:
        """A sum that is never positive is written the other way round. So is -x in an odd or even function."""
        kind, low, high = self.wiring.kinds[node], self.hidden[:, node].min(), self.hidden[:, node].max()
        can_cancel = kind == LOG or (kind not in (HINGE, LOGISTIC) and constant_of(self.wiring, node) is not None)
        if can_cancel and 0 <= low < _GRAZING * high:
            low = -_GRAZING * high  # written in other units, it may round to the other side of zero
        if node not in self.sums:
            self.turned[node] = kind == POWER and high <= 0
            self.sums[node] = self.sum(node, 0.0, -1.0 if self.turned[node] else 1.0)
            if KINDS[kind].parity and self._leads_with_a_minus(self.sums[node]):
                self.sums[node], self.turned[node] = self.sum(node, 0.0, -1.0), KINDS[kind].parity < 0
        if kind == EXP:
            return _Factor(call("exp", self.sums[node]), 1.0, 1.0, 0.0)
        low, high = (-high, -low) if self.turned[node] else (low, high)
        flips = odd and self.turned[node] != (high <= 0)
        return _Factor(
            KINDS[kind].written(self.sums[node]), low, high, -value * self.offsets[node], -1.0 if flips else 1.0
        )

    def _leads_with_a_minus(self, expression: Expr) -> bool:
        """Whether every term with an input in it is negative."""
        written = with_values(expression, {each.name: each.value for each in self.parameters})
        terms = written.args if written.op == "add" else (written,)
        return all(split_scale(term)[0] < 0 for term in terms if input_names(term))

    def signed_power(self, term: int, f: int, factor: _Factor) -> tuple[Expr, float]:
        """|base|^v, times its sign if the term is odd in it, as plainly as its range allows. And a sign left over."""
        value, odd, rounded = self.wiring.table[term, f], self.wiring.odd[term, f], not self.wiring.free[term, f]
        base, whole = factor.base, rounded and value % 1 == 0
        if rounded and not self.estimates[term, f]:
            exponent = number(value)
        else:
            role = f"exponent of {_label(base) if f < self.count else 'a sum'}"
            exponent = self.parameter("a", value, role, rounded=rounded)
        if factor.low >= 0:
            return power(base, exponent), 1.0
        if factor.high <= 0:
            return power(base if whole else negative(base), exponent), -1.0 if whole and value % 2 else 1.0
        if whole and value % 2 == odd:
            return power(base, exponent), 1.0
        return mul(call("sign", base) if odd else ONE, power(call("abs", base), exponent)), 1.0


def _label(base: Expr) -> str:
    text = Printer()(base)
    return text if base.op == "input" else f"({text})"
