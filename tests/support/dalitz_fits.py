"""What the Dalitz fits of `rough_toy` events have in common."""

import argand

FLAT = {"values": [[1.0]]}


def fit(path, **settings):
    return argand.fit_waves(argand.load(path, settings))


WAVE = {"shape": "binned", "pair": [1, 2], "knots": [0.5, 2.0, 9.0, 25.0]}
