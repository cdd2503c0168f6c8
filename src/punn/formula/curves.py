"""The named curves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from punn.errors import InputError, listed, unknown
from punn.formula.expression import Expr, input_names, leaf, leaves, substitute

_EFFECTIVE_DOSES = "EC10 = EC50/9^(1/abs(n)); EC90 = EC50*9^(1/abs(n))"  # the effect may be a fall
LANDMARKS = {"knot", "midpoint", "inflection", "centre", "EC50", "IC50", "scale"}  # places on the x axis


class Curve(NamedTuple):
    title: str
    use: str  # how often laboratories use it, which sets its price. Empty if another curve stands for it in a search
    formula: str  # of x
    quantities: str = ""  # that people quote, as in "a = 1/k; b = 2*k"
    positive: str = ""  # the parameters without which it is another curve than its name says
    x_is: str = ""  # what x must be, if it cannot be any number: an amount, a dose, a time or kelvin
    usually_positive: str = ""  # more of them, in a search: another curve says the same better


CURVES = {
    "proportional": Curve("Line through zero", "everywhere", "slope*x"),
    "line": Curve("Straight line", "everywhere", "intercept + slope*x", "x_intercept = -intercept/slope"),
    "quadratic": Curve("Parabola", "common", "a + b*x + c*x^2", "vertex = -b/(2*c); extreme = a - b^2/(4*c)"),
    "vertex": Curve("Parabola about its vertex", "common", "extreme + c*(x - vertex)^2"),
    "cubic": Curve("Cubic", "rare", "a + b*x + c*x^2 + d*x^3", "inflection = -c/(3*d)"),
    "broken-line": Curve("Broken line", "rare", "level + slope1*min(x - knot, 0) + slope2*max(x - knot, 0)"),
    "plateau": Curve("Line to a plateau", "occasional", "plateau + slope*min(x - knot, 0)"),
    "threshold": Curve("Line from a threshold", "occasional", "slope*max(x - knot, 0)"),
    "power": Curve("Power law", "everywhere", "a*x^b", x_is="an amount"),
    "power-offset": Curve("Power law with an offset", "occasional", "c + a*x^b", x_is="an amount"),
    "rating-curve": Curve("Rating curve", "occasional", "C*max(x - h0, 0)^b", "", "b"),
    "reciprocal": Curve("Line in 1/x", "common", "a + b/x", x_is="an amount"),
    "logarithm": Curve("Logarithm", "daily", "a + b*log(x)", "per_decade = b*log(10)", x_is="an amount"),
    "decay": Curve("Exponential decay", "daily", "A*exp(-k*x)", "half_life = log(2)/k; tau = 1/k", "k"),
    "decay-offset": Curve("Decay to a plateau", "daily", "plateau + A*exp(-k*x)", "half_life = log(2)/k; tau = 1/k", "k"),
    "two-decays": Curve("Two decays", "common", "A1*exp(-k1*x) + A2*exp(-k2*x)", "half_life1 = log(2)/k1; half_life2 = log(2)/k2", "k1 k2", "", "A1 A2"),
    "stretched-decay": Curve("Stretched decay", "occasional", "A*exp(-(x/tau)^beta)", "half_life = tau*log(2)^(1/beta)", "tau beta", "a time"),
    "hyperbolic-decay": Curve("Hyperbolic decay", "common", "A/(1 + x/half)", "", "half", "an amount"),
    "arrhenius": Curve("Arrhenius", "", "A*exp(-Ta/x)", "Ea_kJ_per_mol = 0.008314462618*Ta", x_is="kelvin"),
    "schumacher": Curve("Exponential of 1/x, as Arrhenius's or Schumacher's", "common", "A*exp(-B/x)", x_is="an amount"),
    "antoine": Curve("Antoine", "", "10^(A - B/(C + x))", "", "B"),
    "vogel": Curve("Antoine's or Vogel's exponential", "rare", "A*exp(-B/(C + x))"),
    "growth": Curve("Exponential growth", "daily", "A*exp(k*x)", "doubling_time = log(2)/k", "k"),
    "logistic": Curve("Logistic", "daily", "K/(1 + exp(-r*(x - midpoint)))", "steepest_slope = K*r/4"),
    "gompertz": Curve("Gompertz", "common", "K*exp(-exp(-r*(x - inflection)))", "steepest_slope = K*r/exp(1); lag = inflection - 1/r", "r"),
    "richards": Curve("Richards", "rare", "K/(1 + v*exp(-r*(x - inflection)))^(1/v)", "", "v r"),
    "von-bertalanffy": Curve("Von Bertalanffy", "", "Linf*(1 - exp(-k*(x - t0)))", "", "k"),
    "saturation": Curve("Exponential saturation", "daily", "A*(1 - exp(-k*x))", "half_time = log(2)/k; initial_slope = A*k", "k", "a time"),
    "michaelis-menten": Curve("Michaelis-Menten", "daily", "V*x/(K + x)", "initial_slope = V/K", "K", "a dose"),
    "substrate-inhibition": Curve("Substrate inhibition", "occasional", "V*x/(K + x + x^2/Ki)", "optimum = sqrt(K*Ki)", "K Ki", "a dose"),
    "hill": Curve("Hill", "common", "top/(1 + (EC50/x)^n)", _EFFECTIVE_DOSES, "EC50", "a dose", "n"),
    "inhibition": Curve("Log-logistic fall to zero", "common", "top/(1 + (x/IC50)^n)", "IC10 = IC50/9^(1/n); IC90 = IC50*9^(1/n)", "IC50 n", "a dose"),
    "dose-response": Curve("Four-parameter logistic", "daily", "y0 + (yinf - y0)/(1 + (EC50/x)^n)", _EFFECTIVE_DOSES, "EC50", "a dose", "n"),
    "five-parameter": Curve("Five-parameter logistic", "rare", "yinf + (y0 - yinf)/(1 + (x/scale)^n)^s", "EC50 = scale*(2^(1/s) - 1)^(1/n)", "scale n s", "a dose"),
    "weibull": Curve("Weibull dose-response", "occasional", "yinf + (y0 - yinf)*exp(-(x/scale)^shape)", "EC50 = scale*log(2)^(1/shape)", "scale shape", "a dose"),
    "hormesis": Curve("Brain and Cousens's hormesis", "rare", "yinf + (y0 - yinf + f*x)/(1 + (x/scale)^n)", "", "scale n", "a dose", "f"),
    "sigmoid": Curve("Boltzmann sigmoid", "common", "left + (right - left)/(1 + exp((midpoint - x)/width))", "rise_10_90 = 2*log(9)*width", "width"),
    "ricker": Curve("Ricker", "occasional", "a*x*exp(-b*x)", "optimum = 1/b; peak = a/(b*exp(1))", "b", "an amount"),
    "gamma": Curve("Gamma curve, as Wood's", "occasional", "a*x^b*exp(-c*x)", "optimum = b/c", "b c", "an amount"),
    "absorption": Curve("Absorption and elimination", "common", "A*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))", "t_max = log(ka/ke)/(ka - ke); half_life = log(2)/ke; area = A/ke", "ka ke", "a time"),
    "gaussian": Curve("Gaussian peak", "common", "base + height*exp(-(x - centre)^2/(2*sigma^2))", "FWHM = sqrt(8*log(2))*sigma; area = sqrt(2*pi)*height*sigma", "sigma"),
    "bell": Curve("Gaussian peak on no baseline", "common", "height*exp(-(x - centre)^2/(2*sigma^2))", "FWHM = sqrt(8*log(2))*sigma; area = sqrt(2*pi)*height*sigma", "sigma"),
    "lorentzian": Curve("Lorentzian peak", "occasional", "base + height/(1 + ((x - centre)/gamma)^2)", "FWHM = 2*gamma; area = pi*height*gamma", "gamma"),
    "sine": Curve("Sine wave", "occasional", "mean + A*sin(2*pi*x/period + phase)", "frequency = 1/period", "period"),
    "damped-sine": Curve("Damped sine wave", "rare", "mean + A*exp(-k*x)*sin(2*pi*x/period + phase)", "frequency = 1/period; Q = pi/(k*period)", "k period"),
}  # fmt: skip


@dataclass(frozen=True)
class Form:
    expression: Expr
    name: str = ""  # if it is one of the named curves
    quantities: dict[str, Expr] = field(default_factory=dict)
    pooled: Expr | None = None  # if some parameters differ by group, the same without that
    positive: tuple[str, ...] = ()
    usually_positive: tuple[str, ...] = ()


def curve_name(text: object) -> str | None:
    name = str(text).strip().lower().replace("_", "-").replace(" ", "-")
    return name if name in CURVES else None


def form_of(
    text: str, inputs: Sequence[str], targets: Sequence[str], categories: Mapping[str, Sequence[str]] | None = None
) -> Form:
    """A formula as the user wrote it, or a named curve of the one input that is a number.

    Without the levels of the `categories`, a parameter such as V[state] stays one.
    """
    from punn.formula.grouping import by_level, grouping_columns, without_groups
    from punn.formula.parsing import parse_form, parse_quantity  # listing the curves needs no kernel

    if not (name := curve_name(text)):
        if re.fullmatch(r"[A-Za-z]{3,}([- ][A-Za-z]{3,})*", str(text)) and not {*inputs} & {*str(text).split("-")}:
            raise unknown("named curve", text, CURVES)
        expression = parse_form(text, inputs, targets)
        for column in (column for column in leaves("input", expression) if column in (categories or ())):
            raise InputError(f"{column!r} is a category, and a form can use only numbers.")
        if categories is None or not grouping_columns(expression):
            return Form(expression)
        return Form(by_level(expression, categories), pooled=without_groups(expression))
    numeric = [column for column in inputs if column not in (categories or ())]
    if len(numeric) != 1:
        raise InputError(
            f"The curve {name!r} is of one column of numbers. Say which with --input: {listed(numeric, 30)}."
        )
    expression = parse_form(CURVES[name].formula, ["x"])
    parameters = leaves("parameter", expression)
    changes = {leaf("input", "x"): leaf("input", numeric[0])}
    changes |= {
        leaf("parameter", each): leaf("parameter", f"{each}_") for each in parameters if each in (*numeric, *targets)
    }
    quantities = dict(parse_quantity(each, parameters) for each in CURVES[name].quantities.split(";") if each)
    quantities = {key: substitute(each, changes) for key, each in quantities.items()}
    positive, usually = (
        tuple(substitute(leaf("parameter", each), changes).value for each in names.split())
        for names in (CURVES[name].positive, CURVES[name].usually_positive)
    )
    return Form(substitute(expression, changes), name, quantities, None, positive, usually)


def columns_in(texts: Sequence[str], inputs: list[str], targets: list[str]) -> list[str]:
    """Those that forms may use, and those that a parameter differs from only in case, for the fit to warn of."""
    expressions = [form_of(text, inputs, targets).expression for text in texts]
    used, alike = (
        [*input_names(*expressions), *groups_in(texts, inputs)],
        [name.lower() for name in leaves("parameter", *expressions)],
    )
    return [name for name in inputs if name in used or name.lower() in alike] or inputs[:1]


def groups_in(texts: Sequence[str], inputs: Sequence[str]) -> list[str]:
    """The columns that a parameter differs by. They are categories, even if they hold numbers."""
    from punn.formula.grouping import grouping_columns

    forms = [form_of(text, inputs, ()).expression for text in texts if "[" in str(text)]
    wanted = [name for each in forms for name in grouping_columns(each).values()]
    for name in (name for name in wanted if name not in inputs):
        raise unknown("column", name, inputs)
    return [name for name in inputs if name in wanted]
