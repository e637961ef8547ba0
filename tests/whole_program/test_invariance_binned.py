"""No binned result may depend on how its analysis is written down. All events are simulated."""

import csv
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from scipy.special import eval_legendre
from support import lab_events as lab
from support import tree_events as trees
from support.invariance import SEEDED, Numbers, compare
from support.paths import REFERENCE
from support.rewritings import REWRITINGS

import argand
from argand.physics.trees.presets import PRESETS

PIONS = ["1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D", "2++ 1+ f2(1270) pi P", "flat"]
FREED = "1++ 0+ [1--] pi S"
KAON = 0.493677


def binned_results(how, analysis, client, waves, resonances):
    found, cells = Numbers(), argand.fit_waves(analysis, client=client)
    found.cells(cells, waves, how.scale)
    names = [f"{name}.{key}" for name in resonances for key in ("mass", "width")]
    found.fit("stage 2", argand.fit_resonances(analysis, client=client), names)
    found.studies(analysis, client, names)
    found.refit(analysis, client, names)
    found.comparison(analysis, client)
    with (argand.export(analysis) / "csv" / "stage2_covariance.csv").open(encoding="utf-8") as file:
        assert len(list(csv.reader(file))) == 1 + len(names) ** 2
    return found


@cache
def three_pion_events():
    """A part of a toy of argand's own, with uneven weights."""
    with tempfile.TemporaryDirectory() as folder:
        small = REFERENCE / "small"
        changes = {"simulate.truth": small / "truth.toml", "output": Path(folder) / "out.zarr"}
        changes |= {"simulate.events": 8000, "simulate.generated": 30_000}
        roles = "data", "accepted", "generated"
        changes |= {f"events.{role}": Path(folder) / f"{role}.npz" for role in roles}
        paths = argand.simulate(argand.load(small / "analysis.toml", changes))
        events = {path.stem: dict(np.load(path)) for path in paths}
    events["data"]["weight"] = np.random.default_rng(1).uniform(
        0.5, 1.5, len(events["data"]["beam"])
    )
    return events


def three_pions(folder, how):
    a1 = {"mass": {"start": 1.2}, "width": {"start": 0.35}, "waves": PIONS[:1]}
    a2 = {"mass": {"start": 1.3}, "width": {"start": 0.12}, "waves": PIONS[1:3]}
    return {
        "reaction": {"type": "diffractive"},
        "events": {
            role: how.source(folder, role, arrays, data=role == "data")
            for role, arrays in three_pion_events().items()
        },
        "stage1": {
            "mass": {"range": [1.2, 1.44], "bins": 6},
            "waves": how.shuffled(PIONS),
            "starts": "auto",
        },
        "stage2": {
            "starts": 3,
            "resonances": how.table({how.name(0): a1, how.name(1): a2}),
            # These keep their order after an interruption, so that the stored fit is reused.
            "waves": {wave: {"range": [1.0, 2.0]} for wave in how.shuffled(PIONS[:3])},
        },
        "bootstrap": {"replicas": 2},
        "variants": how.table(
            {
                "a": {"stage2": {"bin_average": False}},
                "b": {"stage2": {"chi2": "2x2", "resamples": 10}},
            }
        ),
        "refit": {"starts": 1},
        "hypotheses": how.table(
            {
                "a": {"stage2": {"resonances": {how.name(1): {"width": 0.1}}}},
                "b": {"stage1": {"waves": how.shuffled(PIONS[:3])}},
            }
        ),
    }


def three_pion_results(how, analysis, client):
    found = binned_results(how, analysis, client, PIONS, [how.name(0), how.name(1)])
    fit = argand.fit_resonances(analysis)
    found.measured("ratio", fit["branching_ratio"].values, fit["branching_ratio_error"].values)
    yields = fit.sel(term=f"{how.name(0)}[{PIONS[0]}]")
    found.measured("yield", yields["term_yield"], yields["term_yield_error"], scale=how.scale)
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_three_pions(how):
    compare(three_pions, three_pion_results, how)


