"""Running a study on this machine's cores or on a Dask cluster. The results are the same."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from dataclasses import replace

from punn.errors import InputError
from punn.experiments.journal import Journal
from punn.experiments.study import Record, Study
from punn.kernels.threads import thread_count

Pieces = list[tuple[int, list[int]]]
Progress = Callable[[int, int], object]

_CONNECT_SECONDS = 10
_WORTH_WORKERS = 2.0  # seconds of work, which is about twice what they take to start


def run_study(
    journal: Journal, n_jobs: int | None = -1, scheduler: str | None = None, progress: Progress | None = None
) -> list[Record]:
    study = journal.study
    for records in (
        _on_cluster(study, study.pieces(journal.records), scheduler) if scheduler else _here(journal, n_jobs)
    ):
        journal.add(records)
        if progress:
            progress(len(journal.records), len(study.trials) * study.runs)
    return journal.in_order()


def _here(journal: Journal, n_jobs: int | None) -> Iterator[list[Record]]:
    """In this process, until what is left looks long enough for workers. If one is lost, here again."""
    study, cores, spent = journal.study, thread_count(n_jobs), 0.0
    pieces = study.pieces(journal.records)
    for done, piece in enumerate(pieces, 1):
        yield (records := study.perform(*piece))
        spent += sum(record["seconds"] or 0.0 for record in records)
        if cores > 1 and len(pieces) - done > 1 and spent / done * (len(pieces) - done) > _WORTH_WORKERS:
            with suppress(BrokenExecutor):
                yield from _in_workers(study, pieces[done:], cores)
            yield from (study.perform(*piece) for piece in study.pieces(journal.records))
            return


def _in_workers(study: Study, pieces: Pieces, cores: int) -> Iterator[list[Record]]:
    from joblib import Parallel, delayed

    alone = [replace(study, trials=[trial]) for trial in study.trials]  # so that a task carries only its own table
    options = {"max_nbytes": None, "initializer": _exit_with_parent, "initargs": (os.getpid(),)}
    parallel = Parallel(cores, backend="loky", return_as="generator_unordered", **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* tasks ", UserWarning)  # about those that Ctrl-C cancels
        yield from parallel(delayed(alone[place].perform)(0, runs) for place, runs in pieces)


def _exit_with_parent(parent: int) -> None:
    """A worker would outlive a killed study by five minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(study: Study, pieces: Pieces, address: str) -> Iterator[list[Record]]:
    try:
        from dask import delayed
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import ClosedClientError
    except ImportError:
        raise InputError("A scheduler needs Dask. Install punn with its dask extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        with client:
            # As a task, and not scattered data, the study is sent again if the workers that hold it die.
            shared = client.compute(delayed(study, traverse=False, pure=False))
            futures = {client.submit(Study.perform, shared, *piece, pure=False): piece for piece in pieces}
            for future in as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except KilledWorker:
                    yield study.failed(*futures[future], "it killed every worker that tried it")
    except (CancelledError, OSError, ClosedClientError):
        raise InputError(
            f"The Dask scheduler at {address} was lost. With --out, the same command goes on from the finished runs."
        ) from None
