"""The sums over a cell's Monte Carlo, kept in a file for later fits of all or some of its waves.

They depend on neither the data, the ranks nor the starts. A file's name follows from all that they
do depend on. It holds that name, the checksums of a zip archive, and a few amplitudes, which show a
change in any formula. One that fails any of these is made again.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from argand.arrays import Complexes
from argand.datasets.files import digest, replacing
from argand.datasets.samples import MONTE_CARLO, labelled
from argand.stage1_massindep.cell_events import Parts, Sorted
from argand.stage1_massindep.preparation import Cell, Sums, integrate

_PROBED_EVENTS = 16
_ROUNDING = 1e-7  # of an amplitude, which is a sum of terms that may nearly cancel
_FILE = re.compile(r"(?P<source>[0-9a-f]{16})-\d+\.npz")
_UNREADABLE = OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError, RuntimeError


@dataclass(frozen=True)
class KeptIntegrals:
    """Their folder, and a name for the settings on which they depend besides the event files.

    The samples that are `drawn` have phase space for their Monte Carlo, which follows the data.
    """

    folder: Path
    settings: str
    drawn: Sequence[str]

    def source(self, sample: str, files: Parts | Sorted) -> str:
        """A name for the Monte Carlo of a sample. Sorted files are named by their content."""
        labels = [labelled(sample, role) for role in MONTE_CARLO]
        if sample in self.drawn:
            labels = sorted(files)
        names = [[file.path.name for file in files[label]] for label in labels]
        return digest([self.settings, names, [sample, labels] if sample in self.drawn else None])

    def path(self, sample: str, number: int, parts: Parts) -> Path:
        """The file of one sample in the cell with this number."""
        return self.folder / f"{self.source(sample, parts)}-{number}.npz"

    def remove_others(self, samples: Sequence[str], files: Sorted) -> None:
        """Delete the files that belong to another Monte Carlo, reaction or grid."""
        sources = {self.source(sample, files) for sample in samples}
        for path in self.folder.glob("*"):
            match = _FILE.fullmatch(path.name)
            if match and match["source"] not in sources:
                with suppress(OSError):
                    path.unlink()


def _probe(cell: Cell) -> Complexes:
    """The Ψ (wave, row and event) of the first few accepted events."""
    for psi, _ in cell.accepted():
        return psi[..., :_PROBED_EVENTS].reshape(len(psi), -1)
    return np.empty((len(cell.waves), 0), complex)


def _read(path: Path, identity: str, cell: Cell) -> tuple[Sums, Sums] | None:
    """The sums of the cell's waves, if the file has them all and is what it should be."""
    sums = []
    with suppress(*_UNREADABLE), path.open("rb") as opened, np.load(opened) as file:
        if file["identity"] != identity:
            return None
        waves = np.array([*map(file["waves"].tolist().index, cell.waves)])
        if not np.allclose(file["probe"][waves], _probe(cell), rtol=_ROUNDING, atol=0):
            return None
        with_weight = np.append(0, waves + 1)
        for role in MONTE_CARLO:
            weight, common = file[f"{role}_weights"]
            products = file[f"{role}_products"][np.ix_(waves, waves)]
            squares = file[f"{role}_squares"][np.ix_(with_weight, with_weight)]
            sums.append(Sums(products, weight, squares, None if np.isnan(common) else common))
        return sums[0], sums[1]
    return None


def _write(path: Path, identity: str, cell: Cell, sums: tuple[Sums, Sums]) -> None:
    arrays = {"identity": np.array(identity), "waves": np.array(cell.waves), "probe": _probe(cell)}
    for role, own in zip(MONTE_CARLO, sums, strict=True):
        arrays[f"{role}_weights"] = np.array([own.weight, own.common_weight], float)
        arrays[f"{role}_products"] = own.products
        arrays[f"{role}_squares"] = own.squares
    with suppress(OSError):  # another user's cache may be read-only
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]


def with_integrals(cell: Cell, path: Path, *, squares: bool) -> Cell:
    """The cell with its `sums`, which are read from `path` or else computed and put there."""
    identity = digest([path.name, squares, cell.event_numbers.generated is None])
    sums = _read(path, identity, cell)
    if sums is None:
        sums = integrate(cell, squares=squares)
        _write(path, identity, cell, sums)
    return replace(cell, sums=sums)
