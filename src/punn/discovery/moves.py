"""Growth moves: from one fitted wiring to starting points for slightly larger ones."""

from collections.abc import Iterator

import numpy as np

from punn.arrays import Array
from punn.discovery.editing import (
    MAX_SUMS,
    Term,
    anchors,
    factors,
    features_used,
    size,
    with_factor,
    with_terms,
    without_term,
)
from punn.discovery.features import Features
from punn.discovery.hints import Hint, Hints
from punn.discovery.sample import Sample
from punn.kernels.deep import EXP, LOG, OUTPUT, POWER
from punn.kernels.elementary import LOG_OF_ZERO
from punn.losses import Loss
from punn.networks.deep import UNUSED, Wiring

_MOST_OPEN_FEATURES, _MOST_OPEN_WEIGHTS = 12, 48
_ROOTS = (-1.0, -0.5, 0.5, -1.0, -2.0, 0.5, -1.0, -0.5)  # powers of a new sum, the common ones more often
_POWERS = np.array([1, 1, 1, -1, -1, -1, 2, 2, -2, 0.5])


class Moves:
    def __init__(self, features: Features, sample: Sample, rng: np.random.Generator) -> None:
        self.features, self.sample, self.rng = features, sample, rng
        self.hints, self.count = Hints(features, sample), len(features)
        self.empty = Wiring.empty(len(features), MAX_SUMS)
        self.inputs = np.array([item.kind == "input" for item in features.items])
        shifted_signed = np.roll(features.signed & self.inputs, 1) & ~self.inputs & ~features.indicator & ~features.wave
        self.bare = (
            features.smooth & ~shifted_signed | features.signed & self.inputs
        )  # signed inputs in place of their shifts
        self.open = features.smooth  # the features that a new term is free to take up
        self._logs = np.ascontiguousarray(sample.head(2048).logs.T)

    def constant(self) -> Wiring:
        return with_terms(self.empty, OUTPUT, Term.constant(self.empty))

    def line(self) -> Wiring:
        """The straight line, a standing candidate."""
        terms = [Term.constant(self.empty)]
        for f in (self.inputs | self.features.indicator).nonzero()[0]:
            terms.append(Term.constant(self.empty))
            terms[-1].values[f], terms[-1].odd[f] = 1.0, self.features.signed[f]
        return with_terms(self.empty, OUTPUT, *terms)

    def power_laws(self) -> list[Wiring]:
        """Single terms, from straight-line fits to the logarithms."""
        sample, results = self.sample.head(2048), [self.opened(self.constant(), self.features.smooth)]
        raw = self.inputs | self.features.indicator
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

    def dense(self, units: int) -> Wiring:
        """The papers' network: every unit may take up every input, and the output has a bias."""
        wiring = with_terms(self.empty, OUTPUT, *[Term.constant(self.empty)] * (units + 1))
        wiring.free[1:, : self.count] = self.features.smooth
        return wiring

    def smaller(self, parent: Wiring) -> list[Wiring]:
        """The wiring without each term in turn, free to make up for it."""
        wirings = (without_term(self.opened(parent), term) for term in range(len(parent.owner)))
        return [wiring for wiring in wirings if wiring and size(wiring) < size(parent)]

    def children(self, parent: Wiring, loss: Loss, *, deep: bool, bare: bool, grow: bool = True) -> list[Wiring]:
        """`bare` keeps to the inputs themselves, and `deep` allows new hidden sums."""
        probe, slopes, basis = self.hints.linearise(self.opened(parent), loss)
        hints = self.hints.best(slopes, basis, 10, bare=bare, constant=len(slopes) - 1)
        self._choose_open(parent, hints, bare)
        few = (size(parent) + 1) * (self.open.sum() + 1) <= _MOST_OPEN_WEIGHTS
        loose = self.opened(parent, self.open if few else None)
        results = [*self._hinted_changes(probe, hints), *self._redrawn(parent, loose, 0)]
        if grow:
            results += [*self._hinted_terms(parent, loose, probe, hints), *self._new_terms(loose)]
            results += self._redrawn(parent, loose, 1)
        if deep and grow and UNUSED in parent.kinds:
            outputs = probe.terms_of(OUTPUT)
            groups = [parent.terms_of(OUTPUT), *(parent.terms_of(OUTPUT)[:, None] if len(outputs) > 2 else ())]
            shares = slopes[outputs[:-1]] * probe.table[outputs[:-1], -1:]
            bases = np.array([shares.sum(axis=0), *shares][: len(groups)])
            results += self._new_factors(loose, groups, self.hints.best(bases, basis, 6, bare=bare))
        return results

    def _choose_open(self, parent: Wiring, hints: list[Hint], bare: bool) -> None:
        """With many inputs, only those in use, those hinted at and a few others."""
        self.open = smooth = self.bare if bare else self.features.smooth
        if smooth.sum() > _MOST_OPEN_FEATURES:
            merit = 2.0 * features_used(parent) + self.rng.random(self.count)
            merit += 1.0 * np.any([hint.exponents != 0 for hint in hints[:4]], axis=0) if hints else 0.0
            wanted = np.clip((smooth & (merit >= 1)).sum() + 1, 4, _MOST_OPEN_FEATURES)
            self.open = np.zeros(self.count, bool)
            self.open[np.argsort(-merit * smooth)[:wanted]] = True

    def opened(self, wiring: Wiring, also: Array | None = None) -> Wiring:
        """With the exponents of its features free again, and those of the features in `also`."""
        result = wiring.copy()
        result.free[:, : self.count] |= (wiring.table[:, : self.count] != 0) & ~self.features.wave
        if also is not None:
            varies = factors(wiring).any(axis=1) | (len(wiring.owner) == 1)
            result.free[varies, : self.count] |= also
        result.free[anchors(wiring)] = False
        return result

    def _times(self, term: Term, hint: Hint, loose: bool = True) -> Term:
        term.values[: self.count] += hint.exponents
        term.odd[: self.count] ^= hint.odd
        present = (term.values[: self.count] != 0) & ~self.features.wave
        term.free[: self.count], term.free[-1] = (present | self.open) if loose else present, True
        return term

    def _random_term(self, coefficient: float = 0.0) -> Term:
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

    def _tamed(self, term: Term, coefficient: float) -> Term:
        """With this coefficient, or less if that would let the term outweigh the 1 that it is taken from."""
        if coefficient < 0 or term.odd.any():
            used = term.values[: self.count].nonzero()[0]
            largest = (term.values[used, None] * self._logs[used]).sum(axis=0).max()
            limit = 0.7 * np.exp(-np.clip(largest, -300, 300))
            coefficient = min(max(coefficient, -limit), limit)
        term.values[-1] = min(coefficient, 5.0)
        return term

    def _hinted_changes(self, probe: Wiring, hints: list[Hint]) -> Iterator[Wiring]:
        """A term multiplied by a hint, in its own place."""
        real = (probe.table[:, -1] != 0).nonzero()[0]
        for hint in hints:
            if hint.base in real and probe.free[hint.base, -1]:
                child, term = probe.copy(), self._times(Term.of(probe, hint.base), hint)
                if probe.owner[hint.base] != OUTPUT:
                    self._tamed(term, term.values[-1])
                child.table[hint.base], child.free[hint.base], child.odd[hint.base] = term
                yield child.taking(real)

    def _hinted_terms(self, parent: Wiring, loose: Wiring, probe: Wiring, hints: list[Hint]) -> Iterator[Wiring]:
        for rank, hint in enumerate(hints):
            owner = int(probe.owner[hint.base])
            for base, free in [(loose, True), (self.opened(parent), False)][: 2 if rank < 4 else 1]:
                term = self._times(Term.of(probe, hint.base), hint, free)
                term.values[-1] = 0.0
                yield with_terms(base, owner, term if owner == OUTPUT else self._tamed(term, hint.coefficient))

    def _new_terms(self, parent: Wiring) -> Iterator[Wiring]:
        """A constant, a term split in two, or a random term, in any of the sums."""
        rng, outputs = self.rng, parent.terms_of(OUTPUT)
        if factors(parent)[outputs].any(axis=1).all():
            yield with_terms(parent, OUTPUT, Term.constant(parent))
        for term in np.resize(rng.permutation((~anchors(parent)).nonzero()[0]), 8):
            child, offset = parent.copy(), 0.5 * rng.normal(size=self.count) * self.open
            child.free[term, : self.count] |= self.open
            child.table[term, -1] /= 2
            twin = Term.of(child, term)
            child.table[term, : self.count] -= offset
            twin.values[: self.count] += offset
            yield with_terms(child, int(parent.owner[term]), twin)
        for owner in np.unique(parent.owner).tolist():
            for _ in range(6):
                term = self._random_term()
                if owner == OUTPUT and rng.random() < 0.5:  # with the factors of another term
                    other = Term.of(parent, rng.choice(outputs))
                    term.values[self.count : -1], term.odd[self.count :] = (
                        other.values[self.count : -1],
                        other.odd[self.count :],
                    )
                yield with_terms(parent, owner, term if owner == OUTPUT else self._tamed(term, rng.normal() * 0.3))

    def _redrawn(self, parent: Wiring, loose: Wiring, extra: int) -> Iterator[Wiring]:
        """Fresh draws of a plain sum; a deep wiring with its powers set free or changed."""
        if (parent.kinds == UNUSED).all():
            for _ in range(3 if size(parent) < 6 else 0):
                yield with_terms(self.empty, OUTPUT, *(self._random_term() for _ in range(size(parent) + extra)))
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

    def _new_factors(self, parent: Wiring, groups: list[Array], hints: list[Hint]) -> Iterator[Wiring]:
        """Multiply all the output terms, or one, by (1 + product)^u, exp(product) or log(product)."""
        rng = self.rng

        def group() -> Array:
            return groups[0 if rng.random() < 0.6 else rng.integers(len(groups))]

        def strength() -> float:
            return float(rng.choice([-1.0, 1.0]) * np.exp(rng.normal()))

        for rank, hint in enumerate(hints):
            for k, root in enumerate(_ROOTS[:3] + _ROOTS[4:5] if rank < 3 else rng.choice(_ROOTS, 2)):
                term = self._tamed(self._times(Term.constant(parent), hint), hint.coefficient / root)
                yield with_factor(parent, POWER, [term], groups[hint.base], root, fitted=k == 0 and rank % 2 == 1)
            term = self._times(Term.constant(parent, np.clip(hint.coefficient, -2, 2)), hint)
            yield with_factor(parent, EXP, [term], groups[hint.base])
        for k, root in enumerate(_ROOTS * 3):
            terms = [self._tamed(self._random_term(), strength() / (1 + (k >= 16))) for _ in range(1 + (k >= 16))]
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
        term, rng = self._random_term(), self.rng
        exponents = parent.table[users[0], : self.count] * self.features.smooth
        exponents = exponents * (rng.random(self.count) < 0.8)
        if rng.random() < 0.5:  # exponents that are far from whole are standing in for something else
            exponents = exponents * (np.abs(exponents - np.rint(exponents)) > 0.05)
        if exponents.any() and rng.random() < 0.7:
            term.values[: self.count] = exponents / np.abs(exponents).max() * rng.choice([1, -1, 1, -1, 2])
            term.free[: self.count], term.odd[:] = self.open | (exponents != 0), False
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
        inner[self.open.argmax()] += not inner.any()
        lead = np.abs(inner).argmax()
        term.values[: self.count], term.odd[:], term.values[-1] = (
            inner / inner[lead],
            False,
            np.exp(2 * self.rng.normal()),
        )
        term.free[: self.count] = self.open | (inner != 0)
        term.free[lead] = False
        if self.rng.random() < 0.35:  # as a divisor it must stay clear of zero
            logs = (term.values[: self.count, None] * self._logs).sum(axis=0) * (side := self.rng.choice([-1, 1]))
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
