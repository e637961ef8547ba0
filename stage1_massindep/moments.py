"""A cell's moments: the linear functions of ρ that the intensity depends on.

All solutions of an ambiguous cell share them. But where two solutions merge, the amplitudes are
pressed against the edge of what they can describe, and their errors lose a direction. So a cell
also gets free moments: one linear step from the fitted ones that need not keep I positive. Those
have a Gaussian error everywhere, and lie close to the fitted ones wherever amplitudes reach them.

Moments are those of Ψ with a mean square of 1. Unless a reaction's own Ψ have that exactly, they
are normalised by the generated events, as for ρ.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.clusters import pair_products
from argand.stage1_massindep.likelihood import outer_sum
from argand.stage1_massindep.preparation import Prepared, in_blocks, squared_amplitudes

_FLOOR = 0.05  # of the mean intensity: keeps the weight 1/I of single events bounded
_LEAST_SINGULAR = 1e-9  # of the largest singular value; a pseudo-inverse drops what is smaller


def _mean_squares(prepared: Prepared) -> Floats:
    """What each |Ψ|² (wave,) is divided by for the moments."""
    if prepared.cell.has_unit_amplitudes:
        return np.ones(len(prepared.normalisation))
    return prepared.normalisation


def _by_normalisation(prepared: Prepared, slopes: Floats, parts: Sequence[Complexes]) -> Floats:
    """∂moments/∂ ln(mean |Ψ|²), shape (moment, wave), from their `slopes` in the real T."""
    by_wave = np.zeros((len(slopes), len(prepared.normalisation)))
    if not prepared.cell.has_unit_amplitudes:
        x = np.concatenate([part.ravel() for part in parts]).view(float)
        waves = np.concatenate([np.repeat(s.waves, 2 * s.rank) for s in prepared.cell.sectors])
        np.add.at(by_wave.T, waves, (slopes * x / 2).T)
    return by_wave


def _fitted(
    prepared: Prepared, matrix: Complexes, parts: Sequence[Complexes]
) -> tuple[Floats, Floats]:
    """The moments of each sector's T in `parts`, and their derivatives (moment, real amplitude)."""
    ratios = prepared.normalisation / _mean_squares(prepared)
    scaled = matrix / np.sqrt(np.outer(ratios, ratios))
    pulled = [
        (scaled[:, s.waves][:, :, s.waves].mT @ part).reshape(len(matrix), -1)
        for s, part in zip(prepared.cell.sectors, parts, strict=True)
    ]
    slopes = 2 * np.ascontiguousarray(np.hstack(pulled)).view(float)
    x = np.concatenate([part.ravel() for part in parts]).view(float)
    return slopes @ x / 2, slopes  # the moments are quadratic in x


