"""Sorting the event files into cells, once."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from argand.analyses.binned.build import make_grid
from argand.analyses.binned.monte_carlo import phase_space_of, require_monte_carlo, table_key
from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.analyses.binned.trees import require_sideband_choice
from argand.arrays import Hashes
from argand.config.common import Source
from argand.config.plugins import plugin_settings
from argand.config.settings import settings_of
from argand.config.sources import (
    describe_events,
    event_files,
    find_source,
    source_files,
    source_key,
)
from argand.datasets.cell_masses import has_masses, write_masses
from argand.datasets.cells import (
    SortedFile,
    has_checksums,
    open_sorted,
    read_ids,
    remove_others,
)
from argand.datasets.event_checks import former_kinematics, particles_of
from argand.datasets.files import digest
from argand.datasets.formats.former import former_misreadings
from argand.datasets.formats.identity import why_ids_are_no_events
from argand.datasets.formats.request import EventFile
from argand.datasets.grid import Grid
from argand.datasets.samples import SAMPLES, labelled, role_of
from argand.errors import ArgandError, DataError
from argand.execution.cell_tasks import sort_on_worker
from argand.execution.executor import Executor
from argand.execution.stored import log
from argand.physics.reaction import Reaction
from argand.physics.trees.reaction import DecayTree
from argand.stage1_massindep.cell import too_many_accepted
from argand.stage1_massindep.cell_events import Sorted

_SUSPICIOUS_RATIO = 3  # between the parts of the accepted events and of the data in the cells


def sample_extras(analysis: Binned) -> dict[str, dict[str, Any]]:
    """The label of every sample that is read from files, with the sources of its extras."""
    drawn = phase_space_of(analysis).samples
    extras = {}
    for name, table in analysis.need(analysis.config.event_tables or None, "events").items():
        roles = ["data"] if name in drawn else list(SAMPLES)
        if table.background:
            roles.append("background")
        for role in roles:
            _refuse_dalitz_keys(analysis, labelled(name, role), getattr(table, role))
            extras[labelled(name, role)] = extra_sources(analysis, name)
    return extras


def _refuse_dalitz_keys(analysis: Binned, label: str, source: Source | None) -> None:
    if source is None:
        return
    message = "is for Dalitz plots, whose parent has one mass. Remove it from a binned analysis."
    if source.constrain_mass:
        raise analysis.error(f"{source_key(label)}.constrain_mass", message)
    if source.columns and source.columns.parent_mass:
        raise analysis.error(f"{source_key(label)}.columns.parent_mass", message)


def describe_samples(analysis: Binned, *, may_be_gone: bool = False) -> dict[str, Any]:
    """The fingerprints of the files of each sample."""
    extras = sample_extras(analysis)
    if not may_be_gone:
        require_monte_carlo(analysis)
    return describe_events(analysis, list(extras), may_be_gone=may_be_gone, extras=extras)


def _former_faults(analysis: Binned, file: EventFile, reaction: Reaction) -> list[str]:
    """A phrase for each way in which an earlier release got the events of this file wrong."""
    bins_tprime = analysis.need(analysis.config.stage1, "stage1").tprime is not None
    faults = former_misreadings(file, particles_of(reaction))
    return faults + former_kinematics(file, reaction, bins_tprime=bins_tprime)


def _sort_missing(
    analysis: Binned, executor: Executor, sources: dict[Path, EventFile], generated: set[Path]
) -> None:
    """Sort the files whose sorted events are not there and whole, and say why if some were.

    Those of `generated` Monte Carlo also need histograms, which they lack if they had another role.
    """
    reaction = make_reaction(analysis)
    missing = []
    for path, file in sources.items():
        found = open_sorted(file, path)
        if not found or (path in generated and not found.has_histograms):
            missing.append((file, path))
        if not found and has_checksums(path):
            log.warning("%s is sorted again, because its cache %s is damaged.", file.path, path)
    missing.sort(key=lambda item: -item[0].size)
    unchecked = {path for _, path in missing if path.exists() and not has_checksums(path)}
    if unchecked:
        log.info("The cache has no checksums yet, so it is compared with the event files once.")
    shared = reaction, make_grid(analysis), generated
    stayed = executor.map("Sorting events", sort_on_worker, shared, missing)
    for (file, path), was_right in zip(missing, stayed, strict=True):
        if path in unchecked and not was_right:
            reason = f"its cache {path} was damaged"
            faults = _former_faults(analysis, file, reaction)
            if faults:
                reason = f"an earlier release misread it: {'; '.join(faults)}"
            log.warning("%s is sorted again, because %s.", file.path, reason)


def misreadings(analysis: Binned) -> list[str]:
    """What an earlier release misread in the event files that still exist, as "FILE: phrase"."""
    reaction = make_reaction(analysis)
    faults = []
    for label, extras in sample_extras(analysis).items():
        for file in _remaining_files(analysis, label, extras):
            for fault in _former_faults(analysis, file, reaction):
                faults.append(f"{file.path}: {fault}")
    return list(dict.fromkeys(faults))


def _remaining_files(analysis: Binned, label: str, extras: dict[str, Any]) -> list[EventFile]:
    """The files of a sample that still exist. A path whose files are gone is passed over."""
    source = find_source(analysis, label)
    extra = extras | (source.extra or {})
    files = []
    for pattern in source.path:
        part = source.model_copy(update={"path": [pattern], "friend": None, "extra": extra or None})
        with suppress(ArgandError):
            files += source_files(analysis, part, source_key(label))
    return files


def _cache_paths(analysis: Binned, folder: Path) -> dict[str, list[Path]]:
    """For each sample, where each of its files lies once it is sorted.

    The name is a hash of the file's content, the reaction and the grid.
    """
    grid = make_grid(analysis)
    reaction = settings_of(analysis.config.reaction, exclude={"isobars"})
    made = make_reaction(analysis)
    if isinstance(made, DecayTree):  # only narrow isobars change what is kept of the events
        reaction["narrow"] = [[isobar.mass, *isobar.places] for isobar in made.model.narrow]
    else:
        reaction |= plugin_settings(analysis, shapes=False)
    binning = [reaction, grid.tprime_edges.tolist(), grid.mass_edges.tolist()]
    return {
        label: [folder / f"{digest([file, binning])}.f64" for file in files]
        for label, files in describe_samples(analysis).items()
    }


def sort_events(analysis: Binned, executor: Executor) -> Sorted:
    """The sorted files of each sample. Only a new file, a new grid or damage is sorted again."""
    folder = analysis.event_cache / "cells"
    paths = _cache_paths(analysis, folder)
    extras = sample_extras(analysis)
    files = {label: event_files(analysis, label, extras[label]) for label in paths}
    sources: dict[Path, EventFile] = {}
    for label in paths:
        sources.update(zip(paths[label], files[label], strict=True))
    if not analysis.shares_cache:
        remove_others(folder, sources)
    generated = {path for x in paths if role_of(x) == "generated" for path in paths[x]}
    _sort_missing(analysis, executor, sources, generated)

    result = {}
    for label in paths:
        opened = map(open_sorted, files[label], paths[label])
        result[label] = [file for file in opened if file]
        if len(result[label]) < len(paths[label]):
            raise DataError(f"{folder}: the workers' files are not here. Use a shared file system.")
    widths = {file.columns for own in result.values() for file in own if file.columns != 0}
    if len(widths) > 1:
        raise analysis.error("events", "the files' amplitudes differ in their shape. Mend them.")
    for name in analysis.config.event_tables:
        _require_plausible(analysis, name, result)
    reaction = make_reaction(analysis)
    if isinstance(reaction, DecayTree):
        require_sideband_choice(analysis, reaction.model, result)
    return result


def _write_masses(shared: tuple[Reaction, Grid], item: tuple[EventFile, SortedFile]) -> None:
    write_masses(*item, *shared)


def add_masses(analysis: Binned, samples: Sorted, executor: Executor) -> None:
    """Give the sorted events their masses, which stage 1 does not keep. Its rows stay untouched."""
    extras = sample_extras(analysis)
    missing = {}
    for label, sorted_files in samples.items():
        files = event_files(analysis, label, extras[label])
        for file, rows in zip(files, sorted_files, strict=True):
            if not has_masses(rows):
                missing[rows.path] = file, rows
    shared = make_reaction(analysis), make_grid(analysis)
    executor.map("Reading masses", _write_masses, shared, list(missing.values()))


def _ids_of_fullest_cell(files: list[SortedFile]) -> Hashes:
    """The event id of each row in the fullest cell; none if the files have no ids."""
    fullest = int(np.argmax(sum(file.counts for file in files)))
    ids = [read_ids(file.slices(fullest)) for file in files if file.has_ids]
    return np.concatenate([np.empty(0, np.uint64), *ids])


def _require_plausible(analysis: Binned, name: str, samples: Sorted) -> None:
    """Refuse a sample whose events, weights or ids cannot be right."""
    counts = {}
    weights = {}
    inside = {}  # the part of the events that lies in the cells
    for role in (*SAMPLES, "background"):
        label = labelled(name, role)
        if label not in samples:
            continue
        files = samples[label]
        key = source_key(label)
        counts[role] = sum(file.counts.sum() for file in files)
        weights[role] = sum(file.weights.sum() for file in files)
        outside = sum(file.outside for file in files)
        inside[role] = counts[role] / max(counts[role] + outside, 1)
        if not counts[role]:
            message = "no event lies inside stage1.mass and stage1.tprime. Check ranges and units."
            raise analysis.error(key, message)
        if not weights[role] > 0:
            raise analysis.error(key, "its weights sum to zero or less. Mend them.")
        if reason := why_ids_are_no_events(_ids_of_fullest_cell(files)):
            raise analysis.error(f"{key}.event_id", f"in the fullest cell, {reason}")
    if "accepted" not in counts:
        return
    if inside["data"] < inside["accepted"] / _SUSPICIOUS_RATIO:
        log.warning(
            "Only %.0f %% of the data lie in the cells, and %.0f %% of the accepted Monte Carlo. "
            "Check the columns.",
            100 * inside["data"],
            100 * inside["accepted"],
        )
    if too_many_accepted(weights["accepted"], weights["generated"], counts["generated"]):
        raise analysis.error(
            table_key(name),
            f"{weights['accepted']:.0f} events are accepted of {weights['generated']:.0f} "
            "generated. Are the two samples swapped, or their weights on different scales?",
        )
