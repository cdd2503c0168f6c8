"""The one score by which formulas are compared: how well they meet the rows, plus their prices."""
