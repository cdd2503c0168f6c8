"""The named curves beside a searched formula of one input: which it is, and which fit as well."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.errors import InputError
from punn.fitting.forms.natural import Symmetries
from punn.fitting.forms.objective import FormObjective
from punn.fitting.forms.optimum import Landscape
from punn.fitting.inference import predictions_of, typical_miss
from punn.formula.curves import CURVES, Form, form_of
from punn.formula.expression import Expr, input_names, leaves, walk
from punn.kernels.blocks import Array
from punn.model.law import Draft, Parameter
from punn.search.helpers import Crew
from punn.training.losses import Loss
from punn.training.noise import few_rows_price
from punn.training.watch import Watch

_ROWS, _SAME = 500, 1e-6
_AS_GOOD, _MOST_LISTED = 6.0, 3  # in χ²
_ROWS_A_CONSTANT = 2.5  # with fewer, one of so many curves will fit by chance
_MOST_CORES = 4  # more helpers would take longer to start than the curves do to fit
_FAMILIES = {"exp": "exp", "log": "log", "sin": "wave", "cos": "wave", "max": "kink", "min": "kink", "abs": "kink"}


@dataclass(frozen=True)
class Curve:
    form: Form
    landscape: Landscape
    values: Array
    loss: Loss

    @property
    def draft(self) -> Draft:
        return Draft(self.form.expression, tuple(map(Parameter, self.landscape.names, self.values.tolist())))

    def on(self, rows: Dataset) -> "Curve":
        """With its constants fitted to these rows."""
        landscape, coordinates = self.landscape, self.landscape.coordinates
        objective = FormObjective(landscape.shape, rows, self.loss)
        runs = objective.descend(coordinates.to_inner(self.values[None]), 200, 1e-10, landscape.watch, 1e-6).runs
        values = coordinates.to_outer(runs.best_weights)[0]
        return replace(self, values=values) if np.isfinite(values).all() else self

    def natural(self) -> "Curve":
        return replace(self, values=Symmetries(self.landscape, self.loss, {}).natural(self.values))

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value:.5g}" for name, value in self.draft.values.items())
        return f"{CURVES[self.form.name].title} (--form {self.form.name}), {values}"


def _constants(draft: Draft) -> int:
    return sum(not each.rounded for each in draft.parameters)


def _deviance(draft: Draft, rows: Dataset, loss: Loss) -> float:
    miss = typical_miss(predictions_of(draft, rows), rows, loss)
    return np.inf if miss is None else float(2 * len(rows) * np.log(miss + 1e-300))


def _length(draft: Draft, rows: Dataset, loss: Loss) -> float:
    """BIC, with AICc's correction for few rows, in which the scatter is a parameter too."""
    count = _constants(draft)
    return _deviance(draft, rows, loss) + count * np.log(len(rows)) + float(few_rows_price(count + 1, len(rows)))


def _forms(formula: Draft, rows: Dataset) -> list[Form]:
    """The named curves in a formula's one input, that these rows are enough for."""
    names = input_names(formula.expression)
    if len(names) != 1 or leaves("level", formula.expression):
        return []
    forms = [form_of(name, names, [*names_of(rows.columns), *rows.targets]) for name in CURVES]
    return [form for form in forms if len(leaves("parameter", form.expression)) < len(rows) - 1]


def _fitted(form: Form, rows: Dataset, loss: Loss, watch: Watch, limit: float = np.inf) -> Curve | None:
    """None if it has no value on these inputs, or its AIC is over the limit."""
    unbounded = np.full(len(leaves("parameter", form.expression)), np.inf)
    try:
        landscape = Landscape(form.expression, (-unbounded, unbounded), rows, np.random.default_rng(0), watch)
        curve = Curve(form, landscape, landscape.quick(loss), loss)
    except InputError:
        return None
    return curve if _deviance(curve.draft, rows, loss) + 2 * len(curve.values) < limit else None


def as_good_as(formula: Draft, rows: Dataset, loss: Loss, watch: Watch, cores: int) -> list[Curve]:
    """The curves that fit about as well by AIC, shortest first."""
    rows = rows.take(some_rows(len(rows), _ROWS))
    limit = _deviance(formula, rows, loss) + 2 * _constants(formula) + _AS_GOOD
    fits = [partial(_fitted, form, rows, loss, watch, limit) for form in _forms(formula, rows)]
    good = list(filter(None, Crew(min(cores, _MOST_CORES)).map(fits)))
    for each in good:
        each.landscape.watch = watch  # a helper had a copy
    return sorted(good, key=lambda each: _length(each.draft, rows, loss))[:_MOST_LISTED]


def to_prefer(curves: list[Curve], formula: Draft, rows: Dataset) -> Curve | None:
    """A name says more than a formula does, so a curve need only match a longer one. Others it must clearly beat."""
    for curve in sorted(curves, key=lambda each: _length(each.draft, rows, each.loss)):
        excess = _length(curve.draft, rows, curve.loss) - _length(formula, rows, curve.loss)
        if len(rows) > _ROWS_A_CONSTANT * len(curve.values) and excess < (
            _AS_GOOD if _constants(formula) >= max(3, len(curve.values)) else -_AS_GOOD
        ):
            return curve
    return None


def same_as(formula: Draft, rows: Dataset, watch: Watch) -> Curve | None:
    """The curve that a formula is, found by fitting those of its outline to the formula itself."""
    if not any(_outline(formula.full)):
        return None
    rows = rows.take(some_rows(len(rows), _ROWS))
    rows = replace(rows, Y=predictions_of(formula, rows)[:, None])
    forms = [form for form in _forms(formula, rows) if _outline(form.expression) == _outline(formula.full)]
    curves = (each.on(rows) for form in forms if (each := _fitted(form, rows, Loss(), watch)))
    same = [each for each in curves if np.abs(predictions_of(each.draft, rows) - rows.y).max() < _SAME * np.ptp(rows.y)]
    return min(same, key=lambda each: len(each.values), default=None)


def _outline(expression: Expr) -> tuple[frozenset[str], bool]:
    """The families of its functions, and whether it divides by a sum that varies."""
    parts = [each for each in walk(expression) if input_names(each)]
    powers = [each.args for each in parts if each.op == "pow"]
    divides = any(base.op == "add" and exponent.op == "number" and exponent.value < 0 for base, exponent in powers)
    return frozenset(_FAMILIES[each.op] for each in parts if each.op in _FAMILIES), divides
