"""The score, against textbook likelihoods and worked cases."""

from math import log

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from punn.data.dataset import dataset_of
from punn.data.extremes import isolated_rows
from punn.data.replicates import serial_independence
from punn.evidence.noise import NoiseChoice
from punn.evidence.score import Scorer, price_of_constants

X = np.linspace(1, 5, 32)
SHAKE = np.random.default_rng(0).normal(size=32)


def table(x, y):
    return dataset_of(pd.DataFrame({"x": x}), pd.DataFrame({"y": y})).for_target(0)


def scorer(x, y, independence=1.0):
    return Scorer.of(table(x, y), NoiseChoice.named("auto", None, y, "y"), independence)


def test_misfits_are_the_normal_and_the_log_normal_likelihoods():
    curve = 3 * X**2
    y = curve * np.exp(0.1 * SHAKE)
    score = scorer(X, y)
    absolute, relative = score(curve, "absolute", 2), score(curve, "relative", 2)
    normal = stats.norm(curve, np.sqrt(np.mean((y - curve) ** 2))).logpdf(y).sum()
    log_normal = stats.lognorm(np.sqrt(np.mean((0.1 * SHAKE) ** 2)), scale=curve).logpdf(y).sum()
    assert absolute.misfit - relative.misfit == pytest.approx(-2 * (normal - log_normal))


@pytest.mark.parametrize("unexplained", [1e-6, 1e-3, 0.05])
def test_slopes_cost_the_logarithm_of_the_f_statistic(unexplained):
    rows, slopes = 40, 3
    left = unexplained / (rows - slopes - 1)
    f = (1 - unexplained) / slopes / left
    marginal = (rows - 1) * log(left) + slopes * log(f)
    expected = marginal - (rows - 1) * log(unexplained / rows) - log(unexplained)
    assert price_of_constants(slopes + 1, rows, unexplained) == pytest.approx(expected)


def test_a_useless_constant_costs_at_least_what_aic_asks():
    assert np.diff(price_of_constants([2, 3, 4], 100, 0.999)) == pytest.approx([2, 2])


def test_no_formula_has_as_many_constants_as_rows():
    assert price_of_constants(5, 5, 0.1) == np.inf


def test_rows_that_are_not_independent_count_for_less():
    y = X + 0.1 * SHAKE
    assert scorer(X, y, 0.25)(X, "absolute", 2).misfit == pytest.approx(scorer(X, y)(X, "absolute", 2).misfit / 4)


@pytest.mark.parametrize(
    ("decades", "is_product", "price"), [(0.5, False, 6.5), (0.5, True, 4.5), (2, False, 2), (4, True, 0)]
)
def test_relative_noise_is_cheaper_over_decades_and_about_a_product(decades, is_product, price):
    y = np.geomspace(1, 10**decades, 32)
    misses = 0.01 * np.sign(SHAKE)
    score = scorer(X, y)(y * np.exp(misses), "relative", 2, is_product=is_product)
    assert score.price - price_of_constants(2, 32, 1e-4 / np.log(y).var()) == pytest.approx(price)


@pytest.mark.parametrize(("growth", "error"), [(0.0, "absolute"), (0.7, "absolute"), (1.0, "relative")])
def test_noise_is_relative_only_if_it_grows_nearly_in_proportion(growth, error):
    curve = np.geomspace(1, 30, 400)
    score = scorer(curve, curve + 0.05 * curve**growth * np.random.default_rng(0).normal(size=400))
    assert min(["absolute", "relative"], key=lambda each: score(curve, each, 2).total) == error


def test_outliers_are_listed_with_the_worst_first():
    y = X + 0.01 * SHAKE
    y[[3, 20]] += [2, -9]
    score = scorer(X, y)(X, "absolute", 2)
    assert score.outliers == (20, 3)
    assert score.scale == pytest.approx(0.01 * np.sqrt(np.mean(np.delete(SHAKE, [3, 20]) ** 2)))


def test_normal_noise_has_no_outliers():
    noises = np.random.default_rng(1).normal(0, 0.3, (200, 32))
    assert np.mean([bool(scorer(X, X + each)(X, "absolute", 2).outliers) for each in noises]) < 0.02


def test_no_more_than_one_row_in_eight_is_an_outlier():
    y = X + 0.01 * SHAKE
    y[::4] += 3 ** np.arange(8)
    assert len(scorer(X, y)(X, "absolute", 2).outliers) <= 4


def test_a_row_with_a_slipped_input_needs_no_pointing_out():
    y, slipped = X + 0.01 * SHAKE, X.copy()
    y[5], slipped[5] = y[5] + 3, 100 * X[5]
    ordinary, suspect = (scorer(x, y)(X, "absolute", 2) for x in (X, slipped))
    assert ordinary.price - suspect.price == pytest.approx(7 + 2 * log(32))


def test_a_long_tail_is_no_slip_of_the_pen():
    assert not isolated_rows(np.geomspace(1, 1e4, 32)[:, None]).any()


def test_tight_replicates_do_not_make_a_curve_through_their_means_credible():
    x, means = np.arange(4.0).repeat(8), np.array([10.0, 12.5, 9.0, 11.0]).repeat(8)
    score = scorer(x, y := means + 0.01 * SHAKE)
    constant, parabola = (np.polyval(np.polyfit(x, y, degree), x) for degree in (0, 2))
    assert score(constant, "absolute", 1).total < score(parabola, "absolute", 3).total
    assert score(constant, "absolute", 1).misfit < scorer(X, y)(constant, "absolute", 1).misfit - 100


def test_settings_that_scatter_only_as_their_replicates_do_are_seldom_thought_to_scatter_more():
    x = np.arange(8.0).repeat(4)
    noises = np.random.default_rng(1).normal(0, 0.3, (100, 32))
    same = [
        scorer(x, x + each)(x, "absolute", 2).misfit == scorer(X, x + each)(x, "absolute", 2).misfit for each in noises
    ]
    assert np.mean(same) > 0.95


def test_smooth_misses_are_worth_fewer_rows_than_rough_ones():
    x = np.random.default_rng(0).uniform(0, 6, 200)
    rows = table(x, x)
    assert serial_independence(rows, np.random.default_rng(1).normal(size=200)) == 1
    assert serial_independence(rows, np.sin(x)) == pytest.approx(10 / 200)


def test_precise_misses_that_are_alike_are_worth_the_fewest_rows():
    x = np.linspace(0, 6, 200)
    rows, misses = table(x, x), np.sin(x) + 0.5 * np.random.default_rng(0).normal(size=200)
    assert 0.3 < serial_independence(rows, misses) < 1
    assert serial_independence(rows, misses, is_precise=True) == pytest.approx(10 / 200)
