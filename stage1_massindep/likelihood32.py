"""The likelihood of `likelihood.py` for many points at once, in float32, for the search.

One point alone is bound by memory. So each block of events serves all points while it is in the
cache, two points at a time: their summed amplitudes, I and ln I, and the gradient. A matrix product
of BLAS would copy the block for each of those, which costs more than a few points do. The sums over
blocks are in float64.
"""

from dataclasses import dataclass, replace
from math import ceil, prod

import numpy as np
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import spotrf, strtri

from argand.arrays import Complexes, Floats, Ints
from argand.jit import vector_kernel
from argand.stage1_massindep.lanes import WIDTH, add_up, load, prefetch, spread, store
from argand.stage1_massindep.likelihood import TYPICAL_CURVATURE, Likelihood, Shapes

BLOCK = max(16 * WIDTH, 256)  # events; wide registers need many, for the sums over their lanes
_CACHE_LINE = 16  # float32 numbers
_LEAST_FLOOR = 1e-30  # keeps ln I finite where I is zero, as in the padding
_F = np.float32
_ROOT_HALF = _F(np.sqrt(0.5)).view(np.int32)  # mantissas are brought between √½ and √2
_MANTISSA_BITS = 23  # of a float32
_MANTISSA_MASK = 0x7FFFFF
_LN_2 = 0.6931471805599453


@dataclass(frozen=True)
class Tiles:
    """Events laid out for the kernel, in blocks of `BLOCK` that are padded with weight zero.

    Attributes
    ----------
    psi : (block, strip, wave, Re and Im, event). A strip is `WIDTH` events of one row of Ψ, and the
        rows follow each other. It is divided by `scale`, which brings I close to 1, where float32
        logarithms are best.
    weights : (replica, block, event). The data as they are have but one replica.
    """

    psi: Floats
    weights: Floats
    scale: float
    floor: float


def _zeros(*shape: int) -> Floats:
    """An array of float32 that begins with a line of the cache. Any other takes two reads."""
    size = prod(shape)
    room = np.zeros(size + _CACHE_LINE, _F)
    first = -room.ctypes.data // room.itemsize % _CACHE_LINE
    return room[first : first + size].reshape(shape)


