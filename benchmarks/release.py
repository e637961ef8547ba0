"""An earlier argand from this checkout's history, to run side by side with the present one."""

import os
import subprocess
from pathlib import Path

FIRST_RELEASE = "f593b1e"
_CHECKOUT = Path(__file__).resolve().parents[1]
_LAYERS = "physics", "fitting", "datasets", "stage1_massindep", "stage2_resfit"


def environments_of(commit, folder):
    """The environments in which Python imports argand from that commit, and from this checkout."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "-C", _CHECKOUT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    (folder / "pipeline").rename(folder / "argand")
    for layer in _LAYERS:
        (folder / layer).rename(folder / "argand" / layer)
    return os.environ | {"PYTHONPATH": str(folder)}, os.environ
