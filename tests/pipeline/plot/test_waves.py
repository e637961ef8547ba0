"""Plots of intensities and phases."""

import numpy as np
import pytest

import argand


def test_plots_show_the_stored_numbers(toy):
    results = argand.open(toy.parent / "results.zarr")
    waves, fit = results["stage1"], results["stage2"]
    assert len(argand.plot.spin_density(waves.isel(tprime=0), fit=fit).axes) == 6
    a1, a2 = waves["wave"].values[:2]
    curves = argand.plot.intensity(waves, a2, fit=fit).axes[0].lines
    assert curves[0].get_ydata() == pytest.approx(waves["rho"][0, :, 1, 1].real.values)
    model, data = argand.plot.phase(waves, a2, a1, fit=fit).axes[0].lines[:2]
    assert np.exp(1j * np.radians(data.get_ydata(orig=False))) == pytest.approx(
        np.exp(1j * np.angle(waves["rho"][0, :, 1, 0]))
    )
    fitted = np.interp(waves["mass"].values, *model.get_data())
    assert (abs(data.get_ydata() - fitted) < 3.5 * waves["phase_error"][0, :, 1, 0].values).all()
    diagram = argand.plot.argand_diagram(waves, a2, fit=fit, phase_from_fit=True)
    x, y = diagram.axes[0].lines[0].get_data()
    assert (np.diff(np.unwrap(np.arctan2(y, x))) > 0).all()
