"""A model in other languages. Every exporter reads the model's one program."""

from importlib import import_module
from pathlib import Path

from punn.errors import unknown
from punn.files import PathLike
from punn.model import Model

LANGUAGES = ("python", "c", "excel", "latex", "matlab", "onnx")


def export(model: Model, to: str, path: PathLike | None = None) -> str | bytes:
    """`path` is where the result will go, since MATLAB names a function after its file."""
    if to not in LANGUAGES:
        raise unknown("language", to, LANGUAGES)
    writer = import_module(f"punn.export.{to}").write
    return writer(model, Path(path).stem) if to == "matlab" and path else writer(model)
