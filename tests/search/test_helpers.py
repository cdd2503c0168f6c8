"""Helper processes change nothing but the time."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from punn import ProductUnitRegressor
from punn.kernels import deep, loading
from punn.kernels.threads import thread_count
from punn.search import helpers
from punn.search.helpers import Crew


@pytest.fixture
def crew():
    """With a helper that has started."""
    with Crew(2) as crew:
        assert crew.submit(os.getpid).outcome.result(120)() != os.getpid()
        yield crew


def rows(count, inputs):
    rng = np.random.default_rng(count)
    X = rng.uniform(-1, 3, (count, inputs))
    return X, np.tanh(X[:, 0] * X[:, -1]) + np.abs(X[:, 0] - 1) + 0.05 * rng.normal(size=count)


@pytest.mark.parametrize("table", [rows(1500, 3), rows(30, 1)], ids=["sweeps", "folds and named curves"])
def test_one_seed_gives_one_result_on_any_number_of_cores(crew, monkeypatch, table):
    replies, answer = [], helpers.Task.answer
    monkeypatch.setattr(helpers.Task, "answer", lambda task, reply: (replies.append(reply), answer(task, reply)))
    alone, helped = (ProductUnitRegressor(n_jobs=jobs, effort=0.4, random_state=3).fit(*table) for jobs in (1, 2))
    assert alone.export("python") == helped.export("python") and alone.summary() == helped.summary()
    assert alone.loss_curve_ == helped.loss_curve_
    assert replies and all(replies)


def test_an_error_in_a_helper_is_raised_by_the_caller(crew):
    task = crew.submit(partial(int, "no number"))
    task.outcome.result(120)
    with pytest.raises(ValueError, match="no number"):
        crew.result(task)


def test_work_that_cannot_be_sent_is_done_by_the_caller(crew):
    task = crew.submit(lambda: os.getpid())
    task.outcome.result(120)
    assert crew.result(task) == os.getpid()


def test_the_caller_does_the_work_of_a_helper_that_cannot_start(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    monkeypatch.setattr(helpers, "_helper", lambda *_: helpers._Helper())
    assert Crew(3).map([os.getpid] * 4) == [os.getpid()] * 4


def test_the_caller_does_the_work_of_a_helper_that_is_killed(monkeypatch):
    monkeypatch.setattr(helpers, "_helper", lambda *_, own=helpers._Helper(): own)  # noqa: B008
    crew = Crew(2)
    helper = crew.submit(os.getpid).outcome.result(120)()
    os.kill(helper, 9)
    task = crew.submit(os.getpid)
    task.outcome.result(120)
    assert crew.result(task) == os.getpid()


def test_the_kernels_that_are_loaded_ahead_are_those_that_a_fit_calls():
    X, y = rows(40, 2)
    ProductUnitRegressor(effort=0.2, holdout=0).fit(X, y + 100 * (np.arange(40) == 7))  # an outlier, to be weighed
    for kernel, arguments in {deep.evaluate: loading.DEEP, **loading.SMALL}.items():
        assert kernel.signatures == [arguments]


IN_ANOTHER_FOLDER = """
import os, sys
from punn.search.helpers import Crew
os.chdir(sys.argv[1])
assert Crew(2).submit(os.getpid).outcome.result(120)() != os.getpid()
"""


def test_a_helper_runs_nothing_from_the_folder_that_the_program_has_changed_to(tmp_path):
    for name in ("punn", "pickle", "numba"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w'); raise ImportError")
    environment = os.environ | {"PYTHONPATH": "."}
    subprocess.run([sys.executable, "-c", IN_ANOTHER_FOLDER, tmp_path], check=True, env=environment)
    assert not (tmp_path / "ran").exists()


def test_a_program_that_embeds_python_is_not_started_again(monkeypatch):
    monkeypatch.setattr("sys.executable", "/usr/bin/qgis")
    monkeypatch.setattr(helpers, "_helper", lambda *_: pytest.fail("a helper was started"))
    assert Crew(2).map([os.getpid] * 2) == [os.getpid()] * 2


def test_on_windows_a_helper_has_its_own_process_group(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    assert helpers._apart_from_the_console() == {"creationflags": 0x08000200}


def test_all_cores_are_no_more_than_the_quota(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads it where it reads a container's quota
    assert thread_count(-1) == 1
