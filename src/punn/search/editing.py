"""Changes to the structure of a wiring. Each returns a new one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from punn.evidence.noise import EXACT
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.functions import EXP, HINGE, LOGISTIC
from punn.networks.deep import UNUSED, Wiring

MAX_SUMS = 7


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

    def times(self, factor: float) -> "Term":
        values = self.values.copy()
        values[-1] *= factor
        return Term(values, self.free.copy(), self.odd.copy())

    def as_anchor(self) -> "Term":
        return Term(self.values, np.zeros(len(self.free), bool), self.odd)


def factors(wiring: Wiring) -> Array:
    """Which features and hidden sums each term has."""
    return np.logical_or(wiring.table[:, :-1], wiring.odd)


def features_used(wiring: Wiring) -> Array:
    return np.logical_or.reduce(factors(wiring)[:, : wiring.features])


def anchors(wiring: Wiring) -> Array:
    """Which terms are fixed. A sum that is raised to a power has one, which sets its scale."""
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
    return bool(
        counts.min() == 0 and counts.max() <= 1 and ((exponents == 0) | (exponents == 1)).all()
    ) and not is_deep(wiring)


def constant_of(wiring: Wiring, owner: int) -> int | None:
    """The term of a sum that has no factors."""
    varying = set((factors(wiring) | wiring.free[:, :-1]).nonzero()[0].tolist())
    return next((term for term, own in enumerate(wiring.owner.tolist()) if own == owner and term not in varying), None)


def takes_sign(kind: int, exponent: float) -> bool:
    """Whether this power of a hidden sum's function has that function's sign."""
    return kind not in (EXP, LOGISTIC, HINGE) and exponent % 2 == 1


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


def _inserted(wiring: Wiring, place: int, owner: int, terms: Sequence[Term]) -> Wiring:
    order = np.array([*range(place), *[0] * len(terms), *range(place, len(wiring.owner))])
    result = wiring.taking(order) if len(wiring.owner) else _blank(wiring, len(terms))
    for row, term in enumerate(terms, place):
        result.table[row], result.free[row], result.odd[row] = term
        result.owner[row] = owner
    return result


def _blank(wiring: Wiring, terms: int) -> Wiring:
    table, free, odd = (
        np.zeros((terms, part.shape[1]), part.dtype) for part in (wiring.table, wiring.free, wiring.odd)
    )
    return Wiring(table, free, odd, np.zeros(terms, int), wiring.kinds)


def with_terms(wiring: Wiring, owner: int, *terms: Term) -> Wiring:
    """The terms go last in their sum."""
    siblings = wiring.terms_of(owner)
    return _inserted(wiring, siblings[-1] + 1 if len(siblings) else len(wiring.owner), owner, terms)


def with_factor(
    wiring: Wiring, kind: int, terms: Sequence[Term], users: Array, exponent: float = 1.0, fitted: bool = False
) -> tuple[Wiring, Array]:
    """Multiply the terms `users` by a power of a function of a new hidden sum. Also returns that sum's terms.

    The sum goes just before that of its first user, so its terms may use any sum that this user may.
    """
    owners, odd = wiring.owner.tolist(), takes_sign(kind, exponent)
    node, place = wiring.kinds.tolist().index(UNUSED), owners.index(owners[users[0]])
    result, column = _inserted(wiring, place, node, terms), wiring.features + node
    for user in users.tolist():
        cell = user + len(terms), column
        result.table[cell], result.free[cell], result.odd[cell] = exponent, fitted, odd
    result.kinds = wiring.kinds.copy()
    result.kinds[node] = kind
    return result, np.arange(place, place + len(terms))


def arguments_in(wiring: Wiring) -> list[list[Term]]:
    """The varying terms of each hidden sum that is more than a line in one input, and uses no other sum."""
    present, found = factors(wiring), []
    for node in (wiring.kinds != UNUSED).nonzero()[0]:
        terms = [term for term in wiring.terms_of(node) if present[term].any()]
        plain = np.count_nonzero(present[terms]) == 1 and wiring.table[terms, :-1].sum() == 1
        if terms and not plain and not present[terms, wiring.features :].any():
            found.append([Term.of(wiring, term) for term in terms])
            for term in found[-1]:
                term.free[-1] = True
    return found


def with_twin(wiring: Wiring, term: int) -> tuple[Wiring, Array, Array] | None:
    """With a copy of an output term and of every sum under it. Also returns those sums' terms, and their copies."""
    uses, count = factors(wiring)[:, wiring.features :], wiring.features
    nodes = uses[term].copy()
    for _ in wiring.kinds:
        nodes |= uses[np.isin(wiring.owner, nodes.nonzero()[0])].any(axis=0)
    old = nodes.nonzero()[0]
    new, inner = (wiring.kinds == UNUSED).nonzero()[0][: len(old)], np.isin(wiring.owner, old).nonzero()[0]
    if not 0 < len(old) == len(new):
        return None
    result = wiring.taking([*inner, *range(len(wiring.owner)), term])
    copies = np.array([*range(len(inner)), len(result.owner) - 1])[:, None]
    for part in (result.table, result.free, result.odd):
        part[copies, count + new], part[copies, count + old] = part[copies, count + old], 0
    result.owner[: len(inner)] = new[np.searchsorted(old, wiring.owner[inner])]
    result.kinds = wiring.kinds.copy()
    result.kinds[new] = wiring.kinds[old]
    return result, inner + len(inner), np.arange(len(inner))


