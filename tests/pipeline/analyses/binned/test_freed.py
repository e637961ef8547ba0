"""Freed waves from simulated files to the fit of their isobars."""

import re

import numpy as np
import pytest
from support import cell_toys
from support import tree_events as trees
from support.cell_toys import FILES, FITTED_ISOBARS, FIXED_F2, FREED, FREED_TRUTH, TRUE_SHAPES
from support.commands import SERIAL
from support.examples import example

import argand
from argand.analyses.validation import validate
from argand.config.load import from_content
from argand.reporting.stage1 import cell_notes

EDGES = [1.54, 1.56]
A2 = "2++ 1+ rho(770) pi D"
RHO = {"rho(770)": FITTED_ISOBARS["rho(770)"]}


def analysis_of(folder, waves, isobars=RHO, top=None, **stage1):
    content = {
        "reaction": {"type": "diffractive"},
        "events": FILES,
        "stage1": {"mass": {"edges": EDGES}, "waves": waves, "starts": 6} | stage1,
        "stage2": {"isobars": isobars, "starts": 2},
    }
    return from_content(content | (top or {}), folder / "analysis.toml")


def pulls(fit, truth, *, subtracted=False):
    assert fit["status"] == "ok", fit["message"].item()
    assert subtracted or fit["chi2"] < fit["ndf"] + 4 * np.sqrt(2 * fit["ndf"])
    own = fit.sel(parameter=list(truth))
    return (own["value"].values - list(truth.values())) / own["error"].values


def write_toy(folder, truth, size, seed, **options):
    rng = np.random.default_rng(seed)
    cell_toys.write_monte_carlo(folder, [cell_toys.monte_carlo(rng, EDGES, 6 * size)])
    events, scale = cell_toys.data(rng, EDGES, truth, size, **options)
    np.savez(folder / "data.npz", **events)
    return events, scale


def test_isobars_that_differ_from_the_defaults_are_found(tmp_path):
    write_toy(tmp_path, FREED_TRUTH, 40_000, 1, reaction=cell_toys.OTHER_REACTION)
    analysis = analysis_of(tmp_path, [*FREED, *FREED_TRUTH, "flat"], FITTED_ISOBARS)
    waves = argand.fit_waves(analysis)
    assert waves["active"].sum() == 185 + 4 and waves["mode_eigenvalue"].count() == 3
    fit = argand.fit_resonances(analysis, waves)
    assert np.abs(pulls(fit, TRUE_SHAPES)).max() < 3
    assert fit["error"].sel(parameter="rho(770).mass") < 0.0017
    assert not [x for x in fit.attrs["warnings"] if "too wide" in x or "fixed shape" in x]
    assert len(argand.plot.isobar(waves, FREED[1], fit=fit).axes) == 4
    with pytest.raises(argand.ArgandError, match="argand.plot.isobar"):
        argand.plot.spin_density(waves, fit=fit)


@pytest.fixture(scope="module")
def other_rho(tmp_path_factory):
    """A folder of events whose ρ(770) is not the default one, in an anchor and in one more wave."""
    folder = tmp_path_factory.mktemp("other_rho")
    truth = {A2: 100, "2-+ 0+ rho(770) pi F": 100j}
    write_toy(folder, truth, 15_000, 6, reaction=cell_toys.OTHER_REACTION)
    return folder


def fitted(folder, name, isobars, **stage1):
    top = {"output": f"{name}.zarr", "reaction": {"type": "diffractive", "isobars": isobars}}
    analysis = analysis_of(folder, [A2, "2-+ 0+ [1--] pi F", "flat"], top=top, **stage1)
    waves = argand.fit_waves(analysis)
    return analysis, waves, " ".join(argand.fit_resonances(analysis, waves).attrs["warnings"])


def test_an_anchor_whose_isobar_the_fit_contradicts_is_warned_of(other_rho):
    *_, warnings = fitted(other_rho, "default", {})
    assert "waves of fixed shape have rho(770).mass = 0.7685 (here 0.7" in warnings
    *_, warnings = fitted(other_rho, "right", cell_toys.OTHER_ISOBARS)
    assert "fixed shape" not in warnings and "too wide" not in warnings


def test_steps_that_are_too_wide_are_warned_of(other_rho):
    """Of a narrow Breit-Wigner, steps of the width w lose w²/(6Γ²), which is 4 % here."""
    *_, warnings = fitted(other_rho, "wide", cell_toys.OTHER_ISOBARS, steps={"width": 0.08})
    share = re.search(r"too wide for rho\(770\): ([\d.]+)%", warnings)
    assert float(share[1]) == pytest.approx(100 * 0.08**2 / (6 * 0.17**2), rel=0.3)


