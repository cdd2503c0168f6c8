"""A batch of training runs, as a trainer sees it."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.records import record
from punn.training.objective import Objective, Quadratic


class StopReason(StrEnum):
    GOAL = "goal"
    EPOCHS = "epochs"
    EVALUATIONS = "evaluations"
    TIME = "time"
    VALIDATION = "validation"
    CONVERGED = "converged"  # the gradient or the progress fell below the trainer's tolerance
    STALLED = "stalled"  # no step lowers the loss any more
    DIVERGED = "diverged"  # the loss is not finite and the trainer cannot go on
    INTERRUPTED = "interrupted"


def generator(seed: int | None, *keys: int) -> np.random.Generator:
    """An independent random stream for each tuple of keys."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=keys)))


def seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))


class Runs:
    """Evaluates weights for the runs that are still going, counts that, and keeps each run's best.

    Every array has the runs as its first axis. Stopped runs keep their place and get infinite losses, so a
    trainer can ignore them. Weights passed in are changed in place to respect the bounds.
    """

    def __init__(
        self,
        objective: Objective,
        count: int,
        seed: int | None = 0,
        numbers: Sequence[int] | None = None,
        bounds: tuple[Array, Array] | None = None,
    ) -> None:
        self.objective, self.count, self.size, self.bounds = objective, count, objective.size, bounds
        self._seed, self._numbers = seed, numbers or range(count)
        self.active = np.ones(count, bool)
        self.repeating = np.zeros(count, bool)
        self.reasons = np.full(count, None, object)
        self.evaluations = np.zeros(count, int)
        self.most_evaluations: Array | None = None
        self.best_loss = np.full(count, np.inf)
        self.best_weights = np.zeros((count, self.size))

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        """One per run, so that a run does not depend on the batch that it is in."""
        return [generator(self._seed, number) for number in self._numbers]

    def uniform(self, *shape: int) -> Array:
        """Draws from U(0, 1), of shape (runs, *shape)."""
        values = np.zeros((self.count, *shape))
        for run in self.active.nonzero()[0].tolist():
            self.generators[run].random(out=values[run : run + 1])
        return values

    def normal(self, *shape: int) -> Array:
        """Standard normal draws, of shape (runs, *shape)."""
        values = np.zeros((self.count, *shape))
        for run in self.active.nonzero()[0].tolist():
            self.generators[run].standard_normal(out=values[run : run + 1])
        return values

    def draw(self, count: int, where: Array | bool = True) -> Array:
        """Fresh starting weights, of shape (runs, count, size)."""
        weights = np.zeros((self.count, count, self.size))
        for run in (self.active & where).nonzero()[0]:
            weights[run] = self.objective.draw(self.generators[run], count)
        return weights

    def loss(self, weights: Array, where: Array | None = None) -> Array:
        """The loss of weights of shape (runs, size), or of populations of shape (runs, members, size)."""
        members = weights.shape[1] if weights.ndim == 3 else 1
        runs, allowed = self._admit(weights, members, where)
        if members == 1:
            which = runs
        elif len(runs) == self.count and self.most_evaluations is None:
            which = np.arange(self.count * members)
        else:
            which = (runs[:, None] * members + np.arange(members))[np.arange(members) < allowed[:, None]]
        flat = np.ascontiguousarray(weights, dtype=float).reshape(-1, self.size)
        losses = self.objective.losses(flat, which)
        self._record(runs, allowed, losses, flat)
        return losses.reshape(weights.shape[:-1])

    def gradient(self, weights: Array, where: Array | None = None) -> tuple[Array, Array]:
        """The loss and its gradient."""
        runs, allowed = self._admit(weights, 1, where)
        weights = np.ascontiguousarray(weights, dtype=float)
        losses, gradients = self.objective.gradients(weights, runs)
        self._record(runs, allowed, losses, weights)
        return losses, gradients

    def gauss_newton(self, weights: Array, below: Array, out: Quadratic, where: Array | None = None) -> Array:
        """The loss. Where it is under `below`, Jᵀr and JᵀJ are written to `out`."""
        runs, allowed = self._admit(weights, 1, where)
        losses = self.objective.gauss_newton(weights, runs, below, out)
        self._record(runs, allowed, losses, weights)
        return losses

    def stop(self, where: Array, reason: StopReason) -> None:
        """End these runs, unless they have ended already."""
        where = where & self.active
        if np.count_nonzero(where):
            self.reasons[where] = reason
            self.active = self.active & ~where

    def repeat(self, where: Array) -> None:
        """The coming `yield` does not end an epoch for these runs."""
        self.repeating = where

    def _admit(self, weights: Array, members: int, where: Array | None) -> tuple[Array, Array]:
        """The runs to evaluate, and how many members of each the budget allows."""
        if self.bounds is not None:
            np.clip(weights, *self.bounds, out=weights)
        if self.most_evaluations is not None:
            self.stop(self.evaluations >= self.most_evaluations, StopReason.EVALUATIONS)
        runs = (self.active if where is None else self.active & where).nonzero()[0]
        if self.most_evaluations is None or members == 1:
            return runs, np.full(len(runs), members)
        return runs, np.minimum(members, (self.most_evaluations - self.evaluations)[runs])

    def _record(self, runs: Array, allowed: Array, losses: Array, weights: Array) -> None:
        record(runs, allowed, losses, weights, self.best_loss, self.best_weights, self.evaluations)
