"""What a comparison trains on. Run k of a problem has the same rows for every trainer."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from punn.data import splits
from punn.data.dataset import Dataset
from punn.data.splits import Scaling
from punn.kernels.blocks import Array
from punn.networks import Network, ProductNetwork, SumNetwork
from punn.training.runs import generator

Parts = tuple[Dataset, Dataset]  # the rows to train on, and those to test on


class Source(Protocol):
    @property
    def varies(self) -> bool:
        """Whether each run has its own rows. If not, runs can be trained as one batch."""

    @property
    def identity(self) -> str:
        """Text that differs whenever the rows do."""

    def split(self, seed: int, run: int) -> Parts: ...


def parts_of(X: Array, Y: Array, X_test: Array, Y_test: Array) -> Parts:
    return Dataset.of_arrays(X, Y), Dataset.of_arrays(X_test, Y_test)


def quadratic(z: Array) -> Array:
    return z**2


def cubic(z: Array) -> Array:
    return z**3 - 0.04 * z


def cube(z: Array) -> Array:
    return z**3


def henon(z: Array) -> Array:
    return 1 + 0.3 * z[:, :1] - 1.4 * z[:, 1:] ** 2


def sine(x: Array) -> Array:
    return np.sin(x) * np.cos(3 * x)


@dataclass(frozen=True)
class Sampled:
    """Inputs drawn from U(-1, 1). With `reach`, the test inputs lie outside that, out to ±reach."""

    function: Callable[[Array], Array]
    inputs: int
    rows: int
    reach: float | None = None
    varies = True

    @property
    def identity(self) -> str:
        return f"{self.function.__name__} {self.inputs} {self.rows} {self.reach}"

    def split(self, seed: int, run: int) -> Parts:
        X, X_test = generator(seed, run, 1).uniform(-1, 1, (2, self.rows, self.inputs))
        if self.reach:
            X_test = np.sign(X_test) + X_test * (self.reach - 1)
        return parts_of(X, self.function(X), X_test, self.function(X_test))


def _digest(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(repr(each.shape).encode() + each.tobytes() for each in arrays)).hexdigest()


@dataclass(frozen=True)
class Fixed:
    rows: Parts
    varies = False

    @property
    def identity(self) -> str:
        return _digest(*(array for part in self.rows for array in (part.X, part.Y)))

    def split(self, seed: int, run: int) -> Parts:
        return self.rows


@dataclass(frozen=True)
class Shuffled:
    """A table split at random for each run, and scaled by its training rows.

    The target is standardised, so an error is the share of its variance that is left. Inputs are
    standardised too, or for product units, which need their zeros and signs, divided by their mean size.
    """

    X: Array = field(repr=False)
    Y: Array = field(repr=False)
    test_share: float
    centred: bool
    varies = True

    @property
    def identity(self) -> str:
        return f"{_digest(self.X, self.Y)} {self.test_share} {self.centred}"

    def split(self, seed: int, run: int) -> Parts:
        rows = len(self.X)
        parts = splits.at_random(rows, min(max(1, round(self.test_share * rows)), rows - 2), generator(seed, run, 1))
        inputs = (Scaling.standard if self.centred else Scaling.by_size)(self.X[parts[0]])
        targets = Scaling.standard(self.Y[parts[0]])
        return parts_of(*(each for part in parts for each in (inputs(self.X[part]), targets(self.Y[part]))))


@dataclass(frozen=True)
class Problem:
    """`goals` are errors whose first arrival is recorded: training errors, or with `goals_on_test` test errors."""

    name: str
    source: Source
    network: Network
    loss_scale: float = 1.0  # errors are the MSE times this
    goals: tuple[float, ...] = ()
    goals_on_test: bool = False
    stop_at: float = 0.0
    epochs: int | None = None  # used when the study sets no budget


def sine_rows() -> Fixed:
    x, between = np.linspace(-np.pi, np.pi, 20)[:, None], np.linspace(-np.pi, np.pi, 200)[:, None]
    return Fixed(parts_of(x, sine(x), between, sine(between)))


_LEVELS = (0.1, 0.01, 0.001, 0.0001)

# The papers' own architectures, losses and budgets.
PAPER_PROBLEMS = {
    problem.name: problem
    for problem in (
        Problem(
            "quadratic",
            Sampled(quadratic, 1, 50),
            ProductNetwork(1, 1, initial_range=0.925),
            0.5,
            _LEVELS,
            True,
            epochs=500,
        ),
        Problem(
            "cubic", Sampled(cubic, 1, 50), ProductNetwork(1, 2, initial_range=0.95), 0.5, _LEVELS, True, epochs=500
        ),
        Problem(
            "henon", Sampled(henon, 2, 200), ProductNetwork(2, 5, initial_range=0.875), 0.5, _LEVELS, True, epochs=500
        ),
        Problem(
            "sine", sine_rows(), SumNetwork(1, (15,), activation="logistic"), goals=(0.1,), stop_at=0.1, epochs=2000
        ),
    )
}
