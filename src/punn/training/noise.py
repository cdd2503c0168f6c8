"""How measurements scatter about a formula: absolute or relative, with normal or heavy tails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from punn.errors import InputError, unknown
from punn.kernels.blocks import Array
from punn.training.losses import Error, Loss

Fit = TypeVar("Fit")

LOSS_NAMES = ("auto", "squared", "log", "huber", "log-huber")
STUDENT_DOF = 4.0
EXACT = 1e-10  # a miss this small, as a share of the target, is rounding and not noise

_STUDENT_CONSTANT = -2 * np.log(3 / 8)  # -2 ln of the density of Student's t at 0, for 4 degrees of freedom
_HUBER_KNEE = 1.345  # in standard deviations; 95% as efficient as least squares on normal noise
_HEAVY_TAIL_EVIDENCE = 6.0
_WILD = 20.0  # robust deviations
WIDE = 1.2  # of ln|y|, past which least squares sees little but the largest rows
_DECADES = 2.5  # of ln|y|, past which a target of both signs may have relative noise; a normal one has 1.1
_FAR, _MOST_OUTLIERS = 4.0, 0.12  # scales; and the share of rows past which such misses are the formula's fault


@dataclass(frozen=True)
class Noise:
    """A loss, with how well it explains a fit's misses. A lower deviance (-2 ln likelihood) is better."""

    loss: Loss
    scale: float
    deviance: float


def few_rows_price(parameters: ArrayLike, rows: float) -> Array:
    """What AICc adds to AIC. It stays finite when no row is left to spare."""
    count = np.asarray(parameters)
    return 2 * count * (count + 1) / np.maximum(rows - count - 1, 0.5)


def robust_deviation(values: Array) -> float:
    """The standard deviation that normal values with this median size would have."""
    return 1.4826 * float(np.median(np.abs(values)))


def outliers(residuals: Array, scale: float) -> Array:
    """The rows that normal noise would put this far out in under one table in a hundred."""
    dof = max(3.0, 0.37 * len(residuals))  # the median's efficiency
    return (2 * len(residuals) * stdtr(dof, -np.abs(residuals) / scale) < 0.01).nonzero()[0]


