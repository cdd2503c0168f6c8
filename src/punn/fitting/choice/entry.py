"""A formula in the pool, wherever it came from."""

from collections.abc import Callable
from dataclasses import dataclass

from punn.data.dataset import Dataset
from punn.formula.curves import Form
from punn.model.law import Draft, Law
from punn.training.losses import Error, Loss


@dataclass(frozen=True, eq=False)
class Entry:
    draft: Draft
    error: Error  # under which it was fitted
    price: float  # of its structure
    constants: float  # that were fitted. Shrunken ones count in part
    terms: int
    refit: Callable[[Dataset, Loss], tuple[Draft, Loss]]  # its constants, to all of a table's rows
    title: str = ""  # of all but a searched formula
    form: Form | None = None  # of a named curve
    lift: float = 1.0  # the factor from the median, which relative noise is about, to the mean that it predicts
    product_units: int = 0  # of a searched formula
    with_better_intervals: Callable[[Law, Dataset], Law] | None = None
