"""The slopes of t′ spectra."""

import numpy as np
import pytest

from argand.stage2_resfit.spectra import fit_slopes


def test_slopes_of_exact_spectra():
    bins = np.array([[0.1, 0.2], [0.2, 0.4], [0.4, 1.0]])
    counts = np.array([-np.diff(np.exp(-7 * bins)), -np.diff((1 + 9 * bins) * np.exp(-9 * bins))])[
        ..., 0
    ]
    assert fit_slopes(counts, 1 / counts, bins, np.array([0, 1])) == pytest.approx([7, 9])
