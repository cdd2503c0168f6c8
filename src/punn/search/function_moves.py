"""The moves that make a network deep, or change how it is. Each only proposes starting points."""

from collections.abc import Iterator
from math import exp

import numpy as np

from punn.evidence import prices
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.functions import ASIN, ATAN, COS, COSH, ERF, EXP, HINGE, LOG, LOGISTIC, SIN, SINH, TAN, TANH
from punn.networks.deep import UNUSED, Wiring
from punn.search.editing import (
    Term,
    anchors,
    constant_of,
    factors,
    is_ordered,
    takes_sign,
    tidied,
    with_factor,
    with_terms,
    with_twin,
)
from punn.search.kinds import KINDS
from punn.search.new_functions import ROOTS, beside
from punn.search.parent import TRIES, Parent

_ALIKE = ((TANH, ERF, ATAN, SIN, ASIN, SINH, TAN), (LOGISTIC, HINGE, EXP, TANH), (COS, COSH), (SIN, COS))


def add_ratio_or_root(parent: Parent) -> Iterator[Wiring]:
    """Multiply the output, or one of its terms, by (1 + product)^u or exp(product), for a product that is hinted at."""
    wiring, random, one = parent.loose, parent.random, Term.constant(parent.wiring, 1.0, False)
    groups = [parent.outputs, *(parent.outputs[:, None] if len(parent.outputs) > 1 else ())]
    outputs = parent.probe.terms_of(OUTPUT)[: len(parent.outputs)]
    shares = parent.slopes[outputs] * parent.probe.table[outputs, -1:]
    for rank, hint in enumerate(parent.hints_for(np.array([shares.sum(axis=0), *shares][: len(groups)]), TRIES)):
        for k, root in enumerate((-1.0, -0.5, 0.5, -2.0) if rank < TRIES / 2 else random.sample(ROOTS, 2)):
            term = parent.tamed(parent.times(Term.constant(wiring), hint), hint.coefficient / root)
            yield with_factor(wiring, POWER, [one, term], groups[hint.base], root, fitted=k == 0 and rank % 2 == 1)[0]
        term = parent.times(
            Term.constant(wiring, hint.coefficient if rank % 2 else np.clip(hint.coefficient, -2, 2)), hint
        )
        yield with_factor(wiring, EXP, [term], groups[hint.base])[0]
    for count in (1, 1, 2) * min(TRIES, 2 * len(parent.axes)):
        terms = [
            parent.tamed(parent.random_term(), random.choice((-1, 1)) * exp(random.gauss()) / count)
            for _ in range(count)
        ]
        yield with_factor(
            wiring, POWER, [one, *terms], groups[0] if parent.coin() else random.choice(groups), random.choice(ROOTS)
        )[0]


def bend_factor(parent: Parent) -> Iterator[Wiring]:
    """Put a term's product, or one of its factors, through a function that starts out nearly straight."""
    wiring, random, count = parent.wiring, parent.random, parent.count
    choices = []
    for term in (~anchors(wiring)).nonzero()[0]:
        own = factors(wiring)[term].nonzero()[0]
        choices += [(term, own[k : k + 1], wiring.table[term, f]) for k, f in enumerate(own) if f < count]
        choices += [(term, own[k : k + 1], 1.0) for k, f in enumerate(own) if wiring.table[term, f] != 1]
        choices += [(term, own, 1.0)] * (len(own) > 1)
    for term, inside, power in random.sample(choices, min(len(choices), 2 * TRIES)):
        inner, child = Term.constant(wiring, 1.0), wiring.copy()
        inner.values[inside], inner.odd[inside] = wiring.table[term, inside] / (power or 1.0), wiring.odd[term, inside]
        inner.odd[inside] |= (power != 1) & parent.features.signed.take(inside, mode="clip")
        child.table[term, inside], child.free[term, inside], child.odd[term, inside] = 0.0, False, False
        values = parent.values(inner)
        for kind in (SIN, random.choice((TANH, ATAN, ASIN, SINH, TAN)), LOG) if np.isfinite(values).all() else ():
            slope = random.uniform(0.5, 2.0 if kind == SIN else 1.0) / (np.abs(values).max() or 1.0)
            bent, terms = child.copy(), [inner.times(slope), *[Term.constant(wiring, 1.0)] * (kind == LOG)]
            bent.table[term, -1] /= slope**power
            yield with_factor(bent, kind, terms, np.array([term]), power, fitted=power % 0.5 != 0)[0]


