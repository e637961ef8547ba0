"""Text files with no header: ROOTPWA's .evt and GAMP, tf-pwa's .dat, and GooFit's layout."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from argand.datasets.formats.request import Particles
from argand.datasets.formats.table import LISTED, Chunk, EmptyFile, Table, in_chunks
from argand.datasets.numbers import number_rows, split_numbers
from argand.datasets.tables import HEADER_LINES
from argand.datasets.text_files import is_binary, text_lines
from argand.errors import DataError

_ETA_PRIME = (61, 35)  # GEANT 3 has none, and the experiments have added one or the other
_GEANT = {
    "gamma": (1,),
    "pi0": (7,),
    "pi+": (8,),
    "pi-": (9,),
    "K(L)0": (10,),
    "K+": (11,),
    "K-": (12,),
    "n": (13,),
    "p": (14,),
    "p~": (15,),
    "K(S)0": (16,),
    "eta": (17,),
    "Lambda": (18,),
    "Sigma+": (19,),
    "Sigma0": (20,),
    "Sigma-": (21,),
    "Xi0": (22,),
    "Xi-": (23,),
    "eta'(958)": _ETA_PRIME,
    "eta'": _ETA_PRIME,
}
_NUCLEONS = {13, 14}
_NO_RECOIL = {*range(1, 13), 16, 17, *_ETA_PRIME}  # photons, leptons and mesons
_EVENTS = 20_000  # that are converted at a time
_TOO_MANY_PARTICLES = 100  # for one event; such a count is some other number
_GOOFIT_COLUMNS = 4  # at least
# What gzip, bzip2, xz, zip and zstd write first.
_COMPRESSED = b"\x1f\x8b", b"BZh", b"\xfd7z", b"PK\x03", b"(\xb5/"
_TAIL_BYTES = 20_000  # in which the last lines are sought
_LONGEST_NUMBER = 40  # characters
_LINES_COMPARED = 10  # whose last numbers show how long the file's last one should be

Row = tuple[int, list[float]]  # a line's number, and its numbers
Event = tuple[int, list[list[float]] | list[float]]  # its first line, and its numbers


def _rows(path: Path, skip: int = 0) -> Iterator[Row]:
    """Each line of numbers below the first `skip` lines."""
    for block in number_rows(path, skip=skip):
        values = block.values.tolist()
        start = 0
        for line, size in zip(block.lines.tolist(), block.sizes.tolist(), strict=True):
            yield line, values[start : start + size]
            start += size


def _numbers_of(path: Path, row: Row, size: int, meaning: str) -> list[float]:
    """The numbers of a row, which must have `size` of them. `meaning` says what they are."""
    line, values = row
    if len(values) != size:
        raise DataError(
            f"{path}: line {line} has {len(values)} numbers, not {meaning}. Is the file cut short?"
        )
    return values


def _table(
    path: Path,
    columns: dict[str, tuple[Any, ...]],
    events: Callable[[], Iterator[Event]],
    skip: int = 0,
) -> Table:
    """The table whose `columns` are these parts of each event's numbers."""
    if is_binary(path):
        raise DataError(f"{path}: this is no text file. Check its suffix, or give its format.")
    if not any(map(split_numbers, islice(text_lines(path), skip, None))):
        raise EmptyFile(f"{path}: has no events.")

    def blocks(names: Sequence[str]) -> Iterator[Chunk]:
        stream = events()
        first = 0
        while block := list(islice(stream, _EVENTS)):
            lines = np.array([line for line, _ in block])
            numbers = np.array([values for _, values in block])
            parts = {name: numbers[:, *columns[name]] for name in names}
            yield Chunk(path, parts, first + np.arange(len(block)), lines)
            first += len(block)

    own_names = {name: name for name in columns}
    return Table(path, own_names, lambda names, size: in_chunks(blocks(names), size))


def open_evt(path: Path, particles: Particles) -> Table:
    """The table of a ROOTPWA .evt or a GAMP file.

    The beam or parent comes first. The others are matched by their id, in each event anew.
    """
    if unknown := [name for name in particles.names if name not in _GEANT]:
        raise DataError(
            f'{path}: argand knows no GEANT number for "{unknown[0]}". Use another format.'
        )
    columns: dict[str, tuple[Any, ...]] = {"beam": (0,), "final": (slice(1, None),)}
    return _table(path, columns, lambda: _evt_events(path, particles))


