"""The move that adds any function: what it may be of, how it starts, and where it goes."""

from collections.abc import Iterator
from math import copysign, exp, pi

import numpy as np

from punn.data.spectrum import strongest_cycles
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.functions import ASIN, ATAN, COSH, ERF, EXP, HINGE, LOG, LOGISTIC, SIN, TAN, TANH
from punn.networks.deep import Wiring
from punn.search.editing import Term, anchors, constant_of, is_ordered, with_factor, with_terms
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
ROOTS = (-1.0, -1.0, -1.0, -0.5, 0.5, 0.5, -2.0, 2.0, 1.0)  # powers of a new sum, the common ones more often
_NEW_FUNCTIONS, _ARGUMENTS, _WAVES = 24, 8, 8  # the first two for each input, up to four of them

Factor = tuple[int, list[Term], float]  # a kind, its sum's terms, and its power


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
    return [each for each in arguments if 0 < each.span < np.inf]


def beside(parent: Parent, argument: Argument) -> float:
    """A value outside the range, from just beside it to several spans away."""
    distance = argument.span * exp(parent.random.uniform(-4, 1.5))
    return argument.low - distance if parent.random.random() < 0.7 else argument.high + distance


def _started(parent: Parent, kind: int, argument: Argument) -> Factor:
    """The function so placed and scaled that it bends within the rows."""
    random, wiring, low, high = parent.random, parent.wiring, argument.low, argument.high
    centre, width = parent.centre_and_width(argument)
    slope, root = random.choice((-1, 1)) * KINDS[kind].bends / width, 1.0
    if kind == EXP:  # away from the middle it may fall as fast as it likes, but not rise
        steepest = 30 / max(1e-300, high if slope > 0 else -low)
        return kind, argument.scaled(copysign(min(abs(slope), steepest), slope)), root
    if kind in (POWER, LOG):
        root = random.choice(ROOTS) if kind == POWER else random.choice((1.0, 1.0, 1.0, 1.0, -1.0))
        if kind == LOG and low > 0 and random.random() < 0.5:
            return (kind, argument.scaled(exp(random.gauss(0, 2)) if root > 0 else exp(random.random()) / low), root)
        if root < 1 or kind == LOG or random.random() < 0.3:
            centre = -centre * exp(random.gauss()) if low >= 0 and random.random() < 0.5 else beside(parent, argument)
        slope = (1.0 if centre <= argument.median else -1.0) / (
            argument.distance(centre, len(argument.values) // 2) or 1.0
        )
        first, *others = argument.scaled(slope)
        if kind == POWER and first.free[:-1].any():
            return kind, [Term.constant(wiring, -slope * centre or 1.0, False), first, *others], root
        return (
            kind,
            [first.as_anchor() if kind == POWER else first, *others, Term.constant(wiring, -slope * centre)],
            root,
        )
    if kind in (ASIN, TAN):
        centre = (low + high) / 2 if random.random() < 0.5 else 0.0
        slope = random.uniform(0.5, 0.98) / max(high - centre, centre - low)
    elif kind == SIN:
        slope, root = exp(random.uniform(0, 2.8)) / argument.span, random.choice((1.0, 1.0, 1.0, 1.0, 2.0, -1.0))
    elif kind == COSH:
        root = random.choice((1.0, -1.0, -2.0))
    elif kind != HINGE and low >= 0 and random.random() < 0.25:
        centre = 0.0
    return kind, [*argument.scaled(slope), Term.constant(wiring, -slope * centre)], root


def _placed(parent: Parent, factor: Factor, argument: Argument) -> tuple[Wiring, Array]:
    """As a factor of the output, a factor of one term, in place of a term's own powers, or as a new term."""
    random, (kind, terms, root), draw = parent.random, factor, parent.random.random()
    wiring = parent.loose if random.random() < 0.3 else parent.tight
    candidates = (~anchors(wiring)).nonzero()[0]
    term = int(random.choice(candidates))
    users = parent.outputs if draw < 0.25 else np.array([term])
    if draw < 0.6:
        if random.random() < 0.6:
            wiring, inputs = wiring.copy(), argument.factors.copy()
            inputs[: parent.count] = inputs[: parent.count] @ parent.features.kin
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
    wiring, (centre, width) = parent.wiring, parent.centre_and_width(argument)
    square = Term.constant(wiring, -1.0 if kind == EXP else 1.0)
    factor = (
        (kind, [square], 1.0)
        if kind == EXP
        else (kind, [Term.constant(wiring, 1.0, False), square], parent.random.choice((-1.0, -1.0, -0.5, 0.5)))
    )
    child, terms = _placed(parent, factor, argument)
    if argument.low > 0 and parent.random.random() < 0.25:  # on a logarithmic axis
        child.table[terms[-1], -1] /= np.log1p(width / centre) ** 2
        return with_factor(child, LOG, argument.scaled(1 / centre), terms[-1:], 2.0)[0]
    first, *others = argument.scaled(1 / width)
    distance = [first.as_anchor(), *others, Term.constant(wiring, -centre / width)]
    return with_factor(child, POWER, distance, terms[-1:], 2.0)[0]


def _waves(parent: Parent, arguments: list[Argument]) -> Iterator[Wiring]:
    """Sines at the peaks of the residuals' periodograms, times a constant or times a term."""
    if not arguments or not parent.axes:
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
        slope, owner = 2 * pi * cycles / arguments[k].span, int(probe.owner[base])
        phase = np.angle(np.sum(-parent.slopes[base] * residual * np.exp(-1j * slope * values[k]))) + pi / 2
        terms, term = [*arguments[k].scaled(slope), Term.constant(probe, phase)], Term.of(probe, base)
        term.values[-1], term.free[-1] = 0.0 if owner == OUTPUT else 0.02, True
        term.free[: parent.count] |= parent.open & (parent.random.random() < 0.5)
        grown = with_terms(parent.tight, owner, term)
        children = [with_factor(grown, SIN, terms, grown.terms_of(owner)[-1:])[0]]
        if base in real and probe.free[base, -1]:
            children.append(with_factor(parent.loose, SIN, terms, np.searchsorted(real, [base]))[0])
        yield from filter(is_ordered, children)
