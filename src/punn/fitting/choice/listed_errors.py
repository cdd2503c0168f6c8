"""How far each listed formula misses: on its own rows, and on rows that its constants were not fitted to."""

import numpy as np

from punn.data.dataset import Dataset
from punn.data.replicates import settings_of
from punn.data.splits import Split
from punn.fitting.scoring import finite
from punn.formula.evaluation import Evaluator
from punn.inference.residuals import trusted_rows
from punn.model.law import Law


@np.errstate(all="ignore")
def own_errors(law: Law, chosen: Law, rows: Dataset, folds: list[Split]) -> tuple[float | None, float | None]:
    """Root mean squares, relative if the chosen formula's loss is, and without the rows that it distrusts.

    The constants move to each fold's rows by one Gauss-Newton step, if those have enough settings to tell them.
    """
    fitted = [slope for slope, each in zip(law.slopes, law.parameters, strict=True) if not each.rounded]
    *slopes, seen = Evaluator([*fitted, law.full], rows.columns)(rows.X)
    jacobian, roots = np.nan_to_num(np.reshape(slopes, (-1, len(rows))).T, posinf=0, neginf=0), np.sqrt(rows.precisions)
    residuals = law.loss.misses(seen, rows.y, forgiving=True) * roots
    trust = np.sqrt(law.loss.weigh(residuals)[1])
    design = jacobian * (trust * roots / law.loss.spread(seen))[:, None]
    lengths = np.hypot.reduce(design, axis=0, initial=0.0)
    lengths[lengths == 0] = 1.0

    trusted = trusted_rows(chosen, rows)

    def step(own: np.ndarray | slice) -> np.ndarray:
        system = np.nan_to_num(np.column_stack([design / lengths, -trust * residuals])[own], posinf=0, neginf=0)
        return np.linalg.lstsq(system[:, :-1], system[:, -1])[0] / lengths

    def error(predictions: np.ndarray) -> float | None:
        misses = chosen.loss.misses(predictions, rows.y, forgiving=True) * roots
        return finite(np.hypot.reduce(misses[trusted]) / np.sqrt(trusted.sum()))

    unseen, on_all_rows = seen.copy(), step(slice(None))
    for own, held in folds:
        change = jacobian[held] @ (step(own) - on_all_rows)
        if law.loss.error == "relative":
            unseen[held] = seen[held] * np.exp(np.nan_to_num(change / seen[held]))
        else:
            unseen[held] = seen[held] + change
    settings = settings_of(rows)
    fewest = min((len(np.unique(settings[own])) for own, _ in folds), default=0)
    return error(seen), error(unseen) if fewest >= max(1, len(fitted)) else None
