"""Two pseudoscalars, ambiguities, several samples, and the user's own reaction."""

import re
import shutil
from itertools import product
from pathlib import Path

import laddu as ld
import numpy as np
import pytest
from pyarrow import parquet
from scipy.special import sph_harm_y
from test_dalitz_run import SERIAL, pulls

import argand
from argand.analyses.binned.reactions import extra_sources, make_reaction
from argand.cli import execute
from argand.config.sources import event_files
from argand.datasets.events import read_events
from argand.datasets.formats.request import Particles
from argand.examples.catalogue import write_example
from argand.physics.kinematics import PION, PROTON
from argand.physics.reaction import Reduced
from argand.physics.two_pseudoscalars import TwoPseudoscalars
from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell

KAON = 0.497614
TRUTH = {
    "a0(980).mass": 0.98,
    "a0(980).width": 0.075,
    "a2(1320).mass": 1.318,
    "a2(1320).width": 0.107,
}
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


def test_all_barrelet_solutions_are_reported():
    """The amplitude is a cubic in cos θ. Conjugating any of its roots keeps the intensity."""
    reaction, rng = (
        TwoPseudoscalars(("eta", "pi-"), (0.548, PION), PION, 190.0),
        np.random.default_rng(2),
    )
    waves, decay = ["S0-", "P0-", "D0-", "F0-"], reaction.generate(np.empty(200_000), rng, {})
    psi = reaction.amplitudes(decay, waves)
    rate = np.abs(np.polyval(np.poly([0.6 + 0.3j, -0.1 - 0.25j, -0.7 + 0.35j]), decay[:, 0])) ** 2
    data = psi[..., rng.random(len(rate)) * rate.max() < rate]
    samples = ([(x, np.ones(x.shape[-1]))].copy for x in (data, psi, psi))
    moments = np.array(list(reaction.moments(waves).values()))
    fit = fit_cell(
        Cell(waves, [Sector(np.arange(4), 1)], *samples, moments=moments),
        seed=[1],
        starts=4,
        raised_starts=0,
    )
    scale = np.sqrt((2 * np.arange(4) + 1) / fit.arrays["normalisation"])
    roots = [
        np.polynomial.legendre.legroots(scale * t[:, 0]) for t in fit.arrays["solution_amplitude"]
    ]
    roots = np.array([x[np.argsort(x.real)] for x in roots])
    assert fit.status == "ok" and fit.arrays["solutions"] == 8
    assert set(map(tuple, np.sign(roots.imag))) == set(product([-1, 1], repeat=3))
    assert (
        np.abs(
            roots.real + 1j * np.abs(roots.imag) - [-0.7 + 0.35j, -0.1 + 0.25j, 0.6 + 0.3j]
        ).max()
        < 0.05
    )
    gaps = (fit.arrays["free_moment"] - fit.arrays["moment_value"]) / fit.arrays["moment_error"]
    assert np.abs(gaps).max() < 0.2


def test_more_amplitudes_than_moments_are_a_flat_direction():
    reaction, rng = (
        TwoPseudoscalars(("eta", "pi-"), (0.548, PION), PION, 190.0),
        np.random.default_rng(2),
    )
    psi = reaction.amplitudes(reaction.generate(np.empty(20_000), rng, {}), ["S0-", "P0-", "flat"])
    rate = np.abs(psi[0, 0] + (0.3 + 0.5j) * psi[1, 0]) ** 2 + 1
    samples = (
        [(x, np.ones(x.shape[-1]))].copy
        for x in (psi[..., rng.random(20_000) * 6 < rate], psi, psi)
    )
    cell = Cell(
        ["S0-", "P0-", "flat"], [Sector(np.arange(2), 1), Sector(np.array([2]), 1)], *samples
    )
    assert fit_cell(cell, seed=[1], starts=4, raised_starts=0).status == "flat_direction"


@pytest.fixture(scope="module")
def finished_eta_pi(tmp_path_factory, client):
    path = write_example("eta-pi", tmp_path_factory.mktemp("eta-pi"))
    assert execute(["run", str(path), "--scheduler", client.scheduler.address]) == 0
    return path.parent


