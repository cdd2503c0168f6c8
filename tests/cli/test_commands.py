import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from punn.cli.console import show

ROOT = Path(__file__).parents[2]
PIPE = ROOT / "tests" / "tables" / "clean.csv"
ORBITS = ROOT / "examples" / "orbits.csv"


def test_the_example_gives_keplers_law(punn_cli):
    code, out, err = punn_cli("fit", ORBITS)
    assert code == 0 and "distance_km^(3/2) / sqrt(central_mass_kg)" in out.splitlines()[0]
    assert "Cross-validated rows" in out and "Left out 'body'" in err


def test_the_json_formula_is_python_for_any_names(punn_cli):
    frame = pd.read_csv(PIPE).set_axis(["lambda", "=1+1", "exp", "T (°C)"], axis=1)
    frame.to_csv("odd.csv", index=False)
    result = json.loads(punn_cli("fit", "odd.csv", "--json", "--out", "model.json")[1])
    values = eval(
        result["formula"], {"sqrt": np.sqrt}, {word: frame[name] for word, name in result["variables"].items()}
    )
    out = punn_cli("predict", "model.json", "odd.csv")[1]
    assert out.startswith("lambda,'=1+1,exp,T (°C),T (°C)_predicted\n")
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out)).iloc[:, -1], values, rtol=1e-10)
    assert result["scores"]["rmse"] == pytest.approx(np.sqrt(np.mean((values - frame["T (°C)"]) ** 2)))
    Path("again.csv").write_text(out, "utf-8")
    assert punn_cli("predict", "model.json", "again.csv")[0] == 0


def test_predict_keeps_every_row_and_column(punn_cli):
    punn_cli("fit", PIPE, "--out", "model.json")
    Path("new.csv").write_text("id,Velocity (m/s),Diameter (mm)\n007,1.0,16.0\n@cmd,,16\nc,-1,16\nd,16,16\n")
    code, out, err = punn_cli("predict", "model.json", "new.csv", "--interval")
    rows = pd.read_csv(io.StringIO(out), dtype={"id": str})
    assert code == 0 and rows.id.tolist() == ["007", "'@cmd", "c", "d"]
    np.testing.assert_allclose(rows["Drop (Pa)_predicted"], [656.25, np.nan, np.nan, 84000], rtol=0.01)
    assert rows["Drop (Pa)_low"][0] < 656.25 < rows["Drop (Pa)_high"][0]
    assert "line 3: 'Velocity" in err and "line 4, at 'Velocity (m/s)' = -1" in err and "range, for line 5" in err


