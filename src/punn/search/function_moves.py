"""The moves that make a network deep, or change how it is. Each only proposes starting points."""

from collections.abc import Iterator
from math import exp, pi

import numpy as np

from punn.data.spectrum import strongest_cycles
from punn.kernels.blocks import Array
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
from punn.search.hints import wave_hints
from punn.search.kinds import KINDS
from punn.search.parent import Argument, Parent

# How often a new function is of each kind. The rarer kinds mostly come by a swap, from one that looks like them.
_SHARES = {
    POWER: 30,
    EXP: 26,
    LOG: 9,
    SIN: 12,
    LOGISTIC: 8,
    TANH: 5,
    ATAN: 3,
    ERF: 2,
    HINGE: 4,
    ASIN: 1,
    COSH: 1,
    TAN: 1,
}
_ALIKE = ((TANH, ERF, ATAN, SIN, ASIN, SINH, TAN), (LOGISTIC, HINGE, EXP, TANH), (COS, COSH), (SIN, COS))
_ROOTS = (-1.0, -1.0, -1.0, -0.5, 0.5, 0.5, -2.0, 2.0, 1.0)  # powers of a new sum, the common ones more often
_NEW_FUNCTIONS, _ARGUMENTS, _WAVES, _ORIGINS = 24, 8, 8, 4  # for each input, up to four of them
_TWINS, _BENDS, _POWERS = 6, 10, 4

Factor = tuple[int, list[Term], float]  # a kind, its sum's terms, and its power


def add_ratio_or_root(parent: Parent) -> Iterator[Wiring]:
    """Multiply the output, or one of its terms, by (1 + product)^u or exp(product), for a product that is hinted at."""
    wiring, random, one = parent.loose, parent.random, Term.constant(parent.wiring, 1.0, False)
    groups = [parent.outputs, *(parent.outputs[:, None] if len(parent.outputs) > 1 else ())]
    outputs = parent.probe.terms_of(OUTPUT)[: len(parent.outputs)]
    shares = parent.slopes[outputs] * parent.probe.table[outputs, -1:]
    for rank, hint in enumerate(parent.hints_for(np.array([shares.sum(axis=0), *shares][: len(groups)]), 6)):
        for k, root in enumerate((-1.0, -0.5, 0.5, -2.0) if rank < 3 else random.sample(_ROOTS, 2)):
            term = parent.tamed(parent.times(Term.constant(wiring), hint), hint.coefficient / root)
            yield with_factor(wiring, POWER, [one, term], groups[hint.base], root, fitted=k == 0 and rank % 2 == 1)[0]
        term = parent.times(
            Term.constant(wiring, hint.coefficient if rank % 2 else np.clip(hint.coefficient, -2, 2)), hint
        )
        yield with_factor(wiring, EXP, [term], groups[hint.base])[0]
    for count in (1, 1, 2) * min(6, 2 * len(parent.axes)):
        terms = [
            parent.tamed(parent.random_term(), random.choice((-1, 1)) * exp(random.gauss()) / count)
            for _ in range(count)
        ]
        yield with_factor(
            wiring,
            POWER,
            [one, *terms],
            groups[0] if random.random() < 0.6 else random.choice(groups),
            random.choice(_ROOTS),
        )[0]


def add_function(parent: Parent) -> Iterator[Wiring]:
    """Any function of an input, a product or a sum of two, as a new term or a factor of any term."""
    random, arguments = parent.random, _arguments(parent)
    kinds = random.choices(list(_SHARES), list(_SHARES.values()), k=_NEW_FUNCTIONS * min(4, 1 + len(parent.axes)))
    for kind in kinds if arguments else ():
        draw, first = random.random(), len(parent.axes)
        likely = arguments[:first] if draw < 0.35 else arguments[first : first + len(parent.lent)] * (draw < 0.6)
        argument = random.choice(likely or arguments)
        peaked = kind in (EXP, POWER) and parent.spare_sums > 1 and random.random() < 0.3
        child = (
            _peak(parent, kind, argument) if peaked else _placed(parent, _started(parent, kind, argument), argument)[0]
        )
        if is_ordered(child):
            yield child
    yield from _waves(parent, arguments)


