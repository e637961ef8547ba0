"""TTrees and RNTuples in ROOT files, through uproot."""

import lzma
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from argand.datasets.formats.table import Chunk, Column, EmptyFile, Jagged, Table, numbered
from argand.errors import DataError, suggest

_TREES = "TTree", "TNtuple", "TNtupleD", "RNTuple"
_MOST_QUOTED = 120  # characters of uproot's error in a message
_INNER_MEMBERS = "fP", "fCoordinates"  # of ROOT's four-vectors: K.fX is short for K.fP.fX


@dataclass(frozen=True)
class _Leaf:
    """A branch, and the way to a member of the object or leaf list that it holds."""

    branch: str
    members: tuple[str, ...] = ()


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
        reason = " ".join(str(error).split())[:_MOST_QUOTED]
        raise DataError(
            f"{path}: this is no complete ROOT file ({reason}). Copy it again."
        ) from None


def open_tree(path: Path, name: str | None) -> Table:
    """The table of the tree with this name, or of the file's only tree."""
    with open_root(path) as folder:
        name = _tree_name(path, folder, name)
        tree = folder[name]
        if not tree.num_entries:
            _require_whole(path, folder)
            raise EmptyFile(f'{path}: its tree "{name}" has no rows.')
        leaves = {".".join([leaf.branch, *leaf.members]): leaf for leaf in _leaves(tree)}
    return Table(path, _names(leaves), partial(_chunks, path, name, leaves))


def _require_whole(path: Path, folder: Any) -> None:
    """Refuse a file that was cut short or never closed, and so only seems to be empty."""
    if folder.file.fEND > path.stat().st_size or not folder.fSeekKeys:
        raise DataError(
            f"{path}: this is no complete ROOT file. Was it closed when it was written? "
            "Copy or write it again."
        )


def _tree_name(path: Path, folder: Any, name: str | None) -> str:
    """The `name` if the file has such a tree, or with none given that of its only tree."""
    classes = folder.classnames(cycle=False)
    trees = [key for key, kind in classes.items() if kind.split("::")[-1] in _TREES]
    if name in trees:
        return str(name)
    if not trees:
        _require_whole(path, folder)
        raise EmptyFile(f"{path}: holds no TTree and no RNTuple.")
    if name:
        _require_whole(path, folder)
        raise EmptyFile(f'{path}: has no tree "{name}". {suggest(name, trees)}')
    if len(trees) > 1:
        raise DataError(f"{path}: name one of its trees with tree = …. {suggest('', trees)}")
    return str(trees[0])


def _leaves(tree: Any) -> Iterator[_Leaf]:
    """Each number in the branches that have no branches below them."""
    keys = list(tree.keys())
    parents = {key.rpartition("/")[0] for key in keys}
    for key in keys:
        if key in parents:
            continue
        for members in _members(tree[key]):
            yield _Leaf(key, members)


def _class_name(branch: Any) -> str:
    """The C++ type of a TTree's branch that holds objects, and else nothing."""
    holds_objects = getattr(branch, "classname", "") in ("TBranchElement", "TBranchObject")
    return str(branch.typename) if holds_objects else ""


def _members(branch: Any) -> list[tuple[str, ...]]:
    """The way to each number in a leaf list or a vector, as far as uproot can read it."""

    def below(array: Any, place: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if not array.fields:
            yield place
        for field in array.fields:
            yield from below(array[field], (*place, field))

    is_leaf_list = hasattr(branch, "member") and len(branch.member("fLeaves")) > 1
    with suppress(*_layout_errors()):
        if is_leaf_list or "Vector" in _class_name(branch):
            return list(below(branch.array(entry_stop=1), ()))
    return [()]


def _layout_errors() -> tuple[type[Exception], ...]:
    """What uproot raises for a branch whose objects it cannot read."""
    import uproot
    from uproot.interpretation.identify import UnknownInterpretation

    return ValueError, NotImplementedError, UnknownInterpretation, uproot.DeserializationError


def dotted_name(key: str) -> list[str]:
    """The parts of a branch's name, without those that ROOT repeats: K/fP/fP.fX is K, fP, fX."""
    name: list[str] = []
    for level in key.split("/"):
        parts = [part for part in level.split(".") if part]
        overlaps = [n for n in range(1, len(parts) + 1) if name[-n:] == parts[:n]]
        repeated = max(overlaps, default=0)
        name += parts[repeated:]
    return name


def _names(leaves: dict[str, _Leaf]) -> dict[str, str]:
    """Each column under its own name, and under the dotted and short ones that are its alone."""
    others = []
    for column in leaves:
        parts = dotted_name(column)
        short = [part for part in parts if part not in _INNER_MEMBERS]
        spellings = {".".join(parts), ".".join(short), column.rpartition("/")[2]}
        others += [(name, column) for name in sorted(spellings - {""})]
    uses = Counter(name for name, _ in others)
    names = {name: column for name, column in others if uses[name] == 1}
    return names | {column: column for column in leaves}


def _chunks(
    path: Path, tree_name: str, leaves: dict[str, _Leaf], names: Sequence[str], size: int
) -> Iterator[Chunk]:
    """The named columns of a tree, `size` rows at a time."""
    wanted = {name: leaves[name] for name in names}
    with open_root(path) as folder:
        tree = folder[tree_name]
        starts = range(0, tree.num_entries, size)
        parts = (_part(path, tree, wanted, start, start + size) for start in starts)
        yield from numbered(path, parts)


def _part(
    path: Path, tree: Any, leaves: dict[str, _Leaf], start: int, stop: int
) -> dict[str, Column]:
    """The columns in the rows from `start` up to `stop`. Each branch is read once."""
    stop = min(stop, tree.num_entries)
    keys = {leaf.branch for leaf in leaves.values()}
    arrays = {key: _array(path, tree[key], start, stop) for key in keys}
    columns = {}
    for name, leaf in leaves.items():
        array = arrays[leaf.branch]
        for member in leaf.members:
            array = array[member]
        columns[name] = _column(array)
    return columns


def _array(path: Path, branch: Any, start: int, stop: int) -> Any:
    """The awkward array of a branch in the rows from `start` up to `stop`."""
    try:
        return branch.array(entry_start=start, entry_stop=stop)
    except _layout_errors():
        if not _class_name(branch) or branch.file.fEND > path.stat().st_size:
            raise
        raise unsupported(path, f'the branch "{branch.name}" holds {branch.typename}') from None


def unsupported(path: Path, layout: str) -> DataError:
    """The error for a sound file whose objects uproot cannot read."""
    return DataError(
        f"{path}: its layout is unsupported: {layout}, which only ROOT can read. "
        "Write the numbers to a flat tree with ROOT, or write the tree again with split branches."
    )


def _column(array: Any) -> Any:
    """An awkward array as a `Column`."""
    import awkward

    kind = array.type.content
    if isinstance(kind, awkward.types.ListType) and array.ndim > 1:
        counts = awkward.to_numpy(awkward.num(array))
        return Jagged.of(_column(awkward.flatten(array)), counts)
    if array.fields or isinstance(kind, awkward.types.ListType | awkward.types.UnionType):
        return np.empty(len(array), object)  # refused by whatever asks for its numbers
    return awkward.to_numpy(array)
