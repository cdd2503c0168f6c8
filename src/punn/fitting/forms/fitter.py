"""From a form and a table to a law: the best optimum under each kind of noise, the choice, and the intervals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.data.replicates import independence
from punn.errors import InputError, listed, unknown
from punn.evidence.noise import EXACT, NoiseChoice, in_turns
from punn.evidence.score import Score, Scorer
from punn.evidence.significance import TWO_ERRORS
from punn.fitting.forms.domain import require_no_fence, require_possible, require_values
from punn.fitting.forms.meaning import natural_bounds, require_meaning
from punn.fitting.forms.natural import Symmetries
from punn.fitting.forms.objective import MOST_STEPS, Bounds, FormObjective
from punn.fitting.forms.optimum import Landscape, Optimum
from punn.fitting.forms.profiles import with_profiles
from punn.fitting.learner import Outcome
from punn.fitting.settings import Settings
from punn.formula.curves import CURVES, form_of
from punn.formula.expression import input_names, leaves
from punn.formula.grouping import stem
from punn.inference.intervals import infer, is_only_uneven
from punn.inference.noise.input_errors import fitted_orthogonally
from punn.inference.residuals import least_squares, predictions_of, pulls_of
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law, Parameter
from punn.model.uncertainty import derived
from punn.trainers.marquardt import CLOSELY, FULLY, NEARLY_NEWTON, STEPS
from punn.training.losses import SQUARED, Error, Loss
from punn.training.watch import Watch

_CONSTANTS = {"e": "exp(1)", "Pi": "pi", "PI": "pi"}


@dataclass(frozen=True)
class _Fit:
    values: Array
    loss: Loss
    agreed: bool
    history: list[tuple[int, float]]


class FormFitter:
    def __init__(
        self, text: str, rows: Dataset, noise: NoiseChoice, settings: Settings, rng: np.random.Generator, watch: Watch
    ) -> None:
        self.form = form_of(
            text, names_of(rows.columns), rows.targets, {c.name: c.levels for c in rows.columns if c.levels}
        )
        self.names = names = leaves("parameter", self.form.expression)
        require_meaning(self.form, rows)
        if len(rows) < len(names):
            raise InputError(f"The form has {len(names)} parameters, but there are only {len(rows)} rows.")
        bounds = _checked_bounds(_own(settings.bounds, names), names)
        self.guess = _checked_guess(_own(settings.start, names), names, bounds)
        self.landscape = Landscape(self.form.expression, bounds, rows, rng, watch)
        self.rows, self.noise, self.watch, self.effort = rows, noise, watch, settings.effort
        self.scorer = Scorer.of(rows, noise, independence(rows))

    @staticmethod
    def require_known(given: Iterable[str], fitters: Sequence["FormFitter"]) -> None:
        names = [name for fitter in fitters for name in fitter.names]
        for name in (name for name in given if name not in (*names, *map(stem, names))):
            raise unknown("parameter", name, names)

    def least_squares(self) -> Draft:
        return self._draft(self._best(SQUARED, self.guess).values)

    def fit(self) -> Outcome:
        """A named curve keeps to its natural ranges, unless the data clearly call for values outside them."""
        outcome, free = self._fit(), self.landscape
        unnatural = [name for name in self.form.positive if outcome.law.values[name] < 0]
        if not unnatural:
            return outcome
        bounds = natural_bounds(self.form, free.bounds)
        if (bounds[0] < bounds[1]).all() and all(self.guess.get(name, 1) > 0 for name in unnatural):
            self.landscape = Landscape(free.form, bounds, self.rows, free.rng, self.watch)
            natural = self._fit()
            is_inside = all(natural.law.values[name] > 0 for name in self.form.positive)
            if is_inside and self.score(natural.law) < self.score(outcome.law) + TWO_ERRORS:
                return natural
        self.landscape = free
        warning = (
            f"These data do not have the shape of {self.form.name!r}: it fits only with a negative "
            f"{listed(unnatural)}. So there is no {listed(list(self.form.quantities))}."
        )
        return outcome._replace(law=replace(outcome.law, derived=()), warnings=[*outcome.warnings, warning])

    def score(self, law: Law) -> float:
        return self._judged(np.array([*law.values.values()]), law.loss.error).total

    def _fit(self) -> Outcome:
        plain = {error: self._best(self.noise.start(error), self.guess) for error in self.noise.errors}
        fits = [self._under_its_noise(each) for each in plain.values()]
        best = min(fits, key=lambda each: self._judged(each.values, each.loss.error).total)
        require_values(self._draft(best.values), self.rows)
        if is_only_uneven(self._draft(best.values), self.rows, self._judged(best.values, best.loss.error)):
            best = plain[best.loss.error]
        symmetries = Symmetries(self.landscape, best.loss, self.guess)
        values = self._polished(symmetries.natural(best.values), self.rows, best.loss)
        require_possible(self._draft(values), self.rows, best.loss)
        draft = fitted_orthogonally(self._draft(values), self.rows, self.landscape.bounds)
        law = infer(draft, self.rows, best.loss, adapts=self.noise.adapts)
        law, values = replace(law, as_written=True, curve=self.form.name), np.array([*law.values.values()])
        _require_no_constant_fitted(law)
        with self.watch.stoppable():
            # A fence shows as drift, which must not widen the steps that look for it.
            require_no_fence(law if law.noise.is_plain else infer(draft, self.rows, best.loss), self.landscape)
            law = with_profiles(law, self.landscape)
        if self.noise.tails == "auto" and "absolute" in plain and (best.loss != SQUARED or not law.noise.is_plain):
            law = self._beside_least_squares(law, plain["absolute"].values)
        law = replace(law, derived=tuple(derived(law, *each) for each in self.form.quantities.items()))
        notes = [
            f"Swapping {' and '.join(names)} gives the same curve, with {self._listing(other)}. The data cannot tell "
            "which is meant: choose with --start or --bound."
            for names, other in symmetries.other_meanings(values)
        ]
        return Outcome(law, list(self._warnings(values, best.agreed)), best.history, notes)

    def on_rows(self, law: Law, rows: Array) -> Draft:
        """The same optimum, with the constants fitted to these rows alone."""
        start = _Fit(np.array([*law.values.values()]), law.loss, True, [])
        own = self.rows.take(rows)
        draft = self._draft(self._descended(start, own, CLOSELY).values)
        return fitted_orthogonally(draft, own, self.landscape.bounds)

    def _best(self, loss: Loss, guess: Mapping[str, float]) -> _Fit:
        optima = self._from_pooled(loss, guess) if self.form.pooled else [self.landscape.best(loss, guess, self.effort)]
        fits = [self._descended(_Fit(each.values, loss, each.agreed, []), self.rows, FULLY) for each in optima]
        return fits[
            int(self.landscape.solved(np.array([each.values for each in fits]), loss)[1].argmin()) if fits[1:] else 0
        ]

    def _from_pooled(self, loss: Loss, guess: Mapping[str, float]) -> list[Optimum]:
        """Starts for a form with groups: the optimum that pools them, and that with each group's own values put in."""
        assert self.form.pooled
        rows, stems, own = self.rows, [*map(stem, self.names)], leaves("parameter", self.form.pooled)
        low, high = (ends[[stems.index(name) for name in own]] for ends in self.landscape.bounds)

        def fitted(rows: Dataset, guess: Mapping[str, float]) -> Optimum:
            landscape = Landscape(self.form.pooled, (low, high), rows, self.landscape.rng, self.watch)  # type: ignore[arg-type]
            optimum = landscape.best(loss, guess, self.effort)
            values = Symmetries(landscape, loss, guess).natural(optimum.values)
            return Optimum(values[[own.index(name) for name in stems]].clip(*self.landscape.bounds), optimum.agreed)

        pooled = fitted(rows, {stem(name): value for name, value in guess.items()})
        separate, columns = pooled.values.copy(), names_of(rows.columns)
        for column, level in leaves("level", self.form.expression):
            place = columns.index(column)
            group = rows.take((rows.X[:, place] == rows.columns[place].levels.index(level)).nonzero()[0])
            its = np.array([name.endswith(f"[{level}]") for name in self.names])
            if len(group) > len(own) and not self.landscape.shape.linear[its].all():
                separate[its] = fitted(group, dict(zip(stems, pooled.values.tolist(), strict=True))).values[its]
        guessed = np.array([guess.get(name, value) for name, value in zip(self.names, separate, strict=True)])
        return [Optimum(values, pooled.agreed) for values in (pooled.values, separate, guessed)]

    def _descended(self, fit: _Fit, rows: Dataset, tolerance: float) -> _Fit:
        coordinates, objective = self.landscape.coordinates, FormObjective(self.landscape.shape, rows, fit.loss)
        with self.watch.stoppable():
            (result,) = objective.descend(
                coordinates.to_inner(fit.values[None]), MOST_STEPS, tolerance, self.watch, NEARLY_NEWTON
            ).results()
            history = fit.history or [*zip(result.evaluation_history.tolist(), result.history.tolist(), strict=True)]
            values = coordinates.to_outer(result.weights[None])[0]
            return replace(fit, values=values if np.isfinite(values).all() else fit.values, history=history)
        return fit

    def _under_its_noise(self, fit: _Fit) -> _Fit:
        """Outliers can draw least squares to another optimum, so under a robust loss the search is made again."""

        def refit(fit: _Fit, loss: Loss) -> tuple[_Fit, Loss]:
            if loss.tails != fit.loss.tails == "squared":
                again = self._best(loss, dict(zip(self.names, fit.values, strict=True)))
                fit = replace(again, history=fit.history)
            elif loss != fit.loss:
                fit = self._descended(replace(fit, loss=loss), self.rows, FULLY)
            return fit, self._judged(fit.values, loss.error).loss

        *_, (fit, _) = in_turns(refit, fit, fit.loss)
        return fit

    def _draft(self, values: Array) -> Draft:
        return Draft(self.form.expression, tuple(map(Parameter, self.names, values.tolist())))

    def _judged(self, values: Array, error: Error) -> Score:
        draft, constants = self._draft(values), min(len(values), len(self.rows) - 1)
        return self.scorer(predictions_of(draft, self.rows), error, constants, is_product=draft.expression.op != "add")

    def _polished(self, values: Array, rows: Dataset, loss: Loss) -> Array:
        """Gauss-Newton steps go on where a descent can no longer tell one loss from the next."""

        def misses(values: Array) -> Array:
            return loss.misses(predictions_of(self._draft(values), rows), rows.y) * np.sqrt(rows.precisions)

        (low, high), before = self.landscape.bounds, misses(values)
        for _ in range(2 * STEPS if loss.tails == "squared" and np.isfinite(before).all() else 0):
            draft = self._draft(values)
            step = least_squares(draft, rows, loss, pulls_of(predictions_of(draft, rows), rows, loss))[1]
            after = misses(values + step)
            inside = ((low <= values + step) & (values + step <= high)).all()
            if not (inside and np.hypot.reduce(after) <= (1 + EXACT) * np.hypot.reduce(before)):
                break
            values, before = values + step, after
            if (np.abs(step) <= CLOSELY * np.abs(values)).all():
                break
        return values

    def _beside_least_squares(self, law: Law, values: Array) -> Law:
        values = Symmetries(self.landscape, SQUARED, law.values).natural(values)
        rows = replace(self.rows, groups=None)
        plain = infer(self._draft(self._polished(values, rows, SQUARED)), rows, SQUARED).parameters
        pairs = zip(law.parameters, plain, strict=True)
        return replace(
            law, parameters=tuple(replace(a, least_squares=b.value, least_squares_error=b.std_error) for a, b in pairs)
        )

    def _listing(self, values: Array) -> str:
        return listed([f"{name} = {value:.5g}" for name, value in zip(self.names, values, strict=True)], len(values))

    def _warnings(self, values: Array, agreed: bool) -> Iterator[str]:
        if not (agreed or self.watch.ended):
            yield (
                "No two independent starts reached this optimum, so a better one may exist. "
                "Give a guess with --start, narrow a parameter with --bound, or raise --effort."
            )
        for name, value, *ends in zip(self.names, values, *self.landscape.bounds, strict=True):
            if value in ends:
                yield f"{name} is at its bound, so its interval is only a guide."
        if self.form.name and CURVES[self.form.name].x_is == "kelvin":
            yield f"{input_names(self.form.expression)[0]!r} is taken to be in kelvin."
        unused = {c.name.lower(): c.name for c in self.rows.columns if c.name not in input_names(self.form.expression)}
        for name in (name for name in self.names if name.lower() in unused and not self.form.name):
            yield f"{name!r} was fitted as a parameter. The column is {unused[name.lower()]!r}."


