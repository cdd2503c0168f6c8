"""The ordinary feed-forward network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from punn.data.checks import whole_number
from punn.errors import InputError, unknown
from punn.kernels import summation
from punn.kernels.blocks import Array, blocked
from punn.networks.base import BoundKernel, Network

_CODES = {"linear": summation.LINEAR, "tanh": summation.TANH, "logistic": summation.LOGISTIC}
_ALIASES = {"identity": "linear", "purelin": "linear", "tansig": "tanh", "logsig": "logistic"}
_ACTIVE_HALF_WIDTH = {"tanh": 2.0, "logistic": 4.0}
_OUTPUT_RANGE = {"linear": (-1.0, 1.0), "tanh": (-1.0, 1.0), "logistic": (0.0, 1.0)}


@dataclass(frozen=True)
class SumNetwork(Network):
    """Layers f(Wx + b) of any depth, started by the rule of Nguyen and Widrow.

    `activation` is "tanh", "logistic" or "linear", for all hidden layers or as one name per layer.
    """

    inputs: int
    hidden: int | Sequence[int] = (10,)
    outputs: int = 1
    activation: str | Sequence[str] = "tanh"
    output_activation: str = "linear"

    def __post_init__(self) -> None:
        for units in self.sizes:
            whole_number("The size of a layer", units)
        if len(self.activations) != len(self.sizes) - 1:
            raise InputError(f"Give one activation, or one for each of {len(self.sizes) - 2} hidden layers.")
        for name in self.activations:
            if name not in _CODES:
                raise unknown("activation", name, _CODES)
        self._check_size()

    @property
    def sizes(self) -> tuple[int, ...]:
        """Units in each layer, inputs first."""
        return (self.inputs, *np.atleast_1d(self.hidden).tolist(), self.outputs)

    @property
    def activations(self) -> tuple[str, ...]:
        one = isinstance(self.activation, str)
        hidden = [str(self.activation)] * (len(self.sizes) - 2) if one else self.activation
        return tuple(_ALIASES.get(name, name) for name in (*hidden, self.output_activation))

    @property
    def size(self) -> int:
        return sum((fan + 1) * units for fan, units in pairwise(self.sizes))

    @property
    def linear(self) -> Array:
        last = (self.sizes[-2] + 1) * self.outputs if self.activations[-1] == "linear" else 0
        return np.arange(self.size) >= self.size - last

    def unpack(self, weights: Array) -> list[Array]:
        """A view of each layer, with a row per unit and the bias last."""
        layers, start = [], 0
        for fan, units in pairwise(self.sizes):
            stop = start + (fan + 1) * units
            layers.append(weights[..., start:stop].reshape(*weights.shape[:-1], units, fan + 1))
            start = stop
        return layers

    def initial_weights(self, rng: np.random.Generator, X: Array, count: int = 1) -> Array:
        weights = rng.uniform(-1, 1, (count, self.size))
        low, high = X.min(axis=0), X.max(axis=0)
        for layer, activation in zip(self.unpack(weights), self.activations, strict=True):
            if activation != "linear":
                _nguyen_widrow(layer, low, high, _ACTIVE_HALF_WIDTH[activation])
            low, high = (np.full(layer.shape[1], end) for end in _OUTPUT_RANGE[activation])
        return weights

    def bind(self, X: Array) -> tuple[BoundKernel, Array | slice, tuple[int, int]]:
        inputs, codes = blocked(X), np.array([_CODES[name] for name in self.activations])
        kernel = partial(summation.evaluate, np.array(self.sizes), codes, inputs)
        return kernel, slice(None), (inputs.shape[0], inputs.shape[2])


def _nguyen_widrow(layer: Array, low: Array, high: Array, half_width: float) -> None:
    """Rescale uniform draws in place, so that the units' active regions tile the inputs' ranges."""
    weights, biases = layer[..., :-1], layer[..., -1]
    varies, units = high > low, layer.shape[1]
    weights *= varies
    if not varies.any():
        return
    length = half_width * 0.7 * units ** (1 / varies.sum())
    weights *= length / np.linalg.norm(weights, axis=-1, keepdims=True)
    places = np.linspace(-1, 1, units) if units > 1 else 0.0
    span = np.where(varies, high - low, 1.0)
    biases[...] = length * places * np.sign(weights[..., varies.argmax()]) - weights @ ((high + low) / span)
    weights *= 2 / span
