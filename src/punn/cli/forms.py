"""`punn forms`."""

from punn.cli.console import show
from punn.formula.curves import CURVES
from punn.report.text import aligned


def forms() -> None:
    """List the named curves that --form takes."""
    rows = [
        [name, curve.formula, ", ".join(each.partition("=")[0].strip() for each in curve.quantities.split(";"))]
        for name, curve in CURVES.items()
    ]
    show(aligned([["name", "formula", "also reports"], *rows]))
    show("\nFit one with: punn fit data.csv --form hill. If several columns could be x, say which with --input.")
