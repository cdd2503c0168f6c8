"""The formula search on laws whose answers are known."""

import itertools

import numpy as np
import pandas as pd
import pytest
import sympy

import punn
from punn import ProductUnitRegressor

a, b, c = sympy.symbols("a b c")


def table(law, rows=400, noise=0.0, low=1.0, high=5.0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(low, high, (rows, 3)), columns=["a", "b", "c"])
    y = sympy.lambdify([a, b, c], law)(*X.to_numpy().T)
    return X, y + noise * np.sqrt(np.mean(y**2)) * rng.normal(size=rows)


def products(expression):
    return {term.as_coeff_Mul()[1] for term in sympy.Add.make_args(sympy.expand(expression))}


def exponents(model):
    return model.parameters_[model.parameters_.role.str.startswith("exponent")]


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize(
    "law", [3 * a**2 / b, a * b - 2 * c**3 / a, 7 + a * sympy.sqrt(b) - 9 / a**2, a * b + b * c + c * a], ids=str
)
def test_sums_of_power_laws_come_back_with_no_spare_term(law, noise):
    assert products(ProductUnitRegressor().fit(*table(law, noise=noise)).to_sympy()) == products(law)


@pytest.mark.parametrize("law", [a * b * c, 1 + 0.3 * a - 1.4 * b**2, a**3 * b - 2 * c**2], ids=str)
def test_inputs_of_either_sign_print_plainly(law):
    assert products(ProductUnitRegressor().fit(*table(law, noise=0.01, low=-2, high=2)).to_sympy()) == products(law)


@pytest.mark.parametrize(
    "law",
    [
        a * b / (2.5 + b),
        sympy.sqrt(a**2 + 3 * b**2),
        a * sympy.exp(-2 * b / c),
        c * sympy.log(a / b),
        a * sympy.sin(b) + c,
    ],
    ids=str,
)
def test_deeper_laws_hold_far_outside_the_data(law):
    model = ProductUnitRegressor().fit(*table(law))
    X, y = table(law, low=5, high=50)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-6, atol=1e-8)


def test_plain_setting_keeps_to_power_laws():
    formula = ProductUnitRegressor(deep=False, effort=0.2).fit(*table(a / (1 + b), noise=0.01)).to_sympy()
    assert all(power.base.is_Symbol for power in formula.atoms(sympy.Pow)) and not formula.atoms(sympy.Function)


def test_no_pole_lies_inside_the_inputs_ranges():
    X, y = table(sympy.tanh(3 * (a - b)), noise=0.05, rows=150)
    grid = pd.DataFrame(np.random.default_rng(1).uniform(X.min(), X.max(), (20_000, 3)), columns=X.columns)
    assert np.abs(ProductUnitRegressor(effort=0.3).fit(X, y).predict(grid)).max() < 3


