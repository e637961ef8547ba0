"""From the event tables of a config to their files, and to what identifies those."""

import glob
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from argand.config.common import Source
from argand.config.load import Analysis, dotted
from argand.datasets.files import digest, fingerprint
from argand.datasets.formats.opening import why_empty
from argand.datasets.formats.request import EventArrays, EventFile
from argand.datasets.samples import role_of, split_label
from argand.errors import ConfigError, DataError, suggest


def source_key(label: str) -> str:
    """The config key of "data", or of "NAME/data" in ``[samples]``."""
    if "/" in label:
        return dotted("samples", *label.split("/"))
    return f"events.{label}"


def find_source(analysis: Analysis, label: str) -> Source:
    """The config's table of the events with this label, such as "data" or "NAME/data"."""
    sample, role = split_label(label)
    table = analysis.need(analysis.config.event_tables.get(sample), "events")
    return analysis.need(getattr(table, role), source_key(label))


def first_data(analysis: Analysis) -> Path:
    """The first file, or pattern, of the data. For events in memory, no such file exists."""
    tables = analysis.need(analysis.config.event_tables or None, "events")
    return analysis.resolve(next(iter(tables.values())).data.path[0])


def event_files(
    analysis: Analysis, label: str, extra: Mapping[str, Any] | None = None
) -> list[EventFile]:
    """The files of the sample with this label. `extra` is where the reaction's extras come from."""
    source = find_source(analysis, label)
    key = source_key(label)
    of_reaction = dict(extra or {})
    of_source = source.extra or {}
    unknown = [name for name in of_source if name not in of_reaction]
    if unknown:
        hint = suggest(unknown[0], of_reaction) if of_reaction else ""
        raise analysis.error(f"{key}.extra", f'this reaction reads no "{unknown[0]}". {hint}')
    extras = of_reaction | of_source
    return source_files(analysis, source.model_copy(update={"extra": extras or None}), key)


def _expand(analysis: Analysis, pattern: str, key: str, remedy: str = "") -> list[Path]:
    """The file at this path, or else those that it matches as a glob, in sorted order."""
    whole = Path(glob.escape(str(analysis.path.parent))) / Path(pattern).expanduser()
    if not analysis.resolve(pattern).exists():
        matches = glob.glob(str(whole))  # noqa: PTH207
        if matches:
            return sorted(Path(match) for match in matches)
    return [analysis.existing(pattern, key, remedy)]


def _groups(
    analysis: Analysis, entries: Sequence[str], key: str, remedy: str = ""
) -> list[list[EventFile]]:
    """The files of each entry of a `path`, as yet without options. Arrays are named by the key."""
    groups = []
    for i, entry in enumerate(entries):
        if isinstance(entry, EventArrays):
            name = key if len(entries) == 1 else f"{key}[{i}]"
            groups.append([EventFile(Path(name), key=key, arrays=entry)])
        else:
            paths = _expand(analysis, entry, key, remedy)
            groups.append([EventFile(path, key=key) for path in paths])
    return groups


def _in_one_group(analysis: Analysis, groups: list[list[EventFile]], key: str) -> list[EventFile]:
    """All files, sorted by their paths. Arrays have none, and so cannot be paired in this way."""
    files = list(chain(*groups))
    if any(file.arrays for file in files):
        raise analysis.error(key, "needs as many entries as path has. Give each one friend.")
    return sorted(files, key=lambda file: file.path)


def _friends(
    analysis: Analysis, source: Source, groups: list[list[EventFile]], key: str
) -> dict[Path, EventFile]:
    """The friend of each file. Two lists of one length are paired entry by entry."""
    friend = source.friend
    if friend is None:
        return {}
    key = f"{key}.friend"
    if friend.path:
        others = _groups(analysis, friend.path, key)
        file_format = friend.format
    else:  # the friend is another tree of the same file
        others = groups
        file_format = friend.format or source.format
    if len(others) != len(groups):
        groups = [_in_one_group(analysis, groups, key)]
        others = [_in_one_group(analysis, others, key)]
    friends = {}
    for files, partners in zip(groups, others, strict=True):
        if len(files) != len(partners):
            counts = f"names {len(partners)} files, and path {len(files)}."
            raise analysis.error(key, f"{counts} Give each file one friend.")
        for file, partner in zip(files, partners, strict=True):
            friends[file.path] = replace(partner, format=file_format, tree=friend.tree, key=key)
    return friends


