"""Which columns give the kinematics of an event: four-vectors, or a Dalitz plot's variables."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.charges import (
    OrderWatch,
    charge_of,
    track_order,
    why_charge_cannot_sort,
)
from argand.datasets.formats.expressions import Expression, compile_expression, of_column
from argand.datasets.formats.layouts import Layout, default_places, find_layout
from argand.datasets.formats.request import SQUARES, TO_GEV, Arrays, EventFile, Particles
from argand.datasets.formats.table import Chunk, Table
from argand.datasets.formats.vectors import (
    Part,
    Sum,
    component_column,
    find_particle,
    first_or_entry,
    read_particles,
    with_orders,
)
from argand.errors import DataError

_MOST_NAMED = 12  # columns in one message


@dataclass(frozen=True)
class Squares:
    """The squared masses of a Dalitz plot, by their names in a chunk.

    If the third `is_spare`, it only checks the parent's mass, and is left out where it has gaps.
    """

    squares: Mapping[str, Expression]
    is_spare: bool = False

    @property
    def columns(self) -> list[str]:
        """The columns that the squared masses read."""
        return [column for square in self.squares.values() for column in square.columns]

    def settled(self, chunk: Chunk) -> "Squares":
        """The same squares, which unlike `Vectors` learn nothing from the first events."""
        return self

    def read(self, chunk: Chunk) -> Arrays:
        """The squared masses (n,) in the file's units, by their names."""
        arrays = {}
        for name, square in self.squares.items():
            try:
                arrays[name] = square.numbers(chunk)
            except DataError:
                if not (self.is_spare and len(arrays) == 2):
                    raise
        return arrays

    def warnings(self) -> list[str]:
        """No sentences, since squared masses have no order of tracks to doubt."""
        return []


@dataclass(frozen=True)
class Vectors:
    """The four-vectors of any beam and of the final state.

    `final` is None until the first events have shown which places of the `layout` it has.
    `places` is the highest place that the config names, and `count` the number of places.
    """

    file: EventFile
    particles: Particles
    layout: Layout | None
    beam: Sum | None
    final: Sequence[Sum] | None
    charges: Sequence[Expression]
    watch: OrderWatch | None
    places: int = 0
    count: int = 0

    @property
    def _sums(self) -> list[Sum]:
        """The beam, which is empty if there is none, and the known particles of the final state."""
        return [self.beam or [], *(self.final or [])]

    @property
    def parts(self) -> list[Part]:
        """The parts of the beam and of all particles whose places are known."""
        return [part for particle in self._sums for _, part in particle]

    @property
    def columns(self) -> list[str]:
        """The columns that the four-vectors and any charges read."""
        parts = self.parts
        if self.final is None and self.layout:
            parts.append(self.layout.particle(0))
        charges = self.watch.columns if self.watch else self.charges
        return [column for source in (*parts, *charges) for column in source.columns]

    def settled(self, chunk: Chunk) -> "Vectors":
        """The same, once these events have shown the final state's places and any array's order."""
        final = self.final
        count = 0
        if self.layout and (final is None or self.places):
            count = self.layout.count(chunk)
            if self.places > count:
                raise self.file.error(f"here, columns takes places from 1 to {count}. Mend it.")
        if self.layout and final is None:
            places = default_places(self.file, self.particles, self.layout, chunk)
            final = [[(1, self.layout.particle(place))] for place in places]
        settled = replace(
            self,
            beam=with_orders(self.beam, chunk) if self.beam else None,
            final=[with_orders(particle, chunk) for particle in final or []],
            count=count,
        )
        settled._require_distinct()
        return settled

    def _require_distinct(self) -> None:
        """Refuse a particle that is given twice. A missing one may be built from the others."""
        sources: list[Hashable] = []
        for particle in self._sums:
            if all(sign > 0 for sign, _ in particle):
                for _, part in particle:
                    sources += part.sources
        if len(set(sources)) < len(sources):
            raise self.file.error("columns names one particle or column twice. Mend it.")

    def read(self, chunk: Chunk) -> Arrays:
        """`final` (n, k, 4) and any `beam` (n, 4), as E, px, py, pz in the file's units."""
        if self.layout and self.count and self.layout.count(chunk) != self.count:
            raise self.file.error(
                "its events differ in their number of particles. Select one final state with a cut."
            )
        final = read_particles(self.final or [], chunk)
        if self.charges:
            order = track_order(self.charges, self.particles, chunk)
            final = np.take_along_axis(final, order[..., None], axis=1)
        if self.watch:
            self.watch.check(chunk)
        arrays = {"final": self._with_energies(final, self.particles.masses)}
        if self.beam:
            beam = read_particles([self.beam], chunk)[:, 0]
            arrays["beam"] = self._with_energies(beam, self.particles.beam or 0.0)
        return arrays

    def warnings(self) -> list[str]:
        """The sentences about the order of the tracks read so far."""
        return self.watch.warnings() if self.watch else []

    def _with_energies(self, vectors: Floats, masses: Sequence[float] | float) -> Floats:
        """The vectors, with the energy of the mass hypothesis wherever the file has none."""
        lacking = np.isnan(vectors[..., 0])
        if lacking.any():
            px, py, pz = np.moveaxis(vectors[..., 1:], -1, 0)
            mass = np.array(masses) / TO_GEV[self.file.units]
            energy = np.sqrt(px * px + py * py + pz * pz + mass**2)
            vectors[..., 0] = np.where(lacking, energy, vectors[..., 0])
        return vectors


