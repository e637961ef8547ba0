"""A complex pole, a constant and an exponential."""

import numpy as np

from argand.arrays import Value
from argand.physics.lineshapes.channel import Channel


def pole(m: Value, channel: Channel, *, real: Value, imag: Value) -> Value:
    """1/(s_R − m²), Eq. (24) of arXiv:0802.4214. √s_R = real + i·imag in GeV, with imag < 0."""
    return 1 / ((real + 1j * imag) ** 2 - m * m)


def constant(m: Value, channel: Channel) -> Value:
    """1 at every mass."""
    return np.ones(np.shape(m))


def exponential(m: Value, channel: Channel, *, alpha: Value) -> Value:
    """exp(−α m²), with α in 1/GeV²: the nonresonant terms of arXiv:1503.02995."""
    return np.exp(-alpha * m * m)
