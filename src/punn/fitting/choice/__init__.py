"""Choosing a formula: everything that is proposed goes into one pool, and the lowest score wins."""