def test_a_high_chi2_names_the_weak_steps(other_rho):
    analysis, waves, warnings = fitted(other_rho, "right", cell_toys.OTHER_ISOBARS)
    assert "χ² is high" not in warnings
    too_precise = waves.assign(raw_covariance=waves["raw_covariance"] / 3)
    fit = argand.fit_resonances(analysis, too_precise, overwrite=True)
    found = re.search(r"(\d+) steps hold fewer than 25", " ".join(fit.attrs["warnings"]))
    assert int(found[1]) == (np.abs(fit["step_model"]) ** 2 < 25).sum()
    argand.fit_resonances(analysis, waves, overwrite=True)


def test_no_modes_are_not_spoken_of_and_toys_are_refused(other_rho):
    analysis, waves, _ = fitted(other_rho, "right", cell_toys.OTHER_ISOBARS)
    assert waves["mode_eigenvalue"].count() == 0
    assert "zero modes" not in " ".join(cell_notes(waves, mark=""))
    with pytest.raises(argand.ConfigError, match="toys cannot have freed waves"):
        argand.fit_toys(analysis)


@pytest.mark.slow
def test_every_shown_amplitude_has_its_modes_fixed(tmp_path):
    """The true yield is known, and the raw amplitudes are far from the true shape."""
    exotic = "1-+ 1+ rho(770) pi P"
    _, scale = write_toy(tmp_path, {FIXED_F2[0]: 100, exotic: 60j}, 30_000, 2)
    top = {"bootstrap": {"replicas": 12}}
    analysis = analysis_of(tmp_path, [FIXED_F2[0], FREED[4], "flat"], top=top)
    waves = argand.fit_waves(analysis)
    found = argand.observables.intensity(waves, FREED[4])
    assert abs(found["value"] - (60 * scale) ** 2) < 3 * found["error"] < 0.25 * found["value"]
    steps = waves.isel(wave=waves["freed_wave"].values != "").squeeze(["tprime", "mass", "rank"])
    is_tail = steps["step_low"].values > 1.2
    assert np.abs(steps["amplitude"][is_tail]).max() < 0.2 * np.abs(steps["amplitude"]).max()
    assert np.abs(steps["raw_amplitude"] - steps["amplitude"]).max() > 2
    assert steps["minimum_amplitude"][0].values == pytest.approx(
        steps["amplitude"].values, abs=0.01
    )

    replicas = argand.bootstrap(analysis)
    spread = replicas["intensity_error"].sel(wave=steps["wave"].values).values.ravel()
    assert 0.6 < np.median(spread / steps["intensity_error"].values) < 1.5
    assert (replicas["error"] / replicas["fit_error"]).values == pytest.approx(1, abs=0.6)
    scan = argand.profile(analysis, "rho(770).mass", points=3)
    assert float(scan["upper"]) == pytest.approx(float(scan["error"]), rel=0.05)
    accepted = np.load(tmp_path / "accepted.npz")
    weights = argand.event_weights(analysis, waves, accepted["beam"], accepted["final"])
    assert weights.sum() == pytest.approx(waves["data_events"].item(), rel=1e-3)
    for step in (argand.refit, argand.fit_toys):
        with pytest.raises(argand.ConfigError, match="cannot have freed waves"):
            step(analysis)


@pytest.mark.slow
def test_rank_two_with_a_subtracted_background(tmp_path):
    truth = {
        FIXED_F2[0]: [100, 0],
        "2++ 1+ rho(770) pi D": [10, 80],
        "1++ 0+ rho(770) pi S": [70j, 60],
    }
    events, _ = write_toy(tmp_path, truth, 30_000, 3, reaction=cell_toys.OTHER_REACTION)
    rng = np.random.default_rng(4)
    inside, beside = (
        cell_toys.data(rng, EDGES, {FIXED_F2[1]: 1}, 4000, flat=3)[0] for _ in range(2)
    )
    np.savez(tmp_path / "data.npz", **cell_toys.joined([events, inside]))
    np.savez(tmp_path / "sidebands.npz", **beside)
    top = {"events": FILES | {"background": "sidebands.npz"}}
    top["reaction"] = {"type": "diffractive", "isobars": cell_toys.OTHER_ISOBARS}
    analysis = analysis_of(
        tmp_path, [*truth, FREED[3], "flat"], top=top, rank=2, steps={"width": 0.04}
    )
    fit = argand.fit_resonances(analysis, argand.fit_waves(analysis))
    assert (
        np.abs(pulls(fit, {"rho(770).mass": 0.75, "rho(770).width": 0.17}, subtracted=True)).max()
        < 3
    )


