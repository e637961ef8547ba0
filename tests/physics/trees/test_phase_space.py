"""The phase space of decay trees: its integrals I_aa(m), and the events that fill it."""

import numpy as np
import pytest
from scipy.stats import ks_2samp
from support.tree_events import (
    CASES,
    K_PI_PI,
    OMEGA_PI,
    mass,
    momentum,
    phase_space,
    produce,
    reaction_of,
)

from argand.physics.reaction import Reduced
from argand.physics.trees.integrals import phase_space_integrals
from argand.physics.trees.waves import parse_wave


@pytest.mark.quick_cases(0, 1, 2, 3, 4)
@pytest.mark.parametrize("name", CASES)
def test_integrals_match_the_reference(name):
    case = CASES[name]
    reaction = reaction_of(case["model"])
    tolerance = {3: 0.005, 4: 0.01, 5: 0.03}[reaction.daughters]
    for wave, expected in case["waves"].items():
        integrals = phase_space_integrals(reaction.model, [parse_wave(reaction.model, wave).state])
        ours = integrals(case["integral_mass"])[0]
        assert ours == pytest.approx(expected["I_aa"][0], rel=tolerance, abs=0)


@pytest.mark.quick_cases(0, 1)
@pytest.mark.parametrize(
    ("table", "wave", "masses"),
    [
        (K_PI_PI, "2+ 1+ K*(892) pi D", [0.9, 1.04, 2.1]),
        (OMEGA_PI, "1-- 1+ omega(782) pi P", [1.0, 1.7]),
        (
            K_PI_PI | {"final_state": ["pi-", "eta", "pi+"], "isobars": {}},
            "1++ 0+ a0(980) pi P",
            [1.13],
        ),
        (OMEGA_PI | {"isobars": ["omega(782)"]}, "1+- 0+ omega(782) pi S", [0.95, 1.3]),
    ],
)
def test_the_curves_give_the_mean_square_of_the_amplitudes(table, wave, masses):
    """The events come from the tests' own generator, unless they must hold a narrow peak."""
    reaction, rng, size = reaction_of(table), np.random.default_rng(1), 100_000
    (channel,) = reaction.channels([wave], max(masses))
    for m in masses:
        if reaction.model.narrow:
            decay = reaction.generate(np.full(size, m), rng, {})
        else:
            beam, system, _, _ = produce(rng, np.full(size, m), reaction.beam_mass, 20.0)
            final = phase_space(rng, system, np.array(reaction.masses))
            decay = reaction.reduce(beam, final, {}).decay
        squares = (np.abs(reaction.amplitudes(decay, [wave])[0]) ** 2).sum(axis=0)
        error = np.hypot(squares.std() / np.sqrt(size), 0.002 * squares.mean())
        assert abs(reaction.mean_square(np.array([m]), channel)[0] - squares.mean()) < 3.5 * error


def test_a_narrow_omega_has_the_phase_space_of_two_bodies():
    reaction, m = reaction_of(OMEGA_PI), np.linspace(0.93, 2.4, 9)
    (channel,) = reaction.channels(["1-- 1+ omega(782) pi P"], 2.4)
    q = momentum(m, 0.78266, 0.1349768)
    ratios = channel.phase_space(m) / (q**3 / m / (q**2 + 0.1973**2))
    assert ratios / ratios[0] == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("name", ["K pi pi", "omega pi, photon, symmetrised", "5 pi"])
def test_generated_decays_are_those_of_another_generator(name):
    reaction, rng = reaction_of(CASES[name]["model"]), np.random.default_rng(2)
    m = np.full(20_000, 1.9)
    beam, system, _, _ = produce(rng, m, reaction.beam_mass, 20.0)
    final = phase_space(rng, system, np.array(reaction.masses))
    theirs = reaction.reduce(beam, final, {}).decay
    pairs = zip(*map(reaction.project, (reaction.generate(m, rng, {}), theirs)), strict=True)
    assert min(ks_2samp(a[0], b[0]).pvalue for a, b in pairs) > 1e-4
    coordinates = reaction.uniform_coordinates(theirs)
    for values in (coordinates.independent | coordinates.further).values():
        assert ks_2samp(values, np.linspace(0, 1, 10**5)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("target", "recoil", "masses"),
    [
        ("p", "n", (0.93827209, 0.93956542)),
        (193.7, None, (193.7, 193.7)),
        ("n", "Lambda", (0.93956542, 1.115683)),
    ],
)
@pytest.mark.parametrize("frame", ["gottfried_jackson", "helicity"])
def test_any_target_and_recoil_give_their_own_tprime(target, recoil, masses, frame):
    reaction = reaction_of(K_PI_PI, target=target, recoil=recoil, frame=frame)
    rng = np.random.default_rng(3)
    beam, system, _, tprime = produce(rng, rng.uniform(1, 2, 9), reaction.beam_mass, 190.0, *masses)
    reduced = reaction.reduce(beam, phase_space(rng, system, np.array(reaction.masses)), {})
    assert reduced.tprime == pytest.approx(tprime, abs=1e-6)

    beam, final = reaction.to_lab(Reduced(*reduced), rng, {})
    assert mass(beam + [masses[0], 0, 0, 0] - final.sum(axis=1)) == pytest.approx(masses[1])
    for ours, theirs in zip(reaction.reduce(beam, final, {}), reduced, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-6)
