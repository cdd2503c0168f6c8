"""The report: one HTML page that needs no other file and runs no script."""

from functools import partial
from html import escape
from typing import Any

from markupsafe import Markup

from punn import __version__
from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.formula.expression import Expr, simple_fraction
from punn.formula.functions import spelling
from punn.formula.printing import ATOM, POWER, PRODUCT, Piece, Printer, PythonPrinter, identifiers
from punn.model.model import Model
from punn.report import facts
from punn.report.drawing import picture, rendered
from punn.report.fit_figure import lone_input
from punn.report.plots import plot

_MOST_EFFECTS = 12


class _HtmlPrinter(Printer):
    """Typeset with CSS, so that a long formula wraps on a narrow screen."""

    times, minus = " · ", " − "

    def piece(self, expression: Expr) -> Piece:
        text, binding = super().piece(expression)
        return "−" + text[1:] if text.startswith("-") else text, binding

    def bracket(self, text: str) -> str:
        return f'<span class="whole">({text})</span>'

    def number(self, value: float) -> Piece:
        digits, _, power = super().number(value)[0].partition("e")
        return (f"{digits}×10<sup>{power.replace('-', '−')}</sup>", POWER) if power else (digits, ATOM)

    def name(self, name: str) -> str:
        return f"<var>{escape(name)}</var>"

    def level(self, name: str, level: str) -> str:
        return f"[{self.name(name)} = {escape(level)}]"

    def constant(self, name: str) -> str:
        return f"&{name};"

    def call(self, function: str, *arguments: Expr) -> str:
        inside = ", ".join(map(self, arguments))
        special = {"sqrt": f"√({inside})" if arguments[0].args else f"√{inside}", "abs": f"|{inside}|"}
        return special.get(function, f'<span class="whole">{spelling(function, "html")}({inside})</span>')

    def fraction(self, above: list[Expr], below: list[Expr]) -> str:
        if not below:
            return super().fraction(above, below)
        top, bottom = (
            self(side[0]) if len(side) == 1 else self.times.join(self.tight(f, PRODUCT) for f in side)
            for side in (above, below)
        )
        return f'<span class="fraction"><span>{top}</span><span>{bottom}</span></span>'

    def power(self, base: Expr, exponent: Expr) -> Piece:
        fraction = simple_fraction(exponent.value) if exponent.op == "number" else None
        return f"{self.tight(base, ATOM)}<sup>{fraction or self(exponent)}</sup>", POWER


def page(model: Model, rows: Dataset, source: str = "") -> str:
    typeset, names = _HtmlPrinter(), identifiers(names_of(model.columns))

    def drawn(kind: str, **options: Any) -> str:
        return picture(partial(plot, kind, model, rows, **options))

    sections: list[dict[str, Any]] = []
    for k, target in enumerate(model.targets):
        law = model.laws[k] if model.laws and not model.classes else None
        kinds = (
            {"confusion": facts.confusion_rows(model)[0]}
            if model.classes
            else {"predicted": "Predicted against measured", "residuals": "Residuals"}
        )
        if lone_input(model) is not None:
            kinds = {
                "fit": "The measurements, the curve with its 95% band, and the misses",
                "predicted": kinds["predicted"],
            }
        searched = law is not None and len(law.candidates) > 1
        sections.append(
            {
                "target": target,
                "scores": facts.score_lines(model.scores.get(target, {})),
                "fit": [(title, drawn(kind, output=k)) for kind, title in kinds.items()],
                "template": law and Markup(typeset(law.expression)),
                "parameters": law and facts.parameter_rows(law),
                "effects": [
                    (name, drawn("effect", output=k, column=name))
                    for name in model.used[:_MOST_EFFECTS]
                    if "fit" not in kinds
                ],
                "candidates": law and searched and facts.candidate_rows(law),
                "rivals": law and len(law.rivals) > 1 and facts.rival_rows(law),
                "forms": law and law.forms and facts.form_rows(law),
                "search": [("Size against error", drawn("sizes", output=k))] if searched else [],
            }
        )
    sections[0]["search"] += [("Learning curve", drawn("learning"))] if model.history else []
    outputs = list(zip(model.output_labels, model.laws, strict=False))
    return rendered(
        "fit.html",
        model=model,
        source=source,
        version=__version__,
        sections=sections,
        formulas=[(name, Markup(typeset(law.short))) for name, law in outputs],
        code=[f"{name} = {PythonPrinter(names)(law.full)}" for name, law in outputs],
        columns=[["input", "training range", "in code", ""]]
        + [
            [
                c.name,
                ", ".join(c.levels) or f"{c.low:g} to {c.high:g}",
                names[c.name],
                "" if c.name in model.used else "not used",
            ]
            for c in model.columns
        ],
        more_effects=max(0, len(model.used) - _MOST_EFFECTS),
    )