def find_kinematics(file: EventFile, particles: Particles, table: Table) -> Squares | Vectors:
    """The columns that the config names, or else those that the file's layout implies."""
    layout = find_layout(file, table)
    if not particles.names:
        return Squares({})
    if particles.dalitz and file.column("final") is None:
        squares = _find_squares(file, table)
        named = any(file.column(name) for name in SQUARES)
        if not layout or named or (layout.name == "arrays" and len(squares) > 1):
            return _checked_squares(file, table, squares)
    return _find_vectors(file, particles, table, layout)


def _find_squares(file: EventFile, table: Table) -> dict[str, Expression]:
    """The squared masses that the config names, or else those with the usual names."""
    given = {name: file.column(name) for name in SQUARES if file.column(name)}
    if given:
        return {
            name: compile_expression(text, f"columns.{name}", table) for name, text in given.items()
        }
    squares = {}
    for name in SQUARES:
        mass = name.removesuffix("_sq")
        spellings = [mass] if file.format == "goofit" else [name, f"{mass}sq"]
        if column := table.find(*spellings):
            squares[name] = of_column(column, f"columns.{name}")
    return squares


def _checked_squares(file: EventFile, table: Table, squares: dict[str, Expression]) -> Squares:
    """The kinematics of these squared masses, of which there must be two or three."""
    if file.column("charge"):
        raise file.error("columns.charge sorts the tracks of columns.final. Give both, or neither.")
    if not squares and table.find("m12") and table.find("m13"):
        raise file.error(
            'm12 and m13 are ambiguous. If they are squared masses, set format = "goofit". '
            'If they are masses, set columns = {m12_sq = "m12^2", m13_sq = "m13^2"}.'
        )
    if len(squares) < 2:
        known = ", ".join(list(table.names)[:_MOST_NAMED])
        end = ", …" if len(table.names) > _MOST_NAMED else "."
        raise file.error(
            "needs two of m12_sq, m13_sq and m23_sq. Name them, or the daughters, in columns. "
            f"It has {known}{end}"
        )
    return Squares(squares, is_spare=len(squares) == 3 and not file.constrain_mass)


def _find_vectors(
    file: EventFile, particles: Particles, table: Table, layout: Layout | None
) -> Vectors:
    """The four-vectors that the config names, or else those of the layout."""
    places: list[int] = []  # those that the config names

    def at_place(place: int) -> Part:
        if layout is None:
            raise file.error("lists no particles that have a place. Name them in columns.")
        if place < 1:
            raise file.error("the places in columns count from 1. Mend them.")
        places.append(place)
        return layout.particle(place - 1)

    given = file.column("final")
    wanted = len(particles.names)
    remedy = f'Name its {wanted} particles, as in columns.final = ["p1", …].'
    if given is None and layout is None:
        raise file.error(f'there is no array "final" of four-vectors. {remedy}')
    if given is not None and len(given) != wanted:
        raise file.error(f"columns.final has {len(given)} entries. {remedy}")
    final = None
    if given is not None:
        final = [find_particle(table, entry, "columns.final", at_place) for entry in given]

    beam: Sum | None = None
    if particles.beam is not None:
        entry = file.column("beam")
        beam_has_no_place = layout and layout.name != "tfpwa" and isinstance(entry, int)
        if layout and (entry is None or beam_has_no_place):
            beam = [(1, layout.beam())]
        else:
            beam = find_particle(table, entry or "beam", "columns.beam", at_place)

    charges = _find_charges(file, particles, table)
    watch = None if charges else _find_watch(file, particles, table)
    return Vectors(file, particles, layout, beam, final, charges, watch, max(places, default=0))


def _find_charges(file: EventFile, particles: Particles, table: Table) -> list[Expression]:
    """The expression of each track's charge, if the config asks for tracks to be sorted."""
    given = file.column("charge")
    if given is None:
        return []
    if len(given) != len(particles.names):
        raise file.error(
            f"columns.charge needs {len(particles.names)} columns, one for each track."
        )
    if reason := why_charge_cannot_sort(particles):
        raise file.error(
            f"columns.charge cannot tell its tracks apart: {reason}. "
            "Remove the key, and give each particle its own columns."
        )
    return [compile_expression(str(text), "columns.charge", table) for text in given]


def _find_watch(file: EventFile, particles: Particles, table: Table) -> OrderWatch | None:
    """A watch over the order of the named tracks, if the file has their charges."""
    columns = [
        component_column(table, entry, ["charge", "q"]) if isinstance(entry, str) else None
        for entry in file.column("final") or []
    ]
    charged = [charge_of(name) != 0 for name in particles.names]
    if not columns or not any(charged):
        return None
    if not all(column for column, needed in zip(columns, charged, strict=True) if needed):
        return None
    charges = []
    for column in columns:
        if column:
            charges.append(first_or_entry(column, "columns.charge", None))
        else:  # a neutral particle needs no column
            charges.append(compile_expression("0", "columns.charge", table))
    return OrderWatch(file.path, particles, charges)
