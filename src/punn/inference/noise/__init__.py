"""Describing the noise about a fitted formula, and allowing for it in the covariance."""
