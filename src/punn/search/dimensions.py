"""Units of measurement, as linear constraints on the exponents."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from punn.errors import InputError, listed
from punn.evidence.noise import EXACT
from punn.formula.expression import input_names
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.networks.deep import PackedWirings
from punn.search.editing import MAX_SUMS
from punn.search.features import Features
from punn.training.objective import Quadratic

# pint computes with the numbers in a unit, so they may appear only as a short exponent or a leading 1.
_NUMBER = r"-?\d{1,2}(\.\d{1,3})?"
_EXPONENT = re.compile(rf"(\^|\*\*)\s*({_NUMBER}|\({_NUMBER}(/\d)?\))(?!\s*(\^|\*\*|\d))")
_STIFF = 1e4  # times the curvature, across what the units allow
_NAMES_ONLY = re.compile(r"1?([^\W\d]|H2O|[\s*/()·°%⁻])*")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _dimensions(name: str, unit: str) -> dict[str, float]:
    if unit in ("", "1", "-"):
        return {}
    rest = _EXPONENT.sub(" ", str(unit))
    if len(str(unit)) > 100 or "**" in rest or not _NAMES_ONLY.fullmatch(rest):
        raise InputError(f"The unit {unit!r} of {name!r} is not a product of units and powers, such as kg*m/s^2.")
    try:
        zero = _registry().Quantity(0.0, _registry().parse_units(unit)).to_base_units()
    except Exception as error:  # pint raises many kinds
        raise InputError(f"The unit {unit!r} of {name!r} is not understood: {error}") from None
    if zero.magnitude and zero.dimensionality:
        difference = " If it is a difference of temperatures, its unit is K." * ("[temperature]" in zero.dimensionality)
        raise InputError(
            f"The unit {unit!r} of {name!r} does not count from a true zero, so its values cannot be multiplied. "
            f"Convert the column to {zero.units:~}.{difference}"
        )
    return dict(zero.dimensionality)


def dimension_vectors(units: Mapping[str, str]) -> dict[str, Array]:
    """Each column's powers of the base dimensions."""
    each = {name: _dimensions(name, unit) for name, unit in units.items()}
    bases = sorted({base for dimensions in each.values() for base in dimensions}) or [""]
    return {name: np.array([own.get(base, 0.0) for base in bases], float) for name, own in each.items()}


class Dimensions:
    """Each output term must have the target's dimensions, and each term of a hidden sum must have none."""

    def __init__(self, units: Mapping[str, str], features: Features, target: str) -> None:
        needed = [input_names(item.expression)[0] for item in features.items if item.kind == "input"]
        if missing := [repr(name) for name in [*needed, target] if name not in units]:
            raise InputError(
                f"Give a unit for every numeric column ('1' for a pure number). Missing: {listed(missing)}."
            )
        vectors = dimension_vectors(units)
        self.target, self.matrix = vectors[target], np.zeros((len(vectors[target]), len(features) + MAX_SUMS + 1))
        self.forbidden = np.zeros(self.matrix.shape[1], bool)  # a switch or a level, if it has dimensions
        for f, item in enumerate(features.items):
            vector = vectors.get(input_names(item.expression)[0], 0 * self.target)
            self.matrix[:, f], self.forbidden[f] = (
                vector * (item.kind == "input"),
                item.kind != "input" and vector.any(),
            )
        if not np.allclose(self.matrix @ np.linalg.lstsq(self.matrix, self.target)[0], self.target):
            raise InputError(
                f"No product of the inputs has the units of {target!r}. If the law needs a constant with units, "
                "such as g, add it as a column."
            )

    def constraints(self, packed: PackedWirings) -> "Constraints":
        runs, size = packed.slots.shape
        along, offsets, feasible = np.zeros((runs, size, size)), np.zeros((runs, size)), np.ones(runs, bool)
        for run, (terms, _, count) in enumerate(packed.counts):
            slots, fixed = packed.slots[run, :count], packed.tables[run, :terms].copy()
            fixed.reshape(-1)[slots] = 0.0
            owners, columns = np.divmod(slots, fixed.shape[1])
            wanted = (np.outer(packed.owners[run, :terms] == OUTPUT, self.target) - fixed @ self.matrix.T).ravel()
            system = ((np.arange(terms)[:, None] == owners)[:, None] * self.matrix[:, columns]).reshape(-1, count)
            inverse = np.linalg.pinv(system, rcond=EXACT)
            along[run, :count, :count], offsets[run, :count] = (np.eye(count) - inverse @ system, inverse @ wanted)
            allowed = not (fixed[:, self.forbidden].any() or self.forbidden[columns].any())
            feasible[run] = allowed and np.allclose(system @ offsets[run, :count], wanted)
        return Constraints(along, offsets, feasible, packed.used)


@dataclass(frozen=True)
class Constraints:
    """For each run, the weights that balance the units are offsets + along·w, for any w."""

    along: Array
    offsets: Array
    feasible: Array
    used: Array

    def project(self, weights: Array, which: Array) -> Array:
        """Move the weights onto the constraints, and return the runs whose units can balance at all."""
        which = which[self.feasible[which % len(self.feasible)]]
        own = which % len(self.feasible)  # a population shares one wiring
        weights[which] = self.offsets[own] + np.einsum("rij,rj->ri", self.along[own], weights[which])
        return which

    def confine(self, model: Quadratic, which: Array) -> None:
        """Make the directions that would unbalance the units so stiff that no step takes them."""
        own = which % len(self.feasible)
        along, curvature = self.along[own], model.curvature[which]
        across = np.eye(along.shape[1]) * self.used[own, None] - along
        stiff = _STIFF * (np.einsum("rii,rii->r", curvature, np.abs(across)) + 1)
        model.curvature[which] = along @ curvature @ along + stiff[:, None, None] * across
        model.slope[which] = np.einsum("rij,rj->ri", along, model.slope[which])
