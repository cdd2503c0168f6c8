"""Trainers that hand the work to others."""

from collections.abc import Sequence
from dataclasses import dataclass

from punn.errors import InputError
from punn.kernels.blocks import Array
from punn.networks import SumNetwork
from punn.trainers.conjugate import ScaledConjugateGradient
from punn.trainers.marquardt import LevenbergMarquardt
from punn.trainers.restarts import Restarts
from punn.training.objective import NetworkObjective, Objective
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer

FEW_WEIGHTS = 600  # up to here, a Gauss-Newton step is worth what it costs


class _Staged(Trainer):
    def steps(self, runs: Runs, weights: Array) -> Steps:
        raise TypeError(f"{type(self).__name__} has no steps of its own; the loop runs its stages.")


@dataclass(frozen=True)
class Chain(_Staged):
    """One trainer after another, each from the best weights so far.

    By default the last gets four fifths of the budget. What a trainer leaves unspent goes to the next.
    """

    trainers: Sequence[Trainer]
    shares: Sequence[float] | None = None

    def stages(self, objective: Objective) -> list[tuple[Trainer, float]]:
        shares = self.shares or [1.0] * (len(self.trainers) - 1) + [4.0 * max(1, len(self.trainers) - 1)]
        if len(shares) != len(self.trainers) or min(shares) <= 0:
            raise InputError("A chain needs one positive share for each trainer.")
        return [
            (stage, part * share / sum(shares))
            for trainer, share in zip(self.trainers, shares, strict=True)
            for stage, part in trainer.stages(objective)
        ]


@dataclass(frozen=True)
class Auto(_Staged):
    """Levenberg-Marquardt with restarts, then a polish of the best; conjugate gradients for many weights."""

    def stages(self, objective: Objective) -> list[tuple[Trainer, float]]:
        if objective.size > FEW_WEIGHTS:
            return [(ScaledConjugateGradient(), 1.0)]
        if isinstance(objective, NetworkObjective) and isinstance(objective.network, SumNetwork):
            search = Restarts(window=40)
        else:
            search = Restarts(mu=1e-3, decrease=0.1, increase=10.0, max_step=1.0, window=6, progress=0.2, stretch=3.0)
        return [(search, 0.9), (LevenbergMarquardt(mu=1e-3, min_gradient=0.0, tolerance=1e-12), 0.1)]
