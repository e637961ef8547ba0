import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import argand
from argand.datasets.store import write_cell
from argand.simulation.unweighting import thin

SERIAL = "--workers", 0
TRUTH = {
    "a1(1260).mass": 1.25,
    "a1(1260).width": 0.3,
    "a2(1320).mass": 1.318,
    "a2(1320).width": 0.107,
}


def group(config, name="stage1"):
    return xr.open_zarr(config.parent / "results.zarr", group=name, consolidated=False).load()


def edit_events(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **change(arrays))


def without_masses(low, high, spare=0):
    def change(arrays):
        mass = np.sqrt(arrays["final"].sum(axis=1) ** 2 @ [1, -1, -1, -1])
        dropped = np.flatnonzero((mass > low - 1e-6) & (mass < high + 1e-6))[spare:]
        return {name: np.delete(x, dropped, axis=0) for name, x in arrays.items()}

    return change


def test_both_stages_recover_the_truth(toy, command):
    fit = group(toy, "stage2").sel(parameter=list(TRUTH))
    assert (abs(fit["value"] - list(TRUTH.values())) < 3.5 * fit["error"]).all()
    assert (fit["error"] < 0.02).all() and fit["chi2"] < 2 * fit["ndf"]
    code, text = command("run", toy, *SERIAL)
    assert code == 0 and re.search(r"a2\(1320\).mass +1.31\d+ +0.00\d+ +1.318", text)
    assert (toy.parent / "results-report" / "spin_density_t1.png").stat().st_size > 10_000


def test_the_store_opens_without_argand(toy):
    waves = group(toy)
    assert waves["rho"].dims == ("tprime", "mass", "wave", "wave_b")
    assert waves["rho"].encoding["chunks"] == (1, 1, 4, 4)
    assert np.einsum("tmaa->tma", waves["integral"]) == pytest.approx(1)
    expected = (waves["rho"] * waves["accepted_integral"]).sum(["wave", "wave_b"])
    assert expected.values == pytest.approx(waves["data_events"].values, rel=1e-4)
    off = waves.sel(wave="2++ 1+ f2(1270) pi P", mass=1.18)
    assert not off["active"] and not off["rho"].any()
    assert waves.attrs["config"]["seed"] == 3 and waves.attrs["versions"]["zarr"]


def test_a_rerun_fits_only_the_missing_cell_and_gets_the_same(toy, command):
    before, store = group(toy), toy.parent / "results.zarr"
    write_cell(store, "stage1", (0, 4), {"status": "pending", "rho": np.zeros((4, 4))})
    assert "9 ok, 1 pending" in command("status", toy)[1]
    assert "not fitted yet" in command("stage2", toy, *SERIAL)[1]
    stamps = {path: path.stat().st_mtime_ns for path in (store / "stage1" / "rho").glob("c.*")}
    assert command("stage1", toy, *SERIAL)[0] == 0
    assert [p.name for p, stamp in stamps.items() if p.stat().st_mtime_ns != stamp] == ["c.0.4.0.0"]
    xr.testing.assert_equal(group(toy), before)


def test_changed_inputs_never_mix_with_stored_cells(toy, command):
    before = group(toy)
    code, text = command("stage1", toy, "--set", "stage1.rank=2", *SERIAL)
    assert code == 2 and "stage1.rank" in text and "--overwrite" in text
    edit_events(toy.parent / "data.npz", without_masses(1.3, 1.31))
    for step in ("stage1", "stage2"):
        code, text = command(step, toy, *SERIAL)
        assert code == 2 and "events.data" in text
    assert "will not replace" in command("simulate", toy, "--overwrite", *SERIAL)[1]
    xr.testing.assert_equal(group(toy), before)


def test_a_changed_model_keeps_stage1_and_the_earlier_fit(toy, command):
    before = group(toy, "stage2")
    assert (
        command("stage2", toy, "--set", 'stage2.resonances."a1(1260)".width=0.3', *SERIAL)[0] == 0
    )
    assert group(toy, "stage2")["error"].sel(parameter="a1(1260).width") == 0
    assert len(argand.open(toy.parent / "results.zarr").children) == 3
    xr.testing.assert_equal(argand.fit_resonances(argand.load(toy)), before)


