"""A model together with the rows that its plots are drawn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from punn.arrays import Array
from punn.checks import finite_matrix
from punn.dataset import Dataset
from punn.errors import InputError
from punn.model import Model

_MOST_POINTS = 1500


@dataclass(frozen=True)
class Evidence:
    """At most 1500 rows, evenly spread. For classes, `Y` has one column: each label's place in the classes."""

    model: Model
    X: Array
    Y: Array
    distrusted: Array  # for each row and target

    @classmethod
    def of(cls, model: Model, X: Array | None, y: ArrayLike | None, labels: ArrayLike | None = None) -> "Evidence":
        if X is None or y is None:
            return cls(model, np.empty((0, len(model.columns))), np.empty((0, 0)), np.empty((0, 0), bool))
        if model.classes:
            places = {label: place for place, label in enumerate(model.classes)}
            if strange := [label for label in np.ravel(y).tolist() if label not in places]:
                raise InputError(f"The model has no class {strange[0]!r}.")
            y = [places[label] for label in np.ravel(y).tolist()]
        Y, labels = (finite_matrix("y", y, len(model.targets), len(X)), np.arange(len(X)) if labels is None else labels)
        marks = [np.isin(labels, law.distrusted) for law in model.laws] or [np.zeros(len(X), bool)] * len(model.targets)
        shown = np.random.default_rng(0).permutation(len(X))[:_MOST_POINTS]
        return cls(model, X[shown], Y[shown], np.column_stack(marks)[shown])

    @classmethod
    def of_dataset(cls, model: Model, data: Dataset) -> "Evidence":
        y = np.array(data.classes, object)[data.Y.argmax(axis=1)] if data.classes else data.Y
        return cls.of(model, data.X, y, data.rows.labels)

    @cached_property
    def outputs(self) -> Array:
        if not len(self.X):
            raise InputError("This plot needs X and y.")
        return self.model.outputs(self.X)

    def is_relative(self, output: int) -> bool:
        return bool(self.model.laws) and self.model.laws[output].loss.error == "relative"
