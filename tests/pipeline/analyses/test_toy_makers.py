"""What toys are drawn from, checked on their files and with no fit of them."""

import shutil

import cloudpickle
import numpy as np
import pytest
from support import rough_toy
from support.results import stored_group
from support.small_toy import edit_events

import argand
from argand.analyses.binned.reactions import make_reaction
from argand.analyses.binned.truth import stored_cells
from argand.analyses.dalitz.toys import plot_toy_maker
from argand.analyses.kind import kind
from argand.config.common import Toys
from argand.errors import ConfigError
from argand.execution.executor import Executor
from argand.simulation.cells import NODES
from argand.simulation.truth import node_masses


def maker_of(analysis):
    """The maker of the analysis's toys, as a worker receives it."""
    waves = argand.fit_waves(analysis)
    fit = argand.fit_resonances(analysis) if analysis.config.stage2 else None
    return cloudpickle.loads(cloudpickle.dumps(kind(analysis).toy_maker(waves, fit, Executor())))


def columns(toy, role="data", sample=""):
    (path,) = getattr(toy.config.event_tables[sample], role).path
    with np.load(toy.resolve(path)) as file:
        return dict(file)


def mass_spectrum(events):
    mass = np.sqrt(events["final"].sum(axis=1) ** 2 @ [1, -1, -1, -1])
    return np.histogram(mass, 20, (1.12, 1.52))[0]


@pytest.mark.slow
def test_data_and_monte_carlo_of_a_toy_both_have_their_own_noise(dalitz_toy, tmp_path):
    accepted = rough_toy.uniform(np.random.default_rng(2), 3000)
    np.savez(tmp_path / "accepted.npz", m12_sq=accepted[0], m13_sq=accepted[1])
    settings = {"components": {"NR": {"shape": "constant", "re": 1, "im": 0}}}
    settings["components"]["wide"] = {"shape": "pole", "pair": [1, 2], "real": 1.5, "imag": -1.0}
    analysis = argand.load(dalitz_toy, settings | {"events.accepted": "accepted.npz"})
    waves = argand.fit_waves(analysis)
    value = waves["value"].to_series()
    coupling = value["wide.magnitude"] * np.exp(1j * np.radians(value["wide.phase"]))

    def intensity(s):
        return np.abs(1 + coupling / ((1.5 - 1j) ** 2 - s)) ** 2

    maker = plot_toy_maker(analysis, waves, None, Toys(search="full"))
    observed, predicted = [], []
    for number in range(150):
        toy = maker(number, tmp_path / "toy")
        s = columns(toy, "accepted")["m12_sq"]
        observed.append(columns(toy)["m12_sq"].mean())
        predicted.append(np.average(s, weights=intensity(s)))
    weights = intensity(accepted[0]) / intensity(accepted[0]).sum()
    offsets = accepted[0] - weights @ accepted[0]
    of_data, of_monte_carlo = weights @ offsets**2 / 2000, weights**2 @ offsets**2
    pulls = (np.array(observed) - predicted) / np.sqrt(of_data + of_monte_carlo)
    assert of_monte_carlo > of_data
    assert abs(pulls.mean()) < 0.3
    assert 0.85 < pulls.std() < 1.15


@pytest.mark.slow
def test_a_toy_keeps_vetoes_fractions_of_each_event_and_the_scale_of_weights(tmp_path):
    points, chance = rough_toy.mixed(np.random.default_rng(3), 700, 700)
    config = rough_toy.write_analysis(tmp_path, points, p=chance, weight=np.full(len(chance), 2.5))
    settings = {"background.signal_fraction": "p * 1", "vetoes": rough_toy.VETOES}
    analysis = argand.load(config, settings)
    maker = plot_toy_maker(analysis, argand.fit_waves(analysis), None, Toys(events=5000))
    toy = maker(0, tmp_path / "toy")
    events = columns(toy)
    s, t, own = events["m12_sq"], events["m13_sq"], events[toy.config.background.signal_fraction]
    assert len(s) == 5000
    assert set(events["weight"]) == {2.5}
    assert rough_toy.kept(s, t, rough_toy.VETOES).all()
    in_peaks = rough_toy.intensity(s, t) > 2
    rng = np.random.default_rng(4)
    flat = rough_toy.uniform(rng, 20_000)
    signal = rough_toy.signal(rng, 5000, {"values": [[1.0]]}, rough_toy.VETOES)
    of_flat = (rough_toy.intensity(*flat[:, rough_toy.kept(*flat, rough_toy.VETOES)]) > 2).mean()
    of_signal = (rough_toy.intensity(*signal) > 2).mean()
    for rows in (own < 0.02, own > 0.7):
        expected = of_flat + own[rows].mean() * (of_signal - of_flat)
        assert in_peaks[rows].mean() == pytest.approx(expected, abs=0.06)


