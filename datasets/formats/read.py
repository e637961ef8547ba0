"""Any event file, in chunks of the native layout."""

from collections.abc import Iterator

import numpy as np

from argand.datasets.cut_flow import CutFlow
from argand.datasets.formats import flat, root, text
from argand.datasets.formats.request import CHUNK, Arrays, EventFile, Particles
from argand.datasets.npz import read_npz

_BY_SUFFIX = {
    ".npz": "npz",
    ".root": "root",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".evt": "evt",
    ".gamp": "evt",
    ".dat": "tfpwa",
}
_ALIASES = {"amptools": "root", "rootpwa": "root", "gamp": "evt"}


def _native(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    names = ["beam"] * (particles.beam is not None) + ["final"] * bool(particles.names)
    names = ["m12_sq", "m13_sq"] if particles.dalitz else names
    if file.columns:
        raise file.error("an .npz file has fixed names, and takes no columns. Remove the key.")
    weight, extra = file.weight if isinstance(file.weight, str) else "weight", file.extra_columns
    optional = [weight] if weight == file.weight else ["weights", weight]
    required = names + extra + [weight] * (weight == file.weight)
    keys = dict.fromkeys(optional, "weight") | {name: f"extra:{name}" for name in extra}
    size = CHUNK if particles.names else CHUNK // 20  # arrays of amplitudes are wide
    for arrays in read_npz(file.path, required, optional, size, may_be_complex=extra):
        yield {keys.get(name, name): x for name, x in arrays.items()}


def read_arrays(
    file: EventFile, particles: Particles, flow: CutFlow | None = None
) -> Iterator[Arrays]:
    """The chunks in the file's units, each with a `weight`. `flow` is filled as they are read."""
    chunks = _read(file, particles)
    return text.with_weight_file(file, chunks) if file.weight_file else chunks


def _read(file: EventFile, particles: Particles) -> Iterator[Arrays]:
    if not file.path.stat().st_size:
        raise file.error("is empty. Write it again, or leave it out.")
    kind = _BY_SUFFIX.get(file.path.suffix.lower())
    if file.format == "goofit":  # these two name columns, not a kind of file
        kind = (
            kind if kind in ("root", "parquet") else "goofit" if text.goofit_header(file) else "csv"
        )
    elif file.format not in (None, "laura"):
        kind = _ALIASES.get(str(file.format), file.format)
    readers = {
        "npz": _native,
        "root": root.read_root,
        "parquet": flat.read_parquet,
        "csv": flat.read_csv,
        "evt": text.read_evt,
        "tfpwa": text.read_tfpwa,
        "goofit": text.read_goofit,
    }
    if kind not in readers:
        raise file.error(
            'its suffix does not tell the format. Give one, as in {path = …, format = "csv"}.'
        )
    if kind == "goofit" and not particles.dalitz:
        raise file.error(
            "GooFit's files hold Dalitz variables, and this reaction needs four-vectors."
        )
    if kind in ("csv", "evt", "tfpwa", "goofit"):
        text.require_whole_text(file)
    if file.extra_columns and kind in ("evt", "tfpwa"):
        raise file.error(
            f'the format "{kind}" has no column "{file.extra_columns[0]}". Use another.'
        )
    unused = {
        "tree": file.tree and kind != "root",
        "select": file.select and kind not in ("root", "parquet", "csv"),
        "columns": file.columns and kind in ("evt", "goofit"),
        "weight": isinstance(file.weight, str) and kind in ("evt", "tfpwa", "goofit"),
    }
    for key in (key for key, given in unused.items() if given):
        raise file.error(f'the format "{kind}" has no use for this {key}. Remove the key.')
    for arrays in readers[kind](file, particles):
        size = len(next(iter(arrays.values())))
        scale = file.weight if isinstance(file.weight, int | float) else 1.0
        if size:
            yield arrays | {"weight": scale * arrays.get("weight", np.ones(size))}
