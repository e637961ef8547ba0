"""A mass resolution, incoherent terms and a resonance's own radii, against independent numbers."""

from functools import partial

import numpy as np
import pytest
from scipy.special import voigt_profile
from support import charged_toy as toy

import argand
from argand.analyses.dalitz.build import make_model
from argand.errors import ArgandError

POINTS = toy.uniform(np.random.default_rng(0), 300)


def model_of(content, folder):
    return make_model(argand.load(content, folder=folder))


@pytest.mark.parametrize("width", [2e-5, 1e-3, 4e-3])
def test_a_lone_narrow_state_becomes_a_voigt_profile(width, tmp_path):
    poles = {"V": ([1, 2], 0, 1.35 - 0.5j * width, 1 + 0j)}
    content = toy.config(POINTS, poles, resolution={"V": 0.002})
    del content["components"]["NR"]
    model, x = model_of(content, tmp_path)
    offsets = np.linspace(-0.01, 0.01, 41)
    found = model.intensity(model.table(model.tabulate(x)), toy.at(1.35 + offsets, 0.3))
    expected = np.pi / (2 * width * 1.35**2) * voigt_profile(offsets, 0.002, width / 2)
    assert found == pytest.approx(expected, rel=0.012)


@pytest.mark.parametrize(("names", "tolerance"), [(["V"], 1e-4), (["V", "K"], 0.02)])
def test_the_intensity_with_its_interference_is_the_convolved_one(names, tolerance, tmp_path):
    """Beside a constant it is exact. The convolution also smears K, which argand takes as slow."""
    poles = {name: toy.narrow(0.004)[name] for name in names}
    model, x = model_of(toy.config(POINTS, poles, resolution={"V": 0.004}), tmp_path)
    true = np.linspace(toy.LOW, 1.1, 20_001)[1:]
    masses = np.linspace(1.0, 1.05, 26)
    space = true * np.ptp([toy.at(true, 1)[1], toy.at(true, -1)[1]], axis=0)
    kernel = np.exp(-(((masses[:, None] - true) / 0.004) ** 2) / 2) * space
    for cosine in -0.8, 0.1, 0.9:
        sharp = toy.intensity([*toy.at(true, cosine), 1], {}, poles)
        found = model.intensity(model.table(model.tabulate(x)), toy.at(masses, cosine))
        assert found == pytest.approx(kernel @ sharp / kernel.sum(axis=1), rel=tolerance)


@pytest.mark.parametrize("floats", [False, True])
def test_a_toy_smeared_by_its_own_width_gives_the_natural_width(floats, tmp_path):
    rng = np.random.default_rng(5)
    poles = toy.narrow(0.004)
    true = toy.draw(rng, 20_000, partial(toy.intensity, differences={}, poles=poles))
    resolution = {"start": 0.003} if floats else 0.004
    content = toy.config(toy.smeared(rng, true, 0.004), poles, resolution={"V": resolution})
    content["components"]["V"] |= {"real": {"start": 1.02}, "imag": {"start": -0.003}}
    result = argand.fit_waves(argand.load(content, folder=tmp_path))
    assert result["status"] == "ok"
    own = result.sel(parameter=["V.real", "V.imag", "V.resolution"])
    assert (np.abs(own["value"] - [1.0195, -0.002, 0.004]) <= 3 * own["error"]).all()
    assert own["error"][1] < 2e-4
    peak = result.sel(peak="V")
    assert ((peak["peak_data"] - peak["peak_model"]) ** 2 / peak["peak_model"]).sum() < 85


def test_fractions_do_not_depend_on_the_resolution(tmp_path):
    found = []
    for resolution in {}, {"V": 0.004}:
        content = toy.config(POINTS, toy.narrow(0.004), resolution=resolution)
        content["reaction"]["normalisation"] = "unit"
        found.append(argand.predict(argand.load(content, folder=tmp_path))["fit_fraction"].values)
    assert found[1] == pytest.approx(found[0], rel=1e-5)


@pytest.mark.parametrize("width", [1e-6, 1e-9])
def test_the_fraction_of_a_very_narrow_state_is_that_of_its_integral(width, tmp_path):
    """∫ds/|m² − imΓ − s|² = π/mΓ, across the plot's extent in t."""
    poles = {"V": ([1, 2], 0, 1.35 - 0.5j * width, np.sqrt(width) + 0j)}
    result = argand.predict(argand.load(toy.config(POINTS, poles), folder=tmp_path))
    s = np.linspace(toy.LOW**2, toy.HIGH**2, 20_001)[1:-1]
    extent = toy.at(np.sqrt(s), -1)[1] - toy.at(np.sqrt(s), 1)[1]
    expected = np.pi / 1.35 * np.interp(1.35**2, s, extent) / np.trapezoid(extent, s)
    own, constant = result["fit_fraction"].values
    assert own / constant * abs(toy.CONSTANT) ** 2 == pytest.approx(expected, rel=2e-3)


def test_an_incoherent_term_interferes_with_nothing(tmp_path):
    density = partial(toy.intensity, differences={}, alone=["K"])
    content = toy.config(toy.draw(np.random.default_rng(6), 10_000, density))
    del content["components"]["K"]["re"], content["components"]["K"]["im"]
    content["components"]["K"] |= {"coherent": False, "magnitude": {"start": -0.3}}
    result = argand.fit_waves(argand.load(content, folder=tmp_path))
    own = result.sel(parameter="K.magnitude")
    assert result["status"] == "ok" and result["chi2"] < 1.25 * result["ndf"]
    assert abs(own["value"] - abs(toy.POLES["K"][3])) < 3 * own["error"] < 0.02
    interference = result["interference_fraction"]
    assert not interference.sel(component="K").any() and not interference.sel(component_b="K").any()
    assert result["fit_fraction"].sum() + interference.sum() == pytest.approx(1)


def test_a_resonance_has_its_own_radii(tmp_path):
    def amplitudes(of_reaction, own):
        content = toy.config(POINTS)
        vector = {"pair": [1, 3], "spin": 1, "mass": 0.9, "width": 0.05}
        content["components"] = {"own": vector | own, "other": vector}
        content["reaction"] |= of_reaction
        model, x = model_of(content, tmp_path)
        return model.exact(x, POINTS[:2])

    radii = {"resonance_radius": 4.0, "parent_radius": 1.0}
    own, other = amplitudes({}, radii)
    assert own == pytest.approx(amplitudes(radii, {})[0])
    assert other == pytest.approx(amplitudes({}, {})[0])
    assert np.abs(own / other - 1).max() > 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"resolution.v": 0.001}, r"resolution.v: is not in \[components\]"),
        ({"resolution.V": 1.2}, "Write it in GeV"),
        ({"resolution.V": 0.004, "components.V.imag": -1e-12}, "Give the state one of 4e-06 GeV"),
        ({"resolution.NR": 0.001}, "an isobar that has a width"),
        ({"components.K.coherent": False}, "no phase that could float. Remove im"),
    ],
)
def test_a_slip_is_refused_by_name(settings, message, tmp_path):
    with pytest.raises(ArgandError, match=message):
        argand.predict(argand.load(toy.config(POINTS), settings, folder=tmp_path))
