"""A MATLAB or Octave function, which takes column vectors."""

from punn.export.source import description, variables
from punn.formula.expression import FUNCTIONS
from punn.formula.printing import Printer, identifiers
from punn.model import Model

_WORDS = {
    *FUNCTIONS,
    *[
        "arguments",
        "break",
        "case",
        "catch",
        "classdef",
        "continue",
        "do",
        "else",
        "elseif",
        "end",
        "end_try_catch",
        "end_unwind_protect",
        "endarguments",
        "endclassdef",
        "endenumeration",
        "endevents",
        "endfor",
        "endfunction",
        "endif",
        "endmethods",
        "endparfor",
        "endproperties",
        "endspmd",
        "endswitch",
        "endwhile",
        "enumeration",
        "events",
        "for",
        "function",
        "global",
        "if",
        "max",
        "methods",
        "native2unicode",
        "otherwise",
        "parfor",
        "persistent",
        "properties",
        "return",
        "size",
        "spmd",
        "sqrt",
        "strcmp",
        "switch",
        "try",
        "uint8",
        "until",
        "unwind_protect",
        "unwind_protect_cleanup",
        "varargin",
        "varargout",
        "while",
        "zeros",
    ],
}


class _Printer(Printer):
    times, over, raised = " .* ", " ./ ", ".^"

    def level(self, name: str, level: str) -> str:
        plain = level.isascii() and level.isprintable()
        text = (
            "'" + level.replace("'", "''") + "'" if plain else f"native2unicode(uint8({list(level.encode())}), 'UTF-8')"
        )
        return f"strcmp({self.name(name)}, {text})"


def write(model: Model, function: str = "punn_model") -> str:
    function = identifiers([function], _WORDS)[function]
    names = variables(model, {*_WORDS, function})
    text, (steps, outputs) = _Printer(names), model.program
    first = model.columns[0]
    rows = "0" if first.levels else f"zeros(size({names[first.name]}))"
    results = [text(output) if model.used else f"{text(output)} + {rows}" for output in outputs]
    lines = [f"function {'[best, out]' if model.classes else 'out'} = {function}({', '.join(names.values())})"]
    lines += description(model, names, "%")
    lines += [f"  {name} = {text(expression)};" for name, expression in steps]
    lines += [f"  out{f'(:, {k})' if len(results) > 1 else ''} = {result};" for k, result in enumerate(results, 1)]
    if model.classes:
        lines.append("  best = 1 + (out > 0);" if len(outputs) == 1 else "  [~, best] = max(out, [], 2);")
    return "\n".join([*lines, "end", ""])
