"""The two papers' experiments, beside their published figures."""
