"""What `punn fit` prints: a summary, or a record for programs."""

from dataclasses import asdict
from typing import Any

from punn.data.columns import names_of
from punn.formula.printing import Printer, PythonPrinter, identifiers
from punn.model.model import Model
from punn.report import facts
from punn.report.text import aligned, printable


def summary(model: Model) -> str:
    text = Printer()
    headline = [f"{name} = {text(law.short)}" for name, law in zip(model.output_labels, model.laws, strict=False)]
    blocks = ["\n".join(headline or model.notes[:1]) + ("" if model.finished else "\n(unfinished)")]
    lines = [
        f"{target + ': ' if len(model.targets) > 1 else ''}{rows}: {', '.join(map(' '.join, measures)) or 'no score'}"
        for target, scores in model.scores.items()
        for rows, measures in facts.score_lines(scores)
    ]
    blocks.append("\n".join([*lines, *model.notes[0 if headline else 1 :]]))
    if model.classes:
        title, rows = facts.confusion_rows(model)
        blocks.append(f"{title}:\n{aligned(rows)}")
    for name, law in zip(model.output_labels, () if model.classes else model.laws, strict=False):
        blocks.append(f"Parameters of {name} = {text(law.expression)}\n{aligned(facts.parameter_rows(law))}")
        if law.forms:
            blocks.append(f"Forms compared:\n{aligned(facts.form_rows(law))}")
        if len(law.rivals) > 1:
            blocks.append(f"{facts.RIVALS}:\n{aligned(facts.rival_rows(law))}")
        if len(law.candidates) > 1:
            rows = facts.candidate_rows(law)
            blocks.append(f"Sizes considered (take another with --candidate TERMS):\n{aligned(rows)}")
    return printable("\n\n".join(blocks))


def record(model: Model) -> dict[str, Any]:
    """`formula` is a Python expression with every digit, in the identifiers that `variables` maps to columns.

    With several outputs it is a tuple, and for an ordinary network it is None.
    """
    names = identifiers(names_of(model.columns))
    formulas = {name: PythonPrinter(names)(law.full) for name, law in zip(model.output_names, model.laws, strict=False)}

    def by_output(values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else dict(zip(model.output_names, values, strict=False))

    return {
        "formula": ", ".join(formulas.values()) or None,
        "short_formula": by_output([Printer()(law.short) for law in model.laws]) or None,
        "variables": {word: name for name, word in names.items()},
        "outputs": model.output_names,
        "classes": model.classes,
        "scores": model.flat_scores,
        "parameters": by_output([{each.name: asdict(each) for each in law.parameters} for law in model.laws]),
        "derived": by_output([{each.name: asdict(each) for each in law.derived} for law in model.laws]),
        "candidates": by_output([law.alternatives for law in model.laws]),
        "rivals": by_output([[asdict(each) for each in law.rivals] for law in model.laws]),
        "noise": by_output([asdict(law.noise) for law in model.laws]),
        "outliers": model.distrusted,
        "notes": model.notes,
        "warnings": model.warnings,
        "stop_reason": model.stop_reason,
        "finished": model.finished,
    }
