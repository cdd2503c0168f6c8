"""Tables as CSV that a spreadsheet will not run."""

import io
import re
from typing import IO, Any

import pandas as pd

from punn.data.files import PathLike, write_atomically
from punn.data.tables.cells import number_in

_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]+([eE][-+]?\d+)?\s*%?$|-*$))")


def as_text(cell: Any) -> Any:
    """A text that starts like a formula gets the apostrophe that marks it as text."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def with_decimal_points(texts: pd.DataFrame) -> pd.DataFrame:
    def converted(cell: Any) -> Any:
        number = number_in(cell, ",") if isinstance(cell, str) else None
        return cell.replace(".", "").replace(",", ".") if number and not number.unit and "," in cell else cell

    return texts.astype(object).map(converted)


def write_csv(frame: pd.DataFrame, file: IO[str]) -> None:
    safe = frame.copy(deep=False)
    for place, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind not in "iufb":
            suspects = cells[cells.astype(str).str.match(r"\s*(?:[=@]|[-+].*[^\d.])", na=False)].unique()
            if changes := {cell: as_text(cell) for cell in suspects if as_text(cell) != cell}:
                safe.isetitem(place, cells.astype(object).map(lambda cell, changes=changes: changes.get(cell, cell)))
    safe.to_csv(file, index=False, header=[as_text(name) for name in frame.columns], lineterminator="\n")


def save_csv(frame: pd.DataFrame, path: PathLike) -> None:
    write_csv(frame, text := io.StringIO())
    write_atomically(path, text.getvalue())
