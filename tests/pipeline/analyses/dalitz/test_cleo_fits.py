"""The CLEO-c examples through both stages, and their checks of bad input."""

import json
import shutil

import numpy as np
import pytest
from support.commands import SERIAL
from support.results import pulls

import argand
from argand.analyses.dalitz.build import make_decay
from argand.analyses.dalitz.detector import make_detectors
from argand.analyses.dalitz.stage1 import prepare
from argand.examples.catalogue import write_example
from argand.stage1_massindep.dalitz.search import judge


@pytest.fixture(scope="module")
def simulated(once):
    def fill(folder):
        argand.simulate(argand.load(write_example("cleo-qmipwa", folder)))

    return once("qmipwa-events", fill)


@pytest.fixture
def qmipwa(simulated, tmp_path):
    """The config of the example, beside its events."""
    return shutil.copytree(simulated, tmp_path / "fit") / "analysis.toml"


@pytest.fixture
def fitted_qmipwa(once, simulated, on_cluster, command, tmp_path):
    """The same after both stages."""

    def fill(folder):
        shutil.copytree(simulated, folder)
        assert command("run", folder / "analysis.toml", *on_cluster)[0] == 0

    return shutil.copytree(once("qmipwa", fill), tmp_path / "fit") / "analysis.toml"


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize(
    ("settings", "chi2", "pole"),
    [
        ({}, 39.43, (0.710, 0.029, -0.5736, 0.0424)),
        ({"systematic_errors": True}, 14.29, (0.7428, 0.0512, -0.5921, 0.0673)),
        (
            {"covariance": "cleo_table8_model_covariance.csv"},
            81.74,
            (0.693, 0.0158, -0.3497, 0.0185),
        ),
    ],
)
def test_table_8_gives_the_reference_pole(tmp_path, reference, settings, chi2, pole):
    shutil.copy(reference / "cleo_table8_model_covariance.csv", tmp_path)
    path = write_example("cleo-table8", tmp_path)
    fit = argand.fit_resonances(argand.load(path, {f"stage2.{k}": x for k, x in settings.items()}))
    assert fit["status"] == "ok" and fit["ndf"] == 46
    assert float(fit["chi2"]) == pytest.approx(chi2, abs=0.01)
    kappa = fit.sel(parameter=["kappa.real", "kappa.imag"])
    assert np.column_stack([kappa["value"], kappa["error"]]).ravel() == pytest.approx(
        pole, abs=3e-4
    )


@pytest.mark.slow
def test_the_qmipwa_recovers_the_pole_through_both_stages(fitted_qmipwa):
    results = argand.open(fitted_qmipwa.parent / "results.zarr")
    waves, fit = results["stage1"].to_dataset(), results["stage2"].to_dataset()
    assert (waves["free"].sum(), waves.sizes["knot"], waves["data_events"]) == (58, 26, 140_793)
    assert waves["starts_at_best"] > 1 and waves["chi2"] < 1.25 * waves["ndf"]
    assert np.abs(pulls(fit, {"kappa.real": 0.706, "kappa.imag": -0.3194})).max() < 3
    fraction = waves.sel(component="K*(892)")
    assert abs(fraction["fit_fraction"] - 0.1114) < 3 * fraction["fit_fraction_error"] < 0.03
    assert len(list((fitted_qmipwa.parent / "results-report").glob("*.png"))) >= 3


@pytest.mark.slow
def test_a_runaway_is_flagged(qmipwa):
    likelihood = prepare(argand.load(qmipwa))[0]
    x = likelihood.parameters.start.copy()
    assert not judge(likelihood, x, 0.0, converged=True).flags
    x[["S.magnitude" in name for name in likelihood.parameters.names]] *= 1e4
    assert judge(likelihood, x, 0.0, converged=True).flags == ("runaway of S",)


def test_predict_prints_json(qmipwa, command):
    code, text = command("predict", qmipwa, "--json")
    assert code == 0
    assert json.loads(text)["fit_fractions"]["per_combination"]["S"] == pytest.approx(
        0.419, rel=0.02
    )


