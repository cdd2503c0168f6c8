"""Random laws that nothing can be tuned to: up to 4 inputs, 3 functions and 15 operations, on random axes."""

import numpy as np
import sympy
from laws import KnownLaw, operations

FUNCTIONS = (
    "exp({})",
    "exp(-({})**2)",
    "sin({})",
    "cos({})",
    "tanh({})",
    "atan({})",
    "erf({})",
    "1/(1 + exp({}))",
    "Max({}, 0)",
)
OF_POSITIVES = ("log({})", "sqrt({})", "1/({})")
MOST_FUNCTIONS, MOST_OPERATIONS = 3, 15


class Drawing:
    def __init__(self, rng):
        self.rng, self.functions, self.ranges = rng, 0, []
        for k in range(rng.integers(1, 5)):
            span = 10 ** rng.uniform(-2, 3)
            low = span * rng.choice([0.05, rng.uniform(0.2, 1), -rng.uniform(0.2, 0.8), 10 ** rng.uniform(0.3, 2)])
            self.ranges.append(f"x{k}:{low:.5g}:{low + span:.5g}")

    def law(self, formula, name=""):
        return KnownLaw(name, formula, ";".join(self.ranges))

    def values(self, formula):
        return self.law(formula).sample(np.random.default_rng(0), 200, 0)[1]

    def part(self, depth):
        rng, draw = self.rng, self.rng.random()
        if depth == 0 or draw < 0.15:
            return f"x{rng.integers(len(self.ranges))}" + rng.choice(["", "", "", "**2"])
        inner = self.part(depth - 1)
        if draw < 0.55:
            self.functions += 1
            return self.function_of(inner)
        other = self.part(depth - 1)
        if draw < 0.8:
            return f"({inner})*({other})" if draw < 0.73 or self.values(other).min() <= 0 else f"({inner})/({other})"
        weight = rng.choice([-1, 1]) * rng.uniform(0.4, 2.5) * self.values(inner).std() / self.values(other).std()
        return f"({inner} + {weight:.4g}*({other}))"

    def function_of(self, inner):
        """Placed and scaled so that it bends within the rows."""
        rng, values = self.rng, self.values(inner)
        low, high = np.quantile(values, [0.05, 0.95])
        if rng.random() < 0.25:
            return rng.choice(OF_POSITIVES).format(
                f"{inner} - {values.min() - np.ptp(values) * rng.uniform(0.1, 0.6):.6g}"
            )
        function = rng.choice(FUNCTIONS)
        slope = rng.choice([-1, 1]) * rng.uniform(2, 14 if function[:3] in ("sin", "cos") else 6) / (high - low)
        return function.format(f"{slope:.4g}*({inner} - {low + (high - low) * rng.uniform(0.2, 0.8):.6g})")


def random_laws(rng, count):
    laws = []
    while len(laws) < count:
        drawing = Drawing(rng)
        try:
            with np.errstate(all="ignore"):
                body = drawing.part(rng.integers(2, 4))
                values = drawing.values(body)
        except (ValueError, IndexError, NameError, TypeError, KeyError, sympy.SympifyError):  # a part is constant
            continue
        size = 10 ** rng.uniform(-2, 3)
        formula = f"{size / (values.std() or 1):.4g}*({body})" + f" + {size * rng.normal(0, 2):.4g}" * (
            rng.random() < 0.4
        )
        law = drawing.law(formula, f"random{len(laws)}")
        tame = values.std() > 0 and np.abs(values - np.median(values)).max() < 8 * values.std()
        if tame and drawing.functions <= MOST_FUNCTIONS and 4 <= operations(law.expression) <= MOST_OPERATIONS:
            laws.append(law)
    return laws
