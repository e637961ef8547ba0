"""The truth of the analysis in tests/reference/small, and changes to its events."""

import numpy as np

TRUTH = {
    "a1(1260).mass": 1.25,
    "a1(1260).width": 0.3,
    "a2(1320).mass": 1.318,
    "a2(1320).width": 0.107,
}


def edit_events(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **change(arrays))


def without_masses(low, high, spare=0):
    def change(arrays):
        mass = np.sqrt(arrays["final"].sum(axis=1) ** 2 @ [1, -1, -1, -1])
        dropped = np.flatnonzero((mass > low - 1e-6) & (mass < high + 1e-6))[spare:]
        return {name: np.delete(x, dropped, axis=0) for name, x in arrays.items()}

    return change
