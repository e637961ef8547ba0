"""Decay trees from files to results. The events come from the tests' own generator."""

from copy import deepcopy

import numpy as np
import pytest
from support import tree_events as trees
from support.commands import SERIAL
from support.event_files import FORMATS, kin, named, write
from support.examples import example
from support.lab_events import intensities, sorted_events, warnings_of

import argand
from argand.analyses.binned.reactions import make_reaction
from argand.analyses.binned.truth import read_truth
from argand.config.load import from_content
from argand.examples.catalogue import write_example

STAGE1 = {"mass": {"edges": [1.36, 1.40]}, "waves": trees.K_WAVES, "starts": 4}


def k_analysis(folder, events=None, plugins=(), **reaction):
    content = {
        "plugins": list(plugins),
        "reaction": trees.K_PI_PI | reaction,
        "events": events or {"data": "data.npz", "monte_carlo": "phase_space"},
        "stage1": STAGE1,
    }
    return from_content(content, folder / "analysis.toml")


@pytest.fixture(scope="module")
def k1():
    return trees.k1_events(np.random.default_rng(1), 150_000)


def test_two_isobars_get_their_intensities_and_their_phase(tmp_path, k1):
    events, intensity = k1
    np.savez(tmp_path / "data.npz", **events)
    waves = argand.fit_waves(k_analysis(tmp_path))
    values, errors = intensities(waves)
    assert (np.abs(values - intensity) < 3 * errors).all() and (errors < 0.05 * intensity).all()
    phase = argand.observables.phase(waves, *trees.K_WAVES[::-1])
    assert abs(phase["value"].item() - trees.K_PHASE) < 3 * phase["error"].item() < 20

    names = list(waves["variable"].values)
    assert {"m(K⁻π⁺) [GeV]", "m(K⁻π⁻) [GeV]", "cos θ_H(π⁻π⁺)", "φ(K⁻π⁺) [deg]"} <= set(names)
    assert len(argand.plot.fit_quality(waves).axes) >= len(names)


def test_two_orientations_tell_natural_from_unnatural_exchange(tmp_path):
    rng, samples, count = np.random.default_rng(2), {}, 0
    for angle in (0, 45):
        events = trees.b1_events(rng, 25_000, 0.6, angle)
        np.savez(tmp_path / f"{angle}.npz", **events)
        count += len(events["beam"])
        samples[f"at {angle}"] = {
            "data": f"{angle}.npz",
            "monte_carlo": "phase_space",
            "polarisation": {"degree": 0.6, "angle": angle},
        }
    stage1 = {"mass": {"edges": [1.2, 1.26]}, "waves": trees.OMEGA_WAVES, "starts": 4}
    content = {"reaction": trees.OMEGA_PI | {"measured_recoil": True}, "samples": samples}
    analysis = from_content(content | {"stage1": stage1}, tmp_path / "analysis.toml")
    (natural, unnatural), (error, _) = intensities(argand.fit_waves(analysis))
    assert abs(natural - count) < 3 * error and unnatural < 0.06 * count


@pytest.mark.parametrize("name", [*FORMATS[:4], "kin.root", "events.gamp"])
def test_every_format_gives_the_same_events(tmp_path, name):
    events = trees.k_pi_pi(np.random.default_rng(3), 50)
    np.savez(tmp_path / "data.npz", **events)
    source = {"path": name}
    if name == "kin.root":
        recoil = events["beam"] + [trees.PROTON, 0, 0, 0] - events["final"].sum(axis=1)
        write(tmp_path / name, kin(np.hstack([recoil[:, None], events["final"]]), events["beam"]))
    elif name == "events.gamp":
        lines = []
        for beam, (kaon, negative, positive) in zip(*events.values(), strict=True):
            listed = {"12 -1": beam, "8 1": positive, "12 -1 ": kaon, "9 -1": negative}
            lines += ["4", *(f"{x} {p[1]} {p[2]} {p[3]} {p[0]}" for x, p in listed.items())]
        (tmp_path / name).write_text("\n".join(lines))
    else:
        vectors = np.hstack([events["beam"][:, None], events["final"]])
        write(tmp_path / name, named(vectors, ["beam", "K", "pim", "pip"]))
        source["columns"] = {"beam": "beam", "final": ["K", "pim", "pip"]}
    found = [
        argand.fit_waves(
            k_analysis(tmp_path, {"data": x, "monte_carlo": "phase_space"}), overwrite=True
        )
        for x in ("data.npz", source)
    ]
    assert found[1]["data_events"].item() == 50
    assert found[1]["nll"].item() == pytest.approx(found[0]["nll"].item(), abs=1e-3)