@cache
def photon_events():
    """Two samples, the second with a subtracted sideband and with two rows for some events."""
    rng = np.random.default_rng(2)
    first, second = (lab.s_and_d_wave(rng, size, 0.4) for size in (1500, 900))
    second = lab.pick(second | {"n": np.arange(len(second["P"]))}, np.r_[: len(second["P"]), :200])
    sideband = lab.eta_pi(rng, 200) | {"weight": np.full(200, 0.2)}
    return first, second, sideband, lab.eta_pi(rng, 6000)


def photons(folder, how):
    first, second, sideband, generated = photon_events()
    accepted = lab.pick(generated, generated["final"][:, 1, 0] > 1.0)
    polarisation = {"degree": 0.4, "angle": how.turn}
    one = {"data": how.source(folder, "first", first), "luminosity": 2.0}
    one |= {
        role: how.source(folder, role, arrays, data=False)
        for role, arrays in (("accepted", accepted), ("generated", generated))
    }
    other = {"data": how.source(folder, "second", second) | {"event_id": "n"}, "luminosity": 1.0}
    other |= {key: one[key] for key in ("accepted", "generated")}
    other["background"] = how.source(folder, "sideband", sideband)
    reaction = {"type": "two_pseudoscalars", "beam": "gamma", "beam_momentum": 8.5}
    reaction |= {"final_state": ["eta", "pi0", "p"], "frame": "helicity"}
    return {
        "reaction": reaction | {"polarisation": polarisation},
        "samples": how.table({how.label(0): one, how.label(1): other}),
        "stage1": {
            "mass": {"range": [1.28, 1.36], "bins": 3},
            "waves": how.shuffled(["S0+", "D0+"]),
            "starts": 4,
        },
        "bootstrap": {"replicas": 2},
    }


def drawn_photons(folder, how):
    content = photons(folder, how)
    for table in content["samples"].values():
        del table["accepted"], table["generated"], table["luminosity"]
        table["monte_carlo"] = "phase_space"
    return content


def photon_results(how, analysis, client):
    found, waves = Numbers(), argand.fit_waves(analysis, client=client)
    found.cells(waves, ["S0+", "D0+"], how.scale)
    found.add("shares", waves["luminosity"].sel(sample=[how.label(0), how.label(1)]), 0.01)
    replicas = argand.bootstrap(analysis, client=client)["replica_amplitude"].sel(wave="S0+")
    errors = 3 * waves["intensity_error"].sel(wave="S0+") / how.scale
    found.add("replicas", (np.abs(replicas) ** 2).sum("rank") / how.scale, errors)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("kind", [photons, drawn_photons])
@SEEDED
@given(REWRITINGS)
def test_polarised_photons_in_two_samples(kind, how):
    compare(kind, photon_results, how)


@cache
def k_pi_events():
    """A constant S wave and a P-wave resonance, with cos θ rounded as in a short table."""
    rng = np.random.default_rng(3)
    mass, cosine = rng.uniform(0.8, 1.0, 80_000), rng.uniform(-1, 1, 80_000).round(2)
    intensity = np.abs(0.5 + cosine * 0.09 / (0.8 - mass**2 - 0.06j)) ** 2
    events = {"mass": mass, "amplitudes": eval_legendre(np.arange(2), cosine[:, None]) + 0j}
    data = lab.pick(events, rng.uniform(0, 4, len(mass)) < intensity)
    return lab.pick(data, slice(6000)), lab.pick(events, slice(-20_000, None))


def precomputed(folder, how):
    data, monte_carlo = k_pi_events()
    names = [how.name(6), how.name(7)]
    waves = [{"name": x, "daughters": [KAON, lab.PION], "L": L} for L, x in enumerate(names)]
    resonance = {"mass": {"start": 0.9}, "width": {"start": 0.06}, "waves": names[1:]}
    uniform = how.source(folder, "uniform", monte_carlo, data=False)
    return {
        "reaction": {"type": "precomputed", "waves": waves},
        "events": {
            "data": how.source(folder, "data", data),
            "accepted": uniform,
            "generated": uniform,
        },
        "stage1": {
            "mass": {"range": [0.8, 1.0], "bins": 5},
            "waves": how.shuffled(names),
            "starts": 4,
        },
        "stage2": {
            "starts": 6,
            "resonances": {how.name(0): resonance},
            "waves": {names[0]: {"nonresonant": "constant"}},
        },
        "bootstrap": {"replicas": 2},
        "variants": {"a": {"stage2": {"bin_average": False}}},
        "refit": {"starts": 1},
        "hypotheses": {"a": {"stage2": {"resonances": {how.name(0): {"mass": 0.896}}}}},
    }


