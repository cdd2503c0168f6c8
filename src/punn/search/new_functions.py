"""The move that adds any function: what it may be of, how it starts, and where it goes."""

from collections.abc import Iterator
from math import copysign, exp, pi, tau

import numpy as np

from punn.data.spectrum import strongest_cycles
from punn.kernels.blocks import TINY, Array
from punn.kernels.deep import OUTPUT, POWER
from punn.kernels.functions import ASIN, ATAN, COSH, ERF, EXP, HINGE, LOG, LOGISTIC, SIN, TAN, TANH
from punn.networks.deep import Wiring
from punn.search.batches import INNER_PRIOR
from punn.search.editing import Term, anchors, constant_of, is_ordered, with_factor, with_terms
from punn.search.hints import wave_hints
from punn.search.kinds import KINDS
from punn.search.parent import SMALL, TRIES, Argument, Parent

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
_NEW_FUNCTIONS, _MOST_INPUTS = 24, 4  # for each input, up to so many

Factor = tuple[int, list[Term], float]  # a kind, its sum's terms, and its power


def add_function(parent: Parent) -> Iterator[Wiring]:
    """Any function of an input, a product or a sum of two, as a new term or a factor of any term."""
    random, arguments = parent.random, _arguments(parent)
    kinds = random.choices(
        list(_SHARES), list(_SHARES.values()), k=_NEW_FUNCTIONS * min(_MOST_INPUTS, 1 + len(parent.axes))
    )
    for kind in kinds if arguments else ():
        first = len(parent.axes)
        group = random.choice((arguments[:first], arguments[first : first + len(parent.lent)], arguments))
        argument = random.choice(group or arguments)
        peaked = kind in (EXP, POWER) and parent.spare_sums > 1 and parent.seldom()
        child = (
            _peak(parent, kind, argument) if peaked else _placed(parent, _started(parent, kind, argument), argument)[0]
        )
        if is_ordered(child):
            yield child
    yield from _waves(parent, arguments)


def _arguments(parent: Parent) -> list[Argument]:
    """Each input, what other formulas have lent, and then products, pairs of inputs and the wiring's own terms."""
    choices = [*([parent.linear_in(axis)] for axis in parent.axes), *parent.lent]
    own = np.flatnonzero(parent.tight.table[:, :-1].any(axis=1)).tolist()
    for _ in range(TRIES * min(_MOST_INPUTS, len(parent.axes))):
        if len(parent.axes) > 1 and parent.seldom():
            choices.append(_pair(parent))
        elif own and parent.seldom():
            choices.append([_part_of(parent, parent.random.choice(own))])
        else:
            choices.append([parent.random_term(1.0, loose=parent.seldom())])
    arguments = [parent.argument(*terms) for terms in choices]
    return [each for each in arguments if 0 < each.span < np.inf]


def _pair(parent: Parent) -> list[Term]:
    """The sum or difference of two inputs: as they are if they may be in one unit, or with a factor."""
    random, (a, b) = parent.random, parent.random.sample(parent.axes, 2)
    as_they_are = parent.features.line(a)[0] / parent.features.line(b)[0]
    ratio = as_they_are if SMALL < abs(as_they_are) < 1 / SMALL and parent.coin() else exp(random.gauss())
    return [parent.linear_in(a), parent.linear_in(b, random.choice((-1, 1)) * ratio)]


def _part_of(parent: Parent, index: int) -> Term:
    """A term's product, with all its factors or most, and perhaps to another power."""
    term, is_whole = Term.of(parent.tight, index), parent.coin()
    kept = np.array([is_whole or not parent.seldom() for _ in term.odd])
    largest = np.abs(term.values[:-1]).max() if parent.coin() else 1.0
    term.values[:-1] *= kept / largest * (-1 if parent.seldom() else 1)
    term.odd[:], term.values[-1], term.free[-1] = term.odd & kept, 1.0, True
    term.free[: parent.count] = (term.values[: parent.count] != 0) & ~parent.features.centred
    term.free[parent.count : -1] &= kept[parent.count :]
    return term


