"""Subjects or batches, whose rows may be alike in any way.

The covariance is Bell and McCaffrey's cluster-robust one (CR2). The degrees of freedom are Satterthwaite's, for groups
that each have an offset of their own, as Imbens and Kolesár advise.
"""

import numpy as np

from punn.inference.noise.linearised import Linearised, grams_of
from punn.kernels.blocks import TINY, Array

_OWN = 1 - 1e-6  # a leverage from which a direction is one group's alone, as that of a parameter by subject is
_MOST_PAIRED = 300  # groups. With more, the fit hardly ties one's residuals to another's


class Clusters:
    def __init__(self, fit: Linearised, groups: Array) -> None:
        order = np.argsort(groups, kind="stable")
        _, starts, self.sizes = np.unique(groups[order], return_index=True, return_counts=True)
        grams = grams_of(np.column_stack([fit.columns, np.ones(len(fit))])[order], starts)
        self.rows_dof, self.hats, self.sums = fit.dof, grams[:, :-2, :-2], grams[:, :-2, -1]
        leverages, axes = np.linalg.eigh(self.hats)
        is_own = leverages > _OWN
        # The fit has drawn each group's residuals towards zero. This stretch undoes that.
        stretches = np.where(is_own, 0.0, np.maximum(1 - leverages, 1 - _OWN) ** -0.5)
        self.stretches, self.own = _with_axes(stretches, axes), _with_axes(is_own, axes).sum(axis=0)
        pulls, squares, totals = grams[:, :-2, -2], grams[:, -2, -2], grams[:, -2, -1]
        stretched = np.einsum("gij,gj->gi", self.stretches, pulls)
        self.covariance = stretched.T @ stretched + self.own * squares.sum() / fit.dof
        self.variance = float((squares.sum() + np.sum(stretched**2)) / (len(fit) - is_own.sum()))
        regained = _with_axes(stretches**2 / (1 + stretches), axes)
        totals = totals + np.einsum("gi,gij,gj->g", self.sums, regained, pulls)
        pairs = self.sizes @ (self.sizes - 1.0)
        self.likeness = float(np.clip((totals @ totals / (self.variance + TINY) - len(fit)) / pairs, 0.0, 1.0))

    def dof(self, direction: Array) -> float:
        """Of the variance of a combination of the basis."""
        stretched = self.stretches @ direction
        pulls = np.einsum("gij,gj->gi", self.hats, stretched)
        alone, offsets = np.sum(stretched * pulls, axis=1), np.sum(stretched * self.sums, axis=1)
        if len(self.sizes) > _MOST_PAIRED:
            shares = (1 - self.likeness) * alone + self.likeness * offsets**2
            total, squares = shares.sum(), shares @ shares
        else:
            of_rows, of_offsets = np.diag(alone) - pulls @ pulls.T, np.diag(offsets) - self.sums @ pulls.T
            shares = (1 - self.likeness) * of_rows + self.likeness * of_offsets.T @ of_offsets
            total, squares = shares.trace(), np.sum(shares**2)
        own = direction @ self.own @ direction
        return float(np.clip((total + own) ** 2 / (squares + own**2 / self.rows_dof + TINY), 1.0, self.rows_dof))

    @property
    def scatter_dof(self) -> float:
        groups = self.sizes.sum() ** 2 / (self.sizes @ self.sizes)
        between = self.likeness + (1 - self.likeness) / self.sizes.mean()
        within_dof = max(1, self.sizes.sum() - len(self.sizes))
        return float(1 / (between**2 / max(1.0, groups - 1) + (1 - between) ** 2 / within_dof))


def _with_axes(values: Array, axes: Array) -> Array:
    """For each group, the symmetric matrix with these eigenvalues."""
    return (axes * values[:, None]) @ axes.transpose(0, 2, 1)
