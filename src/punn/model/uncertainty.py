"""What follows from a law's parameters and their covariance."""

import numpy as np

from punn.evidence.significance import reach
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, leaves
from punn.formula.printing import Printer
from punn.model.law import Draft, Law, Parameter

_STEADY_POINTS = 33  # at which a function is seen to rise or fall all the way


@np.errstate(over="ignore")
def derived(law: Law, name: str, expression: Expr) -> Parameter:
    """A function of the parameters, with its standard error by the delta method.

    A steady function of one parameter takes its interval from that parameter's. The interval of a product of
    parameters that cannot be zero is symmetric in its logarithm.
    """
    draft, role, nowhere = Draft(expression, law.parameters), Printer()(expression), np.empty((1, 0))
    used = [each for each in law.parameters if each.name in leaves("parameter", expression)]
    value, *slopes = Evaluator([draft.full, *draft.slopes], ())(nowhere)[:, 0].tolist()
    error = float(np.hypot.reduce(np.array(slopes) @ np.array(law.covariance_root), initial=0.0))
    if not np.isfinite(value):
        return Parameter(name, 0.0, f"{role}, which is undefined here")
    if any(each.std_error is None for each in used) or not np.isfinite(error):
        return Parameter(name, value, role)
    ends = reach(law.dof) * error * np.array([-1, 1])
    signed = all(low * high > 0 for low, high in (each.interval for each in used))
    ends = (
        value * np.exp(ends / abs(value) * np.sign(value))
        if value and signed and _is_product(expression)
        else value + ends
    )
    if len(used) == 1 and np.isfinite(used[0].interval).all():
        along = np.linspace(*used[0].interval, _STEADY_POINTS)[:, None]
        path = Evaluator([expression], (), [used[0].name])(nowhere, along).ravel()
        if np.isfinite(path).all() and abs(np.sign(np.diff(path)).sum()) == _STEADY_POINTS - 1:
            ends = np.sort(path[[0, -1]])
    return Parameter(name, value, role, estimate=value, std_error=error, low=float(ends[0]), high=float(ends[1]))


def _is_product(node: Expr) -> bool:
    parts = node.args if node.op == "mul" else node.args[:1] if node.op == "pow" else None
    return all(map(_is_product, parts)) if parts else node.op in ("parameter", "exp") or not leaves("parameter", node)
