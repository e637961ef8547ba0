"""Reading and judging the results of an analysis."""

import subprocess
import sys
from pathlib import Path

import xarray as xr


def stored_group(config, name="stage1"):
    """A group as plain xarray reads it."""
    return xr.open_zarr(
        config.with_name("results.zarr"), group=name, consolidated=False, chunks=None
    ).load()


def pulls(fit, truth):
    part = fit.sel(parameter=list(truth))
    return ((part["value"] - list(truth.values())) / part["error"]).values


def require_valid_hepdata(folder):
    validator = Path(sys.executable).with_name("hepdata-validate")
    result = subprocess.run([validator, "-d", folder / "hepdata"], capture_output=True, text=True)
    assert result.returncode == 0 and "is valid" in result.stdout, result.stdout
