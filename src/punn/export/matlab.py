"""A MATLAB or Octave function, which takes column vectors."""

import math

from punn.export.source import description, helpers_for, level_number, used_columns, variables
from punn.formula.expression import Expr
from punn.formula.functions import FUNCTIONS, spelling
from punn.formula.printing import ATOM, Piece, Printer, identifiers
from punn.model.model import Model

_HELPERS = {
    "within": """function x = within(x, low, high)
  % NaN outside a function's domain, where its value would be complex.
  x(x < low | x > high) = NaN;
end""",
    "real_power": """function y = real_power(x, exponent)
  y = abs(x) .^ exponent .* (1 - 2 * (x < 0 & mod(exponent, 2) == 1));
  y(x < 0 & isfinite(x) & exponent ~= round(exponent)) = NaN;
end""",
    "least": "function y = least(a, b)\n  y = min(a, b);\n  y(isnan(a) | isnan(b)) = NaN;\nend",
    "greatest": "function y = greatest(a, b)\n  y = max(a, b);\n  y(isnan(a) | isnan(b)) = NaN;\nend",
    "level_of": """function place = level_of(values, texts, numbers)
  % Each value's place among the levels, or NaN. Values are text, numbers or logicals.
  if isnumeric(values) || islogical(values)
    [~, place] = ismember(double(values), numbers);
  elseif iscell(values) && ~iscellstr(values)
    place = cellfun(@(value) level_of(value, texts, numbers), values);
  else
    [~, place] = ismember(cellstr(values), texts);
    [~, trimmed] = ismember(strtrim(cellstr(values)), texts);
    place(place == 0) = trimmed(place == 0);
  end
  place(place == 0) = NaN;
end""",
}
_KEYWORDS = """arguments break case catch classdef continue do else elseif end end_try_catch end_unwind_protect
    endarguments endclassdef endenumeration endevents endfor endfunction endif endmethods endparfor endproperties
    endspmd endswitch endwhile enumeration events for function global if methods otherwise parfor persistent properties
    return spmd switch try until unwind_protect unwind_protect_cleanup varargin varargout while"""
_CALLED = "any double isfinite isnan native2unicode numel pi size sqrt uint8 zeros Inf NaN blank"
_WORDS = {*FUNCTIONS, *_HELPERS, *_KEYWORDS.split(), *_CALLED.split()}


class _Printer(Printer):
    times, over, raised = " .* ", " ./ ", ".^"

    def __init__(self, model: Model, names: dict[str, str]) -> None:
        super().__init__(names)
        self._levels = {column.name: column.levels for column in model.columns}

    def call(self, function: str, *arguments: Expr) -> str:
        low, high = FUNCTIONS[function].domain if function in FUNCTIONS else (0.0, math.inf)
        if low == -math.inf:
            return super().call(spelling(function, "matlab"), *arguments)
        return f"{function}(within({self(arguments[0])}, {low:g}, {str(high).title()}))"

    def power(self, base: Expr, exponent: Expr) -> Piece:
        if (base.op == "number" and base.value > 0) or (exponent.op == "number" and exponent.value % 1 == 0):
            return super().power(base, exponent)
        return f"real_power({self(base)}, {self(exponent)})", ATOM

    def level(self, name: str, level: str) -> str:
        return f"({self.name(name)} == {self._levels[name].index(level) + 1})"


def _text(level: str) -> str:
    if level.isascii() and level.isprintable():
        return "'" + level.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(level.encode())}), 'UTF-8')"


def write(model: Model, function: str = "punn_model") -> str:
    function = identifiers([function], _WORDS)[function]
    names = variables(model, {*_WORDS, function})
    text, (steps, outputs) = _Printer(model, names), model.program
    read, lines = used_columns(model) or model.columns[:1], []
    for column in read:
        name = names[column.name]
        if column.levels:
            numbers = ", ".join("NaN" if (x := level_number(level)) is None else repr(x) for level in column.levels)
            lines.append(f"  {name} = level_of({name}, {{{', '.join(map(_text, column.levels))}}}, [{numbers}]);")
        else:
            lines.append(f"  {name} = double({name});")
    inputs = " + ".join(names[column.name] for column in read)
    lines.append(
        f"  blank = 0 * ({inputs});  % NaN where an input is" if model.used else f"  blank = zeros(size({inputs}));"
    )
    lines += [f"  {name} = {text(expression)};" for name, expression in steps]
    if len(outputs) == 1:
        lines.append(f"  out = blank + {text.tight(outputs[0], ATOM)};")
    else:
        lines.append(f"  out = zeros(numel(blank), {len(outputs)});")
        lines += [f"  out(:, {k}) = blank + {text.tight(output, ATOM)};" for k, output in enumerate(outputs, 1)]
    lines.append("  out(~isfinite(out)) = NaN;")
    if model.classes and len(outputs) == 1:
        lines.append("  best = 1 + (out > 0) + 0 * out;")
    elif model.classes:
        lines += ["  [~, best] = max(out, [], 2);", "  best(any(isnan(out), 2)) = NaN;"]
    head = f"function {'[best, out]' if model.classes else 'out'} = {function}({', '.join(names.values())})"
    main = "\n".join([head, *description(model, names, "%"), *lines, "end"])
    return "\n\n".join([main, *helpers_for(lines, _HELPERS)]) + "\n"