@dataclass(frozen=True)
class NoiseChoice:
    """The losses that a fit may use, and the choice among them by likelihood.

    `doubt` is the evidence that any loss but the squared one must bring.
    """

    errors: tuple[Error, ...]
    tails: str  # "auto", "squared" or "huber"
    delta: float | None = None
    doubt: float = 0.0

    @classmethod
    def named(cls, name: str, delta: float | None, target: Array, label: str) -> "NoiseChoice":
        if name not in LOSS_NAMES:
            raise unknown("loss", name, LOSS_NAMES)
        if delta is not None and "huber" not in name:
            raise InputError("huber_delta needs the loss 'huber' or 'log-huber'.")
        one_sign = bool((target > 0).all() or (target < 0).all())
        if name == "auto":
            spans_decades = target.all() and np.log(np.abs(target)).std() > _DECADES
            return cls(("absolute", "relative") if one_sign or spans_decades else ("absolute",), "auto")
        loss = Loss.named(name, 1.0 if delta is None else delta)
        if loss.error == "relative" and not one_sign:
            raise InputError(f"The loss {name!r} takes logarithms, but {label!r} has zeros or changes sign.")
        return cls((loss.error,), loss.tails, delta)

    def start(self, error: Error) -> Loss:
        """The loss to use before there are misses to measure."""
        return Loss(error, "huber", self.delta) if self.delta else Loss(error)

    def openings(self, target: Array) -> list[Loss]:
        """The losses to try first. If a few values lie far from the rest, a robust one is among them."""
        spread = robust_deviation(target - np.median(target))
        robust = Loss(self.errors[0], "student" if self.tails == "auto" else "huber", spread)
        wanted = self.tails != "squared" and self.errors[0] == "absolute" and not self.delta and _has_wild_cells(target)
        return [*map(self.start, self.errors), *[robust] * wanted]

    def may_need_more(self, target: Array) -> bool:
        """Whether least squares could miss a law altogether, for wild cells or a target that spans decades."""
        return _has_wild_cells(target) or ("relative" in self.errors and bool(np.log(np.abs(target)).std() > WIDE))

    def in_units_of(self, size: float) -> "NoiseChoice":
        """The same choice for a target that has been divided by `size`."""
        return replace(self, delta=self.delta / size) if self.delta and "absolute" in self.errors else self

    def judge(self, error: Error, predictions: Array, target: Array, precisions: Array) -> list[Noise]:
        """The likeliest tails for each row of `predictions`."""
        rows = len(target)
        squares = np.nan_to_num(Loss(error).misses(predictions, target) ** 2 * precisions, nan=1e200, posinf=1e200)
        floor = EXACT**2 * (
            1.0 if error == "relative" else max(float(target.var()), 1e-10 * float(np.mean(target**2))) or 1.0
        )
        squares += floor
        variances = squares.mean(axis=1)
        offset = 2 * np.log(np.abs(target)).sum() + self.doubt if error == "relative" else 0.0
        normal = offset + rows * (np.log(2 * np.pi * variances) + 1)
        if self.tails == "huber":
            return [self._huber(error, np.sqrt(each), offset) for each in squares]
        results = [Noise(Loss(error), np.sqrt(v), deviance) for v, deviance in zip(variances, normal, strict=True)]
        if self.tails == "squared":
            return results
        spread = np.minimum(variances, 2 * np.partition(squares, rows // 2, axis=1)[:, rows // 2])[:, None]
        student = Loss(error, "student", STUDENT_DOF**0.5)
        for _ in range(6):  # expectation-maximisation
            trusts = student.weigh(np.sqrt(squares / spread))[1]
            spread = (1 + 1 / STUDENT_DOF) * (trusts * squares).mean(axis=1, keepdims=True)
        tail = (1 + 1 / STUDENT_DOF) * student.weigh(np.sqrt(squares / spread))[0].sum(axis=1)
        heavy = offset + rows * (np.log(spread[:, 0]) + _STUDENT_CONSTANT) + tail + _HEAVY_TAIL_EVIDENCE + self.doubt
        # Where most rows are met closely, as on a plateau, the many others are not outliers.
        plateau = (squares > _FAR**2 * spread).mean(axis=1) > _MOST_OUTLIERS
        for k in ((heavy < normal) & ~plateau).nonzero()[0]:
            scale = float(np.sqrt(spread[k, 0]))
            results[k] = Noise(Loss(error, "student", scale * STUDENT_DOF**0.5), scale, heavy[k])
        return results

    def _huber(self, error: Error, sizes: Array, offset: float) -> Noise:
        scale = robust_deviation(sizes)
        knee = self.delta or _HUBER_KNEE * scale
        cost = Loss(error, "huber", knee).weigh(sizes)[0].mean()
        variance = cost * max(1.0, scale / knee)  # on the scale of a square, wherever the knee is
        return Noise(Loss(error, "huber", knee), scale, offset + len(sizes) * np.log(variance))


LEAST_SQUARES = NoiseChoice(("absolute",), "squared")


def _has_wild_cells(target: Array) -> bool:
    deviations = np.abs(target - np.median(target))
    spread = robust_deviation(deviations)
    return bool(spread and 0 < np.mean(deviations > _WILD * spread) <= _MOST_OUTLIERS)


def settled(old: Loss, new: Loss, within: float) -> bool:
    """Whether fitting again with `new` would change little."""
    return (old.error, old.tails) == (new.error, new.tails) and abs(np.log(new.knee / old.knee)) < within


def in_turns(
    refit: Callable[[Fit, Loss], tuple[Fit, Loss]], fit: Fit, loss: Loss, within: float, most: int
) -> Iterator[tuple[Fit, Loss]]:
    """Fit, and measure the noise, until that settles. `refit` gives a better fit and the loss that it calls for.

    Yields each fit with the loss that made it.
    """
    for _ in range(most):
        fit, wanted = refit(fit, loss)
        yield fit, loss
        if settled(loss, wanted, within):
            return
        loss = wanted
