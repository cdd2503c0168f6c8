"""punn as a guest in someone else's program."""

import ast
import logging
import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import punn

LAYERS = [
    {"errors", "arrays", "text", "columns"},
    {"kernels", "threads", "checks", "files"},
    {"losses", "formula"},
    {"networks", "noise", "law", "layers", "dataset"},
    {"objective", "model", "inference"},
    {"runs", "storage", "predicting"},
    {"trainers", "watch"},
    {"loop"},
    {"training", "discovery"},
    {"fitting"},
    {"tables", "export"},
    {"report"},
    {"experiments"},
    {"cli", "estimators"},
]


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


def test_no_global_setting_changes():
    def state():
        legacy = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return legacy, np.geterr(), list(warnings.filters), list(logging.root.handlers), threadpool_info()

    formula()
    before = state()
    formula()
    punn.MLPRegressor(2, epochs=5).fit(np.eye(9), np.arange(9))
    assert state() == before


def test_imports_point_down():
    height = {name: level for level, names in enumerate(LAYERS) for name in names}
    source = Path(punn.__file__).parent
    for path in set(source.rglob("*.py")) - set(source.glob("__*.py")):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("punn"):
                for other in node.module.split(".")[1:2] or {alias.name for alias in node.names} - {"__version__"}:
                    assert other == own or height[other] < height[own], f"{path.name} imports {other}"
