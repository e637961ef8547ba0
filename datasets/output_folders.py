"""Folders of tables and figures, in which argand replaces only its own, unchanged files.

A note in the folder has the SHA-256 of each file as argand wrote it.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from argand.datasets.files import read_json, sha256, temporary_beside, write_json
from argand.errors import DataError

NOTE = ".argand.json"
UNEDITED = "unedited"  # the subfolder for a new file whose place is taken by one of the user's
EARLIER = "earlier"  # the subfolder for old files of which it is unknown whether they were edited

# For a folder with no note: (the folder, the new files' SHA-256 by name) → the names of its files
# that an earlier release wrote for other results.
Superseded = Callable[[Path, Mapping[str, str]], Collection[str]]
log = logging.getLogger("argand")


def _checksum_at(path: Path) -> str | None:
    """The SHA-256 of a file, None if there is none, and "" for a link or a folder."""
    if path.is_symlink() or path.is_dir():
        return ""
    return sha256(path) if path.exists() else None


def _written(folder: Path) -> dict[str, list[str]]:
    """By name, the SHA-256 that a file of argand's may have: two, after an interruption."""
    files = read_json(folder / NOTE).get("files")
    if not isinstance(files, dict):
        return {}
    return {
        name: checksums
        for name, checksums in files.items()
        if isinstance(checksums, list) and not Path(name).anchor and ".." not in Path(name).parts
    }


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _move_to_earlier(folder: Path, names: Collection[str]) -> None:
    """Move files into a new subfolder."""
    target = folder / EARLIER
    number = 1
    while target.exists():
        number += 1
        target = folder / f"{EARLIER}-{number}"
    for name in names:
        _move(folder / name, target / name)
    log.warning(
        "%s: %d files of an earlier argand, which you may have edited, were moved here.",
        target,
        len(names),
    )


def _choose_places(
    folder: Path, checksums: Mapping[str, str], written: Mapping[str, list[str]]
) -> dict[str, str]:
    """The name of each new file by its place, which is one where it replaces none of the user's."""
    places = {}
    for name, checksum in checksums.items():
        place = name
        while _checksum_at(folder / place) not in (None, checksum, *written.get(place, [])):
            place = f"{UNEDITED}/{place}"
        places[place] = name
        if place != name:
            log.warning(
                "%s was not rewritten, since it differs from what argand wrote, so it may not show "
                "the current results. The new version is %s. Delete yours to have it rewritten.",
                folder / name,
                folder / place,
            )
    return places


def _install(folder: Path, new: Path, about: Mapping[str, str], superseded: Superseded) -> None:
    """Move the files of `new` into `folder`, and delete the unchanged ones of earlier results."""
    sources = {x.relative_to(new).as_posix(): x for x in sorted(new.rglob("*")) if x.is_file()}
    checksums = {name: sha256(path) for name, path in sources.items()}
    written = _written(folder)
    if not written:
        earlier = superseded(folder, checksums)
        if earlier:
            _move_to_earlier(folder, earlier)

    places = _choose_places(folder, checksums, written)
    current = {place: [checksums[name]] for place, name in places.items()}
    # Until all files have moved, the note accepts both the old and the new content of each.
    either = {name: [*written.get(name, []), *current.get(name, [])] for name in written | current}
    write_json(folder / NOTE, {"store": about["store"], "files": either})
    for place, name in places.items():
        _move(sources[name], folder / place)

    for name in sorted(written.keys() - current.keys()):
        content = _checksum_at(folder / name)
        if content in written[name]:
            (folder / name).unlink()
        elif content is not None:
            current[name] = written[name]
            if name not in checksums:
                log.warning("%s is of earlier results. It stays, as you changed it.", folder / name)
    write_json(folder / NOTE, {**about, "files": current})


@contextmanager
def updating(folder: Path, store: Path, state: str, superseded: Superseded) -> Iterator[Path]:
    """A new folder to write to. If the block succeeds, its files take their places in `folder`.

    `state` is a short name for the results in the `store` that they show.
    """
    owner = read_json(folder / NOTE).get("store", store.name)
    if owner != store.name and (store.parent / str(owner)).exists():
        raise DataError(f"{folder}: belongs to {owner}. Rename that folder, or set another output.")
    try:
        with temporary_beside(folder / "new") as new:
            new.mkdir()
            yield new
            _install(folder, new, {"store": store.name, "state": state}, superseded)
    except OSError as error:
        raise DataError(
            f"{folder}: cannot write here ({error.strerror or error}). The stored results are "
            "kept; mend this and rerun."
        ) from None


def shown_state(folder: Path, store: Path) -> str | None:
    """The `state` of the store at the folder's last update, if that is known."""
    note = read_json(folder / NOTE)
    return note.get("state") if note.get("store") == store.name else None
