"""Variants of an analysis, and the shifts that they give."""

import csv
import tomllib

import numpy as np
import pytest
from support import rough_toy
from support.commands import SERIAL
from support.dalitz_fits import FLAT, WAVE
from support.results import require_valid_hepdata, stored_group

import argand
from argand.config.load import from_content

VARIANTS = """
[variants.centres]
stage2.bin_average = false

[variants."<b>narrow</b> & 100%"]
"stage2.resonances.a1(1260).width" = 0.25

[variants.no-flat]
stage1.waves = ["1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D", "2++ 1+ f2(1270) pi P"]
remove = ["stage1.thresholds"]
"""


@pytest.mark.slow
def test_variants_reuse_stage1_and_end_in_the_report_and_the_exports(toy, command):
    toy.write_text(toy.read_text() + VARIANTS)
    code, text = command("run", toy, *SERIAL)
    assert code == 0 and "envelope" in text
    assert len(list(toy.parent.glob("results-variants/*/stage1"))) == 1
    table = stored_group(toy, "systematics").sel(parameter="a1(1260).width")
    shifts = table["shift"].values
    assert shifts[1] == pytest.approx(0.25 - table["value"].item())
    assert table["envelope_low"] == shifts.min() and table["mean"] == pytest.approx(shifts.mean())
    assert table["quadrature"] == pytest.approx(np.linalg.norm(shifts)) and table[
        "rms"
    ] == pytest.approx(shifts.std())

    page = (toy.parent / "results-report" / "index.html").read_text()
    assert "&lt;b&gt;narrow" in page and "<b>" not in page and "http" not in page.split("base64")[0]
    assert "simulated" in page and (toy.parent / "results-report" / "fit_quality.pdf").exists()
    assert command("export", toy)[0] == 0
    folder = toy.parent / "results-export"
    require_valid_hepdata(folder)
    assert (
        r"\textless{}b\textgreater{}narrow"
        in (folder / "latex" / "systematic_shifts.tex").read_text()
    )
    rows = csv.DictReader((folder / "csv" / "stage2_parameters.csv").read_text().splitlines())
    assert [float(row["value"]) for row in rows] == stored_group(toy, "stage2")[
        "value"
    ].values.tolist()


def test_failed_and_incomparable_variants_stay_out_of_the_totals(toy, command):
    key = 'stage2.waves."2++ 1+ rho(770) pi D".range'
    toy.write_text(
        toy.read_text() + f"[variants]\nnarrow.{key} = [1.25, 1.4]\nempty.{key} = [2, 3]"
    )
    code, text = command("variants", toy, *SERIAL)
    assert code == 1 and "empty: stage2.waves" in text and "not compared" in text
    shifts = stored_group(toy, "systematics")["shift"]
    assert (
        shifts.sel(variant="empty").isnull().all()
        and shifts.sel(variant="narrow")[:4].notnull().all()
    )
    assert shifts.sel(parameter=stored_group(toy, "stage2")["ratio"].values).isnull().all()


def test_a_bad_variant_is_named_before_any_fit(toy, command):
    code, text = command("check", toy, "--set", "variants.x.stage2.strats=3", *SERIAL)
    assert code == 2 and "variants.x: stage2.strats: unknown key" in text


@pytest.mark.slow
def test_a_coherence_phase_that_crosses_180_degrees_moves_by_little(tmp_path):
    """A fixed phase is set so that the modes are 179° apart, and a variant adds 2°."""
    rng = np.random.default_rng(1)
    path = rough_toy.write_analysis(tmp_path, np.empty((2, 0)))
    content, modes = tomllib.loads(path.read_text()), {}
    for name, turn in (("a", 0), ("b", 179)):
        s, t = rough_toy.signal(rng, 300, FLAT, {})
        np.savez(tmp_path / name, m12_sq=s, m13_sq=t)
        modes[name] = {"K": {"magnitude": 1, "phase": turn}}
    del content["events"], content["components"]["K"]["re"], content["components"]["K"]["im"]
    content["components"] = {"K": content["components"]["K"] | {"real": {"start": 0.9}}}
    content["components"]["NR"] = {"shape": "constant"}
    modes["a"]["NR"] = {"magnitude": {"start": 0.5}, "phase": {"start": -30}}
    modes["b"]["NR"] = {"magnitude": 1e-3, "phase": 0}
    content |= {"modes": modes, "samples": {x: {"data": f"{x}.npz", "mode": x} for x in modes}}
    content["coherence"] = {"modes": ["a", "b"]}
    start = argand.fit_waves(from_content(content, path))["coherence"].sel(quantity="model_phase")
    modes["b"]["K"]["phase"] = turn = 179 + (179 - start.item())
    content["variants"] = {"v": {"modes": {"b": {"K": {"phase": turn + 2}}}}}
    shifts = argand.fit_variants(from_content(content, path)).sel(parameter="coherence.model_phase")
    assert shifts["value"] == pytest.approx(179, abs=0.5)
    assert shifts["shift"].item() == pytest.approx(2, abs=0.1)


@pytest.mark.slow
def test_a_variant_is_not_compared_at_knots_that_it_moves(dalitz_toy):
    wave = WAVE | {"interpolation": "real_imag", "start": [[0.1, 0]] * 4}
    settings = {"components.NR": wave, "variants.a.components.NR.knots": [0.5, 3.0, 9.0, 25.0]}
    shifts = argand.fit_variants(argand.load(dalitz_toy, settings))
    known = np.isfinite(shifts["shift"].sel(parameter=[f"NR.im[{i}]" for i in range(4)]))
    assert known.values.tolist() == [[True, False, True, True]]
    assert "Knots that have moved" in str(shifts.attrs["warnings"])