def _free(
    prepared: Prepared, matrix: Complexes, fitted: Floats, by_wave: Floats, monte_carlo: bool | str
) -> tuple[Floats, Floats, Floats]:
    """With I = Σ H_k g_k, solve Σ_data w g/I₀ = ∫ε I g/I₀ for H, where I₀ is the fit's intensity.

    Gives H, that equation's matrix, and the variance of its two sides' difference. `by_wave` is
    that of `_by_normalisation`.
    """
    real_matrix = np.ascontiguousarray(matrix.reshape(len(matrix), -1)).view(float)
    dual = np.linalg.pinv(real_matrix, _LEAST_SINGULAR).T  # takes Ψ_a Ψ_b* to the g_k
    cell = prepared.cell
    generated = prepared.generated
    weights = np.concatenate([w for _, w in cell.data()])
    floor = _FLOOR * weights.sum() * generated.weight / prepared.accepted.weight
    unit = (np.maximum(weights, 0) ** 2).sum() / np.maximum(weights, 0).sum()

    def functions(psi: Complexes) -> tuple[Floats, Floats, Floats]:
        """For each event: g/I₀ (event, moment), the fit's intensity, and I₀, which has a floor."""
        psi = psi / np.sqrt(_mean_squares(prepared))[:, None, None]
        products = np.einsum("aie,bie->eab", psi, psi.conj(), order="C")
        g = products.reshape(len(products), -1).view(float) @ dual.T
        intensity = np.maximum(g @ fitted, 0)
        return g / (intensity + floor)[:, None], intensity, intensity + floor

    normal, variance = np.zeros((2, len(matrix), len(matrix)))
    observed, mean = np.zeros((2, len(matrix)))
    mixed = np.zeros(
        (len(matrix), len(generated.squares))
    )  # the covariance with the generated sums
    for psi, w in in_blocks(cell.data()):
        g, _, _ = functions(psi)
        observed += w @ g
        # Events of the typical weight count by their expected number, in the next loop.
        variance += outer_sum(g, w * (w - unit))
    for psi, own in in_blocks(cell.accepted()):
        g, intensity, padded = functions(psi)
        w = own / generated.weight
        normal += outer_sum(g, w * padded)
        row_variances = unit * w * intensity
        if monte_carlo:
            row_variances += (w * intensity) ** 2
        variance += outer_sum(g, row_variances)
        mean += (w * intensity) @ g
        generated_weights = generated.common_weight or own
        mixed += (g.T * (w * intensity * generated_weights)) @ squared_amplitudes(psi)

    def data_rows() -> Iterator[Floats]:
        for psi, w in in_blocks(cell.data()):
            yield w[:, None] * functions(psi)[0]

    def accepted_rows() -> Iterator[Floats]:
        """Each row's share of the equation's right side, and then of the generated sums."""
        for psi, own in in_blocks(cell.accepted()):
            g, intensity, _ = functions(psi)
            w = own / generated.weight
            yield np.column_stack(
                [(w * intensity)[:, None] * g, own[:, None] * squared_amplitudes(psi)]
            )

    if cell.event_numbers.data is not None:
        variance += pair_products(data_rows(), cell.event_numbers.data, len(matrix))
    if monte_carlo and cell.event_numbers.accepted is not None:
        size = len(matrix)
        pairs = pair_products(accepted_rows(), cell.event_numbers.accepted, size + mixed.shape[1])
        variance += pairs[:size, :size]
        if not generated.common_weight:
            mixed += pairs[:size, size:]
    # How the equation moves with the generated sums: their weight, and each wave's |Ψ|².
    pulled = normal @ by_wave
    by_generated = np.column_stack([mean - pulled.sum(axis=1), pulled / prepared.normalisation])
    by_generated /= generated.weight
    if monte_carlo:
        variance += by_generated @ generated.squares @ by_generated.T
    if monte_carlo is True:  # the accepted events are among the generated ones
        variance -= by_generated @ mixed.T + mixed @ by_generated.T
    step = np.linalg.pinv(normal, _LEAST_SINGULAR, hermitian=True) @ (observed - normal @ fitted)
    return fitted + step, normal, variance


def cell_moments(
    prepared: Prepared,
    parts: Sequence[Complexes],
    covariances: Sequence[Floats],
    monte_carlo: bool | str,
) -> dict[str, Any]:
    """The fitted and the free moments with their errors, by their names in the store.

    `covariances` are the whole covariance of T, and the part of it that fitted luminosities add.
    """
    matrix = prepared.cell.moments
    if matrix is None:
        return {}
    fitted, slopes = _fitted(prepared, matrix, parts)
    whole, added = (slopes @ covariance @ slopes.T for covariance in covariances)
    by_wave = _by_normalisation(prepared, slopes, parts)
    free, normal, variance = _free(prepared, matrix, fitted, by_wave, monte_carlo)
    variance = variance + normal @ added @ normal
    information = normal @ np.linalg.pinv(variance, _LEAST_SINGULAR, hermitian=True) @ normal
    return {
        "moment_value": fitted,
        "moment_error": np.sqrt(np.abs(np.diag(whole))),
        "free_moment": free,
        "free_moment_information": information,
    }
