"""The amplitudes of decay trees, against another implementation and against their symmetries."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.lab_events import boosted
from support.tree_events import CASES, on_shell, phase_space, produce, reaction_of

from argand.errors import ConfigError
from argand.physics.kinematics import PION
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS
from argand.physics.trees.terms import symmetrised
from argand.physics.trees.waves import parse_wave


def amplitudes(reaction, beam, final, waves, extra=None):
    return reaction.amplitudes(reaction.reduce(beam, final, extra or {}).decay, waves)


def assert_equal_amplitudes(ours, theirs):
    """Within 10⁻⁷ of each wave's largest value."""
    sizes = np.abs(theirs).max(axis=(1, 2))
    assert (sizes > 0).all()
    assert (np.abs(ours - theirs).max(axis=(1, 2)) < 1e-7 * sizes).all()


@pytest.mark.parametrize("name", CASES)
def test_amplitudes_terms_and_wave_counts_match_the_reference(name):
    case = CASES[name]
    reaction, waves = reaction_of(case["model"]), case["waves"]
    beam = on_shell(case["beam"], reaction.beam_mass)
    final = on_shell(case["final"], reaction.masses)
    extra = {}
    if "polarisation" in case:
        given = case["polarisation"]
        extra = {"polarisation": given["degree"], "radians": given["radians"]}
    expected = np.array([wave["psi"] for wave in waves.values()]) @ [1, 1j]
    assert_equal_amplitudes(amplitudes(reaction, beam, final, list(waves), extra), expected)
    assert reaction.reduce(beam, final, extra).mass == pytest.approx(case["mass"], abs=1e-8)

    for wave, expected in waves.items():
        state = parse_wave(reaction.model, wave).state
        assert len(symmetrised(state, reaction.model.particles)) == expected["terms"]
    allowed = reaction.allowed_waves(3, 3, 2, [1, -1])
    assert len(set(allowed)) == len(allowed) == case["allowed_waves"]


FINAL_STATES = [
    ["K-", "pi-", "pi+"],
    ["K(S)0", "pi0", "pi0"],
    ["pi-", "pi0", "pi0"],
    ["eta", "eta", "pi-"],
    ["eta'(958)", "pi+", "pi-"],
    ["pi-", "pi-", "pi+", "pi0"],
    ["pi+", "pi-", "pi+", "pi-"],
    ["eta", "pi-", "pi-", "pi+"],
    ["K+", "pi0", "pi+", "pi-"],
    ["pi-", "pi0", "pi0", "pi+", "pi-"],
    ["K-", "eta", "pi-", "pi+", "pi0"],
    ["pi-", "pi+", "pi-", "pi+", "pi-"],
]


def _multiplet(particle):
    return "K" if particle.startswith("K") else particle.rstrip("+-0").removesuffix("(958)")


def _random_isobar(rng, a, b):
    """A decay to two (name, spin), which may break a rule."""
    L, S = rng.integers(3), rng.integers(abs(a[1] - b[1]), a[1] + b[1] + 1)
    return {
        "decay": f"{a[0]} {b[0]} {'SPD'[L]}{S if a[1] and b[1] else ''}",
        "spin": int(rng.integers(abs(L - S), L + S + 1)),
        "isospin": float(rng.choice([0, 0.5, 1])),
        "shape": "constant_width",
        "mass": rng.uniform(0.7, 1.6),
        "width": rng.uniform(0.1, 0.4),
    }


def _random_tree(rng, table):
    """The reaction with isobars that join random parts until two are left, and its waves."""
    while True:
        parts, isobars = [(_multiplet(name), 0) for name in table["final_state"]], {}
        while len(parts) > 2:
            a, b = (parts.pop(rng.integers(len(parts))) for _ in range(2))
            name = f"R{len(isobars)}"
            for _ in range(20):
                isobar = _random_isobar(rng, a, b)
                try:
                    reaction = reaction_of(table, isobars=isobars | {name: isobar})
                except ConfigError:
                    continue
                isobars[name] = isobar
                parts.append((name, isobar["spin"]))
                break
            else:
                parts = []
        if parts and (waves := reaction.allowed_waves(3, 2, 2, [1, -1])):
            return reaction, list(rng.choice(waves, min(len(waves), 6), replace=False))


