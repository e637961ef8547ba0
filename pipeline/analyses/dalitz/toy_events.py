"""The files of a Dalitz toy, and the tables of its config that name them."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path

import numpy as np

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.detector import map_tables, sample_names, uses_monte_carlo
from argand.analyses.dalitz.simulate import point_columns, run_simulation
from argand.analyses.toy import MONTE_CARLO_STREAM
from argand.analyses.toy_content import Content, event_table, set_fraction_column
from argand.arrays import Floats
from argand.config.common import Source
from argand.config.load import apply_override, from_content
from argand.config.sources import find_source
from argand.datasets.dalitz_events import DalitzEvents
from argand.datasets.files import digest
from argand.datasets.samples import labelled
from argand.fitting import streams
from argand.fitting.resampling import event_keys
from argand.simulation.monte_carlo import resampled_rows


def _path(folder: Path, source: Source) -> str:
    """The toy's file in place of the user's `source`. Those that are equal there are so here."""
    return str(folder / f"{digest(source.model_dump())}.npz")


def _write(
    content: Content, path: Path | str, points: Floats, columns: Mapping[str, np.ndarray]
) -> None:
    charge = content.get("cp", {}).get("charge", "")
    np.savez(path, allow_pickle=False, **point_columns(points, charge), **columns)


def write_data(
    content: Content,
    name: str,
    path: Path,
    points: Floats,
    weight: float,
    fractions: Mapping[str, Floats],
) -> None:
    """Write the data of a sample, with any `fractions` of each event by their parameter's name."""
    columns = {"weight": np.full(points.shape[1], weight)}
    for i, (parameter, values) in enumerate(fractions.items()):
        columns[f"fraction_{i}"] = values
        set_fraction_column(content, parameter, f"fraction_{i}")
    _write(content, path, points, columns)
    event_table(content, name)["data"] = str(path)


def write_accepted(
    analysis: Dalitz,
    accepted: Mapping[str, DalitzEvents],
    content: Content,
    seed: int,
    folder: Path,
) -> None:
    """Write a toy's own Monte Carlo for each sample, drawn from its `accepted` events."""
    for name, events in accepted.items():
        path = _path(folder, find_source(analysis, labelled(name, "accepted")))
        keys = event_keys(events.points.T, events.weights, events.event_id)
        rows, ids = resampled_rows(keys, (seed, streams.STUDY_TOYS, MONTE_CARLO_STREAM))
        _write(
            content,
            path,
            events.points[:, rows],
            {"weight": events.weights[rows], "toy_event": ids},
        )
        table = {"path": path}
        if events.event_id is not None:
            table["event_id"] = "toy_event"
        event_table(content, name)["accepted"] = table


def write_simulation(
    analysis: Dalitz,
    scale: float,
    accepted: Mapping[str, DalitzEvents],
    content: Content,
    seed: int,
    folder: Path,
) -> None:
    """Run ``[simulate]`` into the folder, with `scale` times as many events.

    Any `accepted` events are the user's own, which the simulation does not write.
    """
    simulate = analysis.need(analysis.config.simulate, "simulate")
    sizes = {name: max(round(scale * count), 1) for name, count in simulate.events.items()}
    content["simulate"]["events"] = sizes
    for number, name in enumerate(sample_names(analysis)):
        table = event_table(content, name)
        table["data"] = str(folder / f"data-{number}.npz")
        if simulate.accepted and uses_monte_carlo(analysis, name):
            table["accepted"] = _path(folder, find_source(analysis, labelled(name, "accepted")))
    for key, map_table, _ in map_tables(analysis):
        if map_table.shape == "kernel" and map_table.sample:
            apply_override(content, f"{key}.sample", _path(folder, map_table.sample))
    run_simulation(from_content(deepcopy(content), analysis.path))
    write_accepted(analysis, accepted, content, seed, folder)
