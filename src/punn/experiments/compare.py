"""`punn.compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from punn.data.dataset import Dataset, as_pandas, dataset_of
from punn.data.files import PathLike
from punn.errors import InputError
from punn.experiments.planning import Plan, read_dataset, read_study
from punn.experiments.results import Comparison, Execution
from punn.report.text import printable


def compare(
    data: Any,
    y: ArrayLike | None = None,
    *,
    out: PathLike | None = None,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    **plan: Any,
) -> Comparison:
    """Try trainers against each other. Run k has the same rows and starting weights for all of them.

    Args:
        data: inputs (with `y`), a DataFrame whose last column is the target, a file, a TOML study, or the
            papers' problems by name: "quadratic", "cubic", "henon", "sine".
        trainers: names, "pso:particles=20", trainer objects, or a dict from labels to any of these.
        networks: such as ["product:5", "mlp:15"], or network objects.
        runs, seed: how many runs, and which.
        epochs, evaluations, seconds: the budget of each run. By default 5000 evaluations, or a paper's own.
        goals: errors for which the epochs to reach them are recorded.
        test_share: the share of a table's rows that each run is tested on.
        solve_outputs: as in `punn.train`.
        out: a folder for the results. Finished runs are kept there, and the same call resumes.
        n_jobs, scheduler: the cores to use, or the address of a Dask scheduler.
    """
    base, sources = sources_of(data, y)
    return carry_out(base, sources, plan, Execution(out, n_jobs, scheduler))


def sources_of(data: Any, y: ArrayLike | None = None, **table: Any) -> tuple[Plan, dict[str, Dataset | None]]:
    """`table` are the arguments of `read_dataset`, for a file."""
    is_file = isinstance(data, str | Path) and (Path(data).is_file() or "." in str(data) or str(data) == "-")
    if is_file and not str(data).endswith(".toml"):
        return Plan(), {printable(Path(data).stem): read_dataset(Path(data), **table)}
    if table.get("targets") or table.get("ignored"):
        raise InputError("--target and --ignore apply to a table, and not to a study or a paper's problem.")
    if is_file:
        return read_study(Path(data))
    if isinstance(data, str | Path) or (isinstance(data, Sequence) and all(isinstance(name, str) for name in data)):
        names = str(data).split(",") if isinstance(data, str | Path) else data
        return Plan(), dict.fromkeys(names)
    inputs, y = pd.DataFrame(as_pandas(data)), as_pandas(y)
    inputs, targets = (inputs.iloc[:, :-1], inputs.iloc[:, -1:]) if y is None else (inputs, pd.DataFrame(y))
    if len(inputs) != len(targets):
        raise InputError(f"There are {len(inputs)} rows of inputs and {len(targets)} of the target.")
    return Plan(), {"data": dataset_of(inputs, targets)}


def carry_out(
    base: Plan, sources: dict[str, Dataset | None], changes: dict[str, Any], execution: Execution
) -> Comparison:
    comparison = Comparison.of(base.changed(changes).study(sources), execution)
    if execution.out is not None:
        comparison.write(execution.out)
    return comparison
