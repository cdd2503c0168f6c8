"""Fitting a formula whose form the user knows, with no starting values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.errors import InputError, unknown
from punn.fitting.form_objective import FormObjective, Shape
from punn.fitting.inference import least_squares, predictions_of, residuals_of
from punn.formula.expression import input_names, leaves, walk
from punn.formula.parsing import parse_form
from punn.kernels.blocks import Array
from punn.model.law import Draft, Parameter
from punn.training.losses import Error, Loss
from punn.training.noise import Noise, NoiseChoice, in_turns
from punn.training.watch import Watch

_DRAWS, _STARTS = 3000, 40
_DRAW_ROWS, _START_ROWS = 96, 512
_DOUBT = 15.0  # whoever names a form expects least squares, so another loss needs strong evidence


@dataclass(frozen=True)
class FormFit:
    values: Array
    loss: Loss
    deviance: float
    history: list[tuple[int, float]]


class FormFitter:
    def __init__(
        self,
        form: str,
        bounds: Mapping[str, Sequence[float | None]],
        rows: Dataset,
        noise: NoiseChoice,
        rng: np.random.Generator,
        watch: Watch,
        effort: float,
    ) -> None:
        expression = parse_form(form, names_of(rows.columns), rows.targets)
        names = leaves("parameter", expression)
        for column in rows.columns:
            if column.levels and column.name in input_names(expression):
                raise InputError(f"{column.name!r} is a category, and a form can use only numbers.")
        if len(rows) < len(names):
            raise InputError(f"The form has {len(names)} parameters, but there are only {len(rows)} rows.")
        self.shape, self.rows = Shape(expression, names, _checked_bounds(bounds, names), rows.columns), rows
        self.noise, self.rng, self.watch, self.effort = replace(noise, doubt=_DOUBT), rng, watch, effort

    def draft(self, values: Array) -> Draft:
        pairs = zip(self.shape.names, values.tolist(), strict=True)
        return Draft(self.shape.expression, tuple(Parameter(name, value) for name, value in pairs))

    def warnings(self, values: Array) -> list[str]:
        held = zip(self.shape.names, values, *self.shape.bounds, strict=True)
        warnings = [f"{name} is at its bound, so its interval is only a guide." for name, x, *ends in held if x in ends]
        unused = {c.name.lower(): c.name for c in self.rows.columns if c.name not in input_names(self.shape.expression)}
        alike = [(name, unused[name.lower()]) for name in self.shape.names if name.lower() in unused]
        return warnings + [f"{name!r} was fitted as a parameter. The column is {column!r}." for name, column in alike]

    def fit(self, which: Array, *starts: Array) -> FormFit:
        rows = self.rows.take(self.rng.permutation(which))
        best = min((self._fit_with(error, rows, starts) for error in self.noise.errors), key=lambda fit: fit.deviance)
        if not np.isfinite(predictions := self.shape.jacobian(rows.X, best.values[None])[0, 0]).all():
            row = zip(rows.columns, rows.X[np.isfinite(predictions).argmin()], strict=True)
            where = ", ".join(f"{c.name} = {x:g}" for c, x in row if c.name in input_names(self.shape.expression))
            raise InputError(f"The form has no value at {where}, whatever parameters were tried.")
        return best

    def _fit_with(self, error: Error, rows: Dataset, given: Sequence[Array]) -> FormFit:
        """Many draws, a descent from the best of them, and then turns of fitting and measuring the noise."""
        loss, draws = self.noise.start(error), self._draws(rows)
        few = FormObjective(self.shape, rows.take(slice(_DRAW_ROWS)), Loss(error))
        order = np.argsort(np.nan_to_num(few.losses(draws, np.arange(len(draws))), nan=np.inf), kind="stable")
        starts = np.vstack([*given, draws[order[: max(2, round(_STARTS * self.effort))]]])
        best, history = starts[:1], list[tuple[int, float]]()

        def refit(start: Array, loss: Loss) -> tuple[Array, Loss]:
            (result,) = FormObjective(self.shape, rows, loss).descend(start, 2000, 1e-14, self.watch)
            history[:] = history or zip(result.evaluation_history.tolist(), result.history.tolist(), strict=True)
            return result.weights[None], self._judged(result.weights, rows, error).loss

        with self.watch.stoppable():
            results = FormObjective(self.shape, rows.take(slice(_START_ROWS)), loss).descend(
                starts, 80, 1e-6, self.watch
            )
            result = min(results, key=lambda each: each.loss)
            best = result.weights[None]
            *_, (best, loss) = in_turns(refit, best, loss, 0.01, 30)
        values = self._polished(best[0], rows, loss)
        return FormFit(values, loss, self._judged(values, rows, error).deviance, history)

    def _judged(self, values: Array, rows: Dataset, error: Error) -> Noise:
        size, predictions = rows.size, predictions_of(self.draft(values), rows)[None]
        (noise,) = self.noise.in_units_of(size).judge(error, predictions / size, rows.y / size, rows.precisions)
        return replace(noise, loss=noise.loss.for_target_times(size))

    def _polished(self, values: Array, rows: Dataset, loss: Loss) -> Array:
        """Gauss-Newton steps by QR win back the digits that an ill-conditioned form loses to JᵀJ."""
        (low, high), before = self.shape.bounds, residuals_of(predictions_of(self.draft(values), rows), rows, loss)
        for _ in range(4 if loss.tails == "squared" and np.isfinite(before).all() else 0):
            trial = values + least_squares(self.draft(values), rows, loss, before)[1]
            after = residuals_of(predictions_of(self.draft(trial), rows), rows, loss)
            if not (
                np.hypot.reduce(after) <= (1 + 1e-6) * np.hypot.reduce(before)
                and ((low <= trial) & (trial <= high)).all()
            ):
                break
            values, before = trial, after
        return values

    def _draws(self, rows: Dataset) -> Array:
        """Exponents are drawn near 1. Other parameters take the sizes of the columns, the target and their mixes."""
        shape, rng = self.shape, self.rng
        count = 1 if shape.linear.all() else max(100, round(_DRAWS * self.effort))
        size, used = (count, len(shape.names)), input_names(shape.expression)
        X = rows.X[:_START_ROWS, [k for k, column in enumerate(rows.columns) if column.name in used]]
        sizes = np.abs([*np.median(np.abs(X), axis=0), *X.std(axis=0), rows.size, *leaves("number", shape.expression)])
        logs = np.log(sizes[sizes > 0])
        mixes = sum(
            rng.choice(logs, size) * rng.choice(powers, size) for powers in ([1, 1, -1, -1, 0, 2, -2], [0, 0, 0, 1, -1])
        )
        draws = np.exp(np.clip(mixes + rng.normal(size=size) * rng.choice([0.3, 1.5, 3], size), -600, 600))
        in_powers = leaves("parameter", *(part.args[1] for part in walk(shape.expression) if part.op == "pow"))
        as_power = np.isin(shape.names, in_powers) & (rng.random(size) < 0.9)
        draws = np.where(as_power, np.abs(1.5 * rng.normal(size=size)), draws) * rng.choice([1, 1, -1], size)
        low, high = shape.bounds
        with np.errstate(invalid="ignore"):
            inside = np.where(np.isfinite(high - low), low + (high - low) * rng.random(size), np.nan)
            mirrored = np.where(np.isfinite(low), low + np.abs(draws), high - np.abs(draws))
        return np.where((low <= draws) & (draws <= high), draws, np.where(np.isnan(inside), mirrored, inside))


def _checked_bounds(bounds: Mapping[str, Sequence[float | None]], names: Sequence[str]) -> tuple[Array, Array]:
    low, high = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    for name, ends in bounds.items():
        if name not in names:
            raise unknown("parameter", name, names)
        place = names.index(name)
        try:
            least, most = ends
            low[place], high[place] = -np.inf if least is None else least, np.inf if most is None else most
        except (TypeError, ValueError):
            raise InputError(f"The bounds of {name} must be (low, high), each a number or None.") from None
        if not low[place] < high[place]:
            raise InputError(f"The lower bound of {name} must be below its upper one. To fix it, write the number.")
    return low, high
