"""What a fit learned."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from punn.arrays import Array
from punn.columns import Column
from punn.dataset import Label
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Program, input_names
from punn.law import Law
from punn.layers import Ensemble

UNFINISHED = ("time", "interrupted")


@dataclass(frozen=True)
class Signature:
    """How the data were passed, so that a loaded estimator takes and returns the same shapes."""

    inputs: tuple[str, ...] = ()  # labels that were left out included
    named: bool = True
    column_target: bool = False  # a single target came as a column, not as a vector
    width: int = 0  # the columns of the table that was fitted, if that is known


@dataclass(frozen=True)
class Model:
    """Either a formula per output, in `laws`, or a summation `network`.

    A regression has an output per target. With two `classes` the one output is the log-odds of the second;
    with more there is a score per class, and their softmax gives the probabilities.
    """

    columns: tuple[Column, ...]
    targets: tuple[str, ...]
    classes: tuple[Label, ...] = ()
    laws: tuple[Law, ...] = ()
    network: Ensemble | None = None
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # by target
    notes: tuple[str, ...] = ()  # what the fit chose
    warnings: tuple[str, ...] = ()
    history: tuple[tuple[int, float], ...] = ()  # evaluations, and the training loss by then
    stop_reason: str = "converged"
    settings: dict[str, Any] = field(default_factory=dict)
    signature: Signature = Signature()

    @property
    def flat_scores(self) -> dict[str, Any]:
        """The scores of the one target, or those of several by target."""
        return self.scores.get(self.targets[0], {}) if len(self.targets) == 1 else self.scores

    @property
    def distrusted(self) -> list[int | float | str]:
        """The rows that any of the formulas distrusts."""
        return list(dict.fromkeys(row for law in self.laws for row in law.distrusted))

    @cached_property
    def has_categories(self) -> bool:
        return any(column.levels for column in self.columns)

    @property
    def finished(self) -> bool:
        return self.stop_reason not in UNFINISHED

    @property
    def output_names(self) -> tuple[str, ...]:
        if len(self.classes) == 2:
            return (f"log-odds of {self.classes[1]}",)
        return tuple(f"score of {label}" for label in self.classes) or self.targets

    @cached_property
    def program(self) -> Program:
        return self.network.program() if self.network else Program((), tuple(law.full for law in self.laws))

    @cached_property
    def used(self) -> list[str]:
        """The names of the inputs that predictions depend on, in the table's order."""
        names = input_names(*dict(self.program.steps).values(), *self.program.outputs)
        return [column.name for column in self.columns if column.name in names]

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.program, self.columns)

    def outputs(self, X: Array, threads: int = 1) -> Array:
        """Shape (rows, outputs)."""
        return self.evaluator(X, threads=threads).T

    def probabilities(self, outputs: Array) -> Array:
        return expit(np.hstack([-outputs, outputs])) if len(self.classes) == 2 else softmax(outputs, axis=1)
