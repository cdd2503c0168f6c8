"""Operon with the settings that served it best."""

import numpy as np


def operon(X, y, seconds, seed=0, symbols="add,mul,div,pow,sqrt,exp,log,constant,variable"):
    """Multi-objective search with local optimisation and a description-length pick, on one core."""
    from pyoperon.sklearn import SymbolicRegressor

    scale = np.abs(X).mean(axis=0)
    model = SymbolicRegressor(
        allowed_symbols=symbols,
        objectives=["r2", "length"],
        optimizer="lm",
        optimizer_iterations=5,
        max_length=40,
        population_size=500,
        generations=10**6,
        max_evaluations=10**12,
        max_time=seconds,
        model_selection_criterion="minimum_description_length",
        uncertainty=[0.1 * float(np.std(y))],
        n_threads=1,
        random_state=seed,
    ).fit(np.asfortranarray(X / scale), y)
    return lambda new: model.predict(np.asfortranarray(new / scale))
