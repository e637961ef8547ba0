"""From a config table to an efficiency or a background map."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.histograms import make_histogram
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
from argand.stage1_massindep.dalitz.maps import Polynomial, fit_polynomial, smooth
from argand.stage1_massindep.dalitz.region import NO_EDGES, Map, Region

_HIGHEST_EDM = 0.01  # the estimated distance to the minimum, of a fit that has converged


@dataclass(frozen=True)
class DetectorMap:
    """A map, with the (value, error) of each key that was fitted, remarks, and its sample."""

    function: Map
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    events: dict[str, DalitzEvents] = field(default_factory=dict)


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


def describe_map(analysis: Dalitz, key: str, table: MapTable) -> list[Any]:
    """The fingerprints of a map's files."""
    if table.file:
        return [fingerprint(analysis.existing(table.file, f"{key}.file"), analysis.cache)]
    files = source_files(analysis, table.sample, f"{key}.sample") if table.sample else []
    return [describe_file(analysis, file) for file in files]


def _sample(analysis: Dalitz, key: str, table: MapTable, region: Region) -> DalitzEvents:
    """The events from which the map is made, as far as they lie in the `region`."""
    files = source_files(analysis, analysis.need(table.sample, f"{key}.sample"), f"{key}.sample")
    return read_dalitz_events(files, region.decay, region.selections)


def _polynomial(analysis: Dalitz, key: str, table: MapTable, region: Region) -> DetectorMap:
    """The polynomial map, with any floating keys fitted to the map's sample."""
    decay = region.decay
    keys = polynomial_keys(analysis, key, table)
    start = Polynomial(decay, {name: p.start for name, p in keys.items()})
    points = quadrature(decay, NO_EDGES)[0]
    if not start(points).min() > 0:
        raise analysis.error(
            key, "the polynomial is not positive all over the plot. Check its keys."
        )
    if not table.sample:
        return DetectorMap(start)
    sample = _sample(analysis, key, table, region)
    found = fit_polynomial(region, keys, sample.points, sample.weights)
    if not (found.edm < _HIGHEST_EDM and np.isfinite(found.covariance).all()):
        raise analysis.error(
            key, "the sample does not fix all floating keys. Fix some, or mend their starts."
        )
    errors = standard_errors(found.covariance)
    return DetectorMap(
        Polynomial(decay, dict(zip(keys, found.x, strict=True))),
        {p.name: (x, e) for p, x, e in zip(keys.values(), found.x, errors, strict=True)},
        [*sample.remarks, f"The errors leave out those of the fitted {key}."],
        {f"{key}.sample": sample},
    )


def make_map(
    analysis: Dalitz, key: str, table: MapTable, region: Region, *, density: bool
) -> DetectorMap:
    """The map at the config's `key` for a `region`: an efficiency, or a background's `density`."""
    polynomial_keys(analysis, key, table)
    if table.shape == "histogram":
        histogram, remarks = make_histogram(analysis, key, table, region, density=density)
        return DetectorMap(histogram, remarks=remarks)
    if table.shape == "kernel":
        sample = _sample(analysis, key, table, region)
        function = smooth(region, sample.points, sample.weights, table.bandwidth)
        remark = f"The errors leave out the noise of the kernel estimate of {key}."
        return DetectorMap(function, {}, [*sample.remarks, remark], {f"{key}.sample": sample})
    return _polynomial(analysis, key, table, region)
