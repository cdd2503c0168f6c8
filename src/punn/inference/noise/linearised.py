"""A fit near its optimum, where it is a linear regression."""

from dataclasses import dataclass

import numpy as np

from punn.data.dataset import Dataset
from punn.formula.evaluation import Evaluator
from punn.formula.expression import input_names
from punn.kernels.blocks import Array
from punn.model.law import Draft
from punn.model.noise import PREDICTION
from punn.training.losses import Loss

FEWEST_DOF = 8  # from which residuals can show a pattern


@dataclass(frozen=True)
class Linearised:
    """All is weighted, so that the textbook's noise would be even."""

    basis: Array  # orthonormal columns: the ways in which the parameters can move the curve
    residuals: Array
    places: dict[str, Array]  # of the rows, along PREDICTION and each input of numbers that the formula uses

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, draft: Draft, rows: Dataset, loss: Loss, root: Array, residuals: Array) -> "Linearised":
        """`root` is that of (JᵀJ)⁻¹ for these rows."""
        values = Evaluator([*draft.slopes, draft.full], rows.columns)(rows.X)
        slopes, predictions = values[:-1], values[-1]
        slopes *= np.sqrt(rows.precisions) / loss.spread(predictions)
        basis = np.nan_to_num(slopes, copy=False, posinf=0, neginf=0).T @ root[:, root.any(axis=0)]
        used = input_names(draft.expression)
        inputs = {c.name: rows.X[:, k] for k, c in enumerate(rows.columns) if c.name in used and not c.levels}
        places = {name: each for name, each in {PREDICTION: np.abs(predictions), **inputs}.items() if np.ptp(each)}
        return cls(basis, residuals - basis @ (residuals @ basis), places)

    def __len__(self) -> int:
        return len(self.residuals)

    @property
    def dof(self) -> int:
        return len(self) - self.basis.shape[1]

    @property
    def columns(self) -> Array:
        """The basis, and then the residuals."""
        return np.column_stack([self.basis, self.residuals])

    def take(self, rows: Array | slice) -> "Linearised":
        return Linearised(self.basis[rows], self.residuals[rows], {k: v[rows] for k, v in self.places.items()})


def grams_of(columns: Array, starts: Array) -> Array:
    """CᵀC for each stretch of rows."""
    return np.stack([np.add.reduceat(columns * column[:, None], starts) for column in columns.T], axis=1)
