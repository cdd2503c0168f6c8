"""From the residuals of a fit to the description of its noise, and the covariance that follows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.evidence.noise import EXACT, ROUNDING
from punn.inference.noise.drift import drifting, innovations
from punn.inference.noise.groups import Clusters
from punn.inference.noise.input_errors import inputs_with_errors
from punn.inference.noise.linearised import FEWEST_DOF, Linearised
from punn.inference.noise.uneven import expected_bars, unevenness
from punn.kernels.blocks import Array
from punn.model.law import Draft
from punn.model.noise import Dispersion, Groups, Noise, Profile

_TYPICAL_ROWS = 9


class Allowance(NamedTuple):
    """All is in units of the textbook's scatter."""

    noise: Noise
    covariance: Array | None = None  # of the noise's parts along the basis, unless that is the textbook's identity
    scatter: float = 1.0
    dof: Callable[[Array], float] | None = None  # of a combination of the basis, where that is not the rows'

    def applied_to(self, root: Array) -> Array:
        """The root of the parameters' covariance, from that of the textbook's."""
        if self.covariance is None:
            return root
        (variances, axes), solid, result = np.linalg.eigh(self.covariance), root.any(axis=0), root.copy()
        result[:, solid] = root[:, solid] @ (axes * np.sqrt(np.maximum(variances, EXACT**2)))
        return result

    def dofs(self, root: Array) -> list[float | None]:
        """For each parameter."""
        rows = root[:, root.any(axis=0)]
        return [self.dof(row / np.hypot.reduce(row)) if self.dof and row.any() else None for row in rows]


def as_given(draft: Draft, rows: Dataset, fit: Linearised, counted: Dispersion | None) -> Noise:
    """What the error bars, the weights and counting say, before the residuals are looked at for patterns."""
    is_even = not np.ptp(rows.precisions)
    return Noise(
        is_known=rows.absolute_bars or bool(counted and not counted.is_excessive),
        is_unweighted=is_even and rows.precision_unit == 1 and not rows.error_bars,
        bars=None if is_even else expected_bars(fit.places, rows.precisions),
        dispersion=counted,
        inputs=tuple(rows.columns[place].name for place in inputs_with_errors(draft, rows)),
    )


def allowance(noise: Noise, fit: Linearised, rows: Dataset, known: float, *, adapts: bool) -> Allowance:
    """For the given groups, and if it `adapts`, for any uneven scatter and drift that the residuals show.

    `known` is the residuals' scatter, if the noise has a known size.
    """
    squares = fit.residuals @ fit.residuals
    if not (fit.dof > 0 and fit.basis.size and len(fit) * ROUNDING**2 < squares < np.inf):
        return Allowance(noise)
    fit = replace(fit, residuals=fit.residuals / (known if noise.is_known else np.sqrt(squares / fit.dof)))
    looks = adapts and not noise.is_known and fit.dof >= FEWEST_DOF
    noise = replace(noise, uneven=unevenness(fit).profile if looks else None)
    if rows.groups is not None and 1 < len(np.unique(rows.groups)) < len(rows):
        return _for_groups(noise, fit, rows.groups)
    if looks and (found := _for_drift(noise, fit, rows)):
        return found
    if not noise.uneven:
        return Allowance(noise)
    return Allowance(noise, fit.basis.T @ (fit.basis * _at_the_rows(noise.uneven, fit)[:, None] ** 2))


def _for_groups(noise: Noise, fit: Linearised, groups: Array) -> Allowance:
    clusters = Clusters(fit, groups)
    curve_dof = float(np.median([clusters.dof(row) for row in fit.basis[some_rows(len(fit), _TYPICAL_ROWS)]]))
    described = Groups(len(clusters.sizes), curve_dof, clusters.scatter_dof)
    scatter = np.sqrt(clusters.variance / np.mean(fit.residuals**2) * fit.dof / len(fit))
    return Allowance(replace(noise, groups=described), clusters.covariance, float(scatter), clusters.dof)


def _for_drift(noise: Noise, fit: Linearised, rows: Dataset) -> Allowance | None:
    # Bars that were worked out from the target carry its noise into the basis, which would then explain it away.
    roughness = rows.precisions**-0.5 / _at_the_rows(noise.bars, fit)
    found = drifting(fit, _at_the_rows(noise.uneven, fit), roughness, rows.y)
    if found and noise.uneven:  # a drift's excursions look like uneven scatter, and its steps do not
        noise = replace(noise, uneven=unevenness(innovations(fit, found.drift)).profile)
        found = drifting(fit, _at_the_rows(noise.uneven, fit), roughness, rows.y)
    return found and Allowance(replace(noise, drift=found.drift), found.covariance, found.variance**0.5)


def _at_the_rows(profile: Profile | None, fit: Linearised) -> Array:
    return profile.at(fit.places[profile.along]) if profile else np.ones(len(fit))
