"""From the events of a cell to a `PoolCell`. Only the data and the accepted events need their Ψ."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.stage1_massindep.cell_events import CellEvents
from argand.stage1_massindep.integrals import Chunk, weighted_products
from argand.stage1_massindep.preparation import Cell, Unfittable, cushion_events
from argand.stage1_massindep.selection.pool import PoolCell

CUSHION_ROWS = 2  # of the accepted Monte Carlo for each row of the data, at most
_CHUNK = 2048  # events whose amplitudes are computed at one time


class _Accepted(NamedTuple):
    """A sample's integrals, Σw and Σw² for each generated event, and its rows for a cushion."""

    integral: Complexes
    weight: float
    squares: float
    cushion: list[Chunk]


def _chunks(events: CellEvents, sample: str, role: str, waves: Sequence[str]) -> Iterator[Chunk]:
    for decay, weights in events.decays(sample, role):
        for at in range(0, len(weights), _CHUNK):
            part = slice(at, at + _CHUNK)
            yield events.reaction.amplitudes(decay[part], waves), weights[part]


def _variances(weights: Floats, numbers: Ints | None) -> Floats:
    """Each row's weight times that of its whole event."""
    return weights**2 if numbers is None else weights * np.bincount(numbers, weights)[numbers]


def _accepted(events: CellEvents, sample: str, cell: Cell, cushion_share: float) -> _Accepted:
    """The sums over a sample's accepted events. Their order does not decide the cushion's."""
    integral = np.zeros((len(cell.waves), len(cell.waves)), complex)
    keys = events.event_keys(sample, "accepted") if cushion_share else None
    all_weights, cushion, at = [np.empty(0)], [], 0
    for psi, weights in _chunks(events, sample, "accepted", cell.waves):
        for sector in cell.sectors:
            block = np.ix_(sector.waves, sector.waves)
            integral[block] += weighted_products(psi[sector.waves], weights)
        if keys is not None:
            chosen = keys[at : at + len(weights)] / 2.0**64 < cushion_share
            cushion.append((psi[..., chosen].astype(np.complex64), weights[chosen]))
        all_weights.append(weights)
        at += len(weights)
    weights = np.concatenate(all_weights)
    squares = _variances(weights, events.event_numbers(sample).accepted).sum()
    generated = events.sample_weight(sample, "generated") or np.inf
    cushion = [(psi, own / generated) for psi, own in cushion]
    return _Accepted(
        integral / generated, weights.sum() / generated, squares / generated**2, cushion
    )


def pool_cell(
    events: CellEvents,
    cell: Cell,
    kept: Bools,
    luminosities: Floats | None,
    seed: Sequence[int],
    *,
    noisy: bool,
) -> PoolCell:
    """The pool of the `cell`'s waves. `noisy` says whether the Monte Carlo's noise counts."""
    data: list[Chunk] = []
    variances, counts = [], []
    for sample in events.samples:
        chunks = _chunks(events, sample, "data", cell.waves)
        own = [(psi.astype(np.complex64), weights / events.unit) for psi, weights in chunks]
        weights = np.concatenate([np.empty(0), *(weights for _, weights in own)])
        variances.append(_variances(weights, events.event_numbers(sample).data))
        counts.append(max(weights.sum(), 0))
        data += own
    weights = np.concatenate([weights for _, weights in data])
    if not weights.sum() > 0:
        raise Unfittable("too_few_events", "The data sum to zero or less. Widen the bins.")
    effective_events = weights.sum() ** 2 / np.concatenate(variances).sum()

    share = CUSHION_ROWS * len(weights) / events.count("accepted") if weights.min() < 0 else 0.0
    samples = [_accepted(events, sample, cell, share) for sample in events.samples]
    acceptances = np.array([sample.weight for sample in samples])
    if ((np.array(counts) > 0) & (acceptances <= 0)).any():
        raise Unfittable("no_monte_carlo", "A sample has data here, but no Monte Carlo.")
    shares = luminosities
    if shares is None:
        shares = counts / np.where(acceptances > 0, acceptances, np.inf)
    shares = shares / (shares @ acceptances)  # so that a constant I expects that many events

    floor = 0.0
    if share:
        floor = cushion_events(weights)
        rows = [
            (psi, x * own) for x, s in zip(shares, samples, strict=True) for psi, own in s.cushion
        ]
        scale = floor / sum(own.sum() for _, own in rows)
        data += [(psi, scale * own) for psi, own in rows]
        variances += [(scale * own) ** 2 for _, own in rows]

    integrals = np.array([sample.integral for sample in samples])
    norms = np.einsum("s,saa->a", shares, integrals).real
    sizes = np.sqrt(np.where(norms > 0, norms, 1))
    psi = np.concatenate([psi for psi, _ in data], axis=-1)
    psi /= sizes.astype(np.float32)[:, None, None]
    sectors, ranks = np.zeros((2, len(norms)), int)
    for number, sector in enumerate(cell.sectors):
        sectors[sector.waves], ranks[sector.waves] = number, sector.rank
    return PoolCell(
        psi=psi,
        weights=np.concatenate([weights for _, weights in data]),
        variances=np.concatenate(variances),
        floor=floor,
        integrals=integrals / np.outer(sizes, sizes),
        counts=np.array(counts),
        shares=shares,
        fitted=luminosities is None and len(samples) > 1,
        monte_carlo_weight=noisy * float(shares**2 @ [sample.squares for sample in samples]),
        sectors=sectors,
        ranks=ranks,
        allowed=norms > 0,
        kept=kept & (norms > 0),
        seed=np.array(seed),
        effective_events=effective_events,
    )
