"""From what a user asks for, in arguments or in a TOML file, to a study."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from punn.data import checks
from punn.data.dataset import Dataset
from punn.errors import InputError, unknown
from punn.experiments.problems import PAPER_PROBLEMS, Problem, Shuffled
from punn.experiments.study import Study, Trial
from punn.fitting.network_fitter import numeric_features
from punn.fitting.train import checked_budget
from punn.networks import DeepProductNetwork, Network, ProductNetwork, SumNetwork
from punn.trainers import Trainer, resolve

TrainerSpec = str | Trainer | Mapping[str, Any]
MAX_RUNS = 1_000_000
_TABLE_GOALS, _DEFAULT_EVALUATIONS = (0.1, 0.01), 5000
_NETWORK = re.compile(r"(product|deep|mlp)(?::(\d{1,7}(?:-\d{1,7})*))?(?::(\w+))?")


@dataclass(frozen=True)
class Plan:
    """The arguments of `punn.compare`, apart from the data."""

    trainers: Any = ("pso", "ga", "leapfrog", "lm")  # each a TrainerSpec, in a list or by label
    networks: Any = ()  # each a name or a Network
    runs: int = 30
    seed: int = 0
    epochs: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    goals: Sequence[float] = ()
    test_share: float = 0.25
    solve_outputs: bool | None = None

    def changed(self, changes: Mapping[str, Any]) -> "Plan":
        for name in changes.keys() - self.__dataclass_fields__.keys():
            raise unknown("setting", name, self.__dataclass_fields__)
        return replace(self, **changes)

    def study(self, sources: Mapping[str, Dataset | None]) -> Study:
        """`sources` maps each name to a table, or to None for one of the papers' problems."""
        checks.whole_number("runs", self.runs)
        checks.whole_number("seed", self.seed, least=0)
        checked_budget(self.epochs, self.evaluations, self.seconds, 0.0)
        if not 0 < self.test_share < 1:
            raise InputError(f"test_share is between 0 and 1, not {self.test_share}.")
        trainers, goals = (
            _labelled(self.trainers),
            tuple(checks.positive_number("A goal", goal) for goal in self.goals),
        )
        problems = [
            replace(p, goals=goals or p.goals) for name, data in sources.items() for p in self._problems(name, data)
        ]
        if len({problem.name for problem in problems}) < len(problems) or not problems:
            raise InputError("A study needs at least one problem, and no network twice.")
        if (total := len(problems) * len(trainers) * self.runs) > MAX_RUNS:
            raise InputError(f"This study has {total:,} runs, and the limit is {MAX_RUNS:,}.")
        return Study(
            [Trial(p, label, rule, self._options(p)) for p in problems for label, rule in trainers.items()],
            self.runs,
            self.seed,
        )

    def _options(self, problem: Problem) -> dict[str, Any]:
        budget = {"epochs": self.epochs, "evaluations": self.evaluations, "time_limit": self.seconds}
        usual = {"epochs": problem.epochs} if problem.epochs else {"evaluations": _DEFAULT_EVALUATIONS}
        return ({name: value for name, value in budget.items() if value is not None} or usual) | {
            "solve_outputs": self.solve_outputs
        }

    def _problems(self, name: str, data: Dataset | None) -> list[Problem]:
        if data is None and name not in PAPER_PROBLEMS:
            raise unknown("file or problem", name, PAPER_PROBLEMS)
        if data is None and not self.networks:
            return [PAPER_PROBLEMS[name]]
        rows = PAPER_PROBLEMS[name].source.split(0, 0)[0] if data is None else data
        X, Y = rows.X if data is None else numeric_features(data, every_level=False)[1], rows.Y
        problems, specs = (
            [],
            [self.networks] if isinstance(self.networks, str | Network) else self.networks or ["product"],
        )
        for spec in specs:
            network = _network(spec, X.shape[1], Y.shape[1])
            label = f"{name} {spec}" if len(specs) > 1 else name
            if data is None:
                problems.append(replace(PAPER_PROBLEMS[name], name=label, network=network))
            else:
                source = Shuffled(X, Y, self.test_share, centred=isinstance(network, SumNetwork))
                problems.append(Problem(label, source, network, goals=_TABLE_GOALS))
        return problems