def raise_to_input(parent: Parent) -> Iterator[Wiring]:
    """Let one input's exponent depend on another, as in x^y: a factor exp(y·log(x)), or with x counted from a start."""
    random, wiring, features = parent.random, parent.wiring, parent.features
    pairs = [(a, b) for a in parent.axes for b in parent.axes if not features.signed[features.source[a]]]
    for base, exponent in random.sample(pairs, min(len(pairs), TRIES)) if parent.spare_sums > 1 else ():
        child, shifted = wiring.copy(), parent.coin()
        for array in (child.table, child.free, child.odd):
            array[np.ix_(parent.outputs, (features.kin[base] | features.kin[exponent]).nonzero()[0])] = 0
        child, terms = with_factor(child, EXP, [parent.linear_in(features.source[exponent], 0.5)], parent.outputs)
        inner = [
            parent.linear_in(features.source[base], 0.5 if shifted else 1.0),
            *[Term.constant(wiring, 1.0)] * shifted,
        ]
        if tidy := tidied(with_factor(child, LOG, inner, terms)[0]):
            yield tidy


def wrap_sum(parent: Parent) -> Iterator[Wiring]:
    """Put the whole output through a function, starting where that is nearly straight."""
    wiring, random, output = parent.tight, parent.random, parent.output
    middle, reach = float(np.median(output)), float(np.ptp(output))
    terms = [Term.of(wiring, term) for term in parent.outputs if term != constant_of(wiring, OUTPUT)]
    if not terms or not 0 < reach < np.inf:
        return
    argument = parent.argument(*terms)
    hollow = with_terms(wiring.taking(np.arange(parent.outputs[0])), OUTPUT, Term.constant(wiring))
    outermost, typical = np.array([len(hollow.owner) - 1]), argument.median
    straight = [(POWER, root) for root in (-1.0, -0.5, 0.5, 2.0, -2.0)] + [
        (kind, 1.0) for kind in (EXP, LOG, SIN, TANH, LOGISTIC, ASIN)
    ]
    for kind, root in straight:
        bends = 1 if kind in (POWER, EXP, LOG, ASIN) else 2 * KINDS[kind].bends
        slope = random.uniform(0.5, 1.5) / 2 * bends / reach
        slope *= np.sign(root * (middle or 1.0)) if kind == POWER else random.choice((-1, 1))
        constant = (kind in (POWER, LOG)) - slope * typical
        inner = [Term.constant(wiring, constant, kind != POWER)] * (kind != EXP) + argument.scaled(slope)
        child = with_factor(hollow, kind, inner, outermost, root)[0]
        yield child if kind == POWER else with_terms(child, OUTPUT, Term.constant(wiring))


