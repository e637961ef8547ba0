"""From config tables to what every kind of analysis needs: files, shapes and parameters."""

import glob
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from argand.config.common import Floating, Shaped, Source
from argand.config.load import Analysis, dotted
from argand.datasets.files import digest, fingerprint
from argand.datasets.formats.opening import why_empty
from argand.datasets.formats.request import EventFile
from argand.errors import ConfigError, DataError, suggest
from argand.fitting.parameters import Parameter, Role
from argand.physics.lineshapes.registry import ANGLE_KEYS, SIGNS, Shape, shape_keys

# Parameters of the nonresonant terms float even if the config does not name them.
_FLOAT_BY_DEFAULT = {
    "b": Floating(start=0.0, scatter=[-1.0, 1.0]),
    "c0": Floating(start=2.0, scatter=[0.0, 4.0]),
    "c1": Floating(start=0.0, scatter=[-1.0, 1.0]),
    "c2": Floating(start=0.0, scatter=[-1.0, 1.0]),
}


def labelled(sample: str, name: str) -> str:
    """``sample/name``, or the bare name where there is only ``[events]``."""
    return f"{sample}/{name}" if sample else name


def source_key(label: str) -> str:
    """The config key of "data", or of "NAME/data" in ``[samples]``."""
    return dotted("samples", *label.split("/")) if "/" in label else f"events.{label}"


def find_source(analysis: Analysis, label: str) -> Source:
    sample, _, role = label.rpartition("/")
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
    source, key = find_source(analysis, label), source_key(label)
    for name in (source.extra or {}).keys() - (extra := dict(extra or {})).keys():
        raise analysis.error(
            f"{key}.extra", f'this reaction reads no "{name}". {suggest(name, extra) * bool(extra)}'
        )
    return source_files(
        analysis, source.model_copy(update={"extra": extra | (source.extra or {}) or None}), key
    )


def _expand(analysis: Analysis, pattern: str, key: str, remedy: str = "") -> list[Path]:
    """The file at this path, or else those that it matches as a glob, in sorted order."""
    whole = Path(glob.escape(str(analysis.path.parent))) / Path(pattern).expanduser()
    matches = [] if analysis.resolve(pattern).exists() else glob.glob(str(whole))  # noqa: PTH207
    return sorted(map(Path, matches)) or [analysis.existing(pattern, key, remedy)]


def _friends(
    analysis: Analysis, source: Source, groups: list[list[Path]], key: str
) -> dict[Path, EventFile]:
    """The friend of each file. Two lists of one length are paired entry by entry."""
    friend, key = source.friend, f"{key}.friend"
    if friend is None:
        return {}
    others = [_expand(analysis, pattern, key) for pattern in friend.path or []] or groups
    if len(others) != len(groups):
        groups, others = [sorted(chain(*groups))], [sorted(chain(*others))]
    friends = {}
    for paths, partners in zip(groups, others, strict=True):
        if len(paths) != len(partners):
            counts = f"names {len(partners)} files, and path {len(paths)}."
            raise analysis.error(key, f"{counts} Give each file one friend.")
        for path, partner in zip(paths, partners, strict=True):
            kind = friend.format or (None if friend.path else source.format)
            friends[path] = EventFile(partner, format=kind, tree=friend.tree, key=key)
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
    """The fingerprints of each sample's files. Once events are fitted, they `may_be_gone`."""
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
        others = [
            other for other in files if other.rpartition("/")[2] == "data" and other != sample
        ]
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


def make_parameter(
    name: str, number: Floating, *, key: str = "", role: Role = "shape", angle: bool = False
) -> Parameter:
    """A parameter. If it is a line shape's `key` "mass" or "width", it gets default limits."""
    start = number.start
    limits, scatter = (-np.inf, np.inf), (start - 0.3 * abs(start), start + 0.3 * abs(start))
    if key in ("mass", "width") and not (key == "width" and start == 0 and number.fixed):
        if start <= 0:
            raise ConfigError(f"{key} must be positive.")
        limits = start / 20, start * 20
        scatter = (start - 0.08, start + 0.08) if key == "mass" else (0.6 * start, 1.5 * start)
    return Parameter(
        name,
        start,
        not number.fixed,
        _pair(number.limits) or limits,
        _pair(number.constraint),
        _pair(number.scatter) or scatter,
        role,
        angle,
    )


def _pair(values: list[float] | None) -> tuple[float, float] | None:
    return (values[0], values[1]) if values else None


def make_shape(
    shapes: Mapping[str, Shape],
    name: str,
    table: Shaped,
    shared: Mapping[str, Parameter] | None = None,
    role: Role = "shape",
) -> tuple[Shape, dict[str, Parameter]]:
    """The function that a table names, and its parameters, called ``name.key``.

    Those that are `shared` belong to another component.
    """
    if table.shape not in shapes:
        raise ConfigError(f'the shape "{table.shape}" is unknown. {suggest(table.shape, shapes)}')
    keys = shape_keys(shapes[table.shape])
    for key in [*table.numbers, *(shared := shared or {})]:
        if key not in keys:
            choices = [*keys, *type(table).model_fields]
            raise ConfigError(f'"{table.shape}" has no key "{key}". {suggest(key, choices)}')
    parameters = {}
    for key, required in keys.items():
        number = table.numbers.get(key) or (_FLOAT_BY_DEFAULT.get(key) if required else None)
        if key in shared:
            parameters[key] = shared[key]
        elif number:
            angle = key in ANGLE_KEYS.get(table.shape, ())
            parameters[key] = make_parameter(
                f"{name}.{key}", number, key=key, role=role, angle=angle
            )
        elif required:
            raise ConfigError(f'"{table.shape}" needs the key "{key}". Add it.')
    return shapes[table.shape], parameters | _with_signs(table.shape, parameters)


def _with_signs(shape: str, parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """Those of a shape's parameters that have a mirror image, each with its conventional sign."""
    marked = {}
    for signs in SIGNS.get(shape, []):
        if not any(key in parameters and parameters[key].free for key in signs):
            continue
        for key, sign in signs.items():
            partner = next((parameters[other].name for other in signs if other != key), None)
            if partner is None and parameters[key].start < 0:  # either sign is physical
                sign = -sign
            marked[key] = replace(parameters[key], sign=sign, partner=partner)
    return marked


def settings_of(table: Any, **options: Any) -> dict[str, Any]:
    """A config table as plain data, without the keys that are at their default.

    So a key that a later release adds does not make a stored result look changed.
    """
    return json.loads(table.model_dump_json(exclude_defaults=True, **options))


def differences(old: Any, new: Any, *key: str) -> Iterator[str]:
    """The dotted keys at which two sets of settings differ."""
    if isinstance(old or {}, Mapping) and isinstance(new or {}, Mapping) and (old or new):
        old, new = old or {}, new or {}
        for name in {**old, **new}:
            yield from differences(old.get(name), new.get(name), *key, name)
    elif old != new:
        yield dotted(*key)
