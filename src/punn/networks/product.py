"""The product-unit network of Durbin and Rumelhart, as Ismail and Engelbrecht use it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from punn.data.checks import positive_number, whole_number
from punn.kernels import product
from punn.kernels.blocks import Array, blocked
from punn.kernels.elementary import LOG_OF_ZERO
from punn.networks.base import BoundKernel, Network


def log_magnitudes(values: Array) -> Array:
    """ln|values| as the kernels take it."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs(values))
    return np.maximum(logs, LOG_OF_ZERO, out=logs)


@dataclass(frozen=True)
class ProductNetwork(Network):
    """One hidden layer of units Re Π xᵢ^vᵢ, feeding linear outputs.

    0^v is 0 for v > 0, 1 for v = 0 and infinite for v < 0. `hidden_bias` adds an input fixed at -1, whose
    exponent turns a unit's phase. Starting weights are uniform within ±`initial_range`.
    """

    inputs: int
    hidden: int
    outputs: int = 1
    hidden_bias: bool = True
    output_bias: bool = True
    initial_range: float = 1.0

    def __post_init__(self) -> None:
        for name in ("inputs", "hidden", "outputs"):
            whole_number(name, getattr(self, name))
        positive_number("initial_range", self.initial_range)
        self._check_size()

    @property
    def _exponents(self) -> int:
        return self.hidden * (self.inputs + self.hidden_bias)

    @property
    def size(self) -> int:
        return self._exponents + self.outputs * (self.hidden + self.output_bias)

    @property
    def linear(self) -> Array:
        return np.arange(self.size) >= self._exponents

    def unpack(self, weights: Array) -> tuple[Array, Array]:
        """Views of the exponents, a row per unit, and of the output weights, a row per output. Biases last."""
        batch = weights.shape[:-1]
        exponents, last = weights[..., : self._exponents], weights[..., self._exponents :]
        return exponents.reshape(*batch, self.hidden, -1), last.reshape(*batch, self.outputs, -1)

    def initial_weights(self, rng: np.random.Generator, X: Array, count: int = 1) -> Array:
        weights = rng.uniform(-self.initial_range, self.initial_range, (count, self.size))
        exponents = self.unpack(weights)[0][..., : self.inputs]
        np.abs(exponents, out=exponents, where=(X == 0).any(axis=0))  # zero has no negative powers
        return weights

    def bind(self, X: Array) -> tuple[BoundKernel, Array | slice, tuple[int, int]]:
        negative = X < 0
        order: Array | slice = np.lexsort(np.packbits(negative, axis=1).T) if negative.any() else slice(None)
        signs = blocked(np.column_stack([negative[order], np.ones((len(X), int(self.hidden_bias)), bool)]))
        blocks, _, width = signs.shape
        starts = np.ones((blocks, width + 1), bool)
        starts[:, 1:-1] = (signs[:, :, 1:] != signs[:, :, :-1]).any(axis=1)
        edges, patterns = np.argsort(~starts, axis=1, kind="stable"), starts.sum(axis=1) - 1
        logs = log_magnitudes(blocked(X[order]))
        return partial(product.evaluate, self.hidden, logs, signs, edges, patterns), order, (blocks, width)
