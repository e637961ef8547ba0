"""The resonance model on a fine mesh in mass, from which it is interpolated to each event.

Every mass bin is cut into segments. Within one, an amplitude is the polynomial through its values
at the segment's Chebyshev nodes. So the intensity is a quadratic form in those values, and any sum
over Monte Carlo is one small matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.stage2_resfit.binned_model import UNIT_WIDTH, BinnedModel
from argand.stage2_resfit.model import Model, Points

NODES = 6  # in each segment
_PLACES = chebyshev.chebpts1(NODES)  # of the nodes, in a segment from −1 to 1
_FROM_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(_PLACES, NODES - 1)).T
_TEST_PLACES = 0.999 * chebyshev.chebpts2(NODES + 1)  # where the interpolation is at its worst
_TOLERANCE = 2e-6  # of a term's largest size in the bin
_MOST_HALVINGS = 10


def node_shares(places: Floats) -> Floats:
    """The share (node, n) of each node in the value at these `places`, from −1 to 1."""
    return _FROM_CHEBYSHEV @ chebyshev.chebvander(places, NODES - 1).T


@dataclass(frozen=True)
class Segments:
    """Rising segments: the `low` and `high` mass of each in GeV, and the number of its mass bin."""

    low: Floats
    high: Floats
    bins: Ints

    def masses(self, places: Floats) -> Floats:
        """The masses (segment, place) in GeV at `places` from −1 to 1."""
        return self.low[:, None] + np.outer(self.high - self.low, (places + 1) / 2)

    def halved(self, chosen: Bools) -> "Segments":
        """The segments, with each `chosen` one cut in two."""
        middle = ((self.low + self.high) / 2)[chosen]
        return Segments(
            np.sort(np.append(self.low, middle)),
            np.sort(np.append(self.high, middle)),
            np.sort(np.append(self.bins, self.bins[chosen])),
        )


@dataclass(frozen=True)
class MeshModel:
    """A resonance model at the nodes of a mesh.

    The mean of |T|² over a bin's masses is its acceptance-corrected events, as in stage 2.

    Attributes
    ----------
    tprime : (t′,), the centres in GeV².
    widths : (bin,), of the mass bins in GeV.
    used : (t′, bin, wave), where each of the model's waves follows it.
    """

    binned: BinnedModel
    tprime: Floats
    widths: Floats
    used: Bools
    segments: Segments

    @property
    def model(self) -> Model:
        return self.binned.model

    def _points(self, places: Floats) -> Points:
        weights = self.used * self.widths[:, None] / UNIT_WIDTH
        masses = self.segments.masses(places)
        return self.binned.points(self.tprime, masses, weights[:, self.segments.bins, :, None])

    @cached_property
    def points(self) -> Points:
        """The nodes, with a segment in the place of a bin."""
        return self._points(_PLACES)

    def _by_node(self, amplitudes: Complexes, used: Bools) -> Complexes:
        """The last axis split into node and rank. A shape need not be finite where it is unused."""
        kept = np.where(used[..., self.segments.bins, :, None], amplitudes, 0)
        return kept.reshape(*kept.shape[:-1], NODES, -1)

    def amplitudes(self, x: Floats) -> Complexes:
        """T at the parameters x, shape (t′, segment, wave, node, rank)."""
        shapes = self.model.line_shapes(x, self.points)
        return self._by_node(self.model.amplitudes(x, shapes, self.points), self.used)

    def slopes(self, x: Floats) -> list[Complexes]:
        """For each t′ bin, ∂T/∂x[model.local(t)], shape (parameter, segment, wave, node, rank)."""
        shapes = self.model.line_shapes(x, self.points, derivatives=True)
        return [
            self._by_node(self.model.slopes(x, shapes, self.points, t), used)
            for t, used in enumerate(self.used)
        ]

    def _terms(self, x: Floats, points: Points) -> Complexes:
        """F D of each term, shape (term, t′, segment, place). It is 0 where it is not finite."""
        shapes = self.model.line_shapes(x, points)
        terms = [
            points.factor[:, :, term.wave] * shapes[term.component][0] for term in self.model.terms
        ]
        return np.nan_to_num(terms, posinf=0, neginf=0)

    def errors(self, x: Floats) -> Floats:
        """The worst error (segment,) of an interpolated term, over its size in the bin."""
        with np.errstate(all="ignore"):
            exact = self._terms(x, self._points(_TEST_PLACES))
            interpolated = self._terms(x, self.points) @ node_shares(_TEST_PLACES)
        bins = self.segments.bins
        sizes = np.zeros((len(self.widths), *exact.shape[:2]))
        np.maximum.at(sizes, bins, np.abs(exact).max(axis=-1).transpose(2, 0, 1))
        errors = np.abs(interpolated - exact).max(axis=-1).transpose(2, 0, 1)
        return (errors / np.where(sizes > 0, sizes, np.inf)[bins]).max(axis=(1, 2))

    def coarse_segments(self, x: Floats, slack: float = 1.0) -> Bools:
        """Whether each segment misses `slack` times the tolerance at x, and can still be halved."""
        segments = self.segments
        halvings = np.log2(self.widths[segments.bins] / (segments.high - segments.low))
        return (self.errors(x) > slack * _TOLERANCE) & (np.round(halvings) < _MOST_HALVINGS)

    def refined(self, points: Sequence[Floats]) -> "MeshModel":
        """The model on a mesh that is fine enough for each of these sets of parameters."""
        mesh = self
        for x in points:
            while (coarse := mesh.coarse_segments(x)).any():
                mesh = replace(mesh, segments=mesh.segments.halved(coarse))
        return mesh


def model_on_bins(binned: BinnedModel, tprime: Floats, edges: Floats, used: Bools) -> MeshModel:
    """The model with one segment for each mass bin that it is `used` in, above the threshold."""
    low = np.maximum(edges[:-1], binned.reaction.threshold)
    bins = np.flatnonzero(used.any(axis=(0, 2)) & (edges[1:] > low))
    segments = Segments(low[bins], edges[1:][bins], bins)
    return MeshModel(binned, tprime, np.diff(edges), used, segments)
