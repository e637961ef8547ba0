"""ROOT files, through uproot: flat TTrees and RNTuples, and the trees of AmpTools and ROOTPWA."""

import lzma
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.flat import assemble, map_columns
from argand.datasets.formats.request import (
    CHUNK,
    Arrays,
    EventFile,
    Particles,
    four_vectors,
    places,
)
from argand.errors import DataError, suggest

_KIN = "E", "Px", "Py", "Pz"


def _open_tree(file: EventFile, folder: Any) -> Any:
    classes = folder.classnames(cycle=False)
    trees = [
        name
        for name, kind in classes.items()
        if kind.split("::")[-1] in ("TTree", "TNtuple", "TNtupleD", "RNTuple")
    ]
    if not trees:
        raise file.error("holds no TTree and no RNTuple. Was it closed when it was written?")
    if file.tree not in trees and (file.tree or len(trees) > 1):
        raise file.error(f"name one of its trees with tree = …. {suggest(file.tree or '', trees)}")
    return folder[file.tree or trees[0]]


def _chunks(tree: Any, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for start in range(0, tree.num_entries, CHUNK):
        stop = min(start + CHUNK, tree.num_entries)
        yield {name: tree[name].array(entry_start=start, entry_stop=stop) for name in names}


def _regular(file: EventFile, array: Any) -> Floats:
    import awkward

    try:
        return np.asarray(awkward.to_numpy(array))
    except ValueError:
        raise file.error(
            "its events differ in their number of particles. Select one final state."
        ) from None


def _scalars(file: EventFile, tree: Any) -> dict[str, str]:
    """The branches of the weight and of the reaction's extras, by their keys in a chunk."""
    keys, wanted = list(tree.keys()), {f"extra:{name}": name for name in file.extra_columns}
    default = {x.lower(): x for x in keys if x.lower() == "weight"}
    wanted |= {"weight": file.weight} if isinstance(file.weight, str) else default
    for key, name in wanted.items():
        if name not in keys:
            use = "weight" if key == "weight" else "the reaction"
            raise file.error(f'there is no branch "{name}" for {use}. {suggest(name, keys)}')
    return wanted


def _values(file: EventFile, chunk: dict[str, Any], branches: dict[str, str]) -> Arrays:
    return {key: _regular(file, chunk[name]).astype(float) for key, name in branches.items()}


def _without_recoil(file: EventFile, particles: Particles, final: Floats) -> list[int]:
    """If there is one particle too many, it is the heavier of the first and the last."""
    count, wanted = final.shape[1], len(particles.names)
    if count < wanted or (count > wanted + 1 and not file.column("final")):
        raise file.error(f"has {count} particles, not {wanted}. Pick them with columns.final.")
    squares = np.median(final[:1000] ** 2 @ [1, -1, -1, -1], axis=0)
    first = int(count > wanted and squares[0] > squares[-1])
    return places(file, "final", range(first, first + wanted), count)


def _amptools(file: EventFile, particles: Particles, tree: Any) -> Iterator[Arrays]:
    groups = {"final": "FinalState"} | ({} if particles.beam is None else {"beam": "Beam"})
    scalars, order = _scalars(file, tree), None
    for chunk in _chunks(
        tree, [f"{x}_{group}" for group in groups.values() for x in _KIN] + list(scalars.values())
    ):
        arrays = {
            key: np.stack([_regular(file, chunk[f"{x}_{group}"]) for x in _KIN], axis=-1).astype(
                float
            )
            for key, group in groups.items()
        }
        order = order or _without_recoil(file, particles, arrays["final"])
        arrays["final"] = arrays["final"][:, order]
        yield arrays | _values(file, chunk, scalars)


def _rootpwa(file: EventFile, particles: Particles, tree: Any) -> Iterator[Arrays]:
    groups = ["decayKinMomenta", *["prodKinMomenta"] * (particles.beam is not None)]
    scalars = _scalars(file, tree)
    for chunk in _chunks(
        tree, [f"{group}.f{x}" for group in groups for x in "XYZ"] + list(scalars.values())
    ):
        decay, *production = (
            np.array([_regular(file, chunk[f"{g}.f{x}"]) for x in "XYZ"], float) for g in groups
        )
        if decay.shape[2] != len(particles.names):
            raise file.error(
                f"has {decay.shape[2]} decay particles, and the reaction {len(particles.names)}."
            )
        order = places(file, "final", range(decay.shape[2]), decay.shape[2])
        final = [
            four_vectors(file, list(decay[..., i]), mass)
            for i, mass in zip(order, particles.masses, strict=True)
        ]
        arrays = {"final": np.stack(final, axis=1)}
        if production:
            arrays["beam"] = four_vectors(file, list(production[0][..., 0]), particles.beam or 0)
        yield arrays | _values(file, chunk, scalars)


def _flat(file: EventFile, particles: Particles, tree: Any) -> Iterator[Arrays]:
    columns = map_columns(file, particles, tree.keys())
    chunks = (
        {name: _regular(file, x) for name, x in chunk.items()}
        for chunk in _chunks(tree, columns.names)
    )
    return assemble(file, particles, columns, (chunk.__getitem__ for chunk in chunks))


@contextmanager
def open_root(path: Path) -> Iterator[Any]:
    """The file's top folder. Damage that shows inside the block becomes a message."""
    import uproot

    damage = (
        OSError,
        ValueError,
        LookupError,
        struct.error,
        zlib.error,
        lzma.LZMAError,
        uproot.DeserializationError,
    )
    try:
        # An open file keeps uproot from reading the path as a URL.
        with path.open("rb") as stream, uproot.open(stream, array_cache=None) as folder:
            yield folder
    except damage as error:
        reason = " ".join(str(error).split())[:120]
        raise DataError(
            f"{path}: this is no complete ROOT file ({reason}). Copy it again."
        ) from None


def read_root(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    """The layout is recognised by its branches."""
    with open_root(file.path) as folder:
        tree = _open_tree(file, folder)
        keys = " ".join(tree.keys())
        read = (
            _amptools
            if "Px_FinalState" in keys
            else _rootpwa
            if "decayKinMomenta" in keys
            else _flat
        )
        if file.format in ("amptools", "rootpwa") and read.__name__ != f"_{file.format}":
            raise file.error(f'lacks the branches of format = "{file.format}". Remove the key.')
        if file.select and read is not _flat:
            raise file.error("select is for flat trees. Remove it.")
        yield from read(file, particles, tree)