def test_swapped_pions_are_noticed(tmp_path, k1):
    events, _ = k1
    np.savez(tmp_path / "data.npz", beam=events["beam"], final=events["final"][:, [0, 2, 1]])
    with pytest.raises(argand.DataError, match=r"K\*\(892\) shows in the K⁻π⁻ pair"):
        argand.fit_waves(k_analysis(tmp_path))


def test_an_omega_in_other_places_is_noticed(tmp_path):
    events = trees.omega_pi(np.random.default_rng(4), 500)
    np.savez(tmp_path / "data.npz", beam=events["beam"], final=events["final"][:, [1, 0, 2, 3]])
    content = {
        "reaction": trees.OMEGA_PI | {"polarisation": 0},
        "events": {"data": "data.npz", "monte_carlo": "phase_space"},
        "stage1": {"mass": {"edges": [1.2, 1.26]}, "waves": trees.OMEGA_WAVES[:1]},
    }
    with pytest.raises(argand.DataError, match=r"shows in the particles \[1, 3, 4\]"):
        argand.fit_waves(from_content(content, tmp_path / "analysis.toml"))


@pytest.mark.slow
def test_the_sidebands_of_an_omega_cancel_with_its_nominal_mass(tmp_path):
    rng, edges = np.random.default_rng(8), {"low": 1.05, "high": 1.1}
    signal = trees.b1_events(rng, 12_000, 0, 0, **edges)
    masses = trees.OMEGA + rng.uniform(-0.12, 0.12, 8000)
    noise = trees.omega_pi(rng, len(masses), omega_mass=masses, **edges)
    weights = np.r_[np.ones(len(signal["beam"])), np.sign(0.06 - np.abs(masses - trees.OMEGA))]
    events = {key: np.concatenate([signal[key], noise[key]]) for key in signal}
    np.savez(tmp_path / "data.npz", weight=weights, **events)
    waves = [f"1+- 0+ omega(782) pi {L}" for L in "SD"]
    content = {
        "reaction": deepcopy(trees.OMEGA_PI) | {"polarisation": 0, "measured_recoil": True},
        "events": {"data": "data.npz", "monte_carlo": "phase_space"},
        "stage1": {"mass": {"edges": [1.05, 1.1]}, "waves": waves, "starts": 4},
    }
    with pytest.raises(argand.ConfigError, match="nominal_q: is needed"):
        argand.fit_waves(from_content(content, tmp_path / "analysis.toml"))
    content["reaction"]["isobars"]["omega(782)"]["nominal_q"] = True
    analysis = from_content(content, tmp_path / "analysis.toml")
    (s_wave, d_wave), (error, _) = intensities(argand.fit_waves(analysis))
    assert abs(s_wave - len(signal["beam"])) < 3 * error and d_wave < 0.01 * s_wave

    reaction = make_reaction(analysis)
    decay = reaction.reduce(noise["beam"], noise["final"], {}).decay
    squares = (np.abs(reaction.amplitudes(decay, waves)) ** 2).sum(axis=1)
    ratios = [x[1].sum() / x[0].sum() for x in np.split(squares[:, np.argsort(masses)], 2, axis=1)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.15)


def test_a_charged_pion_in_the_place_of_a_neutral_one_is_noticed(tmp_path):
    rng = np.random.default_rng(9)
    beam, system, _, _ = trees.produce(rng, np.full(200, 1.38), trees.KAON, 190.0)
    final = trees.phase_space(rng, system, np.array([trees.KAON, trees.PI0, trees.PION]))
    np.savez(tmp_path / "data.npz", beam=beam, final=final)
    with pytest.raises(argand.DataError, match="particles 2 and 3 have each other's masses"):
        sorted_events(k_analysis(tmp_path, final_state=["K-", "pi+", "pi0"]))
    assert sorted_events(k_analysis(tmp_path, final_state=["K-", "pi0", "pi+"]))


