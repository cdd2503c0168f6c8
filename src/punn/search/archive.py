"""The formulas that a search has found, shortest first, and which of them to grow next."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from punn.evidence.score import Score
from punn.networks.deep import Wiring
from punn.search.editing import size

_LOOKALIKE, _TRIED = 2, 3  # places that a formula moves back for each better one of its shape, and each time grown


@dataclass(eq=False)
class Scored:
    wiring: Wiring
    score: Score
    price: float  # of its structure
    exact: bool = False  # it misses only by rounding
    tries: int = 0  # times that it has been grown

    def __post_init__(self) -> None:
        self.size, self.constants = size(self.wiring), int(np.count_nonzero(self.wiring.free))
        self.length = self.score.total + self.price
        self.shape = tuple(sorted(self.wiring.kinds.tolist()))
        self.rounded = not self.wiring.free[:, :-1].any()


class Archive:
    def __init__(self) -> None:
        self._entries: list[Scored] = []

    def __iter__(self) -> Iterator[Scored]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def best(self) -> Scored:
        return self._entries[0]

    def add(self, entries: Iterable[Scored]) -> None:
        """One of the same size, shape, error and length as an earlier one is that formula found again."""
        known = {
            (each.size, each.shape, each.score.loss.error, round(each.length)): each
            for each in [*entries, *self._entries]
        }
        self._entries = sorted(known.values(), key=lambda each: each.length)

    def front(self, allowed: Callable[[Scored], bool] = lambda _: True) -> dict[int, Scored]:
        """The shortest of each size, smallest first."""
        best: dict[int, Scored] = {}
        for each in self._entries:
            if each.size not in best and allowed(each):
                best[each.size] = each
        return dict(sorted(best.items()))

    def parents(self, size: int, count: int, allowed: Callable[[Scored], bool] = lambda _: True) -> list[Scored]:
        """The best of a size, with those that were tried already or look like a better one moved back."""
        ranked, seen = list[tuple[int, Scored]](), Counter[tuple[int, ...]]()
        for each in self._entries:
            if each.size == size and allowed(each):
                ranked.append((len(ranked) + _LOOKALIKE * seen[each.shape] + _TRIED * each.tries, each))
                seen[each.shape] += 1
        return [each for _, each in sorted(ranked, key=lambda entry: entry[0])[:count]]