@st.composite
def random_trees(draw, beams=("pi-", "K+", "gamma")):
    """A reaction, some of its waves, and the beam and mesons of a few events."""
    table = {
        "beam": draw(st.sampled_from(beams)),
        "beam_momentum": 12.0,
        "final_state": draw(st.permutations(draw(st.sampled_from(FINAL_STATES)))),
        "frame": draw(st.sampled_from(["gottfried_jackson", "helicity"])),
        "measured_recoil": True,
    }
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    reaction, waves = _random_tree(rng, table)
    masses = reaction.threshold + rng.uniform(0.2, 1.2, 6)
    beam, system, recoil, _ = produce(rng, masses, reaction.beam_mass, 12.0)
    mesons = phase_space(rng, system, np.array(reaction.model.masses))
    return reaction, waves, beam, np.concatenate([mesons, recoil[:, None]], axis=1)


RANDOM = settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
POLARISED = {"polarisation": 0.4, "angle": 30.0}
_VECTORS = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(np.array)


def _turned(vectors, rotation):
    return np.concatenate([vectors[..., :1], vectors[..., 1:] @ rotation.as_matrix().T], axis=-1)


@RANDOM
@given(random_trees(beams=("pi-", "K+")), _VECTORS, st.floats(-2, 2))
def test_any_rotation_and_a_boost_along_the_beam_change_nothing(tree, axis, velocity):
    """These are all transformations that leave the target with no momentum across the beam."""
    reaction, waves, beam, final = tree
    frame = np.tile(on_shell([0, 0, velocity], 1.0), (len(beam), 1))
    moved = (_turned(boosted(x, frame), Rotation.from_rotvec(2 * axis)) for x in (beam, final))
    expected = amplitudes(reaction, beam, final, waves)
    assert_equal_amplitudes(amplitudes(reaction, *moved, waves), expected)


@RANDOM
@given(random_trees(), _VECTORS, _VECTORS)
def test_the_sum_over_spin_projections_is_a_lorentz_scalar(tree, axis, velocity):
    """The mesons alone are moved, so X gets other axes."""
    reaction, (wave, *_), beam, final = tree
    spin_parity, _, *decay = wave.split()
    waves = [
        name
        for name in reaction.allowed_waves(3, 2, 3, [1, -1])
        if name.split()[0] == spin_parity and name.split()[2:] == decay
    ]
    frame = np.tile(on_shell(velocity, 1.0), (len(beam), 1))
    moved = _turned(boosted(final, frame), Rotation.from_rotvec(2 * axis))
    sums = [(np.abs(amplitudes(reaction, beam, x, waves)) ** 2).sum((0, 1)) for x in (moved, final)]
    assert sums[0] == pytest.approx(sums[1], abs=1e-7 * sums[1].max())


@RANDOM
@given(random_trees(beams=("gamma",)), st.floats(-180, 180), st.floats(-1, 1))
def test_a_photon_may_be_boosted_along_and_turned_with_its_polarisation(tree, angle, velocity):
    reaction, waves, beam, final = tree
    frame = np.tile(on_shell([0, 0, velocity], 1.0), (len(beam), 1))
    rotation = Rotation.from_rotvec([0, 0, angle], degrees=True)
    moved = (_turned(boosted(x, frame), rotation) for x in (beam, final))
    turned = POLARISED | {"angle": POLARISED["angle"] + angle}
    expected = amplitudes(reaction, beam, final, waves, POLARISED)
    assert_equal_amplitudes(amplitudes(reaction, *moved, waves, turned), expected)


