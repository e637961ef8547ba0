"""Bootstrap, variants, profiles, the report, exports and the HEPData reader."""

import csv
import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml
from test_binned_run import SERIAL, TRUTH, group

import argand
from argand.examples.catalogue import write_example
from argand.stage2_resfit.spectra import fit_slopes

VARIANTS = """
[variants.centres]
stage2.bin_average = false

[variants."<b>narrow</b> & 100%"]
"stage2.resonances.a1(1260).width" = 0.25

[variants.no-flat]
stage1.waves = ["1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D", "2++ 1+ f2(1270) pi P"]
remove = ["stage1.thresholds"]
"""


def require_valid_hepdata(folder):
    validator = Path(sys.executable).with_name("hepdata-validate")
    result = subprocess.run([validator, "-d", folder / "hepdata"], capture_output=True, text=True)
    assert result.returncode == 0 and "is valid" in result.stdout, result.stdout


def test_the_bootstrap_confirms_the_errors_and_resumes(toy, client):
    analysis = argand.load(toy, {"bootstrap.replicas": 20})
    first = argand.bootstrap(analysis, client=client)
    stamps = {path: path.stat().st_mtime_ns for path in analysis.cache.glob("bootstrap/**/*.npy")}
    more = argand.bootstrap(argand.load(toy, {"bootstrap.replicas": 60}), client=client)
    assert len(stamps) == 40 and all(path.stat().st_mtime_ns == x for path, x in stamps.items())
    assert (more["replica_value"][:20] == first["replica_value"]).all() and more["status"] == "ok"
    shapes = more.sel(parameter=list(TRUTH))
    assert shapes["error"].values == pytest.approx(shapes["fit_error"].values, rel=0.3)
    ratio = (more["intensity_error"] / group(toy)["intensity_error"]).values[..., :2]
    assert ratio.mean() == pytest.approx(1, abs=0.1)


def test_variants_reuse_stage1_and_end_in_the_report_and_the_exports(toy, command):
    toy.write_text(toy.read_text() + VARIANTS)
    code, text = command("run", toy, *SERIAL)
    assert code == 0 and "envelope" in text
    assert len(list(toy.parent.glob("results-variants/*/stage1"))) == 1
    table = group(toy, "systematics").sel(parameter="a1(1260).width")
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
    assert [float(row["value"]) for row in rows] == group(toy, "stage2")["value"].values.tolist()


def test_failed_and_incomparable_variants_stay_out_of_the_totals(toy, command):
    key = 'stage2.waves."2++ 1+ rho(770) pi D".range'
    toy.write_text(
        toy.read_text() + f"[variants]\nnarrow.{key} = [1.25, 1.4]\nempty.{key} = [2, 3]"
    )
    code, text = command("variants", toy, *SERIAL)
    assert code == 1 and "empty: stage2.waves" in text and "not compared" in text
    shifts = group(toy, "systematics")["shift"]
    assert (
        shifts.sel(variant="empty").isnull().all()
        and shifts.sel(variant="narrow")[:4].notnull().all()
    )
    assert shifts.sel(parameter=group(toy, "stage2")["ratio"].values).isnull().all()


def test_yields_include_the_bins_of_failed_cells(toy):
    waves, whole = group(toy), group(toy, "stage2")
    waves["status"].values[0, 4] = "not_converged"
    fit = argand.fit_resonances(argand.load(toy), waves)
    assert fit["term_yield"].values == pytest.approx(whole["term_yield"].values, rel=0.08)


def test_a_bad_variant_is_named_before_any_fit(toy, command):
    code, text = command("check", toy, "--set", "variants.x.stage2.strats=3", *SERIAL)
    assert code == 2 and "variants.x: stage2.strats: unknown key" in text


def test_minos_finds_the_crossings_of_the_profile(toy):
    analysis = argand.load(toy)
    found = argand.profile(analysis, "a2(1320).width", points=5)
    assert [-float(found["lower"]), float(found["upper"])] == pytest.approx(
        [float(found["error"])] * 2, rel=0.1
    )
    fixed = {"stage2.resonances.a2(1320).width": float(found["value"] + found["upper"])}
    nominal = float(group(toy, "stage2")["chi2"])
    assert float(argand.fit_resonances(argand.load(toy, fixed))["chi2"]) - nominal == pytest.approx(
        1, abs=0.02
    )
    with pytest.raises(argand.ConfigError, match="no interval"):
        argand.profile(
            argand.load(toy, {"stage2.chi2": "lambda", "stage2.resamples": 10}), "a2(1320).width"
        )


def test_lambda_errors_are_resampled_and_cover_the_truth(toy):
    fit = argand.fit_resonances(argand.load(toy, {"stage2.chi2": "lambda"})).sel(
        parameter=list(TRUTH)
    )
    assert fit.attrs["error_method"] == "resampling"
    assert (abs(fit["value"] - list(TRUTH.values())) < 3.5 * fit["error"]).all()


def test_weighted_monte_carlo_describes_the_data(toy):
    waves = group(toy)
    with np.load(toy.parent / "accepted.npz") as file:
        weights = argand.event_weights(argand.load(toy), waves, file["beam"], file["final"])
    assert weights.sum() == pytest.approx(waves["data_events"].values.sum(), rel=1e-4)
    data, data_variance, model, model_variance = waves["histogram"].sum(["tprime", "mass"]).values
    assert model.sum(axis=1) == pytest.approx(2 * weights.sum())
    assert 0.5 < np.mean((data - model) ** 2 / (data_variance + model_variance + 1e-9)) < 1.4


