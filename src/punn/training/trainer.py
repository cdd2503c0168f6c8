"""What a trainer is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields
from numbers import Integral, Real

import numpy as np

from punn.errors import InputError
from punn.kernels.blocks import Array
from punn.training.objective import Objective
from punn.training.runs import Runs, StopReason

Steps = Iterator[Array]


class Trainer(ABC):
    """An update rule. The loop owns the budget, the best weights and the history."""

    @abstractmethod
    def steps(self, runs: Runs, weights: Array) -> Steps:
        """Start from `weights`, of shape (runs, size), and yield the current weights once per epoch.

        The first `yield` is epoch 0: it comes after evaluating the start.
        """

    def stages(self, objective: Objective) -> list[tuple["Trainer", float]]:
        """The trainers that run in turn, each with its share of the budget."""
        return [(self, 1.0)]

    def __post_init__(self) -> None:
        """A dataclass's numeric settings must be of their declared type, and not negative."""
        for setting in fields(self):  # type: ignore[arg-type]
            value, name = getattr(self, setting.name), f"{type(self).__name__}'s {setting.name}"
            if setting.type is int and not (isinstance(value, Integral) and 1 <= int(value) <= 1_000_000):
                raise InputError(f"{name} must be a whole number from 1 to 1,000,000, not {value!r}.")
            numeric = setting.type is float or (setting.type == float | None and value is not None)
            if numeric and not (isinstance(value, Real) and float(value) >= 0):
                raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
            if setting.type is bool and not isinstance(value, bool):
                raise InputError(f"{name} must be true or false, not {value!r}.")


def inner(a: Array, b: Array) -> Array:
    """Each run's dot product."""
    return (a * b).sum(axis=1)


def norm(a: Array) -> Array:
    return np.sqrt(inner(a, a))


def stop_if_flat(runs: Runs, loss: Array, gradient: Array, tolerance: float) -> None:
    """End the runs where there is no gradient left to follow."""
    length = norm(gradient)
    runs.stop(~(loss + length < np.inf), StopReason.DIVERGED)
    runs.stop(length < tolerance, StopReason.CONVERGED)
