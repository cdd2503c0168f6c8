"""What each kind of fit provides."""

from collections.abc import Callable
from typing import Any, NamedTuple

from punn.data.dataset import Dataset
from punn.data.splits import Split
from punn.fitting.settings import Settings
from punn.kernels.blocks import Array
from punn.model.law import Law
from punn.model.model import Model
from punn.training.watch import Watch


class Outcome(NamedTuple):
    """The formula for one target."""

    law: Law
    warnings: list[str]
    history: list[tuple[int, float]]
    notes: list[str]
    verdict: Callable[[dict[str, Any]], list[str]] | None = None  # given the scores


class Choice(NamedTuple):
    model: Model  # chosen and fitted on the given rows alone
    on_all_rows: Callable[[], Model]  # the same, with its constants fitted to every row
    out_of_fold: Callable[[list[Split]], Array] | None = None  # if it has a quicker way than learning afresh
    with_verdicts: Callable[[Model], Model] | None = None  # for the model once it has its scores


Learner = Callable[[Dataset, Array, Settings, Watch], Choice]
