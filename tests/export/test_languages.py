"""Exports are run for real, on models whose column names try to break out."""

import ctypes
import runpy
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import punn

NAMES = ["E", "I", "N", "lambda", "yield_%", "T (°C)", 'a"b', "*/", "=1+1", "<script>", "$x^{\\"]
LEVELS = ['it\'s "x"', "é */ \\", "plain"]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 2, (150, len(NAMES))), columns=NAMES).assign(kind=rng.choice(LEVELS, 150))
X["E"] -= 1.5
X.loc[:4, ["N", "I"]] = 0.0
FACTOR = X.kind.map(dict(zip(LEVELS, [1, 2, 5], strict=True)))
FORM = """-E^2 + a*sqrt(lambda)/`yield_%`^(1/3) + N^(b*b*I) + c*sign(E)*abs(E)^1.5 - exp(-`T (°C)`^2)*cos(`a"b`)
    + ln(`*/`)*sin(`=1+1`)/tanh(`<script>`)^-2"""
FITS = {
    "form": (punn.ProductUnitRegressor(form=FORM, effort=0.1), X["lambda"] + X.E),
    "search": (
        punn.ProductUnitRegressor(effort=0.1),
        pd.DataFrame({"u": FACTOR * X["*/"] ** 0.5, "<b>": X["$x^{\\"] ** 1.37}),
    ),
    "constant": (punn.ProductUnitRegressor(effort=0.1), np.full(150, -2.5e-7)),
    "mlp": (punn.MLPRegressor((3, 2), "logistic", epochs=20), X.E * FACTOR),
    "large mlp": (punn.MLPRegressor((12, 4), trainer="scg", epochs=20), X.E * FACTOR),
    "classes": (
        punn.ProductUnitClassifier(n_units=1, effort=0.1),
        np.array(LEVELS)[np.digitize(X["*/"] * X.E, [-0.2, 0.2])],
    ),
    "mlp classes": (punn.MLPClassifier(2, epochs=20), X.E > 0),
}


@pytest.fixture(scope="module", params=FITS)
def case(request):
    estimator, y = FITS[request.param]
    estimator.fit(X, y)
    expected = estimator.decision_function(X) if estimator.model_.classes else estimator.predict(X)
    return estimator, expected.reshape(150, -1), y


def assert_matches(got, expected):
    np.testing.assert_allclose(np.reshape(got, expected.shape), expected, rtol=1e-9, atol=1e-11 * abs(expected).max())


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_python(case, tmp_path):
    model, expected, _ = case
    model.export("python", tmp_path / "model.py")
    functions = runpy.run_path(str(tmp_path / "model.py"))
    rows = X.to_numpy().tolist()
    assert_matches([functions.get("scores", functions["predict"])(*row) for row in rows], expected)
    if model.model_.classes:
        assert [functions["predict"](*row) for row in rows] == model.predict(X).tolist()


@needs("gcc")
def test_c(case, tmp_path):
    model, expected, _ = case
    model.export("c", tmp_path / "model.c")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, "model.c", "-o", "model.so", "-lm"], cwd=tmp_path, check=True)
    library, out = ctypes.CDLL(str(tmp_path / "model.so")), np.empty(expected.shape)
    rows = [[*map(ctypes.c_double, row[:-1]), row[-1].encode()] for row in X.to_numpy()]
    if model.model_.classes:
        assert (model.classes_[[library.predict(*row) for row in rows]] == model.predict(X)).all()
    library.predict.restype = ctypes.c_double
    for row, result in zip(rows, out, strict=True):
        if model.model_.classes or len(result) > 1:
            (library.scores if model.model_.classes else library.predict)(*row, ctypes.c_void_p(result.ctypes.data))
        else:
            result[0] = library.predict(*row)
    assert_matches(out, expected)


def test_onnx(case):
    model, expected, _ = case
    codes = X.assign(kind=X.kind.map(sorted(LEVELS).index)).to_numpy(float)
    session = pytest.importorskip("onnxruntime").InferenceSession(model.export("onnx"))
    assert_matches(session.run(None, {"X": codes})[0], expected)


@needs("octave")
def test_matlab(case, tmp_path):
    model, expected, _ = case
    model.export("matlab", tmp_path / "law.m")
    np.savetxt(tmp_path / "x.txt", X[NAMES])
    (tmp_path / "kind.txt").write_text("\n".join(X.kind), "utf-8")
    results = "[~, y]" if model.model_.classes else "y"
    script = f"""x = num2cell(load('x.txt'), 1); {results} = law(x{{:}}, strsplit(fileread('kind.txt'), "\\n")');
        save('-ascii', '-double', 'y.txt', 'y')"""
    subprocess.run(["octave", "--norc", "--no-history", "--eval", script], cwd=tmp_path, check=True)
    assert_matches(np.loadtxt(tmp_path / "y.txt"), expected)


def test_latex():
    frame = pd.DataFrame({"rho": X["lambda"], "50%_\\input{x}": X["*/"]})
    model = punn.ProductUnitRegressor().fit(frame, 2e-9 * frame.rho**1.5 / frame.iloc[:, 1])
    name = r"\mathrm{50\%\_\backslash{}input\{x\}}"
    assert model.export("latex") == rf"y = \frac{{2 \times 10^{{-9}} \, {{\rho}}^{{3/2}}}}{{{name}}}" + "\n"
    assert model._repr_mimebundle_()["text/latex"].startswith("$$y = ")


@needs("pdflatex")
def test_latex_compiles_and_keeps_names_apart(tmp_path):
    names = ["CO₂", "s⁻¹", "a≥b", "x1", "x_1", "µm", "μm", "Δé Å ç ß", "温度", "温差", "ą ‰ ℃ ½", *NAMES]
    frame = pd.DataFrame(rng.uniform(1, 2, (40, len(names))), columns=names)
    form = " + ".join(f"c{k}*`{name}`" for k, name in enumerate(names))
    latex = punn.ProductUnitRegressor(form=form).fit(frame, frame.sum(axis=1)).export("latex")
    terms = latex.removeprefix("y = ").strip().split(" + ")
    assert len({term.rpartition(r"\, ")[2] for term in terms}) == len(names) and r"\mathrm{CO{}_{2}}" in latex
    page = r"\documentclass{article}\usepackage{amsmath}\begin{document}$" + latex + r"$\end{document}"
    (tmp_path / "page.tex").write_text(page, "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)


def test_the_report_is_self_contained_and_names_stay_text(case):
    model, _, y = case
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(model.report(X, y))
    assert "script" not in dict(tags) and {*NAMES} <= {*texts}
    sources = [dict(attributes)["src"] for tag, attributes in tags if tag == "img"]
    assert len(sources) >= 2 and all(source.startswith("data:image/svg") for source in sources)


def test_plots_go_on_given_axes():
    model = punn.ProductUnitRegressor().fit(X[["lambda"]], y := 3 * X["lambda"] ** 2)
    curve = model.plot("effect", X, y, Figure().add_subplot(), column="lambda").lines[-1]
    np.testing.assert_allclose(curve.get_ydata(), 3 * curve.get_xdata() ** 2)
    assert model.plot("sizes", ax=Figure().add_subplot()).get_xlabel() == "terms"


def test_saving_keeps_everything(case, tmp_path):
    model, _, _ = case
    punn.save(model, tmp_path / "model.json")
    loaded = punn.load(tmp_path / "model.json")
    assert type(loaded) is type(model) and loaded.model_ == model.model_ and loaded.summary() == model.summary()
    assert (loaded.predict(X) == model.predict(X)).all()
