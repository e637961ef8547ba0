"""Derivatives by dual numbers, and the propagation of errors."""

import numpy as np
import pytest
from scipy.special import erf

from argand.fitting.dual import differentiate
from argand.fitting.propagation import as_real, density_covariance


def test_second_order_errors_of_rho_match_sampling():
    rng = np.random.default_rng(2)
    amplitudes, root = rng.normal(size=(3, 2, 2)) @ [1, 1j], rng.normal(size=(12, 12)) / 3
    draws = (as_real(amplitudes) + rng.normal(size=(200_000, 12)) @ root.T).view(complex)
    rho = draws.reshape(-1, 3, 2) @ draws.reshape(-1, 3, 2).conj().mT
    rho -= rho.mean(axis=0)
    real, imag, mixed = density_covariance(amplitudes, root @ root.T, second_order=True)
    assert real == pytest.approx(rho.real.var(axis=0), rel=0.03)
    assert imag == pytest.approx(rho.imag.var(axis=0), rel=0.03, abs=1e-9)
    assert mixed == pytest.approx((rho.real * rho.imag).mean(axis=0), abs=0.01 * real.max())


def test_a_shape_with_a_special_function_still_gets_derivatives():
    value, (slope,) = differentiate(lambda a: erf(a * np.ones(1)), {"a": 0.5}, ["a"])
    assert slope == pytest.approx([2 / np.sqrt(np.pi) * np.exp(-0.25)], rel=1e-8)
