"""Progress and the time limit of one fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TypeVar

from punn.training.runs import StopReason

Value = TypeVar("Value")


class _OutOfTime(Exception):
    pass


def _say_nothing(message: str) -> None:
    pass


class Watch:
    """`ended` says why a fit was cut short, if it was."""

    def __init__(self, seconds: float | None = None, tell: Callable[[str], object] | None = None) -> None:
        self._deadline = perf_counter() + (float("inf") if seconds is None else seconds)
        self.tell = tell or _say_nothing
        self.ended: StopReason | None = None
        self._armed = self._part_cut_short = False

    def __getstate__(self) -> dict[str, object]:
        """A helper keeps the deadline, which is on the machine's clock, and reports no progress."""
        return vars(self) | {"tell": _say_nothing}

    def check(self) -> None:
        """Leave the enclosing `stoppable` block if the time is up."""
        if self._armed and (self.ended or perf_counter() > self._deadline):
            raise _OutOfTime

    def finish_anyway(self, work: Callable[[], Value]) -> Value:
        """Work that a model cannot do without. After Ctrl-C it starts again, in haste; a second one gets through."""
        try:
            return work()
        except KeyboardInterrupt:
            if self.ended == StopReason.INTERRUPTED:
                raise
            self.ended = StopReason.INTERRUPTED
            return work()

    @contextmanager
    def share(self, parts: int) -> Iterator[None]:
        """Work that may use only its part of the time that is left. When that is up, the next part goes on."""
        deadline, now = self._deadline, perf_counter()
        self._deadline = now + (deadline - now) / parts
        try:
            yield
        finally:
            self._deadline = deadline
            if self.ended == StopReason.TIME and perf_counter() < deadline:
                self.ended, self._part_cut_short = None, True

    @property
    def outcome(self) -> StopReason | None:
        """Why the fit, or any part of it, is unfinished."""
        return self.ended or (StopReason.TIME if self._part_cut_short else None)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Work that the time limit or Ctrl-C may end early, after which the fit goes on with what it has."""
        self._armed = True
        try:
            yield
        except _OutOfTime:
            self.ended = self.ended or StopReason.TIME
        except KeyboardInterrupt:
            self.ended = StopReason.INTERRUPTED
        finally:
            self._armed = False
