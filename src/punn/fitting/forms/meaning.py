"""What a named curve asks of its input and its parameters, beyond having a value."""

import re

import numpy as np

from punn.data.columns import Column, names_of
from punn.data.dataset import Dataset
from punn.errors import InputError
from punn.evidence.noise import EXACT
from punn.fitting.forms.objective import Bounds
from punn.formula.curves import CURVES, Form
from punn.formula.expression import input_names, leaves
from punn.formula.printing import Printer

_ZERO_CELSIUS = 273.15
_COLD = 200.0  # kelvin. Few rates are measured below it, and most Celsius and Fahrenheit readings are
_DEGREES = re.compile(r"[°º]\s*[CF]|[℃℉]|deg\w*[ _]?[CF]\b|celsius|fahrenheit", re.IGNORECASE)
_KELVIN = re.compile(r"[\W_]K\W?$|[Kk]elvin")
_CLEARLY = 6.0  # in χ²


def natural_bounds(form: Form, bounds: Bounds) -> Bounds:
    is_positive = np.isin(leaves("parameter", form.expression), form.positive)
    return np.where(is_positive, np.maximum(bounds[0], 0.0), bounds[0]), bounds[1]


def require_meaning(form: Form, rows: Dataset) -> None:
    """Refuse a named curve of an input that cannot be what the curve is of."""
    if not form.name or not (meaning := CURVES[form.name].x_is):
        return
    place = names_of(rows.columns).index(input_names(form.expression)[0])
    column, x = rows.columns[place], rows.X[:, place]
    if meaning == "kelvin":
        _require_kelvin(column, x, rows.y)
    elif (x < 0).any():
        advice = "If these are logarithms of doses, the same curve is --form sigmoid. " * (meaning == "a dose")
        raise InputError(
            f"The curve {form.name!r} is of {meaning}, but {column.name!r} is negative in "
            f"{rows.rows((x < 0).nonzero()[0])}. {advice}To fit it as it stands, write it out: "
            f"{Printer()(form.expression)}."
        )


def _require_kelvin(column: Column, x: np.ndarray, y: np.ndarray) -> None:
    """Low readings are taken for degrees and high ones for kelvin, unless the fit clearly says otherwise."""
    if _KELVIN.search(f"{column.name} {column.unit or ''}".strip()) and x.min() > 0:
        return
    can_tell = x.min() > 0 and (y > 0).all() and np.ptp(x) > 0
    for_kelvin = _straightness(x, y) - _straightness(x + _ZERO_CELSIUS, y) if can_tell else 0.0
    if _DEGREES.search(f"{column.name} {column.unit}"):
        doubt = "is marked as degrees"
    elif x.min() <= 0 or (np.median(x) < _COLD and for_kelvin < _CLEARLY):
        doubt = f"runs from {x.min():g} to {x.max():g}, like degrees"
    elif for_kelvin < -_CLEARLY:
        doubt = "fits clearly better as degrees Celsius"
    else:
        return
    name = Printer().name(column.name)
    raise InputError(
        f"The curve 'arrhenius' is of kelvin, but {column.name!r} {doubt}. For Celsius give "
        f"--form 'A*exp(-Ta/({name} + {_ZERO_CELSIUS}))', and for kelvin --form 'A*exp(-Ta/{name})'. "
        "Then --derive 'Ea = 0.008314*Ta' is in kJ/mol."
    )


def _straightness(kelvin: np.ndarray, rates: np.ndarray) -> float:
    """Of the Arrhenius plot: 2 ln of a line's likelihood, with a row given up for each of its constants."""
    residuals = np.log(rates) - np.polynomial.Polynomial.fit(1 / kelvin, np.log(rates), 1)(1 / kelvin)
    return float(-(len(rates) - 2) * np.log(np.mean(residuals**2) + EXACT**2))
