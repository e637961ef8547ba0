"""No Dalitz result may depend on how its analysis is written down. All events are simulated."""

from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given
from support import charged_toy, rough_toy
from support.invariance import SEEDED, Numbers, compare
from support.rewritings import REWRITINGS

import argand


@cache
def dalitz_events():
    """Two samples of signal under a flat background, and accepted events."""
    rng, flat = np.random.default_rng(4), {"values": [[1.0]]}
    signal = rough_toy.signal(rng, 2400, flat, {})
    samples = [
        np.hstack([part, rough_toy.uniform(rng, 300)]) for part in np.array_split(signal, [1400], 1)
    ]
    return [{"m12_sq": s, "m13_sq": t} for s, t in (*samples, rough_toy.uniform(rng, 60_000))]


def dalitz_reaction():
    masses = {"B+": rough_toy.B, "K+": rough_toy.KAON, "pi+": rough_toy.PION, "pi-": rough_toy.PION}
    return {"type": "dalitz", "parent": "B+", "final_state": ["K+", "pi-", "pi+"], "masses": masses}


def pole(key, **more):
    pair, position, coupling = rough_toy.POLES[key]
    table = {"shape": "pole", "pair": pair, "real": position.real, "imag": position.imag}
    floating = {
        "magnitude": {"start": abs(coupling)},
        "phase": {"start": np.angle(coupling, deg=True)},
    }
    return table | floating | more


def dalitz_samples(folder, how):
    first, second, _ = dalitz_events()
    extended = {
        "data": how.source(folder, "first", first),
        "signal_events": {"start": 1400 * how.scale},
        "backgrounds": {how.name(5): {"events": {"start": 100 * how.scale}}},
    }
    plain = {
        "data": how.source(folder, "second", second),
        "backgrounds": {how.name(5): {"fraction": 0.13}},
    }
    return how.table({how.label(0): extended, how.label(1): plain})


def isobars(folder, how):
    components = {
        how.name(0): pole("K", magnitude=0.8, phase=0.0, real={"start": 0.9}),
        how.name(1): pole("f", phase={"start": 50.0, "constraint": [60.0, 5.0]}),
        how.name(2): pole("chi"),
        how.name(3): {"shape": "constant", "re": {"start": 0.5}, "im": {"start": -0.3}},
    }
    narrower = {"components": {how.name(1): {"imag": -0.03}}}
    return {
        "reaction": dalitz_reaction(),
        "samples": dalitz_samples(folder, how),
        "components": how.table(components),
        "vetoes": how.table({how.name(i): x for i, x in enumerate(rough_toy.VETOES.values())}),
        "stage1": {"starts": 1},
        "moments": {"pair": [1, 2], "mass": {"edges": [0.7, 0.9, 1.2]}, "order": 1},
        "model_building": {
            "starts": 1,
            "keep": [how.name(1), how.name(3)],
            "interference_limit": 9.0,
        },
        "bootstrap": {"replicas": 2},
        "variants": {"a": narrower},
        "hypotheses": {"a": {"components": {how.name(0): {"real": 0.895}}}},
        "toys": {"count": 2},
    }


def isobar_results(how, analysis, client):
    found, fit = Numbers(), argand.fit_waves(analysis, client=client)
    names = [f"{how.name(1)}.phase", f"{how.name(0)}.real", f"{how.name(3)}.re"]
    found.fit("stage 1", fit, names)
    own = fit.sel(
        component=[how.name(i) for i in range(4)], parameter=f"{how.label(0)}/signal_events"
    )
    found.measured("fractions", own["fit_fraction"], own["fit_fraction_error"])
    found.measured("yield", own["value"], own["error"], scale=how.scale)
    found.studies(analysis, client, names)
    found.comparison(analysis, client)
    found.toys(analysis, client, names)
    moments = argand.legendre_moments(analysis).sel(sample=[how.label(0), how.label(1)])
    found.measured("moments", moments["moment_value"], moments["moment_error"], scale=how.scale)
    found.add(
        "model moments", moments["model_moment"] / how.scale, moments["moment_error"] / how.scale
    )
    found.add(
        "gain", argand.build_model(analysis, client=client)["gain"].sel(component=how.name(2)), 10
    )
    scan = argand.scan_spin(analysis, how.name(1), client=client)
    found.add("spins", scan["delta"].where(scan["flags"] == "", -1), 10)  # a runaway has no minimum
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_isobars_in_two_samples(how):
    compare(isobars, isobar_results, how)


