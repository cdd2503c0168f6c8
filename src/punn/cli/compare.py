"""`punn compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from punn.cli import options
from punn.cli.console import notify, progress_bar, show
from punn.errors import InputError


@options.reads_tables
def compare(
    data: Annotated[str, Argument(help="A table, a TOML study, or problems: quadratic,cubic,henon,sine.")],
    trainers: Annotated[
        str | None, Option(help="Such as lm,pso:particles=20,ga+lm. [default: pso,ga,leapfrog,lm]")
    ] = None,
    network: Annotated[
        str | None, Option(help="product, mlp or deep; or several with sizes: product:5,mlp:20-10.")
    ] = None,
    hidden: Annotated[str | None, Option(help="Sizes to try for each network, such as 2,5.")] = None,
    runs: Annotated[int | None, Option(help="Runs of each trainer. [default: 30]")] = None,
    epochs: Annotated[int | None, Option(help="A run's budget in epochs.")] = None,
    evaluations: Annotated[
        int | None, Option(help="A run's budget in evaluations. [default: 5000, or a paper's]")
    ] = None,
    seconds: Annotated[float | None, Option("--seconds", "--time-limit", help="A run's budget in seconds.")] = None,
    goal: Annotated[list[float] | None, Option(help="Record the epochs to this error; repeat for several.")] = None,
    solve_outputs: Annotated[bool, Option("--solve-outputs", help="Search the hidden weights alone.")] = False,
    out: Annotated[Path | None, Option(help="A folder for the results. The same command resumes there.")] = None,
    seed: Annotated[int | None, Option(min=0, help="One seed gives one result. [default: 0]")] = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    target: options.Targets = None,
    ignore: Annotated[list[str] | None, Option(help="Leave this column out; repeat for several.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Try trainers against each other, from the same rows and starting weights."""
    from punn.experiments.compare import carry_out, sources_of
    from punn.experiments.results import Execution

    base, sources = sources_of(data, targets=target or (), ignored=ignore or (), reading=reading)
    notify(*(f"Note: {notice}" for table in sources.values() if table for notice in table.notices))
    given = {
        "trainers": trainers,
        "networks": _networks(network, hidden),
        "runs": runs,
        "seed": seed,
        "epochs": epochs,
        "evaluations": evaluations,
        "seconds": seconds,
        "goals": goal or None,
        "solve_outputs": solve_outputs or None,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    with progress_bar(out) as progress:
        comparison = carry_out(base, sources, changes, Execution(out, jobs, scheduler, progress))
    show(str(comparison))
    if out:
        notify(f"Every run is in {out / 'runs.csv'}, and the curves are in {out / 'report.html'}.")


def _networks(kinds: str | None, sizes: str | None) -> list[str] | None:
    if sizes is None:
        return kinds.split(",") if kinds else None
    if ":" in (kinds or ""):
        raise InputError("Give sizes either in --network or in --hidden.")
    return [f"{kind}:{size}" for kind in (kinds or "product").split(",") for size in sizes.split(",")]
