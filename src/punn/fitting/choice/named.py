"""The named curves as entries: within their natural ranges, and with parameters that differ by a category."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from punn.data.columns import Column, names_of
from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_SKETCH, some_rows
from punn.evidence import prices
from punn.fitting.choice.entry import Entry
from punn.fitting.forms.natural import Symmetries
from punn.fitting.forms.objective import MOST_STEPS, FormObjective
from punn.fitting.forms.optimum import Landscape
from punn.fitting.forms.profiles import with_profiles
from punn.formula.curves import CURVES, LANDMARKS, Form, form_of
from punn.formula.expression import ONE, Expr, add, leaf, leaves, mul, negative, number, rewritten, substitute, walk
from punn.formula.grouping import stem
from punn.inference.residuals import least_squares
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law, Parameter
from punn.trainers.marquardt import CLOSELY, FULLY, NEARLY_NEWTON, STEPS
from punn.training.losses import Loss
from punn.training.watch import Watch

_FEWEST_STEPS, _EVEN = 4, 0.3  # of a dilution series, and how much their logarithms may vary
_REMOTE = 20.0  # spans from zero, as years are. Such an input's powers and logarithm are as good as straight
_VAGUE = 2.0  # a standard error of this many times its value: the curve is at a limit where it becomes another


@dataclass(frozen=True, eq=False)
class CurveFit:
    form: Form
    landscape: Landscape
    values: Array
    price: float
    loss: Loss

    @classmethod
    def started(cls, form: Form, price: float, rows: Dataset, loss: Loss, watch: Watch) -> "CurveFit":
        """Near its best optimum."""
        landscape = _landscape(form, rows.take(some_rows(len(rows), ROWS_TO_SKETCH)), watch)
        return cls(form, landscape, landscape.quick(loss), price, loss)

    @property
    def draft(self) -> Draft:
        bases = {node.args[1]: node.args[0] for node in walk(self.form.expression) if node.op == "pow"}
        roles = {exponent.value: f"exponent of {base.value}" for exponent, base in bases.items() if base.op == "input"}
        pairs = zip(self.landscape.names, self.values.tolist(), strict=True)
        return Draft(self.form.expression, tuple(Parameter(name, value, roles.get(name, "")) for name, value in pairs))

    def on(self, rows: Dataset, loss: Loss, steps: int = 2 * STEPS, tolerance: float = CLOSELY) -> "CurveFit":
        """With its constants fitted to these rows."""
        coordinates, objective = self.landscape.coordinates, FormObjective(self.landscape.shape, rows, loss)
        start = coordinates.to_inner(self.values[None])
        runs = objective.descend(start, steps, tolerance, self.landscape.watch, NEARLY_NEWTON).runs
        values = coordinates.to_outer(runs.best_weights)[0]
        return replace(self, values=values if np.isfinite(values).all() else self.values, loss=loss)

    def entry(self) -> Entry:
        draft, title = self.draft, f"{CURVES[self.form.name].title} (--form {self.form.name})"
        terms = sum(not each.role for each in draft.parameters)
        x = next(
            each
            for each in self.landscape.rows.columns
            if each.name in leaves("input", draft.expression) and not each.is_level
        )
        landmarks = [value for name, value in draft.values.items() if stem(name).rstrip("_") in LANDMARKS]
        price = self.price + prices.LANDMARK_OUTSIDE * any(not x.low <= value <= x.high for value in landmarks)
        price += sum(max(0.0, abs(each.value) - prices.STEEP) for each in draft.parameters if each.role)
        return Entry(
            draft,
            self.loss.error,
            price,
            len(self.values),
            terms,
            self._refit,
            title,
            self.form,
            with_better_intervals=self._profiled,
        )

    def _refit(self, rows: Dataset, loss: Loss) -> tuple[Draft, Loss]:
        curve = self
        with self.landscape.watch.stoppable():
            curve = self.on(rows, loss, MOST_STEPS, FULLY)
            curve = replace(curve, values=Symmetries(self.landscape, loss, {}).natural(curve.values))
        return curve.draft, loss

    def _profiled(self, law: Law, rows: Dataset) -> Law:
        with self.landscape.watch.stoppable():
            return with_profiles(law, _landscape(self.form, rows, self.landscape.watch))
        return law

    @np.errstate(over="ignore")
    def is_natural(self, rows: Dataset, scatter: float) -> bool:
        """Whether each rate, width and half-way dose has a size that the rows can tell."""
        root, _, undetermined = least_squares(self.draft, rows, self.loss, np.zeros(len(rows)))
        is_vague = scatter * np.hypot.reduce(root, axis=1, initial=0.0) >= _VAGUE * np.abs(self.values)
        return not (undetermined | (is_vague & np.isfinite(self.landscape.bounds[0]))).any()

    @property
    def differing(self) -> list[str]:
        """The parameters that have a value for each level."""
        return list(dict.fromkeys(stem(name) for name in self.landscape.names if "[" in name))

    def by_level(self, pooled: Form, column: Column, differing: Sequence[str]) -> "CurveFit":
        """The curve of `pooled` with these parameters by level. They start from their values here."""
        indicators = _indicators(column)
        changes = {
            leaf("parameter", name): add(
                *(mul(leaf("parameter", f"{name}[{level}]"), x) for level, x in indicators.items())
            )
            for name in differing
        }
        quantities = {}
        for name, quantity in pooled.quantities.items():
            own = [each for each in leaves("parameter", quantity) if each in differing]
            for level in indicators if own else ():
                names = {leaf("parameter", each): leaf("parameter", f"{each}[{level}]") for each in own}
                quantities[f"{name}[{level}]"] = substitute(quantity, names)
            quantities |= {} if own else {name: quantity}
        form = replace(pooled, expression=substitute(pooled.expression, changes), quantities=quantities)
        landscape, known = _landscape(form, self.landscape.rows, self.landscape.watch), self.draft.values
        values = [
            known.get(name, np.mean([x for k, x in known.items() if stem(k) == stem(name)])) for name in landscape.names
        ]
        price = self.price + prices.BY_LEVEL * (len(differing) - len(self.differing))
        return CurveFit(form, landscape, np.array(values), price, self.loss)


def _indicators(column: Column) -> dict[str, Expr]:
    if column.levels:
        return {level: leaf("level", (column.name, level)) for level in column.levels}
    flag = leaf("input", column.name)
    return {f"{column.name}=0": add(ONE, negative(flag)), f"{column.name}=1": flag}


def _landscape(form: Form, rows: Dataset, watch: Watch) -> Landscape:
    is_positive = [stem(name) in form.positive + form.usually_positive for name in leaves("parameter", form.expression)]
    bounds = np.where(is_positive, 0.0, -np.inf), np.full(len(is_positive), np.inf)
    return Landscape(form.expression, bounds, rows, np.random.default_rng(0), watch)


def forms_of(column: Column, rows: Dataset) -> Iterator[tuple[Form, float]]:
    """Those that this input has a meaning for, with their prices."""
    middle, span = abs(column.low + column.high) / 2, column.high - column.low
    is_far, is_remote = middle > span, middle > _REMOTE * span
    others = (*names_of(rows.columns), *rows.targets)
    for_doses = prices.DILUTION_SERIES * _is_a_dilution_series(rows.X[:, others.index(column.name)])
    for name, curve in CURVES.items():
        has_no_meaning = (curve.x_is and (column.low < 0 or is_remote)) or (curve.x_is == "a dose" and is_far)
        if curve.use and not has_no_meaning and name != ("quadratic" if is_far else "vertex"):
            form = _form_of(name, column.name, others)
            price = prices.CURVE[curve.use] + for_doses * (curve.x_is == "a dose")
            yield _from_its_start(form, column) if is_remote else form, price


def _from_its_start(form: Form, column: Column) -> Form:
    """With exp(k*year) as exp(k*(year - 1990)), whose factor is then of the target's size."""
    x = leaf("input", column.name)
    start = round(column.low, -int(np.floor(np.log10(column.high - column.low))))

    def moved(part: Expr) -> Expr:
        is_exponential = part.op == "exp" and part.args[0].op == "mul" and x in part.args[0].args
        return substitute(part, {x: add(x, number(-start))}) if is_exponential else part

    return replace(form, expression=rewritten(form.expression, moved))


def _is_a_dilution_series(values: Array) -> bool:
    """As 1, 2, 5, 10, 20 is, with or without a zero."""
    steps = np.diff(np.log(np.unique(values[values > 0])))
    return len(steps) >= _FEWEST_STEPS and bool(steps.std() < _EVEN * steps.mean())


@cache
def _form_of(name: str, x: str, taken: tuple[str, ...]) -> Form:
    return form_of(name, [x], taken)
