"""Other libraries on the same work, set up for speed and accuracy and not left at their defaults."""

import contextlib
import tempfile
from functools import partial

import numpy as np


def _operon(y, seed, symbols):
    """Multi-objective search with local optimisation and a description-length pick, on one core."""
    from pyoperon.sklearn import SymbolicRegressor

    return SymbolicRegressor(
        allowed_symbols=symbols,
        objectives=["r2", "length"],
        optimizer="lm",
        optimizer_iterations=5,
        max_length=40,
        population_size=500,
        generations=10**6,
        max_evaluations=10**12,
        model_selection_criterion="minimum_description_length",
        uncertainty=[0.1 * float(np.std(y))],
        n_threads=1,
        random_state=seed,
    )


def operon(X, y, seconds, seed=0):
    scale = np.abs(X).mean(axis=0)
    model = _operon(y, seed, "add,mul,div,pow,sqrt,exp,log,constant,variable").set_params(max_time=seconds)
    model.fit(np.asfortranarray(X / scale), np.array(y))
    return lambda new: model.predict(np.asfortranarray(new / scale))


def operon_fronts(X, y, stretches, seed):
    """The formulas on its front after each stretch of seconds of one search."""
    model = _operon(y, seed, "add,sub,mul,div,pow,square,sqrt,exp,log,sin,cos,tanh,constant,variable")
    names = [f"x{k}" for k in range(X.shape[1])]
    for stretch, seconds in enumerate(stretches):
        model.set_params(max_time=seconds, warm_start=stretch > 0, epsilon=1e-9, random_state=seed + stretch)
        model.fit(np.asfortranarray(X), np.array(y))
        yield [model.get_model_string(each["tree"], 12, names) for each in model.pareto_front_]


def swarm_loss(xp, X, y, hidden):
    """The product network's MSE for a whole population at once, in NumPy or JAX, with the logarithms taken once."""
    logs = xp.asarray(np.log(np.abs(X)).T)
    negative = xp.asarray(np.column_stack([X < 0, np.ones(len(X))]).T)
    inputs = X.shape[1] + 1

    def loss(weights):
        exponents, last = weights[:, : hidden * inputs].reshape(-1, inputs), weights[:, hidden * inputs :]
        units = xp.exp(exponents[:, :-1] @ logs) * xp.cos(np.pi * (exponents @ negative))
        outputs = (last[:, None, :-1] @ units.reshape(len(weights), hidden, -1))[:, 0] + last[:, -1:]
        return xp.nan_to_num(((outputs - y) ** 2).mean(axis=1), nan=np.inf)

    return loss


def pyswarms(X, y, hidden, epochs):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it writes a log where it runs
        from pyswarms.single import GlobalBestPSO

        options, size = {"c1": 1.494, "c2": 1.494, "w": 0.729}, hidden * (X.shape[1] + 2) + 1
        start = np.random.default_rng(0).uniform(-1, 1, (50, size))
        swarm = GlobalBestPSO(50, size, options, velocity_clamp=(-1, 1), init_pos=start)
        with np.errstate(all="ignore"):
            return swarm.optimize(swarm_loss(np, X, y, hidden), epochs, verbose=False)[0]


def evosax(X, y, hidden, epochs):
    """Returns the compiled run, in float64, so that its compilation is not timed."""
    import jax
    from evosax.algorithms import PSO

    jax.config.update("jax_enable_x64", True)
    size, loss = hidden * (X.shape[1] + 2) + 1, swarm_loss(jax.numpy, X, y, hidden)
    strategy = PSO(population_size=50, solution=jax.numpy.zeros(size))
    parameters = strategy.default_params

    def epoch(state, key):
        population, state = strategy.ask(key, state, parameters)
        return strategy.tell(key, population, loss(population), state, parameters)[0], None

    @jax.jit
    def run(key):
        population = jax.random.uniform(key, (50, size), minval=-1, maxval=1)
        state = strategy.init(key, population, loss(population), parameters)
        return jax.lax.scan(epoch, state, jax.random.split(key, epochs))[0].best_fitness

    return lambda: run(jax.random.key(0)).block_until_ready()


def pygad(X, y, hidden, epochs):
    """With its fitness taken a whole population at a time."""
    from pygad import GA

    loss = swarm_loss(np, X, y, hidden)
    search = GA(
        num_generations=epochs,
        num_parents_mating=40,
        sol_per_pop=50,
        num_genes=hidden * (X.shape[1] + 2) + 1,
        fitness_func=lambda _, population, __: 1 / (1 + loss(population)),
        fitness_batch_size=50,
        crossover_type="two_points",
        mutation_num_genes=2,
        keep_elitism=0,
        keep_parents=0,
        suppress_warnings=True,
    )
    with np.errstate(all="ignore"):
        search.run()


def tanh_least_squares(X, y, start, hidden, goal):
    """SciPy's trust-region least squares with an analytic Jacobian, stopped at the goal."""
    from scipy.optimize import least_squares

    inputs = np.column_stack([X, np.ones(len(X))])

    def units(weights):
        return np.tanh(inputs @ weights[: -hidden - 1].reshape(hidden, -1).T)

    def residuals(weights):
        misses = units(weights) @ weights[-hidden - 1 : -1] + weights[-1] - y
        if np.mean(misses**2) <= goal:
            raise Reached
        return misses

    def jacobian(weights):
        signals = units(weights)
        slopes = ((1 - signals**2) * weights[-hidden - 1 : -1])[:, :, None] * inputs[:, None, :]
        return np.column_stack([slopes.reshape(len(X), -1), signals, inputs[:, -1]])

    def solve(method):
        with contextlib.suppress(Reached):
            least_squares(
                residuals,
                start,
                jacobian,
                method=method,
                x_scale=1.0,
                max_nfev=3000,
                ftol=1e-15,
                xtol=1e-15,
                gtol=1e-15,
            )

    return {method: partial(solve, method) for method in ("trf", "lm")}


class Reached(Exception):
    pass
