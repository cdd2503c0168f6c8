"""Whether a searched formula is one of the named curves."""

from dataclasses import replace

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.errors import InputError
from punn.fitting.forms.natural import Symmetries
from punn.fitting.forms.optimum import Landscape
from punn.fitting.inference import predictions_of
from punn.formula.curves import CURVES, form_of
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, input_names, leaves, walk, with_values
from punn.model.law import Law
from punn.training.losses import SQUARED
from punn.training.watch import Watch

_POINTS, _SAME, _EFFORT = 64, 1e-6, 0.25
_FAMILIES = {"exp": "exp", "log": "log", "sin": "wave", "cos": "wave", "max": "kink", "min": "kink", "abs": "kink"}


def named_curve(law: Law, rows: Dataset, watch: Watch) -> list[str]:
    """A note with the curve's name and parameters. Those of the same outline are fitted to the formula itself."""
    names, constants = input_names(law.expression), sum(not each.rounded for each in law.parameters)
    if len(names) != 1 or leaves("level", law.expression) or not any(outline := _outline(law.full)):
        return []
    place = names_of(rows.columns).index(names[0])
    values, rows = rows.X[:, place], rows.take(np.zeros(_POINTS, int))
    rows.X[:, place] = np.quantile(values, np.linspace(0, 1, _POINTS))
    rows = replace(rows, Y=predictions_of(law, rows)[:, None], precisions=np.ones(len(rows)))
    forms = {name: form_of(name, names, ()).expression for name in CURVES}
    for name, form in sorted(forms.items(), key=lambda each: len(leaves("parameter", each[1]))):
        parameters = leaves("parameter", form)
        alike = _outline(form) == outline and abs(len(parameters) - constants) <= 1
        if alike and (listing := _matching(form, rows, watch)):
            return [f"This is the named curve {name} ({CURVES[name].title}): {listing}."]
    return []


def _outline(expression: Expr) -> tuple[frozenset[str], bool]:
    """The families of its functions, and whether it divides by a sum that varies."""
    parts = [each for each in walk(expression) if input_names(each)]
    divides = any(
        each.op == "pow" and each.args[0].op == "add" and each.args[1].op == "number" and each.args[1].value < 0
        for each in parts
    )
    return frozenset(_FAMILIES[each.op] for each in parts if each.op in _FAMILIES), divides


def _matching(form: Expr, rows: Dataset, watch: Watch) -> str | None:
    names = leaves("parameter", form)
    bounds = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    try:
        landscape = Landscape(form, bounds, rows, np.random.default_rng(0), watch)
        values = landscape.best(SQUARED, {}, _EFFORT).values
    except InputError:  # the curve has no value on these inputs
        return None

    def meets(values: dict[str, float]) -> bool:
        misses = Evaluator([with_values(form, values)], rows.columns)(rows.X)[0] - rows.y
        return bool(np.abs(misses).max() < _SAME * np.ptp(rows.y))

    if not meets(dict(zip(names, values.tolist(), strict=True))):
        return None
    named = dict(zip(names, Symmetries(landscape, SQUARED, {}).natural(values).tolist(), strict=True))
    return ", ".join(f"{name} = {0 if meets(named | {name: 0.0}) else value:.5g}" for name, value in named.items())
