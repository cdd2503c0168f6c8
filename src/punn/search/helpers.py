"""Other processes that take on work which holds the GIL. The caller works too, and never waits for one to start.

They are plain subprocesses: a fork is unsafe beside threads, and `multiprocessing` would run the user's script again.
"""

import atexit
import os
import pickle
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from multiprocessing import parent_process
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_IDLE_SECONDS = 120  # after which a helper gives its memory back
_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); from punn.search.serving import serve; serve()"
)
_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1") | {"PYTHONPATH": ""}
_HOME = str(Path(__file__).absolute().parents[2])  # the folder that this punn was imported from
_NEW_PROCESS_GROUP, _NO_WINDOW = 0x200, 0x8000000  # `subprocess` names them only on Windows


def _import_path() -> list[str]:
    """This process's, but a relative entry would mean whichever folder the program has since changed to."""
    entries = [str(entry) for entry in sys.path if Path(entry).is_absolute()]
    return entries if _HOME in entries else [_HOME, *entries]


def _runs_in_python() -> bool:
    """In a frozen or an embedding program, such as QGIS, `sys.executable` is that program."""
    return not getattr(sys, "frozen", False) and bool(re.match(r"(?i)python", Path(sys.executable or "").name))


def _apart_from_the_console() -> dict[str, Any]:
    """Ctrl-C is for the caller."""
    return (
        {"creationflags": _NEW_PROCESS_GROUP | _NO_WINDOW} if sys.platform == "win32" else {"start_new_session": True}
    )


class Task(Generic[Value]):
    """Work without side effects, so that it does not matter who does it, or how often."""

    def __init__(self, work: Callable[[], Value], shared: bool) -> None:
        self.work, self.request, self.outcome = work, b"", Future[Callable[[], Value]]()
        with suppress(pickle.PicklingError, AttributeError, TypeError):  # a helper will hand it back undone
            self.request = pickle.dumps(work) if shared else b""

    def do_here(self) -> None:
        value = self.work()
        self.outcome.set_result(lambda: value)

    def answer(self, reply: bytes) -> None:
        """What failed elsewhere is done again by the caller, who then sees the error itself."""
        self.outcome.set_result(partial(pickle.loads, reply) if reply else self.work)


Queue = deque[Task[Any]]


def _next_of(waiting: Queue) -> Task[Any] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


class _Helper:
    """One process, and the thread that feeds it."""

    def __init__(self) -> None:
        self._calls, self._running = SimpleQueue[Queue](), Lock()

    def call(self, waiting: Queue) -> None:
        self._calls.put(waiting)
        if self._running.acquire(blocking=False):
            Thread(target=self._run, name="punn helper", daemon=True).start()

    def _run(self) -> None:
        # One that cannot start, or dies, keeps its lock and is not tried again. The caller then does the work.
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT,
                **_apart_from_the_console(),
            )
            atexit.register(process.kill)
            with process:
                try:
                    self._feed(process)
                finally:
                    process.kill()
                    atexit.unregister(process.kill)
            self._running.release()

    def _feed(self, process: Any) -> None:
        def ask(request: object) -> bytes:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        ask(_import_path())
        with suppress(Empty):
            while True:
                waiting = self._calls.get(timeout=_IDLE_SECONDS)
                while task := _next_of(waiting):
                    reply = b""
                    try:
                        reply = ask(task.request)
                    finally:
                        task.answer(reply)


@cache
def _helper(process: int, number: int) -> _Helper:
    """Each process has its own, since threads do not survive a fork."""
    return _Helper()


def start_helper(cores: int) -> None:
    """Ahead of the work, since it takes a second."""
    Crew(cores)._call(1)


class Crew:
    """This process and up to `cores - 1` helpers, which are started as tasks wait for them."""

    def __init__(self, cores: int) -> None:
        alone = parent_process() or not _runs_in_python()  # a worker has its one core
        self._helpers, self._waiting = 0 if alone else cores - 1, Queue()
        self._open = 0  # tasks whose results have not been taken

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()

    def submit(self, work: Callable[[], Value]) -> Task[Value]:
        self._waiting.append(task := Task(work, self._helpers > 0))
        self._call(max(1, self._open))
        self._open += 1
        return task

    def result(self, task: Task[Value]) -> Value:
        while not task.outcome.done() and (other := _next_of(self._waiting)):
            other.do_here()
        self._open -= 1
        return task.outcome.result()()

    def map(self, works: Iterable[Callable[[], Value]]) -> list[Value]:
        with self:
            return [self.result(task) for task in [self.submit(work) for work in works]]

    def _call(self, count: int) -> None:
        for number in range(min(count, self._helpers)):
            _helper(os.getpid(), number).call(self._waiting)
