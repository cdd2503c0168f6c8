"""What each kind of fit provides."""

from collections.abc import Callable
from typing import NamedTuple

from punn.data.dataset import Dataset
from punn.fitting.settings import Settings
from punn.kernels.blocks import Array
from punn.model.model import Model
from punn.training.watch import Watch


class Choice(NamedTuple):
    model: Model  # chosen and fitted on the given rows alone
    on_all_rows: Callable[[], Model]  # the same, with its constants fitted to every row


Learner = Callable[[Dataset, Array, Settings, Watch], Choice]
