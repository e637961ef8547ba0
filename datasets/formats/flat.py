"""Tables with one row for each event: flat ROOT trees, parquet and CSV, through a column map."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.request import CHUNK, Arrays, EventFile, Particles, four_vectors
from argand.datasets.tables import table_chunks
from argand.errors import DataError, suggest

_PATTERNS = "{0}_{1}", "{0}{1}", "{1}{0}", "{1}_{0}", "{0}.{1}"
_ENERGIES = "e", "pe", "en", "energy"
_SQUARES = "m{}_sq", "m{}sq"


@dataclass(frozen=True)
class ColumnMap:
    """The columns of each four-vector or squared mass, and of the weight and the selection."""

    vectors: Sequence[Sequence[str]]
    squares: Mapping[str, str]
    weight: str | None
    select: Mapping[str, float]
    extra: Mapping[str, str]

    @property
    def names(self) -> list[str]:
        used = [
            *(x for vector in self.vectors for x in vector),
            *self.squares.values(),
            *self.select,
            *self.extra.values(),
        ]
        return list(dict.fromkeys([*used, *filter(None, [self.weight])]))


class _Header:
    """Finds columns whatever their letter case."""

    def __init__(self, file: EventFile, names: Iterable[str]) -> None:
        self.file, self.names = file, list(names)
        self.lower = {name.lower(): name for name in self.names}

    def find(self, *spellings: str) -> str | None:
        found = (x if x in self.names else self.lower.get(x.lower()) for x in spellings)
        return next(filter(None, found), None)

    def need(self, name: str, key: str) -> str:
        if found := self.find(name):
            return found
        raise self.file.error(f'there is no column "{name}" for {key}. {suggest(name, self.names)}')

    def vector(self, particle: Any, key: str) -> list[str]:
        """From a particle's name, or from a list of three or four columns."""
        if isinstance(particle, list):
            return [self.need(name, key) for name in particle]
        for pattern in _PATTERNS:
            if self.find(pattern.format(particle, "px")):
                energy = self.find(*(pattern.format(particle, x) for x in _ENERGIES))
                momenta = [self.need(pattern.format(particle, x), key) for x in ("px", "py", "pz")]
                return [energy, *momenta] if energy else momenta
        return [self.need(f"{particle}_px", key)]


def _squares(file: EventFile, header: _Header) -> dict[str, str]:
    pairs, patterns = ("12", "13", "23"), ("m{}",) if file.format == "goofit" else _SQUARES
    given = {pair: file.column(f"m{pair}_sq") for pair in pairs}
    if any(given.values()):
        found = {
            pair: header.need(name, f"columns.m{pair}_sq") for pair, name in given.items() if name
        }
    else:
        found = {
            pair: name
            for pair in pairs
            if (name := header.find(*(x.format(pair) for x in patterns)))
        }
    if len(found) < 2:
        raise file.error(
            'm12 and m13 are ambiguous. If they are squared masses, set format = "goofit".'
            if header.find("m12") and header.find("m13") and not found
            else "needs two of m12_sq, m13_sq and m23_sq. Name them, or the daughters, in columns."
        )
    return dict(list(found.items())[:2])


def map_columns(file: EventFile, particles: Particles, names: Iterable[str]) -> ColumnMap:
    header, final = _Header(file, names), file.column("final")
    weight = (
        header.need(file.weight, "weight")
        if isinstance(file.weight, str)
        else header.find("weight", "weights", "evtWeight")
    )
    select = {header.need(name, "select"): value for name, value in (file.select or {}).items()}
    if (toy := header.find("iExpt")) and toy not in select:
        select[toy] = np.nan  # any value, as long as there is only one
    extra = {f"extra:{name}": header.need(name, "the reaction") for name in file.extra_columns}
    if final is None and (particles.dalitz or not particles.names):
        squares = _squares(file, header) if particles.dalitz else {}
        return ColumnMap([], squares, weight, select, extra)
    if final is None or len(final) != len(particles.names):
        raise file.error(
            f'name its {len(particles.names)} particles, as in columns.final = ["p1", …].'
        )
    vectors = [header.vector(particle, "columns.final") for particle in final]
    if particles.beam is not None:
        vectors.insert(0, header.vector(file.column("beam") or "beam", "columns.beam"))
    if len({name for vector in vectors for name in vector}) < sum(map(len, vectors)):
        raise file.error("columns names one particle or column twice. Mend it.")
    return ColumnMap(vectors, {}, weight, select, extra)


def assemble(
    file: EventFile,
    particles: Particles,
    columns: ColumnMap,
    chunks: Iterable[Callable[[str], Any]],
) -> Iterator[Arrays]:
    """Each chunk gives its columns by name."""
    masses = [*([] if particles.beam is None else [particles.beam]), *particles.masses]
    toys: set[float] = set()
    for chunk in chunks:
        values = {name: _numbers(file, name, chunk) for name in columns.names}
        kept = np.ones(len(values[columns.names[0]]), bool)
        for name, wanted in columns.select.items():
            if not np.isnan(wanted):
                kept &= values[name] == wanted
            elif len(toys := toys | set(np.unique(values[name]))) > 1:
                raise file.error(
                    f"holds several toys. Pick one with select = {{{name} = {min(toys):g}}}."
                )
        arrays = {f"m{pair}_sq": values[name] for pair, name in columns.squares.items()}
        if columns.vectors:
            pairs = zip(columns.vectors, masses, strict=True)
            vectors = np.stack(
                [four_vectors(file, [values[x] for x in names], mass) for names, mass in pairs],
                axis=1,
            )
            arrays = (
                {"final": vectors}
                if particles.beam is None
                else {"beam": vectors[:, 0], "final": vectors[:, 1:]}
            )
        arrays |= {key: values[name] for key, name in columns.extra.items()}
        if columns.weight:
            arrays["weight"] = values[columns.weight]
        yield arrays if kept.all() else {name: x[kept] for name, x in arrays.items()}


def _numbers(file: EventFile, name: str, chunk: Callable[[str], Any]) -> Floats:
    values = chunk(name)
    if values.ndim != 1 or values.dtype.kind not in "fiub":
        raise file.error(f'the column "{name}" must hold one number for each event. Flatten it.')
    return values.astype(float)


def read_parquet(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    from pyarrow import ArrowException, parquet

    def column(batch: Any) -> Callable[[str], Any]:
        return lambda name: batch[name].to_numpy(zero_copy_only=False)

    try:
        with parquet.ParquetFile(file.path) as table:
            columns = map_columns(file, particles, table.schema_arrow.names)
            batches = table.iter_batches(CHUNK, columns=columns.names, use_threads=False)
            yield from assemble(file, particles, columns, map(column, batches))
    except (ArrowException, OSError) as error:
        raise file.error(f"this is no complete parquet file ({error}). Copy it again.") from None


def read_csv(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    found: list[ColumnMap] = []
    faults: list[tuple[int, DataError]] = []

    def is_header(names: list[str]) -> bool:
        try:
            found.append(map_columns(file, particles, names))
        except DataError as error:  # the likeliest header has the most words
            faults.append((sum(name[:1].isalpha() for name in names), error))
        return bool(found)

    tables = table_chunks(file.path, is_header, CHUNK // 10)
    if (first := next(tables, None)) is None:
        raise max(faults, key=lambda fault: fault[0])[1] if faults else file.error("is empty.")
    yield from assemble(
        file, particles, found[0], (table.numbers for part in ([first], tables) for table in part)
    )
