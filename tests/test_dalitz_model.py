import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import argand
from argand.analyses.dalitz.build import make_decay, make_model
from argand.analyses.dalitz.detector import make_detectors
from argand.examples.catalogue import write_example
from argand.physics.dalitz.conventions import Conventions, barriers
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.knots import Knots
from argand.physics.dalitz.quadrature import quadrature, resonance_edges
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.flatte import flatte
from argand.simulation.dalitz import generate_events
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.sparse import apply

NAMES = {
    "Kst892": "K*(892)",
    "Kst1680": "K*(1680)",
    "K2st1430": "K2*(1430)",
    "K0st1430": "K0*(1430)",
    "Sbinned": "S",
}
# Model I2 with a Breit-Wigner κ: arXiv:0802.4214, Table 7.
I2BW = {
    "K*(892).mass": 0.8954,
    "K*(892).width": 0.0445,
    "K*(1680).magnitude": 4.45,
    "K*(1680).phase": 43.3,
    "K2*(1430).magnitude": 0.866,
    "K0*(1430)": {
        "pair": [1, 2],
        "mass": 1.4611,
        "width": 0.1779,
        "magnitude": 3.97,
        "phase": 45.1,
    },
    "kappa": {"pair": [1, 2], "mass": 0.888, "width": 0.5504, "magnitude": 5.69, "phase": -149.9},
    "NR.magnitude": 17.1,
    "NR.phase": 1.9,
    "I2.m_min": 1.265,
    "I2.m_max": 1.529,
    "I2.magnitude": 30.3,
    "I2.phase": 86.3,
}
MODELS = {
    "C": ("cleo-c", {}),
    "I2": ("cleo-i2", {}),
    "I2BW": ("cleo-i2", I2BW),
    "QMIPWA": ("cleo-qmipwa", {"S.ends": "flat"}),
    "QMIPWA_linear_edges": ("cleo-qmipwa", {}),
}


def rows_of(path):
    return list(csv.DictReader(x for x in path.read_text().splitlines() if not x.startswith("#")))


def cleo(folder, model, **settings):
    name, changes = MODELS[model]
    changes = {f"components.{key}": value for key, value in changes.items()}
    return argand.load(write_example(name, folder), changes | settings)


def point(row):
    return np.array([[float(row["s"])], [float(row["t"])]])


@pytest.mark.parametrize("name", MODELS)
def test_amplitudes_match_the_reference(tmp_path, reference, name):
    model, x = make_model(cleo(tmp_path, name))
    rows = [row for row in rows_of(reference / "cleo_amplitudes.csv") if row["model"] == name]
    assert len(rows) >= 28
    for row in rows:
        terms = dict(
            zip((t.name for t in model.terms), model.exact(x, point(row))[:, 0], strict=True)
        )
        terms["total"] = sum(terms.values())
        ours = terms[NAMES.get(row["component"], row["component"])]
        assert abs(ours - complex(float(row["re"]), float(row["im"]))) < 1e-8 * abs(terms["total"])


def test_efficiency_and_background_match_the_reference(tmp_path, reference):
    (detector,) = make_detectors(cleo(tmp_path, "C"))
    maps = {"efficiency": detector.efficiency, **detector.backgrounds}
    rows = [row for row in rows_of(reference / "cleo_amplitudes.csv") if row["model"] == "detector"]
    ours = [maps[row["component"]](point(row))[0] for row in rows]
    assert len(rows) == 28 and ours == pytest.approx([float(row["re"]) for row in rows], rel=1e-8)


@pytest.mark.parametrize(
    ("column", "spin", "mass"),
    [
        ("Kst892", 1, 0.896),
        ("Kst1680", 1, 1.717),
        ("K2st1430", 2, 1.4324),
        ("gauss_K0st1430", 0, 1.414),
    ],
)
def test_form_factors_match_table_3(tmp_path, reference, column, spin, mass):
    rows, decay = rows_of(reference / "cleo_table3.csv"), make_decay(cleo(tmp_path, "C"))
    s = np.array([float(row["s_lo"]) + 0.05 for row in rows])
    ours = barriers(decay, (0, 1), spin, s, mass, Conventions(), gaussian=not spin)[0]
    assert ours == pytest.approx([float(row[f"FD_{column}"]) for row in rows], abs=1e-3)


@pytest.mark.parametrize("name", ["C", "I2BW", "I2", "QMIPWA"])
def test_fit_fractions_match_tables_5_and_7(tmp_path, reference, name):
    result = argand.predict(cleo(tmp_path, name))
    ours = (
        100
        * result["fit_fraction_per_combination"]
        * (result["combinations"] if name == "C" else 1)
    )
    for component, value in json.loads((reference / "cleo_fit_fractions.json").read_text())[
        name
    ].items():
        assert float(ours.sel(component=NAMES.get(component, component))) == pytest.approx(
            value, rel=0.02
        )
    assert result["fit_fraction"].sum() + result["interference_fraction"].sum() == pytest.approx(1)


