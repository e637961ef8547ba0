"""The CPU time of a decay amplitude for each event and wave, in argand and in laddu.

    python benchmarks/tree_speed.py

The waves are those of the tests' reference. Both programs start from the momenta in the frame of X,
and use one thread. laddu gets all waves as one mapping of expressions, which it may share, and the
terms of their symmetrisation from argand. Its time is the difference between two sizes of sample,
so that compiling does not count, with the faster of its two backends.
"""

from functools import cache, reduce
from operator import add

import laddu as ld
import numpy as np
from support.tree_events import CASES, on_shell, reaction_of
from timing import timed

from argand.physics.barrier import barrier_polynomial
from argand.physics.spin import clebsch_gordan
from argand.physics.trees.terms import symmetrised
from argand.physics.trees.waves import parse_wave

SIZES = {"K pi pi": 200_000, "omega pi, photon": 200_000, "5 pi": 20_000}


def breakup(m, first, second):
    s = m * m
    squared = (s - (first + second) * (first + second)) * (s - (first - second) * (first - second))
    return (squared.sqrt() if isinstance(squared, ld.Expr) else np.sqrt(squared)) / (2 * m)


def barrier_squared(q, state):
    z = q * q * state.radius**2
    return reduce(lambda x, y: x * y, [z] * state.L, 1.0) / barrier_polynomial(z, state.L)


class Expressions:
    """The recursion of `argand.physics.trees.amplitudes`, as expressions of laddu."""

    def __init__(self, model):
        self.model = model
        for name in ("vector", "mass", "harmonic", "radial", "angular"):
            setattr(self, name, cache(getattr(self, name)))

    def vector(self, path, places):
        if not path:
            return reduce(add, [ld.Vec4.event(f"p{place}") for place in places])
        return self.vector(path[:-1], places).boost(-self.vector(path[:-1], path[-1]).beta())

    def mass(self, places):
        return self.vector((), places).m() if len(places) > 1 else self.model.masses[places[0]]

    def harmonic(self, path, places, L, m):
        p = self.vector(path, places).vec3()
        return np.sqrt(4 * np.pi) * ld.spherical_harmonic(L, m, costheta=p.costheta(), phi=p.phi())

    def radial(self, branch):
        state = branch.state
        if len(branch.daughters) != 2:
            return 1.0
        a, b = branch.daughters
        m, masses = self.mass(branch.places), (self.mass(a.places), self.mass(b.places))
        q = breakup(m, *masses)
        total = self.radial(a) * self.radial(b)
        if state.L:
            total = total * barrier_squared(q, state).sqrt()
        if not state.shape:
            return total
        width = dict(state.shape.constants)["width"]
        if state.size == 2:
            q0 = breakup(state.mass, *masses)
            rate = q * barrier_squared(q, state) / m
            width = rate * (width * state.mass / q0 / barrier_squared(q0, state))
        return total / ld.complex(state.mass**2 - m * m, -state.mass * width)

    def of_daughter(self, branch, path, m):
        return self.angular(branch, (*path, branch.places), m) if branch.daughters else 1.0

    def angular(self, branch, path, M):
        state = branch.state
        if len(branch.daughters) == 3:
            first, second = (self.vector(path, (place,)).vec3() for place in branch.leaves[:2])
            n = first.cross(second)
            return ld.complex(-M * n.px(), -n.py()) * 1.5**0.5 if M else n.pz() * 3**0.5
        a, b = branch.daughters
        terms = []
        for m_a in range(-a.state.spin, a.state.spin + 1):
            for m_b in range(-b.state.spin, b.state.spin + 1):
                m_L = M - m_a - m_b
                c = clebsch_gordan(a.state.spin, m_a, b.state.spin, m_b, state.S)
                c *= clebsch_gordan(state.L, m_L, state.S, m_a + m_b, state.spin)
                if c:
                    spins = self.of_daughter(a, path, m_a) * self.of_daughter(b, path, m_b)
                    terms.append(c * self.harmonic(path, a.places, state.L, m_L) * spins)
        return reduce(add, terms)

    def rows(self, name):
        wave = parse_wave(self.model, name)
        terms = symmetrised(wave.state, self.model.particles)
        psi, mirrored = (
            reduce(add, [w * self.radial(tree) * self.angular(tree, (), M) for w, tree in terms])
            for M in (wave.M, -wave.M)
        )
        mirrored = mirrored * (wave.state.parity * (-1) ** ((wave.state.spin - wave.M) % 2))
        if not self.model.has_photon_beam:
            return [(psi - wave.reflectivity * mirrored) * (0.5**0.5 if wave.M else 0.5)]
        turn, degree = ld.cis(ld.scalar("Phi")), ld.scalar("degree")
        return [
            0.5
            * (1 + sign * wave.reflectivity * degree).sqrt()
            * (psi / turn + sign * mirrored * turn)
            for sign in (1, -1)
        ]


def laddu_events(model, decay):
    given = decay[:, : 3 * (len(model.places) - 1)].reshape(len(decay), -1, 3)
    vectors = on_shell(np.hstack([given, -given.sum(axis=1, keepdims=True)]), model.masses)
    return ld.Dataset.from_arrays(
        p4s={f"p{place}": vectors[:, place].copy() for place in model.places},
        scalars={"Phi": decay[:, -2].copy(), "degree": decay[:, -1].copy()},
    )


def best_time(function, *arguments, **options):
    return min(timed(function, *arguments, **options)[1] for _ in range(3))


def compare(name, size):
    case = CASES[name]
    reaction, waves = reaction_of(case["model"]), list(case["waves"])
    masses = np.full(size, case["integral_mass"])
    decay = reaction.generate(masses, np.random.default_rng(1), {"polarisation": 0.35})
    writer = Expressions(reaction.model)
    rows = {f"{wave} {i}": row for wave in waves for i, row in enumerate(writer.rows(wave))}
    few, many = (laddu_events(reaction.model, x) for x in (decay[:100], decay))

    ours = reaction.amplitudes(decay[:100], waves).reshape(len(rows), -1)
    gap = np.abs(np.array(list(few.evaluate(rows).values())) - ours).max() / np.abs(ours).max()
    assert gap < 1e-8, f"the amplitudes differ by {gap}"
    times = {"argand": best_time(reaction.amplitudes, decay, waves)}
    for backend in ("cpu", "jit"):
        execution = ld.Execution(backend, precision="f64", threads=1)
        short, long = (best_time(x.evaluate, rows, execution=execution) for x in (few, many))
        times[f"laddu, {backend}"] = long - short
    print(f"{name}, {len(waves)} waves, which agree within {gap:.0e}:")
    for program, seconds in times.items():
        each = seconds / size / len(waves) * 1e9
        print(f"  {program:11} {each:8.1f} ns  {seconds / times['argand']:6.1f}", flush=True)


if __name__ == "__main__":
    for name, size in SIZES.items():
        compare(name, size)
