"""Sums of products of arrays, written down once, and then computed for many events in one kernel.

A decay amplitude is nothing but such sums. The `Writer` stores a sum only once, however many waves
ask for it, and whatever its overall factor. So all waves share their spherical harmonics, their
isobars' amplitudes and their line shapes, and the parts that cancel are never computed.

Each real array has a row, and row 0 holds ones.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.jit import vector_kernel

_BLOCK = 128  # events whose rows stay in the cache
_CANCELLED = 1e-12  # of the largest term: a coefficient that is smaller is a rounded zero
_DIGITS = 11  # in which the coefficients of two sums must agree, for them to be one

_Product = tuple[int, int, float]  # two rows, and the coefficient of their product


class Real(NamedTuple):
    """A factor times the array in a row."""

    factor: float
    row: int

    def times(self, factor: float) -> "Real":
        return Real(factor * self.factor, self.row)


ZERO = Real(0.0, 0)


class Complex(NamedTuple):
    """A complex array, as its two parts."""

    re: Real
    im: Real = ZERO

    def conjugate(self) -> "Complex":
        return Complex(self.re, self.im.times(-1))


ONE = Complex(Real(1.0, 0))


class Steps(NamedTuple):
    """What the kernel does. A row that is no longer needed is used again, so rows lie in slots.

    Attributes
    ----------
    sums : (sum, 4): its slot, its first product, the end of its products, and the end of the
        results that are ready once it is.
    factors, coefficients : (product, 2) slots, and (product,).
    results, scales : (result, 3) its place and the slots of Re and Im; (result, 2) their factors.
    """

    slots: int
    sums: Ints
    factors: Ints
    coefficients: Floats
    results: Ints
    scales: Floats


class Program(NamedTuple):
    """The keys of the inputs, whose arrays fill the slots from 1 on, and the steps."""

    inputs: list[Hashable]
    steps: Steps


class Writer:
    """Collects inputs and sums."""

    def __init__(self) -> None:
        self._rows = 1
        self._inputs: dict[Hashable, range] = {}
        self._sums: dict[int, list[_Product]] = {}
        self._known: dict[tuple[_Product, ...], int] = {}

    def inputs(self, key: Hashable, count: int) -> list[Real]:
        """The `count` real arrays that the caller will supply under this key."""
        if key not in self._inputs:
            self._inputs[key] = range(self._rows, self._rows + count)
            self._rows += count
        return [Real(1.0, row) for row in self._inputs[key]]

    def _real_sum(self, terms: Iterable[tuple[float, Real, Real]]) -> Real:
        """Σ c x y of real arrays."""
        merged: dict[tuple[int, int], float] = defaultdict(float)
        largest = 0.0
        for c, x, y in terms:
            coefficient = c * x.factor * y.factor
            if coefficient:
                merged[min(x.row, y.row), max(x.row, y.row)] += coefficient
                largest = max(largest, abs(coefficient))
        kept = sorted((x, y, c) for (x, y), c in merged.items() if abs(c) > _CANCELLED * largest)
        if not kept:
            return ZERO
        first_row, second_row, factor = kept[0]
        if len(kept) == 1 and first_row == 0:
            return Real(factor, second_row)
        key = tuple((x, y, round(c / factor, _DIGITS)) for x, y, c in kept)
        if key not in self._known:
            self._known[key] = self._rows
            self._sums[self._rows] = [(x, y, c / factor) for x, y, c in kept]
            self._rows += 1
        return Real(factor, self._known[key])

    def sum(self, terms: Iterable[tuple[float, Complex, Complex]]) -> Complex:
        """Σ c x y, with real coefficients c."""
        of_re, of_im = [], []
        for c, x, y in terms:
            of_re += [(c, x.re, y.re), (-c, x.im, y.im)]
            of_im += [(c, x.re, y.im), (c, x.im, y.re)]
        return Complex(self._real_sum(of_re), self._real_sum(of_im))

    def product(self, x: Complex, y: Complex) -> Complex:
        return self.sum([(1.0, x, y)])

    def _needed(self, results: Sequence[Complex]) -> list[int]:
        """The rows of the sums that the results need, in the order in which they were written."""
        needed = {part.row for result in results for part in result}
        for row in reversed(self._sums):
            if row in needed:
                needed.update(factor for x, y, _ in self._sums[row] for factor in (x, y))
        return [row for row in self._sums if row in needed]

    def program(self, results: Sequence[Complex]) -> Program:
        """The program that computes these results."""
        given = [0, *(row for rows in self._inputs.values() for row in rows)]
        # The first sum is 1 · 1, so that results which need no sum have one to follow.
        sums = {-1: [(0, 0, 1.0)]} | {row: self._sums[row] for row in self._needed(results)}
        return Program(list(self._inputs), _schedule(given, sums, results))


def _schedule(
    given: list[int], sums: dict[int, list[_Product]], results: Sequence[Complex]
) -> Steps:
    """The steps for the `sums` by row, from the `given` rows. Each result leaves when it can."""
    step_of = {row: step for step, row in enumerate(sums)}
    last_use = dict(step_of)
    for step, products in enumerate(sums.values()):
        for x, y, _ in products:
            last_use[x] = last_use[y] = step
    ready = defaultdict(list)
    for place, result in enumerate(results):
        step = max(step_of.get(part.row, 0) for part in result)
        ready[step].append(place)
        for part in result:
            last_use[part.row] = max(last_use.get(part.row, 0), step)
    finished = defaultdict(list)
    for row in sums:
        finished[last_use[row]].append(row)

    slot_of = {row: slot for slot, row in enumerate(given)}
    slots = len(given)
    free: list[int] = []
    factors: list[tuple[int, int]] = []
    table, coefficients, outputs, scales = [], [], [], []
    for step, (row, products) in enumerate(sums.items()):
        if not free:
            free.append(slots)
            slots += 1
        slot_of[row] = free.pop()
        first = len(factors)
        factors += [(slot_of[x], slot_of[y]) for x, y, _ in products]
        coefficients += [c for _, _, c in products]
        for place in ready[step]:
            re, im = results[place]
            outputs.append((place, slot_of[re.row], slot_of[im.row]))
            scales.append((re.factor, im.factor))
        table.append((slot_of[row], first, len(factors), len(outputs)))
        free += [slot_of[done] for done in finished[step]]
    return Steps(
        slots,
        np.array(table, np.uint32),
        np.array(factors, np.uint32),
        np.array(coefficients),
        np.array(outputs, np.uint32).reshape(-1, 3),
        np.array(scales).reshape(-1, 2),
    )


@vector_kernel
def run(steps: Steps, inputs: Floats, out: Complexes, at: int) -> None:
    """Put the results for the `inputs` (row, n) into out[:, at : at + n]."""
    slots = np.zeros((steps.slots, _BLOCK))
    slots[0] = 1.0
    for start in range(0, inputs.shape[1], _BLOCK):
        size = min(_BLOCK, inputs.shape[1] - start)
        for i in range(len(inputs)):
            given = inputs[i, start:]
            for e in range(size):
                slots[i + 1, e] = given[e]
        written = 0
        for step in range(len(steps.sums)):
            target = steps.sums[step, 0]
            first = steps.sums[step, 1]
            for k in range(first, steps.sums[step, 2]):
                c = steps.coefficients[k]
                x, y = steps.factors[k, 0], steps.factors[k, 1]
                if k == first:
                    for e in range(_BLOCK):
                        slots[target, e] = c * slots[x, e] * slots[y, e]
                else:
                    for e in range(_BLOCK):
                        slots[target, e] += c * slots[x, e] * slots[y, e]
            while written < steps.sums[step, 3]:
                row = out[steps.results[written, 0], at + start :]
                re, im = steps.results[written, 1], steps.results[written, 2]
                re_scale, im_scale = steps.scales[written, 0], steps.scales[written, 1]
                for e in range(size):
                    row[e] = complex(re_scale * slots[re, e], im_scale * slots[im, e])
                written += 1
