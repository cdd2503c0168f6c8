"""Find Kepler's third law in a table of orbits."""

from pathlib import Path

import pandas as pd

from punn import ProductUnitRegressor

orbits = pd.read_csv(Path(__file__).with_name("orbits.csv"), comment="#", index_col="body")
model = ProductUnitRegressor().fit(orbits[["distance_km", "central_mass_kg"]], orbits.period_days)
print(model.formula_)
print(model.parameters_)

vesta = pd.DataFrame({"distance_km": [3.533e8], "central_mass_kg": [1.989e30]})
print(f"Vesta's year: {model.predict(vesta)[0]:.0f} days")
