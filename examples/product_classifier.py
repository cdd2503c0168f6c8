"""Learn when pipe flow turns turbulent. The data are simulated, from the Reynolds number."""

import numpy as np
import pandas as pd

from punn import ProductUnitClassifier

rng = np.random.default_rng(0)
pipes = pd.DataFrame(
    {
        "speed": rng.uniform(0.05, 2, 500),
        "diameter": rng.uniform(0.005, 0.1, 500),
        "viscosity": rng.uniform(2e-6, 4e-5, 500),
    }
)
reynolds = pipes.speed * pipes.diameter / pipes.viscosity
flow = np.where(reynolds * np.exp(rng.normal(0, 0.05, 500)) > 2300, "turbulent", "laminar")

print(ProductUnitClassifier().fit(pipes, flow).summary())
