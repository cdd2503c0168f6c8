"""Parameters that differ by group: V[state] stands for one V for each level of state."""

from collections.abc import Mapping, Sequence

from punn.errors import InputError, unknown
from punn.formula.expression import Expr, add, leaf, leaves, mul, substitute
from punn.formula.parsing import MAX_PARAMETERS


def stem(name: str) -> str:
    """V, of V[state] or V[treated]."""
    return name.partition("[")[0]


def grouping_columns(expression: Expr) -> dict[str, str]:
    """The column that each such parameter differs by."""
    return {name: name.partition("[")[2][:-1].strip("`'\" ") for name in leaves("parameter", expression) if "[" in name}


def without_groups(expression: Expr) -> Expr:
    """The form that pools them."""
    return substitute(
        expression, {leaf("parameter", each): leaf("parameter", stem(each)) for each in grouping_columns(expression)}
    )


def by_level(expression: Expr, levels: Mapping[str, Sequence[str]]) -> Expr:
    """With V[state] as V[a]·(state is a) + V[b]·(state is b)."""
    changes, stems = {}, [stem(name) for name in leaves("parameter", expression)]
    for name, column in grouping_columns(expression).items():
        if column not in levels:
            raise unknown("category column", column, levels)
        if stems.count(stem(name)) > 1:
            raise InputError(f"Write {name} the same way wherever the form has {stem(name)}.")
        terms = [
            mul(leaf("parameter", f"{stem(name)}[{each}]"), leaf("level", (column, each))) for each in levels[column]
        ]
        changes[leaf("parameter", name)] = add(*terms)
    result = substitute(expression, changes) if changes else expression
    if (count := len(leaves("parameter", result))) > MAX_PARAMETERS:
        raise InputError(f"With its groups the form has {count} parameters, and the limit is {MAX_PARAMETERS}.")
    return result
