"""What the search knows about a fitted wiring: its noise, its description length, and how it behaves between rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from punn.data.columns import Column
from punn.kernels.blocks import Array
from punn.kernels.deep import EXP
from punn.networks.deep import Wiring
from punn.search.batches import outputs
from punn.search.editing import features_used, size
from punn.search.features import Features
from punn.search.sample import Sample
from punn.search.simplifying import Simplified
from punn.training.losses import Error
from punn.training.noise import EXACT, Noise, NoiseChoice

_PROBES, _LARGEST_LOG = 256, 250.0


@dataclass(eq=False)
class Scored:
    wiring: Wiring
    noise: Noise
    length: float
    size: int
    shape: tuple[int, ...]  # its hidden sums and waves, which the beam keeps varied
    overshoot: float  # the mean square by which it leaves the target's range, close to the rows
    tries: int = 0  # times that it has been grown

    @property
    def exact(self) -> bool:
        return self.noise.scale < 100 * EXACT

    @property
    def constants(self) -> int:
        return int(np.count_nonzero(self.wiring.free))

    @property
    def rounded(self) -> bool:
        return not self.wiring.free[:, :-1].any()


def probe_points(X: Array, columns: Sequence[Column], rng: np.random.Generator) -> Array:
    """Points all over the box that the inputs span, then rows with a quarter of their cells taken from others."""
    shape = (2 * _PROBES, X.shape[1])
    points = np.take_along_axis(X, rng.integers(len(X), size=shape), axis=0)
    box, near, (in_box, in_near) = points[:_PROBES], points[_PROBES:], np.split(rng.random(shape), 2)
    np.copyto(box, [column.low for column in columns], where=in_box < 0.25)
    np.copyto(box, [column.high for column in columns], where=in_box > 0.75)
    np.copyto(near, X[rng.integers(len(X), size=_PROBES)], where=in_near > 0.25)
    return points


@dataclass(frozen=True)
class Judge:
    features: Features
    sample: Sample
    probes: Sample
    choice: NoiseChoice

    def noises(self, wirings: Sequence[Wiring], error: Error) -> list[Noise]:
        return self.choice.judge(error, outputs(self.sample, wirings), self.sample.target, self.sample.precisions[:, 0])

    def __call__(self, fitted: Sequence[Simplified], error: Error) -> list[Scored]:
        fitted, target = [each for each in fitted if np.isfinite(each.length)], self.sample.target
        if not fitted:
            return []
        wirings, results = [each.wiring for each in fitted], []
        probed = outputs(self.probes, wirings, hidden=True)
        near = np.nan_to_num(probed[:, _PROBES:, 0], nan=1e9).clip(-1e9, 1e9)
        overshoots = ((near - near.clip(target.min(), target.max())) ** 2).mean(axis=1)
        for each, noise, values, overshoot in zip(fitted, self.noises(wirings, error), probed, overshoots, strict=True):
            wiring = each.wiring
            length = noise.deviance + each.complexity + self._has_pole(wiring, values) * (10 + 0.3 * len(target))
            waves = (features_used(wiring) & self.features.wave).nonzero()[0].tolist()
            results.append(
                Scored(wiring, noise, length, size(wiring), (*sorted(wiring.kinds.tolist()), *waves), overshoot)
            )
        return [each for each, values in zip(results, probed, strict=True) if not self._overflows(each.wiring, values)]

    def _overflows(self, wiring: Wiring, probed: Array) -> bool:
        """Whether a factor gets so large or small that only logarithms can multiply it out."""
        with np.errstate(all="ignore"):
            sums = np.where(wiring.kinds == EXP, probed[:, 1:], np.log(np.maximum(1.0, np.abs(probed[:, 1:]))))
        reach = np.concatenate([self._reach, np.nan_to_num(np.abs(sums), posinf=1e9).max(axis=0)])
        return bool((np.abs(wiring.table[:, :-1]) * reach).max() > _LARGEST_LOG)

    @cached_property
    def _reach(self) -> Array:
        return np.where(self.features.vanishes, self.probes.logs, np.abs(self.probes.logs)).max(axis=0)

    def _has_pole(self, wiring: Wiring, probed: Array) -> bool:
        """Whether something that reaches zero within the inputs' ranges is divided by, or has its root taken."""
        sums = probed[:, 1:]
        crosses = (sums.min(axis=0) < 0) & (sums.max(axis=0) > 0) & (wiring.kinds != EXP)
        exponents = wiring.table[:, :-1]
        ill = exponents.min(axis=0) < 0
        ill[wiring.features :] |= (exponents[:, wiring.features :] % 1 != 0).any(axis=0)
        undefined = not np.isfinite(probed).all()
        return undefined or bool((ill & np.concatenate([self.features.vanishes, crosses])).any())
