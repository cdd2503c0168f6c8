"""Tables, sentences and pictures, written for a terminal, as LaTeX and as a page."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from punn import __version__
from punn.data.files import write_atomically
from punn.data.tables.writing import save_csv
from punn.export.latex import escaped
from punn.report.text import aligned, figure, printable

Draw = Callable[[Any], object]


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    rows: list[list[Any]] = field(default_factory=list)
    pictures: Sequence[tuple[str, Draw]] = ()


def plus_minus(mean: float, half_width: float, digits: int = 3) -> str:
    return figure(float(mean), digits) + (
        f" ± {figure(float(half_width), 2 + (half_width >= 99.5))}" if half_width == half_width else ""
    )


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        parts = [aligned(section.rows)] * bool(section.rows) + [textwrap.fill(text, 100) for text in section.text]
        blocks += ["\n".join([section.title, *parts])] * bool(parts)
    return printable("\n\n".join(blocks))


def as_latex(sections: Sequence[Section]) -> str:
    def cell(value: object) -> str:
        return f"${escaped(figure(value))}$"

    tables = []
    for section in sections:
        if section.rows:
            head, *body = (" & ".join(map(cell, row)) + r" \\" for row in section.rows)
            columns = "l" * len(section.rows[0])
            opening = [r"\begin{table}", rf"\caption{{{cell(section.title)}}}", rf"\begin{{tabular}}{{{columns}}}"]
            tables.append(
                "\n".join([*opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}"])
            )
    return "\n\n".join(tables) + "\n"


def write_documents(folder: Path, title: str, sections: Sequence[Section], tables: dict[str, pd.DataFrame]) -> None:
    from punn.report.drawing import picture, rendered

    for name, frame in tables.items():
        save_csv(frame, folder / f"{name}.csv")
    write_atomically(folder / "tables.tex", as_latex(sections))
    (folder / "figures").mkdir(exist_ok=True)
    paths = (folder / "figures" / f"{number}.png" for number in count(1))
    drawn = [(section, [(name, picture(draw, next(paths))) for name, draw in section.pictures]) for section in sections]
    write_atomically(folder / "report.html", rendered("study.html", title=title, sections=drawn, version=__version__))


OUTPUTS = ("runs.csv", "summary.csv", "goals.csv", "tests.csv", "tables.tex", "report.html", "figures")
