"""Rows at which a form has no value, or would have none if a parameter moved to where the other rows want it."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from punn.data.dataset import Dataset
from punn.errors import InputError
from punn.evidence.significance import UNLIKELY
from punn.fitting.forms.optimum import DESCENT_ROWS, Landscape
from punn.formula.evaluation import Evaluator
from punn.formula.expression import input_names
from punn.kernels.blocks import TINY, Array
from punn.model.law import Draft, Law
from punn.training.losses import Loss

_MOVES = 2.0 ** np.arange(-18, 40)  # of a parameter, in standard errors. Beside a root, those are tiny
_EXACT = 1e-7  # of the target: what a root leaves at a row where it is zero


def require_values(draft: Draft, rows: Dataset) -> None:
    values = np.array([*draft.values.values()])
    # A parameter of exactly zero would hide a part that has no value.
    (lacking,) = _without_a_value(draft, rows, np.where(np.isfinite(values), values + TINY, 1.0)[None])
    if lacking.any():
        raise InputError(f"The form has no value at {_place(draft, rows, lacking)}, whatever parameters were tried.")
    if not np.isfinite(values).all():
        raise InputError("No values were found at which the form fits. Give a guess with --start.")


def require_possible(draft: Draft, rows: Dataset, loss: Loss) -> None:
    """Refuse a form that rules out a row's count, and that no parameter can move there."""
    if not loss.is_counted:
        return
    *slopes, predictions = Evaluator([*draft.slopes, draft.full], rows.columns)(rows.X)
    is_ruled_out = ((predictions <= 0) & (rows.y > 0)) | ((predictions >= 1) & (rows.y < 1) & (loss.error == "shares"))
    if (lacking := is_ruled_out & ~np.nan_to_num(slopes).any(axis=0)).any():
        raise InputError(
            f"The form is {predictions[lacking][0]:g} at {_place(draft, rows, lacking)} whatever its parameters, so "
            "what was counted there could not happen. Give it a baseline, or leave such rows out."
        )


def require_no_fence(law: Law, landscape: Landscape) -> None:
    """Refuse a fit in which some rows hold a parameter back, only because the form would have no value in them."""
    if law.scatter < _EXACT * law.loss.unit(landscape.rows.size):
        return
    held_back = [(name, _wanted_gone(fence, law, landscape)) for name, fence in _fences(law, landscape)]
    name, lacking = max(held_back, key=lambda each: each[1].sum(), default=("", np.zeros(0, bool)))
    if lacking.any():
        raise InputError(
            f"The form has no value at {_place(law, landscape.rows, lacking)} for the {name} that the other rows "
            "call for. Leave such rows out, or give the form a value there with max, as in max(x - x0, 0)^p or "
            "max(x, 1e-9)^(n - 1)."
        )


def _wanted_gone(fence: Array, law: Law, landscape: Landscape) -> Array:
    """The rows that have no value at the optimum of those outside the fence, if that is clearly better."""
    others = landscape.rows.take((~fence).nonzero()[0])
    unfenced = Landscape(landscape.form, landscape.bounds, others, np.random.default_rng(0), landscape.watch)
    better = unfenced.best(law.loss, {}, 0.5).values
    held, free = unfenced.solved(np.array([[*law.values.values()], better]), law.loss)[1]
    spare = min(len(others), DESCENT_ROWS) - len(better)
    with np.errstate(all="ignore"):
        is_clear = fdtrc(1, spare, spare * (held - free) / free) < UNLIKELY
    return _without_a_value(law, landscape.rows, better[None])[0] & is_clear


def _fences(law: Law, landscape: Landscape) -> Iterator[tuple[str, Array]]:
    """Each parameter that touches a fence, with the rows that it loses as it moves across: first few, then more."""
    rows, values = landscape.rows, np.array([*law.values.values()])
    most = min(len(rows) // 2, len(rows) - len(values) - 1)
    for place, parameter in enumerate(law.parameters):
        if landscape.shape.linear[place]:
            continue
        for side in (-1, 1):
            moved = np.tile(values, (len(_MOVES), 1))
            moved[:, place] += side * _MOVES * (parameter.std_error or abs(parameter.value) or 1.0)
            moved = moved.clip(*landscape.bounds)
            if not _without_a_value(law, rows, moved[_MOVES == 1]).any():
                continue
            fewest = 1
            for each in moved:
                (lost,) = _without_a_value(law, rows, each[None])
                if lost.sum() > most:
                    break
                if lost.sum() >= fewest:
                    yield parameter.name, lost
                    fewest = 3 * lost.sum()


def _without_a_value(draft: Draft, rows: Dataset, values: Array) -> Array:
    """For each vector of values, which rows."""
    return ~np.isfinite(Evaluator([draft.expression], rows.columns, list(draft.values))(rows.X, values)[:, 0])


def _place(draft: Draft, rows: Dataset, lacking: Array) -> str:
    first, used = zip(rows.columns, rows.X[lacking.argmax()], strict=True), input_names(draft.expression)
    inputs = ", ".join(f"{column.name} = {x:g}" for column, x in first if column.name in used)
    return f"{inputs} ({rows.rows(lacking.nonzero()[0])})"