def _require_distinct(analysis: Analysis, files: Sequence[EventFile], key: str) -> None:
    """Refuse a file, or arrays with events, that a sample names twice."""
    paths = [file.path.resolve() for file in files if not file.arrays]
    if len(set(paths)) < len(paths):
        raise analysis.error(key, "names a file twice, which would count its events twice.")
    arrays = [file.arrays for file in files if file.arrays and file.size]
    if len(set(arrays)) < len(arrays):
        raise analysis.error(key, "has the same arrays twice. Remove one of them.")


def source_files(analysis: Analysis, source: Source, key: str) -> list[EventFile]:
    """The files of any sample, with globs expanded in sorted order. Some may be empty."""
    remedy = '"argand simulate" writes it.' if getattr(analysis.config, "simulate", None) else ""
    groups = _groups(analysis, source.path, key, remedy)
    files = list(chain(*groups))
    _require_distinct(analysis, files, key)
    options = source.model_dump(exclude={"path", "friend"}, exclude_none=True)
    if source.weight_file:
        if len(files) > 1:
            raise analysis.error(
                f"{key}.weight_file", "goes with one event file. Join the files, or use friend."
            )
        options["weight_file"] = analysis.existing(source.weight_file, f"{key}.weight_file")
    friends = _friends(analysis, source, groups, key)
    files = [replace(file, **options, friend=friends.get(file.path)) for file in files]
    if all(map(why_empty, files)):
        remedy = "Mend it." if files[0].arrays else "Mend it, or write the files again."
        raise DataError(f"{why_empty(files[0])} So {key} has no events. {remedy}")
    return files


def describe_file(analysis: Analysis, file: EventFile) -> dict[str, Any]:
    """All that decides which events a file gives. Its name and place do not."""
    options = {
        key: value
        for key, value in vars(file).items()
        if key not in ("path", "key", "arrays") and value is not None
    }
    if file.weight is False:  # which would compare equal to a weight of 0
        options["weight"] = {"none": True}
    if file.weight_file:
        options["weight_file"] = fingerprint(file.weight_file, analysis.event_cache)
    if file.friend:
        options["friend"] = describe_file(analysis, file.friend)
    if file.arrays:
        return options | {"sha256": file.arrays.sha256}
    return options | {"sha256": fingerprint(file.path, analysis.event_cache)}


def describe_events(
    analysis: Analysis,
    samples: Sequence[str],
    *,
    may_be_gone: bool = False,
    extras: Mapping[str, Any] | None = None,
) -> dict[str, list[dict[str, Any]]]:
    """The fingerprints of each sample's files.

    With `may_be_gone`, a sample whose files were deleted after the fit is left out with a warning.
    """
    files: dict[str, list[EventFile]] = {}
    for sample in samples:
        try:
            files[sample] = event_files(analysis, sample, (extras or {}).get(sample))
        except ConfigError as error:
            if not may_be_gone:
                raise
            logging.getLogger("argand").warning("Not compared with the stored fit: %s", error)
    found = {sample: [describe_file(analysis, file) for file in files[sample]] for sample in files}
    _require_no_copies(analysis, files, found)
    return found


def _require_no_copies(
    analysis: Analysis,
    files: Mapping[str, list[EventFile]],
    descriptions: Mapping[str, list[dict[str, Any]]],
) -> None:
    """Refuse events that a sample has twice, or shares with the data. Empty files are all alike."""
    digests = {sample: list(map(digest, descriptions[sample])) for sample in files}
    for sample in files:
        others = [other for other in files if role_of(other) == "data" and other != sample]
        for file, name in zip(files[sample], digests[sample], strict=True):
            twice = digests[sample].count(name) > 1
            sharing = [other for other in others if name in digests[other]]
            if not (twice or sharing) or why_empty(file):
                continue
            if twice:
                message = "two of its files are identical. Remove one."
            else:
                message = f"holds the same events as {source_key(sharing[0])}. Mend the path."
            raise analysis.error(source_key(sample), message)