def binned_wave(folder, how):
    """The K pole as knots, with uneven weights of either sign, and accepted events."""
    first, second, accepted = dalitz_events()
    data = {key: np.r_[first[key][:1400], second[key][:1000]] for key in first}
    data["weight"] = np.random.default_rng(5).choice([1.2, 0.9, 1.0, -0.05], 2400)
    knots = np.array([0.45, 0.7, 0.78, 0.84, 0.92, 1.2])
    values = 0.8 / (rough_toy.POLES["K"][1] ** 2 - knots)
    wave = {"shape": "binned", "pair": [1, 2], "knots": knots.tolist(), "range": [0.0, 1.2]}
    wave["start"] = np.column_stack([abs(values), np.angle(values, deg=True)]).tolist()
    components = {
        how.name(0): wave | {"interpolation": "real_imag"},
        how.name(1): pole("f"),
        how.name(2): pole("chi"),
        how.name(3): {"shape": "constant", "re": 0.5, "im": -0.3},
    }
    resonance = {"shape": "pole", "real": {"start": 0.9}, "imag": {"start": -0.03}}
    return {
        "reaction": dalitz_reaction(),
        "events": {
            "data": how.source(folder, "data", data),
            "accepted": how.source(folder, "accepted", accepted, data=False),
        },
        "components": how.table(components),
        "stage1": {"starts": 1},
        "stage2": {"resonances": {how.name(4): resonance}, "nonresonant": "constant", "starts": 3},
        "bootstrap": {"replicas": 2},
        "variants": {"a": {"stage2": {"range": [0.5, 2.0]}}},
        "refit": {"starts": 1},
    }


def binned_wave_results(how, analysis, client):
    found = Numbers()
    found.fit("stage 1", argand.fit_waves(analysis, client=client), [f"{how.name(1)}.magnitude"])
    names = [f"{how.name(4)}.real", f"{how.name(4)}.imag"]
    found.fit("stage 2", argand.fit_resonances(analysis, client=client), names)
    found.studies(analysis, client, names)
    found.refit(analysis, client, names)
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_a_binned_dalitz_wave(how):
    compare(binned_wave, binned_wave_results, how)


def mass_bins(folder, how):
    bins = {"pair": [1, 2], "mass": {"range": [0.8, 1.0], "bins": 5}, "spins": [0]}
    resonance = {"shape": "pole", "real": {"start": 0.9}, "imag": {"start": -0.03}}
    return {
        "reaction": dalitz_reaction(),
        "samples": dalitz_samples(folder, how),
        "stage1": {"bins": bins, "starts": 2},
        "stage2": {"resonances": {how.name(0): resonance}, "starts": 3},
        "variants": {"a": {"stage2": {"range": [0.7, 2.0]}}},
    }


def mass_bin_results(how, analysis, client):
    found, waves = Numbers(), argand.fit_waves(analysis, client=client)
    found.measured("moments", waves["moment_value"], waves["moment_error"], scale=how.scale)
    found.add("shares", waves["luminosity"].sel(sample=[how.label(0), how.label(1)]), 0.01)
    names = [f"{how.name(0)}.real", f"{how.name(0)}.imag"]
    found.fit("stage 2", argand.fit_resonances(analysis, client=client), names)
    found.studies(analysis, client, names)
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_mass_bins_of_a_dalitz_plot(how):
    compare(mass_bins, mass_bin_results, how)


def both_charges(folder, how):
    """Blinded CP differences, a resolution, an incoherent term, and a map for each charge."""
    rng = np.random.default_rng(7)
    density = partial(charged_toy.intensity, differences=charged_toy.DIFFERENCES, alone=["K"])
    signal = charged_toy.smeared(rng, charged_toy.draw(rng, 5000, density), 0.03)
    data = np.hstack([signal, charged_toy.uniform(rng, 1000)])
    content = charged_toy.config(data)
    vector, scalar, constant = content["components"].values()
    components = vector, scalar | {"coherent": False, "im": 0}, constant
    sideband = charged_toy.columns(charged_toy.uniform(rng, 3000))
    return content | {
        "events": {"data": how.source(folder, "data", charged_toy.columns(data))},
        "components": how.table({how.name(i): x for i, x in enumerate(components)}),
        "resolution": {how.name(0): {"start": 0.03}},
        "cp": {
            "charge": "q",
            "components": how.shuffled([how.name(0), how.name(1)]),
            "blind": [how.name(1)],
            "blinding_key": "words",
        },
        "background": {
            "x1": {"start": 0.0},
            "sample": how.source(folder, "sideband", sideband, data=False),
            "by_charge": True,
            "signal_fraction": 0.88,
        },
        "bootstrap": {"replicas": 2, "maps": True},
        "variants": {"a": {"cp": {"production_asymmetry": 0.05}}},
    }


def charge_results(how, analysis, client):
    found, fit = Numbers(), argand.fit_waves(analysis, client=client)
    names = [f"{how.name(0)}.delta_re", f"{how.name(0)}.resolution", f"{how.name(1)}.re"]
    found.fit("stage 1", fit, names)
    own = fit.sel(component=how.name(0))
    found.measured("asymmetry", own["cp_asymmetry"], own["cp_asymmetry_error"])
    found.add("blinded error", own["overall_cp_asymmetry_error"], 0.02)
    found.studies(analysis, client, names)
    histogram = argand.project(analysis, fit, "cos12", bins=5, slice={"m12": (1.2, 1.3)})
    found.add("projection", histogram["model"] / how.scale, histogram["error"] / how.scale)
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_both_charges_with_a_resolution(how):
    compare(both_charges, charge_results, how)
