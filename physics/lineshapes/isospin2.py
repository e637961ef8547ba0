"""The ππ S wave of isospin 2, Eqs. (26) to (28) of arXiv:0802.4214."""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.channel import Channel


def pipi_isospin2(
    m: Value,
    channel: Channel,
    *,
    m_min: Value,
    m_max: Value,
    delta_eta: Value = 1.0,
    a: Value = 55.21,
    b: Value = 0.853,
    c: Value = -0.959,
    d: Value = 0.314,
) -> Value:
    """(η e^{2iδ} − 1)/2i, with δ = −a q/(1 + b m² + c m⁴ + d m⁶) in degrees.

    η falls by `delta_eta` along half a cosine, from 1 at `m_min` to `m_max`, both in GeV.
    """
    s = m * m
    delta = np.deg2rad(-a * breakup(m, *channel.masses) / (1 + s * (b + s * (c + s * d))))
    x = np.minimum(np.maximum((m - m_min) / (m_max - m_min), 0.0), 1.0)
    eta = 1 - delta_eta * (1 - np.cos(np.pi * x)) / 2
    return (eta * np.exp(2j * delta) - 1) / 2j
