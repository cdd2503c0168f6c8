"""A fitted wiring as the moves see it: its values and slopes row by row, and new terms drawn to suit it."""

from collections.abc import Sequence
from functools import cached_property, reduce
from random import Random

import numpy as np

from punn.kernels.blocks import TINY, Array
from punn.kernels.deep import OUTPUT
from punn.kernels.functions import EXP
from punn.kernels.screening import orthonormalise
from punn.networks.deep import UNUSED, Wiring
from punn.networks.product import log_magnitudes
from punn.search.batches import jacobian, outputs
from punn.search.editing import Term, anchors, constant_of, factors, features_used, size, takes_sign, with_terms
from punn.search.features import Features
from punn.search.hints import MOST_FACTORS, Hint, Hints, Powers
from punn.training.losses import Loss

TRIES = 6  # that a move makes of one kind of change
SMALL = 0.1  # a coefficient with which a new term changes the fit little, but has a slope
_SELDOM = 0.3  # the chance of a move's less usual way. All its other choices are even
_MOST_OPEN_FEATURES, _MOST_OPEN_WEIGHTS, _MOST_AXES = 12, 48, 8
_POWERS = (1, 1, 1, -1, -1, -1, 2, 2, -2, 0.5)  # of a random product's factors, the common ones more often
_LARGEST_SHARE = 0.7  # of a sum's anchor that a new term may take away


