"""The choice of a formula on small tables, and how it is scored."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge, Ridge

from punn import MLPRegressor, ProductUnitRegressor
from punn.data import splits
from punn.data.dataset import dataset_of
from punn.data.replicates import independence, one_row_a_setting
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice.shrunken import ridge, shrunken
from punn.fitting.validation import folds_of
from punn.inference.residuals import predictions_of

LEAST_SQUARES = NoiseChoice(("absolute",), "squared")

pytestmark = pytest.mark.filterwarnings("ignore::punn.FitWarning", "ignore::punn.errors.RangeWarning")


def table(X, y, **options):
    return dataset_of(pd.DataFrame(X).add_prefix("x"), pd.DataFrame({"y": y}), **options).for_target(0)


def test_a_shrunken_fit_is_ridge_regression_at_the_likeliest_penalty():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 3))
    X, y = X - X.mean(axis=0), X @ [1, -0.5, 0] + rng.normal(size=25)
    slopes, intercept, worth = ridge(X, y, np.ones(25))
    penalty, peer = (X.T @ (y - intercept - X @ slopes) / slopes)[0], BayesianRidge().fit(X, y)
    np.testing.assert_allclose(slopes, Ridge(penalty).fit(X, y).coef_)
    assert penalty == pytest.approx(peer.lambda_ / peer.alpha_, rel=0.3)  # the step of its grid
    assert worth == pytest.approx(np.trace(X @ np.linalg.solve(X.T @ X + penalty * np.eye(3), X.T)))


def test_every_shrunken_fit_predicts_the_mean_on_average():
    rng = np.random.default_rng(0)
    data = table(X := np.exp(rng.normal(size=(40, 2))), X[:, 0] * np.exp(rng.normal(size=40)))
    means = [predictions_of(each.draft, data).mean() for each in shrunken(data, [0, 1], LEAST_SQUARES, ())]
    assert means == pytest.approx([data.y.mean()] * 9)


@pytest.mark.parametrize("x", [np.linspace(1990, 2020, 40), np.linspace(1e-3, 1, 40)], ids=["narrow", "from zero"])
def test_no_logarithm_is_taken_where_it_says_nothing_or_a_few_rows_would_rule(x):
    data = table(np.column_stack([x, x[::-1]]), np.linspace(1, 9, 40))
    assert not [each for each in shrunken(data, [0, 1], LEAST_SQUARES, ()) if "power law" in each.title]


def test_replicates_are_one_setting():
    X, y = np.arange(12.0).repeat(3)[:, None], np.arange(36.0)
    data = table(X, y)
    assert one_row_a_setting(data).y.tolist() == list(range(1, 36, 3))
    for rows, held in [
        *splits.folds(data, 4, np.random.default_rng(0)),
        splits.across_the_target(data, 6, np.random.default_rng(0)),
    ]:
        assert len(held)
        assert not np.intersect1d(X[rows], X[held]).size


def test_a_group_is_held_out_whole_and_is_worth_less_than_its_rows():
    rng, groups = np.random.default_rng(0), np.arange(20).repeat(5)
    data = table(rng.random((100, 1)), rng.normal(size=20)[groups], groups=groups)
    assert independence(data) == pytest.approx(1 / 5)
    assert all(not np.intersect1d(groups[a], groups[b]).size for a, b in splits.folds(data, 4, rng))


def test_groups_show_that_a_fit_only_knows_its_subjects():
    rng, subjects = np.random.default_rng(0), np.arange(10).repeat(6)
    X, y = rng.uniform(1, 5, (10, 3))[subjects] + rng.normal(0, 1e-3, (60, 3)), rng.normal(size=10)[subjects]
    assert ProductUnitRegressor().fit(X, y, groups=subjects).scores_["held_out_r2"] < 0.1


def test_a_small_table_is_scored_on_every_row_unless_a_share_is_asked_for():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(1, 5, (20, 1)), rng.normal(size=20)
    scores = ProductUnitRegressor().fit(X, y + 3 * X[:, 0]).scores_
    assert (scores["held_out_rows"], scores["held_out_folds"]) == (20, 4)
    assert scores["rmse"] < scores["held_out_rmse"] < 1.5
    assert 0.05 < scores["held_out_rmse_std_error"] < 0.4
    assert ProductUnitRegressor(holdout=0.25).fit(X, y).scores_["held_out_rows"] == 5


def test_many_weak_inputs_go_to_a_shrunken_rival():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(340, 15))
    y = X.sum(axis=1) + 2 * rng.normal(size=340)
    model = ProductUnitRegressor().fit(X[:40], y[:40])
    assert "shrunken" in model.summary()
    assert model.score(X[40:], y[40:]) > 0.5


def replicated_noise(rng):
    return rng.uniform(1, 5, (12, 3)).repeat(5, axis=0), 10 + rng.normal(size=12).repeat(5) + rng.normal(0, 0.1, 60)


def skewed_noise(rng):
    return rng.uniform(1, 5, (60, 3)), np.exp(rng.normal(size=60))


@pytest.mark.parametrize("noise", [replicated_noise, skewed_noise])
def test_noise_gives_its_mean(noise):
    X, y = noise(np.random.default_rng(0))
    assert ProductUnitRegressor().fit(X, y).parameters_.value.tolist() == pytest.approx([y.mean()], rel=1e-6)


def test_wild_cells_do_not_hide_a_law():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (60, 2))
    y = X.prod(axis=1) + rng.normal(0, 0.05, 60)
    y[[7, 30]] = -999
    model = ProductUnitRegressor().fit(X, y)
    assert model.formula_.endswith("x0*x1")
    assert sorted(model.outliers_) == [7, 30]


@pytest.mark.parametrize("seed", range(8))
def test_three_wild_cells_in_36_do_not_hide_a_curve(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(1, 5, (2, 36))
    clean = 9 * a / (2 + a) if seed % 2 else a * b + 3 * b
    y = clean + 0.02 * clean.std() * rng.normal(size=36)
    y[:3] = -999 if seed < 6 else 10 * y[:3]
    X = np.column_stack([a, b])
    assert np.std(ProductUnitRegressor().fit(X, y).predict(X) - clean) < 0.03 * clean.std()


def test_a_mostly_zero_target_is_fitted_by_its_mean():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (300, 2))
    y = (rng.random(300) < 0.2) * X[:, 0] * rng.exponential(4, 300)
    model = ProductUnitRegressor().fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)
    assert not len(model.outliers_)


def test_a_pattern_in_the_misses_is_said():
    x = np.linspace(1, 5, 60)[:, None]
    assert "pattern along 'x0'" in ProductUnitRegressor(form="a + b*x0").fit(x, x[:, 0] ** 3).summary()
    assert "an approximation" in ProductUnitRegressor(n_units=1).fit(x, np.sin(x[:, 0])).summary()


def test_a_network_copes_with_irrelevant_inputs():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (500, 25))
    y = np.sin(3 * X[:, 3]) + 2 * X[:, 17] ** 2 + rng.normal(0, 0.1, 500)
    assert MLPRegressor().fit(X[:210], y[:210]).score(X[210:], y[210:]) > 0.95


def test_the_command_line_validates_by_group(punn_cli):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"batch": np.arange(3).repeat(8), "x": rng.uniform(1, 5, 24)})
    rows.assign(y=2 * rows.x + rows.batch / 10).to_csv("batches.csv", index=False)
    result = json.loads(punn_cli("fit", "batches.csv", "--group", "batch", "--json")[1])
    assert (result["scores"]["held_out_folds"], list(result["variables"])) == (3, ["x"])


@pytest.mark.parametrize("rows", [30, 300])
def test_each_listed_formula_has_its_own_error(rows):
    rng = np.random.default_rng(0)
    X = np.exp(rng.uniform(0, 6, (rows, 2)))
    y = X[:, 0] ** 1.5 / np.sqrt(X[:, 1]) * np.exp(0.01 * rng.normal(size=rows))
    model = ProductUnitRegressor().fit(X, y)
    assert len(model.candidates_) > 1
    for listed in model.candidates_.itertuples():
        ratios = np.maximum(model.with_candidate(listed.terms).predict(X) / y, 1e-3)
        own = np.sqrt(np.mean(np.log(np.delete(ratios, model.outliers_.astype(int))) ** 2))
        assert listed.train_error == pytest.approx(own, rel=1e-6)
        assert listed.validation_error > 0.9 * own


def test_a_listed_error_is_that_of_the_formula_fitted_without_each_fold():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 24)
    y = 7 + 3 * x + rng.normal(0, 0.2, 24)
    chosen = ProductUnitRegressor(loss="squared").fit(x[:, None], y).candidates_.query("chosen").iloc[0]
    misses = [np.polyval(np.polyfit(x[a], y[a], 1), x[b]) - y[b] for a, b in folds_of(table(x[:, None], y), 0)]
    assert chosen.validation_error == pytest.approx(np.sqrt(np.mean(np.concatenate(misses) ** 2)), rel=1e-3)
