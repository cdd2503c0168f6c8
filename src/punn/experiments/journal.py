"""A study's folder. Each run is appended as it finishes, so a killed study can go on."""

import json
from collections.abc import Iterable
from pathlib import Path

from punn.data.files import write_atomically
from punn.errors import InputError
from punn.experiments.study import Key, Record, Study

_STUDY, _JOURNAL = "study.json", "journal.jsonl"


class Journal:
    """With no folder, the records are only kept in memory."""

    def __init__(self, study: Study, folder: Path | None, outputs: Iterable[str] = ()) -> None:
        self.study, self.folder = study, folder
        self.records: dict[Key, Record] = {}
        if folder is None:
            return
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / _STUDY).exists():
            self._resume(folder)
        elif taken := [name for name in (_JOURNAL, *outputs) if (folder / name).exists()]:
            raise InputError(f"{folder} already has a {taken[0]} that is not from this study. Choose another folder.")
        else:
            trials = [f"{trial.label} on {trial.problem.name}" for trial in study.trials]
            about = {"fingerprint": study.fingerprint, "runs": study.runs, "seed": study.seed, "trials": trials}
            write_atomically(folder / _STUDY, json.dumps(about, indent=1) + "\n")

    def _resume(self, folder: Path) -> None:
        if self.study.fingerprint.encode() not in (folder / _STUDY).read_bytes():
            raise InputError(
                f"{folder} holds a different study. Choose another folder, or repeat that study's settings."
            )
        with (folder / _JOURNAL).open("a+b") as file:
            file.seek(0)
            whole = file.read().rpartition(b"\n")[0]
            file.truncate(len(whole) + bool(whole))  # a kill may have cut the last line short
        try:
            self._keep(map(json.loads, whole.splitlines()))
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{folder / _JOURNAL} is damaged. Delete it to run the study again.") from None

    def add(self, records: list[Record]) -> None:
        self._keep(records)
        if self.folder:
            with (self.folder / _JOURNAL).open("a", encoding="utf-8") as file:
                file.write("".join(json.dumps(record) + "\n" for record in records))

    def _keep(self, records: Iterable[Record]) -> None:
        self.records |= {(record["problem"], record["trainer"], record["run"]): record for record in records}

    def in_order(self) -> list[Record]:
        return [self.records[key] for key in self.study.keys]
