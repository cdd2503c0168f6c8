"""A fitted formula for one target: its parameters, their uncertainty, and the noise about it."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from punn.formula.calculus import derivative
from punn.formula.expression import Expr, leaf, leaves, number, rewritten, substitute, with_values, with_values_in_place
from punn.model.noise import Noise
from punn.training.losses import SQUARED, Loss

DIGITS = range(3, 18)  # that a constant may be printed with. The last holds any float


@dataclass(frozen=True)
class Parameter:
    """A constant of a formula, with its 95% interval. None stands for what the data do not determine.

    A `rounded` exponent has a simple `value`. Every `estimate` and interval is from the fit in which the
    rounded exponents are free. The interval of one that `scales` a product is symmetric in its logarithm.
    """

    name: str
    value: float
    role: str = ""
    rounded: bool = False
    scales: bool = False
    estimate: float | None = None
    std_error: float | None = None
    low: float | None = None
    high: float | None = None
    profiled: bool = False  # None is then an open end. For a constant, the interval is from the profile likelihood
    least_squares: float | None = None  # where another loss was chosen for a form
    least_squares_error: float | None = None
    dof: float | None = None  # of its standard error, where that is not the law's

    @property
    def interval(self) -> tuple[float, float]:
        """With an infinite end where it is open, and NaN where there is none."""
        missing = math.inf if self.profiled else math.nan
        return -missing if self.low is None else self.low, missing if self.high is None else self.high


@dataclass(frozen=True)
class Draft:
    """An expression and values for its parameters."""

    expression: Expr
    parameters: tuple[Parameter, ...]

    @property
    def values(self) -> dict[str, float]:
        return {parameter.name: parameter.value for parameter in self.parameters}

    @property
    def full(self) -> Expr:
        """The expression with every digit of its parameters."""
        return _folded(with_values(self.expression, self.values))

    @property
    def slopes(self) -> list[Expr]:
        """The derivative by each parameter, at their values."""
        return [with_values(derivative(self.expression, leaf("parameter", name)), self.values) for name in self.values]

    def values_to(self, digits: int) -> dict[str, float]:
        return {p.name: p.value if p.rounded else float(f"{p.value:.{digits}g}") for p in self.parameters}


def _folded(expression: Expr) -> Expr:
    return rewritten(
        expression, lambda part: number(part.value) if part.op == "constant" and part.value != "pi" else part
    )


def named_in_order(expression: Expr, parameters: Iterable[Parameter], taken: Collection[str]) -> Draft:
    """Number the parameters of each initial letter from left to right, avoiding the names in `taken`."""
    by_name, counts, renamed = {p.name: p for p in parameters}, Counter[str](), {}
    for old in leaves("parameter", expression):
        counts[old[0]] += 1
        name = f"{old[0]}{counts[old[0]]}"
        while name in taken:
            name += "_"
        renamed[old] = replace(by_name[old], name=name)
    changes = {leaf("parameter", old): leaf("parameter", new.name) for old, new in renamed.items()}
    return Draft(substitute(expression, changes), tuple(renamed.values()))


@dataclass(frozen=True)
class Candidate:
    """The best formula of one size. Its errors are root mean squares, in the chosen loss's measure."""

    terms: int
    formula: str
    train_error: float | None
    validation_error: float | None
    chosen: bool
    law: "Law | None" = None  # unless it is the chosen one
    scores: dict[str, Any] = field(default_factory=dict)  # of that law

    @property
    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("terms", "formula", "train_error", "validation_error", "chosen")}


@dataclass(frozen=True)
class Rival:
    """A formula of the pool. The lowest sum of misfit and price wins, and the weight is its probability."""

    formula: str
    title: str  # of a named curve or a shrunken fit
    weight: float
    misfit: float
    price: float
    chosen: bool


@dataclass(frozen=True)
class RivalForm:
    """One of several forms that were compared. If it holds a smaller one, `p` tests it `against` that.

    Where the noise has a known size, `rss` is χ² or the deviance, and the test is by `chi2` and the weight by `aic`.
    """

    form: str
    parameters: int
    chosen: bool
    rss: float | None
    aicc: float | None
    bic: float | None
    weight: float | None  # Akaike's
    against: str = ""
    f: float | None = None
    p: float | None = None
    aic: float | None = None
    chi2: float | None = None  # what it gains on the smaller one


@dataclass(frozen=True)
class Law(Draft):
    digits: int = 4  # enough for the short formula to fit as well as the full one
    loss: Loss = SQUARED
    scatter: float = 0.0  # the scale of the misses, for a row of the median weight
    typical_weight: float = 1.0
    dof: float = 1.0  # rows less parameters
    covariance_root: tuple[tuple[float, ...], ...] = ()  # R, where the parameters' covariance is R·Rᵀ
    distrusted: tuple[int | float | str, ...] = ()  # the rows that miss by far more than the others
    candidates: tuple[Candidate, ...] = ()
    as_written: bool = False  # it is a form, and is shown in the shape that it was given
    curve: str = ""  # its name, if it is a named curve
    derived: tuple[Parameter, ...] = ()  # functions of the parameters, each with its formula as its role
    forms: tuple[RivalForm, ...] = ()
    target_range: tuple[float | None, float | None] = (None, None)
    rivals: tuple[Rival, ...] = ()
    noise: Noise = field(default_factory=Noise)

    @property
    def curve_dof(self) -> float:
        return self.noise.groups.curve_dof if self.noise.groups else self.dof

    @property
    def alternatives(self) -> list[dict[str, Any]]:
        """What it was chosen from: rival forms, or formulas of other sizes."""
        return [*map(asdict, self.forms), *(each.facts for each in self.candidates)]

    @property
    def short(self) -> Expr:
        return (with_values_in_place if self.as_written else with_values)(self.expression, self.values_to(self.digits))