@pytest.mark.parametrize("factor", [1e-30, 1e30])
@pytest.mark.parametrize("scaled", ["a", "y"])
def test_units_of_measurement_change_only_coefficients(scaled, factor):
    X, y = table(a**5 * b + 400 / c, noise=0.001)
    plain = ProductUnitRegressor().fit(X, y)
    Z = X.assign(a=X.a * factor) if scaled == "a" else X
    model = ProductUnitRegressor().fit(Z, y * factor if scaled == "y" else y)
    assert products(model.to_sympy()) == products(plain.to_sympy()) == {a**5 * b, 1 / c}
    np.testing.assert_allclose(model.predict(Z) / (factor if scaled == "y" else 1), plain.predict(X), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_other_number_types_give_the_float64_result(dtype):
    X = np.random.default_rng(0).integers(1, 50, (60, 2))
    y = X[:, 0] ** 2 * X[:, 1] + X[:, 1] % 3
    fits = [ProductUnitRegressor().fit(X.astype(kind), y.astype(kind)) for kind in (dtype, np.float64)]
    assert fits[0].to_sympy() == fits[1].to_sympy()


def test_the_formula_and_the_scores_are_those_of_predict():
    X, y = table(a**1.37 / (2 + b) + c, noise=0.02)
    model = ProductUnitRegressor(effort=0.3).fit(X, y)
    predictions = model.predict(X)
    np.testing.assert_allclose(sympy.lambdify([a, b, c], model.to_sympy())(X.a, X.b, X.c), predictions, rtol=1e-10)
    assert model.scores_["r2"] == pytest.approx(model.score(X, y), abs=1e-12)
    assert model.scores_["rmse"] == pytest.approx(np.sqrt(np.mean((predictions - y) ** 2)))
    short = sympy.lambdify([a, b, c], sympy.sympify(model.formula_))(X.a, X.b, X.c)
    assert np.sqrt(np.mean((short - y) ** 2)) < 1.01 * model.scores_["rmse"]


def test_held_out_rows_take_no_part_in_the_choice(monkeypatch):
    X, y = table(a * b, noise=0.01, rows=100)
    held = np.arange(100) < 15
    monkeypatch.setattr("punn.data.splits.across_the_target", lambda *_: (np.arange(15, 100), np.arange(15)))
    spoilt = ProductUnitRegressor(holdout=0.15).fit(X, np.where(held, 50 * X.c, y))
    assert spoilt.to_sympy().free_symbols == {a, b} and spoilt.scores_["held_out_r2"] < 0


@pytest.mark.parametrize("rows", [20, 200])
def test_pure_noise_gives_a_constant(rows):
    rng = np.random.default_rng(0)
    models = [ProductUnitRegressor().fit(rng.uniform(1, 5, (rows, 4)), rng.normal(3, 1, rows)) for _ in range(3)]
    assert all(model.to_sympy().is_Number and "no better than its mean" in model.warnings_[-1] for model in models)


def test_an_exponent_is_rounded_only_when_pinned_down():
    (loose,) = exponents(ProductUnitRegressor().fit(*table(a**2, rows=15, noise=0.2))).itertuples()
    (tight,) = exponents(ProductUnitRegressor().fit(*table(a**2, noise=0.01))).itertuples()
    assert not loose.rounded and loose.low < 2 < loose.high
    assert tight.rounded and tight.value == 2 != tight.estimate and tight.low < tight.estimate < tight.high


def test_the_kind_of_error_follows_the_data():
    X, clean = table(a**3 + 0 * b)
    shake = np.random.default_rng(1).normal(size=400)
    assert "relative (log)" not in ProductUnitRegressor().fit(X, clean + 0.2 * shake).summary()
    assert "relative (log)" in ProductUnitRegressor().fit(X, clean * np.exp(0.05 * shake)).summary()


def test_outliers_are_named_and_move_nothing():
    X, y = table(2 * a**1.37 * b**-0.62, rows=200)
    y *= np.exp(0.03 * np.random.default_rng(1).normal(size=200))
    clean = exponents(ProductUnitRegressor(n_units=1, holdout=0).fit(X, y))
    y[::20] *= 6
    model = ProductUnitRegressor(effort=0.3).fit(X, y)
    assert sorted(model.outliers_) == list(range(0, 200, 20))
    assert (abs(exponents(model).value - clean.value) < (clean.high - clean.low) / 2).all()


@pytest.mark.parametrize("relative", [False, True])
def test_intervals_cover_the_truth(relative):
    rng, truth, hits, covered = np.random.default_rng(0), np.array([2.0, 1.37, -0.62]), [], []
    for _ in range(50):
        X = rng.uniform(1, 5, (100, 2))
        y, shake = 2 * X[:, 0] ** 1.37 * X[:, 1] ** -0.62, rng.normal(size=100)
        y = y * np.exp(0.05 * shake) if relative else y + 0.2 * shake
        model = ProductUnitRegressor(deep=False, holdout=0, effort=0.3).fit(X[:50], y[:50])
        low, high = model.predict_interval(X[50:])
        covered.append((low < y[50:]) & (y[50:] < high))
        hits.append(
            (model.parameters_.low < truth) & (truth < model.parameters_.high)
            if len(model.parameters_) == 3
            else [False] * 3
        )
    assert 0.91 <= np.mean(hits) <= 0.985 and 0.92 <= np.mean(covered) <= 0.98


def test_categories_zeros_and_several_targets():
    X, _ = table(a)
    X["metal"], X["coated"] = np.resize(["steel", "brass", "steel", "tin"], 400), np.arange(400) % 3 == 0
    X.loc[:30, "b"] = 0.0
    Y = pd.DataFrame(
        {"u": X.a**2 * X.metal.map({"steel": 1, "brass": 3, "tin": 0.5}) * 1.5**X.coated, "v": X.c + X.b**1.5}
    )
    model = ProductUnitRegressor().fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y, rtol=1e-8)
    assert model.formula_.splitlines() == [
        "u = a**2*3**(metal == 'brass')*0.5**(metal == 'tin')*1.5**coated",
        "v = b**(3/2) + c",
    ]


