"""The zero modes of a cell's steps: finding them, and fixing them against a known shape.

Some shapes of the isobars cancel between the terms of a symmetrised amplitude, or between two
freed waves of one J^PC Mε. Steps only approximate such a shape, so its eigenvalue in the integral
matrix is small, and not zero.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.zero_modes import mode_remover, on_parameters
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.likelihood import join, split

_LARGEST_EIGENVALUE = 0.03  # of a mode; the next ones lie above 0.1
_LEAST_HOLD = 0.05  # of a mode's length, that the known steps must hold beside their shape
_NAMED = 0.05  # the part of a mode's squared length from which a wave is named

Places = Mapping[str, Ints]  # of the steps of each freed wave


class Modes(NamedTuple):
    """Real unit vectors (mode, wave) of the normalised steps, and their eigenvalues."""

    vectors: Floats
    eigenvalues: Floats


def _blocks(places: Places) -> list[Ints]:
    """The steps of each J^PC Mε."""
    blocks: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for wave, own in places.items():
        blocks[tuple(wave.split()[:2])] += list(own)
    return [np.array(block) for block in blocks.values()]


def find_modes(integral: Complexes, places: Places) -> Modes:
    """The zero modes in an integral matrix (wave, wave) with a unit diagonal."""
    vectors, eigenvalues = [], []
    for block in _blocks(places):
        values, axes = np.linalg.eigh(integral[np.ix_(block, block)].real)
        for value, axis in zip(values[values < _LARGEST_EIGENVALUE], axes.T, strict=False):
            vector = np.zeros(len(integral))
            vector[block] = axis * np.sign(axis[np.argmax(np.abs(axis))])
            vectors.append(vector)
            eigenvalues.append(value)
    return Modes(np.reshape(vectors, (-1, len(integral))), np.array(eigenvalues))


def _by_wave(known: Complexes, places: Places) -> Complexes:
    """The known shape (wave,) as a column of unit length for each freed wave that has it."""
    columns = np.zeros((len(known), len(places)), complex)
    for column, own in zip(columns.T, places.values(), strict=True):
        column[own] = known[own] / (np.linalg.norm(known[own]) or 1)
    return columns


def unfixed_mode(modes: Modes, known: Complexes, places: Places) -> str:
    """Why the `known` T (wave,) cannot fix all modes; empty if it can."""
    if not len(modes.vectors):
        return ""
    shapes = _by_wave(known, places)
    held = modes.vectors.T * (known != 0)[:, None]
    _, sizes, mixtures = np.linalg.svd(
        held - shapes @ (shapes.conj().T @ held), full_matrices=False
    )
    if sizes[-1] > _LEAST_HOLD:
        return ""
    loose = np.abs(mixtures[-1].conj() @ modes.vectors) ** 2
    names = " and ".join(f'"{wave}"' for wave, own in places.items() if loose[own].sum() > _NAMED)
    return (
        f"Nothing fixes the zero mode of {names}. Name an isobar of known shape there in "
        "stage1.known_isobars, keep one of these waves fixed, or set a threshold."
    )


def remover(
    covariance: Floats, sectors: Sequence[Sector], vectors: Floats, known: Complexes, places: Places
) -> Floats:
    """The matrix that takes the modes out of the parameters of a cell, sector by sector."""
    waves = np.concatenate([np.repeat(s.waves, s.rank) for s in sectors])
    ranks = np.concatenate([np.tile(np.arange(s.rank), len(s.waves)) for s in sectors])
    shapes, modes = (on_parameters(x, waves, ranks) for x in (_by_wave(known, places), vectors.T))
    return mode_remover(covariance, shapes, modes, np.repeat(known[waves] != 0, 2))


def without_modes(amplitudes: Complexes, sectors: Sequence[Sector], matrix: Floats) -> Complexes:
    """T (wave, rank) after the `remover`."""
    parts = [amplitudes[sector.waves, : sector.rank] for sector in sectors]
    without = split(matrix @ join(parts), [part.shape for part in parts])
    fixed = np.zeros_like(amplitudes)
    for sector, part in zip(sectors, without, strict=True):
        fixed[sector.waves, : sector.rank] = part
    return fixed


def with_fixed_modes(
    arrays: Mapping[str, Any],
    sectors: Sequence[Sector],
    modes: Modes,
    known: Complexes,
    places: Places,
) -> dict[str, Any]:
    """The arrays of a fit that change when its modes are fixed, and those that record how."""
    covariance = arrays["covariance"]
    matrix = remover(covariance, sectors, modes.vectors, known, places)
    return {
        "raw_amplitude": arrays["amplitude"],
        "raw_covariance": covariance,
        "mode_vector": modes.vectors,
        "mode_eigenvalue": modes.eigenvalues,
        "known_shape": known,
        "amplitude": without_modes(arrays["amplitude"], sectors, matrix),
        "covariance": matrix @ covariance @ matrix.T,
        "minimum_amplitude": [
            without_modes(x, sectors, matrix) for x in arrays["minimum_amplitude"]
        ],
    }
