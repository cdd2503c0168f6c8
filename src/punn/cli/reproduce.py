"""`punn reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from punn.cli import options
from punn.cli.console import notify, progress_bar, show
from punn.errors import InputError, unknown

_PAPERS = ("product-units", "spectral")


def reproduce(
    paper: Annotated[str, Argument(help="product-units (Ismail and Engelbrecht) or spectral (Abbo and Yaseen).")],
    out: Annotated[Path | None, Option(help="A folder for the runs, tables and figures.")] = None,
    data: Annotated[
        Path | None, Option(help="The folder with SPECT.train and SPECT.test; else they are downloaded.")
    ] = None,
    runs: Annotated[int | None, Option(min=2, max=10_000, help="[default: the paper's 30 or 100]")] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a paper's experiments, and print its figures beside ours."""
    if paper not in _PAPERS:
        raise unknown("paper", paper, _PAPERS)
    if data and not data.is_dir():
        raise InputError(f"{data} is not a folder.")
    from punn.experiments.document import as_text
    from punn.experiments.papers import product_units, spectral
    from punn.experiments.results import Comparison, Execution

    if paper == "spectral":
        try:
            spect = spectral.load_spect(data)
        except InputError as error:
            spect = None
            notify(
                f"Note: {error} Only problem 2 will run. For problem 1, save SPECT.train and SPECT.test from "
                f"{spectral.SPECT_URL} in a folder, and give it with --data."
            )
        study, title, describe = (spectral.study(runs or spectral.RUNS, seed, spect), spectral.TITLE, spectral.sections)
    else:
        study, title, describe = (
            product_units.study(runs or product_units.RUNS, seed),
            product_units.TITLE,
            product_units.sections,
        )
    with progress_bar(out) as progress:
        comparison = Comparison.of(study, Execution(out, jobs, scheduler, progress))
    sections = describe(comparison)
    show(as_text(sections))
    if out:
        comparison.write(out, title, sections)
    notify(
        f"The figures are in {out / 'report.html'}."
        if out
        else "Add --out FOLDER to keep the runs and see the figures."
    )
