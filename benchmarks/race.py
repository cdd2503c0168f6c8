"""Laws found against time: punn, PySR and Operon on the same rows, each on one core.

python benchmarks/race.py punn pysr operon --data DIR --pysr "micromamba run -p ENV python" --picture docs/race.png
"""

import argparse
import csv
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path

import laws
import numpy as np
import peers
import recovery
import sympy

import punn

SETS = ("lab", "random", "classic", "srsd", "strogatz", "feynman")
CHECKPOINTS = (1, 2, 4, 8, 15, 30, 60)  # seconds at which a peer's front is read
NAMES = {"punn": "punn", "pysr": "PySR 0.16.8", "operon": "Operon"}
NEAR = 0.01  # a formula that leaves more of the variance than this is not worth refitting


class Task:
    """One law's rows. A peer gets them in units that suit it, and weights if the target spans decades."""

    def __init__(self, law, seed, noise):
        self.law, self.seed, self.rng = law, seed, np.random.default_rng(seed)
        self.X, _, self.y = law.sample(self.rng, 500, noise)
        tens = np.rint(np.log10(np.abs(np.column_stack([self.X, self.y])).mean(axis=0)))
        *self.units, self.unit = 10 ** np.where(np.abs(tens) > 1, tens, 0)
        self.inputs, self.target = self.X.to_numpy() / self.units, self.y / self.unit
        sizes = np.maximum(np.abs(self.target), np.median(np.abs(self.target)))
        self.weights = sizes**-2.0 if 0 < 100 * sizes.min() < sizes.max() else np.ones(len(sizes))
        self.meets = cache(self._meets)

    def _meets(self, text):
        """As `recovery.is_found`, for a formula in x0, x1, … Constants that are nearly round count as round."""
        values = []

        def named(match):
            values.append(float(match[0]))
            return f"c{len(values) - 1}"

        skeleton = re.sub(r"(?<![\w.])\d+(\.\d*(e[-+]?\d+)?|e[-+]?\d+)", named, text.replace("^", "**"))
        inputs, constants = sympy.symbols(f"x:{len(self.units)}"), sympy.symbols(f"c:{len(values)}")
        expression = sympy.sympify(skeleton, {"square": lambda x: x**2})
        function = sympy.lambdify([inputs, constants], expression)

        def formula(X, constants):
            return self.unit * function((X.to_numpy() / self.units).T, constants) + np.zeros(len(X))

        misses = (formula(self.X, np.array(values)) - self.y) / self.unit
        if not np.mean(self.weights * misses**2) < NEAR * np.mean(self.weights * self.target**2):
            return False
        values, meets = recovery.meets_after_refitting(formula, np.array(values), self.law, self.rng)
        if not meets:
            return False
        rounded = [sympy.Rational(round(2 * x), 2) if abs(x - round(2 * x) / 2) < 1e-6 else x for x in values]
        written = expression.subs(dict(zip(constants, rounded, strict=True)))
        return any(recovery.is_short(each, self.law) for each in (written, sympy.expand_mul(written)))


def run_punn(task, options):
    """Only the one formula that it returns counts."""
    started = time.perf_counter()
    model = punn.ProductUnitRegressor(n_jobs=1).fit(task.X, task.y)
    seconds = time.perf_counter() - started
    return seconds if recovery.is_found(model.model_.laws[0], model.model_.columns, task.law, task.rng) else None


def run_operon(task, options):
    fronts = peers.operon_fronts(task.inputs, task.target, np.diff([0, *CHECKPOINTS]).tolist(), task.seed)
    return next((at for at, front in zip(CHECKPOINTS, fronts, strict=True) if any(map(task.meets, front))), None)


@cache
def pysr_server(command):
    script, environment = Path(__file__).with_name("pysr_server.py"), os.environ | {"JULIA_PKG_OFFLINE": "true"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([*shlex.split(command), script], env=environment, **pipes)


def run_pysr(task, options):
    server, fronts, seconds = pysr_server(options.pysr), [], CHECKPOINTS[-1]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as listener:
        folder = Path(name)
        table = {"X": task.inputs, "y": task.target, "weights": task.weights, "seconds": seconds, "seed": task.seed}
        np.savez(folder / "table.npz", **table)
        print(folder, file=server.stdin, flush=True)
        reply = listener.submit(server.stdout.readline)
        while not ((folder / "front.csv").exists() or reply.done()):  # its clock starts with its first front
            time.sleep(0.01)
        started = time.perf_counter()
        for at in CHECKPOINTS:
            wait([reply], None if at == CHECKPOINTS[-1] else max(0, started + at - time.perf_counter()))
            with (folder / "front.csv").open() as file:
                fronts.append([row["Equation"] for row in csv.DictReader(file) if row["Equation"]])
    return next((at for at, front in zip(CHECKPOINTS, fronts, strict=True) if any(map(task.meets, front))), None)


RUNNERS = {"punn": run_punn, "pysr": run_pysr, "operon": run_operon}


def drawn_laws(options):
    rng = np.random.default_rng(options.seed)
    for name in SETS:
        listed = recovery.SETS[name](options.data, rng)
        yield from ((f"{name}/{listed[k].name}", listed[k]) for k in rng.permutation(len(listed))[: options.each])


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.4), layout="constrained")
    axes, total, last = figure.subplots(), len(results["punn"]), CHECKPOINTS[-1]
    for tool, name in NAMES.items():
        times = sorted(filter(None, results[tool].values()))
        moments = [*times, last] if tool == "punn" else CHECKPOINTS  # a peer is seen only then
        counts, marker = np.searchsorted(times, moments, "right"), "" if tool == "punn" else "o"
        (line,) = axes.step(moments, counts, where="post", linewidth=2, marker=marker, markersize=4, clip_on=False)
        axes.annotate(f"   {name}: {len(times)}", (last, len(times)), va="center", color=line.get_color())
    axes.set(xscale="log", xlim=(0.03, last), ylim=(0, total))
    axes.set(xlabel="seconds a law, on one core", ylabel=f"laws found, of {total}")
    axes.set_xticks([0.1, 1, 10, last], ["0.1", "1", "10", str(last)])
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", help=", ".join(RUNNERS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--pysr", help="the command that starts a Python with PySR")
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--each", type=int, default=5, help="laws from each set")
    parser.add_argument("--results", type=Path, default=Path(tempfile.gettempdir()), help="a folder for each TOOL.json")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for tool in options.tools:
        RUNNERS[tool](Task(laws.TEXTBOOK[14], 0, 0.0), options)  # whatever it compiles, it compiles now
        found = {}
        for number, (name, law) in enumerate(drawn_laws(options)):
            found[name] = RUNNERS[tool](Task(law, options.seed + number, options.noise), options)
            print(f"{tool}, {name}: {f'{found[name]:.2g} s' if found[name] else 'missed'}", flush=True)
        (options.results / f"{tool}.json").write_text(json.dumps(found))
        print(f"{tool}: {sum(map(bool, found.values()))} of {len(found)}", flush=True)
    if options.picture:
        draw({tool: json.loads((options.results / f"{tool}.json").read_text()) for tool in NAMES}, options.picture)


if __name__ == "__main__":
    main()
