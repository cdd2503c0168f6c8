"""Changes to the structure of a wiring. Each returns a new one."""

from typing import NamedTuple

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.deep import EXP, LOG, OUTPUT, POWER
from punn.networks.deep import UNUSED, Wiring

MAX_SUMS = 4


class Term(NamedTuple):
    """One row of a wiring."""

    values: Array
    free: Array
    odd: Array

    @classmethod
    def constant(cls, wiring: Wiring, coefficient: float = 0.0, fitted: bool = True) -> "Term":
        columns = wiring.table.shape[1]
        term = cls(np.zeros(columns), np.zeros(columns, bool), np.zeros(columns - 1, bool))
        term.values[-1], term.free[-1] = coefficient, fitted
        return term

    @classmethod
    def of(cls, wiring: Wiring, term: int) -> "Term":
        return cls(wiring.table[term].copy(), wiring.free[term].copy(), wiring.odd[term].copy())


def factors(wiring: Wiring) -> Array:
    """Which features and hidden sums each term has."""
    return (wiring.table[:, :-1] != 0) | wiring.odd


def features_used(wiring: Wiring) -> Array:
    return factors(wiring)[:, : wiring.features].sum(axis=0) > 0


def anchors(wiring: Wiring) -> Array:
    """Which terms are the fixed 1 of a sum that is raised to a power, and that sets its scale."""
    return ~wiring.free[:, -1]


def size(wiring: Wiring) -> int:
    """The number of terms with a coefficient to fit."""
    return int(np.count_nonzero(wiring.free[:, -1]))


def product_count(wiring: Wiring) -> int:
    """The number of product units: terms that are not constants."""
    return int(np.count_nonzero(factors(wiring).any(axis=1)))


def is_deep(wiring: Wiring) -> bool:
    return bool(wiring.owner[0] != OUTPUT)


def is_line(wiring: Wiring) -> bool:
    """Whether it is a constant plus multiples of single features."""
    counts, exponents = factors(wiring).sum(axis=1), wiring.table[:, :-1]
    return bool(counts.min() == 0 and counts.max() <= 1 and np.isin(exponents, (0, 1)).all()) and not is_deep(wiring)


def sum_of_products(exponents: Array, free: Array, signed: Array, coefficients: Array) -> Wiring:
    """A constant and a term per row of exponents. A signed feature keeps its sign where its power is nearest odd."""
    empty, count = Wiring.empty(len(signed), MAX_SUMS), len(signed)
    terms = {np.zeros(count).tobytes() * 2: Term.constant(empty, coefficients[0])}
    for powers, fitted, coefficient in zip(exponents + 0.0, free, coefficients[1:], strict=True):
        term = terms.setdefault(powers.tobytes() + (fitted * 1.0).tobytes(), Term.constant(empty))  # equal terms merge
        term.values[:count], term.free[:count], term.odd[:count] = powers, fitted, signed & (np.rint(powers) % 2 == 1)
        term.values[-1] += coefficient
    return with_terms(empty, OUTPUT, *terms.values())


def without_features(wiring: Wiring, kept: Array) -> Wiring:
    """The same wiring over fewer features."""
    columns = np.concatenate([kept, np.ones(len(wiring.kinds) + 1, bool)])
    table, free, odd = wiring.table[:, columns], wiring.free[:, columns], wiring.odd[:, columns[:-1]]
    return Wiring(table, free, odd, wiring.owner, wiring.kinds).copy()


def with_terms(wiring: Wiring, owner: int, *terms: Term) -> Wiring:
    """The terms go last in their sum. A new hidden sum goes first, so that any term can use it."""
    siblings = wiring.terms_of(owner)
    place = siblings[-1] + 1 if len(siblings) else len(wiring.owner) * (owner == OUTPUT)
    old, new = (
        (wiring.table, wiring.free, wiring.odd, wiring.owner),
        (*zip(*terms, strict=True), [owner] * len(terms)),
    )
    table, free, odd, owners = (np.concatenate([a[:place], b, a[place:]]) for a, b in zip(old, new, strict=True))
    return Wiring(table, free, odd, owners, wiring.kinds)


