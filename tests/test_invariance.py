"""No result may depend on how its analysis is written down. All events here are simulated.

Each kind of analysis gives its numbers by plain labels, with the power of the weights' scale taken
out. A rewriting must reproduce them to a small part of their errors. Set REWRITINGS=30 in the
environment to try more than the usual two.
"""

import csv
import os
import tempfile
from functools import cache, partial
from pathlib import Path

import lab_events as lab
import numpy as np
import pytest
import rough_toy
from hypothesis import Phase, given, settings
from rewritings import REWRITINGS, Rewriting, run
from scipy.special import eval_legendre

import argand

SEEDED = settings(
    max_examples=int(os.environ.get("REWRITINGS", 2)),
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
)
PIONS = ["1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D", "2++ 1+ f2(1270) pi P", "flat"]
TOLERANCE = 0.03  # of an error
KAON = 0.493677


class Numbers(dict):
    """By label: some values, and the scale on which they must agree."""

    def add(self, label, values, errors):
        self[label] = np.asarray(values, float), np.asarray(errors, float)

    def measured(self, label, values, errors, *, scale=1.0):
        self.add(label, values / scale, errors / scale)
        self.add(f"error of {label}", errors / scale, errors / scale)

    def fit(self, label, result, names):
        assert result["status"] == "ok", result["message"].item()
        own = result.sel(parameter=names)
        self.measured(label, own["value"].values, own["error"].values)
        self.add(f"χ² of {label}", [result["chi2"], result["ndf"]], 3)
        shown = str(argand.describe(result))
        assert all(name in shown for name in names)

    def cells(self, waves, names, scale):
        assert np.isin(waves["status"], ["ok", "flat_direction"]).all()
        for i, name in enumerate(names):
            found = argand.observables.intensity(waves, name)
            self.measured(
                f"intensity {i}", found["value"].values, found["error"].values, scale=scale
            )
        coherence = argand.observables.overlap(waves, *names[:2])
        self.measured("overlap", coherence["value"].values, coherence["error"].values, scale=scale)

    def studies(self, analysis, client, names):
        """The profile of the first parameter, and the bootstrap and the variants of all."""
        scan = argand.profile(analysis, names[0], points=3, client=client)
        self.add("MINOS", [scan["lower"], scan["upper"]], scan["error"])
        shifts = argand.fit_variants(analysis, client=client).sel(parameter=names)
        assert shifts["status"] == "ok", shifts["message"].item()
        self.add("shifts", shifts["shift"].sortby("variant"), shifts["error"])
        if analysis.config.bootstrap:
            replicas = argand.bootstrap(analysis, client=client).sel(parameter=names)
            assert replicas["status"] == "ok"
            self.add("replicas", replicas["replica_value"], 3 * replicas["fit_error"])


def compare(kind, step, how):
    expected = _plain(kind, step)
    with tempfile.TemporaryDirectory() as folder:
        found = run(partial(step, how), kind, Path(folder), how)
    assert found.keys() == expected.keys()
    for label, (values, errors) in expected.items():
        distance = np.abs(found[label][0] - values)
        assert (distance <= TOLERANCE * errors + 1e-9).all(), (label, found[label][0], values)


@cache
def _plain(kind, step):
    with tempfile.TemporaryDirectory() as folder:
        return run(partial(step, Rewriting()), kind, Path(folder), Rewriting())


def binned_results(how, analysis, client, waves, resonances):
    found, cells = Numbers(), argand.fit_waves(analysis, client=client)
    found.cells(cells, waves, how.scale)
    names = [f"{name}.{key}" for name in resonances for key in ("mass", "width")]
    found.fit("stage 2", argand.fit_resonances(analysis, client=client), names)
    found.studies(analysis, client, names)
    with (argand.export(analysis) / "csv" / "stage2_covariance.csv").open(encoding="utf-8") as file:
        assert len(list(csv.reader(file))) == 1 + len(names) ** 2
    return found


@cache
def three_pion_events():
    """A part of a toy of argand's own, with uneven weights."""
    with tempfile.TemporaryDirectory() as folder:
        small = Path(__file__).parent / "reference" / "small"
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
            "starts": 8,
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
    }


def three_pion_results(how, analysis, client):
    found = binned_results(how, analysis, client, PIONS, [how.name(0), how.name(1)])
    fit = argand.fit_resonances(analysis)
    found.measured("ratio", fit["branching_ratio"].values, fit["branching_ratio_error"].values)
    yields = fit.sel(term=f"{how.name(0)}[{PIONS[0]}]")
    found.measured("yield", yields["term_yield"], yields["term_yield_error"], scale=how.scale)
    return found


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
    }


def precomputed_results(how, analysis, client):
    return binned_results(how, analysis, client, [how.name(6), how.name(7)], [how.name(0)])


@SEEDED
@given(REWRITINGS)
def test_precomputed_amplitudes(how):
    compare(precomputed, precomputed_results, how)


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
    }


def binned_wave_results(how, analysis, client):
    found = Numbers()
    found.fit("stage 1", argand.fit_waves(analysis, client=client), [f"{how.name(1)}.magnitude"])
    names = [f"{how.name(4)}.real", f"{how.name(4)}.imag"]
    found.fit("stage 2", argand.fit_resonances(analysis, client=client), names)
    found.studies(analysis, client, names)
    return found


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


@SEEDED
@given(REWRITINGS)
def test_mass_bins_of_a_dalitz_plot(how):
    compare(mass_bins, mass_bin_results, how)
