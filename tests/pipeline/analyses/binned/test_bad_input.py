"""Bad events and bad keys of a binned analysis are refused by name."""

import numpy as np
import pytest
from support.commands import SERIAL
from support.results import stored_group
from support.small_toy import edit_events


def with_nan(arrays):
    arrays["final"][1234, 1, 2] = np.nan
    return arrays


@pytest.mark.quick_cases(0, 3)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_nan, "NaN or infinite in row 1234"),
        (lambda a: {"beam": a["beam"]}, 'no array "final"'),
        (lambda a: a | {"final": a["final"][:, :2]}, "needs (n, 3, 4)"),
        (lambda a: {k: 1000 * x for k, x in a.items()}, "MeV"),
        (lambda a: {k: np.roll(x, -1, axis=-1) for k, x in a.items()}, "not the energy"),
        (lambda a: a | {"beam": a["beam"].astype(object)}, "real numbers"),
    ],
)
def test_bad_events_are_named(toy, command, change, message):
    edit_events(toy.parent / "data.npz", change)
    code, text = command("stage1", toy, "--overwrite", *SERIAL)
    assert code == 2 and "data.npz" in text and message in text
    assert (stored_group(toy)["status"] == "ok").all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("stage1.strats=3", 'stage1.strats: unknown key. Did you mean "starts"?'),
        ("stage1.starts=many", 'stage1.starts: give a whole number from 1 to 10000, or "auto"'),
        ("stage1.mass.bins=0", "stage1.mass.bins"),
        ('stage1.waves=["2++ 1+ rho(770) pi S"]', "is impossible"),
        ("events.accepted=nowhere.npz", "nowhere.npz does not exist"),
        ('stage2.resonances.a2(1320).waves=["2++ 2+ rho(770) pi D"]', "is not in stage1.waves"),
        ("stage2.resonances.a2(1320).widht=1", 'Did you mean "width"?'),
        ("stage2.resonances.a2(1320).mass.limit=[1, 2]", 'Did you mean "limits"?'),
        ("stage2.resonances.a2(1320).mass.start=nan", "finite"),
        ("events.accepted=data.npz", "the same events as events.data"),
        ("reaction.isobars.rho.mass=1", "unknown isobar"),
        ('events={data="data.npz", accepted="generated.npz", generated="accepted.npz"}', "swapped"),
    ],
)
def test_bad_config_is_named(toy, command, setting, message):
    code, text = command("check", toy, "--set", setting, *SERIAL)
    assert code == 2 and "analysis.toml" in text and message in text
