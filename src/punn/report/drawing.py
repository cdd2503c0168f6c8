"""The look that all pictures share. It is set on each axes, never globally."""

import base64
import io
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from punn.data.files import write_atomically
from punn.kernels.blocks import Array
from punn.report.text import figure

INK, BLUE, ORANGE, GREY = "#22303c", "#1f6fb2", "#d9692a", "#9aa5af"


def finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    """Labels are plain text: a $ in a name starts no mathematics."""
    ax.set_xlabel(_clipped(xlabel), color=INK, parse_math=False)
    ax.set_ylabel(_clipped(ylabel), color=INK, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
    ax.grid(color="#e9edf0", linewidth=0.8)
    ax.set_axisbelow(True)
    for axis, (low, high) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        if axis.get_scale() == "log":
            if high < 200 * low:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
            axis.set_major_formatter(FuncFormatter(lambda value, _: figure(float(value))))
            axis.set_minor_formatter(NullFormatter())
    return ax


def legend(ax: Axes, **options: Any) -> None:
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    box = ax.legend(
        lines, [_clipped(str(line.get_label())) for line in lines], fontsize=8, edgecolor="#dde3e8", **options
    )
    for text in box.get_texts():
        text.set_parse_math(False)


def scale_for(values: Array) -> str:
    """Logarithmic if the values are positive and span decades."""
    finite = values[np.isfinite(values)]
    return "log" if len(finite) and finite.min() > 0 and finite.max() > 50 * finite.min() else "linear"


def _clipped(label: str) -> str:
    return label if len(label) <= 48 else label[:47] + "…"


def picture(draw: Callable[[Axes], object], png: Path | None = None) -> str:
    """What `draw` puts on new axes, as an SVG in a data URL. It is also saved to `png`."""
    canvas, buffer = Figure(figsize=(4.4, 3.4), layout="constrained"), io.BytesIO()
    draw(canvas.add_subplot())
    canvas.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    if png:
        canvas.savefig(pixels := io.BytesIO(), format="png", dpi=160)
        write_atomically(png, pixels.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def rendered(template: str, **values: Any) -> str:
    loader = jinja2.FunctionLoader(lambda name: (files("punn.report") / "templates" / name).read_text("utf-8"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["figure"] = figure
    return environment.get_template(template).render(values)
