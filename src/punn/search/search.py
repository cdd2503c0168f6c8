"""Growing formulas one term at a time, and keeping the shortest descriptions of each size."""

from collections.abc import Sequence

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.deep import EXP
from punn.networks import ProductNetwork
from punn.networks.deep import Wiring
from punn.search.batches import BatchFitter, outputs
from punn.search.editing import is_deep, product_count, size
from punn.search.judging import Judge, Scored
from punn.search.moves import Moves
from punn.search.sample import Sample
from punn.search.simplifying import Simplifier
from punn.trainers import Trainer
from punn.training.loop import Budget, Loop
from punn.training.losses import Error, Loss
from punn.training.noise import in_turns, settled
from punn.training.objective import NetworkObjective
from punn.training.runs import Runs

MAX_TERMS = 10
SPARE_SIZES = 3  # past the shortest description, that may still predict better
_SCREEN_ROWS, _SECOND_ROWS = 256, 1024
_WORK, _WORK_WHEN_PRECISE, _PRECISE = 2.9, 6.0, 1e-4
_BEAM, _FINALISTS = 3, 6


class Search:
    def __init__(self, judge: Judge, fitter: BatchFitter, rng: np.random.Generator) -> None:
        self.judge, self.rng, self.fitter = judge, rng, fitter
        self.features, self.sample, self.choice = judge.features, judge.sample, judge.choice
        self.moves, self.simplifier = (
            Moves(self.features, fitter, self.sample, rng),
            Simplifier(self.features, fitter, self.sample),
        )
        self.archive: list[Scored] = []
        self.standing: list[Scored] = []  # the full straight line and power law, never simplified
        self.history: list[tuple[int, float]] = []  # evaluations, and the mean squared error of the best so far

    @property
    def best(self) -> Scored:
        return self.archive[0]

    def front(self) -> list[Scored]:
        """The shortest description of each size, smallest first."""
        return sorted({each.size: each for each in reversed(self.archive)}.values(), key=lambda each: each.size)

    def begin(self) -> None:
        """The constant, the straight line and the single power law, under each kind of error."""
        for error in self.choice.errors:
            loss, standing = self.choice.start(error), self.moves.power_laws()
            if size(line := self.moves.line()) <= min(len(self.sample) - 1, 100):
                standing.insert(0, line)
            self._admit([self.moves.constant(), *standing], loss)
            fits = self.fitter.fit(self.sample, standing[:2], loss, 20)
            self.standing += self.judge(self.simplifier.measure(fits), error)

    def grow(self, deep: bool, effort: float, most_terms: int) -> None:
        """Sweep through the sizes again and again, plain sums first, until that stops paying."""
        for _ in range(2 if self.features.signed[self.moves.draws.inputs].any() else 1):
            self._sweep(min(most_terms, 6), deep=False, beam=1, budget=effort * _WORK / 3, bare=True)
        idle = 0
        while not (self.best.exact and self.best.rounded) and self.fitter.work < (budget := self._budget(effort)):
            before = self.best.length
            self._sweep(most_terms, deep, _BEAM, budget)
            idle = 0 if self.best.length < before - 2 else idle + 1
            if idle >= self._patience() * effort:
                return

    def extend(self, wanted: int) -> None:
        """Grow plain sums until one has `wanted` units, if the data can tell so many apart."""
        for count in range(1, wanted):
            parents = [
                each for each in self.archive if product_count(each.wiring) == count and not is_deep(each.wiring)
            ]
            if parents and not any(product_count(each.wiring) == count + 1 for each in self.archive):
                self._expand(parents[:1], deep=False)

    def train(self, trainer: Trainer, unit_counts: Sequence[int], effort: float) -> None:
        """In place of the growth moves, let a trainer search the exponents of networks of these sizes."""
        sample, chosen = self.sample.head(_SECOND_ROWS), self.moves.draws.inputs | self.features.indicator
        X = (np.exp(sample.logs) * np.where(self.features.signed, sample.signs, 1.0))[:, chosen]
        for count in unit_counts:
            network, loss, before = (
                ProductNetwork(X.shape[1], count, 1, False, True, 2.0),
                self.best.noise.loss,
                self.best.length,
            )
            precisions = sample.precisions[:, 0] / (sample.target**2 if loss.error == "relative" else 1.0)
            objective = NetworkObjective(network, X, sample.target[:, None], precisions=precisions, solve_outputs=True)
            lowest = np.full(network.size, -np.inf)
            network.unpack(lowest)[0][:, self.features.vanishes[chosen]] = 0.0  # a negative power would have a pole
            runs = Runs(
                objective,
                max(1, round(8 * effort)),
                int(self.rng.integers(2**32)),
                bounds=(lowest, np.full(network.size, np.inf)),
            )
            starts = runs.draw(1)[:, 0]
            Loop(runs, Budget(epochs=300), on_epoch=self.fitter.watch.check).run(
                trainer, np.where(lowest == 0, np.abs(starts), starts)
            )
            self.fitter.evaluations += int(runs.evaluations.sum())
            self._admit([self.moves.dense(network.unpack(weights)[0], chosen) for weights in runs.best_weights], loss)
            if self.best.exact or (count > 1 and self.best.length >= before):
                return

    def keep_defined_on(self, rows: Sample) -> None:
        """Drop the formulas that have no value at the inputs of some row that the search did not read."""
        entries = [*self.archive, *self.standing]
        undefined = {each for each in entries if not _is_defined(each.wiring, rows)}
        self.archive = [each for each in self.archive if each not in undefined] or self.archive
        self.standing = [each for each in self.standing if each not in undefined]

    def shortlist(self) -> list[Scored]:
        """The shortest few of each size and kind of error, and the standing candidates."""
        with np.errstate(all="ignore"):
            if self.best.noise.loss.error == "relative" and "absolute" in self.choice.errors and not self.best.exact:
                leaders = sorted(self.front(), key=lambda each: each.length)[: 1 if self.fitter.watch.ended else 3]
                self._archive(
                    self._simplified(
                        [self.moves.opened(each.wiring) for each in leaders], self.choice.start("absolute")
                    )
                )
        groups: dict[tuple[int, str, bool], list[Scored]] = {}
        for each in self.archive:
            group = groups.setdefault((each.size, each.noise.loss.error, is_deep(each.wiring)), [])
            contends = each.size <= self.best.size + SPARE_SIZES and each.length < self.best.length + 10 + 0.7 * len(
                self.sample
            )
            if contends and len(group) < 2 and not self.best.exact:
                group.append(each)
        return list(
            dict.fromkeys([*self.front(), *(each for group in groups.values() for each in group), *self.standing])
        )

    def _budget(self, effort: float) -> float:
        """Precise data that no simple formula explains yet probably hide one, and get longer."""
        precise = self.history[-1][1] < _PRECISE * self.sample.target.var()
        return effort * (_WORK_WHEN_PRECISE if precise else _WORK)

    def _patience(self) -> int:
        """Sweeps without progress before giving up: few for a formula that already looks like a law."""
        if len(self.sample) < 100 or (self.best.size == 1 and self.best.rounded):
            return 1
        if not self.best.rounded:
            return 6
        return 5 if is_deep(self.best.wiring) else 2

    def _sweep(self, most_terms: int, deep: bool, beam: int, budget: float, bare: bool = False) -> None:
        level = 1
        while level <= min(self.best.size + (len(self.sample) >= 100 and not self.best.rounded), most_terms):
            if (self.best.exact and self.best.rounded) or self.fitter.work > budget:
                return
            if parents := self._parents(level, beam if level < 6 else min(beam, 2), deep):
                self._expand(parents, deep, bare, grow=level < most_terms)
            level += 1
        if self.best.size > 1:
            leaders = [each for each in self.front() if each.size <= self.best.size][-2:]
            self._screen([w for each in leaders for w in self.moves.smaller(each.wiring)], self.best.noise.loss)

    def _parents(self, level: int, beam: int, deep: bool) -> list[Scored]:
        """The best of a size, with those that were tried already or look like a better one moved back."""
        ranked, seen = list[tuple[int, Scored]](), dict[tuple[int, ...], int]()
        for each in self.archive:
            if each.size == level and (deep or not is_deep(each.wiring)):
                seen[each.shape] = seen.get(each.shape, -1) + 1
                ranked.append((len(ranked) + 2 * seen[each.shape] + 3 * each.tries, each))
        return [each for _, each in sorted(ranked, key=lambda entry: entry[0])[:beam]]

    def _expand(self, parents: Sequence[Scored], deep: bool, bare: bool = False, grow: bool = True) -> None:
        loss = parents[0].noise.loss
        if len(self.choice.errors) > 1 and parents[0].tries % 2:
            loss = self.choice.start(self.choice.errors[loss.error == "absolute"])
        children = []
        with np.errstate(all="ignore"):
            for parent in parents:
                parent.tries += 1
                children += self.moves.children(
                    parent.wiring, loss, deep=deep, bare=bare or parent.tries % 3 == 0, grow=grow
                )
        self.fitter.work += 3e-5 * len(children)
        self._screen(children, loss)

    def _screen(self, wirings: Sequence[Wiring], loss: Loss) -> None:
        """A few steps for all on a few rows, more for the better ones, and the best few go on to be simplified."""
        weights = max((int(wiring.free.sum()) for wiring in wirings), default=0)
        first = _SCREEN_ROWS * (1 + weights // 64)
        for rows, steps, keep in (
            (first, 8, max(12, len(wirings) // 3)),
            (first, 14, 14),
            (_SECOND_ROWS, 12, _FINALISTS),
        ):
            if not wirings:
                return
            sample = self.sample.head(rows)
            fits = self.fitter.fit(sample, wirings, loss, steps, tolerance=1e-3, mu=0.1 if steps == 8 else 1e-3)
            packed = fits.objective.packed
            terms, counts = packed.coefficients.sum(axis=1), packed.counts[:, 2]
            scores = len(sample) * np.log(fits.losses + sample.floor) + 1.5 * counts + 4 * terms
            shapes = [
                (count, *sorted(kinds)) for count, kinds in zip(terms.tolist(), packed.kinds.tolist(), strict=True)
            ]
            wirings = [fits.wiring(k) for k in _varied(scores, shapes, keep)]
        self._admit(wirings, loss)

    def _admit(self, wirings: Sequence[Wiring], loss: Loss) -> None:
        """Simplify and archive. The best is done again under any other noise that might suit it better."""
        entries = self._simplified(wirings, loss) if wirings else []
        leader = min(entries, key=lambda each: each.length, default=None)
        if leader and (not self.archive or leader.length < self.best.length + 10):
            for error in self.choice.errors:
                entries += self._under_its_noise(leader, loss, error)
        self._archive(entries)

    def _under_its_noise(self, leader: Scored, loss: Loss, error: Error) -> list[Scored]:
        noise = self.judge.noises([leader.wiring], error)[0]
        if settled(loss, noise.loss, 0.4) or noise.deviance > leader.noise.deviance + len(self.sample):
            return []

        def refit(latest: Scored, loss: Loss) -> tuple[Scored, Loss]:
            again = self._simplified([self.moves.opened(latest.wiring)], loss)
            return (again[0], again[0].noise.loss) if again else (latest, loss)

        return [each for each, _ in in_turns(refit, leader, noise.loss, 0.4, 4)]

    def _simplified(self, wirings: Sequence[Wiring], loss: Loss) -> list[Scored]:
        return self.judge(self.simplifier.simplify(wirings, loss), loss.error)

    def _archive(self, entries: Sequence[Scored]) -> None:
        known = {(each.size, each.shape, round(each.length, 0)): each for each in [*entries, *self.archive]}
        self.archive = sorted(known.values(), key=lambda each: each.length)
        if self.archive:
            misses = outputs(self.sample, [self.best.wiring])[0] - self.sample.target
            self.history.append((self.fitter.evaluations, float(np.mean(misses**2))))
            self.fitter.watch.tell(f"Searching: best so far has {self.best.size} term(s)")


def _is_defined(wiring: Wiring, rows: Sample) -> bool:
    """A hidden sum that is zero but for rounding may be exactly zero in the written formula, so it is no divisor."""
    values = outputs(rows, [wiring], hidden=True)[0]
    divisors = (wiring.table[:, wiring.features : -1] < 0).any(axis=0) & (wiring.kinds != EXP)
    return bool(np.isfinite(values).all() and (np.abs(values[:, 1:][:, divisors]) > 1e-12).all())


def _varied(scores: Array, shapes: Sequence[tuple[int, ...]], keep: int) -> list[int]:
    """The best scores without repeats, where each shape's later members move back."""
    ranked = list[tuple[float, int]]()
    seen, last = dict[tuple[int, ...], int](), dict[tuple[int, ...], float]()
    for k in np.argsort(scores, kind="stable").tolist():
        if scores[k] < np.inf and scores[k] > last.get(shapes[k], -np.inf) + 0.3:
            last[shapes[k]], seen[shapes[k]] = scores[k], seen.get(shapes[k], -1) + 1
            ranked.append((len(ranked) * 0.5 + 2 * seen[shapes[k]], k))
    return [k for _, k in sorted(ranked)[:keep]]
