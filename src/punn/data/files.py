"""Writing files without losing any."""

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from punn.errors import InputError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: str | bytes | Iterator[bytes]) -> None:
    """The file keeps its old content unless all of the new one is written."""
    data, target = content.encode() if isinstance(content, str) else content, Path(path)
    pieces = [data] if isinstance(data, bytes) else data
    if target.exists() and not target.is_file():  # a pipe or device cannot be replaced
        with target.open("wb") as file:
            file.writelines(pieces)
        return
    target = target.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def check_destinations(outputs: list[Path | None], inputs: list[Path]) -> None:
    """Refuse, before any work is done, to write over an input, to one file twice, or where we cannot."""
    taken = inputs = [Path("/dev/stdin") if str(path) == "-" else path for path in inputs]
    for path in filter(None, outputs):
        if str(path) == "-":
            raise InputError("Give a file name to write to, and not -.")
        for other in taken:
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise InputError(
                    f"{path} is also {'an input' if other in inputs else 'another output'}. Choose another name."
                )
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file name.")
        if not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: its folder does not exist or is read-only.")
        taken = [*taken, path]
