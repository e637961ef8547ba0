"""What a decay tree refuses, and the sources of its presets."""

import re

import particle
import pytest
from support.tree_events import CASES, K_PI_PI, OMEGA_PI, reaction_of

from argand.errors import ConfigError
from argand.physics.three_pion.isobars import ISOBAR_SETS
from argand.physics.trees.presets import PRESETS


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["K-", "K+", "pi-"], "at most one kaon"),
        (["K(S)0", "K(S)0", "pi-"], "at most one kaon"),
        (["p", "pi-", "pi+"], "A baryon can only be the recoil"),
        (["omega(782)", "pi-", "pi0"], "list the particles that it decays to"),
        (["eta", "pi-"], "two_pseudoscalars"),
        (["pi-", "pi+"] * 3, "three to five mesons, not 6"),
        (["pi-", "pi-", "pi0"], "isospin above 1"),
        (["K+", "pi+", "pi0"], "isospin above 1"),
    ],
)
def test_a_final_state_that_is_not_covered_is_refused(names, words):
    with pytest.raises(ConfigError, match=f"reaction.final_state.*{words}"):
        reaction_of(K_PI_PI, final_state=names)


@pytest.mark.parametrize(
    ("case", "wave", "rule"),
    [
        ("K pi pi", "2+ 1+ K*(892) pi S", "cannot add to J = 2"),
        ("K pi pi", "1- 1+ K*(892) pi S", "opposite parity"),
        ("K pi pi", "1++ 0+ K*(892) pi S", "has no C"),
        ("K pi pi", "1+ 0- K*(892) pi S", "opposite reflectivity"),
        ("K pi pi", "1+ -1+ K*(892) pi S", "M ≥ 0"),
        ("K pi pi", "1+ 2+ K*(892) pi S", "M exceeds J"),
        ("5 pi", "1++ 0+ rho(770) pi S", "cannot end in pi- pi+ pi- pi+ pi-"),
        ("K pi pi", "1+ 0+ pi K*(892) S", "isobar comes first"),
        ("K pi pi", "1+ 0+ K*(890) pi S", 'mean "K*(892)"'),
        ("pi- pi0 pi0", "1+- 0+ rho(770) pi S", "have C = +"),
        ("eta pi pi", "1++ 0+ rho(770) eta S", "isospins 1 and 0 cannot add to 0"),
        ("5 pi", "2-+ 0+ a1(1260) rho(770) S", "add their total spin"),
        ("5 pi", "3-+ 1+ a1(1260) rho(770) S3", "spins 1 and 1 cannot add to S = 3"),
    ],
)
def test_a_forbidden_wave_is_refused_with_its_rule(case, wave, rule):
    with pytest.raises(ConfigError, match=f"{re.escape(wave)}.*{re.escape(rule)}"):
        reaction_of(CASES[case]["model"]).sector(wave)


def test_bose_symmetry_forbids_half_of_the_waves_of_two_equal_isobars():
    pions = reaction_of(K_PI_PI, final_state=["pi+", "pi-"] * 2, isobars=["rho(770)"])
    assert pions.sector("2++ 1+ rho(770) rho(770) S2") == "positive"
    with pytest.raises(ConfigError, match="Bose symmetry"):
        pions.sector("1++ 0+ rho(770) rho(770) S1")


BREIT_WIGNER = {"shape": "running_width", "mass": 0.9, "width": 0.05}


@pytest.mark.parametrize(
    ("isobar", "words"),
    [
        (BREIT_WIGNER | {"decay": "K pi P", "spin": 2}, "cannot add to J = 2"),
        (BREIT_WIGNER | {"decay": "pi pi P", "isospin": 0}, "Bose symmetry"),
        (BREIT_WIGNER | {"decay": "K K P"}, "two kaons"),
        (BREIT_WIGNER | {"decay": "pi pi S", "isospin": 2}, "above 1"),
        (BREIT_WIGNER | {"decay": "K pi"}, "two daughters and L"),
        (BREIT_WIGNER | {"decay": "R pi S"}, "leads back"),
        (BREIT_WIGNER | {"decay": "rho(770) K S"}, "constant_width"),
        (BREIT_WIGNER | {"decay": "K pi P", "mass": 895}, "mass in GeV"),
        (BREIT_WIGNER | {"decay": "K pi P", "width": 50}, "in GeV"),
        (BREIT_WIGNER | {"decay": "K pi P", "mass": 0.5}, "lies below"),
        (BREIT_WIGNER | {"decay": "K pi P", "widht": 0.1}, 'mean "width"'),
        ({"decay": "K pi P", "shape": "running_width", "mass": 0.9}, 'needs the key "width"'),
        ({"decay": "K pi P", "shape": "narrow", "mass": 0.9}, "particles = [1, 3]"),
        ({"mass": 0.9}, "name a preset"),
    ],
)
def test_a_faulty_isobar_is_refused_by_name(isobar, words):
    with pytest.raises(ConfigError, match=f'reaction.isobars.*"R".*{re.escape(words)}'):
        reaction_of(K_PI_PI, isobars={"R": isobar})


def test_every_wave_must_hold_a_narrow_isobar():
    reaction = reaction_of(OMEGA_PI, isobars=OMEGA_PI["isobars"] | {"rho(770)": {}})
    assert all("omega(782)" in wave for wave in reaction.allowed_waves(2, 2, 1, [1]))
    with pytest.raises(ConfigError, match="every wave must decay through it"):
        reaction.sector("1+- 0+ rho(770) rho(770) S1")


@pytest.mark.parametrize("name", [x for x in PRESETS if x not in ISOBAR_SETS["compass"].isobars])
def test_the_presets_are_the_states_of_the_pdg(name):
    letter, spin, star, label = re.fullmatch(r"([A-Za-z]+)(\d?)(\*?)(\(\d+\))", name).groups()
    neutral = f"{letter}{f'({spin})' * bool(spin)}{star}{label}{'0' * (letter != 'omega')}"
    known = particle.Particle.from_name(neutral)
    state = reaction_of(K_PI_PI, isobars=[name]).model.states[name]
    assert (state.spin, state.parity, state.isospin) == (known.J, known.P, known.I)
    assert abs(state.mass * 1000 - known.mass) <= known.mass_upper
    assert abs(PRESETS[name]["width"] * 1000 - known.width) <= known.width_upper


def test_a_radius_holds_for_the_presets_too_and_is_in_gev():
    isobars = {"K*(892)": {"q_r": 0.5}, "rho(770)": {}}
    states = reaction_of(K_PI_PI, isobars=isobars, q_r=0.4).model.states
    assert [states[name].radius for name in isobars] == [2, 2.5]
    with pytest.raises(ConfigError, match="q_r: write it in GeV"):
        reaction_of(K_PI_PI, q_r=197.3)


def test_a_quark_is_no_target():
    with pytest.raises(ConfigError, match='reaction.target.*mean "D2"'):
        reaction_of(K_PI_PI, target="d")


def test_waves_that_share_their_isobars_are_nearly_ambiguous():
    reaction, shared = reaction_of(K_PI_PI), ["1+ 0+ K*(892) pi S", "2+ 1+ K*(892) pi D", "flat"]
    assert reaction.is_nearly_ambiguous(shared)
    assert not reaction.is_nearly_ambiguous([*shared, "1+ 0+ rho(770) K S"])
