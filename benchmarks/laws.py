"""Known laws to recover: Feynman's, random sums of power laws, and textbook laws in real units."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

SMALLEST, LARGEST = 1e-38, 3e38  # of a target, as in SRSD


def operations(expression):
    return int(sympy.count_ops(expression))


@dataclass(frozen=True)
class KnownLaw:
    name: str
    formula: str
    ranges: str  # name:low:high;… each with any of the flags :log, :int, :neg and :both
    terms: int = 0  # if it is a sum of power laws
    spans_decades: bool = False  # inputs are drawn evenly in their logarithms, and the noise is relative
    table: pd.DataFrame | None = None  # inputs to draw from, in place of ranges

    @property
    def names(self):
        return [part.split(":")[0] for part in self.ranges.split(";")] if self.table is None else list(self.table)

    @cached_property
    def expression(self):
        symbols = {name: sympy.Symbol(name) for name in self.names}
        return sympy.sympify(self.formula, {**symbols, "arcsin": sympy.asin, "arccos": sympy.acos})

    def sample(self, rng, rows, noise):
        """The inputs, the clean target and the noisy one."""
        if self.table is None:
            X = pd.DataFrame(dict(self._column(rng, 4 * rows, *part.split(":")) for part in self.ranges.split(";")))
        else:
            X = self.table.sample(frac=1, random_state=rng)
        with np.errstate(all="ignore"):
            clean = sympy.lambdify(sympy.symbols(self.names), self.expression)(*X.to_numpy().T) + np.zeros(len(X))
        kept = ((np.abs(clean) < LARGEST) & ((np.abs(clean) > SMALLEST) | ("Max" in self.formula))).nonzero()[0][:rows]
        X, clean = X.iloc[kept].reset_index(drop=True), clean[kept]
        scale = clean if self.spans_decades else np.sqrt(np.mean(clean**2))
        return X, clean, clean + noise * scale * rng.normal(size=len(X))

    def _column(self, rng, rows, name, low, high, *flags):
        low, high = float(low), float(high)
        if "log" in flags or (self.spans_decades and low > 0):
            values = np.exp(rng.uniform(*np.log([low, high]), rows))
        else:
            values = rng.integers(low, high, rows) * 1.0 if "int" in flags else rng.uniform(low, high, rows)
        return name, values * (rng.choice([-1, 1], rows) if "both" in flags else -1 if "neg" in flags else 1)


def listed_in(path):
    return [KnownLaw(*row) for row in pd.read_csv(path)[["name", "formula", "ranges"]].to_numpy()]


def strogatz(folder):
    rows = pd.read_csv(Path(folder) / "_formulas.csv")[["name", "formula"]].to_numpy()
    return [KnownLaw(*row, "", table=pd.read_csv(Path(folder) / f"{row[0]}.csv")[["x", "y"]]) for row in rows]


def feynman(folder):
    with (Path(folder) / "feynman.csv").open() as file:
        return [
            KnownLaw(row["name"], row["formula"], row["ranges"], int(row["n_terms"] or 0))
            for row in csv.DictReader(file)
        ]


def random_sums(rng, count):
    """2 to 5 terms of 1 to 3 factors in up to 8 inputs, of which 1 or 2 are irrelevant. No term is negligible."""
    laws = []
    while len(laws) < count:
        inputs, size = rng.integers(3, 9), rng.integers(2, 6)
        relevant, X = inputs - rng.integers(1, 3 if inputs > 3 else 2), rng.uniform(1, 5, (500, inputs))
        exponents = np.zeros((size, inputs))
        for row in exponents:
            chosen = rng.permutation(relevant)[: rng.integers(1, 4)]
            row[chosen] = rng.choice([-2, -1, -0.5, 0.5, 1, 1, 1.5, 2, 3], len(chosen))
        if len(np.unique(exponents, axis=0)) == size:
            coefficients = (
                rng.choice([-1, 1], size) * rng.uniform(0.5, 2, size) / np.exp(np.log(X) @ exponents.T).std(axis=0)
            )
            terms = [
                "*".join([f"{c:.4g}", *(f"x{i}**({v})" for i, v in enumerate(row) if v)])
                for c, row in zip(coefficients, exponents, strict=True)
            ]
            laws.append(
                KnownLaw(f"random{len(laws)}", " + ".join(terms), ";".join(f"x{i}:1:5" for i in range(inputs)), size)
            )
    return laws


TEXTBOOK = [
    KnownLaw(*entry, spans_decades=True)
    for entry in [
        ("Michaelis-Menten", "kcat*E0*S/(2.5e-4 + S)", "kcat:1:1e3;E0:1e-9:1e-6;S:1e-6:1e-2"),
        ("competitive inhibition", "V*S/(3e-4*(1 + C/2e-5) + S)", "V:1e-7:1e-4;S:1e-5:1e-2;C:1e-6:1e-3"),
        ("Haldane", "0.8*S/(12 + S + S**2/300)", "S:0.5:5000"),
        ("Hill", "L**3/(K**3 + L**3)", "L:1e-8:1e-5;K:1e-7:1e-6"),
        ("Langmuir", "q*b*P/(1 + b*P)", "q:0.1:10;b:1e-6:1e-4;P:1e3:1e7"),
        ("Arrhenius", "A*exp(-Ea/(8.314*T))", "A:1e8:1e13;Ea:4e4:1.2e5;T:280:700"),
        ("Eyring", "2.084e10*T*exp(-G/(8.314*T))", "T:250:500;G:5e4:1e5"),
        ("Clausius-Clapeyron", "5.1e10*exp(-4890/T)", "T:275:600"),
        ("Nernst", "8.617e-5*T/z*log(outer/inner)", "T:275:330;z:1:3;outer:1e-3:0.5;inner:1e-4:0.2"),
        ("first-order decay", "C0*exp(-k*t)", "C0:1e-6:1;k:1e-5:1e-3;t:10:5e3"),
        ("second-order decay", "C0/(1 + k*C0*t)", "C0:1e-3:1;k:1e-3:1;t:1:1e4"),
        ("van der Waals", "8.314*T/(V - 4.3e-5) - 0.364/V**2", "T:320:900;V:1e-4:1e-2"),
        ("Debye-Hückel", "-0.509*z**2*sqrt(c)/(1 + 1.5*sqrt(c))", "z:1:3;c:1e-4:0.5"),
        ("Stokes-Einstein", "1.381e-23*T/(6*pi*eta*r)", "T:270:370;eta:1e-4:1;r:1e-10:1e-6"),
        ("Kleiber", "3.4*M**0.75", "M:1e-2:5e3"),
        ("logistic growth", "K/(1 + 50*exp(-r*t))", "K:1e3:1e9;r:0.05:0.5;t:1:30"),
        ("Beverton-Holt", "R*N/(1 + N/M)", "R:1.1:20;N:10:1e6;M:1e3:1e5"),
        ("Ricker", "R*N*exp(-N/K)", "R:1.1:20;N:10:1e4;K:2e3:1e5"),
        ("Poiseuille", "pi*dP*r**4/(8*mu*L)", "dP:10:1e6;r:1e-5:1e-2;mu:1e-4:1;L:1e-2:10"),
        ("Ergun", "1054*mu*v/d**2 + 20.5*rho*v**2/d", "mu:1e-5:1e-2;v:1e-3:2;d:1e-4:1e-2;rho:1:1e3"),
        ("Sutherland", "1.458e-6*T**1.5/(T + 110.4)", "T:60:2000"),
        ("radiation", "5.67e-8*e*A*(Th**4 - Tc**4)", "e:0.05:1;A:1e-3:10;Th:500:3000;Tc:77:450"),
        ("pipe conduction", "2*pi*k*L*dT/log(ro/ri)", "k:0.02:400;L:0.1:100;dT:1:500;ro:0.06:0.5;ri:0.005:0.05"),
        ("overall transfer", "1/(1/hi + d/k + 1/ho)", "hi:10:1e4;d:1e-3:0.1;k:0.1:400;ho:5:1e3"),
        ("low-pass gain", "1/sqrt(1 + (2*pi*f*R*C)**2)", "f:10:1e6;R:1e2:1e5;C:1e-10:1e-7"),
        ("series impedance", "sqrt(R**2 + (w*L)**2)", "R:1:1e4;w:1e2:1e6;L:1e-5:1"),
        ("diode", "Is*(exp(11604*V/T) - 1)", "Is:1e-14:1e-9;V:0.01:0.7;T:250:400"),
        ("rocket", "ve*log(m0/mf)", "ve:500:4.5e3;m0:2e4:3e6;mf:1e2:1e4"),
        ("Hall-Petch", "7e7 + 7.4e5/sqrt(d)", "d:1e-7:1e-3"),
        ("Euler buckling", "pi**2*Y*J/L**2", "Y:1e9:4e11;J:1e-10:1e-3;L:0.1:30"),
    ]
]
