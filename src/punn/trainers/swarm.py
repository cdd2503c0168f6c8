"""Global-best particle swarm (Kennedy and Eberhart, 1995)."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer


@dataclass(frozen=True)
class ParticleSwarm(Trainer):
    """v ← clip(inertia·v + c·r₁·(own best - x) + c·r₂·(best of all - x)); x ← x + v, with c the acceleration.

    The defaults are Clerc's constriction values. The original method has `inertia=1`.
    """

    particles: int = 50
    inertia: float = 0.729
    acceleration: float = 1.494
    max_velocity: float = 1.0

    def steps(self, runs: Runs, weights: Array) -> Steps:
        positions = runs.draw(self.particles)
        positions[:, 0] = weights
        own_loss = runs.loss(positions)
        own_best, velocities = positions.copy(), np.zeros_like(positions)
        while True:
            yield runs.best_weights
            chance = runs.uniform(2, self.particles, runs.size)
            pull, social = own_best - positions, runs.best_weights[:, None] - positions
            pull *= chance[:, 0]
            social *= chance[:, 1]
            pull += social
            pull *= self.acceleration
            velocities *= self.inertia
            velocities += pull
            velocities.clip(-self.max_velocity, self.max_velocity, out=velocities)
            positions += velocities
            loss = runs.loss(positions)
            better = loss < own_loss
            own_best[better] = positions[better]
            np.minimum(own_loss, loss, out=own_loss)
