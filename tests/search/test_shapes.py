"""Laws on any axis, found with no form."""

import numpy as np
import pandas as pd
import pytest

from punn import FitWarning, InputError, ProductUnitRegressor

pytestmark = pytest.mark.filterwarnings("ignore::punn.FitWarning", "ignore::punn.errors.RangeWarning")


def fitted(x, y, name="x", **settings):
    return ProductUnitRegressor(**settings).fit(pd.DataFrame({name: x}), y)


@pytest.mark.parametrize(
    ("low", "high", "law", "written"),
    [
        (1990, 2020, lambda x: 100 - 0.3 * (x - 2005) ** 2, "(x - 2005)**2"),
        (525, 540, lambda x: np.exp(-((x - 532.4) ** 2) / 3.1), "(x - 532.4)**2"),
        (1990, 2020, lambda x: 100 / (1 + np.exp(-0.25 * (x - 2005))), "exp(-0.25*(x - 2005))"),
        (0, 80, lambda x: 0.6 * np.maximum(x - 24, 0), "max(x - 24, 0)"),
        (0, 9, lambda x: 4 + 2 * np.sin(5.5 * x), "sin(5.5*x)"),
    ],
)
def test_a_curve_is_written_as_people_write_it(low, high, law, written):
    x = np.random.default_rng(0).uniform(low, high, 300)
    model, fresh = fitted(x, law(x)), np.linspace(low, high, 50)
    assert written in model.formula_
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": fresh})), law(fresh), atol=1e-6)
    assert "looks like a law" in model.summary()


def test_a_name_never_changes_a_formula():
    x = np.random.default_rng(0).uniform(0, 360, 250)
    formulas = {fitted(x, np.cos(np.radians(x)), name).formula_.replace(name, "x") for name in ("angle_deg", "price")}
    assert len(formulas) == 1


def test_a_target_far_from_zero_keeps_its_law():
    x = np.linspace(1, 5, 250)
    values = fitted(x, 1e9 + 0.01 * x**2).parameters_.value
    assert sorted(values) == pytest.approx([0.01, 2, 1e9], rel=1e-4)


def test_a_named_curve_is_named():
    x = np.geomspace(0.01, 2, 250)
    assert (
        "Michaelis-Menten (--form michaelis-menten), V = 212.7, K = 0.064"
        in fitted(x, 212.7 * x / (0.064 + x)).summary()
    )


def test_a_formula_keeps_to_a_direction_and_a_range_beyond_the_rows():
    rng = np.random.default_rng(1)
    x = rng.uniform(4, 10, 40)
    y = (1 / (1 + np.exp(-2 * (x - 6.5))) + rng.normal(0, 0.04, 40)).clip(0, 1)
    model, beyond = (
        fitted(x, y, monotone={"x": 1}, target_range=(0, 1)),
        pd.DataFrame({"x": np.linspace(x.min() - 2.8, x.max() + 2.8, 999)}),
    )
    curve, (low, high) = model.predict(beyond), model.predict_interval(beyond)
    assert np.diff(curve).min() > -1e-9
    assert 0 <= min(curve.min(), low.min()) <= max(curve.max(), high.max()) <= 1
    assert model.scores_["r2"] > 0.97


def test_a_direction_against_the_data_leaves_a_constant():
    x = np.linspace(1, 5, 40)
    assert np.ptp(fitted(x, x**2, monotone={"x": -1}).predict(pd.DataFrame({"x": x}))) < 1e-9


def test_only_the_allowed_functions_are_used():
    x = np.linspace(0, 6, 60)
    formula = fitted(x, np.sin(x), functions=["log"], holdout=0).formula_
    assert not any(name in formula for name in ("sin", "cos", "exp", "tan", "erf", "max"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"functions": ["sine"]}, "function 'sine'"),
        ({"monotone": {"z": 1}}, "input 'z'"),
        ({"monotone": {"x": 2}}, "1 for rising"),
        ({"target_range": (1, 0)}, "lower and a higher"),
        ({"target_range": (50, 60)}, "outside its given range"),
        ({"monotone": {"x": 1}, "form": "a*x"}, "does not apply to a form"),
    ],
)
def test_a_shape_that_cannot_be_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fitted(np.arange(9.0), np.arange(9.0), **settings)


HOURS = np.linspace(0, 10, 21)
SHAKE = np.random.default_rng(0).normal(size=21)


@pytest.mark.parametrize(
    ("x", "y", "known", "limit"),
    [
        (HOURS, 9.5 * HOURS + 0.8 * SHAKE, {"target_range": (0, 100)}, ", 100)"),
        (HOURS + 20, 5 * HOURS + 5 + 0.5 * SHAKE, {"target_range": (0, None)}, "max("),
        (HOURS, 200 - (HOURS - 11) ** 2 + 0.05 * SHAKE, {"monotone": {"x": 1}}, "min(x, 1"),
        (HOURS + 20, 3 + (HOURS + 1) ** 2 + 0.05 * SHAKE, {"monotone": {"x": 1}}, "max(x, 19"),
    ],
    ids=range(4),
)
def test_what_is_true_of_the_rows_leaves_their_fit_alone_and_is_written_in_beyond(x, y, known, limit):
    free, limited = fitted(x, y), fitted(x, y, **known)
    assert limited.scores_["rmse"] <= 1.1 * free.scores_["rmse"]
    assert limit in limited.formula_
    curve = limited.predict(pd.DataFrame({"x": np.linspace(max(0, x.min() - 5), x.max() + 5, 500)}))
    low, high = known.get("target_range", (None, None))
    np.testing.assert_array_equal(curve, curve.clip(low, high or np.inf))
    assert np.diff(curve).min() > -1e-9


@pytest.mark.parametrize("known", [{"target_range": (0, 1)}, {"monotone": {"x": 1}}], ids=["range", "direction"])
def test_a_rare_level_obeys_too(known):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"line": [*rng.choice([*"ABCDEF"], 395), *"HHHHH"], "x": rng.uniform(1, 10, 400)})
    y = np.where(X.line == "H", 1.1 - 0.03 * X.x, 0.3 + 0.04 * X.x) + rng.normal(0, 0.005, 400)
    model = ProductUnitRegressor(**known).fit(X, y)
    for each in [model, *map(model.with_candidate, model.candidates_.terms)]:
        curve = each.predict(pd.DataFrame({"line": "H", "x": np.linspace(0.5, 14, 200)}))
        assert curve.max() <= 1 if "target_range" in known else np.diff(curve).min() > -1e-9


def test_a_direction_leaves_a_named_curve_in_the_pool():
    x = np.geomspace(1, 128, 16)
    assert "Michaelis-Menten" in fitted(x, 50 * x / (9 + x) + 0.2 * SHAKE[:16], monotone={"x": 1}).summary()


def test_a_direction_that_fails_only_where_no_row_can_lie_leaves_the_law():
    rng = np.random.default_rng(0)
    a = rng.uniform(2, 9, 80)
    X = pd.DataFrame({"a": a, "b": a * rng.uniform(0.1, 0.9, 80)})
    with pytest.warns(FitWarning, match="combinations of inputs that no row has"):
        model = ProductUnitRegressor(monotone={"a": 1}).fit(X, (X.a - X.b) ** 2)
    assert model.scores_["r2"] == pytest.approx(1)
