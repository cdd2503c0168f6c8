"""Growing formulas move by move, and keeping the shortest of each size."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

import numpy as np

from punn.kernels.blocks import Array
from punn.networks import ProductNetwork
from punn.networks.deep import UNUSED, Wiring
from punn.search import function_moves, new_functions, seeds, term_moves
from punn.search.archive import Archive, Scored
from punn.search.batches import BatchFitter, outputs
from punn.search.editing import (
    arguments_in,
    is_deep,
    product_count,
    size,
    with_exponents_rounded,
    with_simple_exponents,
)
from punn.search.hints import Hints
from punn.search.judging import Judge
from punn.search.parent import Parent, opened
from punn.search.simplifying import Simplifier
from punn.trainers import Trainer
from punn.training.loop import Budget, Loop
from punn.training.losses import Error, Loss
from punn.training.noise import NoiseChoice, in_turns, settled
from punn.training.objective import NetworkObjective
from punn.training.runs import Runs

Move = Callable[[Parent], Iterator[Wiring]]

MAX_TERMS = 14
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

_HINT_ROWS, _SCREEN_ROWS, _SECOND_ROWS = 512, 128, 1024
_FINALISTS, _PLAIN_TERMS, _SIMPLE_TERMS = 6, 6, 6
_LENDERS = 2  # the best formulas, whose functions' arguments any other may try
_FEW_ROWS, _AMPLE_ROWS = 40, 300  # short of ample, a longer search would only find more that fits by chance
_WORK, _WORK_WHEN_PRECISE, _PRECISE = 2.5, 3.8, 1e-3  # the last is a share of the target's variance
_PROGRESS = 2.0  # in the criterion, for a sweep to count as having paid


class _Style(NamedTuple):
    """How a sweep goes. Fitted exponents mimic almost any curve, and so hide its law. A `simple` sweep has none."""

    deep: bool
    simple: bool
    beam: int
    climbs: bool = False  # it starts near the size of the best, and adds only ratios, roots and exponentials

    def suits(self, parent: Scored) -> bool:
        return (self.deep or not is_deep(parent.wiring)) and (parent.rounded or not self.simple)


_PLAIN, _SIMPLE = _Style(False, False, 1), _Style(True, True, 3)
_OPEN, _CLIMB = _Style(True, False, 2), _Style(True, False, 2, climbs=True)


class Search:
    def __init__(self, judge: Judge, fitter: BatchFitter, rng: np.random.Generator, kinds: Collection[int]) -> None:
        """`kinds` are the functions that hidden sums may go through."""
        self.judge, self.fitter, self.rng, self.random = judge, fitter, rng, Random(int(rng.integers(2**62)))
        self.features, self.sample, self.kinds = judge.features, judge.sample, {UNUSED, *kinds}
        self.hints = Hints(self.features, self.sample.head(_HINT_ROWS))
        self.simplifier = Simplifier(self.features, fitter, self.sample, kinds)
        self.archive = Archive()
        self.history: list[tuple[int, float]] = []  # evaluations, and the mean squared error of the best so far

    @property
    def best(self) -> Scored:
        return self.archive.best

    @property
    def choice(self) -> NoiseChoice:
        return self.judge.choice

    @property
    def solved(self) -> bool:
        """A long formula can meet a smooth curve to nearly the last digit, and yet not be its law."""
        best, few_inputs = self.best, len(self.features.axes) < 3
        return best.exact and best.rounded and best.size <= (_PLAIN_TERMS / 2 if few_inputs else MAX_TERMS)

    def begin(self) -> None:
        """The constant, the straight line and the single power law, under each loss that may suit."""
        starts = [
            seeds.constant(self.features),
            *seeds.lines(self.features, self.sample.evidence),
            *seeds.power_laws(self.features, self.sample),
        ]
        for loss in self.choice.openings(self.sample.target):
            self._admit(starts, loss)

    def grow(self, effort: float, most_terms: int) -> None:
        """Sweep through the sizes again and again, plain sums first, until that stops paying."""
        spent, signs_matter = self.fitter.work, self.features.signed[self.features.axes].any()
        for _ in range(2 if signs_matter and len(self.features.axes) > 1 else 1):
            self._sweep(_PLAIN, min(most_terms, _PLAIN_TERMS), spent + effort * _WORK / 4)
        if not self.solved and most_terms == MAX_TERMS:
            polynomials = seeds.polynomials(self.features, self.sample.evidence)
            self._admit(polynomials, self.choice.start(self.choice.errors[0]))
        idle, styles = 0, cycle(self._styles())
        while idle < self._patience() * effort and not self.solved and self.fitter.work < spent + self._budget(effort):
            before = self.best.length
            self._sweep(next(styles), most_terms, spent + self._budget(effort))
            idle = 0 if self.best.length < before - _PROGRESS else idle + 1

    def under(self, choice: NoiseChoice) -> "Search":
        """A new search with these losses, begun from the best formulas of this one."""
        other = Search(replace(self.judge, choice=choice), self.fitter, self.rng, self.kinds - {UNUSED})
        other.history = self.history.copy()
        other.begin()
        best = sorted(self.archive.front().values(), key=lambda each: each.length)
        for error in choice.errors:
            other._admit([opened(each.wiring, self.features) for each in best[:_FINALISTS]], choice.start(error))
        return other

    def extend(self, wanted: int) -> None:
        """Grow plain sums until one has `wanted` products, if the data can tell so many apart."""
        for count in range(1, wanted):
            parents = [
                each for each in self.archive if product_count(each.wiring) == count and not is_deep(each.wiring)
            ]
            if parents and not any(product_count(each.wiring) == count + 1 for each in self.archive):
                self._expand(parents[:1], MAX_TERMS + wanted, _OPEN)

    def train(self, trainer: Trainer, unit_counts: Sequence[int], effort: float) -> None:
        """In place of the moves, let a trainer search the exponents of the papers' network, in these sizes."""
        sample, chosen = self.sample.head(_SECOND_ROWS), ~self.features.moved
        X = (np.exp(sample.logs) * np.where(self.features.signed, sample.signs, 1.0))[:, chosen]
        for count in unit_counts:
            network = ProductNetwork(X.shape[1], count, hidden_bias=False, initial_range=2.0)
            loss, before = self.best.noise.loss, self.best.length
            precisions = sample.precisions / (sample.target**2 if loss.error == "relative" else 1.0)
            objective = NetworkObjective(network, X, sample.target[:, None], precisions=precisions, solve_outputs=True)
            low, high = np.outer([-np.inf, np.inf], np.ones(network.size))
            network.unpack(low)[0][:, self.features.vanishes[chosen]] = 0.0  # a negative power would have a pole
            runs = Runs(objective, max(1, round(8 * effort)), int(self.rng.integers(2**32)), bounds=(low, high))
            starts = runs.draw(1)[:, 0]
            Loop(runs, Budget(epochs=300), on_epoch=self.fitter.watch.check).run(
                trainer, np.where(low == 0, np.abs(starts), starts)
            )
            self.fitter.evaluations += int(runs.evaluations.sum())
            self._admit(
                [seeds.of_product_network(self.features, network.unpack(each)[0]) for each in runs.best_weights], loss
            )
            if self.best.exact or (count > 1 and self.best.length >= before):
                return

    def simplified(self, wirings: Sequence[Wiring], loss: Loss) -> list[Scored]:
        return self.judge(self.simplifier.simplify(wirings, loss), loss.error) if wirings else []

    @property
    def _unexplained(self) -> float:
        return self.history[-1][1] / self.sample.spread**2

    def _styles(self) -> tuple[_Style, ...]:
        """Where many constants in several inputs still leave much unexplained, building on the best pays most."""
        if len(self.kinds) == 1:
            return (_OPEN,)
        empirical = len(self.features.axes) > 2 and self.best.constants > _PLAIN_TERMS and self._unexplained > _PRECISE
        return (_CLIMB, _CLIMB, _OPEN, _SIMPLE) if empirical else (_SIMPLE, _OPEN)

    def _budget(self, effort: float) -> float:
        """Precise data that no simple formula explains yet probably hide one, and get longer."""
        rows = max(_FEW_ROWS, self.sample.evidence) / _AMPLE_ROWS
        if self._unexplained < _PRECISE:
            return effort * _WORK_WHEN_PRECISE * min(1.0, 3 * rows)
        return effort * _WORK * min(1.0, rows)

    def _patience(self) -> float:
        """Sweeps without progress before giving up: more with more rows, and few if it already looks like a law."""
        if self.best.size == 1 and self.best.rounded and product_count(self.best.wiring):
            return 1
        if self.best.exact and self.best.rounded:
            return 1 + 3 * (self.best.size > _PLAIN_TERMS)
        lawlike = self.best.rounded and self.best.size <= _PLAIN_TERMS / 2 and self.best.noise.loss.tails == "squared"
        return min(1.0, self.sample.evidence / _AMPLE_ROWS) * (2 if lawlike else 6)

    def _sweep(self, style: _Style, most_terms: int, budget: float) -> None:
        most_terms = min(most_terms, self.best.size - 1) if self.best.exact and self.best.rounded else most_terms
        if style.simple:
            self._sketch()
        level, reach = (
            max(1, (self.best.size - 2) * style.climbs),
            2 * (style.deep and self.sample.evidence >= _AMPLE_ROWS / 3),
        )
        while level <= min(self.best.size + reach * (not self.best.rounded or self.best.size == 1), most_terms):
            if self.solved or self.fitter.work > budget or (style.simple and level > _SIMPLE_TERMS):
                return
            beam = (
                style.beam
                if (level <= _SIMPLE_TERMS or style.climbs) and self.sample.evidence >= _AMPLE_ROWS / 3
                else 1
            )
            if parents := self.archive.parents(level, beam, style.suits):
                self._expand(parents, most_terms, style)
            level += 1
        leaders = [each for size, each in self.archive.front().items() if 1 < size <= self.best.size][-2:]
        smaller = [child for each in leaders for child in term_moves.drop_term(opened(each.wiring, self.features))]
        self._admit(self._finalists(smaller, self.best.noise.loss), self.best.noise.loss)

    def _sketch(self) -> None:
        """The leaders with simple exponents, and each without a term. They fit worse, but may be nearer the law."""
        loss, leaders = self.best.noise.loss, self.archive.front(lambda each: not each.rounded).values()
        sketches = [each for leader in leaders if (each := with_exponents_rounded(leader.wiring, self.features.signed))]
        smaller = [child for each in sketches for child in term_moves.drop_term(each)]
        self._admit(
            [*(each for each in sketches if size(each) <= _SIMPLE_TERMS), *self._finalists(smaller, loss)], loss
        )

    @np.errstate(all="ignore")
    def _expand(self, parents: Sequence[Scored], most_terms: int, style: _Style) -> None:
        loss, errors = parents[0].noise.loss, self.choice.errors
        if len(errors) > 1 and parents[0].tries % 3 == 2:
            loss = self.choice.start(errors[loss.error == "absolute"])
        children, deep = list[Wiring](), style.deep and len(self.kinds) > 1
        sketches = (
            with_exponents_rounded(each.wiring, self.features.signed) or each.wiring
            for each in islice(self.archive, _LENDERS)
        )
        lent = [argument for each in sketches for argument in arguments_in(each)] if deep else []
        for each in parents:
            each.tries += 1
            bare = not style.deep or style.simple or each.tries % 3 == 0
            parent = Parent(each.wiring, loss, self.features, self.hints, self.random, bare, lent)
            deepens = deep and parent.spare_sums > 0 and (each.size <= _SIMPLE_TERMS or self._unexplained > _PRECISE)
            moves = (
                _TERM_MOVES
                + _OPEN_MOVES * (not style.simple)
                + _CHANGES * deep
                + _DEEPENINGS[: 1 if style.climbs else None] * deepens
            )
            children += [child for move in moves for child in move(parent)]
        self.fitter.work += 2e-3 * len(parents) + 7e-5 * len(children)
        children = [
            each for each in children if size(each) <= most_terms and self.kinds.issuperset(each.kinds.tolist())
        ]
        if style.simple:
            children = [child for each in children if (child := with_simple_exponents(each))]
        finalists = self._finalists(children, loss)
        self._admit([*finalists, *(opened(each, self.features) for each in finalists[:2] if style.simple)], loss)

    def _finalists(self, wirings: list[Wiring], loss: Loss) -> list[Wiring]:
        """A few steps for all on a few rows, and more for the better ones."""
        first = _SCREEN_ROWS * (1 + max((int(wiring.free.sum()) for wiring in wirings), default=0) // 32)
        stages = (
            (first, 8, 0.1, max(12, len(wirings) // 4)),
            (first, 14, 1e-3, 14),
            (_SECOND_ROWS, 12, 1e-3, _FINALISTS),
        )
        for rows, steps, mu, keep in stages if wirings else ():
            sample = self.sample.head(rows)
            fits = self.fitter.fit(sample, wirings, loss, steps, tolerance=1e-3, mu=mu)
            packed = fits.objective.packed
            lengths, _ = self.simplifier.criterion.lengths(packed, fits.weights, fits.losses / len(sample))
            shapes = [
                (count, *sorted(kinds))
                for count, kinds in zip(packed.coefficients.sum(axis=1).tolist(), packed.kinds.tolist(), strict=True)
            ]
            if not (wirings := [fits.wiring(k) for k in _varied(lengths, shapes, keep)]):
                break
        return wirings

    def _admit(self, wirings: Sequence[Wiring], loss: Loss) -> None:
        """Simplify and archive. The best is done again under any other noise that might suit it better."""
        if not (entries := self.simplified(wirings, loss)):
            return
        leader = min(entries, key=lambda each: each.length)
        if not self.archive or leader.length < self.best.length + _PROGRESS:
            for error in self.choice.errors:
                entries += self._under_its_noise(leader, loss, error)
        self.archive.add(entries)
        misses = outputs(self.sample, [self.best.wiring])[0] - self.sample.target
        self.history.append((self.fitter.evaluations, float(np.mean(misses**2))))
        self.fitter.watch.tell(f"Searching: best so far has {self.best.size} term(s)")

    def _under_its_noise(self, leader: Scored, loss: Loss, error: Error) -> list[Scored]:
        noise = leader.noise if error == loss.error else self.judge.noises([leader.wiring], error)[0]
        if settled(loss, noise.loss, 0.4) or noise.deviance > leader.noise.deviance + len(self.sample):
            return []

        def refit(latest: Scored, loss: Loss) -> tuple[Scored, Loss]:
            again = self.simplified([opened(latest.wiring, self.features)], loss)
            return (again[0], again[0].noise.loss) if again else (latest, loss)

        return [each for each, _ in in_turns(refit, leader, noise.loss, 0.4, 4)]


def _varied(lengths: Array, shapes: Sequence[tuple[int, ...]], keep: int) -> list[int]:
    """The shortest without repeats, where each shape's later members move back."""
    ranked, seen, last = list[tuple[float, int]](), Counter[tuple[int, ...]](), dict[tuple[int, ...], float]()
    for k in np.argsort(lengths, kind="stable").tolist():
        if last.get(shapes[k], -np.inf) + 0.3 < lengths[k] < np.inf:
            ranked.append((len(ranked) * 0.5 + 2 * seen[shapes[k]], k))
            last[shapes[k]], seen[shapes[k]] = lengths[k], seen[shapes[k]] + 1
    return [k for _, k in sorted(ranked)[:keep]]
