"""The weight of each event, and the columns that a user may have meant to be one."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.expressions import Expression, compile_expression, of_column
from argand.datasets.formats.request import CHUNK, EventFile
from argand.datasets.formats.selection import Selection
from argand.datasets.formats.table import Chunk, Table
from argand.datasets.numbers import number_rows
from argand.datasets.text_files import is_binary
from argand.errors import DataError

DEFAULT_NAMES = "weight", "weights", "evtWeight"
_MOST_NAMED = 5  # columns in one warning

_S_WEIGHT = re.compile(r"(^|[_.])(sig_?)?s_?w(eights?)?($|[_.\d])", re.IGNORECASE)
_WEIGHT = re.compile(r"weight|wgh?t|^wt?$", re.IGNORECASE)
_DENSITY = re.compile(r"gen(erator|eration|erated)?_?(pdf|density|prob)|pdf_?gen", re.IGNORECASE)


@dataclass(frozen=True)
class Weights:
    """The product of an expression, a number, and the `factors` of a weight file for each row."""

    file: EventFile
    expression: Expression | None
    scale: float
    factors: Floats | None

    @property
    def columns(self) -> list[str]:
        """The columns that the weights are read from."""
        return self.expression.columns if self.expression else []

    def read(self, chunk: Chunk) -> Floats:
        """The weight (n,) of each row of the chunk."""
        weights = np.full(len(chunk), self.scale)
        if self.expression:
            weights *= self.expression.numbers(chunk)
        if self.factors is not None:
            if chunk.rows[-1] >= len(self.factors):
                raise _wrong_length(self.file, "fewer")
            factors = self.factors[chunk.rows]
            if not np.isfinite(factors).all():
                fault = f"{self.file.weight_file} gives NaN or infinity to the event"
                raise chunk.error(~np.isfinite(factors), fault, "Mend it, or cut that event away.")
            weights *= factors
        return weights

    def require_rows(self, rows: int) -> None:
        """Refuse a weight file that is not as long as the event file has turned out to be."""
        if self.factors is not None and len(self.factors) != rows:
            raise _wrong_length(self.file, "fewer" if len(self.factors) < rows else "more")

    def describe(self) -> str:
        """Where the weights come from, in words."""
        factors = []
        if self.scale != 1:
            factors.append(f"{self.scale:g}")
        if self.expression and isinstance(self.file.weight, str):
            factors.append(self.file.weight)
        elif self.expression:
            factors.append(f'the column "{self.expression.text}" (by default)')
        if self.file.weight_file:
            factors.append(f"the lines of {self.file.weight_file.name}")
        return " times ".join(factors) or "none"


def find_weights(file: EventFile, table: Table, selection: Selection) -> Weights:
    """The weight that the config asks for, or else the table's usual column."""
    expression = None
    scale = 1.0
    if isinstance(file.weight, str):
        expression = compile_expression(file.weight, file.full_key("weight"), table)
    elif file.weight is not False:
        scale = 1.0 if file.weight is None else float(file.weight)
        if column := table.find(*DEFAULT_NAMES):
            expression = of_column(column, "weight")
    factors = None
    if file.weight_file:
        factors = _for_each_row(file, read_weight_file(file.weight_file), table, selection)
    return Weights(file, expression, scale, factors)


def read_weight_file(path: Path) -> Floats:
    """Read the one number on each line of a text file."""
    if not path.is_file() or is_binary(path):
        raise DataError(
            f"{path}: weight_file takes a text file with one number on each line, and this is "
            f'none. For a column of it, write friend = "{path.name}" and weight = "COLUMN".'
        )
    blocks = [block.values for block in number_rows(path, split=_whole_line)]
    return np.concatenate(blocks) if blocks else np.empty(0)


def _whole_line(line: str) -> list[str]:
    """A line without its comment as one field, so that a comma in it is a decimal one."""
    field = line.split("#")[0].strip(' \t",;\x1a')
    return [field] if field else []


def _for_each_row(file: EventFile, lines: Floats, table: Table, selection: Selection) -> Floats:
    """The factor of each row of the table, from the `lines` of a weight file.

    That has a line for each row, or else for each that `select` keeps.
    """
    if not selection.select:
        return lines
    chunks = table.chunks(list(dict.fromkeys(selection.columns)), CHUNK)
    selected = np.concatenate([selection.selected(chunk) for chunk in chunks])
    if len(lines) != selected.sum():
        return lines
    factors = np.full(len(selected), np.nan)
    factors[selected] = lines
    return factors


def _wrong_length(file: EventFile, relation: str) -> DataError:
    """The error for a weight file with "fewer" or "more" lines than there are events."""
    selected = ", or for each that select keeps" if file.select else ""
    return DataError(
        f"{file.weight_file}: has {relation} lines than {file.path.name} has events. "
        f"It needs one for each row before the cut{selected}. Is it the right file, and whole?"
    )


def overlooked(weights: Weights, table: Table, used: Collection[str]) -> Iterator[str]:
    """A warning for the unused columns that look like a weight, or like a generation density."""
    unused = _unused_names(table, used)
    yield from _overlooked_densities(weights.file, unused)
    yield from _overlooked_weights(weights.file, unused)


def _unused_names(table: Table, used: Collection[str]) -> list[str]:
    """The shortest name of each column that is not `used`."""
    names: dict[str, list[str]] = {}
    for name, column in table.names.items():
        names.setdefault(column, []).append(name)
    # A column that a friend has too is used if either one is.
    in_use = {name.split(".")[-1].lower() for column in used for name in names[column]}
    shortest = [min(spellings, key=len) for spellings in names.values()]
    return [name for name in shortest if name.split(".")[-1].lower() not in in_use]


def _overlooked_densities(file: EventFile, unused: list[str]) -> Iterator[str]:
    """A warning for each unused column that looks like the density of a generator."""
    for name in filter(_DENSITY.search, unused):
        quoted = name if name.isidentifier() else f"`{name}`"
        yield (
            f'{file.path}: the column "{name}" looks like the density that its events were '
            "generated with, and is not used. Monte Carlo for the acceptance must be uniform in "
            f'phase space: if this is such a sample, set weight = "1/{quoted}".'
        )


def _overlooked_weights(file: EventFile, unused: list[str]) -> Iterator[str]:
    """One warning for all unused columns that look like weights."""
    if file.weight is False:
        return
    suspects = [name for name in unused if _S_WEIGHT.search(name) or _WEIGHT.search(name)]
    if isinstance(file.weight, str):  # chosen over the default, and over the other species
        defaults = [name.lower() for name in DEFAULT_NAMES]
        suspects = [name for name in suspects if name.lower() not in defaults]
        if _S_WEIGHT.search(re.sub(r"\W", "_", file.weight)):
            suspects = [name for name in suspects if not _S_WEIGHT.search(name)]
    if suspects:
        listed = ", ".join(f'"{name}"' for name in suspects[:_MOST_NAMED])
        subject = f"the column {listed} looks like a weight, and is"
        if len(suspects) > 1:
            subject = f"the columns {listed} look like weights, and are"
        yield (
            f"{file.path}: {subject} not used. To use one, name it in weight, "
            f'as in weight = "{suspects[0]}". For no weights at all, set weight = false.'
        )