def precomputed_results(how, analysis, client):
    return binned_results(how, analysis, client, [how.name(6), how.name(7)], [how.name(0)])


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_precomputed_amplitudes(how):
    compare(precomputed, precomputed_results, how)


@cache
def k1_events():
    rng, masses = np.random.default_rng(4), {"low": 1.3, "high": 1.45}
    return trees.k1_events(rng, 120_000, **masses)[0], trees.k_pi_pi(rng, 30_000, **masses)


def decay_tree(folder, how):
    """The particles are in another order, and the isobars are declared under other names."""
    order = how.shuffled([0, 1, 2])
    data, monte_carlo = (x | {"final": x["final"][:, order]} for x in k1_events())
    k_star, rho = (how.name(i).replace(" ", "") for i in (2, 3))
    isobars = {k_star: PRESETS["K*(892)"], rho: PRESETS["rho(770)"], "f2(1270)": {}}
    waves = tree_waves(how)
    uniform = how.source(folder, "uniform", monte_carlo, data=False)
    broad = {"mass": {"start": 1.4}, "width": 2.0, "waves": waves}
    return {
        "reaction": trees.K_PI_PI
        | {
            "final_state": [trees.K_PI_PI["final_state"][i] for i in order],
            "isobars": how.table(isobars)
            if how.names
            else {k_star: isobars[k_star], rho: isobars[rho]},
        },
        "events": {
            "data": how.source(folder, "data", data),
            "accepted": uniform,
            "generated": uniform,
        },
        "stage1": {
            "mass": {"range": [1.3, 1.45], "bins": 3},
            "waves": how.shuffled(waves),
            "starts": 4,
        },
        "stage2": {"starts": 2, "resonances": {how.name(0): broad}},
        "bootstrap": {"replicas": 2},
    }


def tree_waves(how):
    k_star, rho = (how.name(i).replace(" ", "") for i in (2, 3))
    return [f"1+ 0+ {k_star} pi S", f"1+ 0+ {rho} K S"]


def tree_results(how, analysis, client):
    found, names = Numbers(), [f"{how.name(0)}.mass"]
    found.cells(argand.fit_waves(analysis, client=client), tree_waves(how), how.scale)
    found.fit("stage 2", argand.fit_resonances(analysis, client=client), names)
    # Another order of the particles draws other replicas, as another seed would.
    assert argand.bootstrap(analysis, client=client)["status"] == "ok"
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_a_decay_tree(how):
    compare(decay_tree, tree_results, how)


def selected_and_freed(folder, how):
    content = three_pions(folder, how)
    pool = how.shuffled([*PIONS, "0-+ 0+ rho(770) pi P", "1-+ 1- rho(770) pi P"])
    stage1 = {"mass": {"range": [1.24, 1.4], "bins": 2}, "starts": 4, "steps": {"width": 0.12}}
    isobar = {"shape": "running_width", "mass": {"start": 0.77}, "width": 0.15, "waves": [FREED]}
    return {key: content[key] for key in ("reaction", "events", "bootstrap")} | {
        "selection": {"pool": pool},
        "stage1": stage1 | {"waves": how.shuffled(["selected", FREED])},
        "stage2": {"starts": 2, "isobars": {how.name(0): isobar}},
    }


def selected_and_freed_results(how, analysis, client):
    found, names = Numbers(), [f"{how.name(0)}.mass"]
    selection = argand.select_waves(analysis, client=client).sortby("wave")
    found.add("selected", selection["selected"], 0)
    found.add("significance", selection["significance"], 1 + selection["significance"] / 10)
    yields = argand.observables.intensity(argand.fit_waves(analysis, client=client), FREED)
    found.measured("freed", yields["value"].values, yields["error"].values, scale=how.scale)
    found.fit("isobar", argand.fit_resonances(analysis, client=client), names)
    replicas = argand.bootstrap(analysis, client=client).sel(parameter=names)
    found.add("replicas", replicas["replica_value"], 3 * replicas["fit_error"])
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_selected_and_freed_waves(how):
    compare(selected_and_freed, selected_and_freed_results, how)
