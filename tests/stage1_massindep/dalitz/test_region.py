"""The area of a Dalitz plot that vetoes and the edge cut leave."""

import numpy as np
import pytest
from scipy.integrate import quad
from support import rough_toy
from support.examples import example

from argand.analyses.dalitz.build import make_decay
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.square import from_square, to_square
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region, Veto

DECAY = Decay(rough_toy.B, (rough_toy.KAON, rough_toy.PION, rough_toy.PION), ("K+", "pi-", "pi+"))


def test_two_crossing_vetoes_leave_the_area_of_a_plain_integral():
    def length(s):
        """Of the allowed m23² at m12² = s, less its overlap with 9 to 10 GeV²."""
        at_0, at_1 = (
            rough_toy.cosine(s, t, rough_toy.KAON, rough_toy.PION, rough_toy.PION) for t in (0, 1)
        )
        low, high = sorted(rough_toy.TOTAL - s - (cos - at_0) / (at_1 - at_0) for cos in (-1, 1))
        return high - low - max(min(high, 10) - max(low, 9), 0)

    ranges = (rough_toy.S_RANGE[0], 3), (4, rough_toy.S_RANGE[1])
    area = sum(quad(length, *ends, limit=500, epsabs=1e-9, epsrel=1e-11)[0] for ends in ranges)
    vetoes = {"a": Veto((1, 0), 3**0.5, 2), "b": Veto((1, 2), 3, 10**0.5)}
    for outer in (0, 1), (0, 2), (1, 2):
        areas = Region(DECAY, vetoes=vetoes).nodes(NO_EDGES, 6, outer=outer)[1]
        assert areas.sum() == pytest.approx(area, rel=1e-7)


@pytest.mark.parametrize("outer", [None, (0, 2)])
def test_a_background_of_the_square_plot_integrates_to_its_events(outer):
    events = np.random.default_rng(1).uniform(0, 9, (7, 12))
    edges = [np.linspace(0, 1, 8), np.linspace(0, 1, 13) ** 2]
    counted = Histogram(DECAY, [(0, 1)], edges, events)
    density = counted.per_area(counted.bin_areas(Region(DECAY)))
    points, areas = Region(DECAY).nodes(NO_EDGES, 9, density, outer=outer)
    assert areas @ density(points) == pytest.approx(events.sum(), rel=2e-3 if outer else 1e-7)


def test_the_edge_cut_leaves_the_same_area_whichever_pair_is_outermost():
    region, pairs = Region(DECAY, 0.8), [(0, 1), (0, 2), (1, 2)]
    areas = [region.nodes(NO_EDGES, 6, outer=pair)[1].sum() for pair in pairs]
    assert areas == pytest.approx([areas[0]] * 3, rel=1e-6)
    points = rough_toy.uniform(np.random.default_rng(1), 2_000_000)
    counted = rough_toy.kept(*points, {}, 0.8).sum() / 2_000_000 * np.ptp(rough_toy.S_RANGE) ** 2
    assert areas[0] == pytest.approx(counted, rel=0.004)


@pytest.mark.slow
def test_the_square_plot_and_the_edge_cut_have_the_right_areas(tmp_path):
    decay, rng = make_decay(example(tmp_path, "lhcb-b2dkpi")), np.random.default_rng(1)
    square = np.reshape(np.meshgrid(*[(np.arange(300) + 0.5) / 300] * 2), (2, -1))
    points, jacobian = from_square(decay, (0, 1), square)
    assert jacobian.mean() == pytest.approx(152.092, rel=1e-4)
    assert to_square(decay, (0, 1), points) == pytest.approx(square, abs=1e-6)
    share = decay.clear_of_edge(decay.generate(400_000, rng), 0.96).mean()
    assert Region(decay, 0.96).nodes(NO_EDGES, 4)[1].sum() / 152.092 == pytest.approx(
        share, abs=0.002
    )
