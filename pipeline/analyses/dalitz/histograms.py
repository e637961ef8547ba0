"""From a config table and its file to a histogram map, checked and mended."""

from dataclasses import replace
from functools import partial

import numpy as np

from argand.analyses.dalitz.build import Dalitz, make_region, square_pair
from argand.arrays import Floats
from argand.config.dalitz import Map as MapTable
from argand.datasets.histograms import RASTER, Contents, read_histogram
from argand.errors import ConfigError
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.stage1_massindep.dalitz.detector import Redraw
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.histogram_bins import (
    as_density,
    cuts_through_bins,
    require_no_holes,
    shows_vetoes,
    undo_vetoes,
    unvetoed_parts,
)
from argand.stage1_massindep.dalitz.histogram_values import relative_errors, usable_values
from argand.stage1_massindep.dalitz.map_replicas import redrawn_histogram
from argand.stage1_massindep.dalitz.region import Region

_AXES = dict(zip(("m12_sq", "m13_sq", "m23_sq"), PAIRS, strict=True))
# By which part of its range an axis may end beside the plot's limits.
_MASS_AXIS_SLACK = 0.5
_SQUARE_AXIS_SLACK = 1e-6


def _contents(analysis: Dalitz, key: str, table: MapTable, limits: Floats) -> Contents:
    """The histogram of the table's file, or of its own `values` between these `limits`."""
    if table.file:
        return read_histogram(analysis.existing(table.file, f"{key}.file"), table.name)
    values = np.array(table.values)
    sizes = zip(limits, values.shape, strict=True)
    return Contents(values, [np.linspace(low, high, size + 1) for (low, high), size in sizes])


def _require_suitable(
    table: MapTable, decay: Decay, pairs: list[Pair], limits: Floats, contents: Contents
) -> None:
    """Refuse a histogram whose axes or bins do not suit this plot."""
    slack = _MASS_AXIS_SLACK if table.axes else _SQUARE_AXIS_SLACK
    for (low, high), edges in zip(limits, contents.edges, strict=True):
        if max(abs(edges[0] - low), abs(edges[-1] - high)) > slack * (high - low):
            raise ConfigError(
                f"an axis covers {edges[0]:g} to {edges[-1]:g}, not {low:.4g} to {high:.4g}. With "
                'no axes = ["m12_sq", "m13_sq"] or the like, in GeV², it is of the square plot.'
            )
    if not table.axes and len(decay.combinations(pairs[0])) > 1:
        raise ConfigError("reaction.square_pair must be the two identical daughters.")
    if table.interpolate and contents.polygons is not None:
        raise ConfigError("the bins of a TH2Poly cannot be interpolated. Remove interpolate.")


def _region_when_filled(analysis: Dalitz, table: MapTable, region: Region) -> Region:
    """The region in which the histogram was filled.

    In a variant that keeps the nominal analysis's histogram, that is the nominal region.
    """
    if analysis.nominal is None:
        return region
    config = analysis.nominal.config
    tables = [config.efficiency, config.background]
    for sample in config.samples.values():
        tables += [sample.efficiency, *sample.backgrounds.values()]
    tables += [other.negative for other in tables if other]
    content = table.file, table.name, table.values
    if any(other and (other.file, other.name, other.values) == content for other in tables):
        return replace(make_region(analysis.nominal).plain, mask=region.mask)
    return region


def make_histogram(
    analysis: Dalitz, key: str, table: MapTable, region: Region, *, density: bool
) -> tuple[Histogram, list[str], Redraw | None]:
    """The histogram at the config's `key`, remarks on what was mended, and any way to vary it.

    Negative bins count as empty, as in Laura++. So do NaN bins at or beyond the region's outline.
    """
    decay = region.decay
    if table.axes:
        pairs = [_AXES[axis] for axis in table.axes]
        limits = np.array([decay.limits(pair) for pair in pairs])
    else:  # the square plot
        pairs = [square_pair(analysis)]
        limits = np.array([(0.0, 1.0), (0.0, 1.0)])
    contents = _contents(analysis, key, table, limits)
    values, unknown, negative = usable_values(contents.values)
    histogram = Histogram(decay, pairs, contents.edges, values, table.interpolate)
    with analysis.blame(key):
        _require_suitable(table, decay, pairs, limits, contents)
        if unknown.any():
            require_no_holes(histogram, unknown, region)
        if not values.any():
            raise ConfigError("has no positive bin. Name another histogram.")

    remarks = []
    if negative.any():
        count = len(np.unique(contents.bins[negative]))
        remarks.append(f"{key}: {count} negative bins of the histogram are set to zero.")
    if contents.slanted:
        remarks.append(f"{key}: the slanted bins are drawn in steps of 1/{RASTER} of each axis.")
    if density:
        histogram = as_density(histogram, contents)
    filled = _region_when_filled(analysis, table, region)
    # Unless the config says, a file may have been filled with the vetoes, and `values` were not.
    may_be_vetoed = bool(table.file) if table.vetoed is None else table.vetoed
    if filled.selections and may_be_vetoed:
        left = unvetoed_parts(histogram, contents, filled)
        if table.vetoed or (density and shows_vetoes(values, left)):
            wanted = unvetoed_parts(histogram, contents, region)
            with analysis.blame(key):
                histogram = undo_vetoes(histogram, values, left, wanted)
        elif filled.vetoes and cuts_through_bins(left):
            remarks.append(
                f"{key}: the vetoes cut through bins, which are taken to be filled without them. "
                "Set vetoed = true if they were applied, or else false."
            )
    histogram = replace(histogram, mended=unknown | negative)
    errors = relative_errors(values, contents.errors, counts=density) if table.file else None
    if errors is None:
        return histogram, remarks, None
    return histogram, remarks, partial(redrawn_histogram, histogram, errors, contents.bins)