def with_factor(
    wiring: Wiring, kind: int, terms: list[Term], users: Array, exponent: float = 1.0, fitted: bool = False
) -> Wiring:
    """Multiply the terms `users` by a power of a function of a new hidden sum."""
    node, result = int((wiring.kinds == UNUSED).argmax()), wiring.copy()
    column = wiring.features + node
    result.table[users, column], result.free[users, column] = exponent, fitted
    result.odd[users, column] = kind == LOG or (kind == POWER and exponent % 2 == 1)
    result.kinds = wiring.kinds.copy()
    result.kinds[node] = kind
    return with_terms(result, node, *([Term.constant(wiring, 1.0, False)] if kind == POWER else []), *terms)


def without_term(wiring: Wiring, term: int) -> Wiring | None:
    if not wiring.free[term, -1]:
        wiring = anchored(wiring, term + 1)
    return tidied(wiring.taking(np.delete(np.arange(len(wiring.owner)), term)))


def anchored(wiring: Wiring, term: int) -> Wiring:
    """The same function, with a hidden sum divided by this term of it so that the term becomes its 1."""
    result, (values, free, odd) = wiring.copy(), Term.of(wiring, term)
    siblings, column = wiring.terms_of(wiring.owner[term]), wiring.features + wiring.owner[term]
    coefficient = values[-1] or 1e-12
    result.table[siblings, :-1] -= values[:-1]
    result.table[siblings, -1] /= coefficient
    result.free[siblings] |= free
    result.odd[siblings] ^= odd
    result.free[term], result.table[term, -1] = False, 1.0
    for user in factors(wiring)[:, column].nonzero()[0]:
        exponent, signed = wiring.table[user, column], wiring.odd[user, column]
        result.table[user, :-1] += exponent * values[:-1]
        result.table[user, -1] *= np.abs(coefficient) ** exponent * (np.sign(coefficient) if signed else 1)
        result.free[user, :-1] |= free[:-1] | (wiring.free[user, column] & (values[:-1] != 0))
        result.odd[user] ^= odd & signed
    return result


def tidied(wiring: Wiring) -> Wiring | None:
    """Without hidden sums that are constant or that nothing uses, and with one constant. None if no output is left."""
    _forget_missing_sums(wiring)
    while len(wiring.owner) and is_deep(wiring):
        present = factors(wiring) | wiring.free[:, :-1]
        varies = present.sum(axis=1) > 0
        keep = np.ones(len(wiring.owner), bool)
        for node in (wiring.kinds != UNUSED).nonzero()[0]:
            own = wiring.owner == node
            if not (present[:, wiring.features + node].any() and varies[own].any()):
                keep &= ~own
            elif wiring.kinds[node] != LOG:  # a further constant would only rescale the factor
                keep &= ~own | varies | (anchors(wiring) & (wiring.kinds[node] != EXP))
        if keep.all():
            break
        wiring = wiring.taking(keep.nonzero()[0])
        _forget_missing_sums(wiring)
    constants = ((wiring.owner == OUTPUT) & ~(factors(wiring) | wiring.free[:, :-1]).any(axis=1)).nonzero()[0]
    if len(constants) > 1:
        wiring = wiring.taking(np.delete(np.arange(len(wiring.owner)), constants[1:]))
    return wiring if OUTPUT in wiring.owner else None


def _forget_missing_sums(wiring: Wiring) -> None:
    missing = [k for k, kind in enumerate(wiring.kinds.tolist()) if kind != UNUSED and k not in wiring.owner]
    if missing:
        columns = wiring.features + np.array(missing)
        wiring.table[:, columns], wiring.free[:, columns], wiring.odd[:, columns] = 0.0, False, False
        wiring.kinds = wiring.kinds.copy()
        wiring.kinds[missing] = UNUSED
