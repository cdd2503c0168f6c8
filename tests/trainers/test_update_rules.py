"""Each update rule against steps worked out by hand or by a plain scalar transcription of its definition."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from punn import trainers
from punn.training.loop import Budget, Loop
from punn.training.objective import Objective
from punn.training.runs import Runs, generator


class Bowl(Objective):
    """The sum of (scale·w)², which remembers where it was evaluated."""

    def __init__(self, *scale):
        self.scale, self.size, self.residuals, self.visited = np.array(scale), len(scale), 10, []

    def losses(self, weights, which):
        self.visited += [weights[k].copy() for k in which]
        return ((self.scale * weights) ** 2).sum(axis=1)

    def gauss_newton(self, weights, which, below, out):
        losses = self.losses(weights, which)
        out.slope[losses < below] = (self.scale**2 * weights)[losses < below]
        out.curvature[losses < below] = np.diag(self.scale**2)
        return losses


class Rosenbrock(Bowl):
    def gradients(self, weights, which):
        return np.array([rosen(weights[0])]), rosen_der(weights[0])[None]


def path(trainer, objective, start, epochs):
    loop = Loop(Runs(objective, 1), Budget(epochs=epochs))
    loop.run(trainer, np.array([start], float))
    return np.array(objective.visited).squeeze(), loop.results()[0]


@pytest.mark.parametrize(
    ("trainer", "expected"),
    [
        (trainers.GradientDescent(rate=0.1), [1, 0.8, 0.64, 0.512]),
        # d: -0.2, then 0.9·-0.2 - 0.01·1.6 = -0.196, then 0.9·-0.196 - 0.01·1.208
        (trainers.GradientDescent(rate=0.1, momentum=0.9), [1, 0.8, 0.604, 0.41552]),
        # rate 1.2 is rejected; 0.84 is accepted and grows to 0.882
        (trainers.AdaptiveDescent(rate=1.2), [1, -1.4, -0.68, 0.51952]),
        # after the rejection d = -1.68; then 0.9·-1.68 + 0.1·0.882·1.36
        (trainers.AdaptiveDescent(rate=1.2, momentum=0.9), [1, -1.4, -0.68, -2.072048]),
        # a rise under 4% is accepted and leaves the rate alone
        (trainers.AdaptiveDescent(rate=1.005), [1, -1.01, 1.0201]),
        (trainers.Rprop(step=0.5), [1, 0.4, -0.32, 0.04, -0.14]),
    ],
)
def test_first_order_steps_on_a_parabola(trainer, expected):
    np.testing.assert_allclose(path(trainer, Bowl(1.0), [1], len(expected) - 1)[0], expected)


def test_spectral_steps():
    # The first step has length 1. Then y = 2s, so α = 1/(1 + 4γ), and the Barzilai-Borwein step is ½.
    np.testing.assert_allclose(path(trainers.Spectral(gamma=0.5), Bowl(1.0), [4], 3)[0], [4, 3, 1, 1 / 3])
    np.testing.assert_allclose(path(trainers.Spectral(barzilai_borwein=True), Bowl(1.0), [4], 2)[0], [4, 3, 0])
    np.testing.assert_allclose(path(trainers.Spectral(), Bowl(1.0), [0.2], 1)[0], [0.2, -0.8, -0.3, -0.05])


def test_the_safeguard_stops_a_small_gamma_from_diverging():
    scale = np.sqrt(5)  # curvature 10, the worst case for γ = 0.01
    assert abs(path(trainers.Spectral(gamma=0.01, safeguard=False), Bowl(scale), [3], 30)[0][-1]) > 1e6
    assert path(trainers.Spectral(gamma=0.01), Bowl(scale), [3], 1000)[1].loss < 1e-10


def test_marquardt_steps():
    visited, _ = path(trainers.LevenbergMarquardt(mu=1.0, decrease=0.1), Bowl(1.0, 2.0), [1, 1], 2)
    np.testing.assert_allclose(visited[1:], [[1 / 2, 1 / 5], [1 / 2 / 11, 1 / 5 / 41]])


def test_bayesian_steps():
    visited, _ = path(trainers.BayesianRegularisation(mu=50.0), Bowl(1.0, 2.0), [1, 1], 3)
    w, h, gamma, mu = np.ones(2), np.array([1.0, 4.0]), 2, 50.0
    for got in visited[1:]:
        alpha, beta = gamma / (2 * w @ w), (10 - gamma) / (2 * h @ w**2)
        w, mu = w - (beta * h * w + alpha * w) / (beta * h + mu + alpha), mu / 10
        gamma = 2 - alpha * (1 / (beta * h + alpha)).sum()
        np.testing.assert_allclose(got, w)


def test_conjugate_gradient_solves_a_quadratic_in_as_many_steps_as_weights_after_its_restart():
    visited, result = path(trainers.ScaledConjugateGradient(min_gradient=0), Bowl(1.0, 3.0), [1, 1], 3)
    gradient = np.array([2.0, 18.0])
    exact_line_search = (gradient @ gradient) / (gradient**2 @ [2, 18])
    np.testing.assert_allclose(visited[2], 1 - exact_line_search * gradient, atol=1e-6)
    assert result.loss < 1e-12


def test_leapfrog_steps_and_its_known_count_on_rosenbrock():
    dt = 0.5 * 1.001
    x1 = 1 - 0.5 * dt
    v1 = -0.5 - 2 * x1 * dt
    np.testing.assert_allclose(path(trainers.LeapFrog(), Bowl(1.0), [1], 2)[0], [1, x1, x1 + v1 * dt * 1.002])
    result = path(trainers.LeapFrog(), Rosenbrock(1, 1), [-1.2, 1], 1000)[1]
    np.testing.assert_allclose(result.weights, 1, atol=1e-4)
    assert 170 <= result.evaluations <= 200


def test_swarm_steps():
    visited, _ = path(trainers.ParticleSwarm(3, 0.8, 1.5, 0.4), Bowl(1.0, 2.0), [1, 1], 4)
    rng = generator(0, 0)
    x = rng.uniform(-1, 1, (3, 2))
    x[0], v = 1, np.zeros((3, 2))
    own = x.copy()
    for got in visited.reshape(5, 3, 2)[1:]:
        r1, r2 = rng.random((2, 3, 2))
        best = min(own, key=lambda w: w**2 @ [1, 4])
        v = np.clip(0.8 * v + 1.5 * r1 * (own - x) + 1.5 * r2 * (best - x), -0.4, 0.4)
        x = x + v
        own = np.where((x**2 @ [1, 4] < own**2 @ [1, 4])[:, None], x, own)
        np.testing.assert_allclose(got, x)


def bit_strings(weights):
    return ["".join(f"{round((w + 4) / 8 * (2**30 - 1)):030b}" for w in member) for member in weights]


def test_genetic_crossover_on_bit_strings():
    visited, _ = path(trainers.Genetic(10, mutation=0.0), Bowl(1.0, 2.0), [1, 1], 1)
    ranked = bit_strings(sorted(visited[:10], key=lambda w: w**2 @ [1, 4]))
    rng = generator(0, 0)
    rng.random((10, 2))
    for k, (first, second, crosses, *cuts) in enumerate(rng.random((5, 10)).T):
        mother, father = ranked[int(first * (2 if k < 4 else 8))], ranked[int(second * 8)]
        low, high = sorted(int(cut * 61) for cut in cuts)
        child = mother[:low] + father[low:high] + mother[high:] if crosses < 0.7 else mother
        assert bit_strings(visited[10:])[k] == child


def test_genetic_mutation_flips_its_share_of_bits():
    visited, _ = path(trainers.Genetic(1, mutation=0.05), Bowl(1.0, 2.0), [1, 1], 2000)
    bits = np.array([list(string) for string in bit_strings(visited)])
    flips = (bits[1:] != bits[:-1]).mean(axis=0)
    assert flips.mean() == pytest.approx(0.05, abs=0.002) and flips.min() > 0.03


def test_random_search_draws():
    visited, _ = path(trainers.RandomSearch(around_best=False), Bowl(1.0, 2.0), [1, 1], 3)
    np.testing.assert_allclose(visited[1:], generator(0, 0).uniform(-5, 5, (3, 2)))
    visited, _ = path(trainers.RandomSearch(), Bowl(1.0), [1], 20)
    for k, (u, shrink) in enumerate(generator(0, 0).random((20, 2)), 1):
        assert visited[k] == pytest.approx(min(visited[:k], key=abs) + (10 * u - 5) * 1e-3**shrink)


def test_annealing_steps():
    visited, _ = path(trainers.Annealing(temperature=2.0, cooling=0.9), Bowl(1.0), [1], 30)
    rng, w, step = generator(0, 0), 1.0, 0.5
    for k, got in enumerate(visited[1:]):
        trial = w + step * rng.standard_normal()
        assert got == pytest.approx(trial)
        accepted = rng.random() < np.exp(min(0, -np.log(trial**2 / w**2) / (2 * 0.9**k)))
        w, step = (trial, min(2.0, step * 1.2)) if accepted else (w, step / 1.2**0.25)


def test_cmaes_follows_the_library():
    from cmaes import CMA

    visited, _ = path(trainers.CMAES(), Bowl(1.0, 2.0), [1, 1], 3)
    strategy = CMA(np.ones(2), 0.5, seed=int(generator(0, 0).integers(2**32)))
    for generation in visited[1:].reshape(3, -1, 2):
        np.testing.assert_allclose(generation, [strategy.ask() for _ in generation])
        strategy.tell([(w, w**2 @ [1, 4]) for w in generation])
