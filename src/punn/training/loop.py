"""The one training loop: budgets, the goal, the validation stop and the history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np

from punn.kernels.blocks import Array
from punn.training.objective import Objective
from punn.training.runs import Runs, StopReason
from punn.training.trainer import Trainer

_FINAL = (StopReason.GOAL, StopReason.VALIDATION)  # the next trainer of a chain does not take these runs up


@dataclass(frozen=True)
class Budget:
    """When a run ends. The seconds are for the whole batch."""

    epochs: float = np.inf
    evaluations: float = np.inf
    seconds: float = np.inf
    goal: float = -np.inf


@dataclass(frozen=True)
class Result:
    """One run. Histories have an entry per epoch, from epoch 0, the start."""

    weights: Array  # the best ever evaluated, or with a validation set the best on it
    loss: float  # of `weights`, on the training rows
    epochs: int
    evaluations: int  # weight vectors evaluated, with or without derivatives
    seconds: float  # this run's share of the batch's time
    stop_reason: StopReason
    history: Array = field(repr=False)  # the lowest training loss so far
    evaluation_history: Array = field(repr=False)
    time_history: Array = field(repr=False)
    test_history: Array = field(repr=False)  # of the weights that would be returned; empty without a test set
    final_weights: Array = field(repr=False)  # where the trainer stood at the end


class _Step(NamedTuple):
    """The state after one of a trainer's steps."""

    going: Array  # the runs that took part
    moved: Array  # those for which it ended an epoch
    best: Array
    evaluations: Array
    clock: float


class Validation:
    """Keeps the weights that do best on other rows, and stops a run after `patience` epochs that do worse."""

    def __init__(self, objective: Objective, runs: Runs, patience: float) -> None:
        self.objective, self.patience = objective, patience
        self.loss, self.failures = np.full(runs.count, np.inf), np.zeros(runs.count, int)
        self.weights = np.zeros((runs.count, runs.size))

    def update(self, runs: Runs, weights: Array, moved: Array) -> None:
        loss = self.objective.losses(weights, moved.nonzero()[0])
        better = loss < self.loss
        self.failures = np.where(better, 0, self.failures + (moved & ~(loss <= self.loss)))
        self.loss[better], self.weights[better] = loss[better], weights[better]
        runs.stop(self.failures >= self.patience, StopReason.VALIDATION)


