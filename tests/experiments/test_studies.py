import http.server
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import punn
from punn.experiments import statistics
from punn.experiments.papers import product_units, spectral
from punn.experiments.papers.published import verdict
from punn.experiments.results import Comparison, Execution

PIPE = Path(__file__).parents[1] / "tables" / "clean.csv"
STUDY = {
    "trainers": "pso:particles=10,ga,leapfrog,lm",
    "networks": ["product:2", "mlp:3"],
    "runs": 6,
    "evaluations": 300,
}


def timeless(runs):
    return runs.drop(columns="seconds")


@pytest.fixture(scope="module")
def reference():
    return punn.compare(PIPE, **STUDY, n_jobs=1)


def test_every_trainer_starts_a_run_alike(reference):
    firsts = reference.curves[(reference.curves.epochs == 0) & reference.curves.trainer.isin(["leapfrog", "lm"])]
    spread = firsts.groupby(["problem", "run"])[["train_error", "test_error"]].agg(
        lambda errors: np.ptp(errors) / errors.max()
    )
    assert (spread < 1e-12).all(axis=None) and reference.runs.evaluations.max() == 300


def test_two_cores_give_the_same_runs(reference, monkeypatch):
    monkeypatch.setattr("punn.experiments.running._WORTH_WORKERS", 0.0)
    pd.testing.assert_frame_equal(
        timeless(punn.compare(PIPE, **STUDY, n_jobs=2).runs), timeless(reference.runs), check_exact=True
    )


def test_statistics_agree_with_scipy(reference):
    errors = reference.runs[reference.runs.problem == "clean mlp:3"].pivot(
        index="run", columns="trainer", values="test_error"
    )
    row = reference.summary.set_index(["problem", "trainer"]).loc["clean mlp:3", "ga"]
    low, high = stats.ttest_1samp(errors.ga, 0).confidence_interval()
    assert (row.test_mean - row.test_interval, row.test_mean + row.test_interval) == pytest.approx((low, high))
    test = reference.tests[reference.tests.problem == "clean mlp:3"].iloc[0]
    assert test.p_value == pytest.approx(stats.wilcoxon(np.log(errors[test.ahead] / errors[test.behind])).pvalue)
    assert statistics.holm(np.array([0.04, 0.01, 0.03])).tolist() == pytest.approx([0.06, 0.03, 0.06])
    assert "6 runs cannot tell it from" in reference.conclusion


@dataclass
class Fragile(punn.trainers.Trainer):
    def steps(self, runs, weights):
        if weights[0, 0] > 0:
            raise ZeroDivisionError("=boom")
        runs.loss(weights)
        yield weights


def test_failures_are_rows_and_count_against_their_trainer(tmp_path):
    trainers = {"lm": "lm", "<b>": Fragile(), "wild": {"name": "gd", "rate": 1e9}}
    result = punn.compare("quadratic", trainers=trainers, runs=12, epochs=20, out=tmp_path, n_jobs=1)
    reasons = pd.read_csv(tmp_path / "runs.csv").groupby("trainer").stop_reason.agg(set)
    assert "failed: ZeroDivisionError: =boom" in reasons["<b>"] and "diverged" in reasons["wild"]
    row = result.summary.set_index("trainer").loc["<b>"]
    assert 0 < row.failed < row.runs == 12 and row.test_mean == np.inf
    assert "It beats <b>" in result.conclusion and "<b>" not in (tmp_path / "report.html").read_text()
    assert r"\begin{tabular}" in (tmp_path / "tables.tex").read_text()


def test_a_study_file(tmp_path, punn_cli):
    (tmp_path / "pipe.csv").write_bytes(PIPE.read_bytes())
    study = """runs = 3\nepochs = 5\nproblems = ["sine", {file = "pipe.csv", ignore = ["Temp (°C)"]}]
        trainers = ["lm", {name = "pso", label = "small", particles = 4}]"""
    (tmp_path / "study.toml").write_text(study, "utf-8")
    assert punn_cli("compare", "study.toml", "--out", "results", "--jobs", "1")[0] == 0
    runs = pd.read_csv("results/runs.csv")
    assert runs[(runs.trainer == "small") & (runs.problem == "pipe")].evaluations.tolist() == [24] * 3
    code, _, err = punn_cli("compare", "study.toml", "--out", "results", "--seed", "1")
    assert code == 2 and "different study" in err and pd.read_csv("results/runs.csv").equals(runs)


def test_a_killed_study_resumes(tmp_path):
    options = {"trainers": "pso,leapfrog", "runs": 20, "epochs": 300}
    command = [
        sys.executable,
        "-m",
        "punn",
        "compare",
        "henon",
        *(f"--{k}={v}" for k, v in options.items()),
        "--out",
        tmp_path,
    ]
    journal = tmp_path / "journal.jsonl"
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.005)
        process.kill()
    with journal.open("a") as file:
        file.write('{"problem": "hen')
    kept = journal.read_text().splitlines()[:-1]
    assert 0 < len(kept) < 40
    resumed = punn.compare("henon", **options, out=tmp_path, n_jobs=1)
    assert journal.read_text().splitlines()[: len(kept)] == kept and len(journal.read_text().splitlines()) == 40
    pd.testing.assert_frame_equal(
        timeless(resumed.runs), timeless(punn.compare("henon", **options, n_jobs=1).runs), check_exact=True
    )


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_runs(reference):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victim = cluster.workers[0].pid

        def kill_midway(done, total):
            if done == 5:
                os.kill(victim, signal.SIGKILL)

        result = Comparison.of(reference.study, Execution(scheduler=cluster.scheduler_address, progress=kill_midway))
        with pytest.raises(ProcessLookupError):
            for _ in range(500):
                os.kill(victim, 0)
                time.sleep(0.01)
    pd.testing.assert_frame_equal(timeless(result.runs), timeless(reference.runs), check_exact=True)


