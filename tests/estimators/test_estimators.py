import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from punn import InputError, MLPClassifier, MLPRegressor, ProductUnitClassifier, ProductUnitRegressor, load, save

RANDOM_SPLIT = "rows are held out at random, so a weight of 2 is not a repeated row"


@parametrize_with_checks(
    [
        ProductUnitRegressor(effort=0.05, deep=False, holdout=0.15),
        ProductUnitClassifier(effort=0.1, holdout=0.15),
        MLPRegressor(4, effort=0.1, holdout=0.15),
        MLPClassifier(4, effort=0.1, holdout=0.15),
    ],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": RANDOM_SPLIT},
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def wave(x):
    return np.sin(x) * np.cos(3 * x)


def test_the_default_mlp_fits_a_wave_on_any_scale():
    x, fine = np.linspace(-np.pi, np.pi, 100), np.linspace(-np.pi, np.pi, 777)
    model = MLPRegressor().fit(1e6 + 1e3 * x[:, None], 1e-9 * wave(x))
    assert np.std(1e9 * model.predict(1e6 + 1e3 * fine[:, None]) - wave(fine)) < 1e-3 * wave(fine).std()
    assert model.loss_curve_[-1] < 1e-4 * model.loss_curve_[0]


@pytest.mark.parametrize("trainer", ["trainlm", "trainbr", "trainscg", "spectral", "rprop", "pso+lm"])
def test_a_named_trainer(trainer):
    x = np.linspace(-2, 2, 120)[:, None]
    assert (
        MLPRegressor((6,), trainer=trainer, epochs=400).fit(x, np.sin(2 * x[:, 0])).score(x, np.sin(2 * x[:, 0])) > 0.95
    )


def test_a_goal_in_the_targets_units():
    x = np.linspace(-2, 2, 50)[:, None]
    model = MLPRegressor(6, trainer="lm", goal=4.0, holdout=0).fit(x, 100 * np.sin(x[:, 0]))
    assert model.stop_reason_ == "goal" and model.scores_["rmse"] <= 2


def test_many_weights_go_to_a_first_order_trainer():
    X = np.random.default_rng(0).normal(size=(400, 80))
    model = MLPRegressor((10,), effort=0.1).fit(X[:300], np.tanh(X[:300, 0] - X[:300, 1]))
    assert "weight decay" in model.summary() and model.score(X[300:], np.tanh(X[300:, 0] - X[300:, 1])) > 0.7


def test_an_mlp_takes_categories_weights_and_several_targets():
    X = pd.DataFrame({"x": np.linspace(0, 3, 120), "kind": np.resize(["p", "q", "r"], 120)})
    Y = np.column_stack([np.sin(X.x) + (X.kind == "q"), 50 * X.x])
    spoilt, weights = Y + 30 * (np.arange(120) % 7 == 0)[:, None], 1.0 * (np.arange(120) % 7 != 0)
    np.testing.assert_allclose(MLPRegressor(6).fit(X, spoilt, weights).predict(X), Y, atol=0.05)


def test_a_useless_fit_says_so():
    rng = np.random.default_rng(0)
    assert (
        "no better than its mean"
        in MLPRegressor(effort=0.2).fit(rng.normal(size=(200, 2)), rng.normal(size=200)).warnings_[0]
    )


@pytest.mark.parametrize("classifier", [ProductUnitClassifier(), MLPClassifier()], ids=repr)
@pytest.mark.parametrize("dataset", [load_iris, load_wine, load_breast_cancer])
def test_classifiers_keep_up_with_logistic_regression(classifier, dataset):
    X, y = dataset(return_X_y=True)
    yardstick = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), X, y, cv=3).mean()
    assert cross_val_score(classifier, X, y, cv=3).mean() >= yardstick - 0.01


def test_one_product_unit_solves_parity():
    X = np.array(list(product([-1.0, 1.0], repeat=6)))
    labels = np.where(X.prod(axis=1) > 0, "even", "odd")
    for model in (ProductUnitClassifier(n_units=1).fit(X, labels), ProductUnitClassifier().fit(X, labels)):
        assert (model.predict(X) == labels).all() and "x0*x1*x2*x3*x4*x5" in model.formula_
        assert model.parameters_.value.abs().max() < 50


@pytest.mark.parametrize("classifier", [ProductUnitClassifier(), MLPClassifier()], ids=repr)
def test_a_curved_boundary(classifier):
    X, y = make_circles(400, noise=0.08, factor=0.5, random_state=0)
    scores = classifier.fit(X[:200], y[:200]).scores_
    assert classifier.score(X[200:], y[200:]) > 0.97
    assert np.trace(scores["confusion_matrix"]) == round(200 * scores["accuracy"])


