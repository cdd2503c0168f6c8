"""New terms for the growth moves: at random or from a hint, in the features that are open to them."""

import numpy as np

from punn.networks.deep import Wiring
from punn.search.editing import MAX_SUMS, Term, features_used
from punn.search.features import Features
from punn.search.hints import Hint
from punn.search.sample import Sample

_MOST_OPEN_FEATURES = 12
_POWERS = np.array([1, 1, 1, -1, -1, -1, 2, 2, -2, 0.5])


class TermDraws:
    def __init__(self, features: Features, sample: Sample, rng: np.random.Generator) -> None:
        self.features, self.rng, self.count = features, rng, len(features)
        self.empty = Wiring.empty(len(features), MAX_SUMS)
        self.inputs, self.bare = features.inputs, features.bare
        self.open = features.smooth  # the features that a new term is free to take up
        self.logs = np.ascontiguousarray(sample.head(2048).logs.T)

    def choose_open(self, parent: Wiring, hints: list[Hint], bare: bool) -> None:
        """With many inputs, only those in use, those hinted at and a few others."""
        self.open = smooth = self.bare if bare else self.features.smooth
        if smooth.sum() > _MOST_OPEN_FEATURES:
            merit = 2.0 * features_used(parent) + self.rng.random(self.count)
            merit += 1.0 * np.any([hint.exponents != 0 for hint in hints[:4]], axis=0) if hints else 0.0
            wanted = np.clip((smooth & (merit >= 1)).sum() + 1, 4, _MOST_OPEN_FEATURES)
            self.open = np.zeros(self.count, bool)
            self.open[np.argsort(-merit * smooth)[:wanted]] = True

    def times(self, term: Term, hint: Hint, loose: bool = True) -> Term:
        term.values[: self.count] += hint.exponents
        term.odd[: self.count] ^= hint.odd
        present = (term.values[: self.count] != 0) & ~self.features.wave
        term.free[: self.count], term.free[-1] = (present | self.open) if loose else present, True
        return term

    def random_term(self, coefficient: float = 0.0) -> Term:
        """A product of a few simple powers, or now and then of all the open features."""
        rng, term = self.rng, Term.constant(self.empty, coefficient)
        pool = (self.open | (self.inputs & self.features.vanishes)).nonzero()[0]
        if rng.random() < 0.3:
            exponents = rng.normal(size=len(pool)) * self.open[pool]
        else:
            exponents = _POWERS[rng.integers(len(_POWERS), size=len(pool))]
            exponents[rng.permutation(len(pool))[rng.integers(1, 5) :]] = 0.0
        term.values[pool] = np.where(self.features.vanishes[pool], np.abs(exponents), exponents)
        term.odd[pool] = self.features.signed[pool] & (exponents % 2 == 1)
        term.free[pool] = self.open[pool] | (exponents != 0)
        return term

    def tamed(self, term: Term, coefficient: float) -> Term:
        """With this coefficient, or less if that would let the term outweigh the 1 that it is taken from."""
        if coefficient < 0 or term.odd.any():
            used = term.values[: self.count].nonzero()[0]
            largest = (term.values[used, None] * self.logs[used]).sum(axis=0).max()
            limit = 0.7 * np.exp(-np.clip(largest, -300, 300))
            coefficient = min(max(coefficient, -limit), limit)
        term.values[-1] = min(coefficient, 5.0)
        return term