class Loop:
    """Drives a trainer over a batch of runs. After an interruption, `results` still gives the best so far.

    `test` scores weights as `Objective.losses` does, for `Result.test_history`, and for the goal if `goal_on_test`.
    """

    def __init__(
        self,
        runs: Runs,
        budget: Budget,
        validation: Validation | None = None,
        test: Callable[[Array, Array], Array] | None = None,
        on_epoch: Callable[[], object] | None = None,
        goal_on_test: bool = False,
    ) -> None:
        self._goal_on_test = goal_on_test
        self.runs, self.budget, self.validation, self.test, self.on_epoch = (runs, budget, validation, test, on_epoch)
        self.epochs = np.full(runs.count, -1)
        self.current = np.zeros((runs.count, runs.size))
        self._log: list[_Step] = []
        self._test_log: list[Array] = []
        self._started = perf_counter()

    def run(self, trainer: Trainer, weights: Array) -> None:
        runs, left = self.runs, 1.0
        runs.best_weights[...] = self.current[...] = weights
        with np.errstate(all="ignore"):
            for number, (stage, share) in enumerate(trainer.stages(runs.objective)):
                if number:
                    resumed = np.array([reason not in _FINAL for reason in runs.reasons])
                    runs.active = resumed & (self.epochs < self.budget.epochs)
                self._run_stage(stage, min(1.0, share / left + 1e-9), resuming=number > 0)
                left -= share

    def _run_stage(self, trainer: Trainer, share: float, resuming: bool) -> None:
        """Let `trainer` go on from the best weights, for a share of the budget that is left."""
        runs, budget, now = self.runs, self.budget, perf_counter()
        done = np.maximum(self.epochs, 0)
        last_epoch = done + np.floor(share * (budget.epochs - done))
        deadline = now + share * (self._started + budget.seconds - now)
        if budget.evaluations < np.inf:
            allowance = np.ceil(share * (budget.evaluations - runs.evaluations))
            runs.most_evaluations = runs.evaluations + allowance.astype(int)
        earliest_end, nobody = len(self._log) + (last_epoch - done).min(), np.zeros(runs.count, bool)
        going, spent = runs.active, runs.evaluations.copy()
        runs.repeat(np.full(runs.count, resuming))  # a later trainer's start is not an epoch
        for weights in trainer.steps(runs, runs.best_weights.copy()):
            # A run that stopped before it evaluated anything had no epoch.
            moved = going & ~runs.repeating & (runs.active | (runs.evaluations > spent))
            step = _Step(going, moved, runs.best_loss.copy(), runs.evaluations.copy(), perf_counter())
            self._note(step, weights)
            if len(self._log) >= earliest_end:
                runs.stop(self.epochs >= last_epoch, StopReason.EPOCHS)
            if step.clock >= deadline:
                runs.stop(runs.active, StopReason.TIME)
            going, spent, runs.repeating = runs.active, step.evaluations, nobody
            if not np.count_nonzero(going):
                return
        runs.stop(runs.active, StopReason.CONVERGED)

    def _note(self, step: _Step, weights: Array) -> None:
        runs, moved = self.runs, step.moved
        self.epochs += moved
        np.copyto(self.current, weights, where=step.going[:, None])
        self._log.append(step)
        if self.validation:
            self.validation.update(runs, np.ascontiguousarray(weights, dtype=float), moved)
        if self.test:
            self._test_log.append(self.test(self.kept, moved.nonzero()[0]))
        reached = (self._test_log[-1] if self._goal_on_test else runs.best_loss) <= self.budget.goal
        if np.count_nonzero(reached):
            runs.reasons[reached] = StopReason.GOAL
            runs.stop(reached, StopReason.GOAL)
        if self.on_epoch:
            self.on_epoch()

    @property
    def kept(self) -> Array:
        if self.validation is None:
            return self.runs.best_weights
        validated = np.isfinite(self.validation.loss)[:, None]
        return np.where(validated, self.validation.weights, self.runs.best_weights)

    def results(self) -> list[Result]:
        runs, weights = self.runs, self.kept.copy()
        runs.stop(runs.active, StopReason.INTERRUPTED)
        never_finite = (runs.best_loss == np.inf) & (runs.evaluations > 0) & (runs.reasons != StopReason.INTERRUPTED)
        runs.reasons[never_finite] = StopReason.DIVERGED
        losses = runs.objective.losses(weights, np.arange(runs.count)) if self.validation else runs.best_loss
        everyone = np.ones(runs.count, bool)
        log = self._log or [_Step(everyone, everyone, runs.best_loss, runs.evaluations, perf_counter())]
        going, moved, best, evaluations, clock = (np.array(column) for column in zip(*log, strict=True))
        shares = np.diff(clock, prepend=self._started) / np.maximum(1, going.sum(axis=1))
        seconds = np.cumsum(going * shares[:, None], axis=0)
        tests = np.nan_to_num(np.reshape(self._test_log, (-1, runs.count)), nan=np.inf, posinf=np.inf)
        results = []
        for run, epochs in enumerate(moved.T):
            history = best[epochs, run]
            history[-1:] = runs.best_loss[run]  # a last, unfinished epoch may have found better
            result = Result(
                weights=weights[run],
                loss=float(losses[run]),
                epochs=max(0, len(history) - 1),
                evaluations=int(runs.evaluations[run]),
                seconds=float(seconds[-1, run]),
                stop_reason=runs.reasons[run],
                history=history,
                evaluation_history=evaluations[epochs, run],
                time_history=seconds[epochs, run],
                test_history=tests[epochs[: len(tests)], run],
                final_weights=self.current[run].copy(),
            )
            results.append(result)
        return results
