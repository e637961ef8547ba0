"""Several channels in one fit, and the width that they share."""

import shutil

import numpy as np
import pytest
from scipy.optimize import least_squares
from support.published import (
    ETA,
    ETA_PRIME,
    TRUTH,
    amplitudes,
    breit_wigner,
    load,
    momentum,
    phase_space,
    rows,
    write_rows,
)

import argand
from argand.analyses.kind import kind
from argand.errors import ConfigError
from argand.examples.catalogue import write_example


@pytest.fixture
def channels(tmp_path):
    prime = {"final_state": ["eta'(958)", "pi-"]}
    of_prime = [row for row in rows(amplitudes(ETA_PRIME)) if row["mass"] > 1.2]
    return {
        "a": {"reaction": prime, "input": write_rows(tmp_path / "prime.csv", of_prime)},
        "b": {"input": write_rows(tmp_path / "eta.csv", rows())},
    }


def test_two_channels_give_the_truth_with_one_width(tmp_path, channels):
    analysis = load(tmp_path, channels=channels)
    fit = argand.fit_resonances(analysis)
    assert fit["status"] == "ok" and fit["chi2"] < 1e-3
    assert fit["value"].sel(parameter=list(TRUTH)).values == pytest.approx(
        list(TRUTH.values()), abs=1e-4
    )
    assert fit["channel_points"].values.tolist() == [42, 48]
    curve = argand.plot.of_channel(fit, "a")["model_rho"].sel(wave="D1+", wave_b="D1+").values[0]
    assert curve.real == pytest.approx(abs(amplitudes(ETA_PRIME)["D1+"][2:]) ** 2, rel=1e-3)
    swapped = load(tmp_path, channels=dict(reversed(channels.items())))
    assert kind(swapped).plan_stage2().settings == fit.attrs["settings"]


@pytest.mark.slow
def test_a_fit_of_channels_has_a_report_an_export_and_profiles(tmp_path, channels):
    analysis = load(tmp_path, channels=channels)
    argand.fit_resonances(analysis)
    assert "Poles" in (argand.write_report(analysis) / "index.html").read_text()
    assert (argand.export(analysis) / "csv" / "poles.csv").read_text().count("\n") == 3
    scan = argand.profile(analysis, "a2.mass", points=3)
    assert float(scan["upper"]) == pytest.approx(float(scan["error"]), rel=0.05)


def test_a_shared_constraint_counts_once_and_offsets_reach_each_channel(tmp_path, channels):
    mass = {"start": 1.3, "constraint": [1.2, 0.05]}
    fit = kind(load(tmp_path, channels=channels, **{"resonances.a2.mass": mass})).plan_stage2().fit
    x = fit.parameters.start + 20 * np.array(
        [p.role == "wave_coupling" for p in fit.parameters.members]
    )
    residuals = fit.residuals(x)
    assert fit.problem.chi2(x) - residuals @ residuals == pytest.approx(4)
    steps = 1e-6 * np.eye(len(x))
    numeric = [(fit.problem.chi2(x + d) - fit.problem.chi2(x - d)) / 4e-6 for d in steps]
    assert fit.problem.linearise(x).gradient == pytest.approx(numeric, rel=1e-4, abs=1e-3)
    assert fit.shifted(-residuals).residuals(x) == pytest.approx(0, abs=1e-9)


def test_shares_of_the_width_add_up(tmp_path, channels):
    shares = {"resonances.a2.width_shares": {"a/D1+": 1, "b/D1+": 3}}
    problem = kind(load(tmp_path, channels=channels, **shares)).plan_stage2().fit.problem
    m = np.array([1.25, 1.5])
    ratios = [phase_space(m, x, 2) / phase_space(1.3, x, 2) for x in (ETA_PRIME, ETA)]
    expected = 0.13 / (1.69 - m**2 - 0.13j * (0.25 * ratios[0] + 0.75 * ratios[1]))
    for a2 in (c for c in problem.components if c.name == "a2"):
        assert a2.shape(m, a2.channel, mass=1.3, width=0.1) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("wave", ["c/D1+", "F1+", "a/F1+"])
def test_a_wave_of_no_channel_is_refused(tmp_path, channels, wave):
    with pytest.raises(ConfigError, match="is in no channel's input"):
        kind(load(tmp_path, channels=channels, **{"resonances.a2.waves": [wave]})).plan_stage2()


def test_one_input_warns_of_waves_with_other_daughters(tmp_path):
    waves = [
        {"name": "D1+", "daughters": [ETA, 0.14], "L": 2},
        {"name": "G1+", "daughters": [ETA_PRIME, 0.14], "L": 2},
        {"name": "P1+", "daughters": [ETA, 0.14], "L": 1},
    ]
    path = load(tmp_path).path
    overrides = {
        "reaction": {"type": "precomputed", "waves": waves},
        "stage2.input": write_rows(tmp_path / "waves.csv", rows()),
        "stage2.resonances.a2.waves": ["D1+", "G1+"],
    }
    assert "moves its pole by" in " ".join(
        kind(argand.load(path, overrides)).plan_stage2().warnings
    )
    overrides["stage2.resonances.a2.width_shares"] = {"D1+": 1}
    assert "pole" not in " ".join(kind(argand.load(path, overrides)).plan_stage2().warnings)


