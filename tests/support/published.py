"""A small made-up measurement of ηπ waves, computed without argand, and a config that fits it."""

import csv
import json

import numpy as np

import argand

ETA, ETA_PRIME, PION = 0.547862, 0.95778, 0.13957039
RADIUS = 1 / 0.1973
MASSES = np.round(np.arange(1.14, 1.75, 0.04), 2)
BARRIERS = {1: [1, 1], 2: [1, 3, 9], 4: [1, 10, 135, 1575, 11025]}
CONFIG = """
[reaction]
type = "two_pseudoscalars"
beam = "pi-"
beam_momentum = 190.0
final_state = ["eta", "pi-"]
frame = "gottfried_jackson"
[stage2]
starts = 3
[stage2.resonances.a2]
mass = {start = 1.3}
width = {start = 0.12}
waves = ["D1+"]
[stage2.resonances.pi1]
mass = {start = 1.55}
width = {start = 0.3}
waves = ["P1+"]
"""
TRUTH = {"a2.mass": 1.318, "a2.width": 0.107, "pi1.mass": 1.6, "pi1.width": 0.35}


def momentum(m, meson):
    return np.sqrt((m**2 - (meson + PION) ** 2) * (m**2 - (meson - PION) ** 2)) / (2 * m)


def phase_space(m, meson, L):
    q = momentum(m, meson)
    z = (q * RADIUS) ** 2
    return q / m * z**L / np.polyval(BARRIERS[L], z)


def breit_wigner(m, mass, width, L, meson=ETA):
    running = width * phase_space(m, meson, L) / phase_space(mass, meson, L)
    return mass * width / (mass**2 - m**2 - 1j * mass * running)


def amplitudes(meson=ETA):
    """By wave, at `MASSES`. Every width runs with ηπ. No config has a model of G1+."""
    m = MASSES
    a2 = breit_wigner(m, TRUTH["a2.mass"], TRUTH["a2.width"], 2)
    pi1 = breit_wigner(m, TRUTH["pi1.mass"], TRUTH["pi1.width"], 1)
    return {
        "D1+": 300 * a2 * np.sqrt(m * phase_space(m, meson, 2)),
        "P1+": 90 * np.exp(2.5j) * pi1 * np.sqrt(m * phase_space(m, meson, 1)),
        "G1+": 20 * np.exp(9j * m**2),
    }


def rows(waves=None, reference="D1+", seed=None):
    """The rows of a table. With a `seed`, the numbers scatter by their errors."""
    waves = waves or amplitudes()
    rng = np.random.default_rng(seed)
    noise = 0 if seed is None else 1
    found = []
    for wave, values in waves.items():
        for i, m in enumerate(MASSES):
            intensity = abs(values[i]) ** 2
            error = 2 * np.sqrt(intensity) + 5
            phase = np.angle(values[i] / waves[reference][i], deg=True)
            found.append(
                {
                    "mass": m,
                    "wave": wave,
                    "intensity": intensity + noise * error * rng.normal(),
                    "intensity_error": error,
                    "phase": "" if wave == reference else phase + noise * 4 * rng.normal(),
                    "phase_error": "" if wave == reference else 4.0,
                    "reference": reference,
                }
            )
    return found


def write_rows(path, table):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(table)
    return path.name


def load(folder, **overrides):
    """The config with these keys of [stage2]."""
    (folder / "analysis.toml").write_text(CONFIG)
    return argand.load(folder / "analysis.toml", {f"stage2.{k}": x for k, x in overrides.items()})


def series(table, wave, kind):
    """The (mass, value, error) of one wave's intensities or phases."""
    own = [row for row in table if row["wave"] == wave]
    return [(float(x["mass"]), float(x[kind]), float(x[f"{kind}_error"])) for x in own]


def write_hepdata(path, columns):
    """A table as HEPData gives it, in MeV, of columns {(name, wave): series}, by its suffix."""
    masses = [1000 * m for m, _, _ in next(iter(columns.values()))]
    entries = [
        [
            {
                "value": x,
                "errors": [{"symerror": e, "label": "stat"}, {"symerror": "5%", "label": "sys"}],
            }
            for _, x, e in points
        ]
        for points in columns.values()
    ]
    if path.suffix == ".csv":
        lines = ["#: table_doi: none", "#: description: waves, in bins"]
        for (name, wave), points in columns.items():
            lines += [f"#: WAVE,{wave}", f"M [MEV],{name},stat +,stat -,sys +,sys -"]
            lines += [f"{1000 * m},{x},{e},{-e},5%,-5%" for m, x, e in points] + [""]
        path.write_text("\n".join(lines))
    elif path.suffix == ".yaml":  # JSON is YAML too
        mass = {"header": {"name": "M", "units": "MEV"}, "values": [{"value": m} for m in masses]}
        dependent = [
            {
                "header": {"name": name},
                "qualifiers": [{"name": "WAVE", "value": wave}],
                "values": own,
            }
            for (name, wave), own in zip(columns, entries, strict=True)
        ]
        path.write_text(
            json.dumps({"independent_variables": [mass], "dependent_variables": dependent})
        )
    else:
        waves = [{"value": wave, "group": i, "colspan": 1} for i, (_, wave) in enumerate(columns)]
        values = [
            {
                "x": [{"value": str(m)}],
                "y": [own[i] | {"group": g} for g, own in enumerate(entries)],
            }
            for i, m in enumerate(masses)
        ]
        headers = [{"name": name, "colspan": 1} for name in ["M [MEV]", *(x for x, _ in columns)]]
        path.write_text(
            json.dumps({"headers": headers, "qualifiers": {"WAVE": waves}, "values": values})
        )
    return path.name