def beside(parent: Parent, argument: Argument) -> float:
    """A value outside the range, from just beside it to several spans away."""
    distance = argument.span * exp(parent.random.gauss(-1, 2))
    return argument.high + distance if parent.seldom() else argument.low - distance


def _started(parent: Parent, kind: int, argument: Argument) -> Factor:
    """The function so placed and scaled that it bends within the rows."""
    random, wiring, low, high = parent.random, parent.wiring, argument.low, argument.high
    centre, width = parent.centre_and_width(argument)
    slope, root = random.choice((-1, 1)) * KINDS[kind].bends / width, 1.0
    if kind == EXP:  # away from the middle it may fall as fast as it likes, but not rise
        steepest = INNER_PRIOR / max(TINY, high if slope > 0 else -low)
        return kind, argument.scaled(copysign(min(abs(slope), steepest), slope)), root
    if kind in (POWER, LOG):
        root = random.choice(ROOTS) if kind == POWER else -1.0 if parent.seldom() else 1.0
        if kind == LOG and low > 0 and parent.coin():
            return (kind, argument.scaled(exp(random.gauss(0, 2)) if root > 0 else exp(random.random()) / low), root)
        if root < 1 or kind == LOG or parent.seldom():
            centre = -centre * exp(random.gauss()) if low >= 0 and parent.coin() else beside(parent, argument)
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
        centre = (low + high) / 2 if parent.coin() else 0.0
        slope = random.uniform(0.5, 1.0) / max(high - centre, centre - low)
    elif kind == SIN:
        slope = (2 * tau) ** random.random() / argument.span  # from a radian to two turns
        root = random.choice((2.0, -1.0)) if parent.seldom() else 1.0
    elif kind == COSH:
        root = random.choice((1.0, -1.0, -2.0))
    elif kind != HINGE and low >= 0 and parent.seldom():
        centre = 0.0
    return kind, [*argument.scaled(slope), Term.constant(wiring, -slope * centre)], root


def _placed(parent: Parent, factor: Factor, argument: Argument) -> tuple[Wiring, Array]:
    """As a factor of the output, a factor of one term, in place of a term's own powers, or as a new term."""
    random, (kind, terms, root) = parent.random, factor
    wiring = parent.loose if parent.seldom() else parent.tight
    term, is_new = int(random.choice((~anchors(wiring)).nonzero()[0])), parent.coin()
    if is_new:
        owner = int(wiring.owner[term]) if parent.coin() else OUTPUT
        is_a_copy = wiring.owner[term] == owner and parent.seldom()
        new = Term.of(wiring, term).times(SMALL) if is_a_copy else Term.constant(wiring, random.gauss(0, SMALL))
        if not is_a_copy and parent.seldom():
            new.free[: parent.count] = parent.open
        wiring = with_terms(wiring, owner, new)
        users = wiring.terms_of(owner)[-1:]
    else:
        users = parent.outputs if parent.coin() else np.array([term])
        if not parent.seldom():
            wiring, inputs = wiring.copy(), argument.factors.copy()
            inputs[: parent.count] = inputs[: parent.count] @ parent.features.kin
            for array in (wiring.table, wiring.free, wiring.odd):
                array[users[:, None], inputs.nonzero()[0]] = 0
    if (constant_of(wiring, OUTPUT) is None or (len(parent.outputs) == 1 and not is_new)) and parent.coin():
        wiring = with_terms(wiring, OUTPUT, Term.constant(wiring))
    return with_factor(wiring, kind, terms, users, root, fitted=kind == POWER and root < 1 and parent.seldom())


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
    if argument.low > 0 and parent.seldom():  # on a logarithmic axis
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
    hints = wave_hints(parent.slopes, values, residual, TRIES)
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
        term.values[-1], term.free[-1] = 0.0 if owner == OUTPUT else SMALL**2, True
        term.free[: parent.count] |= parent.open & (parent.coin())
        grown = with_terms(parent.tight, owner, term)
        children = [with_factor(grown, SIN, terms, grown.terms_of(owner)[-1:])[0]]
        if base in real and probe.free[base, -1]:
            children.append(with_factor(parent.loose, SIN, terms, np.searchsorted(real, [base]))[0])
        yield from filter(is_ordered, children)
