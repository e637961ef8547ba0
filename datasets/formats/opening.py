"""From a source's keys to the table of its file, joined with that of any friend."""

import re
from collections.abc import Iterator
from dataclasses import replace

from argand.datasets.formats import text
from argand.datasets.formats.delimited import open_delimited
from argand.datasets.formats.friends import with_friend
from argand.datasets.formats.numpy_files import open_arrays, open_numpy
from argand.datasets.formats.parquet import open_parquet
from argand.datasets.formats.request import EventFile, Particles
from argand.datasets.formats.root import open_tree
from argand.datasets.formats.table import EmptyFile, Table
from argand.errors import DataError

TEXT_KINDS = "csv", "evt", "tfpwa", "goofit"
_BY_SUFFIX = {
    ".npz": "npz",
    ".npy": "npz",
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
_USUAL_WORDS = {"m12", "m13", "m23", "px", "py", "pz", "weight"}
_ANY_PARTICLES = Particles(["pi+"], [0.0])


def file_kind(file: EventFile) -> str:
    """Which reader opens the file. Some formats name its columns rather than a kind of file."""
    if file.arrays:
        return "arrays"
    by_suffix = _BY_SUFFIX.get(file.path.suffix.lower())
    if file.format == "goofit":
        if by_suffix in ("root", "parquet", "npz"):
            return by_suffix
        return "goofit" if text.goofit_header(file.path) else "csv"
    if file.format == "tfpwa" and by_suffix == "npz":
        return "npz"
    if file.format not in (None, "laura"):
        return _ALIASES.get(str(file.format), str(file.format))
    if by_suffix is None:
        raise file.error(
            'its suffix does not tell the format. Give one, as in {path = …, format = "csv"}.'
        )
    return by_suffix


def open_table(file: EventFile, particles: Particles) -> Table:
    """The columns of the file and its friend. `EmptyFile` is raised if they have no rows."""
    hints = _hints(file)
    if file.friend is None:
        return _open(file, particles, hints)
    friend = file.friend
    if file_kind(friend) == "tfpwa":  # a friend has columns, whatever its suffix
        friend = replace(friend, format="csv")
    _require_both_or_neither_empty(file, friend)
    return with_friend(_open(file, particles, hints), _open(friend, Particles([], []), hints))


def _require_both_or_neither_empty(file: EventFile, friend: EventFile) -> None:
    """Refuse a file and its friend if only one of them has rows."""
    own_reason = why_empty(file)
    friends_reason = why_empty(friend)
    if own_reason and not friends_reason:
        raise DataError(f"{own_reason} But {friend.path.name}, which is paired with it, has rows.")
    if friends_reason and not own_reason:
        raise DataError(
            f"{friends_reason} But {file.path.name}, which is paired with it, has rows."
        )


def why_empty(file: EventFile) -> str | None:
    """A sentence that names the file, if it is whole and has no events."""
    try:
        _open(file, _ANY_PARTICLES, _hints(file))
    except EmptyFile as reason:
        return str(reason)
    except DataError:
        pass  # reading the events will say what is wrong
    return None


def _require_filled_file(file: EventFile) -> None:
    """Refuse a path that is no file, or one of zero bytes."""
    if not file.path.is_file():
        raise file.error("is no file. For the files of a folder, write a glob like run/*.root.")
    if not file.size:
        raise EmptyFile(f"{file.path}: is empty.")


def _open(file: EventFile, particles: Particles, hints: set[str]) -> Table:
    """The table of one file, from the reader of its kind."""
    if not file.arrays:
        _require_filled_file(file)
    kind = file_kind(file)
    if file.tree and kind != "root":
        raise file.error(f'the format "{kind}" has no use for this tree. Remove the key.')
    if kind in TEXT_KINDS:
        text.require_whole_text(file.path)
    listed = len(particles.names)
    if particles.beam is not None:
        listed += 1
    if file.arrays:
        return open_arrays(file.path, file.arrays, listed)
    match kind:
        case "root":
            return open_tree(file.path, file.tree)
        case "parquet":
            return open_parquet(file.path)
        case "npz":
            return open_numpy(file.path, listed)
        case "csv":
            return open_delimited(file.path, hints)
        case "evt":
            return text.open_evt(file.path, particles)
        case "tfpwa":
            return text.open_tfpwa(file.path, listed)
    table = text.open_goofit(file.path)
    if not particles.dalitz:
        raise file.error(
            "GooFit's files hold Dalitz variables, and this reaction needs four-vectors."
        )
    return table


def _hints(file: EventFile) -> set[str]:
    """Words that tell the header of a text table from a title."""
    options = [file.columns, file.weight, file.cut, file.event_id, file.extra]
    written = " ".join([*_strings(options), *(file.select or {})])
    return _USUAL_WORDS | set(re.findall(r"[^\W\d]\w*", written.lower()))


def _strings(value: object) -> Iterator[str]:
    """All strings in a nested value of the config."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from _strings(entry)
