"""The ways in which measurements may scatter about a formula: absolute or relative, with or without outliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from punn.errors import InputError, unknown
from punn.kernels.blocks import Array
from punn.training.losses import STUDENT_DOF, Error, Loss

Fit = TypeVar("Fit")

LOSS_NAMES = ("auto", "squared", "log", "huber", "log-huber")
EXACT = 1e-10  # of the target: no score tells smaller misses apart
ROUNDING = 100 * EXACT  # a formula that misses by less meets the rows to rounding error
PRECISE = 1e-3  # of the target: few instruments do better, so smooth misses this small are those of a computation

_SETTLED, MOST_TURNS = 0.01, 20  # for the scale of a robust loss, in a last fit
_HUBER_KNEE = 1.345  # in standard deviations; 95% as efficient as least squares on normal noise
_DECADES = 2.5  # of ln|y|, past which a target of both signs may have relative noise; a normal one has 1.1


def robust_deviation(values: Array) -> float:
    """The standard deviation that normal values with this median size would have."""
    return 1.4826 * float(np.median(np.abs(values)))


@dataclass(frozen=True)
class NoiseChoice:
    """The losses that a fit may use."""

    errors: tuple[Error, ...]
    tails: str  # "auto", "squared" or "huber"
    delta: float | None = None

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

    def robust(self, error: Error, scale: float) -> Loss:
        """The loss that resists outliers, where the other rows miss by about `scale`."""
        if self.tails == "huber":
            return Loss(error, "huber", self.delta or _HUBER_KNEE * scale)
        return Loss(error, "student", STUDENT_DOF**0.5 * scale) if self.tails == "auto" else Loss(error)

    def in_units_of(self, size: float) -> "NoiseChoice":
        """The same choice for a target that has been divided by `size`."""
        return replace(self, delta=self.delta / size) if self.delta and "absolute" in self.errors else self


def settled(old: Loss, new: Loss, within: float) -> bool:
    """Whether fitting again with `new` would change little."""
    return (old.error, old.tails) == (new.error, new.tails) and abs(np.log(new.knee / old.knee)) < within


def in_turns(
    refit: Callable[[Fit, Loss], tuple[Fit, Loss]],
    fit: Fit,
    loss: Loss,
    within: float = _SETTLED,
    most: int = MOST_TURNS,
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
