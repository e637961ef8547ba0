"""Amplitudes and covariances from a HEPData record."""

import io
import json
import tarfile

import pytest
import xarray as xr
import yaml
from support.results import stored_group

import argand


def test_a_hepdata_record_gives_the_fit_of_the_store_that_it_was_built_from(toy):
    waves = stored_group(toy).isel(
        wave=[0, 1, 3], parameter=[0, 1, 2, 3, 6, 7], parameter_b=[0, 1, 2, 3, 6, 7]
    )
    latex = (
        r"1^{++}0^{+} \rho(770) \pi S",
        r"2^{++}1^{+} \rho(770) \pi D",
        r"2^{++}1^{+} f_{2}(1270) \pi P",
    )
    names = [f"{part}(AMP(${x}$)) [SQRT(NUM EVENTS)]" for x in latex for part in ("RE", "IM")]
    limits = {"lower": "0.100 GeV**2", "upper": "0.500 GeV**2"}
    table = {
        "headers": [{"name": name} for name in ["M [GeV]", *names]],
        "qualifiers": {
            f"$t'$ bin {k} limit": [{"group": 0, "colspan": 6, "value": x}]
            for k, x in limits.items()
        },
        "values": [
            {
                "x": [{"value": f"{m:.2f}"}],
                "y": [{"group": g, "value": str(x)} for g, x in enumerate(row.ravel().view(float))],
            }
            for m, row in zip(waves["mass"].values, waves["amplitude"].values[0], strict=True)
        ],
    }
    (record := toy.parent / "record").mkdir()
    (record / "amplitudes.json").write_text(json.dumps(table))
    analysis = argand.load(toy, {"stage2.input": "record", "output": "record.zarr"})
    with pytest.raises(argand.DataError, match="covariance_matrices.tar.gz"):
        argand.fit_resonances(analysis)
    with tarfile.open(record / "covariance_matrices.tar.gz", "w:gz") as archive:
        for m, matrix in zip(waves["mass"].values, waves["covariance"].values[0], strict=True):
            text = yaml.dump(
                {
                    "dependent_variables": [
                        {"values": [{"value": x} for x in matrix.ravel().tolist()]}
                    ]
                }
            ).encode()
            member = tarfile.TarInfo(
                f"covariance_matrices/covariance_matrix__m_{m:.2f}__t_0.100_to_0.500.yaml"
            )
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    fit = argand.fit_resonances(analysis)
    xr.testing.assert_allclose(
        fit[["chi2", "error"]], stored_group(toy, "stage2")[["chi2", "error"]], rtol=1e-3
    )
