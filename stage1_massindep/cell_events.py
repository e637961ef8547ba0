"""The events of one cell: read from the sorted files, or drawn as phase space."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from argand.arrays import Bools, Floats, Hashes, Ints
from argand.datasets.cells import Slices, SortedFile, read_cell, read_ids
from argand.datasets.samples import MONTE_CARLO, SAMPLES, labelled
from argand.fitting.resampling import content_ranks, row_keys
from argand.fitting.weights import weight_unit
from argand.physics.reaction import Reaction
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.memory import COMPLEX_BYTES, KEPT_BYTES
from argand.stage1_massindep.perfect_detector import PhaseSpace, draw_monte_carlo, monte_carlo_size
from argand.stage1_massindep.preparation import EventNumbers

Sorted = dict[str, list[SortedFile]]  # by label: "data", or "NAME/data" with [samples]
Parts = dict[str, list[Slices]]  # by label
Decays = Callable[[], Iterable[tuple[Floats, Floats]]]  # chunks of decays, with their weights
Events = Callable[[], Iterable[tuple[Floats, Chunk]]]  # chunks of decays, with their amplitudes
_CHUNK = 8192  # rows
_NO_SIGNAL = 1e-9  # of Σ|w|: weights with a smaller sum have cancelled


def cell_parts(samples: Sorted, number: int) -> Parts:
    """Where the rows of the cell with this number lie in each of the sorted files."""
    return {name: [file.slices(number) for file in files] for name, files in samples.items()}


def cell_totals(
    samples: Sorted, phase_space: PhaseSpace, quantity: Literal["counts", "weights"]
) -> dict[str, Floats]:
    """For each role, such as "data", the rows or weights of each cell, summed over the samples.

    The phase space that argand draws counts too.
    """
    totals: dict[str, Any] = {}
    for label, files in samples.items():
        role = label.rpartition("/")[2]
        totals[role] = totals.get(role, 0) + sum(getattr(file, quantity) for file in files)
    for name in phase_space.samples:
        files = samples[labelled(name, "data")] + samples.get(labelled(name, "background"), [])
        drawn = monte_carlo_size(sum(file.counts for file in files), phase_space.factor)
        for role in MONTE_CARLO:
            totals[role] = totals.get(role, 0) + drawn
    return totals


def has_subtraction(samples: Sorted) -> bool:
    """Whether any event in the cells is background, or data with a negative weight."""
    for label, files in samples.items():
        role = label.rpartition("/")[2]
        if role == "background" and any(file.counts.any() for file in files):
            return True
        if role == "data":
            parts = [file.slices(n) for file in files for n in range(len(file.counts))]
            if any(weights.min(initial=0) < 0 for _, weights in read_cell(parts)):
                return True
    return False


class _Grouped(NamedTuple):
    """Rows in an order in which those of one event follow each other.

    `numbers` count the events from 0. `ids` mean something in the rows that are `identified`.
    """

    decay: Floats
    weights: Floats
    numbers: Ints
    ids: Hashes
    identified: Bools


def _group_by_event(signed_parts: Sequence[tuple[Slices, int]]) -> _Grouped:
    """Equal ids are one event in whichever file. A row of a file with no ids is an event alone."""
    decays, weights, part_ids, has_id = [], [], [], []
    for part, sign in signed_parts:
        for decay, own_weights in read_cell([part]):
            decays.append(decay)
            weights.append(sign * own_weights)
        size = part.sizes.sum()
        part_ids.append(read_ids(part) if part.has_ids else np.zeros(size, np.uint64))
        has_id.append(np.full(size, part.has_ids))
    ids = np.concatenate(part_ids)
    identified = np.concatenate(has_id)
    order = np.lexsort((ids, identified))
    ids = ids[order]
    identified = identified[order]
    same_event = (ids[1:] == ids[:-1]) & identified[1:] & identified[:-1]
    numbers = np.append(0, np.cumsum(~same_event))
    decay = np.concatenate(decays)[order]
    weight = np.concatenate(weights)[order]
    return _Grouped(decay, weight, numbers, ids, identified)


@dataclass(frozen=True)
class CellEvents:
    """Where the events of one cell come from.

    `seed` is that of its phase space, which follows the `spare_conditions` if it has no data.
    """

    reaction: Reaction
    samples: Sequence[str]
    parts: Parts
    phase_space: PhaseSpace
    seed: Sequence[int]
    spare_conditions: Floats = field(default_factory=partial(np.empty, 0))
    _groups: dict[tuple[str, str], _Grouped] = field(default_factory=dict)

    def _slices(self, sample: str, role: str) -> list[Slices]:
        return self.parts.get(labelled(sample, role), [])

    def _is_drawn(self, sample: str, role: str) -> bool:
        return role in MONTE_CARLO and sample in self.phase_space.samples

    def _sample_count(self, sample: str, role: str) -> int:
        if self._is_drawn(sample, role):
            rows = self._sample_count(sample, "data") + self._sample_count(sample, "background")
            return int(monte_carlo_size(rows, self.phase_space.factor))
        return sum(part.sizes.sum() for part in self._slices(sample, role))

    def count(self, role: str) -> int:
        """The number of rows of a role, such as "data", in all samples."""
        return sum(self._sample_count(sample, role) for sample in self.samples)

    def sample_weight(self, sample: str, role: str) -> float:
        """The sum of the weights of a role in one sample."""
        if self._is_drawn(sample, role):
            return self._sample_count(sample, role)
        return sum(part.weight for part in self._slices(sample, role))

    def weight(self, role: str) -> float:
        """The sum of the weights of a role in all samples."""
        return float(sum(self.sample_weight(sample, role) for sample in self.samples))

    def _grouped(self, sample: str, role: str) -> _Grouped | None:
        """The rows of a role by event, or None if none of them has an event id."""
        parts = [(part, 1) for part in self._slices(sample, role)]
        if role == "data":
            parts += [(part, -1) for part in self._slices(sample, "background")]
        if not any(part.has_ids and len(part.sizes) for part, _ in parts):
            return None
        if (sample, role) not in self._groups:
            self._groups[sample, role] = _group_by_event(parts)
        return self._groups[sample, role]

    def _read(self, sample: str, role: str) -> Iterator[tuple[Floats, Floats]]:
        """Chunks of a role's decays and weights. The background joins the data, negated."""
        rows = self._grouped(sample, role)
        if rows is not None:
            for first in range(0, len(rows.weights), _CHUNK):
                yield rows.decay[first : first + _CHUNK], rows.weights[first : first + _CHUNK]
            return
        for decay, weights in read_cell(self._slices(sample, role)):
            yield decay, np.ascontiguousarray(weights)
        if role == "data":
            for decay, weights in read_cell(self._slices(sample, "background")):
                yield decay, -weights

    def _has_repeats(self, sample: str, role: str) -> bool:
        """Whether any event has several rows."""
        rows = self._grouped(sample, role)
        return rows is not None and rows.numbers[-1] + 1 < len(rows.numbers)

    def _numbers(self, sample: str, role: str) -> Ints | None:
        """The number of each row's event, or None if no sample has an event of several rows."""
        if not any(self._has_repeats(other, role) for other in self.samples):
            return None
        rows = self._grouped(sample, role)
        if rows is not None:
            return rows.numbers
        background = self._sample_count(sample, "background") if role == "data" else 0
        return np.arange(self._sample_count(sample, role) + background)

    def event_numbers(self, sample: str) -> EventNumbers:
        """Which of the rows that `load` gives belong to one event."""
        return EventNumbers(*(self._numbers(sample, role) for role in SAMPLES))

    def decays(self, sample: str, role: str) -> Iterator[tuple[Floats, Floats]]:
        """Chunks of the decays and weights that `load` gives, without their amplitudes."""
        return self._draw(sample) if self._is_drawn(sample, role) else self._read(sample, role)

    def data_ids(self, sample: str) -> tuple[Hashes, Bools] | None:
        """The event id of each row of the data, and whether it has one; None if no row has."""
        rows = self._grouped(sample, "data")
        return None if rows is None else (rows.ids, rows.identified)

    def event_keys(self, sample: str, role: str, salt: int = 0) -> Hashes:
        """For each row that `load` gives, what its event is known by: its id, or else its decay.

        An id holds in every cell, while equal decays are one event only under one `salt`.
        """
        chunks = list(self.decays(sample, role))
        if not chunks:
            return np.empty(0, np.uint64)
        decay, weights = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
        keys = row_keys(decay, weights, salt)
        rows = self._grouped(sample, role)
        return keys if rows is None else np.where(rows.identified, rows.ids, keys)

    @cached_property
    def unit(self) -> float:
        """The typical size of the data's weights."""
        return weight_unit(np.abs(np.concatenate([weights for _, weights in self.all_data()])))

    @cached_property
    def _sample_seeds(self) -> dict[str, int]:
        """A number for each sample that follows from its events, and not from its name."""
        if len(self.samples) == 1:
            return {self.samples[0]: 0}
        keys = [self.event_keys(sample, "data") for sample in self.samples]
        return dict(zip(self.samples, content_ranks(keys, distinct=True), strict=True))

    def release(self) -> None:
        """Let go of the rows that were put in the order of their events. They can be read again."""
        self._groups.clear()

    def grouped_rows(self) -> int:
        """How many rows are held in memory, to be put in the order of their events."""
        return sum(
            part.sizes.sum() for parts in self.parts.values() for part in parts if part.has_ids
        )

    def all_data(self) -> Iterator[tuple[Floats, Floats]]:
        """The decays and signed weights of the data and background of all samples."""
        for sample in self.samples:
            yield from self._read(sample, "data")

    def _conditions(self, chunks: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """The `Reaction.conditions` of all decays in the chunks, and their weights."""
        conditions = []
        weights = [np.empty(0)]
        for decay, own_weights in chunks:
            conditions.append(self.reaction.conditions(decay))
            weights.append(own_weights)
        return np.concatenate(conditions or [np.empty(0)]), np.concatenate(weights)

    def _draw(self, sample: str) -> Iterator[tuple[Floats, Floats]]:
        """Chunks of phase space that follow the sample's data, with weights of 1."""
        conditions, weights = self._conditions(self._read(sample, "data"))
        if not weights.sum() > _NO_SIGNAL * np.abs(weights).sum():
            # A sample with no signal here still expects some, so it needs Monte Carlo.
            conditions = self._conditions(self.all_data())[0]
            if not len(conditions):
                conditions = self.spare_conditions
            weights = np.ones(len(conditions))
        seed = (*self.seed, self._sample_seeds[sample])
        size = self._sample_count(sample, "generated")
        for decay in draw_monte_carlo(self.reaction, conditions, weights, size, seed):
            yield decay, np.ones(len(decay))

    def _with_amplitudes(self, decays: Decays, waves: Sequence[str], role: str) -> Events:
        """The decays with their amplitudes Ψ.

        Data and accepted events are needed several times, so small samples keep their Ψ.
        """

        def compute() -> Iterator[tuple[Floats, Chunk]]:
            for decay, weights in decays():
                yield decay, (self.reaction.compact_amplitudes(decay, waves), weights)

        if role != "generated" and COMPLEX_BYTES * len(waves) * self.count(role) < KEPT_BYTES:
            return cache(lambda: list(compute()))
        return compute

    def load(self, sample: str, waves: Sequence[str]) -> list[Events]:
        """The data, the accepted and the generated events of a sample."""
        data = self._with_amplitudes(partial(self._read, sample, "data"), waves, "data")
        if sample in self.phase_space.samples:
            drawn = self._with_amplitudes(partial(self._draw, sample), waves, "accepted")
            return [data, drawn, drawn]
        monte_carlo = [
            self._with_amplitudes(partial(self._read, sample, role), waves, role)
            for role in MONTE_CARLO
        ]
        return [data, *monte_carlo]