COMPASS = {"eta-pi": ("EtaPi", ETA), "etaprime-pi": ("EtapPi", ETA_PRIME)}
WAVES = {
    "D1+": ("2pp", 2, 0.7, 2.2, ["a2(1320)", "a2(1700)"]),
    "P1+": ("1mp", 1, 0.7, 2.0, ["pi1"]),
    "G1+": ("4pp", 4, 1.6, 2.2, ["a4"]),
}


def compass_amplitude(values, channel, wave, centres):
    """At three nodes of each bin, so that their squares add up to its events."""
    _, meson = COMPASS[channel]
    _, L, _, _, resonances = WAVES[wave]
    nodes, weights = np.polynomial.legendre.leggauss(3)
    m = centres[:, None] + 0.02 * nodes
    space = phase_space(m, meson, L)
    q = momentum(2.4, meson) * m * space / (2.4 * phase_space(2.4, meson, L))
    shapes = {"nonresonant": np.exp(-values[f"nonresonant[{channel}/{wave}].c0"] * q**2)}
    for name in resonances:
        shapes[name] = breit_wigner(m, values[f"{name}.mass"], values[f"{name}.width"], L)
    total = 0
    for name, shape in shapes.items():
        coupling = f"{name}[{channel}/{wave}].coupling[0]"
        total += complex(values[f"{coupling}.re"], values[f"{coupling}.im"]) * shape
    return total * np.sqrt(m * space * weights)


def compass_residuals(files, values):
    residuals = []
    for channel, (stem, _) in COMPASS.items():
        for wave, (suffix, _, low, high, _) in WAVES.items():
            for name in {f"{stem}-{suffix}", f"{stem}-Ph{suffix}"} & set(files):
                m, _, error = files[name].T
                m, value, error = files[name][(m > low - 1e-6) & (m < high + 1e-6) & (error > 0)].T
                own = compass_amplitude(values, channel, wave, m)
                if "Ph" in name:
                    rho = (own * compass_amplitude(values, channel, "D1+", m).conj()).sum(axis=1)
                    residuals.append(((np.angle(rho, deg=True) - value + 180) % 360 - 180) / error)
                else:
                    residuals.append(((abs(own) ** 2).sum(axis=1) - value) / error)
    return np.concatenate(residuals)


@pytest.mark.slow
def test_the_compass_example_agrees_with_a_plain_scipy_fit(tmp_path, outside):
    for path in outside("compass_etapi").glob("*.txt"):
        shutil.copyfile(path, tmp_path / path.name)
    analysis = argand.load(write_example("compass-eta-pi", tmp_path), {"stage2.starts": 3})
    fit = argand.fit_resonances(analysis)
    values = dict(zip(fit["parameter"].values, fit["value"].values, strict=True))
    assert fit["status"] == "ok"
    assert 1.30 < values["a2(1320).mass"] < 1.33 and 0.10 < values["a2(1320).width"] < 0.125

    files = {path.stem: np.loadtxt(path) for path in tmp_path.glob("*.txt")}
    free = fit.isel(parameter=fit["free"].values)
    names, best, errors = (free[name].values for name in ("parameter", "value", "error"))

    def residuals(pulls):
        return compass_residuals(
            files, values | dict(zip(names, best + pulls * errors, strict=True))
        )

    start = np.random.default_rng(1).uniform(-0.5, 0.5, len(names))
    plain = least_squares(residuals, start, ftol=1e-10)
    assert fit["points"] == len(plain.fun) == 234
    assert 2 * plain.cost == pytest.approx(float(fit["chi2"]), abs=0.01)
    assert abs(plain.x).max() < 0.05
    assert np.sqrt(np.diag(np.linalg.inv(plain.jac.T @ plain.jac))) == pytest.approx(1, abs=0.02)


@pytest.mark.slow
def test_the_compass_example_does_not_reject_its_own_best_mass(tmp_path, outside):
    for path in outside("compass_etapi").glob("*.txt"):
        shutil.copyfile(path, tmp_path / path.name)
    changes = {"hypotheses.best.stage2.resonances.pi1.mass": 1.499}
    analysis = argand.load(write_example("compass-eta-pi", tmp_path), changes)
    assert abs(argand.compare(analysis)["delta"].item()) < 0.1


@pytest.mark.slow
def test_a_resonance_may_be_tested_in_one_channel_that_does_not_set_its_width(tmp_path, channels):
    load(tmp_path)
    changes = {"stage2.channels": channels, "stage2.waves.P1+.nonresonant": "constant"}
    for channel in channels:
        changes[f"hypotheses.{channel}.stage2.resonances.pi1.waves"] = [f"{channel}/P1+"]
    tests = argand.compare(argand.load(tmp_path / "analysis.toml", changes))
    assert tests["method"].values.tolist() == ["none", "wilks"]
    assert tests["delta_ndf"].values.tolist() == [2, 2]
