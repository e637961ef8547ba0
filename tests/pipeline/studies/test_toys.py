"""The study of toys: its pulls, its failures, and going on where it stopped."""

import re
import shutil

import numpy as np
import pytest
from support import k_pi_toy
from support.commands import SERIAL
from support.lab_events import analysis_of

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
    assert list(argand.export(analysis).rglob("toys_stage1.*"))


def test_toys_of_a_table_have_its_chi2_distribution(tmp_path, full):
    count = 40 if full else 6
    settings = {"toys.count": count, "stage2.starts": 4}
    study = argand.fit_toys(argand.load(write_example("cleo-table8", tmp_path), settings))
    ndf = float(study["toy_ndf"].mean())
    assert study["toy_chi2"].mean() == pytest.approx(ndf, abs=3 * np.sqrt(2 * ndf / count))
    kappa = study.sel(fit="stage2", parameter=["kappa.real", "kappa.imag"])
    assert (abs(kappa["pull_width"] - 1) < 3 * kappa["pull_width_error"]).all()


def require_closure(study, fits):
    """All toys are ok, and the pulls of these fits have about the size of a Gaussian's."""
    assert (study["toy_status"] == "ok").all(), study["toy_message"].values
    for fit in fits:
        pulls = study["toy_pull"].sel(fit=fit).values
        assert 0.5 < np.sqrt(np.nanmean(pulls**2)) < 1.6, fit


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "fits"),
    [
        ("three-pion", {"toys.truth": "simulate"}, ["stage1", "stage2"]),
        # Its couplings are barely fixed, so the pulls of one toy rise and fall together.
        ("eta-pi", {"toys.events": 9000, "toys.count": 8}, ["stage1", "stage2"]),
        ("dalitz", {}, ["stage2", "refit"]),  # four knots cannot follow the true pole
        ("dalitz", {"toys.truth": "simulate", "refit.run": False}, ["stage1"]),
        ("dalitz-bins", {"toys.events": 12_000}, ["stage1", "stage2"]),
    ],
)
def test_toys_of_each_kind_give_back_their_truth(name, settings, fits, made, tmp_path):
    config = shutil.copytree(made(name), tmp_path / name) / "analysis.toml"
    require_closure(argand.fit_toys(argand.load(config, {"toys.count": 2} | settings)), fits)


def test_keys_that_need_events_are_refused_without(tmp_path, dalitz_toy):
    with pytest.raises(ConfigError, match=r"toys\.truth: .*needs a table \[simulate\]"):
        argand.fit_toys(argand.load(dalitz_toy, {"toys.truth": "simulate"}))
    table = write_example("cleo-table8", tmp_path / "table")
    with pytest.raises(ConfigError, match=r"toys\.events: needs events"):
        argand.fit_toys(argand.load(table, {"toys.events": 100, "stage2.starts": 4}))


@pytest.mark.slow
def test_toys_with_no_monte_carlo_come_from_phase_space(made, tmp_path):
    config = shutil.copytree(made("eta-pi"), tmp_path / "eta-pi") / "analysis.toml"
    config.write_text(re.sub(r"\[simulate\][^[]*", "", config.read_text()))
    sample = {"data": "data.npz", "monte_carlo": "phase_space"}
    sample["polarisation"] = {"degree": 0.35, "angle": 0}
    settings = {"output": "plain.zarr", "samples.parallel": sample, "toys.count": 2}
    study = argand.fit_toys(argand.load(config, settings))
    require_closure(study, ["stage1"])
    assert not study["toy_warned"].sel(fit="stage1").any()


@pytest.mark.slow
def test_toys_of_precomputed_samples_with_weighted_monte_carlo(tmp_path):
    rng = np.random.default_rng(1)

    def write(name, cosine, **more):
        waves = np.column_stack([np.ones(len(cosine)), np.sqrt(3) * cosine * np.exp(4j * cosine)])
        np.savez(tmp_path / name, mass=np.full(len(cosine), 1.5), amplitudes=waves, **more)

    generated = rng.uniform(-1, 1, 6000)
    weight, ids = rng.uniform(0.5, 1.5, 6000), np.arange(6000)
    seen = rng.random(6000) < 0.6 + 0.3 * generated
    write("generated.npz", generated, weight=weight, id=ids)
    write("accepted.npz", generated[seen], weight=weight[seen], id=ids[seen])
    lines = ['[reaction]\ntype = "precomputed"\nwaves = ["S", "P"]', "[toys]\ncount = 8"]
    lines.append('[stage1]\nmass = {edges = [1, 2]}\nwaves = ["S", "P"]\nstarts = 4')
    for name, size in (("small", 10_000), ("large", 30_000)):
        x = rng.uniform(-1, 1, size)
        chance = np.abs(1 + 0.8 * x * np.exp(1j * (4 * x + 0.5))) ** 2 * (0.6 + 0.3 * x) / 3
        kept = x[rng.random(size) < chance]
        write(f"{name}.npz", kept, weight=np.full(len(kept), 3.0))
        lines.append(f'[samples.{name}]\ndata = "{name}.npz"')
        lines += [f'{x} = {{path = "{x}.npz", event_id = "id"}}' for x in ("accepted", "generated")]
    (tmp_path / "analysis.toml").write_text("\n".join(lines))
    require_closure(argand.fit_toys(argand.load(tmp_path / "analysis.toml")), ["stage1"])


@pytest.mark.slow
def test_toys_follow_a_refit_that_is_made_after_them(tmp_path):
    rng = np.random.default_rng(1)
    files = {"data": k_pi_toy.data(rng), **k_pi_toy.monte_carlo(rng)}
    settings = k_pi_toy.FILES | {"refit.run": False, "toys.count": 2}
    analysis = analysis_of(tmp_path, k_pi_toy.CONFIG, files, settings)
    assert argand.fit_toys(analysis).attrs["truth_source"] == "stage2"
    argand.refit(analysis)
    assert argand.fit_toys(analysis).attrs["truth_source"] == "refit"