def test_redundant_columns_are_named():
    X, y = table(a**2 * b)
    model = ProductUnitRegressor().fit(X.assign(one=1.0, twin=2 * X.a, area=X.a * X.b, total=X.a + X.c), y)
    assert model.formula_ == "a**2*b"
    assert [text.split("'")[1] for text in model.warnings_] == ["one", "twin", "area", "total"]


def test_predict_names_rows_it_cannot_vouch_for():
    model = ProductUnitRegressor().fit(*table(sympy.sqrt(a) * b))
    with pytest.warns(punn.FitWarning) as caught:
        predictions = model.predict(pd.DataFrame({"b": [2, 2, 9], "a": [4, -1, 4]}))
    np.testing.assert_allclose(predictions, [4, np.nan, 18])
    undefined, outside = (str(each.message) for each in caught)
    assert "row 1, at 'a' = -1" in undefined and "row 2: 'b' was" in outside


def test_another_candidate_can_be_taken(tmp_path):
    X, y = table(a * b + 3 / c, noise=0.01)
    listed = ProductUnitRegressor().fit(X, y).candidates_
    assert listed.terms[listed.chosen].item() == 2 and listed.validation_error[1] > 2 * listed.validation_error[2]
    assert len(products(ProductUnitRegressor(candidate=1).fit(X, y).to_sympy())) == 1
    punn.save(ProductUnitRegressor().fit(X, y), tmp_path / "model.json")
    short = punn.load(tmp_path / "model.json").with_candidate(1)
    np.testing.assert_allclose(
        short.predict_interval(X), ProductUnitRegressor(candidate=1).fit(X, y).predict_interval(X)
    )
    assert short.scores_["r2"] == pytest.approx(short.score(X, y)) and short.with_candidate(2).score(X, y) > 0.999
    with pytest.raises(punn.InputError, match="No candidate has 25 terms"):
        ProductUnitRegressor(candidate=25).fit(X, y)


class Idle(punn.trainers.Trainer):
    def steps(self, runs, weights):
        runs.loss(weights)
        yield weights


@pytest.mark.parametrize("trainer", ["pso+leapfrog", "ga", "cmaes", Idle()], ids=lambda each: str(each)[:12])
def test_a_named_trainer_finds_what_an_idle_one_does_not(trainer):
    """No descent can change which inputs keep their signs, so the trainer must find that."""
    X = np.random.default_rng(0).uniform(-2, 2, (300, 6))
    model = ProductUnitRegressor(n_units=2, trainer=trainer).fit(
        X, X[:, 0] * X[:, 1] * X[:, 2] - X[:, 3] * X[:, 4] * X[:, 5]
    )
    assert (model.formula_ == "x0*x1*x2 - x3*x4*x5") != isinstance(trainer, Idle)


def test_a_given_size():
    model = ProductUnitRegressor(n_units=2).fit(*table(a * b + 9 / c**2, rows=100))
    assert products(model.to_sympy()) == {a * b, 1 / c**2}


def test_error_bars_weigh_the_rows():
    X, y = table(3 * a**2, rows=80)
    sigma = np.resize([0.01, 20.0], 80)
    model = ProductUnitRegressor().fit(X, y + sigma * np.random.default_rng(0).normal(size=80), sigma=sigma)
    assert model.parameters_.value.tolist() == pytest.approx([3, 2], rel=3e-4)


def test_units_settle_what_the_data_cannot():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"length": rng.uniform(0.9, 1.1, 12), "g": 9.81, "mass": rng.uniform(1, 2, 12)})
    period = pd.Series(2 * np.pi * np.sqrt(X.length / X.g) * (1 + 0.01 * rng.normal(size=12)), name="T")
    units = {"length": "m", "g": "m/s^2", "mass": "kg", "T": "s"}
    model = ProductUnitRegressor(units=units).fit(X, period)
    length, g = sympy.symbols("length g")
    assert products(model.to_sympy()) == {sympy.sqrt(length) / sympy.sqrt(g)}
    for change, message in [
        ({"T": "A"}, "No product"),
        ({"g": "furlongs/blip"}, "not understood"),
        ({"g": "9**9**9"}, "not a product"),
        ({"mass": "degC"}, "true zero.*Convert the column to K"),
        ({"mass": "dBm"}, "true zero"),
    ]:
        with pytest.raises(punn.InputError, match=message):
            ProductUnitRegressor(units=units | change).fit(X, period)