def _network(spec: str | Network, inputs: int, outputs: int) -> Network:
    if isinstance(spec, Network):
        network = spec
    elif not (match := _NETWORK.fullmatch(str(spec))) or (match[1] != "mlp" and ("-" in (match[2] or "") or match[3])):
        raise InputError(f"A network is written like product:5, deep:2, mlp:15 or mlp:20-10:logistic, not {spec!r}.")
    elif match[1] == "mlp":
        network = SumNetwork(inputs, tuple(map(int, (match[2] or "10").split("-"))), outputs, match[3] or "tanh")
    else:
        hidden = int(match[2] or 3)
        network = (
            ProductNetwork(inputs, hidden, outputs) if match[1] == "product" else DeepProductNetwork(inputs, hidden)
        )
    if (network.inputs, network.outputs) != (inputs, outputs):
        raise InputError(f"The data have {inputs} input(s) and {outputs} target(s), which {spec} does not fit.")
    return network


def _labelled(trainers: Sequence[TrainerSpec] | Mapping[str, TrainerSpec]) -> dict[str, Trainer]:
    if isinstance(trainers, Mapping):
        entries = [(label, _trainer(spec)[1]) for label, spec in trainers.items()]
    else:
        entries = [_trainer(spec) for spec in (trainers.split(",") if isinstance(trainers, str) else trainers)]
    labels = [label for label, _ in entries]
    if not labels or len(set(labels)) < len(labels):
        raise InputError("Give at least one trainer, and a label of its own to each that appears twice.")
    return dict(entries)


def _trainer(spec: TrainerSpec) -> tuple[str, Trainer]:
    """An object, "pso", "pso:particles=20:inertia=0.9", or {"name": "pso", "label": "small", "particles": 20}."""
    if isinstance(spec, Mapping):
        settings = dict(spec)
        name = settings.pop("name", None)
        return str(settings.pop("label", name)), resolve(name, settings)
    return (spec.strip(), resolve(spec.strip())) if isinstance(spec, str) else (type(spec).__name__, resolve(spec))


class TableEntry(msgspec.Struct, forbid_unknown_fields=True):
    file: str
    name: str | None = None
    target: str | list[str] = []
    ignore: list[str] = []
    read: dict[str, Any] = {}


def read_study(path: Path) -> tuple[Plan, dict[str, Dataset | None]]:
    """Files are found relative to the study's own."""
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
        entries = msgspec.convert(content.pop("problems", []), list[str | TableEntry])
        plan = msgspec.convert(asdict(Plan().changed(content)), Plan)
        msgspec.convert([plan.trainers, plan.networks], tuple[list[str | dict[str, Any]], list[str]])
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a valid study: {str(error).rstrip('.')}.") from None
    sources: dict[str, Dataset | None] = {}
    for entry in entries:
        table = None if entry in list(PAPER_PROBLEMS) else TableEntry(entry) if isinstance(entry, str) else entry
        name = str(entry) if table is None else table.name or Path(table.file).stem
        if name in sources:
            raise InputError(f"Two problems are called {name!r}. Give one a name of its own.")
        sources[name] = (
            read_dataset(path.parent / table.file, table.target, table.ignore, table.read) if table else None
        )
    return plan, sources


def read_dataset(
    path: Path, targets: str | Sequence[str] = (), ignored: Sequence[str] = (), reading: Mapping[str, Any] = {}
) -> Dataset:
    from punn.data.tables import ReadOptions, Table
    from punn.data.tables.selecting import Roles, select

    known = list(ReadOptions.__dataclass_fields__)
    for name in reading.keys() - set(known):
        raise unknown("reading option", name, known)
    return select(
        Table.read(path, ReadOptions(**reading)),
        Roles([targets] if isinstance(targets, str) else targets, ignored=ignored),
    )
