"""From the sorted events of one cell to its likelihood in a refit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Hashes, Ints
from argand.datasets.samples import MONTE_CARLO
from argand.event_fit.cell_likelihood import CellLikelihood
from argand.event_fit.cell_waves import Block, MixedSector
from argand.event_fit.flattening import STEPS, Span, span_of, step_of
from argand.event_fit.mass_mesh import Segments, node_shares
from argand.physics.reaction import Reaction
from argand.stage1_massindep.cell import shortage
from argand.stage1_massindep.cell_events import CellEvents
from argand.stage1_massindep.integrals import weighted_products, whiten
from argand.stage1_massindep.preparation import Unfittable, cushion_events, squared_amplitudes

_BLOCK = 1024  # events


@dataclass(frozen=True)
class WithMass(Reaction):
    """A `reaction` whose decays end with the event's mass. It draws that evenly within `edges`."""

    reaction: Reaction
    edges: tuple[float, float]

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        return self.reaction.amplitudes(decay[:, :-1], waves)

    def conditions(self, decay: Floats) -> Floats:
        return self.reaction.conditions(decay[:, :-1])

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        low, high = self.edges
        mass = rng.uniform(max(low, self.reaction.threshold), high, len(conditions))
        given = self.reaction.at_masses(conditions, mass)
        return np.column_stack([self.reaction.decays_at(given, rng), mass])


