"""A model in other languages. Every exporter reads the model's one program."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from punn.data.files import PathLike
from punn.errors import InputError, unknown
from punn.model.model import Model

LANGUAGES = ("python", "c", "excel", "xlsx", "latex", "matlab", "onnx")


def export(model: Model, to: str, path: PathLike | None = None, rows: pd.DataFrame | None = None) -> str | bytes:
    """`path` is where the result will go, since MATLAB names a function after its file. `rows` go in a workbook."""
    if to not in LANGUAGES:
        raise unknown("language", to, LANGUAGES)
    if is_workbook(to, path):
        return bytes(import_module("punn.export.workbook").write(model, rows))
    if rows is not None:
        raise InputError("Only an .xlsx workbook holds rows of data.")
    writer = import_module(f"punn.export.{to}").write
    return writer(model, Path(path).stem) if to == "matlab" and path else writer(model)


def is_workbook(to: str, path: PathLike | None) -> bool:
    return to == "xlsx" or (to == "excel" and Path(path or "").suffix.lower() == ".xlsx")
