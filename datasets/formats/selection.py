"""The rows that `select` and `cut` keep."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from argand.datasets.cut_flow import CutFlow
from argand.datasets.formats.expressions import Expression, compile_expression, of_column
from argand.datasets.formats.request import EventFile
from argand.datasets.formats.table import Chunk, Table
from argand.errors import DataError


class SeveralToys(DataError):
    """The rows that are kept belong to more than one of Laura++'s toys."""


@dataclass
class Selection:
    """The conditions on a file's rows, and what they have met so far.

    Attributes
    ----------
    select : a condition for each entry of the key.
    toy : Laura++'s number of a toy, if the file has it and no condition mentions it.
    undecided : how many rows were removed since NaN left the cut open.
    """

    file: EventFile
    select: Sequence[Expression]
    cut: Expression | None
    toy: Expression | None
    toys: set[float] = field(default_factory=set)
    undecided: int = 0

    @property
    def columns(self) -> list[str]:
        """The columns that the conditions read."""
        conditions = filter(None, [*self.select, self.cut, self.toy])
        return [column for condition in conditions for column in condition.columns]

    def selected(self, chunk: Chunk) -> NDArray[np.bool_]:
        """The rows that have the values of `select`."""
        kept = np.ones(len(chunk), bool)
        for condition in self.select:
            kept &= condition.holds(chunk)
        return kept

    def apply(self, chunk: Chunk, flow: CutFlow) -> Chunk:
        """The rows that are kept. Each step is counted in the `flow`."""
        flow.count("in the file", len(chunk))
        if self.select:
            chunk = chunk.keep(self.selected(chunk))
            flow.count("select: " + ", ".join(x.text for x in self.select), len(chunk))
        if self.cut:
            chunk = self._cut(self.cut, chunk, flow)
        if self.toy:
            self.toys.update(np.unique(self.toy.numbers(chunk)).tolist())
            if len(self.toys) > 1:
                choice = f"{self.toy.text} = {min(self.toys):g}"
                raise SeveralToys(
                    f"{self.file.path}: holds several toys. Pick one with select = {{{choice}}}."
                )
        return chunk

    def _cut(self, cut: Expression, chunk: Chunk, flow: CutFlow) -> Chunk:
        """The rows that pass the cut, with each of its terms counted in the `flow`.

        A row that one term leaves open stays until the end, since a later one may remove it.
        """
        terms = {f"cut: {term.written}": term for term in cut.terms()}
        left = {}
        for step, term in terms.items():
            chunk = chunk.keep(term.may_hold(chunk))
            left[step] = len(chunk)
        undecided = cut.undecided(chunk)
        self.undecided += int(undecided.sum())
        last_step = list(terms)[-1]
        left[last_step] -= int(undecided.sum())
        for step, count in left.items():
            flow.count(step, count)
        return chunk.keep(~undecided)

    def terms_of(self, columns: Collection[str], flow: CutFlow) -> list[str]:
        """The terms of the cut that read these `columns` alone, and that have removed rows."""
        if not self.cut:
            return []
        steps = list(flow.rows)
        removing = [step for before, step in pairwise(steps) if flow.rows[step] < flow.rows[before]]
        return [
            term.written
            for term in self.cut.terms()
            if set(term.columns) <= set(columns) and f"cut: {term.written}" in removing
        ]

    def warnings(self) -> list[str]:
        """A sentence if NaN has removed rows."""
        if not self.undecided:
            return []
        return [
            f"{self.file.path}: the cut is NaN in {self.undecided} rows, which are removed. "
            'To decide on them yourself, use "isnan(x)" or "isfinite(x)" in the cut.'
        ]


def find_selection(file: EventFile, table: Table) -> Selection:
    """The file's conditions, on the columns of its table."""
    select = [
        compile_expression(name, "select", table).equal_to(value)
        for name, value in (file.select or {}).items()
    ]
    cut = compile_expression(file.cut, file.full_key("cut"), table) if file.cut else None
    selection = Selection(file, select, cut, None)
    toy = table.find("iExpt")
    if toy and toy not in selection.columns:
        selection.toy = of_column(toy, "select")
    return selection