@pytest.fixture
def eta_pi(finished_eta_pi, tmp_path):
    return shutil.copytree(finished_eta_pi, tmp_path / "fit") / "analysis.toml"


def test_eta_pi_recovers_both_resonances(eta_pi):
    results = argand.open(eta_pi.with_name("results.zarr"))
    waves, fit = results["stage1"].to_dataset(), results["stage2"].to_dataset()
    assert fit.attrs["chi2_form"] == "moments" and np.abs(pulls(fit, TRUTH)).max() < 3
    assert 0.85 < fit["chi2"] / fit["ndf"] < 1.15 and set(waves["solutions"].values.ravel()) == {
        2,
        4,
    }
    assert float(waves["luminosity"].sel(sample="parallel").mean()) == pytest.approx(0.5, abs=0.01)
    with (
        np.load(eta_pi.with_name("accepted-45.npz")) as file,
        np.load(eta_pi.with_name("data-45.npz")) as data,
    ):
        everywhere = waves.assign(status=waves["status"].where(False, "ok"))
        weights = argand.event_weights(
            argand.load(eta_pi), everywhere, file["beam"], file["final"], sample="diagonal"
        )
        assert weights.sum() == pytest.approx(len(data["beam"]), rel=1e-3)


def test_ambiguous_amplitudes_reach_stage_2_only_on_request(eta_pi, command):
    code, text = command("stage2", eta_pi, "--set", "stage2.chi2=covariance", *SERIAL)
    assert code == 2 and "several equal solutions" in text
    results = argand.open(eta_pi.with_name("results.zarr"))
    waves = results["stage1"].to_dataset()
    nearest = argand.select_branch(waves, fit=results["stage2"])
    branches = [argand.select_branch(waves, conjugate=x) for x in ([], ["positive"])]
    pair, peak = {"wave": "D2+", "wave_b": "D1+"}, {"mass": slice(1.2, 1.45)}
    signs = [np.sign(x["rho"].sel(pair | peak).values.imag).mean() for x in (nearest, *branches)]
    assert abs(signs[0]) == 1 and sorted(signs[1:]) == [-1, 1]
    settings = {"stage2.branch": "continuous", "stage2.starts": 2}
    fit = argand.fit_resonances(argand.load(eta_pi, settings))
    assert fit.attrs["chi2_form"] == "covariance" and "one branch" in " ".join(
        fit.attrs["warnings"]
    )


def test_every_form_of_polarisation_gives_the_same_decays(outside, tmp_path):
    columns = {"degree": "pol_magnitude", "radians": "pol_angle"}
    decays = []
    for name, polarisation in (("data_f64.root", columns), ("data_amptools_pol.root", "beam")):
        data = {"path": str(outside(f"laddu_{name}"))} | (
            {"columns": {"final": ["kshort1", "kshort2"]}} if polarisation == columns else {}
        )
        settings = {
            "samples": {},
            "events.data": data,
            "reaction.polarisation": polarisation,
            "reaction.final_state": ["K(S)0"] * 2,
        }
        analysis = argand.load(write_example("eta-pi", tmp_path), settings)
        reaction, (file,) = (
            make_reaction(analysis),
            event_files(analysis, "data", extra_sources(analysis, "")),
        )
        events = next(read_events(file, Particles(reaction.names, reaction.masses, 0.0)))
        decays.append(reaction.reduce(events.beam, events.final, events.extra).decay)
    assert decays[0] == pytest.approx(decays[1], abs=1e-5) and decays[0][:, 3].min() > 0.3


