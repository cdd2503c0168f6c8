"""What the exporters to programming languages share."""

import json
from collections.abc import Collection

from punn.columns import names_of
from punn.formula.printing import identifiers
from punn.model import Model

_OUR_WORDS = ("predict", "scores", "out", "best", "CLASSES")


def variables(model: Model, reserved: Collection[str]) -> dict[str, str]:
    """An identifier for each input that clashes with no word of the language and no step of the program."""
    return identifiers(names_of(model.columns), {*reserved, *_OUR_WORDS, *dict(model.program.steps)})


def quoted(text: object) -> str:
    """One line of ASCII, so that a name can end no comment."""
    return json.dumps(text)


def description(model: Model, names: dict[str, str], comment: str) -> list[str]:
    """Comment lines that say what goes in and what comes out."""
    lines = [
        f"Predicts {', '.join(map(quoted, model.targets))}. Exported by punn.",
        "Inputs, with their training ranges:",
    ]
    for column in model.columns:
        span = (
            "one of " + ", ".join(map(quoted, column.levels)) if column.levels else f"{column.low:g} to {column.high:g}"
        )
        label = "" if names[column.name] == column.name else f" ({quoted(column.name)})"
        lines.append(f"  {names[column.name]}{label}: {span}{'' if column.name in model.used else ' (not used)'}")
    if model.classes:
        lines += [
            f"Classes: {', '.join(map(quoted, model.classes))}",
            f"Scores: {', '.join(map(quoted, model.output_names))}",
        ]
    return [f"{comment} {line}" for line in lines]
