"""Runs in PySR's own environment, and stays alive since Julia compiles for a minute at the first fit.

Each line of input names a folder with table.npz. PySR keeps front.csv there up to date while it searches.
"""

import os
from pathlib import Path

import numpy as np
from pysr import PySRRegressor

# Julia reads and writes the standard streams too, so it gets others.
requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(os.pipe()[0], 0)
os.dup2(2, 1)

WAVES = {"sin": 0, "cos": 0}

for line in requests:
    folder = Path(line.strip())
    table = np.load(folder / "table.npz")
    PySRRegressor(
        # Without ^ and tanh it found fewer, and other pressures on size found no more.
        binary_operators=["+", "-", "*", "/", "^"],
        unary_operators=["square", "sqrt", "exp", "log", "sin", "cos", "tanh"],
        constraints={"^": (-1, 3)},
        nested_constraints={"sin": WAVES, "cos": WAVES, "exp": {"exp": 1}, "log": {"log": 0}, "tanh": {"tanh": 0}},
        maxsize=30,
        niterations=10**6,
        timeout_in_seconds=float(table["seconds"]),
        early_stop_condition=1e-18 * float(np.average(table["y"] ** 2, weights=table["weights"])),
        weight_optimize=0.001,  # as its tuning guide advises
        turbo=True,
        precision=64,
        procs=0,
        multithreading=False,
        random_state=int(table["seed"]),
        equation_file=str(folder / "front.csv"),
        update=False,
        progress=False,
        verbosity=0,
    ).fit(table["X"], table["y"], weights=table["weights"])
    print("done", file=replies)
