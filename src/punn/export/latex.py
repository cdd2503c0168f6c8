"""LaTeX for math mode, which MathJax also reads."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import groupby

from punn.formula.expression import Expr, simple_fraction
from punn.formula.functions import spelling
from punn.formula.printing import ATOM, POWER, PRODUCT, Piece, Printer
from punn.model.model import Model

_GREEK_NAMES = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon
    phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
_GREEK = _GREEK_NAMES.split()
_LOOKS_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο−–—‐⁄", "ABEZHIKMNOPTXo----/", strict=True))
_SYMBOL_NAMES = """·cdot ⋅cdot ×times ÷div ±pm ∓mp ≤le ≥ge ≠ne ≈approx ≡equiv ∝propto ∞infty ∂partial ∇nabla ∆Delta
    ∑Sigma √surd →rightarrow ←leftarrow ↑uparrow ↓downarrow ħhbar ℓell ⊥perp ∥parallel ⊙odot ⊕oplus ςvarsigma ~sim"""
_SYMBOLS = {entry[0]: f"{{\\{entry[1:]}}}" for entry in _SYMBOL_NAMES.split()}
_SYMBOLS |= {letter: "\\" + letter for letter in "#$%&_{} "}
_SYMBOLS |= {
    "\\": r"\backslash{}",
    "^": r"\hat{\ }",
    "°": r"{}^{\circ}",
    '"': "{}''",
    "'": "{}'",
    "`": "{}'",
    "′": "{}'",
}
_SYMBOLS |= {letter: rf"\text{{{letter}}}" for letter in "ßøØæÆœŒłŁ£€¥‰§"}  # in pdflatex's default fonts
_ACCENT_NAMES = "grave acute hat tilde bar bar breve dot ddot - mathring - check"
_ACCENTS = {chr(0x300 + k): name for k, name in enumerate(_ACCENT_NAMES.split()) if name != "-"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}


def _letter(letter: str) -> str:
    """A letter that pdflatex has no glyph for is written as its code point."""
    letter = _LOOKS_LATIN.get(letter, letter)
    if letter in _SYMBOLS or not letter.isprintable():
        return _SYMBOLS.get(letter, r"\ ")
    if letter.isascii():
        return letter if letter.isalnum() else f"{{{letter}}}"
    base, *marks = list(unicodedata.normalize("NFKD", letter))
    if marks and all(mark in _ACCENTS for mark in marks):
        return reduce(lambda text, mark: f"\\{_ACCENTS[mark]}{{{text}}}", marks, _letter(base))
    if base != letter and not any(map(unicodedata.combining, marks)):
        return "".join(map(_letter, [base, *marks]))
    words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
    greek = (words[-1].capitalize() if letter.isupper() else words[-1].lower()) if words[:1] == ["GREEK"] else ""
    if greek in _GREEK:
        return f"\\{greek}{{}}"
    return rf"\text{{{letter}}}" if letter in "çÇşŞ" else f"{{[}}U{{+}}{ord(letter):04X}{{]}}"


def escaped(text: str) -> str:
    def script(letter: str) -> str:
        return _SCRIPTS.get(unicodedata.decomposition(letter).partition(" ")[0], "")

    runs = [(sign, "".join(map(_letter, run))) for sign, run in groupby(unicodedata.normalize("NFC", text), script)]
    return rf"\mathrm{{{''.join(f'{{}}{sign}{{{run}}}' if sign else run for sign, run in runs)}}}"


def _symbols(names: Iterable[str]) -> dict[str, str]:
    """A symbol of its own for each name: x1 is x₁, unless there is an x_1 too."""

    def natural(name: str) -> str:
        match = re.fullmatch(r"([A-Za-z]+)(?:_?([0-9]+))?", name)
        if match and (len(match[1]) == 1 or match[1] in _GREEK):
            return "\\" * (len(match[1]) > 1) + match[1] + (f"_{{{match[2]}}}" if match[2] else "")
        return escaped(name)

    symbols = {name: natural(name) for name in names}
    counts, result = Counter(symbols.values()), dict[str, str]()
    for name, symbol in symbols.items():
        symbol = symbol if counts[symbol] == 1 else escaped(name)
        while symbol in result.values():
            symbol = f"{{{symbol}}}'"
        result[name] = symbol
    return result


class LatexPrinter(Printer):
    times = r" \, "

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def number(self, value: float) -> Piece:
        digits, _, power = super().number(value)[0].partition("e")
        return (rf"{digits} \times 10^{{{power}}}", POWER) if power else (digits, ATOM)

    def level(self, name: str, level: str) -> str:
        return rf"\left[{self.name(name)} = {escaped(level)}\right]"

    def constant(self, name: str) -> str:
        return f"\\{name}"

    def call(self, function: str, *arguments: Expr) -> str:
        inside = ", ".join(map(self, arguments))
        special = {"sqrt": rf"\sqrt{{{inside}}}", "abs": rf"\left|{inside}\right|"}
        return special.get(
            function, spelling(function, "latex", rf"\operatorname{{{function}}}") + self.bracket(inside)
        )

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
    text, (steps, outputs) = LatexPrinter(_symbols([*model.used, *model.output_labels])), model.program
    text.steps = {name: f"h_{{{name[1:].replace('_', ',')}}}" for name, _ in steps}
    lines = [(text.steps[name], text(expression)) for name, expression in steps]
    lines += zip(
        map(text.name, model.output_labels), map(text, [law.short for law in model.laws] or outputs), strict=True
    )
    if len(lines) == 1:
        return "{} = {}\n".format(*lines[0])
    return "\\begin{aligned}\n" + " \\\\\n".join(f"{left} &= {right}" for left, right in lines) + "\n\\end{aligned}\n"
