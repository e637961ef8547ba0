"""From a config table to an efficiency or a background map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.cp import CHARGE, with_charges
from argand.analyses.dalitz.histograms import make_histogram
from argand.config.common import Source
from argand.config.dalitz import Map as MapTable
from argand.config.parameters import make_parameter
from argand.config.sources import describe_file, source_files
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.datasets.files import fingerprint
from argand.errors import suggest
from argand.fitting.parameters import Parameter
from argand.fitting.standard_errors import standard_errors
from argand.physics.dalitz.polynomial import threshold_polynomial
from argand.physics.dalitz.quadrature import quadrature
from argand.physics.lineshapes.registry import shape_keys
from argand.stage1_massindep.dalitz.detector import Redraw
from argand.stage1_massindep.dalitz.map_replicas import redrawn_kernel, redrawn_polynomial
from argand.stage1_massindep.dalitz.maps import Polynomial, fit_polynomial, smooth
from argand.stage1_massindep.dalitz.region import NO_EDGES, Map, Region

_HIGHEST_EDM = 0.01  # the estimated distance to the minimum, of a fit that has converged


@dataclass(frozen=True)
class DetectorMap:
    """A map, with the (value, error) of each key that was fitted, remarks, and its sample.

    The last three members are its part of a `MapNoise`.
    """

    function: Map
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    events: dict[str, DalitzEvents] = field(default_factory=dict)
    redraw: Redraw | None = None
    noise_remarks: Sequence[str] = ()
    exact: Sequence[str] = ()


def polynomial_keys(analysis: Dalitz, key: str, table: MapTable) -> dict[str, Parameter]:
    """The checked numbers of the map at the config's `key`."""
    known = shape_keys(threshold_polynomial) if table.shape == "polynomial" else {}
    unknown = [name for name in table.numbers if name not in known]
    if unknown:
        name = unknown[0]
        choices = [*known, *type(table).model_fields]
        raise analysis.error(f"{key}.{name}", f"unknown key. {suggest(name, choices)}")
    keys = {name: make_parameter(f"{key}.{name}", x) for name, x in table.numbers.items()}
    has_free_keys = any(parameter.free for parameter in keys.values())
    has_sample = table.sample is not None
    if table.shape == "polynomial" and has_free_keys != has_sample:
        raise analysis.error(key, "floating keys are fitted to a sample. Give both, or neither.")
    return keys


def _with_charge_column(analysis: Dalitz, table: MapTable) -> Source:
    """The table of a map's sample, which also asks for the charge if the map goes by that."""
    source = analysis.need(table.sample, "sample")
    if not table.by_charge:
        return source
    extra = {CHARGE: analysis.need(analysis.config.cp, "cp").charge} | (source.extra or {})
    return source.model_copy(update={"extra": extra})


def describe_map(analysis: Dalitz, key: str, table: MapTable) -> list[Any]:
    """The fingerprints of a map's files."""
    if table.file:
        return [fingerprint(analysis.existing(table.file, f"{key}.file"), analysis.cache)]
    files = source_files(analysis, table.sample, f"{key}.sample") if table.sample else []
    return [describe_file(analysis, file) for file in files]


def map_sample(analysis: Dalitz, key: str, table: MapTable, region: Region) -> DalitzEvents:
    """The events from which the map is made, as far as they lie in the `region`.

    They have charges if the map goes by those.
    """
    key = f"{key}.sample"
    files = source_files(analysis, _with_charge_column(analysis, table), key)
    events = read_dalitz_events(files, region.decay, region.selections)
    return with_charges(events, key) if table.by_charge else events


def _polynomial(
    analysis: Dalitz, key: str, table: MapTable, region: Region, sample: DalitzEvents | None
) -> DetectorMap:
    """The polynomial map, with any floating keys fitted to the map's `sample`."""
    decay = region.decay
    keys = polynomial_keys(analysis, key, table)
    start = Polynomial(decay, {name: p.start for name, p in keys.items()})
    points = quadrature(decay, NO_EDGES)[0]
    if not start(points).min() > 0:
        raise analysis.error(
            key, "the polynomial is not positive all over the plot. Check its keys."
        )
    if sample is None:
        return DetectorMap(start)
    found = fit_polynomial(region, keys, sample.points, sample.weights)
    if not (found.edm < _HIGHEST_EDM and np.isfinite(found.covariance).all()):
        raise analysis.error(
            key, "the sample does not fix all floating keys. Fix some, or mend their starts."
        )
    errors = standard_errors(found.covariance)
    values = dict(zip(keys, found.x, strict=True))
    at_minimum = {name: replace(p, start=values[name]) for name, p in keys.items()}
    remark = f"The errors leave out those of the fitted {key}."
    return DetectorMap(
        Polynomial(decay, values),
        {p.name: (x, e) for p, x, e in zip(keys.values(), found.x, errors, strict=True)},
        [*sample.remarks, remark],
        {f"{key}.sample": sample},
        redraw=partial(redrawn_polynomial, region, sample, at_minimum),
        noise_remarks=[remark],
    )


def kernel_map(region: Region, events: DalitzEvents, bandwidth: float) -> DetectorMap:
    """The kernel estimate of some events."""
    function = smooth(region, events.points, events.weights, bandwidth)
    redraw = partial(redrawn_kernel, region, events, bandwidth)
    return DetectorMap(function, remarks=list(events.remarks), redraw=redraw)


def make_map(
    analysis: Dalitz,
    key: str,
    table: MapTable,
    region: Region,
    *,
    density: bool,
    sample: DalitzEvents | None = None,
) -> DetectorMap:
    """The map at the config's `key` for a `region`: an efficiency, or a background's `density`.

    Any `sample` takes the place of the table's own.
    """
    polynomial_keys(analysis, key, table)
    if table.shape == "histogram":
        histogram, remarks, redraw = make_histogram(analysis, key, table, region, density=density)
        exact = [key] if table.file and not redraw else []
        return DetectorMap(histogram, remarks=remarks, redraw=redraw, exact=exact)
    if table.sample and sample is None:
        sample = map_sample(analysis, key, table, region)
    if table.shape != "kernel":
        return _polynomial(analysis, key, table, region, sample)
    assert sample is not None
    kernel = kernel_map(region, sample, table.bandwidth)
    remark = f"The errors leave out the noise of the kernel estimate of {key}."
    return replace(
        kernel,
        remarks=[*kernel.remarks, remark],
        events={f"{key}.sample": sample},
        noise_remarks=[remark],
    )
