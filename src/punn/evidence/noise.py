"""The ways in which measurements may scatter about a formula: absolute, relative or as counts do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from punn.errors import InputError, unknown
from punn.kernels.blocks import Array
from punn.training.losses import STUDENT_DOF, Error, Loss

Fit = TypeVar("Fit")

LOSS_NAMES = ("auto", "squared", "log", "huber", "log-huber", "poisson", "binomial")
EXACT = 1e-10  # of the target: no score tells smaller misses apart
ROUNDING = 100 * EXACT  # a formula that misses by less meets the rows to rounding error
PRECISE = 1e-3  # of the target: few instruments do better, so smooth misses this small are those of a computation

_SETTLED, MOST_TURNS = 0.01, 20  # for the scale of a robust loss, in a last fit
_HUBER_KNEE = 1.345  # in standard deviations; 95% as efficient as least squares on normal noise
_DECADES = 2.5  # of ln|y|, past which a target of both signs may have relative noise; a normal one has 1.1
_TELLING = 3.0  # the ratio of the variances of counts or shares, under which their noise is as good as even


def robust_deviation(values: Array) -> float:
    """The standard deviation that normal values with this median size would have."""
    return 1.4826 * float(np.median(np.abs(values)))


@dataclass(frozen=True)
class NoiseChoice:
    """The losses that a fit may use."""

    errors: tuple[Error, ...]
    tails: str  # "auto", "squared" or "huber"
    delta: float | None = None
    adapts: bool = False  # the intervals allow for what the residuals show
    one: float = 1.0  # a count of 1, or a share of 1, in the target's units

    @classmethod
    def named(cls, name: str, delta: float | None, target: Array, label: str) -> "NoiseChoice":
        if name not in LOSS_NAMES:
            raise unknown("loss", name, LOSS_NAMES)
        if delta is not None and "huber" not in name:
            raise InputError("huber_delta needs the loss 'huber' or 'log-huber'.")
        if name == "auto":
            return cls(tuple(_possible_errors(target)), "auto", adapts=True)
        loss = Loss.named(name, 1.0 if delta is None else delta)
        if loss.error == "relative" and not _has_one_sign(target):
            raise InputError(f"The loss {name!r} takes logarithms, but {label!r} has zeros or changes sign.")
        if loss.is_counted and target.min() < 0:
            raise InputError(f"The loss {name!r} is for counts, but {label!r} goes down to {target.min():g}.")
        if loss.is_counted and not target.any():
            raise InputError(f"{label!r} is 0 in every row, so there is nothing to fit.")
        if loss.error == "shares" and target.max() > 1:
            raise InputError(
                f"{label!r} goes up to {target.max():g}, so the loss 'binomial' needs to know out of how many: "
                "give trials (--trials), or shares from 0 to 1."
            )
        return cls((loss.error,), loss.tails, delta, adapts=loss.is_counted)

    def plain(self, error: Error) -> Loss:
        """The loss that takes no row for an outlier."""
        return Loss(error, knee=self.one) if Loss(error).is_counted else Loss(error)

    def start(self, error: Error) -> Loss:
        """The loss to use before there are misses to measure."""
        return Loss(error, "huber", self.delta) if self.delta else self.plain(error)

    def resists(self, error: Error) -> bool:
        """Whether it may take rows for outliers. Counts that stray are overdispersed instead."""
        return self.tails == "auto" and not Loss(error).is_counted

    def robust(self, error: Error, scale: float) -> Loss:
        """The loss that resists outliers, where the other rows miss by about `scale`."""
        if self.tails == "huber":
            return Loss(error, "huber", self.delta or _HUBER_KNEE * scale)
        return Loss(error, "student", STUDENT_DOF**0.5 * scale) if self.resists(error) else self.plain(error)

    def in_units_of(self, size: float) -> "NoiseChoice":
        """The same choice for a target that has been divided by `size`."""
        delta = self.delta / size if self.delta and "absolute" in self.errors else self.delta
        return replace(self, delta=delta, one=self.one / size)


def are_whole(values: Array) -> bool:
    return bool((np.abs(values - np.rint(values)) < ROUNDING * (1 + np.abs(values))).all())


def _has_one_sign(target: Array) -> bool:
    return bool((target > 0).all() or (target < 0).all())


def _possible_errors(target: Array) -> Iterator[Error]:
    if np.ptp(target) == 1 and np.isin(target, (0, 1)).all():  # a density would outbid any probability
        yield "shares"
        return
    yield "absolute"
    if _has_one_sign(target) or (target.all() and np.log(np.abs(target)).std() > _DECADES):
        yield "relative"
    if target.min() < 0:
        return
    if target.max() <= 1:
        ends = np.array([target.min(), target.max()])
        if ends[1] > 0.5 > ends[0] and _TELLING * (ends * (1 - ends)).min() < 0.5**2:
            yield "shares"
    elif are_whole(target) and _TELLING * target.min() < target.max():
        yield "counts"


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
