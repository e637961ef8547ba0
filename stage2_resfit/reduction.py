"""From the model's mean ρ in a bin to amplitudes of the rank that stage 1 fitted.

A phase that moves across a bin makes the mean ρ partly incoherent. Stage 1 cannot show more
than its rank, so the model keeps that many leading eigenvectors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints

_SMALLEST_GAP = 1e-13  # of the largest eigenvalue; two that are closer count as equal


def as_slice(waves: Ints) -> Ints | slice:
    """A slice in place of consecutive indices, with which NumPy need not copy."""
    if len(waves) and waves.tolist() == list(range(waves[0], waves[-1] + 1)):
        return slice(waves[0], waves[-1] + 1)
    return waves


class _Axes(NamedTuple):
    """The principal axes (bin, column, axis) of one sector's T, and T along them (bin, wave, axis).

    `gaps` (bin, dropped, kept) are the differences of the eigenvalues.
    """

    kept: Complexes
    dropped: Complexes
    leading: Complexes
    rest: Complexes
    gaps: Floats


def _principal_axes(amplitudes: Complexes, rank: int) -> _Axes:
    """The `rank` strongest axes of one sector's T, and the others."""
    adjoint = amplitudes.conj().swapaxes(-1, -2)
    eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(adjoint @ amplitudes, posinf=0, neginf=0))
    largest = slice(None, -rank - 1, -1)  # the eigenvalues rise, so these are the last, reversed
    kept = vectors[..., largest]
    dropped = vectors[..., :-rank]
    kept = kept * np.exp(-1j * np.angle(kept.sum(axis=-2, keepdims=True)))  # the model's own phase
    gaps = eigenvalues[:, None, largest] - eigenvalues[:, :-rank, None]
    gaps[gaps <= _SMALLEST_GAP * eigenvalues[:, -1:, None]] = np.inf
    return _Axes(kept, dropped, amplitudes @ kept, amplitudes @ dropped, gaps)


def _response(axes: _Axes) -> Complexes:
    """The derivatives of the leading columns by Re and Im of each element of T.

    The shape is (bin, wave, column, 2, wave, kept). This is first-order perturbation theory.
    Mixing among the kept vectors would not change ρ.
    """
    # The indices are m: mass bin, v, w: wave, c: column, r: kept vector, and d: dropped vector.
    spread = np.einsum("mwd,mdr->mdwr", axes.rest, 1 / axes.gaps)
    bins, dropped, waves, rank = spread.shape
    spread = spread.reshape(bins, dropped, -1)
    direct = (axes.rest.conj() @ spread).reshape(bins, waves, 1, waves, rank)
    direct += np.eye(waves)[:, None, :, None]
    direct = direct * axes.kept[:, None, :, None]  # of δT
    mirrored = (axes.dropped.conj() @ spread).reshape(bins, 1, -1, waves, rank)
    mirrored = mirrored * axes.leading[:, :, None, None]  # of δT*
    return np.stack([direct + mirrored, 1j * (direct - mirrored)], axis=3)


def _reduced_slopes(slopes: Complexes, axes: _Axes) -> Complexes:
    """The slopes (parameter, bin, wave, kept) of the leading columns, from those of one sector."""
    parameters, bins, waves, columns = slopes.shape
    response = _response(axes).reshape(bins, 2 * waves * columns, -1).view(float)
    flat = np.ascontiguousarray(slopes).reshape(parameters, bins, -1).view(float)
    reduced = np.empty((parameters, bins, response.shape[-1]))
    np.matmul(flat.swapaxes(0, 1), response, out=reduced.swapaxes(0, 1))
    return reduced.view(complex).reshape(parameters, bins, waves, -1)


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
    for sector, rank in zip(sectors, ranks, strict=True):
        waves = as_slice(sector)
        part = amplitudes[:, waves]
        part_slopes = None if slopes is None else slopes[:, :, waves]
        if columns > rank:
            axes = _principal_axes(part, rank)
            part = axes.leading
            if part_slopes is not None:
                part_slopes = _reduced_slopes(part_slopes, axes)
        out[:, waves, : min(rank, columns)] = part
        if out_slopes is not None:
            out_slopes[:, :, waves, : min(rank, columns)] = part_slopes
    return out, out_slopes
