"""From the residuals of a fit to the description of its noise, and the covariance that follows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.fitting.noise.drift import drifting
from punn.fitting.noise.groups import Clusters
from punn.fitting.noise.linearised import FEWEST_DOF, Linearised
from punn.fitting.noise.uneven import unevenness
from punn.kernels.blocks import Array
from punn.model.noise import Groups, Noise

_TYPICAL_ROWS = 9


class Allowance(NamedTuple):
    """All is in units of the textbook's scatter."""

    noise: Noise
    covariance: Array  # of the noise's parts along the basis. The textbook's is the identity
    scatter: float = 1.0
    dof: Callable[[Array], float] | None = None  # of a combination of the basis, where that is not the rows'


def allowance(noise: Noise, fit: Linearised, rows: Dataset, *, looks: bool) -> Allowance:
    """For the given groups, and if it `looks`, for any uneven scatter and drift that the residuals show."""
    looks = looks and fit.dof >= FEWEST_DOF
    uneven = unevenness(fit).profile if looks else None
    scatters = uneven.at(fit.places[uneven.along]) if uneven else np.ones(len(fit))
    noise = replace(noise, uneven=uneven)
    if rows.groups is not None and 1 < len(np.unique(rows.groups)) < len(rows):
        return _for_groups(noise, fit, rows.groups)
    if looks and (found := drifting(fit, scatters, rows.y)):
        return Allowance(replace(noise, drift=found.drift), found.covariance, found.variance**0.5)
    return Allowance(noise, fit.basis.T @ (fit.basis * scatters[:, None] ** 2))


def _for_groups(noise: Noise, fit: Linearised, groups: Array) -> Allowance:
    clusters = Clusters(fit, groups)
    curve_dof = float(np.median([clusters.dof(row) for row in fit.basis[some_rows(len(fit), _TYPICAL_ROWS)]]))
    described = Groups(len(clusters.sizes), curve_dof, clusters.scatter_dof)
    scatter = np.sqrt(clusters.variance / np.mean(fit.residuals**2) * fit.dof / len(fit))
    return Allowance(replace(noise, groups=described), clusters.covariance, float(scatter), clusters.dof)
