"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from argand.arrays import Floats
from argand.datasets.text_files import text_lines
from argand.errors import DataError

_NUMBER = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
_NOT_FINITE = r"(?i)^[+-]?(nan|inf|infinity)$"
_NO_VALUE = r"(?i)^(|na|n/a|#n/a|null|none)$"
_WITH_MARK = r"^[+-]?[0-9]*[{mark}][0-9]+([eE][+-]?[0-9]+)?$"
_LIKE_THOUSANDS = r"^[+-]?[1-9][0-9]?[0-9]?[{mark}][0-9][0-9][0-9]$"
_LINES = 100_000  # that are parsed at a time
_MOST_QUOTED = 40  # characters of a field in a message

Texts = Any  # pyarrow strings, without blanks around them


class AmbiguousNumber(DataError):
    """A number like 1,481, whose mark may be a decimal one or separate thousands."""


@dataclass(frozen=True)
class Marks:
    """What a file shows of its decimal mark.

    Attributes
    ----------
    comma, point : whether it has a number like 0,5 or 0.5, whose mark is surely a decimal one.
    any_point : whether any of its numbers has a point.
    semicolons : whether they separate its fields, as they do where the comma is a decimal mark.
    """

    comma: bool = False
    point: bool = False
    any_point: bool = False
    semicolons: bool = False

    def after(self, texts: Texts) -> "Marks":
        """What the file shows once these fields are seen too."""
        comma, point, any_point = self.comma, self.point, self.any_point
        if not comma:
            comma = _has_decimal_mark(texts, ",")
        if not point and _any(pc.match_substring(texts, ".")):
            point = _has_decimal_mark(texts, ".")
            any_point = any_point or _any(_matches(texts, _WITH_MARK.format(mark=".")))
        return Marks(comma, point, any_point, self.semicolons)


def as_texts(fields: Sequence[str]) -> Texts:
    """The fields in the form that `parse_numbers` takes."""
    return pa.array(fields, pa.string())


def is_number(field: str) -> bool:
    """Whether `parse_numbers` would take this field for a number."""
    return bool(re.match(_NUMBER, field) or re.match(_NOT_FINITE, field))


def _matches(texts: Texts, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern)


def _any(flags: Any) -> bool:
    return bool(pc.any(flags).as_py())


def _has_decimal_mark(texts: Texts, mark: str) -> bool:
    """Whether a field has this mark where it cannot separate thousands."""
    marked = texts.filter(_matches(texts, _WITH_MARK.format(mark=mark)))
    return _any(pc.invert(_matches(marked, _LIKE_THOUSANDS.format(mark=mark))))


def parse_numbers(texts: Texts, marks: Marks, place: Callable[[int], str]) -> NDArray[Any]:
    """The numbers in the fields: integers if all are such, and else float64.

    A field without a value gives NaN. `place` gives the words that a message puts before field i.
    """
    _require_clear_marks(texts, marks, place)
    plain = pc.utf8_ltrim(pc.replace_substring(texts, ",", "."), "+")
    if not _any(pc.match_substring(plain, ".")):
        for integer in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return np.asarray(plain.cast(integer))
    with suppress(pa.ArrowInvalid):
        return np.asarray(plain.cast(pa.float64()))

    absent = _matches(texts, _NO_VALUE)
    readable = pc.or_(absent, pc.or_(_matches(texts, _NUMBER), _matches(texts, _NOT_FINITE)))
    i = pc.index(readable, False).as_py()
    if i >= 0:
        raise DataError(
            f'{place(i)} is "{texts[i].as_py()[:_MOST_QUOTED]}", which is no number. '
            "Mend the row. Numbers take no unit, and no separator of thousands."
        )
    return np.asarray(pc.if_else(absent, "nan", plain).cast(pa.float64()))


def _require_clear_marks(texts: Texts, marks: Marks, place: Callable[[int], str]) -> None:
    """Refuse a number like 1,481, unless the file shows that its mark is a decimal one."""
    unclear = []
    if marks.any_point or not (marks.comma or marks.semicolons):
        unclear.append(",")
    if marks.comma and not marks.point:
        unclear.append(".")
    for mark in unclear:
        if not _any(pc.match_substring(texts, mark)):
            continue
        i = pc.index(_matches(texts, _LIKE_THOUSANDS.format(mark=mark)), True).as_py()
        if i >= 0:
            text = texts[i].as_py()
            raise AmbiguousNumber(
                f'{place(i)} is "{text}", which is ambiguous: {text.replace(",", ".")} or '
                f"{text.replace(mark, '')}? Write all numbers with a decimal point, "
                "and with no separator of thousands."
            )


@dataclass(frozen=True)
class NumberRows:
    """Rows of a file without a header: all their numbers in a row, and each one's size and line."""

    values: Floats
    sizes: NDArray[np.int64]
    lines: NDArray[np.int64]


def split_numbers(line: str) -> list[str]:
    """The fields of a line without its comment. Beside blanks, a comma may be a decimal one."""
    line = line.split("#")[0].replace('"', "").replace("\x1a", "").strip()
    if "," not in line:
        return line.replace(";", " ").replace("|", " ").split()
    has_other_separator = re.search(r"[^,][;\t|]", line)
    if has_other_separator or ("." not in line and re.search(r"[^,\s]\s", line)):
        fields = re.split(r",?[\s;|]+", line)
    else:
        fields = re.split(r"[\s;,]+", line)
    return [field for field in fields if field]


def number_rows(
    path: Path, *, skip: int = 0, split: Callable[[str], list[str]] = split_numbers
) -> Iterator[NumberRows]:
    """The rows of numbers below the first `skip` lines, in blocks. Empty lines are left out."""
    lines = islice(enumerate(text_lines(path), 1), skip, None)
    marks = Marks()
    while block := list(islice(lines, _LINES)):
        rows = {}
        for number, line in block:
            if fields := split(line):
                rows[number] = fields
        if not rows:
            continue
        texts = as_texts([field for fields in rows.values() for field in fields])
        marks = marks.after(texts)
        yield _parse_rows(path, rows, texts, marks)


def _parse_rows(path: Path, rows: dict[int, list[str]], texts: Texts, marks: Marks) -> NumberRows:
    """The numbers of the `rows`, which are fields by line. `texts` are all of these in turn."""
    lines = np.array(list(rows))
    sizes = np.array([len(fields) for fields in rows.values()])

    def place(i: int) -> str:
        return f"{path}: line {np.repeat(lines, sizes)[i]}: a field"

    return NumberRows(parse_numbers(texts, marks, place).astype(float), sizes, lines)
