"""Saying the same as a wiring does, in the way that people write it."""

import numpy as np

from punn.kernels.deep import POWER
from punn.kernels.functions import EXP
from punn.networks.deep import UNUSED, Wiring
from punn.search.editing import Term, constant_of, factors, tidied, with_factor, with_terms
from punn.search.features import Features


def with_squares_completed(wiring: Wiring, features: Features) -> Wiring:
    """A parabola as a·(x − m)² + c, where x is far from zero or the parabola is in an exponential."""
    for owner in dict.fromkeys(wiring.owner.tolist()):
        for axis in features.axes:
            if features.centred[axis] or (owner >= 0 and wiring.kinds[owner] == EXP):
                wiring = _completed(wiring, features, owner, axis) or wiring
    return wiring


def _completed(wiring: Wiring, features: Features, owner: int, axis: int) -> Wiring | None:
    present, (unit, centre) = factors(wiring), features.line(axis)
    own = ((wiring.owner == owner) & present[:, : len(features)][:, features.kin[axis]].any(axis=1)).nonzero()[0]
    parabola = np.polynomial.Polynomial([0.0])  # in the first power of the axis
    for term in own:
        f, *others = present[term].nonzero()[0]
        exponent, (slope, origin) = wiring.table[term, f], features.line(min(f, len(features) - 1))
        natural = wiring.odd[term, f] == (features.signed[f] and exponent == 1)
        if others or exponent not in (1, 2) or not natural or wiring.free[term, f] or not wiring.free[term, -1]:
            return None
        line = np.polynomial.Polynomial([slope * (centre - origin), slope / unit])
        parabola += wiring.table[term, -1] * line ** int(exponent)
    if (
        len(own) < 2 - present[own, axis].any() * features.centred[axis]
        or parabola.degree() < 2
        or UNUSED not in wiring.kinds
    ):
        return None
    vertex = -parabola.coef[1] / (2 * parabola.coef[2])
    result, distance = wiring.copy(), Term.constant(wiring, 1.0, False)
    for part in (result.table, result.odd):
        part[own, : len(features)] = 0
    result.table[own, -1] = 0.0
    result.table[own[0], -1] = parabola.coef[2]
    if owner >= 0 and wiring.kinds[owner] == EXP:
        users = present[:, len(features) + owner]
        result.table[users, -1] *= np.exp(parabola(vertex) * wiring.table[users, len(features) + owner])
    elif (constant := constant_of(wiring, owner)) is None:
        result = with_terms(result, owner, Term.constant(wiring, parabola(vertex)))
    else:
        result.table[constant, -1] += parabola(vertex)
    distance.values[axis], distance.odd[axis] = 1.0, features.signed[axis]
    result, _ = with_factor(result, POWER, [distance, Term.constant(wiring, -vertex)], own[:1], 2.0)
    emptied = ~factors(result).any(axis=1) & (result.table[:, -1] == 0) & (result.owner == owner)
    return tidied(result.taking((~emptied).nonzero()[0])) if np.isfinite(result.table).all() else None
