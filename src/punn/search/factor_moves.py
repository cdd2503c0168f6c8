"""The growth moves that make a network deep: a new hidden sum, multiplied into its terms."""

from collections.abc import Iterator

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.deep import EXP, LOG, POWER
from punn.networks.deep import UNUSED, Wiring
from punn.search.drawing import TermDraws
from punn.search.editing import Term, size, with_factor
from punn.search.hints import Hint

_ROOTS = (-1.0, -0.5, 0.5, -1.0, -2.0, 0.5, -1.0, -0.5)  # powers of a new sum, the common ones more often


class FactorMoves:
    def __init__(self, draws: TermDraws) -> None:
        self.draws, self.features, self.rng, self.count = draws, draws.features, draws.rng, draws.count

    def children(self, parent: Wiring, groups: list[Array], hints: list[Hint]) -> Iterator[Wiring]:
        """Multiply all the output terms, or one, by (1 + product)^u, exp(product) or log(product)."""
        rng = self.rng

        def group() -> Array:
            return groups[0 if rng.random() < 0.6 else rng.integers(len(groups))]

        def strength() -> float:
            return float(rng.choice([-1.0, 1.0]) * np.exp(rng.normal()))

        for rank, hint in enumerate(hints):
            for k, root in enumerate(_ROOTS[:3] + _ROOTS[4:5] if rank < 3 else rng.choice(_ROOTS, 2)):
                term = self.draws.tamed(self.draws.times(Term.constant(parent), hint), hint.coefficient / root)
                yield with_factor(parent, POWER, [term], groups[hint.base], root, fitted=k == 0 and rank % 2 == 1)
            term = self.draws.times(Term.constant(parent, np.clip(hint.coefficient, -2, 2)), hint)
            yield with_factor(parent, EXP, [term], groups[hint.base])
        for k, root in enumerate(_ROOTS * 3):
            terms = [
                self.draws.tamed(self.draws.random_term(), strength() / (1 + (k >= 16))) for _ in range(1 + (k >= 16))
            ]
            yield with_factor(parent, POWER, terms, group(), root)
        for _ in range(6):
            yield self._exponential(parent, group())
        for _ in range(6):
            yield self._logarithm(parent, group())
        if (parent.kinds == UNUSED).sum() > 1 and size(parent) <= 2:
            for _ in range(6):
                yield self._logistic(parent, group())
        for node in (parent.kinds == POWER).nonzero()[0]:
            yield self._exponential(parent, parent.terms_of(node)[-1:])

    def _borrowed(self, parent: Wiring, users: Array) -> Term:
        """A product like part of the first user, scaled so that its largest power is 1 or 2."""
        term, rng = self.draws.random_term(), self.rng
        exponents = parent.table[users[0], : self.count] * self.features.smooth
        exponents = exponents * (rng.random(self.count) < 0.8)
        if rng.random() < 0.5:  # exponents that are far from whole are standing in for something else
            exponents = exponents * (np.abs(exponents - np.rint(exponents)) > 0.05)
        if exponents.any() and rng.random() < 0.7:
            term.values[: self.count] = exponents / np.abs(exponents).max() * rng.choice([1, -1, 1, -1, 2])
            term.free[: self.count], term.odd[:] = self.draws.open | (exponents != 0), False
        return term

    def _exponential(self, parent: Wiring, users: Array) -> Wiring:
        """exp(w·product) takes over the slope that powers of the same inputs had, or part of it."""
        term, child = self._borrowed(parent, users), parent.copy()
        inner = term.values[: self.count] * self.features.smooth
        weight = inner @ parent.table[users[0], : self.count] / (inner @ inner or 1.0)
        term.values[-1] = weight * self.rng.uniform(0.5, 1.2) or self.rng.normal()
        child.table[users, : self.count] -= term.values[-1] * inner
        child.free[users, : self.count] |= inner != 0
        return with_factor(child, EXP, [term], users)

    def _logarithm(self, parent: Wiring, users: Array) -> Wiring:
        """log(w·product), with one power fixed at 1 since the others can scale."""
        term, child = self._borrowed(parent, users), parent.copy()
        inner = term.values[: self.count] * self.features.smooth
        inner[self.draws.open.argmax()] += not inner.any()
        lead = np.abs(inner).argmax()
        term.values[: self.count], term.odd[:], term.values[-1] = (
            inner / inner[lead],
            False,
            np.exp(2 * self.rng.normal()),
        )
        term.free[: self.count] = self.draws.open | (inner != 0)
        term.free[lead] = False
        if self.rng.random() < 0.35:  # as a divisor it must stay clear of zero
            logs = (term.values[: self.count, None] * self.draws.logs).sum(axis=0) * (side := self.rng.choice([-1, 1]))
            term.values[: self.count] *= side
            term.values[-1] = np.exp(min(300.0, self.rng.uniform(0.1, 0.5) * np.ptp(logs) - logs.min()))
            child.table[users, : self.count] *= np.abs(inner) < 0.2 * np.abs(inner).max()
            return with_factor(child, LOG, [term], users, -1.0)
        child.table[users, : self.count] *= inner == 0
        return with_factor(child, LOG, [term], users)

    def _logistic(self, parent: Wiring, users: Array) -> Wiring:
        """1 / (1 + w·exp(product)), the shape of saturation and of Planck's law."""
        inner, sign = self._borrowed(parent, users), self.rng.choice([-1.0, 1.0])
        inner.values[-1] = np.exp(self.rng.normal()) * (1 if sign < 0 else self.rng.choice([-1, 1]))
        child = with_factor(parent, POWER, [Term.constant(parent, sign)], users, -1.0)
        return with_factor(child, EXP, [inner], np.array([1]))
