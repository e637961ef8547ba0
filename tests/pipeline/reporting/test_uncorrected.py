"""A fit with no Monte Carlo says so in every table and plot, and is stored as such."""

import csv
import shutil

import numpy as np
import pytest
import yaml
from matplotlib.text import Text

import argand
from argand import observables, plot

MARK = "not acceptance-corrected"


@pytest.fixture(scope="module")
def uncorrected(finished_toy, tmp_path_factory):
    """The small toy's data with no Monte Carlo, through both stages and the studies."""
    folder = tmp_path_factory.mktemp("uncorrected")
    shutil.copy(finished_toy / "data.npz", folder)
    text = (finished_toy / "analysis.toml").read_text()
    events = '[events]\ndata = "data.npz"\nmonte_carlo = "phase_space"\n'
    text = text[: text.index("[events]")] + events + text[text.index("[stage1]") :]
    text += "[bootstrap]\nreplicas = 2\n[variants.centres]\nstage2.bin_average = false\n"
    (folder / "analysis.toml").write_text(text)
    analysis = argand.load(folder / "analysis.toml")
    argand.bootstrap(analysis)
    argand.fit_variants(analysis)
    return analysis


@pytest.mark.slow
def test_every_table_says_that_it_is_not_corrected(uncorrected, command):
    store = argand.open(uncorrected.output)
    for group in ("stage1", "stage2", "bootstrap", "systematics"):
        assert MARK in " ".join(store[group].attrs["warnings"])
        assert MARK in str(argand.describe(store[group]))
    assert MARK in store["stage1"]["rho"].attrs["description"]
    assert MARK in observables.intensity(store["stage1"]).attrs["warnings"][0]
    assert command("status", uncorrected.path)[1].count(MARK) == 4
    assert "another minimum lies" not in str(argand.describe(store["stage1"]))
    assert MARK in command("check", uncorrected.path, "--workers", 0)[1]

    folder = argand.export(uncorrected)
    documents = list(yaml.safe_load_all((folder / "hepdata" / "submission.yaml").read_text()))
    assert {"waves", "stage2_parameters", "bootstrap"} < {x["name"] for x in documents[1:]}
    for document in documents[1:]:
        assert MARK in document["description"]
        assert "corrected events" not in document["description"]
        with (folder / "csv" / f"{document['name']}.csv").open() as file:
            assert {row["note"] for row in csv.DictReader(file)} == {MARK}
        assert MARK in (folder / "latex" / f"{document['name']}.tex").read_text().split("\n", 1)[1]


@pytest.mark.slow
def test_a_stage_2_of_such_a_store_says_so_too(uncorrected, tmp_path):
    overrides = {"stage2.input": str(uncorrected.output), "output": str(tmp_path / "other.zarr")}
    analysis = argand.load(uncorrected.path, overrides)
    assert MARK in str(argand.describe(argand.fit_resonances(analysis)))
    assert MARK in (argand.export(analysis) / "csv" / "stage2_parameters.csv").read_text()


@pytest.mark.slow
def test_plots_say_so_only_where_it_is_true(uncorrected, finished_toy):
    a1, a2 = "1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D"
    for path, marked in ((uncorrected.output, True), (finished_toy / "results.zarr", False)):
        store = argand.open(path)
        waves = store["stage1"].to_dataset()
        figures = [
            plot.intensity(waves, a1),
            plot.phase(waves, a1, a2),
            plot.spin_density(waves, select=[a1]),
            plot.argand_diagram(waves, a2),
            plot.fit_quality(waves),
            plot.tprime_spectra(store["stage2"], a2),
        ]
        for figure in figures:
            assert (MARK in [text.get_text() for text in figure.findobj(Text)]) == marked


@pytest.mark.slow
def test_workers_and_job_arrays_give_the_same_result(uncorrected, client, tmp_path):
    analysis = argand.load(uncorrected.path, {"output": str(tmp_path / "array.zarr")})
    argand.fit_waves(analysis, cells="1/2", client=client)
    waves = argand.fit_waves(analysis, cells="0/2")
    nominal = argand.open(uncorrected.output)["stage1"]
    np.testing.assert_array_equal(waves["rho"].values, nominal["rho"].values)


@pytest.mark.slow
def test_a_store_is_not_resumed_with_another_monte_carlo(uncorrected, finished_toy):
    files = {x: str(finished_toy / f"{x}.npz") for x in ("data", "accepted", "generated")}
    for overrides in ({"events": files}, {"stage1.phase_space_factor": 3}):
        with pytest.raises(argand.DataError, match="another phase_space"):
            argand.fit_waves(argand.load(uncorrected.path, overrides))
