"""Angles, amplitudes and moments of two pseudoscalars, against laddu and the textbook."""

import re

import laddu as ld
import numpy as np
import pytest
from pyarrow import parquet
from scipy.special import sph_harm_y

from argand.physics.kinematics import PION, PROTON
from argand.physics.reaction import Reduced
from argand.physics.two_pseudoscalars import TwoPseudoscalars
from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell

KAON = 0.497614
WAVES = {"S0+": 1.0, "D2+": 0.4 + 0.6j, "D-1+": -0.3 + 0.5j, "S0-": 0.7, "D1-": 0.2 - 0.5j}


def kaon_pairs(*, helicity, recoil=False):
    return TwoPseudoscalars(
        ("K",) * 2 + ("p",) * recoil, (KAON, KAON) + (PROTON,) * recoil, 0.0, 8.5, helicity
    )


def in_laddu(vectors, scalars, *, helicity, weights=None):
    """laddu's events, its angles, and its intensity as a function of the couplings."""
    events = ld.Dataset.from_arrays(p4s=vectors, scalars=scalars, weights=weights)
    beam, proton, first, second = map(ld.Vec4.event, ("beam", "proton", "kshort1", "kshort2"))
    total, normal = first + second, beam.vec3().cross((first + second).vec3())
    edges = [ld.Edge(name, p4=name) for name in vectors] + [ld.Edge("X", p4=total)]
    edges.append(ld.Edge("target", p4=ld.Vec4(PROTON, 0.0, 0.0, 0.0)))
    vertices = [
        ld.Vertex("production", incoming=["beam", "target"], outgoing=["X", "proton"]),
        ld.Vertex("decay", incoming=["X"], outgoing=["kshort1", "kshort2"]),
    ]
    frame = ld.Channel("kaons", edges=edges, vertices=vertices).vertex("decay")
    axes = {"z_axis": -frame.vec3("proton") if helicity else frame.vec3("beam"), "y_hint": normal}
    cosine, phi = frame.costheta("kshort1", **axes), frame.phi("kshort1", **axes)
    angle, degree, y = ld.scalar("pol_angle"), ld.scalar("pol_magnitude"), normal.unit()
    e = ld.Vec3(angle.cos(), angle.sin(), 0.0)
    turn = ld.atan2(y.dot(e), beam.vec3().unit().dot(e.cross(y)))

    def intensity(couplings):
        sums = {}
        for wave, coupling in couplings.items():
            z = ld.spherical_harmonic(
                "SPD".index(wave[0]), int(wave[1:-1]), costheta=cosine, phi=phi
            ) * ld.cis(-turn)
            for part, value in (("re", z.real()), ("im", z.imag())):
                sums[wave[-1], part] = sums.get((wave[-1], part), 0.0) + coupling * value
        signs = {("+", "re"): 1, ("+", "im"): -1, ("-", "im"): 1, ("-", "re"): -1}
        terms = [(1 + signs[key] * degree) * value.norm_sqr() for key, value in sums.items()]
        return 4 * np.pi * sum(terms[1:], terms[0])

    return events, (cosine, phi, turn), intensity


def our_intensity(psi, couplings):
    values, positive = (
        np.array(list(couplings.values())),
        np.array([x[-1] == "+" for x in couplings]),
    )
    return sum(
        (np.abs(np.tensordot(values * own, psi, 1)) ** 2).sum(axis=0)
        for own in (positive, ~positive)
    )


@pytest.mark.slow
@pytest.mark.parametrize("helicity", [False, True])
def test_angles_and_intensities_match_laddu(outside, helicity):
    table, vectors = parquet.read_table(outside("laddu_bench.parquet")), {}
    for name, mass in {"beam": 0, "proton": PROTON, "kshort1": KAON, "kshort2": KAON}.items():
        p = np.column_stack([table[f"{name}_p{x}"] for x in "xyz"]).astype(float)
        vectors[name] = np.column_stack([np.sqrt((p * p).sum(axis=1) + mass**2), p])
    scalars = {name: np.array(table[name], float) for name in ("pol_magnitude", "pol_angle")}
    events, angles, intensity = in_laddu(vectors, scalars, helicity=helicity)
    reaction = kaon_pairs(helicity=helicity, recoil=True)
    final = np.stack([vectors[x] for x in ("kshort1", "kshort2", "proton")], axis=1)
    extra = {"polarisation": scalars["pol_magnitude"], "radians": scalars["pol_angle"]}
    decay = reaction.reduce(vectors["beam"], final, extra).decay
    for ours, theirs in zip(decay.T, angles, strict=False):
        assert np.abs(ours - events.evaluate(theirs, real=True)).max() < 1e-9
    ours = our_intensity(reaction.amplitudes(decay, list(WAVES)), WAVES)
    assert ours == pytest.approx(events.evaluate(intensity(WAVES), real=True), rel=1e-9)


