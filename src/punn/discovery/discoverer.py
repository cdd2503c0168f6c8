"""One target's discovery, from rows to a draft formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from punn.arrays import Array, some_rows
from punn.discovery.choosing import Validated, best_of_each_size, choose, validate
from punn.discovery.editing import features_used, is_deep, is_line, units, without_features
from punn.discovery.features import Features, features_of
from punn.discovery.judging import Judge, probe_points
from punn.discovery.sample import EXPONENT_PRIOR, Sample, Workshop
from punn.discovery.search import MAX_TERMS, Search
from punn.discovery.simplifying import Simplifier
from punn.discovery.translating import translate
from punn.errors import InputError, listed
from punn.formula.expression import with_values
from punn.formula.printing import Printer
from punn.inference import Observations, digits_needed
from punn.law import Candidate, Draft, Law
from punn.losses import Loss
from punn.networks.deep import Wiring
from punn.noise import NoiseChoice, settled
from punn.trainers import Trainer
from punn.watch import Watch

_SEARCH_ROWS, _ROUNDING_ROWS, _FEATURE_ROWS = 3072, 100_000, 20_000


@dataclass
class Discoverer:
    rows: Observations
    usable: Sequence[int]  # the columns that a formula may use
    noise: NoiseChoice
    rng: np.random.Generator
    watch: Watch
    target: str
    targets: tuple[str, ...]
    n_units: int | None = None
    trainer: Trainer | None = None
    candidate: int | None = None
    deep: bool = True
    units: Mapping[str, str] | None = None
    effort: float = 1.0
    threads: int = 1

    def __post_init__(self) -> None:
        rows = self.rows
        self.deep = self.deep and self.n_units is None and self.trainer is None
        self.scale, self.shop = rows.size, Workshop(self.watch, self.threads)
        self.noise = self.noise.in_units_of(self.scale)
        some = rows.X[some_rows(len(rows), _FEATURE_ROWS)]
        self.features = features_of(
            some, rows.columns, self.usable, waves=self.deep, shifts=not self.units, units=self.units
        )
        if self.units:
            from punn.discovery.units import Dimensions

            self.shop.dimensions = Dimensions(self.units, self.features, self.targets, self.target)
        self.warnings: list[str] = []

    @property
    def loss(self) -> Loss:
        return self._loss.for_target_times(self.scale)

    @property
    def history(self) -> list[tuple[int, float]]:
        counts, losses = np.transpose([(1, self.search.sample.target.var()), *self.search.history]).tolist()
        return [
            (int(count), loss * self.scale * self.scale)
            for count, loss in zip(counts, accumulate(losses, min), strict=True)
        ]

    def choose(self, rows: Array) -> None:
        rows = self._shuffled(rows)
        self._some = self.rows.take(rows[: round(_SEARCH_ROWS * max(1, self.effort))])
        points = probe_points(self._some.X, self.rows.columns, self.rng)
        probes = self._sample(Observations(points, self.rows.columns, *np.ones((2, len(points)))))
        self.search = search = Search(Judge(self.features, self._sample(self._some), probes, self.noise), self.rng)
        search.begin()
        if not search.archive:
            raise InputError(f"No formula could be fitted to {self.target!r} with these rows and settings.")
        with self.watch.stoppable():
            if self.trainer:
                search.train(self.trainer, [self.n_units] if self.n_units else range(1, MAX_TERMS), self.effort)
            else:
                search.grow(self.deep, self.effort, self.n_units + 1 if self.n_units else MAX_TERMS)
                search.extend(self.n_units or 0)
        self.watch.tell("Validating")
        search.keep_defined_on(self._sample(self.rows.take(some_rows(len(self.rows), _FEATURE_ROWS))))
        self.front, self.chosen = self.watch.insist(self._pick)
        self.wiring, self._loss = self.chosen.found.wiring, self.chosen.found.noise.loss
        if len(rows) > len(self._some) and not self.watch.ended and not is_line(self.wiring):
            with self.watch.stoppable():  # more rows may show that a rounded exponent is not quite round
                simplifier = Simplifier(self.features, self._sample(self.rows.take(rows[:_ROUNDING_ROWS])))
                self.wiring = simplifier.simplify([search.moves.opened(self.wiring)], self._loss)[0].wiring
        self.draft = self._draft(self.wiring, self.features, search.sample)

    def _shuffled(self, rows: Array) -> Array:
        """If the search will read only the first, those include a few of each level, however rare."""
        rows = self.rng.permutation(rows)
        wanted = np.zeros(len(rows), bool)
        for place, column in enumerate(self.rows.columns if len(rows) > _SEARCH_ROWS else ()):
            codes = self.rows.X[rows, place] if column.levels else np.empty(0)
            for code in range(len(column.levels)):
                wanted[(codes == code).nonzero()[0][:5]] = True
        return rows[np.argsort(~wanted, kind="stable")]

    def _pick(self) -> tuple[list[Validated], Validated]:
        search, entries = self.search, self.search.shortlist()
        sized = [each for each in search.archive if units(each.wiring) <= (self.n_units or -1)]
        wanted = max(sized, key=lambda each: units(each.wiring), default=None)
        validated = validate(search, list(dict.fromkeys([*entries, wanted or search.best])))
        chosen = next(each for each in validated if each.found is wanted) if wanted else choose(search, validated)
        if wanted and units(wanted.wiring) != self.n_units:
            self.warnings.append(f"The data support {units(wanted.wiring)} of the {self.n_units} units asked for.")
        front = best_of_each_size(validated, chosen)
        if self.candidate is not None and self.candidate not in front:
            raise InputError(f"No candidate has {self.candidate} terms. They have {listed(list(front), 30)}.")
        return list(front.values()), front[self.candidate or chosen.found.size]

    def refit(self) -> None:
        """On all rows, in turns with measuring the noise. The priors go if the data hold the fit without them."""
        used = features_used(self.wiring) | (self.units is not None)
        used[0] = True
        features, wiring, loss = self.features.only(used), without_features(self.wiring, used), self._loss
        sample = self._sample(self.rows, features)
        wiring = sample.fit([wiring], loss, 3, mu=1e-6).wiring(0)
        with self.watch.stoppable():
            wiring = Simplifier(features, sample.head(_ROUNDING_ROWS)).without_doubtful_roundings(wiring, loss)
            for _ in range(12):
                wiring = sample.fit([wiring], loss, 40, tolerance=1e-3 / len(sample), mu=1e-6).wiring(0)
                (noise,) = self.noise.judge(loss.error, sample.outputs([wiring]), sample.target, sample.weights[:, 0])
                if settled(loss, noise.loss, 0.02):
                    break
                loss = noise.loss
            plain = sample.fit([wiring], loss, 40, tolerance=1e-12, mu=1e-9, priors=False).wiring(0)
            moves, sizes = np.abs(plain.table - wiring.table), np.abs(wiring.table[:, -1])
            if moves[:, :-1].max() < EXPONENT_PRIOR / 10 and (moves[:, -1] < sizes / 2 + 1e-9).all():
                wiring = plain
        self.draft, self._loss = self._draft(wiring, features, sample), loss

    def candidates(self, law: Law) -> tuple[Candidate, ...]:
        unit, results = 1.0 if law.loss.error == "relative" else self.scale, []
        for each in self.front:
            draft, loss = (self._draft(each.found.wiring, self.features, self.search.sample), each.found.noise.loss)
            short = with_values(draft.expression, draft.values_to(digits_needed(draft, self._some, loss)))
            text = Printer()(law.short if each is self.chosen else short)
            errors = each.errors[law.loss.error]
            train, held = (float(np.sqrt(cost) * unit) for cost in (errors.train, errors.validation))
            results.append(Candidate(each.found.size, text, train, held, each is self.chosen))
        return tuple(results)

    def _draft(self, wiring: Wiring, features: Features, sample: Sample) -> Draft:
        hidden = sample.outputs([wiring], hidden=True)[0, :, 1:] if is_deep(wiring) else np.empty((0, 0))
        return translate(wiring, features, self.scale, hidden)

    def _sample(self, rows: Observations, features: Features | None = None) -> Sample:
        logs, signs = (features or self.features).logs_and_signs(rows.X)
        return Sample(logs, signs, rows.y / self.scale, rows.weights[:, None], self.shop)
