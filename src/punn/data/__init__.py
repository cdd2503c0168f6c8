"""Rows and columns: the dataset, its splits and scaling, and reading and writing tables."""
