"""Every export gives what `predict` gives, for drawn formulas on rows with zeros, signs and levels."""

import ctypes
import io
import itertools
import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

import punn
from punn.data.columns import Column
from punn.export import export
from punn.formula.expression import add, call, leaf, mul, number, power
from punn.formula.functions import FUNCTIONS
from punn.model.law import Law
from punn.model.model import Model
from punn.model.predicting import matched

LEVELS = ("2.5", "False", "True", 'it\'s "é"')
COLUMNS = (Column("dose", 0, 9), Column("x", -3, 3, place=1), Column("kind", 0, 3, LEVELS, 2))
ROWS = pd.DataFrame(itertools.product([0, 0.3, 7.0], [-2.0, -0.4, 0, 0.7, 3.0]), columns=["dose", "x"])
ROWS["kind"] = np.resize([*LEVELS, *LEVELS[:2], "unknown"], len(ROWS))
DOSE, X = leaf("input", "dose"), leaf("input", "x")


def drawn(rng, depth):
    def pick(*options):
        return options[rng.integers(len(options))]

    if depth == 0:
        level = leaf("level", ("kind", pick(*LEVELS)))
        return mul(number(rng.uniform(0.3, 1.2)), pick(DOSE, DOSE, X, X, level, power(number(1.7), level)))
    a, b, function = drawn(rng, depth - 1), drawn(rng, rng.integers(depth)), pick(*FUNCTIONS)
    return pick(
        add(a, b, number(rng.normal())),
        mul(a, b),
        power(a, number(pick(-2, -1, -1.37, -0.5, 0.5, 1.37, 3))),
        power(a, pick(DOSE, X)),
        *[call(function, *[a, b][: FUNCTIONS[function].arity])] * 3,
    )


@pytest.fixture(scope="module")
def case():
    """One model with many outputs, and its predictions."""
    rng, over = np.random.default_rng(0), lambda x: power(x, number(-1))
    through_infinity = [
        over(add(number(1), power(mul(number(0.3), DOSE), number(-2.98)))),
        call("exp", mul(number(-2), over(DOSE))),
        over(add(number(1), call("exp", mul(number(-1.5), call("log", DOSE))))),
        over(add(number(1), mul(number(50), call("exp", mul(number(400), X))))),
        over(call("cosh", mul(number(400), X))),
    ]
    outputs = [number(2), leaf("constant", "pi"), *through_infinity, *(drawn(rng, 1 + k % 3) for k in range(150))]
    model = Model(COLUMNS, tuple(f"y{k}" for k in range(len(outputs))), laws=tuple(Law(each, ()) for each in outputs))
    expected = model.outputs(codes := matched(model, ROWS)[0])
    expected[~np.isfinite(expected) | np.isnan(codes).any(axis=1, keepdims=True)] = np.nan
    assert np.isfinite(expected[0, :7]).all() and 0.1 < np.isnan(expected).mean() < 0.5
    return model, expected


def assert_agree(got, expected):
    np.testing.assert_allclose(np.array(got, float), expected, rtol=1e-8, atol=1e-12)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_python(case):
    model, expected = case
    exec(export(model, "python"), exported := {})
    known = (ROWS.kind != "unknown").to_numpy()
    assert_agree([exported["predict"](*row) for row in ROWS[known].to_numpy()], expected[known])
    assert_agree(exported["predict"](0, -2, 2.5), expected[0])
    with pytest.raises(ValueError, match="not one of the levels"):
        exported["predict"](1, 1, "unknown")


@needs("gcc")
def test_c(case, tmp_path):
    model, expected = case
    (tmp_path / "model.c").write_text(export(model, "c"))
    subprocess.run(
        ["gcc", "-std=c99", "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"], cwd=tmp_path, check=True
    )
    library, got = ctypes.CDLL(str(tmp_path / "model.so")), np.empty(expected.shape)
    for (dose, x, kind), out in zip(ROWS.to_numpy(), got, strict=True):
        library.predict(ctypes.c_double(dose), ctypes.c_double(x), kind.encode(), ctypes.c_void_p(out.ctypes.data))
    assert_agree(got, expected)


def run_onnx(content, X):
    return pytest.importorskip("onnxruntime").InferenceSession(content).run(None, {"X": X})[0]


def test_onnx(case):
    model, expected = case
    codes = np.nan_to_num(matched(model, ROWS)[0], nan=len(LEVELS))
    assert_agree(run_onnx(export(model, "onnx"), codes), expected)


@needs("octave")
def test_matlab(case, tmp_path):
    model, expected = case
    (tmp_path / "law.m").write_text(export(model, "matlab", "law.m"))
    np.savetxt(tmp_path / "x.txt", ROWS[["dose", "x"]])
    (tmp_path / "kind.txt").write_text("\n".join(ROWS.kind), "utf-8")
    script = """x = load('x.txt'); y = law(x(:, 1), x(:, 2), strsplit(fileread('kind.txt'), "\\n")');
        y = [y; law(0, -2, 2.5); law(0, 0, true)]; assert(isreal(y)); save('-ascii', '-double', 'y.txt', 'y')"""
    subprocess.run(["octave", "--norc", "--no-history", "--eval", script], cwd=tmp_path, check=True)
    assert_agree(np.loadtxt(tmp_path / "y.txt"), expected[[*range(len(ROWS)), 0, 2]])


