"""The likelihood of a refit of the η π example in laddu, which takes every event at its own mass.

The line shapes, phase space and sums are written out here. Only the decay amplitudes and the
factors that normalise them and the Monte Carlo come from argand.
"""

import laddu as ld
import numpy as np

WAVES = {"a0(980)": ["S0+", "S0-"], "a2(1320)": ["D0+", "D1+", "D2+", "D-1-"]}
SPINS = {"a0(980)": 0, "a2(1320)": 2}
NAMES = [wave for waves in WAVES.values() for wave in waves]


def rate(m, spin, daughters, sqrt):
    """(q/m) F_L²(q), for arrays and for laddu's expressions."""
    a, b = daughters
    q2 = (m * m - (a + b) ** 2) * (m * m - (a - b) ** 2) / (4 * m * m)
    z = q2 / 0.1973**2
    return sqrt(q2) / m * (z * z / (z * z + 3 * z + 9) if spin else 1.0)


def event_columns(fit, role, *, normalised=True):
    """The columns and weights of the data or the accepted events of a `BinnedEventFit`.

    Unless they are `normalised`, Ψ is as it comes, and a weight is just 1 over the generated ones.
    """
    daughters = fit.mesh.binned.reaction.masses[:2]
    parts = []
    for cell in fit.cells:
        factors, source = cell.normalised, cell.normalised.source
        order = [source.waves[i] for i in source.modelled]
        for sample, name in enumerate(source.events.samples):
            for decay, weights in source.events.decays(name, role):
                m = decay[:, -1]
                psi = source.events.reaction.amplitudes(decay, order).real
                per_event = 1 / source.events.weight("generated") * len(source.events.samples)
                if normalised:
                    psi = psi * np.sqrt(factors.span.factors(m, factors.of_waves))[:, None]
                    per_event = factors.span.factors(m, factors.of_samples[sample])
                if role == "accepted":
                    weights = weights * per_event * source.luminosities[sample]
                columns = {"s": m * m, "weight": weights}
                for resonance, waves in WAVES.items():
                    space = rate(m, SPINS[resonance], daughters, np.sqrt)
                    columns[f"rate{SPINS[resonance]}"] = space
                    factor = np.sqrt(m * space * np.ptp(source.edges) / 0.02)
                    for wave in waves:
                        for row, values in enumerate(psi[order.index(wave)]):
                            columns[f"psi{NAMES.index(wave)}_{row}"] = factor * values
                parts.append(columns)
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


class LadduRefit:
    """The fit of these columns, with argand's names. `sizes` are the scales of the parameters."""

    def __init__(self, fit, data, accepted, sizes):
        parameters = fit.parameters
        self.free = parameters.free
        self.sizes = sizes[self.free]
        self.labels = [f"x{i:02}" for i in np.flatnonzero(self.free)]
        value = dict.fromkeys(parameters.names, 0.0)
        free_names = np.array(parameters.names)[self.free]
        for name, label, size in zip(free_names, self.labels, self.sizes, strict=True):
            value[name] = float(size) * ld.parameter(label, initial=1.0)

        daughters = fit.mesh.binned.reaction.masses[:2]
        sums = {}
        for resonance, waves in WAVES.items():
            mass, width = value[f"{resonance}.mass"], value[f"{resonance}.width"]
            spin = SPINS[resonance]
            running = ld.scalar(f"rate{spin}") / rate(mass, spin, daughters, lambda x: x.sqrt())
            shape = mass * width / ld.complex(mass * mass - ld.scalar("s"), -mass * width * running)
            for wave in waves:
                stem = f"{resonance}[{wave}].coupling[0]"
                term = ld.complex(value[f"{stem}.re"], value[f"{stem}.im"]) * shape
                for row in range(2):
                    part = term * ld.scalar(f"psi{NAMES.index(wave)}_{row}")
                    sums.setdefault((wave[-1], row), []).append(part)
        squares = [sum(terms[1:], terms[0]).norm_sqr() for terms in sums.values()]

        def dataset(columns):
            scalars = {key: x for key, x in columns.items() if key != "weight"}
            return ld.Dataset.from_arrays(p4s={}, scalars=scalars, weights=columns["weight"])

        model = ld.Model(sum(squares[1:], squares[0]))
        term = ld.ExtendedNLL(model, data=dataset(data), accepted_mc=dataset(accepted))
        execution = ld.Execution(
            "jit", precision="f64", autodiff="reverse", threads=1, normalization="general"
        )
        self.likelihood = ld.Likelihood([term], execution=execution)
        self.order = [self.labels.index(name) for name in self.likelihood.parameter_names]
        # argand's NLL also has each sample's share of the luminosity in its logarithm.
        cells = fit.likelihood.cells
        self.constant = -sum(cell.counts @ np.log(cell.shares) for cell in cells)

    def nll(self, x):
        scaled = (x[self.free] / self.sizes)[self.order]
        return self.likelihood.value_and_gradient(list(scaled))[0] / 2 + self.constant

    def minimise(self, x, errors="skip"):
        """The parameters at the minimum next to x, its NLL, and laddu's own result."""
        start = dict(zip(self.labels, (x[self.free] / self.sizes).tolist(), strict=True))
        options = {"error_mode": errors} if errors else {}
        config = ld.ganesh.LBFGSBConfig(history_size=30, **options)
        result = self.likelihood.fit(start, config=config, terminators=[ld.ganesh.MaxSteps(3000)])
        found = x.copy()
        found[self.free] = np.array(result.values)[np.argsort(self.order)] * self.sizes
        return found, result.objective / 2 + self.constant, result

    def errors(self, result):
        """Those of the free parameters, from a result of `minimise` with `errors` None."""
        return np.sqrt(np.diag(result.covariance))[np.argsort(self.order)] * self.sizes