def test_a_background_sample_is_subtracted(toy):
    with np.load(toy.parent / "data.npz") as data, np.load(toy.parent / "accepted.npz") as mc:
        np.savez(
            toy.parent / "mixed.npz", **{k: np.concatenate([data[k], mc[k][::40]]) for k in data}
        )
        np.savez(
            toy.parent / "sidebands.npz",
            **{k: np.concatenate([mc[k][::40]] * 2) for k in data},
            weight=np.full(2 * len(mc["beam"][::40]), 0.5),
        )
    settings = {
        "output": "mixed.zarr",
        "events.data": "mixed.npz",
        "events.background": "sidebands.npz",
    }
    waves, plain = argand.fit_waves(argand.load(toy, settings)), group(toy)
    shifts = np.einsum("tmaa->tma", (waves["rho"] - plain["rho"]).values).real
    assert (waves["status"] == "ok").all() and (
        abs(shifts) <= waves["intensity_error"] + 0.01
    ).all()


def test_slopes_of_exact_spectra():
    bins = np.array([[0.1, 0.2], [0.2, 0.4], [0.4, 1.0]])
    counts = np.array([-np.diff(np.exp(-7 * bins)), -np.diff((1 + 9 * bins) * np.exp(-9 * bins))])[
        ..., 0
    ]
    assert fit_slopes(counts, 1 / counts, bins, np.array([0, 1])) == pytest.approx([7, 9])


def test_a_hepdata_record_gives_the_fit_of_the_store_that_it_was_built_from(toy):
    waves = group(toy).isel(
        wave=[0, 1, 3], parameter=[0, 1, 2, 3, 6, 7], parameter_b=[0, 1, 2, 3, 6, 7]
    )
    latex = (
        r"1^{++}0^{+} \rho(770) \pi S",
        r"2^{++}1^{+} \rho(770) \pi D",
        r"2^{++}1^{+} f_{2}(1270) \pi P",
    )
    names = [f"{part}(AMP(${x}$)) [SQRT(NUM EVENTS)]" for x in latex for part in ("RE", "IM")]
    limits = {"lower": "0.100 GeV**2", "upper": "0.500 GeV**2"}
    table = {
        "headers": [{"name": name} for name in ["M [GeV]", *names]],
        "qualifiers": {
            f"$t'$ bin {k} limit": [{"group": 0, "colspan": 6, "value": x}]
            for k, x in limits.items()
        },
        "values": [
            {
                "x": [{"value": f"{m:.2f}"}],
                "y": [{"group": g, "value": str(x)} for g, x in enumerate(row.ravel().view(float))],
            }
            for m, row in zip(waves["mass"].values, waves["amplitude"].values[0], strict=True)
        ],
    }
    (record := toy.parent / "record").mkdir()
    (record / "amplitudes.json").write_text(json.dumps(table))
    analysis = argand.load(toy, {"stage2.input": "record", "output": "record.zarr"})
    with pytest.raises(argand.DataError, match="covariance_matrices.tar.gz"):
        argand.fit_resonances(analysis)
    with tarfile.open(record / "covariance_matrices.tar.gz", "w:gz") as archive:
        for m, matrix in zip(waves["mass"].values, waves["covariance"].values[0], strict=True):
            text = yaml.dump(
                {
                    "dependent_variables": [
                        {"values": [{"value": x} for x in matrix.ravel().tolist()]}
                    ]
                }
            ).encode()
            member = tarfile.TarInfo(
                f"covariance_matrices/covariance_matrix__m_{m:.2f}__t_0.100_to_0.500.yaml"
            )
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    fit = argand.fit_resonances(analysis)
    xr.testing.assert_allclose(
        fit[["chi2", "error"]], group(toy, "stage2")[["chi2", "error"]], rtol=1e-3
    )


def test_every_study_runs_on_a_dalitz_fit(tmp_path, command):
    path = write_example("cleo-qmipwa", tmp_path)
    changes = {
        "events = 140_793": "events = 30_000",
        "starts = 8": "starts = 1",
        "count = 26": "count = 9",
        '"magnitude_phase"': '"spline"',
        "starts = 20": "starts = 3",
    }
    text = (
        path.read_text()
        + "\n[bootstrap]\nreplicas = 20\n\n[variants.radius]\nreaction.parent_radius = 4\n"
    )
    for old, new in changes.items():
        text = text.replace(old, new)
    path.write_text(text)
    assert command("run", path, *SERIAL)[0] == 0
    spread = group(path, "bootstrap").sel(parameter=["kappa.imag", "K*(892).fit_fraction"])
    assert spread["error"].values == pytest.approx(spread["fit_error"].values, rel=0.6)
    assert 0 < abs(group(path, "systematics")["shift"].sel(parameter="kappa.real").item()) < 0.1
    found = argand.profile(argand.load(path), "K2*(1430).magnitude", points=3)
    assert float(found["upper"] - found["lower"]) == pytest.approx(
        2 * float(found["error"]), rel=0.15
    )
    require_valid_hepdata(argand.export(argand.load(path)))
