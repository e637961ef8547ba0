"""The selection of waves, from simulated files to stage 2; and on COMPASS's events."""

from itertools import pairwise

import numpy as np
import pytest
from support import cell_toys
from support import lab_events as lab
from support import tree_events as trees
from support.commands import SERIAL
from support.rewritings import Stopping

import argand
from argand.analyses.binned.check import check_cells
from argand.config.load import from_content
from argand.execution.executor import Executor

A1, A2, PI2 = "1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D", "2-+ 0+ f2(1270) pi S"
UNNATURAL = "2++ 0- rho(770) pi D"
EDGES = [1.5, 1.52, 1.54, 1.56, 1.58]
POOL = {"max_J": 2, "max_L": 2, "max_M": 1}


def analysis_of(folder, events=cell_toys.FILES, edges=EDGES, pool=POOL, reaction=None, **stage1):
    content = {
        "reaction": reaction or {"type": "diffractive"},
        "samples" if "data" not in events else "events": events,
        "selection": {"pool": pool},
        "stage1": {"mass": {"edges": edges}, "waves": "selected", "starts": 4} | stage1,
    }
    return from_content(content, folder / "analysis.toml")


def chosen(selection):
    """The bins of each wave that is on anywhere, but for the flat one."""
    assert (selection["status"] == "ok").all()
    on = selection["selected"].isel(tprime=0).drop_sel(wave="flat", errors="ignore")
    return {str(x["wave"].item()): np.flatnonzero(x).tolist() for x in on.T if x.any()}


def write_toy(folder, rng, truths, edges=EDGES, size=3000):
    cells = list(pairwise(edges))
    cell_toys.write_monte_carlo(folder, [cell_toys.monte_carlo(rng, x, 6 * size) for x in cells])
    data = [cell_toys.data(rng, *x, size)[0] for x in zip(cells, truths, strict=True)]
    np.savez(folder / "data.npz", **cell_toys.joined(data))


@pytest.fixture
def four_bins(tmp_path):
    """The π2 is too weak for any one bin, and the a2 ends. One wave has the other reflectivity."""
    truth = {A1: 1, PI2: 0.065j, UNNATURAL: 0.45}
    write_toy(tmp_path, np.random.default_rng(1), [truth | {A2: 0.4}] * 2 + [truth] * 2)
    return tmp_path


def test_tied_bins_find_a_weak_wave_and_stage1_fits_each_cells_own(four_bins):
    analysis = analysis_of(four_bins)
    with pytest.raises(KeyboardInterrupt):
        argand.select_waves(analysis, client=Stopping("Selection", 3))
    first, second, _ = sorted(analysis.cache.glob("selection/*/cell-*.npz"))
    stamp = first.stat().st_mtime_ns
    second.write_bytes(second.read_bytes()[:5000] + b"damage" + second.read_bytes()[5006:])
    with pytest.raises(KeyboardInterrupt):
        argand.select_waves(analysis, client=Stopping("Selection", 4))
    assert first.stat().st_mtime_ns == stamp

    selection = argand.select_waves(analysis)
    everywhere = [0, 1, 2, 3]
    assert chosen(selection) == {A1: everywhere, A2: [0, 1], PI2: everywhere, UNNATURAL: everywhere}
    assert (selection["q"].sel(wave=PI2) < selection["q_threshold"]).any()
    assert selection["near_threshold"].sel(wave=PI2).sum() >= 3
    assert not list(analysis.cache.glob("selection/*/*"))
    assert "effective events" not in " ".join(selection.attrs["warnings"])

    waves = argand.fit_waves(analysis)
    assert (waves["status"] == "ok").all() and waves["wave"][0] == A1
    assert waves["active"].equals(selection["selected"].sel(wave=waves["wave"]))
    assert argand.plot.wave_map(selection).axes[0].get_ylim() == (4.5, -0.5)


