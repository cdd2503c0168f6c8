"""What would explain a fit's residuals, found without fitting it: products of simple powers, and waves."""

from typing import NamedTuple

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.screening import product_gains
from punn.search.editing import MAX_SUMS
from punn.search.features import Features
from punn.search.sample import Sample

MOST_FACTORS = 3  # of a new product
_BEAM, _MOST_SIGNS = 6, 12
_WHOLE: tuple[float, ...] = (1, 2, 3)  # the powers that any input may have
_CELLS, _OVERSAMPLING = 128, 4  # of the grid on which waves are sought; it shows a quarter as many cycles


class Hint(NamedTuple):
    """Base `base` times the factors to these powers, times `coefficient`, is worth adding to the output."""

    base: int
    exponents: Array
    odd: Array
    coefficient: float


class Powers(NamedTuple):
    """Simple powers of some factors, with their values row by row."""

    factors: Array
    exponents: Array
    odd: Array
    values: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, choices: list[tuple[int, float, bool]], logs: Array, signs: Array) -> "Powers":
        table = np.reshape(choices, (-1, 3))
        factors, exponents, odd = table[:, 0].astype(int), table[:, 1], table[:, 2].astype(bool)
        return cls(
            factors,
            exponents,
            odd,
            np.exp(exponents[:, None] * logs[factors]) * np.where(odd[:, None], signs[factors], 1),
        )


class Hints:
    """A beam search over products of up to three factors, scored against the linearised fit."""

    def __init__(self, features: Features, sample: Sample) -> None:
        self.sample, self.size, self.moved = sample, len(features) + MAX_SUMS, features.moved & ~features.centred
        self.signed = np.intersect1d(features.signed.nonzero()[0], features.axes)[:_MOST_SIGNS]
        choices = []
        for f, signed in enumerate(features.signed):
            powers = (1, -1) if features.indicator[f] else (*_WHOLE, 0.5, -1, -2)
            if features.vanishes[f]:
                powers = _WHOLE if features.centred[f] else (*_WHOLE, -1, -2, 0) if signed else (*_WHOLE, 0.5)
            choices += [(f, v, signed and (v == 0 or v % 2 == 1)) for v in powers]
        self.powers = Powers.of(choices, sample.logs.T, sample.signs.T)

    def _sign_patterns(self, base: int, row: Array, residual: Array) -> list[tuple[Hint, Array]]:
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
        for pattern in np.argsort(-np.abs(spectrum), kind="stable")[:_BEAM]:
            chosen, odd = (pattern >> np.arange(count)) % 2 == 1, np.zeros(self.size, bool)
            odd[self.signed[chosen]] = True
            product = np.exp(self.sample.logs[:, self.signed[chosen]].sum(axis=1)) * signs[chosen].prod(axis=0)
            results.append((Hint(base, odd * 1.0, odd, 0.0), row * product))
        return results

    def best(
        self, bases: Array, basis: Array, count: int, sums: Powers, *, bare: bool, constant: int | None = None
    ) -> list[Hint]:
        """`sums` are further factors. `bare` leaves out shifted inputs. `constant` is the base that is the output's."""
        usable = ~self.moved[self.powers.factors] if bare else slice(None)
        powers = Powers(*(np.concatenate([own[usable], more]) for own, more in zip(self.powers, sums, strict=True)))
        beam = [Hint(base, np.zeros(self.size), np.zeros(self.size, bool), 0.0) for base in range(len(bases))]
        found: dict[tuple[int, bytes, bytes], tuple[float, Hint]] = {}
        patterns = [] if constant is None else self._sign_patterns(constant, bases[constant], basis[-1])
        beam, bases = beam + [hint for hint, _ in patterns], np.vstack([bases, *(row for _, row in patterns)])
        for depth in range(MOST_FACTORS):
            gains, coefficients = np.empty((2, len(bases), len(powers.values)))
            product_gains(bases, powers.values, basis, gains, coefficients)
            kept: list[tuple[Hint, int, int]] = []
            for flat in np.argsort(-gains, axis=None, kind="stable")[: _BEAM**2].tolist():
                b, f = divmod(flat, len(powers.values))
                hint = Hint(beam[b].base, beam[b].exponents.copy(), beam[b].odd.copy(), coefficients[b, f])
                hint.exponents[powers.factors[f]] += powers.exponents[f]
                hint.odd[powers.factors[f]] ^= powers.odd[f]
                key = (hint.base, np.sign(hint.exponents).tobytes(), hint.odd.tobytes())
                if key not in found and gains[b, f] > 0:
                    found[key] = gains[b, f] * 0.9**depth, hint
                    kept.append((hint, b, f))
                if len(kept) == _BEAM:
                    break
            if not kept:
                break
            beam, bases = [hint for hint, _, _ in kept], np.array([bases[b] * powers.values[f] for _, b, f in kept])
        ranked = [hint for _, hint in sorted(found.values(), key=lambda entry: -entry[0])[:count]]
        return ranked + [hint for hint, _ in patterns]


def wave_hints(bases: Array, arguments: Array, residual: Array, count: int) -> list[tuple[int, int, float]]:
    """The strongest waves in the residual, each as (base that it multiplies, argument, cycles across its range)."""
    low, span = arguments.min(axis=1, keepdims=True), np.ptp(arguments, axis=1, keepdims=True)
    cells = np.rint((arguments - low) / span * (_CELLS - 1)).astype(int) + _CELLS * np.arange(len(arguments))[:, None]
    pulls = np.nan_to_num(bases * residual / np.linalg.norm(bases, axis=1, keepdims=True))
    grids = np.array(
        [np.bincount(cells.ravel(), np.tile(pull, len(arguments)), _CELLS * len(arguments)) for pull in pulls]
    )
    heights = np.abs(np.fft.rfft(grids.reshape(-1, _CELLS), _OVERSAMPLING * _CELLS)[:, 1:_CELLS])
    strongest = np.argsort(-heights.max(axis=1), kind="stable")[:count]
    return [(*divmod(int(k), len(arguments)), (1 + heights[k].argmax()) / _OVERSAMPLING) for k in strongest]
