"""What counts as more than chance, wherever a test or an interval is made."""

from scipy.special import stdtrit

OUTSIDE = 0.05  # the chance that an interval misses
UNLIKELY = 0.01  # a chance that is small enough to act on
TWO_ERRORS = 4.0  # in χ²: within a 95% interval


def reach(dof: float, outside: float = OUTSIDE) -> float:
    """Of an interval on either side, in standard errors."""
    return float(stdtrit(dof, 1 - outside / 2))
