"""Loss, gradient and Gauss-Newton matrices for a batch of flat weight vectors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from punn.errors import InputError
from punn.kernels.algebra import damped_steps
from punn.kernels.blocks import Array, blocked
from punn.kernels.compiling import GAUSS_NEWTON, GRADIENT, LAST_LAYER, LOSS
from punn.kernels.threads import WORTH_A_THREAD, spread
from punn.networks.base import NO_CURVATURES, NO_PREDICTIONS, NO_SLOPES, Network
from punn.training.losses import SQUARED, Loss


@dataclass(frozen=True)
class Quadratic:
    """Each run's Gauss-Newton model of its summed loss: Jᵀr and JᵀJ."""

    slope: Array
    curvature: Array

    @classmethod
    def zeros(cls, runs: int, size: int) -> "Quadratic":
        return cls(np.zeros((runs, size)), np.zeros((runs, size, size)))

    @property
    def diagonal(self) -> Array:
        return self.curvature.diagonal(axis1=1, axis2=2)

    def lowest(self, values: Array, solved: Array, bounds: tuple[Array, Array] | None = None) -> Array:
        """Variable projection: the `solved` values move to the minimum. One that passes a bound stays on it."""
        low, high = bounds or (-np.inf, np.inf)
        slope, damping, step = self.slope, np.where(solved, 1e-14 * self.diagonal, np.inf), np.empty(values.shape)
        for _ in range(1 + values.shape[1]):
            damped_steps(np.arange(len(values)), self.curvature, slope, damping, step)
            moved = values + np.where(np.isfinite(step), step, 0.0)
            if not (past := (moved < low) | (moved > high)).any():
                break
            shift = np.where(past, moved.clip(low, high) - values, 0.0)
            values, slope, damping[past] = (
                values + shift,
                slope + np.einsum("rij,rj->ri", self.curvature, shift),
                np.inf,
            )
        return moved.clip(low, high)


