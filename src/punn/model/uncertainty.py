"""What follows from a law's parameters and their covariance."""

import numpy as np

from punn.evidence.significance import reach
from punn.formula.calculus import derivative
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, call, leaf, leaves, walk
from punn.formula.printing import Printer
from punn.kernels.blocks import TINY, Array
from punn.model.law import Draft, Law, Parameter

_NOWHERE = np.empty((1, 0))
_TO_AN_END = np.linspace(0, 1, 257)  # of the way from a parameter's value
_TO_NO_END = np.array([0, *np.geomspace(0.01, 1e6, 256), np.inf])  # in standard errors
_TO_THE_RIM = np.array([*np.linspace(0.125, 1, 8), 1, 1, 1, 1])  # of the way, and then to settle there
_HALVINGS, _NEARING = 36, np.array([1e-2, 1e-4, 1e-6])  # to find an edge, and to see what happens close to it


@np.errstate(all="ignore")
def derived(law: Law, name: str, expression: Expr) -> Parameter:
    """A function of the parameters, with its standard error by the delta method.

    Its interval runs from its least to its greatest value where the parameters may lie, and is open at a pole.
    """
    draft, role = Draft(expression, law.parameters), Printer()(expression)
    is_used = np.isin(list(law.values), leaves("parameter", expression))
    used = [each for each, wanted in zip(law.parameters, is_used, strict=True) if wanted]
    value, *slopes = Evaluator([draft.full, *draft.slopes], ())(_NOWHERE)[:, 0].tolist()
    root = np.array(law.covariance_root)
    error = float(np.hypot.reduce(np.array(slopes) @ root, initial=0.0))
    if not np.isfinite(value):
        return Parameter(name, 0.0, f"{role}, which is undefined here")
    if any(each.std_error is None for each in used) or not np.isfinite(error):
        return Parameter(name, value, role)
    if len(used) == 1:
        paths = [_to_an_end(used[0], end) for end in used[0].interval]
    else:
        dof = min((each.dof or law.dof for each in used), default=law.dof)
        paths = [*_to_the_rim(expression, used, reach(dof) * root[is_used])]
    quantity = Evaluator([expression, *_edges(expression)], (), [each.name for each in used])
    values = np.concatenate([[value], *(_values_along(path, quantity) for path in paths)])
    low, high = (float(end) if np.isfinite(end) else None for end in (values.min(), values.max()))
    is_open = low is None or high is None
    return Parameter(name, value, role, estimate=value, std_error=error, low=low, high=high, profiled=is_open)


def _to_an_end(parameter: Parameter, end: float) -> Array:
    """With a step at zero if it passes that, since many a function turns there."""
    if np.isfinite(end):
        path = parameter.value + _TO_AN_END * (end - parameter.value)
    else:
        path = parameter.value + _TO_NO_END * np.copysign(parameter.std_error or TINY, end)
    return np.insert(path, (path[:-1] * path[1:] < 0).nonzero()[0] + 1, 0.0)[:, None]


def _to_the_rim(expression: Expr, used: list[Parameter], root: Array) -> Array:
    """The steepest paths down and up, across the ellipsoid of this root. For a ratio that gives Fieller's interval.

    Where the factors of a product have lopsided intervals, the ellipsoid is one of their logarithms.
    """
    names, centre = [each.name for each in used], np.array([each.value for each in used])
    slopes = Evaluator([derivative(expression, leaf("parameter", name)) for name in names], (), names)
    have_signs = all(low * high > 0 for low, high in (each.interval for each in used))
    in_logs = have_signs and _is_product(expression) and any(each.profiled or each.scales for each in used)
    path = [np.array([centre, centre])]
    for share in _TO_THE_RIM:
        steepest = np.nan_to_num(slopes(_NOWHERE, path[-1])[..., 0] * (path[-1] / centre if in_logs else 1.0)) @ root
        steepest *= np.array([[-share], [share]]) / np.hypot.reduce(steepest, axis=1, initial=TINY, keepdims=True)
        moves = steepest @ root.T
        path.append(centre * np.exp(moves / centre) if in_logs else centre + moves)
    return np.array(path).transpose(1, 0, 2)


def _edges(expression: Expr) -> list[Expr]:
    """The parts at whose zeros it may have a pole."""
    divisors = [part.args[0] for part in walk(expression) if part.op == "pow" and _may_be_negative(part.args[1])]
    return divisors + [call("cos", part.args[0]) for part in walk(expression) if part.op == "tan"]


def _may_be_negative(exponent: Expr) -> bool:
    return exponent.op != "number" or exponent.value < 0


def _values_along(path: Array, quantity: Evaluator) -> Array:
    """Up to the first pole or place with no value, and then the limit there. `quantity` gives the edges too."""

    def at(points: Array) -> tuple[Array, Array]:
        values = quantity(_NOWHERE, np.vstack([path[:1], points]))[..., 0]
        return values[1:, 0], np.isnan(values[1:, 0]) | (values[1:, 1:] * np.sign(values[0, 1:]) <= 0).any(axis=1)

    values, is_past = at(path)
    if not is_past.any() or not np.isfinite(path[is_past.argmax()]).all():
        return values[~is_past]
    last = max(0, int(is_past.argmax()) - 1)
    inside, outside = path[last], path[last + 1]
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (inside, middle) if at(middle)[1][0] else (middle, outside)
    near = at(inside + _NEARING[:, None] * (path[max(0, last - 1)] - inside))[0]
    first, second = np.diff(near)
    limit = np.sign(second) * np.inf if abs(second) > abs(first) / 2 else near[-1]
    return np.append(values[: last + 1], limit)


def _is_product(node: Expr) -> bool:
    parts = node.args if node.op == "mul" else node.args[:1] if node.op == "pow" else None
    return all(map(_is_product, parts)) if parts else node.op in ("parameter", "exp") or not leaves("parameter", node)