def test_generated_events_that_hold_an_isobar_are_noticed(tmp_path, k1):
    np.savez(tmp_path / "data.npz", **k1[0])
    np.savez(tmp_path / "uniform.npz", **trees.k_pi_pi(np.random.default_rng(5), 20_000))

    def warnings(generated):
        files = {"data": "data.npz", "accepted": generated, "generated": generated}
        return warnings_of(k_analysis(tmp_path, files))

    assert "uniform" not in warnings("uniform.npz").replace("uniform.npz", "")
    np.savez(tmp_path / "peaked.npz", **trees.k1_events(np.random.default_rng(6), 150_000)[0])
    assert "not uniform" in warnings("peaked.npz")


PLUGIN = """
import argand

@argand.lineshape
def thrice(m, channel, *, mass, width):
    return 3 * mass * width / (mass**2 - m**2 - 1j * mass * width)
"""


@pytest.mark.parametrize(
    ("own", "built_in"), [("thrice", "constant_width"), ("breit_wigner", "running_width")]
)
def test_an_isobar_may_have_the_shape_of_a_plugin_or_of_stage2(tmp_path, own, built_in):
    (tmp_path / "shapes.py").write_text(PLUGIN)
    events = trees.k_pi_pi(np.random.default_rng(7), 20)
    found = []
    for shape in (own, built_in):
        isobars = {"K*(892)": {"shape": shape}}
        reaction = make_reaction(k_analysis(tmp_path, plugins=["shapes.py"], isobars=isobars))
        decay = reaction.reduce(events["beam"], events["final"], {}).decay
        found.append(reaction.amplitudes(decay, trees.K_WAVES[:1])[0, 0])
    ratios = found[0] / found[1]
    assert ratios == pytest.approx(np.full(20, abs(ratios[0])))


def test_the_listed_waves_can_be_fitted_from_a_file(tmp_path, command):
    config = write_example("k-pi-pi", tmp_path)
    code, text = command("waves", config, "--max-J", 1, "--max-L", 1, "--reflectivity", "negative")
    assert code == 0
    assert text.splitlines() == [
        f"{production} {decay} {L}"
        for production, L in (("1- 0-", "P"), ("1- 1-", "P"), ("1+ 1-", "S"))
        for decay in ("K*(892) pi", "rho(770) K")
    ]
    (tmp_path / "waves.txt").write_text(command("waves", config)[1].upper())
    code, text = command("check", config, "--set", 'stage1.waves=["waves.txt"]', *SERIAL)
    assert code == 0 and "K*(892)" in text
    assert (
        len(
            argand.allowed_waves(example(tmp_path / "3", "compass-demo"), max_J=0, max_L=0, max_M=0)
        )
        == 3
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["k-pi-pi", "omega-pi"])
def test_the_examples_give_back_their_truth(tmp_path, name):
    sizes = {
        "simulate.events": 30_000,
        "simulate.generated": 200_000,
        "stage1.mass.bins": 10,
        "stage1.starts": 6,
    }
    settings = sizes | {"refit.starts": 1, "stage2.starts": 4}
    analysis = example(tmp_path, name, **settings)
    argand.simulate(analysis)
    refit = argand.refit(analysis)
    stage2 = argand.fit_resonances(analysis)
    assert stage2["chi2"] < stage2["ndf"] + 4 * np.sqrt(2 * stage2["ndf"])
    toys = argand.fit_toys(
        example(tmp_path, name, **settings, **{"toys.count": 2, "refit.run": False})
    )
    moments = toys.isel(parameter=toys["role"].values == "moment").sel(fit="stage1")
    pulls = (moments["toy_value"] - moments["truth"]) / moments["toy_error"]
    assert 0.4 < np.nanmedian(np.abs(pulls)) < 1.1
    truth = read_truth(analysis).resonances
    true = {f"{x}.{key}": truth[x].numbers[key].start for x in truth for key in ("mass", "width")}
    for fit in (stage2, refit):
        own = fit.sel(parameter=list(true))
        assert fit["status"] == "ok"
        assert (np.abs(own["value"] - list(true.values())) < 3.5 * own["error"]).all()
