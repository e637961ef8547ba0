"""The status and the warnings at the end of a search."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import xarray as xr

from argand.fitting.fit import Attempt, Conclusion
from argand.fitting.parameters import Parameter, Parameters
from argand.fitting.verdict import fit_status, fit_warnings

PARAMETERS = Parameters(
    [
        Parameter("mass", 1.3, limits=(1.0, 2.0)),
        Parameter("phase", 0.0, angle=True),
        Parameter("slope", 1.0),
        Parameter("radius", 5.0, free=False),
    ]
)
HEADLINE = np.array([True, True, False, True])
ERRORS = [0.01, 2.0, 0.1, 0.0]


@dataclass(frozen=True)
class Model:
    """All that a verdict asks of a fit."""

    parameters: Parameters = PARAMETERS
    objective: str = "chi2"
    degeneracy: str = ""


def ending(value, *flags, **moved):
    """A start that ended at the best parameters, but for those that are named."""
    values = dict(zip(PARAMETERS.names, PARAMETERS.start, strict=True)) | moved
    return Attempt(PARAMETERS.vector(values), value, flags)


def minimum(*others, errors=ERRORS, chi2=20.0, ndf=20):
    """A minimum at 20 that two starts have found."""
    attempts = [*others, ending(20.0), ending(20.05)]
    statistics = xr.Dataset({"chi2": chi2, "ndf": ndf, "points": ndf + 3})
    return Conclusion(attempts, PARAMETERS.start, np.diag(np.square(errors)), statistics)


def warnings(found, **model):
    return fit_warnings(Model(**model), found, HEADLINE, table="stage2")


def test_a_confirmed_minimum_is_ok_and_has_no_warning():
    assert fit_status(Model(), minimum()) == ("ok", "")
    assert warnings(minimum()) == []


def test_a_fit_is_flagged_only_if_every_start_is():
    flagged = [ending(5.0, "swapped"), ending(3.0, "mass is at a limit", "not converged")]
    assert fit_status(Model(), minimum(*flagged)) == ("ok", "")
    assert fit_status(Model(), replace(minimum(), attempts=flagged)) == (
        "flagged",
        "Every start is flagged. The best one: mass is at a limit; not converged.",
    )


@pytest.mark.parametrize(
    ("errors", "name"),
    [
        ([1.5, 2, 0.1, 0], "mass"),
        ([0.01, 2, np.nan, 0], "slope"),
        ([0.01, np.inf, 0.1, 0], "phase"),
    ],
)
def test_an_error_that_is_unknown_or_wider_than_the_limits_is_undetermined(errors, name):
    found = fit_status(Model(), minimum(errors=errors))
    assert found == ("undetermined", f"The data do not fix all of {name}.")


def test_a_long_list_of_loose_parameters_is_cut_short():
    parameters = Parameters([Parameter(name, 0.0) for name in "abcdefg"])
    _, message = fit_status(Model(parameters), minimum(errors=[np.nan] * 7))
    assert "a, b, c, d, e, f, …" in message


def test_a_degeneracy_outranks_errors_that_look_fine():
    assert fit_status(Model(degeneracy="Fix one."), minimum()) == ("undetermined", "Fix one.")


def test_too_few_points_are_named_as_the_reason():
    status, message = fit_status(Model(), minimum(errors=[np.nan] * 4, ndf=-1))
    assert status == "undetermined"
    assert "only 2 numbers for 3 parameters" in message


def test_a_late_flag_fails_the_fit_and_only_a_failure_tells_its_cause():
    sound = replace(minimum(), cause="Too few events.")
    assert fit_status(Model(), sound) == ("ok", "")
    assert fit_status(Model(), replace(sound, flags=["runaway"])) == (
        "flagged",
        "At the end of the best start: runaway. Too few events.",
    )


def test_a_minimum_that_one_start_found_asks_for_more():
    lonely = replace(minimum(), attempts=[ending(20.0), ending(20.2)], warnings=["Its own."])
    assert warnings(lonely) == [
        "Only one start found this minimum. Raise stage2.starts to confirm it.",
        "Its own.",
    ]


def test_a_flagged_start_is_mentioned_if_it_is_clearly_lower():
    assert warnings(minimum(ending(19.95, "swapped"))) == []
    assert warnings(minimum(ending(12.0, "swapped"))) == [
        "A flagged start is lower, at 12.0: swapped."
    ]


@pytest.mark.parametrize(("objective", "higher"), [("chi2", "4.0"), ("nll", "8.0")])
def test_the_lowest_rival_is_told_in_units_of_chi2(objective, higher):
    found = minimum(ending(24.4, mass=1.5), ending(24.0, mass=1.34))
    (warning,) = warnings(found, objective=objective)
    assert f"only {higher} higher in χ²" in warning


@pytest.mark.parametrize(
    ("other", "objective"),
    [
        pytest.param(ending(24.0, mass=1.32), "chi2", id="within three errors"),
        pytest.param(ending(29.5, mass=1.5), "chi2", id="too high in chi2"),
        pytest.param(ending(25.0, mass=1.5), "nll", id="too high in NLL"),
        pytest.param(ending(24.0, "swapped", mass=1.5), "chi2", id="flagged"),
        pytest.param(ending(24.0, phase=360), "chi2", id="another angle"),
        pytest.param(ending(24.0, slope=9), "chi2", id="no headline parameter"),
        pytest.param(ending(24.0, radius=9), "chi2", id="a fixed parameter"),
    ],
)
def test_what_is_no_rival(other, objective):
    assert warnings(minimum(other), objective=objective) == []


def test_chi2_is_too_high_below_a_probability_of_one_in_ten_thousand():
    """For 2 degrees of freedom the probability is exp(−χ²/2), so the limit is 18.42."""
    assert warnings(minimum(chi2=18.3, ndf=2)) == []
    (warning,) = warnings(minimum(chi2=18.5, ndf=2))
    assert "χ² is too high" in warning
    assert warnings(minimum(chi2=18.5, ndf=0)) == []


def test_a_chi2_with_resampled_errors_is_no_goodness_of_fit():
    found = minimum(ending(24.0, mass=1.5), chi2=1000.0)
    assert len(warnings(found)) == 2
    assert warnings(replace(found, error_method="resampling")) == []
