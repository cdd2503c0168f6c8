"""LaTeX for math mode, which MathJax also reads."""

import re
import unicodedata

from punn.formula.expression import Expr, simple_fraction
from punn.formula.printing import ATOM, POWER, PRODUCT, Piece, Printer
from punn.model import Model

_GREEK = [
    "alpha",
    "beta",
    "gamma",
    "delta",
    "epsilon",
    "zeta",
    "eta",
    "theta",
    "iota",
    "kappa",
    "lambda",
    "mu",
    "nu",
    "xi",
    "pi",
    "rho",
    "sigma",
    "tau",
    "upsilon",
    "phi",
    "chi",
    "psi",
    "omega",
    "Gamma",
    "Delta",
    "Theta",
    "Lambda",
    "Xi",
    "Pi",
    "Sigma",
    "Upsilon",
    "Phi",
    "Psi",
    "Omega",
]
_SYMBOLS = {
    **{letter: "\\" + letter for letter in "#$%&_{} "},
    **{
        "\\": r"\backslash{}",
        "^": r"\hat{\ }",
        "~": r"{\sim}",
        "°": r"{}^{\circ}",
        "µ": r"\mu{}",
        "·": r"{\cdot}",
        "±": r"{\pm}",
        "≤": r"{\le}",
    },
    **{"²": "{}^{2}", "³": "{}^{3}", '"': "{}''", "'": "{}'", "`": "{}'"},
}


def _letter(letter: str) -> str:
    words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
    greek = (words[-1].capitalize() if letter.isupper() else words[-1].lower()) if words[:1] == ["GREEK"] else ""
    if greek in _GREEK:
        return f"\\{greek}{{}}"
    if letter in _SYMBOLS or not letter.isprintable():
        return _SYMBOLS.get(letter, r"\ ")
    return rf"\text{{{letter}}}" if not letter.isascii() else letter if letter.isalnum() else f"{{{letter}}}"


def escaped(text: str) -> str:
    return rf"\mathrm{{{''.join(map(_letter, text))}}}"


class LatexPrinter(Printer):
    times = r" \, "

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def number(self, value: float) -> Piece:
        digits, _, power = super().number(value)[0].partition("e")
        return (rf"{digits} \times 10^{{{power}}}", POWER) if power else (digits, ATOM)

    def name(self, name: str) -> str:
        match = re.fullmatch(r"([A-Za-z]+)_?([0-9]*)", name)
        if match and (len(match[1]) == 1 or match[1] in _GREEK):
            return "\\" * (len(match[1]) > 1) + match[1] + (f"_{{{match[2]}}}" if match[2] else "")
        return escaped(name)

    def level(self, name: str, level: str) -> str:
        return rf"\left[{self.name(name)} = {escaped(level)}\right]"

    def call(self, function: str, argument: Expr) -> str:
        inside = self(argument)
        special = {"sqrt": rf"\sqrt{{{inside}}}", "abs": rf"\left|{inside}\right|"}
        operator = {"log": r"\ln", "sign": r"\operatorname{sign}"}.get(function, f"\\{function}")
        return special.get(function, operator + self.bracket(inside))

    def fraction(self, above: list[Expr], below: list[Expr]) -> str:
        def side(factors: list[Expr], alone: bool) -> str:
            texts = [self(factor) if alone and len(factors) == 1 else self.tight(factor, PRODUCT) for factor in factors]
            return "".join(
                (r" \cdot " if text[0].isdigit() else self.times) * bool(k) + text for k, text in enumerate(texts)
            )

        return rf"\frac{{{side(above, True)}}}{{{side(below, True)}}}" if below else side(above, False)

    def power(self, base: Expr, exponent: Expr) -> Piece:
        fraction = simple_fraction(exponent.value) if exponent.op == "number" else None
        return f"{{{self.tight(base, ATOM)}}}^{{{fraction or self(exponent)}}}", POWER


def write(model: Model) -> str:
    """Formulas are in their short form. A network has a line per unit."""
    text, (steps, outputs) = LatexPrinter(), model.program
    text.steps = {name: f"h_{{{name[1:].replace('_', ',')}}}" for name, _ in steps}
    lines = [(text.steps[name], text(expression)) for name, expression in steps]
    lines += zip(
        map(text.name, model.output_names), map(text, [law.short for law in model.laws] or outputs), strict=True
    )
    if len(lines) == 1:
        return "{} = {}\n".format(*lines[0])
    return "\\begin{aligned}\n" + " \\\\\n".join(f"{left} &= {right}" for left, right in lines) + "\n\\end{aligned}\n"
