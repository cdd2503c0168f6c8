"""The search for a form's best optimum, which goes on until independent starts agree."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_CHECK, ROWS_TO_SKETCH, some_rows
from punn.evidence.noise import EXACT
from punn.fitting.forms.coordinates import Coordinates
from punn.fitting.forms.objective import Bounds, FormObjective, Shape
from punn.fitting.forms.starts import Starts
from punn.formula.expression import Expr, leaves
from punn.kernels.blocks import Array
from punn.trainers.marquardt import CLOSELY, DAMPING, NEARLY_NEWTON, ROUGHLY, STEPS
from punn.training.losses import Loss
from punn.training.watch import Watch

_CHAINS, _AGREEING = 4, 3  # that search on their own, and that must reach the same optimum
_DRAWS, _DESCENTS = 300, 10  # of each chain in a round
_ROUNDS, _PATIENCE = 16, 3  # at most; and without progress, after which a chain that is behind starts afresh
DESCENT_ROWS = 1024
_FINISHING_STEPS = 150
_SAME = 0.02  # of χ², between optima that count as one


class Optimum(NamedTuple):
    values: Array
    agreed: bool


class Landscape:
    """A form on a table. Values go in and come out as the user's parameters."""

    def __init__(self, form: Expr, bounds: Bounds, rows: Dataset, rng: np.random.Generator, watch: Watch) -> None:
        self.form, self.names, self.bounds = form, leaves("parameter", form), bounds
        self.rows, self.rng, self.watch = rows, rng, watch
        free = [name for name, *ends in zip(self.names, *bounds, strict=True) if np.isinf(ends).all()]
        self._plain = Coordinates.unwrapped(form, free)
        self.coordinates = self._plain.centred(free, rows.columns)
        self.shape = Shape(self.coordinates.expression, self.names, bounds, rows.columns)
        self.starts = Starts(self._plain.expression, self.names, bounds, self._some(ROWS_TO_CHECK), rng)

    def _some(self, most: int) -> Dataset:
        return self.rows.take(some_rows(len(self.rows), most))

    def solved(self, values: Array, loss: Loss, most_rows: int = DESCENT_ROWS) -> tuple[Array, Array]:
        """A batch with its linear parameters at their best, and its losses."""
        inner = np.nan_to_num(self.coordinates.to_inner(values), nan=np.nan)
        losses = FormObjective(self.shape, self._some(most_rows), loss).losses(inner, np.arange(len(inner)))
        return self._outer(inner, losses)

    def _outer(self, inner: Array, losses: Array) -> tuple[Array, Array]:
        """An optimum is none if the user's parameters cannot express it."""
        values = self.coordinates.to_outer(inner)
        return values, np.where(np.isfinite(self.coordinates.to_inner(values)).all(axis=1), losses, np.inf)

    def descended(
        self, starts: Array, loss: Loss, steps: int, tolerance: float, mu: float = DAMPING
    ) -> tuple[Array, Array]:
        objective = FormObjective(self.shape, self._some(DESCENT_ROWS), loss)
        runs = objective.descend(self.coordinates.to_inner(starts), steps, tolerance, self.watch, mu).runs
        return self._outer(runs.best_weights, runs.best_loss)

    def best(self, loss: Loss, guess: Mapping[str, float], effort: float) -> Optimum:
        """Each chain keeps its best optimum, and tries fresh starts and that optimum with one feature redrawn."""
        unknown = np.ones((1, len(self.names))).clip(*self.bounds)
        if self.shape.linear.all():
            return Optimum(self.solved(unknown, loss)[0][0], True)
        values, losses, idle = unknown.repeat(_CHAINS, axis=0), np.full(_CHAINS, np.inf), np.zeros(_CHAINS, int)
        rows, agreed, fallback = min(len(self.rows), DESCENT_ROWS), False, unknown[0]
        floor = (EXACT * loss.unit(self.rows.size)) ** 2
        for turn in range(max(2, round(_ROUNDS * effort))):
            starts = [
                self._proposals(values[k], losses[k], loss, guess if k == 0 else {}, effort) for k in range(_CHAINS)
            ]
            fallback = fallback if turn else starts[0][0]
            with self.watch.stoppable():
                found, reached = self._leaders(starts, loss, set(guess))
                better = reached < losses * (1 - _SAME / rows) - floor
                values[reached < losses], losses = found[reached < losses], np.minimum(reached, losses)
                idle = np.where(better, 0, idle + 1)
            level = losses <= losses.min() * (1 + _SAME / rows) + floor
            # With several features, chains can agree on a poor optimum by chance, so it must also stand a round.
            agreed = np.isfinite(losses.min()) and level.sum() >= _AGREEING
            if self.watch.ended or (agreed and idle[level].max() >= min(len(self.starts.blocks), 2)):
                break
            losses[~level & (idle >= _PATIENCE)] = np.inf
        first = int(level.argmax())  # the user's guess settles a tie
        return Optimum(values[first] if np.isfinite(losses[first]) else fallback, bool(agreed or level.sum() > 1))

    def quick(self, loss: Loss) -> Array:
        """One round of one chain, for when many forms are tried."""
        unknown = np.ones(len(self.names))
        if self.shape.linear.all():
            return self.solved(unknown[None], loss)[0][0]
        return self._leaders([self._proposals(unknown, np.inf, loss, {}, 0.5)], loss, set())[0][0]

    def _leaders(self, starts: list[Array], loss: Loss, exempt: set[str]) -> tuple[Array, Array]:
        """Each chain's best optimum, from its starts."""

        def descended(values: Array, steps: int, tolerance: float, mu: float) -> tuple[Array, Array]:
            values, losses = self.descended(values, loss, steps, tolerance, mu)
            return values, np.where(self.starts.aliased(self._plain.to_inner(values), exempt), np.inf, losses)

        values, losses = descended(np.vstack(starts), STEPS, ROUGHLY, DAMPING)
        parts = np.split(np.arange(len(values)), np.cumsum([len(each) for each in starts])[:-1])
        return descended(
            values[[part[losses[part].argmin()] for part in parts]], _FINISHING_STEPS, CLOSELY, NEARLY_NEWTON
        )

    def _proposals(self, values: Array, best: float, loss: Loss, guess: Mapping[str, float], effort: float) -> Array:
        """The most promising of many draws: some whole, and some that change one block of the chain's optimum."""
        rows, everything = self.starts.rows, np.ones(len(self.names), bool)
        blocks = [
            everything,
            *(block for block in self.starts.blocks if np.isfinite(best) and not (block | self.shape.linear).all()),
        ]
        residuals = rows.y - np.median(rows.y)
        if len(blocks) > 1:
            residuals = (
                rows.y - FormObjective(self.shape, rows, loss).predictions(self.coordinates.to_inner(values[None]))[0]
            )
        count = max(len(blocks), round(_DRAWS * min(1.0, effort)))
        kinds = np.arange(count) % len(blocks)
        redrawn, guessed = np.array(blocks)[kinds], np.isin(self.names, list(guess))
        if guess and not np.isfinite(best):
            values, redrawn = np.array([guess.get(name, 1.0) for name in self.names]), redrawn & ~guessed
        around = self._plain.to_inner(values[None])
        draws = self._plain.to_outer(
            self.starts.draw(around, redrawn, np.nan_to_num(residuals) * np.sqrt(rows.precisions))
        )
        draws[:, self.shape.linear] = np.ones(len(self.names)).clip(*self.bounds)[self.shape.linear]
        draws, losses = self.solved(draws, loss, ROWS_TO_SKETCH)
        chosen, each = [], max(2, _DESCENTS // len(blocks))
        for kind in range(len(blocks)):
            ranked = (kinds == kind).nonzero()[0][np.argsort(losses[kinds == kind], kind="stable")]
            usable = max(1, np.isfinite(losses[ranked]).sum() // 2)
            # The very best are alike, so the ranks that are taken lie ever further apart.
            chosen += ranked[np.unique(np.geomspace(1, usable, each).astype(int) - 1)].tolist()
        return draws[chosen]
