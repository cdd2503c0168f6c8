import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import punn
from punn.cli import main
from punn.kernels.loading import load_small_kernels

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _share_the_machine(worker_id):
    """Each of xdist's workers keeps to one core, and the second starts by compiling what the first needs later."""
    if worker_id != "master" and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker_id.removeprefix("gw")) % len(cores)]})
    if worker_id == "gw1":
        load_small_kernels()
        for network in (punn.SumNetwork(1, 1), punn.ProductNetwork(1, 1)):
            network.predict(np.ones(network.size), [[1.0]])


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which the project does not ship."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public tables are not in ../shared/data")
    return folder


@pytest.fixture
def punn_cli(capfd, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder, and returns (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["punn", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run