def bend_factor(parent: Parent) -> Iterator[Wiring]:
    """Put a term's product, or one of its factors, through a function that starts out nearly straight."""
    wiring, random, count = parent.wiring, parent.random, parent.count
    choices = []
    for term in (~anchors(wiring)).nonzero()[0]:
        own = factors(wiring)[term].nonzero()[0]
        choices += [(term, own[k : k + 1], wiring.table[term, f]) for k, f in enumerate(own) if f < count]
        choices += [(term, own[k : k + 1], 1.0) for k, f in enumerate(own) if wiring.table[term, f] != 1]
        choices += [(term, own, 1.0)] * (len(own) > 1)
    for term, inside, power in random.sample(choices, min(len(choices), _BENDS)):
        inner, child = Term.constant(wiring, 1.0), wiring.copy()
        inner.values[inside], inner.odd[inside] = wiring.table[term, inside] / (power or 1.0), wiring.odd[term, inside]
        inner.odd[inside] |= (power != 1) & parent.features.signed.take(inside, mode="clip")
        child.table[term, inside], child.free[term, inside], child.odd[term, inside] = 0.0, False, False
        values = parent.values(inner)
        for kind in (SIN, random.choice((TANH, ATAN, ASIN, SINH, TAN)), LOG) if np.isfinite(values).all() else ():
            slope = random.uniform(0.4, 2.0 if kind == SIN else 0.95) / (np.abs(values).max() or 1.0)
            bent, terms = child.copy(), [inner.times(slope), *[Term.constant(wiring, 1.0)] * (kind == LOG)]
            bent.table[term, -1] /= slope**power
            yield with_factor(bent, kind, terms, np.array([term]), power, fitted=power % 0.5 != 0)[0]


