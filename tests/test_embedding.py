"""punn as a guest in someone else's program."""

import ast
import multiprocessing
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import punn

ARCHITECTURE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
LAYERS = [
    re.findall(r"`(\w+)/?`", row) for row in re.findall(r"^\| (`.*?) \|", ARCHITECTURE.split("## ")[1], re.MULTILINE)
][::-1]


def formula(_=None):
    X = np.random.default_rng(0).uniform(1, 3, (3000, 2))
    return punn.ProductUnitRegressor(n_jobs=2).fit(X, X[:, 0] ** 3 + 9 / X[:, 1]).formula_


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_in_worker_processes_after_threads_have_run(method):
    expected = formula()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(formula).get(120) == expected == "x0**3 + 9/x1"


def test_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(formula, range(4))) == {"x0**3 + 9/x1"}


GLOBAL_SETTINGS = """
import logging, sys, warnings
import numba, numpy as np, pandas, scipy.linalg, scipy.special, scipy.stats, sklearn.base
from threadpoolctl import threadpool_info

def state():
    threads = {each["filepath"]: each["num_threads"] for each in threadpool_info()}
    settings = np.geterr(), np.get_printoptions(), sys.getrecursionlimit(), list(logging.root.handlers)
    return np.random.get_state()[1].tobytes(), settings, list(warnings.filters), threads

before = state()
import punn
X = np.random.default_rng(0).uniform(1, 3, (3000, 2))
punn.ProductUnitRegressor(n_jobs=2).fit(X, X[:, 0] ** 3 + 9 / X[:, 1])
punn.MLPRegressor(2, epochs=5).fit(X, X[:, 0])
assert state() == before
"""


def test_no_global_setting_changes():
    subprocess.run([sys.executable, "-c", GLOBAL_SETTINGS], check=True)


def test_imports_point_down_the_layers_of_the_architecture_page():
    height = {name: level for level, names in enumerate(LAYERS) for name in names}
    source = Path(punn.__file__).parent
    assert {path.stem for path in source.glob("[a-z]*")} - {"py"} == set(height)
    for path in set(source.rglob("*.py")) - set(source.glob("__*.py")):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("punn"):
                for other in node.module.split(".")[1:2] or {alias.name for alias in node.names} - {"__version__"}:
                    assert other == own or height[other] < height[own], f"{path.name} imports {other}"


FITS_OF_EVERY_KIND = """
import ctypes
import sys
import numpy as np
import punn

ctypes.CDLL(None).mallopt(-6, int(sys.argv[2]))  # M_PERTURB: new memory holds the complement of this byte
rng, jobs = np.random.default_rng(0), int(sys.argv[1])
X = rng.uniform(-1, 3, (301, 3))
y = np.tanh(X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - 1) + 0.02 * rng.normal(size=301)
for model, target in [
    (punn.ProductUnitRegressor(effort=0.3), y),
    (punn.ProductUnitRegressor(form="a * tanh(b * x0 * x1) + c"), y),
    (punn.MLPRegressor((3, 2), epochs=10), y),
    (punn.ProductUnitClassifier(n_units=2), y.round()),
    (punn.MLPClassifier(3, epochs=10), y.round()),
]:
    model.set_params(n_jobs=jobs).fit(X, target)
    print(model.export("python"), model.loss_curve_)
for network in (punn.ProductNetwork(3, 2), punn.DeepProductNetwork(3, 2), punn.SumNetwork(3, (3,))):
    for trainer in ("lm", "scg", "pso"):
        print([each.loss for each in punn.train(network, X, y, trainer, epochs=5, runs=3, n_jobs=jobs)])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="fills memory through glibc")
def test_results_depend_on_neither_threads_nor_what_fresh_memory_holds():
    def output(jobs, filler):
        return subprocess.check_output([sys.executable, "-c", FITS_OF_EVERY_KIND, str(jobs), str(filler)])

    assert output(jobs=1, filler=255) == output(jobs=2, filler=256)  # zeros, and NaN
