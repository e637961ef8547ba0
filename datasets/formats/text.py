"""Text files with no header: ROOTPWA's .evt and GAMP, tf-pwa's .dat, and GooFit's layout."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from argand.datasets.formats.request import CHUNK, Arrays, EventFile, Particles, places
from argand.datasets.tables import TextTable, text_lines

_GEANT = {
    "gamma": 1,
    "pi0": 7,
    "pi+": 8,
    "pi-": 9,
    "K(L)0": 10,
    "K+": 11,
    "K-": 12,
    "n": 13,
    "p": 14,
    "K(S)0": 16,
    "eta": 17,
}
_EVENTS = CHUNK // 10

Row = tuple[int, list[float]]  # a line's number, and its numbers


def _rows(file: EventFile, skip: int = 0) -> Iterator[Row]:
    for number, line in islice(enumerate(text_lines(file.path), 1), skip, None):
        line = line.split("#")[0].strip()
        # Beside blanks or semicolons, a comma between digits is a decimal one.
        decimal = re.search(r"[^,\s][\s;]", line) and "." not in line
        fields = re.split(r"[\s;,]+", line.replace(",", ".") if decimal else line)
        try:
            if values := [float(field) for field in fields if field]:
                yield number, values
        except ValueError:
            raise file.error(
                f'line {number}: "{line[:60]}" is no row of numbers. Mend or remove it.'
            ) from None


def _sized(file: EventFile, row: Row, size: int, meaning: str) -> list[float]:
    if len(row[1]) != size:
        raise file.error(
            f"line {row[0]} has {len(row[1])} numbers, not {meaning}. Is the file cut short?"
        )
    return row[1]


def _evt_events(file: EventFile, particles: Particles) -> Iterator[list[list[float]]]:
    if unknown := [name for name in particles.names if name not in _GEANT]:
        raise file.error(f'argand knows no GEANT number for "{unknown[0]}". Use another format.')
    rows = _rows(file)
    for row in rows:
        (count,) = _sized(file, row, 1, "the number of particles")
        size = int(count) if 0 < count < 100 else 0
        listed = [_sized(file, x, 6, "id, charge, px, py, pz and E") for x in islice(rows, size)]
        if len(listed) != count or not listed:
            raise file.error(f"the event at line {row[0]} lacks particles. Is the file cut short?")
        event, rest = listed[:1], listed[1:]
        for name in particles.names:
            match = next((i for i, x in enumerate(rest) if x[0] == _GEANT[name]), None)
            if match is None:
                raise file.error(
                    f"the event at line {row[0]} lacks a {name} (id {_GEANT[name]}). "
                    "Check reaction.final_state."
                )
            event.append(rest.pop(match))
        if any(x[0] not in (_GEANT["p"], _GEANT["n"]) for x in rest):
            raise file.error(
                f"the event at line {row[0]} has more than the final state and a recoil. "
                "Check reaction.final_state."
            )
        yield event


def read_evt(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    """The beam or parent comes first. The others are matched by their id, in each event anew."""
    events = _evt_events(file, particles)
    while chunk := list(islice(events, _EVENTS)):
        vectors = np.array(chunk)[..., [5, 2, 3, 4]]
        yield {"beam": vectors[:, 0], "final": vectors[:, 1:]}


def read_tfpwa(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    """One particle on each line. An event is any beam, and then the final state."""
    beams = int(particles.beam is not None)
    size, rows = beams + len(particles.names), _rows(file)
    beam, final = (
        places(file, "beam", range(beams), size),
        places(file, "final", range(beams, size), size),
    )
    while chunk := [
        _sized(file, row, 4, "E, px, py and pz") for row in islice(rows, size * _EVENTS)
    ]:
        if len(chunk) % size:
            raise file.error(
                f"its lines do not make whole events of {size} particles. Is the file cut short?"
            )
        vectors = np.reshape(chunk, (-1, size, 4))
        yield {"final": vectors[:, final]} | ({"beam": vectors[:, beam[0]]} if beam else {})


def with_weight_file(file: EventFile, chunks: Iterator[Arrays]) -> Iterator[Arrays]:
    """Multiply the weights by those of `file.weight_file`, which has a line for each event."""
    side = EventFile(file.weight_file or file.path)
    lines = enumerate(text_lines(side.path), 1)
    rows = ((n, text) for n, line in lines if (text := line.split("#")[0].strip()))
    for arrays in chunks:
        size = len(arrays["weight"])
        part = dict(islice(rows, size))
        weights = TextTable(side.path, {"weight": list(part.values())}, list(part)).numbers(
            "weight"
        )
        if len(weights) < size:
            raise side.error(f"has fewer lines than {file.path.name} has events. Is it cut short?")
        yield arrays | {"weight": arrays["weight"] * weights}
    if next(rows, None):
        raise side.error(f"has more lines than {file.path.name} has events. Is it the right file?")


def goofit_header(file: EventFile) -> int:
    """The number of lines up to the ``====`` that ends GooFit's header; 0 if there is none."""
    lines = enumerate(islice(text_lines(file.path), 200), 1)
    return next((number for number, line in lines if line.rstrip().endswith("====")), 0)


def read_goofit(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    """The third and the fourth number of each line are m12² and m13²."""
    rows, size = _rows(file, goofit_header(file)), 0
    while chunk := list(islice(rows, _EVENTS)):
        size = size or max(len(chunk[0][1]), 4)
        values = np.array([_sized(file, row, size, f"{size}, like the first") for row in chunk])
        yield {"m12_sq": values[:, 2], "m13_sq": values[:, 3]}


def require_whole_text(file: EventFile) -> None:
    """Refuse a compressed file, and one that seems to stop inside its last number."""
    with file.path.open("rb") as stream:
        if stream.read(3).startswith((b"\x1f\x8b", b"BZh", b"\xfd7z", b"PK\x03", b"(\xb5/")):
            raise file.error("is compressed. Unpack it.")
        stream.seek(max(file.path.stat().st_size - 20_000, 0))
        *others, last = (
            re.findall(rb"[\d.eE+-]*\r?$", x[-40:])[0] for x in stream.read().split(b"\n")
        )
    if len(others) > 10 and 0 < 2 * len(last) < min(map(len, others[-10:])) - 1:
        raise file.error("ends inside a number. Is it cut short? If not, end its last line.")
