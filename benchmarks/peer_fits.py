"""The likelihood of `baseline.Baseline` in iminuit, laddu and tensorwaves, each at its best.

Each has `value(x)`, `minimise(x)`, which gives the point and its NLL, and `covariance(x)`. Points
are the baseline's. All get an analytic gradient, and no pass over the Monte Carlo.
"""

import numpy as np
from iminuit import Minuit


def _couplings(baseline, real, make_complex):
    """For each sector and rank, [(wave, T)], with `real(i)` as the i-th parameter."""
    numbers = baseline.unpack(np.arange(1.0, baseline.size + 1))
    return [
        (
            s,
            [
                (a, make_complex(real(int(z.real) - 1), real(int(z.imag) - 1) if z.imag else 0.0))
                for a, z in enumerate(column)
                if z
            ],
        )
        for s, part in enumerate(numbers)
        for column in part.T
    ]


class Numpy:
    def __init__(self, baseline):
        self.baseline, self.covariance = baseline, baseline.covariance

    def value(self, x):
        return self.baseline(x)[0]

    def minimise(self, x):
        result = self.baseline.minimise(x)
        return result.x, result.fun


class Migrad(Numpy):
    """Strategy 0, which runs no HESSE of its own. HESSE takes n²/2 calls, so differences of the
    gradient are the quickest covariance here too."""

    def minimise(self, x):
        last = {}

        def both(y):
            if last.get("at") != y.tobytes():
                last.update(at=y.tobytes(), result=self.baseline(y))
            return last["result"]

        minuit = Minuit(lambda y: both(y)[0], x, grad=lambda y: both(y)[1])
        minuit.errordef, minuit.strategy, minuit.errors, minuit.tol = 0.5, 0, 0.5, 1.0
        minuit.migrad(ncall=10**6, iterate=1)
        return np.array(minuit.values), minuit.fval


class Laddu:
    """Its JIT backend. One pseudo-event for each wave stands for the integral matrix."""

    def __init__(self, baseline):
        import laddu as ld

        def dataset(sectors):
            columns = {
                f"{part}{s}_{a}": np.ascontiguousarray(getattr(row, part))
                for s, psi in enumerate(sectors)
                for a, row in enumerate(psi)
                for part in ("real", "imag")
            }
            return ld.Dataset.from_arrays(p4s={}, scalars=columns)

        self.names, terms = [f"x{i:03}" for i in range(baseline.size)], []
        free = [ld.parameter(name, initial=1.0) for name in self.names]
        for s, column in _couplings(baseline, free.__getitem__, ld.complex):
            parts = [
                t * ld.complex(ld.scalar(f"real{s}_{a}"), ld.scalar(f"imag{s}_{a}"))
                for a, t in column
            ]
            terms.append(sum(parts[1:], parts[0]).norm_sqr())
        width = max(len(n) for _, n, _ in baseline.sectors)
        roots = [
            np.pad(np.linalg.cholesky(n), ((0, 0), (0, width - len(n))))
            for _, n, _ in baseline.sectors
        ]
        data = dataset([psi for psi, _, _ in baseline.sectors])
        term = ld.ExtendedNLL(
            ld.Model(sum(terms[1:], terms[0])), data=data, accepted_mc=dataset(roots)
        )
        execution = ld.Execution(
            "jit", precision="f64", autodiff="reverse", threads=1, normalization="general"
        )
        self.ld, self.likelihood = ld, ld.Likelihood([term], execution=execution)
        self.order = [self.names.index(name) for name in self.likelihood.parameter_names]

    def value(self, x):
        return self.likelihood.value_and_gradient(list(x[self.order]))[0] / 2

    def _fit(self, x, errors, steps):
        config = self.ld.ganesh.LBFGSBConfig(history_size=30, error_mode=errors)
        start = dict(zip(self.names, x.tolist(), strict=True))
        return self.likelihood.fit(
            start, config=config, terminators=[self.ld.ganesh.MaxSteps(steps)]
        )

    def minimise(self, x):
        fit = self._fit(x, "skip", 3000)
        return np.array(fit.values)[np.argsort(self.order)], fit.objective / 2

    def covariance(self, x):
        start = dict(zip(self.names, x.tolist(), strict=True))
        return self.likelihood.fit(start, terminators=[self.ld.ganesh.MaxSteps(1)]).covariance


class Tensorwaves:
    """Its JAX function and its L-BFGS-B, with an estimator of our own that is jitted whole."""

    def __init__(self, baseline):
        import jax
        import jax.numpy as jnp
        import sympy as sp
        from tensorwaves.function.sympy import create_parametrized_function

        jax.config.update("jax_enable_x64", True)
        self.names = [f"x{i:03}" for i in range(baseline.size)]
        free, intensity = sp.symbols(self.names, real=True), 0
        for s, column in _couplings(baseline, free.__getitem__, lambda re, im: re + sp.I * im):
            amplitude = sp.Add(*(t * sp.Symbol(f"f{s}_{a}") for a, t in column))
            intensity += (
                sp.re(amplitude, evaluate=False) ** 2 + sp.im(amplitude, evaluate=False) ** 2
            )
        function = create_parametrized_function(intensity, dict.fromkeys(free, 1.0), backend="jax")
        self.columns = {
            f"f{s}_{a}": jnp.asarray(row)
            for s, (psi, _, _) in enumerate(baseline.sectors)
            for a, row in enumerate(psi)
        }
        units = [baseline.unpack(unit) for unit in np.eye(baseline.size)]
        rows = [np.array([unit[s] for unit in units]) for s in range(len(baseline.sectors))]
        form = sum(
            np.einsum("iar,ab,jbr->ij", u, n, u.conj(), optimize=True).real
            for u, (_, n, _) in zip(rows, baseline.sectors, strict=True)
        )

        def nll(x, columns):
            values = columns | dict(zip(self.names, x, strict=True))
            return (
                x @ form @ x
                - jnp.log(
                    function.function(*(values[k] for k in function.argument_order)).real
                ).sum()
            )

        self.both = jax.jit(jax.value_and_grad(nll))
        self.row = jax.jit(
            lambda x, v, columns: jax.jvp(lambda y: jax.grad(nll)(y, columns), (x,), (v,))[1]
        )
        self.row(np.ones(baseline.size), np.ones(baseline.size), self.columns)  # compiles
        self.last = None, None

    def _at(self, x):
        if self.last[0] != x.tobytes():
            self.last = x.tobytes(), self.both(x, self.columns)
        return self.last[1]

    def value(self, x):
        return float(self._at(x)[0])

    def __call__(self, parameters):
        return self.value(np.array([parameters[name] for name in self.names], float))

    def gradient(self, parameters):
        gradient = self._at(np.array([parameters[name] for name in self.names], float))[1]
        return dict(zip(self.names, np.asarray(gradient), strict=True))

    def minimise(self, x):
        from tensorwaves.optimizer import ScipyMinimizer

        optimiser = ScipyMinimizer(
            "L-BFGS-B", use_analytic_gradient=True, ftol=1e-10, gtol=1e-8, maxcor=30
        )
        fit = optimiser.optimize(self, dict(zip(self.names, x.tolist(), strict=True)))
        return np.array([fit.parameter_values[name] for name in self.names]), fit.estimator_value

    def covariance(self, x):
        return np.linalg.inv([self.row(x, unit, self.columns) for unit in np.eye(len(x))])