def test_units_hold_inside_hidden_sums():
    X, y = table(sympy.sqrt(a**2 + b**2) / c, noise=0.01)
    model = ProductUnitRegressor(units={"a": "m", "b": "ft", "c": "s", "y": "m/s"}).fit(X, y)
    np.testing.assert_allclose(model.predict(X * [7, 7, 2]), 3.5 * model.predict(X), rtol=1e-9)
    assert model.score(X, y) > 0.999


def test_the_time_limit_leaves_a_model_marked_unfinished():
    X, y = table(sympy.sin(a * b * c), rows=2000)
    model = ProductUnitRegressor(time_limit=1e-3).fit(X, y)
    assert model.stop_reason_ == "time" and "unfinished" in model.warnings_[0] and np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    ("name", "intervals"),
    [
        ("trees", [(1.83, 2.14), (0.70, 1.54)]),
        ("kepler", [(1.5, 1.5)]),
        ("mammals", [(0.695, 0.809)]),
        ("cars", [(1.32, 1.88)]),
        ("cobb_douglas", [(0.51, 0.99), (0.10, 0.37)]),
    ],
)
def test_classic_tables_give_their_one_term(shared_data, name, intervals):
    frame = pd.read_csv(shared_data / f"{name}.csv")
    model = ProductUnitRegressor().fit(frame.iloc[:, :-1], frame.iloc[:, -1])
    assert len(products(model.to_sympy())) == 1
    assert all(low <= value <= high for value, (low, high) in zip(exponents(model).value, intervals, strict=True))


def test_chinchilla_extrapolates(shared_data):
    frame = pd.read_csv(shared_data / "chinchilla.csv")
    frame = frame.iloc[np.argsort(frame.N * frame.D)]
    model = ProductUnitRegressor().fit(frame[["N", "D"]][:180], frame.loss[:180])
    assert np.mean(abs(model.predict(frame[180:]) / frame.loss[180:] - 1)) < 0.01
    assert len(products(model.to_sympy())) <= 4


def test_levels_survive_subsampling_and_the_holdout():
    x, kind = np.random.default_rng(0).uniform(1, 5, 40_000), np.resize(["p", "q"], 40_000)
    kind[7] = "r"
    y = x**2 * np.select([kind == "q", kind == "r"], [3, 5], 1)
    for rows, seeds in ((40_000, 1), (14, 8)):
        X = pd.DataFrame({"x": x, "kind": kind})[:rows]
        for seed in range(seeds):
            np.testing.assert_allclose(ProductUnitRegressor(random_state=seed).fit(X, y[:rows]).predict(X), y[:rows])


def test_the_sign_of_zero_is_zero():
    X = np.column_stack([np.resize(np.arange(-3.0, 4), 70), np.linspace(1, 5, 70)])
    assert ProductUnitRegressor().fit(X, np.sign(X[:, 0]) * X[:, 1]).formula_ == "sign(x0)*x1"


def test_a_flag_that_adds_is_a_plain_term():
    X = table(a, rows=60)[0].assign(flag=np.resize([0, 1], 60))
    model = ProductUnitRegressor().fit(X, 2 * X.a + 3 * X.flag + 1 + np.random.default_rng(0).normal(0, 0.05, 60))
    assert products(model.to_sympy()) == {1, a, sympy.Symbol("flag")}
    assert (model.parameters_.low < [1, 2, 3]).all() and (model.parameters_.high > [1, 2, 3]).all()


def test_a_numeric_category_evaluates_on_its_table():
    X = table(a, rows=60)[0].assign(k=pd.Categorical([1.0, 2.0, 2.5] * 20))
    model, exported = ProductUnitRegressor().fit(X, y := X.a * X.k.astype(float) ** 2), {}
    exec(model.export("python"), exported)
    np.testing.assert_allclose([exported["predict"](*row) for row in X.to_numpy()], y)
    np.testing.assert_allclose(eval(model.formula_, dict(X.items())), y)


