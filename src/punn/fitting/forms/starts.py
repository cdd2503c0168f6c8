"""Starting values for a form, drawn so that each of its features lies within the data."""

from collections.abc import Callable
from functools import partial

import numpy as np

from punn.data.columns import Column, names_of
from punn.data.dataset import Dataset
from punn.data.spectrum import most_cycles, strongest_cycles
from punn.fitting.forms.objective import Bounds
from punn.fitting.forms.roles import Role, blocks_in, roles_in
from punn.formula.calculus import linear_parameters
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, input_names, leaf, substitute
from punn.kernels.blocks import Array
from punn.trainers.marquardt import ROUGHLY

_PEAKS = 5  # of each periodogram
_NUDGE = 1.1  # of a parameter, to see what power of it a part is


class Starts:
    def __init__(self, form: Expr, names: list[str], bounds: Bounds, rows: Dataset, rng: np.random.Generator) -> None:
        self.names, self.bounds, self.rows, self.rng = names, bounds, rows, rng
        linear = linear_parameters(form)
        self.roles = roles_in(form, linear)
        self.blocks = [np.isin(names, block) for block in blocks_in(form, self.roles, set(names) - set(linear))]
        # Each draw has a point of its own, so its parameters go in as further columns.
        as_inputs = {leaf("parameter", name): leaf("input", f"\0{name}") for name in names}
        columns = [*rows.columns, *(Column(f"\0{name}", 0.0, 0.0) for name in names)]
        self._parts = {
            role.name: Evaluator([substitute(each, as_inputs) for each in (role.part, role.against)], columns)
            for role in self.roles
        }
        self._orders = {role.site: self._along(role.site) for role in self.roles}
        self._waves = {role: wave for role in self.roles if role.kind == "frequency" and (wave := self._wave(role))}

    def _along(self, site: Expr) -> Array:
        """A row for each setting of the site's inputs, in order of the first."""
        places = [names_of(self.rows.columns).index(name) for name in input_names(site)]
        settings = self.rows.X[:, places]
        return np.unique(settings if len(places) > 1 else settings[:, 0], axis=0, return_index=True)[1]

    def _at(self, role: Role, points: Array, values: Array) -> Array:
        """The role's part, and what it stands against."""
        count = max(len(points), len(values))
        return self._parts[role.name](
            np.hstack([np.broadcast_to(each, (count, each.shape[1])) for each in (points, values)])
        )

    def _wave(self, role: Role) -> tuple[Array, float] | None:
        """The axis along which a wave runs, and the most cycles that can be seen on it."""
        axis = self._at(role, self.rows.X, np.ones((1, len(self.names))))[0]
        return (axis, most_cycles(axis)) if np.isfinite(axis).all() and np.ptp(axis) > 0 else None

    def _cycles(self, role: Role, axis: Array, values: Array) -> Array:
        first, last = (self._at(role, self.rows.X[[end]], values)[0] for end in (axis.argmin(), axis.argmax()))
        return np.abs(last - first) / role.reach

    def aliased(self, values: Array, exempt: set[str]) -> Array:
        """Which have a wave faster than the rows' spacing can show."""
        too_fast = [
            self._cycles(role, axis, values) > 1.001 * most
            for role, (axis, most) in self._waves.items()
            if role.name not in exempt
        ]
        return np.any([np.zeros(len(values), bool), *too_fast], axis=0)

    @np.errstate(all="ignore")
    def draw(self, around: Array, redrawn: Array, residuals: Array) -> Array:
        """Rows like `around`, but where `redrawn` says. New features are put where `residuals` show some."""
        rng, shape = self.rng, redrawn.shape
        values = np.where(redrawn, self._inside(np.exp(rng.normal(size=shape)) * rng.choice([1, 1, -1], shape)), around)
        pairs = {site: self._pairs(order, residuals, len(values)) for site, order in self._orders.items()}
        for role in self.roles:
            place = self.names.index(role.name)
            trial = values.copy()
            trial[:, place] = self._meeting(role, *self._wish(role, *pairs[role.site], values, residuals), values)
            met = np.isfinite(trial[:, place])  # it cannot be where the two points are alike in the role's part
            values[:, place] = np.where(redrawn[:, place] & met, self._inside(trial)[:, place], values[:, place])
        return values

    def _pairs(self, order: Array, residuals: Array, count: int) -> tuple[Array, Array]:
        """Points between neighbouring rows, and others at any distance from them, from one row to all."""
        rng, X, last = self.rng, self.rows.X[order], len(order) - 1
        interest = np.nan_to_num(residuals[order] ** 2 / np.mean(residuals[order] ** 2), posinf=0.0) + 1
        here = rng.choice(len(order), count, p=interest / interest.sum())
        side, apart = rng.choice([-1, 1], count), np.ceil(len(order) ** rng.random(count)).astype(int)
        side = np.where(
            (here + side * apart < 0) | (here + side * apart > last), np.where(here > last / 2, -1, 1), side
        )
        between = X[here] + rng.random((count, 1)) / 2 * (X[(here + side).clip(0, last)] - X[here])
        levels = [bool(column.levels) for column in self.rows.columns]
        return np.where(levels, X[here], between), X[(here + side * apart).clip(0, last)]

    def _wish(
        self, role: Role, here: Array, there: Array, values: Array, residuals: Array
    ) -> tuple[Callable[[Array], Array], Array]:
        """A measure of the role's part, and the value that it should have."""
        rng, count = self.rng, len(values)

        def value(values: Array) -> Array:
            return self._at(role, here, values)[0]

        def change(values: Array) -> Array:
            return np.abs(self._at(role, there, values)[0] - value(values))

        if role in self._waves:
            axis, most = self._waves[role]
            return partial(self._cycles, role, axis), self._likely_cycles(axis, most, residuals, count)
        if role.kind in ("rate", "frequency"):
            return change, role.reach * np.exp(rng.normal(-0.5, 1, count))
        near, far = (self._at(role, points, values)[1] for points in (here, there))
        if role.kind == "exponent":  # a usual one, or one that changes the power severalfold between the points
            telling = np.nan_to_num(1 / np.abs(np.log(far / near)), nan=1.0, posinf=1.0)
            sizes = np.exp(rng.normal(size=count)) * np.where(rng.random(count) < 0.5, telling, 1.0)
            return value, sizes * rng.choice([1, -1], count)
        # The sum passes zero at the point, or some way off, or its terms are of about one size there.
        beyond = (far - near) * np.exp(rng.normal(1, 2, count))
        options = [-near, -near, beyond - near, *[near * np.exp(rng.normal(0, spread, count)) for spread in (0.5, 2)]]
        return value, np.choose(rng.integers(2 if role.kind == "phase" else len(options), size=count), options)

    def _likely_cycles(self, axis: Array, most: float, residuals: Array, count: int) -> Array:
        """Mostly the peaks of the periodogram, with or without the trend, and otherwise any that can be seen."""
        unit = (axis - axis.mean()) / np.ptp(axis)
        powers = np.vander(unit, 4)
        detrended = residuals - powers @ np.linalg.lstsq(powers, residuals)[0]
        peaks = np.concatenate([strongest_cycles(axis, each, _PEAKS) for each in (residuals, detrended)])
        anywhere = 0.1 * (10 * most) ** self.rng.random(count)
        chosen = np.abs(self.rng.choice(peaks, count) + self.rng.normal(0, 0.1, count)) if len(peaks) else anywhere
        return np.where(self.rng.random(count) < 0.7, np.minimum(chosen, most), anywhere)

    def _meeting(self, role: Role, measure: Callable[[Array], Array], wanted: Array, values: Array) -> Array:
        """The values of the role's parameter that give the measure its wanted size, and if they can its sign."""
        own = np.array(self.names) == role.name
        now, nudged, negated = (measure(values * np.where(own, factor, 1.0)) for factor in (1.0, _NUDGE, -1.0))
        power = np.log(nudged / now) / np.log(_NUDGE)
        whole = np.abs(power - np.rint(power)) < ROUGHLY  # exactly, since a centre may be 1e9 widths from zero
        factors = np.abs(wanted / now) ** (1 / np.where(whole, np.rint(power), power))
        turned = (wanted * now < 0) & (negated * now < 0)
        return values[:, own][:, 0] * factors * np.where(turned, -1.0, 1.0)

    def _inside(self, values: Array) -> Array:
        low, high = self.bounds
        inside = np.where(np.isfinite(high - low), low + (high - low) * self.rng.random(values.shape), np.nan)
        mirrored = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        return np.where((low <= values) & (values <= high), values, np.where(np.isnan(inside), mirrored, inside))
