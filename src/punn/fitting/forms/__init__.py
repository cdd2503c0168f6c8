"""Fitting a formula whose form the user knows, with no starting values."""