def _evt_events(path: Path, particles: Particles) -> Iterator[Event]:
    """Each event as four-vectors (E, px, py, pz): the beam, and then the final state."""
    rows = _rows(path)
    for row in rows:
        line, _ = row
        (count,) = _numbers_of(path, row, 1, "the number of particles")
        size = int(count) if 0 < count < _TOO_MANY_PARTICLES else 0
        listed = [
            _numbers_of(path, x, 6, "id, charge, px, py, pz and E") for x in islice(rows, size)
        ]
        where = f"{path}: the event at line {line}"
        if len(listed) != count or not listed:
            raise DataError(f"{where} lacks particles. Is the file cut short?")
        beam, *others = listed
        event = [beam, *_final_state(others, particles, where)]
        yield line, [[energy, px, py, pz] for _, _, px, py, pz, energy in event]


def _final_state(listed: list[list[float]], particles: Particles, where: str) -> list[list[float]]:
    """The wanted particles in their order. What is left over must be a recoil."""
    final = []
    taken = set()
    ids = [geant_id for geant_id, *_ in listed]
    for name in particles.names:
        match = next((i for i, geant_id in enumerate(ids) if geant_id in _GEANT[name]), None)
        if match is None:
            raise DataError(
                f"{where} lacks a {name} (id {_GEANT[name][0]}). Check reaction.final_state."
            )
        final.append(listed.pop(match))
        taken.add(ids.pop(match))
    left = set(ids)
    if left <= _NUCLEONS:
        return final
    if particles.dalitz or left <= _NO_RECOIL or left & taken:
        raise DataError(
            f"{where} has more than the final state and a recoil. Check reaction.final_state."
        )
    return final


def open_tfpwa(path: Path, particles: int) -> Table:
    """The table of a tf-pwa .dat file.

    Each line is one of an event's `particles`: any beam, and then the final state.
    """

    def events() -> Iterator[Event]:
        rows = _rows(path)
        while event := list(islice(rows, particles)):
            vectors = [_numbers_of(path, row, 4, "E, px, py and pz") for row in event]
            if len(event) < particles:
                raise DataError(
                    f"{path}: its lines do not make whole events of {particles} particles. "
                    "Is the file cut short?"
                )
            first_line, _ = event[0]
            yield first_line, vectors

    return _table(path, {LISTED: ()}, events)


def goofit_header(path: Path) -> int:
    """The number of lines up to the ``====`` that ends GooFit's header; 0 if there is none."""
    lines = enumerate(islice(text_lines(path), HEADER_LINES), 1)
    return next((number for number, line in lines if line.rstrip().endswith("====")), 0)


def open_goofit(path: Path) -> Table:
    """The table of a GooFit file, whose third and fourth columns are m12² and m13²."""
    skip = goofit_header(path)

    def events() -> Iterator[Event]:
        size = 0
        for row in _rows(path, skip):
            line, values = row
            size = size or max(len(values), _GOOFIT_COLUMNS)
            yield line, _numbers_of(path, row, size, f"{size}, like the first")

    return _table(path, {"m12": (2,), "m13": (3,)}, events, skip)


def _last_number_length(line: bytes) -> int:
    """The number of characters of the number that ends a line, with any carriage return."""
    return len(re.findall(rb"[\d.eE+-]*\r?$", line[-_LONGEST_NUMBER:])[0])


def require_whole_text(path: Path) -> None:
    """Refuse a compressed file, and one that seems to stop inside its last number."""
    with path.open("rb") as stream:
        if stream.read(3).startswith(_COMPRESSED):
            raise DataError(f"{path}: is compressed. Unpack it.")
        stream.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        lines = stream.read().split(b"\n")
    *others, last = [_last_number_length(line) for line in lines]
    if len(others) <= _LINES_COMPARED or not last:
        return
    shortest = min(others[-_LINES_COMPARED:])
    if 2 * last < shortest - 1:
        raise DataError(
            f"{path}: ends inside a number. Is it cut short? If not, end its last line."
        )