def raise_to_input(parent: Parent) -> Iterator[Wiring]:
    """Let one input's exponent depend on another, as in x^y: a factor exp(y·log(x)), or with x counted from a start."""
    random, wiring, features = parent.random, parent.wiring, parent.features
    pairs = [(a, b) for a in parent.axes for b in parent.axes if not features.signed[features.source[a]]]
    for base, exponent in random.sample(pairs, min(len(pairs), _POWERS)) if parent.spare_sums > 1 else ():
        child, shifted = wiring.copy(), random.random() < 0.5
        for array in (child.table, child.free, child.odd):
            array[np.ix_(parent.outputs, (features.kin[base] | features.kin[exponent]).nonzero()[0])] = 0
        child, terms = with_factor(child, EXP, [parent.linear_in(features.source[exponent], 0.3)], parent.outputs)
        inner = [
            parent.linear_in(features.source[base], 0.3 if shifted else 1.0),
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
    outermost, typical = np.array([len(hollow.owner) - 1]), float(np.median(argument.values))
    straight = [(POWER, root) for root in (-1.0, -0.5, 0.5, 2.0, -2.0)] + [
        (kind, 1.0) for kind in (EXP, LOG, SIN, TANH, LOGISTIC, ASIN)
    ]
    for kind, root in straight:
        slope = (
            random.uniform(0.3, 0.8)
            / reach
            * (1 if kind in (POWER, EXP, LOG) else 2 * KINDS[kind].bends)
            / (1 + (kind == ASIN))
        )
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
        values = parent.values(parent.linear_in(axis))
        for attempt in range(_ORIGINS if len(users) else 0):
            chosen = users if attempt % 2 else np.array([random.choice(users)])
            exponents, child = wiring.table[chosen][:, family].sum(axis=1), wiring.copy()
            slope, origin = features.line(axis)
            zero = -slope * origin if attempt < 2 and not features.centred[axis] else _beside(parent, values)
            if features.centred[axis] and (present[chosen, axis].any() or attempt == 0):
                zero = parent.centre_and_width(values)[0] if attempt else 0.0
            inside = values.min() < zero < values.max()
            exponents = np.rint(exponents).clip(1, 9) if inside else exponents.clip(-3, 3)
            for array in (child.table, child.free, child.odd):
                array[chosen[:, None], family] = 0
            side = 1.0 if zero <= np.median(values) else -1.0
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
        for _ in range(_TWINS):
            child, own, copied = twins[0].copy(), twins[1], twins[2]
            spread, constant = random.choice((0.2, 0.5, 1.0)), ~factors(child)[own].any(axis=1)
            steps = np.array([random.gauss(0, spread) for _ in own]) * child.free[own, -1]
            for terms, side in ((own, 1), (copied, -1)):
                child.table[terms, -1] += side * steps * np.where(constant, 1.0, child.table[terms, -1] / 3)
            yield child


def share_function(parent: Parent) -> Iterator[Wiring]:
    """Give a term of the output a hidden sum that another has, or take it away."""
    wiring = parent.wiring
    for node in (wiring.kinds != UNUSED).nonzero()[0] if len(parent.outputs) > 1 else ():
        column = parent.count + node
        users = factors(wiring)[:, column]
        for term in parent.outputs:
            child, exponent = parent.loose.copy(), 0.0 if users[term] else wiring.table[users, column][0]
            child.table[term, column], child.free[term, column] = exponent, False
            child.odd[term, column] = takes_sign(wiring.kinds[node], exponent)
            if tidy := tidied(child):
                yield tidy


def _arguments(parent: Parent) -> list[Argument]:
    """Each input, what other formulas have lent, and then products, pairs of inputs and the wiring's own terms."""
    random, wiring, features = parent.random, parent.tight, parent.features
    choices = [*([parent.linear_in(axis)] for axis in parent.axes), *parent.lent]
    own = [term for term in range(len(wiring.owner)) if wiring.table[term, :-1].any()]
    for _ in range(_ARGUMENTS * min(4, len(parent.axes))):
        draw = random.random()
        if draw < 0.3 and len(parent.axes) > 1:
            a, b = random.sample(parent.axes, 2)
            same_units = features.line(a)[0] / features.line(b)[0]
            ratio = same_units if 0.1 < abs(same_units) < 10 and random.random() < 0.6 else exp(random.gauss(0, 0.7))
            choices.append([parent.linear_in(a), parent.linear_in(b, random.choice((-1, 1)) * ratio)])
        elif draw < 0.55 and own:
            term = Term.of(wiring, random.choice(own))
            kept = (
                np.array([random.random() < 0.8 for _ in term.odd])
                if random.random() < 0.5
                else np.ones(len(term.odd), bool)
            )
            term.values[:-1] *= (
                kept / (np.abs(term.values[:-1]).max() if random.random() < 0.6 else 1.0) * random.choice((1, 1, -1))
            )
            term.odd[:], term.values[-1], term.free[-1] = term.odd & kept, 1.0, True
            term.free[: parent.count] = (term.values[: parent.count] != 0) & ~features.centred
            term.free[parent.count : -1] &= kept[parent.count :]
            choices.append([term])
        else:
            choices.append([parent.random_term(1.0, loose=random.random() < 0.2)])
    arguments = [parent.argument(*terms) for terms in choices]
    return [each for each in arguments if 0 < np.ptp(each.values) < np.inf]


def _beside(parent: Parent, values: Array) -> float:
    """A value outside the range, from just beside it to several spans away."""
    distance = np.ptp(values) * exp(parent.random.uniform(-4, 1.5))
    return float(values.min() - distance if parent.random.random() < 0.7 else values.max() + distance)


def _started(parent: Parent, kind: int, argument: Argument) -> Factor:
    """The function so placed and scaled that it bends within the rows."""
    random, wiring, values = parent.random, parent.wiring, argument.values
    centre, width = parent.centre_and_width(values)
    slope, root = random.choice((-1, 1)) * KINDS[kind].bends / width, 1.0
    if kind == EXP:  # away from the middle it may fall as fast as it likes, but not rise
        steepest = 30 / max(1e-300, float((np.sign(slope) * values).max()))
        return kind, argument.scaled(np.sign(slope) * min(abs(slope), steepest)), root
    if kind in (POWER, LOG):
        root = random.choice(_ROOTS) if kind == POWER else random.choice((1.0, 1.0, 1.0, 1.0, -1.0))
        if kind == LOG and values.min() > 0 and random.random() < 0.5:
            return (
                kind,
                argument.scaled(exp(random.gauss(0, 2)) if root > 0 else exp(random.random()) / values.min()),
                root,
            )
        if root < 1 or kind == LOG or random.random() < 0.3:
            centre = (
                -centre * exp(random.gauss())
                if values.min() >= 0 and random.random() < 0.5
                else _beside(parent, values)
            )
        slope = (1.0 if centre <= np.median(values) else -1.0) / float(np.median(np.abs(values - centre)) or 1.0)
        first, *others = argument.scaled(slope)
        if kind == POWER and first.free[:-1].any():
            return kind, [Term.constant(wiring, -slope * centre or 1.0, False), first, *others], root
        return (
            kind,
            [first.as_anchor() if kind == POWER else first, *others, Term.constant(wiring, -slope * centre)],
            root,
        )
    if kind in (ASIN, TAN):
        centre = (values.min() + values.max()) / 2 if random.random() < 0.5 else 0.0
        slope = random.uniform(0.5, 0.98) / np.abs(values - centre).max()
    elif kind == SIN:
        slope, root = exp(random.uniform(0, 2.8)) / np.ptp(values), random.choice((1.0, 1.0, 1.0, 1.0, 2.0, -1.0))
    elif kind == COSH:
        root = random.choice((1.0, -1.0, -2.0))
    elif kind != HINGE and values.min() >= 0 and random.random() < 0.25:
        centre = 0.0
    return kind, [*argument.scaled(slope), Term.constant(wiring, -slope * centre)], root


def _placed(parent: Parent, factor: Factor, argument: Argument) -> tuple[Wiring, Array]:
    """As a factor of the output, a factor of one term, in place of a term's own powers, or as a new term."""
    random, (kind, terms, root), draw = parent.random, factor, parent.random.random()
    wiring = parent.loose if random.random() < 0.3 else parent.tight
    candidates = (~anchors(wiring)).nonzero()[0]
    term, inputs = int(random.choice(candidates)), np.any([each.values[:-1] for each in argument.terms], axis=0)
    inputs[: parent.count] = parent.features.kin[inputs[: parent.count]].any(axis=0)
    users = parent.outputs if draw < 0.25 else np.array([term])
    if draw < 0.6:
        if random.random() < 0.6:
            wiring = wiring.copy()
            for array in (wiring.table, wiring.free, wiring.odd):
                array[users[:, None], inputs.nonzero()[0]] = 0
    else:
        owner = int(wiring.owner[term]) if random.random() < 0.5 else OUTPUT
        new = (
            Term.of(wiring, term).times(0.1)
            if draw < 0.7 and wiring.owner[term] == owner
            else Term.constant(wiring, random.gauss(0, 0.1))
        )
        if draw > 0.9:
            new.free[: parent.count] = parent.open
        wiring = with_terms(wiring, owner, new)
        users = wiring.terms_of(owner)[-1:]
    if constant_of(wiring, OUTPUT) is None or (len(parent.outputs) == 1 and draw < 0.6):
        wiring = with_terms(wiring, OUTPUT, Term.constant(wiring)) if random.random() < 0.4 else wiring
    return with_factor(wiring, kind, terms, users, root, fitted=kind == POWER and root < 1 and random.random() < 0.25)


def _peak(parent: Parent, kind: int, argument: Argument) -> Wiring:
    """A function of the squared distance from a centre: exp(-d²), or a power of 1 + d²."""
    wiring, (centre, width) = parent.wiring, parent.centre_and_width(argument.values)
    square = Term.constant(wiring, -1.0 if kind == EXP else 1.0)
    factor = (
        (kind, [square], 1.0)
        if kind == EXP
        else (kind, [Term.constant(wiring, 1.0, False), square], parent.random.choice((-1.0, -1.0, -0.5, 0.5)))
    )
    child, terms = _placed(parent, factor, argument)
    if argument.values.min() > 0 and parent.random.random() < 0.25:  # on a logarithmic axis
        child.table[terms[-1], -1] /= np.log1p(width / centre) ** 2
        return with_factor(child, LOG, argument.scaled(1 / centre), terms[-1:], 2.0)[0]
    first, *others = argument.scaled(1 / width)
    distance = [first.as_anchor(), *others, Term.constant(wiring, -centre / width)]
    return with_factor(child, POWER, distance, terms[-1:], 2.0)[0]


def _waves(parent: Parent, arguments: list[Argument]) -> Iterator[Wiring]:
    """Sines at the peaks of the residuals' periodograms, times a constant or times a term."""
    if not arguments:
        return
    probe, residual, values = parent.probe, parent.basis[-1], np.array([each.values for each in arguments])
    constant = constant_of(probe, OUTPUT)
    assert constant is not None
    hints = wave_hints(parent.slopes, values, residual, _WAVES)
    axis = parent.random.randrange(
        min(len(parent.axes), len(arguments))
    )  # one is searched up to the finest that it shows
    hints += [
        (constant, axis, cycles)
        for cycles in strongest_cycles(values[axis], np.nan_to_num(parent.slopes[constant] * residual), 2)
    ]
    real = (probe.table[:, -1] != 0).nonzero()[0]
    for base, k, cycles in hints:
        slope, owner = 2 * pi * cycles / np.ptp(values[k]), int(probe.owner[base])
        phase = np.angle(np.sum(-parent.slopes[base] * residual * np.exp(-1j * slope * values[k]))) + pi / 2
        terms, term = [*arguments[k].scaled(slope), Term.constant(probe, phase)], Term.of(probe, base)
        term.values[-1], term.free[-1] = 0.0 if owner == OUTPUT else 0.02, True
        term.free[: parent.count] |= parent.open & (parent.random.random() < 0.5)
        grown = with_terms(parent.tight, owner, term)
        children = [with_factor(grown, SIN, terms, grown.terms_of(owner)[-1:])[0]]
        if base in real and probe.free[base, -1]:
            children.append(with_factor(parent.loose, SIN, terms, np.searchsorted(real, [base]))[0])
        yield from filter(is_ordered, children)
