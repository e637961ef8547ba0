"""CLEO-c's models of D⁺ → K⁻π⁺π⁺, against the paper and against another program."""

import csv
import json

import numpy as np
import pytest
from support.examples import MODELS, cleo

import argand
from argand.analyses.dalitz.build import make_decay, make_model
from argand.analyses.dalitz.detector import make_detectors
from argand.physics.dalitz.conventions import Conventions, barriers
from argand.physics.dalitz.quadrature import quadrature

NAMES = {
    "Kst892": "K*(892)",
    "Kst1680": "K*(1680)",
    "K2st1430": "K2*(1430)",
    "K0st1430": "K0*(1430)",
    "Sbinned": "S",
}


def rows_of(path):
    return list(csv.DictReader(x for x in path.read_text().splitlines() if not x.startswith("#")))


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