def test_the_qmipwa_model_describes_the_measured_projections(tmp_path, outside):
    analysis, rows = cleo(tmp_path, "QMIPWA"), rows_of(outside("cleoc_projections.csv"))
    (model, x), (detector,) = make_model(analysis), make_detectors(analysis)
    edges = [np.arange(0, 3.2, 0.05)] * 3
    points, area = quadrature(model.decay, edges, 3)
    signal = np.abs(model.exact(x, points).sum(axis=0)) ** 2 * detector.efficiency(points) * area
    background = detector.backgrounds["background"](points) * area
    weights = 0.98917 * signal / signal.sum() + 0.01083 * background / background.sum()
    for variable, pair in (("m2_Kpi", (0, 1)), ("m2_pipi", (1, 2))):
        keys = "lo", "hi", "density", "error"
        low, high, data, error = np.array(
            [[float(r[k]) for k in keys] for r in rows if r["variable"] == variable]
        ).T
        s = model.decay.square(points, pair)[:, None]
        density = weights @ ((s >= low) & (s < high)) / (high - low)
        chi2 = np.linalg.lstsq(np.array([density / error, 1 / error]).T, data / error)[1][0]
        print(variable, len(data), "bins, chi2 =", chi2)
        assert chi2 < 110


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("C", {"reaction.normalisation": "unit", "reaction.frame": "resonance"}),
        ("I2", {"background.signal_fraction": {"start": 0.9, "constraint": [0.95, 0.1]}}),
        *(
            ("QMIPWA", {"components.S.interpolation": x})
            for x in ("magnitude_phase", "spline", "steps")
        ),
    ],
)
def test_the_tabulated_likelihood_and_its_gradient_are_right(tmp_path, name, settings):
    analysis, rng = cleo(tmp_path, name, **settings), np.random.default_rng(1)
    (model, x), (detector,) = make_model(analysis), make_detectors(analysis)
    points = generate_events(model, x, detector, 2000, rng)
    exact = model.exact(x, points).sum(axis=0)
    tabulated = apply(model.matrix(points), model.table(model.tabulate(x)))
    assert np.abs(tabulated - exact).max() < 1e-4 * np.abs(exact).mean()
    likelihood = DalitzLikelihood(model, [Sample(detector, points, np.ones(2000))])
    x, free = likelihood.parameters.start, likelihood.parameters.free
    steps = 1e-6 * np.eye(len(x))[free]
    numerical = [(likelihood(x + h)[0] - likelihood(x - h)[0]) / 2e-6 for h in steps]
    assert likelihood(x)[1][free] == pytest.approx(numerical, rel=1e-5, abs=1e-4)
    scores = likelihood.scores(x).sum(axis=0) - likelihood.parameters.penalty(x)[1]
    assert -scores[free] == pytest.approx(numerical, rel=1e-5, abs=1e-4)
    finer = replace(likelihood, model=replace(model, order=8))
    assert finer(x)[0] == pytest.approx(likelihood(x)[0], abs=2000 * 1e-4)


def test_a_narrow_peak_has_the_same_integral_in_every_pair():
    decay = Decay(5.279, (0.494,) * 3, ("a", "b", "c"))
    edges = resonance_edges(1.02, 0.004, 22.0)
    points, area = quadrature(decay, [edges] * 3)
    peaks = [
        area @ (1 / ((decay.square(points, pair) - 1.02**2) ** 2 + 0.004**2))
        for pair in ((0, 1), (0, 2), (1, 2))
    ]
    assert peaks == pytest.approx([peaks[0]] * 3, rel=5e-4)


def test_the_plot_has_its_known_area_and_symmetries(tmp_path):
    decay = make_decay(cleo(tmp_path, "C"))
    assert quadrature(decay, [np.empty(0)] * 3)[1].sum() == pytest.approx(3.19895, abs=1e-5)
    assert decay.combinations((0, 1)) == [(0, 1), (0, 2)] and decay.combinations((1, 2)) == [(1, 2)]
    assert len(replace(decay, names=("pi0",) * 3).combinations((0, 1))) == 3


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("real_imag", [-0.5, 0.75, 2.5]),
        ("steps", [0, 1, 4]),
        ("spline", [-0.25, 0.5859375, 2.3125]),
    ],
)
def test_interpolation_rules(rule, expected):
    knots = Knots(np.array([1.0, 2.0, 3.0]), rule)
    at = np.array([0.5, 1.75, 2.5 + 1e-12])
    assert knots.weights(at) @ [0, 1, 4] == pytest.approx(expected)


def test_a_flatte_is_unitary_below_its_second_threshold():
    m, channel = np.linspace(0.7, 1.4, 9), Channel((0.494, 0.140), 0, 1.5)
    amplitude = flatte(m, channel, mass=1.47, g=0.55, g2=0.23, m2a=0.494, m2b=0.958)
    rho = np.sqrt((1 - (0.634 / m) ** 2) * (1 - (0.354 / m) ** 2))
    assert np.abs(1 + 2j * 0.55**2 * rho * amplitude) == pytest.approx(1)
