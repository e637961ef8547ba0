"""Files that list the particles of an event, so that the config can pick them by their place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.expressions import of_column
from argand.datasets.formats.request import (
    METRIC,
    TO_GEV,
    EventFile,
    Particles,
    mass_square_tolerance,
)
from argand.datasets.formats.root import unsupported
from argand.datasets.formats.table import LISTED, Chunk, Table
from argand.datasets.formats.vectors import Components, Packed, Part, named_part, regular_array
from argand.errors import DataError

_SAME_MASS = 0.01  # GeV: masses cannot tell particles apart that are closer than this
_LIGHTEST_BARYON = 0.9  # GeV, a little below the proton
_LOOKED_AT = 1000  # events, for a median mass


class UnclearRecoil(DataError):
    """The masses do not tell which of the listed particles are the final state."""


@dataclass(frozen=True)
class Layout:
    """How a file lists its particles.

    Attributes
    ----------
    name : "amptools", "rootpwa", "tfpwa", or "arrays" for the columns beam and final.
    particle : gives the particle at a place, counted from 0.
    beam : gives the beam.
    """

    name: str
    particle: Callable[[int], Part]
    beam: Callable[[], Part]

    def count(self, chunk: Chunk) -> int:
        """How many particles each event lists."""
        values = regular_array(chunk, self.particle(0).columns[0])
        return int(values.shape[1]) if values.ndim > 1 else 0


def find_layout(file: EventFile, table: Table) -> Layout | None:
    """The layout that the table's columns show, or None for a flat table."""
    layout = None
    if table.find("Px_FinalState"):
        layout = _amptools(table)
    elif table.find("decayKinMomenta.fX"):
        layout = _rootpwa(table)
    elif table.find("decayKinMomenta"):
        raise unsupported(file.path, "its ROOTPWA tree holds unsplit TClonesArrays")
    elif LISTED in table.names:
        layout = Layout("tfpwa", lambda place: Packed(LISTED, place), lambda: Packed(LISTED, 0))
    elif final := table.find("final"):
        layout = _arrays(table, final)
    if file.format in ("amptools", "rootpwa") and (not layout or layout.name != file.format):
        raise file.error(f'lacks the branches of format = "{file.format}". Remove the key.')
    return layout


def _arrays(table: Table, final: str) -> Layout:
    """The layout in which the column `final` (n, k, 4) holds all particles but the beam."""

    def beam() -> Part:
        if column := table.find("beam"):
            return Packed(column)
        if part := named_part(table, "beam", "columns.beam"):
            return part
        raise table.no_column("beam", "columns.beam")

    return Layout("arrays", lambda place: Packed(final, place), beam)


def _amptools(table: Table) -> Layout:
    """The layout of AmpTools' kin tree."""

    def vector(group: str, entry: int | None) -> Part:
        energy, *momentum = (
            of_column(table.need(f"{name}_{group}", "a kin tree"), "columns", entry)
            for name in ("E", "Px", "Py", "Pz")
        )
        return Components(momentum, energy)

    return Layout(
        "amptools", lambda place: vector("FinalState", place), lambda: vector("Beam", None)
    )


def _rootpwa(table: Table) -> Layout:
    """The layout of ROOTPWA's tree, which has momenta and no energies."""

    def vector(group: str, entry: int) -> Part:
        columns = [table.need(f"{group}KinMomenta.f{axis}", "a ROOTPWA tree") for axis in "XYZ"]
        return Components([of_column(column, "columns", entry) for column in columns])

    return Layout("rootpwa", lambda place: vector("decay", place), lambda: vector("prod", 0))


def default_places(
    file: EventFile, particles: Particles, layout: Layout, chunk: Chunk
) -> Sequence[int]:
    """The places of the final state, counted from 0, where the config does not give them."""
    count = layout.count(chunk)
    wanted = len(particles.names)
    if layout.name == "tfpwa":
        return range(count - wanted, count)
    if layout.name == "amptools" and count >= wanted:
        return _by_mass(file, particles, listed_masses(file, layout, chunk))
    if count == wanted:
        return range(count)
    if layout.name == "arrays":
        shape = regular_array(chunk, layout.particle(0).columns[0]).shape
        found = ", ".join(map(str, ("n", *shape[1:])))
        raise file.error(f"final has the shape ({found}), but needs (n, {wanted}, 4).")
    raise file.error(f"has {count} decay particles, and the reaction {wanted}. Check both.")


def listed_masses(file: EventFile, layout: Layout, chunk: Chunk) -> Floats:
    """The median mass in GeV at each place, with the sign of its square."""
    sample = chunk.take(slice(_LOOKED_AT))
    vectors = [layout.particle(place).read(sample) for place in range(layout.count(chunk))]
    squares = np.array([np.median(METRIC @ vector**2) for vector in vectors])
    return np.sign(squares) * np.sqrt(np.abs(squares)) * TO_GEV[file.units]


def masses_agree(found: Floats, wanted: Sequence[float]) -> bool:
    """Whether measured masses in GeV, which may be negative, could be the wanted ones."""
    squares = np.square(wanted)
    return bool((np.abs(found * np.abs(found) - squares) <= mass_square_tolerance(squares)).all())


def _by_mass(file: EventFile, particles: Particles, masses: Floats) -> Sequence[int]:
    """The places with the masses nearest to the wanted ones. Equal masses keep their order."""
    from scipy.optimize import linear_sum_assignment

    wanted = np.array(particles.masses)
    distance = np.abs(wanted[:, None] - masses)
    _, places = linear_sum_assignment(distance**2)
    alike = np.abs(wanted[:, None] - wanted) < _SAME_MASS
    for group in alike:
        places[group] = np.sort(places[group])

    names = np.array(particles.names)
    reordered = (np.diff(places) < 0).any()
    guessed = reordered and (alike & (names[:, None] != names)).any()
    recoil = np.delete(masses, places)
    rivals = np.abs(recoil[:, None] - masses[places]) < _SAME_MASS
    recoil_is_meson = len(recoil) > 1 and recoil.max() < _LIGHTEST_BARYON
    is_unclear = guessed or rivals.any() or recoil_is_meson
    if masses_agree(masses[places], particles.masses) and not is_unclear:
        return places.tolist()
    if not len(recoil):
        return range(len(masses))  # the check of the masses says what is wrong
    raise UnclearRecoil(
        f"{file.path}: its particles have the masses {_listed(masses)} GeV, which do not single "
        f"out a final state of {_listed(wanted)} GeV. Check reaction.final_state and units, or "
        'pick the places, as in columns.final = [2, 3] or ["2 + 3", "4 + 5"].'
    )


def _listed(masses: Floats) -> str:
    return ", ".join(f"{abs(mass):.3f}" for mass in masses)
