"""Running a study on this machine's cores or on a Dask cluster. The results are the same."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from queue import SimpleQueue

from punn.errors import InputError
from punn.experiments.journal import Journal
from punn.experiments.study import Record, Study
from punn.threads import thread_count

Pieces = list[tuple[int, list[int]]]
Progress = Callable[[int, int], object]

_CONNECT_SECONDS = 10


def run_study(
    journal: Journal, n_jobs: int | None = -1, scheduler: str | None = None, progress: Progress | None = None
) -> list[Record]:
    study = journal.study
    pieces = study.pieces(journal.records)
    for records in _on_cluster(study, pieces, scheduler) if scheduler else _here(study, pieces, thread_count(n_jobs)):
        journal.add(records)
        if progress:
            progress(len(journal.records), len(study.trials) * study.runs)
    return journal.in_order()


def _here(study: Study, pieces: Pieces, cores: int) -> Iterator[list[Record]]:
    """This process works from the front of the list while the other cores' processes work from its back."""
    waiting, finished = deque(pieces), SimpleQueue[Future[list[Record]]]()
    if cores == 1 or len(pieces) < 2:
        yield from (study.perform(*piece) for piece in pieces)
        return
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(cores - 1, initializer=_start_worker, initargs=(study, os.getpid()))
    out: dict[Future[list[Record]], tuple[int, list[int]]] = {}
    lock = threading.RLock()

    def feed(done: Future[list[Record]] | None = None) -> None:
        with lock:
            if done is not None:
                finished.put(done)
            if waiting and (done is None or not (done.cancelled() or done.exception())):
                piece = waiting.pop()
                future = pool.submit(_perform, *piece)
                out[future] = piece
                future.add_done_callback(feed)

    def collect() -> list[Record]:
        future = finished.get()
        piece = out.pop(future)
        return study.perform(*piece) if future.exception() else future.result()  # a lost worker loses no run

    try:
        for _ in range(min(2 * (cores - 1), len(pieces) // 2)):
            feed()
        while waiting or out:
            with lock:
                piece = waiting.popleft() if waiting and finished.empty() else None
            yield study.perform(*piece) if piece else collect()
    finally:
        with lock:
            waiting.clear()
        pool.shutdown(kill_workers=True)


_worker_study: list[Study] = []


def _start_worker(study: Study, parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    _worker_study.append(study)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _perform(place: int, runs: list[int]) -> list[Record]:
    return _worker_study[0].perform(place, runs)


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
