"""What a fit learned."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from punn.data.columns import Column
from punn.data.dataset import Label
from punn.errors import InputError, counted, listed
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Program, input_names
from punn.kernels.blocks import Array
from punn.model.law import Law
from punn.model.layers import Ensemble
from punn.model.wording import allowances

UNFINISHED = ("time", "interrupted")


@dataclass(frozen=True)
class Signature:
    """How the data were passed, so that a loaded estimator takes and returns the same shapes."""

    inputs: tuple[str, ...] = ()  # labels that were left out included
    named: bool = True
    column_target: bool = False  # a single target came as a column, not as a vector
    width: int = 0  # the columns of the table that was fitted, if that is known
    target_unit: str | None = None  # as for a column
    trials: str = (
        ""  # their name or their one number, if the target counted successes. The model is then of their share
    )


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

    @property
    def target_labels(self) -> tuple[str, ...]:
        """For people to read."""
        trials = self.signature.trials
        return tuple(f"{name} / {trials}" if trials else name for name in self.targets)

    @property
    def output_labels(self) -> tuple[str, ...]:
        return self.output_names if self.classes else self.target_labels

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

    def with_candidate(self, terms: int) -> "Model":
        """With the listed formula of this size in place of the chosen one."""
        laws, scores = [], dict(self.scores)
        for target, law in zip(self.targets, self.laws, strict=False):
            kept = {each.terms: each for each in law.candidates if each.law or each.chosen}
            if terms not in kept:
                raise InputError(
                    f"No candidate has {terms} terms. The model keeps: {listed(list(kept), 30) or 'none'}."
                )
            others = [
                replace(each, chosen=False, law=replace(law, candidates=()), scores=scores[target])
                if each.chosen
                else each
                for each in law.candidates
            ]
            taken = next(each for each in others if each.terms == terms)
            candidates = tuple(
                replace(each, chosen=True, law=None, scores={}) if each is taken else each for each in others
            )
            laws.append(replace(taken.law or law, candidates=candidates))
            scores[target] = taken.scores
        if not laws:
            raise InputError("Only a formula that was searched for has candidates.")
        allowed = [sentence for law in laws for sentence in allowances(law.noise)]
        notes = (f"The candidate of {counted(terms, 'term')}, as asked.", *allowed)
        settings = self.settings | {"candidate": terms}
        return replace(self, laws=tuple(laws), scores=scores, notes=notes, settings=settings)

    def require_shares(self, values: Array) -> None:
        """Refuse counts of successes where the model has their share."""
        if self.signature.trials and (values > 1).any():
            raise InputError(f"The formula is of {self.output_labels[0]}, so give shares from 0 to 1, and not counts.")

    def outputs(self, X: Array, threads: int = 1) -> Array:
        """Shape (rows, outputs)."""
        return self.evaluator(X, threads=threads).T

    def probabilities(self, outputs: Array) -> Array:
        return expit(np.hstack([-outputs, outputs])) if len(self.classes) == 2 else softmax(outputs, axis=1)
