"""One step of a search: propose formulas, screen them, and simplify and judge the best. Any process can take it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np

from punn.evidence.noise import in_turns, settled
from punn.kernels.blocks import Array
from punn.networks.deep import Wiring
from punn.search import function_moves, new_functions, term_moves
from punn.search.archive import Scored
from punn.search.batches import A_STEP, BatchFitter
from punn.search.editing import arguments_in, size, with_exponents_rounded, with_simple_exponents
from punn.search.hints import Hints
from punn.search.judging import Judge
from punn.search.parent import TRIES, Parent, opened
from punn.search.simplifying import Simplifier
from punn.search.sweeps import FEW_TERMS, Style
from punn.trainers.marquardt import DAMPING, STEPS
from punn.training.losses import Error, Loss

Move = Callable[[Parent], Iterator[Wiring]]

_TERM_MOVES: tuple[Move, ...] = (term_moves.multiply_term, term_moves.add_hinted_term, term_moves.add_random_term)
_OPEN_MOVES: tuple[Move, ...] = (term_moves.split_term, term_moves.redraw_terms)
_CHANGES: tuple[Move, ...] = (function_moves.swap_function, function_moves.share_function)
_DEEPENINGS: tuple[Move, ...] = (
    function_moves.add_ratio_or_root,
    new_functions.add_function,
    function_moves.bend_factor,
    function_moves.raise_to_input,
    function_moves.wrap_sum,
    function_moves.twin_term,
    function_moves.free_origin,
)

_HINT_ROWS, _SCREEN_ROWS, SECOND_ROWS = 512, 128, 1024
_SIEVE = 4  # one in so many proposals passes the first screen, on at least so many rows for each weight
_LARGER, _LOOKALIKE = 0.1, 4  # places that a proposal moves back for each better one: if larger, and if of its shape
_SAME = 0.3  # in the criterion, within which two of one shape are one formula
_SETTLED, _MOST_TURNS = 0.4, 4  # for the scale of a robust loss
PROGRESS = 2.0  # in the criterion, for a formula to count as better


class Harvest(NamedTuple):
    entries: list[Scored]
    work: float
    evaluations: int


def harvest(step: Callable[..., list[Scored]], grower: "Grower", *arguments: Any) -> Harvest:
    with np.errstate(all="ignore"):
        return Harvest(step(grower, *arguments), grower.fitter.work, grower.fitter.evaluations)


@dataclass(frozen=True)
class Grower:
    """All that one step knows of its search. `fitter` counts that step's work alone."""

    judge: Judge
    fitter: BatchFitter
    kinds: set[int]
    seed: int
    length_to_beat: float
    is_precise: bool  # the best so far leaves very little unexplained

    @cached_property
    def simplifier(self) -> Simplifier:
        return Simplifier(self.judge.features, self.fitter, self.judge.sample, self.kinds)

    def expand(
        self, parents: Sequence[Scored], lenders: Sequence[Wiring], most_terms: int, style: Style
    ) -> list[Scored]:
        """Every move that suits, on each parent. The arguments of the `lenders`' functions may be tried too."""
        features, loss = self.judge.features, self._loss_for(parents[0])
        hints, random = Hints(features, self.judge.sample.head(_HINT_ROWS)), Random(self.seed)
        children, deep = list[Wiring](), style.deep and len(self.kinds) > 1
        sketches = (with_exponents_rounded(each, features.signed) or each for each in lenders)
        lent = [argument for each in sketches for argument in arguments_in(each)] if deep else []
        for each in parents:
            bare = not style.deep or style.simple or each.tries % 3 == 0
            parent = Parent(each.wiring, loss, features, hints, random, bare, lent)
            deepens = deep and parent.spare_sums > 0 and (each.size <= FEW_TERMS or not self.is_precise)
            moves = (
                _TERM_MOVES
                + _OPEN_MOVES * (not style.simple)
                + _CHANGES * deep
                + _DEEPENINGS[: 1 if style.climbs else None] * deepens
            )
            children += [child for move in moves for child in move(parent)]
        self.fitter.work += 2e-3 * len(parents) + A_STEP * len(children)
        children = [
            each for each in children if size(each) <= most_terms and self.kinds.issuperset(each.kinds.tolist())
        ]
        if style.simple:
            children = [child for each in children if (child := with_simple_exponents(each))]
        finalists = self._finalists(children, loss)
        return self.admit([*finalists, *(opened(each, features) for each in finalists[:2] if style.simple)], loss)

    def _loss_for(self, parent: Scored) -> Loss:
        """Mostly its own. But now and then another kind of error, since the law may show only under that."""
        choice, own = self.judge.choice, parent.score.loss
        others = [choice.start(error) for error in choice.errors if error != own.error]
        turn, rest = divmod(parent.tries, 3)
        return others[-turn % len(others)] if others and not rest else own

    def neighbours(self, best: Scored) -> list[Scored]:
        """With each function swapped for one like it, or raised to another power. None is screened out."""
        features, loss = self.judge.features, best.score.loss
        hints = Hints(features, self.judge.sample.head(_HINT_ROWS))
        children = function_moves.swap_function(Parent(best.wiring, loss, features, hints, Random(self.seed), True))
        return self.admit([each for each in children if self.kinds.issuperset(each.kinds.tolist())], loss)

    def sketch(self, leaders: Sequence[Wiring], loss: Loss) -> list[Scored]:
        """The leaders with simple exponents, and each without a term. They fit worse, but may be nearer the law."""
        signed = self.judge.features.signed
        sketches = [each for leader in leaders if (each := with_exponents_rounded(leader, signed))]
        smaller = [child for each in sketches for child in term_moves.drop_term(each)]
        return self.admit(
            [*(each for each in sketches if size(each) <= FEW_TERMS), *self._finalists(smaller, loss)], loss
        )

    def prune(self, leaders: Sequence[Wiring], loss: Loss) -> list[Scored]:
        smaller = [child for each in leaders for child in term_moves.drop_term(opened(each, self.judge.features))]
        return self.admit(self._finalists(smaller, loss), loss)

    def admit(self, wirings: Sequence[Wiring], loss: Loss) -> list[Scored]:
        """Simplified and judged. The best is done again under any other noise that might suit it better."""
        entries = self.simplified(wirings, loss)
        leader = min(entries, key=lambda each: each.length, default=None)
        if leader and leader.length < self.length_to_beat + PROGRESS:
            for error in self.judge.choice.errors:
                entries += self._under_its_noise(leader, loss, error)
        return entries

    def simplified(self, wirings: Sequence[Wiring], loss: Loss) -> list[Scored]:
        return self.judge(self.simplifier.simplify(wirings, loss), loss.error) if wirings else []

    def _finalists(self, wirings: list[Wiring], loss: Loss) -> list[Wiring]:
        """A few steps for all on a few rows, and more for the better ones."""
        weights = max((int(wiring.free.sum()) for wiring in wirings), default=0)
        first = _SCREEN_ROWS * (1 + _SIEVE * weights // _SCREEN_ROWS)
        stages = (
            (first, STEPS, 1e-2, 0.1, max(2 * TRIES, len(wirings) // _SIEVE)),
            (first, STEPS, 1e-3, DAMPING, 2 * TRIES),
            (SECOND_ROWS, STEPS // 2, 1e-3, DAMPING, TRIES),
        )
        for rows, steps, tolerance, mu, keep in stages if wirings else ():
            sample = self.judge.sample.head(rows)
            fits = self.fitter.fit(sample, wirings, loss, steps, tolerance=tolerance, mu=mu)
            packed = fits.objective.packed
            lengths, _ = self.simplifier.criterion.lengths(packed, fits.weights, fits.losses / len(sample), loss)
            shapes = [
                (count, *sorted(kinds))
                for count, kinds in zip(packed.coefficients.sum(axis=1).tolist(), packed.kinds.tolist(), strict=True)
            ]
            if not (wirings := [fits.wiring(k) for k in _varied(lengths, shapes, keep)]):
                break
        return wirings

    def _under_its_noise(self, leader: Scored, loss: Loss, error: Error) -> list[Scored]:
        score = leader.score if error == loss.error else self.judge.scores([leader.wiring], error)[0]
        if settled(loss, score.loss, _SETTLED) or score.misfit > leader.score.misfit + len(self.judge.sample):
            return []

        def refit(latest: Scored, loss: Loss) -> tuple[Scored, Loss]:
            again = self.simplified([opened(latest.wiring, self.judge.features)], loss)
            return (again[0], again[0].score.loss) if again else (latest, loss)

        return [each for each, _ in in_turns(refit, leader, score.loss, _SETTLED, _MOST_TURNS)]


def _varied(lengths: Array, shapes: Sequence[tuple[int, ...]], keep: int) -> list[int]:
    """The shortest without repeats. A shape starts with its size, and its later members move back.

    A formula competes mainly with those that are no larger. Otherwise the moves that add most would always win, and
    the small formulas that a law grows from would never be kept.
    """
    ranked, seen, last = list[tuple[float, int]](), Counter[tuple[int, ...]](), dict[tuple[int, ...], float]()
    sizes = Counter[int]()
    for k in np.argsort(lengths, kind="stable").tolist():
        if last.get(shape := shapes[k], -np.inf) + _SAME < lengths[k] < np.inf:
            no_larger = sum(count for terms, count in sizes.items() if terms <= shape[0])
            ranked.append((no_larger + _LARGER * (len(ranked) - no_larger) + _LOOKALIKE * seen[shape], k))
            last[shape], seen[shape], sizes[shape[0]] = lengths[k], seen[shape] + 1, sizes[shape[0]] + 1
    return [k for _, k in sorted(ranked)[:keep]]
