"""What the search finds, as entries of the pool."""

from functools import partial
from typing import NamedTuple

from punn.data.dataset import Dataset
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice.entry import Entry
from punn.kernels.blocks import Array
from punn.search.discovery import Scope, discover
from punn.search.editing import product_count
from punn.training.runs import generator
from punn.training.watch import Watch


class Searched(NamedTuple):
    entries: list[Entry]
    rows: Dataset  # that they are fitted to: all, or some of a large table
    history: list[tuple[int, float]]


def searched(data: Dataset, rows: Array, scope: Scope, noise: NoiseChoice, seed: int, watch: Watch) -> Searched:
    found = discover(data, rows, scope, noise, generator(seed, 1), watch)
    entries = [
        Entry(
            draft,
            loss.error,
            each.price,
            each.constants,
            each.size,
            partial(found.refitted, each),
            product_units=product_count(each.wiring),
        )
        for each, (draft, loss) in zip(found.finalists, found.drafts(), strict=True)
    ]
    return Searched(entries, found.rows, found.history)