@pytest.mark.slow
def test_the_k_star_of_another_generator(tmp_path):
    rng = np.random.default_rng(5)
    np.savez(tmp_path / "data.npz", **trees.k1_events(rng, 600_000)[0])
    top = {"reaction": trees.K_PI_PI, "events": {"data": "data.npz", "monte_carlo": "phase_space"}}
    isobars = {"mine": {"shape": "breit_wigner", "mass": {"start": 0.9}, "width": {"start": 0.06}}}
    isobars["mine"] |= {"waves": ["1+0+[1-]PI s"], "range": [0.7, 1.1]}
    steps = {"[1-]": {"edges": [0.6, 0.7, *np.linspace(0.8, 1, 21).tolist(), 1.1, 1.3]}}
    waves = ["1+ 0+ [1-] pi S", trees.K_WAVES[1]]
    analysis = analysis_of(tmp_path, waves, isobars, top, mass={"edges": [1.36, 1.4]}, steps=steps)
    fit = argand.fit_resonances(analysis, argand.fit_waves(analysis))
    assert np.abs(pulls(fit, {"mine.mass": 0.89556, "mine.width": 0.0471})).max() < 3
    assert fit["pole_mass"].item() == pytest.approx(0.894, abs=0.003)


@pytest.mark.slow
def test_the_example_runs_with_its_studies_and_exports(tmp_path, command):
    config = example(tmp_path, "compass-freed").path
    changes = ["simulate.scale=0.15", "stage1.mass.bins=1", "stage1.mass.range=[1.52, 1.56]"]
    changes += [
        "variants.wide.stage1.steps.width=0.04",
        "hypotheses.pdg.stage2.isobars.rho(770).mass=0.775",
    ]
    options = [word for change in changes for word in ("--set", change)]
    code, text = command("run", config, *options, *SERIAL)
    assert code == 0 and "up to 3 zero modes" in text, text
    assert command("export", config, *options)[0] == 0
    assert "[1--] pi S (0.74 to 0.76)" in (tmp_path / "results-export/csv/steps.csv").read_text()
    assert {"isobar_maps_t1", "isobars_t1_m1"} <= {x.stem for x in tmp_path.glob("*-report/*.png")}


@pytest.mark.parametrize(
    ("waves", "changes", "words"),
    [
        (FREED, {}, "needs a strong wave of fixed shape"),
        (
            [FIXED_F2[0], *FREED[:2], FREED[4]],
            {"known_isobars": {"f0(980)": [0.9, 1.1]}},
            r'Nothing fixes the zero mode of "1-\+ 1\+ \[1--\] pi P"\.',
        ),
        ([FIXED_F2[0], FREED[1]], {"steps": {"[0++]": {"width": 0.02}}}, "no freed wave has this"),
        ([FIXED_F2[0], FREED[1]], {"steps": {"width": 40}}, "stage1.steps.width"),
        (FIXED_F2, {"steps": {"width": 0.04}}, "is for freed waves"),
        (FIXED_F2, {}, "stage 1 has no freed wave"),
        ([FIXED_F2[0], FREED[0]], {}, "give the freed waves that hold it"),
        ([FIXED_F2[0], *FREED], {"isobars": {"rho(770)": {"waves": FREED[:1]}}}, "other quantum"),
        ([FIXED_F2[0], *FREED], {"isobars": {"rho(770)": {"mas": 0.7}}}, 'mean "mass"'),
        ([FIXED_F2[0], *FREED], {"known_isobars": {"rho(770)": [0, 1120]}}, "not MeV"),
        ([FIXED_F2[0], *FREED], {"isobars": {"rho(770)": {"range": [600, 900]}}}, "not MeV"),
        ([FIXED_F2[0], *FREED], {"isobars": {"rho(770)": {"mass": {"start": 770}}}}, "not MeV"),
        ([FIXED_F2[0], *FREED], {"isobars": {"rho(770)": {"width": 150}}}, "not MeV"),
    ],
)
def test_what_cannot_be_fitted_is_refused_before_any_fit(tmp_path, waves, changes, words):
    with pytest.raises(argand.ConfigError, match=words):
        validate(analysis_of(tmp_path, waves, **changes))