def test_grid_search_in_other_processes():
    X = np.random.default_rng(0).uniform(1, 3, (60, 2))
    search = GridSearchCV(ProductUnitRegressor(), {"n_units": [1, 2]}, n_jobs=2, cv=2).fit(
        X, X[:, 0] ** 3 + 9 / X[:, 1]
    )
    assert pickle.loads(pickle.dumps(search.best_estimator_)).formula_ == "x0**3 + 9/x1"


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ProductUnitRegressor(loss="hubre"), "Did you mean 'huber'"),
        (ProductUnitRegressor(loss="log"), "zeros or changes sign"),
        (ProductUnitRegressor(n_units=0), "product units"),
        (ProductUnitRegressor(bounds={"a": (0, 1)}), "does not apply to a search"),
        (ProductUnitRegressor(form="a*x0^b"), "no value at x0 = -"),
        (MLPRegressor(activation="relu"), "no activation"),
        (MLPRegressor((2000, 2000)), "limit"),
        (MLPRegressor(trainer="adam"), "no trainer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_named(estimator, message):
    x = np.linspace(-1, 1, 20)
    with pytest.raises(InputError, match=message):
        estimator.fit(x[:, None], x)


@pytest.mark.parametrize("estimator", [ProductUnitRegressor(), MLPRegressor(2)], ids=repr)
@pytest.mark.parametrize("value", [0.0, -3.0])
def test_a_constant_target(estimator, value):
    X = np.random.default_rng(0).uniform(1, 5, (30, 2))
    np.testing.assert_allclose(estimator.fit(X, np.full(30, value)).predict(X), value, atol=1e-6)


def test_a_loaded_estimator_takes_and_returns_the_same_shapes(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (30, 2)), columns=["x0", "x1"])
    X["name"] = [f"row {k}" for k in range(30)]
    model = ProductUnitRegressor().fit(X, (X.x0**2 / X.x1).to_frame())
    save(model, tmp_path / "model.json")
    for new in (X[["x1", "x0"]], X.to_numpy()):
        np.testing.assert_array_equal(load(tmp_path / "model.json").predict(new), model.predict(X), strict=True)


def test_a_product_classifier_on_any_scale():
    X = np.random.default_rng(0).uniform(1, 5, (100, 2))
    labels = pd.Series(X[:, 0] ** 2 / X[:, 1] > 3, dtype="boolean")
    model = ProductUnitClassifier(n_units=1).fit(X * 1e-90, labels)
    assert model.classes_.dtype == bool and (model.predict(X * 1e-90) == labels).mean() > 0.95


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.Table.from_pandas], ids=["polars", "arrow"])
def test_other_frames_are_matched_by_name(convert):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (30, 2)), columns=["a", "b"]).assign(kind=["p", "q"] * 15)
    y = X.a**2 / X.b * np.where(X.kind == "q", 3, 1)
    model = ProductUnitRegressor().fit(convert(X), y)
    np.testing.assert_allclose(model.predict(convert(X[["kind", "b", "a"]])), y)


def test_an_mlps_goal_and_curve_are_in_the_units_of_several_targets():
    x = np.linspace(-2, 2, 60)[:, None]
    Y = np.hstack([1000 * np.sin(3 * x), x])
    model = MLPRegressor(8, trainer="lm", goal=25.0, holdout=0).fit(x, Y)
    error = np.mean((model.predict(x) - Y) ** 2)
    assert model.stop_reason_ == "goal" and error <= 25 < model.loss_curve_[-2]
    assert model.loss_curve_[-1] == pytest.approx(error)


def test_predictions_are_the_same_however_the_columns_lie_in_memory():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(1, 9, (3000, 3)) * 1.0, columns=["a", "b", "c"])
    model = ProductUnitRegressor(form="k * a^p / c").fit(X, expected := 2 * X.a**1.3 / X.c)
    packed = np.zeros(len(X), [("flag", "u1"), ("values", "f8", 3)])  # off the bounds of 8 bytes
    packed["values"] = X
    tables = [
        X[["c", "b", "a"]],
        X.astype({"a": "int8", "c": "float32"}),
        X.astype("Float64"),
        pd.DataFrame(np.ascontiguousarray(X), columns=X.columns, copy=False),
        np.ascontiguousarray(X.to_numpy()[::-1, ::-1])[::-1, ::-1],
        X.to_numpy().repeat(2, axis=0)[::2],
        X.to_numpy().astype(">f8"),
        packed["values"],
    ]
    for table in tables:
        np.testing.assert_allclose(model.predict(table), expected, rtol=1e-9)
    with pytest.raises(InputError, match="Two columns are named 'a'"):
        model.predict(X[["a", "a", "c"]])