class Argument:
    """Terms for a new hidden sum, and what they add up to in each row."""

    def __init__(self, terms: list[Term], values: Array) -> None:
        self.terms, self.values, ordered = terms, values, np.sort(values)
        self.low, self.median, self.high = ordered[[0, len(ordered) // 2, -1]].tolist()
        self.span = self.high - self.low

    @cached_property
    def factors(self) -> Array:
        """Which features and sums its terms have."""
        return np.any([term.values[:-1] for term in self.terms], axis=0)

    def distance(self, centre: float, rank: int) -> float:
        """From `centre` to the row that is so many rows away from it."""
        return float(np.partition(np.abs(self.values - centre), rank)[rank])

    def scaled(self, slope: float) -> list[Term]:
        return [term.times(slope) for term in self.terms]


def opened(wiring: Wiring, features: Features, also: Array | None = None) -> Wiring:
    """With the exponents of its features free again, and those of the features in `also`."""
    result, count = wiring.copy(), len(features)
    result.free[:, :count] |= (wiring.table[:, :count] != 0) & ~features.centred
    if also is not None:
        result.free[factors(wiring).any(axis=1) | (len(wiring.owner) == 1), :count] |= also
    result.free[anchors(wiring)] = False
    return result


class Parent:
    """`bare` keeps new terms to the inputs themselves, without their shifts. `lent` are other formulas' arguments."""

    def __init__(
        self,
        wiring: Wiring,
        loss: Loss,
        features: Features,
        hints: Hints,
        random: Random,
        bare: bool,
        lent: Sequence[list[Term]] = (),
    ) -> None:
        self.wiring, self.features, self.random, self.bare, self.count = wiring, features, random, bare, len(features)
        self._hints, sample, self.lent = hints, hints.sample, lent
        self.tight = opened(wiring, features)
        self.outputs, self.spare_sums = wiring.terms_of(OUTPUT), int((wiring.kinds == UNUSED).sum())
        values = outputs(sample, [wiring], hidden=True)[0].T
        self.output, self.sums, exponential = values[0], values[1:], wiring.kinds[:, None] == EXP
        self._logs = np.vstack([sample.logs.T, np.where(exponential, self.sums, log_magnitudes(self.sums))])
        self._signs = np.vstack([sample.signs.T, np.where(exponential, 1.0, np.sign(self.sums))])
        self.basis = jacobian(sample, self.tight, loss)  # orthonormal, but for the residual, which comes last
        self.residual, length = self.basis[-1].copy(), np.linalg.norm(self.basis[-1])
        orthonormalise(self.basis)
        self.basis[-1] *= length
        # The wiring with a constant in every sum, and the slope of the output by each of its coefficients.
        self.probe = self.tight
        for owner in dict.fromkeys(wiring.owner.tolist()):
            if constant_of(wiring, owner) is None:
                self.probe = with_terms(self.probe, owner, Term.constant(wiring))
        coefficients = self.probe.copy()
        coefficients.free[:], coefficients.free[:, -1] = False, True
        self.slopes = jacobian(sample, coefficients, loss)[:-1]
        self.hints = self.hints_for(self.slopes, 2 * TRIES, constant_of(self.probe, OUTPUT))
        self.open = self._open_features()
        few = (size(wiring) + 1) * (self.open.sum() + 1) <= _MOST_OPEN_WEIGHTS
        self.loose = opened(wiring, features, self.open) if few else self.tight

    def coin(self) -> bool:
        return self.random.random() < 0.5

    def seldom(self) -> bool:
        return self.random.random() < _SELDOM

    def hints_for(self, bases: Array, count: int, constant: int | None = None) -> list[Hint]:
        return self._hints.best(bases, self.basis, count, self._sum_powers, bare=self.bare, constant=constant)

    @cached_property
    def _sum_powers(self) -> Powers:
        kinds = self.wiring.kinds
        choices = [
            (self.count + k, v, takes_sign(kinds[k], v))
            for k in (kinds != UNUSED).nonzero()[0]
            for v in (1.0, 2.0, -1.0)
        ]
        return Powers.of(choices, self._logs, self._signs)

    @cached_property
    def _merit(self) -> Array:
        """Of each feature: in use, then hinted at, then by chance."""
        hinted = np.any([np.zeros(self.count), *(hint.exponents[: self.count] for hint in self.hints[:TRIES])], axis=0)
        return 2.0 * features_used(self.wiring) + hinted + [self.random.random() for _ in range(self.count)]

    def _open_features(self) -> Array:
        """Those that a new term may take up gradually. Of many, only those of merit and a few others."""
        smooth = self.features.smooth & (self.features.bare | (not self.bare))
        if smooth.sum() <= _MOST_OPEN_FEATURES:
            return smooth
        wanted = np.clip((smooth & (self._merit >= 1)).sum() + 1, TRIES, _MOST_OPEN_FEATURES)
        return np.isin(np.arange(self.count), np.argsort(-self._merit * smooth)[:wanted])

    @cached_property
    def axes(self) -> list[int]:
        """The inputs that a function may be of, each as the feature to be linear in."""
        axes, source = self.features.axes, self.features.source
        merit = np.bincount(source, self._merit // 1)[source[axes]] + self._merit[axes] % 1
        return [int(f) for f in axes[np.argsort(-merit, kind="stable")[:_MOST_AXES]]]

    @cached_property
    def _pool(self) -> list[int]:
        return (self.open | (self.features.inputs & self.features.vanishes)).nonzero()[0].tolist()

    def values(self, term: Term) -> Array:
        used = term.values[:-1].nonzero()[0]
        sizes = term.values[-1] * np.exp(term.values[used] @ self._logs[used])
        return reduce(np.multiply, [self._signs[f] for f in term.odd.nonzero()[0].tolist()], sizes)

    def argument(self, *terms: Term) -> Argument:
        return Argument(list(terms), reduce(np.add, map(self.values, terms)))

    def linear_in(self, feature: int, coefficient: float = 1.0) -> Term:
        term = Term.constant(self.wiring, coefficient)
        term.values[feature], term.odd[feature] = 1.0, self.features.signed[feature]
        return term

    def times(self, term: Term, hint: Hint, loose: bool = True) -> Term:
        term.values[:-1] += hint.exponents
        term.odd[:] ^= hint.odd
        present = (term.values[: self.count] != 0) & ~self.features.centred
        term.free[: self.count], term.free[-1] = (present | self.open) if loose else present, True
        return term

    def random_term(self, coefficient: float = 0.0, loose: bool = True) -> Term:
        """A product of a few simple powers, or now and then of all the open features."""
        random, term, features = self.random, Term.constant(self.wiring, coefficient), self.features
        dense = loose and self.seldom()
        for f in (
            self._pool
            if dense
            else random.sample(self._pool, min(len(self._pool), random.randint(1, MOST_FACTORS + loose)))
        ):
            exponent = random.gauss() * self.open[f] if dense else random.choice(_POWERS)
            term.values[f] = abs(exponent) if features.vanishes[f] else exponent
            term.odd[f], term.free[f] = features.signed[f] and exponent % 2 == 1, exponent != 0
        term.free[: self.count] |= self.open & loose
        return term

    def tamed(self, term: Term, coefficient: float) -> Term:
        """With this coefficient, or less if that would let the term outweigh the 1 that it is taken from."""
        term.values[-1] = 1.0
        if coefficient < 0 or np.count_nonzero(term.odd):
            limit = _LARGEST_SHARE / max(TINY, np.abs(self.values(term)).max())
            coefficient = min(max(coefficient, -limit), limit)
        term.values[-1] = min(coefficient, 5.0)
        return term

    @cached_property
    def _interest(self) -> list[float]:
        squares = np.nan_to_num(self.residual**2 / np.mean(self.residual**2), posinf=0.0)
        return np.cumsum(squares + 0.5).tolist()

    def centre_and_width(self, argument: Argument) -> tuple[float, float]:
        """A value in a row that the fit misses, and its distance to another: from the next value to the furthest."""
        random, rows = self.random, len(argument.values)
        centre = float(argument.values[random.choices(range(rows), cum_weights=self._interest)[0]])
        rank = min(rows - 1, int(rows ** random.uniform(0.3, 1.0)))
        return centre, argument.distance(centre, rank) or argument.span
