"""Any event file, in chunks of the native layout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argand.datasets.cut_flow import CutFlow
from argand.datasets.formats.expressions import Expression, compile_expression
from argand.datasets.formats.identity import event_ids
from argand.datasets.formats.kinematics import Squares, find_kinematics
from argand.datasets.formats.opening import open_table
from argand.datasets.formats.request import CHUNK, Arrays, EventFile, Particles
from argand.datasets.formats.selection import find_selection
from argand.datasets.formats.table import Chunk, EmptyFile, Table
from argand.datasets.formats.vectors import regular_array
from argand.datasets.formats.weights import find_weights, overlooked

_WIDE_ROWS = 20  # a row with arrays of amplitudes counts as so many with four-vectors


@dataclass(frozen=True)
class _OtherColumns:
    """What is read beside the kinematics and the weight."""

    extras: Mapping[str, Expression]
    parent_mass: Expression | None
    event_id: Sequence[Expression]
    takes_arrays: bool

    @property
    def columns(self) -> list[str]:
        expressions = filter(None, [*self.extras.values(), self.parent_mass, *self.event_id])
        return [column for expression in expressions for column in expression.columns]

    def read(self, chunk: Chunk) -> Arrays:
        """The extras, and any parent's mass and event id, by their names in a chunk."""
        arrays = {f"extra:{name}": self._extra(x, chunk) for name, x in self.extras.items()}
        if self.parent_mass:
            arrays["parent_mass"] = self.parent_mass.numbers(chunk)
        if self.event_id:
            arrays["event_id"] = event_ids(self.event_id, chunk)
        return arrays

    def _extra(self, expression: Expression, chunk: Chunk) -> NDArray[Any]:
        """The values of one extra. A whole column may be complex, or hold arrays."""
        if self.takes_arrays and expression.node.operator == "column":
            values = regular_array(chunk, expression.columns[0])
            if values.ndim > 1 or values.dtype.kind == "c":
                return values.astype(complex if values.dtype.kind == "c" else float)
        return expression.numbers(chunk)


def _find_other_columns(file: EventFile, particles: Particles, table: Table) -> _OtherColumns:
    """The expressions of the file's keys for extras, the parent's mass and the event id."""
    charge = (file.extra or {}).get("charge") if particles.dalitz else None
    extras = {
        name: compile_expression(name, "cp.charge" if name == charge else "the reaction", table)
        for name in file.extra_columns
    }
    parent_mass = None
    if text := file.column("parent_mass"):
        parent_mass = compile_expression(text, file.full_key("columns.parent_mass"), table)
    parts = [file.event_id] if isinstance(file.event_id, str) else file.event_id or []
    event_id = [compile_expression(part, file.full_key("event_id"), table) for part in parts]
    return _OtherColumns(extras, parent_mass, event_id, takes_arrays=not particles.dalitz)


def read_arrays(
    file: EventFile, particles: Particles, flow: CutFlow | None = None
) -> Iterator[Arrays]:
    """The rows that are kept, in chunks and in the file's units. `flow` is filled meanwhile.

    A chunk is never empty. It has
    - `final` (n, k, 4) and any `beam` (n, 4), or two or all of `m12_sq`, `m13_sq` and `m23_sq`;
    - `weight`, and the `row` in the file, counted from 0;
    - ``extra:NAME``, `parent_mass` and the hash `event_id`, where the file's keys ask for them.
    """
    flow = CutFlow() if flow is None else flow
    try:
        table = open_table(file, particles)
    except EmptyFile as reason:
        flow.count("in the file", 0)
        flow.warnings.append(f"{reason} It is skipped.")
        return
    kinematics = find_kinematics(file, particles, table)
    selection = find_selection(file, table)
    weights = find_weights(file, table, selection)
    others = _find_other_columns(file, particles, table)
    readers = kinematics, selection, weights, others
    columns = list(dict.fromkeys(column for reader in readers for column in reader.columns))
    flow.weight = weights.describe()
    flow.warnings.extend(overlooked(weights, table, columns))

    size = CHUNK if particles.names else CHUNK // _WIDE_ROWS
    if not columns:  # some column is read in any case, so that the rows are counted
        columns = list(table.names.values())[:1]
    rows = kept = 0
    for whole in table.chunks(columns, size):
        rows += len(whole)
        chunk = selection.apply(whole, flow)
        if not len(chunk):
            continue
        if not kept:
            kinematics = kinematics.settled(chunk)
        kept += len(chunk)
        arrays = kinematics.read(chunk) | others.read(chunk)
        yield arrays | {"weight": weights.read(chunk), "row": chunk.rows.astype(np.int64)}
    weights.require_rows(rows)
    flow.warnings.extend(selection.warnings() + kinematics.warnings())
    if isinstance(kinematics, Squares) and (len(kinematics.squares) == 2 or kinematics.is_spare):
        flow.plot_cuts = selection.terms_of(kinematics.columns, flow)
    if not kept:
        flow.warnings.append(f"{file.path}: none of its {rows} rows is kept. Check select and cut.")
