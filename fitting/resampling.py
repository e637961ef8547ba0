"""The Poisson bootstrap. An event's weight follows from what it is, never from its place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, pdtr

from argand.arrays import Floats, Hashes, Ints, mix
from argand.fitting.parameters import Parameter

_ROUNDED_BITS = np.uint64(32)  # of 52; other units or another frame change the last ones
_MOST_COPIES = 20  # of one event in a replica; the chance of more is below 10⁻¹⁹
_LARGEST_KEY = 2**64 - 1


def row_keys(variables: Floats, weights: Floats, salt: int = 0) -> Hashes:
    """A key (n,) for each row of `variables` (n, k). No two rows share one.

    Rows that agree in all variables, as rounded values do, are told apart by a count. They are
    interchangeable, so it does not matter which of them gets which number.
    """
    bits = (np.asarray(variables, float) + 0.0).view(np.uint64)  # the sum turns −0 into 0
    half = np.uint64(1) << (_ROUNDED_BITS - np.uint64(1))
    rounded = (bits + half) >> _ROUNDED_BITS
    hashes = np.full(len(variables), salt, np.uint64)
    for column in rounded.T:
        hashes = mix(hashes ^ column)
    order = np.argsort(hashes)
    if (hashes[order][1:] == hashes[order][:-1]).any():
        order = np.lexsort((weights, *variables.T, hashes))
    repeats = np.empty(len(hashes), np.uint64)  # how many earlier rows have the same hash
    repeats[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return mix(hashes + repeats)


def event_keys(variables: Floats, weights: Floats, event_id: NDArray[np.generic] | None) -> Hashes:
    """`row_keys`, where all rows of an event get the key of its lowest one."""
    if event_id is None:
        return row_keys(variables, weights)
    _, events = np.unique(event_id, return_inverse=True)
    order = np.lexsort((*variables.T, events))
    _, first_rows = np.unique(events[order], return_index=True)
    lowest = order[first_rows]
    return row_keys(variables[lowest], np.bincount(events, weights))[events]


def content_ranks(samples: Sequence[Hashes], *, distinct: bool) -> list[int]:
    """A number for each sample of keys that depends on neither its name nor its place.

    Samples that look alike share their number, unless they must be `distinct`.
    """
    marks = [(len(keys), int(keys.min(initial=_LARGEST_KEY))) for keys in samples]
    if not distinct:
        return [sorted(set(marks)).index(mark) for mark in marks]
    order = sorted(range(len(marks)), key=lambda i: marks[i])
    return [order.index(i) for i in range(len(marks))]


def _uniform(keys: Hashes, seed: Sequence[int]) -> Floats:
    """A number strictly between 0 and 1 for each key, from the upper 52 bits of its hash."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    hashes = mix(mix(keys ^ salt))
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


def multiplicities(keys: Hashes, seed: Sequence[int]) -> Ints:
    """How often each event enters a replica: Poisson numbers of mean 1.

    The number is a hash of the event's key. So it does not depend on the order of the events, and
    an accepted event enters as often as it does among the generated ones.
    """
    cumulative = pdtr(np.arange(_MOST_COPIES), 1.0)
    return np.searchsorted(cumulative, _uniform(keys, seed))


def redrawn_constraints(
    members: Sequence[Parameter], x: Floats, seed: Sequence[int]
) -> dict[str, Parameter]:
    """By name, the constrained parameters, each with a mean drawn from its own constraint.

    A constraint stands for a measurement, so a replica must vary it like the events. `x` is the
    nominal fit. The draw follows from a constraint's numbers, and not from its name or place.
    """
    constrained = [p for p in members if p.constraint]
    if not constrained:
        return {}
    means, sigmas = np.array([p.constraint for p in constrained], float).T
    values = np.array([value for p, value in zip(members, x, strict=True) if p.constraint])
    keys = row_keys((means / sigmas)[:, None], values / sigmas)
    drawn = means + sigmas * ndtri(_uniform(keys, seed))
    return {
        p.name: replace(p, constraint=(float(mean), float(sigma)))
        for p, mean, sigma in zip(constrained, drawn, sigmas, strict=True)
    }
