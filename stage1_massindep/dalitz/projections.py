"""Data and fitted model as a histogram of any variable, in any slice of a Dalitz plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from argand.arrays import Floats
from argand.fitting.clusters import sum_by_event
from argand.physics.dalitz.breaks import Breaks
from argand.physics.dalitz.variables import Variable
from argand.stage1_massindep.dalitz.expectation import Expectation
from argand.stage1_massindep.dalitz.goodness import BINS
from argand.stage1_massindep.dalitz.layout import observed_peak
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.region import Map
from argand.stage1_massindep.dalitz.terms import IsobarTerm

_ORDER = 3  # of the quadrature, whose panels the bins divide further
_RESOLVED_BINS = 2  # of the stored projections; a peak whose width covers fewer is narrow
_PEAK_REACH = 5  # widths to either side, which the panel of a narrow peak shows
_PEAK_BINS = 50


@dataclass(frozen=True)
class Binning:
    """The `edges` of a variable, and what an entry must pass to be counted.

    Attributes
    ----------
    cuts : other variables, each with the low and the high end of its range.
    charge : −1 or +1 for the events of that charge alone, and 0 for all.
    """

    variable: Variable
    edges: Floats
    cuts: Sequence[tuple[Variable, float, float]] = ()
    charge: int = 0

    @property
    def breaks(self) -> Breaks:
        """The curves on the plot at which a point changes its bin."""
        found = self.variable.breaks(self.edges)
        for variable, low, high in self.cuts:
            found |= variable.breaks(np.clip([low, high], *variable.limits))
        return found

    def entries(self, points: Floats) -> Any:
        """The sparse matrix (point, bin) of what each point adds to each bin.

        Identical daughters have no order, so a point counts in each of its images.
        """
        decay = self.variable.decay
        count = len(self.edges) - 1
        rows, columns = [], []
        for exchange in decay.exchanges:
            image = decay.exchange(points, exchange)
            values = self.variable(image)
            kept = (values >= self.edges[0]) & (values <= self.edges[-1])
            if self.charge:
                kept &= points[2] == self.charge
            for variable, low, high in self.cuts:
                other = variable(image)
                kept &= (other >= low) & (other <= high)
            rows.append(np.flatnonzero(kept))
            columns.append(np.searchsorted(self.edges[1:-1], values[kept], "right"))
        places = np.concatenate(rows), np.concatenate(columns)
        shares = np.full(len(places[0]), self.variable.entries / len(decay.exchanges))
        return sparse.csr_array((shares, places), shape=(points.shape[1], count))


def _variances(entries: Any, weights: Floats, event_id: np.ndarray | None) -> Floats:
    """The variance of each bin: the sum of the square of all that one event adds to it."""
    added = sparse.diags_array(weights) @ entries
    if event_id is None:
        return (added * added).sum(axis=0)
    return (sum_by_event(added.toarray(), event_id) ** 2).sum(axis=0)


def histogram(expectation: Expectation, binning: Binning) -> xr.Dataset:
    """The data of a sample with their error, the fit, its backgrounds and its components."""
    model = expectation.likelihood.model
    data = expectation.likelihood.samples[expectation.k]
    detector = data.detector

    def nodes(function: Map) -> tuple[Floats, Floats]:
        points, areas = detector.region.nodes(model.edges, _ORDER, function, steps=binning.breaks)
        is_counted = binning.entries(points).sum(axis=1) > 0
        return points[:, is_counted], areas[is_counted]

    parts, terms = expectation.parts(nodes)
    entries = [binning.entries(part.points) for part in parts]
    expected = np.array([part.events @ own for part, own in zip(parts, entries, strict=True)])
    noise = np.zeros(expected.shape[1])
    if detector.accepted:
        of_modes = sum(part.events for part in parts if part.noisy)
        noise = _variances(entries[0], np.asarray(of_modes), detector.accepted.event_id)
    seen = binning.entries(data.points)
    return xr.Dataset(
        {
            "data": ("bin", data.weights @ seen),
            "error": ("bin", np.sqrt(_variances(seen, data.weights, data.event_id))),
            "model": ("bin", expected.sum(axis=0)),
            "model_error": ("bin", np.sqrt(noise)),
            "background": ("bin", expected[1:].sum(axis=0)),
            "component_model": (("component", "bin"), terms @ entries[0]),
            "edges": ("edge", binning.edges),
        }
    )


def narrow_peaks(model: DalitzModel, x: Floats) -> dict[str, Binning]:
    """By the component's name, bins that resolve each peak that the stored projections do not."""
    found = {}
    for term in model.terms_at(x):
        peak = observed_peak(term)
        if peak is None or not isinstance(term, IsobarTerm):
            continue
        mass, width = peak
        variable = Variable(model.decay, "mass", term.pair)
        low, high = variable.limits
        is_narrow = 2 * mass * width < _RESOLVED_BINS * (high**2 - low**2) / BINS
        if is_narrow and low < mass < high:
            ends = np.clip(mass + _PEAK_REACH * width * np.array([-1, 1]), low, high)
            name = term.name.removeprefix(f"{model.modes[term.mode]}/")
            found[name] = Binning(variable, np.linspace(ends[0], ends[1], _PEAK_BINS + 1))
    return found


def peak_histograms(expectation: Expectation, peaks: dict[str, Binning]) -> xr.Dataset:
    """The `histogram` of each of the `peaks`, under the names that the store gives them."""
    if not peaks:
        return xr.Dataset()
    joined = xr.concat([histogram(expectation, binning) for binning in peaks.values()], "peak")
    names = {name: f"peak_{name}" for name in (*joined.data_vars, "bin", "edge")}
    labels = [binning.variable.pair_label for binning in peaks.values()]
    return joined.rename(names).assign_coords(peak=list(peaks), peak_pair=("peak", labels))


def by_charge(expectation: Expectation, binning: Binning, charges: Sequence[int]) -> xr.Dataset:
    """The `histogram` of each of the `charges`."""
    parts = [histogram(expectation, replace(binning, charge=charge)) for charge in charges]
    joined = xr.concat(parts, "charge").assign_coords(charge=list(charges))
    return joined.assign(edges=parts[0]["edges"])