@RANDOM
@given(random_trees())
def test_a_mirror_gives_the_reflectivity(tree):
    """With mesons, the factor is ε (−1)^(n+1). A photon's row has its own sign in place of ε."""
    reaction, waves, beam, final = tree
    signs = np.array([parse_wave(reaction.model, x).reflectivity for x in waves])[:, None, None]
    if reaction.model.has_photon_beam:
        signs = np.array([-1, 1])[:, None]
    mirrored = (x * [1, 1, -1, 1] for x in (beam, final))
    ours = amplitudes(reaction, *mirrored, waves, POLARISED | {"angle": -POLARISED["angle"]})
    factor = signs * (-1) ** (reaction.daughters + 1)
    assert_equal_amplitudes(ours, factor * amplitudes(reaction, beam, final, waves, POLARISED))


@RANDOM
@given(random_trees())
def test_exchanging_identical_particles_changes_nothing(tree):
    reaction, waves, beam, final = tree
    names = reaction.names
    pairs = [[i, j] for i, j in combinations(range(len(names)), 2) if names[i] == names[j]]
    assume(pairs)
    expected = amplitudes(reaction, beam, final, waves, POLARISED)
    for pair in pairs:
        swapped = final.copy()
        swapped[:, pair] = final[:, pair[::-1]]
        assert_equal_amplitudes(amplitudes(reaction, beam, swapped, waves, POLARISED), expected)


@pytest.mark.parametrize("name", ["K pi pi", "eta pi pi", "5 pi"])
def test_the_order_of_particles_isobars_and_waves_does_not_matter(name):
    case = CASES[name]
    model, waves = case["model"], list(case["waves"])
    isobars = dict(reversed(model["isobars"].items()))
    reaction = reaction_of(model, final_state=model["final_state"][::-1], isobars=isobars)
    beam = on_shell(case["beam"], reaction.beam_mass)
    final = on_shell(np.array(case["final"])[:, ::-1], reaction.masses)
    expected = np.array([wave["psi"] for wave in case["waves"].values()]) @ [1, 1j]
    assert_equal_amplitudes(amplitudes(reaction, beam, final, waves[::-1]), expected[::-1])


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 2, 0)])
def test_the_presets_of_three_pions_are_those_of_the_diffractive_reaction(order):
    diffractive = Diffractive(190.0, ISOBAR_SETS["compass"], order)
    table = {"beam": "pi-", "beam_momentum": 190, "frame": "gottfried_jackson"}
    table |= {"masses": {"pi-": PION, "pi+": PION}, "q_r": diffractive.constants.q_r}
    tree = reaction_of(table, final_state=list(diffractive.names))
    waves = diffractive.allowed_waves(3, 3, 2, [1, -1])
    rng = np.random.default_rng(1)
    beam, system, _, _ = produce(rng, rng.uniform(0.6, 2.4, 20), PION, 190.0)
    final = phase_space(rng, system, np.full(3, PION))
    assert waves == tree.allowed_waves(3, 3, 2, [1, -1])
    assert_equal_amplitudes(*(amplitudes(x, beam, final, waves) for x in (tree, diffractive)))


@pytest.mark.parametrize(
    ("wave", "factor"), [("2++ 1+ rho(770) pi D", 1), ("2-+ 0+ f2(1270) pi S", np.sqrt(2))]
)
def test_isospin_relates_the_two_charges_of_three_pions(wave, factor):
    """Ψ⁰⁰(1; 2, 3) + Ψ⁰⁰(2; 1, 3) = c Ψ(π⁻₁π⁻₂π⁺₃), for pions of one mass."""
    table = {"beam": "pi-", "beam_momentum": 190, "frame": "gottfried_jackson"}
    neutral = reaction_of(table, final_state=["pi-", "pi0", "pi0"], masses={"pi0": 0.13957039})
    charged = reaction_of(table, final_state=["pi-", "pi-", "pi+"])
    rng = np.random.default_rng(1)
    beam, system, _, _ = produce(rng, np.full(8, 1.6), PION, 190.0)
    final = phase_space(rng, system, np.full(3, PION))
    both = sum(amplitudes(neutral, beam, x, [wave]) for x in (final, final[:, [1, 0, 2]]))
    assert_equal_amplitudes(both, factor * amplitudes(charged, beam, final, [wave]))
