"""Fit the measured COMPASS amplitudes, and print the result as a truth file for simulations.

python benchmarks/refit_truth.py AMPLITUDES.csv > datasets/published/compass_excerpt_fit.toml
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import argand
from argand.analyses.binned.stage2 import make_problem, stage2_input
from argand.examples.catalogue import write_example

HEADER = """\
# argand's fit of the example compass-resonances to amplitudes that COMPASS measured:
# Phys. Rev. D 98 (2018) 092003, HEPData 10.17182/hepdata.82958.v1/t1 (CC0).
# The input is a model-transcribed excerpt of 93 cells, with assumed errors of 2 on Re T and Im T.
# These numbers are a truth for simulations, not a measurement. χ² = {chi2:.1f}.
# benchmarks/refit_truth.py writes this file.
"""


def main(table):
    with tempfile.TemporaryDirectory() as folder:
        settings = {"input": Path(table).resolve(), "assumed_error": 2, "resamples": 10}
        path = write_example("compass-resonances", Path(folder))
        analysis = argand.load(path, {f"stage2.{key}": x for key, x in settings.items()})
        fit = argand.fit_resonances(analysis)
        model = make_problem(analysis, stage2_input(analysis))[0].model
    values, config = fit["value"].to_series(), analysis.config.stage2
    print(HEADER.format(chi2=float(fit["chi2"])))
    print("tprime =", np.column_stack([fit["tprime_low"], fit["tprime_high"]]).tolist())
    for c in model.components:
        waves = [model.waves[w] for w in c.waves]
        keys = [f'shape = "{c.shape.__name__}"']
        keys += [f"{key} = {values[p.name]:.5g}" for key, p in c.parameters.items()]
        if c.resonant:
            print(f'\n[resonances."{c.name}"]', *keys, f"waves = {json.dumps(waves)}", sep="\n")
        else:
            print(f'\n[waves."{waves[0]}"]\nrange = {config.waves[waves[0]].range}')
            print(f"nonresonant = {{{', '.join(keys)}}}")
    branching, couplings = model.unpack(values.to_numpy())
    for w, wave in enumerate(model.waves):
        print(f'\n[couplings."{wave}"]')
        for term in (term for term in model.terms if term.wave == w):
            c = model.components[term.component]
            z = branching[term.branching] * couplings[:, 0, term.coupling]
            pairs = ", ".join(f"[{abs(x):.8g}, {np.angle(x, deg=True):.6f}]" for x in z)
            print(f'"{c.name if c.resonant else "nonresonant"}" = [{pairs}]')


if __name__ == "__main__":
    main(sys.argv[1])
