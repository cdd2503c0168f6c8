"""Fit a wave with no scaling and no settings."""

import numpy as np

from punn import MLPRegressor

x = np.linspace(-np.pi, np.pi, 100)[:, None]
model = MLPRegressor().fit(x, np.sin(x[:, 0]) * np.cos(3 * x[:, 0]))
print(model.summary())
print(f"At x = 1: {model.predict([[1.0]])[0]:.3f}, truly {np.sin(1) * np.cos(3):.3f}")
