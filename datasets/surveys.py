"""What is noted of a file's events while they are sorted, for the checks that span all files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Bools, Floats
from argand.datasets.duplicates import Sketch, join_sketches, make_sketch
from argand.datasets.events import Events
from argand.physics.reaction import Reaction, Reduced
from argand.physics.uniformity import MASS_RANGES, Histograms, add_histograms, fill_histograms

_MOMENTUM_STEP = 2e-3  # GeV; far more than single precision or a text file changes
_MOST_COLUMNS = 6
_ALL_UP_TO = 200_000  # events of a file; of later ones, the histograms get every `_STRIDE`th
_STRIDE = 10
_PARTS = 200, 1000, 5000, 20_000  # the rows at which a saved sketch is cut
_ROWS = "phase", "keys", "ids"


def _identity(events: Events, mass: Floats) -> tuple[list[Floats], float | None]:
    """Numbers (n,) that tell events apart, and the step to which `make_sketch` rounds them.

    The beam is among them, because a final state may be listed with several tagged photons.
    """
    if events.final.shape[1]:
        columns = [events.final[:, particle, axis] for particle in (0, -1) for axis in (1, 2)]
        if events.beam.shape[1]:
            columns.append(10 * np.log1p(np.abs(events.beam[:, 0])))
        return [*columns, mass], _MOMENTUM_STEP
    columns = [mass]
    for values in events.extra.values():
        flat = values.reshape(len(values), -1)
        # Rounding first makes a copy in single precision give the same sums.
        for part in (flat.real, flat.imag) if np.iscomplexobj(flat) else (flat,):
            columns.append(part.astype(np.float32) @ np.sqrt(np.arange(1, flat.shape[1] + 1)))
    distinct = [x for x in columns[1:] if not np.array_equal(x, mass.astype(np.float32))]
    padding = [0 * mass] * _MOST_COLUMNS
    return [mass, *distinct, *padding][:_MOST_COLUMNS], None


@dataclass
class Survey:
    """A sketch of the events inside the cells, and their histograms in phase space.

    `derived` is that of `SampleSketch`.
    """

    sketch: Sketch | None = None
    histograms: Histograms = field(default_factory=dict)
    derived: bool = False

    def add(
        self, reaction: Reaction, events: Events, reduced: Reduced, inside: Bools, edges: Floats
    ) -> None:
        """Note the events of one chunk that are `inside` the cells. `edges` are their masses."""
        rows = np.flatnonzero(inside)
        if not len(rows):
            return
        columns, step = _identity(events, reduced.mass)
        ids = None if events.event_id is None else events.event_id[rows]
        values = np.array([column[rows] for column in columns]).T
        sketch = make_sketch(values, step, events.weight[rows], ids)
        if self.sketch is not None and self.sketch.events >= _ALL_UP_TO:
            rows = rows[::_STRIDE]
        self.sketch = sketch if self.sketch is None else join_sketches(self.sketch, sketch)
        self.derived = any(values.ndim > 1 for values in events.extra.values())
        if coordinates := reaction.uniform_coordinates(reduced.decay[rows]):
            place = (reduced.mass[rows] - edges[0]) / (edges[-1] - edges[0])
            ranges = np.minimum((MASS_RANGES * place).astype(int), MASS_RANGES - 1)
            more = fill_histograms(coordinates, ranges, events.weight[rows])
            self.histograms = add_histograms(self.histograms, more)


def write_survey(path: Path, survey: Survey) -> None:
    """Save it as an npz file, whatever the suffix of `path`.

    The sketch is saved in parts of rising phase, so that a smaller one is quick to read.
    """
    arrays: dict[str, Any] = {
        "derived": survey.derived,
        "names": np.array(list(survey.histograms), str),
        "histograms": np.array(list(survey.histograms.values())),
    }
    if sketch := survey.sketch:
        order = np.argsort(sketch.phase, kind="stable")
        ends = [end for end in _PARTS if end < len(order)]
        arrays["shares"] = [*sketch.phase[order[ends]], sketch.share]
        arrays["events"] = sketch.events
        for i, rows in enumerate(np.split(order, ends)):
            arrays |= {f"{name}{i}": getattr(sketch, name)[rows] for name in _ROWS}
    with path.open("wb") as out:
        np.savez(out, **arrays)


def read_survey(path: Path, rows: float = np.inf) -> Survey:
    """What `write_survey` saved, with a sketch that may end after this many `rows`."""
    with np.load(path) as saved:
        sketch = None
        if "shares" in saved:
            shares = saved["shares"]
            parts = min(int(np.searchsorted(_PARTS, rows)) + 1, len(shares))
            phase, keys, ids = (
                np.concatenate([saved[f"{name}{i}"] for i in range(parts)]) for name in _ROWS
            )
            sketch = Sketch(phase, keys, ids, float(shares[parts - 1]), int(saved["events"]))
        histograms = dict(zip(saved["names"].tolist(), saved["histograms"], strict=True))
        return Survey(sketch, histograms, bool(saved["derived"]))
