"""What a comparison trains on. Run k of a problem has the same rows for every trainer."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from punn.arrays import Array
from punn.networks import Network, ProductNetwork, SumNetwork
from punn.runs import generator


class Split(NamedTuple):
    X: Array
    Y: Array
    X_test: Array
    Y_test: Array


class Source(Protocol):
    @property
    def varies(self) -> bool:
        """Whether each run has its own rows. If not, runs can be trained as one batch."""

    @property
    def identity(self) -> str:
        """Text that differs whenever the rows do."""

    def split(self, seed: int, run: int) -> Split: ...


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

    def split(self, seed: int, run: int) -> Split:
        X, X_test = generator(seed, run, 1).uniform(-1, 1, (2, self.rows, self.inputs))
        if self.reach:
            X_test = np.sign(X_test) + X_test * (self.reach - 1)
        return Split(X, self.function(X), X_test, self.function(X_test))


def _digest(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(repr(each.shape).encode() + each.tobytes() for each in arrays)).hexdigest()


@dataclass(frozen=True)
class Fixed:
    rows: Split
    varies = False

    @property
    def identity(self) -> str:
        return _digest(*self.rows)

    def split(self, seed: int, run: int) -> Split:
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

    def split(self, seed: int, run: int) -> Split:
        order = generator(seed, run, 1).permutation(len(self.X))
        test, train = np.split(order, [min(max(1, round(self.test_share * len(order))), len(order) - 2)])
        X, Y = _scaled(self.X, train, self.centred), _scaled(self.Y, train, True)
        return Split(X[train], Y[train], X[test], Y[test])


def _scaled(values: Array, rows: Array, centred: bool) -> Array:
    sizes = np.abs(values[rows]).mean(axis=0)
    values = values / np.where(sizes > 0, sizes, 1.0)
    spreads = values[rows].std(axis=0)
    return (values - values[rows].mean(axis=0)) / np.where(spreads > 0, spreads, 1.0) if centred else values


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
    return Fixed(Split(x, sine(x), between, sine(between)))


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
