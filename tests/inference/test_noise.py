"""Intervals for groups, uneven and drifting noise, counts and errors in x, against independent answers."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.linalg import fractional_matrix_power
from scipy.signal import lfilter

import punn
from punn import InputError, ProductUnitRegressor
from punn.data.dataset import dataset_of
from punn.data.replicates import independence

pytestmark = pytest.mark.filterwarnings("ignore::punn.FitWarning", "ignore::punn.errors.RangeWarning")

LINE = "a + b*x"
X = np.linspace(1, 10, 40)
DESIGN = sm.add_constant(X)


def shake(count=40, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def at(x):
    return pd.DataFrame({"x": np.atleast_1d(x)})


def fitted(x, y, form=LINE, given=None, **settings):
    return ProductUnitRegressor(form=form, **settings).fit(at(x), y, **(given or {}))


def noise_of(model):
    return model.model_.laws[0].noise


def said(model):
    return " ".join(model.summary().split())


def half_width(model, x, **options):
    low, high = model.predict_interval(at(x), **options)
    return (high - low) / 2


def test_even_independent_rows_keep_the_textbooks_numbers():
    y = 2 + 3 * X + shake(seed=1)
    model, textbook = fitted(X, y), sm.OLS(y, DESIGN).fit()
    np.testing.assert_allclose(model.parameters_[["low", "high"]], textbook.conf_int())
    band = textbook.get_prediction(DESIGN).summary_frame()[["obs_ci_lower", "obs_ci_upper"]]
    np.testing.assert_allclose(np.transpose(model.predict_interval(at(X))), band)
    assert "assume independent rows that scatter evenly, since the residuals show nothing else" in said(model)


def subjects(sizes, seed=0):
    rng = np.random.default_rng(seed)
    groups, x = np.arange(len(sizes)).repeat(sizes), np.concatenate([np.linspace(1, 10, size) for size in sizes])
    offsets, slopes = rng.normal(size=(2, len(sizes)))[:, groups]
    return x, 2 + offsets + (3 + 0.3 * slopes) * x + 0.3 * rng.normal(size=len(x)), groups


def test_equal_groups_give_the_t_interval_of_their_own_slopes():
    x, y, groups = subjects([8] * 6)
    slopes = [np.polyfit(x[groups == k], y[groups == k], 1)[0] for k in range(6)]
    found = fitted(x, y, given={"groups": groups}, loss="squared").parameters_.loc["b"]
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(slopes, 0).confidence_interval())


def test_equal_groups_agree_with_statsmodels_but_for_its_correction_for_the_rows():
    x, y, groups = subjects([8] * 6)
    theirs = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": groups}).cov_params()
    ours = fitted(x, y, given={"groups": groups}, loss="squared").covariance_
    np.testing.assert_allclose(ours, theirs * (48 - 2) / (48 - 1))


def test_unequal_groups_have_bell_and_mccaffreys_covariance_and_fewer_degrees_of_freedom():
    x, y, groups = subjects([3, 4, 30, 5, 10, 3])
    design = sm.add_constant(x)
    inverse = np.linalg.pinv(design)
    left = np.eye(len(x)) - design @ inverse
    owns = [groups == k for k in range(6)]
    parts = [inverse[:, own] @ fractional_matrix_power(left[own][:, own], -0.5) @ (left @ y)[own] for own in owns]
    model = fitted(x, y, given={"groups": groups}, loss="squared")
    np.testing.assert_allclose(model.covariance_, np.transpose(parts) @ parts)
    slope = model.parameters_.loc["b"]
    assert slope.high - slope.value > stats.t.ppf(0.975, 4) * slope.std_error


def test_a_parameter_of_one_subject_alone_keeps_its_ordinary_error():
    x, y, groups = subjects([8] * 6)
    frame, form = at(x).assign(who=groups), "a[who] + b[who]*x"
    plain, grouped = (ProductUnitRegressor(form=form, loss="squared").fit(frame, y, groups=g) for g in (None, groups))
    pd.testing.assert_frame_equal(plain.parameters_, grouped.parameters_)


def test_a_large_group_counts_for_its_size_in_the_effective_rows():
    groups = np.arange(41).repeat([160] + [1] * 40)
    rows = dataset_of(at(np.arange(200)), pd.DataFrame({"y": shake(41)[groups]}), groups=groups)
    assert 200 * independence(rows) == pytest.approx(10)  # the least; the mean size would give 41


def test_the_search_allows_for_groups_too():
    x, y, groups = subjects([8] * 8)
    plain, grouped = (fitted(x, y, None, {"groups": each}, loss="squared") for each in (None, groups))
    assert half_width(grouped, 9, kind="curve") > 1.5 * half_width(plain, 9, kind="curve")


def test_uneven_scatter_is_followed_by_the_bands_and_the_covariance():
    x = np.linspace(1, 10, 400)
    design, scatter = sm.add_constant(x), 0.3 * x
    y = 3 * x - 15 + scatter * shake(400)
    model, inverse = fitted(x, y), np.linalg.pinv(design)
    np.testing.assert_allclose(half_width(model, [2, 9]), 1.96 * 0.3 * np.array([2, 9]), rtol=0.2)
    np.testing.assert_allclose(model.parameters_.std_error, np.sqrt(inverse**2 @ scatter**2), rtol=0.1)
    np.testing.assert_allclose(model.parameters_.std_error, sm.OLS(y, design).fit(cov_type="HC3").bse, rtol=0.15)
    assert "allow for scatter that changes with 'x'" in said(model)


@pytest.mark.parametrize("form", [LINE, None])
def test_the_wide_end_of_uneven_scatter_is_not_taken_for_outliers(form):
    x = np.linspace(1, 10, 120)
    assert not len(fitted(x, 3 * x - 15 + 0.1 * np.exp(0.4 * x) * shake(120), form).outliers_)


def test_an_outlier_at_an_end_is_not_taken_for_uneven_scatter():
    assert fitted(X, 3 * X - 15 + shake(seed=1) + 30 * (X == 10)).outliers_.tolist() == [39]


def drift(rows, seed=0):
    return lfilter([1], [1, -0.7], shake(rows + 50, seed))[50:]


@pytest.mark.parametrize(("shuffled", "words"), [(True, "along 'x'"), (False, "drifts")])
def test_drift_gives_the_errors_of_the_true_covariance(shuffled, words):
    x, lags = np.linspace(1, 10, 2000), np.abs(np.subtract.outer(np.arange(2000), np.arange(2000)))
    order, inverse = np.argsort(shake(2000, 5) if shuffled else x), np.linalg.pinv(sm.add_constant(x))
    model = fitted(x[order], (3 * x - 15 + drift(2000))[order])
    true = np.sqrt(np.diag(inverse @ (0.7**lags / (1 - 0.7**2)) @ inverse.T))
    np.testing.assert_allclose(model.parameters_.std_error, true, rtol=0.25)
    assert noise_of(model).drift.correlation == pytest.approx(0.7, abs=0.05)
    assert words in said(model)


def test_one_random_walk_seldom_seems_to_depend_on_another():
    walks = (np.random.default_rng(seed).normal(size=(2, 60)).cumsum(axis=1) for seed in range(60))
    slopes = [fitted(x, y, holdout=0).parameters_.loc["b"] for x, y in walks]
    assert np.mean([each.low < 0 < each.high for each in slopes]) >= 0.85


def test_a_table_that_is_sorted_by_its_target_does_not_drift():
    x, y = shake(200, 1), shake(200, 1) + 2 * shake(200, 2)
    assert "from row to row" not in said(fitted(x[np.argsort(y)], np.sort(y)))


def test_bars_that_are_worked_out_from_the_target_are_no_drift():
    counts = [np.random.default_rng(seed).poisson(90 * np.exp(-X / 3)) for seed in range(10)]
    fits = [fitted(X, y, "decay", {"sigma": np.sqrt(np.maximum(y, 1))}, holdout=0) for y in counts]
    assert sum(bool(noise_of(each).drift) for each in fits) <= 2


def test_a_random_walks_excursions_are_not_uneven_scatter():
    assert sum(bool(noise_of(fitted(X, shake(seed=seed).cumsum(), holdout=0)).uneven) for seed in range(20)) <= 3


def test_a_named_loss_keeps_the_textbooks_numbers_and_says_what_they_ignore():
    y = 3 * X - 15 + drift(40).cumsum()
    model = fitted(X, y, loss="squared")
    np.testing.assert_allclose(model.parameters_.std_error, sm.OLS(y, DESIGN).fit().bse)
    assert "But the residuals show noise that drifts" in said(model)


def decays(heterogeneity=1e-9, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.gamma(60 * np.exp(-0.45 * X) / heterogeneity, heterogeneity))


@pytest.mark.parametrize("loss", ["poisson", "auto"])
def test_counts_agree_with_statsmodels(loss):
    model, glm = fitted(X, decays(), "exp(a + b*x)", loss=loss), sm.GLM(decays(), DESIGN, sm.families.Poisson()).fit()
    np.testing.assert_allclose(model.parameters_[["value", "std_error"]].T, [glm.params, glm.bse], rtol=1e-5)
    assert noise_of(model).dispersion.deviance == pytest.approx(glm.deviance)


@pytest.mark.filterwarnings("ignore:The Identity link")
def test_a_line_through_counts_agrees_with_statsmodels():
    y = np.random.default_rng(0).poisson(0.2 + 1.5 * X)
    glm = sm.GLM(y, DESIGN, sm.families.Poisson(sm.families.links.Identity())).fit(tol=1e-13)
    found = fitted(X, y, loss="poisson").parameters_
    np.testing.assert_allclose(found[["value", "std_error"]].T, [glm.params, glm.bse], rtol=1e-5)


def test_overdispersed_counts_get_the_errors_of_quasi_likelihood():
    y = np.random.default_rng(3).negative_binomial(60 * np.exp(-0.2 * X) / 4, 1 / 5)
    model = fitted(X, y, "exp(a + b*x)", loss="poisson")
    glm = sm.GLM(y, DESIGN, sm.families.Poisson()).fit(scale="X2")
    np.testing.assert_allclose(model.parameters_.std_error, glm.bse, rtol=1e-5)
    assert "allow for overdispersion" in said(model)


def test_overdispersion_shows_in_sparse_counts():
    x = np.linspace(0, 1, 400)
    y = np.random.default_rng(0).negative_binomial(0.1, 0.1 / (0.1 + np.exp(x - 1.2)))
    glm = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(scale="X2")
    dispersion = noise_of(fitted(x, y, "exp(a + b*x)", loss="poisson")).dispersion
    assert dispersion.is_excessive
    assert dispersion.ratio == pytest.approx(glm.scale, rel=0.05)


def test_the_size_of_equal_weights_is_no_overdispersion():
    plain, weighted = (fitted(X, decays(), "decay", {"sample_weight": w}, loss="poisson") for w in (None, X * 0 + 100))
    assert "overdispersion" not in said(weighted)
    np.testing.assert_allclose(weighted.parameters_.std_error, plain.parameters_.std_error, rtol=0.2)


DOSES, DEAD = np.array([0, 1, 2, 4, 8, 16, 32.0]), np.array([0, 2, 5, 14, 20, 24, 25])


def test_a_control_with_no_deaths_does_not_pin_the_baseline_down():
    found = fitted(DOSES, DEAD, "dose-response", {"trials": 30}).parameters_
    assert found.high["y0"] == pytest.approx(1 - np.exp(-3.841 / 2 / 30), rel=0.1)
    assert found.value["n"] > 0


def test_a_death_that_the_form_rules_out_is_refused():
    with pytest.raises(InputError, match="is 0 at x = 0"):
        fitted(DOSES, DEAD + 1, "1/(1 + (m/x)^n)", {"trials": 30})


@pytest.mark.parametrize("seed", range(12))
def test_a_line_through_zeros_and_ones_reaches_its_bounded_optimum(seed):
    y = 1 * (np.random.default_rng(seed).random(40) < 1 / (1 + np.exp(5 - X)))

    def deviance(ends):
        return -2 * stats.bernoulli.logpmf(y, np.linspace(*ends, 40)).sum()

    best = optimize.minimize(deviance, [0.3, 0.7], bounds=[(1e-9, 1 - 1e-9)] * 2).fun
    assert noise_of(fitted(X, y)).dispersion.deviance == pytest.approx(best, abs=0.1)


def test_the_search_finds_a_logistic_regression_in_few_rows_with_a_repeat():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 5, (50, 2)), columns=["a", "b"])
    frame["y"] = 1 * (rng.random(50) < 1 / (1 + np.exp(-2 * (frame.a - frame.b))))
    frame = frame.iloc[[0, *range(50)]]
    glm = sm.GLM(frame.y, sm.add_constant(frame[["a", "b"]]), sm.families.Binomial()).fit()
    model = ProductUnitRegressor().fit(frame[["a", "b"]], frame.y)
    assert noise_of(model).dispersion.deviance < glm.deviance + 1


def test_a_rate_with_its_exposure_as_weight_is_a_count():
    exposure = np.random.default_rng(1).uniform(1e4, 1e5, 40)
    cases = np.random.default_rng(0).poisson(exposure * 1e-4 * np.exp(0.2 * X))
    model = fitted(X, cases / exposure, "exp(a + b*x)", {"sample_weight": exposure}, loss="poisson")
    glm = sm.GLM(cases, DESIGN, sm.families.Poisson(), exposure=exposure).fit()
    np.testing.assert_allclose(model.parameters_[["value", "std_error"]].T, [glm.params, glm.bse], rtol=1e-5)


@pytest.mark.parametrize("how", ["trials", "weights", "one each"])
def test_shares_agree_with_statsmodels(how):
    rng = np.random.default_rng(0)
    trials = np.ones(40, int) if how == "one each" else rng.integers(10, 40, 40)
    dead = rng.binomial(trials, 1 / (1 + np.exp(5 - X)))
    y, given = (dead, {"trials": trials}) if how == "trials" else (dead / trials, {"sample_weight": trials})
    found = fitted(X, y, "1/(1 + exp(-(a + b*x)))", given).parameters_
    glm = sm.GLM(np.column_stack([dead, trials - dead]), DESIGN, sm.families.Binomial()).fit(tol=1e-13)
    np.testing.assert_allclose(found[["value", "std_error"]].T, [glm.params, glm.bse], rtol=1e-5)


def test_a_counts_profile_interval_ends_where_the_deviance_has_risen_by_chi_squared():
    x, y = np.arange(6.0), np.array([9, 4, 3, 0, 1, 0])
    tau = fitted(x, y, "A*exp(-x/tau)", loss="poisson").parameters_.loc["tau"]

    def deviance(tau):
        return -2 * stats.poisson.logpmf(y, y.sum() * np.exp(-x / tau) / np.exp(-x / tau).sum()).sum()

    assert [deviance(end) - deviance(tau.value) for end in (tau.low, tau.high)] == pytest.approx([3.841] * 2, abs=0.01)


def test_the_search_finds_a_decay_in_counts():
    model = fitted(X, decays(), None, loss="poisson")
    assert model.model_.laws[0].curve == "decay"
    assert model.parameters_.low["k"] < 0.45 < model.parameters_.high["k"]
    assert model.predict_interval(at(X))[0].min() == 0


def test_the_search_finds_a_share_in_two_inputs():
    a, b = np.random.default_rng(0).uniform(0, 4, (2, 200))
    chances = 1 / (1 + np.exp(1 - 2 * a + b))
    dead = np.random.default_rng(1).binomial(30, chances)
    frame = pd.DataFrame({"a": a, "b": b})
    assert np.abs(ProductUnitRegressor().fit(frame, dead, trials=30).predict(frame) - chances).max() < 0.05


def test_errors_in_x_agree_with_a_fit_of_every_true_input():
    rng, true = np.random.default_rng(0), np.linspace(0.5, 8, 15)
    x_bars, y_bars = rng.uniform(0.05, 0.3, 15), np.full(15, 0.1)
    x, y = rng.normal(true, x_bars), rng.normal(9 * np.exp(-0.4 * true), y_bars)
    given = {"sigma": y_bars, "input_sigma": {"x": x_bars}}
    found = fitted(x, y, "A*exp(-k*x)", given, absolute_sigma=True).parameters_

    def distances(p):
        return np.concatenate([(p[0] * np.exp(-p[1] * p[2:]) - y) / y_bars, (p[2:] - x) / x_bars])

    full = optimize.least_squares(distances, [9, 0.4, *x], xtol=1e-14, ftol=1e-14)
    errors = np.sqrt(np.diag(np.linalg.inv(full.jac.T @ full.jac)))
    np.testing.assert_allclose(found[["value", "std_error"]].T, [full.x[:2], errors[:2]], rtol=1e-5)


def test_the_search_chooses_by_the_distances():
    def curve(seed):
        rng = np.random.default_rng(seed)
        bars, true = rng.choice([0.05, 0.2, 0.6], 30), np.linspace(1, 10, 30)
        given = {"sigma": np.full(30, 0.3), "input_sigma": {"x": bars}}
        return (
            fitted(rng.normal(true, bars), rng.normal(5 + 3 * true, 0.3), None, given, holdout=0).model_.laws[0].curve
        )

    assert {*map(curve, range(8))} == {"line"}


def test_errors_in_x_alone_do_not_flatten_a_slope():
    true = np.linspace(0, 10, 1000)
    x, y = true + 1.2 * shake(1000, 1), 3 * true + 1 + 2 * shake(1000, 2)
    model = fitted(x, y, given={"input_sigma": {"x": 1.2}})
    assert np.diff(model.predict(at([2, 8]))) / 6 == pytest.approx(3, abs=0.1)  # least squares gives 2.55
    assert model.model_.laws[0].scatter == pytest.approx(2, rel=0.25)


def test_input_bars_far_larger_than_the_misses_are_warned_of():
    assert "as the error bars say" in fitted(X, 3 * X + shake(), given={"input_sigma": {"x": 5}}).warnings_[0]


PUBLISHED = {
    "rotenone": (
        ["--form", "1/(1 + (LD50/dose)^n)", "--loss", "binomial", "--trials", "total"],
        {"LD50": (4.8289, 0.2496), "n": (3.1035, 0.3877)},
        "1.4241",
    ),
    "doctors": (
        ["--form", "person_years*rate[age]*exp(b*smoke)", "--loss", "poisson"],
        {"b": (0.35454, 0.10737)},
        "12.132",
    ),
    "pearson_york": (
        ["--form", "line", "--sigma", "y_err", "--input-sigma", "x=x_err", "--absolute-sigma"],
        {"intercept": (5.47991, 0.29497), "slope": (-0.480533, 0.057985)},
        "χ² = 11.87",
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_answers(name, shared_data, punn_cli):
    options, answers, misfit = PUBLISHED[name]
    result = json.loads(punn_cli("fit", shared_data / "measured" / f"{name}.csv", *options, "--json")[1])
    for parameter, wanted in answers.items():
        found = result["parameters"][parameter]
        assert (found["value"], found["std_error"]) == pytest.approx(wanted, rel=2e-4)
    assert misfit in " ".join(result["notes"])


FORMS = ["a + b*x", "a + b*x + c*x^2"]


def test_known_bars_compare_forms_by_chi_squared_and_aic():
    x = np.arange(5.0)
    y = 1 + x + 0.1 * x**2 + 0.1 * shake(5)
    found = fitted(x, y, FORMS, {"sigma": np.full(5, 0.1)}, absolute_sigma=True).candidates_
    misses = [np.polyval(np.polyfit(x, y, degree), x) - y for degree in (1, 2)]
    deviances = np.array([-2 * stats.norm.logpdf(each, scale=0.1).sum() for each in misses])
    assert found.chosen.tolist() == [False, True]
    np.testing.assert_allclose(found.aic, deviances + np.array([4, 6]))
    assert found.p.iloc[1] == pytest.approx(stats.chi2.sf(deviances[0] - deviances[1], 1))


def test_counts_compare_forms_by_deviance_and_aic():
    found = fitted(X, decays(), [f"exp({each})" for each in FORMS], loss="poisson").candidates_
    glms = [sm.GLM(decays(), np.vander(X, count), sm.families.Poisson()).fit() for count in (2, 3)]
    np.testing.assert_allclose(found[["rss", "aic"]], [[each.deviance, each.aic] for each in glms])


def test_groups_compare_forms_by_the_robust_error_of_the_added_parameter():
    x, y, groups = subjects([8] * 6)
    y = y + 0.2 * shake(6)[groups] * (x - 5.5) ** 2
    bends = [np.polyfit(x[groups == k], y[groups == k], 2)[0] for k in range(6)]
    found = fitted(x, y, FORMS, {"groups": groups}, loss="squared").candidates_
    assert found.p.iloc[1] == pytest.approx(stats.ttest_1samp(bends, 0).pvalue)


def test_a_drift_is_no_clear_evidence_of_a_bend():
    y = 3 * X - 15 + shake(seed=3).cumsum()
    assert fitted(X, y, FORMS, loss="squared").candidates_.p.iloc[1] < 0.01
    assert fitted(X, y, FORMS).candidates_.p.iloc[1] > 0.05


@pytest.fixture(scope="module")
def calibration():
    x = np.geomspace(1, 100, 12)
    bars = 0.05 + 0.04 * x
    return fitted(x, 2 * x + bars * shake(12), given={"sigma": bars}, absolute_sigma=True)


def test_solving_takes_the_scatter_at_the_reading(calibration):
    expected, given = (calibration.solve([4, 180], "x", sigma=each) for each in (None, [0.13, 3.65]))
    np.testing.assert_allclose(expected.high - expected.low, given.high - given.low, rtol=0.03)
    assert (given.high - given.low)[1] > 1.96 * 3.65


def test_the_error_bar_of_a_reading_is_taken_as_it_is_after_an_unweighted_fit():
    model = fitted(X, 2 + 3 * X + 0.01 * shake(seed=1))
    assert half_width(model, 5, sigma=2.0) == pytest.approx(2 * stats.t.ppf(0.975, 38), rel=1e-4)


def test_the_noise_survives_saving(calibration, tmp_path):
    x, y, groups = subjects([3, 4, 30, 5, 10, 3])
    drifting = fitted(X, 3 * X - 15 + X * drift(40))
    for model in (calibration, drifting, fitted(x, y, given={"groups": groups}), fitted(X, decays(3), "decay")):
        punn.save(model, tmp_path / "model.json")
        loaded = punn.load(tmp_path / "model.json")
        assert loaded.model_.laws == model.model_.laws
        np.testing.assert_array_equal(loaded.predict_interval(at(X)), model.predict_interval(at(X)))


def test_the_command_line_takes_the_trials_and_bars_of_new_rows(punn_cli):
    dead = np.random.default_rng(0).binomial(40, X / 11)
    at(X).assign(total=40, dead=dead).to_csv("fit.csv", index=False)
    pd.DataFrame({"x": 5.5, "total": [10, 1000], "dead": [5, 500], "bar": 0.2}).to_csv("new.csv", index=False)
    assert punn_cli("fit", "fit.csv", "--form", LINE, "--trials", "total", "--out", "model.json")[0] == 0

    def table(*options):
        return pd.read_csv(io.StringIO(punn_cli("predict", "model.json", "new.csv", *options)[1]))

    assert table("--interval").eval("dead_high - dead_low").tolist() == pytest.approx([0.62, 0.075], rel=0.1)
    assert table("--interval", "--sigma", "bar").eval("dead_high - dead_low")[1] == pytest.approx(0.784, rel=0.01)
    assert table("--solve", "x").x_solved.tolist() == pytest.approx([5.5, 5.5], rel=0.05)


def test_one_number_of_trials_holds_for_new_rows_too(punn_cli):
    at(X).assign(dead=np.random.default_rng(0).binomial(40, X / 11)).to_csv("fit.csv", index=False)
    assert "dead / 40 = " in punn_cli("fit", "fit.csv", "--form", LINE, "--trials", "40", "--out", "model.json")[1]
    solved = pd.read_csv(io.StringIO(punn_cli("predict", "model.json", "fit.csv", "--solve", "x")[1]))
    assert (solved.x_solved - solved.x).abs().mean() < 1


def test_counts_are_refused_where_the_model_has_shares():
    with pytest.raises(InputError, match="give shares"):
        fitted(DOSES, DEAD, "hill", {"trials": 30}).score(at(DOSES), DEAD)


@pytest.fixture(scope="module")
def weak_slope():
    model = fitted(X, 5 + 0.06 * X + shake(seed=1), loss="squared")
    slope = model.parameters_.loc["b"]
    assert slope.low < 0 < slope.value
    return model, slope


def test_a_half_life_is_open_when_its_rate_may_be_zero(weak_slope):
    model, rate = weak_slope
    assert model.derive("ln(2)/b")[["low", "high"]].tolist() == [pytest.approx(np.log(2) / rate.high), np.inf]


def test_a_derived_value_keeps_its_shape(weak_slope):
    model, b = weak_slope
    shapes = {"b^2": (0, b.high**2), "sqrt(b)": (0, b.high**0.5), "log(b)": (-np.inf, np.log(b.high))}
    for quantity, ends in (shapes | {"sin(b)/b": (np.sinc(b.high / np.pi), 1)}).items():
        assert model.derive(quantity)[["low", "high"]].tolist() == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize("slope", [0.06, 0.2, 3])
def test_a_ratio_has_fiellers_interval(slope):
    model = fitted(X, 5 + slope * X + shake(seed=1), loss="squared")
    (a, b), spread = model.parameters_.value, model.covariance_.to_numpy() * stats.t.ppf(0.975, 38) ** 2
    roots = np.sort(np.roots([b**2 - spread[1, 1], -2 * (a * b - spread[0, 1]), a**2 - spread[0, 0]]))
    ends = roots if b**2 > spread[1, 1] else [roots[1], np.inf]
    assert model.derive("a/b")[["low", "high"]].tolist() == pytest.approx(ends, rel=1e-5)


@pytest.mark.parametrize(
    ("y", "settings", "given", "message"),
    [
        (X - 3, {"loss": "poisson"}, {}, "is for counts"),
        (X, {"loss": "binomial"}, {}, "give trials"),
        (X, {}, {"trials": 5}, "must lie from 0 to"),
        (X / 20, {}, {"trials": 5}, "holds shares"),
        (X // 1, {}, {"trials": 10.5}, "no whole number"),
        (X // 1, {"loss": "poisson"}, {"trials": 10}, "go with the loss 'binomial'"),
        (X // 1, {}, {"trials": 10, "sigma": X}, "cannot go with weights"),
        (X // 1, {"loss": "poisson"}, {"sigma": X}, "takes no sigma"),
        (X, {}, {"input_sigma": {"z": X}}, "numeric input"),
        (X, {}, {"input_sigma": {"x": -X}}, "must not be negative"),
        (X, {}, {"input_sigma": X}, "names the inputs"),
        (X, {"loss": "log"}, {"input_sigma": {"x": 0.1}}, "needs least squares"),
    ],
    ids=range(12),
)
def test_noise_that_cannot_be_is_refused(y, settings, given, message):
    with pytest.raises(InputError, match=message):
        fitted(X, y, given=given, **settings)
