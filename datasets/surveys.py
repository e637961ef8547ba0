"""What is noted of a file's events while they are sorted, for the checks that span all files."""

from dataclasses import dataclass, field
from pathlib import Path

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
        rows = np.flatnonzero(inside & (events.weight != 0))
        if not len(rows):
            return
        columns, step = _identity(events, reduced.mass)
        ids = None if events.event_id is None else events.event_id[rows]
        sketch = make_sketch(np.array([column[rows] for column in columns]).T, step, ids)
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
    """Save it as an npz file, whatever the suffix of `path`."""
    arrays = vars(survey.sketch) if survey.sketch else {}
    with path.open("wb") as out:
        np.savez(
            out,
            derived=survey.derived,
            names=np.array(list(survey.histograms), str),
            histograms=np.array(list(survey.histograms.values())),
            **arrays,
        )


def read_survey(path: Path) -> Survey:
    """What `write_survey` saved. A damaged file fails the checksums of its zip format."""
    with np.load(path) as saved:
        sketch = None
        if "keys" in saved:
            arrays = saved["phase"], saved["keys"], saved["ids"]
            sketch = Sketch(*arrays, float(saved["share"]), int(saved["events"]))
        histograms = dict(zip(saved["names"].tolist(), saved["histograms"], strict=True))
        return Survey(sketch, histograms, bool(saved["derived"]))
