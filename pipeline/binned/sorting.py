"""Sorting the event files into cells, once."""

from pathlib import Path

import numpy as np

from argand.arrays import Floats, Ints
from argand.binned.setup import Binned, make_grid, make_reaction
from argand.cluster import Executor
from argand.datasets.cells import Grid, SortedFile, open_sorted, sort_file
from argand.datasets.files import digest, remove
from argand.datasets.formats.request import EventFile
from argand.errors import DataError
from argand.inputs import describe_events, event_files, settings_of
from argand.physics.reaction import Reaction
from argand.records import log
from argand.stage1_massindep.cell import too_many_accepted

SAMPLES = "data", "accepted", "generated"
Sorted = dict[str, list[SortedFile]]


def sample_names(analysis: Binned) -> list[str]:
    events = analysis.config.events
    return [*SAMPLES, *["background"] * bool(events and events.background)]


def _sort(shared: tuple[Reaction, Grid], item: tuple[EventFile, Path]) -> None:
    sort_file(*item, *shared)


def sort_events(analysis: Binned, executor: Executor) -> Sorted:
    """The sorted files of each sample. Only a new file or a new grid is sorted again."""
    grid, folder = make_grid(analysis), analysis.cache / "cells"
    frame = settings_of(analysis.config.reaction, exclude={"isobars"})
    binning = [frame, grid.tprime_edges.tolist(), grid.mass_edges.tolist()]
    paths = {
        sample: [folder / f"{digest([file, binning])}.f64" for file in files]
        for sample, files in describe_events(analysis, sample_names(analysis)).items()
    }
    sources = {
        path: file
        for sample in paths
        for path, file in zip(paths[sample], event_files(analysis, sample), strict=True)
    }
    for stale in folder.glob("*"):
        if stale.with_suffix(".f64") not in sources and not (
            analysis.nominal or analysis.config.variants
        ):
            remove(stale)
    missing = [(file, path) for path, file in sources.items() if open_sorted(path) is None]
    missing.sort(key=lambda item: -item[0].path.stat().st_size)
    executor.map("Sorting events", _sort, (make_reaction(analysis), grid), missing)
    result = {x: [file for file in map(open_sorted, paths[x]) if file] for x in paths}
    if any(len(result[x]) < len(paths[x]) for x in paths):
        raise DataError(f"{folder}: the workers' files are not here. Use a shared file system.")
    totals = {sample: counts.sum() for sample, counts in count_events(result).items()}
    for sample, total in totals.items():
        if not total:
            message = "no event lies inside stage1.mass and stage1.tprime. Check ranges and units."
            raise analysis.error(f"events.{sample}", message)
        if not sum_weights(result)[sample].sum() > 0:
            raise analysis.error(f"events.{sample}", "its weights sum to zero or less. Mend them.")
    inside = {x: n / (n + sum(file.outside for file in result[x])) for x, n in totals.items()}
    if inside["data"] < inside["accepted"] / 3:
        log.warning(
            "Only %.0f %% of the data lie in the cells, and %.0f %% of the accepted Monte Carlo. "
            "Check the columns.",
            100 * inside["data"],
            100 * inside["accepted"],
        )
    accepted, generated = (sum_weights(result)[x].sum() for x in ("accepted", "generated"))
    if too_many_accepted(accepted, generated, totals["generated"]):
        raise analysis.error(
            "events",
            f"{accepted:.0f} events are accepted of {generated:.0f} generated. "
            "Are the two samples swapped, or their weights on different scales?",
        )
    return result


def count_events(samples: Sorted) -> dict[str, Ints]:
    """Events in each cell, by sample."""
    return {
        name: np.sum([file.counts for file in files], axis=0) for name, files in samples.items()
    }


def sum_weights(samples: Sorted) -> dict[str, Floats]:
    """The weight in each cell, by sample."""
    return {name: np.sum([f.weights for f in files], axis=0) for name, files in samples.items()}
