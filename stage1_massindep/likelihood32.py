"""The likelihood of `likelihood.py` for many points at once, in float32, for the search.

One point is a matrix-vector product, bound by memory. Many are a matrix product. Each block of
events goes through a product, a pass for I and ln I, and the transposed product while it is in
the cache. The sums over blocks are in float64.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import dpotrf, dpotri

from argand.arrays import Floats, Ints
from argand.jit import vector_kernel
from argand.stage1_massindep.likelihood import TYPICAL_CURVATURE, Likelihood, Shapes

BLOCK = 512  # events
_LEAST_FLOOR = 1e-30  # keeps ln I finite where I is zero, as in the padding
_DAMPING = 0.1  # for the free phases, and for what few events miss; typical eigenvalues are 4
_F = np.float32
_ROOT_HALF = _F(np.sqrt(0.5)).view(np.int32)  # mantissas are brought between √½ and √2
_MANTISSA_BITS = 23  # of a float32
_MANTISSA_MASK = 0x7FFFFF
_LN_2 = 0.6931471805599453


@dataclass(frozen=True)
class Tiles:
    """Events laid out for the kernel, in blocks of `BLOCK` that are padded with weight zero.

    `psi` has the shape (block, 2 × waves, row × event): sector by sector, Re and Im of each wave.
    It is divided by `scale`, which brings I close to 1, where float32 logarithms are best.
    """

    psi: Floats
    weights: Floats
    scale: float
    floor: float


def tile(likelihood: Likelihood) -> Tiles:
    """Copy the events of a likelihood into the layout of the kernel."""
    weights = likelihood.weights
    scale = np.sqrt(weights.sum())
    first_sectors, _ = likelihood.blocks[0]
    rows = first_sectors[0].shape[1]
    count = sum(ceil(len(w) / BLOCK) for _, w in likelihood.blocks)
    psi = np.zeros((count, sum(n for n, _ in likelihood.shapes), 2, rows, BLOCK), _F)
    padded = np.zeros((count, BLOCK), _F)
    at = 0
    for sectors, weights in likelihood.blocks:
        joined = np.concatenate(sectors)
        for first in range(0, len(weights), BLOCK):
            part = joined[..., first : first + BLOCK]
            size = part.shape[-1]
            psi[at, :, 0, :, :size] = part.real
            psi[at, :, 1, :, :size] = part.imag
            padded[at, :size] = weights[first : first + BLOCK]
            at += 1
    psi /= _F(scale)
    floor = max(likelihood.floor / scale**2, _LEAST_FLOOR)
    return Tiles(psi.reshape(count, -1, rows * BLOCK), padded, scale, floor)


@vector_kernel
def _log_sum(total: Floats, weights: Floats) -> float:
    """The sum Σ w ln I of the intensities `total`, which are overwritten with w/I.

    The logarithm is written out, so that it vectorises. With I = m 2^exponent, it is
    exponent · ln 2 + ln m, and ln m = 2 (z + z³/3 + z⁵/5 + …) for z = (m − 1)/(m + 1).
    """
    result = _F(0)
    for e in range(len(total)):
        shifted = np.int32(_F(total[e]).view(np.int32) - _ROOT_HALF)
        mantissa = np.int32((shifted & np.int32(_MANTISSA_MASK)) + _ROOT_HALF).view(np.float32)
        z = (mantissa - _F(1)) / (mantissa + _F(1))
        s = z * z
        series = _F(2) + s * (_F(2 / 3) + s * (_F(2 / 5) + s * (_F(2 / 7) + s * _F(2 / 9))))
        exponent = _F(np.int32(shifted >> _MANTISSA_BITS))
        result += weights[e] * (exponent * _F(_LN_2) + z * series)
    for e in range(len(total)):
        total[e] = weights[e] / total[e]
    return float(result)


@vector_kernel
def _matrix(x: Floats, at: int, waves: int, rank: int) -> Floats:
    """One sector as a real matrix (point × rank × 2, wave × 2) that multiplies the tiles."""
    out = np.empty((len(x) * rank * 2, waves * 2), _F)
    for point in range(len(x)):
        for r in range(rank):
            row = 2 * (point * rank + r)
            for k in range(waves):
                re, im = x[point, at + 2 * (k * rank + r)], x[point, at + 2 * (k * rank + r) + 1]
                out[row, 2 * k], out[row, 2 * k + 1] = re, -im
                out[row + 1, 2 * k], out[row + 1, 2 * k + 1] = im, re
    return out


@vector_kernel
def _event_sums(
    x: Floats, shapes: Ints, psi: Floats, weights: Floats, floor: float
) -> tuple[Floats, Floats]:
    """The sum Σ w ln I (point,), and half its gradient (point, parameter)."""
    points = len(x)
    width = psi.shape[2]
    waves, ranks = shapes[:, 0], shapes[:, 1]
    first_row = 2 * (np.cumsum(waves) - waves)  # where each sector begins in a block of psi
    first = 2 * (np.cumsum(waves * ranks) - waves * ranks)  # and where in a point
    sectors = range(len(shapes))
    matrices = [_matrix(x, first[s], waves[s], ranks[s]) for s in sectors]
    sums = [np.empty((len(matrices[s]), width), _F) for s in sectors]
    products = [np.empty_like(matrices[s]) for s in sectors]
    logs = np.zeros(points)
    gradient = np.zeros(x.shape)
    total = np.empty(BLOCK, _F)
    for block in range(len(psi)):
        # The summed amplitudes of all points.
        for s in sectors:
            np.dot(matrices[s], psi[block, first_row[s] : first_row[s] + 2 * waves[s]], sums[s])
        # Each point's I and ln I. Its summed amplitudes are then weighted with w/I.
        for point in range(points):
            total[:] = floor
            for s in sectors:
                rows = sums[s].reshape(points, -1, BLOCK)[point]
                for row in range(len(rows)):
                    for e in range(BLOCK):
                        total[e] += rows[row, e] * rows[row, e]
            logs[point] += _log_sum(total, weights[block])
            for s in sectors:
                rows = sums[s].reshape(points, -1, BLOCK)[point]
                for row in range(len(rows)):
                    for e in range(BLOCK):
                        rows[row, e] *= total[e]
        # The product of those with Ψ gives the gradient.
        for s in sectors:
            product, rank = products[s], ranks[s]
            np.dot(sums[s], psi[block, first_row[s] : first_row[s] + 2 * waves[s]].T, product)
            for point in range(points):
                for r in range(rank):
                    row = 2 * (point * rank + r)
                    for k in range(waves[s]):
                        at = first[s] + 2 * (k * rank + r)
                        gradient[point, at] += product[row, 2 * k] + product[row + 1, 2 * k + 1]
                        gradient[point, at + 1] += product[row + 1, 2 * k] - product[row, 2 * k + 1]
    return logs, gradient


def thinned(tiles: Tiles, size: int) -> Tiles:
    """About `size` of the events, in evenly spaced blocks, with weights that keep their sum."""
    sums = np.abs(tiles.weights).sum(axis=1)
    step = max(len(tiles.psi) * BLOCK // size, 1)
    blocks = np.flatnonzero(sums > sums.mean() / 2)  # not those that are mostly padding or zeros
    if step == 1:
        return tiles
    blocks = blocks[min(step // 2, len(blocks) - 1) :: step]
    weights = tiles.weights[blocks] * (sums.sum() / sums[blocks].sum())
    return replace(tiles, psi=tiles.psi[blocks], weights=weights)


@vector_kernel
def _scores(x: Floats, shapes: Ints, psi: Floats, weights: Floats, floor: float) -> Floats:
    """The scores √|w| ∂ ln I/∂x of every event at one point, shape (parameter, event)."""
    rows = psi.shape[2] // BLOCK
    out = np.zeros((x.shape[1], len(psi), BLOCK), _F)
    waves, ranks = shapes[:, 0], shapes[:, 1]
    first_row = 2 * (np.cumsum(waves) - waves)  # where each sector begins in a block of psi
    first = 2 * (np.cumsum(waves * ranks) - waves * ranks)  # and where in a point
    matrices = [_matrix(x, first[s], waves[s], ranks[s]) for s in range(len(shapes))]
    for block in range(len(psi)):
        own = [psi[block, first_row[s] : first_row[s] + 2 * waves[s]] for s in range(len(shapes))]
        sums = [matrices[s] @ own[s] for s in range(len(shapes))]
        total = np.full(BLOCK, floor, _F)
        for s in range(len(shapes)):
            total += (sums[s] * sums[s]).reshape(-1, BLOCK).sum(axis=0)
        factor = _F(2) * np.sqrt(np.abs(weights[block])) / total
        for s in range(len(shapes)):
            values = own[s].reshape(waves[s], 2, rows, BLOCK)
            pulls = sums[s].reshape(ranks[s], 2, rows, BLOCK) * factor
            for k in range(waves[s]):
                for r in range(ranks[s]):
                    at = first[s] + 2 * (k * ranks[s] + r)
                    for i in range(rows):
                        for e in range(BLOCK):
                            re, im = values[k, 0, i, e], values[k, 1, i, e]
                            out[at, block, e] += pulls[r, 0, i, e] * re + pulls[r, 1, i, e] * im
                            out[at + 1, block, e] += pulls[r, 1, i, e] * re - pulls[r, 0, i, e] * im
    return out.reshape(len(out), -1)


def inverse_information(tiles: Tiles, shapes: Shapes, x: Floats) -> Floats:
    """A guess of the inverse Hessian at the point x, from the events' scores. It is positive."""
    scores = _scores(x[None], np.array(shapes), tiles.psi, tiles.weights, tiles.floor)
    information = ssyrk(1.0, scores.T, trans=1).astype(float) + _DAMPING * np.eye(len(x))
    factor, failed = dpotrf(information)
    if failed:
        return np.eye(len(x)) / TYPICAL_CURVATURE
    upper = dpotri(factor)[0]
    return upper + np.triu(upper, 1).T


def evaluate(tiles: Tiles, shapes: Shapes, x: Floats) -> tuple[Floats, Floats]:
    """The NLL (point,) and its gradient at the points x (point, parameter)."""
    x = x.astype(_F).astype(float)  # both terms must see the same rounded point
    logs, gradient = _event_sums(x, np.array(shapes), tiles.psi, tiles.weights, tiles.floor)
    offset = 2 * np.log(tiles.scale) * tiles.scale**2  # undoes the division of Ψ by the scale
    return (x * x).sum(axis=1) - logs - offset, 2 * (x - gradient)