def _require_no_constant_fitted(law: Law) -> None:
    """A constant of mathematics that was taken for a parameter would trade its value with a true one."""
    loose = [each.name for each in law.parameters if each.std_error is None]
    for name in loose if len(loose) < len(law.parameters) or law.dof > 1 else ():
        if spelling := _CONSTANTS.get(name):
            raise InputError(
                f"The data cannot tell {listed(loose)} apart. If {name!r} is the constant of mathematics, write "
                f"{spelling}. If it is a parameter, give it another name."
            )


def _own(given: Mapping[str, Any] | None, names: Sequence[str]) -> dict[str, Any]:
    """What is given for these parameters. What is given for V holds for each V[level] too."""
    return {name: (given or {})[key] for name in names for key in (stem(name), name) if key in (given or {})}


def _checked_guess(guess: Mapping[str, float], names: Sequence[str], bounds: Bounds) -> dict[str, float]:
    for name, value in guess.items():
        low, high = (end[names.index(name)] for end in bounds)
        if not (isinstance(value, Real) and np.isfinite(value) and low <= value <= high):
            raise InputError(f"The start of {name} must be a number within its bounds, not {value!r}.")
    return {name: float(value) for name, value in guess.items()}


def _checked_bounds(bounds: Mapping[str, Sequence[float | None]], names: Sequence[str]) -> Bounds:
    low, high = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    for name, ends in bounds.items():
        place = names.index(name)
        try:
            least, most = ends
            low[place], high[place] = -np.inf if least is None else least, np.inf if most is None else most
        except (TypeError, ValueError):
            raise InputError(f"The bounds of {name} must be (low, high), each a number or None.") from None
        if not low[place] < high[place]:
            raise InputError(f"The lower bound of {name} must be below its upper one. To fix it, write the number.")
    return low, high