def test_thin_cells_are_named_and_failed_ones_keep_their_status_in_stage1(tmp_path):
    """The third cell has many rows, but one weight outweighs them: 440²/(400 + 40²) = 97."""
    rng, cells = np.random.default_rng(6), list(pairwise(EDGES))
    cell_toys.write_monte_carlo(tmp_path, [cell_toys.monte_carlo(rng, x, 5000) for x in cells])
    sizes = 12, 60, 401, 400
    plenty = [cell_toys.data(rng, x, {A1: 1}, 600)[0] for x in cells]
    data = [lab.pick(x, np.arange(size)) for x, size in zip(plenty, sizes, strict=True)]
    weight = np.ones(sum(sizes))
    weight[100] = 40
    np.savez(tmp_path / "data.npz", **cell_toys.joined(data), weight=weight)
    analysis = analysis_of(tmp_path, pool=[A1, A2, "flat"])
    selection, waves = argand.select_waves(analysis), argand.fit_waves(analysis)

    assert selection["effective_events"].values[0, 1:] == pytest.approx([60, 96.8, 400])
    for result in (selection, waves):
        assert "in 2 of 4 cells, down to 60 at m = 1.53 GeV" in " ".join(result.attrs["warnings"])
        assert result["status"].values[0, [0, 3]].tolist() == ["too_few_events", "ok"]
        assert "12 events, and a selection needs 20. Widen" in result["message"].values[0, 0]
    assert waves["intensity_error"].isel(mass=0).isnull().all()
    (problem,) = check_cells(analysis, Executor()).problems
    assert "12 events, and a selection needs 20" in problem


@pytest.mark.parametrize("waves", ["select", "Selected", ["selection", A1]])
def test_a_slip_for_selected_is_named(tmp_path, waves):
    with pytest.raises(argand.ConfigError, match=r'stage1\.waves.*Did you mean "selected"'):
        argand.fit_waves(analysis_of(tmp_path, waves=waves))


@pytest.mark.slow
def test_the_commands_run_both_stages_and_the_studies_on_selected_waves(
    four_bins, command, on_cluster
):
    config = four_bins / "analysis.toml"
    config.write_text(f"""
        reaction.type = "diffractive"
        events = {{data = "data.npz", accepted = "accepted.npz", generated = "generated.npz"}}
        selection.pool = ["{A1}", "{A2}", "{PI2}", "{UNNATURAL}", "1-+ 1+ rho(770) pi P", "flat"]
        stage1 = {{mass.edges = {EDGES}, waves = ["selected", "0-+ 0+ [pipi]S pi S"], starts = 4}}
        stage2.starts = 3
        stage2.resonances.a1 = {{mass.start = 1.5, width = 1.0, waves = ["{A1}"]}}
        stage2.resonances.pi2 = {{mass = 1.5, width = 1.0, waves = ["{PI2}"]}}
        stage2.waves."{A2}".nonresonant = "constant"
        bootstrap.replicas = 3
        toys.count = 2
        refit.starts = 1
        variants.loose.selection.false_waves = 0.5
    """)
    code, text = command("stage1", config, "--cells", "0", *SERIAL)
    assert code == 2 and 'Run "argand select"' in text
    code, text = command("run", config, *on_cluster)
    assert code == 0, text
    assert "always on" in text and f'"{PI2}" is near the threshold' in text
    assert command("export", config)[0] == command("status", config)[0] == 0
    assert A2 in (four_bins / "results-export" / "csv" / "selection.csv").read_text()
    assert (four_bins / "results-report" / "wave_map_t1.png").exists()
    code, text = command("stage1", config, "--set", "selection.false_waves=0.2", *SERIAL)
    assert code == 2 and "selection.false_waves" in text
    code, text = command(
        "stage2", config, "--set", 'stage2.resonances.pi2.waves=["1-+ 1+ rho(770) pi P"]'
    )
    assert code == 2 and "is not in the selection" in text


@pytest.mark.slow
def test_a_second_rank_is_filled(tmp_path):
    truth = {A1: [1, 0], A2: [0.1, 0.6], PI2: [0.3j, 0.3]}
    write_toy(tmp_path, np.random.default_rng(2), [truth], EDGES[:2], 6000)
    selection = argand.select_waves(analysis_of(tmp_path, edges=EDGES[:2], rank=2))
    assert set(chosen(selection)) == set(truth)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sidebands", "copies", "scaled"])