def free_origin(parent: Parent) -> Iterator[Wiring]:
    """Count an input from a fitted origin: in one term or in all, from where it is now or from near its range."""
    wiring, features, random = parent.tight, parent.features, parent.random
    present = factors(wiring)
    for axis in parent.axes:
        family = features.kin[axis].nonzero()[0]
        users = np.flatnonzero(present[:, family].any(axis=1))
        line = parent.argument(parent.linear_in(axis))
        for attempt in range(TRIES if len(users) else 0):
            chosen = users if attempt % 2 else np.array([random.choice(users)])
            exponents, child = wiring.table[chosen][:, family].sum(axis=1), wiring.copy()
            slope, origin = features.line(axis)
            zero = -slope * origin if attempt < 2 and not features.centred[axis] else beside(parent, line)
            if features.centred[axis] and (present[chosen, axis].any() or attempt == 0):
                zero = parent.centre_and_width(line)[0] if attempt else 0.0
            inside = line.low < zero < line.high
            exponents = np.rint(exponents).clip(min=1) if inside else exponents.clip(-prices.STEEP, prices.STEEP)
            for array in (child.table, child.free, child.odd):
                array[chosen[:, None], family] = 0
            side = 1.0 if zero <= line.median else -1.0
            terms = [parent.linear_in(axis, side).as_anchor(), Term.constant(wiring, -side * zero)]
            child, _ = with_factor(child, POWER, terms, chosen)
            column, moved = parent.count + int((wiring.kinds == UNUSED).argmax()), chosen + len(terms)
            child.table[moved, column], child.odd[moved, column] = exponents, exponents % 2 == 1
            child.free[moved, column] = child.free[moved, -1] & (not inside)
            if is_ordered(child):
                yield child


def swap_function(parent: Parent) -> Iterator[Wiring]:
    """Put a hidden sum through a function that looks like its own, or raise that to another power."""
    wiring = parent.wiring
    for node in (wiring.kinds != UNUSED).nonzero()[0]:
        kind, column = int(wiring.kinds[node]), parent.count + node
        users, own = factors(wiring)[:, column], wiring.owner == node
        for other in {other for group in _ALIKE if kind in group for other in group} - {kind}:
            child = parent.tight.copy()
            child.kinds = np.where(np.arange(len(wiring.kinds)) == node, other, wiring.kinds)
            child.table[own, -1] *= KINDS[other].bends / KINDS[kind].bends
            child.odd[users, column] = [takes_sign(other, exponent) for exponent in wiring.table[users, column]]
            if tidy := tidied(
                child if constant_of(child, OUTPUT) is not None else with_terms(child, OUTPUT, Term.constant(child))
            ):
                yield tidy
        for exponent in (
            () if kind == EXP else (-2.0, -1.0, -0.5, 0.5, 2.0, None) if kind == POWER else (2.0, -1.0, None)
        ):
            child = parent.loose.copy()
            child.free[users, column] = (exponent is None) & child.free[users, -1]
            if exponent is not None:
                child.table[users, column], child.odd[users, column] = exponent, takes_sign(kind, exponent)
            yield child


def twin_term(parent: Parent) -> Iterator[Wiring]:
    """A term as two, each with its own copy of its functions, set a little apart: two peaks, or two decays."""
    wiring, random = parent.tight, parent.random
    for term in parent.outputs:
        if not (twins := with_twin(wiring, term)):
            continue
        for _ in range(TRIES):
            child, own, copied = twins[0].copy(), twins[1], twins[2]
            spread, constant = random.random(), ~factors(child)[own].any(axis=1)
            steps = np.array([random.gauss(0, spread) for _ in own]) * child.free[own, -1]
            for terms, side in ((own, 1), (copied, -1)):
                child.table[terms, -1] += side * steps * np.where(constant, 1.0, child.table[terms, -1] / 2)
            yield child


def share_function(parent: Parent) -> Iterator[Wiring]:
    """Give a term of the output a hidden sum that another has, or take it away."""
    wiring = parent.wiring
    for node in (wiring.kinds != UNUSED).nonzero()[0] if len(parent.outputs) > 1 else ():
        column = parent.count + node
        users = factors(wiring)[:, column]
        for term in parent.outputs if users.any() else ():
            child, exponent = parent.loose.copy(), 0.0 if users[term] else wiring.table[users, column][0]
            child.table[term, column], child.free[term, column] = exponent, False
            child.odd[term, column] = takes_sign(wiring.kinds[node], exponent)
            if tidy := tidied(child):
                yield tidy