def test_bad_cells_are_named_and_do_not_stop_the_others(toy, command):
    edit_events(toy.parent / "accepted.npz", without_masses(1.12, 1.16))
    edit_events(toy.parent / "data.npz", without_masses(1.48, 1.52, spare=3))
    for step in (["check"], ["stage1", "--overwrite"]):
        code, text = command(*step, toy, *SERIAL)
        assert code == 1
        assert re.search("m = 1.14 GeV.*no_monte_carlo", text) and re.search(
            "m = 1.5 GeV.*3 events", text
        )
    waves = group(toy)
    assert (waves["status"] == "ok").sum() == 8 and waves["rho"].isel(mass=0).isnull().all()
    code, text = command("stage2", toy, *SERIAL)
    assert code == 0 and "2 cells of stage 1 failed" in text


def test_lost_generated_events_fail_their_cell_and_retire_the_old_fit(toy, command):
    edit_events(toy.parent / "generated.npz", without_masses(1.12, 1.16, spare=500))
    code, text = command("stage1", toy, "--overwrite", *SERIAL)
    assert code == 1 and "acceptance_above_one" in text
    assert "Stage 2: nothing is stored" in command("status", toy)[1]


def test_a_damaged_chunk_is_noticed_and_refitted(toy, command):
    before, chunk = group(toy), toy.parent / "results.zarr" / "stage1" / "amplitude" / "c.0.3.0.0"
    chunk.write_bytes(chunk.read_bytes()[:-1] + b"?")
    assert "damaged" in command("stage2", toy, *SERIAL)[1]
    assert command("stage1", toy, "--overwrite", *SERIAL)[0] == 0
    xr.testing.assert_equal(group(toy), before)


def test_another_store_must_have_the_same_isobars(toy):
    settings = {"output": "new.zarr", "stage2.input": "results.zarr"}
    assert argand.fit_resonances(argand.load(toy, settings))["chi2"] == group(toy, "stage2")["chi2"]
    with pytest.raises(argand.ConfigError, match="reaction.isobars"):
        argand.fit_resonances(argand.load(toy, settings | {"reaction.isobars": "rootpwa"}))


def test_a_fit_at_a_limit_is_a_stored_failure(toy, command):
    limit = "stage2.resonances.a2(1320).mass={start=1.2, limits=[1.1, 1.29]}"
    code, text = command("stage2", toy, "--set", limit, *SERIAL)
    assert code == 1 and "a2(1320).mass is at a limit" in text
    assert group(toy, "stage2")["status"] == "flagged"


def with_nan(arrays):
    arrays["final"][1234, 1, 2] = np.nan
    return arrays


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_nan, "NaN or infinite in row 1234"),
        (lambda a: {"beam": a["beam"]}, 'no array "final"'),
        (lambda a: a | {"final": a["final"][:, :2]}, "needs (n, 3, 4)"),
        (lambda a: {k: 1000 * x for k, x in a.items()}, "MeV"),
        (lambda a: {k: np.roll(x, -1, axis=-1) for k, x in a.items()}, "not the energy"),
        (lambda a: a | {"beam": a["beam"].astype(object)}, "real numbers"),
    ],
)
def test_bad_events_are_named(toy, command, change, message):
    edit_events(toy.parent / "data.npz", change)
    code, text = command("stage1", toy, "--overwrite", *SERIAL)
    assert code == 2 and "data.npz" in text and message in text
    assert (group(toy)["status"] == "ok").all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("stage1.strats=3", 'stage1.strats: unknown key. Did you mean "starts"?'),
        ("stage1.starts=many", "stage1.starts: should be a valid integer"),
        ("stage1.mass.bins=0", "stage1.mass.bins"),
        ('stage1.waves=["2++ 1+ rho(770) pi S"]', "is impossible"),
        ("events.accepted=nowhere.npz", "nowhere.npz does not exist"),
        ('stage2.resonances.a2(1320).waves=["2++ 2+ rho(770) pi D"]', "is not in stage1.waves"),
        ("stage2.resonances.a2(1320).widht=1", 'Did you mean "width"?'),
        ("stage2.resonances.a2(1320).mass.limit=[1, 2]", 'Did you mean "limits"?'),
        ("stage2.resonances.a2(1320).mass.start=nan", "finite"),
        ("events.accepted=data.npz", "the same events as events.data"),
        ("reaction.isobars.rho.mass=1", "unknown isobar"),
        ('events={data="data.npz", accepted="generated.npz", generated="accepted.npz"}', "swapped"),
    ],
)
def test_bad_config_is_named(toy, command, setting, message):
    code, text = command("check", toy, "--set", setting, *SERIAL)
    assert code == 2 and "analysis.toml" in text and message in text


