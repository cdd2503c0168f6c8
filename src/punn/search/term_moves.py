"""The moves that add, change or drop a term. Each only proposes starting points."""

from collections.abc import Iterator

import numpy as np

from punn.kernels.deep import OUTPUT
from punn.kernels.functions import EXP
from punn.networks.deep import Wiring
from punn.search.editing import (
    MAX_SUMS,
    Term,
    anchors,
    constant_of,
    is_deep,
    is_ordered,
    size,
    with_terms,
    without_terms,
)
from punn.search.parent import TRIES, Parent
from punn.search.sweeps import FEW_TERMS


def add_hinted_term(parent: Parent) -> Iterator[Wiring]:
    """A product that matches the residuals, in any sum: with every exponent open, and with its own alone."""
    for rank, hint in enumerate(parent.hints):
        owner = int(parent.probe.owner[hint.base])
        for loose in (True, False) if rank < TRIES / 2 else (True,):
            term = parent.times(Term.of(parent.probe, hint.base), hint, loose)
            term.values[-1] = 0.0
            child = with_terms(
                parent.loose if loose else parent.tight,
                owner,
                term if owner == OUTPUT else parent.tamed(term, hint.coefficient),
            )
            if is_ordered(child):
                yield child


def add_random_term(parent: Parent) -> Iterator[Wiring]:
    """A constant or a random product, in any sum. In the output it may take the functions of another term."""
    wiring, random = parent.loose, parent.random
    for owner in dict.fromkeys(wiring.owner.tolist()):
        if constant_of(wiring, owner) is None and (owner == OUTPUT or parent.wiring.kinds[owner] != EXP):
            yield with_terms(parent.tight, owner, Term.constant(wiring))
        for _ in range(TRIES):
            term = parent.random_term()
            if owner == OUTPUT and parent.coin():
                other = Term.of(wiring, random.choice(parent.outputs))
                term.values[parent.count : -1], term.odd[parent.count :] = (
                    other.values[parent.count : -1],
                    other.odd[parent.count :],
                )
            yield with_terms(wiring, owner, term if owner == OUTPUT else parent.tamed(term, random.gauss(0, 0.5)))


def split_term(parent: Parent) -> Iterator[Wiring]:
    """A term as two, with exponents on either side of its own."""
    terms = (~anchors(parent.wiring)).nonzero()[0].tolist()
    for term in (parent.random.sample(terms, len(terms)) * TRIES)[:TRIES]:
        child, offset = (
            parent.loose.copy(),
            np.array([parent.random.gauss(0, 0.5) if each else 0.0 for each in parent.open]),
        )
        child.free[term, : parent.count] |= parent.open
        child.table[term, -1] /= 2
        twin = Term.of(child, term)
        child.table[term, : parent.count] -= offset
        twin.values[: parent.count] += offset
        yield with_terms(child, int(child.owner[term]), twin)


def redraw_terms(parent: Parent) -> Iterator[Wiring]:
    """A plain sum of as many terms, or one more, all at random."""
    count, empty = size(parent.wiring), Wiring.empty(parent.count, MAX_SUMS)
    for extra in (0, 1) * (TRIES // 2) if count < FEW_TERMS and not is_deep(parent.wiring) else ():
        yield with_terms(empty, OUTPUT, *(parent.random_term() for _ in range(count + extra)))


def multiply_term(parent: Parent) -> Iterator[Wiring]:
    """A term times a product that matches the residuals, in its own place."""
    probe = parent.probe
    real = (probe.table[:, -1] != 0).nonzero()[0]
    for hint in (hint for hint in parent.hints if hint.base in real and probe.free[hint.base, -1]):
        child, term = probe.copy(), parent.times(Term.of(probe, hint.base), hint)
        if probe.owner[hint.base] != OUTPUT:
            parent.tamed(term, term.values[-1])
        child.table[hint.base], child.free[hint.base], child.odd[hint.base] = term
        if is_ordered(child) and OUTPUT in child.owner[real]:
            yield child.taking(real)


def drop_term(wiring: Wiring) -> Iterator[Wiring]:
    """The wiring without each term in turn. If its exponents are open, they can make up for that."""
    for term in range(len(wiring.owner)):
        if (child := without_terms(wiring, term)) and size(child) < size(wiring):
            yield child
