"""The yields of freed waves, in cells whose steps are known amplitudes plus correlated noise."""

import numpy as np
import pytest
from support.known_waves import points

from argand import ArgandError, observables, plot
from argand.datasets.amplitude_table import rank_one_result
from argand.datasets.store import CELL
from argand.reporting.stage1 import to_export
from argand.stage2_resfit.measurement import with_spin_density

ANCHOR, ABSENT, PRESENT = "2-+ 0+ f2(1270) pi S", "1++ 0+ [0++] pi P", "1++ 0+ [1--] pi S"
STEPS, CELLS = 8, 300
LOWS = 0.3 + 0.1 * np.arange(STEPS)
NAMES = [ANCHOR, *(f"{w} ({x:g} to {x + 0.1:g})" for w in (ABSENT, PRESENT) for x in LOWS)]
TRUTH = np.array([100, *STEPS * [0], *STEPS * [3 + 4j]])
OVERLAP = 0.3 + 0.4j  # of each step with its like in the other wave


@pytest.fixture(scope="module")
def waves():
    rng = np.random.default_rng(0)
    size = len(NAMES)
    mixing = np.eye(2 * size) + 0.1 * rng.normal(size=(2 * size, 2 * size))
    # The noise of one wave follows that of the other, turned by 90°.
    mixing[2 + 2 * STEPS :] += np.kron(np.eye(STEPS), [[0, -1], [1, 0]]) @ mixing[2 : 2 + 2 * STEPS]
    values = TRUTH + (rng.normal(size=(1, CELLS, 2 * size)) @ mixing.T).view(complex)
    covariance = np.tile(mixing @ mixing.T, (1, CELLS, 1, 1))
    integral = np.eye(size, dtype=complex)
    first = 1 + np.arange(STEPS)
    integral[first, first + STEPS], integral[first + STEPS, first] = OVERLAP, np.conj(OVERLAP)
    edges = np.linspace(1.24, 1.27, CELLS + 1)
    mass, sectors = np.column_stack([edges[:-1], edges[1:]]), dict.fromkeys(NAMES, "positive")
    result = rank_one_result(np.array([[0.1, 0.2]]), mass, sectors, values, covariance, "fit")
    result = with_spin_density(result)
    result["integral"] = (*CELL, "wave", "wave_b"), np.tile(integral, (1, CELLS, 1, 1))
    result["raw_amplitude"] = result["amplitude"]
    result["solutions"] = result["data_events"] = CELL, np.ones((1, CELLS), int)
    return result.assign_coords(
        freed_wave=("wave", ["", *STEPS * [ABSENT], *STEPS * [PRESENT]]),
        step_low=("wave", [np.nan, *LOWS, *LOWS]),
        bachelor_mass=("wave", np.full(size, 0.14)),
    )


def is_about(values, errors, truth):
    """Whether the sum of independent measurements agrees with that of their truth."""
    return abs((values - truth).sum()) < 3 * np.linalg.norm(errors)


@pytest.mark.parametrize(
    ("select", "truth"),
    [(ABSENT, 0), (NAMES[3], 0), (PRESENT, 25 * STEPS), ([ABSENT, PRESENT], 25 * STEPS)],
)
def test_the_noise_of_steps_is_no_yield(waves, select, truth):
    found = observables.intensity(waves, select)
    values, errors = found["value"].values, found["error"].values
    assert is_about(values, errors, truth)
    assert 0.5 < np.std((values - truth) / errors) < 1.15  # errors of pure noise are generous


def test_freed_waves_overlap_as_wholes(waves):
    found = observables.overlap(waves, ABSENT, PRESENT)
    assert is_about(found["value"].values, found["error"].values, 0)
    both, *each = (
        observables.intensity(waves, x)["value"] for x in ([ABSENT, PRESENT], ABSENT, PRESENT)
    )
    assert found["value"].values == pytest.approx((both - sum(each)).values)
    with pytest.raises(ArgandError, match="two different waves"):
        observables.overlap(waves, ABSENT, NAMES[1])


def test_all_waves_together_keep_all_events(waves):
    total = (waves["rho"] * waves["integral"]).sum(["wave", "wave_b"]).real
    assert observables.intensity(waves)["value"].values == pytest.approx(total.values)
    assert observables.intensity(waves, relative=True)["value"].values == pytest.approx(1)


@pytest.mark.parametrize("name", [ABSENT, NAMES[3]])
def test_the_plot_of_an_absent_wave_shows_it_about_zero(waves, name):
    ax = plot.intensity(waves, name).axes[0]
    _, values, errors = points(ax)
    assert is_about(values, errors, 0)
    assert ax.get_ylim()[0] < values.min() < 0


def test_the_map_of_an_absent_wave_is_empty(waves):
    (boxes,) = plot.isobar_map(waves.isel(mass=slice(40)), ABSENT).axes[0].collections
    values = np.asarray(boxes.get_array())
    assert abs(values.mean()) < 0.2 * values.std()
    assert np.percentile(values, 95) < 0.3 * boxes.get_clim()[1]


def test_the_export_has_whole_waves_and_steps_without_their_noise(waves):
    tables = to_export(waves)
    steps, whole = ({x.header: x for x in next(tables).columns} for _ in range(2))
    for table, name, truth in (steps, NAMES[3], 0), (whole, ABSENT, 0), (whole, PRESENT, 200):
        rows = np.asarray(table["wave"].values) == name
        assert rows.sum() == CELLS
        assert is_about(table["intensity"].values[rows], table["intensity"].errors[rows], truth)


@pytest.mark.parametrize("function", [observables.phase, observables.coherence, plot.phase])
def test_a_whole_freed_wave_has_no_phase(waves, function):
    with pytest.raises(ArgandError, match="is freed, so it has an amplitude in each step"):
        function(waves, PRESENT, ANCHOR)


def test_a_stage_1_against_tprime_is_pointed_to_its_plot(waves):
    with pytest.raises(ArgandError, match='sum_over="mass"'):
        plot.tprime_spectra(waves, PRESENT)