@vector_kernel
def _lay_out(psi: Complexes, factor: float, blocks: Floats, first_wave: int) -> None:
    """Copy Ψ (wave, row, event) times the `factor` into `blocks` of tiles, from a wave on."""
    waves, rows, events = psi.shape
    for k in range(waves):
        for row in range(rows):
            for at in range(0, events, WIDTH):
                strip = (row * BLOCK + at % BLOCK) // WIDTH
                for e in range(min(WIDTH, events - at)):
                    value = psi[k, row, at + e]
                    blocks[at // BLOCK, strip, first_wave + k, 0, e] = factor * value.real
                    blocks[at // BLOCK, strip, first_wave + k, 1, e] = factor * value.imag


def in_tiles(likelihood: Likelihood, weights: Floats) -> Floats:
    """Weights (replica, event) of the likelihood's events, as its `Tiles` have them."""
    ends = np.cumsum([len(own) for _, own in likelihood.blocks])
    parts = np.split(weights.astype(_F), ends[:-1], axis=1)
    padded = []
    for part in parts:
        padded += [part, np.zeros((len(part), -part.shape[1] % BLOCK), _F)]
    return np.concatenate(padded, axis=1).reshape(len(weights), -1, BLOCK)


def tile(likelihood: Likelihood) -> Tiles:
    """Copy the events of a likelihood into the layout of the kernel."""
    weights = in_tiles(likelihood, likelihood.weights[None])
    scale = np.sqrt(likelihood.weights.sum())
    first_sectors, _ = likelihood.blocks[0]
    strips = first_sectors[0].shape[1] * BLOCK // WIDTH
    psi = _zeros(weights.shape[1], strips, sum(n for n, _ in likelihood.shapes), 2, WIDTH)
    block = 0
    for sectors, own in likelihood.blocks:
        wave = 0
        for of_sector in sectors:
            _lay_out(np.ascontiguousarray(of_sector, complex), 1 / scale, psi[block:], wave)
            wave += len(of_sector)
        block += ceil(len(own) / BLOCK)
    return Tiles(psi, weights, scale, max(likelihood.floor / scale**2, _LEAST_FLOOR))


def amplitudes_of(tiles: Tiles) -> Complexes:
    """The Ψ (wave, event and row) that the tiles hold."""
    psi = tiles.psi[..., 0, :] + 1j * tiles.psi[..., 1, :]
    return np.moveaxis(psi, 2, 0).reshape(psi.shape[2], -1).astype(complex)


def _columns(shapes: Shapes) -> Ints:
    """A row for each rank of each sector, with its waves and its numbers in a point.

    Those are the first wave, the number of waves, the place of the first Re x, and the step from
    there to that of the next wave.
    """
    columns = []
    wave = place = 0
    for waves, rank in shapes:
        columns += [(wave, waves, place + 2 * r, 2 * rank) for r in range(rank)]
        wave += waves
        place += 2 * waves * rank
    return np.array(columns)


@vector_kernel
def _sum_amplitudes(pair: Floats, columns: Ints, psi: Floats, sums: Floats) -> None:
    """Σ_wave x Ψ in one block, for a `pair` of points (2, parameter), or for one (1, parameter).

    They go into `sums`, of the shape (column, point, Re and Im, row × event). One point spreads its
    terms over the registers of both, so that no sum waits for the last.
    """
    is_alone = len(pair) == 1
    strips, all_waves = psi.shape[:2]
    size = strips * WIDTH
    for strip in range(strips):
        for c in range(len(columns)):
            wave, waves, place, step = columns[c, 0], columns[c, 1], columns[c, 2], columns[c, 3]
            a_re = a_im = b_re = b_im = spread(0)
            for k in range(waves):
                at = 2 * WIDTH * (strip * all_waves + wave + k)
                re, im = load(psi, at), load(psi, at + WIDTH)
                i = np.uintp(place + k * step)
                j = np.uintp(i + 1)
                x_re, x_im = spread(pair[0, i]), spread(pair[0, j])
                if is_alone:
                    a_re, a_im = a_re + x_re * re, a_im + x_re * im
                    b_re, b_im = b_re - x_im * im, b_im + x_im * re
                    continue
                a_re = a_re + x_re * re - x_im * im
                a_im = a_im + x_re * im + x_im * re
                x_re, x_im = spread(pair[1, i]), spread(pair[1, j])
                b_re = b_re + x_re * re - x_im * im
                b_im = b_im + x_re * im + x_im * re
            if is_alone:
                a_re, a_im = a_re + b_re, a_im + b_im
            at = 4 * c * size + strip * WIDTH
            store(sums, at, a_re)
            store(sums, at + size, a_im)
            store(sums, at + 2 * size, b_re)
            store(sums, at + 3 * size, b_im)


@vector_kernel
def _intensities(sums: Floats, point: int, floor: float, total: Floats) -> None:
    """Put I (event,) of one point of a pair into `total`."""
    size = sums.shape[3]
    for e in range(0, BLOCK, WIDTH):
        intensity = spread(floor)
        for c in range(len(sums)):
            first = (4 * c + 2 * point) * size
            for at in range(first + e, first + 2 * size, BLOCK):
                part = load(sums, at)
                intensity = intensity + part * part
        store(total, e, intensity)


@vector_kernel
def _weigh(sums: Floats, point: int, factors: Floats) -> None:
    """Multiply the summed amplitudes of one point of a pair by the `factors` (event,)."""
    size = sums.shape[3]
    for c in range(len(sums)):
        first = (4 * c + 2 * point) * size
        for at in range(0, 2 * size, WIDTH):
            store(sums, first + at, load(sums, first + at) * load(factors, at % BLOCK))


@vector_kernel
def _add_gradients(pair: Floats, columns: Ints, psi: Floats, sums: Floats, ahead: Floats) -> None:
    """Add Σ_event Ψ* times the weighted `sums` of one block to a `pair` of gradients, or to one.

    Meanwhile, the block `ahead` is brought into the cache.
    """
    is_alone = len(pair) == 1
    strips, all_waves = psi.shape[:2]
    size = strips * WIDTH
    for c in range(len(columns)):
        wave, waves, place, step = columns[c, 0], columns[c, 1], columns[c, 2], columns[c, 3]
        for k in range(waves):
            a_re = a_im = b_re = b_im = spread(0)
            for strip in range(strips):
                for at in range(0, 2 * WIDTH, _CACHE_LINE):
                    prefetch(ahead, 2 * WIDTH * ((wave + k) * strips + strip) + at)
                at = 2 * WIDTH * (strip * all_waves + wave + k)
                re, im = load(psi, at), load(psi, at + WIDTH)
                at = 4 * c * size + strip * WIDTH
                s_re, s_im = load(sums, at), load(sums, at + size)
                if is_alone:
                    a_re, a_im = a_re + s_re * re, a_im + s_im * re
                    b_re, b_im = b_re + s_im * im, b_im - s_re * im
                    continue
                a_re = a_re + s_re * re + s_im * im
                a_im = a_im + s_im * re - s_re * im
                s_re, s_im = load(sums, at + 2 * size), load(sums, at + 3 * size)
                b_re = b_re + s_re * re + s_im * im
                b_im = b_im + s_im * re - s_re * im
            i = place + k * step
            second = len(pair) - 1
            pair[0, i] += add_up(a_re)
            pair[0, i + 1] += add_up(a_im)
            pair[second, i] += add_up(b_re)
            pair[second, i + 1] += add_up(b_im)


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
def _event_sums(
    points: Floats,
    replicas: Ints,
    columns: Ints,
    events: tuple[Floats, Floats, float],
    room: tuple[Floats, Floats],
    out: tuple[Floats, Floats],
) -> None:
    """Add Σ w ln I (point,) and half its gradient (point, parameter) to `out`.

    Each point takes the weights of its one of the `replicas`.
    """
    psi, weights, floor = events
    sums, total = room
    logs, gradients = out
    for block in range(len(psi)):
        for first in range(0, len(points), 2):
            end = min(first + 2, len(points))
            _sum_amplitudes(points[first:end], columns, psi[block], sums)
            for point in range(first, end):
                _intensities(sums, point - first, floor, total)
                logs[point] += _log_sum(total, weights[replicas[point], block])
                _weigh(sums, point - first, total)
            ahead = min(block + 1, len(psi) - 1) if end == len(points) else block
            _add_gradients(gradients[first:end], columns, psi[block], sums, psi[ahead])


@vector_kernel
def _scores(
    x: Floats,
    columns: Ints,
    events: tuple[Floats, Floats, float],
    room: tuple[Floats, Floats],
    out: Floats,
) -> None:
    """Add the scores √|w| ∂ ln I/∂x at x (1, parameter) to `out` (block, parameter, event)."""
    psi, weights, floor = events
    sums, total = room
    _, strips, all_waves = psi.shape[:3]
    size = strips * WIDTH
    for block in range(len(psi)):
        own, scores = psi[block], out[block]
        _sum_amplitudes(x, columns, own, sums)
        _intensities(sums, np.intp(0), floor, total)
        for e in range(BLOCK):
            total[e] = 2 * np.sqrt(abs(weights[0, block, e])) / total[e]
        _weigh(sums, np.intp(0), total)
        for c in range(len(columns)):
            wave, waves, place, step = columns[c, 0], columns[c, 1], columns[c, 2], columns[c, 3]
            for k in range(waves):
                for strip in range(strips):
                    at = 2 * WIDTH * (strip * all_waves + wave + k)
                    re, im = load(own, at), load(own, at + WIDTH)
                    at = 4 * c * size + strip * WIDTH
                    s_re, s_im = load(sums, at), load(sums, at + size)
                    at = (place + k * step) * BLOCK + strip * WIDTH % BLOCK
                    store(scores, at, load(scores, at) + s_re * re + s_im * im)
                    store(scores, at + BLOCK, load(scores, at + BLOCK) + s_im * re - s_re * im)


def thinned(tiles: Tiles, size: int, shift: int = 0) -> Tiles:
    """About `size` of the events, in evenly spaced blocks, with weights that keep their sum.

    A `shift` takes the blocks that lie so many further on.
    """
    sums = np.abs(tiles.weights[0]).sum(axis=1)
    step = max(len(tiles.psi) * BLOCK // size, 1)
    blocks = np.flatnonzero(sums > sums.mean() / 2)  # not those that are mostly padding or zeros
    if step == 1:
        return tiles
    blocks = blocks[min((step // 2 + shift) % step, len(blocks) - 1) :: step]
    weights = tiles.weights.take(blocks, axis=1) * (sums.sum() / sums[blocks].sum())
    psi = _zeros(len(blocks), *tiles.psi.shape[1:])
    psi[:] = tiles.psi[blocks]
    return replace(tiles, psi=psi, weights=weights)


class Evaluator:
    """The likelihood of `tiles`, for points of amplitudes of these `shapes`."""

    def __init__(self, tiles: Tiles, shapes: Shapes) -> None:
        self.tiles = tiles
        self._columns = _columns(shapes)
        self._events = tiles.psi, tiles.weights, tiles.floor
        self._room = _zeros(len(self._columns), 2, 2, tiles.psi.shape[1] * WIDTH), _zeros(BLOCK)
        self._offset = 2 * np.log(tiles.scale) * tiles.scale**2  # undoes the division by the scale

    def __call__(self, x: Floats, replicas: Ints | None = None) -> tuple[Floats, Floats]:
        """The NLL (point,) and its gradient at the points x (point, parameter).

        Each point takes the weights of its one of the `replicas`, or else of the first.
        """
        if replicas is None:
            replicas = np.zeros(len(x), int)
        rounded = np.array(x, _F, order="C")
        logs, gradients = np.zeros(len(x)), np.zeros(x.shape)
        _event_sums(rounded, replicas, self._columns, self._events, self._room, (logs, gradients))
        x = rounded.astype(float)  # both terms must see the same rounded point
        values = np.einsum("ij,ij->i", x, x) - logs - self._offset
        return values, 2 * (x - gradients)

    def inverse_information(self, x: Floats, damping: float) -> Floats:
        """A guess of the inverse Hessian at the point x, from the scores and the `damping`."""
        scores = _zeros(len(self.tiles.psi), len(x), BLOCK)
        _scores(np.array([x], _F), self._columns, self._events, self._room, scores)
        information = _F(damping) * np.eye(len(x), dtype=_F, order="F")
        for block in scores:
            information = ssyrk(1.0, block.T, 1.0, information, trans=1, overwrite_c=True)
        factor, failed = spotrf(information, overwrite_a=True)
        if failed:
            return np.eye(len(x)) / TYPICAL_CURVATURE
        root, _ = strtri(factor, overwrite_c=True)
        return root @ root.T
