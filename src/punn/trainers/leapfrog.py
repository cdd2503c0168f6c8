"""LeapFrog, LFOP1(b) (Snyman, 1983).

The rules and constants follow three later implementations; they were not checked against Snyman's papers.
"""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer, inner, norm, stop_if_flat


@dataclass(frozen=True)
class LeapFrog(Trainer):
    """The weights move as a unit mass under the force -g, and are braked whenever their speed drops."""

    time_step: float = 0.5
    max_step: float = 1.0
    reversals: int = 3  # this many turns of the force in a row halve the time step
    time_growth: float = 0.001
    min_gradient: float = 1e-5

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, gradient = runs.gradient(weights)
        dt, growth = np.full((runs.count, 1), float(self.time_step)), np.ones((runs.count, 1))
        brakes, turns, gentle_brakes = np.zeros_like(dt), np.zeros_like(dt), np.full_like(dt, 2)
        x = x_old = restart = weights
        v = v_old = -gradient * dt / 2
        braked = np.zeros((runs.count, 1), bool)
        while True:
            stop_if_flat(runs, loss, gradient, self.min_gradient)
            yield x
            speed = norm(v)[:, None]
            short, long = ~braked & (speed * dt < self.max_step), ~braked & (speed * dt >= self.max_step)
            growth = growth + self.time_growth * short
            dt = np.where(short, dt * growth, dt)
            v = np.where(long, v * self.max_step / (dt * speed), v)
            halve = ~braked & (turns >= self.reversals)
            if halve.any():
                dt, turns = np.where(halve, dt / 2, dt), turns * ~halve
                x, v = np.where(halve, (x + x_old) / 2, x), np.where(halve, (v + v_old) / 4, v)

            x_new = np.where(braked, restart, x + v * dt)
            loss, new_gradient = runs.gradient(x_new)
            v_new = v - new_gradient * dt
            steady = inner(new_gradient, gradient)[:, None] > 0
            turns, growth = (turns + 1) * ~steady, np.where(steady, growth, 1.0)

            braked = (inner(v_new, v_new) <= inner(v, v))[:, None]
            restart, brakes = (x + x_new) / 2, (brakes + 1) * braked
            halt = brakes > gentle_brakes
            v_new = np.where(braked, (v + v_new) / 4, v_new) * ~halt
            gentle_brakes[halt] = 1
            x_old, v_old, x, v, gradient = x, v, x_new, v_new, new_gradient
