"""Products of simple powers that would explain a fit's residuals, found without fitting them."""

from typing import NamedTuple

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.screening import orthonormalise, product_gains
from punn.networks.deep import Wiring
from punn.search.batches import BatchFitter, jacobian
from punn.search.editing import Term, with_terms
from punn.search.features import Features
from punn.search.sample import Sample
from punn.training.losses import Loss

_ROWS, _BEAM, _DEPTH = 512, 6, 3
_MOST_SIGNS, _PATTERNS = 12, 4


class Hint(NamedTuple):
    """Base `base` times the features to these powers, times `coefficient`, is worth adding to the output."""

    base: int
    exponents: Array
    odd: Array
    coefficient: float


class Hints:
    """A beam search over products of up to three factors, scored against the linearised fit."""

    def __init__(self, features: Features, fitter: BatchFitter, sample: Sample) -> None:
        self.fitter, self.sample, self.size = fitter, sample.head(_ROWS), len(features)
        self.signed = (features.signed & ~features.wave).nonzero()[0][:_MOST_SIGNS]
        choices = []
        for f, item in enumerate(features.items):
            powers: tuple[float, ...] = {"indicator": (1, -1), "wave": (1, 2)}.get(item.kind) or (1, 2, 3, 0.5, -1, -2)
            if item.kind == "input" and item.vanishes:
                powers = (1, 2, 3, -1, 0) if item.signed else (1, 2, 3, 0.5)
            choices += [(f, v, item.signed and (v == 0 or v % 2 == 1)) for v in powers]
        self.features, self.powers, self.odd = (np.array(part) for part in zip(*choices, strict=True))
        self.elaborate = np.array([features.items[f].kind in ("wave", "shifted") for f in self.features])
        with np.errstate(all="ignore"):
            sizes = np.exp(self.powers[:, None] * self.sample.logs.T[self.features])
            self.factors = np.ascontiguousarray(
                sizes * np.where(self.odd[:, None], self.sample.signs.T[self.features], 1)
            )

    def linearise(self, wiring: Wiring, loss: Loss) -> tuple[Wiring, Array, Array]:
        """The wiring with a zero constant added to each sum that has no anchor, the derivative of the output
        by each of its coefficients, and an orthonormal basis of the fit's Jacobian and residual."""
        basis = jacobian(self.sample, wiring, loss)
        length = np.linalg.norm(basis[-1])
        orthonormalise(basis)
        basis[-1] *= length
        for owner in np.unique(wiring.owner).tolist():
            if owner == OUTPUT or wiring.kinds[owner] != POWER:
                wiring = with_terms(wiring, owner, Term.constant(wiring))
        probe = wiring.copy()
        probe.free[:] = False
        probe.free[:, -1] = True
        return wiring, jacobian(self.sample, probe, loss)[:-1], basis

    def sign_patterns(self, base: int, row: Array, residual: Array) -> list[tuple[Hint, Array]]:
        """Products of inputs whose joint sign follows the residual, by a Walsh-Hadamard transform.

        The beam cannot find x·y·z one factor at a time, since no part of it correlates with anything.
        """
        count, results = len(self.signed), []
        if count < 2:
            return []
        signs = self.sample.signs.T[self.signed]
        spectrum = np.bincount((signs < 0).T @ 2 ** np.arange(count), row * residual, 2**count)
        for bit in range(count):
            plus, minus = spectrum.reshape(-1, 2, 2**bit).swapaxes(0, 1)
            spectrum = np.stack([plus + minus, plus - minus], axis=1).ravel()
        for pattern in np.argsort(-np.abs(spectrum), kind="stable")[:_PATTERNS]:
            chosen = (pattern >> np.arange(count)) % 2 == 1
            odd = np.isin(np.arange(self.size), self.signed[chosen])
            product = np.exp(self.sample.logs[:, odd].sum(axis=1)) * signs[chosen].prod(axis=0)
            results.append((Hint(base, odd * 1.0, odd, 0.0), row * product))
        return results

    def best(self, bases: Array, basis: Array, count: int, *, bare: bool, constant: int | None = None) -> list[Hint]:
        """`bare` leaves out waves and shifted inputs. `constant` is the base that is the output's constant."""
        beam = [Hint(base, np.zeros(self.size), np.zeros(self.size, bool), 0.0) for base in range(len(bases))]
        found: dict[tuple[int, bytes, bytes], tuple[float, Hint]] = {}
        patterns = [] if constant is None else self.sign_patterns(constant, bases[constant], basis[-1])
        beam, bases = beam + [hint for hint, _ in patterns], np.vstack([bases, *(row for _, row in patterns)])
        for depth in range(_DEPTH):
            gains, coefficients = np.empty((2, len(bases), len(self.factors)))
            product_gains(bases, self.factors, basis, gains, coefficients)
            gains[:, self.elaborate & bare] = 0.0
            self.fitter.work += 1e-4 + 6e-11 * gains.size * basis.size
            kept: list[tuple[Hint, int, int]] = []
            for flat in np.argsort(-gains, axis=None, kind="stable")[: 4 * _BEAM].tolist():
                b, f = divmod(flat, len(self.factors))
                hint = Hint(beam[b].base, beam[b].exponents.copy(), beam[b].odd.copy(), coefficients[b, f])
                hint.exponents[self.features[f]] += self.powers[f]
                hint.odd[self.features[f]] ^= self.odd[f]
                key = (hint.base, np.sign(hint.exponents).tobytes(), hint.odd.tobytes())
                if key not in found and gains[b, f] > 0 and len(kept) < _BEAM:
                    found[key] = gains[b, f] * 0.9**depth, hint
                    kept.append((hint, b, f))
            if not kept:
                break
            beam, bases = ([hint for hint, _, _ in kept], np.array([bases[b] * self.factors[f] for _, b, f in kept]))
        ranked = [hint for _, hint in sorted(found.values(), key=lambda entry: -entry[0])[:count]]
        return ranked + [hint for hint, _ in patterns]