@pytest.mark.parametrize("network", ["product", "mlp"])
def test_a_text_target_is_classified(punn_cli, network):
    x = np.linspace(1, 9, 90)
    pd.DataFrame({"x": x, "size": np.array(["small", "mid", "big"])[np.digitize(x, [3, 6])]}).to_csv(
        "sizes.csv", index=False
    )
    out = punn_cli("fit", "sizes.csv", "--network", network, "--out", "model.json", "--report", "fit.html")[1]
    assert "balanced accuracy" in out and "Confusion matrix" in out and Path("fit.html").stat().st_size > 10_000
    rows = pd.read_csv(io.StringIO(punn_cli("predict", "model.json", "sizes.csv")[1]))
    assert (rows["size"] == rows.size_predicted).mean() > 0.95


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--form", "c*`Velocity (m/s)`^a/`Diameter (mm)`^b", "--bound", "b=:1", "--loss", "log"], "b is at its bound"),
        (["--network", "mlp", "--hidden", "3,2", "--trainer", "spectral", "--epochs", "50"], "shape 3-3-2-1"),
        (["--target", "Velocity (m/s)", "--ignore", "Temp (°C)", "--plain"], "`Drop (Pa)`^0.57"),
        (["--weights", "Temp (°C)"], "^(7/4)"),
    ],
    ids=range(4),
)
def test_options(punn_cli, options, expected):
    code, out, err = punn_cli("fit", PIPE, *options)
    assert code == 0 and expected in out + err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv"], "absent.csv: No such file"),
        (["fit", PIPE, "--target", "drop (pa)"], "Did you mean 'Drop (Pa)'?"),
        (["fit", PIPE, "--colour"], "No such option"),
        (["fit", PIPE, "--trainer", "psoo"], "Did you mean 'pso'?"),
        (["fit", PIPE, "--hidden", "many"], "whole numbers"),
        (["fit", PIPE, "--epochs", "5"], "does not apply"),
        (["fit", PIPE, "--time-limit", "nan"], "positive number"),
        (["fit", PIPE, "--out", PIPE], "also an input"),
        (["fit", PIPE, "--out", "a", "--report", "a"], "another output"),
        (["fit", PIPE, "--out", "no/such/folder.json"], "Cannot write"),
        (["predict", PIPE, PIPE], "not a punn model"),
        (["predict", ROOT / "tests/models/v1-deep.json", PIPE], "column that is missing"),
        (["export", ROOT / "tests/models/v1-deep.json", "--to", "pyhton"], "Did you mean 'python'?"),
        (["compare", "hennon"], "Did you mean 'henon'?"),
        (["compare", "henon", "--trainers", "pso:particle=3"], "Did you mean 'particles'?"),
        (["reproduce", "spectra"], "Did you mean 'spectral'?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_with_2_and_one_message(punn_cli, arguments, message):
    code, out, err = punn_cli(*arguments)
    assert (code, out, err.count("Error")) == (2, "", 1) and message in err


@pytest.mark.parametrize("network", ["product", "mlp"])
def test_an_interruption_keeps_the_finished_model(punn_cli, monkeypatch, network):
    checks = iter(range(40, -1, -1))

    def interrupt_once(watch):
        if watch._armed and next(checks, 1) == 0:
            raise KeyboardInterrupt

    punn_cli("fit", PIPE, "--out", "model.json")
    finished = Path("model.json").read_bytes()
    monkeypatch.setattr("punn.training.watch.Watch.check", interrupt_once)
    code, out, _ = punn_cli("fit", PIPE, "--out", "model.json", "--network", network)
    assert code == 130 and "(unfinished)" in out and Path("model.json").read_bytes() == finished
    assert json.loads(Path("model.unfinished.json").read_bytes())["model"]["stop_reason"] == "interrupted"


def test_a_fit_from_standard_input_loads_no_slow_library_and_leaves_no_file(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "punn", "fit", "-"]
    done = subprocess.run(
        command, input=PIPE.read_bytes(), capture_output=True, cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "^(7/4)" in done.stdout.decode() and "numba" in imported
    assert not imported & {"sklearn", "sympy", "matplotlib", "scipy.stats"} and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\nNA\n2\n\n3\n", [np.nan, 12, np.nan, 27]),
        ("x\n1,5\n2,5\n", [6.75, 18.75]),
        (",x\n10,1\n20,2\n35,3\n", [3, 12, 27]),
        ("n,m,x\na,u,\n#b,v,1\nc,w,3\n", [np.nan, 3, 27]),
        ("x\nmm\n1\n2\n", [3, 12]),
    ],
    ids=range(5),
)
def test_predict_reads_narrow_tables(punn_cli, text, expected):
    Path("square.csv").write_text("x,y\n1,3\n2,12\n3,27\n")
    Path("new.csv").write_text(text)
    punn_cli("fit", "square.csv", "--out", "model.json")
    out = punn_cli("predict", "model.json", "new.csv")[1]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out), skip_blank_lines=False).y_predicted, expected)


def test_standard_input_is_not_overwritten(tmp_path):
    (table := tmp_path / "in.csv").write_bytes(PIPE.read_bytes())
    with table.open() as source:
        assert subprocess.run([sys.executable, "-m", "punn", "fit", "-", "--out", table], stdin=source).returncode == 2
    assert table.read_bytes() == PIPE.read_bytes()


