"""What is noted of a file's events while they are sorted, for the checks that span all files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.datasets.duplicates import Sketch, join_sketches, make_sketch, sketch_of_rows
from argand.datasets.events import Events
from argand.physics.reaction import Reaction, Reduced
from argand.physics.uniformity import MASS_RANGES, Histograms, add_histograms, fill_histograms

_MOMENTUM_STEP = 2e-3  # GeV; far more than single precision or a text file changes
_BEAM_SCALE = 10  # of the logarithm of its energy, so that one step is about 0.02 % of it
_MOST_COLUMNS = 6  # numbers that stand for an event without four-vectors
_ALL_UP_TO = 200_000  # events of a file; of later ones, the histograms get every `_STRIDE`th
_STRIDE = 10
_PARTS = 200, 1000, 5000, 20_000  # the rows at which a saved sketch is cut


def _identity_from_vectors(events: Events, mass: Floats, rows: Ints) -> Floats:
    """px and py of the first and of the last particle, any beam's energy, and the mass: (row, k).

    The beam is among them, because a final state may be listed with several tagged photons.
    """
    final = events.final.take(rows, axis=0)
    columns = [final[:, 0, 1], final[:, 0, 2], final[:, -1, 1], final[:, -1, 2]]
    if events.beam.shape[1]:
        columns.append(_BEAM_SCALE * np.log1p(np.abs(events.beam[rows, 0])))
    return np.array([*columns, mass[rows]]).T


def _identity_from_extras(events: Events, mass: Floats) -> list[Floats]:
    """The mass, and a weighted sum over each real array that the reaction has asked for."""
    sums = []
    for values in events.extra.values():
        flat = values.reshape(len(values), -1)
        factors = np.sqrt(np.arange(1, flat.shape[1] + 1))
        parts = [flat.real, flat.imag] if np.iscomplexobj(flat) else [flat]
        # Rounding first makes a copy in single precision give the same sums.
        sums += [part.astype(np.float32) @ factors for part in parts]
    distinct = [x for x in sums if not np.array_equal(x, mass.astype(np.float32))]
    padding = [0 * mass] * _MOST_COLUMNS
    return [mass, *distinct, *padding][:_MOST_COLUMNS]


def _sketch(events: Events, mass: Floats, rows: Ints) -> Sketch:
    """The sketch of these rows of a chunk."""
    ids = None if events.event_id is None else events.event_id[rows]
    weights = events.weight[rows]
    if not events.final.shape[1]:
        values = np.array([column[rows] for column in _identity_from_extras(events, mass)]).T
        return make_sketch(values, None, weights, ids)

    def values_of(kept: Ints) -> Floats:
        return _identity_from_vectors(events, mass, rows[kept])

    return sketch_of_rows(events.final[:, 0, 1][rows], values_of, _MOMENTUM_STEP, weights, ids)


@dataclass
class Survey:
    """A sketch of the events inside the cells, and their histograms in phase space.

    `derived` is that of `SampleSketch`. Only generated Monte Carlo `needs_histograms`.
    """

    sketch: Sketch | None = None
    histograms: Histograms = field(default_factory=dict)
    derived: bool = False
    needs_histograms: bool = True

    def add(
        self, reaction: Reaction, events: Events, reduced: Reduced, inside: Bools, edges: Floats
    ) -> None:
        """Note the events of one chunk that are `inside` the cells. `edges` are their masses."""
        rows = np.flatnonzero(inside)
        if not len(rows):
            return
        sketch = _sketch(events, reduced.mass, rows)
        if self.sketch is not None and self.sketch.events >= _ALL_UP_TO:
            rows = rows[::_STRIDE]
        self.sketch = sketch if self.sketch is None else join_sketches(self.sketch, sketch)
        self.derived = any(values.ndim > 1 for values in events.extra.values())
        if not self.needs_histograms:
            return
        if coordinates := reaction.uniform_coordinates(reduced.decay.take(rows, axis=0)):
            place = (reduced.mass[rows] - edges[0]) / (edges[-1] - edges[0])
            ranges = np.minimum((MASS_RANGES * place).astype(int), MASS_RANGES - 1)
            more = fill_histograms(coordinates, ranges, events.weight[rows])
            self.histograms = add_histograms(self.histograms, more)


def write_survey(path: Path, survey: Survey) -> None:
    """Save a survey as an npz file, whatever the suffix of `path`.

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
            arrays[f"phase{i}"] = sketch.phase[rows]
            arrays[f"keys{i}"] = sketch.keys[rows]
            arrays[f"ids{i}"] = sketch.ids[rows]
    with path.open("wb") as out:
        np.savez(out, **arrays)


def _read_sketch(saved: Mapping[str, Floats], rows: float) -> Sketch:
    """The sketch of as many saved parts as it takes to have this many `rows`."""
    shares = saved["shares"]
    parts = min(int(np.searchsorted(_PARTS, rows)) + 1, len(shares))

    def joined(name: str) -> Floats:
        return np.concatenate([saved[f"{name}{i}"] for i in range(parts)])

    share = float(shares[parts - 1])
    return Sketch(joined("phase"), joined("keys"), joined("ids"), share, int(saved["events"]))


def read_survey(path: Path, rows: float = np.inf) -> Survey:
    """What `write_survey` saved, with a sketch that may end after this many `rows`."""
    with np.load(path) as saved:
        sketch = _read_sketch(saved, rows) if "shares" in saved else None
        histograms = dict(zip(saved["names"].tolist(), saved["histograms"], strict=True))
        return Survey(sketch, histograms, bool(saved["derived"]))
