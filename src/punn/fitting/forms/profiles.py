"""Profile-likelihood intervals, for the parameters whose Wald intervals are poor."""

from dataclasses import replace

import numpy as np

from punn.evidence.noise import EXACT, ROUNDING
from punn.evidence.significance import reach
from punn.fitting.forms.objective import FormObjective
from punn.fitting.forms.optimum import Landscape
from punn.formula.expression import leaves
from punn.inference.noise.counts import off_the_wall
from punn.inference.residuals import least_squares, predictions_of
from punn.kernels.blocks import Array
from punn.model.law import Law
from punn.trainers.marquardt import ROUGHLY

_MOST_ROWS = 5000  # with more, the likelihood is as good as quadratic
_GOOD_ENOUGH, _PRECISION = 0.1, 2e-4  # how far t may be off at a Wald end, and at a profile's
_TRIES, _LONGEST_STRIDE, _ENDLESS = 24, 2.5, 300.0  # the last in standard errors


def with_profiles(law: Law, landscape: Landscape) -> Law:
    """An end is where the best fit with that parameter fixed is worse by Student's t. It is None if there is none.

    The loss is scaled for each parameter so that it curves as the standard error says, whatever noise that allows for.
    """
    coordinates, rows, known = landscape.coordinates, landscape.rows, [p.std_error for p in law.parameters]
    # A centred phase or factor is a mix of the user's parameters, and cannot be fixed alone.
    alone = [len(leaves("parameter", coordinates.inner[name])) == 1 for name in landscape.names]
    places = np.repeat([k for k, error in enumerate(known) if error and alone[k]], 2).astype(int)
    exact = law.scatter < ROUNDING * law.loss.unit(rows.size)
    if (
        exact
        or law.loss.tails != "squared"
        or law.noise.inputs
        or len(rows) > _MOST_ROWS
        or (landscape.shape.linear.all() and not law.loss.is_counted)
        or not len(places)
    ):
        return law
    profile = _Profile(law, landscape, places)
    wanted = profile.wanted
    distances, inside, outside = wanted.copy(), np.zeros(len(places)), np.full(len(places), np.inf)
    t = profile.t_at(distances, np.ones(len(places), bool), commit_below=wanted)
    poor = (np.abs(t / wanted - 1) > _GOOD_ENOUGH).reshape(-1, 2).any(axis=1).repeat(2) | profile.in_logs
    going = poor.copy()
    for _ in range(_TRIES):
        inside, outside = np.where(t < wanted, distances, inside), np.where(t < wanted, outside, distances)
        going &= (
            ~profile.endless(inside) & (np.abs(t / wanted - 1) > _PRECISION) & (outside - inside > _PRECISION * inside)
        )
        if not going.any():
            break
        with np.errstate(all="ignore"):
            guess = distances * np.minimum(wanted / t, _LONGEST_STRIDE)
        bracketed = np.isfinite(outside) & ~((guess > inside + _GOOD_ENOUGH * (outside - inside)) & (guess < outside))
        distances = np.where(going, np.where(bracketed, (inside + outside) / 2, guess), distances)
        t = np.where(going, profile.t_at(distances, going, commit_below=wanted), t)
    ends = np.where(
        (np.isinf(outside) | profile.endless(inside)) & (np.abs(t / wanted - 1) > _GOOD_ENOUGH**2),
        np.nan,
        profile.value_at(distances),
    )
    parameters = list(law.parameters)
    for k, pair in zip(places[poor][::2], ends[poor].reshape(-1, 2), strict=True):
        low, high = (None if np.isnan(end) else float(end) for end in pair)
        parameters[k] = replace(parameters[k], low=low, high=high, profiled=True)
    return replace(law, parameters=tuple(parameters))


class _Profile:
    """A run for each end of each parameter. Distances are in standard errors."""

    def __init__(self, law: Law, landscape: Landscape, places: Array) -> None:
        self.law, self.landscape, self.places = law, landscape, places
        self.best, root = np.array([*law.values.values()]), np.array(law.covariance_root)
        self.sides, errors = np.resize([-1.0, 1.0], len(places)), np.hypot.reduce(root, axis=1)[places]
        self.steps, self.fixed = self.sides * errors, np.eye(len(self.best), dtype=bool)[places]
        inner, small = landscape.coordinates.to_inner, _PRECISION
        directions = self.sides[:, None] * (root[places] / errors[:, None]) @ root.T
        self.anchors, self.reached = inner(self.best[None]).repeat(len(places), axis=0), np.zeros(len(places))
        self.drifts = (inner(self.best + small * directions) - self.anchors) / small
        self.lowest = FormObjective(landscape.shape, landscape.rows, law.loss).losses(
            self.anchors[:1].copy(), np.arange(1)
        )[0]
        rows = off_the_wall(predictions_of(law, landscape.rows), landscape.rows, law.loss)
        unscaled = least_squares(law, rows, law.loss, np.zeros(len(rows)))[0]
        self.variances = (errors / np.hypot.reduce(unscaled, axis=1)[places]) ** 2 / len(landscape.rows)
        self.wanted = wanted = np.array([reach(law.parameters[k].dof or law.dof) for k in places])
        # A parameter that cannot be zero, though Wald's interval says that it can, moves by factors.
        self.in_logs = np.zeros(len(places), bool)
        to_zero = -self.best[places] / self.steps
        if (near := (to_zero > 0) & (to_zero < wanted)).any():
            beyond = near & (self.t_at(to_zero * (1 - EXACT), near, commit_below=0.0) > wanted)
            self.in_logs = beyond.reshape(-1, 2).any(axis=1).repeat(2)

    @np.errstate(all="ignore")
    def value_at(self, distances: Array) -> Array:
        value, moves = self.best[self.places], distances * self.steps
        low, high = (end[self.places] for end in self.landscape.bounds)
        return np.where(self.in_logs, value * np.exp(moves / value), value + moves).clip(low, high)

    @np.errstate(all="ignore")
    def endless(self, distances: Array) -> Array:
        growth = np.where(self.in_logs, distances * self.steps / self.best[self.places], 0.0)
        return (distances > _ENDLESS) | (growth > np.log(_ENDLESS**2))

    def t_at(self, distances: Array, which: Array, commit_below: Array | float) -> Array:
        """Each run starts from the furthest point that it has found inside the interval."""
        landscape, t = self.landscape, np.zeros(len(which))
        values = self.value_at(distances)
        held = landscape.coordinates.to_inner(np.where(self.fixed, values[:, None], self.best))
        moved = self.anchors + (distances - self.reached)[:, None] * self.drifts
        starts = np.vstack([np.where(self.fixed, held, each)[which] for each in (moved, self.anchors)])
        objective = FormObjective(landscape.shape, landscape.rows, self.law.loss, np.tile(self.fixed[which], (2, 1)))
        runs = objective.descend(starts, _TRIES, ROUGHLY / len(landscape.rows), landscape.watch).runs
        losses, found = runs.best_loss.reshape(2, -1), runs.best_weights.reshape(2, -1, len(self.best))
        t[which] = np.sqrt(np.maximum(losses.min(axis=0) - self.lowest, 0.0) / self.variances[which])
        at_bound = (values == landscape.bounds[0][self.places]) | (values == landscape.bounds[1][self.places])
        inside = which & (t < commit_below)
        self.anchors[inside] = found[losses.argmin(axis=0), np.arange(which.sum())][inside[which]]
        self.reached[inside] = distances[inside]
        return np.where(inside & at_bound, commit_below, t)
