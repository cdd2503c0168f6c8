"""What a fit found of its noise. Every interval and test reads this, beside the law's loss and scatter."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array

PREDICTION = ""  # in the place of an input's name: the size of the prediction
ROW_ORDER = ""  # likewise: the order of the table's rows


@dataclass(frozen=True)
class Profile:
    """A factor on the scatter, which runs straight from knot to knot."""

    along: str  # an input, or PREDICTION
    knots: tuple[float, ...]
    factors: tuple[float, ...]

    def at(self, places: Array) -> Array:
        """Past an end it goes on rising, or else stays level."""
        knots, factors = self.knots, self.factors
        below = factors[0] + (places - knots[0]) * (factors[1] - factors[0]) / (knots[1] - knots[0])
        above = factors[-1] + (places - knots[-1]) * (factors[-1] - factors[-2]) / (knots[-1] - knots[-2])
        beyond = np.where(places < knots[0], below, np.where(places > knots[-1], above, 0.0))
        return np.maximum(np.interp(places, knots, factors), beyond)


@dataclass(frozen=True)
class Drift:
    along: str  # an input, or ROW_ORDER
    correlation: float  # of neighbouring rows


@dataclass(frozen=True)
class Groups:
    count: int
    curve_dof: float  # of the curve's uncertainty at a typical row
    scatter_dof: float


@dataclass(frozen=True)
class Dispersion:
    """How counts scatter, beside what counting alone would give."""

    deviance: float
    ratio: float  # of the variances, by Pearson's χ²
    chance: float | None  # of so large a ratio. None if the rows cannot show one
    is_excessive: bool


@dataclass(frozen=True)
class Noise:
    """By default the rows are independent, and scatter evenly on the scale of the loss and the weights."""

    is_known: bool = False  # its size is that of the error bars or of counting, and was not estimated
    is_unweighted: bool = False
    bars: Profile | None = None  # what the given weights or error bars lead one to expect of a new row
    uneven: Profile | None = None  # what the residuals show on top of that
    drift: Drift | None = None
    groups: Groups | None = None
    dispersion: Dispersion | None = None
    inputs: tuple[str, ...] = ()  # that have errors of their own

    @property
    def is_plain(self) -> bool:
        """Whether the covariance is the textbook's."""
        return not (self.uneven or self.drift or self.groups)
