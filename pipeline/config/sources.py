"""From the event tables of a config to their files, and to what identifies those."""

import glob
import logging
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from argand.config.common import Source
from argand.config.load import Analysis, dotted
from argand.datasets.files import digest, fingerprint
from argand.datasets.formats.opening import why_empty
from argand.datasets.formats.request import EventFile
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
    """The first file, or pattern, of the data."""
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


def _friends(
    analysis: Analysis, source: Source, groups: list[list[Path]], key: str
) -> dict[Path, EventFile]:
    """The friend of each file. Two lists of one length are paired entry by entry."""
    friend = source.friend
    if friend is None:
        return {}
    key = f"{key}.friend"
    if friend.path:
        others = [_expand(analysis, pattern, key) for pattern in friend.path]
        file_format = friend.format
    else:  # the friend is another tree of the same file
        others = groups
        file_format = friend.format or source.format
    if len(others) != len(groups):
        groups = [sorted(chain(*groups))]
        others = [sorted(chain(*others))]
    friends = {}
    for paths, partners in zip(groups, others, strict=True):
        if len(paths) != len(partners):
            counts = f"names {len(partners)} files, and path {len(paths)}."
            raise analysis.error(key, f"{counts} Give each file one friend.")
        for path, partner in zip(paths, partners, strict=True):
            friends[path] = EventFile(partner, format=file_format, tree=friend.tree, key=key)
    return friends


def source_files(analysis: Analysis, source: Source, key: str) -> list[EventFile]:
    """The files of any sample, with globs expanded in sorted order. Some may be empty."""
    remedy = '"argand simulate" writes it.' if getattr(analysis.config, "simulate", None) else ""
    groups = [_expand(analysis, pattern, key, remedy) for pattern in source.path]
    paths = list(chain(*groups))
    if len({path.resolve() for path in paths}) < len(paths):
        raise analysis.error(key, "names a file twice, which would count its events twice.")
    options = source.model_dump(exclude={"path", "friend"}, exclude_none=True)
    if source.weight_file:
        if len(paths) > 1:
            raise analysis.error(
                f"{key}.weight_file", "goes with one event file. Join the files, or use friend."
            )
        options["weight_file"] = analysis.existing(source.weight_file, f"{key}.weight_file")
    friends = _friends(analysis, source, groups, key)
    files = [EventFile(path, **options, friend=friends.get(path), key=key) for path in paths]
    if all(map(why_empty, files)):
        raise DataError(
            f"{why_empty(files[0])} So {key} has no events. Mend it, or write the files again."
        )
    return files


def describe_file(analysis: Analysis, file: EventFile) -> dict[str, Any]:
    """All that decides which events a file gives. Its name and place do not."""
    options = {
        key: value
        for key, value in vars(file).items()
        if key not in ("path", "key") and value is not None
    }
    if file.weight is False:  # which would compare equal to a weight of 0
        options["weight"] = {"none": True}
    if file.weight_file:
        options["weight_file"] = fingerprint(file.weight_file, analysis.event_cache)
    if file.friend:
        options["friend"] = describe_file(analysis, file.friend)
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
