"""`punn export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from punn.cli.console import notify
from punn.errors import InputError
from punn.files import check_destinations, write_atomically

_LANGUAGES = {".c": "c", ".h": "c", ".m": "matlab", ".tex": "latex", ".onnx": "onnx"}


def export(
    model: Annotated[Path, Argument(help="A model from `punn fit --out`.")],
    to: Annotated[
        str | None, Option(help="python, c, excel, latex, matlab or onnx. [default: by --out, or python]")
    ] = None,
    out: Annotated[Path | None, Option(help="Write to this file, not to standard output.")] = None,
) -> None:
    """Write a model in another language."""
    from punn.export import excel, export
    from punn.storage import read_model

    check_destinations([out], [model])
    to = to or _LANGUAGES.get(out.suffix if out else "", "python")
    fitted = read_model(model)
    content = export(fitted, to, out)
    if to == "excel":
        notify(excel.instructions(fitted))
    if out:
        write_atomically(out, content)
    elif isinstance(content, bytes) and sys.stdout.isatty():
        raise InputError("ONNX is binary. Give a file with --out.")
    else:
        sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
