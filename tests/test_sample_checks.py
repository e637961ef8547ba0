"""Duplicated events, generated events that are not uniform, and the checksums of the cache."""

import numpy as np
import pytest
from event_files import named, write
from lab_events import (
    DATA_ALONE,
    PHOTON,
    THREE_PIONS,
    analysis_of,
    eta_pi,
    helicity_cosine,
    pick,
    s_and_d_wave,
    sorted_events,
    three_pions,
    warnings_of,
)

import argand
from argand.analyses.dalitz.samples import read_samples, sample_remarks
from argand.datasets import cells, duplicates
from argand.physics.three_pion.phase_space import pair_mass_quantiles
from argand.physics.uniformity import strongest_ripple

FILES = {f"events.{role}.path": f"{role}.npz" for role in ("data", "accepted", "generated")}
NOT_UNIFORM = "events.generated: the generated events are not uniform in phase space"


@pytest.fixture(scope="module")
def pions():
    rng = np.random.default_rng(1)
    return three_pions(rng, rng.uniform(1.2, 1.5, 20_000))


@pytest.fixture(scope="module")
def photons():
    return eta_pi(np.random.default_rng(2), 20_000)


def pair_mass(events, i, j):
    return np.sqrt((events["final"][:, i] + events["final"][:, j]) ** 2 @ [1, -1, -1, -1])


def with_generated(folder, config, generated):
    files = {"data": pick(generated, slice(200)), "accepted": pick(generated, slice(500))}
    return analysis_of(folder, config, files | {"generated": generated}, FILES)


def rho_peak(events, first=1):
    return 0.5 + 0.5 / (1 + ((pair_mass(events, first, 2) - 0.77) / 0.075) ** 2)


def out_of_plane(events):
    """The squared sine of the first particle's azimuth around X, against the production plane."""
    system, first = events["final"][:, :2, 1:].sum(axis=1), events["final"][:, 0, 1:]
    normals = np.cross(events["beam"][:, 1:], system), np.cross(system, first)
    product = (normals[0] * normals[1]).sum(axis=1)
    return 1 - product**2 / (normals[0] ** 2).sum(axis=1) / (normals[1] ** 2).sum(axis=1)


def lab_azimuth(events, particle):
    return np.arctan2(events["final"][:, particle, 2], events["final"][:, particle, 1])


DENSITIES = {
    "rho": ("pions", rho_peak),
    "rho in the other pair": ("pions", lambda x: rho_peak(x, 0)),
    "fast pion": ("pions", lambda x: 0.5 + x["final"][:, 2, 0] / 380),
    "cosine": ("photons", lambda x: 0.6 + 0.4 * helicity_cosine(x) ** 2),
    "azimuth": ("photons", lambda x: 0.6 + 0.4 * out_of_plane(x)),
    "production plane": ("photons", lambda x: 0.8 + 0.2 * np.cos(2 * lab_azimuth(x, 2))),
}


@pytest.mark.parametrize("name", DENSITIES)
def test_a_generators_density_needs_its_weight(tmp_path, request, name):
    kind, density = DENSITIES[name]
    events, config = request.getfixturevalue(kind), THREE_PIONS if kind == "pions" else PHOTON
    thinned = pick(events, np.random.default_rng(3).random(20_000) < density(events))
    assert NOT_UNIFORM in warnings_of(with_generated(tmp_path / "plain", config, thinned))
    weighted = thinned | {"weight": 1e-3 / density(thinned)}
    assert not warnings_of(with_generated(tmp_path / "weighted", config, weighted))


@pytest.mark.parametrize("size", [1000, 20_000])
def test_any_spectrum_of_mass_and_tprime_is_uniform(tmp_path, pions, size):
    system = pions["final"].sum(axis=1)
    mass, across = np.sqrt(system**2 @ [1, -1, -1, -1]), (system[:, 1:3] ** 2).sum(axis=1)
    chance = np.exp(-2 * across) / (1 + ((mass - 1.32) / 0.1) ** 2)
    events = pick(pions, np.flatnonzero(np.random.default_rng(4).random(20_000) < chance)[:size])
    events = {name: x.astype("f4") for name, x in events.items()}
    assert not warnings_of(with_generated(tmp_path, THREE_PIONS, events))