@dataclass(frozen=True)
class CellSource:
    """Where a cell's events are, and what is fitted to them.

    Attributes
    ----------
    events : whose decays end with the mass, see `WithMass`.
    tprime, mass_bin : the cell's place in the model.
    edges : of its mass bin in GeV.
    luminosities : (sample,), which sum to 1. They are `given`, or else are stage 1's, or NaN.
    """

    events: CellEvents
    tprime: int
    mass_bin: int
    edges: tuple[float, float]
    waves: Sequence[str]
    sectors: Sequence[MixedSector]
    luminosities: Floats
    given: bool

    @cached_property
    def modelled(self) -> Ints:
        """The places of the modelled waves among the cell's, sector by sector."""
        return np.concatenate([sector.modelled for sector in self.sectors])

    def generated(self, sample: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Chunks of a sample's generated masses, weights, and (1, |Ψ|² of each modelled wave)."""
        names = [self.waves[wave] for wave in self.modelled]
        for decay, weights in self.events.decays(self.events.samples[sample], "generated"):
            psi = self.events.reaction.amplitudes(decay, names)
            yield decay[:, -1], weights, squared_amplitudes(psi)


@dataclass(frozen=True)
class NormalisedSource:
    """A cell's source, with the factors that its generated events give; see `flattening`.

    Attributes
    ----------
    segments : those of the cell.
    of_samples : (sample, j), the λ of the weights of each sample's Monte Carlo.
    of_waves : (modelled wave, j), the λ of each |Ψ|².
    pooling : (sample,), the part that each sample has in the latter.
    present : (sample,), whether it has generated events.
    """

    source: CellSource
    segments: Segments
    span: Span
    of_samples: Floats
    of_waves: Floats
    pooling: Floats
    present: Bools

    def chunks(self, sample: int, role: str) -> Iterator[tuple[Floats, list[Block]]]:
        """Chunks of a role's masses, with their rows in blocks. Monte Carlo is made flat."""
        source = self.source
        low, high = self.segments.low, self.segments.high
        for decay, weights in source.events.decays(source.events.samples[sample], role):
            mass = decay[:, -1]
            psi = source.events.reaction.amplitudes(decay, source.waves).astype(complex)
            psi[source.modelled] *= self.span.factors(mass, self.of_waves / 2)[:, None]
            if role in MONTE_CARLO:
                weights = weights * self.span.factors(mass, self.of_samples[sample])
            segment = np.searchsorted(low[1:], mass, side="right")
            places = np.clip(2 * (mass - low[segment]) / (high - low)[segment] - 1, -1, 1)
            blocks = []
            for own in np.unique(segment).tolist():
                inside = np.flatnonzero((segment == own) & (weights != 0))
                for first in range(0, len(inside), _BLOCK):
                    rows = inside[first : first + _BLOCK]
                    own_psi = psi.take(rows, axis=-1)
                    shares = node_shares(places[rows])
                    blocks.append(Block(sample, own, own_psi, shares, weights[rows], rows))
            yield mass, blocks


class PreparedCell(NamedTuple):
    """A cell that is ready to be fitted.

    `ids` has, for each block of the data, a key of each row's event; 0 for a row with no event id.
    """

    normalised: NormalisedSource
    likelihood: CellLikelihood
    ids: list[Hashes]


def _require_monte_carlo(source: CellSource) -> None:
    """Refuse a cell whose Monte Carlo cannot normalise its waves. Any number of data will do."""
    events = source.events
    parameters = sum(len(s.modelled) + 2 * len(s.free) * s.rank for s in source.sectors)
    counts = [parameters, *(events.count(role) for role in MONTE_CARLO)]
    refusal = shortage(parameters, counts, [0.0, *(events.weight(role) for role in MONTE_CARLO)])
    if refusal:
        raise Unfittable(*refusal)


def _normalise(source: CellSource, segments: Segments) -> NormalisedSource:
    """Find the factors of a cell, in one pass over its generated events."""
    samples = len(source.events.samples)
    rows = np.zeros((samples, STEPS), int)
    histograms = np.zeros((samples, 1 + len(source.modelled), STEPS))
    for sample in range(samples):
        for mass, weights, squares in source.generated(sample):
            steps = step_of(mass, source.edges)
            rows[sample] += np.bincount(steps[weights != 0], minlength=STEPS)
            for histogram, column in zip(histograms[sample], squares.T, strict=True):
                histogram += np.bincount(steps, weights * column, STEPS)
    present = histograms[:, 0].sum(axis=1) > 0
    if not present.any():
        raise Unfittable("no_monte_carlo", "The weights of the Monte Carlo sum to zero or less.")
    span = span_of(source.edges, rows[present])

    pooling = np.where(present, np.nan_to_num(source.luminosities), 0.0)
    if not pooling.any():
        pooling = present.astype(float)
    pooling /= pooling.sum()
    of_samples = np.zeros((samples, span.degree + 1))
    of_samples[present] = [span.flatten(histogram) for histogram in histograms[present, 0]]
    factors = pooling[:, None] * span.factors(span.step_masses, of_samples)
    pooled = (factors[:, None] * histograms[:, 1:]).sum(axis=0)
    for wave, histogram in zip(source.modelled, pooled, strict=True):
        if not histogram.sum() > 0:
            raise Unfittable("degenerate", f'"{source.waves[wave]}" vanishes here.')
    of_waves = np.array([span.flatten(histogram) for histogram in pooled])
    return NormalisedSource(source, segments, span, of_samples, of_waves, pooling, present)


def _sample_key(sample: int) -> np.uint64:
    """Bits that are flipped in a sample's ids, so that none is 0 or that of another sample."""
    return np.random.SeedSequence(sample).generate_state(1, np.uint64)[0]


def _read_data(normalised: NormalisedSource) -> tuple[list[Block], list[Hashes]]:
    """The data of all samples in blocks, and the `ids` of `PreparedCell`."""
    events = normalised.source.events
    data, ids = [], []
    for sample, name in enumerate(events.samples):
        known = events.data_ids(name)
        first = 0
        for mass, blocks in normalised.chunks(sample, "data"):
            own = np.zeros(len(mass), np.uint64)
            if known is not None:
                values, identified = (array[first : first + len(mass)] for array in known)
                own[identified] = values[identified] ^ _sample_key(sample)
            first += len(mass)
            data += blocks
            ids += [own[block.rows] for block in blocks]
    return data, ids


def _integrate(
    normalised: NormalisedSource, *, keep: bool
) -> tuple[list[Complexes], Floats, list[Block]]:
    """The `integrals` of `CellLikelihood`, each sample's acceptance, and any blocks to `keep`."""
    source = normalised.source
    shape = len(normalised.segments.low), len(source.events.samples)
    integrals = [np.zeros((*shape, s.size, s.size), complex) for s in source.sectors]
    acceptances = np.zeros(shape[1])
    kept = []
    for sample in np.flatnonzero(normalised.present).tolist():
        for _, blocks in normalised.chunks(sample, "accepted"):
            for block in blocks:
                acceptances[sample] += block.weights.sum()
                for integral, psi in zip(integrals, block.expanded(source.sectors), strict=True):
                    integral[block.segment, sample] += weighted_products(psi, block.weights)
            if keep:
                kept += blocks
    return integrals, acceptances, kept


def _first_shares(source: CellSource, counts: Floats, acceptances: Floats) -> Floats:
    """The samples' luminosities: as given, or as in stage 1, or else as for plain phase space."""
    seen = acceptances > 0
    if np.isfinite(source.luminosities).all() and source.luminosities[seen].any():
        return source.luminosities
    shares = np.maximum(counts, 0) / np.where(seen, acceptances, np.inf)
    if not shares.any():
        shares = seen.astype(float)
    return shares / shares.sum()


def _whitening(sector: MixedSector, integral: Complexes, shares: Floats) -> Complexes:
    """The W (free wave, k) with which the free waves of a sector expect |y|² accepted events."""
    matrix = np.tensordot(shares, integral.sum(axis=0), 1)[sector.nodes :, sector.nodes :]
    squares = np.diag(matrix).real
    if not (squares > 0).any():
        return np.zeros((len(matrix), 0), complex)
    sizes = np.sqrt(np.where(squares > 0, squares, np.inf))
    return whiten(matrix / np.outer(sizes, sizes)) / sizes[:, None]


def prepare_cell(source: CellSource, segments: Segments) -> PreparedCell:
    """Read a cell's events, and sum its Monte Carlo. Raises `Unfittable` if that is too little.

    Negative weights would let the NLL fall without end where the intensity of such an event
    vanishes. So a cell that has any gets the cushion of stage 1.
    """
    _require_monte_carlo(source)
    places = np.flatnonzero(segments.bins == source.mass_bin)
    own = Segments(segments.low[places], segments.high[places], segments.bins[places])
    normalised = _normalise(source, own)
    data, ids = _read_data(normalised)
    weights = np.concatenate([np.empty(0), *(block.weights for block in data)])
    cushioned = bool((weights < 0).any())
    integrals, acceptances, accepted = _integrate(normalised, keep=cushioned)
    source.events.release()
    if not (acceptances > 0).any() or any(acceptances[block.sample] <= 0 for block in data):
        raise Unfittable("no_monte_carlo", "A sample has data here, but no Monte Carlo.")

    counts = np.zeros(len(acceptances))
    for block in data:
        counts[block.sample] += block.weights.sum()
    shares = _first_shares(source, counts, acceptances)
    fitted = shares > 0
    if source.given or (counts[fitted] > 0).sum() < 2 or (counts[fitted] <= 0).any():
        fitted = np.zeros(len(shares), bool)
    floor = cushion_events(weights) / (shares @ acceptances) if cushioned else 0.0
    likelihood = CellLikelihood(
        tprime=source.tprime,
        segments=places,
        sectors=source.sectors,
        data=data,
        counts=counts,
        cushion=[replace(b, weights=floor * shares[b.sample] * b.weights) for b in accepted],
        floor=floor,
        integrals=integrals,
        whitening=[_whitening(*x, shares) for x in zip(source.sectors, integrals, strict=True)],
        shares=shares,
        fitted=fitted,
    )
    return PreparedCell(normalised, likelihood, ids)
