"""The examples that come with argand, loaded with changes."""

import argand
from argand.examples.catalogue import write_example

# Model I2 with a Breit-Wigner κ: arXiv:0802.4214, Table 7.
I2BW = {
    "K*(892).mass": 0.8954,
    "K*(892).width": 0.0445,
    "K*(1680).magnitude": 4.45,
    "K*(1680).phase": 43.3,
    "K2*(1430).magnitude": 0.866,
    "K0*(1430)": {
        "pair": [1, 2],
        "mass": 1.4611,
        "width": 0.1779,
        "magnitude": 3.97,
        "phase": 45.1,
    },
    "kappa": {"pair": [1, 2], "mass": 0.888, "width": 0.5504, "magnitude": 5.69, "phase": -149.9},
    "NR.magnitude": 17.1,
    "NR.phase": 1.9,
    "I2.m_min": 1.265,
    "I2.m_max": 1.529,
    "I2.magnitude": 30.3,
    "I2.phase": 86.3,
}
MODELS = {
    "C": ("cleo-c", {}),
    "I2": ("cleo-i2", {}),
    "I2BW": ("cleo-i2", I2BW),
    "QMIPWA": ("cleo-qmipwa", {"S.ends": "flat"}),
    "QMIPWA_linear_edges": ("cleo-qmipwa", {}),
}


def cleo(folder, model, **settings):
    name, changes = MODELS[model]
    changes = {f"components.{key}": value for key, value in changes.items()}
    return argand.load(write_example(name, folder), changes | settings)


def example(folder, name, **settings):
    return argand.load(write_example(name, folder), settings)
