"""Text tables of events, read block by block with pyarrow."""

import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from argand.arrays import Floats, Ints
from argand.datasets.formats.table import Chunk, EmptyFile, Table, in_chunks
from argand.datasets.numbers import Marks, Texts, as_texts, is_number, parse_numbers
from argand.datasets.tables import HEADER_LINES, Header, is_row, possible_headers, split_fields
from argand.datasets.text_files import is_binary, open_text, plain_signs, text_lines
from argand.errors import DataError

BLOCK = 1 << 23  # bytes
_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)?")
_TRUTH = {"true": "1", "false": "0"}
_POINTS = Marks(point=True, any_point=True)
_ROWS_TRIED = 5  # below a possible header, of which one must fit it


def open_delimited(path: Path, hints: Collection[str]) -> Table:
    """The table of a text file. `hints` are words, in lower case, that its header may have."""
    if is_binary(path):
        raise DataError(f"{path}: this is no text table. Check its suffix, or give its format.")
    header = _find_header(path, hints)
    header.require_distinct_names()
    if not any(map(is_row, islice(text_lines(path), header.line, None))):
        raise EmptyFile(f"{path}: has no rows below its header.")
    names = {name: name for name in header.names if name}
    return Table(path, names, partial(_chunks, header))


def _find_header(path: Path, hints: Collection[str]) -> Header:
    """The first line of several expected names above rows of its size, or else the likeliest."""
    lines = list(islice(text_lines(path), 2 * HEADER_LINES))
    rows = [(number, line) for number, line in enumerate(lines, 1) if is_row(line)]
    best = None
    best_score = (False, False, 0, 0)
    for header in possible_headers(path, lines):
        names = [name for name in header.names if name]
        words = [name.lower() for name in names if not is_number(name)]
        if 2 * len(words) <= len(names):
            continue
        expected = sum(any(hint in word for hint in hints) for word in words)
        below = [line for number, line in rows if number > header.line][:_ROWS_TRIED]
        fits = any(_fits(header, line) for line in below)
        if fits and expected >= 2:
            return header
        score = (expected > 1, fits, expected, len(words))
        if best is None or score > best_score:
            best, best_score = header, score
    if best is not None:
        return best
    if not rows:
        raise EmptyFile(f"{path}: is empty.")
    raise DataError(f"{path}: has no header. Add a line with the names of its columns.")


def _fits(header: Header, line: str) -> bool:
    """Whether a line has a field for each name of the header, and a number among them."""
    fields = split_fields(line, header.separator)
    size = len(header.names)
    return len(fields) >= size and not any(fields[size:]) and any(map(is_number, fields))


def _chunks(header: Header, names: Sequence[str], size: int) -> Iterator[Chunk]:
    """The named columns in chunks. The next is parsed while the caller works on this one."""
    chunks = in_chunks(_blocks(header, names), size)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, chunks, None)
        while True:
            chunk = coming.result()
            if chunk is None:
                return
            coming = thread.submit(next, chunks, None)
            yield chunk


def _utf8_blocks(path: Path) -> Iterator[bytes]:
    """The file in UTF-8, in blocks of whole lines."""
    with open_text(path) as file:
        if file.encoding == "utf-8":
            while block := file.buffer.read(BLOCK) + file.buffer.readline():
                yield block
        else:
            while text := file.read(BLOCK) + file.readline():
                yield text.encode()


def _below_header(header: Header) -> Iterator[bytes]:
    """The lines below the header in UTF-8, in blocks of whole lines."""
    skipped = 0
    for block in _utf8_blocks(header.path):
        start = 0
        for line in islice(_LINE.finditer(block), header.line - skipped):
            if line.end() > start:
                start = line.end()
                skipped += 1
        if start < len(block):
            yield block[start:]


def _blocks(header: Header, names: Sequence[str]) -> Iterator[Chunk]:
    """The named columns of each block of the file.

    A block of plain numbers is converted by pyarrow, and any other field by field.
    """
    line = header.line + 1
    row = 0
    marks = header.marks
    for block in _below_header(header):
        columns = None if marks.comma else _plain_numbers(header, names, block)
        if columns is None:
            text = plain_signs(block.decode(errors="replace"))
            text = text.replace("\r\n", "\n").replace("\r", "\n")
            lines, texts = _fields(header, text, line)
            for column in texts:
                marks = marks.after(column)
            columns = {name: _numbers(header, name, texts, marks, lines) for name in names}
            line += text.count("\n")
        else:
            lines = line + np.arange(len(columns[names[0]]))
            line += len(lines)
            if b"." in block:
                marks = _POINTS
        yield Chunk(header.path, columns, row + np.arange(len(lines)), lines)
        row += len(lines)


def _read(header: Header, block: bytes, convert: Any) -> Any:
    """The block as pyarrow's table, whose columns are named by their place."""
    return pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(column_names=[str(i) for i in range(len(header.names))]),
        pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
        convert,
    )


def _plain_numbers(header: Header, names: Sequence[str], block: bytes) -> dict[str, Floats] | None:
    """The named columns, if each line of the block is a row and they need no interpretation."""
    if b"#" in block or (header.separator != "," and b"," in block):
        return None
    places = [str(header.names.index(name)) for name in names]
    try:
        table = _read(
            header, block, pyarrow.csv.ConvertOptions(include_columns=places, null_values=[])
        )
    except pa.ArrowInvalid:
        return None
    if any(column.type not in (pa.float64(), pa.int64(), pa.bool_()) for column in table.columns):
        return None
    if b'"' in block and table.num_rows < block.count(b"\n"):
        return None  # a stray quote has swallowed lines
    columns = {name: np.asarray(x) for name, x in zip(names, table.columns, strict=True)}
    if any(x.dtype.kind == "f" and (x >= 2**63).any() for x in columns.values()):
        return None  # perhaps unsigned integers, which pyarrow has rounded
    return columns


def _fields(header: Header, text: str, first: int) -> tuple[Ints, list[Texts]]:
    """The line of each row in the block, and the fields of each column."""
    rows = {number: line for number, line in enumerate(text.split("\n"), first) if is_row(line)}
    lines = np.fromiter(rows, np.int64, len(rows))
    if header.separator == " ":
        tidy = "\n".join(" ".join(line.split()) for line in rows.values())
    else:
        tidy = "\n".join(rows.values())
    strings = {str(i): pa.string() for i in range(len(header.names))}
    if header.separator == " " or ' "' not in tidy:  # pyarrow misses a quote after a blank
        with suppress(pa.ArrowInvalid):
            table = _read(header, tidy.encode(), pyarrow.csv.ConvertOptions(column_types=strings))
            if table.num_rows == len(rows):
                return lines, [pc.utf8_trim_whitespace(column) for column in table.columns]
    return lines, [as_texts(column) for column in header.split(rows.items())]


def _numbers(header: Header, name: str, texts: list[Texts], marks: Marks, lines: Ints) -> Floats:
    """The numbers in the named column, in which "true" and "false" are 1 and 0."""
    column = texts[header.names.index(name)]
    if pc.any(pc.ascii_is_alpha(column)).as_py():
        for word, digit in _TRUTH.items():
            column = pc.if_else(pc.equal(pc.ascii_lower(column), word), digit, column)
    return parse_numbers(column, marks, lambda row: f"{header.path}: line {lines[row]}: {name}")
