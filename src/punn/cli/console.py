"""Results on standard output, and notices and progress on standard error."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from punn.report.text import printable


@contextmanager
def until_the_reader_goes(stream: TextIO) -> Iterator[None]:
    """A reader that has gone, as `| head` does, must not stop the files that are still to be written."""
    try:
        yield
        stream.flush()
    except OSError as error:
        if not (isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(text: str, stream: TextIO | None = None) -> None:
    with until_the_reader_goes(stream := stream or sys.stdout):
        print(text, file=stream)


def show_bytes(pieces: Iterable[bytes]) -> None:
    with until_the_reader_goes(sys.stdout):
        sys.stdout.buffer.writelines(pieces)


def notify(*notices: str) -> None:
    for notice in notices:
        show(printable(notice), sys.stderr)


@contextmanager
def progress(first: str, source: Path) -> Iterator[Callable[[str], None]]:
    """On a terminal, a spinner with the latest message, which also says when kernels are being compiled."""
    if not sys.stderr.isatty() or (str(source) == "-" and sys.stdin.isatty()):
        yield lambda message: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(first) as status:
        from numba.core import event

        latest = [first]

        def tell(message: str) -> None:
            latest[0] = message
            status.update(Text(printable(message)))

        class Compiling(event.Listener):
            depth = 0

            def on_start(self, _: object) -> None:
                self.depth += 1
                status.update("Compiling for this machine, which is needed only once")

            def on_end(self, _: object) -> None:
                self.depth -= 1
                if not self.depth:
                    tell(latest[0])

        with event.install_listener("numba:compile", Compiling()):
            yield tell


@contextmanager
def progress_bar(folder: Path | None) -> Iterator[Callable[[int, int], None]]:
    """On a terminal, a bar of (runs done, runs in all)."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Runs", total=None)
        try:
            yield lambda done, total: bar.update(task, completed=done, total=total)
        except KeyboardInterrupt:
            notify(
                "Interrupted. " + ("The same command goes on from here." if folder else "With --out, runs are kept.")
            )
            raise
