"""The files of one sample of a binned toy: drawn from the user's Monte Carlo, or generated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from argand.analyses.toy import DATA_STREAM, MONTE_CARLO_STREAM, toy_generator
from argand.analyses.toy_content import Content
from argand.arrays import Floats, Hashes, Ints
from argand.datasets.cut_flow import CutFlow
from argand.datasets.event_checks import particles_of, reduced_events
from argand.datasets.events import Events, read_events
from argand.datasets.formats.request import EventFile
from argand.errors import DataError
from argand.fitting import streams
from argand.fitting.resampling import row_keys
from argand.physics.reaction import Reaction
from argand.simulation.cells import Toy, ToyCell, expected_events, simulate_cell
from argand.simulation.monte_carlo import drawn_rows, resampled_rows

Columns = dict[str, np.ndarray]


class MonteCarloFile(NamedTuple):
    """A file of Monte Carlo, with a key for each of its events.

    `expected` is the data that each accepted event stands for. Generated events have none.
    """

    file: EventFile
    keys: Hashes
    expected: Floats


def survey_file(
    shared: tuple[Toy, Sequence[ToyCell]], item: tuple[EventFile, bool]
) -> MonteCarloFile:
    """Read a file of Monte Carlo once for all toys. The item says whether it is accepted."""
    toy, cells = shared
    file, is_accepted = item
    keys: list[Hashes] = [np.empty(0, np.uint64)]
    expected = [np.empty(0)]
    for events, reduced in reduced_events(file, toy.reaction, CutFlow()):
        ids = events.event_id
        keys.append(row_keys(reduced.decay, events.weight) if ids is None else ids)
        if is_accepted:
            expected.append(events.weight * expected_events(toy, cells, reduced))
    return MonteCarloFile(file, np.concatenate(keys), np.concatenate(expected))


def _columns(events: Events) -> Columns:
    """The arrays of a chunk that a toy's file needs. A reaction may have no beam or particles."""
    vectors = {"beam": events.beam, "final": events.final}
    kept = {name: values for name, values in vectors.items() if values.size}
    return kept | {"weight": events.weight} | {f"extra_{x}": y for x, y in events.extra.items()}


def _joined(parts: Iterable[Columns]) -> Columns:
    """The rows of all parts, one after the other."""
    filled = [part for part in parts if part]
    if not filled:
        return {}
    return {name: np.concatenate([part[name] for part in filled]) for name in filled[0]}


def _take(source: MonteCarloFile, reaction: Reaction, *selections: Ints) -> list[Columns]:
    """For each selection of rows in rising order, the columns of those events of a file."""
    taken: list[list[Columns]] = [[] for _ in selections]
    count = 0
    for events in read_events(source.file, particles_of(reaction)):
        columns = _columns(events)
        edges = count, count + len(events.weight)
        for parts, rows in zip(taken, selections, strict=True):
            first, last = np.searchsorted(rows, edges)
            parts.append({name: x[rows[first:last] - count] for name, x in columns.items()})
        count += len(events.weight)
    if count != len(source.keys):
        raise DataError(f"{source.file.path}: has changed while the toys ran. Run them again.")
    return [_joined(parts) for parts in taken]


def _write(path: Path, columns: Columns) -> str:
    """Write the columns as an .npz file, and return its path as a config gives it."""
    np.savez(path, allow_pickle=False, **columns)
    return str(path)


@dataclass(frozen=True)
class DrawnSample:
    """A sample whose toys come from its Monte Carlo, see `argand.simulation.monte_carlo`.

    Attributes
    ----------
    weight : that of each event of the data.
    salt : tells its Monte Carlo from that of other samples; those that share theirs share it.
    """

    reaction: Reaction
    accepted: Sequence[MonteCarloFile]
    generated: Sequence[MonteCarloFile]
    weight: float
    salt: int

    def _source(self, paths: list[str], *, has_ids: bool = False) -> Content:
        """The config's table of some of the files that `write` makes."""
        table: Content = {"path": paths}
        names = self.accepted[0].file.extra or {}
        if names:
            table["extra"] = {name: f"extra_{name}" for name in names}
        if has_ids:
            table["event_id"] = "toy_event"
        return table

    def write(self, seed: int, number: int, folder: Path) -> Content:
        """Write the sample with this `number` of the toy with this `seed`, and name its files."""
        rng = toy_generator(seed, DATA_STREAM, number)
        # Accepted and generated events share their seed, so that their common events agree.
        common = seed, streams.STUDY_TOYS, MONTE_CARLO_STREAM, self.salt
        data = []
        table = {}
        for role, files in (("accepted", self.accepted), ("generated", self.generated)):
            paths = []
            for i, source in enumerate(files):
                rows, ids = resampled_rows(source.keys, common)
                own, drawn = _take(source, self.reaction, rows, drawn_rows(source.expected, rng))
                data.append(drawn if role == "accepted" else {})
                if len(rows):
                    path = folder / f"{role}-{number}-{i}.npz"
                    paths.append(_write(path, own | {"toy_event": ids}))
            table[role] = self._source(paths, has_ids=files[0].file.event_id is not None)
        columns = _joined(data)
        columns["weight"] = np.full(len(columns["weight"]), self.weight)
        return table | {"data": self._source([_write(folder / f"data-{number}.npz", columns)])}


@dataclass(frozen=True)
class GeneratedSample:
    """A sample whose toys are generated anew: its data of this `weight`, and any other `roles`."""

    toy: Toy
    cells: Sequence[ToyCell]
    roles: Sequence[str]
    weight: float = 1.0

    def _tables(self, seed: int, number: int, folder: Path) -> Iterator[tuple[str, Content]]:
        toy = replace(self.toy, seed=seed, sample=(number,))
        by_cell = [simulate_cell(toy, cell) for cell in self.cells]
        for role in self.roles:
            momenta = np.concatenate([samples[role] for samples in by_cell])
            columns = {"beam": momenta[:, 0], "final": momenta[:, 1:]}
            if role == "data":
                columns["weight"] = np.full(len(momenta), self.weight)
            table: Content = {"path": _write(folder / f"{role}-{number}.npz", columns)}
            if toy.extra:
                table["extra"] = dict(toy.extra)
            yield role, table

    def write(self, seed: int, number: int, folder: Path) -> Content:
        """Write the sample with this `number` of the toy with this `seed`, and name its files."""
        return dict(self._tables(seed, number, folder))