def test_the_product_unit_papers_orderings(tmp_path):
    comparison = Comparison.of(product_units.study(6, 0), Execution(n_jobs=1))
    errors = comparison.summary.pivot(index="problem", columns="trainer", values="test_mean").loc[
        ["quadratic", "cubic", "henon"]
    ]
    assert (errors.idxmax(axis=1) == "random").all() and errors.leapfrog.henon < errors.pso.henon
    assert (errors.auto < 1e-12).all()
    solved = comparison.goals.set_index("problem").reached
    assert solved["cube from ±0.1"] == solved["parity from ±0.1"] == 0 < solved["parity from ±2"]
    comparison.write(tmp_path, "title", product_units.sections(comparison))
    assert (tmp_path / "report.html").read_text().count("<img") == 4


def test_the_spectral_papers_orderings(shared_data, punn_cli):
    code, out, _ = punn_cli(
        "reproduce", "spectral", "--data", shared_data, "--runs", 20, "--out", "results", "--jobs", 1
    )
    runs = pd.read_csv("results/runs.csv")
    epochs = runs.pivot_table("epochs", "problem", "trainer").loc[["spect", "sine"]]
    assert code == 0 and "not reproduced" in out and (epochs.spectral < epochs.gd / 2).all()
    assert (epochs.auto < [26.2, 10.19]).all() and (runs[runs.trainer == "auto"].stop_reason == "goal").all()


def test_without_spect_the_second_problem_still_runs(punn_cli, tmp_path):
    code, out, err = punn_cli("reproduce", "spectral", "--data", tmp_path, "--runs", 2, "--jobs", 1)
    assert code == 0 and "Table 2" in out and "Table 1" not in out and "--data" in err


def test_spect_is_downloaded_once(tmp_path):
    (tmp_path / "served").mkdir()
    for name in spectral.SPECT_FILES:
        np.savetxt(tmp_path / "served" / name, np.eye(23), "%d", ",")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        try:
            spectral.load_spect(None, url, tmp_path / "cache")
            with pytest.raises(punn.InputError, match="could not be downloaded"):
                spectral.load_spect(None, url + "absent/", tmp_path / "other")
        finally:
            server.shutdown()
    assert spectral.load_spect(None, url, tmp_path / "cache")[0].X.shape == (23, 22)


def test_a_wide_interval_does_not_count_as_agreement():
    assert verdict((1.0, 0.2), (1.3, 0.2)) == "reproduced"
    assert verdict((1.0, 0.2), (1.5, 0.2)) == verdict((1.0, 0.2), (50.0, 90.0)) == "not reproduced"


def test_the_conclusion_agrees_with_its_test_when_the_median_does_not():
    a = np.geomspace(1, 1000, 31)
    b = np.where(np.arange(31) == 15, a * 1.01, a * 0.9)
    runs = pd.DataFrame({"trainer": ["a"] * 31 + ["b"] * 31, "test_error": [*a, *b], "problem": "p"})
    runs = runs.assign(train_error=1.0, stop_reason="epochs", epochs=1, evaluations=1, seconds=1.0)
    (text,) = statistics.conclusions(statistics.summary(runs), statistics.paired_tests(runs))
    assert "a has the lowest median" in text and "loses to b" in text and "cannot tell" not in text


def test_a_lost_scheduler_is_one_clear_error(reference):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        execution = Execution(scheduler=cluster.scheduler_address, progress=lambda *_: cluster.close())
        with pytest.raises(punn.InputError, match="was lost"):
            Comparison.of(reference.study, execution)


def test_a_study_folder_of_the_first_release_resumes(tmp_path):
    shutil.copytree(PIPE.parents[1] / "studies" / "v1", tmp_path / "out")
    shutil.copy(PIPE, tmp_path)
    study = 'runs = 2\nepochs = 3\ntrainers = ["lm", "pso:particles=4"]\nproblems = ["henon", "sine", "clean.csv"]'
    (tmp_path / "study.toml").write_text(study)
    before = (tmp_path / "out" / "journal.jsonl").read_text()
    assert len(punn.compare(tmp_path / "study.toml", out=tmp_path / "out", n_jobs=1).runs) == 12
    assert (tmp_path / "out" / "journal.jsonl").read_text().startswith(before)


def test_a_lost_worker_loses_no_run(monkeypatch):
    home = os.getpid()

    class Deadly(punn.trainers.Trainer):
        def steps(self, runs, weights):
            if os.getpid() != home:
                os._exit(1)
            runs.loss(weights)
            yield weights

    monkeypatch.setattr("punn.experiments.running._WORTH_WORKERS", 0.0)
    assert punn.compare("cubic", trainers=[Deadly()], runs=5, n_jobs=2).runs.stop_reason.tolist() == ["converged"] * 5
