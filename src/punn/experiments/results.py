"""The results of a study, as DataFrames and as a document."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from punn.data.files import PathLike
from punn.experiments import statistics
from punn.experiments.document import OUTPUTS, Section, as_text, plus_minus, write_documents
from punn.experiments.journal import Journal
from punn.experiments.running import Progress, run_study
from punn.experiments.study import Record, Study
from punn.report.text import figure


@dataclass(frozen=True)
class Execution:
    """Where a study runs and where it is kept. None of this changes its results."""

    out: PathLike | None = None
    n_jobs: int | None = -1
    scheduler: str | None = None
    progress: Progress | None = None


@dataclass(repr=False)
class Comparison:
    """`runs` has a row per run. `summary`, `goals` and `tests` digest it, and `curves` has the learning curves."""

    study: Study
    records: list[Record] = field(repr=False)

    @classmethod
    def of(cls, study: Study, execution: Execution) -> "Comparison":
        journal = Journal(study, None if execution.out is None else Path(execution.out), OUTPUTS)
        return cls(study, run_study(journal, execution.n_jobs, execution.scheduler, execution.progress))

    @cached_property
    def runs(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.records).drop(columns=["curve", "weights"], errors="ignore")
        counts = [name for name in frame.columns if name.startswith("epochs") or name == "evaluations"]
        return frame.astype(
            dict.fromkeys(counts, "Int64") | dict.fromkeys(["train_error", "test_error", "seconds"], float)
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        return statistics.summary(self.runs)

    @cached_property
    def goals(self) -> pd.DataFrame:
        return statistics.arrivals(self.runs, {trial.problem.name: trial.problem.goals for trial in self.study.trials})

    @cached_property
    def tests(self) -> pd.DataFrame:
        return statistics.paired_tests(self.runs)

    @cached_property
    def curves(self) -> pd.DataFrame:
        names, columns = (
            ["problem", "trainer", "run"],
            ["epochs", "evaluations", "seconds", "train_error", "test_error"],
        )
        points = [
            (*(record[name] for name in names), *point)
            for record in self.records
            for point in zip(*record.get("curve", {}).values(), strict=True)
        ]
        return pd.DataFrame(points, columns=[*names, *columns])

    @property
    def conclusion(self) -> str:
        return "\n".join(statistics.conclusions(self.summary, self.tests))

    def plot(self, ax: Any, kind: str = "evaluations", problem: str | None = None, error: str = "train_error") -> Any:
        """Learning curves against "evaluations", "seconds" or "epochs", or the "shares" of runs reaching each error."""
        from punn.experiments.curves import learning_curves, shares_reaching

        problem = problem or self.study.trials[0].problem.name
        if kind == "shares":
            return shares_reaching(ax, self.runs[self.runs.problem == problem])
        return learning_curves(ax, self.curves[self.curves.problem == problem], kind, error)

    def sections(self) -> list[Section]:
        sections, sentences = [], statistics.conclusions(self.summary, self.tests)
        titles = {
            "evaluations": "By evaluations (median and quartiles)",
            "seconds": "By time",
            "shares": "Share of runs reaching each error",
        }
        for (problem, group), sentence in zip(self.summary.groupby("problem", sort=False), sentences, strict=True):
            rows: list[list[Any]] = [
                ["trainer", "train error", "test error", "median test", "failed", "evaluations", "seconds"]
            ]
            rows += [
                [
                    r.trainer,
                    plus_minus(r.train_mean, r.train_interval),
                    plus_minus(r.test_mean, r.test_interval),
                    figure(r.test_median, 3),
                    r.failed,
                    f"{r.evaluations:.0f}",
                    figure(r.seconds, 2),
                ]
                for r in group.itertuples()
            ]
            pictures = [(title, partial(self.plot, kind=kind, problem=problem)) for kind, title in titles.items()]
            sections.append(
                Section(f"{problem}: means of {self.study.runs} runs, with 95% t-intervals", [sentence], rows, pictures)
            )
            rows = [["trainer", "goal", "success", "min", "mean", "max"]] + [
                [
                    r.trainer,
                    r.goal,
                    f"{r.success_rate:.0%}",
                    r.min_epochs,
                    plus_minus(r.mean_epochs, r.epochs_interval, 4),
                    r.max_epochs,
                ]
                for r in self.goals[self.goals.problem == problem]
                .sort_values("goal", ascending=False, kind="stable")
                .itertuples()
            ]
            sections += [Section(f"{problem}: epochs to each goal, over the runs that reached it", rows=rows)] * (
                len(rows) > 1
            )
        return sections

    def write(
        self, folder: PathLike, title: str = "Comparison of trainers", sections: list[Section] | None = None
    ) -> None:
        tables = {"runs": self.runs, "summary": self.summary, "goals": self.goals, "tests": self.tests}
        write_documents(Path(folder), title, sections or self.sections(), tables)

    def __repr__(self) -> str:
        return as_text(self.sections())
