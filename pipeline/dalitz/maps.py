"""From a config table to an efficiency or a background map."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from argand.config.dalitz import Map as MapTable
from argand.dalitz.setup import Dalitz, make_decay
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.datasets.files import fingerprint
from argand.datasets.histograms import read_histogram
from argand.errors import ConfigError, suggest
from argand.fitting.parameters import Parameter
from argand.inputs import describe_file, make_parameter, source_files
from argand.physics.dalitz.decay import PAIRS
from argand.physics.dalitz.polynomial import threshold_polynomial
from argand.physics.dalitz.quadrature import quadrature
from argand.physics.lineshapes.registry import shape_keys
from argand.stage1_massindep.dalitz.detector import Map
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.maps import Polynomial, fit_polynomial, smooth


@dataclass(frozen=True)
class Built:
    """A map, with the (value, error) of each key that was fitted, and remarks."""

    function: Map
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def polynomial_keys(analysis: Dalitz, key: str, table: MapTable) -> dict[str, Parameter]:
    """The checked numbers of the map at the config's `key`."""
    known = shape_keys(threshold_polynomial) if table.shape == "polynomial" else {}
    for name in table.numbers.keys() - known.keys():
        choices = [*known, *type(table).model_fields]
        raise analysis.error(f"{key}.{name}", f"unknown key. {suggest(name, choices)}")
    keys = {name: make_parameter(f"{key}.{name}", x) for name, x in table.numbers.items()}
    if known and any(p.free for p in keys.values()) != (table.sample is not None):
        raise analysis.error(key, "floating keys are fitted to a sample. Give both, or neither.")
    return keys


def describe_map(analysis: Dalitz, key: str, table: MapTable) -> list[Any]:
    """The fingerprints of a map's files."""
    if table.file:
        return [fingerprint(analysis.existing(table.file, f"{key}.file"), analysis.cache)]
    files = source_files(analysis, table.sample, f"{key}.sample") if table.sample else []
    return [describe_file(analysis, file) for file in files]


def within_cut(analysis: Dalitz, events: DalitzEvents) -> DalitzEvents:
    """The events that pass ``stage1.edge_cut``. The others count as outside."""
    kept = make_decay(analysis).clear_of_edge(events.points, analysis.config.stage1.edge_cut)
    outside = events.outside + int((~kept).sum())
    return DalitzEvents(events.points[:, kept], events.weights[kept], outside, events.remarks)


def _sample(analysis: Dalitz, key: str, table: MapTable) -> DalitzEvents:
    files = source_files(analysis, analysis.need(table.sample, f"{key}.sample"), f"{key}.sample")
    return read_dalitz_events(files, make_decay(analysis))


def _polynomial(analysis: Dalitz, key: str, table: MapTable) -> Built:
    decay, keys = make_decay(analysis), polynomial_keys(analysis, key, table)
    start = Polynomial(decay, {name: p.start for name, p in keys.items()})
    if not start(quadrature(decay, [np.empty(0)] * 3)[0]).min() > 0:
        raise analysis.error(
            key, "the polynomial is not positive all over the plot. Check its keys."
        )
    if not table.sample:
        return Built(start)
    sample = within_cut(analysis, _sample(analysis, key, table))
    found = fit_polynomial(
        decay, keys, sample.points, sample.weights, analysis.config.stage1.edge_cut
    )
    if not (found.edm < 0.01 and np.isfinite(found.covariance).all()):
        raise analysis.error(
            key, "the sample does not fix all floating keys. Fix some, or mend their starts."
        )
    errors = np.sqrt(np.diag(found.covariance))
    return Built(
        Polynomial(decay, dict(zip(keys, found.x, strict=True))),
        {p.name: (x, e) for p, x, e in zip(keys.values(), found.x, errors, strict=True)},
        [*sample.remarks, f"The errors leave out those of the fitted {key}."],
    )


def _histogram(analysis: Dalitz, key: str, table: MapTable) -> Histogram:
    decay, (a, b) = make_decay(analysis), analysis.config.reaction.square_pair
    names = dict(zip(("m12_sq", "m13_sq", "m23_sq"), PAIRS, strict=True))
    pairs = [names[axis] for axis in table.axes] if table.axes else [(a - 1, b - 1)]
    limits = [decay.limits(pair) for pair in pairs] if table.axes else [(0.0, 1.0)] * 2
    if table.file:
        values, edges = read_histogram(analysis.existing(table.file, f"{key}.file"), table.name)
    else:
        values = np.array(table.values)
        edges = [np.linspace(*ends, n + 1) for ends, n in zip(limits, values.shape, strict=True)]
    with analysis.blame(key):
        for (low, high), e in zip(limits, edges, strict=True):
            if max(abs(e[0] - low), abs(e[-1] - high)) > (0.5 if table.axes else 1e-6) * (
                high - low
            ):
                raise ConfigError(
                    f"an axis covers {e[0]:g} to {e[-1]:g}, not {low:.4g} to {high:.4g}. Without "
                    'axes = ["m12_sq", "m13_sq"] or the like, in GeV², it is of the square plot.'
                )
        if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
            raise ConfigError("has negative or NaN bins, or is empty. Mend it, or widen its bins.")
        if not table.axes and any(
            set(p[i] for i in pairs[0]) != set(pairs[0]) for p in decay.exchanges
        ):
            raise ConfigError("reaction.square_pair must be the two identical daughters.")
    return Histogram(decay, pairs, edges, values, table.interpolate)


def make_map(analysis: Dalitz, key: str, table: MapTable, *, density: bool) -> Built:
    """The map at the config's `key`: an efficiency, or a background's `density`."""
    polynomial_keys(analysis, key, table)
    if table.shape == "histogram":
        histogram = _histogram(analysis, key, table)
        return Built(histogram.per_area() if density else histogram)
    if table.shape == "kernel":
        sample = within_cut(analysis, _sample(analysis, key, table))
        events = make_decay(analysis), sample.points, sample.weights
        remark = f"The errors leave out the noise of the kernel estimate of {key}."
        function = smooth(*events, table.bandwidth, analysis.config.stage1.edge_cut)
        return Built(function, remarks=[*sample.remarks, remark])
    return _polynomial(analysis, key, table)
