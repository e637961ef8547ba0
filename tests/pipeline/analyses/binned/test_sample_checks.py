"""Duplicated events, and generated events that are not uniform."""

import numpy as np
import pytest
from support.event_files import named, write
from support.lab_events import (
    DATA_ALONE,
    PHOTON,
    THREE_PIONS,
    analysis_of,
    helicity_cosine,
    pick,
    s_and_d_wave,
    sorted_events,
    three_pions,
    warnings_of,
)

import argand
from argand.datasets import duplicates

FILES = {f"events.{role}.path": f"{role}.npz" for role in ("data", "accepted", "generated")}
NOT_UNIFORM = "events.generated: the generated events are not uniform in phase space"


@pytest.fixture(scope="module")
def pions():
    rng = np.random.default_rng(1)
    return three_pions(rng, rng.uniform(1.2, 1.5, 20_000))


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


@pytest.mark.quick_cases(0, 3)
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


@pytest.mark.quick_cases(1, 6)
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


def test_a_file_that_was_sorted_in_another_role_is_still_tested_for_uniformity(
    tmp_path, pions, caplog
):
    peaked = pick(pions, abs(pair_mass(pions, 0, 2) - 0.77) < 0.15)
    files = {"data": peaked, "accepted": pick(pions, slice(500)), "generated": pions}
    assert not warnings_of(analysis_of(tmp_path, THREE_PIONS, files, FILES))
    swapped = FILES | {"events.data.path": "generated.npz", "events.generated.path": "data.npz"}
    warning = warnings_of(analysis_of(tmp_path, THREE_PIONS, {}, swapped))
    assert NOT_UNIFORM in warning and "damaged" not in caplog.text