def test_a_weighted_toy_has_laddus_minimum():
    reaction, rng, extra = (
        kaon_pairs(helicity=True),
        np.random.default_rng(1),
        {"polarisation": 0.4, "radians": 0.3},
    )
    decay, names = reaction.generate(np.empty(60_000), rng, extra), list(WAVES)
    psi = reaction.amplitudes(decay, names)
    accepted = rng.random(len(decay)) < 0.6 + 0.3 * decay[:, 0]
    rate = our_intensity(psi, WAVES)
    data = accepted & (rng.random(len(decay)) * rate.max() < rate)
    weights = rng.normal(0.8, 0.2, data.sum())
    samples = (
        [(psi[..., data], weights)],
        [(psi[..., accepted], np.ones(accepted.sum()))],
        [(psi, np.ones(len(decay)))],
    )
    cell = Cell(
        names, [Sector(np.arange(3), 1), Sector(np.arange(3, 5), 1)], *(x.copy for x in samples)
    )
    ours = fit_cell(cell, seed=[1], starts=8, raised_starts=0)

    def events(rows, own):
        origin = Reduced(np.full(rows.sum(), 1.4), rng.uniform(0.1, 1, rows.sum()), decay[rows])
        beam, final = reaction.to_lab(origin, rng, extra)
        vectors = {"beam": beam, "proton": beam + [PROTON, 0, 0, 0] - final.sum(axis=1)}
        vectors |= {"kshort1": final[:, 0].copy(), "kshort2": final[:, 1].copy()}
        scalars = {"pol_magnitude": np.full(len(beam), 0.4), "pol_angle": np.full(len(beam), 0.3)}
        return in_laddu(vectors, scalars, helicity=True, weights=own)

    (observed, _, intensity), simulated = (
        events(data, weights),
        events(accepted, np.full(accepted.sum(), 1 / len(decay)))[0],
    )
    start = {
        f"{part}{i}": 50 * getattr(complex(x), part)
        for i, x in enumerate(WAVES.values())
        for part in ("real", "imag")
    }
    del start["imag0"], start["imag3"]
    free = {key: ld.parameter(key, initial=1.0) for key in start}
    model = ld.Model(
        intensity(
            {
                x: ld.complex(free[f"real{i}"], free.get(f"imag{i}", 0.0))
                for i, x in enumerate(WAVES)
            }
        )
    )
    term = ld.ExtendedNLL(model, data=observed, accepted_mc=simulated)
    theirs = ld.Likelihood([term]).fit(start, config=ld.ganesh.LBFGSBConfig(error_mode="skip"))
    assert ours.status == "ok" and ours.arrays["nll"] == pytest.approx(
        theirs.objective / 2, abs=1e-4
    )
    found = dict(zip(ld.Likelihood([term]).parameter_names, theirs.values, strict=True))
    squares = [found[f"real{i}"] ** 2 + found.get(f"imag{i}", 0) ** 2 for i in range(5)]
    gaps = np.diag(ours.arrays["rho"]).real - squares * ours.arrays["normalisation"]
    assert np.abs(gaps / ours.arrays["intensity_error"]).max() < 0.02


@pytest.mark.parametrize("helicity", [False, True])
def test_the_pion_beam_has_the_textbook_amplitudes_and_an_inverse(helicity):
    reaction = TwoPseudoscalars(("eta", "pi-"), (0.548, PION), PION, 190.0, helicity)
    rng = np.random.default_rng(1)
    origin = Reduced(np.full(50, 1.3), np.full(50, 0.3), reaction.generate(np.empty(50), rng, {}))
    for ours, theirs in zip(
        reaction.reduce(*reaction.to_lab(origin, rng, {}), {}), origin, strict=True
    ):
        assert ours == pytest.approx(theirs, abs=1e-7)
    theta, phi = np.arccos(origin.decay[:, 0]), origin.decay[:, 1]
    y = (4 * np.pi) ** 0.5 * sph_harm_y([[1], [2], [2]], [[1], [2], [0]], theta, phi)
    expected = [2**0.5 * y[0].imag, 2**0.5 * y[1].real, y[2].real]
    assert reaction.amplitudes(origin.decay, ["P1+", "D2-", "D0-"])[:, 0] == pytest.approx(
        np.array(expected)
    )


@pytest.mark.slow
def test_moments_are_the_sums_that_they_claim_to_be():
    reaction, rng = kaon_pairs(helicity=True), np.random.default_rng(1)
    decay, values = (
        reaction.generate(np.empty(400_000), rng, {"polarisation": 0.5}),
        np.array(list(WAVES.values())),
    )
    rate, (cosine, phi, turn, _) = (
        our_intensity(reaction.amplitudes(decay, list(WAVES)), WAVES),
        decay.T,
    )
    moments = reaction.moments(list(WAVES))
    significant = []
    for name in moments:
        kind, L, M = map(int, re.findall(r"\d", name))
        y = sph_harm_y(L, M, np.arccos(cosine), phi) * np.sqrt(4 * np.pi / (2 * L + 1))
        terms = rate * (y.real, 4 * y.real * np.cos(2 * turn), -4 * y.imag * np.sin(2 * turn))[kind]
        ours = (values @ moments[name] @ values.conj()).real
        error = terms.std() / len(terms) ** 0.5
        assert abs(ours - terms.mean()) < 3.5 * error
        significant += [kind] * bool(abs(ours) > 10 * error)
    assert np.bincount(significant, minlength=3).min() >= 3
