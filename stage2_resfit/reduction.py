"""From the model's mean ρ in a bin to amplitudes of the rank that stage 1 fitted.

A phase that moves across a bin makes the mean ρ partly incoherent. Stage 1 cannot show more
than its rank, so the model keeps that many leading eigenvectors.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Complexes, Ints

_SMALLEST_GAP = 1e-13  # of the largest eigenvalue; two that are closer count as equal


def _leading(
    amplitudes: Complexes, slopes: Complexes | None, rank: int
) -> tuple[Complexes, Complexes | None]:
    """The `rank` strongest columns of one sector's T along its principal axes, and their slopes."""
    adjoint = amplitudes.conj().swapaxes(-1, -2)
    eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(adjoint @ amplitudes, posinf=0, neginf=0))
    largest = slice(None, -rank - 1, -1)  # the eigenvalues rise, so these are the last, reversed
    kept = vectors[..., largest]
    dropped = vectors[..., :-rank]
    kept = kept * np.exp(-1j * np.angle(kept.sum(axis=-2, keepdims=True)))  # the model's own phase
    leading = amplitudes @ kept
    rest = amplitudes @ dropped
    if slopes is None:
        return leading, None
    # First-order perturbation theory. Mixing among the kept vectors would not change ρ. The indices
    # are p: parameter, m: mass bin, w: wave, c: column, r: kept vector, and d: dropped vector.
    gaps = eigenvalues[:, None, largest] - eigenvalues[:, :-rank, None]
    gaps[gaps <= _SMALLEST_GAP * eigenvalues[:, -1:, None]] = np.inf
    moved = np.einsum("pmwc,mcr->pmwr", slopes, kept, optimize=True)
    mixing = np.einsum("mwd,pmwr->pmdr", rest.conj(), moved, optimize=True)
    back = np.einsum("pmwc,mwr->pmcr", slopes, leading.conj(), optimize=True)
    mixing += np.einsum("mcd,pmcr->pmdr", dropped, back, optimize=True).conj()
    return leading, moved + np.einsum("mwd,pmdr->pmwr", rest, mixing / gaps, optimize=True)


def reduce_rank(
    amplitudes: Complexes, slopes: Complexes | None, sectors: Sequence[Ints], ranks: Sequence[int]
) -> tuple[Complexes, Complexes | None]:
    """Reduce T (bin, wave, column) and any ∂T (parameter, bin, wave, column) to the `ranks`.

    The results have max(ranks) columns, which are zero beyond a sector's own rank.
    """
    columns = amplitudes.shape[-1]
    if columns == min(ranks) == max(ranks):
        return amplitudes, slopes
    out = np.zeros((*amplitudes.shape[:-1], max(ranks)), complex)
    out_slopes = None if slopes is None else np.zeros((len(slopes), *out.shape), complex)
    for waves, rank in zip(sectors, ranks, strict=True):
        part = amplitudes[:, waves]
        part_slopes = None if slopes is None else slopes[:, :, waves]
        if columns > rank:
            part, part_slopes = _leading(part, part_slopes, rank)
        out[:, waves, : min(rank, columns)] = part
        if out_slopes is not None:
            out_slopes[:, :, waves, : min(rank, columns)] = part_slopes
    return out, out_slopes
