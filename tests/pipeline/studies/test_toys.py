"""The study of toys: its pulls, its failures, and going on where it stopped."""

import shutil

import numpy as np
import pytest
from support.commands import SERIAL

import argand
from argand.analyses.dalitz.kind import DalitzKind
from argand.errors import ConfigError, DataError
from argand.examples.catalogue import write_example


def test_more_toys_reuse_the_first_and_a_failed_one_is_counted(dalitz_toy, command, monkeypatch):
    first = argand.fit_toys(argand.load(dalitz_toy, {"toys.count": 2}))
    value = argand.fit_waves(argand.load(dalitz_toy))["value"]
    assert first["truth"].sel(fit="stage1", parameter="f.re") == value.sel(parameter="f.re")
    assert first["status"] == "ok"
    assert (abs(first["toy_pull"].sel(parameter=["f.re", "f.fit_fraction"])) < 4).all()

    stage1 = DalitzKind.stage1

    def fail_in_toys(self, executor, **options):
        if self.analysis.output.name == "toy.zarr":
            raise DataError("No luck.")
        return stage1(self, executor, **options)

    monkeypatch.setattr(DalitzKind, "stage1", fail_in_toys)
    code, text = command("toys", dalitz_toy, "--set", "toys.count=3", *SERIAL)
    assert code != 0
    assert "In 1 of 3 toys, stage1 is not ok (1 crashed)" in text
    assert "Toy 2: DataError: No luck." in text
    assert "The fits start from the truth" in text
    analysis = argand.load(dalitz_toy, {"toys.count": 3})
    more = argand.fit_toys(analysis)
    assert more["toy_value"][:2].equals(first["toy_value"])
    assert more["pull_mean"].equals(first["pull_mean"])
    kept = sorted(path.name for path in (analysis.cache / "toys").glob("*/*"))
    assert kept == ["toy-0.npy", "toy-1.npy", "toy-2.npy"]
    assert any("toys_stage1" in path.name for path in argand.export(analysis))


def test_toys_of_a_table_have_its_chi2_distribution(tmp_path, full):
    count = 40 if full else 6
    settings = {"toys.count": count, "stage2.starts": 4}
    study = argand.fit_toys(argand.load(write_example("cleo-table8", tmp_path), settings))
    ndf = float(study["toy_ndf"].mean())
    assert study["toy_chi2"].mean() == pytest.approx(ndf, abs=3 * np.sqrt(2 * ndf / count))
    kappa = study.sel(fit="stage2", parameter=["kappa.real", "kappa.imag"])
    assert (abs(kappa["pull_width"] - 1) < 3 * kappa["pull_width_error"]).all()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("three-pion", {}),
        ("three-pion", {"toys.truth": "simulate"}),
        ("eta-pi", {"toys.events": 9000}),
        ("dalitz", {}),
        ("dalitz", {"toys.truth": "simulate"}),
        ("dalitz-bins", {}),
    ],
)
def test_toys_of_each_kind_give_back_their_truth(name, settings, made, tmp_path, client, full):
    if not full:
        pytest.skip("each case fits two whole analyses")
    config = shutil.copytree(made(name), tmp_path / name) / "analysis.toml"
    study = argand.fit_toys(argand.load(config, {"toys.count": 2} | settings), client=client)
    assert (study["toy_status"] == "ok").all(), study["toy_message"].values
    for fit in study["fit"].values:
        pulls = study["toy_pull"].sel(fit=fit).values
        assert 0.3 < np.nanmedian(np.abs(pulls)) < 1.3, fit


def test_keys_that_need_events_are_refused_without(tmp_path, dalitz_toy):
    with pytest.raises(ConfigError, match=r"toys\.truth: .*needs a table \[simulate\]"):
        argand.fit_toys(argand.load(dalitz_toy, {"toys.truth": "simulate"}))
    table = write_example("cleo-table8", tmp_path / "table")
    with pytest.raises(ConfigError, match=r"toys\.events: needs events"):
        argand.fit_toys(argand.load(table, {"toys.events": 100, "stage2.starts": 4}))