def test_yields_scale_and_constraints_are_drawn_around_the_truth(dalitz_toy, tmp_path):
    background = {"events": {"start": 100, "constraint": [100, 10]}}
    sample = {
        "data": "data.npz",
        "signal_events": {"start": 1900},
        "backgrounds": {"b": background},
    }
    dalitz_toy.write_text(dalitz_toy.read_text().replace('[events]\ndata = "data.npz"', ""))
    analysis = argand.load(dalitz_toy, {"samples": {"one": sample}})
    waves = argand.fit_waves(analysis)
    maker = plot_toy_maker(analysis, waves, None, Toys(events=200, search="full"))
    toys = [maker(number, tmp_path / str(number)) for number in range(12)]
    means, sigmas = np.transpose(
        [x.config.samples["one"].backgrounds["b"].events.constraint for x in toys]
    )
    sizes = [len(columns(toy, sample="one")["weight"]) for toy in toys]
    assert sigmas == pytest.approx(1)
    assert means.mean() == pytest.approx(waves["value"].sel(parameter="one/b.events") / 10, abs=1)
    assert 0.5 < means.std() < 1.6
    assert np.mean(sizes) == pytest.approx(200, abs=15)
    assert 6 < np.std(sizes) < 24


@pytest.mark.parametrize(
    ("extra", "settings", "words"),
    [
        ({"weight": np.tile([1.0, 0.5], 1000)}, {}, "events.data: .*weights that differ"),
        ({"id": np.arange(2000) // 2}, {"events.data.event_id": "id"}, "rows of one event_id"),
    ],
)
def test_weighted_data_are_refused_by_name(tmp_path, dalitz_points, extra, settings, words):
    analysis = argand.load(rough_toy.write_analysis(tmp_path, dalitz_points, **extra), settings)
    with pytest.raises(ConfigError, match=f"{words}.*argand bootstrap"):
        argand.fit_toys(analysis)


def test_a_binned_toy_has_the_spectrum_of_the_data_and_its_own_monte_carlo(toy, tmp_path):
    analysis = argand.load(toy)
    maker = maker_of(analysis)
    first = maker(0, tmp_path / "first")
    drawn, data = mass_spectrum(columns(first)), mass_spectrum(columns(analysis))
    assert ((drawn - data) ** 2 / (drawn + data)).sum() < 45
    accepted, generated = (columns(first, x)["final"][:, 0, 1] for x in ("accepted", "generated"))
    assert np.isin(accepted, generated).all()
    assert len(np.unique(generated)) / len(generated) == pytest.approx(1 - np.exp(-1), abs=0.01)
    assert (columns(maker(0, tmp_path / "again"))["final"] == columns(first)["final"]).all()
    edit_events(toy.parent / "data.npz", lambda x: x | {"weight": x["final"][:, 0, 0]})
    with pytest.raises(ConfigError, match=r"events\.data: .*weights that differ"):
        kind(analysis).toy_maker(stored_group(toy), None, Executor())


@pytest.mark.slow
def test_a_binned_store_is_a_truth_in_other_bins(toy, tmp_path):
    (tmp_path / "new").mkdir()
    settings = {
        "simulate": {"truth": str(toy.parent / "results.zarr"), "events": 20_000, "generated": 10},
        "stage1.mass.bins": 4,
    }
    analysis = argand.load(shutil.copy(toy, tmp_path / "new"), settings)
    argand.simulate(analysis)
    drawn, data = mass_spectrum(columns(analysis)), mass_spectrum(columns(argand.load(toy)))
    assert ((drawn - data) ** 2 / (drawn + data)).sum() < 60
    # New phase space needs each wave's exact norm, and not that of the store's own Monte Carlo.
    truth = stored_cells(analysis, toy.parent / "results.zarr")
    reaction = make_reaction(analysis)
    (channel,) = reaction.channels(truth.waves[:1], 2.0)
    exact = reaction.mean_square(node_masses(truth.grid, NODES), channel).mean(axis=1)
    assert truth.squares[0, :, :, 0].mean(axis=1) == pytest.approx(exact, rel=1e-6)
    with pytest.raises(ConfigError, match=r"simulate\.truth: is this analysis's own store"):
        argand.simulate(argand.load(toy, {"simulate.truth": "results.zarr"}))


def test_a_dalitz_store_is_a_truth_whatever_the_config_starts_from(dalitz_toy):
    argand.fit_waves(argand.load(dalitz_toy))
    settings = {
        "output": "new.zarr",
        "events.data": "new.npz",
        "components": {"flat": {"shape": "constant", "re": 1, "im": 0}},
        "simulate": {"truth": "results.zarr", "events": 2000},
    }
    analysis = argand.load(dalitz_toy, settings)
    argand.simulate(analysis)
    samples = columns(analysis), columns(argand.load(dalitz_toy))
    drawn, data = (np.histogram(x["m12_sq"], [0, 0.7, 0.9, 2, 10, 30])[0] for x in samples)
    assert ((drawn - data) ** 2 / (drawn + data)).sum() < 15
