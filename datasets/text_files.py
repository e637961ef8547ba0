"""The text of a file in UTF-8, UTF-16 or Windows-1252."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from bs4.dammit import UnicodeDammit

from argand.errors import DataError

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # for a file without a byte order mark
_PLAIN = {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\ufeff": ""}
_ENCODING_BYTES = 1 << 20  # from which the encoding is told
_BINARY_CHARACTERS = 4096  # among which a binary file has a zero byte


def open_text(path: Path) -> TextIO:
    """The file, open for reading in the encoding of its first megabyte."""
    try:
        with path.open("rb") as file:
            start = b"".join(file.readlines(_ENCODING_BYTES))
    except FileNotFoundError:
        raise DataError(f"{path}: there is no such file.") from None
    if len(start) % 2:  # UTF-16 ends a line with two bytes
        start += b"\0"
    encoding = UnicodeDammit(start, user_encodings=_ENCODINGS).original_encoding
    return path.open(encoding=encoding or "utf-8", errors="replace")


def plain_signs(text: str) -> str:
    """The text with ASCII in place of typographic minus signs and spaces."""
    if not text.isascii():
        for sign, plain in _PLAIN.items():
            text = text.replace(sign, plain)
    return text


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a file, with plain minus signs and spaces."""
    with open_text(path) as file:
        for line in file:
            yield plain_signs(line).rstrip("\n")


def is_binary(path: Path) -> bool:
    """Whether the file begins with something other than text."""
    with open_text(path) as file:
        return "\0" in file.read(_BINARY_CHARACTERS)
