"""Joining the simulated cells into one file for each role."""

import numpy as np

from argand.datasets.samples import SAMPLES
from argand.datasets.toy_parts import join_cells, save_cell


def test_cells_of_any_size_and_beam_are_joined_in_turn(tmp_path):
    rng = np.random.default_rng(1)
    folder = tmp_path / "parts"
    folder.mkdir()
    expected = {role: [] for role in SAMPLES}
    counts = []
    for cell, size in enumerate([5, 0, 1, 1, 7]):
        data, generated = rng.random((2, size, 3, 4))
        if cell == 4:
            generated[:, 0] = [190, 0, 0, 190]
        is_accepted = (np.arange(size) + cell) % 2 == 0
        counts.append(save_cell(folder, cell, data, generated, is_accepted))
        for role, momenta in zip(SAMPLES, (data, generated[is_accepted], generated), strict=True):
            expected[role].append(momenta)
    for role in SAMPLES:
        join_cells(folder, role, [count[role] for count in counts], 2, tmp_path / "joined.npz")
        with np.load(tmp_path / "joined.npz") as joined:
            momenta = np.concatenate([joined["beam"][:, None], joined["final"]], axis=1)
        assert np.array_equal(momenta, np.concatenate(expected[role]))
    assert not list(folder.iterdir())