@pytest.mark.quick_cases(0, 2, 4)
@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        (lambda s, t: (s * 1e6, t * 1e6), 2, "MeV"),
        (lambda s, t: (s + 0.5, t), 2, "Check the units"),
        (lambda s, t: (3.777 - s - t, t), 2, "order pi+, pi+, K-"),
        (lambda s, t: (s**0.5, t**0.5), 2, "not squared"),
        (lambda s, t: (np.r_[s, 0.399], np.r_[t, 2.6]), 0, "1 of 140794 events lie outside"),
        (lambda s, t: (np.r_[s, np.nan], np.r_[t, 1]), 2, "row 140793"),
    ],
)
def test_events_off_the_plot_get_their_likely_cause(qmipwa, command, change, code, message):
    with np.load(qmipwa.parent / "data.npz") as file:
        s, t = change(file["m12_sq"], file["m13_sq"])
    np.savez(qmipwa.parent / "data.npz", m12_sq=s, m13_sq=t)
    result = command("check", qmipwa, *SERIAL)
    assert result[0] == code and message in result[1]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (
            "components.S.interpolaton=steps",
            'components.S.interpolaton: unknown key. Did you mean "interpolation"',
        ),
        ("components.S.knots=[450, 550]", "squared masses"),
        ("components.I2.spin=1", "odd spin"),
        ("components.I2.pair=[0, 1]", "from 1 to 3"),
        ("efficiency.x1=30", "not positive"),
        ("efficiency.x1={start=0}", "sample"),
        ("stage2.resonances.kappa.imag=0.3", "negative"),
        ("reaction.masses={}", None),
    ],
)
def test_bad_config_is_named(qmipwa, command, setting, message):
    code, text = command("check", qmipwa, "--set", setting, *SERIAL)
    assert code == 0 if message is None else code == 2 and message in text


@pytest.mark.slow
def test_an_isobar_fit_with_monte_carlo_efficiency_floats_shapes_and_purity(tmp_path):
    settings = {
        "simulate": {"events": 20_000, "accepted": 300_000},
        "events.accepted": "accepted.npz",
        "background.signal_fraction": {"start": 0.8},
        "stage1.starts": 1,
    }
    path = write_example("cleo-c", tmp_path)
    argand.simulate(argand.load(path, settings))
    fit = argand.fit_waves(argand.load(path, settings | {"efficiency": {"shape": "monte_carlo"}}))
    truth = {
        "signal_fraction": 0.8,
        "kappa.mass": 0.809,
        "K0*(1430).width": 0.1638,
        "NR.phase": -18.4,
    }
    assert fit["status"] == "ok" and np.abs(pulls(fit, truth)).max() < 3.5
    assert fit["chi2"] < 1.3 * fit["ndf"]


@pytest.mark.slow
def test_the_polynomial_is_fitted_to_a_weighted_sample(tmp_path):
    path = write_example("cleo-c", tmp_path)
    analysis = argand.load(path)
    points = make_decay(analysis).generate(100_000, np.random.default_rng(1))
    weight = make_detectors(analysis)[0].efficiency(points)
    np.savez(tmp_path / "mc.npz", m12_sq=points[0], m13_sq=points[1], weight=weight)
    starts = {"x1": 0, "x2": 0, "x3": 0, "xy": 0, "xyn": 0, "threshold_xy": 3, "threshold_z": 4}
    table = {"sample": "mc.npz"} | {key: {"start": x} for key, x in starts.items()}
    fitted = make_detectors(argand.load(path, {"efficiency": table}))[0].fitted
    for key, number in analysis.config.efficiency.numbers.items():
        value, error = fitted[f"efficiency.{key}"]
        assert abs(value - number.start) < 3.5 * error < 2


@pytest.mark.slow
def test_a_parameter_that_ends_at_a_limit_fails_the_fit(fitted_qmipwa, command):
    limit = "components.I2.magnitude={start=10, limits=[0, 12]}"
    code, text = command("run", fitted_qmipwa, "--set", limit, "--set", "stage1.starts=1", *SERIAL)
    assert code == 1 and "I2.magnitude is at a limit" in text
    assert command("run", fitted_qmipwa, *SERIAL)[0] == 0  # both earlier results come back
    groups = set(argand.open(fitted_qmipwa.parent / "results.zarr").children)
    assert len(groups - {"refit"}) == 3 and "refit" in groups
