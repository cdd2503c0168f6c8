"""Durbin and Rumelhart's deeper network, which alternates product and sum layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from punn.data.checks import whole_number
from punn.errors import unknown
from punn.kernels import deep, functions
from punn.kernels.blocks import Array, blocked
from punn.kernels.deep import OUTPUT
from punn.networks.base import BoundKernel, Network
from punn.networks.product import log_magnitudes

KINDS = {"power": deep.POWER, "exp": functions.EXP, "log": functions.LOG}
UNUSED = -1  # the kind of a hidden sum that is not there


@dataclass(slots=True, eq=False)
class Wiring:
    """The terms of a deep product network and their values, as `punn.kernels.deep` describes them.

    `free` marks the entries of `table` that are weights. The others stay as they are.
    """

    table: Array
    free: Array
    odd: Array
    owner: Array
    kinds: Array

    @classmethod
    def empty(cls, features: int, sums: int) -> "Wiring":
        shape = (0, features + sums + 1)
        odd = np.zeros((0, features + sums), bool)
        return cls(np.zeros(shape), np.zeros(shape, bool), odd, np.zeros(0, int), np.full(sums, UNUSED))

    @property
    def features(self) -> int:
        return self.odd.shape[1] - len(self.kinds)

    @property
    def weights(self) -> Array:
        return self.table[self.free]

    def terms_of(self, owner: int) -> Array:
        return (self.owner == owner).nonzero()[0]

    def copy(self) -> "Wiring":
        return Wiring(self.table.copy(), self.free.copy(), self.odd.copy(), self.owner, self.kinds)

    def with_weights(self, weights: Array) -> "Wiring":
        """A copy with the leading entries of `weights` in its free places."""
        result = self.copy()
        result.table[self.free] = weights[: np.count_nonzero(self.free)]
        return result

    def taking(self, terms: Sequence[int] | Array) -> "Wiring":
        """A copy with only these terms, in this order."""
        parts = (self.table, self.free, self.odd, self.owner)
        table, free, odd, owner = (part.take(terms, axis=0) for part in parts)
        return Wiring(table, free, odd, owner, self.kinds)


@dataclass(frozen=True)
class PackedWirings:
    """Wirings of different sizes, padded into the arrays that the kernel takes."""

    tables: Array
    odds: Array
    owners: Array
    kinds: Array
    slots: Array
    counts: Array

    @classmethod
    def of(cls, wirings: Sequence[Wiring]) -> "PackedWirings":
        runs, columns = len(wirings), wirings[0].table.shape[1]
        terms = np.array([len(wiring.owner) for wiring in wirings])
        present = np.arange(terms.max()) < terms[:, None]

        def padded(name: str) -> Array:
            stacked = np.concatenate([getattr(wiring, name) for wiring in wirings])
            result = np.zeros(present.shape + stacked.shape[1:], stacked.dtype)
            result[present] = stacked
            return result

        owners, free = padded("owner"), padded("free").reshape(runs, present.shape[1] * columns)
        sizes = free.sum(axis=1)
        slots = np.zeros((runs, max(1, sizes.max())), int)
        slots[np.arange(slots.shape[1]) < sizes[:, None]] = free.nonzero()[1]
        counts = np.column_stack([terms, (owners == OUTPUT).sum(axis=1), sizes])
        return cls(padded("table"), padded("odd"), owners, np.array([w.kinds for w in wirings]), slots, counts)

    @cached_property
    def used(self) -> Array:
        """Which entries of the padded weight vectors are weights."""
        return np.arange(self.slots.shape[1]) < self.counts[:, 2:]

    @property
    def weights(self) -> Array:
        return self.tables.reshape(len(self.slots), -1)[np.arange(len(self.slots))[:, None], self.slots] * self.used

    @cached_property
    def coefficients(self) -> Array:
        """Which weights are coefficients, and not exponents."""
        return (self.slots % self.tables.shape[2] == self.tables.shape[2] - 1) & self.used

    @cached_property
    def slot_owners(self) -> Array:
        """The sum that each weight is in."""
        return self.owners[np.arange(len(self.slots))[:, None], self.slots // self.tables.shape[2]]

    @property
    def linear(self) -> Array:
        """Which weights are coefficients of the output."""
        return self.coefficients & (self.slot_owners == OUTPUT)

    def kernel(self, precisions: Array, spread: float) -> BoundKernel:
        """The deep kernel with its arguments filled in up to `spread`."""
        arrays = (self.tables, self.odds, self.owners, self.kinds, self.slots, self.counts)
        return partial(deep.evaluate, *arrays, precisions, spread)


@dataclass(frozen=True)
class DeepProductNetwork(Network):
    """y = Σⱼ cⱼ Π |xᵢ|^vⱼᵢ Π |gₖ(Sₖ)|^uⱼₖ, where each hidden sum Sₖ is itself a sum of power laws.

    `factors` lists (g, number of terms). g is "power" (the factor is 1 + S), "exp" or "log".
    Weights go term by term, hidden sums first: the exponents of the inputs, of the factors (last layer
    only), then the coefficient.
    """

    inputs: int
    hidden: int = 1
    factors: Sequence[tuple[str, int]] = (("power", 1),)
    outputs = 1

    def __post_init__(self) -> None:
        whole_number("inputs", self.inputs, most=1000)
        whole_number("hidden", self.hidden, most=1000)
        for kind, terms in self.factors:
            whole_number("The number of terms in a factor", terms, most=1000)
            if kind not in KINDS:
                raise unknown("kind of factor", kind, KINDS)
        self._check_size()

    @cached_property
    def wiring(self) -> Wiring:
        owners = [k for k, (kind, terms) in enumerate(self.factors) for _ in range(terms + (kind == "power"))]
        owner = np.array(owners + [OUTPUT] * self.hidden)
        free = np.ones((len(owner), self.inputs + len(self.factors) + 1), bool)
        free[owner != OUTPUT, self.inputs : -1] = False
        table = np.zeros(free.shape)
        for k, (kind, _) in enumerate(self.factors):
            if kind == "power":
                free[owners.index(k)], table[owners.index(k), -1] = False, 1.0
        kinds = np.array([KINDS[kind] for kind, _ in self.factors], int)
        return Wiring(table, free, np.zeros((len(owner), free.shape[1] - 1), bool), owner, kinds)

    @property
    def size(self) -> int:
        return int(self.wiring.free.sum())

    @property
    def linear(self) -> Array:
        return PackedWirings.of([self.wiring]).linear[0]

    def initial_weights(self, rng: np.random.Generator, X: Array, count: int = 1) -> Array:
        weights = rng.uniform(-1, 1, (count, self.size))
        # Hidden sums start positive, and zero has no negative powers.
        positive = np.zeros_like(self.wiring.free)
        positive[:, : self.inputs] = (X == 0).any(axis=0)
        positive[self.wiring.owner != OUTPUT, -1] = True
        return np.abs(weights, out=weights, where=positive[self.wiring.free])

    def bind(self, X: Array) -> tuple[BoundKernel, Array | slice, tuple[int, int]]:
        logs = log_magnitudes(blocked(X))
        without_priors = PackedWirings.of([self.wiring]).kernel(np.zeros((1, self.size)), np.inf)
        kernel = partial(without_priors, False, np.empty(0), logs, logs)  # no term is odd, so signs go unread
        return kernel, slice(None), (logs.shape[0], logs.shape[2])
