"""The two tasks of a selection: the search in one cell, and the tie of one t′ bin's cells.

Between them, each cell's amplitudes, integrals and choice wait in a file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from argand.arrays import Bools, Floats
from argand.datasets.files import replacing
from argand.datasets.samples import SAMPLES
from argand.datasets.spin_density import OK
from argand.fitting import streams
from argand.stage1_massindep.cell import shortage
from argand.stage1_massindep.cell_events import Parts
from argand.stage1_massindep.cell_job import CellJob
from argand.stage1_massindep.memory import pool_bytes, too_large
from argand.stage1_massindep.preparation import Cell, Unfittable
from argand.stage1_massindep.selection.neighbours import try_neighbours
from argand.stage1_massindep.selection.pool import Choice, PoolCell
from argand.stage1_massindep.selection.pool_events import CUSHION_ROWS, pool_cell
from argand.stage1_massindep.selection.runs import Bins, run_cost, tie
from argand.stage1_massindep.selection.scores import Scores
from argand.stage1_massindep.selection.stepwise import confirmed, search_waves, threshold

_FEWEST_EVENTS = 20  # of each kind, from which a cell is searched
_HELD = 0.4  # of a task's memory, that the cells of a tie may take


@dataclass(frozen=True)
class SelectionJob:
    """What all tasks share. The waves of `cells` are the pool, and `kept` (wave,) are always on."""

    cells: CellJob
    kept: Bools
    false_waves: float

    @property
    def candidates(self) -> int:
        return int((~self.kept).sum())

    @property
    def threshold(self) -> float:
        """The q that a wave needs in a single cell."""
        return threshold(self.candidates, self.false_waves)

    @property
    def run_cost(self) -> float:
        """The q that a run of bins must gain."""
        return run_cost(self.candidates, self.false_waves, self.cells.grid.shape[1])


class SelectedRow(NamedTuple):
    """Of one t′ bin: where each wave is on and its q (bin, wave), and how each cell fared."""

    on: Bools
    q: Floats
    effective_events: Floats
    status: list[str]
    message: list[str]


def search_shortage(counts: Sequence[int], weights: Sequence[float]) -> tuple[str, str] | None:
    """The status and reason of a cell whose events rule out a search, as `shortage` gives them."""
    if refusal := shortage(0, counts, weights):
        return refusal
    data, *monte_carlo = counts
    need = f"and a selection needs {_FEWEST_EVENTS}"
    if data < _FEWEST_EVENTS:
        return "too_few_events", f"{data} events, {need}. Widen the bins."
    if (fewer := min(monte_carlo)) < _FEWEST_EVENTS:
        return "too_little_monte_carlo", f"{fewer} Monte Carlo events, {need}. Generate more."
    return None


def _pool(job: SelectionJob, number: int, parts: Parts, memory: float) -> PoolCell:
    """A cell with all waves of the pool. Those below their threshold are not allowed."""
    cells = job.cells
    events = cells.events(number, parts)
    names = cells.waves.names
    counts = [events.count(role) for role in SAMPLES]
    refusal = search_shortage(counts, [events.weight(role) for role in SAMPLES])
    if not refusal:
        decay, _ = next(events.all_data())
        rows = cells.reaction.amplitudes(decay[:1], names).shape[1]
        held = events.count("data") + events.count("background")
        if any(own.min() < 0 for _, own in events.all_data()):
            held += min(CUSHION_ROWS * held, events.count("accepted"))
        refusal = too_large(pool_bytes(len(names), rows, held), memory)
    if refusal:
        raise Unfittable(*refusal)
    cell = Cell(names, cells.waves.sectors_of(names), list, list, list)
    seed = cells.seed, streams.SELECTION_STARTS, number
    noisy = bool(cells.monte_carlo_errors)
    pool = pool_cell(events, cell, job.kept, cells.luminosities, seed, noisy=noisy)
    is_open = np.isin(names, cells.empty_cell(number).waves)
    if not is_open.any():
        raise Unfittable("no_waves", "Every wave is below its threshold. Lower one.")
    return replace(pool, allowed=pool.allowed & is_open, kept=pool.kept & is_open)


def search_cell(job: SelectionJob, number: int, parts: Parts, memory: float, path: Path) -> str:
    """Search one cell, and write its file. Gives the reason if it needs more than the `memory`."""
    content: dict[str, Any] = {"status": OK, "message": ""}
    try:
        pool = _pool(job, number, parts, memory)
        choice, scores = search_waves(pool, job.threshold)
    except Unfittable as failure:
        content["status"], content["message"] = failure.args
        if content["status"] == "too_large":
            return content["message"]
    else:
        content |= {f"pool_{field.name}": getattr(pool, field.name) for field in fields(pool)}
        content |= choice._asdict() | scores._asdict()
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **content)
    return ""


def is_whole(path: Path) -> bool:
    """Whether a cell's file is there, and has the checksums that it was written with."""
    try:
        with np.load(path) as file:
            return file.zip.testzip() is None
    except (OSError, ValueError, EOFError, BadZipFile):
        return False


def _read(file: Mapping[str, Any], names: tuple[str, ...], prefix: str = "") -> list[Any]:
    return [file[prefix + name][()] for name in names]


def tie_row(job: SelectionJob, paths: list[Path], memory: float) -> SelectedRow:
    """Tie the cells of one t′ bin, whose files are these."""
    largest = max(path.stat().st_size for path in paths)

    @lru_cache(maxsize=max(int(_HELD * memory / largest), 1))
    def pools(number: int) -> PoolCell:
        with np.load(paths[number]) as file:
            return PoolCell(*_read(file, tuple(field.name for field in fields(PoolCell)), "pool_"))

    shape = len(paths), len(job.kept)
    row = SelectedRow(
        np.zeros(shape, bool), np.full(shape, np.nan), np.full(len(paths), np.nan), [], []
    )
    free, allowed = np.zeros((2, *shape), bool)
    bins: Bins = {}
    for number, path in enumerate(paths):
        with np.load(path) as file:
            row.status.append(str(file["status"]))
            row.message.append(str(file["message"]))
            if file["status"] == OK:
                choice, scores = _read(file, Choice._fields), _read(file, Scores._fields)
                bins[number] = Choice(*choice), Scores(*scores)
                row.effective_events[number] = file["pool_effective_events"]
                allowed[number] = file["pool_allowed"]
                free[number] = allowed[number] & ~file["pool_kept"]
    if len(paths) > 1:
        try_neighbours(pools, bins, job.threshold)
        tie(pools, bins, free, job.run_cost)
    for number, (own, of_waves) in bins.items():
        row.on[number] = own.on
        q = confirmed(pools(number), own, of_waves, job.threshold)
        row.q[number] = np.where(allowed[number], np.maximum(q, 0), np.nan)
    return row
