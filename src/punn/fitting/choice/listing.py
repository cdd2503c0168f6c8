"""What a law keeps of its pool: the rivals with their weights, and the best formula of each size."""

from collections.abc import Mapping, Sequence

from punn.data.dataset import Dataset
from punn.data.splits import Split
from punn.evidence.significance import UNLIKELY
from punn.fitting.choice.entry import Entry
from punn.fitting.choice.listed_errors import own_errors
from punn.fitting.choice.pool import Placed
from punn.fitting.scoring import regression_scores
from punn.formula.printing import Printer
from punn.inference.digits import digits_needed
from punn.inference.residuals import predictions_of
from punn.model.law import Candidate, Law, Rival

_FEWEST_RIVALS, _MOST_RIVALS = 3, 6  # with the winner


def best_of_each_size(ranking: Sequence[Placed]) -> dict[int, Placed]:
    return dict(sorted({each.entry.terms: each for each in reversed(ranking)}.items()))


def candidates(
    law: Law, terms: int, others: Mapping[int, Law], rows: Dataset, folds: list[Split]
) -> tuple[Candidate, ...]:
    found = [Candidate(terms, Printer()(law.short), *own_errors(law, law, rows, folds), True)]
    for size, other in others.items():
        scores = regression_scores(predictions_of(other, rows), rows.y, rows.precisions)
        found.append(
            Candidate(size, Printer()(other.short), *own_errors(other, law, rows, folds), False, other, scores)
        )
    return tuple(sorted(found, key=lambda each: each.terms))


def rivals(law: Law, winner: Placed, ranking: Sequence[Placed], rows: Dataset) -> tuple[Rival, ...]:
    """Misfits count from the least of those listed."""
    notable = sum(each.weight >= UNLIKELY for each in ranking)
    listed = list(dict.fromkeys([*ranking[: min(_MOST_RIVALS, max(_FEWEST_RIVALS, notable))], winner]))
    least, found = min(each.score.misfit for each in listed), []
    for each in listed:
        draft, loss = each.entry.draft, each.score.loss
        own = Law(
            draft.expression, draft.parameters, digits_needed(draft, rows, loss), as_written=bool(each.entry.form)
        )
        text = Printer()((law if each is winner else own).short)
        figures = each.weight, float(each.score.misfit - least), float(each.price)
        found.append(Rival(text, each.entry.title, *figures, each is winner))
    return tuple(found)


def origin(law: Law, entry: Entry) -> list[str]:
    if entry.form:
        values = ", ".join(f"{name} = {value:.5g}" for name, value in law.values.items())
        return [f"This is a named curve: {entry.title}, {values}."]
    if entry.title and len(law.parameters) > 1:
        return [
            f"This is {entry.title.lower()}: its slopes are drawn towards zero, since no shorter formula does as well."
        ]
    return []
