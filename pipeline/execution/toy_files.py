"""The files that a simulation writes. Events that it did not write are never replaced."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from argand.config.common import Source
from argand.config.load import Analysis
from argand.config.sources import find_source, first_data, source_key
from argand.datasets.files import (
    digest,
    fingerprint,
    read_json,
    remove,
    remove_partial,
    sha256,
    write_json,
)
from argand.datasets.formats.request import EventArrays
from argand.errors import DataError


def _note(path: Path) -> Path:
    """The file beside a toy that records its checksum, settings and truth."""
    return path.with_name(f"{path.name}.simulated")


def toy_paths(
    analysis: Analysis, labels: Sequence[str], more: Mapping[str, Source] | None = None
) -> dict[str, Path]:
    """The .npz file to write for each of the `labels`, and for each config key of `more`."""
    sources = {label: (source_key(label), find_source(analysis, label)) for label in labels}
    for key, source in (more or {}).items():
        sources[key] = key, source
    paths: dict[str, Path] = {}
    for label, (key, source) in sources.items():
        name = source.path[0]
        if isinstance(name, EventArrays):
            raise analysis.error(
                key,
                "a simulation writes a file, and these events are in memory. Name an .npz file "
                "here, or fit them without simulating.",
            )
        if source != Source(path=[name]) or not name.endswith(".npz") or "*" in name:
            raise analysis.error(
                key,
                "a simulation writes one .npz file, in GeV. Remove [simulate] to fit other files.",
            )
        if analysis.resolve(name) in paths.values():
            raise analysis.error(key, "each sample needs a file of its own.")
        paths[label] = analysis.resolve(name)
    return paths


def is_simulated(analysis: Analysis, path: Path) -> bool:
    """Whether a file is one that argand simulated, unchanged."""
    return (
        path.is_file()
        and _note(path).exists()
        and read_json(_note(path)).get("sha256") == fingerprint(path, analysis.event_cache)
    )


def simulated_truth(analysis: Analysis) -> dict[str, float]:
    """The parameters that the fitted events were simulated with; none if they are not argand's."""
    if not (analysis.config.fits_events and analysis.config.event_tables):
        return {}
    path = first_data(analysis)
    if not is_simulated(analysis, path):
        return {}
    return read_json(_note(path)).get("truth", {})


def _require_replaceable(analysis: Analysis, path: Path) -> None:
    """Refuse to replace a file that is not argand's own toy."""
    if (path.exists() or path.is_symlink()) and not is_simulated(analysis, path):
        raise DataError(
            f"{path}: argand did not write these events, and will not replace them. Name "
            "another file in [events], or remove [simulate] to fit them."
        )


def must_simulate(
    analysis: Analysis, paths: dict[str, Path], settings: dict[str, Any], *, overwrite: bool
) -> bool:
    """Whether any file is missing or outdated. Refuses where that would lose something."""
    present = [path for path in paths.values() if path.exists()]
    for path in paths.values():
        _require_replaceable(analysis, path)
    key = digest(settings)
    outdated = [path for path in present if read_json(_note(path)).get("settings") != key]
    if outdated and not overwrite:
        raise DataError(
            f"{outdated[0]}: was simulated with another seed, grid or [simulate] table. Pass "
            '--overwrite to simulate again, or run "argand stage1" to fit these events.'
        )
    return bool(outdated) or len(present) < len(paths)


@contextmanager
def toy_file(
    analysis: Analysis, path: Path, settings: dict[str, Any], truth: dict[str, float]
) -> Iterator[Path]:
    """A temporary name to write to. The file takes its place only once its note is there."""
    temporary = path.with_name(f".{path.name}.new")
    remove_partial(temporary)
    try:
        yield temporary
        note = {"sha256": sha256(temporary), "settings": digest(settings)}
        _require_replaceable(analysis, path)  # a simulation can take hours
        path.unlink(missing_ok=True)
        write_json(_note(path), note | {"truth": truth})
        temporary.rename(path)
        fingerprint(path, analysis.event_cache, just_computed=note["sha256"])
    finally:
        remove(temporary)