def with_exponents_rounded(wiring: Wiring, signed: Array, within: float = 0.25) -> Wiring | None:
    """With the fitted exponents that are so near a whole number or a half fixed there."""
    result = wiring.copy()
    exponents, nearest = result.table[:, :-1], np.rint(2 * wiring.table[:, :-1]) / 2
    near = wiring.free[:, :-1] & (np.abs(exponents - nearest) <= within)
    exponents[near], result.free[:, :-1][near] = nearest[near], False
    has_sign = np.concatenate([signed, [takes_sign(kind, 1.0) for kind in wiring.kinds.tolist()]])
    result.odd[near] = (has_sign & (nearest % 2 == 1))[near]
    return tidied(result) if near.any() else None


def with_simple_exponents(wiring: Wiring) -> Wiring | None:
    """With only its coefficients to fit, if its fitted exponents start from whole numbers and halves."""
    if (wiring.table[:, :-1][wiring.free[:, :-1]] % 0.5).any():
        return None
    result = wiring.copy()
    result.free[:, :-1] = False
    return result


def is_ordered(wiring: Wiring) -> bool:
    """Whether every hidden sum comes before the terms that use it."""
    ends = {owner: term for term, owner in enumerate(wiring.owner.tolist())}
    users, nodes = factors(wiring)[:, wiring.features :].nonzero()
    return all(ends.get(node, user) < user for user, node in zip(users.tolist(), nodes.tolist(), strict=True))


def without_terms(wiring: Wiring, *terms: int) -> Wiring | None:
    """A sum that loses its anchor takes its largest other term as that."""
    kept = np.ones(len(wiring.owner), bool)
    kept[list(terms)] = False
    for term in (term for term in terms if not wiring.free[term, -1]):
        if (others := kept & (wiring.owner == wiring.owner[term])).any():
            wiring = anchored(wiring, int(np.argmax(np.abs(wiring.table[:, -1]) * others + others)))
    return tidied(wiring.taking(kept.nonzero()[0]))


def anchored(wiring: Wiring, term: int) -> Wiring:
    """The same function, with a hidden sum divided by this term's coefficient and fitted powers, which fixes it."""
    result, (values, free, _) = wiring.copy(), Term.of(wiring, term)
    siblings, powers = wiring.terms_of(wiring.owner[term]), values[:-1] * free[:-1]
    coefficient = values[-1] or EXACT
    result.table[siblings, :-1] -= powers
    result.table[siblings, -1] /= coefficient
    result.free[siblings] |= free
    result.free[term], result.table[term, -1] = False, 1.0
    _pass_on(result, int(wiring.owner[term]), Term(np.append(powers, coefficient), free, np.zeros(len(powers), bool)))
    return result


def _pass_on(wiring: Wiring, node: int, term: Term) -> None:
    """Multiply, in place, each user of a hidden sum by its power of a term that has been taken out of that sum."""
    column, (values, free, odd) = wiring.features + node, term
    for user in factors(wiring)[:, column].nonzero()[0]:
        exponent, signed = wiring.table[user, column], wiring.odd[user, column]
        wiring.table[user, :-1] += exponent * values[:-1]
        wiring.table[user, -1] *= np.abs(values[-1]) ** exponent * (np.sign(values[-1]) if signed else 1)
        wiring.free[user, :-1] |= (free[:-1] | (wiring.free[user, column] & (values[:-1] != 0))) & wiring.free[user, -1]
        wiring.odd[user] ^= odd & signed


def tidied(wiring: Wiring) -> Wiring | None:
    """Without hidden sums that are constant, unused or a single power, and with one constant to a sum.

    None if no output is left.
    """
    while True:
        _forget_missing_sums(wiring)
        present = factors(wiring) | wiring.free[:, :-1]
        varies, keep = np.logical_or.reduce(present, axis=1), np.ones(len(wiring.owner), bool)
        for owner in dict.fromkeys(wiring.owner.tolist()):
            own, kind = wiring.owner == owner, None if owner == OUTPUT else wiring.kinds[owner]
            constants = (own & ~varies).nonzero()[0]
            if kind is not None and not (present[:, wiring.features + owner].any() and varies[own].any()):
                keep &= ~own
            elif kind == POWER and own.sum() == 1:
                _pass_on(wiring, owner, Term.of(wiring, own.argmax()))
                keep &= ~own
            elif len(constants) > (kind != EXP):  # in an exponential, a constant only rescales
                constants = constants[np.argsort(wiring.free[constants, -1], kind="stable")]
                keep[constants[int(kind != EXP) :]] = False
        if keep.all():
            return wiring if OUTPUT in wiring.owner else None
        wiring = wiring.taking(keep.nonzero()[0])


def _forget_missing_sums(wiring: Wiring) -> None:
    owners = set(wiring.owner.tolist())
    if missing := [k for k, kind in enumerate(wiring.kinds.tolist()) if kind != UNUSED and k not in owners]:
        columns = wiring.features + np.array(missing)
        wiring.table[:, columns], wiring.free[:, columns], wiring.odd[:, columns] = 0.0, False, False
        wiring.kinds = wiring.kinds.copy()
        wiring.kinds[missing] = UNUSED
