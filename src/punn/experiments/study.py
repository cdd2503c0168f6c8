"""A study is a list of trials, each run several times. Here is what one piece of it computes."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

import numpy as np

from punn.experiments.problems import Problem
from punn.fitting.train import train
from punn.kernels.blocks import Array
from punn.trainers import Trainer
from punn.training.loop import Result

Record = dict[str, Any]  # one finished run: a row of runs.csv, its curve, and perhaps its weights
Key = tuple[str, str, int]  # problem, trainer, run

_CURVE_POINTS, _BATCH_RUNS = 60, 25


@dataclass(frozen=True)
class Trial:
    """One trainer on one problem. `options` are further arguments of `punn.train`, such as the budget."""

    problem: Problem
    label: str
    trainer: Trainer
    options: dict[str, Any] = field(default_factory=dict)
    selects_on_test: bool = False  # leaks the test rows, as one of the papers does

    @property
    def identity(self) -> str:
        trainer = (
            repr(self.trainer) if is_dataclass(self.trainer) else f"{type(self.trainer).__name__}{vars(self.trainer)}"
        )
        problem = replace(self.problem, source=self.problem.source.identity)  # type: ignore[arg-type]
        return repr((problem, self.label, trainer, sorted(self.options.items()), self.selects_on_test))


@dataclass(frozen=True)
class Study:
    trials: Sequence[Trial]
    runs: int
    seed: int = 0
    keeps_weights: bool = False

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(
            json.dumps([self.runs, self.seed, [t.identity for t in self.trials]]).encode()
        ).hexdigest()

    @property
    def keys(self) -> list[Key]:
        return [(trial.problem.name, trial.label, run) for trial in self.trials for run in range(self.runs)]

    def pieces(self, done: Collection[Key]) -> list[tuple[int, list[int]]]:
        """(trial, runs) for what is left. Runs share a batch only where they share their rows and no clock."""
        pieces = []
        for place, trial in enumerate(self.trials):
            left = [run for run in range(self.runs) if (trial.problem.name, trial.label, run) not in done]
            size = 1 if trial.problem.source.varies or trial.options.get("time_limit") else _BATCH_RUNS
            pieces += [(place, left[start : start + size]) for start in range(0, len(left), size)]
        return pieces

    def perform(self, place: int, runs: list[int]) -> list[Record]:
        """A trainer that raises gives records that say so, and the study goes on."""
        trial = self.trials[place]
        try:
            results = self._train(trial, runs)
        except Exception as error:
            if len(runs) > 1:  # find out which of them it was
                return [record for run in runs for record in self.perform(place, [run])]
            return self.failed(place, runs, f"{type(error).__name__}: {error}")
        if any(result.stop_reason == "interrupted" for result in results):
            raise KeyboardInterrupt
        return [self._record(trial, run, result) for run, result in zip(runs, results, strict=True)]

    def failed(self, place: int, runs: list[int], cause: str) -> list[Record]:
        trial = self.trials[place]
        blank = dict.fromkeys(("train_error", "test_error", "epochs", "evaluations", "seconds"))
        return [
            {
                "problem": trial.problem.name,
                "trainer": trial.label,
                "run": run,
                **blank,
                "stop_reason": f"failed: {cause}",
            }
            for run in runs
        ]

    def _train(self, trial: Trial, runs: list[int]) -> list[Result]:
        problem = trial.problem
        (X, Y), test = ((part.X, part.Y) for part in problem.source.split(self.seed, runs[0]))
        options = {"goal": problem.stop_at, "loss_scale": problem.loss_scale, "test": test, **trial.options}
        if trial.selects_on_test:
            options |= {"validation": test, "patience": np.inf}
        warm_up(problem, X, Y)
        return train(problem.network, X, Y, trial.trainer, runs=runs, seed=self.seed, **options)

    def _record(self, trial: Trial, run: int, result: Result) -> Record:
        problem = trial.problem
        judged = result.test_history if problem.goals_on_test else result.history
        arrivals = {
            f"epochs_to_{goal:g}": int(np.argmax(judged <= goal)) if (judged <= goal).any() else None
            for goal in problem.goals
        }
        kept = np.unique(np.geomspace(1, len(result.history), _CURVE_POINTS).round().astype(int) - 1)
        curves: dict[str, Array] = {
            "evaluations": result.evaluation_history,
            "seconds": result.time_history,
            "train_error": result.history,
            "test_error": result.test_history,
        }
        return {
            "problem": problem.name,
            "trainer": trial.label,
            "run": run,
            "train_error": result.loss,
            "test_error": float(result.test_history[-1]),
            "epochs": result.epochs,
            "evaluations": result.evaluations,
            "seconds": result.seconds,
            "stop_reason": str(result.stop_reason),
            **arrivals,
            "curve": {"epochs": kept.tolist(), **{name: values[kept].tolist() for name, values in curves.items()}},
            **({"weights": result.weights.tolist()} if self.keeps_weights else {}),
        }


_WARM: set[type] = set()


def warm_up(problem: Problem, X: Array, Y: Array) -> None:
    """Load this process's kernels before a run is timed."""
    if type(problem.network) not in _WARM:
        train(problem.network, X[:8], Y[:8], "gd+lm" if problem.network.size < 500 else "gd", epochs=5)
        _WARM.add(type(problem.network))