def test_pair_mass_quantiles_are_areas_of_the_dalitz_plot():
    pion = 0.13956755
    for mass in (0.5, 1.3, 2.5):
        s12, s13 = np.meshgrid(*[np.linspace(4 * pion**2, (mass - pion) ** 2, 1000)] * 2)
        s23 = mass**2 + 3 * pion**2 - s12 - s13
        inside = np.sqrt(s12[s12 * s13 * s23 > pion**2 * (mass**2 - pion**2) ** 2])
        shares = np.linspace(0.05, 0.95, 7)
        found = pair_mass_quantiles(np.full(7, mass), np.quantile(inside, shares))
        assert found == pytest.approx(shares, abs=1.5e-3)


@pytest.mark.parametrize(("ripple", "fires"), [(0.005, False), (0.03, True)])
def test_a_huge_sample_may_have_the_ripple_of_rounding(ripple, fires):
    means = np.outer(np.ones(8), 1 + ripple * np.cos(np.arange(36))) * 1e8 / 288
    counts = np.random.default_rng(5).poisson(means).astype(float)
    assert bool(strongest_ripple({"x": np.array([counts, counts])})) == fires


def test_the_warnings_reach_check_and_the_result(tmp_path, photons, command):
    generated = pick(photons, np.abs(helicity_cosine(photons)) < 0.9)
    data = s_and_d_wave(np.random.default_rng(6), 500, 0.4)
    files = {"data": pick(data, np.arange(600) % 400), "generated": generated}
    files["accepted"] = pick(generated, slice(5000))
    events = "\n[events]\n" + "".join(f'{role} = "{role}.npz"\n' for role in files)
    analysis = analysis_of(tmp_path, PHOTON + events, files, {})
    printed = " ".join(command("check", analysis.path, "--workers", 0)[1].split())
    for text in (printed, " ".join(argand.fit_waves(analysis).attrs["warnings"])):
        assert NOT_UNIFORM in text and "about 33 % of the rows are duplicates" in text


@pytest.mark.parametrize(
    ("parts", "share"),
    [
        ([slice(1000), slice(1000, 2000), slice(2000)], "50"),
        ([slice(1020), slice(1000, 2000)], "0.99"),
        ([np.arange(2200) % 2000], "9.1"),
        ([slice(1000), slice(1000, 2000)], None),
    ],
)
def test_duplicates_are_found_within_and_among_files(tmp_path, pions, parts, share):
    files = {f"data{i}": pick(pions, rows) for i, rows in enumerate(parts)}
    keys = DATA_ALONE | {"events.data.path": "data?.npz"}
    text = warnings_of(analysis_of(tmp_path, THREE_PIONS, files, keys))
    assert f"events.data: about {share} % of the rows are dupl" in text if share else not text


def test_a_copy_in_another_format_and_unit_is_found(tmp_path, pions):
    vectors = np.concatenate([pions["beam"][:, None], pions["final"]], axis=1)[:2000]
    columns = named((1000 * vectors).astype("f4"), ["beam", "a", "b", "c"])
    write(tmp_path / "side.root", columns)
    side = {"path": "side.root", "units": "MeV", "columns": {"final": list("abc")}, "weight": 0.1}
    analysis = analysis_of(
        tmp_path, THREE_PIONS, {"data": pions}, DATA_ALONE | {"events.background": side}
    )
    assert "about 10 % of the events have duplicates in events.background" in warnings_of(analysis)


def test_samples_share_monte_carlo_but_no_data(tmp_path, photons):
    files = {"a": pick(photons, slice(1000)), "b": pick(photons, slice(900, 2000))}
    files |= {"generated": photons, "accepted": pick(photons, slice(5000, 9000))}
    keys = {}
    for name in "ab":
        roles = {"data": name, "accepted": "accepted", "generated": "generated"}
        keys[f"samples.{name}"] = {role: f"{file}.npz" for role, file in roles.items()}
    (line,) = warnings_of(analysis_of(tmp_path, PHOTON, files, keys)).split("\n")
    assert line.startswith("samples.a.data: about 10 % of the events have duplicates in samples.b")


