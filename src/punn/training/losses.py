"""What a network is trained to make small."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from punn.errors import InputError, unknown
from punn.kernels import losses as codes
from punn.kernels.blocks import Array

Error = Literal["absolute", "relative", "counts", "shares", "classes"]
Tails = Literal["squared", "huber", "student"]

STUDENT_DOF = 4.0  # the knee of Student's loss is the root of this times the noise's scale

_ERRORS = {
    "absolute": codes.ABSOLUTE,
    "relative": codes.RELATIVE,
    "counts": codes.COUNTS,
    "shares": codes.SHARES,
    "classes": codes.CLASSES,
}
_TAILS = {"squared": codes.SQUARED, "huber": codes.HUBER, "student": codes.STUDENT}
_NAMED: dict[str, tuple[Error, Tails]] = {
    "squared": ("absolute", "squared"),
    "log": ("relative", "squared"),
    "huber": ("absolute", "huber"),
    "log-huber": ("relative", "huber"),
    "poisson": ("counts", "squared"),
    "binomial": ("shares", "squared"),
    "cross-entropy": ("classes", "squared"),
}


@dataclass(frozen=True)
class Loss:
    """A miss r is output - target, or ln(output / target) if relative.

    It costs r² up to `knee`, and beyond it grows like |r| (huber) or like ln r² (student).
    For counts and shares the cost is Poisson's or the binomial deviance, and `knee` is what 1 is in the target's units.
    For classes the outputs are one log-odds or several softmax scores, and the cost is the cross-entropy.
    """

    error: Error = "absolute"
    tails: Tails = "squared"
    knee: float = 1.0

    @classmethod
    def named(cls, name: str, knee: float = 1.0) -> "Loss":
        if name not in _NAMED:
            raise unknown("loss", name, _NAMED)
        if not 0 < knee < float("inf"):
            raise InputError(f"huber_delta must be a positive number, not {knee}.")
        return cls(*_NAMED[name], knee)

    @property
    def is_counted(self) -> bool:
        return self.error in ("counts", "shares")

    def for_target_times(self, factor: float) -> "Loss":
        """The same loss when the target is multiplied by `factor`."""
        scales = self.is_counted or (self.error == "absolute" and self.tails != "squared")
        return Loss(self.error, self.tails, float(self.knee * factor)) if scales else self

    def unit(self, size: float) -> float:
        """What a miss is measured against, for a target of this size."""
        return size if self.error == "absolute" else 1.0

    @np.errstate(all="ignore")
    def misses(self, predictions: Array, target: Array, *, forgiving: bool = False) -> Array:
        """A prediction of the wrong sign has no relative miss, or if `forgiving` a very large one.

        For counts, `forgiving` takes an impossible prediction as the nearest possible.
        """
        if self.is_counted:
            means, seen = (np.ravel(each / self.knee) for each in np.broadcast_arrays(predictions, target))
            if forgiving:
                means = means.clip(0.0, 1.0 if self.error == "shares" else np.inf)
            deviances = np.empty(len(means))
            codes.deviances(_ERRORS[self.error], means, seen, deviances)
            return np.sign(predictions - target) * np.sqrt(deviances).reshape(np.shape(predictions))
        if self.error == "relative":
            return np.log(np.maximum(predictions / target, 1e-3 if forgiving else -np.inf))
        return predictions - target

    def spread(self, predictions: Array) -> Array:
        """What a small miss of 1 is in the target's units, at these predictions."""
        if self.is_counted:
            means = np.maximum(predictions / self.knee, codes.LEAST_COUNT)
            failures = np.maximum(1 - means, codes.LEAST_COUNT) if self.error == "shares" else 1.0
            return self.knee * np.sqrt(means * failures)
        return predictions if self.error == "relative" else np.ones(np.shape(predictions))

    @np.errstate(all="ignore")
    def evened(self, target: Array) -> Array:
        """The target on the scale on which this kind of noise is even."""
        if self.is_counted:
            roots = np.sqrt(target / self.knee)
            return 2 * (np.arcsin(np.minimum(roots, 1.0)) if self.error == "shares" else roots)
        return np.log(np.abs(target)) if self.error == "relative" else target

    def weigh(self, misses: Array) -> tuple[Array, Array]:
        """What each miss costs, and the share of its weight that its row keeps."""
        if self.tails == "squared":
            return misses**2, np.ones(misses.shape)
        costs, trusts = np.empty((2, misses.size))
        codes.weigh(_TAILS[self.tails], np.abs(misses).ravel() / self.knee, costs, trusts)
        return costs.reshape(misses.shape) * self.knee**2, trusts.reshape(misses.shape)

    def variance(self, mean_costs: Array) -> Array:
        """Of the noise. Under Student's loss a few outliers make up most of the cost, and the knee says more."""
        return np.minimum(mean_costs, self.knee**2 / STUDENT_DOF) if self.tails == "student" else mean_costs

    @property
    def code(self) -> codes.Code:
        return _ERRORS[self.error], _TAILS[self.tails], float(self.knee)


SQUARED = Loss()