def recalculated(book, folder):
    """The rows under the header, as LibreOffice computes them. An error is NaN."""
    book.save(folder / "in.xlsx")  # without the values that were stored with the formulas
    profile = f"-env:UserInstallation={(folder.parent / 'office').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", "in.xlsx"]
    subprocess.run(command, cwd=folder, check=True)
    return pd.read_excel(folder / "out" / "in.xlsx", engine="openpyxl")


@needs("soffice")
def test_workbook(case, tmp_path):
    model, expected = case
    content = export(model, "xlsx", rows=ROWS)
    assert_agree(pd.read_excel(io.BytesIO(content), engine="openpyxl").iloc[:, 3:], expected)
    got = recalculated(openpyxl.load_workbook(io.BytesIO(content)), tmp_path).iloc[:, 3:].to_numpy(float)
    assert_agree(got[np.isfinite(expected)], expected[np.isfinite(expected)])
    assert np.isnan(got[ROWS.kind == "unknown"]).all()


@needs("soffice")
@pytest.mark.parametrize("options", [[], ["--network", "mlp", "--hidden", "30,3", "--trainer", "scg", "--epochs", "9"]])
def test_pasted_formulas_read_cells_as_a_spreadsheet_keeps_them(punn_cli, tmp_path, options):
    rng, names = np.random.default_rng(0), ["on", "metal", "share", "day", "gap"]
    columns = [rng.random(40) < 0.5, rng.choice(["tin", " tin ", "zinc"], 40), rng.integers(9, 99, 40)]
    kept = pd.DataFrame(
        dict(zip(names, [*columns, pd.date_range("2024-03-01", periods=40), columns[2][::-1]], strict=True))
    )
    kept["y"] = (1 + kept.on) * (1 + 2 * (kept.metal == "zinc")) * kept.share * np.arange(40) / kept.gap
    kept = kept.assign(gap=kept.gap.astype(str) + " mm", remark="ok", who="me")
    kept.assign(share=kept.share.astype(str) + "%").to_csv("table.csv", index=False)
    kept.assign(share=kept.share / 100).to_excel("table.xlsx", index=False)
    options = [*options, "--target", "y", *(f"--input={name}" for name in names)]
    punn_cli("fit", "table.csv", *options, "--out", "model.json")
    expected = pd.read_csv(io.StringIO(punn_cli("predict", "model.json", "table.csv")[1])).y_predicted
    _, formulas, instructions = punn_cli("export", "model.json", "--to", "excel")
    assert "Paste at J2" in instructions
    book = openpyxl.load_workbook("table.xlsx")
    for place, formula in enumerate(formulas.strip().split("\t"), 10):
        for row in range(2, 42):
            book.active.cell(row, place, re.sub(r"\b([A-Z]{1,2})2\b", rf"\g<1>{row}", formula))
    assert_agree(recalculated(book, tmp_path).iloc[:, -1], expected)
    punn_cli("fit", "table.csv", *options, "--out", "model.xlsx")
    assert_agree(recalculated(openpyxl.load_workbook("model.xlsx"), tmp_path).y_predicted, expected)


@needs("soffice")
def test_a_workbook_names_the_class_and_keeps_text_as_text(tmp_path):
    rows = pd.DataFrame({"=x": np.linspace(1, 9, 60), "note": "=1+1"})
    labels = np.array(["=a", 'b"', "c"])[np.digitize(rows["=x"], [3, 6])]
    model = punn.ProductUnitClassifier(effort=0.1).fit(rows[["=x"]], labels)
    book = openpyxl.load_workbook(io.BytesIO(model.export("xlsx", X=rows)))
    sheet = recalculated(book, tmp_path)
    assert sheet.y_predicted.tolist() == model.predict(rows).tolist() and set(sheet.note) == {"=1+1"}


@pytest.mark.parametrize("size", [3e-50, 1e-300, 1e60])
def test_onnx_keeps_constants_that_single_precision_would_lose(size):
    outputs = [
        add(number(size), mul(number(size / 30), DOSE)),
        add(mul(number(1 + 1e-9), DOSE), mul(number(-1), DOSE)),
        add(call("exp", number(np.log(size))), mul(number(size), X)),
    ]
    model = Model(COLUMNS, ("a", "b", "c"), laws=tuple(Law(each, ()) for each in outputs))
    codes = np.nan_to_num(matched(model, ROWS)[0])
    np.testing.assert_allclose(run_onnx(export(model, "onnx"), codes), model.outputs(codes), rtol=1e-6)


def test_no_excel_function_gets_more_than_255_arguments():
    columns = tuple(Column(f"x{k}", 0, 1, place=k) for k in range(600))
    model = Model(columns, ("y",), laws=(Law(add(*(leaf("input", each.name) for each in columns)), ()),))
    counts = [len(arguments.split(",")) for arguments in re.findall(r"COUNTA\((.*?)\)", export(model, "excel"))]
    assert counts == [255, 255, 90]


def test_a_formula_nested_too_deeply_for_excel_is_refused():
    expression = X
    for _ in range(70):
        expression = call("sin", expression)
    with pytest.raises(punn.InputError, match="too large for Excel"):
        export(Model(COLUMNS, ("y",), laws=(Law(expression, ()),)), "excel")