def test_ids_and_other_beam_photons_make_no_duplicates(tmp_path, photons):
    rows = np.arange(3000) % 1000
    tied = pick(photons, rows) | {"event": rows}
    keys = DATA_ALONE | {"events.data.event_id": "event"}
    assert not warnings_of(analysis_of(tmp_path / "ids", PHOTON, {"data": tied}, keys))
    tied["beam"] *= 1 + 0.004 * (np.arange(3000)[:, None] // 1000 - 1)
    assert not warnings_of(analysis_of(tmp_path / "beams", PHOTON, {"data": tied}, DATA_ALONE))


def test_measured_events_with_accidental_photons_are_no_duplicates(tmp_path, outside):
    """1 % of these rows repeat a neighbour, with a photon of the same energy from another bunch."""
    source = {"path": str(outside("laddu_bench.parquet")), "columns.final": ["kshort1", "kshort2"]}
    keys = {f"events.data.{key}": value for key, value in source.items()}
    keys |= {"reaction.final_state": ["K(S)0"] * 2, "stage1.mass.edges": [1, 2]}
    keys |= {"reaction.polarisation": {"degree": "pol_magnitude", "radians": "pol_angle"}}
    assert not warnings_of(analysis_of(tmp_path, PHOTON, {}, DATA_ALONE | keys))


def test_a_large_sample_is_judged_by_a_part_of_it(tmp_path, pions, monkeypatch):
    monkeypatch.setattr(duplicates, "_MOST_OF_A_FILE", 1500)
    monkeypatch.setattr(duplicates, "MOST_OF_A_SAMPLE", 2000)
    monkeypatch.setattr("argand.datasets.formats.read.CHUNK", 3000)
    parts = slice(10_000), slice(10_000, None), slice(None, None, -1)
    files = {f"data{i}": pick(pions, rows) for i, rows in enumerate(parts)}
    analysis = analysis_of(tmp_path, THREE_PIONS, files, DATA_ALONE | {"events.data": "data?.npz"})
    assert "about 50 % of the rows" in warnings_of(analysis)
    assert all(len(x.survey().sketch.keys) <= 1500 for x in sorted_events(analysis)["data"])


PLUGIN = """
import argand

@argand.reaction
class KPi:
    columns = ["mass", "cosine"]

    def reduce(self, events):
        return events["mass"], 0, events["cosine"]
"""
COLUMNS = """
[stage1]
mass = {edges = [0.7, 1.1]}
waves = ["S", "P"]
"""


@pytest.mark.parametrize("kind", ["KPi", "precomputed"])
@pytest.mark.parametrize("digits", [2, 3, 5, 12])
def test_rounded_columns_coincide_by_chance(tmp_path, kind, digits):
    rng = np.random.default_rng(7)
    (tmp_path / "plugin.py").write_text(PLUGIN)
    mass, cosine = rng.normal(0.9, 0.04, 20_000).round(digits), rng.beta(3, 1, 20_000).round(2)
    amplitudes = np.column_stack([np.ones(20_000), np.sqrt(mass) * cosine]) + 0j
    events = {"mass": mass, "cosine": cosine, "amplitudes": amplitudes}
    keys = FILES | {"reaction.type": kind, "plugins": ["plugin.py"]}
    if kind == "precomputed":
        keys["reaction.waves"] = ["S", "P"]
    files = {"data": pick(events, slice(5000)), "generated": events}
    files["accepted"] = pick(events, np.arange(4000) // 2)
    text = warnings_of(analysis_of(tmp_path, COLUMNS, files, keys))
    assert "events.data" not in text and "events.generated" not in text
    assert digits < 5 or "events.accepted: about 50 %" in text


DALITZ = """
[reaction]
type = "dalitz"
parent = "D+"
final_state = ["K-", "pi+", "pi+"]

[events.data]
path = "data*.npz"

[components.NR]
shape = "constant"
magnitude = 1
phase = 0
"""


def plot_events(size, digits=16):
    """A part of the Dalitz plot, with a narrow band."""
    rng = np.random.default_rng(8)
    band = np.where(rng.random(size) < 0.3, rng.normal(1.3, 0.005, size), rng.uniform(1, 1.6, size))
    return {"m12_sq": band.round(digits), "m13_sq": rng.uniform(1, 1.6, size).round(digits)}


def remarks_of(folder, files, keys):
    return "\n".join(sample_remarks(*read_samples(analysis_of(folder, DALITZ, files, keys))))


@pytest.mark.parametrize(("size", "digits"), [(300, 2), (20_000, 2), (3000, 3), (100_000, 3)])
def test_rounded_dalitz_variables_coincide_by_chance(tmp_path, size, digits):
    events = plot_events(size, digits)
    files = {"data": pick(events, slice(size // 2)), "side": pick(events, slice(size // 2, None))}
    keys = {"events.background": {"path": "side.npz", "weight": 0.1}}
    assert not remarks_of(tmp_path, files, keys)


@pytest.mark.parametrize("digits", [3, 16])
def test_duplicates_in_a_dalitz_plot(tmp_path, digits):
    events = plot_events(4000, digits) | {"event": np.arange(4000)}
    single = {name: x.astype("f4") for name, x in pick(events, slice(2000)).items()}
    files = {"data1": events, "data2": single}
    assert "events.data: about 3" in remarks_of(tmp_path / "twice", files, {})
    assert not remarks_of(tmp_path / "tied", files, {"events.data.event_id": "event"})
    kernel = {"shape": "kernel", "signal_fraction": 0.9, "sample": "side.npz"}
    text = remarks_of(tmp_path / "map", {"data": events, "side": single}, {"background": kernel})
    assert "have duplicates in background.sample" in text


@pytest.fixture
def cached(tmp_path, photons):
    """An analysis whose events are sorted, and a function that reads its cell."""
    data = pick(photons, slice(5000)) | {"event": np.arange(5000)}
    keys = DATA_ALONE | {"events.data.event_id": "event"}
    analysis = analysis_of(tmp_path, PHOTON, {"data": data}, keys)

    def read():
        (file,) = sorted_events(analysis)["data"]
        part = file.slices(0)
        decay, weights = next(cells.read_cell([part]))
        return (
            decay.tobytes(),
            weights.sum(),
            cells.read_ids(part).tobytes(),
            part.weight,
            file.flow,
        )

    return analysis, read


def spoil(path, how):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    if how == "zeros":
        content[middle : middle + 65536] = bytes(len(content[middle : middle + 65536]))
    elif how == "bit":
        content[middle] ^= 1
    path.write_bytes(content[:middle] if how == "cut" else content)
    if how == "deleted":
        path.unlink()


@pytest.mark.parametrize("how", ["zeros", "bit", "cut", "deleted"])
def test_any_damage_to_the_cache_is_sorted_again(cached, caplog, how):
    analysis, read = cached
    expected = read()
    paths = sorted((analysis.event_cache / "cells").iterdir())
    assert len(paths) == 7
    for path in paths:
        caplog.clear()
        spoil(path, how)
        assert read() == expected
        assert ("data.npz is sorted again" in caplog.text) == (path.suffix != ".seen")


def test_damage_that_leaves_no_trace_in_the_times_is_found_by_the_cell(cached, monkeypatch):
    analysis, read = cached
    monkeypatch.setattr(cells, "_stamps", lambda *_: {"files": "unchanged"})
    expected = read()
    for suffix in ("f64", "ids"):
        spoil(next((analysis.event_cache / "cells").glob(f"*.{suffix}")), "bit")
        with pytest.raises(argand.DataError, match="damaged. Rerun"):
            read()
        assert read() == expected


def test_a_whole_cache_is_not_read_through_again(cached, monkeypatch):
    expected = cached[1]()
    monkeypatch.delattr(cells, "_slice_checksums")
    assert cached[1]() == expected


def test_a_damaged_cache_with_no_checksums_is_sorted_again(cached, caplog):
    analysis, read = cached
    expected = read()
    for path in list((analysis.event_cache / "cells").iterdir()):
        if path.suffix != ".npy":
            spoil(path, "zeros" if path.suffix == ".f64" else "deleted")
    assert read() == expected and "was damaged" in caplog.text


def test_only_argands_own_files_are_deleted(cached):
    analysis, read = cached
    read()
    folder = analysis.event_cache / "cells"
    stale = list(folder.iterdir())
    names = ["notes.txt", "mine.f64", "0123456789abcdef.f64", f"{stale[0].stem}.txt", "plots/a.png"]
    (folder / "plots").mkdir()
    for name in names:
        (folder / name).write_text("mine")
    sorted_events(argand.load(analysis.path, DATA_ALONE))
    assert all((folder / name).exists() for name in names)
    assert not any(path.exists() for path in stale)
