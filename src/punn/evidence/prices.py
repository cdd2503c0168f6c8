"""Every price. A price is -2 ln of a prior probability, so one of 2 more means odds of e to 1 against."""

import numpy as np
from scipy.special import gammaln

from punn.kernels.blocks import Array

# Where a formula comes from. The mean is free.
CURVE = {"everywhere": 3.0, "daily": 5.0, "common": 7.0, "occasional": 10.0, "rare": 13.0}  # by how much it is used
DILUTION_SERIES = -4.0  # for a curve of doses, where the input goes in equal ratios
ONE_OF_THE_INPUTS = 4.0  # times ln of their number: for saying that a curve is of one alone, and of which
BY_LEVEL = 2.0  # for each parameter of a curve that differs by a category
SHRUNKEN = 4.0  # a line in every input, or in their logarithms
SQUARES = 3.0  # and with their squares or interactions too
LINE_OR_POWER_LAW = 3.5  # found by the search, in any inputs as they are. It then pays for saying which
SEARCHED = 9.0  # any other formula of the search, which then pays for all that a reader sees in it:

TERM = 2.0  # for its + sign
REUSE = 2.0  # for a factor that is a function or a bracket
ODD_SIGN = 6.0  # for an abs() or a sign() on an input
MOVED_ORIGIN = 3.0  # for the round number in (x + 30)
FITTED = 3.0  # for a fitted exponent, unless the formula is one power law and all of its are fitted
STEEP = 3.0  # a fitted exponent costs what it exceeds this by, since x^40 is an exponential in disguise
DENOMINATOR = (0.0, 2.0, 7.0, 7.0)  # of a rounded exponent, from 1 to 4. It also costs its distance from ±1
FUNCTION = {
    "power": 2.0,  # a ratio or a root
    "exp": 5.0,
    "log": 6.0,
    "sin": 7.0,
    "cos": 7.0,
    "logistic": 7.0,
    "tanh": 8.0,
    "hinge": 9.0,
    "atan": 10.0,
    "tan": 11.0,
    "asin": 11.0,
    "sinh": 11.0,
    "cosh": 11.0,
    "erf": 11.0,
}
READABLE, CLUTTER = 15, 0.05  # each constant past so many costs this much a row: it must cut the misses by 2.5%
CONSTANT = 2.0  # at least, as in AIC. `score.price_of_constants` says how much more

# Noise other than even, normal and independent.
RELATIVE, A_DECADE = 8.0, 3.0  # it costs so much less for each decade that the target spans, down to nothing
OF_A_PRODUCT = 2.0  # and so much less about a formula that is no sum: factors that multiply have errors that do
COUNTED = 8.0  # scatter as of counts or shares, for a target that could be those
KNOWN_SCATTER = -5.0  # if it also has just the size that counting gives it, and so needs no scale to be fitted
PROPORTION = 0.5  # but at least this share of its expected gain, so that scatter must grow nearly in proportion
OUTLIER = 7.0  # for each, beside saying which row it is
SETTINGS_SCATTER = 6.0  # the means of replicates scatter by more than the replicates explain

# Noise that the intervals allow for. Each is so cheap that one even table in 20 of 30 rows is taken to have it.
UNEVEN = 1.5  # scatter that changes along an input or with the prediction
DRIFT = 1.0  # neighbouring rows that are alike, beside saying in which order

# Shape that the rows do not show, between them or just beyond.
LANDMARK_OUTSIDE = 5.0  # a curve's midpoint, centre or knot
NO_VALUE = 2.0  # as at the edge of many a law
CHANGE_OF_SIGN = 4.0
TURN = 4.0
SPIKE = 4.0  # for each factor of e by which it overshoots the target's range between the rows
DEPARTURE = 10.0  # times ln(1 + its squared distance from what the plausible formulas say, over their doubt)
FLAW, FLAW_A_ROW = 9.0, 0.3  # a pole or a wrong direction within the inputs' ranges: a quarter of the squared error


def naming_one_of(inputs: int) -> float:
    """For each use of an input in a searched formula."""
    return float(2 * np.log(1 + inputs))


def naming_some_of(inputs: int, count: Array) -> Array:
    """Each number of inputs is as likely as another, and so is each set of that many."""
    count = np.minimum(count, inputs)
    sets = gammaln(inputs + 1) - gammaln(count + 1) - gammaln(inputs - count + 1)
    return 2 * (np.log(inputs) + sets)


def frequency(radians: Array) -> Array:
    """A faster wave is one of more that could have fitted by chance."""
    return 2 * np.log1p(radians)


def clutter(constants: Array | float, rows: float) -> Array:
    return CLUTTER * rows * np.maximum(0, constants - READABLE)


def outlier(rows: int) -> float:
    return float(OUTLIER + 2 * np.log(rows))


def flaw(rows: float) -> float:
    return FLAW + FLAW_A_ROW * rows