def predictions(punn_cli, text):
    Path("new.csv").write_text(text, "utf-8")
    code, out, err = punn_cli("predict", "model.json", "new.csv")
    return pd.read_csv(io.StringIO(out)).y_predicted.tolist() if code == 0 else err


def fit_to(punn_cli, *options, **columns):
    pd.DataFrame(columns).to_csv("table.csv", index=False)
    assert punn_cli("fit", "table.csv", "--out", "model.json", *options)[0] == 0


def test_predict_takes_the_target_for_an_input_only_without_a_header(punn_cli):
    a, b, c = np.random.default_rng(0).uniform(1, 5, (3, 20))
    fit_to(punn_cli, x1=a, x2=b, x3=c, y=a * b * c)
    assert predictions(punn_cli, "x1,x2,x3,y\n1,2,3,0\n") == pytest.approx([6])
    fit_to(punn_cli, x0=a, x1=b, x2=c, y=a * b * c)
    assert "no column 'x2'" in predictions(punn_cli, "x0,x1,y\n1,2,3\n")
    assert predictions(punn_cli, "1.5,2,3\n2,2,2\n") == pytest.approx([9, 8])


def test_a_rows_prediction_depends_on_no_other_row(punn_cli):
    kind, z = np.resize(["AaBb", "aabb"], 20), np.linspace(1, 5, 20)
    fit_to(punn_cli, kind=kind, z=z, y=np.where(kind == "aabb", 7, 2) * z)
    rows = "kind,z\nAaBb,1\nAaBb,1\naabb,1\nAABB,1\naabb,oops\n"
    assert predictions(punn_cli, rows) == pytest.approx([2, 2, 7, np.nan, np.nan], nan_ok=True)


def test_predict_reads_dates_and_units_as_the_fit_did(punn_cli):
    days, length = pd.date_range("2024-03-01", periods=20), np.resize([2, 3, 5], 20)
    y = np.arange(20) * length
    fit_to(punn_cli, "--input", "day", "--input", "L", day=days, L=[f"{x} mm" for x in length], y=y)
    assert predictions(punn_cli, "day,L\n2024-04-01 12:00,2 mm\n") == pytest.approx([63])
    assert "given in 'cm', but the model was fitted on 'mm'" in predictions(punn_cli, "day,L\n2024-04-01,2 cm\n")


def test_a_named_trainer_finds_what_a_motionless_one_does_not(punn_cli):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-2, 2, (300, 6)), columns=list("abcdef"))
    frame.eval("y = a * b * c - d * e * f").to_csv("table.csv", index=False)
    for trainer, finds in (("pso+leapfrog", True), ("gd:rate=0", False)):
        out = punn_cli("fit", "table.csv", "--hidden", 2, "--trainer", trainer)[1]
        assert out.startswith("y = a * b * c - d * e * f\n") == finds


def test_a_closed_pipe_and_an_odd_file_name_lose_nothing(tmp_path):
    (table := tmp_path / os.fsdecode(b"caf\xe9.csv")).write_bytes(ORBITS.read_bytes())
    command = [sys.executable, "-m", "punn", "fit", table, "--out", "model.json", "--report", "fit.html"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0 and (tmp_path / "model.json").exists() and (tmp_path / "fit.html").exists()


@pytest.mark.parametrize("module", ["typer", "numpy", "numba"])
def test_ctrl_c_during_an_import_prints_nothing(module):
    script = f"""import signal, sys
sys.addaudithook(lambda event, about: event == "import" and about[0] == "{module}" and signal.raise_signal(2))
from punn.cli import main
main()"""
    done = subprocess.run([sys.executable, "-c", script, "fit", PIPE], capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (130, b"")


def test_on_windows_a_closed_pipe_is_an_invalid_argument(monkeypatch, tmp_path):
    def closed(_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("sys.platform", "win32")
    with (tmp_path / "out").open("w") as file:
        show("lost", SimpleNamespace(write=closed, fileno=file.fileno))
        show("also lost", file)
    assert not (tmp_path / "out").read_text()
