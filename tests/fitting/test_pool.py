"""What wins the pool on tables such as people measure, how it prints, and what is said of it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.special import j0

import punn
from punn import ProductUnitRegressor

pytestmark = pytest.mark.filterwarnings("ignore::punn.FitWarning", "ignore::punn.errors.RangeWarning")

LAW = "looks like a law"
DOSES = np.geomspace(0.1, 1000, 9).repeat(3)


def shake(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def fitted(x, y, **settings):
    return ProductUnitRegressor(**settings).fit(pd.DataFrame(x if isinstance(x, dict) else {"x": x}), y)


def said(model):
    return " ".join(model.summary().split())


def curve_of(model):
    return model.model_.laws[0].curve


@pytest.mark.parametrize(
    ("name", "x", "law"),
    [
        ("reciprocal", np.linspace(1, 9, 24), lambda x: 3 + 12 / x),
        ("michaelis-menten", np.geomspace(1, 128, 8), lambda x: 50 * x / (9 + x)),
        ("inhibition", DOSES, lambda x: 100 / (1 + (x / 13.6) ** 1.97)),
        ("weibull", DOSES, lambda x: 10 + 90 * np.exp(-((x / 20) ** 0.7))),
        ("hormesis", DOSES, lambda x: 5 + (50 + 9 * x) / (1 + (x / 8) ** 2.3)),
        ("ricker", np.linspace(5, 300, 24), lambda x: 4 * x * np.exp(-x / 70)),
        ("plateau", np.linspace(0, 200, 24), lambda x: 9 + 0.05 * np.minimum(x - 110, 0)),
        ("rating-curve", np.linspace(1, 4, 24), lambda x: 12 * (x - 0.8) ** 1.7),
        ("bell", np.linspace(527, 538, 24), lambda x: np.exp(-0.32 * (x - 532.4) ** 2)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_curve_of_the_field_wins_on_its_own_data(name, x, law):
    model = fitted(x, law(x) + 0.002 * law(x).std() * shake(len(x)))
    assert curve_of(model) == name


@pytest.mark.parametrize(
    ("name", "x", "law", "values"),
    [
        ("proportional", np.linspace(1, 9, 20), lambda x: 2.5 * x, {"slope": 2.5}),
        ("von-bertalanffy", np.arange(1.0, 15), lambda x: 80 - 80 * np.exp(-0.3 * (x + 0.5)), {"Linf": 80, "t0": -0.5}),
        ("richards", np.arange(30.0), lambda x: 9 / (1 + 3 * np.exp(-0.5 * (x - 12))) ** (1 / 3), {"v": 3, "K": 9}),
        ("antoine", np.linspace(5, 95, 19), lambda x: 10 ** (8.07 - 1730 / (233.4 + x)), {"B": 1730, "C": 233.4}),
        ("five-parameter", DOSES, lambda x: 2 + 7 / (1 + (x / 5) ** 1.4) ** 0.4, {"s": 0.4, "scale": 5}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_named_curve_gives_back_its_parameters(name, x, law, values):
    assert fitted(x, law(x), form=name).parameters_.value[list(values)].to_dict() == pytest.approx(values, rel=1e-4)


def test_a_law_outside_the_named_curves_overcomes_their_head_start():
    x = np.linspace(0.5, 6, 60)
    model = fitted(x, 2 * np.sin(x) / x + 0.005 * shake(60))
    assert re.fullmatch(r"[\d.]+\*sin\(([\d.]+\*)?x\)/x", model.formula_)


def test_a_curve_differs_by_a_category_only_where_the_levels_do():
    drug, ec50 = np.repeat(["A", "B"], len(DOSES)), np.repeat([10.0, 25.0], len(DOSES))
    dose = np.tile(DOSES, 2)
    model = fitted({"drug": drug, "dose": dose}, 8 + 90 / (1 + (dose / ec50) ** 1.3) + 2 * shake(len(dose)))
    by_level = model.parameters_.value.filter(like="[").to_dict()
    assert by_level == pytest.approx({"EC50[A]": 10, "EC50[B]": 25}, rel=0.1)


def test_a_curve_of_one_input_is_found_among_others():
    x, other = np.linspace(0, 10, 40), np.random.default_rng(1).uniform(1, 5, 40)
    assert curve_of(fitted({"other": other, "x": x}, 5 + 20 * np.exp(-0.6 * x) + 0.3 * shake(40))) == "decay-offset"


@pytest.mark.parametrize("seed", range(4))
def test_no_rival_is_a_curve_at_a_limit_where_it_becomes_another(seed):
    x = np.geomspace(1, 64, 7).repeat(2)
    rivals = fitted(x, 3 * x**0.8 * np.exp(0.1 * shake(14, seed))).rivals_
    assert not rivals.formula.str.contains(r"e\+?\d|\d{6}").any()


def test_the_rivals_scores_explain_their_weights():
    x = np.linspace(1, 9, 12)
    rivals = fitted(x, 10 * x / (3 + x) + 0.3 * shake(12)).rivals_
    odds = np.exp(-(rivals.misfit + rivals.price) / 2)
    np.testing.assert_allclose(rivals.weight / rivals.weight.iloc[0], odds / odds.iloc[0])
    assert rivals.chosen.tolist() == [True] + [False] * (len(rivals) - 1)
    assert rivals.weight.is_monotonic_decreasing
    assert 0.5 < rivals.weight.sum() <= 1


def test_a_curve_is_one_rival_however_many_spell_it():
    x = np.linspace(1, 9, 30)
    rivals = fitted(x, 2 + 3 * x + 0.5 * shake(30)).rivals_
    assert rivals.formula.str.fullmatch(r"[\d.]+ \+ [\d.]+ \* x|[\d.]+ \* x \+ [\d.]+").sum() == 1


def test_rivals_are_printed_and_saved(punn_cli):
    x = np.linspace(1, 9, 12)
    pd.DataFrame({"x": x, "y": 10 * x / (3 + x) + 0.3 * shake(12)}).to_csv("rates.csv", index=False)
    text = punn_cli("fit", "rates.csv", "--out", "rates.json")[1]
    listed = json.loads(punn_cli("fit", "rates.csv", "--json")[1])["rivals"]
    assert punn.load("rates.json").rivals_.formula.tolist() == [each["formula"] for each in listed]
    assert all(each["formula"] in text for each in listed)


@pytest.mark.parametrize("error", ["absolute", "relative"])
@pytest.mark.parametrize("seed", range(3))
def test_a_power_law_has_the_same_loss_with_and_without_its_form(error, seed):
    x = np.geomspace(1, 60, 25)
    y = 4 * x**0.72 + 0.8 * shake(25, seed) if error == "absolute" else 4 * x**0.72 * np.exp(0.1 * shake(25, seed))
    assert [fitted(x, y, form=form).model_.laws[0].loss.error for form in (None, "power", "a*x^b")] == [error] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_positive_target_that_spans_decades_is_never_negative(seed):
    x = np.linspace(1, 60, 30)
    model = fitted(x, np.abs(x**2 + 25 * shake(30, seed)) + 1)
    assert model.predict_interval(pd.DataFrame({"x": np.linspace(1, 60, 200)}))[0].min() >= 0


@pytest.mark.parametrize("exponent", [0.5, 0.53, 0.97, 1.0, 1.45, 2.04])
def test_every_value_lies_inside_its_interval(exponent):
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 30))
    table = fitted({"a": a, "b": b}, 3 * a**exponent / b * np.exp(0.03 * shake(30, 1))).parameters_.dropna(subset="low")
    assert table.value.between(table.low, table.high).all()


def test_all_the_rows_of_a_large_table_judge_a_rounding_and_the_digits_shown():
    a, b = np.random.default_rng(2).uniform(1, 5, (2, 40_000))
    assert fitted({"a": a, "b": b}, a**2.001 / b * np.exp(0.02 * shake(40_000))).formula_ == "a**2.001/b"


def test_a_coefficients_interval_takes_in_the_one_that_holds_if_the_rounding_is_right():
    x = np.linspace(100, 500, 30)
    y = 3 * x**2.004 * np.exp(0.01 * shake(30))
    found, given = (fitted(x, y, form=form, loss="log").parameters_.iloc[0] for form in (None, "c*x^2"))
    assert found.value == pytest.approx(given.value)
    assert found.low < given.low
    assert found.high == pytest.approx(given.high, rel=1e-3) or found.high > given.high


@pytest.mark.parametrize(
    ("x", "law", "written"),
    [
        (np.linspace(1, 120, 40), lambda x: 18600 * np.tanh(0.024 * x), "18600*tanh(0.024*x)"),
        (DOSES, lambda x: 1 / (1 + (x / 13.6) ** 1.97), "1/(1 + (x/13.6)**1.97)"),
        (np.linspace(0, 9, 40), lambda x: -3 * np.sin(1.7 * x), "-3*sin(1.7*x)"),
    ],
    ids=range(3),
)
def test_signs_and_ratios_are_the_way_round_that_people_write(x, law, written):
    assert fitted(x, law(x)).formula_ == written


def test_a_short_and_close_formula_looks_like_a_law():
    a, b = np.random.default_rng(0).uniform(1, 5, (2, 60))
    assert LAW in said(fitted({"a": a, "b": b}, 4 * a**2 / b * np.exp(0.01 * shake(60))))


@pytest.mark.parametrize("settings", [3, 4, 5, 8])
def test_noise_at_a_few_settings_is_no_law_and_is_scored_on_unseen_settings(settings):
    x = np.arange(1.0, settings + 1).repeat(4)
    model = fitted(x, 10 + shake(settings, 3).repeat(4) + 0.02 * shake(len(x)))
    assert LAW not in said(model)
    assert model.scores_["held_out_r2"] < 0.5


@pytest.mark.parametrize(
    ("x", "noise", "settings", "doubt"),
    [
        (np.arange(1.0, 7).repeat(4), 0.01, {}, "6 settings are too few"),
        (np.linspace(1, 6, 40), 0.01, {"holdout": 0}, "no unseen rows were scored"),
        (np.linspace(1, 6, 40), 1.0, {}, "unseen rows are missed too widely"),
    ],
    ids=range(3),
)
def test_each_doubt_withholds_the_verdict(x, noise, settings, doubt):
    assert f"This describes a trend, and may not be the law: {doubt}" in said(
        fitted(x, 7 + 3 * x + noise * shake(len(x)), **settings)
    )


def test_close_rivals_withhold_the_verdict():
    x = np.linspace(1, 3, 20)
    assert "rivals fit nearly as well" in said(fitted(x, 10 * x / (3 + x) + 0.06 * shake(20)))


def test_a_mimic_of_a_curve_outside_the_search_is_an_approximation():
    x = np.linspace(0.5, 12, 150)
    assert "an approximation" in said(fitted(x, j0(x)))


@pytest.mark.parametrize(
    ("tolerance", "rows", "kept"), [(1e-6, 240, slice(1, -1)), (1e-14, 240, slice(1, -1)), (1e-14, 400, slice(None))]
)
def test_an_error_of_the_method_is_not_fitted_as_part_of_the_law(tolerance, rows, kept):
    def epidemic(_, state):
        return [-0.4 * state.prod(), 0.4 * state.prod() - 0.15 * state[1]]

    days = np.linspace(0, 80, rows)
    healthy, ill = solve_ivp(epidemic, (0, 80), [0.98, 0.02], t_eval=days, rtol=1e-12, atol=tolerance).y
    summary = said(fitted({"healthy": healthy[kept], "ill": ill[kept]}, np.gradient(ill, days)[kept]))
    assert re.search(r"0\.(4|39)\d* \* healthy \* ill - 0\.1[45]\d* \* ill ", summary.split("Rivals")[0])
    assert LAW not in summary


@pytest.mark.parametrize("seed", range(2))
def test_a_smooth_curve_with_no_short_formula_is_approximated_and_not_called_flat(seed):
    x = np.random.default_rng(seed).uniform(0, 10, 400)
    wavelet = x**3 * np.exp(-x) * np.cos(x) * np.sin(x) * (np.sin(x) ** 2 * np.cos(x) - 1)
    assert fitted(x, wavelet).scores_["held_out_r2"] > 0.99


def test_a_differenced_cycle_gives_its_two_terms():
    def cycle(_, state):
        return [1.1 * state[0] - 0.4 * state.prod(), 0.1 * state.prod() - 0.4 * state[1]]

    years = np.linspace(0, 30, 1500)
    prey, hunters = solve_ivp(cycle, (0, 30), [10, 5], t_eval=years, rtol=1e-11, atol=1e-12).y
    table = fitted({"prey": prey[1:-1], "hunters": hunters[1:-1]}, np.gradient(prey, years)[1:-1]).parameters_
    assert table.value[~table.rounded].abs().tolist() == pytest.approx([1.1, 0.4], rel=1e-3)


def test_a_slipped_decimal_in_an_input_is_named_and_bends_nothing():
    x = np.linspace(1, 9, 24)
    y = 2 + 3 * x + 0.1 * shake(24)
    x[11] *= 100
    model = fitted(x, y)
    assert curve_of(model) == "line"
    assert model.outliers_.tolist() == [11]


def test_a_formula_that_misses_some_rows_does_not_claim_to_meet_all():
    x = np.linspace(1, 9, 40)
    y = 3 * x**2
    y[[4, 17, 30]] *= 1.5
    assert "meets all but 3 rows" in said(fitted(x, y))


def test_a_mean_relative_error_is_shown_however_bad():
    y = np.exp(3 * shake(30))
    assert float(re.search(r"mean relative error (\d+)%", said(fitted(np.arange(30.0), y)))[1]) > 100


def test_fitted_exponents_in_a_sum_withhold_the_verdict():
    a, b = np.random.default_rng(0).uniform(1, 5, (2, 250))
    model = fitted({"a": a, "b": b}, a**1.37 + 2 * b**-0.81 + 0.003 * shake(250))
    assert "many formulas as elaborate" in said(model)


def test_a_formula_of_many_constants_is_an_approximation():
    X = np.random.default_rng(0).uniform(1, 5, (250, 10))
    model = ProductUnitRegressor().fit(X, X @ np.arange(1.0, 11) + 3 + 0.01 * shake(250))
    assert "it needs 11 constants" in said(model)


def test_the_scatter_is_widened_where_the_folds_miss_by_more():
    x = np.geomspace(1, 100, 8)
    y = 110 * (1 - np.exp(-x / 21)) + 2 * shake(8)
    model = fitted(x, y, loss="squared")
    own = fitted(x, y, form=curve_of(model), loss="squared")
    assert 1.05 < model.model_.laws[0].scatter / own.model_.laws[0].scatter <= 2 + 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["numbered replicates", "measured set points"])
def test_settings_are_counted_in_the_inputs_that_the_formula_uses(kind, seed):
    x, y = np.array([10.0, 20, 30, 40]).repeat(6), 40 + 8 * shake(4, seed).repeat(6) + 0.3 * shake(24)
    inputs = {"x": x, "rep": np.tile(np.arange(1.0, 7), 4)} if "replicates" in kind else x + 0.02 * shake(24, 9)
    assert LAW not in said(fitted(inputs, y))


def test_settings_that_differ_are_said_to_differ():
    x, y = np.arange(1.0, 5).repeat(5), np.array([10.0, 38, 12, 34]).repeat(5) + 0.5 * shake(20)
    model = fitted(x, y)
    assert "The settings differ by more than their replicates" in said(model)
    assert not (model.candidates_.validation_error < 5).any()


def test_categories_alone_give_the_means_of_their_cells():
    cells = {"g": np.repeat([*"abc"], 8), "h": np.tile(np.repeat([*"pq"], 4), 3)}
    means = np.array([10.0, 20, 15, 40, 30, 11]).repeat(4)
    model = fitted(cells, means + 0.5 * shake(24))
    np.testing.assert_allclose(model.predict(pd.DataFrame(cells)), means, atol=1)
    assert model.parameters_.std_error.notna().all()


def test_one_category_gives_a_sum_and_no_exponential():
    y = np.array([10.0, 20, 35]).repeat(6) + 0.3 * shake(18)
    assert "exp" not in fitted({"g": np.repeat([*"abc"], 6)}, y).formula_


@pytest.mark.parametrize("seed", range(3))
def test_a_round_origin_does_not_make_a_power_law_of_a_decay(seed):
    t = np.linspace(0, 10, 8)
    assert curve_of(fitted(t, 5 + 50 * np.exp(-0.4 * t) + 0.3 * shake(8, seed))) == "decay-offset"


@pytest.mark.parametrize("zero", [0, 273.15])
def test_a_curve_that_fits_only_under_another_loss_than_the_leaders_is_found(zero):
    celsius = np.linspace(0, 100, 21)
    pressure = 10 ** (8.07 - 1730.6 / (233.4 + celsius)) * np.exp(0.002 * shake(21))
    assert curve_of(fitted(celsius + zero, pressure)) == "vogel"


def test_growth_over_years_counts_from_the_first():
    year = np.arange(1990.0, 2021)
    model = fitted(year, 5 * np.exp(0.08 * (year - 1990) + 0.03 * shake(31)))
    assert model.parameters_.value.to_dict() == pytest.approx({"A": 5, "k": 0.08}, rel=0.03)


def test_a_curve_by_many_levels_is_still_short():
    dose, ec50 = np.tile(np.geomspace(0.1, 1000, 9), 10), np.geomspace(1, 50, 10).repeat(9)
    inputs = {"dose": dose, "compound": np.repeat([*"abcdefghij"], 9)}
    model = fitted(inputs, 100 / (1 + (ec50 / dose) ** 1.4) + 2 * shake(90))
    assert curve_of(model) == "hill"
    assert "approximation" not in said(model)


def test_a_forms_intervals_are_not_negative_over_decades():
    x = np.linspace(1, 60, 30)
    model = fitted(x, np.abs(x**2 + 25 * shake(30, 1)) + 1, form="power")
    assert model.predict_interval(pd.DataFrame({"x": x}))[0].min() == 0


def test_misses_far_beyond_true_error_bars_withhold_the_verdict():
    x = np.linspace(1, 9, 40)[:, None]
    model = ProductUnitRegressor(absolute_sigma=True).fit(x, 7 + 3 * x[:, 0] + 0.1 * shake(40), sigma=np.full(40, 0.01))
    assert "it misses the error bars" in said(model)
