"""A cell's integrals are used again where they hold, and nowhere else. Events are simulated."""

import shutil

import numpy as np
import pytest

import argand
from argand.physics.three_pion.diffractive import Diffractive
from argand.stage1_massindep import kept_integrals

CELL = 5
FEWER = ["2++ 1+ rho(770) pi D", "flat", "1++ 0+ rho(770) pi S"]


@pytest.fixture
def fit(toy, monkeypatch):
    """Fits one cell of the toy anew. Gives it, and whether its integrals were computed."""
    calls = []
    integrate = kept_integrals.integrate

    def counted(*arguments, **options):
        calls.append(1)
        return integrate(*arguments, **options)

    monkeypatch.setattr(kept_integrals, "integrate", counted)

    def run(changes=None):
        calls.clear()
        shutil.rmtree(toy.with_name("results.zarr"))
        waves = argand.fit_waves(argand.load(toy, changes), cells=str(CELL))
        return waves.isel(tprime=0, mass=CELL).load(), bool(calls)

    return run


def files(toy):
    return sorted((toy.with_name("results.cache") / "integrals").iterdir())


@pytest.mark.parametrize(
    "changes",
    [
        {"stage1.rank": 2},
        {"stage1.starts": "auto", "seed": 8},
        {"stage1.waves": FEWER, "stage1.thresholds": {}},
    ],
)
def test_other_ranks_starts_or_fewer_waves_reuse_them_with_the_same_result(toy, fit, changes):
    reused, was_computed = fit(changes)
    assert not was_computed
    for path in files(toy):
        path.unlink()
    anew, was_computed = fit(changes)
    assert was_computed
    for name in ("integral", "accepted_integral", "normalisation", "nll"):
        assert reused[name].values == pytest.approx(anew[name].values, rel=1e-10, abs=1e-13)
    assert reused["intensity_error"].values == pytest.approx(anew["intensity_error"], rel=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"stage1.waves": [*FEWER, "0-+ 0+ [pipi]S pi S"], "stage1.thresholds": {}},
        {"stage1.monte_carlo_errors": False},
        {"reaction.isobars": "rootpwa"},
        {"events.accepted": {"path": "accepted.npz", "weight": "0.5"}},
    ],
)
def test_another_wave_isobar_or_monte_carlo_has_them_computed(fit, changes):
    assert fit(changes)[1]


def test_a_changed_formula_has_them_computed(fit, monkeypatch):
    amplitudes = Diffractive.compact_amplitudes
    monkeypatch.setattr(Diffractive, "compact_amplitudes", lambda *given: 2 * amplitudes(*given))
    assert fit()[1]


@pytest.mark.parametrize("damage", ["bit", "cut", "of another cell"])
def test_damaged_ones_are_computed_again(toy, fit, damage):
    before, _ = fit()
    (path,) = [path for path in files(toy) if path.stem.endswith(f"-{CELL}")]
    content = bytearray(path.read_bytes())
    content[content.index(np.float64(before["generated_weight"]).tobytes())] ^= 1
    other = files(toy)[0].read_bytes()
    path.write_bytes({"bit": content, "cut": content[:999], "of another cell": other}[damage])
    after, was_computed = fit()
    assert was_computed
    assert after["rho"].equals(before["rho"])


def test_those_of_other_isobars_are_deleted_and_a_users_file_is_not(toy, fit):
    notes = files(toy)[0].with_name("notes.npz")
    notes.write_text("mine")
    fit({"reaction.isobars": "rootpwa"})
    assert len(files(toy)) == 2 and notes in files(toy)


PLUGIN = """
import numpy as np
import argand

@argand.reaction
class Edge:
    columns = ["mass", "c"]
    waves = ["S", "P"]

    def reduce(self, events):
        return events["mass"], 0.0, events["c"]

    def amplitude(self, wave, c):
        edge = float(np.loadtxt({path!r}))
        return np.ones_like(c) if wave == "S" else c * np.where(c > 0.99, edge, 1)
"""


def test_a_file_that_a_plugin_reads_leaves_no_stale_integrals(tmp_path):
    c = np.linspace(-1, 1, 2001)
    np.savez(tmp_path / "mc.npz", mass=np.full(len(c), 1.05), c=c)
    np.savez(tmp_path / "data.npz", mass=np.full(500, 1.05), c=np.sin(np.arange(500) + 0.5))
    monte_carlo = dict.fromkeys(["accepted", "generated"], tmp_path / "mc.npz")
    (tmp_path / "edge.py").write_text(PLUGIN.format(path=str(tmp_path / "edge.txt")))
    config = {
        "output": tmp_path / "results.zarr",
        "plugins": [tmp_path / "edge.py"],
        "reaction": {"type": "Edge"},
        "events": {"data": tmp_path / "data.npz"} | monte_carlo,
        "stage1": {"mass": {"edges": [1.0, 1.1]}, "waves": ["S", "P"], "starts": 2},
    }
    for edge in (1, 5):
        (tmp_path / "edge.txt").write_text(str(edge))
        shutil.rmtree(config["output"], ignore_errors=True)
        waves = argand.fit_waves(argand.load(config))
        mean_square = np.mean((c * np.where(c > 0.99, edge, 1)) ** 2)
        assert waves["normalisation"].values[0, 0] == pytest.approx([1, mean_square])