def test_weights_leave_absent_waves_their_chi2(tmp_path, kind):
    rng = np.random.default_rng(3)
    write_toy(tmp_path, rng, [{A1: 1, A2: 0.5j}], EDGES[:2], 5000)
    events, files = dict(np.load(tmp_path / "data.npz")), dict(cell_toys.FILES)
    size = len(events["beam"])
    if kind == "sidebands":
        noise = [cell_toys.data(rng, EDGES[:2], {PI2: 1}, 2500, flat=1)[0] for _ in range(2)]
        events = cell_toys.joined([events, noise[0]])
        np.savez(tmp_path / "sidebands.npz", **noise[1])
        files["background"] = "sidebands.npz"
    elif kind == "copies":
        events = lab.pick(events | {"n": np.arange(size)}, np.tile(np.arange(size), 3))
        files["data"] = {"path": "data.npz", "event_id": "n"}
    else:
        events["weight"] = 1e4 * rng.exponential(size=size)
    np.savez(tmp_path / "data.npz", **events)
    pool = {"max_J": 4, "max_L": 4, "max_M": 2, "reflectivities": ["positive"]}
    selection = argand.select_waves(analysis_of(tmp_path, files, EDGES[:2], pool))
    assert set(chosen(selection)) == {A1, A2}
    assert 1.4 < selection["q"].drop_sel(wave=[A1, A2, "flat"]).mean() < 2.6


@pytest.mark.slow
def test_real_amplitudes_in_two_samples(tmp_path):
    rng, samples = np.random.default_rng(4), {}
    for name, size, degree in (("weak", 2000, 0.2), ("strong", 4000, 0.6)):
        np.savez(tmp_path / f"{name}.npz", **lab.s_and_d_wave(rng, size, degree))
        polarisation = {"degree": degree, "angle": 0}
        samples[name] = {
            "data": f"{name}.npz",
            "monte_carlo": "phase_space",
            "polarisation": polarisation,
        }
    reaction = {"type": "two_pseudoscalars", "beam": "gamma", "beam_momentum": 8.5}
    reaction |= {"final_state": ["eta", "pi0", "p"], "frame": "helicity"}
    analysis = analysis_of(tmp_path, samples, [1.27, 1.37], POOL | {"max_M": 2}, reaction)
    assert set(chosen(argand.select_waves(analysis))) == {"S0+", "D0+"}


@pytest.mark.slow
def test_a_decay_tree_from_another_generator(tmp_path):
    np.savez(tmp_path / "data.npz", **trees.k1_events(np.random.default_rng(5), 150_000)[0])
    events = {"data": "data.npz", "monte_carlo": "phase_space"}
    analysis = analysis_of(tmp_path, events, [1.36, 1.4], reaction=trees.K_PI_PI)
    assert set(chosen(argand.select_waves(analysis))) == set(trees.K_WAVES)


@pytest.mark.slow
def test_compass_events_keep_the_a1_and_the_a2_and_give_the_rho(tmp_path, outside):
    """There is no acceptance correction, so the selection also takes waves that stand in for it."""
    columns = {"beam": "beam", "final": ["pim1", "pim2", "pip"]}
    data = {"path": str(outside("compass2004_3pi.parquet")), "columns": columns}
    content = {
        "reaction": {"type": "diffractive"},
        "events": {"data": data, "monte_carlo": "phase_space"},
        "selection": {"pool": {"max_J": 4, "max_L": 4, "max_M": 1}},
        "stage1": {
            "mass": {"edges": [1.26, 1.3]},
            "tprime": {"edges": [0.1, 1.0]},
            "waves": ["selected", "1++ 0+ [1--] pi S"],
        },
        "stage2": {"isobars": {"rho(770)": cell_toys.FITTED_ISOBARS["rho(770)"]}, "starts": 3},
    }
    analysis = from_content(content, tmp_path / "analysis.toml")
    selection = argand.select_waves(analysis)
    assert {A1, A2} <= set(chosen(selection))
    fit = argand.fit_resonances(analysis, argand.fit_waves(analysis))
    assert fit["status"] == "ok" and "not acceptance-corrected" in str(argand.describe(fit))
    assert fit["value"].values == pytest.approx([0.77, 0.15], abs=0.015)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pool": {"max_J": 2, "max_L": 2}}, "selection.pool.max_M: is missing"),
        ({"pool": POOL | {"maxJ": 2}}, 'mean "max_J"'),
        ({"pool": ["1++ 0+ rho(770) pi P"]}, "selection.pool.*parity"),
        ({"pool": ["1++ 0+ [1--] pi S"]}, 'beside "selected"'),
        ({"pool": {"max_J": 0, "max_L": 0, "max_M": 0, "reflectivities": ["negative"]}}, "no wave"),
    ],
)
def test_a_faulty_pool_is_refused(tmp_path, changes, words):
    with pytest.raises(argand.ConfigError, match=words):
        argand.select_waves(analysis_of(tmp_path, **changes))