def test_intervals_follow_the_error_bars():
    x = np.linspace(1, 5, 400)
    sigma = np.where(x > 3, 2, 0.02)
    y = x**2 + sigma * np.random.default_rng(0).normal(size=400)
    low, high = ProductUnitRegressor().fit(x[:, None], y, sigma=sigma).predict_interval(x[:, None], sigma=sigma)
    np.testing.assert_allclose((high - low) / 2, 1.96 * sigma, rtol=0.1)


@pytest.mark.parametrize(
    "shape", [lambda x: 1 + 4.0 * (x > 8), lambda x: 3 * np.maximum(0, x - 7)], ids=["step", "ramp"]
)
def test_a_plateau_makes_no_overflow_and_few_outliers(shape):
    x = np.random.default_rng(0).uniform(0, 10, 200)
    model, exported = ProductUnitRegressor(effort=0.3).fit(x[:, None], shape(x)), {}
    exec(model.export("python"), exported)
    np.testing.assert_allclose([exported["predict"](value) for value in x], model.predict(x[:, None]), atol=1e-8)
    assert model.score(x[:, None], shape(x)) > 0.9 and len(model.outliers_) <= 10


def test_one_zero_never_cancels_a_division_by_another():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (200, 2))
    y = X[:, 0] ** 2 / X[:, 1]
    X[:20], y[:20] = 0.0, 0.0
    for model, target in [(ProductUnitRegressor(effort=0.3), y), (punn.ProductUnitClassifier(n_units=2), y > 2)]:
        assert np.isfinite(model.fit(X, target).model_.outputs(X)).all()
        assert model.score(X, target) > 0.9


@pytest.mark.parametrize("law", [a * b + b**3, 1 + 0.3 * a - 1.4 * b**2], ids=str)
def test_the_papers_swarm_takes_signed_inputs(law):
    X, y = table(law, rows=200, low=-1, high=1)
    model = ProductUnitRegressor(n_units=2, trainer="pso").fit(X[["a", "b"]], y)
    assert products(model.to_sympy()) == products(law)


def test_each_targets_interval_follows_its_own_size():
    rng, x = np.random.default_rng(0), np.linspace(1, 2, 400)[:, None]
    Y = np.hstack([100 * x, 5 * x]) + rng.normal(0, 0.1, (400, 2))
    model = ProductUnitRegressor(form="k*x0", loss="log").fit(x, Y, sigma=np.full(400, 0.1))
    low, high = model.predict_interval(x, sigma=np.full(400, 0.1))
    np.testing.assert_allclose((high - low) / 2, 0.196, rtol=0.1)


def test_targets_share_the_time_limit(monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr("punn.training.watch.perf_counter", lambda: next(clock))
    X, hard = table(sympy.tanh(a - b) * sympy.cos(c * c / 5) + sympy.sqrt(a * c), noise=0.001)
    model = ProductUnitRegressor(time_limit=1500).fit(X, pd.DataFrame({"u": hard, "v": X.a * X.b + 9 / X.c}))
    assert model.stop_reason_ == "time" and products(model.to_sympy()[1]) == {a * b, 1 / c}


@pytest.mark.parametrize("span", [60, 3e7])
def test_timestamps_are_not_repeats(span):
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, span, 80)
    X = pd.DataFrame({"start": start, "end": start + rng.uniform(0, 60, 80)})
    assert ProductUnitRegressor(effort=0.2).fit(X, X.end - X.start).score(X, X.end - X.start) > 0.999


@pytest.mark.parametrize(("rows", "inputs"), [(60, 900), (300, 500)])
@pytest.mark.parametrize("law", [3 * a**2 * b, 1 + 2 * a + 3 * b], ids=str)
def test_a_table_with_more_inputs_than_rows(law, rows, inputs):
    X, y = table(law, rows=rows, noise=0.003)
    others = pd.DataFrame(np.random.default_rng(1).uniform(1, 5, (rows, inputs))).add_prefix("x")
    assert products(ProductUnitRegressor().fit(others.join(X), y).to_sympy()) == products(law)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_table_of_flags(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (60, 100))
    y = 3 * X[:, 5] - X[:, 7] + X[:, 9] * X[:, 11] + rng.normal(0, 0.3, 60)
    assert {"x5", "x7"} <= set(ProductUnitRegressor().fit(X, y).model_.used)