class Objective(ABC):
    """Methods take weights of shape (batch, size) and the indices of those to evaluate.

    The others get an infinite loss. An objective that solves for some weights writes them into `weights`.
    """

    size: int
    divisor: float = 1.0  # the loss is a sum divided by this
    residuals: float = 1.0  # the number of values that are fitted
    floor: float = 0.0  # a loss this small is rounding error

    @abstractmethod
    def losses(self, weights: Array, which: Array) -> Array: ...

    @abstractmethod
    def gauss_newton(self, weights: Array, which: Array, below: Array, out: Quadratic) -> Array:
        """The losses. Where one is under `below`, its model is written to `out`."""

    def gradients(self, weights: Array, which: Array) -> tuple[Array, Array]:
        model = Quadratic.zeros(*weights.shape)
        losses = self.gauss_newton(weights, which, np.full(len(weights), np.inf), model)
        return losses, model.slope * (2 / self.divisor)

    def stiffness(self, weights: Array, model: Quadratic) -> Array:
        """1/(a natural step)² for each weight, to damp by. It is 0 for weights that are solved for."""
        return np.ones(self.size)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Random starting weights."""
        return rng.uniform(-1, 1, (count, self.size))


class NetworkObjective(Objective):
    """The mean loss of a network on a table, times `scale`, plus `decay`·Σw² per residual.

    With `solve_outputs`, least squares sets the output weights before each evaluation.
    """

    def __init__(
        self,
        network: Network,
        X: Array,
        Y: Array,
        *,
        loss: Loss = SQUARED,
        precisions: Array | None = None,
        scale: float = 1.0,
        decay: Array | None = None,
        solve_outputs: bool = False,
        threads: int = 1,
    ) -> None:
        if solve_outputs and (loss != SQUARED or not network.linear.any()):
            raise InputError("Output weights can be solved for only with linear outputs and the squared loss.")
        if loss.error == "relative" and not Y.all():
            raise InputError("A relative loss needs a target without zeros.")
        self.network, self.X, self.decay, self.threads = network, X, decay, threads
        self.size, self._solved = network.size, network.linear if solve_outputs else None
        self._stiffness = 1.0 - network.linear * solve_outputs
        precisions = np.ones(len(X)) if precisions is None else precisions
        self.residuals = precisions.sum() * (1 if loss.error == "classes" else network.outputs)
        self.divisor = self.residuals / scale
        self.floor = 1e-26 * scale * float(np.mean(np.square(Y))) if loss.error == "absolute" else 1e-26
        self._kernel, order, (blocks, _) = network.bind(X)
        self._table = (blocked(Y[order]), blocked(np.sqrt(precisions[order])[:, None], repeat=False), loss.code)
        # Where the sum is cut depends on the table alone, so its rounding does not depend on the threads.
        cuts = np.linspace(0, blocks, 1 + min(8, max(1, blocks // 4)), dtype=int).tolist()
        self._spans = list(pairwise(cuts))

    def losses(self, weights: Array, which: Array) -> Array:
        self._solve(weights, which)
        return self._sum(LOSS, weights, which, NO_SLOPES, NO_CURVATURES)

    def gradients(self, weights: Array, which: Array) -> tuple[Array, Array]:
        self._solve(weights, which)
        slopes = np.zeros(weights.shape)
        losses = self._sum(GRADIENT, weights, which, slopes, NO_CURVATURES)
        slopes *= 2 / self.divisor
        return losses, slopes

    def gauss_newton(self, weights: Array, which: Array, below: Array, out: Quadratic) -> Array:
        losses = self.losses(weights, which)
        better = (losses < below).nonzero()[0]
        if len(better):
            self._sum(GAUSS_NEWTON, weights, better, out.slope, out.curvature)
        return losses

    def stiffness(self, weights: Array, model: Quadratic) -> Array:
        return self._stiffness

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return self.network.initial_weights(rng, self.X, count)

    def _solve(self, weights: Array, which: Array) -> None:
        if self._solved is None:
            return
        trial, everyone = weights[which] * self._stiffness, np.arange(len(which))
        model = Quadratic.zeros(*trial.shape)
        self._sum(LAST_LAYER, trial, everyone, model.slope, model.curvature)
        weights[which] = model.lowest(trial, self._solved)

    def _sum(self, mode: int, weights: Array, which: Array, slopes: Array, curvatures: Array) -> Array:
        """Run the kernel over every block, on several threads when that pays. Returns the mean losses."""
        losses = np.full(len(weights), np.inf)
        work = len(which) * len(self.X) * self.size * (self.size / 8 + 4 if mode > GRADIENT else 4)
        threads = self.threads if work > WORTH_A_THREAD else 1
        outputs = (losses, slopes, curvatures)
        if threads == 1 and len(self._spans) == 1:
            self._kernel(*self._table, mode, weights, which, *self._spans[0], *outputs, NO_PREDICTIONS)
        else:
            parts = [outputs] + [tuple(np.empty_like(out) for out in outputs) for _ in self._spans[1:]]
            groups = np.array_split(which, min(threads, max(1, len(which))))
            tasks = [(group, *span, *part) for span, part in zip(self._spans, parts, strict=True) for group in groups]
            spread(lambda task: self._kernel(*self._table, mode, weights, *task, NO_PREDICTIONS), tasks, threads)
            chosen = slice(None) if len(which) == len(weights) else which
            for part in parts[1:]:
                for total, addition in zip(outputs, part, strict=True):
                    total[chosen if len(total) else slice(0)] += addition[chosen if len(total) else slice(0)]
        if self.decay is not None:
            losses[which] += (np.square(weights[which]) * self.decay).sum(axis=1)
            if len(slopes):
                slopes[which] += self.decay * weights[which]
            if len(curvatures):
                np.einsum("rii->ri", curvatures)[which] += self.decay
        losses /= self.divisor
        return losses
