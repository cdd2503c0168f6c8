"""The command line: how it starts and how it ends. It imports nothing slow before it can handle Ctrl-C."""

import gc
import os
import signal
import sys


def main() -> None:
    """Exits with 0 when done, 2 for bad input and 130 when interrupted."""
    interrupts: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    def unraisable(failure: "sys.UnraisableHookArgs") -> None:
        """Ctrl-C inside a callback from compiled code would be printed and then ignored."""
        if isinstance(failure.exc_value, KeyboardInterrupt):
            from threading import Timer

            Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        else:
            sys.__unraisablehook__(failure)

    handlers = signal.signal(signal.SIGINT, interrupt), sys.unraisablehook
    sys.unraisablehook = unraisable
    try:
        _run()
    except (Exception, KeyboardInterrupt) as error:
        if not (interrupts or isinstance(error, KeyboardInterrupt)):  # an import that is cut short raises others
            raise
        sys.exit(130)
    finally:
        signal.signal(signal.SIGINT, handlers[0])
        sys.unraisablehook = handlers[1]
        gc.freeze()


def _run() -> None:
    gc.set_threshold(200_000)  # collecting during imports and at exit would take a fifth of a small fit
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own holds on to an eighth more
    from punn.cli.app import app
    from punn.cli.console import notify
    from punn.errors import InputError

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="punn")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        about_a_file = isinstance(error, OSError) and error.filename
        notify(f"Error: {f'{error.filename}: {error.strerror}.' if about_a_file else error}")  # type: ignore[union-attr]
        sys.exit(2)