def test_compressed_files_in_parts_give_the_same_fit(toy):
    with np.load(toy.parent / "data.npz") as file:
        for i in range(2):
            part = {name: np.asfortranarray(1000 * x[i::2]) for name, x in file.items()}
            np.savez_compressed(toy.parent / f"run{i}.npz", **part)
    settings = {"output": "other.zarr", "events.data": {"path": "run*.npz", "units": "MeV"}}
    waves = argand.fit_waves(argand.load(toy, settings))
    assert waves["rho"].values == pytest.approx(group(toy)["rho"].values, abs=0.1)


def test_the_readme_example_runs(toy, monkeypatch):
    shutil.move(toy.parent, toy.parents[1] / "my-fit")
    monkeypatch.chdir(toy.parents[1])
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    result = subprocess.run(
        [sys.executable, "example.py"], capture_output=True, text=True, check=True
    )
    assert "a2(1320).mass" in result.stdout and Path("matrix.pdf").exists()


def test_plots_show_the_stored_numbers(toy):
    results = argand.open(toy.parent / "results.zarr")
    waves, fit = results["stage1"], results["stage2"]
    assert len(argand.plot.spin_density(waves.isel(tprime=0), fit=fit).axes) == 6
    a1, a2 = waves["wave"].values[:2]
    curves = argand.plot.intensity(waves, a2, fit=fit).axes[0].lines
    assert curves[0].get_ydata() == pytest.approx(waves["rho"][0, :, 1, 1].real.values)
    model, data = argand.plot.phase(waves, a2, a1, fit=fit).axes[0].lines[:2]
    assert np.exp(1j * np.radians(data.get_ydata(orig=False))) == pytest.approx(
        np.exp(1j * np.angle(waves["rho"][0, :, 1, 0]))
    )
    assert (
        abs(data.get_ydata() - model.get_ydata()) < 3.5 * waves["phase_error"][0, :, 1, 0].values
    ).all()
    x, y = argand.plot.argand_diagram(waves, a2, fit=fit).axes[0].lines[0].get_data()
    assert (np.diff(np.unwrap(np.arctan2(y, x))) > 0).all()


def test_thinning_finds_a_peak_that_its_first_look_missed():
    rng = np.random.default_rng(4)

    def propose(size):
        x = rng.random(size)
        return x[:, None], np.where(x < 1e-4, 200.0, 1.0)

    events = thin(propose, 50_000, rng)
    assert (events < 1e-4).sum() == pytest.approx(1000, abs=110)
    assert len(events) == pytest.approx(51_000, abs=800)


def test_results_read_well_in_a_terminal_and_in_jupyter(toy):
    waves, fit = group(toy), group(toy, "stage2")
    assert "10 ok" in str(argand.describe(waves))
    assert re.search(r"<td>a2\(1320\).mass</td><td>1.31", argand.describe(fit)._repr_html_())
    assert argand.plot.local_minima(waves, "flat")._repr_png_().startswith(b"\x89PNG")
