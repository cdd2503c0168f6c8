"""What every kind of network provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from punn.data.checks import MAX_WEIGHTS, finite_matrix
from punn.errors import InputError
from punn.kernels.blocks import Array, unblocked
from punn.kernels.compiling import OUTPUTS
from punn.kernels.losses import ABSOLUTE, SQUARED

# A kernel with the network and the inputs filled in. It still takes: targets, row weights, loss code, mode,
# weights, which of them, first and last block, and the arrays for losses, slopes, curvatures and predictions.
BoundKernel = Callable[..., None]

NO_SLOPES, NO_CURVATURES, NO_PREDICTIONS = np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0, 0))


class Network(ABC):
    """A network holds no weights: they are flat vectors of length `size`, passed in."""

    inputs: int
    outputs: int

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of weights."""

    @property
    @abstractmethod
    def linear(self) -> Array:
        """Which weights the outputs depend on linearly, so that least squares can solve for them."""

    @abstractmethod
    def initial_weights(self, rng: np.random.Generator, X: Array, count: int = 1) -> Array:
        """`count` random weight vectors that suit the inputs `X`."""

    @abstractmethod
    def bind(self, X: Array) -> tuple[BoundKernel, Array | slice, tuple[int, int]]:
        """The kernel for these inputs, the order in which it takes their rows, and (blocks, their width)."""

    def predict(self, weights: ArrayLike, X: ArrayLike) -> Array:
        """Outputs of shape (rows, outputs), or (rows,) for one output. A batch of weights adds an axis."""
        X = finite_matrix("X", X, self.inputs)
        batch = np.array(weights, dtype=float, ndmin=2)
        if batch.shape[1:] != (self.size,):
            raise InputError(f"This network has {self.size} weights, but their shape is {np.shape(weights)}.")
        kernel, order, (blocks, width) = self.bind(X)
        results = np.zeros((len(batch), blocks, self.outputs, width))
        unused = (np.empty(len(batch)), NO_SLOPES, NO_CURVATURES)
        everything = (batch, np.arange(len(batch)), 0, blocks)
        kernel(results[0], results[0], (ABSOLUTE, SQUARED, 1.0), OUTPUTS, *everything, *unused, results)
        outputs = np.empty((len(batch), len(X), self.outputs))
        outputs[:, order] = unblocked(results, len(X))
        outputs = outputs[..., 0] if self.outputs == 1 else outputs
        return outputs[0] if np.ndim(weights) == 1 else outputs

    def _check_size(self) -> None:
        if self.size > MAX_WEIGHTS:
            raise InputError(f"This network has {self.size:,} weights, and the limit is {MAX_WEIGHTS:,}.")
