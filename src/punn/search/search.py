"""Growing formulas move by move, and keeping the shortest of each size."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np

from punn.evidence.noise import NoiseChoice
from punn.networks import ProductNetwork
from punn.networks.deep import UNUSED, Wiring
from punn.search import seeds
from punn.search.archive import Archive, Scored
from punn.search.batches import BatchFitter, outputs
from punn.search.editing import is_deep, product_count
from punn.search.growing import PROGRESS, SECOND_ROWS, Grower, Harvest, harvest
from punn.search.helpers import Crew, Task
from punn.search.judging import Judge
from punn.search.sample import Sample
from punn.search.sweeps import CLIMB, FEW_TERMS, OPEN, PLAIN, SIMPLE, Style
from punn.trainers import Trainer
from punn.trainers.marquardt import STEPS
from punn.training.loop import Budget, Loop
from punn.training.losses import Loss
from punn.training.objective import NetworkObjective
from punn.training.runs import Runs, seed_from

Step = tuple[Any, ...]  # a method of `Grower`, and its arguments
Sweep = Iterator[Step]

MAX_TERMS = 14
_LENDERS = 2  # the best formulas, whose functions' arguments any other may try
_FEW_ROWS, _AMPLE_ROWS = 40, 300  # short of ample, a longer search would only find more that fits by chance
_WORK, _WORK_WHEN_PRECISE, _PRECISE = 2.5, 4.4, 1e-3  # the last is a share of the target's variance
_PATIENCE = 6  # sweeps without progress
_FIRST_SWEEPS = 2  # under way at once, and later one more for each unit of effort


class Search:
    def __init__(self, judge: Judge, fitter: BatchFitter, rng: np.random.Generator, kinds: Collection[int]) -> None:
        """`kinds` are the functions that hidden sums may go through."""
        self.judge, self.fitter, self.rng = judge, fitter, rng
        self.features, self.sample, self.kinds = judge.features, judge.sample, {UNUSED, *kinds}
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
        return best.exact and best.rounded and best.size <= (FEW_TERMS / 2 if few_inputs else MAX_TERMS)

    def begin(self) -> None:
        """The constant, the straight line and the single power law, under each loss that may suit."""
        for error in self.choice.errors:
            self._admit(self._seeds(self.sample), self.choice.start(error))
        if self.choice.tails != "squared" and (central := self.sample.without_extremes()) is not self.sample:
            for error in self.choice.errors:  # a few extreme rows can draw every fit to themselves
                fits = self.fitter.fit(central, self._seeds(central), self.choice.start(error), STEPS)
                scale = np.sqrt(np.nanmin(fits.variances))
                self._admit([fits.wiring(k) for k in range(len(fits.losses))], self.choice.robust(error, scale))

    def _seeds(self, sample: Sample) -> list[Wiring]:
        features = self.features
        return [seeds.constant(features), *seeds.lines(features, sample), *seeds.power_laws(features, sample)]

    def grow(self, effort: float, most_terms: int) -> None:
        """Sweep through the sizes again and again, plain sums first, until that stops paying."""
        spent, signs_matter = self.fitter.work, self.features.signed[self.features.axes].any()
        plain = [
            self._sweep(PLAIN, min(most_terms, FEW_TERMS), lambda: spent + effort * _WORK / 4)
            for _ in range(2 if signs_matter and len(self.features.axes) > 1 else 1)
        ]
        self._interleave(lambda: plain.pop() if plain else None, len(plain))
        numbers, idle, record = count(), 0, self.best.length
        first = [self._from_polynomials()] * (most_terms == MAX_TERMS)

        def limit() -> float:
            return spent + self._budget(effort)

        def another() -> Sweep | None:
            nonlocal idle, record
            if first:
                return first.pop()
            if self.best.length < record - PROGRESS:
                idle, record = 0, self.best.length
            if idle >= self._patience() * effort or self.fitter.work >= limit():
                return None
            idle, styles = idle + 1, self._styles()
            return self._sweep(styles[next(numbers) % len(styles)], most_terms, limit)

        self._interleave(another, _FIRST_SWEEPS + int(effort))

    def try_the_neighbours(self) -> None:
        """Of the best, until none is better. Its weight means little unless its nearest rivals are known."""
        before = np.inf
        while self.best.length < before and not self.solved:
            before = self.best.length
            self._keep(self._work((Grower.neighbours, self.best))())

    def extend(self, wanted: int) -> None:
        """Grow plain sums until one has `wanted` products, if the data can tell so many apart."""
        for units in range(1, wanted):
            parents = [
                each for each in self.archive if product_count(each.wiring) == units and not is_deep(each.wiring)
            ]
            if parents and not any(product_count(each.wiring) == units + 1 for each in self.archive):
                self._keep(self._work(self._expansion(parents[:1], MAX_TERMS + wanted, OPEN))())

    def train(self, trainer: Trainer, unit_counts: Sequence[int], effort: float) -> None:
        """In place of the moves, let a trainer search the exponents of the papers' network, in these sizes."""
        sample, chosen = self.sample.head(SECOND_ROWS), ~self.features.moved
        X = (np.exp(sample.logs) * np.where(self.features.signed, sample.signs, 1.0))[:, chosen]
        for units in unit_counts:
            network = ProductNetwork(X.shape[1], units, hidden_bias=False, initial_range=2.0)
            loss, before = self.best.score.loss, self.best.length
            precisions = sample.precisions / (sample.target**2 if loss.error == "relative" else 1.0)
            objective = NetworkObjective(network, X, sample.target[:, None], precisions=precisions, solve_outputs=True)
            low, high = np.outer([-np.inf, np.inf], np.ones(network.size))
            network.unpack(low)[0][:, self.features.vanishes[chosen]] = 0.0  # a negative power would have a pole
            runs = Runs(objective, max(1, round(8 * effort)), seed_from(self.rng), bounds=(low, high))
            starts = runs.draw(1)[:, 0]
            Loop(runs, Budget(epochs=300), on_epoch=self.fitter.watch.check).run(
                trainer, np.where(low == 0, np.abs(starts), starts)
            )
            self.fitter.evaluations += int(runs.evaluations.sum())
            self._admit(
                [seeds.of_product_network(self.features, network.unpack(each)[0]) for each in runs.best_weights], loss
            )
            if self.best.exact or (units > 1 and self.best.length >= before):
                return

    @property
    def _unexplained(self) -> float:
        return self.history[-1][1] / self.sample.spread**2

    def _styles(self) -> tuple[Style, ...]:
        """Where many constants in several inputs still leave much unexplained, building on the best pays most."""
        if len(self.kinds) == 1:
            return (OPEN,)
        empirical = len(self.features.axes) > 2 and self.best.constants > FEW_TERMS and self._unexplained > _PRECISE
        return (CLIMB, CLIMB, OPEN, SIMPLE) if empirical else (SIMPLE, OPEN)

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
            return _PATIENCE if self.best.size > FEW_TERMS else 1
        lawlike = self.best.rounded and self.best.size <= FEW_TERMS / 2 and self.best.score.loss.tails == "squared"
        return min(1.0, self.sample.evidence / _AMPLE_ROWS) * (2 if lawlike else _PATIENCE)

    def _interleave(self, another: Callable[[], Sweep | None], most: int) -> None:
        """Take the steps of several sweeps in turn, so that cores can share them.

        A step is planned when its sweep's last one has been kept, and steps are kept in the order of their planning.
        So the outcome is the same on any number of cores.
        """
        under_way, ended = deque[tuple[Sweep, Task[Harvest]]](), 0

        def advance(sweep: Sweep) -> bool:
            if step := next(sweep, None):
                under_way.append((sweep, crew.submit(self._work(step, threads=1))))
            return bool(step)

        with Crew(self.fitter.threads) as crew:
            while not self.solved:
                while len(under_way) < min(most, _FIRST_SWEEPS + ended) and (fresh := another()):
                    advance(fresh)
                if not under_way:
                    return
                sweep, task = under_way.popleft()
                self._keep(crew.result(task))
                ended += self.solved or not advance(sweep)

    def _from_polynomials(self) -> Sweep:
        polynomials = seeds.polynomials(self.features, self.sample.evidence)
        yield Grower.admit, polynomials, self.choice.start(self.choice.errors[0])

    def _sweep(self, style: Style, most_terms: int, limit: Callable[[], float]) -> Sweep:
        ample = self.sample.evidence >= _AMPLE_ROWS / 3
        if style.simple:
            leaders = self.archive.front(lambda each: not each.rounded).values()
            yield Grower.sketch, [each.wiring for each in leaders], self.best.score.loss
        for level in count(max(1, (self.best.size - 2) * style.climbs)):
            best = self.best
            most_terms = min(most_terms, best.size - 1) if best.exact and best.rounded else most_terms
            if level > min(best.size + 2 * (style.deep and ample and (not best.rounded or best.size == 1)), most_terms):
                break
            if self.fitter.work > limit() or (style.simple and level > FEW_TERMS):
                return
            beam = style.beam if (level <= FEW_TERMS or style.climbs) and ample else 1
            if parents := self.archive.parents(level, beam, style.suits):
                yield self._expansion(parents, most_terms, style)
        front = [each.wiring for size, each in self.archive.front().items() if 1 < size <= self.best.size]
        yield Grower.prune, front[-2:], self.best.score.loss

    def _expansion(self, parents: Sequence[Scored], most_terms: int, style: Style) -> Step:
        for each in parents:
            each.tries += 1
        lenders = [each.wiring for each in islice(self.archive, _LENDERS)]
        return Grower.expand, [replace(each) for each in parents], lenders, most_terms, style

    def _admit(self, wirings: Sequence[Wiring], loss: Loss) -> None:
        self._keep(self._work((Grower.admit, wirings, loss))())

    def _work(self, step: Step, threads: int | None = None) -> Callable[[], Harvest]:
        fitter = replace(self.fitter, threads=threads or self.fitter.threads, evaluations=0, work=0.0)
        length, precise = (self.best.length, self._unexplained <= _PRECISE) if self.archive else (np.inf, False)
        grower = Grower(self.judge, fitter, self.kinds, seed_from(self.rng), length, precise)
        return partial(harvest, step[0], grower, *step[1:])

    def _keep(self, found: Harvest) -> None:
        self.fitter.work += found.work
        self.fitter.evaluations += found.evaluations
        if found.entries:
            self.archive.add(found.entries)
            misses = outputs(self.sample, [self.best.wiring])[0] - self.sample.target
            self.history.append((self.fitter.evaluations, float(np.mean(misses**2))))
            self.fitter.watch.tell(f"Searching: best so far has {self.best.size} term(s)")
