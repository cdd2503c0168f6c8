"""What a fit learned. It predicts, and says where it cannot or should not."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax, stdtrit

from punn.arrays import Array
from punn.columns import Column
from punn.dataset import Label, RowNames
from punn.errors import InputError, counted, listed
from punn.formula.calculus import derivative
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, Program, input_names, leaf, walk, with_values
from punn.law import Law
from punn.layers import Ensemble
from punn.noise import STUDENT_DOF

UNFINISHED = ("time", "interrupted")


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

    @property
    def flat_scores(self) -> dict[str, Any]:
        """The scores of the one target, or those of several by target."""
        return self.scores.get(self.targets[0], {}) if len(self.targets) == 1 else self.scores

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
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.program, self.columns)

    def outputs(self, X: Array, threads: int = 1) -> Array:
        """Shape (rows, outputs)."""
        return self._evaluator(X, threads=threads).T

    def checked_outputs(
        self, X: Array, rows: RowNames, threads: int = 1, *, refuse_missing: bool = False
    ) -> tuple[Array, list[str]]:
        """The outputs, NaN where there is none, and what to tell the user about particular rows."""
        outputs, outside = self._evaluator.with_outside(X, threads=threads)
        notices = []
        if not np.isfinite(outputs.sum()) or outside.any():
            suspects = (outside | ~np.isfinite(outputs).all(axis=0)).nonzero()[0]
            used = [(X[suspects, k], column) for k, column in enumerate(self.columns) if column.name in self.used]
            missing = np.any([~np.isfinite(values) for values, _ in used], axis=0) if used else suspects < 0
            undefined = ~missing & ~np.isfinite(outputs[:, suspects]).all(axis=0)
            outputs[:, suspects[missing | undefined]] = np.nan
            for values, column in used:
                if (empty := ~np.isfinite(values)).any():
                    if refuse_missing:
                        raise InputError(f"{column.name!r} is NaN or infinite in {rows(suspects[empty])}.")
                    notices.append(f"No prediction for {rows(suspects[empty])}: {column.name!r} has no usable value.")
            if undefined.any():
                first = suspects[undefined][:1]
                notices.append(
                    f"No prediction for {rows(suspects[undefined])}: the formula is undefined "
                    f"in {rows(first)}, at {self._culprits(X[first])}."
                )
            if (beyond := outside[suspects] & ~missing & ~undefined).any():
                ranges = [
                    f"{column.name!r} was {column.low:g} to {column.high:g}"
                    for values, column in used
                    if ((values < column.low) | (values > column.high))[beyond].any()
                ]
                count = counted(int(beyond.sum()), "prediction")
                notices.append(f"{count} outside the training range, for {rows(suspects[beyond])}: {listed(ranges)}.")
        return outputs.T, notices

    def _culprits(self, row: Array) -> str:
        """The inputs of the smallest part of the formula that has no value in this row."""
        parts: list[Expr] = [part for law in self.laws for part in walk(law.full)]
        values = Evaluator(parts, self.columns)(row)[:, 0]
        broken = [input_names(part) for part, value in zip(parts, values, strict=True) if not np.isfinite(value)]
        names = min(broken, key=len, default=self.used)
        return listed([f"{c.name!r} = {x:g}" for c, x in zip(self.columns, row[0], strict=True) if c.name in names])

    def probabilities(self, outputs: Array) -> Array:
        return expit(np.hstack([-outputs, outputs])) if len(self.classes) == 2 else softmax(outputs, axis=1)

    def intervals(self, X: Array, outputs: Array, level: float = 0.95) -> tuple[Array, Array]:
        """Bounds for a new measurement: the noise and the parameters' uncertainty together."""
        if self.network or self.classes:
            raise InputError("Only a regression formula has prediction intervals.")
        if not 0 < level < 1:
            raise InputError(f"The level of an interval is between 0 and 1, such as 0.95, not {level!r}.")
        low, high = np.empty((2, *outputs.shape))
        for k, (law, centre) in enumerate(zip(self.laws, outputs.T, strict=True)):
            slopes = [
                with_values(derivative(law.expression, leaf("parameter", name)), law.values) for name in law.values
            ]
            jacobian = np.nan_to_num(Evaluator(slopes, self.columns)(X))
            relative, root = law.loss.error == "relative", np.reshape(law.covariance_root, (len(slopes), -1))
            noise_dof = min(law.dof, STUDENT_DOF) if law.loss.tails == "student" else law.dof
            with np.errstate(all="ignore"):
                doubt = np.hypot.reduce(root.T @ (jacobian / centre if relative else jacobian), axis=0, initial=0.0)
                half = np.hypot(
                    stdtrit(noise_dof, (1 + level) / 2) * law.scatter, stdtrit(law.dof, (1 + level) / 2) * doubt
                )
                ends = (centre * np.exp(-half), centre * np.exp(half)) if relative else (centre - half, centre + half)
            low[:, k], high[:, k] = np.minimum(*ends), np.maximum(*ends)
        return low, high
