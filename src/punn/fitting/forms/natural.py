"""Of the parameter values that give one curve, the ones that a person would write."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product

import numpy as np

from punn.evidence.noise import EXACT
from punn.fitting.forms.optimum import Landscape
from punn.fitting.forms.roles import Role, blocks_in, roles_in
from punn.formula.calculus import derivative
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, input_names, leaf, leaves, walk
from punn.kernels.blocks import Array
from punn.trainers.marquardt import ROUGHLY
from punn.training.losses import Loss

_MOST_SIGNS, _MOST_TURNS = 3, 30  # that change together; and rounds of changes
_SAME_LOSS = 1e-7

Swap = tuple[list[int], list[int]]


class Symmetries:
    """Changes of sign, half turns of a phase, and swaps of like parts. Each is tried, and counts if the loss stays."""

    def __init__(self, landscape: Landscape, loss: Loss, guess: Mapping[str, float]) -> None:
        self.landscape, self.loss, self.guess, self.names = landscape, loss, guess, landscape.names
        form, self.linear = landscape.form, landscape.shape.linear
        searched = [name for name, linear in zip(self.names, self.linear, strict=True) if not linear]
        self.roles = {role.name: role for role in roles_in(form, set(self.names) - set(searched))}
        blocks = [[*map(self.names.index, block)] for block in blocks_in(form, [*self.roles.values()], searched)]
        self.blocks = blocks + [[k] for k in map(self.names.index, searched) if [k] not in blocks]
        self.swaps: list[Swap] = [
            (a, b) for a, b in combinations(self.blocks, 2) if len(a) == len(b) and not {*a} & {*b}
        ]
        self.phases = [role for role in self.roles.values() if role.kind == "phase"]
        differences = [node for node in walk(form) if node.op == "add" and not input_names(node)]
        self._differences = Evaluator(differences, (), self.names)
        slopes = [derivative(_argument(role), leaf("parameter", role.name)) for role in self.phases]
        self._phase_slopes = Evaluator(slopes, landscape.rows.columns, self.names)

    def natural(self, values: Array) -> Array:
        for _ in range(_MOST_TURNS):
            values = self._wrapped(values)
            options = [
                values,
                *map(self._wrapped, self._alike(values, [*self._turned(values), *self._swapped(values)])),
            ]
            keys = [self._oddness(each) for each in options]
            if keys[0] == min(keys):
                break
            values = options[keys.index(min(keys))]
        return values

    def other_meanings(self, values: Array) -> Iterator[tuple[list[str], Array]]:
        """Swaps within one term, which give the same curve but leave each parameter its name's meaning no longer."""
        form = self.landscape.form
        terms = [set(leaves("parameter", term)) for term in (form.args if form.op == "add" else (form,))]
        for (a, b), swapped in zip(self.swaps, self._swapped(values), strict=True):
            names = [self.names[k] for k in sorted(a + b)]
            shared = all(leaves("parameter", role.site) != names for role in self.roles.values())
            if shared and any(term >= {*names} for term in terms) and not np.allclose(values[a], values[b], ROUGHLY, 0):
                yield from ((names, other) for other in self._alike(values, [swapped]))

    def _alike(self, values: Array, trials: list[Array]) -> list[Array]:
        landscape = self.landscape
        solved, (own, *losses) = landscape.solved(np.array([values, *trials]), self.loss)
        if not np.isfinite(own):
            return []
        rounding = EXACT * self.loss.unit(landscape.rows.size)
        inside = (solved == solved.clip(*landscape.bounds))[1:].all(axis=1)
        same = np.abs(np.array(losses) - own) <= _SAME_LOSS * own + rounding * (rounding + 2 * np.sqrt(own))
        return list(solved[1:][same & inside])

    def _turned(self, values: Array) -> Iterator[Array]:
        periods = self._periods(values)
        for block in self.blocks:
            signs = [chosen for count in range(_MOST_SIGNS + 1) for chosen in combinations(block, count)]
            turns = [np.zeros(len(values)), *(periods / 2 * (np.arange(len(values)) == k) for k in block if periods[k])]
            for chosen, turn in product(signs, turns):
                yield np.where(np.isin(np.arange(len(values)), chosen), -values, values) + turn

    def _swapped(self, values: Array) -> Iterator[Array]:
        for a, b in self.swaps:
            swapped = values.copy()
            swapped[a], swapped[b] = values[b], values[a]
            yield swapped

    def _periods(self, values: Array) -> Array:
        """The change in each phase that turns its wave once. It is 0 for other parameters."""
        periods, slopes = np.zeros(len(values)), self._phase_slopes(self.landscape.rows.X[:1], values[None])[0, :, 0]
        for role, slope in zip(self.phases, slopes, strict=True):
            periods[self.names.index(role.name)] = role.reach / abs(slope) if 0 < abs(slope) < np.inf else 0.0
        return periods

    def _wrapped(self, values: Array) -> Array:
        """A phase comes within half a turn of 0. A time of zero phase comes into the first turn of the data."""
        wrapped, periods, (low, high) = values.copy(), self._periods(values), self.landscape.bounds
        for role in self.phases:
            k = self.names.index(role.name)
            starts = [
                c.low + periods[k] / 2 for c in self.landscape.rows.columns if leaf("input", c.name) == role.against
            ]
            middle = self.guess.get(role.name, starts[0] if starts else 0.0)
            wrapped[k] -= periods[k] * np.rint((values[k] - middle) / periods[k]) if periods[k] else 0.0
        wrapped = np.where((low <= wrapped) & (wrapped <= high), wrapped, values)
        return next(iter(self._alike(values, [wrapped])), values) if (wrapped != values).any() else values

    def _oddness(self, values: Array) -> tuple[float, ...]:
        """In order: far from the guess; negative rates, then amplitudes, then differences; parts out of order."""
        kinds = [self.roles[name].kind if name in self.roles else "" for name in self.names]
        negative = (values < 0) & (np.array(kinds) != "phase")
        guessed = [(values[self.names.index(name)], wish) for name, wish in self.guess.items()]
        far = sum(abs(value - wish) / (abs(value) + abs(wish) or 1.0) for value, wish in guessed)
        differences = self._differences(np.empty((1, 0)), values[None]) < 0
        keys = np.where(np.array(kinds) == "frequency", self.landscape.coordinates.to_inner(values[None])[0], values)
        leads = [(a[place], b[place]) for a, b in self.swaps for place in [_lead([kinds[k] for k in a])]]
        disorder = sum(
            keys[min(pair)] > keys[max(pair)] for pair in leads if len(pair) == 2 and kinds[pair[0]] == kinds[pair[1]]
        )
        return round(far, 3), negative[~self.linear].sum(), negative.sum(), differences.sum(), disorder


def _lead(kinds: list[str]) -> int:
    """The parameter that like parts are ordered by: a frequency, or else a centre, or else the first."""
    return next((kinds.index(kind) for kind in ("frequency", "balance") if kind in kinds), 0)


def _argument(phase: Role) -> Expr:
    """What the wave that this is the phase of takes."""
    waves = [
        node
        for node in walk(phase.site)
        if node.op in ("sin", "cos", "tan") and phase.name in leaves("parameter", node)
    ]
    return waves[-1].args[0]
