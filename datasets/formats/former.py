"""How release 0.1.0 misread some files, so that only its results from those need a warning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from argand.datasets.amplitude_table import former_table_misreadings
from argand.datasets.events import holds_polarisation
from argand.datasets.formats.charges import UnsortedTracks
from argand.datasets.formats.expressions import of_column
from argand.datasets.formats.kinematics import Vectors, find_kinematics
from argand.datasets.formats.layouts import (
    Layout,
    UnclearRecoil,
    default_places,
    find_layout,
    listed_masses,
    masses_agree,
)
from argand.datasets.formats.opening import TEXT_KINDS, file_kind, open_table
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import CHUNK, EventFile, Particles
from argand.datasets.formats.selection import SeveralToys
from argand.datasets.formats.table import AmbiguousName, Table
from argand.datasets.formats.weights import DEFAULT_NAMES
from argand.datasets.numbers import AmbiguousNumber
from argand.errors import DataError

__all__ = ["former_misreadings", "former_table_misreadings"]

_LOOKED_AT = 1000  # events, for the masses of the listed particles
_NOW_REFUSED: dict[type, str] = {
    AmbiguousNumber: "an ambiguous comma or point was taken for a decimal mark",
    AmbiguousName: "a name that fits several columns was taken for the last of them",
    SeveralToys: "several toys were fitted as one",
    UnclearRecoil: "the recoil was guessed",
    UnsortedTracks: "the tracks were not sorted by their charge",
}


def former_misreadings(file: EventFile, particles: Particles) -> list[str]:
    """A phrase for each way in which release 0.1.0 read this file differently, without refusing.

    The file may be read once to find out.
    """
    if file.arrays:
        return []  # it read only files
    if file.cut or file.friend or file.event_id or file.weight is False or file.column("charge"):
        return []  # these keys were refused
    phrases = []
    try:
        table = open_table(file, particles)
        layout = find_layout(file, table)
        # The phrases that come before a refusal are kept.
        for phrase in _misreadings(file, particles, table, layout):
            phrases.append(phrase)
    except DataError as error:
        if type(error) in _NOW_REFUSED:
            phrases.append(_NOW_REFUSED[type(error)])
    return phrases


def _misreadings(
    file: EventFile, particles: Particles, table: Table, layout: Layout | None
) -> Iterator[str]:
    """Each phrase in turn. What is now refused raises its error."""
    is_tree_of_lists = layout is not None and layout.name in ("amptools", "rootpwa")
    if file.select and (is_tree_of_lists or file_kind(file) not in ("root", "parquet", "csv")):
        return  # select was refused there
    yield from _weights(file, table, is_tree_of_lists)
    yield from _select(file, table)
    if layout and layout.name == "amptools" and not file.column("final"):
        yield from _recoil(file, particles, table, layout)
    if is_tree_of_lists and _has_names(file):
        yield "the names in columns were ignored"
    kinematics = find_kinematics(file, particles, table)
    if isinstance(kinematics, Vectors) and not layout:
        yield from _letter_case(file, table, kinematics)

    has_charges = isinstance(kinematics, Vectors) and kinematics.watch is not None
    has_text = file_kind(file) in TEXT_KINDS or file.weight_file is not None
    if particles.has_photon_beam or has_charges or has_text or table.find("iExpt"):
        yield from _events(file, particles)


def _has_names(file: EventFile) -> bool:
    """Whether `columns` names something other than what such a tree gives anyway."""
    beam = file.column("beam")
    names_beam = isinstance(beam, str | list) and str(beam).lower() != "beam"
    return names_beam or bool(file.column("m12_sq") or file.column("m13_sq"))


def _weights(file: EventFile, table: Table, is_tree_of_lists: bool) -> Iterator[str]:
    """A phrase if the release overlooked the column that now gives the weights by default."""
    if isinstance(file.weight, str) or file.weight == 0:
        return
    columns = list(dict.fromkeys(table.names.values()))
    candidates: list[str]
    if file_kind(file) == "npz":
        candidates = [name for name in ("weights", "weight") if name in columns]
        former = candidates[-1] if candidates else None
    elif is_tree_of_lists:
        candidates = [name for name in columns if name.lower() == "weight"]
        former = candidates[-1] if candidates else None
    else:
        without_aliases = replace(table, names={column: column for column in columns})
        former = without_aliases.find(*DEFAULT_NAMES)
    now = table.find(*DEFAULT_NAMES)
    if now is None or former == now:
        return
    compared = [now, former] if former else [now]
    for chunk in table.chunks(compared, CHUNK):
        before = of_column(former, "weight").numbers(chunk) if former else 1.0
        if np.any(chunk.columns[now] != before):
            yield f'the weights in the column "{now}" were ignored'
            return


def _select(file: EventFile, table: Table) -> Iterator[str]:
    """A phrase for each entry of `select` that kept other rows when compared in float64."""
    for name, value in (file.select or {}).items():
        column = table.need(name, "select")
        condition = of_column(column, "select").equal_to(value)
        for chunk in table.chunks([column], CHUNK):
            before = np.asarray(chunk.columns[column], float) == float(value)
            if (before != condition.holds(chunk)).any():
                yield f'select compared the column "{name}" in another precision'
                break


def _recoil(file: EventFile, particles: Particles, table: Table, layout: Layout) -> Iterator[str]:
    """A phrase if the release picked other particles as the final state.

    It dropped the heavier of the first and the last particle, and kept the order.
    """
    chunk = next(table.chunks(layout.particle(0).columns, _LOOKED_AT))
    masses = listed_masses(file, layout, chunk)
    wanted = len(particles.names)
    dropped_first = len(masses) > wanted and masses[0] > masses[-1]
    first = 1 if dropped_first else 0
    former = list(range(first, first + wanted))
    if len(masses) - wanted not in (0, 1) or not masses_agree(masses[former], particles.masses):
        return
    if list(default_places(file, particles, layout, chunk)) != former:
        yield "the recoil was taken for a particle of the final state"


def _letter_case(file: EventFile, table: Table, vectors: Vectors) -> Iterator[str]:
    """A phrase if the release took another of the columns that differ in letter case alone.

    It took the last of them.
    """
    written = str(file.columns)
    columns = [column for part in vectors.parts for column in part.columns]
    for column in columns:
        exact = f"'{column}'" in written or column[-2:] in ("px", "py", "pz", "_e")
        if not exact and table.spellings(column)[-1] != column:
            yield f'the column "{table.spellings(column)[-1]}" was taken for "{column}"'
            return


def _events(file: EventFile, particles: Particles) -> Iterator[str]:
    """A phrase if the release misread a photon's px and py.

    All events are read, which raises what is now refused.
    """
    mixed_up = False
    for arrays in read_arrays(file, particles):
        if particles.has_photon_beam and not mixed_up:
            energy, pz = arrays["beam"][:, 0], arrays["beam"][:, 3]
            former = (pz == energy) | (pz == 0)
            mixed_up = bool((holds_polarisation(file, arrays["beam"]) != former).any())
            if mixed_up:
                yield "a polarisation and a momentum in the beam's px and py were mixed up"
