"""A dataset's rows in the blocks that the deep kernel reads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from punn.data.dataset import Dataset
from punn.kernels.blocks import Array, blocked
from punn.search.features import Features
from punn.training.noise import EXACT


@dataclass(frozen=True)
class Sample:
    """Centred logarithms and signs of the features, and a target of size near 1."""

    logs: Array
    signs: Array
    target: Array
    precisions: Array
    independence: float = 1.0  # what a row is worth as evidence, where rows come in settings or groups
    _heads: dict[int, "Sample"] = field(default_factory=dict, init=False)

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
        return max(float(self.target.std()), 1e-5)

    @property
    def evidence(self) -> float:
        """The number of rows that are as good as independent."""
        return len(self) * self.independence
