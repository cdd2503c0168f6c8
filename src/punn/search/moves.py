"""Growth moves: from one fitted wiring to starting points for slightly larger ones."""

from collections.abc import Iterator

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.elementary import LOG_OF_ZERO
from punn.networks.deep import UNUSED, Wiring
from punn.search.batches import BatchFitter
from punn.search.drawing import TermDraws
from punn.search.editing import Term, anchors, factors, size, sum_of_products, with_terms, without_term
from punn.search.factor_moves import FactorMoves
from punn.search.features import Features
from punn.search.hints import Hint, Hints
from punn.search.sample import Sample
from punn.training.losses import Loss

_MOST_OPEN_WEIGHTS = 48


class Moves:
    def __init__(self, features: Features, fitter: BatchFitter, sample: Sample, rng: np.random.Generator) -> None:
        self.features, self.sample, self.rng = features, sample, rng
        self.hints, self.count = Hints(features, fitter, sample), len(features)
        self.draws = TermDraws(features, sample, rng)
        self.empty, self.factor_moves = self.draws.empty, FactorMoves(self.draws)

    def constant(self) -> Wiring:
        return with_terms(self.empty, OUTPUT, Term.constant(self.empty))

    def line(self) -> Wiring:
        """The straight line, a standing candidate."""
        terms = [Term.constant(self.empty)]
        for f in (self.draws.inputs | self.features.indicator).nonzero()[0]:
            terms.append(Term.constant(self.empty))
            terms[-1].values[f], terms[-1].odd[f] = 1.0, self.features.signed[f]
        return with_terms(self.empty, OUTPUT, *terms)

    def power_laws(self) -> list[Wiring]:
        """Single terms, from straight-line fits to the logarithms."""
        sample, results = self.sample.head(2048), [self.opened(self.constant(), self.features.smooth)]
        raw = self.draws.inputs | self.features.indicator
        for chosen in (self.features.smooth, raw) if self.features.vanishes[raw].any() else (raw,):
            rows = (sample.logs[:, chosen] > LOG_OF_ZERO / 2).all(axis=1) & (sample.target != 0)
            design = np.column_stack([sample.logs[rows][:, chosen], np.ones(rows.sum())])
            size = np.abs(sample.target[rows])
            for weights in (np.ones(len(size)), np.minimum(size, 1.0)) if rows.sum() > chosen.sum() else ():
                term = Term.constant(self.empty)
                slopes = np.linalg.lstsq(design * weights[:, None], np.log(size) * weights, rcond=1e-8)[0][:-1]
                slopes[self.features.vanishes[chosen] & (np.abs(slopes) < 0.25)] = 0.0
                term.values[: self.count][chosen] = slopes
                term.free[: self.count] = (term.values[: self.count] != 0) | (chosen & self.features.smooth)
                term.odd[: self.count] = self.features.signed & (np.rint(term.values[: self.count]) % 2 == 1)
                results.append(with_terms(self.empty, OUTPUT, term))
        return results

    def dense(self, exponents: Array, chosen: Array) -> Wiring:
        """The papers' network on the chosen features. A signed input keeps its sign where its power is nearest odd."""
        table = np.zeros((len(exponents), self.count))
        table[:, chosen] = exponents
        absent = ~chosen | (self.features.vanishes & (np.abs(table) < 0.25))
        return sum_of_products(table * ~absent, ~absent, self.features.signed, np.zeros(len(table) + 1))

    def smaller(self, parent: Wiring) -> list[Wiring]:
        """The wiring without each term in turn, free to make up for it."""
        wirings = (without_term(self.opened(parent), term) for term in range(len(parent.owner)))
        return [wiring for wiring in wirings if wiring and size(wiring) < size(parent)]

    def children(self, parent: Wiring, loss: Loss, *, deep: bool, bare: bool, grow: bool = True) -> list[Wiring]:
        """`bare` keeps to the inputs themselves, and `deep` allows new hidden sums."""
        probe, slopes, basis = self.hints.linearise(self.opened(parent), loss)
        hints = self.hints.best(slopes, basis, 10, bare=bare, constant=len(slopes) - 1)
        self.draws.choose_open(parent, hints, bare)
        few = (size(parent) + 1) * (self.draws.open.sum() + 1) <= _MOST_OPEN_WEIGHTS
        loose = self.opened(parent, self.draws.open if few else None)
        results = [*self._hinted_changes(probe, hints), *self._redrawn(parent, loose, 0)]
        if grow:
            results += [*self._hinted_terms(parent, loose, probe, hints), *self._new_terms(loose)]
            results += self._redrawn(parent, loose, 1)
        if deep and grow and UNUSED in parent.kinds:
            outputs = probe.terms_of(OUTPUT)
            groups = [parent.terms_of(OUTPUT), *(parent.terms_of(OUTPUT)[:, None] if len(outputs) > 2 else ())]
            shares = slopes[outputs[:-1]] * probe.table[outputs[:-1], -1:]
            bases = np.array([shares.sum(axis=0), *shares][: len(groups)])
            results += self.factor_moves.children(loose, groups, self.hints.best(bases, basis, 6, bare=bare))
        return results

    def opened(self, wiring: Wiring, also: Array | None = None) -> Wiring:
        """With the exponents of its features free again, and those of the features in `also`."""
        result = wiring.copy()
        result.free[:, : self.count] |= (wiring.table[:, : self.count] != 0) & ~self.features.wave
        if also is not None:
            varies = factors(wiring).any(axis=1) | (len(wiring.owner) == 1)
            result.free[varies, : self.count] |= also
        result.free[anchors(wiring)] = False
        return result

    def _hinted_changes(self, probe: Wiring, hints: list[Hint]) -> Iterator[Wiring]:
        """A term multiplied by a hint, in its own place."""
        real = (probe.table[:, -1] != 0).nonzero()[0]
        for hint in hints:
            if hint.base in real and probe.free[hint.base, -1]:
                child, term = probe.copy(), self.draws.times(Term.of(probe, hint.base), hint)
                if probe.owner[hint.base] != OUTPUT:
                    self.draws.tamed(term, term.values[-1])
                child.table[hint.base], child.free[hint.base], child.odd[hint.base] = term
                yield child.taking(real)

    def _hinted_terms(self, parent: Wiring, loose: Wiring, probe: Wiring, hints: list[Hint]) -> Iterator[Wiring]:
        for rank, hint in enumerate(hints):
            owner = int(probe.owner[hint.base])
            for base, free in [(loose, True), (self.opened(parent), False)][: 2 if rank < 4 else 1]:
                term = self.draws.times(Term.of(probe, hint.base), hint, free)
                term.values[-1] = 0.0
                yield with_terms(base, owner, term if owner == OUTPUT else self.draws.tamed(term, hint.coefficient))

    def _new_terms(self, parent: Wiring) -> Iterator[Wiring]:
        """A constant, a term split in two, or a random term, in any of the sums."""
        rng, outputs = self.rng, parent.terms_of(OUTPUT)
        if factors(parent)[outputs].any(axis=1).all():
            yield with_terms(parent, OUTPUT, Term.constant(parent))
        for term in np.resize(rng.permutation((~anchors(parent)).nonzero()[0]), 8):
            child, offset = parent.copy(), 0.5 * rng.normal(size=self.count) * self.draws.open
            child.free[term, : self.count] |= self.draws.open
            child.table[term, -1] /= 2
            twin = Term.of(child, term)
            child.table[term, : self.count] -= offset
            twin.values[: self.count] += offset
            yield with_terms(child, int(parent.owner[term]), twin)
        for owner in np.unique(parent.owner).tolist():
            for _ in range(6):
                term = self.draws.random_term()
                if owner == OUTPUT and rng.random() < 0.5:  # with the factors of another term
                    other = Term.of(parent, rng.choice(outputs))
                    term.values[self.count : -1], term.odd[self.count :] = (
                        other.values[self.count : -1],
                        other.odd[self.count :],
                    )
                yield with_terms(parent, owner, term if owner == OUTPUT else self.draws.tamed(term, rng.normal() * 0.3))

    def _redrawn(self, parent: Wiring, loose: Wiring, extra: int) -> Iterator[Wiring]:
        """Fresh draws of a plain sum; a deep wiring with its powers set free or changed."""
        if (parent.kinds == UNUSED).all():
            for _ in range(3 if size(parent) < 6 else 0):
                yield with_terms(self.empty, OUTPUT, *(self.draws.random_term() for _ in range(size(parent) + extra)))
            return
        for node in (parent.kinds == POWER).nonzero()[0] if not extra else ():
            column = self.count + node
            users = factors(parent)[:, column]
            for exponent in (-2.0, -1.0, -0.5, 0.5, 2.0, None):
                child = loose.copy()
                child.free[users, column] = exponent is None
                if exponent is not None:
                    child.table[users, column], child.odd[users, column] = exponent, exponent % 2 == 1
                yield child
            for term in parent.terms_of(OUTPUT) if len(parent.terms_of(OUTPUT)) > 1 else ():
                child = loose.copy()
                child.table[term, column] = 0.0 if users[term] else parent.table[users, column][0]
                child.odd[term, column], child.free[term, column] = (child.table[term, column] % 2 == 1, users[term])
                yield child
