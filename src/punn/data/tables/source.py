"""A file's bytes, left on the disk where that is possible, so that a large file is never held twice."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from punn.data.files import PathLike
from punn.errors import InputError

_BLOCK_BYTES = 2**18  # fits the cache


@dataclass(frozen=True)
class Source:
    content: Path | bytes

    @classmethod
    def of(cls, path: PathLike) -> "Source":
        """`path` may be - for standard input. That and a pipe can be read only once."""
        if str(path) == "-":
            return cls(sys.stdin.buffer.read())
        with Path(path).open("rb") as file:
            return cls(Path(path).absolute() if Path(path).is_file() else file.read())

    def open(self) -> pa.NativeFile:
        return pa.BufferReader(self.content) if isinstance(self.content, bytes) else pa.OSFile(bytes(self.content))

    def read(self, count: int | None = None) -> bytes:
        with self.open() as file:
            return file.read(count)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")

    def in_utf8(self, encoding: str | None) -> "Source":
        try:
            encoding = encoding or self._encoding()
            return Source(self.read().decode(encoding).encode()) if encoding else self
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read the file as {encoding}: {error}. Name its --encoding.") from None

    def _encoding(self) -> str | None:
        """None for UTF-8. Blocks of ASCII say nothing either way."""
        if not (telling := b"".join(block for block in self.blocks() if not block.isascii())):
            return None
        from bs4.dammit import UnicodeDammit

        found = UnicodeDammit(telling, user_encodings=["utf-8", "cp1252"])
        if found.contains_replacement_characters:
            return "latin-1"
        return None if found.original_encoding == "utf-8" else found.original_encoding
