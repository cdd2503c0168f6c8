"""A dataset's rows in the blocks that the deep kernel reads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from punn.data.dataset import Dataset
from punn.data.extremes import extremes
from punn.evidence.noise import EXACT, robust_deviation
from punn.kernels.blocks import Array, blocked
from punn.search.features import Features
from punn.training.losses import Loss


@dataclass(frozen=True)
class Sample:
    """Centred logarithms and signs of the features, and a target of size near 1."""

    logs: Array
    signs: Array
    target: Array
    precisions: Array
    independence: float = 1.0  # what a row is worth as evidence, where rows come in settings or groups
    _heads: dict[int, "Sample"] = field(default_factory=dict, init=False)
    _variances: dict[tuple[str, str], float] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, rows: Dataset, features: Features, scale: float, independence: float = 1.0) -> "Sample":
        return cls(*features.logs_and_signs(rows.X), rows.y / scale, rows.precisions, independence)

    @classmethod
    def at(cls, points: Array, features: Features) -> "Sample":
        """Points that have no target."""
        return cls(*features.logs_and_signs(points), np.ones(len(points)), np.ones(len(points)))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Another process makes its own blocks and heads, laid out in memory as they are here."""
        return Sample, (self.logs, self.signs, self.target, self.precisions, self.independence)

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def blocks(self) -> tuple[Array, Array, Array, Array]:
        roots = blocked(np.sqrt(self.precisions)[:, None], repeat=False)
        return blocked(self.logs), blocked(self.signs), blocked(self.target[:, None]), roots

    def head(self, rows: int) -> "Sample":
        """The first rows, which are a random choice since the search shuffles its table."""
        if rows < len(self) and rows not in self._heads:
            self._heads[rows] = Sample(
                self.logs[:rows], self.signs[:rows], self.target[:rows], self.precisions[:rows], self.independence
            )
        return self._heads.get(rows, self)

    @property
    def floor(self) -> float:
        """A summed loss that is only rounding."""
        return (EXACT * self.spread) ** 2 * len(self)

    @cached_property
    def spread(self) -> float:
        """The target's standard deviation, but no less than its digits can show."""
        return max(float(self.target.std()), EXACT**0.5)

    @property
    def values(self) -> Array:
        """Of the features, each in a unit of its own."""
        return np.exp(self.logs) * self.signs

    @np.errstate(all="ignore")
    def variance(self, loss: Loss) -> float:
        """Of the target, in the loss's measure."""
        if (kind := (loss.error, loss.tails)) not in self._variances:
            values = loss.evened(self.target)
            plain = max(float(values.var()), self.floor)
            robust = robust_deviation(values - np.median(values)) ** 2
            self._variances[kind] = plain if loss.tails == "squared" else robust or plain
        return self._variances[kind]

    def without_extremes(self) -> "Sample":
        """Without the rows in which the target or an input is far from all the others, as after a slip of the pen."""
        kept = ~extremes(np.column_stack([self.values, self.target])).any(axis=1)
        if kept.all() or 2 * kept.sum() < len(self):
            return self
        return Sample(self.logs[kept], self.signs[kept], self.target[kept], self.precisions[kept], self.independence)

    @property
    def evidence(self) -> float:
        """The number of rows that are as good as independent."""
        return len(self) * self.independence
