"""Tables of a binned Dalitz wave, as a paper would give them."""

import numpy as np


def write_wave_table(path, s, values, error):
    """Write magnitudes and phases, whose errors are those of an equal `error` on Re and Im."""
    columns = (
        s,
        abs(values),
        np.angle(values, deg=True),
        error + 0 * s,
        np.degrees(error / abs(values)),
    )
    header = "s,magnitude,phase,magnitude_error,phase_error"
    np.savetxt(path, np.transpose(columns), delimiter=",", header=header, comments="")
