"""Groups, rival forms, derived values, inverse prediction, error bars and figures, against independent answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

import punn
from punn import FitWarning, InputError, ProductUnitRegressor

EXAMPLES = Path(__file__).parents[2] / "examples"
x = np.linspace(1, 10, 12)
X, NOISE = pd.DataFrame({"x": x}), np.random.default_rng(0).normal(size=12)


def example(name):
    rows = pd.read_csv(EXAMPLES / f"{name}.csv", comment="#")
    return rows.iloc[:, :-1], rows.iloc[:, -1]


@pytest.mark.parametrize(
    ("name", "form", "wanted"),
    [
        ("puromycin", "V[state]*conc/(K + conc)", [208.630, 166.604, 0.057972]),
        ("dnase", "dose-response", [-0.007897, 2.3772, 4.5150, 0.94111]),
        ("indomethacin", "two-decays", [0.19155, 0.16733, 2.0293, 1.7849]),
        ("oxygen_demand", "saturation", [19.143, 0.53109]),
    ],
)
def test_published_answers(name, form, wanted, shared_data, punn_cli):
    _, out, _ = punn_cli("fit", shared_data / "measured" / f"{name}.csv", "--form", form, "--loss", "squared", "--json")
    assert [each["value"] for each in json.loads(out)["parameters"].values()] == pytest.approx(wanted, rel=1e-4)


def test_a_parameter_for_each_level_is_the_separate_fits(tmp_path):
    groups = np.resize([1, 2], 12)
    y = np.where(groups == 1, 5 * np.exp(-0.2 * x), 9 * np.exp(-0.7 * x)) + 0.03 * NOISE
    model = ProductUnitRegressor(form="A[g]*exp(-k[g]*x)", bounds={"k": (0, None)}).fit(X.assign(g=groups), y)
    for g in (1, 2):
        wanted, _ = optimize.curve_fit(lambda x, A, k: A * np.exp(-k * x), x[groups == g], y[groups == g], (5, 0.5))
        assert model.parameters_.value[[f"A[{g}]", f"k[{g}]"]].tolist() == pytest.approx(wanted, rel=1e-5)
    punn.save(model, tmp_path / "model.json")
    exec(punn.load(tmp_path / "model.json").export("python"), names := {})
    assert names["predict"](x=2.0, g="2") == pytest.approx(model.predict(pd.DataFrame({"x": [2.0], "g": [2]}))[0])


def test_a_form_that_pools_groups_says_so(punn_cli):
    assert (
        "pools the groups of 'strain'"
        in ProductUnitRegressor(form="michaelis-menten").fit(*example("enzyme")).summary()
    )
    assert "pools the groups of 'strain'" in punn_cli("fit", EXAMPLES / "enzyme.csv", "--form", "a*substrate")[2]


def test_rival_forms_have_the_textbook_figures(tmp_path):
    y = 1 + x + 0.1 * x**2 + 0.3 * NOISE
    model = ProductUnitRegressor(form=["line", "quadratic", "A*exp(k*x)"], loss="squared").fit(X, y)
    punn.save(model, tmp_path / "model.json")
    table = punn.load(tmp_path / "model.json").candidates_
    line, parabola = (np.polyfit(x, y, degree, full=True)[1][0] for degree in (1, 2))
    deviance, ratio = (
        -2 * stats.norm.logpdf(1).item() * 12 + 12 * np.log(parabola / 12),
        (line - parabola) / (parabola / 9),
    )
    row = table.loc["quadratic"]
    assert (row.chosen, row.against) == (True, "line")
    assert [row.rss, row.aicc, row.bic] == pytest.approx([parabola, deviance + 8 + 40 / 7, deviance + 4 * np.log(12)])
    assert [row.f, row.p, table.weight.sum()] == pytest.approx([ratio, stats.f.sf(ratio, 1, 9), 1])
    assert "Forms compared" in model.report(X, y)


def test_forms_that_are_not_nested_have_no_f_test():
    table = ProductUnitRegressor(form=["A*exp(k*x)", "quadratic"]).fit(X, 3 + x + 0.1 * NOISE).candidates_
    assert table.against.tolist() == ["", ""]


def test_covariance_and_a_derived_value_are_those_of_a_regression():
    y = 2 + 3 * x + NOISE
    model, (slope, intercept), covariance = (
        ProductUnitRegressor(form="a + b*x", loss="squared").fit(X, y),
        *np.polyfit(x, y, 1, cov=True),
    )
    np.testing.assert_allclose(model.covariance_.loc[["b", "a"], ["b", "a"]], covariance)
    value, error = intercept + 4 * slope, np.sqrt([4, 1] @ covariance @ [4, 1])
    wanted = [value, error, *stats.t.interval(0.95, 10, value, error)]
    assert model.derive("a + 4*b").tolist() == pytest.approx(wanted)
    assert np.ravel(model.predict_interval(pd.DataFrame({"x": [4.0]}), kind="curve")) == pytest.approx(wanted[2:])
    with pytest.raises(InputError, match="parameter 'c'"):
        model.derive("c + 1")


@pytest.mark.parametrize("bar", [0.001, 10])
def test_absolute_error_bars_set_the_standard_errors(bar):
    y, sigma = 5 * np.exp(-0.3 * x) + 0.1 * NOISE, bar * np.linspace(1, 2, 12)
    best, covariance = optimize.curve_fit(
        lambda x, A, k: A * np.exp(-k * x), x, y, (5, 0.3), sigma, absolute_sigma=True
    )
    with pytest.warns(FitWarning, match="times as large as the error bars say"):
        model = ProductUnitRegressor(form="decay", absolute_sigma=True).fit(X, y, sigma=sigma)
    np.testing.assert_allclose(model.covariance_, covariance, rtol=1e-4)
    assert f"χ² = {np.sum(((y - best[0] * np.exp(-best[1] * x)) / sigma) ** 2):.4g} on 10" in model.summary()
    with pytest.raises(InputError, match="needs error bars"):
        model.fit(X, y)


def test_a_solution_and_its_interval_invert_the_predictions():
    model = ProductUnitRegressor(form="dose-response").fit(*example("standards"))
    found = model.solve([0.3, 1.5], "ng_per_ml")
    value, low, high = (pd.DataFrame({"ng_per_ml": found[name]}) for name in ("value", "low", "high"))
    for got in (model.predict(value), model.predict_interval(low)[1], model.predict_interval(high)[0]):
        assert got == pytest.approx([0.3, 1.5])
    assert model.solve(model.predict(pd.DataFrame({"ng_per_ml": [900.0]})), "ng_per_ml").high[0] == np.inf


def test_no_solution_or_several_is_said_and_not_guessed():
    model = ProductUnitRegressor(form="quadratic").fit(X, (x - 4) ** 2)
    found = model.solve([1, -1, 25, 49, np.nan], "x")
    remarks = ["several solutions", "no solution", "", "outside the fitted range", "a value is missing"]
    assert found.remark.tolist() == remarks
    assert found.value.tolist() == pytest.approx([np.nan, np.nan, 9, 11, np.nan], nan_ok=True)


def test_solving_takes_the_other_inputs(punn_cli):
    model = ProductUnitRegressor(form="V[strain]*substrate/(K + substrate)").fit(*example("enzyme"))
    values = model.parameters_.value
    wanted = [values["K"] * 40 / (values[f"V[{strain}]"] - 40) for strain in ("wild", "mutant")]
    assert model.solve([40, 40], "substrate", X={"strain": ["wild", "mutant"]}).value.tolist() == pytest.approx(wanted)
    punn.save(model, "model.json")
    Path("plate.csv").write_text("strain,rate\nwild,40\nmutant,40\n")
    assert punn_cli("predict", "model.json", "plate.csv", "--solve", "substrate", "--out", "out.csv")[0] == 0
    assert pd.read_csv("out.csv").substrate_solved.tolist() == pytest.approx(wanted)
    with pytest.raises(InputError, match="strain"):
        model.solve([40], "substrate")


def test_a_correlation_is_written_in_its_groups():
    units = {"v": "m/s", "D": "m", "rho": "kg/m^3", "mu": "Pa*s", "cp": "J/kg/K", "k": "W/m/K", "h": "W/m^2/K"}
    (t, h), model = example("pipes"), ProductUnitRegressor(units=units)
    design = np.column_stack([np.ones(60), np.log(t.rho * t.v * t.D / t.mu), np.log(t.cp * t.mu / t.k)])
    wanted = np.linalg.lstsq(design, np.log(h * t.D / t.k))[0]
    assert model.fit(t, h).parameters_.value.tolist() == pytest.approx([np.exp(wanted[0]), *wanted[1:]], rel=1e-4)
    assert "In dimensionless groups: h * D / k = " in model.summary()


def test_the_figure_shows_every_point_where_it_is_and_a_zero_dose():
    X, y = example("standards")
    ax = (
        ProductUnitRegressor(form="dose-response")
        .fit(X, y)
        .plot("fit", X, y, Figure().add_subplot(), sigma=[0.03] * 24)
    )
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), np.column_stack([X, y]))
    assert ax.get_xscale() == "symlog"
    assert ax.get_xlim()[0] < 0


def test_the_effect_of_an_unused_column_is_drawn_at_its_values():
    rows = X.assign(other=NOISE)
    ax = (
        ProductUnitRegressor(form="a*x")
        .fit(rows, 2 * x)
        .plot("effect", rows, 2 * x, Figure().add_subplot(), column="other")
    )
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), NOISE)


def test_a_misspelt_group_is_named(punn_cli):
    assert "'strain'" in punn_cli("fit", EXAMPLES / "enzyme.csv", "--form", "V[stran]*substrate")[2]


def test_the_help_has_headings(punn_cli):
    assert all(heading in punn_cli("fit", "--help")[1] for heading in ("What you know", "Noise", "Reading the file"))
