"""`punn export`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from punn.cli import options
from punn.cli.console import notify, show_bytes
from punn.data.files import check_destinations, write_atomically
from punn.errors import InputError

_LANGUAGES = {".c": "c", ".h": "c", ".m": "matlab", ".tex": "latex", ".onnx": "onnx", ".xlsx": "xlsx"}


@options.reads_tables
def export(
    model: Annotated[Path, Argument(help="A model from `punn fit --out`.")],
    to: Annotated[
        str | None, Option(help="python, c, excel, xlsx, latex, matlab or onnx. [default: by --out, or python]")
    ] = None,
    out: Annotated[Path | None, Option(help="Write to this file, not to standard output.")] = None,
    data: Annotated[Path | None, Option(help="A table whose rows go in an .xlsx workbook.")] = None,
    candidate: options.Candidate = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a model in another language, or as a workbook with live formulas."""
    from punn.export import excel, export, is_workbook
    from punn.model.storage import read_model

    check_destinations([out], [model, *filter(None, [data])])
    to, fitted = to or _LANGUAGES.get(out.suffix.lower() if out else "", "python"), read_model(model)
    fitted = fitted if candidate is None else fitted.with_candidate(candidate)
    content: str | bytes
    if data is None:
        content = export(fitted, to, out)
    elif is_workbook(to, out):
        from punn.data.tables import ReadOptions, Table
        from punn.export.workbook import of_table

        content = of_table(fitted, Table.read(data, replace(ReadOptions(**reading), keep_totals=True), fitted.used))
    else:
        raise InputError("--data applies to a workbook. Give --out a name that ends in .xlsx.")
    if out:
        write_atomically(out, content)
    elif isinstance(content, bytes) and sys.stdout.isatty():
        raise InputError(f"{to} is binary. Give a file with --out.")
    else:
        show_bytes([content.encode() if isinstance(content, str) else content])
    if to == "excel" and isinstance(content, str):
        notify(excel.instructions(fitted))