@pytest.fixture
def k_pi(tmp_path):
    """The manual's plugin and config, with events from formulas that share nothing with argand."""
    text = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
    plugin, config, precomputed = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
    assert plugin.count("\n") < 60
    (tmp_path / "k_pi.py").write_text(plugin)
    (tmp_path / "analysis.toml").write_text(config)
    rng = np.random.default_rng(1)
    m, cosine = rng.uniform(0.75, 1.05, 400_000), rng.uniform(-1, 1, 400_000)
    q = np.sqrt((m**2 - 0.633247**2) * (m**2 - 0.354107**2)) / (2 * m)
    wave = q / np.hypot(q, 0.1973) * 0.896 * 0.05 / (0.896**2 - m**2 - 0.896j * 0.05)
    rate, seen = (
        q * np.abs(0.3 * np.exp(0.7j) + 3**0.5 * wave * cosine) ** 2,
        rng.random(len(m)) < 0.6 + 0.3 * cosine,
    )
    half = np.arange(len(m)) < 100_000
    for name, rows in {
        "data": ~half & seen & (rng.random(len(m)) * rate.max() < rate),
        "accepted": half & seen,
        "generated": half,
    }.items():
        np.savetxt(
            tmp_path / f"{name}.csv", np.c_[m, cosine][rows], "%.8f", ",", header="mass,cos_theta"
        )
        np.savez(
            tmp_path / f"{name}.npz", mass=m[rows], amplitudes=np.c_[0 * m + 1j, 1j * cosine][rows]
        )
    arrays = config.replace('[reaction]\ntype = "KPi"\n', precomputed).replace(".csv", ".npz")
    (tmp_path / "arrays.toml").write_text(f'output = "arrays.zarr"\n{arrays}')
    return tmp_path / "analysis.toml"


def test_the_manuals_plugin_runs_on_dask(k_pi, client, command):
    on_dask = "--scheduler", client.scheduler.address
    assert command("run", k_pi, *on_dask)[0] == 0
    fit = argand.fit_resonances(argand.load(k_pi))
    assert np.abs(pulls(fit, {"K*(892).mass": 0.896, "K*(892).width": 0.05})).max() < 3
    assert fit["chi2"] < 1.5 * fit["ndf"]
    branches = ({"stage2.branch": "continuous", "stage2.conjugate": x} for x in ([], ["all"]))
    best = min(
        (argand.fit_resonances(argand.load(k_pi, x)) for x in branches), key=lambda x: x["chi2"]
    )
    assert np.abs(pulls(best, {"K*(892).mass": 0.896, "K*(892).width": 0.05})).max() < 4
    arrays = argand.load(k_pi.with_name("arrays.toml"))
    same = argand.fit_resonances(arrays, argand.fit_waves(arrays, client=client), client=client)
    assert np.abs((same["value"] - fit["value"]) / fit["error"]).values[:2].max() < 0.05
    spread = argand.bootstrap(argand.load(k_pi, {"bootstrap.replicas": 20}), client=client)
    assert (spread["error"] / spread["fit_error"]).values[:2] == pytest.approx(1, abs=0.45)

    plugin = k_pi.with_name("k_pi.py")  # a changed shape reruns stage 2 alone, on the same workers
    plugin.write_text(plugin.read_text().replace("1j * mass * width", "2j * mass * width"))
    code, text = command("run", k_pi, *on_dask)
    assert code == 0 and "Stage 1: cells" not in text
    assert argand.fit_resonances(argand.load(k_pi))["value"].values[1] == pytest.approx(
        fit["value"].values[1] / 2, rel=1e-3
    )
    plugin.write_text(plugin.read_text().replace('0.0, events["cos', '0.0, -events["cos'))
    assert "made with another plugins" in command("run", k_pi, *on_dask)[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import argand", "import argand(", "SyntaxError"),
        ('events["mass"]', 'events["m"]', "line 16: KeyError"),
        ("class KPi", "class Kpi", 'Did you mean "Kpi"'),
        ("def channel", "def channels", "needs the method channel"),
        ("m**2 - 1j", "n**2 - 1j", "NameError"),
        ('"mass", "cos_theta"]', '"mass", "cosine"]', 'no column "cosine"'),
    ],
)
def test_a_fault_in_a_plugin_is_named(k_pi, command, old, new, message):
    plugin = k_pi.with_name("k_pi.py")
    plugin.write_text(plugin.read_text().replace(old, new))
    code, text = command("check", k_pi, *SERIAL)
    assert code == 2 and message in text
