"""What the exporters to other languages share."""

import json
import re
from collections.abc import Collection, Mapping

from punn.data.columns import Column, names_of
from punn.data.times import counted_in
from punn.formula.expression import Expr
from punn.formula.functions import FUNCTIONS
from punn.formula.printing import identifiers
from punn.model.model import Model

_OUR_WORDS = ("predict", "scores", "out", "best", "CLASSES")


def variables(model: Model, reserved: Collection[str]) -> dict[str, str]:
    """An identifier for each input that clashes with no word of the language and no step of the program."""
    return identifiers(names_of(model.columns), {*reserved, *_OUR_WORDS, *dict(model.program.steps)})


def used_columns(model: Model) -> list[Column]:
    return [column for column in model.columns if column.name in model.used]


def quoted(text: object) -> str:
    """One line of ASCII, so that a name can end no comment."""
    return json.dumps(text)


def description(model: Model, names: dict[str, str], comment: str) -> list[str]:
    """Comment lines that say what goes in and what comes out."""
    lines = [
        f"Predicts {', '.join(map(quoted, model.target_labels))}. Exported by punn.",
        "Inputs, with their training ranges:",
    ]
    for column in model.columns:
        span = f"{column.low:g} to {column.high:g}"
        if column.levels:
            span = "one of " + ", ".join(map(quoted, column.levels))
        elif column.origin or column.unit:
            span += f", in {quoted(counted_in(column.origin) if column.origin else column.unit)}"
        label = "" if names[column.name] == column.name else f" ({quoted(column.name)})"
        lines.append(f"  {names[column.name]}{label}: {span}{'' if column.name in model.used else ' (not used)'}")
    if model.classes:
        lines += [
            f"Classes: {', '.join(map(quoted, model.classes))}",
            f"Scores: {', '.join(map(quoted, model.output_names))}",
        ]
    return [f"{comment} {line}" for line in lines]


def helpers_for(lines: list[str], helpers: Mapping[str, str]) -> list[str]:
    """The source of the helper functions that these lines call."""
    return [source for name, source in helpers.items() if re.search(rf"(?<![\w.]){name}\(", "\n".join(lines))]


def level_number(level: str) -> float | None:
    """The number that stands for this level, where a program holds it as one."""
    if level.lower() in ("true", "false"):
        return float(level.lower() == "true")
    return float(level) if re.fullmatch(r"[-+]?(\d{1,15}\.?\d*|\.\d+)([eE][-+]?\d\d?)?", level, re.ASCII) else None


def with_limits(expression: Expr, absorbed: bool = False) -> Expr:
    """Marks as a "limit" each part that may be infinite while the whole is finite, as 0^-2 is in 1/(1 + x^-2).

    Floating-point arithmetic carries on through infinity, where Python and Excel stop with an error.
    """
    op, args, _ = expression
    if op == "pow":
        base, exponent = args
        overflows = levels_off = exponent.op != "number" or exponent.value < 0
        overflows = (overflows or exponent.value > 3) and not (base.op == "number" and exponent.op == "level")
    else:
        overflows, levels_off = (
            op in FUNCTIONS and getattr(FUNCTIONS[op], flag) for flag in ("overflows", "levels_off")
        )
    result = expression._replace(args=tuple(with_limits(each, absorbed or levels_off) for each in args))
    return Expr("limit", (result,)) if absorbed and overflows else result
