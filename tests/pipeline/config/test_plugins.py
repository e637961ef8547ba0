"""The user's own reaction and line shape, as the manual writes them."""

import re
import shutil

import numpy as np
import pytest
from support.commands import SERIAL
from support.paths import ROOT
from support.results import pulls

import argand


@pytest.fixture(scope="module")
def k_pi_folder(tmp_path_factory):
    """The manual's plugin and config, with events from formulas that share nothing with argand."""
    folder = tmp_path_factory.mktemp("k_pi")
    text = (ROOT / "docs" / "plugins.md").read_text()
    plugin, config, precomputed = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
    (folder / "k_pi.py").write_text(plugin)
    (folder / "analysis.toml").write_text(config)
    rng = np.random.default_rng(1)
    m, cosine = rng.uniform(0.75, 1.05, 400_000), rng.uniform(-1, 1, 400_000)
    q = np.sqrt((m**2 - 0.633247**2) * (m**2 - 0.354107**2)) / (2 * m)
    wave = q / np.hypot(q, 0.1973) * 0.896 * 0.05 / (0.896**2 - m**2 - 0.896j * 0.05)
    rate, seen = (
        q * np.abs(0.3 * np.exp(0.7j) + 3**0.5 * wave * cosine) ** 2,
        rng.random(len(m)) < 0.6 + 0.3 * cosine,
    )
    half = np.arange(len(m)) < 100_000
    for name, rows in {
        "data": ~half & seen & (rng.random(len(m)) * rate.max() < rate),
        "accepted": half & seen,
        "generated": half,
    }.items():
        np.savetxt(
            folder / f"{name}.csv", np.c_[m, cosine][rows], "%.8f", ",", header="mass,cos_theta"
        )
        np.savez(
            folder / f"{name}.npz", mass=m[rows], amplitudes=np.c_[0 * m + 1j, 1j * cosine][rows]
        )
    arrays = config.replace('[reaction]\ntype = "KPi"\n', precomputed).replace(".csv", ".npz")
    (folder / "arrays.toml").write_text(f'output = "arrays.zarr"\n{arrays}')
    return folder


@pytest.fixture
def k_pi(k_pi_folder, tmp_path):
    return shutil.copytree(k_pi_folder, tmp_path / "k_pi") / "analysis.toml"


@pytest.mark.slow
def test_the_manuals_plugin_runs_on_dask(k_pi, client, on_cluster, command):
    assert command("run", k_pi, *on_cluster)[0] == 0
    fit = argand.fit_resonances(argand.load(k_pi))
    assert np.abs(pulls(fit, {"K*(892).mass": 0.896, "K*(892).width": 0.05})).max() < 3
    assert fit["chi2"] < 1.5 * fit["ndf"]
    branches = ({"stage2.branch": "continuous", "stage2.conjugate": x} for x in ([], ["all"]))
    best = min(
        (argand.fit_resonances(argand.load(k_pi, x)) for x in branches), key=lambda x: x["chi2"]
    )
    assert np.abs(pulls(best, {"K*(892).mass": 0.896, "K*(892).width": 0.05})).max() < 4
    arrays = argand.load(k_pi.with_name("arrays.toml"))
    same = argand.fit_resonances(arrays, argand.fit_waves(arrays, client=client), client=client)
    assert np.abs((same["value"] - fit["value"]) / fit["error"]).values[:2].max() < 0.05
    spread = argand.bootstrap(argand.load(k_pi, {"bootstrap.replicas": 20}), client=client)
    assert (spread["error"] / spread["fit_error"]).values[:2] == pytest.approx(1, abs=0.45)

    plugin = k_pi.with_name("k_pi.py")  # a changed shape reruns stage 2 alone, on the same workers
    plugin.write_text(plugin.read_text().replace("1j * mass * width", "2j * mass * width"))
    code, text = command("run", k_pi, *on_cluster)
    assert code == 0 and "Stage 1: cells" not in text
    assert argand.fit_resonances(argand.load(k_pi))["value"].values[1] == pytest.approx(
        fit["value"].values[1] / 2, rel=1e-3
    )
    plugin.write_text(plugin.read_text().replace('0.0, events["cos', '0.0, -events["cos'))
    assert "made with another plugins" in command("run", k_pi, *on_cluster)[1]


@pytest.mark.quick_cases(1, 2, 5)
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import argand", "import argand(", "SyntaxError"),
        ('events["mass"]', 'events["m"]', "line {line}: KeyError"),
        ("class KPi", "class Kpi", 'Did you mean "Kpi"'),
        ("def channel", "def channels", "needs the method channel"),
        ("m**2 - 1j", "n**2 - 1j", "NameError"),
        ('"mass", "cos_theta"]', '"mass", "cosine"]', 'no column "cosine"'),
    ],
)
def test_a_fault_in_a_plugin_is_named(k_pi, command, old, new, message):
    plugin = k_pi.with_name("k_pi.py")
    source = plugin.read_text()
    line = source[: source.index(old)].count("\n") + 1
    plugin.write_text(source.replace(old, new))
    code, text = command("check", k_pi, *SERIAL)
    assert code == 2 and message.format(line=line) in text
