"""Simulated D± → K∓K±π±, in NumPy alone and with nothing of argand's.

A point is s = m²(KK) and t = m²(K∓π±) in GeV², with the charge of the D below them.
"""

import numpy as np

D, KAON, PION = 1.86966, 0.493677, 0.13957
TOTAL = D**2 + 2 * KAON**2 + PION**2
LOW, HIGH = 2 * KAON, D - PION  # of m(KK)
# By name: the pair, the spin, the pole in √s, and the coupling.
POLES = {
    "V": ([1, 2], 1, 1.25 - 0.04j, 0.2 + 0j),
    "K": ([1, 3], 0, 0.95 - 0.06j, 0.12 + 0.1j),
}
CONSTANT = 0.6 - 0.4j
DIFFERENCES = {"V": 0.02 - 0.015j, "K": -0.03 + 0.01j}


def _t_range(s):
    """The middle of t at this s, and half its range."""
    bachelor = (D**2 - s - PION**2) / (2 * np.sqrt(s))
    momenta = np.sqrt((s / 4 - KAON**2) * (bachelor**2 - PION**2))
    return KAON**2 + PION**2 + np.sqrt(s) * bachelor, 2 * momenta


def at(mass, cosine):
    """The points (2, n) at this m(KK), and this cos θ from the first kaon to the pion."""
    middle, half = _t_range(mass**2)
    return np.array([mass**2, middle - half * cosine])


def cosine_of(s, t):
    middle, half = _t_range(s)
    return (middle - t) / half


def uniform(rng, size):
    """Somewhat fewer than `size` points (3, n), uniform over the plot and in both charges."""
    s = rng.uniform(LOW**2, HIGH**2, size)
    s = s[rng.random(size) * 0.8 < _t_range(s)[1]]
    return np.vstack([at(np.sqrt(s), rng.uniform(-1, 1, len(s))), rng.choice([-1, 1], len(s))])


def terms(points, differences, poles=POLES):
    """By name, the amplitude of each pole and of the constant."""
    s, t, charge = points
    found = {"NR": np.full(len(s), CONSTANT)}
    for name, (pair, spin, pole, coupling) in poles.items():
        angular = (t - (TOTAL - s - t)) ** spin
        own = coupling + charge * differences.get(name, 0)
        found[name] = own * angular / (pole**2 - (s if pair == [1, 2] else t))
    return found


def intensity(points, differences, poles=POLES, alone=()):
    found = terms(points, differences, poles)
    apart = sum(np.abs(found.pop(name)) ** 2 for name in alone)
    return np.abs(sum(found.values())) ** 2 + apart


def draw(rng, size, density):
    """Exactly `size` points (3, n) that follow the density."""
    parts, ceiling = [], 1.2 * density(uniform(rng, 200_000)).max()
    while sum(part.shape[1] for part in parts) < size:
        points = uniform(rng, 200_000)
        chance = density(points) / ceiling
        assert chance.max() < 1
        parts.append(points[:, rng.random(len(chance)) < chance])
    return np.hstack(parts)[:, :size]


def smeared(rng, points, sigma):
    """The points with m(KK) smeared at a fixed angle, less those that leave the plot."""
    mass = np.sqrt(points[0]) + rng.normal(0, sigma, points.shape[1])
    kept = (mass > LOW) & (mass < HIGH)
    return np.vstack([at(mass[kept], cosine_of(*points[:2, kept])), points[2, kept]])


def asymmetries(differences):
    """The asymmetry of each pole, and the overall one from a midpoint rule."""
    found = {}
    for name, (_, _, _, coupling) in POLES.items():
        negative, positive = (abs(coupling + q * differences.get(name, 0)) ** 2 for q in (-1, 1))
        found[name] = (negative - positive) / (negative + positive)
    steps = (np.arange(600) + 0.5) / 600
    s, cosine = (x.ravel() for x in np.meshgrid(LOW**2 + (HIGH**2 - LOW**2) * steps, 2 * steps - 1))
    points = at(np.sqrt(s), cosine)
    negative, positive = (_t_range(s)[1] @ intensity([*points, q], differences) for q in (-1, 1))
    return found | {"overall": (negative - positive) / (negative + positive)}


def columns(points):
    return dict(zip(("m12_sq", "m13_sq", "q"), points, strict=True))


def config(points, poles=POLES, **tables):
    """The true model as a dict, with every coupling but the first floating."""
    components = {}
    for name, (pair, spin, pole, coupling) in poles.items():
        components[name] = {"shape": "pole", "pair": pair, "spin": spin}
        components[name] |= {"real": pole.real, "imag": pole.imag}
        for key, value in (("re", coupling.real), ("im", coupling.imag)):
            components[name][key] = value if name == "V" else {"start": value}
    components["NR"] = {"shape": "constant", "re": {"start": 0.6}, "im": {"start": -0.4}}
    masses = {"D+": D, "K+": KAON, "K-": KAON, "pi+": PION}
    return {
        "reaction": {
            "type": "dalitz",
            "parent": "D+",
            "final_state": ["K-", "K+", "pi+"],
            "masses": masses,
        },
        "events": {"data": columns(points)},
        "stage1": {"starts": 1},
        "components": components,
        **tables,
    }


CP = {"charge": "q", "components": ["V", "K"]}


def pulls(fit, differences):
    """(fitted − true)/error of the asymmetries of V and K, and of the overall one."""
    own = fit.sel(component=["V", "K"])
    values = [*own["cp_asymmetry"].values, float(fit["overall_cp_asymmetry"])]
    errors = [*own["cp_asymmetry_error"].values, float(fit["overall_cp_asymmetry_error"])]
    return (np.array(values) - list(asymmetries(differences).values())) / errors


def narrow(width, mass=1.0195):
    """The poles, with the vector at this mass and width in GeV, and about half of the events."""
    return POLES | {"V": ([1, 2], 1, mass - 0.5j * width, 2.2 * np.sqrt(width) + 0j)}
