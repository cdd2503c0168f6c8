"""The ways in which a search goes through the sizes."""

from typing import NamedTuple

from punn.search.archive import Scored
from punn.search.editing import is_deep

FEW_TERMS = 6  # as most laws have. Longer formulas are empirical, and get a narrower search.


class Style(NamedTuple):
    """How a sweep goes. Fitted exponents mimic almost any curve, and so hide its law. A `simple` sweep has none."""

    deep: bool
    simple: bool
    beam: int
    climbs: bool = False  # it starts near the size of the best, and adds only ratios, roots and exponentials

    def suits(self, parent: Scored) -> bool:
        return (self.deep or not is_deep(parent.wiring)) and (parent.rounded or not self.simple)


PLAIN, SIMPLE = Style(False, False, 1), Style(True, True, 3)
OPEN, CLIMB = Style(True, False, 2), Style(True, False, 2, climbs=True)
